//! The environments of the Python package, which give what ale-py's and EnvPool's give.
//!
//! The main type is [`BatchedEnv`], which steps many preprocessed games on a thread pool. Under each
//! game is an [`AleInterface`], which also serves alone. Unlike the trainer's environments, these draw
//! their random numbers as the peers do, so that one seed plays the same episodes. The trainer does
//! not depend on this crate.

#![warn(clippy::undocumented_unsafe_blocks)]

mod ale_py;
mod batched;
mod envpool;
mod format;
mod frame_stack;
mod interface;
mod preprocessed;
#[cfg(test)]
mod tests;

pub use batched::{Batch, BatchSettings, BatchedEnv, GameChoice};
pub use interface::AleInterface;
pub use preprocessed::{Report, Request};
