//! Learning algorithms, one file each, over the `parts` that they share.
//!
//! An algorithm is two types. Its [`AlgorithmSettings`] are its flags, and build the
//! [`Algorithm`], which plays through an [`Actor`] and learns. Each loss is a pure function from the
//! network's outputs to a value and its gradient, and serves every back end.

mod list;
pub mod parts;
mod settings;
mod shared;

use anyhow::Result;
use paac_env::Episode;
use paac_nn::{Arrays, Network};
use serde::{Deserialize, Serialize};

pub use parts::actor::Actor;
pub use settings::{AlgorithmSettings, AnySettings, MemoryNeeds, Setup};
pub use shared::{NAMES_OF_PAAC, OptimizerKind, Schedule, Shared};

use crate::distributed::Communicator;
use crate::phases::Stopwatch;
use parts::replay::Replay;

// Each entry is a file of this folder, and the values of `--algo` that its `Settings` serve, each with
// what it is for.
list::algorithms! {
    paac: Paac = "Synchronous actor-critic (A2C), for the least time to a strong agent",
    ppo: Ppo = "The usual algorithm, which makes several passes over each rollout",
    q: Q = "Q-learning, for action values without a replay memory"
        | Sarsa = "Sarsa, for the action values of the exploring policy itself",
    dqn: Dqn = "Action values from a replay memory",
    pqn: Pqn = "Q-learning with no replay memory or target network, for speed",
    pgq: Pgq = "An actor-critic that also learns from a replay memory",
    trpo: Trpo = "Steps of a fixed divergence, with no policy learning rate to tune",
    es: Es = "Evolution strategies, to learn with no gradient and no discount",
    dvd: Dvd = "Evolution strategies for several agents that play differently",
    es_ppo: EsPpo = "A population of PPO learners, merged by their fitness"
        | MaxPpo = "A population of PPO learners, of which the best is kept",
    alt_ppo: AltPpo = "PPO with a step of evolution strategies now and then",
    #[cfg(feature = "examples")] reinforce: Reinforce = "An example of a new algorithm",
}

pub trait Algorithm {
    /// The names of [`Update::statistics`].
    fn statistics(&self) -> &'static [&'static str];

    /// Starts a new run, whose actor has its first weights.
    fn begin(&mut self, _: &mut Actor) {}

    /// Plays, and learns from it.
    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update>;

    /// All that later updates depend on, apart from the actor and the replay memory.
    fn save(&self) -> Arrays {
        Arrays::default()
    }

    fn restore(&mut self, _: &Arrays) -> Result<()> {
        Ok(())
    }

    /// The trainer saves a replay memory, since most of it goes to files of its own.
    fn replay(&mut self) -> Option<&mut Replay> {
        None
    }
}

/// Where a run stands as an update begins.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pace {
    pub updates_done: u64,
    pub steps_done: u64,
    /// The share of the run's steps, or of its time, that is still to come: 1 at the start.
    pub share_left: f64,
    /// The scheduled learning rate.
    pub rate: f64,
}

/// What one update did.
pub struct Update {
    pub statistics: Vec<f32>,
    pub rate: f64,
    pub experience: Experience,
}

/// The steps that were played, and the episodes that ended in them.
#[derive(Default, Serialize, Deserialize)]
pub struct Experience {
    pub steps: u64,
    pub episodes: Vec<Episode>,
}

impl Experience {
    pub fn add(&mut self, more: Self) {
        self.steps += more.steps;
        self.episodes.extend(more.episodes);
    }
}

impl Update {
    /// What every rank did together.
    pub fn pooled(self, communicator: Communicator) -> Self {
        if communicator == Communicator::SOLO {
            return self;
        }
        let (mut experience, mut sums) = (Experience::default(), vec![0.0; self.statistics.len()]);
        for (statistics, theirs) in communicator.gather((self.statistics, self.experience)) {
            sums.iter_mut().zip(statistics).for_each(|(sum, it)| *sum += it * theirs.steps as f32);
            experience.add(theirs);
        }
        let statistics = sums.iter().map(|sum| sum / experience.steps as f32).collect();
        Self { statistics, rate: self.rate, experience }
    }
}

/// The mean of each statistic over some updates.
fn mean_of_each(updates: &[impl AsRef<[f32]>]) -> Vec<f32> {
    let sum = |at: usize| updates.iter().map(|update| update.as_ref()[at]).sum::<f32>();
    (0..updates[0].as_ref().len()).map(|at| sum(at) / updates.len() as f32).collect()
}

/// Saves the replicas under `NAME1`, `NAME2` and so on.
fn save_replicas(replicas: &[Network], name: &str) -> Arrays {
    let numbered = (1..).zip(replicas);
    numbered
        .flat_map(|(number, replica)| replica.save().under(&format!("{name}{number}")).0)
        .collect()
}

fn restore_replicas(replicas: &mut [Network], name: &str, arrays: &Arrays) -> Result<()> {
    let own = |number| arrays.within(&format!("{name}{number}"));
    (1..).zip(replicas).try_for_each(|(number, replica)| replica.restore(&own(number)))
}

#[cfg(test)]
mod tests;
