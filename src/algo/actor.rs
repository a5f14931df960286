//! A model that plays a batch of games, and the rollouts that it brings back.

use anyhow::{Result, ensure};
use tch::{Device, Kind, Tensor};

use super::policy::Policy;
use super::returns::lambda_returns;
use crate::env::{Batch, FinishedGame};
use crate::net::{Heads, Memory, Model, Tape};
use crate::phases::{Phase, Stopwatch};
use crate::random::Stream;
use crate::tensors::Tensors;

const SAVED_MEMORY: &str = "environments.memory";

/// How long a rollout is, and how far a reward reaches back.
#[derive(Clone, Copy, Debug)]
pub struct Horizon {
    pub t_max: usize,
    pub gamma: f32,
    pub life_loss_terminal: bool,
}

pub struct Actor {
    pub model: Model,
    pub batch: Batch,
    horizon: Horizon,
    memory: Memory,
}

/// `t_max` steps of every environment. Step `t` of environment `e` is row `t * environments + e`.
#[derive(Default)]
pub struct Rollout {
    pub environments: usize,
    pub stacks: Vec<i64>,
    /// A tensor a step, if they were recorded.
    pub features: Vec<Tensor>,
    pub actions: Vec<i64>,
    /// Of each action, when it was chosen.
    pub log_chances: Vec<f32>,
    pub rewards: Vec<f32>,
    pub discounts: Vec<f32>,
    /// One more step than the rest: that of the observations after the last action.
    pub values: Vec<f32>,
    pub finished_games: Vec<FinishedGame>,
    ends_game: Vec<bool>,
    first_memory: Memory,
}

impl Actor {
    pub fn new(model: Model, batch: Batch, horizon: Horizon) -> Self {
        Self { memory: model.heads.blank_memory(batch.size()), model, batch, horizon }
    }

    pub fn play(
        &mut self,
        tape: Tape,
        mut choose: impl FnMut(&Policy, &mut Stream) -> usize,
        watch: &mut Stopwatch,
    ) -> Result<Rollout> {
        self.model.study_inputs(self.batch.frames(), self.batch.stacks());
        let (environments, first_memory) = (self.batch.size(), self.memory.clone());
        let mut rollout = Rollout { environments, first_memory, ..Rollout::default() };
        let mut values = Vec::new();
        for _ in 0..self.horizon.t_max {
            let (frames, stacks) = (self.batch.frames(), self.batch.stacks());
            let response = self.model.respond(frames, stacks, tape, &mut self.memory);
            rollout.stacks.extend(stacks);
            rollout.features.extend((tape == Tape::Record).then_some(response.features));
            values.push(response.values);
            for (index, policy) in Policy::from_logits(&response.logits)?.iter().enumerate() {
                let action = choose(policy, self.batch.random(index));
                rollout.actions.push(action as i64);
                rollout.log_chances.push(policy.0[action].ln());
            }
            watch.lap(Phase::Forward);

            let chosen = &rollout.actions[rollout.actions.len() - environments..];
            self.batch.step(chosen.iter().map(|&action| Some(action as usize)));
            watch.lap(Phase::Emulate);
            self.record_outcomes(&mut rollout);
        }
        values.push(self.values_now());
        rollout.values = Tensor::cat(&values, 0).to(Device::Cpu).try_into()?;
        watch.lap(Phase::Forward);
        Ok(rollout)
    }

    fn record_outcomes(&mut self, rollout: &mut Rollout) {
        let (Horizon { gamma, life_loss_terminal, .. }, first) =
            (self.horizon, rollout.rewards.len());
        for (index, transition) in self.batch.transitions().enumerate() {
            let outcome = transition.outcome;
            let terminal = outcome.game_over || life_loss_terminal && outcome.life_lost;
            let mut reward = outcome.clipped_reward();
            // A game cut by the limit still had a future, which the next observation is no part of.
            if let Some(stack) = transition.last_stack.as_ref().filter(|_| !terminal) {
                let memory = &mut self.memory.select(&[index]);
                let last = self.model.respond(self.batch.frames(), stack, Tape::Skip, memory);
                reward += gamma * last.values.double_value(&[0]) as f32;
            }
            rollout.rewards.push(reward);
            rollout.discounts.push(if terminal || outcome.limit_reached { 0.0 } else { gamma });
            rollout.ends_game.push(outcome.ends_game());
            rollout.finished_games.extend(transition.finished);
        }
        self.memory.forget(&rollout.ends_game[first..]);
    }

    fn values_now(&mut self) -> Tensor {
        let memory = &mut self.memory.clone();
        self.model.respond(self.batch.frames(), self.batch.stacks(), Tape::Skip, memory).values
    }

    /// The model and the games in progress. Weights whose output is not finite are an error.
    pub fn save(&mut self) -> Result<Tensors> {
        let total = self.values_now().sum(Kind::Double).double_value(&[]);
        ensure!(total.is_finite(), "the network's output is not finite");
        let mut tensors = self.model.save();
        tensors.append(self.batch.save());
        tensors.append(self.memory.save(SAVED_MEMORY));
        Ok(tensors)
    }

    pub fn restore_games(&mut self, tensors: &Tensors) -> Result<()> {
        self.batch.restore(tensors)?;
        self.memory.restore(SAVED_MEMORY, tensors)
    }
}

impl Rollout {
    pub fn rows(&self) -> usize {
        self.actions.len()
    }

    pub fn returns(&self, lambda: f32) -> Vec<f32> {
        lambda_returns(&self.rewards, &self.discounts, &self.values, lambda)
    }

    pub fn stacks_at(&self, rows: &[usize]) -> Vec<i64> {
        let depth = self.stacks.len() / self.rows();
        rows.iter().flat_map(|row| &self.stacks[row * depth..][..depth]).copied().collect()
    }

    /// Logits and values from the `features` of `rows`, with their graph. An LSTM needs all the
    /// steps of an environment or none, in any order.
    pub fn rethink(&self, heads: &Heads, features: &Tensor, rows: &[usize]) -> (Tensor, Tensor) {
        if !heads.has_memory() {
            return (heads.logits(features), heads.values(features));
        }
        let mut order: Vec<_> = (0..rows.len() as i64).collect();
        order.sort_by_key(|&at| rows[at as usize]);
        let in_time: Vec<_> = order.iter().map(|&at| rows[at as usize]).collect();
        let first_step = &in_time[..in_time.partition_point(|&row| row < self.environments)];
        let ends_game: Vec<_> = in_time.iter().map(|&row| self.ends_game[row]).collect();

        let order = Tensor::from_slice(&order).to(features.device());
        let memory = self.first_memory.select(first_step);
        let thoughts = heads.unroll(&features.index_select(0, &order), memory, &ends_game);
        let thoughts = thoughts.index_select(0, &order.argsort(0, false));
        (heads.logits(&thoughts), heads.values(&thoughts))
    }
}
