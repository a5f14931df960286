//! The `paac` command, run as a user runs it.

mod about;
mod backends;
mod bad_input;
mod eval;
mod exact_resume;
mod exchange;
mod faults;
mod fine_tuning;
mod logs;
mod made_runs;
mod plot;
mod replay;
mod report;
mod resume;
mod roms;
mod running;
mod sandbox;
mod signals;
mod stored;
mod sweep;
mod train;
mod watch;
