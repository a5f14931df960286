//! The interface that every environment implements.

use anyhow::Result;

use crate::{Pcg64, Shape};

/// Plays one episode after another. `reset` and `step` write the observation's newest frame.
pub trait Environment: Send {
    fn shape(&self) -> Shape;

    fn action_names(&self) -> Vec<String>;

    /// Whether a stack starts anew with each life, and with black frames, not copies of the first.
    fn pads_with_black(&self) -> bool {
        false
    }

    /// Gives how many steps in a row without a reward are idle, if an agent can stall here.
    fn idle_after(&self) -> Option<u64> {
        None
    }

    /// Begins an episode, and gives the points scored before the agent's first step.
    fn reset(&mut self, random: &mut Pcg64, frame: &mut [u8]) -> f64;

    fn step(&mut self, action: usize, random: &mut Pcg64, frame: &mut [u8]) -> Outcome;

    /// Gives all that the future depends on, but for the random stream and the frames written.
    fn save(&self) -> Vec<u8>;

    fn restore(&mut self, saved: &[u8]) -> Result<()>;
}

/// What one step gave.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outcome {
    /// The reward is not clipped.
    pub reward: f64,
    pub life_lost: bool,
    /// The episode reached a terminal state: Gymnasium's `terminated`.
    pub game_over: bool,
    /// The episode reached its time limit: Gymnasium's `truncated`.
    pub limit_reached: bool,
}

impl Outcome {
    pub fn clipped_reward(&self) -> f32 {
        self.reward.clamp(-1.0, 1.0) as f32
    }

    pub fn ends_episode(&self) -> bool {
        self.game_over || self.limit_reached
    }

    /// Whether the episode would have gone on but for the time limit.
    pub fn cut_short(&self) -> bool {
        self.limit_reached && !self.game_over
    }
}
