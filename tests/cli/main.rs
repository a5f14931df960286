//! The `paac` command, run as a user runs it.

mod bad_input;
mod eval;
mod replay;
mod resume;
mod roms;
mod sandbox;
mod train;
