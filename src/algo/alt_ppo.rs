//! Alt-PPO: PPO, with a step of ES after every few updates. They share one optimiser.

use anyhow::Result;

use super::es::Es;
use super::ppo::Ppo;
use super::{Actor, Algorithm, Pace, Update};
use crate::phases::Stopwatch;
use paac_nn::Arrays;

pub struct AltPpo {
    pub ppo: Ppo,
    pub es: Es,
    pub es_every: u64,
}

impl Algorithm for AltPpo {
    fn statistics(&self) -> &'static [&'static str] {
        self.ppo.statistics()
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let mut update = self.ppo.advance(actor, pace, watch)?;
        if (pace.updates_done + 1).is_multiple_of(self.es_every) {
            update.played.add(self.es.advance(actor, pace, watch)?.played);
        }
        Ok(update)
    }

    fn save(&self) -> Arrays {
        self.ppo.save()
    }

    fn restore(&mut self, tensors: &Arrays) -> Result<()> {
        self.ppo.restore(tensors)
    }
}
