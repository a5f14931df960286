//! The `paac` command, run as a user runs it.

mod about;
mod algorithms;
mod backends;
mod bad_input;
mod eval;
mod exact_resume;
mod exchange;
mod export;
mod faults;
mod fine_tuning;
mod history;
mod logs;
mod made_runs;
mod memory;
mod page;
mod plot;
#[cfg(feature = "mpi")]
mod ranks;
mod replay;
mod report;
mod resume;
mod roms;
mod running;
mod sandbox;
mod scaling;
mod sequences;
mod settings;
mod signals;
mod stored;
mod sweep;
mod train;
mod watch;
