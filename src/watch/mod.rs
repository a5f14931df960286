//! An agent playing at true speed in a local web page. The main type is [`Session`].
//!
//! The session's thread plays, and publishes a [`Snapshot`] of each step to a [`Playback`], from which
//! the server's threads answer the page.

mod playback;
mod server;
mod snapshot;

use std::fs;
use std::mem;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use paac_nn::Compute;

use playback::Playback;
use snapshot::{Snapshot, Tally};

use crate::checkpoint::Checkpoint;
use crate::config::{self, Machine, Workload};
use crate::eval::{self, EpisodeRunner, Options};
use crate::files::Lock;
use crate::terminal;

/// How long an episode's last frame stays on the page.
const INTERVAL: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS_AT_FILE: Duration = Duration::from_secs(1);
/// How long a run may take from its start until it locks its checkpoint.
const RUN_STARTUP: Duration = Duration::from_secs(10);

pub struct Session<'a> {
    /// Reads the checkpoint as it is now.
    pub load: &'a dyn Fn() -> Result<Checkpoint>,
    pub path: &'a Path,
    pub machine: &'a Machine,
    pub options: &'a Options,
    pub port: Option<u16>,
}

/// The agent, as of its file's latest version.
struct Follower<'a> {
    session: &'a Session<'a>,
    compute: Compute,
    checkpoint: Checkpoint,
    runner: EpisodeRunner,
    version: Option<FileVersion>,
    last_look: Instant,
}

/// A change in either field shows that the checkpoint was saved again.
#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    modified: SystemTime,
    bytes: u64,
}

/// Which agent plays next, since the file may have been replaced by another run's.
enum Turn {
    SameAgent,
    AnotherAgent,
}

impl Session<'_> {
    pub fn run(&self) -> Result<()> {
        await_first_save(self.path, RUN_STARTUP);
        let (version, checkpoint) = (self.version(), (self.load)()?);
        let arch = checkpoint.config.experiment.arch();
        let compute = self.machine.compute(arch, Workload::SingleObservations, 0)?;
        compute.fallback.into_iter().for_each(terminal::note);
        let runner = EpisodeRunner::new(&checkpoint, self.machine, compute, self.options)?;
        let mut agent = Follower {
            session: self,
            compute,
            checkpoint,
            runner,
            version,
            last_look: Instant::now(),
        };

        let playback = Arc::new(Playback::default());
        let server::Page { address, token } = server::serve(playback.clone(), self.port)?;
        terminal::print(format_args!("watch at http://{address}/{token}/"));
        terminal::note(format_args!(
            "The game plays while that page is open, and Ctrl-C ends it. From another machine: ssh -L {port}:{address} HOST",
            port = address.port()
        ));
        let mut tally = Tally { agent: 0, ended: Vec::new(), episodes: self.options.episodes };
        while !tally.is_complete() {
            if let Turn::AnotherAgent = agent.play(&playback, &mut tally)? {
                tally = Tally { agent: tally.agent + 1, ended: Vec::new(), ..tally };
            }
        }
        Ok(())
    }

    fn version(&self) -> Option<FileVersion> {
        let file = fs::metadata(self.path).ok()?;
        Some(FileVersion { modified: file.modified().ok()?, bytes: file.len() })
    }
}

impl Follower<'_> {
    /// Plays the next episode and adds it to the `tally`, unless another agent takes over.
    fn play(&mut self, playback: &Playback, tally: &mut Tally) -> Result<Turn> {
        let mut episode = self.runner.start(tally.ended.len())?;
        let (mut decision, mut due) = (self.runner.decide(&mut episode)?, Instant::now());
        loop {
            let snapshot = Snapshot::of(&self.checkpoint, tally, &mut episode, &decision)?;
            playback.publish(snapshot.json);
            if episode.is_over() {
                break;
            }
            // Time lost to a pause is not made up.
            due = (due + Duration::from_secs_f64(snapshot.seconds)).max(Instant::now());
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if let Turn::AnotherAgent = self.await_turn(playback) {
                return Ok(Turn::AnotherAgent);
            }
            episode.act(decision.action.clone())?;
            if episode.is_over() {
                tally.ended.push(episode.so_far());
            } else {
                decision = self.runner.decide(&mut episode)?;
            }
        }
        let score = eval::score_in_words(self.checkpoint.config.experiment.env, &episode.so_far());
        terminal::print(format_args!("game {}: {score}", tally.ended.len()));
        // A hidden page asks for nothing, and would miss the end if the process left without it.
        playback.await_delivery();
        thread::sleep(INTERVAL);
        Ok(if tally.is_complete() { Turn::SameAgent } else { self.await_turn(playback) })
    }

    /// Waits until it is time for a step, and meanwhile loads any new version of the checkpoint.
    fn await_turn(&mut self, playback: &Playback) -> Turn {
        loop {
            if self.has_file_changed() {
                let reloaded = self.reload();
                let warning = reloaded.as_ref().err();
                let warning = warning.map(|error| format!("the agent stays as it was: {error:#}"));
                warning.iter().for_each(|warning| terminal::note(format_args!("note: {warning}")));
                playback.set_warning(warning);
                if let Ok(Turn::AnotherAgent) = reloaded {
                    return Turn::AnotherAgent;
                }
            }
            if playback.await_turn() {
                return Turn::SameAgent;
            }
        }
    }

    fn has_file_changed(&mut self) -> bool {
        if self.last_look.elapsed() < BETWEEN_LOOKS_AT_FILE {
            return false;
        }
        self.last_look = Instant::now();
        mem::replace(&mut self.version, self.session.version()) != self.version
    }

    fn reload(&mut self) -> Result<Turn> {
        let Session { load, path, machine, options, .. } = self.session;
        ensure!(self.version.is_some(), "{} is gone", path.display());
        let checkpoint = load()?;
        let turn = if is_same_agent(&self.checkpoint, &checkpoint) {
            self.runner.take_weights(&checkpoint)?;
            Turn::SameAgent
        } else {
            self.runner = EpisodeRunner::new(&checkpoint, machine, self.compute, options)?;
            Turn::AnotherAgent
        };
        self.checkpoint = checkpoint;
        Ok(turn)
    }
}

/// Whether `later` holds the agent of `earlier`, perhaps trained on. Equal settings do not say so:
/// `train --fresh` keeps them, and so does an older save that is copied back.
fn is_same_agent(earlier: &Checkpoint, later: &Checkpoint) -> bool {
    let continues = match (&earlier.progress, &later.progress) {
        (Some(earlier), Some(later)) => {
            earlier.run_id == later.run_id && earlier.steps <= later.steps
        }
        _ => earlier.weights_id() == later.weights_id(),
    };
    continues
        && config::differences(&earlier.config.experiment, &later.config.experiment).is_empty()
}

/// Waits for a run to save `path`. A run that has only just been started holds no lock yet, so it
/// is given `startup` to take one.
fn await_first_save(path: &Path, startup: Duration) {
    let start = Instant::now();
    if !path.exists() {
        terminal::note(format_args!("waiting for a run to save {}", path.display()));
    }
    while !path.exists() && (start.elapsed() < startup || Lock::is_held(path)) {
        thread::sleep(Duration::from_millis(50));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_checkpoint_is_awaited_past_the_startup_only_while_a_run_holds_its_lock() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("paac.ot");
        let lock = Lock::take(&path).unwrap();
        thread::scope(|scope| {
            let waiting = scope.spawn(|| await_first_save(&path, Duration::from_millis(10)));
            thread::sleep(Duration::from_millis(200));
            assert!(!waiting.is_finished());
            drop(lock);
        });
    }
}
