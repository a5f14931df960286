//! The making of environments.

use std::rc::Rc;

use anyhow::{Result, bail};
use paac_atari::{ConsoleFactory, Emulator};
use paac_pool::Workers;

use crate::gymnasium::GymnasiumFactory;
use crate::{AtariEnv, AtariRules, Environment, Pcg64, Task, VectorEnv};

/// Holds all that it takes to make any number of one environment.
pub enum EnvFactory {
    Atari { consoles: ConsoleFactory, rules: AtariRules },
    Task(&'static Task),
    Gymnasium(Box<GymnasiumFactory>),
}

impl EnvFactory {
    /// Makes one of paac's own environments, on any thread.
    pub fn make(&self) -> Result<Box<dyn Environment>> {
        Ok(match self {
            Self::Atari { consoles, rules } => {
                Box::new(AtariEnv::new(consoles.power_on()?, rules.clone()))
            }
            Self::Task(task) => (task.make)(),
            Self::Gymnasium(_) => bail!("Gymnasium's environments come only as vectors"),
        })
    }

    /// Makes an environment for each of the random `streams`: see [`VectorEnv::new`].
    pub fn vector(
        &self,
        streams: Vec<Pcg64>,
        history: usize,
        workers: Rc<Workers>,
    ) -> Result<VectorEnv> {
        if let Self::Gymnasium(factory) = self {
            return VectorEnv::of_gymnasium(factory, streams, history, workers);
        }
        let slots = streams.into_iter().map(|random| Ok((self.make()?, random)));
        Ok(VectorEnv::new(slots.collect::<Result<_>>()?, history, workers))
    }

    pub fn is_gymnasium(&self) -> bool {
        matches!(self, Self::Gymnasium(_))
    }

    pub fn emulator(&self) -> Option<Emulator> {
        match self {
            Self::Atari { consoles, .. } => Some(consoles.emulator()),
            Self::Task(_) | Self::Gymnasium(_) => None,
        }
    }
}
