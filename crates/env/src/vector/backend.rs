//! The interface between a vector environment and the kind of environment that it steps.

use std::ops::Range;

use anyhow::{Result, bail};
use paac_pool::Workers;

use super::slot::EnvSlot;
use crate::{ActionSpace, EnvAction, Environment, Screens, Shape};

const CANNOT_SAVE: &str = "these environments cannot save their episodes";

/// What a kind of environment can do, and what its callers must allow for.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// Whether [`super::VectorEnv::save`] and [`super::VectorEnv::restore`] work.
    pub saves_episodes: bool,
    /// Whether [`super::VectorEnv::step_while`] and [`super::VectorEnv::groups`] work.
    pub steps_in_parts: bool,
    /// Whether several threads can each make and step a vector of their own.
    pub runs_on_any_thread: bool,
    /// Whether a step runs the user's code, which may block or change the working folder.
    pub runs_user_code: bool,
    /// Whether episodes often have one length, so that all environments stay at the same step.
    pub has_aligned_episodes: bool,
    /// How many episodes an evaluation plays side by side. This is fixed, since rounding depends on
    /// the batch and scores must not depend on the workers.
    pub episodes_at_once: usize,
}

/// The environments behind a vector's slots. A back end overrides the methods that its
/// [`Capabilities`] promise.
pub(crate) trait Backend {
    fn capabilities(&self) -> Capabilities;

    fn shape(&self) -> Shape;

    fn action_space(&self) -> ActionSpace;

    /// See [`crate::Environment::pads_with_black`].
    fn pads_with_black(&self) -> bool {
        false
    }

    /// Starts each slot's first episode, and writes its first frame.
    fn reset(&mut self, slots: &mut [EnvSlot], frames: &mut [u8], workers: &Workers) -> Result<()>;

    /// Steps all environments, and starts a new episode wherever one ends.
    fn step(&mut self, step: Step, workers: &Workers) -> Result<()>;

    /// Steps a `part` of the environments, while the calling thread does `meanwhile` once.
    fn step_while(
        &mut self,
        _part: Range<usize>,
        _: Step,
        _: &Workers,
        _meanwhile: &mut dyn FnMut(),
    ) -> Result<()> {
        bail!("these environments can only be stepped all at once")
    }

    /// Lends the environments themselves, if they step in parts.
    fn environments(&mut self) -> Option<&mut [Box<dyn Environment>]> {
        None
    }

    /// Gives each environment's state.
    fn save(&mut self, _: &Workers) -> Result<Vec<Vec<u8>>> {
        bail!(CANNOT_SAVE)
    }

    fn restore(&mut self, _states: &[&[u8]], _: &Workers) -> Result<()> {
        bail!(CANNOT_SAVE)
    }

    /// See [`super::VectorEnv::take_screens`].
    fn take_screens(&mut self) -> Result<Option<Screens>> {
        Ok(None)
    }
}

/// One step of some environments. Each field has one entry, or one frame, for each of them.
pub(crate) struct Step<'a> {
    pub slots: &'a mut [EnvSlot],
    /// An environment without an action is not stepped.
    pub actions: &'a mut dyn Iterator<Item = Option<EnvAction>>,
    /// Where an episode ends, the next episode's first frame goes here.
    pub newest_frames: &'a mut [u8],
    /// The final frame of each episode that ends goes here.
    pub last_frames: &'a mut [u8],
}
