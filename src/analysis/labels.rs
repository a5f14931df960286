//! What plots and reports call each setting.

use std::collections::BTreeSet;

use serde_json::json;

use super::Run;
use super::run::recipe_of;
use super::settings::{Setting, list};
use crate::config::{self, Config, SettingsMap};
use crate::text;

/// The first kind of label that tells all settings apart: the runs' `--label`, the words that their
/// names start with, or the values in which they differ.
pub fn of(settings: &[Setting]) -> Vec<String> {
    let with = |label: &dyn Fn(&Setting) -> String| settings.iter().map(label).collect::<Vec<_>>();
    let chosen = |setting: &Setting| {
        let mut values = setting.values.clone();
        values.retain(|key, _| !only_follows(key, settings));
        list(&values)
    };
    let kinds: [&dyn Fn(&Setting) -> String; 4] = [
        &|setting| given_label(&setting.runs).unwrap_or_else(|| shared_name(&setting.runs)),
        &|setting| shared_name(&setting.runs),
        &chosen,
        &|setting| list(&setting.values),
    ];
    let tells_apart = |labels: &Vec<String>| {
        let mut seen = BTreeSet::new();
        labels.iter().all(|label| !label.is_empty() && seen.insert(label))
    };
    kinds.into_iter().map(with).find(tells_apart).unwrap_or_else(|| with(&|_| "all runs".into()))
}

fn given_label(runs: &[Run]) -> Option<String> {
    let label = runs[0].config.run.label.as_ref()?;
    let is_shared = runs.iter().all(|run| run.config.run.label.as_ref() == Some(label));
    is_shared.then(|| text::printable(label))
}

/// The words that all the runs' names start with, up to a sweep's game and seed.
fn shared_name(runs: &[Run]) -> String {
    const SEPARATORS: [char; 3] = ['-', '_', ' '];
    let name = |run: &Run| {
        let experiment = &run.config.experiment;
        let ending = format!("-{}-seed{}", experiment.env.short_name(), experiment.seed);
        run.name.strip_suffix(&ending).unwrap_or(&run.name).to_owned()
    };
    let names: Vec<_> = runs.iter().map(name).collect();
    let mut shared = names[0].as_str();
    let starts_all = |start: &str| {
        let is_whole = |rest: &str| rest.is_empty() || rest.starts_with(SEPARATORS);
        names.iter().all(|name| name.strip_prefix(start).is_some_and(is_whole))
    };
    while !shared.is_empty() && !starts_all(shared) {
        shared = &shared[..shared.rfind(SEPARATORS).unwrap_or(0)];
    }
    shared.into()
}

/// Whether every setting has the value of `key` that its algorithm and rollout length imply, so that
/// naming those names this too.
fn only_follows(key: &str, settings: &[Setting]) -> bool {
    let is_implied = |setting: &Setting| {
        let experiment = &setting.runs[0].config.experiment;
        let mut leaders: SettingsMap = config::to_map(&json!({
            "env": experiment.env.title(), config::SPACES_KEY: experiment.env_spaces,
            "algo": experiment.algo,
        }));
        if key == "loss_scale" && experiment.algorithm.rollouts().is_some() {
            leaders.insert("t_max".into(), experiment.t_max().into());
        }
        let implied = Config::from_values(&leaders).map(|config| recipe_of(&config));
        implied.is_ok_and(|implied| implied.get(key) == setting.values.get(key))
    };
    key != "algo" && settings.iter().all(is_implied)
}
