//! Which runs are seeds of one setting.

use std::collections::BTreeSet;

use super::differences::{self, Difference};
use super::published::Conditions;
use super::{Run, caveats, group_by, labels, some_of};
use crate::config::{RunSettings, SettingsMap};
use crate::eval::protocol;

/// Runs that differ in one of these keys are never pooled into one setting, even if they are of
/// different games.
const NEVER_POOLED: [&str; 3] = ["algo", "changes", "weights"];

pub struct Comparison {
    pub settings: Vec<Setting>,
    pub warnings: Vec<String>,
}

/// Runs that differ only in game and seed, and in what is set game by game.
pub struct Setting {
    pub name: String,
    /// The setting's values for the keys in which runs of one game differ.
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
        let by_algorithm = group_by(&runs, |run| run.value_of("algo").clone());
        let all = Vec::from_iter(&runs);
        let mut of_caveats = caveats::protocol_keys(&all);
        of_caveats.extend(RunSettings::LIMIT_KEYS.map(String::from));
        let keys = group_by(runs.iter().flat_map(|run| run.recipe.keys()), |key| *key);
        let mut telling = Vec::new();
        for (key, _) in keys {
            let differs =
                |runs: &[&Run]| runs.iter().any(|it| it.value_of(key) != runs[0].value_of(key));
            let is_always_telling = NEVER_POOLED.contains(&key.as_str()) && differs(&all);
            if is_always_telling || by_game.iter().any(|(_, runs)| differs(runs)) {
                telling.push(key.clone());
            } else if !of_caveats.contains(key)
                && by_algorithm.iter().any(|(_, runs)| differs(runs))
            {
                let difference = differences::between(&all, key);
                warnings
                    .extend(difference.map(|it| format!("the games differ in a setting: {it}")));
            }
        }

        let values = |run: &Run| -> SettingsMap {
            telling.iter().map(|key| (key.clone(), run.value_of(key).clone())).collect()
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

    /// Gives what makes it unfair to compare the runs' training.
    pub fn caveats(&self) -> Vec<String> {
        caveats::of(&Vec::from_iter(self.runs()))
    }

    /// Gives the conditions of each run's training.
    pub fn conditions(&self) -> Vec<Conditions<'_>> {
        let runs = self.runs().map(|run| (run, protocol(&run.config.experiment)));
        runs.map(|(run, protocol)| Conditions { game: &run.game, steps: run.steps_done, protocol })
            .collect()
    }

    /// Gives the titles of the games, in alphabetical order.
    pub fn games(&self) -> BTreeSet<&str> {
        self.runs().map(|run| run.game.as_str()).collect()
    }
}

impl Setting {
    pub fn runs_of<'a>(&'a self, game: &'a str) -> impl Iterator<Item = &'a Run> {
        self.runs.iter().filter(move |run| run.game == game)
    }
}

/// Gives every difference between these settings. A difference has one value for each setting.
pub fn differences_of<'a>(values: &[&'a SettingsMap]) -> Vec<Difference<'a>> {
    let keys = values.first().into_iter().flat_map(|it| it.keys());
    keys.flat_map(|key| Difference::all_in(key, values.iter().map(|it| &it[key]).collect()))
        .collect()
}

/// Names a game, and its setting too if there are several `settings`.
pub fn place(game: &str, setting: &str, settings: usize) -> String {
    if settings == 1 { game.into() } else { format!("{game} in {setting}") }
}

/// Drops copies of a run and starts that were set aside, since those are not further seeds.
fn without_repeats(runs: Vec<Run>, warnings: &mut Vec<String>) -> Vec<Run> {
    let identity = |run: &Run| (run.game.clone(), run.config.experiment.seed, run.recipe.clone());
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
