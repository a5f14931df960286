//! The thread that writes checkpoints, so that training does not wait for the disk and a stop does
//! not wait for a long update.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::signals::Signals;
use super::{DIVERGED, Summary, lock};
use crate::checkpoint::Checkpoint;
use crate::files::{self, Link};
use crate::pages::{self, Page};
use crate::run_folder::{PageKeeper, RunFolder, RunLogs};
use crate::terminal;

/// After a request to stop, how long an update that has a standby may go on.
const GRACE: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(50);

/// Reports the end of a run to the user.
pub type Conclude = Arc<dyn Fn(&Summary) + Send + Sync>;

/// Why a checkpoint is written.
#[derive(Clone, Copy, Default)]
pub struct Occasion {
    /// Only scheduled checkpoints compete to be the best, so that a stop does not change the winner.
    pub scheduled: bool,
    pub numbered: bool,
    pub requested: bool,
}

pub enum Job {
    Save(Checkpoint, Occasion),
    /// How to end if the work that now begins is abandoned: with this state, if it is not saved yet.
    Standby(Option<Checkpoint>, Summary),
    NoStandby,
    /// Saves the standby, and ends the thread with its summary.
    FallBack,
    Page(Page),
}

/// Dropping the writer waits for the write in progress.
pub struct CheckpointWriter(Option<(Sender<Box<Job>>, Thread)>);

type Thread = JoinHandle<Result<Option<Summary>>>;

impl CheckpointWriter {
    /// Paths are taken from `root`, unless that is empty.
    pub fn start(
        root: PathBuf,
        folder: &RunFolder,
        signals: Arc<Signals>,
        conclude: Conclude,
    ) -> Result<Self> {
        let (sender, jobs) = bounded(0);
        let folder = RunFolder::at(root.join(&folder.path));
        let mut store = Store::new(root, folder);
        let host = terminal::host();
        let work = move || terminal::with_host(host, || store.serve(&jobs, &signals, &conclude));
        Ok(Self(Some((sender, thread::Builder::new().name("checkpoints".into()).spawn(work)?))))
    }

    /// Hands a job to the thread, and waits only for the previous job.
    pub fn send(&mut self, job: Job) -> Result<()> {
        let sent = self.0.as_ref().is_some_and(|(jobs, _)| jobs.send(Box::new(job)).is_ok());
        if sent { Ok(()) } else { self.finish() }
    }

    /// Gives the error of any write that has failed.
    pub fn check(&mut self) -> Result<()> {
        let has_ended = self.0.as_ref().is_some_and(|(_, thread)| thread.is_finished());
        if has_ended { self.finish() } else { Ok(()) }
    }

    pub fn finish(&mut self) -> Result<()> {
        self.join().map(drop)
    }

    /// Ends the run at its standby, and gives that one's summary if there is one.
    pub fn fall_back_to_standby(&mut self) -> Result<Option<Summary>> {
        self.send(Job::FallBack)?;
        self.join()
    }

    fn join(&mut self) -> Result<Option<Summary>> {
        let Some((jobs, thread)) = self.0.take() else { return Ok(None) };
        drop(jobs);
        thread.join().map_err(|_| anyhow!("saving failed; the last checkpoint is whole"))?
    }
}

impl Drop for CheckpointWriter {
    fn drop(&mut self) {
        self.finish().ok();
    }
}

struct Store {
    root: PathBuf,
    folder: RunFolder,
    /// The strict score of the best checkpoint, once it has been read or written.
    best_score: Option<f64>,
    /// The run's checkpoint, once this start has written it.
    last_save: Option<PathBuf>,
    pages: PageKeeper,
    /// The latest save, if a program that had one of its files open was in its way.
    postponed: Option<(Checkpoint, Occasion)>,
}

impl Store {
    fn new(root: PathBuf, folder: RunFolder) -> Self {
        let pages = PageKeeper::default();
        Self { root, folder, best_score: None, last_save: None, pages, postponed: None }
    }

    fn serve(
        &mut self,
        jobs: &Receiver<Box<Job>>,
        signals: &Signals,
        conclude: &Conclude,
    ) -> Result<Option<Summary>> {
        let mut standby = None;
        loop {
            match jobs.recv_timeout(POLL).map(|job| *job) {
                Ok(Job::Save(checkpoint, occasion)) => {
                    standby = None;
                    self.store_or_postpone(checkpoint, occasion)?;
                }
                Ok(Job::Standby(checkpoint, summary)) => standby = Some((checkpoint, summary)),
                Ok(Job::NoStandby) => standby = None,
                Ok(Job::FallBack) => {
                    let (checkpoint, summary) = standby.unzip();
                    return self.store_last(checkpoint.flatten()).map(|()| summary);
                }
                Ok(Job::Page(page)) => {
                    self.follow_folder()?;
                    let folder = self.folder.replay_pages();
                    page.write(&folder).with_context(|| CannotSave(folder))?;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return self.store_last(None).map(|()| None),
            }
            if let Some(stop) = signals.overdue(GRACE)
                && let Some((checkpoint, summary)) = standby.take()
            {
                let summary = Summary { signal: Some(stop.signal), ..summary };
                let stored = self.store_last(checkpoint);
                match &stored {
                    Ok(()) => conclude(&summary),
                    Err(error) => terminal::note(format_args!("error: {error:#}")),
                }
                // An ordinary exit would take libtorch apart under the running update.
                signal_hook::low_level::exit(stored.map_or(1, |()| summary.exit_status().into()));
            }
        }
    }

    /// Saves the `standby`, or else what was postponed. No later save can make up for this one, so it
    /// waits for as long as a file is open elsewhere.
    fn store_last(&mut self, standby: Option<Checkpoint>) -> Result<()> {
        standby.map_or(Ok(()), |state| self.store_or_postpone(state, Occasion::default()))?;
        while let Some((checkpoint, occasion)) = self.postponed.clone() {
            thread::sleep(POLL);
            self.store_or_postpone(checkpoint, occasion)?;
        }
        Ok(())
    }

    fn store_or_postpone(&mut self, checkpoint: Checkpoint, occasion: Occasion) -> Result<()> {
        let was_postponed = self.postponed.take().is_some();
        let Err(error) = self.store(checkpoint.clone(), occasion) else { return Ok(()) };
        let is_in_use = error.downcast_ref::<io::Error>().is_some_and(files::is_open_elsewhere);
        let Some(CannotSave(path)) = error.downcast_ref().filter(|_| is_in_use) else {
            return Err(error);
        };
        if !was_postponed {
            let remedy = "close the program that has it open, or allow writing";
            terminal::note(format_args!("saving waits for {}; {remedy}", path.display()));
        }
        self.postponed = Some((checkpoint, occasion));
        Ok(())
    }

    fn store(&mut self, mut checkpoint: Checkpoint, occasion: Occasion) -> Result<()> {
        ensure!(checkpoint.arrays.are_finite(), "{DIVERGED}: the weights are not finite");
        let path = self.root.join(&checkpoint.config.run.checkpoint);
        self.follow_folder()?;
        let progress = checkpoint.progress.get_or_insert_default();
        let home = files::parent(&files::absolute(&path)).to_owned();
        progress.folder = Some(Link::between(&home, &self.folder.path));
        let (progress, env) = (progress.clone(), checkpoint.config.experiment.env);
        let (pages, weights) = (pages::listed(&checkpoint.arrays), checkpoint.weights_id());
        let bytes = checkpoint.into_bytes()?;
        // The run's own checkpoint comes last: a resume redoes all that is past it, and no more.
        RunLogs::sync(&self.folder.path);
        if occasion.numbered {
            let numbered = self.folder.numbered(progress.steps);
            // A kill in mid-save can leave this very checkpoint there, and any other one is kept.
            let is_same = || Checkpoint::load(&numbered).is_ok_and(|it| it.weights_id() == weights);
            if numbered.is_file() && !is_same() {
                set_aside(&numbered)?;
            }
            write(&numbered, &bytes)?;
        }
        if let Some(score) = progress.score(env).map(|it| it.strict_mean)
            && occasion.scheduled
            && score > self.best_score(&progress.run_id)?
        {
            write(&self.folder.best(), &bytes)?;
            self.best_score = Some(score);
        }
        write(&path, &bytes)?;
        let recorded = self.folder.record_save(&path, &progress, &weights);
        recorded.with_context(|| CannotSave(self.folder.path.clone()))?;
        self.pages.remove_unlisted(&self.folder, &progress.run_id, pages);
        self.last_save = Some(path.clone());
        if occasion.requested {
            terminal::note(format_args!("saved {} at step {}", path.display(), progress.steps));
        }
        Ok(())
    }

    /// A folder that is renamed or removed while its run trains is no reason not to save.
    fn follow_folder(&mut self) -> Result<()> {
        if !self.folder.path.is_dir() {
            let of_last_save = |file: &PathBuf| RunFolder::of(file, &Checkpoint::peek(file).ok()?);
            match self.last_save.as_ref().and_then(of_last_save) {
                Some(moved) => self.folder = moved,
                None => std::fs::create_dir_all(&self.folder.path)?,
            }
        }
        Ok(())
    }

    fn best_score(&mut self, run_id: &str) -> Result<f64> {
        let path = self.folder.best();
        if self.best_score.is_none() && path.exists() {
            self.best_score = Checkpoint::load(&path).ok().and_then(|best| {
                let progress = best.progress.filter(|it| it.run_id == run_id)?;
                Some(progress.score(best.config.experiment.env)?.strict_mean)
            });
            if self.best_score.is_none() {
                set_aside(&path)?;
            }
        }
        Ok(self.best_score.unwrap_or(f64::NEG_INFINITY))
    }
}

fn set_aside(kept: &Path) -> Result<()> {
    let mut names = (1..).map(|number| files::with_stem_suffix(kept, &format!("-old-{number}")));
    lock::set_aside(kept, &names.find(|name| !name.exists()).expect("a free name"))
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    files::write(path, bytes).with_context(|| CannotSave(path.into()))
}

#[derive(Debug)]
struct CannotSave(PathBuf);

impl fmt::Display for CannotSave {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let remedy = "the previous checkpoint is whole; make room or allow writing, and run the same command";
        write!(out, "cannot save {} ({remedy})", self.0.display())
    }
}
