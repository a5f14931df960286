//! The libtorch back end of the Torso seam.

mod chunked;
mod plain;

use std::rc::Rc;

use tch::{Device, Tensor};

pub(super) use chunked::Chunked;
pub(super) use plain::Plain;

use super::layers::Layer;
use super::parameters::Parameters;
use super::{Buffer, Compute, Scaling, Step, Tape, Torso};
use crate::env::{FrameStore, Sight};
use crate::workers::Workers;

pub fn torso(
    layers: &'static [Layer],
    parameters: Parameters,
    compute: Compute,
    workers: &Rc<Workers>,
) -> Box<dyn Torso> {
    if compute.device == Device::Cpu && Chunked::covers(layers) {
        Box::new(TorchTorso {
            passes: Chunked::new(layers, &parameters, compute.kind, workers.clone()),
            parameters,
        })
    } else {
        Box::new(TorchTorso { passes: Plain::new(layers, &parameters, compute.kind), parameters })
    }
}

/// A way to run the layers. The methods are those of [`Torso`].
pub(super) trait Passes {
    fn forward(&mut self, frames: &FrameStore, stacks: &[i64], tape: Tape) -> Tensor;

    fn backward(
        &mut self,
        frames: &FrameStore,
        feature_gradients: &Tensor,
        parameters: &mut Parameters,
    );

    fn scale_inputs(&mut self, scaling: &Scaling);

    /// Renews any working copies of the weights.
    fn weights_changed(&mut self) {}
}

struct TorchTorso<P> {
    passes: P,
    parameters: Parameters,
}

impl<P: Passes> Torso for TorchTorso<P> {
    fn forward(&mut self, sight: Sight, tape: Tape) -> Tensor {
        self.passes.forward(sight.frames, sight.stacks, tape)
    }

    fn backward(&mut self, frames: &FrameStore, feature_gradients: &Tensor) {
        self.passes.backward(frames, feature_gradients, &mut self.parameters);
    }

    fn drop_gradient(&mut self, layer: usize) {
        self.parameters.drop_gradient(layer);
    }

    fn squared_gradient_norm(&mut self) -> Tensor {
        self.parameters.squared_gradient_norm()
    }

    fn step(&mut self, step: &Step) {
        self.parameters.step(step);
        self.passes.weights_changed();
    }

    fn scale_inputs(&mut self, scaling: &Scaling) {
        self.passes.scale_inputs(scaling);
    }

    fn read(&self, buffer: Buffer) -> Tensor {
        self.parameters.read(buffer)
    }

    fn write(&mut self, buffer: Buffer, flat: &Tensor) {
        self.edit(buffer, &mut |ours| ours.copy_(flat));
    }

    fn edit(&mut self, buffer: Buffer, change: &mut dyn FnMut(&mut Tensor)) {
        change(self.parameters.flat_mut(buffer));
        if buffer == Buffer::Weights {
            self.passes.weights_changed();
        }
    }
}

/// Runs `layers` on `input`. `weights` holds a weight and a bias for each.
pub(super) fn run_layers(layers: &[Layer], weights: &[Tensor], input: Tensor) -> Tensor {
    layers.iter().zip(weights.chunks(2)).fold(input, |input, (layer, pair)| {
        match *layer {
            Layer::Conv { stride, .. } => input.conv2d(&pair[0], Some(&pair[1]), stride, 0, 1, 1),
            Layer::Dense { .. } => input.flatten(1, -1).linear(&pair[0], Some(&pair[1])),
        }
        .relu_()
    })
}

/// The gradient of `weights`, given that of `output`.
fn weight_gradients(output: &Tensor, output_gradient: &Tensor, weights: &[Tensor]) -> Vec<Tensor> {
    // tch always starts a backward pass from ones.
    Tensor::run_backward(&[output * output_gradient], weights, false, false)
}
