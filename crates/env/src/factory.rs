//! The making of environments.

use std::rc::Rc;

use anyhow::Result;
use paac_atari::{Console, ConsoleFactory, Emulator};
use paac_pool::Workers;

use crate::gymnasium::GymnasiumFactory;
use crate::vector::{BuiltInBackend, GymnasiumBackend};
use crate::{AtariEnv, AtariRules, Capabilities, Environment, Pcg64, Task, VectorEnv};

/// Holds all that it takes to make any number of one environment.
pub enum EnvFactory {
    Atari { consoles: ConsoleFactory, rules: AtariRules },
    Task(&'static Task),
    Gymnasium(Box<GymnasiumFactory>),
}

impl EnvFactory {
    /// Says what the vectors that this makes can do.
    pub fn capabilities(&self) -> Capabilities {
        match self {
            Self::Atari { .. } | Self::Task(_) => BuiltInBackend::CAPABILITIES,
            Self::Gymnasium(_) => GymnasiumBackend::CAPABILITIES,
        }
    }

    /// Makes an environment for each of the random `streams`: see [`VectorEnv::new`].
    pub fn vector(
        &self,
        streams: Vec<Pcg64>,
        history: usize,
        workers: Rc<Workers>,
    ) -> Result<VectorEnv> {
        self.vector_with_consoles(streams, history, workers, |console| console)
    }

    /// As [`Self::vector`], and `wrap` may replace each Atari console in turn.
    pub fn vector_with_consoles(
        &self,
        mut streams: Vec<Pcg64>,
        history: usize,
        workers: Rc<Workers>,
        mut wrap: impl FnMut(Box<dyn Console>) -> Box<dyn Console>,
    ) -> Result<VectorEnv> {
        let environments = match self {
            Self::Atari { consoles, rules } => {
                let make = |_| -> Result<Box<dyn Environment>> {
                    Ok(Box::new(AtariEnv::new(wrap(consoles.power_on()?), rules.clone())))
                };
                streams.iter().map(make).collect::<Result<_>>()?
            }
            Self::Task(task) => streams.iter().map(|_| (task.make)()).collect(),
            Self::Gymnasium(factory) => {
                let backend = Box::new(GymnasiumBackend::open(factory, &mut streams)?);
                return VectorEnv::start(backend, streams, history, workers);
            }
        };
        VectorEnv::new(environments, streams, history, workers)
    }

    /// Has later vectors keep what they show for [`VectorEnv::take_screens`], if their back end can.
    pub fn keep_screens(&mut self) {
        if let Self::Gymnasium(factory) = self {
            factory.renders = true;
        }
    }

    pub fn emulator(&self) -> Option<Emulator> {
        match self {
            Self::Atari { consoles, .. } => Some(consoles.emulator()),
            Self::Task(_) | Self::Gymnasium(_) => None,
        }
    }
}
