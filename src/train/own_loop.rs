//! The run folder of a training loop in another program, which plots and reports read as any run's.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use paac_env::Episode;

use super::lock;
use crate::checkpoint::Progress;
use crate::config::Config;
use crate::files::{self, Lock};
use crate::run_folder::table::LARGEST_NUMBER;
use crate::run_folder::{Metrics, OwnLoop, RunFolder, RunLogs};

const LEARNING_RATE: &str = "learning_rate";
const MOST_METRICS: usize = 1000;

pub struct OwnLoopLog {
    config: Config,
    folder: RunFolder,
    logs: RunLogs,
    /// The names of the loop's own metrics so far.
    statistics: Vec<String>,
    progress: Progress,
    start: Instant,
    /// Whether the last row of metrics counts every episode.
    is_logged: bool,
    _lock: Lock,
}

impl OwnLoopLog {
    /// With `fresh`, what the folder holds is set aside.
    pub fn open(config: Config, own_loop: &OwnLoop, fresh: bool) -> Result<Self> {
        let named = RunFolder::named(&config.run.name());
        let name = named.path.display();
        let lock = Lock::take(&named.path).with_context(|| format!("cannot lock {name}"))?;
        let _lock = lock.with_context(|| {
            format!("another run is writing to {name}; close it, or choose another name")
        })?;
        if named.has_files() {
            ensure!(
                fresh,
                "{name} holds a run; add --fresh to set it aside, or choose another name"
            );
            let mut old = (1..).map(|number| format!("{name}-old-{number}"));
            let free = old.find(|it| !Path::new(it).exists()).expect("a free name");
            lock::set_aside(&named.path, free.as_ref())?;
        }
        let (folder, progress) = (RunFolder::at(files::absolute(&named.path)), Progress::default());
        let logs = folder.open_for_own_loop(&config, own_loop)?;
        let (statistics, start) = (Vec::new(), Instant::now());
        Ok(Self { config, folder, logs, statistics, progress, start, is_logged: true, _lock })
    }

    pub fn folder(&self) -> &Path {
        &self.folder.path
    }

    /// Logs an episode that ended when the run had made `steps`.
    pub fn add_episode(&mut self, steps: u64, episode: Episode) -> Result<()> {
        let score = episode.score;
        ensure!(
            score.abs() <= LARGEST_NUMBER,
            "a score must lie within {LARGEST_NUMBER:e} of 0, and this one is {score}"
        );
        self.advance_to(steps)?;
        self.progress.add_episode(episode);
        self.is_logged = false;
        self.logs.add_episode(&self.progress, &episode)
    }

    /// Logs a row of metrics. A name that is new adds a column.
    pub fn add_metrics(&mut self, steps: u64, values: &[(String, f64)]) -> Result<()> {
        self.advance_to(steps)?;
        let names = values.iter().map(|(name, _)| name);
        let new = names.filter(|&name| name != LEARNING_RATE && !self.statistics.contains(name));
        self.add_columns(new.cloned().collect())?;

        let value = |name: &str| {
            let found = values.iter().find(|(known, _)| known == name).map(|&(_, value)| value);
            found.filter(|it| it.abs() < LARGEST_NUMBER).unwrap_or(f64::NAN)
        };
        let Progress { seconds, unlogged, .. } = &mut self.progress;
        let metrics = Metrics {
            steps_per_s: unlogged.steps as f64 / (*seconds - unlogged.start_seconds).max(1e-9),
            learning_rate: value(LEARNING_RATE),
            statistics: self.statistics.iter().map(|name| value(name) as f32).collect(),
        };
        (unlogged.steps, unlogged.start_seconds, self.is_logged) = (0, *seconds, true);
        self.progress.updates += 1;
        self.logs.add_metrics(&self.progress, &metrics).map(drop)
    }

    /// Logs a last row, if an episode has ended since the one before.
    pub fn finish(&mut self) -> Result<()> {
        if self.is_logged { Ok(()) } else { self.add_metrics(self.progress.steps, &[]) }
    }

    fn advance_to(&mut self, steps: u64) -> Result<()> {
        let Progress { steps: before, seconds, unlogged, .. } = &mut self.progress;
        ensure!(
            steps >= *before,
            "step {steps} comes after step {before}; give the run's steps so far, of all environments"
        );
        unlogged.steps += steps - *before;
        (*before, *seconds) = (steps, self.start.elapsed().as_secs_f64());
        Ok(())
    }

    fn add_columns(&mut self, names: Vec<String>) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        ensure!(
            self.statistics.len() + names.len() <= MOST_METRICS,
            "a run has at most {MOST_METRICS} metrics; use the same names in each row"
        );
        for name in &names {
            let is_plain = |it: char| matches!(it, 'a'..='z' | '0'..='9' | '_' | '/' | '.');
            ensure!(
                !name.is_empty() && name.chars().all(is_plain),
                "a metric's name has only small letters, digits, _, / and dots; rename {name:?}"
            );
            ensure!(!RunLogs::has_column(name), "paac logs {name} itself; choose another name");
        }
        let statistics = [&self.statistics[..], &names].concat();
        self.logs.flush()?;
        let columns = Vec::from_iter(statistics.iter().map(String::as_str));
        self.logs = self.folder.reopen(&self.config, &columns, &self.progress)?;
        self.statistics = statistics;
        Ok(())
    }
}
