//! Settings as format version 1 stored them. `release.json` has that release's defaults and
//! built-in configs, and never changes.

mod preprocessing;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::given::BuiltIn;
use super::{Config, Difference, Origin, SettingsMap, plain, to_map};

#[derive(Deserialize)]
struct Release {
    defaults: SettingsMap,
    /// By algorithm, where they differ from `defaults`.
    on_atari: BTreeMap<String, SettingsMap>,
    on_control_tasks: BTreeMap<String, SettingsMap>,
    configs: BuiltIn,
}

/// Turns stored settings into those that give the same behaviour today.
pub(super) fn migrate(settings: &mut SettingsMap) {
    preprocessing::migrate(settings);
    let is = |key: &str, word: &str| settings.get(key).is_some_and(|value| value == word);
    // PPO stored a target that only its adaptive schedule read.
    if !is("algo", "trpo") && !is("lr_schedule", "adaptive") {
        settings.entry("target_kl").and_modify(|target| *target = Value::Null);
    }
    // Version 1 had no such setting, and PAAC's default is now true.
    settings.entry("center_activations").or_insert(false.into());
}

impl Origin {
    /// Version 1 did not store what was typed, so that is whatever was not its default before the
    /// run's `changes`.
    pub fn of_version_1<'a>(
        stored: &SettingsMap,
        config: &Config,
        changes: impl DoubleEndedIterator<Item = &'a Difference>,
    ) -> Self {
        let release: Release =
            serde_json::from_str(include_str!("release.json")).expect("valid JSON");
        let mut first = stored.clone();
        first.extend(changes.rev().map(|change| (change.key.clone(), change.from.clone())));
        let value = |key: &str| first.get(key).cloned().unwrap_or_default();

        let by_algo = match config.experiment.env.game() {
            Some(_) => release.on_atari,
            None => release.on_control_tasks,
        };
        let mut defaults = release.defaults;
        defaults.insert("loss_scale".into(), value("t_max").as_f64().into());
        defaults
            .insert("arch".into(), if value("arch") == "mlp" { "mlp" } else { "nature" }.into());
        defaults.extend(by_algo.get(&plain(&value("algo"))).cloned().unwrap_or_default());
        // A donor's network was the default.
        if !value("init_from").is_null() {
            defaults.extend(Config::NETWORK_KEYS.map(|key| (key.to_owned(), value(key))));
        }

        let is_typed = |key: &String| {
            first.get(key).is_some_and(|value| value != defaults.get(key).unwrap_or(&Value::Null))
        };
        let keys = to_map(&config.experiment).into_iter().map(|(key, _)| key);
        let (mut migrated, today) = (stored.clone(), to_map(&config.experiment));
        migrated.retain(|key, old| today.get(key).is_some_and(|today| today != old));
        Self {
            typed: keys.filter(is_typed).collect(),
            built_in_configs: release.configs,
            migrated,
            has_keys_over_configs: false,
        }
    }
}
