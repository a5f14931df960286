//! The CPU path for convolutions under one dense layer.
//!
//! The work is cut into fixed pieces that the workers run on single-threaded libtorch, and partial
//! sums are added in order. Convolutions are cut by observation. The dense layer is cut by weight,
//! so that its megabytes are read once a pass. The backward pass reuses the forward's activations.

use std::rc::Rc;

use tch::{Device, Kind, Tensor};

use super::{
    Buffer, FrameStore, Layer, Parameters, Passes, Scaling, Tape, Workers, run_layers,
    weight_gradients,
};
use crate::env::{Shape, interleave};

/// Smaller pieces are slower; larger ones are no faster, and leave cores idle.
const OBSERVATIONS_PER_CHUNK: usize = 8;
const OUTPUTS_PER_BAND: i64 = 128;
const INPUT_GRADIENT_PIECES: i64 = 4;
/// Folded into the first layer's weights, which saves a pass over the pixels.
const PIXEL_SCALE: f64 = 1.0 / 255.0;

pub struct Chunked {
    convs: &'static [Layer],
    /// Views of the f32 weights: the convolutions', then the dense layer's two.
    weights: Vec<Tensor>,
    /// The convolutions' weights as they are used: channels-last, in `kind`, and autograd leaves.
    conv_weights: Vec<Tensor>,
    /// The dense weight in `kind`; in f32 it is the weight itself.
    dense_weight: Tensor,
    kind: Kind,
    scaling: Option<Scaling>,
    tape: Vec<Recorded>,
    workers: Rc<Workers>,
}

struct Recorded {
    /// The convolutions' output for each chunk, with its graph.
    chunks: Vec<Tensor>,
    dense_input: Tensor,
    features: Tensor,
}

impl Chunked {
    pub fn covers(layers: &[Layer]) -> bool {
        let is_conv = |layer: &Layer| matches!(layer, Layer::Conv { .. });
        matches!(layers, [convs @ .., Layer::Dense { .. }] if !convs.is_empty() && convs.iter().all(is_conv))
    }

    pub fn new(
        layers: &'static [Layer],
        parameters: &Parameters,
        kind: Kind,
        workers: Rc<Workers>,
    ) -> Self {
        let convs = &layers[..layers.len() - 1];
        let weights = parameters.views(Buffer::Weights);
        let dense_weight = weights[2 * convs.len()].to_kind(kind);
        let mut chunked = Self {
            convs,
            weights,
            conv_weights: Vec::new(),
            dense_weight,
            kind,
            scaling: None,
            tape: Vec::new(),
            workers,
        };
        chunked.weights_changed();
        chunked
    }

    /// A `Tensor` cannot be shared between threads, so each task gets handles of its own.
    fn conv_weights_for(&self, tasks: usize) -> Vec<Vec<Tensor>> {
        (0..tasks).map(|_| self.conv_weights.iter().map(Tensor::shallow_clone).collect()).collect()
    }

    /// Gives each chunk's output, and all of them flattened.
    fn convolve(&self, frames: &FrameStore, stacks: &[i64], tape: Tape) -> (Vec<Tensor>, Tensor) {
        let (bytes, convs, kind) = (frames.bytes(), self.convs, self.kind);
        let size = [(stacks.len() / Shape::SCREEN.stack) as i64, self.dense_weight.size()[1]];
        let flat = Tensor::empty(size, (kind, Device::Cpu));
        let chunks = stacks.chunks(OBSERVATIONS_PER_CHUNK * Shape::SCREEN.stack);
        let weights = self.conv_weights_for(chunks.len());
        let tasks = chunks.zip(weights).zip(flat.split(OBSERVATIONS_PER_CHUNK as i64, 0));
        let scaling = || self.scaling.as_ref().map(|scaling| scaling.to(Device::Cpu));
        let tasks: Vec<_> = tasks.map(|task| (task, scaling())).collect();
        let outputs =
            self.workers.map(tasks.into_iter(), |(((stacks, weights), rows), scaling)| {
                let _no_graph = (!tape.is_learned_from()).then(tch::no_grad_guard);
                let mut input = interleave(bytes, stacks);
                if let Some(scaling) = scaling {
                    input = scaling.apply(&(input * PIXEL_SCALE)) / PIXEL_SCALE;
                }
                let output = run_layers(convs, &weights, input.to_kind(kind));
                rows.view_as(&output).copy_(&output.detach());
                output
            });
        (outputs, flat)
    }

    fn dense_forward(&self, input: &Tensor) -> Tensor {
        let biases = self.weights[self.weights.len() - 1].split(OUTPUTS_PER_BAND, 0);
        let bands = self.dense_weight.split(OUTPUTS_PER_BAND, 0).into_iter().zip(biases);
        let tasks: Vec<_> =
            bands.map(|(weight, bias)| (input.shallow_clone(), weight, bias)).collect();
        let outputs = self.workers.map(tasks.into_iter(), |(input, weight, bias)| {
            (input.mm(&weight.tr()).to_kind(Kind::Float) + bias).relu_()
        });
        Tensor::cat(&outputs, 1)
    }

    /// Writes the dense layer's gradients and gives that of its input.
    fn dense_backward(
        &self,
        feature_gradients: &Tensor,
        weight: &Tensor,
        bias: &mut Tensor,
    ) -> Tensor {
        let joined = |part: fn(&Recorded) -> &Tensor| {
            Tensor::cat(&self.tape.iter().map(part).collect::<Vec<_>>(), 0)
        };
        let (input, features) = (joined(|pass| &pass.dense_input), joined(|pass| &pass.features));
        let output_gradient = Tensor::threshold_backward(&features, feature_gradients, 0.0);
        bias.copy_(&output_gradient.sum_dim_intlist(0, false, Kind::Float));

        let (output_gradient, input_gradient) =
            (output_gradient.to_kind(self.kind), input.empty_like());
        let for_weight = (weight
            .split(OUTPUTS_PER_BAND, 0)
            .into_iter()
            .zip(output_gradient.split(OUTPUTS_PER_BAND, 1)))
        .map(|(product, band)| (product, band.tr(), input.shallow_clone()));
        let pieces = |matrix: &Tensor| matrix.chunk(INPUT_GRADIENT_PIECES, 1).into_iter();
        let for_input = (pieces(&input_gradient).zip(pieces(&self.dense_weight)))
            .map(|(product, piece)| (product, output_gradient.shallow_clone(), piece));
        let products: Vec<_> = for_weight.chain(for_input).collect();
        self.workers.for_each(products.into_iter(), |(mut product, left, right)| {
            if product.kind() == left.kind() {
                let _ = left.mm_out(&product, &right);
            } else {
                product.copy_(&left.mm(&right));
            }
        });
        input_gradient
    }

    fn conv_backward(&mut self, flat_gradient: &Tensor, gradients: &mut [Tensor]) {
        let outputs: Vec<_> = self.tape.drain(..).flat_map(|pass| pass.chunks).collect();
        let sizes: Vec<_> = outputs.iter().map(|output| output.size()[0]).collect();
        let tasks = outputs
            .into_iter()
            .zip(flat_gradient.split_with_sizes(&sizes, 0))
            .zip(self.conv_weights_for(sizes.len()));
        let partial_sums = self.workers.map(tasks, |((output, gradient), weights)| {
            weight_gradients(&output, &gradient.view_as(&output), &weights)
        });
        for (index, gradient) in gradients.iter_mut().enumerate() {
            let mut parts = partial_sums.iter().map(|parts| parts[index].to_kind(Kind::Float));
            let first = parts.next().expect("a recorded pass");
            gradient.copy_(&parts.fold(first, |mut sum, part| sum.g_add_(&part)));
        }
        gradients[0] *= PIXEL_SCALE;
    }
}

impl Passes for Chunked {
    fn forward(&mut self, frames: &FrameStore, stacks: &[i64], tape: Tape) -> Tensor {
        let (chunks, dense_input) = self.convolve(frames, stacks, tape);
        let features = self.dense_forward(&dense_input);
        if tape.is_learned_from() {
            self.tape.push(Recorded { chunks, dense_input, features: features.shallow_clone() });
        }
        features
    }

    fn backward(
        &mut self,
        _: &FrameStore,
        feature_gradients: &Tensor,
        parameters: &mut Parameters,
    ) {
        let mut gradients = parameters.views(Buffer::Gradient);
        let [convs @ .., weight, bias] = &mut gradients[..] else {
            unreachable!("the last layer is dense")
        };
        let flat_gradient = self.dense_backward(feature_gradients, weight, bias);
        self.conv_backward(&flat_gradient, convs);
    }

    fn scale_inputs(&mut self, scaling: &Scaling) {
        self.scaling = Some(scaling.to(Device::Cpu));
    }

    fn weights_changed(&mut self) {
        let (convs, dense) = self.weights.split_at(2 * self.convs.len());
        let working_copy = |(index, weight): (usize, &Tensor)| {
            let scaled = (weight * if index == 0 { PIXEL_SCALE } else { 1.0 }).to_kind(self.kind);
            let arranged = if scaled.dim() == 4 { channels_last(&scaled) } else { scaled };
            arranged.set_requires_grad(true)
        };
        self.conv_weights = convs.iter().enumerate().map(working_copy).collect();
        if self.kind != Kind::Float {
            let bands = self
                .dense_weight
                .split(OUTPUTS_PER_BAND, 0)
                .into_iter()
                .zip(dense[0].split(OUTPUTS_PER_BAND, 0));
            self.workers.for_each(bands, |(mut rounded, exact)| rounded.copy_(&exact));
        }
    }
}

fn channels_last(tensor: &Tensor) -> Tensor {
    tensor.permute([0, 2, 3, 1]).contiguous().permute([0, 3, 1, 2])
}
