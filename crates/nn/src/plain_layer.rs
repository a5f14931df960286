//! [`PlainLayer`], by which a new kind of layer is written in one place.

use std::fmt::Debug;

use crate::TensorSpec;

/// A kind of layer as plain loops over one observation, which the native back end runs as they are.
///
/// `weights` are the layer's tensors one after another, and inputs and outputs are flat
/// `[channels, height, width]`. Every slice that a method writes starts at zero, but for the
/// weights' gradient, which it adds to.
pub trait PlainLayer: Debug + Sync {
    /// Its layers are called by this and a number, as in `norm1`.
    fn stem(&self) -> &'static str;

    /// The shape of its output, and its tensors.
    fn describe(&self, input: [usize; 3]) -> ([usize; 3], Vec<TensorSpec>);

    fn forward(&self, weights: &[f32], input: &[f32], output: &mut [f32]);

    /// From the output's gradient, gives the gradients of the weights and of the input.
    fn backward(
        &self,
        weights: &[f32],
        input: &[f32],
        of_output: &[f32],
        gradients: [&mut [f32]; 2],
    );

    /// The output's derivative as the weights and the input move in two directions. TRPO needs it.
    fn tangent(&self, weights: &[f32], input: &[f32], directions: [&[f32]; 2], output: &mut [f32]);
}

impl PartialEq for dyn PlainLayer {
    fn eq(&self, other: &Self) -> bool {
        self.stem() == other.stem()
    }
}
