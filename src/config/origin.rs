//! The settings under which a stored run goes on: stored values win, and typed ones must agree with
//! them unless `--resume` is given.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::given::overridden;
use super::{Config, Difference, Given, RECORD_KEY, SettingsMap, differences, flags, to_map};
use crate::settings::Role;

/// What a run keeps of the command that started it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The name of its recipe, which is empty if it had none, and the keys that it typed beside that.
    /// A run of a release that stored no name has an entry for each recipe that it may have had.
    pub(super) typed_by_recipe: BTreeMap<String, Vec<String>>,
    /// The stored values that a migration replaced, since they mean something else today.
    pub migrated: SettingsMap,
}

/// The command is for another experiment than the stored one.
pub struct Refusal {
    pub differences: Vec<Difference>,
    /// Whether `--resume` would apply them.
    pub can_change: bool,
}

impl Origin {
    pub fn new(given: &Given) -> Self {
        let typed_by_recipe = [(given.recipe().to_owned(), given.typed_keys())].into();
        Self { typed_by_recipe, migrated: SettingsMap::new() }
    }

    /// The settings under which a run with the `stored` ones goes on. The run's own recipe stands for
    /// its stored values. Unless `may_change`, a command that gives any learning setting must describe
    /// the stored experiment, so what it leaves out of the first command is compared with the default.
    pub fn resume(
        &self,
        stored: &Config,
        given: &Given,
        may_change: bool,
    ) -> Result<Result<Config, Refusal>> {
        let (mut base, learning) = (stored.to_whole_map(), stored.learning_settings());
        let typed = self.typed_by_recipe.get(given.recipe());
        let mut given = given.for_stored_run(&learning, typed).merged()?;
        let named = Config::deserialize(&given)?.experiment;
        let keys = to_map(&stored.experiment);
        let is_learning = |key: &str| key != RECORD_KEY && keys.contains_key(key);
        if !may_change && given.keys().any(|key| is_learning(key)) {
            base.retain(|key, _| {
                let is_donors =
                    named.init_from.is_some() && stored.experiment.role_of(key) == Role::Network;
                !is_learning(key) || is_donors || typed.is_some_and(|it| !it.contains(key))
            });
            given.retain(|key, value| !value.is_null() || !is_learning(key));
            for (key, value) in given.iter_mut().filter(|it| self.migrated.get(it.0) == Some(it.1))
            {
                *value = learning.get(key).cloned().unwrap_or_default();
            }
        }

        // Another game or algorithm would make nonsense of the other stored settings.
        let mut choices = differences(&stored.experiment, &named);
        choices.retain(|it| ["env", "algo"].contains(&&*it.key));
        choices.retain(|it| given.contains_key(&it.key) || !base.contains_key(&it.key));
        let suits = named.env.suits_agents_of(&stored.experiment.env);
        if choices.iter().any(|it| it.key == "algo" || !suits) {
            return Ok(Err(Refusal { differences: choices, can_change: false }));
        }

        let all = json!(stored);
        base.retain(|key, _| {
            let rules = flags::find(key).into_iter().flat_map(|arg| &flags::facts(arg).follows);
            let mut changed =
                rules.filter(|it| given.get(it.other).is_some_and(|new| *new != all[it.other]));
            let was_typed = || self.typed_by_recipe.values().any(|typed| typed.contains(key));
            !changed.any(|rule| (rule.holds)(&all, was_typed()))
        });
        let config = Config::from_values(&overridden(base, &given)?)?;
        ensure!(
            config.run.time_limit().is_none() || config.run.clock() == stored.run.clock(),
            "this run's seconds were not counted as {} counts them; limit it by {} or --steps, or start a new run",
            config.run.time_flag(),
            stored.run.time_flag()
        );
        let differences = config.experiment.changes_from(&stored.experiment);
        let can_change =
            differences.iter().all(|it| config.experiment.role_of(&it.key) == Role::Adjustable);
        Ok(match differences.is_empty() || can_change && may_change {
            true => Ok(config),
            false => Err(Refusal { differences, can_change }),
        })
    }
}
