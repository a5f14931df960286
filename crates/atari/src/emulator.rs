//! The choice of emulator, and the making of its consoles.

use std::fmt;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::native::NativeConsole;
use crate::{AleMatch, Console, Flavor, Game, Rom};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Emulator {
    /// paac's own, which equals ale-py 0.12.1 on every game
    Native,
    /// ALE 0.6, which is far slower and equals ale-py only in part
    Ale,
}

/// Makes any number of consoles for one game, on any thread.
pub struct ConsoleFactory(Prototype);

enum Prototype {
    /// Loading compiles the game, so it is done once and every console is a clone of this one.
    Native(Box<NativeConsole>),
    #[cfg(feature = "ale")]
    Ale(Rom),
}

impl Emulator {
    /// Lists the emulators that this build contains.
    pub const AVAILABLE: &[Self] =
        if cfg!(feature = "ale") { &[Self::Native, Self::Ale] } else { &[Self::Native] };

    /// Gives the `wanted` emulator or the default, or an error if that cannot play `game`.
    pub fn choose(wanted: Option<Self>, game: &Game) -> Result<Self> {
        let emulator = wanted.unwrap_or(Self::Native);
        ensure!(
            Self::AVAILABLE.contains(&emulator),
            "this paac was built without ALE; use --emulator native, or build it with `--features ale`"
        );
        ensure!(
            emulator != Self::Ale || game.ale_match != AleMatch::Unsupported,
            "the ALE that paac links cannot play {}; use --emulator native",
            game.title()
        );
        Ok(emulator)
    }

    /// Does the work that all the consoles of a game share.
    pub fn load(self, rom: &Rom) -> Result<ConsoleFactory> {
        self.load_flavor(rom, Flavor::default())
    }

    /// As [`Self::load`], for consoles that start their episodes in a mode and difficulty.
    pub fn load_flavor(self, rom: &Rom, flavor: Flavor) -> Result<ConsoleFactory> {
        let flavor = rom.game().flavor(flavor)?;
        ensure!(
            self == Self::Native || flavor == Flavor::default(),
            "the ALE that paac links plays only the default mode and difficulty; use --emulator native"
        );
        Ok(ConsoleFactory(match Self::choose(Some(self), rom.game())? {
            #[cfg(feature = "ale")]
            Self::Ale => Prototype::Ale(rom.clone()),
            _ => Prototype::Native(Box::new(NativeConsole::load(rom.game(), rom.bytes(), flavor)?)),
        }))
    }
}

impl ConsoleFactory {
    pub fn emulator(&self) -> Emulator {
        match self.0 {
            Prototype::Native(_) => Emulator::Native,
            #[cfg(feature = "ale")]
            Prototype::Ale(_) => Emulator::Ale,
        }
    }

    /// Makes native consoles interpret every instruction, as they do on systems without a compiler.
    pub fn without_compiler(mut self) -> Self {
        match &mut self.0 {
            Prototype::Native(console) => console.only_interprets = true,
            #[cfg(feature = "ale")]
            Prototype::Ale(_) => {}
        }
        self
    }

    /// Gives a console in its power-on state. [`Console::reset`] starts its first episode.
    pub fn power_on(&self) -> Result<Box<dyn Console>> {
        Ok(match &self.0 {
            Prototype::Native(console) => console.clone(),
            #[cfg(feature = "ale")]
            Prototype::Ale(rom) => Box::new(crate::ale::AleConsole::load(rom)?),
        })
    }
}

impl fmt::Display for Emulator {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("no value is skipped").get_name())
    }
}
