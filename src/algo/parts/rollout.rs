//! What an actor brings back.

use anyhow::Result;
use paac_env::{ActionSpace, EnvAction, FrameStore};
use paac_nn::{HiddenState, Network, Outputs, Pass, interleave};
use rand::seq::SliceRandom;

use super::distribution;
use super::observations::of_sample;
use super::returns::{explained_variance, lambda_returns};
use crate::algo::Experience;
use crate::random::Stream;

/// `t_max` steps of every environment. Step `t` of environment `e` is row `t * environments + e`.
#[derive(Default)]
pub struct Rollout {
    pub environments: usize,
    /// `stacks` and `outputs` have one more step than the rest: the observations after the last action.
    pub stacks: Vec<usize>,
    pub outputs: Outputs,
    pub action_space: ActionSpace,
    pub actions: Vec<EnvAction>,
    pub rewards: Vec<f32>,
    /// See [`super::shaping::ShapedStep::reward_size`].
    pub reward_sizes: Vec<Option<f32>>,
    pub discounts: Vec<f32>,
    pub ends_episode: Vec<bool>,
    pub experience: Experience,
    pub(super) initial_hidden_state: HiddenState,
}

impl Rollout {
    pub(super) fn of(environments: usize) -> Self {
        Self { environments, ..Self::default() }
    }

    pub(super) fn add_observations(&mut self, stacks: &[usize], outputs: &Outputs) {
        self.stacks.extend(stacks);
        self.outputs.append(outputs);
    }

    /// Joins the rollouts of some `groups` of environments, which are each `steps` long.
    pub(super) fn interleave(groups: &[Self], steps: usize) -> Self {
        let all = groups.iter();
        let mut experience = Experience::default();
        let mut episodes = Vec::from_iter(all.clone().map(|it| it.experience.episodes.iter()));
        for step in 0..steps {
            for (group, episodes) in groups.iter().zip(&mut episodes) {
                let ends = &group.ends_episode[step * group.environments..][..group.environments];
                experience.episodes.extend(episodes.take(ends.iter().filter(|&&it| it).count()));
                experience.steps += ends.len() as u64;
            }
        }
        Self {
            stacks: interleave(all.clone().map(|it| &it.stacks[..]), steps + 1),
            outputs: Outputs::interleave(all.clone().map(|it| &it.outputs), steps + 1),
            actions: interleave(all.clone().map(|it| &it.actions[..]), steps),
            rewards: interleave(all.clone().map(|it| &it.rewards[..]), steps),
            reward_sizes: interleave(all.clone().map(|it| &it.reward_sizes[..]), steps),
            discounts: interleave(all.clone().map(|it| &it.discounts[..]), steps),
            ends_episode: interleave(all.clone().map(|it| &it.ends_episode[..]), steps),
            experience,
            ..Self::of(all.map(|it| it.environments).sum())
        }
    }

    pub fn rows(&self) -> usize {
        self.actions.len()
    }

    /// The actions, for an algorithm that takes only a `Discrete` space.
    pub fn action_indices(&self) -> Vec<usize> {
        self.actions.iter().map(EnvAction::index).collect()
    }

    pub fn returns(&self, lambda: f32) -> Vec<f32> {
        lambda_returns(&self.rewards, &self.discounts, &self.outputs.values, lambda)
    }

    /// `R - V` for each row, with the values that the rollout had.
    pub fn advantages(&self, returns: &[f32]) -> Vec<f32> {
        returns.iter().zip(&self.outputs.values).map(|(target, value)| target - value).collect()
    }

    pub fn explained_variance(&self, returns: &[f32]) -> f32 {
        explained_variance(returns, &self.outputs.values)
    }

    pub fn logits_at(&self, row: usize) -> &[f32] {
        self.outputs.rows().nth(row).expect("a row")
    }

    /// `log pi(a|s)` of each row's action, under the policy that chose it.
    pub fn log_probabilities(&self) -> Vec<f32> {
        let policies = self.outputs.rows().map(|it| distribution::of(&self.action_space, it));
        policies.zip(&self.actions).map(|(policy, action)| policy.log_probability(action)).collect()
    }

    /// Runs `network` again on some `rows`, which are in [`Self::rows_by_environment`]'s order. An
    /// LSTM needs all the rows of an environment or none.
    pub fn forward(
        &self,
        network: &mut Network,
        frames: &FrameStore,
        rows: &[usize],
        pass: Pass,
    ) -> Result<Outputs> {
        let depth = frames.shape().stack;
        let stacks = rows.iter().flat_map(|row| &self.stacks[row * depth..][..depth]);
        let stacks: Vec<_> = stacks.copied().collect();
        let firsts: Vec<_> = rows.iter().copied().filter(|&row| row < self.environments).collect();
        let (initial, ends) =
            (self.initial_hidden_state.select(&firsts), pick(&self.ends_episode, rows));
        network.forward_sequences(of_sample(frames, &stacks), &initial, &ends, pass)
    }

    /// All rows, environment by environment in order of time, so that neighbours look alike.
    pub fn rows_by_environment(&self) -> impl Iterator<Item = usize> {
        (0..self.environments).flat_map(|first| (first..self.rows()).step_by(self.environments))
    }

    /// Shuffles the rows, or `whole_environments`, evenly into minibatches. Each of those is in
    /// [`Self::rows_by_environment`]'s order.
    pub fn minibatches(
        &self,
        count: usize,
        whole_environments: bool,
        random: &mut Stream,
    ) -> Vec<Vec<usize>> {
        let units = if whole_environments { self.environments } else { self.rows() };
        let mut minibatch_of: Vec<_> = (0..units).map(|unit| unit % count).collect();
        minibatch_of.shuffle(random);
        let mut minibatches = vec![Vec::new(); count];
        self.rows_by_environment().for_each(|row| minibatches[minibatch_of[row % units]].push(row));
        minibatches
    }
}

/// Some `rows` of a column.
pub fn pick<T: Clone>(column: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| column[row].clone()).collect()
}
