//! What a run tells its user, on the terminal. The main type is [`Meter`], the progress bar.

mod progress;

use std::fmt::Display;
use std::io::{self, Write};

pub use progress::{BAR_LENGTH, Meter, bar};

/// A line for the user on stderr. A closed stream is no reason to stop a run.
pub fn note(message: impl Display) {
    writeln!(io::stderr(), "{message}").ok();
}

/// A line of a run's output on stdout, which ignores a closed stream too.
pub fn print(message: impl Display) {
    try_print(message).ok();
}

/// A line of output that is the point of the command, so a closed stream ends it.
pub fn try_print(message: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{message}")
}
