//! One episode as Arrow files, written while it is played.
//!
//! The columns are Minari's. A row is an observation, and what was done on seeing it; the last row
//! holds only the final observation.

use std::fs::File;
use std::io::BufWriter;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::{ArrayRef, BooleanArray, FixedSizeListArray, RecordBatch, StructArray};
use arrow_array::{Float32Array, Float64Array, Int8Array, Int64Array, UInt8Array};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions};
use arrow_schema::Field;
use paac_env::{ActionSpace, Element, EnvAction, Outcome, Shape};

use super::frame_recorder::FrameRecorder;

/// Rows are written once their observations take this much, which bounds the memory.
const BATCH_BYTES: usize = 128 << 10;
/// A file's index stays in memory until the file ends, so a long episode has several.
const BATCHES_PER_FILE: usize = 64;

#[derive(Clone)]
pub struct RowShape {
    pub observation: Shape,
    pub actions: ActionSpace,
    /// Whether the environment takes real numbers as float64, and not as float32 or less.
    pub has_float64_actions: bool,
    /// The most frames that a step can have. A control task has none.
    pub frames: usize,
}

pub struct Trajectory {
    pub folder: PathBuf,
    file: FileWriter<BufWriter<File>>,
    batches_written: usize,
    shape: RowShape,
    recorder: FrameRecorder,
    unwritten: Rows,
    latest: Pending,
    /// The actions of the frames between the console's reset and the first observation.
    pub start_actions: Vec<i8>,
    pub steps: u64,
}

/// An observation that has had no action yet.
#[derive(Default)]
struct Pending {
    observation: Vec<u8>,
    /// The actions of the frames that led to the observation.
    executed: Vec<i8>,
}

#[derive(Default)]
struct Rows {
    observations: Vec<u8>,
    actions: Vec<f64>,
    outcomes: Vec<Outcome>,
    executed_actions: Vec<i8>,
}

impl Trajectory {
    pub fn create(folder: &Path, shape: RowShape, recorder: FrameRecorder) -> Result<Self> {
        Ok(Self {
            folder: folder.into(),
            file: create_part(folder, 0, &shape)?,
            batches_written: 0,
            shape,
            recorder,
            unwritten: Rows::default(),
            latest: Default::default(),
            start_actions: Vec::new(),
            steps: 0,
        })
    }

    pub fn start(&mut self, observation: Vec<u8>) {
        (self.latest.observation, self.start_actions) = (observation, self.executed_actions());
    }

    /// `next` is the observation that the step led to.
    pub fn add_step(&mut self, action: &EnvAction, outcome: Outcome, next: Vec<u8>) -> Result<()> {
        self.add_row(self.shape.actions.numbers(action), outcome);
        self.latest = Pending { observation: next, executed: self.executed_actions() };
        self.steps += 1;
        self.write_if_due(outcome.ends_episode()).with_context(|| {
            format!(
                "cannot write {} (make room, and record under a new name)",
                self.folder.display()
            )
        })
    }

    fn write_if_due(&mut self, has_ended: bool) -> Result<()> {
        if has_ended {
            self.add_row(vec![0.0; self.shape.actions.dimensions()], Outcome::default());
        }
        if !has_ended && self.unwritten.observations.len() < BATCH_BYTES {
            return Ok(());
        }
        self.file.write(&mem::take(&mut self.unwritten).into_batch(&self.shape)?)?;
        self.batches_written += 1;
        if has_ended {
            self.file.finish()?;
        } else if self.batches_written.is_multiple_of(BATCHES_PER_FILE) {
            self.file.finish()?;
            let part = self.batches_written / BATCHES_PER_FILE;
            self.file = create_part(&self.folder, part, &self.shape)?;
        }
        Ok(())
    }

    fn add_row(&mut self, action: Vec<f64>, outcome: Outcome) {
        let (rows, Pending { observation, mut executed }) =
            (&mut self.unwritten, mem::take(&mut self.latest));
        assert!(executed.len() <= self.shape.frames, "a step has too many frames");
        executed.resize(self.shape.frames, -1);
        rows.observations.extend(observation);
        rows.executed_actions.extend(executed);
        rows.actions.extend(action);
        rows.outcomes.push(outcome);
    }

    fn executed_actions(&self) -> Vec<i8> {
        self.recorder.take_actions().into_iter().map(|action| action.code() as i8).collect()
    }
}

impl Rows {
    fn into_batch(self, shape: &RowShape) -> Result<RecordBatch> {
        let &RowShape { observation, ref actions, has_float64_actions, frames } = shape;
        let choices =
            || Arc::new(Int64Array::from_iter_values(self.actions.iter().map(|&it| it as i64)));
        let reals =
            || Arc::new(Float32Array::from_iter_values(self.actions.iter().map(|&it| it as f32)));
        let actions: ArrayRef = match actions {
            ActionSpace::Discrete { .. } => choices(),
            ActionSpace::MultiDiscrete { .. } => lists(choices(), actions.dimensions())?,
            ActionSpace::Box { .. } if has_float64_actions => {
                lists(Arc::new(Float64Array::from(self.actions)), actions.dimensions())?
            }
            ActionSpace::Box { .. } => lists(reals(), actions.dimensions())?,
        };
        let numbers: ArrayRef = match observation.element {
            Element::Byte => Arc::new(UInt8Array::from(self.observations)),
            Element::Float => Arc::new(Float32Array::from(
                bytemuck::pod_collect_to_vec::<u8, f32>(&self.observations),
            )),
        };
        let flags = |of: fn(&Outcome) -> bool| -> ArrayRef {
            Arc::new(BooleanArray::from(Vec::from_iter(self.outcomes.iter().map(of))))
        };
        let rewards = Float64Array::from_iter_values(self.outcomes.iter().map(|it| it.reward));
        let size = observation.stack * observation.height * observation.width;
        let mut columns: Vec<(&str, ArrayRef)> = vec![
            ("observations", lists(numbers, size)?),
            ("actions", actions),
            ("rewards", Arc::new(rewards)),
            ("terminations", flags(|outcome| outcome.game_over)),
            ("truncations", flags(Outcome::cut_short)),
        ];
        if frames > 0 {
            let executed = lists(Arc::new(Int8Array::from(self.executed_actions)), frames)?;
            let infos = StructArray::try_from(vec![("executed_actions", executed)])?;
            columns.push(("infos", Arc::new(infos)));
        }
        Ok(RecordBatch::try_from_iter(columns)?)
    }
}

/// Minari reads an episode's files in the order of their names.
fn create_part(
    folder: &Path,
    part: usize,
    shape: &RowShape,
) -> Result<FileWriter<BufWriter<File>>> {
    let schema = Rows::default().into_batch(shape)?.schema();
    let options =
        IpcWriteOptions::default().try_with_compression(Some(CompressionType::LZ4_FRAME))?;
    let file = File::create_new(folder.join(format!("part-{part:07}.arrow")))?;
    Ok(FileWriter::try_new_with_options(BufWriter::new(file), &schema, options)?)
}

/// `numbers` cut into rows of `size`.
fn lists(numbers: ArrayRef, size: usize) -> Result<ArrayRef> {
    let field = Arc::new(Field::new_list_field(numbers.data_type().clone(), true));
    Ok(Arc::new(FixedSizeListArray::try_new(field, size as i32, numbers, None)?))
}
