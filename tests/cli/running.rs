//! A training command in progress.

use std::io::{BufRead, BufReader, Lines};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::Value;

use crate::sandbox::{Sandbox, train_line};

/// It is killed when dropped.
pub struct Running {
    child: Child,
    stdout: Lines<BufReader<ChildStdout>>,
}

/// How it ended.
pub struct Ended {
    pub status: Option<i32>,
    pub summary: Option<Value>,
    pub notes: String,
}

impl Running {
    /// Starts `TRAIN` with `flags` and waits for its first line of progress.
    pub fn start(sandbox: &Sandbox, flags: &str) -> Self {
        Self::of(sandbox.command(&train_line(&format!("-l 1 --json {flags}")))).after_lines(1)
    }

    pub fn of(mut command: Command) -> Self {
        // Under `nohup scripts/test`, paac would ignore a hangup and train on.
        let heed_hangups = || {
            // SAFETY: the default action needs no handler.
            unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) };
            Ok(())
        };
        // SAFETY: `signal` may be called between fork and exec.
        unsafe { command.pre_exec(heed_hangups) };
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub fn after_lines(mut self, count: usize) -> Self {
        if self.stdout.by_ref().take(count).count() < count {
            panic!("it ended early: {}", self.wait().notes);
        }
        self
    }

    pub fn await_note(&mut self, saying: &str) -> String {
        // Unbuffered, so that later notes stay in the pipe.
        let notes = BufReader::with_capacity(1, self.child.stderr.as_mut().unwrap()).lines();
        notes.map(Result::unwrap).find(|note| note.contains(saying)).unwrap()
    }

    pub fn signal(&self, signal: i32) {
        self::signal(&self.child, signal);
    }

    pub fn stop(self, signal: i32) -> Ended {
        self.signal(signal);
        self.wait()
    }

    pub fn wait(mut self) -> Ended {
        let last_line = self.stdout.by_ref().map(Result::unwrap).last();
        Ended {
            summary: last_line.and_then(|line| serde_json::from_str(&line).ok()),
            notes: std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap(),
            status: self.child.wait().unwrap().code(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and(self.child.wait()).ok();
    }
}

impl Ended {
    pub fn steps(&self) -> u64 {
        self.summary.as_ref().unwrap()["steps"].as_u64().unwrap()
    }
}

pub fn signal(child: &Child, signal: i32) {
    // SAFETY: the child has not been waited for, so its id is still its own.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}
