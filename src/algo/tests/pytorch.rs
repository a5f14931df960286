//! Whole updates of the policy-gradient algorithms against PyTorch's.

use super::scripted::{Case, expected};
use crate::algo::{Algorithm, Pace};
use crate::config::Algo;
use paac_nn::Tape;
use crate::phases::Stopwatch;

/// Two epochs of two minibatches, of whole games if `cards` is the number of games.
fn scripted_epochs(rows: usize, cards: usize) -> [Vec<Vec<usize>>; 2] {
    let half = |run: usize, half| (0..rows).filter(|row| row % cards / run % 2 == half).collect();
    [1, 2].map(|run| vec![half(run, 0), half(run, 1)])
}

#[test]
fn paacs_and_ppos_losses_gradients_and_updates_equal_pytorchs_on_each_back_end() {
    let cases: Vec<Case> = expected("updates.json", "");
    assert_eq!(cases.len(), 12);
    for case in cases {
        case.check(|script| {
            let (experiment, watch) = (script.experiment.clone(), &mut Stopwatch::start());
            let (paac, mut ppo, rate) =
                (experiment.paac(), experiment.ppo(), experiment.learning_rate);
            for _ in &case.statistics {
                let update = if experiment.algo == Algo::Paac {
                    let rollout = script.play(Tape::Record);
                    paac.learn(&mut script.actor, rollout, rate, watch)
                } else {
                    let rollout = script.play(Tape::Follow);
                    let cards = if experiment.lstm { rollout.environments } else { rollout.rows() };
                    let epochs = scripted_epochs(rollout.rows(), cards);
                    let pace = Pace { updates_done: 0, steps_done: 0, share_left: 0.75, rate };
                    ppo.learn(&mut script.actor, rollout, &epochs, pace, watch)
                };
                script.check(Some(update.statistics));
            }
        });
    }
}

#[test]
fn trpos_updates_equal_those_from_a_written_out_fisher_matrix() {
    let cases: Vec<Case> = expected("algorithms.json", "/cases");
    cases.iter().find(|case| case.is_of(&["trpo"])).unwrap().check(|script| {
        let (mut trpo, rate) = (script.experiment.trpo(), script.experiment.learning_rate);
        trpo.begin(&mut script.actor);
        for _ in 0..2 {
            let rollout = script.play(Tape::Record);
            let [halves, _] = scripted_epochs(rollout.rows(), rollout.rows());
            let choices = (&[0, 9, 18][..], &halves[..]);
            let update =
                trpo.learn(&mut script.actor, rollout, choices, rate, &mut Stopwatch::start());
            script.check(Some(update.statistics));
        }
    });
}
