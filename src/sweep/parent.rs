//! Ends a sweep's child with its sweep, however that dies.
//!
//! The child's stdin is a pipe that the sweep holds and never writes to. Every system closes it
//! when the sweep ends, also on SIGKILL.

use std::ffi::OsString;
use std::io::{self, Read};
use std::thread;
use std::time::Duration;

use signal_hook::consts::SIGTERM;

use crate::train;

/// The last word of a child's command. A variable would pass on to the child's own children.
pub(super) const CHILD_FLAG: &str = "--child-of-sweep";
/// How long a child has to save, since nobody is left to kill one that hangs.
const GRACE: Duration = Duration::from_secs(60);

/// If these `words` are those of a sweep's child, makes the process stop once the sweep has ended.
/// Gives the words of the command itself.
pub fn end_with_parent(words: &[OsString]) -> &[OsString] {
    let Some(command) = words.strip_suffix(&[CHILD_FLAG.into()]) else { return words };
    if let Ok(mut pipe) = take_stdin() {
        thread::spawn(move || {
            io::copy(&mut pipe, &mut io::sink()).ok();
            train::terminate();
            thread::sleep(GRACE);
            signal_hook::low_level::exit(128 + SIGTERM);
        });
    }
    command
}

/// Leaves an empty stdin behind, so that an environment that asks for input fails and does not hang.
#[cfg(unix)]
fn take_stdin() -> io::Result<impl Read + Send> {
    use std::fs::File;
    use std::os::fd::{AsFd, AsRawFd};

    let (pipe, empty) = (io::stdin().as_fd().try_clone_to_owned()?, File::open("/dev/null")?);
    // SAFETY: both descriptors are open, and stdin stays so.
    unsafe { libc::dup2(empty.as_raw_fd(), libc::STDIN_FILENO) };
    Ok(File::from(pipe))
}

#[cfg(not(unix))]
fn take_stdin() -> io::Result<impl Read + Send> {
    Ok(io::stdin())
}
