//! What the command that started a run typed, and the settings under which a later one goes on.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::flags::normalize;
use super::given::{BuiltIn, built_in_configs, overridden};
use super::{Config, Difference, Given, SettingsMap, differences, to_map};

/// The settings that cannot change on resuming, beside those of the network.
const FIXED_KEYS: [&str; 11] = [
    "algo",
    "seed",
    "weight_init",
    "init_from",
    "full_action_space",
    "learners",
    "population",
    "bonus",
    "hl_gauss_bins",
    "observation_type",
    "scale_free",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The learning settings that the first command gave. The others were the defaults of its day.
    pub typed: Vec<String>,
    /// As that command's release had them.
    pub built_in_configs: BuiltIn,
    /// The first command's values that a migration replaced, since they mean something else today.
    pub migrated: SettingsMap,
    /// False for a run of a release in whose sweeps a setting's config overrode the keys of `common`.
    #[serde(default)]
    pub has_keys_over_configs: bool,
}

/// The command is for another experiment than the stored one.
pub struct Refusal {
    pub differences: Vec<Difference>,
    /// Whether `--resume` would apply them.
    pub can_change: bool,
}

impl Origin {
    /// Of a run that starts now.
    pub fn new(given: &SettingsMap, config: &Config) -> Self {
        let keys = to_map(&config.experiment).into_iter().map(|(key, _)| key);
        let typed = keys.filter(|key| given.get(key).is_some_and(|value| !value.is_null()));
        Self {
            typed: typed.collect(),
            built_in_configs: built_in_configs(),
            migrated: SettingsMap::new(),
            has_keys_over_configs: true,
        }
    }

    /// The settings under which a run with the `stored` ones goes on. What is not given stays as
    /// stored. Unless `may_change`, a command that gives any learning setting must describe the stored
    /// experiment: it gives no other value, and leaves out none that the first command changed.
    pub fn resume(
        &self,
        stored: &Config,
        given: &Given,
        may_change: bool,
    ) -> Result<Result<Config, Refusal>> {
        let mut given = normalize(&given.merged_with(&self.built_in_configs)?)?;
        let (named, learning) = (Config::deserialize(&given)?, to_map(&stored.experiment));
        let mut base = stored.to_whole_map();
        if !may_change && given.keys().any(|key| learning.contains_key(key)) {
            let is_donors = |key: &str| {
                named.experiment.init_from.is_some() && Config::NETWORK_KEYS.contains(&key)
            };
            base.retain(|key, _| !self.typed.contains(key) || is_donors(key));
            given.retain(|key, value| !value.is_null() || !learning.contains_key(key));
            let today = stored.to_whole_map();
            for (key, value) in &mut given {
                if self.migrated.get(key) == Some(value) {
                    *value = today.get(key).cloned().unwrap_or_default();
                }
            }
        }

        // Another game or algorithm would make nonsense of the other stored settings.
        let mut choices = differences(&stored.experiment, &named.experiment);
        choices.retain(|it| ["env", "algo"].contains(&&*it.key));
        choices.retain(|it| given.contains_key(&it.key) || !base.contains_key(&it.key));
        let suits = named.experiment.env.suits_agents_of(&stored.experiment.env);
        if choices.iter().any(|it| it.key == "algo" || !suits) {
            return Ok(Err(Refusal { differences: choices, can_change: false }));
        }

        self.remove_followers(&mut base, stored, &given);
        let config = Config::from_values(&overridden(base, &given)?)?;
        let differences = config.experiment.changes_from(&stored.experiment);
        let is_fixed = |key: &str| FIXED_KEYS.contains(&key) || Config::NETWORK_KEYS.contains(&key);
        let can_change = differences.iter().all(|it| !is_fixed(&it.key));
        Ok(match differences.is_empty() || can_change && may_change {
            true => Ok(config),
            false => Err(Refusal { differences, can_change }),
        })
    }

    /// Removes the stored values that only followed from a setting that now changes.
    fn remove_followers(&self, base: &mut SettingsMap, stored: &Config, given: &SettingsMap) {
        let values = to_map(&stored.experiment);
        let changes = |key: &str| given.get(key).is_some_and(|new| Some(new) != values.get(key));
        let is_typed = |key: &str| self.typed.iter().any(|typed| typed == key);
        let sums_over_time =
            stored.experiment.algorithm.loss_scale() == stored.experiment.t_max() as f64;
        let is_adaptive = stored.experiment.lr_schedule == super::Schedule::Adaptive;
        let followers = [
            ("loss_scale", "t_max", sums_over_time),
            ("target_kl", "lr_schedule", is_adaptive),
            ("steps", "time", stored.run.step_limit().is_none()),
            ("min_starting_point", "max_starting_point", !is_typed("min_starting_point")),
            ("max_starting_point", "min_starting_point", !is_typed("max_starting_point")),
        ];
        for (key, ..) in followers.iter().filter(|(_, leader, follows)| *follows && changes(leader))
        {
            base.shift_remove(*key);
        }
    }
}
