//! TensorBoard's event file, made from the rows of the CSV logs.
//!
//! Each start of a run writes a new one from the beginning and empties the old, so that no reader
//! sees a step twice. A TensorBoard that is already open takes the new file for a restart, but would
//! stall if the old one were gone.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use prost::Message;

const PREFIX: &str = "events.out.tfevents.";
const SUFFIX: &str = ".paac";
const SESSION_START: i32 = 1;

/// The columns that have PAAC.pytorch's names in TensorBoard. The others keep their own.
const TAGS: [(&str, &str); 6] = [
    ("policy_loss", "loss_p"),
    ("value_loss", "loss_v"),
    ("score_mean", "score_avg"),
    ("clipped_score_mean", "norm_score_avg"),
    ("clipped_score_min", "norm_score_min"),
    ("clipped_score_max", "norm_score_max"),
];

#[derive(Message)]
struct Event {
    #[prost(double, tag = 1)]
    wall_time: f64,
    #[prost(uint64, tag = 2)]
    step: u64,
    #[prost(string, optional, tag = 3)]
    file_version: Option<String>,
    #[prost(message, tag = 5)]
    summary: Option<Summary>,
    #[prost(message, tag = 7)]
    session_log: Option<SessionLog>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = 1)]
    scalars: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = 1)]
    tag: String,
    #[prost(float, optional, tag = 2)]
    value: Option<f32>,
}

#[derive(Message)]
struct SessionLog {
    #[prost(int32, tag = 1)]
    status: i32,
}

pub struct Events {
    file: BufWriter<File>,
    /// The time at which the run would have begun had it never stopped. Counting from it keeps
    /// pauses out of TensorBoard's curves.
    origin: f64,
}

impl Events {
    pub fn start(folder: &Path, seconds_so_far: f64) -> io::Result<Self> {
        for entry in fs::read_dir(folder)?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(PREFIX) && name.ends_with(SUFFIX) {
                File::create(entry.path())?;
            }
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let file = BufWriter::new(File::create(folder.join(format!("{PREFIX}{now:.6}{SUFFIX}")))?);
        let mut events = Self { file, origin: now - seconds_so_far };
        let opening = || Event { wall_time: now - seconds_so_far, ..Event::default() };
        events.write(Event { file_version: Some("brain.Event:2".into()), ..opening() })?;
        events.write(Event {
            session_log: Some(SessionLog { status: SESSION_START }),
            ..opening()
        })?;
        Ok(events)
    }

    /// Takes each column's name and cell, and gives the row's steps.
    pub fn add_row<'a>(
        &mut self,
        cells: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> io::Result<Option<u64>> {
        let (mut steps, mut wall_time, mut scalars) = (None, self.origin, Vec::new());
        for (column, cell) in cells {
            // A spreadsheet may have saved the log with other capitals, spaces or decimal points.
            let column = &*column.to_lowercase();
            match (column, cell.trim().parse::<f64>()) {
                ("steps", number) => steps = number.ok().map(|steps| steps as u64),
                ("seconds", Ok(seconds)) => wall_time += seconds,
                ("updates", _) | (_, Err(_)) => {}
                (_, Ok(value)) => {
                    let renamed = TAGS.iter().find(|(known, _)| *known == column);
                    let tag = renamed.map_or(column, |(_, tag)| tag).into();
                    scalars.push(Scalar { tag, value: Some(value as f32) });
                }
            }
        }
        if let Some(step) = steps {
            let summary = Some(Summary { scalars });
            self.write(Event { wall_time, step, summary, ..Event::default() })?;
        }
        Ok(steps)
    }

    /// A TFRecord is a length and then the data, each followed by its masked checksum.
    fn write(&mut self, event: Event) -> io::Result<()> {
        let data = event.encode_to_vec();
        for part in [&(data.len() as u64).to_le_bytes()[..], &data] {
            let checksum = crc32c::crc32c(part).rotate_right(15).wrapping_add(0xA282_EAD8);
            self.file.write_all(part)?;
            self.file.write_all(&checksum.to_le_bytes())?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_the_record_that_tensorboards_own_writer_makes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut events = Events { file: BufWriter::new(file.reopen().unwrap()), origin: 1000.0 };
        let columns = "steps,updates,seconds,score_mean,policy_loss,entropy".split(',');
        events.add_row(columns.zip("160,1,2.50,,0,1.5".split(','))).unwrap();
        events.flush().unwrap();
        let hex: String =
            fs::read(&file).unwrap().iter().map(|byte| format!("{byte:02x}")).collect();
        let expected = "2d000000000000003c418afb090000000000548f4010a0012a1f0a0d0a066c6f73735f70\
            15000000000a0e0a07656e74726f7079150000c03fd69a3acf";
        assert_eq!(hex, expected);
    }
}
