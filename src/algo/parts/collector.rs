//! The loop that collects a rollout, for all environments or for a group of them.

use std::ops::Range;

use anyhow::Result;
use paac_env::{EnvAction, ObservationBatch};
use paac_nn::{HiddenState, Outputs, Pass};

use super::observations::of_batch;
use super::player::{Master, Networks, Player};
use super::rollout::Rollout;
use super::shaping::{ShapedStep, Shaping};
use crate::phases::{Phase, Stopwatch};
use crate::random::Stream;

/// Gives an environment's action, from its number, its logits and its random stream.
type Choose<'a> = &'a (dyn Fn(usize, &[f32], &mut Stream) -> EnvAction + Sync);

/// How one rollout is played.
pub struct Collector<'a> {
    pub t_max: usize,
    pub pass: Pass,
    pub choose: Choose<'a>,
    pub shaping: &'a Shaping,
    /// The run's steps before this rollout.
    pub steps_done: u64,
}

impl Collector<'_> {
    pub fn collect(
        &self,
        player: &mut impl Player,
        hidden: &mut HiddenState,
        watch: &mut Stopwatch,
    ) -> Result<Rollout> {
        let (mut rollout, all) = (Rollout::of(player.size()), 0..player.size());
        for _ in 0..self.t_max {
            let outputs = player.forward(hidden, self.pass)?;
            rollout.add_observations(player.stacks(), &outputs);
            let actions = self.act(player, all.clone(), &outputs, &mut rollout);
            watch.lap(Phase::Forward);
            player.step(actions)?;
            watch.lap(Phase::Emulate);
            self.add_outcomes(player, all.clone(), hidden, &mut rollout)?;
        }
        // The returns end in the values of the observations after the last step.
        let outputs = player.forward(&mut hidden.clone(), Pass::Inference)?;
        rollout.add_observations(player.stacks(), &outputs);
        watch.lap(Phase::Forward);
        Ok(rollout)
    }

    /// As [`Self::collect`], but the workers step each half of the environments while the network
    /// runs on the other half.
    pub fn collect_pipelined(
        &self,
        master: &mut Master,
        hidden: &mut HiddenState,
        watch: &mut Stopwatch,
    ) -> Result<Rollout> {
        let (size, id) = (master.size(), master.envs.rollout_id());
        let (halves, turns) = ([0..size.div_ceil(2), size.div_ceil(2)..size], 2 * self.t_max);
        // Each half has a turn after its last step, for the values that the returns end in.
        let infer = |networks: &mut Networks,
                     hidden: &mut _,
                     all: ObservationBatch,
                     turn: usize| {
            let half = of_batch(all.part(halves[turn % 2].clone()), id);
            match turn < turns {
                true => networks.forward(half, hidden, self.pass),
                false => networks.forward(half, &mut HiddenState::clone(hidden), Pass::Inference),
            }
        };

        let (mut rollout, mut inferred_ahead) = (Rollout::of(size), None);
        for turn in 0..turns + 2 {
            let (half, all) = (halves[turn % 2].clone(), master.envs.observations());
            let outputs = inferred_ahead
                .take()
                .unwrap_or_else(|| infer(&mut master.networks, hidden, all, turn))?;
            rollout.add_observations(all.part(half.clone()).stacks, &outputs);
            if turn < turns {
                let actions = self.act(master, half.clone(), &outputs, &mut rollout);
                watch.lap(Phase::Forward);
                let actions = actions.iter().cloned().map(Some);
                inferred_ahead = Some(master.envs.step_while(half.clone(), actions, |all| {
                    let outputs = infer(&mut master.networks, hidden, all, turn + 1);
                    watch.lap(Phase::Forward);
                    outputs
                })?);
                watch.lap(Phase::Emulate);
                self.add_outcomes(master, half, hidden, &mut rollout)?;
            }
        }
        watch.lap(Phase::Forward);
        Ok(rollout)
    }

    /// Chooses the actions of some `environments` from their `outputs`, and adds them to the rollout.
    fn act<'r>(
        &self,
        player: &mut impl Player,
        environments: Range<usize>,
        outputs: &Outputs,
        Rollout { actions, .. }: &'r mut Rollout,
    ) -> &'r [EnvAction] {
        let (first, start) = (player.first(), actions.len());
        let choose = |(index, logits)| (self.choose)(first + index, logits, player.random(index));
        actions.extend(environments.zip(outputs.rows()).map(choose));
        &actions[start..]
    }

    /// Adds what the latest step gave some `environments`.
    fn add_outcomes(
        &self,
        player: &mut impl Player,
        environments: Range<usize>,
        hidden: &mut HiddenState,
        rollout: &mut Rollout,
    ) -> Result<()> {
        for index in environments {
            let transition = player.transition(index).clone();
            let value_of = |stack: &[usize]| player.value(stack, &mut hidden.select(&[index]));
            let ShapedStep { reward, reward_size, discount } =
                self.shaping.shape(&transition, self.steps_done, value_of)?;
            let ends_episode = transition.outcome.ends_episode();
            if ends_episode {
                hidden.reset(index);
            }
            rollout.rewards.push(reward);
            rollout.reward_sizes.push(reward_size);
            rollout.discounts.push(discount);
            rollout.ends_episode.push(ends_episode);
            rollout.experience.episodes.extend(transition.finished);
            rollout.experience.steps += 1;
        }
        Ok(())
    }
}
