//! An agent inside another program: the Python package's `paac.load`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use paac_env::{FrameStore, Shape};
use paac_nn::{Array, Arrays, HiddenState, Pass};

use super::Export;
use super::export::exact_agent;
use super::weights::with_weights;
use crate::algo::parts::observations;
use crate::checkpoint::Checkpoint;
use crate::eval::Agent;
use crate::files;
use crate::run_folder::table::Table;
use crate::run_folder::{METRICS, RunFolder};

pub struct EmbeddedAgent {
    agent: Agent,
    hidden: HiddenState,
    rows: usize,
    /// The checkpoint as it was read, without what only training needs. Its file may have moved on.
    pub checkpoint: Checkpoint,
    pub shape: Shape,
    /// The weights and the metadata are as `paac export` writes them. Each value of the metadata is JSON.
    pub weights: Arrays,
    pub metadata: Vec<(String, String)>,
}

/// What an agent says of a batch of observations.
pub struct Inference {
    /// `[rows, actions]`.
    pub logits: Vec<f32>,
    /// A value for each row, if the agent has any.
    pub values: Option<Vec<f32>>,
}

// SAFETY: the native back end is tied to no thread, and every copy of its `Rc` lies within `agent`.
unsafe impl Send for EmbeddedAgent {}

impl EmbeddedAgent {
    pub fn of(mut checkpoint: Checkpoint) -> Result<Self> {
        let Export { weights, metadata, .. } = Export::of(&checkpoint)?;
        let (agent, shape) = (exact_agent(&checkpoint)?, checkpoint.config.experiment.shape());
        // The program may change its working folder.
        checkpoint.config.run.checkpoint = files::absolute(&checkpoint.config.run.checkpoint);
        let progress = checkpoint.progress.take();
        let checkpoint = Checkpoint { progress, ..checkpoint.into_agent() };
        Ok(Self {
            agent,
            hidden: HiddenState::default(),
            rows: 0,
            checkpoint,
            shape,
            weights,
            metadata,
        })
    }

    /// Makes the agent again from the bytes of its [`Self::checkpoint`], and its [`Self::file`].
    pub fn from_bytes(bytes: &[u8], file: PathBuf) -> Result<Self> {
        let mut checkpoint = Checkpoint::parse(bytes)?;
        checkpoint.config.run.checkpoint = file;
        Self::of(checkpoint)
    }

    /// A new agent, with no run. `numbers` has each tensor of [`Self::weights`], in the same order.
    pub fn with_weights(&self, numbers: Vec<Vec<f32>>) -> Result<Self> {
        let mut weights = Arrays::default();
        for ((name, old), numbers) in self.weights.0.iter().zip(numbers) {
            let count: usize = old.shape().iter().product();
            ensure!(numbers.len() == count, "{name} must have the shape {:?}", old.shape());
            weights.add(name, Array::from_floats(old.shape(), numbers));
        }
        Self::of(with_weights(&self.checkpoint, &weights)?)
    }

    pub fn file(&self) -> &Path {
        &self.checkpoint.config.run.checkpoint
    }

    /// Finds the folder of its run, wherever that is now.
    pub fn folder(&self) -> Option<PathBuf> {
        RunFolder::of(self.file(), &self.checkpoint).map(|folder| files::absolute(&folder.path))
    }

    /// The lines of its run's metrics, up to these weights. The first one names the columns.
    pub fn history(&self) -> Result<Option<Vec<Vec<String>>>> {
        let Some((folder, progress)) = self.folder().zip(self.checkpoint.progress.as_ref()) else {
            return Ok(None);
        };
        let lines = |Table { header, rows }| {
            let records = [header].into_iter().chain(rows.into_iter().map(|row| row.cells));
            records.map(|record| record.iter().map(String::from).collect()).collect()
        };
        Ok(Table::read(&folder.join(METRICS), progress.steps)?.map(lines))
    }

    /// Runs the agent on a batch of observations.
    ///
    /// An LSTM's state starts from zero in the rows of `episode_starts`, and in all rows when their
    /// number changes.
    pub fn infer(&mut self, observations: Vec<u8>, episode_starts: &[bool]) -> Result<Inference> {
        let rows = episode_starts.len();
        let length = rows * self.shape.observation_bytes();
        ensure!(rows > 0 && observations.len() == length, "give one or more whole observations");
        if rows != self.rows {
            (self.rows, self.hidden) = (rows, self.agent.network.initial_hidden_state(rows));
        }
        (0..rows).filter(|&row| episode_starts[row]).for_each(|row| self.hidden.reset(row));
        let (frames, stacks) = FrameStore::from_observations(self.shape, observations);
        let observations = observations::of_sample(&frames, &stacks);
        let outputs =
            self.agent.network.forward(observations, &mut self.hidden, Pass::Inference)?;
        let values = self.agent.values(observations, &outputs)?;
        Ok(Inference { logits: outputs.logits, values })
    }
}
