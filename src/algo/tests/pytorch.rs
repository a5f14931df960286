//! Whole updates of the policy-gradient algorithms against PyTorch's.

use super::scripted::{Case, expected, scripted_epochs};
use crate::algo::{Algo, Algorithm, Pace, paac::Paac, ppo::Ppo, trpo::Trpo};
use crate::phases::Stopwatch;
use paac_nn::Pass;

#[test]
fn paacs_and_ppos_losses_gradients_and_updates_equal_pytorchs_on_each_back_end() {
    let cases: Vec<Case> = expected("updates.json", "");
    assert_eq!(cases.len(), 15);
    for mut case in cases {
        // PyTorch's PPO has a mean loss, and its PAAC one that is summed over time.
        if case.is_of(&["ppo"]) {
            case.config["loss_scale"] = 1.into();
        }
        case.check(|script| {
            let (experiment, watch) = (script.config.experiment.clone(), &mut Stopwatch::start());
            let mut ppo = (experiment.algo == Algo::Ppo).then(|| script.build(Ppo::new));
            let mut paac = ppo.is_none().then(|| script.build(Paac::new));
            let rate = experiment.learning_rate;
            let pace = Pace { updates_done: 0, steps_done: 0, share_left: 0.75, rate };
            for _ in &case.statistics {
                let update = if let Some(ppo) = &mut ppo {
                    let (rollout, lstm) = (script.play(Pass::Inference), experiment.network().lstm);
                    let units = if lstm { rollout.environments } else { rollout.rows() };
                    let mut epochs = scripted_epochs(rollout.rows(), units);
                    let by_environment = |&row: &usize| (row % rollout.environments, row);
                    epochs.iter_mut().flatten().for_each(|rows| rows.sort_by_key(by_environment));
                    ppo.learn(&mut script.actor, rollout, &epochs, pace, watch).unwrap()
                } else {
                    let rollout = script.play(Pass::Training);
                    paac.as_mut().unwrap().learn(&mut script.actor, rollout, pace, watch)
                };
                script.check(&update.statistics);
            }
        });
    }
}

#[test]
fn trpos_updates_equal_those_from_a_written_out_fisher_matrix() {
    let cases: Vec<Case> = expected("algorithms.json", "/cases");
    cases.iter().find(|case| case.is_of(&["trpo"])).unwrap().check(|script| {
        let (mut trpo, rate) = (script.build(Trpo::new), script.config.experiment.learning_rate);
        trpo.begin(&mut script.actor);
        for _ in 0..2 {
            let rollout = script.play_with_critic(Some(&mut trpo.critic), Pass::Training);
            let [halves, _] = scripted_epochs(rollout.rows(), rollout.rows());
            let (samples, watch) = ([0, 9, 18], &mut Stopwatch::start());
            let update = trpo.learn(&mut script.actor, rollout, &samples, &halves, rate, watch);
            script.check(&update.unwrap().statistics);
        }
    });
}
