//! Atari 2600 games, their ROMs, and the emulators that play them.
//!
//! The main type is [`Console`], which runs one frame at a time. A console holds no randomness and
//! no protocol: frame skip, sticky actions and the frame limit belong to the environment above it.
//!
//! The native emulator needs nothing but Rust. The feature `ale` adds ALE and some built-in ROMs.
//!
//! ```no_run
//! use paac_atari::{Action, Emulator, Game, Rom};
//!
//! let rom = Rom::find(Game::named("Breakout")?, None)?;
//! let mut console = Emulator::Native.load(&rom)?.power_on()?;
//! console.reset();
//! let reward = console.step(Action::FIRE, true);
//! # anyhow::Ok(())
//! ```

#![warn(clippy::undocumented_unsafe_blocks)]

#[cfg(feature = "ale")]
mod ale;
pub mod avx2;
mod console;
mod emulator;
mod games;
mod native;
mod prefetch;
pub mod roms;
mod screen;
#[cfg(test)]
mod tests;

pub use console::{Action, Console, RAM_BYTES, ResetCounts, SCREEN_WIDTH};
pub use emulator::{ConsoleFactory, Emulator};
pub use games::{AleMatch, Flavor, Game};
pub use native::{Mt19937, ScoreCounter, TvStandard};
pub use prefetch::prefetch;
pub use roms::Rom;
pub use screen::{PixelFormat, Rows, Screen};
