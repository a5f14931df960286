//! The back end of paac's own environments, which the workers step one by one.

use std::ops::Range;

use anyhow::Result;
use paac_pool::Workers;

use super::backend::{Backend, Capabilities, Step};
use super::slot::{EnvSlot, Transition};
use crate::{ActionSpace, EnvAction, Environment, Shape};

pub(crate) struct BuiltInBackend(Vec<Box<dyn Environment>>);

/// One environment's share of a [`Step`].
pub(super) struct StepJob<'a> {
    environment: &'a mut dyn Environment,
    slot: &'a mut EnvSlot,
    action: Option<usize>,
    newest_frame: &'a mut [u8],
    last_frame: &'a mut [u8],
}

impl BuiltInBackend {
    pub const CAPABILITIES: Capabilities = Capabilities {
        saves_episodes: true,
        steps_in_parts: true,
        runs_on_any_thread: true,
        runs_user_code: false,
        has_aligned_episodes: false,
        episodes_at_once: 64,
    };

    pub fn new(environments: Vec<Box<dyn Environment>>) -> Self {
        let first = environments.first().expect("a vector environment needs an environment");
        assert!(environments.iter().all(|it| it.shape() == first.shape()), "the shapes differ");
        Self(environments)
    }
}

pub(super) fn jobs<'a, 's: 'a>(
    environments: &'a mut [Box<dyn Environment>],
    Step { slots, actions, newest_frames, last_frames }: Step<'s>,
) -> impl Iterator<Item = StepJob<'a>> {
    let length = newest_frames.len() / slots.len();
    let frames = newest_frames.chunks_mut(length).zip(last_frames.chunks_mut(length));
    let all = environments.iter_mut().zip(slots).zip(actions).zip(frames);
    all.map(|(((environment, slot), action), (newest_frame, last_frame))| StepJob {
        environment: &mut **environment,
        slot,
        action: action.as_ref().map(EnvAction::index),
        newest_frame,
        last_frame,
    })
}

impl Backend for BuiltInBackend {
    fn capabilities(&self) -> Capabilities {
        Self::CAPABILITIES
    }

    fn shape(&self) -> Shape {
        self.0[0].shape()
    }

    fn action_space(&self) -> ActionSpace {
        ActionSpace::discrete(self.0[0].action_names().len())
    }

    fn pads_with_black(&self) -> bool {
        self.0[0].pads_with_black()
    }

    fn reset(&mut self, slots: &mut [EnvSlot], frames: &mut [u8], workers: &Workers) -> Result<()> {
        let frames = frames.chunks_mut(self.shape().frame_bytes());
        let tasks = self.0.iter_mut().zip(slots).zip(frames);
        workers.for_each(tasks, |((it, slot), frame)| begin_episode(&mut **it, slot, frame));
        Ok(())
    }

    fn step(&mut self, step: Step, workers: &Workers) -> Result<()> {
        workers.for_each(jobs(&mut self.0, step), StepJob::run);
        Ok(())
    }

    fn step_while(
        &mut self,
        part: Range<usize>,
        step: Step,
        workers: &Workers,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<()> {
        workers.for_each_while(jobs(&mut self.0[part], step), StepJob::run, meanwhile);
        Ok(())
    }

    fn environments(&mut self) -> Option<&mut [Box<dyn Environment>]> {
        Some(&mut self.0)
    }

    fn save(&mut self, workers: &Workers) -> Result<Vec<Vec<u8>>> {
        Ok(workers.map(self.0.iter_mut(), |environment| environment.save()))
    }

    fn restore(&mut self, states: &[&[u8]], workers: &Workers) -> Result<()> {
        let all = self.0.iter_mut().zip(states);
        workers.map(all, |(environment, state)| environment.restore(state)).into_iter().collect()
    }
}

impl StepJob<'_> {
    pub fn run(self) {
        let Self { environment, slot, action, newest_frame, last_frame } = self;
        let Some(action) = action else {
            slot.latest = Transition::default();
            return;
        };
        let outcome = environment.step(action, &mut slot.random, newest_frame);
        slot.add_step(outcome, outcome.clipped_reward());
        if outcome.ends_episode() {
            last_frame.copy_from_slice(newest_frame);
            begin_episode(environment, slot, newest_frame);
        }
    }
}

fn begin_episode(environment: &mut dyn Environment, slot: &mut EnvSlot, frame: &mut [u8]) {
    slot.idle_after = environment.idle_after();
    slot.episode.score = environment.reset(&mut slot.random, frame);
}
