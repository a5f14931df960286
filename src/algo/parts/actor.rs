//! A model that plays a batch of games.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;

use super::cts::Cts;
use super::replay::Replay;
use super::rollout::Rollout;
use paac_env::{Batch, Sight};
use paac_nn::{CUT_EVERY, Memory, Model, Response, Tape};
use crate::phases::{Phase, Stopwatch};
use crate::random::Stream;
use paac_nn::Arrays;

const SAVED_MEMORY: &str = "environments.memory";
const SAVED_CRITIC: &str = "critic";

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
    /// If there is one, the values are its and not the model's.
    pub critic: Option<Model>,
    /// It is given every rollout.
    pub replay: Option<Replay>,
    /// Its bonus is added to every reward.
    pub bonus: Option<Cts>,
    /// Whether half of the games are stepped while the network looks at the other half.
    pub is_pipelined: bool,
    horizon: Horizon,
    memory: Memory,
}

/// The networks, apart from the batch that is being stepped.
struct Mind<'a> {
    model: &'a mut Model,
    critic: Option<&'a mut Model>,
}

impl Actor {
    pub fn new(model: Model, batch: Batch, horizon: Horizon) -> Self {
        let memory = model.heads.blank_memory(batch.size());
        let (critic, replay, bonus, is_pipelined) = Default::default();
        Self { model, batch, critic, replay, bonus, is_pipelined, horizon, memory }
    }

    /// `choose` gives an environment's action, from its logits and its random stream.
    pub fn play(
        &mut self,
        tape: Tape,
        mut choose: impl FnMut(usize, &[f32], &mut Stream) -> usize,
        watch: &mut Stopwatch,
    ) -> Result<Rollout> {
        self.prepare();
        let Self { model, batch, critic, memory, horizon, .. } = self;
        let mut mind = Mind { model, critic: critic.as_mut() };
        let mut rollout = Rollout::new(batch.size(), memory.clone());
        // In each turn one part is looked at and then stepped. After the last, each is only looked at.
        let parts = parts(batch.size(), self.is_pipelined);
        let turns = horizon.t_max * parts.len();
        let part_of = |turn: usize| parts[turn % parts.len()].clone();
        let look = |mind: &mut Mind, memory: &mut Memory, sight: Sight, turn: usize| {
            let part = part_of(turn);
            let (memory, tape) =
                if turn < turns { (memory, tape) } else { (&mut memory.clone(), Tape::Skip) };
            memory.with_part(part.clone(), |memory| mind.respond(sight.part(part), tape, memory))
        };

        let mut looked_ahead = None;
        for turn in 0..turns + parts.len() {
            let part = part_of(turn);
            let response = looked_ahead.take();
            let response =
                response.unwrap_or_else(|| look(&mut mind, memory, batch.sight(), turn))?;
            rollout.add_response(batch.sight().part(part.clone()).stacks, &response.outputs);
            if turn >= turns {
                continue;
            }
            rollout.features.extend((tape == Tape::Record).then_some(response.features));
            let act = |(index, logits)| choose(index, logits, batch.random(index)) as i64;
            rollout.actions.extend(part.clone().zip(response.outputs.rows()).map(act));
            watch.lap(Phase::Forward);

            let chosen =
                rollout.actions[rollout.rewards.len()..].iter().map(|&it| Some(it as usize));
            if parts.len() == 1 {
                batch.step(chosen);
            } else {
                looked_ahead = Some(batch.step_while(part.clone(), chosen, |sight| {
                    let response = look(&mut mind, memory, sight, turn + 1);
                    watch.lap(Phase::Forward);
                    response
                }));
            }
            watch.lap(Phase::Emulate);
            mind.record_outcomes(batch, part, *horizon, memory, &mut rollout)?;
        }
        watch.lap(Phase::Forward);

        if let Some(cts) = &mut self.bonus {
            cts.add_bonuses(&mut rollout, self.batch.frames(), &self.model.workers);
        }
        self.replay.iter_mut().for_each(|replay| replay.add(&rollout, self.batch.frames()));
        watch.lap(Phase::Emulate);
        Ok(rollout)
    }

    /// A rollout builds on no earlier pass, since a checkpoint holds none.
    fn prepare(&mut self) {
        self.model.torso.forget_frames();
        self.model.study_inputs(self.batch.sight());
        if let Some(critic) = &mut self.critic {
            critic.torso.forget_frames();
            critic.take_input_scaling(&self.model);
        }
    }

    /// The model and the games in progress. Weights whose output is not finite are an error.
    pub fn save(&mut self) -> Result<Arrays> {
        self.model.respond(self.batch.sight(), Tape::Skip, &mut self.memory.clone())?;
        let mut tensors = self.model.save();
        tensors.append(self.batch.save(self.model.communicator));
        tensors.append(self.memory.save(SAVED_MEMORY, self.model.communicator));
        self.critic.iter().for_each(|critic| tensors.append(critic.save().under(SAVED_CRITIC)));
        self.replay.iter().for_each(|replay| tensors.append(replay.save()));
        self.bonus.iter().for_each(|cts| tensors.append(cts.save()));
        Ok(tensors)
    }

    /// What has been learned beside the model.
    pub fn restore_parts(&mut self, tensors: &Arrays) -> Result<()> {
        let of_critic = tensors.within(SAVED_CRITIC);
        self.critic.iter_mut().try_for_each(|critic| critic.restore_twin(&of_critic))?;
        self.bonus.iter_mut().try_for_each(|cts| cts.restore(tensors))
    }

    pub fn restore_games(&mut self, tensors: &Arrays) -> Result<()> {
        self.batch.restore(tensors, self.model.communicator)?;
        self.memory.restore(SAVED_MEMORY, tensors, self.model.communicator)
    }

    /// Says whether all that there was to restore is still in the folder of `pages`.
    pub fn restore_replay(&mut self, tensors: &Arrays, pages: &Path) -> Result<bool> {
        self.replay.as_mut().map_or(Ok(true), |replay| replay.restore(tensors, pages))
    }
}

impl Mind<'_> {
    fn respond(&mut self, sight: Sight, tape: Tape, memory: &mut Memory) -> Result<Response> {
        let mut response = self.model.respond(sight, tape, memory)?;
        if let Some(critic) = &mut self.critic {
            let tape = if tape == Tape::Skip { tape } else { Tape::Follow };
            response.outputs.values = critic.judge(sight, tape)?.values;
        }
        Ok(response)
    }

    fn record_outcomes(
        &mut self,
        batch: &Batch,
        part: Range<usize>,
        Horizon { gamma, life_loss_terminal, .. }: Horizon,
        memory: &mut Memory,
        rollout: &mut Rollout,
    ) -> Result<()> {
        let first = rollout.rewards.len();
        for (index, transition) in part.clone().zip(batch.transitions().skip(part.start)) {
            let outcome = transition.outcome;
            let terminal = outcome.game_over || life_loss_terminal && outcome.life_lost;
            let mut reward = outcome.clipped_reward();
            // A game cut by the limit still had a future, which the next observation is no part of.
            if let Some(stacks) = transition.last_stack.as_ref().filter(|_| !terminal) {
                let sight = Sight { frames: batch.frames(), stacks, first_row: index };
                let last = self.respond(sight, Tape::Skip, &mut memory.select(&[index]))?;
                reward += gamma * last.outputs.values[0];
            }
            rollout.rewards.push(reward);
            rollout.discounts.push(if terminal || outcome.limit_reached { 0.0 } else { gamma });
            rollout.ends_game.push(outcome.ends_game());
            rollout.played.finished_games.extend(transition.finished);
        }
        rollout.played.steps += part.len() as u64;
        memory.with_part(part, |memory| memory.forget(&rollout.ends_game[first..]));
        Ok(())
    }
}

fn parts(environments: usize, is_pipelined: bool) -> Vec<Range<usize>> {
    let half = environments.div_ceil(2).next_multiple_of(CUT_EVERY);
    let cut = if is_pipelined { half.min(environments) } else { environments };
    [0..cut, cut..environments].into_iter().filter(|part| !part.is_empty()).collect()
}
