//! A run's CSV logs, and their mirror for TensorBoard.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::events::Events;
use super::table::Table;
use crate::checkpoint::Progress;
use crate::config::Config;
use crate::terminal::LogRow;
use crate::{eval, files};
use paac_env::{EnvId, Episode};

pub const METRICS: &str = "metrics.csv";
pub const GAMES: &str = "games.csv";
pub const EVALUATIONS: &str = "evaluations.csv";
const PACE_COLUMNS: &str = "steps,updates,seconds,steps_per_s,games,score_mean,learning_rate";
const GAME_COLUMNS: &str = "score_min,score_max,clipped_score_mean,clipped_score_min,clipped_score_max,game_length,strict_score_mean,games_stalled,idle_share";
const EPISODE_COLUMNS: &str = "steps,seconds,score,length,cut_short,stalled,idle_steps";
const EVALUATION_COLUMNS: &str = "steps,seconds,eval_score_mean,eval_score_min,eval_score_max,eval_strict_score_mean,eval_games_stalled,eval_idle_share";
const UNWRITABLE: &str = "cannot write the logs (free some space and run the same command)";

/// One log row: means over the updates since the row before.
pub struct Metrics {
    pub steps_per_s: f64,
    pub learning_rate: f64,
    /// The algorithm's statistics, in the order of its names for them.
    pub statistics: Vec<f32>,
}

pub struct RunLogs {
    env: EnvId,
    metrics: Log,
    metric_columns: String,
    games: Log,
    evaluations: Option<Log>,
    last_evaluation: Option<u64>,
    events: Events,
}

/// What the logs hold up to a save. A killed run may have written rows past it, which are left out.
#[derive(Default)]
pub struct EarlierRows {
    metrics: Option<Table>,
    games: Option<Table>,
    evaluations: Option<Table>,
}

impl EarlierRows {
    pub fn read(folder: &Path, steps: u64) -> Result<Self> {
        let read = |name| Table::read(&folder.join(name), steps);
        Ok(Self { metrics: read(METRICS)?, games: read(GAMES)?, evaluations: read(EVALUATIONS)? })
    }
}

impl RunLogs {
    /// Opens the logs in `folder` to go on from `progress`.
    pub(super) fn open(
        folder: &Path,
        earlier: EarlierRows,
        statistics: &[&str],
        config: &Config,
        progress: &Progress,
    ) -> Result<Self> {
        let mut events = Events::start(folder, progress.seconds)?;
        let mut mirror = |table: &Option<Table>| -> Result<Option<u64>> {
            let Some(Table { header, rows }) = table else { return Ok(None) };
            Ok(rows
                .iter()
                .try_fold(None, |_, row| events.add_row(header.iter().zip(&row.cells)))?)
        };
        mirror(&earlier.metrics)?;
        let last_evaluation = mirror(&earlier.evaluations)?;
        events.flush()?;

        let open = |name, columns: &str, table: Option<Table>| {
            Log::open(&folder.join(name), columns, &table.unwrap_or_default())
        };
        let metric_columns = [&[PACE_COLUMNS], statistics, &[GAME_COLUMNS]].concat().join(",");
        let evaluates = config.run.eval_interval().is_some();
        Ok(Self {
            env: config.experiment.env,
            metrics: open(METRICS, &metric_columns, earlier.metrics)?,
            games: open(GAMES, EPISODE_COLUMNS, earlier.games)?,
            evaluations: (evaluates || earlier.evaluations.is_some())
                .then(|| open(EVALUATIONS, EVALUATION_COLUMNS, earlier.evaluations))
                .transpose()?,
            metric_columns,
            last_evaluation,
            events,
        })
    }

    /// Whether the metrics of every run have this column.
    pub fn has_column(name: &str) -> bool {
        [PACE_COLUMNS, GAME_COLUMNS].iter().flat_map(|it| it.split(',')).any(|it| it == name)
    }

    /// Makes the flushed rows in `folder` outlast a power loss.
    pub fn sync(folder: &Path) {
        for name in [METRICS, GAMES, EVALUATIONS] {
            // A log that was moved or removed is no reason not to save.
            let log = File::options().append(true).open(folder.join(name));
            log.and_then(|log| log.sync_data()).ok();
        }
    }

    pub fn add_episode(&mut self, progress: &Progress, game: &Episode) -> Result<()> {
        let (Progress { steps, seconds, .. }, Episode { score, steps: length, .. }) =
            (progress, game);
        let cut_short = u8::from(game.cut_short);
        let stalled = cell(game.idleness.map(|_| u8::from(game.stalled())));
        let idle = cell(game.idleness.map(|it| it.idle_steps));
        self.games
            .add(format_args!("{steps},{seconds:.2},{score},{length},{cut_short},{stalled},{idle}"))
    }

    /// Gives the row that it logged. A number that is NaN leaves its cell empty.
    pub fn add_metrics(&mut self, progress: &Progress, metrics: &Metrics) -> Result<LogRow> {
        let Progress { steps, updates, seconds, games, .. } = progress;
        let Metrics { steps_per_s, learning_rate, statistics } = metrics;
        let recent = |measure: fn(&Episode) -> f64| {
            progress.recent(measure).map(|all| all.map(number)).unwrap_or_default()
        };
        let [score, least, most] = recent(|game| game.score);
        let clipped = recent(|game| game.clipped_score).join(",");
        let [length, ..] = recent(|game| game.steps as f64);
        let statistics = String::from_iter(statistics.iter().map(|&it| number(it) + ","));
        let counted = progress.score(self.env);
        let strict = cell(counted.map(|it| it.strict_mean));
        let (stalled, idle) =
            (cell(counted.map(|it| it.counts.stalled)), cell(progress.idle_share()));
        let rate = number(*learning_rate as f32);
        let row = format!(
            "{steps},{updates},{seconds:.2},{steps_per_s:.1},{games},{score},{rate},{statistics}{least},{most},{clipped},{length},{strict},{stalled},{idle}"
        );
        self.metrics.add(&row)?;
        self.events
            .add_row(self.metric_columns.split(',').zip(row.split(',')))
            .context(UNWRITABLE)?;
        self.flush()?;
        let split = |line: &str| line.split(',').map(String::from).collect();
        Ok(LogRow { columns: split(&self.metric_columns), cells: split(&row) })
    }

    /// Gives the steps at the latest evaluation.
    pub fn last_evaluation(&self) -> Option<u64> {
        self.last_evaluation
    }

    pub fn add_evaluation(&mut self, progress: &Progress, summary: &eval::Summary) -> Result<()> {
        let Progress { steps, seconds, .. } = progress;
        let eval::Summary {
            score_mean,
            score_min,
            score_max,
            strict_score_mean,
            games_stalled,
            ..
        } = summary;
        let idle = cell(summary.idle_share);
        let row = format!(
            "{steps},{seconds:.2},{score_mean},{score_min},{score_max},{strict_score_mean},{games_stalled},{idle}"
        );
        self.evaluations.as_mut().expect("a run that evaluates").add(&row)?;
        let cells = EVALUATION_COLUMNS.split(',').zip(row.split(','));
        self.last_evaluation = self.events.add_row(cells).context(UNWRITABLE)?;
        self.flush()
    }

    pub fn flush(&mut self) -> Result<()> {
        let mut logs =
            [&mut self.metrics, &mut self.games].into_iter().chain(&mut self.evaluations);
        logs.try_for_each(|log| log.file.flush()).and(self.events.flush()).context(UNWRITABLE)
    }
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn number(value: impl Into<f64> + ToString + Copy) -> String {
    cell(Some(value).filter(|&it| !it.into().is_nan()))
}

/// One CSV file. Columns that its user added follow ours, and are empty in new rows.
struct Log {
    file: BufWriter<File>,
    empty_cells: String,
}

impl Log {
    /// Leaves the file with the rows of `earlier` and no others.
    fn open(path: &Path, columns: &str, earlier: &Table) -> Result<Self> {
        let place_of =
            |name| earlier.header.iter().position(|known| known.eq_ignore_ascii_case(name));
        let mut places: Vec<_> = columns.split(',').map(place_of).collect();
        let added: Vec<_> =
            (0..earlier.header.len()).filter(|&at| !places.contains(&Some(at))).collect();
        places.extend(added.iter().copied().map(Some));

        let mut table = csv::Writer::from_writer(Vec::new());
        table
            .write_record(columns.split(',').chain(added.iter().map(|&at| &earlier.header[at])))?;
        for row in earlier.rows.iter().map(|row| &row.cells) {
            table.write_record(places.iter().map(|place| place.map_or("", |at| &row[at])))?;
        }
        let bytes = table.into_inner()?;
        if !fs::read(path).is_ok_and(|old| old == bytes) {
            files::write(path, &bytes)?;
        }
        let file = BufWriter::new(File::options().append(true).open(path)?);
        Ok(Self { file, empty_cells: ",".repeat(added.len()) })
    }

    fn add(&mut self, row: impl std::fmt::Display) -> Result<()> {
        writeln!(self.file, "{row}{}", self.empty_cells).context(UNWRITABLE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use paac_testing::fuzz;

    const LOG: &str = "steps,score\n20,1\n40,2\n40,3\n60,4\n";

    /// The log after a resume at step 40 has added a row.
    fn resumed(log: &str) -> Result<String> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join(GAMES);
        Log::open(&path, "steps,score", &Table::parse(log, 40)?)?.add("50,9")?;
        Ok(fs::read_to_string(path)?)
    }

    #[test]
    fn a_log_loses_only_its_rows_past_the_checkpoint_and_what_a_power_loss_left() {
        for (log, kept) in [
            (LOG, "steps,score\n20,1\n40,2\n40,3\n50,9\n"),
            ("steps,score\r\n20,1\r\n\r\n60,4\r\n", "steps,score\n20,1\n50,9\n"),
            ("steps,score\r60,4\r40,2\r20,1", "steps,score\n20,1\n40,2\n50,9\n"),
            ("note,score,steps\n\"a, b\",1,20\n", "steps,score,note\n20,1,\"a, b\"\n50,9,\n"),
            ("Steps,Score\n20.0, 1\n", "steps,score\n20.0, 1\n50,9\n"),
            ("steps\n20\n", "steps,score\n20,\n50,9\n"),
            ("steps,score\n20,1\n6", "steps,score\n20,1\n50,9\n"),
            ("steps,score\n20,1\n\0\0\0,4\n", "steps,score\n20,1\n50,9\n"),
            ("ste", "steps,score\n50,9\n"),
        ] {
            assert_eq!(resumed(log).unwrap(), kept, "{log:?}");
        }
    }

    #[test]
    fn fuzzed_logs_are_refused_or_keep_every_row_up_to_the_checkpoint() {
        fuzz::damage(&[LOG], 300, |bytes| {
            let log = String::from_utf8_lossy(bytes);
            let steps = |log: &str| -> Result<Vec<f64>> {
                Ok(Table::parse(log, 40)?.rows.iter().map(|row| row.steps).collect())
            };
            if let Ok(before) = steps(&log) {
                assert_eq!(steps(&resumed(&log).unwrap()).unwrap(), before);
            }
        });
    }
}
