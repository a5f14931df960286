//! What algorithms are made of. [`actor::Actor`] collects a [`rollout::Rollout`], a loss turns the
//! network's outputs into a [`loss::Loss`], and [`loss::GradientStep`] descends it. The other parts
//! are for the algorithms that want them.

pub mod actor;
mod collector;
pub mod cts;
pub mod distribution;
pub mod exploration;
pub mod fitness;
pub mod idle_penalty;
pub mod loss;
pub mod observations;
pub mod perturbations;
mod player;
pub mod policy;
pub mod q_loss;
pub mod replay;
pub mod returns;
pub mod rollout;
pub mod schedule;
pub mod shaping;
pub mod target;
