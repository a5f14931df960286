//! What a [`crate::Network`] asks of a back end.

use std::any::Any;

use crate::hidden::Unrolling;
use crate::optimizer::OptimizerStep;
use crate::{Buffer, InputNormalization, Observations, Outputs, Pass};

/// What a forward pass gives.
pub(crate) struct PassOutputs {
    pub outputs: Outputs,
    /// Each row's hidden state after its step. It is empty without an LSTM.
    pub states: Vec<f32>,
}

/// One network's buffers and passes on a back end.
///
/// Outputs here are those of the policy and value layers, before any readout. Flat buffers are in
/// PyTorch's order. The network calls [`Self::clear`] whenever the weights, the input normalisation
/// or the rollout change, so an engine only has to notice stale frames.
pub(crate) trait Engine: Any {
    fn forward(
        &mut self,
        observations: Observations,
        unrolling: &Unrolling,
        pass: Pass,
    ) -> PassOutputs;

    /// Sets the gradient from that of all recorded rows, which `unrolling` links. They stay recorded.
    fn backward(&mut self, gradient: &Outputs, unrolling: &Unrolling);

    /// The derivative of the recorded rows' outputs as the weights move in a flat `direction`.
    fn jacobian_vector_product(&mut self, direction: &[f32], unrolling: &Unrolling) -> Outputs;

    /// Discards the recorded passes, and all that was computed from the weights.
    fn clear(&mut self);

    /// Zeroes the gradient of a layer, by its index in [`crate::NetworkSpec::layers`].
    fn zero_gradient(&mut self, layer: usize);

    fn squared_gradient_norm(&mut self) -> f64;

    fn step(&mut self, step: OptimizerStep);

    /// For each linear map in turn, `G' g` and then `g' g`: see [`crate::centering`].
    fn products_with_bias_gradients(&self) -> Vec<f32>;

    /// `G -= g m'` for each linear map. Here and below, `means` has each one's `m` in turn.
    fn center_gradients(&mut self, means: &[f32]);

    /// `b += sign W m` for each linear map.
    fn shift_biases(&mut self, means: &[f32], sign: f32);

    /// `G' G` for the matrix of a layer that Muon trains: see [`crate::whitening`].
    fn gradient_gram(&self, layer: usize) -> Vec<f32>;

    /// Sets the `P` of Muon's later steps on that layer.
    fn set_whitener(&mut self, layer: usize, whitener: &[f32]);

    fn normalize_inputs(&mut self, normalization: InputNormalization);

    fn read(&self, buffer: Buffer) -> Vec<f32>;

    fn write(&mut self, buffer: Buffer, flat: &[f32]);

    /// Lends the gradient in the engine's own order.
    fn edit_gradient(&mut self, edit: &mut dyn FnMut(&mut [f32]));

    /// `source` is an engine of the same type.
    fn polyak_update(&mut self, source: &dyn Any, share: f32);
}
