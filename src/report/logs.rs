//! A run's CSV logs, and their mirror for TensorBoard.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::events::Events;
use crate::checkpoint::Progress;
use crate::env::FinishedGame;

pub const METRICS: &str = "metrics.csv";
pub const GAMES: &str = "games.csv";
const EVALUATIONS: &str = "evaluations.csv";
const PACE_COLUMNS: &str = "steps,updates,seconds,steps_per_s,games,score_mean,learning_rate";
const GAME_COLUMNS: &str =
    "score_min,score_max,clipped_score_mean,clipped_score_min,clipped_score_max,game_length";
const EVALUATION_COLUMNS: &str = "steps,seconds,eval_score_mean,eval_score_min,eval_score_max";
const UNWRITABLE: &str = "cannot write the logs (free some space and run the same command)";

/// One log row: means over the updates since the row before.
pub struct Metrics {
    pub steps_per_s: f64,
    pub learning_rate: f64,
    /// In the order of the algorithm's names for them.
    pub statistics: Vec<f32>,
}

pub struct RunLogs {
    metrics: BufWriter<File>,
    metric_columns: String,
    games: BufWriter<File>,
    evaluations: Option<BufWriter<File>>,
    last_evaluation: Option<u64>,
    events: Events,
}

impl RunLogs {
    /// Opens the logs in `folder` to go on from `progress`.
    pub fn open(
        folder: &Path,
        statistics: &[&str],
        evaluates: bool,
        progress: &Progress,
    ) -> Result<Self> {
        let open = |name, columns: &str| open_log(&folder.join(name), columns, progress.steps);
        let metric_columns = format!("{PACE_COLUMNS},{},{GAME_COLUMNS}", statistics.join(","));
        let evaluates = evaluates || folder.join(EVALUATIONS).exists();
        let mut logs = Self {
            metrics: open(METRICS, &metric_columns)?,
            metric_columns,
            games: open(GAMES, "steps,seconds,score,length,cut_short")?,
            evaluations: evaluates.then(|| open(EVALUATIONS, EVALUATION_COLUMNS)).transpose()?,
            last_evaluation: None,
            events: Events::start(folder, progress.seconds)?,
        };
        logs.mirror(&folder.join(METRICS))?;
        if evaluates {
            logs.last_evaluation = logs.mirror(&folder.join(EVALUATIONS))?;
        }
        logs.flush()?;
        Ok(logs)
    }

    /// Gives the rows of earlier starts to the new event file, and the steps of the last one.
    fn mirror(&mut self, log: &Path) -> Result<Option<u64>> {
        let mut reader = csv::ReaderBuilder::new().flexible(true).from_path(log)?;
        let (columns, mut last) = (reader.headers().cloned().unwrap_or_default(), None);
        for row in reader.records().flatten() {
            last = self.events.add_row(columns.iter().zip(&row))?;
        }
        Ok(last)
    }

    /// Makes the flushed rows in `folder` outlast a power loss.
    pub fn sync(folder: &Path) {
        for name in [METRICS, GAMES, EVALUATIONS] {
            // A log that was moved or removed is no reason not to save.
            let log = File::options().append(true).open(folder.join(name));
            log.and_then(|log| log.sync_data()).ok();
        }
    }

    pub fn add_game(&mut self, progress: &Progress, game: &FinishedGame) -> Result<()> {
        let (Progress { steps, seconds, .. }, FinishedGame { score, steps: length, .. }) =
            (progress, game);
        writeln!(self.games, "{steps},{seconds:.2},{score},{length},{}", u8::from(game.cut_short))
            .context(UNWRITABLE)
    }

    pub fn add_metrics(&mut self, progress: &Progress, metrics: &Metrics) -> Result<()> {
        let Progress { steps, updates, seconds, games, .. } = progress;
        let Metrics { steps_per_s, learning_rate, statistics } = metrics;
        let recent = |measure: fn(&FinishedGame) -> f64| {
            progress.recent(measure).map(|all| all.map(|x| x.to_string())).unwrap_or_default()
        };
        let [score, least, most] = recent(|game| game.score);
        let clipped = recent(|game| game.clipped_score).join(",");
        let [length, ..] = recent(|game| game.steps as f64);
        let statistics = statistics.iter().map(f32::to_string).collect::<Vec<_>>().join(",");
        let rate = *learning_rate as f32;
        let row = format!(
            "{steps},{updates},{seconds:.2},{steps_per_s:.1},{games},{score},{rate},{statistics},{least},{most},{clipped},{length}"
        );
        writeln!(self.metrics, "{row}").context(UNWRITABLE)?;
        self.events
            .add_row(self.metric_columns.split(',').zip(row.split(',')))
            .context(UNWRITABLE)?;
        self.flush()
    }

    pub fn has_evaluation(&self, progress: &Progress) -> bool {
        self.last_evaluation == Some(progress.steps)
    }

    pub fn add_evaluation(
        &mut self,
        progress: &Progress,
        [mean, least, most]: [f64; 3],
    ) -> Result<()> {
        let row = format!("{},{:.2},{mean},{least},{most}", progress.steps, progress.seconds);
        let log = self.evaluations.as_mut().expect("a run that evaluates");
        writeln!(log, "{row}").context(UNWRITABLE)?;
        let cells = EVALUATION_COLUMNS.split(',').zip(row.split(','));
        self.last_evaluation = self.events.add_row(cells).context(UNWRITABLE)?;
        self.flush()
    }

    pub fn flush(&mut self) -> Result<()> {
        let mut logs =
            [&mut self.metrics, &mut self.games].into_iter().chain(&mut self.evaluations);
        logs.try_for_each(Write::flush).and(self.events.flush()).context(UNWRITABLE)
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

#[cfg(test)]
mod tests {
    use std::fs;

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
