//! The libtorch back end: the path for GPUs and bf16, and the reference for the native one. The main
//! type is [`TorchEngine`], and no other folder names `tch`.
//!
//! Whole batches go through autograd. A rollout's backward pass repeats the forward one over all its
//! rows, since that takes fewer kernel launches than a backward pass for each recorded step. On a GPU, a
//! pass waits once, for its outputs.

mod centering;
mod frames;
mod install;
mod model;
mod optimizer;
#[cfg(test)]
mod tests;
mod tf32;
mod transfer;

use std::any::Any;
use std::collections::BTreeMap;

use tch::{Device, Kind, Tensor};

pub use install::{examine, first_working_gpu, gpu_count};

use crate::compute::Arithmetic;
use crate::engine::{Engine, PassOutputs};
use crate::hidden::Unrolling;
use crate::optimizer::OptimizerStep;
use crate::{
    Buffer, Compute, InputNormalization, NetworkSpec, Observations, Optimizer, Outputs, Pass, Rows,
};
use frames::DeviceFrames;
use model::{DeviceOutputs, TorchModel};
use transfer::{download, upload};

pub struct TorchEngine {
    device: Device,
    model: TorchModel,
    /// The flat buffers, indexed by [`Buffer`]. A buffer that the network lacks is empty.
    buffers: [Tensor; 4],
    /// The `P` of each whitened layer: see [`crate::whitening`].
    whiteners: BTreeMap<usize, Tensor>,
    frames: DeviceFrames,
    /// The bytes of each recorded pass's observations.
    recorded: Vec<Tensor>,
    /// The outputs of all recorded rows with their autograd graph, once something has needed them.
    graph: Option<Tensor>,
}

impl TorchEngine {
    pub fn new(spec: &NetworkSpec, optimizer: Option<Optimizer>, compute: Compute) -> Self {
        tf32::prepare(compute);
        // libtorch's sums depend on its thread count, and its threads would compete with the pool's.
        // The setting is each thread's own, and an engine stays on the thread that built it.
        tch::set_num_threads(1);
        let device = compute.gpu.map_or(Device::Cpu, Device::Cuda);
        if compute.is_cuda() && optimizer.is_some() {
            // Timing cuDNN's algorithms pays only in training, where the batch sizes stay the same.
            tch::Cuda::cudnn_set_benchmark(true);
        }
        let buffers = Buffer::ALL.map(|buffer| {
            let fill = Optimizer::initial_value(optimizer, buffer);
            let length = fill.map_or(0, |_| spec.weight_count() as i64);
            Tensor::full(length, f64::from(fill.unwrap_or(0.0)), (Kind::Float, device))
        });
        let kind =
            if compute.arithmetic == Arithmetic::Bf16 { Kind::BFloat16 } else { Kind::Float };
        let weights = &buffers[Buffer::Weights as usize];
        Self {
            device,
            model: TorchModel::new(spec, weights, kind, compute.is_cuda()),
            buffers,
            whiteners: BTreeMap::new(),
            frames: DeviceFrames::new(device),
            recorded: Vec::new(),
            graph: None,
        }
    }

    fn recorded_graph(&mut self, unrolling: &Unrolling) -> Tensor {
        let run =
            || self.model.forward(&Tensor::cat(&self.recorded, 0), unrolling, Pass::Training).heads;
        self.graph.get_or_insert_with(run).shallow_clone()
    }
}

impl Engine for TorchEngine {
    fn forward(
        &mut self,
        observations: Observations,
        unrolling: &Unrolling,
        pass: Pass,
    ) -> PassOutputs {
        let bytes = self.frames.gather(observations);
        // A minibatch is nearly always the only recorded pass, so its graph is worth keeping.
        let is_minibatch = observations.rows == Rows::Sample && self.recorded.is_empty();
        let DeviceOutputs { heads, states } = self.model.forward(
            &bytes,
            unrolling,
            if is_minibatch { pass } else { Pass::Inference },
        );
        let outputs = to_outputs(&heads);
        if pass == Pass::Training {
            self.recorded.push(bytes);
            self.graph = is_minibatch.then_some(heads);
        }
        PassOutputs { outputs, states: states.as_ref().map_or(Vec::new(), download) }
    }

    fn backward(&mut self, gradient: &Outputs, unrolling: &Unrolling) {
        let heads = self.recorded_graph(unrolling);
        let rows = gradient.rows().zip(&gradient.values);
        let rows =
            Vec::from_iter(rows.flat_map(|(logits, value)| logits.iter().chain([value])).copied());
        let of_heads = upload(&rows, self.device).view_as(&heads);
        self.buffers[Buffer::Gradient as usize] = self.model.gradient(&heads, &of_heads, false);
    }

    /// tch has no forward mode. But `J' u` is linear in `u`, so the gradient of `v . J' u` in `u`
    /// is `J v`, whatever `u` is.
    fn jacobian_vector_product(&mut self, direction: &[f32], unrolling: &Unrolling) -> Outputs {
        let heads = self.recorded_graph(unrolling);
        let any = heads.zeros_like().set_requires_grad(true);
        let product = self.model.gradient(&heads, &any, true).dot(&upload(direction, self.device));
        to_outputs(&Tensor::run_backward(&[product], &[any], true, false)[0])
    }

    fn clear(&mut self) {
        self.recorded.clear();
        self.graph = None;
    }

    fn zero_gradient(&mut self, layer: usize) {
        let range = &self.model.layers[layer].range;
        let gradient = &self.buffers[Buffer::Gradient as usize];
        let _ = gradient.narrow(0, range.start as i64, range.len() as i64).zero_();
    }

    fn squared_gradient_norm(&mut self) -> f64 {
        self.buffers[Buffer::Gradient as usize].square().sum(Kind::Float).double_value(&[])
    }

    fn step(&mut self, step: OptimizerStep) {
        optimizer::apply(step, &self.buffers, &self.model.layers, &self.whiteners);
    }

    fn products_with_bias_gradients(&self) -> Vec<f32> {
        let gradient = &self.buffers[Buffer::Gradient as usize];
        centering::products_with_bias_gradients(&self.model.layers, gradient)
    }

    fn center_gradients(&mut self, means: &[f32]) {
        let gradient = &self.buffers[Buffer::Gradient as usize];
        centering::center_gradients(&self.model.layers, gradient, means);
    }

    fn shift_biases(&mut self, means: &[f32], sign: f32) {
        let weights = &self.buffers[Buffer::Weights as usize];
        centering::shift_biases(&self.model.layers, weights, means, sign);
    }

    fn gradient_gram(&self, layer: usize) -> Vec<f32> {
        let map = self.model.layers[layer].hidden_map().expect("a layer that Muon trains");
        let matrix = map.view(&self.buffers[Buffer::Gradient as usize]);
        download(&matrix.tr().matmul(&matrix))
    }

    fn set_whitener(&mut self, layer: usize, whitener: &[f32]) {
        let side = whitener.len().isqrt() as i64;
        self.whiteners.insert(layer, upload(whitener, self.device).view([side, side]));
    }

    fn normalize_inputs(&mut self, normalization: InputNormalization) {
        self.model.normalize_inputs(&normalization);
    }

    fn read(&self, buffer: Buffer) -> Vec<f32> {
        download(&self.buffers[buffer as usize])
    }

    fn write(&mut self, buffer: Buffer, flat: &[f32]) {
        self.buffers[buffer as usize].copy_(&Tensor::from_slice(flat));
    }

    /// The caller works in host memory, so it gets a copy that is then written back.
    fn edit_gradient(&mut self, edit: &mut dyn FnMut(&mut [f32])) {
        let mut gradient = self.read(Buffer::Gradient);
        edit(&mut gradient);
        self.write(Buffer::Gradient, &gradient);
    }

    fn polyak_update(&mut self, source: &dyn Any, share: f32) {
        let source: &Self = source.downcast_ref().expect("a network on the same back end");
        let ([ours, ..], [theirs, ..]) = (&mut self.buffers, &source.buffers);
        let _ = ours.lerp_(theirs, f64::from(share));
    }
}

/// `heads` has a row's logits and then its value, so that one copy brings both from the device.
fn to_outputs(heads: &Tensor) -> Outputs {
    let (mut outputs, actions) = (Outputs::default(), heads.size()[1] as usize - 1);
    for row in download(heads).chunks(actions + 1) {
        outputs.logits.extend(&row[..actions]);
        outputs.values.push(row[actions]);
    }
    outputs
}
