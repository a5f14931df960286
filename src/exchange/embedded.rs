//! An agent inside another program: the Python package's `paac.load`.

use std::rc::Rc;

use anyhow::{Result, ensure};
use paac_env::{FrameStore, Shape};
use paac_nn::{Arrays, HiddenState, Pass};
use paac_pool::Workers;

use super::Export;
use super::export::exact_compute;
use crate::algo::parts::observations;
use crate::checkpoint::Checkpoint;
use crate::eval::Agent;

pub struct EmbeddedAgent {
    agent: Agent,
    hidden: HiddenState,
    rows: usize,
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
    pub fn of(checkpoint: &Checkpoint) -> Result<Self> {
        let (experiment, Export { weights, metadata, .. }) =
            (&checkpoint.config.experiment, Export::of(checkpoint)?);
        let agent =
            Agent::load(checkpoint, exact_compute(experiment)?, &Rc::new(Workers::new(1)?))?;
        let (hidden, shape) = (HiddenState::default(), experiment.shape());
        Ok(Self { agent, hidden, rows: 0, shape, weights, metadata })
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
