//! The origin of a run of format version 1 or 2, neither of which stored its recipe's name.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::{Config, Given, Origin, SettingsMap, flags, to_map};

/// Version 1 had other defaults for these than the neutral values, but for PAAC on Atari.
const TUNED_IN_VERSION_1: &str = "environments t_max gamma gae_lambda beta value_weight normalize_inputs \
    normalize_values learning_rate clip beta2 adam_epsilon clip_ratio dueling huber_delta target_every \
    exploration_steps final_epsilon epsilon_spread replay_size learn_after batch_size learn_every n_step \
    double epochs minibatches cg_samples member_updates";

/// An origin as version 2 stored it.
#[derive(Deserialize)]
struct Stored {
    /// The learning keys that the first command gave, its recipe's among them.
    typed: Vec<String>,
    built_in_configs: BTreeMap<String, SettingsMap>,
    migrated: SettingsMap,
}

impl Origin {
    /// Has an entry for each recipe of the run's release. A command that names one must type the keys
    /// in which the run's `settings` differ from it.
    pub fn of_earlier_format(
        progress: &Value,
        settings: &SettingsMap,
        config: &Config,
    ) -> Result<Self> {
        let Stored { typed, mut built_in_configs, migrated } = match progress.get("origin") {
            Some(origin) => Stored::deserialize(origin)?,
            None => Stored::deserialize(of_version_1(progress, settings, config))?,
        };
        // This is a protocol, whose keys count as typed.
        built_in_configs.remove("machado");
        built_in_configs.insert(String::new(), SettingsMap::new());
        let typed_beside = |recipe: SettingsMap| {
            let recipe = flags::normalize(&recipe).unwrap_or(recipe);
            let differs = |key: &&String| settings.get(*key).is_some_and(|it| *it != recipe[*key]);
            let others = typed.iter().filter(|key| !recipe.contains_key(*key));
            others.chain(recipe.keys().filter(differs)).cloned().collect()
        };
        let entries =
            built_in_configs.into_iter().map(|(name, recipe)| (name, typed_beside(recipe)));
        Ok(Self { typed_by_recipe: entries.collect(), migrated })
    }

    /// In a sweep of those versions, a setting's config won over `common`. Gives the keys of `common`
    /// that a run with the `stored` settings did not get for that reason.
    pub fn keys_won_by_config(&self, stored: &Config, given: &Given) -> Result<Vec<String>> {
        let is_of_earlier_format = self.typed_by_recipe.len() > 1;
        let typed = self.typed_by_recipe.get(given.recipe()).filter(|_| is_of_earlier_format);
        let Some(typed) = typed else { return Ok(Vec::new()) };
        let (learning, merged) = (stored.learning_settings(), given.merged()?);
        let was_won = |(key, value): &(String, Value)| {
            // Today's recipe may differ from the run's, so only the lack of a typed key tells.
            let was_not_typed = learning.contains_key(key) && !typed.contains(key);
            given.keys_over_last_config().any(|it| it == key)
                && merged.get(key).is_some_and(|it| !it.is_null() && it != value)
                && !self.migrated.contains_key(key)
                && (was_not_typed || given.last_config_has(key, value))
        };
        Ok(stored.to_whole_map().into_iter().filter(was_won).map(|(key, _)| key).collect())
    }
}

/// Version 1 stored no origin. A setting counts as typed if it cannot have been a default or a change.
fn of_version_1(progress: &Value, settings: &SettingsMap, config: &Config) -> Value {
    let (experiment, today) = (&config.experiment, to_map(&config.experiment));
    let is_tuned = today["algo"] != "paac" || experiment.env.game().is_none();
    let is_typed = |&(key, value): &(&String, &Value)| {
        let mut changes = progress["changes"].as_array().into_iter().flatten();
        let is_derived = key == "loss_scale" || key == "arch" && value != "nips";
        today.contains_key(key)
            && flags::neutral_values(experiment.algo).get(key) != Some(value)
            && !(is_tuned && TUNED_IN_VERSION_1.split(' ').any(|it| it == key))
            && !(is_derived || changes.any(|change| change["key"] == *key))
    };
    let mut migrated = settings.clone();
    migrated.retain(|key, old| today.get(key).is_some_and(|today| today != old));
    let typed = Vec::from_iter(settings.iter().filter(is_typed).map(|(key, _)| key));
    let built_in_configs = json!({
        "fast": {"arch": "nips", "normalize_inputs": true, "gae_lambda": 0.95},
        "gpu": {"algo": "ppo", "environments": 256, "t_max": 16, "epochs": 2, "minibatches": 8,
            "clip_ratio": 0.2, "learning_rate": 0.0006, "normalize_inputs": true, "normalize_values": true},
        "paper": {"arch": "nips", "weight_init": "uniform", "life_loss_terminal": false, "clip": 40,
            "optimizer": "rmsprop-tf", "learning_rate": 0.0224, "rmsprop_epsilon": 0.1, "steps": "80M"},
        "paac-pytorch": {"weight_init": "kaiming", "life_loss_terminal": false, "clip": 40, "steps": "115M",
            "optimizer": "rmsprop", "learning_rate": 0.00224, "lr_schedule": "constant", "rmsprop_epsilon": 0.1},
    });
    json!({"typed": typed, "built_in_configs": built_in_configs, "migrated": migrated})
}
