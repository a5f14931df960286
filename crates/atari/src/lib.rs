//! Atari 2600 games, their ROMs, and the two emulators that play them.

mod ale;
mod ale_state;
mod console;
mod games;
mod native;
pub mod roms;
mod screen;
#[cfg(test)]
mod tests;

use std::fmt;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub use console::{Action, Console, RAM_BYTES, SCREEN_WIDTH};
pub use games::{AleMatch, Game};
pub use native::ScoreCounter;
pub use roms::Rom;
pub use screen::{Rows, Screen};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Emulator {
    /// paac's own, which equals ale-py 0.12.1 on every game
    Native,
    /// ALE 0.6, which is far slower and equals ale-py only in part
    Ale,
}

impl Emulator {
    /// The one that is `wanted` if it can play `game`, or the default.
    pub fn choose(wanted: Option<Self>, game: &Game) -> Result<Self> {
        ensure!(
            wanted != Some(Self::Ale) || game.ale_match != AleMatch::Unsupported,
            "the ALE that paac links cannot play {}; use --emulator native",
            game.title()
        );
        Ok(wanted.unwrap_or(Self::Native))
    }

    /// A console fresh from the box. Call [`Console::reset`] to start its first game.
    pub fn power_on(self, rom: &Rom) -> Result<Box<dyn Console>> {
        Ok(match Self::choose(Some(self), rom.game())? {
            Self::Native => Box::new(rom.native_console().clone()),
            Self::Ale => Box::new(ale::Ale::load(rom)?),
        })
    }
}

impl fmt::Display for Emulator {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&crate::text::value_name(*self))
    }
}
