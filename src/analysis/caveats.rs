//! What makes it unfair to pool or rank some runs. Every table and figure of them says so itself,
//! since a warning on stderr does not go with it into a paper.

use std::collections::BTreeSet;

use super::differences::{self, spread};
use super::{Run, group_by};
use crate::eval::protocol;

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

/// Turns a warning into a note.
pub fn as_sentence(caveat: &str) -> String {
    let mut letters = caveat.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
