//! Whole updates of the algorithms that learn action values against PyTorch's.

use super::scripted::{Case, Script, expected, scripted_epochs};
use crate::algo::parts::replay::ReplayIndex;
use crate::algo::{Algorithm, Pace, dqn::Dqn, pgq::Pgq, pqn::Pqn, q::Q};
use crate::phases::Stopwatch;
use paac_nn::Pass;

fn check_cases(algorithms: &[&str], count: usize, train: impl Fn(&mut Script) + Copy) {
    let mut cases: Vec<Case> = expected("algorithms.json", "/cases");
    cases.retain(|case| case.is_of(algorithms));
    assert_eq!(cases.len(), count);
    cases.iter().for_each(|case| case.check(train));
}

/// Some places in a ring of ten planes that has been given twelve.
fn scripted_places(turn: usize) -> Vec<ReplayIndex> {
    let mut places: Vec<_> = (0..7)
        .map(|n| ReplayIndex { environment: (3 * n + turn) % 9, plane: 5 + (n + turn) % 4 })
        .collect();
    places.sort_unstable();
    places
}

#[test]
fn q_and_sarsa_equal_pytorchs_with_copied_and_averaged_targets() {
    check_cases(&["q", "sarsa"], 2, |script| {
        let (mut q, rate) = (script.build(Q::new), script.config.experiment.learning_rate);
        q.begin(&mut script.actor);
        for updates_done in 0..4 {
            let rollout = script.play(Pass::Training);
            let next: Vec<_> = (0..9).map(|game| (game + updates_done as usize) % 4).collect();
            let pace = Pace { updates_done, steps_done: 27 * updates_done, share_left: 1.0, rate };
            let next = q.is_sarsa.then_some(&next[..]);
            let update = q.learn(&mut script.actor, rollout, next, pace, &mut Stopwatch::start());
            script.check(&update.unwrap().statistics);
        }
    });
}

#[test]
fn pqn_equals_pytorchs_with_each_layer_loss_and_optimizer() {
    let cases: Vec<Case> = expected("pqn.json", "");
    assert_eq!(cases.len(), 9);
    for case in cases {
        case.check(|script| {
            let (mut pqn, rate) = (script.build(Pqn::new), script.config.experiment.learning_rate);
            let minibatches = match script.config.to_map()["minibatches"] == 1 {
                true => vec![Vec::from_iter(0..27)],
                false => scripted_epochs(27, 27).concat(),
            };
            for updates_done in 0..case.statistics.len() as u64 {
                let (rollout, watch) = (script.play(pqn.rollout_pass()), &mut Stopwatch::start());
                let pace =
                    Pace { updates_done, steps_done: 27 * updates_done, share_left: 1.0, rate };
                let update = pqn.learn(&mut script.actor, rollout, &minibatches, pace, watch);
                script.check(&update.unwrap().statistics);
            }
        });
    }
}

#[test]
fn dqn_equals_pytorchs_plain_with_every_kind_of_target_and_with_elastic_averaging() {
    check_cases(&["dqn"], 3, |script| {
        let (mut dqn, rate) = (script.build(Dqn::new), script.config.experiment.learning_rate);
        dqn.begin(&mut script.actor);
        (0..4).for_each(|_| {
            dqn.replay.add(&script.play(Pass::Inference), script.actor.envs.frames())
        });
        for turn in 0..6 {
            let (network, watch) = (&mut script.actor.network, &mut Stopwatch::start());
            let statistics = dqn.learn(network, &scripted_places(turn), turn as u64, rate, watch);
            script.check(&statistics.unwrap());
        }
    });
}

#[test]
fn pgqs_q_learning_steps_equal_pytorchs() {
    check_cases(&["pgq"], 1, |script| {
        let (mut pgq, rate) = (script.build(Pgq::new), script.config.experiment.learning_rate);
        (0..4).for_each(|_| {
            pgq.replay.add(&script.play(Pass::Inference), script.actor.envs.frames())
        });
        for turn in 0..3 {
            let (network, watch) = (&mut script.actor.network, &mut Stopwatch::start());
            pgq.learn(network, &scripted_places(turn), rate, watch).unwrap();
            script.check(&[]);
        }
    });
}
