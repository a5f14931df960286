//! Parallel advantage actor-critic (Clemente, Castejón and Chandra, arXiv 1705.04862).
//!
//! Every environment takes `t_max` steps under one policy; then one update follows.

use anyhow::{Result, ensure};
use tch::{Device, Kind, Tensor};

use super::policy::{Policy, log_chance_and_entropy};
use super::returns::n_step_returns;
use crate::env::{Batch, FinishedGame};
use crate::net::{Model, Tape};
use crate::phases::{Phase, Stopwatch};
use crate::random::Stream;
use crate::tensors::Tensors;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub t_max: usize,
    pub gamma: f32,
    /// The weight of the entropy bonus.
    pub beta: f64,
    pub value_weight: f64,
    /// Multiplies the mean loss. `t_max` makes it a sum over time.
    pub loss_scale: f64,
    pub clip: f64,
    pub life_loss_terminal: bool,
}

pub struct Paac {
    pub settings: Settings,
    pub model: Model,
    pub batch: Batch,
}

/// What one update did.
pub struct Update {
    /// The values of [`Paac::STATISTICS`], left on the device so that nothing waits for them.
    pub statistics: Tensor,
    pub finished_games: Vec<FinishedGame>,
}

/// `t_max` steps of every environment, time-major.
#[derive(Default)]
pub(super) struct Rollout {
    features: Vec<Tensor>,
    actions: Vec<i64>,
    pub rewards: Vec<f32>,
    pub discounts: Vec<f32>,
    /// The value of each environment's observation after the last step.
    bootstrap: Vec<f32>,
    pub finished_games: Vec<FinishedGame>,
}

impl Paac {
    pub const STATISTICS: [&str; 4] = ["policy_loss", "value_loss", "entropy", "gradient_norm"];

    /// Plays one rollout and makes update `number`, counted from 1.
    pub fn advance(&mut self, rate: f64, number: u64, stopwatch: &mut Stopwatch) -> Result<Update> {
        let rollout = self.play(Policy::sample, stopwatch)?;
        Ok(self.learn(rollout, rate, number, stopwatch))
    }

    /// All that later updates depend on. Weights whose output is not finite are an error.
    pub fn save(&mut self) -> Result<Tensors> {
        let values = values(&mut self.model, &self.batch, self.batch.stacks())?;
        ensure!(values.iter().all(|value| value.is_finite()), "the network's output is not finite");
        let mut tensors = self.model.named_tensors(&self.model.training_state());
        tensors.append(self.batch.save());
        Ok(tensors)
    }

    pub(super) fn play(
        &mut self,
        mut choose: impl FnMut(&Policy, &mut Stream) -> usize,
        stopwatch: &mut Stopwatch,
    ) -> Result<Rollout> {
        let mut rollout = Rollout::default();
        for _ in 0..self.settings.t_max {
            let features =
                self.model.torso.forward(self.batch.frames(), self.batch.stacks(), Tape::Record);
            let policies = Policy::from_logits(&self.model.heads.logits(&features))?;
            let actions: Vec<_> = (0..)
                .zip(&policies)
                .map(|(index, policy)| choose(policy, self.batch.random(index)))
                .collect();
            rollout.features.push(features);
            rollout.actions.extend(actions.iter().map(|&action| action as i64));
            stopwatch.lap(Phase::Forward);
            self.batch.step(actions.into_iter().map(Some));
            stopwatch.lap(Phase::Emulate);
            self.record_outcomes(&mut rollout)?;
        }
        rollout.bootstrap = values(&mut self.model, &self.batch, self.batch.stacks())?;
        stopwatch.lap(Phase::Forward);
        Ok(rollout)
    }

    pub(super) fn learn(
        &mut self,
        rollout: Rollout,
        rate: f64,
        number: u64,
        stopwatch: &mut Stopwatch,
    ) -> Update {
        let features = Tensor::cat(&rollout.features, 0).set_requires_grad(true);
        let returns = n_step_returns(&rollout.rewards, &rollout.discounts, &rollout.bootstrap);
        let (loss, terms) = loss(
            &self.settings,
            &self.model.heads.logits(&features),
            &self.model.heads.values(&features),
            &Tensor::from_slice(&rollout.actions).to(features.device()),
            &Tensor::from_slice(&returns).to(features.device()),
        );
        self.model.backward(self.batch.frames(), &loss, &features);
        stopwatch.lap(Phase::Backward);

        let norm = self.model.clip_and_step(self.settings.clip, rate, number);
        let [policy, value, entropy] = terms.map(|term| term.detach());
        let statistics = Tensor::stack(&[policy, value, entropy, norm], 0);
        stopwatch.lap(Phase::Optimize);
        Update { statistics, finished_games: rollout.finished_games }
    }

    fn record_outcomes(&mut self, rollout: &mut Rollout) -> Result<()> {
        let Settings { gamma, life_loss_terminal, .. } = self.settings;
        for transition in self.batch.transitions() {
            let outcome = transition.outcome;
            let terminal = outcome.game_over || life_loss_terminal && outcome.life_lost;
            // A game cut by the limit still had a future, which the next observation is no part of.
            let lost_future = match &transition.last_stack {
                Some(stack) if !terminal => gamma * values(&mut self.model, &self.batch, stack)?[0],
                _ => 0.0,
            };
            rollout.rewards.push(outcome.clipped_reward() + lost_future);
            rollout.discounts.push(if terminal || outcome.limit_reached { 0.0 } else { gamma });
            rollout.finished_games.extend(transition.finished);
        }
        Ok(())
    }
}

fn values(model: &mut Model, batch: &Batch, stacks: &[i64]) -> Result<Vec<f32>> {
    let features = model.torso.forward(batch.frames(), stacks, Tape::Skip);
    Ok(model.heads.values(&features).detach().to(Device::Cpu).try_into()?)
}

/// `scale * mean(-log pi(a|s) sg(R - V) + value_weight (R - V)^2 - beta H(pi))`, and the means of
/// its three terms before their weights.
pub(super) fn loss(
    settings: &Settings,
    logits: &Tensor,
    values: &Tensor,
    actions: &Tensor,
    returns: &Tensor,
) -> (Tensor, [Tensor; 3]) {
    let advantages = returns - values;
    let (log_chances, entropies) = log_chance_and_entropy(logits, actions);
    let [policy, value, entropy] =
        [-log_chances * advantages.detach(), advantages.square(), entropies]
            .map(|term| term.mean(Kind::Float));
    let total =
        (&policy + &value * settings.value_weight - &entropy * settings.beta) * settings.loss_scale;
    (total, [policy, value, entropy])
}
