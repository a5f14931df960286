//! Learning algorithms, one file each, over the `parts` that they share.

pub mod alt_ppo;
pub mod dqn;
pub mod dvd;
pub mod es;
pub mod es_ppo;
pub mod paac;
pub mod parts;
pub mod pgq;
pub mod ppo;
pub mod q;
pub mod trpo;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

pub use parts::actor::{Actor, Horizon};

use paac_env::Episode;
use paac_nn::host;
use crate::phases::Stopwatch;
use crate::distributed::Communicator;
use paac_nn::Arrays;

pub trait Algorithm {
    /// The names of [`Update::statistics`].
    fn statistics(&self) -> &'static [&'static str];

    /// Starts a new run, whose actor has its first weights.
    fn begin(&mut self, _: &mut Actor) {}

    /// Plays, and learns from it.
    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update>;

    /// All that later updates depend on, apart from the actor.
    fn save(&self) -> Arrays {
        Arrays::default()
    }

    fn restore(&mut self, _: &Arrays) -> Result<()> {
        Ok(())
    }
}

/// Where a run stands as an update begins.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pace {
    pub updates_done: u64,
    pub steps_done: u64,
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
    pub played: Played,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Played {
    pub steps: u64,
    pub finished_games: Vec<Episode>,
}

impl Played {
    pub fn add(&mut self, more: Self) {
        self.steps += more.steps;
        self.finished_games.extend(more.finished_games);
    }
}

impl Update {
    /// What every rank did together.
    pub fn pooled(self, team: Communicator) -> Self {
        if team == Communicator::SOLO {
            return self;
        }
        let (mut played, mut sum) = (Played::default(), self.statistics.zeros_like());
        for (statistics, theirs) in team.gather((host::to_vec(&self.statistics), self.played)) {
            sum += Tensor::from_slice(&statistics).to(sum.device()) * theirs.steps as f64;
            played.add(theirs);
        }
        Self { statistics: sum / played.steps as f64, rate: self.rate, played }
    }
}

/// The mean of some updates' statistics.
fn mean(statistics: &[Tensor]) -> Tensor {
    Tensor::stack(statistics, 0).mean_dim(0, false, Kind::Float)
}

#[cfg(test)]
mod tests;
