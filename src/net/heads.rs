//! The policy and the value: one linear layer each over the torso's features, always in f32.

use tch::Tensor;

use super::layers::Layout;
use super::parameters::Parameters;

pub struct Heads {
    pub parameters: Parameters,
    leaves: Vec<Tensor>,
}

impl Heads {
    pub fn layout(features: i64, actions: i64) -> Layout {
        let mut layout = Layout::default();
        layout.add("policy", &[actions, features]);
        layout.add("value", &[1, features]);
        layout
    }

    pub fn new(parameters: Parameters) -> Self {
        Self { leaves: parameters.leaves(), parameters }
    }

    /// `[N, actions]`.
    pub fn logits(&self, features: &Tensor) -> Tensor {
        features.linear(&self.leaves[0], Some(&self.leaves[1]))
    }

    /// `[N]`.
    pub fn values(&self, features: &Tensor) -> Tensor {
        features.linear(&self.leaves[2], Some(&self.leaves[3])).squeeze_dim(1)
    }

    /// Sets the heads' gradient and gives that of `features`.
    pub fn backward(&mut self, loss: &Tensor, features: &Tensor) -> Tensor {
        let inputs: Vec<_> = [features].into_iter().chain(&self.leaves).collect();
        let mut gradients = Tensor::run_backward(&[loss], &inputs, false, false);
        self.parameters.set_gradient(&gradients[1..]);
        gradients.swap_remove(0)
    }
}
