//! Many runs from one file: each is trained, then evaluated, in a process of its own.

mod child;
mod plan;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};

pub use plan::Sweep;

use crate::config::{self, Config};
use crate::report::{self, RunFolder};
use crate::study::Run;
use crate::train::Signals;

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

pub struct Outcome {
    pub done: usize,
    pub failed: usize,
    pub signal: Option<u8>,
}

impl Sweep {
    pub fn run_name(&self, index: usize) -> &str {
        self.runs[index].run.experiment_name.as_deref().unwrap_or_default()
    }

    pub fn state(&self, index: usize) -> State {
        match self.score(index) {
            Some(_) => State::Done,
            None if self.runs[index].run.checkpoint.exists() => State::Started,
            None => State::New,
        }
    }

    /// That of the closing evaluation, if the folder holds all that the sweep asks for.
    fn score(&self, index: usize) -> Option<f64> {
        let wanted = &self.runs[index];
        let run = Run::read(RunFolder::of(wanted)).ok()?;
        let evaluation = run.evaluation().ok()??;
        let is_done = config::differences(&run.config.experiment, &wanted.experiment).is_empty()
            && run.has_reached(&wanted.run)
            && evaluation.protocol.get("episodes") == Some(&self.episodes.into());
        is_done.then_some(evaluation.score_mean)
    }

    /// Does what is left of the runs with these numbers.
    pub fn run(&self, indices: &[usize], share: &Share) -> Result<Outcome> {
        let (sender, queue) = crossbeam_channel::unbounded();
        for &index in indices.iter().filter(|&&index| self.state(index) != State::Done) {
            sender.send(index)?;
        }
        let (left, asked) = (queue.len(), indices.iter().map(|&at| self.runs[at].machine.workers));
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let (jobs, spare_workers) = share.of(cores, left, asked.flatten().max());
        let runner = Runner {
            sweep: self,
            program: std::env::current_exe().context("cannot find paac's own file")?,
            signals: Signals::listen()?,
        };
        if left > 0 {
            let (name, all) = (&self.name, indices.len());
            report::note(format_args!("{name}: {left} of {all} runs to do, {jobs} at a time"));
        }

        let work = || {
            let mut results = Vec::new();
            while let Some(index) =
                queue.try_recv().ok().filter(|_| runner.signals.stop().is_none())
            {
                let workers = share.workers.or(self.runs[index].machine.workers);
                results.extend(runner.finish(index, workers.unwrap_or(spare_workers)));
            }
            results
        };
        let successes: Vec<bool> = thread::scope(|scope| {
            let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
            threads.into_iter().flat_map(|thread| thread.join().expect("a job's thread")).collect()
        });
        let failed = successes.iter().filter(|succeeded| !**succeeded).count();
        Ok(Outcome {
            done: indices.len() - left + successes.len() - failed,
            failed,
            signal: runner.signals.stop().map(|stop| stop.signal),
        })
    }
}

impl Share {
    /// The runs at once, and the threads of a run that asks for no number. Runs side by side use
    /// cores better than threads within a run do.
    fn of(&self, cores: usize, runs: usize, most_asked: Option<usize>) -> (usize, usize) {
        let widest = self.workers.or(most_asked).unwrap_or(1);
        let jobs = self.jobs.unwrap_or(cores / widest).min(runs).max(1);
        (jobs, (cores / jobs).max(1))
    }
}

struct Runner<'a> {
    sweep: &'a Sweep,
    program: PathBuf,
    signals: Arc<Signals>,
}

impl Runner<'_> {
    /// Whether the run succeeded, unless it was stopped.
    fn finish(&self, index: usize, workers: usize) -> Option<bool> {
        let (mut config, name) = (self.sweep.runs[index].clone(), self.sweep.run_name(index));
        config.machine.workers = Some(workers);
        let result = self
            .train_and_evaluate(&config, name)
            .and_then(|()| self.sweep.score(index).context("its folder changed while it ran"));
        match &result {
            Ok(score) => report::print(format_args!("{name}: done, and scores {score:.1}")),
            Err(_) if self.signals.stop().is_some() => return None,
            Err(error) => report::note(format_args!("{name}: failed: {error:#}")),
        }
        Some(result.is_ok())
    }

    fn train_and_evaluate(&self, config: &Config, name: &str) -> Result<()> {
        let mut train = Command::new(&self.program);
        train.arg("train").args(config::to_arguments(&config.to_layer())?);
        child::run(&mut train, name, &self.signals)?;

        let mut flags = config::to_layer(&config.machine);
        flags.insert("checkpoint".into(), config.run.checkpoint.to_string_lossy().into());
        flags.insert("episodes".into(), self.sweep.episodes.into());
        let mut eval = Command::new(&self.program);
        eval.args(["eval", "--save"]).args(config::to_arguments(&flags)?);
        child::run(&mut eval, name, &self.signals)
    }
}

#[cfg(test)]
mod tests {
    use super::Share;

    #[test]
    fn runs_and_their_threads_fill_the_cores_and_no_more() {
        let share = |jobs, workers, runs, asked| Share { jobs, workers }.of(8, runs, asked);
        assert_eq!(share(None, None, 30, None), (8, 1));
        assert_eq!(share(None, None, 3, None), (3, 2));
        assert_eq!(share(None, None, 1, None), (1, 8));
        assert_eq!(share(None, None, 30, Some(3)), (2, 4));
        assert_eq!(share(None, Some(16), 30, Some(2)).0, 1);
        assert_eq!(share(Some(2), None, 30, None), (2, 4));
    }
}
