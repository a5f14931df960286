//! What an actor brings back.

use rand::seq::SliceRandom;
use tch::Tensor;

use super::policy::Policy;
use super::returns::lambda_returns;
use crate::algo::Played;
use paac_nn::{Heads, Memory, Outputs};
use crate::random::Stream;

/// `t_max` steps of every environment. Step `t` of environment `e` is row `t * environments + e`.
#[derive(Default)]
pub struct Rollout {
    pub environments: usize,
    /// These three have one more step than the rest: the observations after the last action.
    pub stacks: Vec<i64>,
    pub logits: Vec<f32>,
    pub values: Vec<f32>,
    /// In the order of the rows, if they were recorded.
    pub features: Vec<Tensor>,
    pub actions: Vec<i64>,
    pub rewards: Vec<f32>,
    pub discounts: Vec<f32>,
    pub ends_game: Vec<bool>,
    pub played: Played,
    first_memory: Memory,
}

impl Rollout {
    pub(super) fn new(environments: usize, first_memory: Memory) -> Self {
        Self { environments, first_memory, ..Self::default() }
    }

    pub(super) fn add_response(&mut self, stacks: &[i64], outputs: &Outputs) {
        self.stacks.extend(stacks);
        self.logits.extend(&outputs.logits);
        self.values.extend(&outputs.values);
    }

    pub fn rows(&self) -> usize {
        self.actions.len()
    }

    pub fn returns(&self, lambda: f32) -> Vec<f32> {
        lambda_returns(&self.rewards, &self.discounts, &self.values, lambda)
    }

    pub fn stacks_at(&self, rows: &[usize]) -> Vec<i64> {
        let depth = self.stacks.len() / self.values.len();
        rows.iter().flat_map(|row| &self.stacks[row * depth..][..depth]).copied().collect()
    }

    pub fn logits_at(&self, row: usize) -> &[f32] {
        let actions = self.logits.len() / self.values.len();
        &self.logits[row * actions..][..actions]
    }

    /// Of a row's action, when the softmax policy chose it.
    pub fn log_chance(&self, row: usize) -> f32 {
        Policy::log_softmax(self.logits_at(row)).nth(self.actions[row] as usize).expect("an action")
    }

    /// Every row's features, to compute a loss from.
    pub fn recorded_features(&self) -> Tensor {
        Tensor::cat(&self.features, 0).set_requires_grad(true)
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

    /// Game by game in order of time, so that neighbours look alike.
    pub fn rows_by_game(&self) -> impl Iterator<Item = usize> {
        (0..self.environments).flat_map(|first| (first..self.rows()).step_by(self.environments))
    }

    /// Deals out the rows, or `whole_games`, evenly. Each minibatch is in [`Self::rows_by_game`].
    pub fn minibatches(
        &self,
        count: usize,
        whole_games: bool,
        random: &mut Stream,
    ) -> Vec<Vec<usize>> {
        let cards = if whole_games { self.environments } else { self.rows() };
        let mut homes: Vec<_> = (0..cards).map(|card| card % count).collect();
        homes.shuffle(random);
        let mut minibatches = vec![Vec::new(); count];
        self.rows_by_game().for_each(|row| minibatches[homes[row % cards]].push(row));
        minibatches
    }
}

/// Some `rows` of a column.
pub fn pick<T: Copy>(column: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| column[row]).collect()
}
