//! PAAC with Q-learning steps from a replay memory (O'Donoghue and others, arXiv 1611.01626).
//!
//! An entropy-regularised policy implies action values, `Q = beta (log pi + H) + V`. Their
//! temporal-difference error trains the policy and the value alike.

use anyhow::Result;
use clap::Args;
use paac_nn::{Network, Outputs, Pass};
use serde::{Deserialize, Serialize};

use super::paac::{ActorCriticSettings, Paac};
use super::parts::actor::RolloutSettings;
use super::parts::loss::Loss;
use super::parts::observations::of_sample;
use super::parts::policy::{LogSoftmax, argmax};
use super::parts::replay::{Replay, ReplayIndex, ReplaySettings};
use super::parts::returns::ValueSettings;
use super::{Actor, Algorithm, AlgorithmSettings, MemoryNeeds, Pace, Setup, Shared, Update};
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose};

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[group(skip)]
pub struct Settings {
    #[command(flatten)]
    #[serde(flatten)]
    pub actor_critic: ActorCriticSettings,

    #[command(flatten)]
    #[serde(flatten)]
    pub replay: ReplaySettings,

    #[command(flatten)]
    #[serde(flatten)]
    pub values: ValueSettings,
}

impl AlgorithmSettings for Settings {
    fn build(&self, setup: Setup) -> Box<dyn Algorithm> {
        Box::new(Pgq::new(self, setup))
    }

    fn resolve(&mut self, shared: &Shared) -> Result<()> {
        self.actor_critic.resolve();
        self.replay.check(shared, 1)
    }

    fn rollouts(&self) -> Option<&RolloutSettings> {
        Some(&self.actor_critic.rollouts)
    }

    fn normalizes_values(&self) -> bool {
        self.values.normalize_values
    }

    fn loss_scale(&self) -> f64 {
        self.actor_critic.scale()
    }

    fn replay(&self) -> Option<&ReplaySettings> {
        Some(&self.replay)
    }

    fn memory(&self, environments: u64) -> MemoryNeeds {
        let rollout_rows = environments * self.actor_critic.rollouts.t_max as u64;
        let replay_rows = (self.replay.batch_size as u64).saturating_sub(rollout_rows);
        MemoryNeeds { rollout_rows, replay_rows, ..Default::default() }
    }
}

pub struct Pgq {
    paac: Paac,
    pub replay: Replay,
    settings: ReplaySettings,
    seed: u64,
}

impl Algorithm for Pgq {
    fn statistics(&self) -> &'static [&'static str] {
        self.paac.statistics()
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let rollout = actor.play(pace.steps_done, Pass::Training, actor.sampler(), watch)?;
        self.replay.add(&rollout, actor.envs.frames());
        watch.lap(Phase::Emulate);
        let update = self.paac.learn(actor, rollout, pace, watch);

        let random = &mut random::stream(self.seed, Purpose::Replay, pace.updates_done as usize);
        let ReplaySettings { batch_size, learn_after, learn_every, .. } = self.settings;
        if (pace.updates_done + 1).is_multiple_of(learn_every)
            && let Some(drawn) = self.replay.draw(batch_size, 1, learn_after, random)
        {
            self.learn(&mut actor.network, &drawn, pace.rate, watch)?;
        }
        Ok(update)
    }

    fn replay(&mut self) -> Option<&mut Replay> {
        Some(&mut self.replay)
    }
}

impl Pgq {
    pub fn new(Settings { actor_critic, replay, .. }: &Settings, setup: Setup) -> Self {
        Self {
            paac: Paac::plain(actor_critic, setup),
            replay: Replay::new(replay.replay_size, &setup.actor.envs),
            settings: replay.clone(),
            seed: setup.shared.seed,
        }
    }

    /// One Q-learning step, with `delta = r + d max Q(s') - Q(s, a)`.
    pub(super) fn learn(
        &mut self,
        network: &mut Network,
        drawn: &[ReplayIndex],
        rate: f64,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        let (frames, batch) = (self.replay.frames(), self.replay.batch(drawn, 1));
        let next =
            network.forward_stateless(of_sample(frames, &batch.next_stacks), Pass::Inference)?;
        let outputs =
            network.forward_stateless(of_sample(frames, &batch.stacks), Pass::Training)?;
        watch.lap(Phase::Forward);

        // The entropy's weight, like the errors, is in the unit of the values.
        let unit = network.value_scale().unit as f32;
        let beta = self.paac.weights.entropy * unit;
        let best = Vec::from_iter(next.rows().map(argmax));
        let [q, next_q] = [(&outputs, &batch.actions), (&next, &best)]
            .map(|(outputs, actions)| implied_action_values(outputs, actions, beta));
        let error = |row: usize| batch.rewards[row] + batch.discounts[row] * next_q[row] - q[row];
        let errors = Vec::from_iter((0..q.len()).map(|row| error(row) / unit));
        let loss = loss(&outputs, &batch.actions, &errors, unit);
        self.paac.step.descend(network, &loss.gradient, rate, watch);
        Ok(())
    }
}

fn implied_action_values(outputs: &Outputs, actions: &[usize], beta: f32) -> Vec<f32> {
    let q = |((logits, value), &action): ((&[f32], &f32), &usize)| {
        let policy = LogSoftmax::of(logits);
        beta * (policy.0[action] + policy.entropy()) + value
    };
    outputs.rows().zip(&outputs.values).zip(actions).map(q).collect()
}

/// `-0.5 delta (0.5 V / unit + log pi(a|s))`, where no gradient flows into the TD error `delta`.
pub fn loss(outputs: &Outputs, actions: &[usize], td_errors: &[f32], unit: f32) -> Loss<0> {
    Loss::mean(outputs, |row| {
        let (action, weight) = (actions[row.index], -0.5 * td_errors[row.index]);
        let policy = LogSoftmax::of(row.logits);
        policy.add_log_probability_gradient(action, weight, row.logit_gradients);
        *row.value_gradient = 0.5 * weight / unit;
        (weight * (0.5 * row.value / unit + policy.0[action]), [])
    })
}
