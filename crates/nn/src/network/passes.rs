//! Forward and backward passes.

use anyhow::{Result, bail};

use super::{Buffer, Network};
use crate::engine::PassOutputs;
use crate::hidden::{STATE_WIDTH, Unrolling};
use crate::{HiddenState, Observations, Outputs, Rows, ValueScale};

/// Whether the caller will learn from a forward pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Inference,
    /// The pass is recorded after any earlier ones, for [`Network::backward`].
    Training,
}

/// The training passes since the last backward pass, row after row.
#[derive(Default)]
pub(super) struct Recording {
    /// The outputs of the policy and value layers, before the readout.
    heads: Outputs,
    unrolling: Unrolling,
    /// For each environment, its last row, if its last step was recorded.
    last_rows: Vec<Option<usize>>,
    /// Whether a backward pass has used these rows, so that the next training pass replaces them.
    is_retained: bool,
}

impl Network {
    /// Zero hidden states for some environments, or an empty one if there is no LSTM.
    pub fn initial_hidden_state(&self, environments: usize) -> HiddenState {
        HiddenState::zeros(if self.spec.lstm { environments } else { 0 })
    }

    /// Runs one step for each row. An output that is not finite is an error.
    ///
    /// With an LSTM, a step of the environments `first..` reads and advances those same environments
    /// in `hidden`, and a sample does that from 0 on. Gradients flow back through the recorded steps
    /// of each environment, as far as a [`HiddenState::reset`].
    pub fn forward(
        &mut self,
        observations: Observations,
        hidden: &mut HiddenState,
        pass: Pass,
    ) -> Result<Outputs> {
        self.begin_pass(observations, pass);
        if !self.spec.lstm {
            return Ok(self.run(observations, Unrolling::default(), pass)?.outputs);
        }
        let first = if let Rows::Step { first, .. } = observations.rows { first } else { 0 };
        let (end, first_row) = (first + observations.len(), self.recorded_rows());
        assert!(end <= hidden.continues.len(), "an LSTM needs a hidden state for each row");
        let states = &mut hidden.states[first * STATE_WIDTH..end * STATE_WIDTH];
        let unrolling = Unrolling { previous: vec![None; end - first], initial: states.into() };
        let PassOutputs { outputs, states: next_states } =
            self.run(observations, unrolling, pass)?;
        states.copy_from_slice(&next_states);

        let is_recorded_step = pass == Pass::Training && observations.rows != Rows::Sample;
        if is_recorded_step {
            let Recording { last_rows, unrolling, .. } = &mut self.recording;
            last_rows.resize(last_rows.len().max(end), None);
            for (environment, row) in (first..end).zip(first_row..) {
                let last = last_rows[environment].replace(row);
                unrolling.previous[row] = last.filter(|_| hidden.continues[environment]);
            }
        }
        hidden.continues[first..end].fill(is_recorded_step);
        Ok(outputs)
    }

    /// [`Self::forward`] for a network without an LSTM.
    pub fn forward_stateless(&mut self, observations: Observations, pass: Pass) -> Result<Outputs> {
        self.forward(observations, &mut HiddenState::default(), pass)
    }

    /// Runs a sample of whole sequences of equal length, one after another, each in order of time.
    ///
    /// `initial` holds one state a sequence. `episode_ends` says for each row whether its step ended
    /// an episode, so that the next row starts from zero. Without an LSTM both are ignored, and the
    /// rows may be any minibatch.
    pub fn forward_sequences(
        &mut self,
        observations: Observations,
        initial: &HiddenState,
        episode_ends: &[bool],
        pass: Pass,
    ) -> Result<Outputs> {
        self.begin_pass(observations, pass);
        let mut unrolling = Unrolling::default();
        if self.spec.lstm {
            let (rows, sequences) = (observations.len(), initial.continues.len());
            assert!(rows.is_multiple_of(sequences), "{rows} rows are not {sequences} sequences");
            assert_eq!(episode_ends.len(), rows, "the number of episode ends");
            let length = rows / sequences;
            let previous = |row: usize| {
                (!row.is_multiple_of(length) && !episode_ends[row - 1]).then(|| row - 1)
            };
            unrolling.previous = (0..rows).map(previous).collect();
            unrolling.initial = vec![0.0; rows * STATE_WIDTH];
            for (sequence, states) in unrolling.initial.chunks_mut(length * STATE_WIDTH).enumerate()
            {
                states[..STATE_WIDTH].copy_from_slice(initial.state(sequence));
            }
        }
        Ok(self.run(observations, unrolling, pass)?.outputs)
    }

    fn begin_pass(&mut self, observations: Observations, pass: Pass) {
        let Observations { shape, frames, stamps, stacks, rows } = observations;
        assert_eq!(shape, self.spec.input, "the shape of the observations");
        assert!(!stacks.is_empty() && stacks.len().is_multiple_of(shape.stack), "whole stacks");
        assert_eq!(frames.len(), stamps.len() * shape.frame_bytes(), "one stamp a frame");
        if let Rows::Step { rollout, .. } = rows
            && self.rollout.replace(rollout) != Some(rollout)
        {
            self.discard_passes();
        }
        if pass == Pass::Training {
            self.expect_buffer(Buffer::Gradient);
            if self.recording.is_retained {
                self.discard_passes();
            }
        }
    }

    fn run(
        &mut self,
        observations: Observations,
        unrolling: Unrolling,
        pass: Pass,
    ) -> Result<PassOutputs> {
        let PassOutputs { outputs: heads, states } =
            self.engine.forward(observations, &unrolling, pass);
        if pass == Pass::Training {
            let (first_row, recorded) = (self.recorded_rows(), &mut self.recording.unrolling);
            let previous = unrolling.previous.iter().map(|row| row.map(|row| first_row + row));
            recorded.previous.extend(previous);
            recorded.initial.extend(unrolling.initial);
            self.recording.heads.append(&heads);
        }
        let outputs = self.spec.readout.for_playing(heads, self.spec.actions, self.value_scale());
        if !outputs.logits.iter().chain(&outputs.values).all(|x| x.is_finite()) {
            self.discard_passes();
            bail!("the network's output is not finite");
        }
        Ok(PassOutputs { outputs, states })
    }

    /// The outputs of all recorded rows in their order, under the return statistics of now. Under
    /// [`crate::Readout::Histograms`], their logits are the policy layer's own.
    pub fn recorded_outputs(&self) -> Outputs {
        self.spec.readout.forward(self.recording.heads.clone(), self.value_scale())
    }

    /// Sets the gradient of the weights from that of [`Self::recorded_outputs`], and discards the
    /// recorded passes. Their frames need not be in the store any more.
    pub fn backward(&mut self, gradient: &Outputs) {
        self.backward_retaining(gradient);
        self.discard_passes();
    }

    /// As [`Self::backward`], but the passes stay recorded until the next training pass, so that
    /// many Fisher-vector products can share one forward pass.
    pub fn backward_retaining(&mut self, gradient: &Outputs) {
        let Recording { heads, unrolling, .. } = &self.recording;
        assert!(self.recorded_rows() > 0, "no pass is recorded for these weights");
        let sizes = |outputs: &Outputs| (outputs.logits.len(), outputs.values.len());
        assert_eq!(gradient.values.len(), heads.values.len(), "a gradient for each recorded row");
        let gradient = self.spec.readout.backward(heads, gradient, self.value_scale());
        assert_eq!(sizes(&gradient), sizes(heads), "a gradient for each recorded output");
        self.engine.backward(&gradient, unrolling);
        self.frozen_layers.iter().for_each(|&layer| self.engine.zero_gradient(layer));
        self.recording.is_retained = true;
    }

    /// The derivative of the recorded rows' logits, `[rows, actions]`, as the weights move in a flat
    /// `direction`. The passes stay recorded.
    pub fn jacobian_vector_product(&mut self, direction: &[f32]) -> Vec<f32> {
        assert!(self.recorded_rows() > 0, "no pass is recorded for these weights");
        assert_eq!(direction.len(), self.weight_count(), "the length of a direction");
        let heads = self.engine.jacobian_vector_product(direction, &self.recording.unrolling);
        // Every readout's logits are linear in the heads' outputs.
        self.spec.readout.forward(heads, ValueScale { mean: 0.0, ..self.value_scale() }).logits
    }

    fn recorded_rows(&self) -> usize {
        self.recording.heads.values.len()
    }

    pub(super) fn discard_passes(&mut self) {
        self.recording = Recording::default();
        self.engine.clear();
    }
}
