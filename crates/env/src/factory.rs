//! The making of environments.

use std::sync::Arc;

use anyhow::Result;
use paac_atari::{ConsoleFactory, Emulator};

use crate::{AtariEnv, AtariRules, Environment, Task};

/// Holds all that it takes to make any number of one environment, on any thread.
pub enum EnvFactory {
    Atari { consoles: ConsoleFactory, rules: AtariRules },
    Task(&'static Task),
}

/// Makes environments for a caller that must also work on those which no id names.
pub type MakeEnv = Arc<dyn Fn() -> Result<Box<dyn Environment>> + Send + Sync>;

impl EnvFactory {
    pub fn make(&self) -> Result<Box<dyn Environment>> {
        Ok(match self {
            Self::Atari { consoles, rules } => {
                Box::new(AtariEnv::new(consoles.power_on()?, rules.clone()))
            }
            Self::Task(task) => (task.make)(),
        })
    }

    pub fn emulator(&self) -> Option<Emulator> {
        match self {
            Self::Atari { consoles, .. } => Some(consoles.emulator()),
            Self::Task(_) => None,
        }
    }
}
