//! Which runs are seeds of one setting, what to call it, and what makes a comparison unfair.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Run, group_by, some_of};
use crate::config::{self, Layer};
use crate::eval::protocol;
use crate::text;

pub struct Study {
    pub settings: Vec<Setting>,
    pub warnings: Vec<String>,
}

/// Runs that differ only in game and seed, and in what is set game by game.
pub struct Setting {
    pub name: String,
    /// Its values of the keys in which runs of one game differ.
    pub values: Layer,
    pub runs: Vec<Run>,
}

impl Study {
    pub fn of(runs: Vec<Run>) -> Self {
        let mut warnings = Vec::new();
        let runs = without_repeats(runs, &mut warnings);
        let unfinished = runs.iter().filter(|run| !run.has_reached(&run.config.run));
        let unfinished: Vec<_> = unfinished
            .map(|run| {
                format!("{} ({} of {} steps)", run.name, run.steps_done, run.config.run.steps)
            })
            .collect();
        if !unfinished.is_empty() {
            warnings
                .push(format!("unfinished: {}", some_of(unfinished.iter().map(String::as_str))));
        }

        let by_game = group_by(&runs, |run| run.game.clone());
        let mut telling = Vec::new();
        for key in runs.first().into_iter().flat_map(|run| run.recipe.keys()) {
            let values = runs.iter().map(|run| (&run.recipe[key], run.name.as_str()));
            let Some(spread) = spread(values) else { continue };
            let differs = |runs: &[&Run]| runs.iter().any(|r| r.recipe[key] != runs[0].recipe[key]);
            let within_a_game = by_game.iter().any(|(_, runs)| differs(runs));
            if key == "steps" || protocol(&runs[0].config.experiment).contains_key(key) {
                warnings.push(format!("the runs differ in protocol: {key} is {spread}"));
            } else if !within_a_game {
                warnings.push(format!("the games differ in a setting: {key} is {spread}"));
            }
            telling.extend(within_a_game.then(|| key.clone()));
        }

        let values = |run: &Run| -> Layer {
            telling.iter().map(|key| (key.clone(), run.recipe[key].clone())).collect()
        };
        let groups = group_by(runs, values).into_iter();
        let mut settings: Vec<_> = groups
            .map(|(values, runs)| Setting { name: shared_name(&runs), values, runs })
            .collect();
        if !are_distinct(settings.iter().map(|setting| &setting.name))
            || settings.iter().any(|setting| setting.name.is_empty())
        {
            name_by_values(&mut settings, telling);
        }
        Self { settings, warnings }
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.settings.iter().flat_map(|setting| &setting.runs)
    }

    /// In alphabetical order.
    pub fn games(&self) -> BTreeSet<&str> {
        self.runs().map(|run| run.game.as_str()).collect()
    }
}

impl Setting {
    pub fn runs_of<'a>(&'a self, game: &'a str) -> impl Iterator<Item = &'a Run> {
        self.runs.iter().filter(move |run| run.game == game)
    }
}

/// Which runs have which value, unless all have the same.
pub(super) fn spread<'a>(values: impl Iterator<Item = (&'a Value, &'a str)>) -> Option<String> {
    let groups = group_by(values, |&(value, _)| value);
    let describe = |(value, runs): &(&Value, Vec<(_, &str)>)| {
        format!("{} in {}", shown(value), some_of(runs.iter().map(|&(_, name)| name)))
    };
    (groups.len() > 1).then(|| groups.iter().map(describe).collect::<Vec<_>>().join("; "))
}

pub(super) fn list(values: &Layer) -> String {
    let pairs = values.iter().map(|(key, value)| format!("{key}={}", shown(value)));
    pairs.collect::<Vec<_>>().join(" ")
}

fn shown(value: &Value) -> String {
    text::printable(&config::plain(value))
}

/// A copy of a run, or a start that was set aside, is no further seed.
fn without_repeats(runs: Vec<Run>, warnings: &mut Vec<String>) -> Vec<Run> {
    let identity = |run: &Run| (run.game.clone(), run.config.experiment.seed, list(&run.recipe));
    let furthest = |(_, mut repeats): (_, Vec<Run>)| {
        repeats.sort_by_key(|run| std::cmp::Reverse(run.steps_done));
        let kept = repeats.remove(0);
        if !repeats.is_empty() {
            let names = some_of(repeats.iter().map(|run| run.name.as_str()));
            warnings
                .push(format!("left out, with the settings and seed of {}: {names}", kept.name));
        }
        kept
    };
    group_by(runs, identity).into_iter().map(furthest).collect()
}

/// The words that all the runs' names start with.
fn shared_name(runs: &[Run]) -> String {
    const SEPARATORS: [char; 3] = ['-', '_', ' '];
    let mut shared = runs[0].name.as_str();
    let starts_all = |start: &str| {
        let is_whole = |rest: &str| rest.is_empty() || rest.starts_with(SEPARATORS);
        runs.iter().all(|run| run.name.strip_prefix(start).is_some_and(is_whole))
    };
    while !shared.is_empty() && !starts_all(shared) {
        shared = &shared[..shared.rfind(SEPARATORS).unwrap_or(0)];
    }
    shared.into()
}

/// With as few of the `keys` as tell the settings apart.
fn name_by_values(settings: &mut [Setting], mut keys: Vec<String>) {
    let name = |setting: &Setting, keys: &[String]| {
        list(&keys.iter().map(|key| (key.clone(), setting.values[key].clone())).collect())
    };
    for at in (0..keys.len()).rev() {
        let fewer = [&keys[..at], &keys[at + 1..]].concat();
        if are_distinct(settings.iter().map(|setting| name(setting, &fewer))) {
            keys = fewer;
        }
    }
    for setting in settings {
        setting.name = if keys.is_empty() { "all runs".into() } else { name(setting, &keys) };
    }
}

fn are_distinct<T: Ord>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = BTreeSet::new();
    items.all(|item| seen.insert(item))
}
