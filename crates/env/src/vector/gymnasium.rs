//! The back end of Gymnasium's environments, which step all at once on the calling thread.

use anyhow::Result;
use paac_pool::Workers;
use rand::RngExt;

use super::backend::{Backend, Capabilities, Step};
use super::slot::{EnvSlot, Transition};
use crate::gymnasium::{self, GymnasiumFactory, GymnasiumVector, Spaces};
use crate::{ActionSpace, Pcg64, Screens, Shape};

pub(crate) struct GymnasiumBackend {
    vector: Box<dyn GymnasiumVector>,
    spaces: Spaces,
    seeds: Vec<u32>,
}

impl GymnasiumBackend {
    pub const CAPABILITIES: Capabilities = Capabilities {
        saves_episodes: false,
        steps_in_parts: false,
        runs_on_any_thread: false,
        runs_user_code: true,
        has_aligned_episodes: true,
        // One environment may be a whole simulator.
        episodes_at_once: 16,
    };

    /// Makes an environment for each of the `streams`, with a seed that it draws from that stream.
    pub fn open(factory: &GymnasiumFactory, streams: &mut [Pcg64]) -> Result<Self> {
        // Some environments hand their seed to C as an `int`.
        let seeds = Vec::from_iter(streams.iter_mut().map(|random| random.random::<u32>() >> 1));
        let vector = gymnasium::installed()?.open(factory, &seeds)?;
        Ok(Self { vector, spaces: factory.spaces.clone(), seeds })
    }
}

impl Backend for GymnasiumBackend {
    fn capabilities(&self) -> Capabilities {
        Self::CAPABILITIES
    }

    fn shape(&self) -> Shape {
        self.spaces.shape()
    }

    fn action_space(&self) -> ActionSpace {
        self.spaces.action.clone()
    }

    fn reset(&mut self, _: &mut [EnvSlot], frames: &mut [u8], _: &Workers) -> Result<()> {
        self.vector.reset(&self.seeds, frames)
    }

    fn step(&mut self, step: Step, workers: &Workers) -> Result<()> {
        // A helper that waits awake would keep a core from the processes that step these.
        workers.rest();
        let Step { slots, actions, newest_frames, last_frames } = step;
        let numbers = |action| self.spaces.action.numbers(&action);
        let actions = Vec::from_iter(actions.take(slots.len()).map(|it| it.map(numbers)));
        let steps = self.vector.step(&actions, newest_frames, last_frames)?;
        for ((slot, action), step) in slots.iter_mut().zip(actions).zip(steps) {
            match action {
                Some(_) => slot.add_step(step.outcome, step.reward),
                None => slot.latest = Transition::default(),
            }
        }
        Ok(())
    }

    fn take_screens(&mut self) -> Result<Option<Screens>> {
        self.vector.take_screens().map(Some)
    }
}
