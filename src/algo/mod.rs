//! Learning algorithms, one file each, beside the parts and the mathematics that they share.

mod actor;
pub mod paac;
pub mod policy;
pub mod ppo;
mod returns;

use anyhow::Result;
use tch::Tensor;

pub use actor::{Actor, Horizon};

use crate::env::FinishedGame;
use crate::phases::Stopwatch;
use crate::tensors::Tensors;

pub trait Algorithm {
    /// The names of [`Update::statistics`].
    fn statistics(&self) -> &'static [&'static str];

    /// Plays, and learns from it.
    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update>;

    /// All that later updates depend on, apart from the actor.
    fn save(&self) -> Tensors {
        Tensors::default()
    }

    fn restore(&mut self, _: &Tensors) -> Result<()> {
        Ok(())
    }
}

/// Where a run stands as an update begins.
#[derive(Clone, Copy)]
pub struct Pace {
    pub updates_done: u64,
    /// Of the run's steps: 1 at the start.
    pub share_left: f64,
    /// The scheduled learning rate.
    pub rate: f64,
}

/// What one update did.
pub struct Update {
    /// Left on the device, so that nothing waits for them.
    pub statistics: Tensor,
    pub rate: f64,
    pub finished_games: Vec<FinishedGame>,
}

#[cfg(test)]
mod tests;
