//! A penalty for long stretches without a reward, in a unit that each game sets itself.
//!
//! Without one, an agent has no reason to leave a state in which nothing happens, as when Breakout's
//! ball orbits the last bricks.

use anyhow::{Result, ensure};
use paac_nn::Arrays;
use serde::{Deserialize, Serialize};

use crate::distributed::Communicator;

const SAVED: &str = "idle_penalty.rewards";

/// The run's mean size of a reward per step. Penalised steps do not count, so idling cannot lower it.
#[derive(Default, Serialize, Deserialize)]
pub struct RewardRate {
    sum_of_sizes: f64,
    steps: u64,
}

impl RewardRate {
    pub fn mean(&self) -> f64 {
        self.sum_of_sizes / self.steps.max(1) as f64
    }

    /// Adds the steps of every rank's rollout. A penalised step has no size.
    pub fn add(&mut self, sizes: &[Option<f32>], communicator: Communicator) {
        let sizes = sizes.iter().flatten().copied().map(f64::from);
        let [sum, steps] = communicator.totals([sizes.clone().sum(), sizes.count() as f64]);
        self.sum_of_sizes += sum;
        self.steps = self.steps.saturating_add(steps as u64);
    }

    pub fn save(&self, arrays: &mut Arrays) {
        arrays.add_json(SAVED, self);
    }

    /// A run that had no penalty so far starts with no steps.
    pub fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        if arrays.get(SAVED).is_ok() {
            *self = arrays.json(SAVED)?;
            ensure!(self.sum_of_sizes >= 0.0, "its {SAVED} is invalid");
        }
        Ok(())
    }
}
