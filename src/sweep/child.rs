//! One `paac` command in a process of its own, so that its failure is only its own.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::parent::CHILD_FLAG;
use super::progress::SweepProgress;
use crate::distributed;
use crate::terminal::Meter;
use crate::train::Signals;

pub const POLL: Duration = Duration::from_millis(20);
const BETWEEN_PROGRESS_LINES: Duration = Duration::from_secs(60);

static LAUNCHER: OnceLock<Vec<OsString>> = OnceLock::new();

/// Names the program and the first arguments that start paac, where it is not this process's own file.
pub fn set_launcher(words: Vec<OsString>) {
    LAUNCHER.get_or_init(|| words);
}

pub fn launcher() -> Result<Vec<OsString>> {
    match LAUNCHER.get() {
        Some(words) => Ok(words.clone()),
        None => Ok(vec![std::env::current_exe().context("cannot find paac's own file")?.into()]),
    }
}

/// Runs it to its end, with its output under `name`. A request to stop is passed on, and `on_steps`
/// is told how many steps a run in training has had.
pub fn run(
    command: &mut Command,
    name: &str,
    signals: &Signals,
    progress: &SweepProgress,
    on_steps: impl Fn(u64) + Sync,
) -> Result<()> {
    distributed::keep_out_of_job(command);
    command.arg(CHILD_FLAG).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot start paac")?;
    // The child stops when this closes, which `Child::wait` would otherwise do.
    let _stdin = child.stdin.take();
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let (status, last_note) = thread::scope(|scope| {
        scope.spawn(|| {
            let mut shown = Instant::now();
            for line in lines(stdout) {
                Meter::steps_in(&line).into_iter().for_each(&on_steps);
                if !progress.has_bar() && shown.elapsed() > BETWEEN_PROGRESS_LINES {
                    progress.print(format_args!("{name}: {line}"));
                    shown = Instant::now();
                }
            }
        });
        let notes = scope.spawn(|| {
            let mut error = None;
            for line in lines(stderr) {
                match line.strip_prefix("error: ") {
                    Some(cause) => error = Some(cause.to_owned()),
                    None => progress.note(format_args!("{name}: {line}")),
                }
            }
            error
        });
        (wait(&mut child, signals), notes.join().ok().flatten())
    });
    match (status?, last_note) {
        (status, _) if status.success() => Ok(()),
        (_, Some(cause)) => bail!(cause),
        (status, None) => bail!("it ended with {status}"),
    }
}

fn lines(stream: Option<impl Read>) -> impl Iterator<Item = String> {
    let lines = stream.into_iter().flat_map(|stream| BufReader::new(stream).split(b'\n'));
    lines.map_while(Result::ok).map(|line| String::from_utf8_lossy(&line).into())
}

fn wait(child: &mut Child, signals: &Signals) -> Result<ExitStatus> {
    while signals.stop().is_none() {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        thread::sleep(POLL);
    }
    // On Windows only the console's events stop a sweep, and those reach the children too.
    #[cfg(unix)]
    // SAFETY: the child has not been waited for, so its id is still its own.
    unsafe {
        libc::kill(child.id() as libc::pid_t, libc::SIGTERM);
    }
    Ok(child.wait()?)
}
