//! What an id names, and the environments that it stands for.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Error, Result, bail};
use serde::{Serialize, Serializer};

use super::control::{Control, TASKS, Task};
use super::id::without_module;
use super::{Atari, AtariId, Environment, Rules, Shape};
use crate::emulator::{Emulator, Game, Rom};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EnvId {
    Atari(AtariId),
    Control(&'static Task),
}

/// All that it takes to make an experiment's environments.
pub enum World {
    Atari { rom: Rom, emulator: Emulator, rules: Rules },
    Control(&'static Task),
}

/// Makes environments, on any thread.
pub type NewGame = Arc<dyn Fn() -> Result<Box<dyn Environment>> + Send + Sync>;

impl EnvId {
    pub fn game(&self) -> Option<&'static Game> {
        match self {
            Self::Atari(id) => Some(id.game),
            Self::Control(_) => None,
        }
    }

    /// The game's or the task's name.
    pub fn title(&self) -> String {
        self.game().map_or(self.to_string(), Game::title)
    }

    /// 0 for random play and 1 for DeepMind's human tester.
    pub fn human_normalized(&self, score: f64) -> Option<f64> {
        self.game()?.human_normalized(score)
    }

    pub fn shape(&self) -> Shape {
        match self {
            Self::Atari(id) => id.observe.shape(),
            Self::Control(task) => task.shape(),
        }
    }

    /// Whether only the protocol differs.
    pub fn suits_agents_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Atari(a), Self::Atari(b)) => (a.game, a.observe) == (b.game, b.observe),
            _ => self == other,
        }
    }
}

impl World {
    pub fn environment(&self) -> Result<Box<dyn Environment>> {
        match self {
            Self::Atari { rom, emulator, rules } => Atari::power_on_with(*emulator, rom, rules),
            Self::Control(task) => Ok(Box::new(Control::new(task))),
        }
    }

    pub fn emulator(&self) -> Option<Emulator> {
        match self {
            Self::Atari { emulator, .. } => Some(*emulator),
            Self::Control(_) => None,
        }
    }
}

impl FromStr for EnvId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        let typed = without_module(id.trim())?.to_lowercase();
        let stem = |id: &str| id.split('-').next().unwrap_or_default().to_lowercase();
        match TASKS.iter().find(|task| strsim::levenshtein(&stem(task.id), &stem(&typed)) <= 1) {
            Some(task) if [stem(task.id), task.id.to_lowercase()].contains(&typed) => {
                Ok(Self::Control(task))
            }
            Some(task) => bail!("unknown id; did you mean {}?", task.id),
            None => Ok(Self::Atari(id.parse()?)),
        }
    }
}

impl fmt::Display for EnvId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Atari(id) => id.fmt(f),
            Self::Control(task) => f.write_str(task.id),
        }
    }
}

impl Serialize for EnvId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
