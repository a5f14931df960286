//! A fast trainer for Atari agents. The product is the `paac` command; this library has no stable
//! API. docs/architecture.md shows how the modules fit together.

#![warn(clippy::undocumented_unsafe_blocks)]

mod algo;
mod analysis;
mod checkpoint;
mod cli;
mod config;
mod distributed;
mod doctor;
mod eval;
mod exchange;
mod files;
mod hardware;
mod limits;
mod pages;
mod phases;
mod random;
mod run_folder;
mod score;
mod settings;
mod sweep;
mod terminal;
#[cfg(test)]
mod testing;
mod text;
mod train;
mod watch;

#[doc(hidden)]
pub use cli::run;

/// What the Python package uses. It may change in any release.
#[doc(hidden)]
pub mod embedding {
    pub use crate::cli::{embedded as commands, load_checkpoint};
    pub use crate::eval::{Request, evaluate_function};
    pub use crate::exchange::{EmbeddedAgent, Inference};
    pub use crate::sweep::set_launcher;
    pub use crate::terminal::{Host, LogRow, with_host};
    pub use crate::train::{OwnLoopLog, check_memory_of_environments};
}

/// What this crate's own benchmarks use. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::config::{Config, to_map};
    pub use crate::distributed::Communicator;
    pub use crate::phases::{Phase, Stopwatch};
    pub use crate::random::{Purpose, stream};
    pub use crate::train::{Learner, Resources};
}
