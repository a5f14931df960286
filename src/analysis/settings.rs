//! Which runs are seeds of one setting, and what makes a comparison unfair.

use std::collections::BTreeSet;

use serde_json::Value;

use super::published::Conditions;
use super::{Run, group_by, labels, some_of};
use crate::config::{self, RunSettings, SettingsMap};
use crate::eval::protocol;
use crate::text;

/// Runs that differ in one of these are never one setting, although they are of different games.
const NEVER_POOLED: [&str; 3] = ["algo", "changes", "weights"];

pub struct Comparison {
    pub settings: Vec<Setting>,
    pub warnings: Vec<String>,
}

/// Runs that differ only in game and seed, and in what is set game by game.
pub struct Setting {
    pub name: String,
    /// Its values of the keys in which runs of one game differ.
    pub values: SettingsMap,
    pub runs: Vec<Run>,
}

impl Comparison {
    pub fn of(runs: Vec<Run>) -> Self {
        let mut warnings = Vec::new();
        let runs = without_repeats(runs, &mut warnings);
        let unfinished = runs.iter().filter(|run| run.is_unfinished());
        let unfinished: Vec<_> = unfinished
            .map(|run| match run.config.run.step_limit() {
                Some(steps) => format!("{} ({} of {steps} steps)", run.name, run.steps_done),
                None => format!("{} (short of {})", run.name, run.config.run.length()),
            })
            .collect();
        if !unfinished.is_empty() {
            warnings
                .push(format!("unfinished: {}", some_of(unfinished.iter().map(String::as_str))));
        }

        let extended = runs.iter().filter_map(|run| Some((run, run.extended_at?)));
        let extended: Vec<_> =
            extended.map(|(run, at)| format!("{} (at {at})", run.name)).collect();
        if !extended.is_empty() && extended.len() < runs.len() {
            let names = some_of(extended.iter().map(String::as_str));
            warnings.push(format!(
                "given more steps or time in mid-run, which stretched the schedule: {names}"
            ));
        }

        let by_game = group_by(&runs, |run| run.game.clone());
        let by_algorithm = group_by(&runs, |run| run.config.experiment.algo);
        let mut telling = Vec::new();
        for key in runs.first().into_iter().flat_map(|run| run.recipe.keys()) {
            let is_always_telling = NEVER_POOLED.contains(&key.as_str());
            let differs = |runs: &[&Run]| runs.iter().any(|r| r.recipe[key] != runs[0].recipe[key]);
            let within_a_game = by_game.iter().any(|(_, runs)| differs(runs));
            let differs_within_an_algorithm = by_algorithm.iter().any(|(_, runs)| differs(runs));
            let values = runs.iter().map(|run| (&run.recipe[key], run.name.as_str()));
            let Some(spread) = spread(values) else { continue };
            if RunSettings::LIMIT_KEYS.contains(&key.as_str())
                || protocol(&runs[0].config.experiment).contains_key(key)
            {
                warnings.push(format!("the runs differ in protocol: {key} is {spread}"));
            } else if !within_a_game && !is_always_telling && differs_within_an_algorithm {
                warnings.push(format!("the games differ in a setting: {key} is {spread}"));
            }
            telling.extend((within_a_game || is_always_telling).then(|| key.clone()));
        }

        let values = |run: &Run| -> SettingsMap {
            telling.iter().map(|key| (key.clone(), run.recipe[key].clone())).collect()
        };
        let groups = group_by(runs, values).into_iter();
        let mut settings: Vec<_> =
            groups.map(|(values, runs)| Setting { name: String::new(), values, runs }).collect();
        let labels = labels::of(&settings);
        settings.iter_mut().zip(labels).for_each(|(setting, label)| setting.name = label);
        Self { settings, warnings }
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.settings.iter().flat_map(|setting| &setting.runs)
    }

    /// Those of each run's training.
    pub fn conditions(&self) -> Vec<Conditions<'_>> {
        let runs = self.runs().map(|run| (run, protocol(&run.config.experiment)));
        runs.map(|(run, protocol)| Conditions { game: &run.game, steps: run.steps_done, protocol })
            .collect()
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
fn spread<'a>(values: impl Iterator<Item = (&'a Value, &'a str)>) -> Option<String> {
    let groups = group_by(values, |&(value, _)| value);
    let describe = |(value, runs): &(&Value, Vec<(_, &str)>)| {
        format!("{} in {}", shown(value), some_of(runs.iter().map(|&(_, name)| name)))
    };
    (groups.len() > 1).then(|| groups.iter().map(describe).collect::<Vec<_>>().join("; "))
}

pub(super) fn list(values: &SettingsMap) -> String {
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
