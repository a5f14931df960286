//! Alt-PPO: PPO, with a step of ES after every few updates. They share one optimiser.

use anyhow::Result;
use clap::Args;
use paac_nn::Arrays;
use serde::{Deserialize, Serialize};

use super::es::Es;
use super::parts::actor::RolloutSettings;
use super::ppo::{Ppo, PpoSettings, as_for_ppo};
use super::{Actor, Algorithm, AlgorithmSettings, MemoryNeeds, Pace, Setup, Update};
use crate::phases::Stopwatch;
use crate::settings::parse::{count, number};
use crate::settings::{Declare, Role};

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[group(skip)]
pub struct Settings {
    #[command(flatten)]
    #[serde(flatten)]
    pub ppo: PpoSettings,

    /// The standard deviation of a perturbation
    #[arg(long, value_name = "X", default_value = "0.02", help_heading = "Populations")]
    #[arg(range = number(1e-9, 100.0))]
    pub sigma: f64,

    /// Mirrored pairs in a step of ES
    #[arg(long, value_name = "N", default_value = "5", help_heading = "Populations")]
    #[arg(range = count::<usize>(2, 64), role = Role::Fixed)]
    pub population: usize,

    /// PPO's updates for each step of ES
    #[arg(long, value_name = "N", default_value = "5", help_heading = "Populations")]
    #[arg(range = count::<u64>(1, 1_000_000))]
    pub es_every: u64,
}

impl AlgorithmSettings for Settings {
    as_for_ppo!();

    fn build(&self, setup: Setup) -> Box<dyn Algorithm> {
        Box::new(AltPpo {
            ppo: Ppo::new(&self.ppo, setup),
            es: Es::new(self.sigma, 2 * self.population, self.action_selection(), setup),
            es_every: self.es_every,
        })
    }

    fn has_population(&self) -> bool {
        true
    }

    fn check_environments(&self, environments: usize) -> Result<()> {
        self.ppo.check_environments(environments)
    }

    fn memory(&self, environments: u64) -> MemoryNeeds {
        self.ppo.memory(environments)
    }
}

pub struct AltPpo {
    ppo: Ppo,
    es: Es,
    es_every: u64,
}

impl Algorithm for AltPpo {
    fn statistics(&self) -> &'static [&'static str] {
        self.ppo.statistics()
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let mut update = self.ppo.advance(actor, pace, watch)?;
        if (pace.updates_done + 1).is_multiple_of(self.es_every) {
            update.experience.add(self.es.advance(actor, pace, watch)?.experience);
        }
        Ok(update)
    }

    fn save(&self) -> Arrays {
        self.ppo.save()
    }

    fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        self.ppo.restore(arrays)
    }
}
