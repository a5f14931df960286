//! The environments behind a vector environment's slots, and the stepping of each kind.

use std::ops::Range;

use anyhow::Result;
use paac_pool::Workers;

use super::slot::{EnvSlot, Transition};
use crate::gymnasium::GymnasiumVector;
use crate::{ActionSpace, EnvAction, Environment};

pub(super) enum Environments {
    /// The workers step these, each by itself.
    Own(Vec<Box<dyn Environment>>),
    /// These step together, on the calling thread.
    Gymnasium(Box<dyn GymnasiumVector>),
}

/// An environment, its slot and its action, with the places for its newest frame and for an episode's
/// last frame.
pub(super) struct StepJob<'a> {
    environment: &'a mut dyn Environment,
    slot: &'a mut EnvSlot,
    action: Option<usize>,
    frames: [&'a mut [u8]; 2],
}

impl Environments {
    /// Each of `planes` holds a frame for every slot: the newest, and an episode's last.
    pub fn step(
        &mut self,
        (slots, space): (&mut [EnvSlot], &ActionSpace),
        actions: impl Iterator<Item = Option<EnvAction>>,
        planes: [&mut [u8]; 2],
        workers: &Workers,
    ) -> Result<()> {
        let Self::Gymnasium(vector) = self else {
            workers.for_each(self.step_jobs(0..slots.len(), slots, actions, planes), StepJob::run);
            return Ok(());
        };
        // A helper that waits awake would keep a core from the processes that step these.
        workers.rest();
        let actions = actions.take(slots.len()).map(|it| it.map(|action| space.numbers(&action)));
        let (actions, [newest, last]) = (Vec::from_iter(actions), planes);
        let steps = vector.step(&actions, newest, last)?;
        for ((slot, action), step) in slots.iter_mut().zip(actions).zip(steps) {
            match action {
                Some(_) => slot.add_step(step.outcome, step.reward),
                None => slot.latest = Transition::default(),
            }
        }
        Ok(())
    }

    /// The `slots`, `actions` and planes are those of this `part` of the environments.
    pub fn step_jobs<'a>(
        &'a mut self,
        part: Range<usize>,
        slots: &'a mut [EnvSlot],
        actions: impl Iterator<Item = Option<EnvAction>>,
        [newest, last]: [&'a mut [u8]; 2],
    ) -> impl Iterator<Item = StepJob<'a>> {
        let length = newest.len() / slots.len();
        let frames = newest.chunks_mut(length).zip(last.chunks_mut(length));
        let all = self.own()[part].iter_mut().zip(slots).zip(actions).zip(frames);
        all.map(|(((environment, slot), action), frames)| StepJob {
            environment: &mut **environment,
            slot,
            action: action.as_ref().map(EnvAction::index),
            frames: frames.into(),
        })
    }

    pub fn own(&mut self) -> &mut [Box<dyn Environment>] {
        let Self::Own(environments) = self else {
            panic!("Gymnasium's environments can only be stepped, and all at once")
        };
        environments
    }
}

impl StepJob<'_> {
    pub fn run(self) {
        match self.action {
            Some(action) => self.slot.step(self.environment, action, self.frames),
            None => self.slot.latest = Transition::default(),
        }
    }
}
