//! Reading a run's CSV logs, which may be growing, or may have been through a spreadsheet.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use csv::StringRecord;

use crate::text;

const LIMIT_MB: u64 = 1024;
/// The limit on a logged number is far past any run's, and small enough that sums and squares stay
/// finite.
pub const LARGEST_NUMBER: f64 = 1e18;
const LATER_COLUMNS: [&str; 4] =
    ["stalled", "strict_score_mean", "eval_strict_score_mean", "eval_games_stalled"];

/// A whole log, with any columns that its user added.
#[derive(Default)]
pub struct Table {
    pub header: StringRecord,
    /// The rows are in the order of their steps.
    pub rows: Vec<Row>,
}

pub struct Row {
    pub steps: f64,
    pub cells: StringRecord,
}

impl Table {
    /// Reads a log's rows up to `steps`. Gives `None` if there is no such file.
    pub fn read(path: &Path, steps: u64) -> Result<Option<Self>> {
        let read = || text::read(path, LIMIT_MB).and_then(|text| Self::parse(&text, steps));
        path.exists().then(read).transpose().map_err(|error| {
            let remedy = "save it as UTF-8 with commas, or move it away to go on without its rows";
            anyhow!("cannot read {}: {error:#}; {remedy}", path.display())
        })
    }

    pub(super) fn parse(text: &str, steps: u64) -> Result<Self> {
        // The log is written anew, which would lose the letters that could not be read.
        ensure!(!text.contains(char::REPLACEMENT_CHARACTER), "it is not UTF-8");
        let mut rows = Vec::new();
        let header = for_each_row(text, ["steps"], |[at], record| {
            rows.extend(
                at.filter(|&at| at <= steps as f64)
                    .map(|at| Row { steps: at, cells: record.clone() }),
            );
        })?;
        rows.sort_by(|a, b| a.steps.total_cmp(&b.steps));
        Ok(Self { header, rows })
    }
}

/// Reads the named columns of each row, sorted by the first column, which alone cannot be empty. A
/// column that earlier releases did not log reads as empty where it is missing.
pub fn read<const N: usize>(path: &Path, names: [&str; N]) -> Result<Vec<[Option<f64>; N]>> {
    let rows = text::read(path, LIMIT_MB).and_then(|text| parse(&text, names));
    rows.map_err(|error| {
        anyhow!("cannot read {}: {error:#}; restore it, or leave that run out", path.display())
    })
}

/// Gives the names of a log's columns in lower case, or none if the log cannot be read.
pub fn columns(path: &Path) -> Vec<String> {
    let header = text::read(path, LIMIT_MB).and_then(|text| for_each_row(&text, [], |_, _| {}));
    header.unwrap_or_default().iter().map(str::to_lowercase).collect()
}

fn parse<const N: usize>(text: &str, names: [&str; N]) -> Result<Vec<[Option<f64>; N]>> {
    let mut rows = Vec::new();
    for_each_row(text, names, |row, _| rows.push(row))?;
    rows.sort_by(|a, b| a[0].partial_cmp(&b[0]).expect("finite numbers"));
    Ok(rows)
}

/// Visits each row with the numbers in its named columns, and gives the header.
fn for_each_row<const N: usize>(
    text: &str,
    names: [&str; N],
    mut take: impl FnMut([Option<f64>; N], &StringRecord),
) -> Result<StringRecord> {
    // A power loss can leave zeros in place of the last rows, and a kill half of a header.
    let text = text.split("\0\0").next().unwrap_or_default();
    if text.trim().is_empty() || !text.contains(['\n', '\r']) {
        return Ok(StringRecord::new());
    }
    let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(text.as_bytes());
    let mut header = reader.headers()?.clone();
    header.trim();
    let mut columns = [None; N];
    for (column, name) in columns.iter_mut().zip(names) {
        *column = header.iter().position(|known| known.eq_ignore_ascii_case(name));
        ensure!(
            column.is_some() || LATER_COLUMNS.contains(&name),
            "its first line has no {name} between commas"
        );
    }

    let mut record = StringRecord::new();
    while reader.read_record(&mut record)? {
        let line = record.position().map_or(0, |position| position.record() + 1);
        let is_unended =
            || reader.position().byte() == text.len() as u64 && !text.ends_with(['\n', '\r']);
        if record.iter().all(|cell| cell.trim().is_empty()) {
            continue;
        } else if record.len() < header.len() && is_unended() {
            // The run has yet to write the rest of this row.
            break;
        } else if record.len() != header.len() {
            bail!("line {line} has {} cells, not {}", record.len(), header.len());
        }
        let mut row = [None; N];
        for ((value, column), name) in row.iter_mut().zip(columns).zip(names) {
            let cell = column.map_or("", |at| record[at].trim());
            *value = cell.parse().ok().filter(|number: &f64| number.abs() <= LARGEST_NUMBER);
            if value.is_none() && (!cell.is_empty() || name == names[0]) {
                let start: String = cell.chars().take(40).collect();
                bail!("line {line} has {start:?} for {name}, not a number");
            }
        }
        take(row, &record);
    }
    Ok(header)
}

#[cfg(test)]
mod tests {
    use super::*;
    use paac_testing::fuzz;

    const LOG: &str = "steps,score,length\n20,,7\n40,-2.5,8\n";
    const NAMES: [&str; 2] = ["steps", "score"];

    #[test]
    fn a_log_that_was_saved_by_hand_or_is_still_growing_reads_as_a_clean_one() {
        for log in [
            LOG,
            "Steps, SCORE ,length\r\n\r\n20,,7\r\n,,\r\n40, -2.5,8",
            "steps,score,length\r40,-2.5,8\r20,,7\r",
            "length,score,steps\n7,,20\n8,\"-2.5\",4e1\n",
            "steps,score,length\n20,,7\n40,-2.5,8\n60,1",
            "steps,score,length\n20,,7\n40,-2.5,8\n\0\0\0,3,9\n",
        ] {
            let rows = parse(log, NAMES).unwrap();
            assert_eq!(rows, [[Some(20.0), None], [Some(40.0), Some(-2.5)]], "{log:?}");
        }
    }

    #[test]
    fn a_damaged_log_is_refused_with_the_place() {
        for (log, saying) in [
            ("steps;score\n20;1\n", "no steps between commas"),
            ("steps,score,length\n20,1\n40,2,3\n", "line 2 has 2 cells, not 3"),
            ("steps,score,length\n20,1,5,3\n", "line 2 has 4 cells, not 3"),
            ("steps,score\n20,1\n40,NaN\n", "line 3 has \"NaN\" for score"),
            ("steps,score\n,1\n", "line 2 has \"\" for steps"),
        ] {
            let error = parse(log, NAMES).unwrap_err().to_string();
            assert!(error.contains(saying), "{error}");
        }
    }

    #[test]
    fn fuzzed_run_logs_give_finite_numbers_or_an_error() {
        fuzz::damage(&[LOG], 3000, |bytes| {
            let rows = parse(&String::from_utf8_lossy(bytes), NAMES).unwrap_or_default();
            assert!(rows.iter().all(|row| row[0].is_some()));
            assert!(rows.iter().flatten().flatten().all(|number| number.is_finite()));
        });
    }
}
