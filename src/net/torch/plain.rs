//! Whole batches through autograd: the reference, and the path for GPUs and any list of layers.
//!
//! The backward pass repeats the forward one over all recorded observations. A GPU is bound by
//! kernel launches here, and that takes fewer than a backward pass for each recorded batch.

use tch::{Kind, Tensor};

use super::{FrameStore, Layer, Parameters, Passes, Scaling, Tape, run_layers, weight_gradients};

pub struct Plain {
    layers: &'static [Layer],
    leaves: Vec<Tensor>,
    kind: Kind,
    scaling: Option<Scaling>,
    recorded_stacks: Vec<i64>,
}

impl Plain {
    pub fn new(layers: &'static [Layer], parameters: &Parameters, kind: Kind) -> Self {
        Self {
            layers,
            leaves: parameters.leaves(),
            kind,
            scaling: None,
            recorded_stacks: Vec::new(),
        }
    }

    fn features(&self, frames: &FrameStore, stacks: &[i64]) -> Tensor {
        let weights: Vec<_> = self.leaves.iter().map(|leaf| leaf.to_kind(self.kind)).collect();
        let mut input = frames.inputs(stacks);
        if let Some(scaling) = &self.scaling {
            input = scaling.apply(&input);
        }
        run_layers(self.layers, &weights, input.to_kind(self.kind)).to_kind(Kind::Float)
    }
}

impl Passes for Plain {
    fn forward(&mut self, frames: &FrameStore, stacks: &[i64], tape: Tape) -> Tensor {
        if tape.is_learned_from() {
            self.recorded_stacks.extend(stacks);
        }
        tch::no_grad(|| self.features(frames, stacks))
    }

    fn backward(
        &mut self,
        frames: &FrameStore,
        feature_gradients: &Tensor,
        parameters: &mut Parameters,
    ) {
        let features = self.features(frames, &self.recorded_stacks);
        parameters.set_gradient(&weight_gradients(&features, feature_gradients, &self.leaves));
        self.recorded_stacks.clear();
    }

    fn scale_inputs(&mut self, scaling: &Scaling) {
        self.scaling = Some(scaling.to(self.leaves[0].device()));
    }
}
