//! `runs/<name>/`: the resolved config, the metrics log and every finished game.

use std::fs::{self, File, TryLockError};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::{Hardware, Metrics};
use crate::algo::paac::Paac;
use crate::checkpoint::Progress;
use crate::config::{self, Config};
use crate::env::FinishedGame;
use crate::files;

const CONFIG: &str = "config.json";

pub struct RunFolder {
    pub path: PathBuf,
}

pub struct RunLogs {
    metrics: BufWriter<File>,
    games: BufWriter<File>,
    _lock: Option<File>,
}

impl RunFolder {
    pub fn of(config: &Config) -> Self {
        let stem = || config.run.checkpoint.file_stem().unwrap_or_default().display().to_string();
        Self {
            path: Path::new("runs").join(config.run.experiment_name.clone().unwrap_or_else(stem)),
        }
    }

    pub fn has_files(&self) -> bool {
        fs::read_dir(&self.path).is_ok_and(|mut entries| entries.next().is_some())
    }

    /// The config of the run whose logs these are.
    pub fn config(&self) -> Option<Config> {
        Config::from_layer(&config::read_layer(&self.path.join(CONFIG)).ok()?).ok()
    }

    /// Keeps other runs out while the file lives, where the folder exists and can be locked.
    pub fn lock(&self) -> Result<Option<File>> {
        let Ok(folder) = File::open(&self.path) else { return Ok(None) };
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            bail!(
                "another run is writing to {}; stop it, or choose another --checkpoint and --experiment-name",
                self.path.display()
            );
        }
        Ok(Some(folder))
    }

    /// Opens the logs to go on from `steps`.
    pub fn open(&self, config: &Config, hardware: &Hardware, steps: u64) -> Result<RunLogs> {
        fs::create_dir_all(&self.path)
            .with_context(|| format!("cannot create {}", self.path.display()))?;
        let lock = self.lock()?;
        let mut record = config.to_layer();
        record.extend([
            ("version".into(), json!(env!("CARGO_PKG_VERSION"))),
            ("hardware".into(), json!(hardware)),
        ]);
        let open = || -> Result<RunLogs> {
            files::replace(&self.path.join(CONFIG), |file| {
                Ok(writeln!(file, "{:#}", json!(record))?)
            })?;
            let columns = format!(
                "steps,updates,seconds,steps_per_s,games,score_mean,learning_rate,{}",
                Paac::STATISTICS.join(",")
            );
            let metrics = open_log(&self.path.join("metrics.csv"), &columns, steps)?;
            let games = open_log(
                &self.path.join("games.csv"),
                "steps,seconds,score,length,cut_short",
                steps,
            )?;
            Ok(RunLogs { metrics, games, _lock: lock })
        };
        open().with_context(|| format!("cannot write to {}", self.path.display()))
    }
}

/// Drops the rows after `steps`, which a killed run wrote past its last checkpoint.
fn open_log(path: &Path, header: &str, steps: u64) -> Result<BufWriter<File>> {
    let old = if path.exists() { fs::read(path)? } else { Vec::new() };
    let row_steps = |row: &[u8]| str::from_utf8(row).ok()?.split(',').next()?.parse::<u64>().ok();
    let is_kept = |row: &&[u8]| row.ends_with(b"\n") && row_steps(row).is_none_or(|at| at <= steps);
    let kept: usize =
        old.split_inclusive(|&byte| byte == b'\n').take_while(is_kept).map(<[u8]>::len).sum();
    let mut log = File::options().create(true).append(true).open(path)?;
    log.set_len(kept as u64)?;
    if kept == 0 {
        writeln!(log, "{header}")?;
    }
    Ok(BufWriter::new(log))
}

impl RunLogs {
    pub fn add_game(&mut self, progress: &Progress, game: &FinishedGame) -> Result<()> {
        let (Progress { steps, seconds, .. }, FinishedGame { score, steps: length, cut_short }) =
            (progress, game);
        writeln!(self.games, "{steps},{seconds:.2},{score},{length},{}", u8::from(*cut_short))
            .context(UNWRITABLE)
    }

    pub fn add_metrics(&mut self, progress: &Progress, metrics: &Metrics) -> Result<()> {
        let Progress { steps, updates, seconds, games, .. } = progress;
        let Metrics { steps_per_s, learning_rate, statistics } = metrics;
        let score = progress.score_mean().map(|mean| mean.to_string()).unwrap_or_default();
        let (rate, statistics) =
            (*learning_rate as f32, statistics.map(|value| value.to_string()).join(","));
        writeln!(
            self.metrics,
            "{steps},{updates},{seconds:.2},{steps_per_s:.1},{games},{score},{rate},{statistics}"
        )
        .context(UNWRITABLE)?;
        self.flush()
    }

    pub fn flush(&mut self) -> Result<()> {
        self.metrics.flush().and(self.games.flush()).context(UNWRITABLE)
    }
}

const UNWRITABLE: &str = "cannot write the logs (free some space and run the same command)";
