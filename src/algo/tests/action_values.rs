//! Whole updates of the algorithms that learn action values against PyTorch's.

use super::scripted::{Case, Script, expected};
use crate::algo::parts::replay::Place;
use crate::algo::{Actor, Algorithm, Pace};
use paac_nn::Tape;
use crate::phases::Stopwatch;

fn check_cases(algorithms: &[&str], count: usize, train: impl Fn(&mut Script) + Copy) {
    let mut cases: Vec<Case> = expected("algorithms.json", "/cases");
    cases.retain(|case| case.is_of(algorithms));
    assert_eq!(cases.len(), count);
    cases.iter().for_each(|case| case.check(train));
}

/// Of a ring of ten planes that has been given twelve.
fn scripted_places(turn: usize) -> Vec<Place> {
    let mut places: Vec<_> = (0..7).map(|n| ((3 * n + turn) % 9, 5 + (n + turn) % 4)).collect();
    places.sort_unstable();
    places
}

#[test]
fn q_and_sarsa_equal_pytorchs_with_copied_and_averaged_targets() {
    check_cases(&["q", "sarsa"], 2, |script| {
        let (mut q, rate) =
            (script.experiment.q(&script.actor.model), script.experiment.learning_rate);
        q.begin(&mut script.actor);
        for updates_done in 0..4 {
            let rollout = script.play(Tape::Record);
            let next: Vec<_> = (0..9).map(|game| (game + updates_done as usize) % 4).collect();
            let pace = Pace { updates_done, steps_done: 27 * updates_done, share_left: 1.0, rate };
            let next = q.is_sarsa.then_some(&next[..]);
            let update = q.learn(&mut script.actor, rollout, next, pace, &mut Stopwatch::start());
            script.check(Some(update.unwrap().statistics));
        }
    });
}

#[test]
fn dqn_equals_pytorchs_plain_with_every_kind_of_target_and_with_elastic_averaging() {
    check_cases(&["dqn"], 3, |script| {
        let (mut dqn, rate) =
            (script.experiment.dqn(&script.actor.model), script.experiment.learning_rate);
        dqn.begin(&mut script.actor);
        (0..4).for_each(|_| drop(script.play(Tape::Follow)));
        for turn in 0..6 {
            let (Actor { model, replay, .. }, watch) = (&mut script.actor, &mut Stopwatch::start());
            let (replay, places) = (replay.as_ref().unwrap(), scripted_places(turn));
            let statistics = dqn.learn(model, replay, &places, (turn as u64, rate), watch);
            script.check(Some(statistics.unwrap()));
        }
    });
}

#[test]
fn pgqs_q_learning_steps_equal_pytorchs() {
    check_cases(&["pgq"], 1, |script| {
        let (pgq, rate) = (script.experiment.pgq(), script.experiment.learning_rate);
        (0..4).for_each(|_| drop(script.play(Tape::Follow)));
        for turn in 0..3 {
            let (Actor { model, replay, .. }, watch) = (&mut script.actor, &mut Stopwatch::start());
            pgq.learn(model, replay.as_ref().unwrap(), &scripted_places(turn), rate, watch);
            script.check(None);
        }
    });
}
