//! What an algorithm sees of the world: a batch of environments and their frames.

mod atari;
mod batch;
mod control;
mod frames;
mod id;
mod rules;
mod shrink;
mod view;
mod world;

pub use atari::Atari;
pub use batch::{Batch, FinishedGame};
pub use frames::{Element, FrameStore, Shape, Sight, interleave, moments};
pub use id::{AtariId, Observe};
pub use rules::{Preprocessing, Rules, StartDelay};
pub use world::{EnvId, NewGame, World};

use anyhow::Result;

use crate::random::Stream;

/// One game after another. Each call writes the newest frame of the observation.
pub trait Environment: Send {
    fn shape(&self) -> Shape;

    fn action_names(&self) -> Vec<String>;

    /// Whether a stack starts anew with each life, and with black frames, not copies of the first.
    fn pads_with_black(&self) -> bool {
        false
    }

    /// Begins a game, and gives the points scored before the player's first step.
    fn start(&mut self, random: &mut Stream, frame: &mut [u8]) -> f64;

    fn step(&mut self, action: usize, random: &mut Stream, frame: &mut [u8]) -> Outcome;

    /// All that the future depends on, but for the random stream and the frames already written.
    fn save(&self) -> Vec<u8>;

    fn restore(&mut self, saved: &[u8]) -> Result<()>;
}

/// What one step gave.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outcome {
    /// Unclipped.
    pub reward: f64,
    pub life_lost: bool,
    pub game_over: bool,
    pub limit_reached: bool,
}

impl Outcome {
    pub fn clipped_reward(&self) -> f32 {
        self.reward.clamp(-1.0, 1.0) as f32
    }

    pub fn ends_game(&self) -> bool {
        self.game_over || self.limit_reached
    }

    /// The game would have gone on but for the limit.
    pub fn cut_short(&self) -> bool {
        self.limit_reached && !self.game_over
    }
}

#[cfg(test)]
mod saving_tests;
