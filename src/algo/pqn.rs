//! The parallelised Q-network (Gallici and others, arXiv 2407.04811).
//!
//! Many environments decorrelate the data and LayerNorm keeps the values stable, so it needs no replay
//! memory and no target network. It regresses Q on Peng's Q(lambda) returns, in shuffled minibatches.

use anyhow::Result;
use clap::Args;
use paac_nn::{Pass, Readout};
use serde::{Deserialize, Serialize};

use super::mean_of_each;
use super::parts::actor::RolloutSettings;
use super::parts::exploration::{Exploration, ExplorationSettings};
use super::parts::loss::GradientStep;
use super::parts::q_loss::{self, HeadSettings, q_loss};
use super::parts::returns::update_return_statistics;
use super::parts::rollout::{Rollout, pick};
use super::parts::schedule::share_done;
use super::ppo::check_minibatches;
use super::{Actor, Algorithm, AlgorithmSettings, MemoryNeeds, Pace, Setup, Update};
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose};
use crate::settings::Declare;
use crate::settings::parse::{MANY_STEPS, count, number};

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[group(skip)]
#[command(next_help_heading = "Action values")]
pub struct Settings {
    /// Lambda of the Q(lambda) returns; 0 gives one-step Q-learning
    #[arg(long, value_name = "X", default_value = "0.65", range = number(0.0, 1.0))]
    pub q_lambda: f64,

    /// The lambda that it moves to [default: none, which keeps it]
    #[arg(long, value_name = "X", range = number(0.0, 1.0), unset_by = "none")]
    pub final_q_lambda: Option<f64>,

    /// The steps in which lambda moves there
    #[arg(long, value_name = "STEPS", default_value = "4M", range = count::<u64>(1, MANY_STEPS))]
    #[arg(needs("final_q_lambda", |it| !it.is_null()))]
    pub q_lambda_steps: u64,

    /// Passes over each rollout
    #[arg(long, value_name = "N", default_value = "2", range = count::<usize>(1, 1000))]
    pub epochs: usize,

    /// Optimiser steps in each pass
    #[arg(long, value_name = "N", default_value = "32", range = count::<usize>(1, 65_536))]
    pub minibatches: usize,

    #[command(flatten)]
    #[serde(flatten)]
    pub heads: HeadSettings,

    #[command(flatten)]
    #[serde(flatten)]
    pub exploration: ExplorationSettings,

    #[command(flatten)]
    #[serde(flatten)]
    pub rollouts: RolloutSettings,
}

impl Settings {
    /// A return looks about `1 / (1 - lambda)` steps ahead, and that changes by a constant factor.
    fn q_lambda_at(&self, steps_done: u64) -> f64 {
        let Some(last) = self.final_q_lambda else { return self.q_lambda };
        let done = share_done(steps_done, self.q_lambda_steps);
        1.0 - (1.0 - self.q_lambda).powf(1.0 - done) * (1.0 - last).powf(done)
    }
}

impl AlgorithmSettings for Settings {
    fn build(&self, setup: Setup) -> Box<dyn Algorithm> {
        Box::new(Pqn::new(self, setup))
    }

    fn rollouts(&self) -> Option<&RolloutSettings> {
        Some(&self.rollouts)
    }

    fn readout(&self) -> Readout {
        self.heads.readout()
    }

    fn normalizes_values(&self) -> bool {
        self.heads.values.normalize_values
    }

    fn eval_epsilon(&self) -> Option<f64> {
        Some(self.exploration.eval_epsilon)
    }

    fn runs_on_ranks(&self) -> bool {
        true
    }

    fn check_environments(&self, environments: usize) -> Result<()> {
        check_minibatches(self.minibatches, environments * self.rollouts.t_max)
    }

    fn memory(&self, environments: u64) -> MemoryNeeds {
        let steps = environments * self.rollouts.t_max as u64;
        MemoryNeeds { rollout_rows: steps.div_ceil(self.minibatches as u64), ..Default::default() }
    }
}

pub struct Pqn {
    settings: Settings,
    exploration: Exploration,
    step: GradientStep,
    seed: u64,
}

impl Algorithm for Pqn {
    fn statistics(&self) -> &'static [&'static str] {
        q_loss::STATISTICS
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let Settings { epochs, minibatches, .. } = self.settings;
        let choose = self.exploration.chooser(pace.steps_done);
        let rollout = actor.play(pace.steps_done, self.rollout_pass(), choose, watch)?;
        let purpose = Purpose::Shuffling { rank: actor.communicator.rank };
        let random = &mut random::stream(self.seed, purpose, pace.updates_done as usize);
        let shuffled = (0..epochs).flat_map(|_| rollout.minibatches(minibatches, false, random));
        let shuffled = Vec::from_iter(shuffled);
        self.learn(actor, rollout, &shuffled, pace, watch)
    }
}

impl Pqn {
    pub fn new(settings: &Settings, setup: Setup) -> Self {
        Self {
            settings: settings.clone(),
            exploration: Exploration::new(&settings.exploration, setup),
            step: GradientStep::new(setup.shared.clip, setup.actor.communicator),
            seed: setup.shared.seed,
        }
    }

    /// A first minibatch that is the whole rollout needs no forward pass but the actor's.
    pub(super) fn rollout_pass(&self) -> Pass {
        if self.settings.minibatches == 1 { Pass::Training } else { Pass::Inference }
    }

    /// Takes a step on the rows of each of `minibatches`.
    pub(super) fn learn(
        &mut self,
        Actor { network, envs, communicator, .. }: &mut Actor,
        rollout: Rollout,
        minibatches: &[Vec<usize>],
        Pace { steps_done, rate, .. }: Pace,
        watch: &mut Stopwatch,
    ) -> Result<Update> {
        // An observation's value is its largest Q, so lambda returns are Peng's.
        let returns = rollout.returns(self.settings.q_lambda_at(steps_done) as f32);
        update_return_statistics(network, &returns, *communicator);
        let (actions, mut statistics) = (rollout.action_indices(), Vec::new());
        for (index, rows) in minibatches.iter().enumerate() {
            let loss = if index == 0 && self.rollout_pass() == Pass::Training {
                q_loss(network, &actions, &returns, f32::INFINITY)
            } else {
                rollout.forward(network, envs.frames(), rows, Pass::Training)?;
                watch.lap(Phase::Forward);
                q_loss(network, &pick(&actions, rows), &pick(&returns, rows), f32::INFINITY)
            };
            let norm = self.step.descend(network, &loss.gradient, rate, watch);
            statistics.push([&loss.terms[..], &[norm]].concat());
        }
        Ok(Update { statistics: mean_of_each(&statistics), rate, experience: rollout.experience })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing;

    #[test]
    fn the_horizon_of_the_returns_changes_by_a_constant_factor_and_then_stays() {
        let lambdas = |first: f64, last: Option<f64>| {
            let given = json!({"algo": "pqn", "q_lambda": first, "final_q_lambda": last});
            let settings = testing::settings::<Settings>(&testing::config(given));
            [0, 1, 2, 4, 9]
                .map(|millions| (settings.q_lambda_at(millions * 1_000_000) * 100.0).round())
        };
        // The horizons are 25, 12.5, 6.25 and 1.5625 steps.
        assert_eq!(lambdas(0.96, Some(0.36)), [96.0, 92.0, 84.0, 36.0, 36.0]);
        assert_eq!(lambdas(1.0, Some(0.0)), [100.0, 100.0, 100.0, 0.0, 0.0]);
        assert_eq!(lambdas(0.9, None), [90.0; 5]);
    }
}
