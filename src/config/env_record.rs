//! The record of a Gymnasium environment that a run stores with its settings, and its comparison with
//! the environment that a later command makes.

use anyhow::{Context, Result, ensure};
use paac_env::gymnasium::{EnvRecord, GymnasiumId, Identity, Mismatch, Spaces};

use super::{Config, Difference, SettingsMap, Shared, to_map};

/// A stored config has this key beside those of the flags. In a user's config it is only a remark.
pub const RECORD_KEY: &str = "env_record";

/// Adds the record of a Gymnasium environment: see [`Config::of_new_run`].
pub fn with_record(written: &SettingsMap) -> Result<SettingsMap> {
    let (shared, mut map) = (Config::parse(written)?.experiment.shared, written.clone());
    if let Some(id) = shared.env.gymnasium() {
        id.import()?;
        let record =
            id.describe(&shared.env_kwargs.unwrap_or_default(), shared.observation_type)?;
        map.insert(RECORD_KEY.into(), to_map(&record).into());
    }
    Ok(map)
}

impl Shared {
    pub fn identity(&self) -> Option<&Identity> {
        self.env_record.as_ref()?.identity.as_ref()
    }

    pub(super) fn stored_spaces(&self, id: GymnasiumId) -> Result<&Spaces> {
        self.spaces().with_context(|| format!("paac has no environment {:?}", id.as_str()))
    }

    /// Makes the environment that these settings name now, and checks that their agent can play it.
    pub(super) fn describe_environment(&self, id: GymnasiumId) -> Result<EnvRecord> {
        let (stored, kwargs) =
            (self.stored_spaces(id)?, self.env_kwargs.clone().unwrap_or_default());
        let found = id.describe(&kwargs, Some(stored.observation.kind()))?;
        // The agent keeps its own reading of the actions.
        let spaces = found.spaces.scaled_as(stored);
        ensure!(
            (&spaces.observation, &spaces.action) == (&stored.observation, &stored.action),
            "the agent was trained on the spaces {stored}, and {} has {spaces}; give the --env and --env-kwargs of its training, or start a new run with --fresh",
            self.env
        );
        Ok(EnvRecord { spaces, ..found })
    }

    /// Makes the environment that these settings name now. If that is not the recorded one, its record
    /// takes the place of the stored one, and this gives how they differ.
    pub fn renew_record(&mut self) -> Result<Vec<Difference>> {
        let Some(id) = self.env.gymnasium() else { return Ok(Vec::new()) };
        let before = self.clone();
        self.env_record = Some(self.describe_environment(id)?);
        let differences = self.record_changes_from(&before);
        if differences.is_empty() && before.identity().is_some() {
            self.env_record = before.env_record;
        }
        Ok(differences)
    }

    /// Nothing is known to differ unless both have an identity.
    pub fn record_changes_from(&self, before: &Self) -> Vec<Difference> {
        let both = before.identity().zip(self.identity());
        let difference = |Mismatch { fact, ours, theirs }| Difference {
            key: format!("the environment's {fact}"),
            from: ours,
            to: theirs,
        };
        both.into_iter().flat_map(|(old, new)| old.mismatches(new)).map(difference).collect()
    }
}
