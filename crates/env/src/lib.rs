//! Reinforcement-learning environments: Atari games under Gymnasium's and Stable-Baselines3's
//! rules, and the classic control tasks.
//!
//! The main type is [`VectorEnv`], which steps many [`Environment`]s on a thread pool. It returns
//! no observations: each frame is written once into a [`FrameStore`], and an observation is a few
//! indices into that, so a stack of four frames costs one frame a step.
//!
//! An [`EnvId`] names an environment, and an [`EnvFactory`] makes it. A new kind is a [`Task`].
//! Inside the Python package, an id may also be one of [`gymnasium`]'s. A caller asks for
//! [`Capabilities`], and never for the kind.
//!
//! ```
//! use paac_env::{EnvFactory, EnvId, Pcg64};
//!
//! let EnvId::Task(task) = "CartPole-v1".parse()? else { unreachable!() };
//! let workers = paac_pool::Workers::new(1)?.into();
//! let mut envs = EnvFactory::Task(task).vector(vec![Pcg64::new(1, 0)], 0, workers)?;
//! envs.step([Some(1)].into_iter())?;
//! assert_eq!(envs.episode_so_far(0).score, 1.0);
//! # anyhow::Ok(())
//! ```

#![warn(clippy::undocumented_unsafe_blocks)]

mod action;
mod atari;
mod control;
#[cfg(feature = "examples")]
mod corridor;
mod environment;
mod factory;
mod frames;
pub mod growing;
pub mod gymnasium;
mod id;
mod screens;
mod shape;
mod stalls;
mod tasks;
#[cfg(test)]
mod testing;
mod vector;

/// The random stream that each environment owns.
pub use rand_pcg::Pcg64;

pub use action::{ActionSpace, EnvAction};
pub use atari::resize::{AnyResizer, Resizer};
pub use atari::{AtariEnv, AtariId, AtariRules, Observe, Preprocessing, StartDelay};
pub use environment::{Environment, Outcome};
pub use factory::EnvFactory;
pub use frames::{FrameStore, ObservationBatch};
pub use id::EnvId;
pub use screens::{RgbFrame, Screens};
pub use shape::{Element, Shape};
pub use stalls::Idleness;
pub use tasks::Task;
pub use vector::{
    Capabilities, EnvGroup, Episode, SavedSlot, SavedVectorEnv, Transition, VectorEnv,
};
