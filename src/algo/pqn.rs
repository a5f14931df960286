//! The parallelised Q-network (Gallici and others, arXiv 2407.04811).
//!
//! Many environments decorrelate the data and LayerNorm keeps the values stable, so it needs no replay
//! memory and no target network. It regresses Q on Peng's Q(lambda) returns, in shuffled minibatches.

use anyhow::Result;
use clap::Args;
use paac_nn::{Pass, Readout};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::parts::actor::RolloutSettings;
use super::parts::exploration::{Exploration, ExplorationSettings};
use super::parts::loss::GradientStep;
use super::parts::q_loss::{self, HeadSettings, q_loss};
use super::parts::rollout::{Rollout, pick};
use super::ppo::check_minibatches;
use super::{Actor, Algorithm, AlgorithmSettings, MemoryNeeds, Pace, Setup, Unused, Update};
use super::{mean_of_each, merged};
use crate::config::SettingsMap;
use crate::config::parse::{count, number};
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose};

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[group(skip)]
#[command(next_help_heading = "Action values")]
pub struct Settings {
    /// Lambda of the Q(lambda) returns; 0 gives one-step Q-learning
    #[arg(long, value_name = "X", default_value = "0.65", value_parser = number(0.0, 1.0))]
    pub q_lambda: f64,

    /// Passes over each rollout
    #[arg(long, value_name = "N", default_value = "2", value_parser = count::<usize>(1, 1000))]
    pub epochs: usize,

    /// Optimiser steps in each pass
    #[arg(long, value_name = "N", default_value = "32", value_parser = count::<usize>(1, 65_536))]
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

impl AlgorithmSettings for Settings {
    fn build(&self, setup: Setup) -> Box<dyn Algorithm> {
        Box::new(Pqn::new(self, setup))
    }

    fn defaults(is_task: bool) -> SettingsMap {
        let always = json!({
            "layer_norm": true, "environments": 128, "t_max": 32, "learning_rate": 2.5e-4,
            "clip": 10, "beta2": 0.999, "adam_epsilon": 1e-8, "exploration_steps": "1M",
            "final_epsilon": 0.001, "log_step": 5, "save_step": 50,
        });
        let on_tasks = json!({
            "environments": 32, "minibatches": 16, "epochs": 4, "q_lambda": 0.95,
            "exploration_steps": "100k", "final_epsilon": 0.05,
        });
        merged(SettingsMap::new(), always, (is_task, on_tasks))
    }

    fn rollouts(&self) -> Option<&RolloutSettings> {
        Some(&self.rollouts)
    }

    fn unused(&self) -> Vec<Unused> {
        self.exploration.unused()
    }

    fn readout(&self) -> Readout {
        self.heads.readout()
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
        // A first minibatch that is the whole rollout needs no forward pass but the actor's.
        let pass = if minibatches == 1 { Pass::Training } else { Pass::Inference };
        let rollout = actor.play(pass, self.exploration.chooser(pace.steps_done), watch)?;
        let purpose = Purpose::Shuffling { rank: actor.communicator.rank };
        let random = &mut random::stream(self.seed, purpose, pace.updates_done as usize);
        let shuffled = (0..epochs).flat_map(|_| rollout.minibatches(minibatches, false, random));
        let shuffled = Vec::from_iter(shuffled);
        self.learn(actor, rollout, (&shuffled, pass), pace.rate, watch)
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

    /// Takes a step on the rows of each of `minibatches`. `pass` is that of the rollout.
    pub(super) fn learn(
        &mut self,
        Actor { network, envs, .. }: &mut Actor,
        rollout: Rollout,
        (minibatches, pass): (&[Vec<usize>], Pass),
        rate: f64,
        watch: &mut Stopwatch,
    ) -> Result<Update> {
        // An observation's value is its largest Q, so lambda returns are Peng's.
        let returns = rollout.returns(self.settings.q_lambda as f32);
        let (actions, mut statistics) = (rollout.action_indices(), Vec::new());
        for (index, rows) in minibatches.iter().enumerate() {
            let loss = if index == 0 && pass == Pass::Training {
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
