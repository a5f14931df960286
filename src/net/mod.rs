//! The network: a torso that turns observations into features, under policy and value heads.

mod compute;
mod heads;
pub mod host;
mod init;
mod layers;
mod lstm;
mod model;
mod moments;
mod native;
mod optimizer;
mod parameters;
mod relatives;
mod torch;

use tch::Tensor;

pub use compute::{Backend, Compute, DeviceChoice, Precision};
pub use heads::{Heads, Outputs, Readout};
pub use init::WeightInit;
pub use layers::{Arch, Layer};
pub use lstm::Memory;
pub use model::{Model, ModelSpec, Response};
pub use moments::Scaling;
pub use optimizer::{Rule, Step};
pub use parameters::Buffer;

use crate::env::{FrameStore, Sight};

/// Whether a forward pass will be learned from, and which of its observations are likely to be alike.
#[derive(Clone, Copy, PartialEq)]
pub enum Tape {
    /// Learned from. Each row is the last pass's row, a step later.
    Record,
    /// Learned from. Each row is from the same game as the row above, mostly.
    Minibatch,
    /// As `Minibatch`, but not learned from.
    Glance,
    /// As `Record`, but not learned from. The next pass still needs this one's frames.
    Follow,
    /// Not learned from, and like no other pass.
    Skip,
}

impl Tape {
    fn is_learned_from(self) -> bool {
        matches!(self, Self::Record | Self::Minibatch)
    }
}

/// The Torso seam: all layers below the heads, with their gradient and optimiser.
///
/// A result may depend on the weights and the observations, never on the number of workers.
pub trait Torso {
    /// f32 features `[N, width]`.
    fn forward(&mut self, sight: Sight, tape: Tape) -> Tensor;

    /// Sets the gradient from those of all recorded features, in their order, and clears the tape.
    /// `frames` must still hold the recorded observations.
    fn backward(&mut self, frames: &FrameStore, feature_gradients: &Tensor);

    /// The next pass is over another frame store. Nothing may be on the tape.
    fn forget_frames(&mut self) {}

    /// Zeroes one layer's part of the gradient.
    fn drop_gradient(&mut self, layer: usize);

    /// A scalar on the device. It is apart from `step` so that a global clip fits between them.
    fn squared_gradient_norm(&mut self) -> Tensor;

    fn step(&mut self, step: &Step);

    /// From now on, inputs are standard scores. Nothing may be on the tape.
    fn scale_inputs(&mut self, scaling: &Scaling);

    /// A flat f32 copy, tensor after tensor, each in PyTorch's layout.
    fn read(&self, buffer: Buffer) -> Tensor;

    fn write(&mut self, buffer: Buffer, flat: &Tensor);

    /// Lends a flat buffer itself, in the back end's own order. Nothing may be on the tape.
    fn edit(&mut self, buffer: Buffer, change: &mut dyn FnMut(&mut Tensor));
}

/// Where a batch may be cut in two without changing a bit of the native back end's results.
pub const CUT_EVERY: usize = native::ROWS;

#[cfg(test)]
mod tests;
