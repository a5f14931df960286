//! What plots and reports call each setting.

use std::collections::BTreeSet;

use serde_json::json;

use super::Run;
use super::differences::Difference;
use super::run::recipe_of;
use super::settings::{Setting, differences_of};
use crate::config::{self, Config, SettingsMap};
use crate::text;

/// A label that is made of values has at most this many letters.
const LONGEST: usize = 60;

/// Gives the first kind of label that tells all settings apart: the runs' `--label`, the words that
/// their names start with, the values in which they differ, or as few of those as will do.
pub fn of(settings: &[Setting]) -> Vec<String> {
    let with = |label: &dyn Fn(usize) -> String| Vec::from_iter((0..settings.len()).map(label));
    let all = differences_of(&Vec::from_iter(settings.iter().map(|it| &it.values)));
    let (implied, chosen): (Vec<_>, Vec<_>) =
        all.iter().partition(|it| only_follows(it.key, settings));
    let all = [&chosen[..], &implied].concat();
    let shared = with(&|at| shared_name(&settings[at].runs));
    let names = with(&|at| given_label(&settings[at].runs).unwrap_or_else(|| shared[at].clone()));
    let listing = |differences: &[&Difference]| {
        let labels = with(&|at| Vec::from_iter(differences.iter().map(|it| it.pair(at))).join(" "));
        Some(labels).filter(|all| all.iter().all(|it| it.chars().count() <= LONGEST))
    };
    let briefest = with(&|at| text::shortened(&briefest(at, &names, &all), LONGEST));
    let numbered = match settings.len() {
        1 => vec!["all runs".into()],
        _ => with(&|at| format!("{} ({})", briefest[at], at + 1)),
    };
    let tells_apart = |labels: &Vec<String>| {
        let mut seen = BTreeSet::new();
        labels.iter().all(|label| !label.is_empty() && seen.insert(label))
    };
    let kinds = [
        Some(names.clone()),
        Some(shared.clone()),
        listing(&chosen),
        listing(&all),
        Some(briefest),
    ];
    kinds.into_iter().flatten().find(tells_apart).unwrap_or(numbered)
}

/// Gives the name of setting `at`, and only as many values as tell it from the others of that name.
/// An ellipsis stands for the values that a setting without a name leaves out.
fn briefest(at: usize, names: &[String], differences: &[&Difference]) -> String {
    let is_nameless = names[at].is_empty();
    let mut rivals = Vec::from_iter((0..names.len()).filter(|&it| it != at));
    rivals.retain(|&it| is_nameless || names[it] == names[at]);
    let mut words = Vec::from_iter((!is_nameless).then(|| names[at].clone()));
    for difference in differences {
        let before = rivals.len();
        rivals.retain(|&it| difference.values[it] == difference.values[at]);
        words.extend((rivals.len() < before).then(|| difference.pair(at)));
    }
    words.extend((is_nameless && words.len() < differences.len()).then(|| "…".into()));
    words.join(" ")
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
            "env": experiment.env.title(), config::RECORD_KEY: experiment.env_record,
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
