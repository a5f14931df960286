//! What makes it unfair to pool or rank some runs. Every table that has notes repeats it there,
//! since a warning on stderr does not go with the table into a paper.

use std::collections::BTreeSet;

use super::differences::{self, spread};
use super::{Run, group_by, some_of};
use crate::eval::protocol;
use crate::text;

pub fn of(runs: &[&Run]) -> Vec<String> {
    let budgets =
        spread(runs.iter().map(|run| (&run.budget, run.name.as_str())), |it| it.to_string());
    let budgets = budgets.map(|spread| format!("the runs had unlike budgets: {spread}"));
    // All Atari games have a protocol in common. Any other environment has its own.
    let families =
        group_by(runs.iter().copied(), |run| run.env().game().is_none().then_some(&run.game));
    let protocols = families.iter().flat_map(|(_, runs)| {
        let differences =
            protocol_keys(runs).into_iter().filter_map(|key| differences::between(runs, &key));
        differences.map(|difference| format!("the runs differ in protocol: {difference}"))
    });
    budgets.into_iter().chain(protocols).collect()
}

pub fn protocol_keys(runs: &[&Run]) -> BTreeSet<String> {
    let all = runs.iter().flat_map(|run| protocol(&run.config.experiment));
    all.map(|(key, _)| key).collect()
}

/// `settings` has the games that each one's aggregates cover, in alphabetical order.
pub fn different_games(settings: &[Vec<&str>]) -> Option<String> {
    let differ = settings.iter().any(|games| *games != settings[0]);
    differ.then(|| "the settings cover different games, so their aggregates do not compare".into())
}

/// `runs` has the number of runs of each game.
pub fn uneven_runs(setting: &str, runs: impl Iterator<Item = usize>) -> Option<String> {
    let runs = BTreeSet::from_iter(runs);
    let (fewest, most) = runs.first().zip(runs.last()).filter(|(a, b)| a != b)?;
    Some(format!(
        "{setting} has {fewest} to {most} runs a game, so games weigh unequally in its interquartile mean"
    ))
}

/// Gives the note on the `games` that have no human score, if there are any.
pub fn without_human_score<'a>(games: impl Iterator<Item = &'a str>) -> Option<String> {
    let games = some_of(BTreeSet::from_iter(games));
    (!games.is_empty()).then(|| format!("With no human score, and so in no aggregate: {games}."))
}

/// Turns a warning into a note.
pub fn as_sentence(caveat: &str) -> String {
    text::capitalized(caveat) + "."
}
