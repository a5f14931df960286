//! Forward and backward passes.

use anyhow::Result;

use super::recording::{Forward, Recording};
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
        let (recording, forward) = self.begin_pass(observations, pass);
        let outputs = recording.step(forward, (observations.rows, observations.len()), hidden);
        outputs.inspect_err(|_| self.discard_passes())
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
        let (recording, forward) = self.begin_pass(observations, pass);
        Ok(recording.run(forward, unrolling).inspect_err(|_| self.discard_passes())?.outputs)
    }

    fn begin_pass<'a>(
        &'a mut self,
        observations: Observations<'a>,
        pass: Pass,
    ) -> (&'a mut Recording, Forward<'a, impl FnOnce(&Unrolling) -> PassOutputs>) {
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
        let (value_scale, Self { spec, engine, recording, .. }) = (self.value_scale(), self);
        let engine = move |unrolling: &Unrolling| engine.forward(observations, unrolling, pass);
        (recording, Forward { spec, value_scale, pass, engine })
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
        assert!(self.recording.rows() > 0, "no pass is recorded for these weights");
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
        assert!(self.recording.rows() > 0, "no pass is recorded for these weights");
        assert_eq!(direction.len(), self.weight_count(), "the length of a direction");
        let heads = self.engine.jacobian_vector_product(direction, &self.recording.unrolling);
        // Every readout's logits are linear in the heads' outputs.
        self.spec.readout.forward(heads, ValueScale { mean: 0.0, ..self.value_scale() }).logits
    }

    pub(super) fn discard_passes(&mut self) {
        self.recording = Recording::default();
        self.engine.clear();
    }
}
