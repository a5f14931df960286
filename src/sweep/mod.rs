//! Many runs from one file: a [`Sweep`] trains and then evaluates each in a process of its own.

mod begun;
mod budget;
mod child;
mod design;
mod effects;
mod factorial;
mod file;
pub mod game_sets;
mod gpus;
mod measure;
mod parent;
mod plan;
mod progress;
mod ranking;
mod search;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{iter, thread};

use anyhow::{Context, Result, bail};
use paac_env::EnvId;
use paac_nn::DeviceChoice;
use serde_json::json;

pub use child::set_launcher;
pub use parent::end_with_parent;
pub use plan::{PlannedRun, Sweep};

use crate::analysis::Source;
use crate::checkpoint::{Checkpoint, Progress};
use crate::config::{self, SettingsMap};
use crate::files::{self, Lock};
use crate::run_folder::{Evaluation, RunFolder};
use crate::score::Score;
use crate::train::{self, Signals};
use crate::{eval, terminal};
use budget::Spent;
use progress::SweepProgress;

/// How long a run waits for the child of a killed sweep, which holds its lock until it has saved.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    New,
    Started,
    /// Trained to its last step and evaluated there.
    Done,
}

/// How the cores are shared out. What is not given is chosen so as to fill them.
pub struct Share {
    pub jobs: Option<usize>,
    pub workers: Option<usize>,
}

#[derive(Default)]
pub struct Outcome {
    pub runs: usize,
    pub done: usize,
    pub failed: usize,
    pub signal: Option<u8>,
}

/// A run that is [`State::Done`].
struct Finished {
    env: EnvId,
    /// A closing evaluation's score is in the run's own environment and protocol.
    score: Score,
    source: Source,
    spent: Spent,
    has_reached_target: bool,
}

impl Sweep {
    pub fn state(&self, run: &PlannedRun) -> State {
        match self.finished(run) {
            Some(_) => State::Done,
            None if run.config.run.checkpoint.exists() => State::Started,
            None => State::New,
        }
    }

    /// The runs of the first round, and of each later one whose candidates are settled.
    pub fn known_runs(&self) -> Result<Vec<PlannedRun>> {
        let (mut runs, mut next) = (Vec::new(), Some(self.first_round()));
        while let Some(round) = next.take().transpose()? {
            if self.halving.is_some() && round.runs.iter().all(|run| self.state(run) == State::Done)
            {
                next = self.ranking(&round).and_then(|ranking| ranking.next_round());
            }
            runs.extend(round.runs);
        }
        Ok(runs)
    }

    /// Does what is left of every round, and prints a search's ranking after each, or the switches' effects.
    pub fn run_rounds(&self, share: &Share) -> Result<Outcome> {
        let (mut total, mut next) = (Outcome::default(), Some(self.first_round()));
        while let Some(round) = next.take().transpose()? {
            let Outcome { runs, done, failed, signal } = self.run(&round.runs, share)?;
            total = Outcome {
                runs: total.runs + runs,
                done: total.done + done,
                failed: total.failed + failed,
                signal,
            };
            if let Some(ranking) = self.ranking(&round).filter(|_| done + failed == runs) {
                terminal::print(&ranking);
                next = ranking.next_round();
            }
            if let Some(unbegun) = next.take_if(|_| signal.is_some()) {
                total.runs += unbegun?.runs.len();
            }
        }
        self.effects()?.into_iter().for_each(terminal::print);
        Ok(total)
    }

    /// How the run ended, if its folder holds all that the sweep asks for.
    fn finished(&self, run: &PlannedRun) -> Option<Finished> {
        let file = &run.config.run.checkpoint;
        let checkpoint = Checkpoint::peek(file).ok()?;
        let progress = checkpoint.progress.as_ref()?;
        let config = progress.origin.resume(&checkpoint.config, &run.given, false).ok()?.ok()?;
        let (env, protocol) = (config.experiment.env, eval::protocol(&config.experiment));
        let is_closing = |it: &Evaluation| {
            it.is_of(progress.steps, None)
                && it.episodes() == self.episodes
                && it.departures_from(env, &protocol).is_empty()
        };
        let evaluations = RunFolder::of(file, &checkpoint)?.evaluations().ok()?;
        let closing = evaluations.into_iter().filter(is_closing);
        let closing = closing.max_by_key(|it| it.seed == Some(config.experiment.seed))?;
        train::is_finished(&config, progress).then(|| Finished {
            env,
            score: closing.score(env),
            source: Source::Evaluation,
            spent: Spent::of(progress, &config.run),
            has_reached_target: progress.has_reached(env, config.run.target_score),
        })
    }

    /// Does what is left of these runs.
    pub fn run(&self, runs: &[PlannedRun], share: &Share) -> Result<Outcome> {
        let warnings =
            runs.iter().flat_map(|run| [budget::excess(run), run.departure_from_common()]);
        for warning in BTreeSet::from_iter(warnings.flatten()) {
            terminal::note(format_args!("warning: {warning}"));
        }
        let left: Vec<_> = runs.iter().filter(|run| self.state(run) != State::Done).collect();
        let most_asked = left.iter().filter_map(|run| run.config.machine.workers).max();
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let wants_gpu = left.iter().any(|run| gpus::is_wanted_by(&run.config));
        let gpus = if wants_gpu { gpus::visible() } else { Vec::new() };
        let (jobs, spare_workers) = share.of(cores, gpus.len(), left.len(), most_asked);
        if !left.is_empty() {
            let (name, left, all) = (&self.name, left.len(), runs.len());
            terminal::note(format_args!("{name}: {left} of {all} runs to do, {jobs} at a time"));
        }
        let share_done = |run: &&PlannedRun| {
            let Progress { steps, seconds, .. } = saved_progress(run);
            run.config.run.share_done(steps, seconds)
        };
        let runner = Runner {
            sweep: self,
            launcher: child::launcher()?,
            signals: Signals::listen()?,
            gpus,
            progress: SweepProgress::new(left.iter().map(share_done).collect(), runs.len()),
        };

        let taken = AtomicUsize::new(0);
        let next = || {
            Some(taken.fetch_add(1, Ordering::Relaxed))
                .filter(|&place| place < left.len() && runner.signals.stop().is_none())
        };
        let work = |job: usize| {
            let finish = |place: usize| {
                let run = left[place];
                let unasked = if run.config.run.cpu_time.is_some() { 1 } else { spare_workers };
                let workers = share.workers.or(run.config.machine.workers).unwrap_or(unasked);
                runner.finish(run, place, workers, job)
            };
            iter::from_fn(next).filter_map(finish).collect::<Vec<_>>()
        };
        let successes: Vec<bool> = thread::scope(|scope| {
            let threads: Vec<_> = (0..jobs).map(|job| scope.spawn(move || work(job))).collect();
            threads.into_iter().flat_map(|thread| thread.join().expect("a job's thread")).collect()
        });
        let failed = successes.iter().filter(|succeeded| !**succeeded).count();
        Ok(Outcome {
            runs: runs.len(),
            done: runs.len() - left.len() + successes.len() - failed,
            failed,
            signal: runner.signals.stop().map(|stop| stop.signal),
        })
    }
}

impl Share {
    /// The runs at once, and the threads of a run that asks for no number. Runs side by side use
    /// cores better than threads within a run do.
    fn of(
        &self,
        cores: usize,
        gpus: usize,
        runs: usize,
        most_asked: Option<usize>,
    ) -> (usize, usize) {
        let widest = self.workers.or(most_asked).unwrap_or(1);
        let room = if gpus == 0 { usize::MAX } else { gpus * gpus::RUNS_AT_ONCE };
        let jobs = self.jobs.unwrap_or((cores / widest).min(room)).min(runs).max(1);
        (jobs, (cores / jobs).max(1))
    }
}

/// The saved progress, or zero if the run has not begun.
fn saved_progress(run: &PlannedRun) -> Progress {
    Checkpoint::peek(&run.config.run.checkpoint).ok().and_then(|it| it.progress).unwrap_or_default()
}

struct Runner<'a> {
    sweep: &'a Sweep,
    launcher: Vec<OsString>,
    signals: Arc<Signals>,
    gpus: Vec<String>,
    progress: SweepProgress,
}

impl Runner<'_> {
    /// Whether the run succeeded, unless it was stopped. `place` is its own among the runs left.
    fn finish(&self, run: &PlannedRun, place: usize, workers: usize, job: usize) -> Option<bool> {
        let (name, trained) = (&run.name, self.train_and_evaluate(run, place, workers, job));
        let result = trained
            .and_then(|()| self.sweep.finished(run).context("its folder changed while it ran"));
        match &result {
            Ok(Finished { score, .. }) => {
                self.progress.print(format_args!("{name}: done, and scores {score}"))
            }
            Err(_) if self.signals.stop().is_some() => return None,
            Err(error) => self.progress.note(format_args!("{name}: failed: {error:#}")),
        }
        self.progress.end(place);
        Some(result.is_ok())
    }

    /// Waits a while for the run's lock. If it stays held, `paac train` says so.
    fn await_lock(&self, run: &PlannedRun) {
        let (file, start) = (&run.config.run.checkpoint, Instant::now());
        while [file.as_path(), files::parent(file)].into_iter().any(Lock::is_held)
            && start.elapsed() < LOCK_PATIENCE
            && self.signals.stop().is_none()
        {
            thread::sleep(child::POLL);
        }
    }

    fn train_and_evaluate(
        &self,
        run: &PlannedRun,
        place: usize,
        workers: usize,
        job: usize,
    ) -> Result<()> {
        if let Some(other) = run.conflict.as_ref().filter(|_| !run.config.run.checkpoint.exists()) {
            bail!("{other} holds another experiment; give the setting a new name");
        }
        self.await_lock(run);
        let (started, start) = (saved_progress(run), Instant::now());
        let on_steps = |steps| {
            let seconds = started.seconds + start.elapsed().as_secs_f64();
            self.progress.advance(place, run.config.run.share_done(steps, seconds));
        };
        on_steps(started.steps);
        let paac = |words: &[&str], mut flags: SettingsMap| {
            flags.insert("workers".into(), workers.into());
            let mut command = Command::new(&self.launcher[0]);
            command.args(&self.launcher[1..]);
            if run.config.machine.device == DeviceChoice::Auto {
                gpus::assign(&mut command, &self.gpus, job);
            }
            child::run(
                command.args(words).args(config::to_arguments(&flags)?),
                &run.name,
                &self.signals,
                &self.progress,
                on_steps,
            )
        };
        paac(&["train"], config::to_map(&json!({"planned_run": json!(run.given).to_string()})))?;
        let mut flags = config::to_map(&run.config.machine);
        flags.insert("checkpoint".into(), run.config.run.checkpoint.to_string_lossy().into());
        flags.insert("episodes".into(), self.sweep.episodes.into());
        // A checkpoint alone imports no module.
        flags.insert(
            "env".into(),
            run.config.experiment.env.gymnasium().map(|id| id.as_str()).into(),
        );
        paac(&["eval", "--save"], flags)
    }
}

#[cfg(test)]
mod tests {
    use super::Share;

    #[test]
    fn runs_and_their_threads_fill_the_cores_and_no_more() {
        let share = |jobs, workers, runs, asked| Share { jobs, workers }.of(8, 0, runs, asked);
        assert_eq!(share(None, None, 30, None), (8, 1));
        assert_eq!(share(None, None, 3, None), (3, 2));
        assert_eq!(share(None, None, 1, None), (1, 8));
        assert_eq!(share(None, None, 30, Some(3)), (2, 4));
        assert_eq!(share(None, Some(16), 30, Some(2)).0, 1);
        assert_eq!(share(Some(2), None, 30, None), (2, 4));
    }

    #[test]
    fn a_gpu_takes_few_runs_unless_more_are_asked_for() {
        let share = |jobs, gpus| Share { jobs, workers: None }.of(16, gpus, 30, None);
        assert_eq!([share(None, 1), share(None, 2), share(None, 8)], [(4, 4), (8, 2), (16, 1)]);
        assert_eq!(share(Some(8), 1), (8, 2));
    }
}
