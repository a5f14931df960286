//! A run that has begun holds its setting's resolved plan. The other runs of that setting take their
//! learning settings from it, whatever has become of the recipes and defaults since.

use serde_json::json;

use crate::checkpoint::Checkpoint;
use crate::config::{self, Given, SettingsMap};

pub(super) enum Begun {
    Fitting {
        settings: SettingsMap,
        /// The keys of `common` over which the setting's config won, as it did in earlier releases.
        won_by_config: Vec<String>,
    },
    /// The name of a run that the sweep's own settings do not resume.
    Conflicting(String),
}

impl Begun {
    /// Compares the run of that name, if it has begun, with the sweep's `given` settings for it.
    pub fn find(name: &str, seed: u64, given: &Given) -> Option<Self> {
        let Checkpoint { config, progress, .. } =
            Checkpoint::peek(&super::plan::checkpoint(name)).ok()?;
        let (origin, mut settings) = (progress?.origin, config.learning_settings());
        // A migrated value may suit only this run's game.
        settings.retain(|key, _| !origin.migrated.contains_key(key));
        let won_by_config = origin.keys_won_by_config(&config, given).unwrap_or_default();
        let mut given = given.clone();
        given.yield_to_last_config(&won_by_config);
        given.add_checked(config::to_map(&json!({"seed": seed})));
        Some(match origin.resume(&config, &given, false) {
            Ok(Ok(_)) => Self::Fitting { settings, won_by_config },
            _ => Self::Conflicting(name.into()),
        })
    }
}
