//! [`Network`], which does for every back end all that needs no kernel.
//!
//! This file builds it and trains its weights, `passes.rs` runs it, `groups.rs` lends it to
//! several threads, `replicas.rs` copies it, and `saving.rs` stores it.

mod groups;
mod passes;
mod recording;
mod replicas;
mod saving;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use paac_pool::Workers;
use rand::Rng;

pub use groups::NetworkGroup;
pub use passes::Pass;
pub use replicas::MemberRecipe;

use crate::centering::Centering;
use crate::compute::Arithmetic;
use crate::cpu::{CpuEngine, Gemm};
use crate::engine::Engine;
use crate::histogram::Histograms;
use crate::optimizer::OptimizerStep;
use crate::statistics::RunningMoments;
use crate::whitening::Whitening;
use crate::{
    Compute, Element, InputNormalization, LayerRole, LayerSpec, Moments, NetworkSpec, Optimizer,
    Readout, ValueScale, WeightInit,
};
use recording::Recording;

/// A torso, an LSTM if the spec asks for one, and policy and value heads, with their optimiser.
///
/// Misuse, such as a training pass of a play-only network or a buffer of the wrong length, panics.
pub struct Network {
    spec: NetworkSpec,
    layers: Vec<LayerSpec>,
    compute: Compute,
    workers: Rc<Workers>,
    engine: Box<dyn Engine>,
    /// This is `None` in a play-only network.
    optimizer: Option<Optimizer>,
    optimizer_steps: u64,
    centering: Option<Centering>,
    whitening: Option<Whitening>,
    frozen_layers: Vec<usize>,
    observation_statistics: Option<RunningMoments>,
    return_statistics: Option<RunningMoments>,
    /// The id of the rollout that the last step belonged to.
    rollout: Option<u64>,
    recording: Recording,
}

/// The flat buffers, each with one number a weight. A play-only network has only the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Buffer {
    Weights,
    Gradient,
    /// Adam's or Muon's running mean of the gradient.
    Mean,
    /// The optimiser's running mean of the gradient's square.
    MeanSquare,
}

impl Buffer {
    pub(crate) const ALL: [Self; 4] = [Self::Weights, Self::Gradient, Self::Mean, Self::MeanSquare];
}

impl Network {
    /// A trainable network. Its weights are zero until they are initialised or restored.
    pub fn new(spec: NetworkSpec, compute: Compute, workers: &Rc<Workers>) -> Self {
        Self::build(spec, Some(spec.optimizer), compute, workers)
    }

    /// A network with no gradient or optimiser buffers.
    pub fn play_only(spec: NetworkSpec, compute: Compute, workers: &Rc<Workers>) -> Self {
        Self::build(spec, None, compute, workers)
    }

    fn build(
        spec: NetworkSpec,
        optimizer: Option<Optimizer>,
        compute: Compute,
        workers: &Rc<Workers>,
    ) -> Self {
        let engine: Box<dyn Engine> = match compute.level {
            Some(level) => {
                let gemm = Gemm { level, is_int16: compute.arithmetic == Arithmetic::Int16 };
                Box::new(CpuEngine::new(&spec, optimizer, gemm, workers.clone()))
            }
            #[cfg(feature = "torch")]
            None => Box::new(crate::torch::TorchEngine::new(&spec, optimizer, compute)),
            #[cfg(not(feature = "torch"))]
            None => unreachable!("Compute::choose refuses libtorch in this build"),
        };
        let frame = [spec.input.height, spec.input.width];
        let has_any_unit = spec.scale_free && spec.input.element == Element::Float;
        let (layers, is_centered) = (spec.layers(), optimizer.is_some() && spec.center_activations);
        let is_whitened = matches!(optimizer, Some(Optimizer::Muon { .. })) && spec.whiten_patches;
        let mut network = Self {
            spec,
            centering: is_centered.then(|| Centering::new(&layers)),
            whitening: is_whitened.then(|| Whitening::new(&layers)),
            layers,
            compute,
            workers: workers.clone(),
            engine,
            optimizer,
            optimizer_steps: 0,
            frozen_layers: Vec::new(),
            observation_statistics: spec
                .normalize_inputs
                .then(|| RunningMoments::new("input", &frame, has_any_unit)),
            return_statistics: spec
                .normalize_values
                .then(|| RunningMoments::new("returns", &[1], spec.scale_free)),
            rollout: None,
            recording: Recording::default(),
        };
        network.renew_input_normalization();
        network
    }

    pub fn spec(&self) -> &NetworkSpec {
        &self.spec
    }

    /// The list that [`NetworkSpec::layers`] gives.
    pub fn layers(&self) -> &[LayerSpec] {
        &self.layers
    }

    pub fn compute(&self) -> Compute {
        self.compute
    }

    pub fn workers(&self) -> &Rc<Workers> {
        &self.workers
    }

    /// Draws the weights. A value layer that the readout does not use is drawn too, and then zeroed.
    pub fn initialize(&mut self, init: WeightInit, random: &mut impl Rng) {
        let tensors = self.layers.iter().flat_map(|layer| &layer.tensors);
        let mut weights = Vec::from_iter(tensors.map(|tensor| init.draw(tensor, random))).concat();
        for layer in self.layers.iter().filter(|layer| !self.is_used(layer)) {
            weights[layer.range.clone()].fill(0.0);
        }
        if let Readout::Histograms(Histograms { bins, dueling }) = self.spec.readout {
            let policy =
                self.layers.iter().find(|it| it.role == LayerRole::Policy).expect("a head");
            let biases = &mut weights[policy.range.end - policy.output_size..];
            let histograms = if dueling { 1 } else { self.spec.actions };
            let first_logits = bins.first_logits().repeat(histograms);
            biases.iter_mut().zip(first_logits).for_each(|(bias, logit)| *bias += logit);
        }
        self.write(Buffer::Weights, &weights);
    }

    fn is_used(&self, layer: &LayerSpec) -> bool {
        layer.role != LayerRole::Value || self.spec.readout.has_value_layer()
    }

    /// From now on, backward passes give a zero gradient to each [`LayerSpec::group`] that `is_frozen`.
    pub fn freeze(&mut self, is_frozen: impl Fn(&str) -> bool) {
        let layers = 0..self.layers.len();
        self.frozen_layers = layers.filter(|&at| is_frozen(self.layers[at].group())).collect();
    }

    /// A flat mask, with 0 for each weight that is frozen or that the readout does not use, else 1.
    pub fn learnable(&self) -> Vec<f32> {
        let mut mask = Vec::new();
        for (index, layer) in self.layers.iter().enumerate() {
            let is_learnable = self.is_used(layer) && !self.frozen_layers.contains(&index);
            mask.resize(layer.range.end, f32::from(is_learnable));
        }
        mask
    }

    /// A flat copy: tensor after tensor, each in PyTorch's layout.
    pub fn read(&self, buffer: Buffer) -> Vec<f32> {
        self.expect_buffer(buffer);
        self.engine.read(buffer)
    }

    /// Undoes [`Self::read`]. New weights discard the recorded passes.
    pub fn write(&mut self, buffer: Buffer, flat: &[f32]) {
        self.expect_buffer(buffer);
        assert_eq!(flat.len(), self.weight_count(), "the length of a flat buffer");
        self.engine.write(buffer, flat);
        if buffer == Buffer::Weights {
            self.discard_passes();
        }
    }

    /// Lends the gradient itself, for an all-reduce. Its order and its padding with zeros are the
    /// back end's own, and the same for every network of this spec on that back end.
    pub fn edit_gradient(&mut self, mut edit: impl FnMut(&mut [f32])) {
        self.expect_buffer(Buffer::Gradient);
        self.engine.edit_gradient(&mut edit);
    }

    /// Takes an optimiser step along the gradient clipped to `max_norm`, and gives the unclipped norm.
    pub fn clip_and_step(&mut self, max_norm: f64, rate: f64) -> f32 {
        let optimizer = self.optimizer.expect("a play-only network has no optimiser");
        let norm = (self.engine.squared_gradient_norm() as f32).sqrt();
        // Unlike `min`, `clamp` keeps a NaN, so that a diverged run does not go unnoticed.
        let scale = ((norm + 1e-6).recip() * max_norm as f32).clamp(0.0, 1.0);
        self.optimizer_steps = self.optimizer_steps.saturating_add(1);
        let step = OptimizerStep { optimizer, scale, rate, number: self.optimizer_steps };
        let mut descend = |engine: &mut dyn Engine| {
            self.whitening.iter_mut().for_each(|it| it.observe(engine, step.number));
            engine.step(step);
        };
        match &mut self.centering {
            Some(centering) => centering.step(&mut *self.engine, step, descend),
            None => descend(&mut *self.engine),
        }
        self.discard_passes();
        norm
    }

    /// Adds some batches, such as one from each rank, to the observation statistics, and discards
    /// the recorded passes. It does nothing unless the spec normalises inputs.
    pub fn update_observation_statistics(&mut self, batches: &[Moments]) {
        if let Some(statistics) = &mut self.observation_statistics {
            batches.iter().for_each(|batch| statistics.add(batch));
        }
        self.renew_input_normalization();
    }

    /// Adds some batches to the return statistics. It does nothing unless the spec normalises values.
    ///
    /// Recorded passes stay, but their values change: see [`Self::recorded_outputs`]. A rare action's
    /// value would drift with each change, so action values keep their statistics for as long as those
    /// cover the returns.
    pub fn update_return_statistics(&mut self, batches: &[Moments]) {
        if let Some(statistics) = &mut self.return_statistics
            && !(self.spec.readout.is_q() && batches.iter().all(|batch| statistics.covers(batch)))
        {
            batches.iter().for_each(|batch| statistics.add(batch));
        }
    }

    pub fn input_normalization(&self) -> Option<InputNormalization> {
        self.observation_statistics.as_ref().map(RunningMoments::normalization)
    }

    /// Without return statistics, the unit is 1 and the mean is 0.
    pub fn value_scale(&self) -> ValueScale {
        let Some(returns) = &self.return_statistics else {
            return ValueScale::NONE;
        };
        let scale = returns.scales().next().expect("one number");
        ValueScale { unit: 1.0 / f64::from(scale), mean: returns.mean[0].into() }
    }

    fn renew_input_normalization(&mut self) {
        if let Some(normalization) = self.input_normalization() {
            self.engine.normalize_inputs(normalization);
            self.discard_passes();
        }
    }

    #[cfg(test)]
    pub(crate) fn engine<E: Engine>(&self) -> &E {
        (&*self.engine as &dyn std::any::Any).downcast_ref().unwrap()
    }

    fn weight_count(&self) -> usize {
        self.layers.last().map_or(0, |layer| layer.range.end)
    }

    fn expect_buffer(&self, buffer: Buffer) {
        let exists = Optimizer::initial_value(self.optimizer, buffer).is_some();
        assert!(exists, "this network has no {buffer:?} buffer");
    }
}
