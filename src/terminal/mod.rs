//! What a run tells its user, on the terminal. The main type is [`Meter`], the progress bar.

mod host;
mod progress;
mod wrapping;

use std::fmt::Display;
use std::io::{self, Write};

use terminal_size::terminal_size_of;

pub use host::{Host, LogRow, host, with_host};
pub use progress::{BAR_LENGTH, Meter, bar};
pub use wrapping::wrap;

/// A line for the user on stderr. A closed stream is no reason to stop a run.
pub fn note(message: impl Display) {
    match host() {
        Some(host) => host.note(&message.to_string()),
        None => {
            let size = terminal_size_of(io::stderr());
            _ = writeln!(
                io::stderr(),
                "{}",
                wrapping::for_terminal("", &message.to_string(), size)
            );
        }
    }
}

/// A line of a run's output on stdout, which ignores a closed stream too. To a host it is a note.
pub fn print(message: impl Display) {
    match host() {
        Some(_) => note(message),
        None => _ = say(message),
    }
}

/// As [`try_print`], for sentences, which a terminal gets wrapped between words.
pub fn say(message: impl Display) -> io::Result<()> {
    say_beside("", message)
}

pub fn say_beside(heading: &str, message: impl Display) -> io::Result<()> {
    let size = terminal_size_of(io::stdout()).filter(|_| host().is_none());
    try_print(wrapping::for_terminal(heading, &message.to_string(), size))
}

/// A line of output that is the point of the command, so a closed stream ends it.
pub fn try_print(message: impl Display) -> io::Result<()> {
    let Some(host) = host() else { return writeln!(io::stdout(), "{message}") };
    host.print(&message.to_string());
    Ok(())
}
