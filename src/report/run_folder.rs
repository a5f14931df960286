//! `runs/<name>/`: the resolved config, the metrics log and every finished game.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use super::{Hardware, Metrics};
use crate::algo::paac::Paac;
use crate::checkpoint::Progress;
use crate::config::Config;
use crate::env::FinishedGame;
use crate::{files, text};

const CONFIG: &str = "config.json";
const METRICS: &str = "metrics.csv";
const GAMES: &str = "games.csv";
const CONFIG_LIMIT_MB: u64 = 16;

#[derive(Clone)]
pub struct RunFolder {
    pub path: PathBuf,
}

/// What a folder's `config.json` says of the run that wrote it.
#[derive(Deserialize)]
pub struct Owner {
    pub run_id: String,
    pub checkpoint: PathBuf,
}

pub struct RunLogs {
    metrics: BufWriter<File>,
    games: BufWriter<File>,
}

impl RunFolder {
    pub fn of(config: &Config) -> Self {
        Self { path: config.run.folder() }
    }

    pub fn best(&self) -> PathBuf {
        self.path.join("best.ot")
    }

    pub fn numbered(&self, steps: u64) -> PathBuf {
        self.path.join(format!("step-{steps}.ot"))
    }

    /// Hidden files, such as locks, do not count.
    pub fn has_files(&self) -> bool {
        let mut entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries.any(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    }

    pub fn owner(&self) -> Option<Owner> {
        serde_json::from_str(&text::read(&self.path.join(CONFIG), CONFIG_LIMIT_MB).ok()?).ok()
    }

    /// Makes the flushed rows outlast a power loss.
    pub fn sync_logs(&self) {
        for name in [METRICS, GAMES] {
            // A log that was moved or removed is no reason not to save.
            let log = File::options().append(true).open(self.path.join(name));
            log.and_then(|log| log.sync_data()).ok();
        }
    }

    /// Opens the logs to go on from `progress`.
    pub fn open(
        &self,
        config: &Config,
        hardware: &Hardware,
        progress: &Progress,
    ) -> Result<RunLogs> {
        let (mut record, steps) = (config.to_layer(), progress.steps);
        record.extend([
            ("version".into(), json!(env!("CARGO_PKG_VERSION"))),
            ("hardware".into(), json!(hardware)),
            ("run_id".into(), json!(progress.run_id)),
            ("changes".into(), json!(progress.changes)),
        ]);
        let open = || -> Result<RunLogs> {
            fs::create_dir_all(&self.path)?;
            files::replace(&self.path.join(CONFIG), |file| {
                Ok(writeln!(file, "{:#}", json!(record))?)
            })?;
            let columns = format!(
                "steps,updates,seconds,steps_per_s,games,score_mean,learning_rate,{}",
                Paac::STATISTICS.join(",")
            );
            let metrics = open_log(&self.path.join(METRICS), &columns, steps)?;
            let games =
                open_log(&self.path.join(GAMES), "steps,seconds,score,length,cut_short", steps)?;
            Ok(RunLogs { metrics, games })
        };
        open().with_context(|| format!("cannot write to {}", self.path.display()))
    }
}

/// Drops the rows after `steps`, which a killed run wrote past its last checkpoint.
fn open_log(path: &Path, header: &str, steps: u64) -> Result<BufWriter<File>> {
    let mut log = File::options().create(true).append(true).read(true).open(path)?;
    let row_steps = |row: &[u8]| str::from_utf8(row).ok()?.split(',').next()?.parse::<u64>().ok();
    // A power loss can leave a row cut short, or zeros in its place.
    let is_kept = |row: &[u8]| {
        row.ends_with(b"\n") && row[0] != 0 && row_steps(row).is_none_or(|at| at <= steps)
    };
    let (mut old, mut row, mut kept) = (BufReader::new(&log), Vec::new(), 0);
    while old.read_until(b'\n', &mut row)? > 0 && is_kept(&row) {
        kept += row.len();
        row.clear();
    }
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
        let (rate, statistics) = (
            *learning_rate as f32,
            statistics.iter().map(f32::to_string).collect::<Vec<_>>().join(","),
        );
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fuzz, testing};

    const LOG: &str = "steps,score\n20,1\n40,2\n40,3\n60,4\n";

    #[test]
    fn a_log_loses_its_rows_past_the_checkpoint_and_what_a_power_loss_left() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        for (log, kept) in [
            (LOG, "steps,score\n20,1\n40,2\n40,3\n"),
            ("steps,score\r\n20,1\r\n\r\n60,4\r\n", "steps,score\r\n20,1\r\n\r\n"),
            ("steps,score\n20,1\n6", "steps,score\n20,1\n"),
            ("steps,score\n20,1\n\0\0\0,4\n", "steps,score\n20,1\n"),
            ("ste", "steps,score\n"),
        ] {
            testing::overwrite(&mut file, log.as_bytes());
            open_log(file.path(), "steps,score", 40).unwrap();
            assert_eq!(fs::read_to_string(&file).unwrap(), kept);
        }
    }

    #[test]
    fn fuzzed_logs_keep_a_prefix_of_whole_rows() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        fuzz::damage(&[LOG], 1000, |bytes| {
            testing::overwrite(&mut file, bytes);
            open_log(file.path(), "header", 40).unwrap();
            let kept = fs::read(&file).unwrap();
            assert!(kept == b"header\n" || kept.ends_with(b"\n") && bytes.starts_with(&kept));
        });
    }
}
