//! The `paac` command, run as a user runs it.

mod backends;
mod bad_input;
mod eval;
mod exact_resume;
mod faults;
mod replay;
mod resume;
mod roms;
mod running;
mod sandbox;
mod signals;
mod train;
