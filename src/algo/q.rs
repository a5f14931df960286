//! n-step Q-learning and Sarsa (Mnih and others, arXiv 1602.01783), on PAAC's rollouts.
//!
//! A return ends in the target network's value: of the best action, or under Sarsa of one that the
//! exploring agent draws there.

use anyhow::Result;
use clap::Args;
use paac_nn::{Arrays, Pass, Readout};
use serde::{Deserialize, Serialize};

use super::Update;
use super::parts::actor::RolloutSettings;
use super::parts::exploration::Exploration;
use super::parts::loss::GradientStep;
use super::parts::observations::of_sample;
use super::parts::q_loss::{self, q_loss};
use super::parts::returns::update_return_statistics;
use super::parts::rollout::Rollout;
use super::parts::target::{ActionValueSettings, TargetNetwork};
use super::{Actor, Algo, Algorithm, AlgorithmSettings, MemoryNeeds, Pace, Setup};
use crate::phases::{Phase, Stopwatch};

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[group(skip)]
pub struct Settings {
    #[command(flatten)]
    #[serde(flatten)]
    pub rollouts: RolloutSettings,

    #[command(flatten)]
    #[serde(flatten)]
    pub values: ActionValueSettings,
}

impl AlgorithmSettings for Settings {
    fn build(&self, setup: Setup) -> Box<dyn Algorithm> {
        Box::new(Q::new(self, setup))
    }

    fn rollouts(&self) -> Option<&RolloutSettings> {
        Some(&self.rollouts)
    }

    fn readout(&self) -> Readout {
        self.values.heads.readout()
    }

    fn normalizes_values(&self) -> bool {
        self.values.heads.values.normalize_values
    }

    fn eval_epsilon(&self) -> Option<f64> {
        Some(self.values.exploration.eval_epsilon)
    }

    fn runs_on_ranks(&self) -> bool {
        true
    }

    fn memory(&self, environments: u64) -> MemoryNeeds {
        let rollout_rows = environments * self.rollouts.t_max as u64;
        MemoryNeeds { rollout_rows, replicas: 1, ..Default::default() }
    }
}

pub struct Q {
    pub is_sarsa: bool,
    exploration: Exploration,
    target: TargetNetwork,
    huber_delta: f32,
    step: GradientStep,
    /// The steps of all ranks in an update.
    steps_per_update: u64,
}

impl Algorithm for Q {
    fn statistics(&self) -> &'static [&'static str] {
        q_loss::STATISTICS
    }

    fn begin(&mut self, actor: &mut Actor) {
        self.target.network.polyak_update(&actor.network, 1.0);
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let choose = self.exploration.chooser(pace.steps_done);
        let rollout = actor.play(pace.steps_done, Pass::Training, choose, watch)?;
        let next_action = |environment| {
            let q = rollout.logits_at(rollout.rows() + environment);
            choose(environment, q, actor.envs.random(environment))
        };
        let next_actions: Option<Vec<_>> =
            self.is_sarsa.then(|| (0..rollout.environments).map(next_action).collect());
        self.learn(actor, rollout, next_actions.as_deref(), pace, watch)
    }

    fn save(&self) -> Arrays {
        self.target.save()
    }

    fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        self.target.restore(arrays)
    }
}

impl Q {
    pub fn new(Settings { rollouts, values }: &Settings, setup: Setup) -> Self {
        let Setup { shared, actor, .. } = setup;
        Self {
            is_sarsa: shared.algo == Algo::Sarsa,
            exploration: Exploration::new(&values.exploration, setup),
            target: TargetNetwork::of(&actor.network, values),
            huber_delta: values.huber_delta as f32,
            step: GradientStep::new(shared.clip, actor.communicator),
            steps_per_update: shared.environments as u64 * rollouts.t_max as u64,
        }
    }

    pub(super) fn learn(
        &mut self,
        Actor { network, envs, communicator, .. }: &mut Actor,
        mut rollout: Rollout,
        next_actions: Option<&[usize]>,
        Pace { rate, steps_done, .. }: Pace,
        watch: &mut Stopwatch,
    ) -> Result<Update> {
        let (target, rows) = (&mut self.target.network, rollout.rows());
        target.copy_observation_statistics(network);
        let next =
            target.forward_stateless(of_sample(envs.frames(), envs.stacks()), Pass::Inference)?;
        let next_values =
            next_actions.map(|actions| next.of_actions(actions)).unwrap_or(next.values);
        rollout.outputs.values[rows..].copy_from_slice(&next_values);
        watch.lap(Phase::Forward);

        let (actions, returns) = (rollout.action_indices(), rollout.returns(1.0));
        update_return_statistics(network, &returns, *communicator);
        let loss = q_loss(network, &actions, &returns, self.huber_delta);
        let norm = self.step.descend(network, &loss.gradient, rate, watch);
        self.target.follow(network, steps_done..steps_done + self.steps_per_update);
        let statistics = [&loss.terms[..], &[norm]].concat();
        Ok(Update { statistics, rate, experience: rollout.experience })
    }
}
