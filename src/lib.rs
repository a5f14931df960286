//! A fast trainer for Atari agents. The product is the `paac` command; this library has no stable
//! API. docs/architecture.md shows how the modules fit together.

#![warn(clippy::undocumented_unsafe_blocks)]

mod algo;
mod checkpoint;
mod cli;
mod config;
mod doctor;
mod emulator;
mod env;
mod eval;
mod exchange;
#[cfg(test)]
mod extending;
mod files;
#[cfg(test)]
mod fuzz;
mod growing;
mod limits;
mod net;
mod pages;
mod phases;
mod random;
mod report;
mod run_folder;
mod study;
mod sweep;
mod team;
mod tensors;
#[cfg(test)]
mod testing;
mod text;
mod train;
mod watch;
mod workers;

#[doc(hidden)]
pub use cli::run;

/// For this crate's own benchmarks. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::config::Config;
    pub use crate::distributed::Communicator;
    pub use crate::phases::{Phase, Stopwatch};
    pub use crate::random::{Purpose, stream};
    pub use crate::train::{Learner, Resources};
}
