//! What a run tells its user, on the terminal. The main type is [`Meter`], the progress bar.

mod host;
mod progress;

use std::fmt::Display;
use std::io::{self, Write};

pub use host::{Host, LogRow, host, with_host};
pub use progress::{BAR_LENGTH, Meter, bar};

/// A line for the user on stderr. A closed stream is no reason to stop a run.
pub fn note(message: impl Display) {
    match host() {
        Some(host) => host.note(&message.to_string()),
        None => _ = writeln!(io::stderr(), "{message}"),
    }
}

/// A line of a run's output on stdout, which ignores a closed stream too. To a host it is a note.
pub fn print(message: impl Display) {
    match host() {
        Some(_) => note(message),
        None => _ = try_print(message),
    }
}

/// A line of output that is the point of the command, so a closed stream ends it.
pub fn try_print(message: impl Display) -> io::Result<()> {
    let Some(host) = host() else { return writeln!(io::stdout(), "{message}") };
    host.print(&message.to_string());
    Ok(())
}
