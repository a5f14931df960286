//! What the algorithms are built from. The mathematics is in pure functions.

pub mod actor;
pub mod arena;
pub mod cloud;
pub mod cts;
pub mod exploration;
pub mod policy;
pub mod replay;
pub mod returns;
pub mod rollout;
pub mod slopes;
pub mod target;
