//! The `paac` command, run as a user runs it.
//!
//! CI runs all of these tests in the small build. In the default build it runs those that only that
//! build has, and those named `..._in_this_build`, whose checks depend on the features.

mod about;
mod algorithms;
mod arrays;
mod backends;
mod bad_input;
mod claims;
mod dataset;
mod eval;
mod exact_resume;
mod exchange;
mod export;
#[cfg(feature = "examples")]
mod extending;
mod factorial;
mod faults;
mod fine_tuning;
mod flavors;
#[cfg(feature = "torch")]
mod gpu;
mod history;
mod layers;
mod logs;
mod made_runs;
mod memory;
mod misleading;
mod page;
mod peers;
mod plot;
mod printed;
mod published;
#[cfg(feature = "mpi")]
mod ranks;
mod replay;
mod report;
mod resume;
mod roms;
mod running;
mod sandbox;
mod scaling;
mod search;
mod sequences;
mod settings;
mod setup;
mod signals;
mod stalls;
mod stored;
mod sweep;
mod timed;
mod train;
mod watch;
