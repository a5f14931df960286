//! Policy and value networks for reinforcement learning. The main type is [`Network`].
//!
//! [`Observations`] go in and plain f32 [`Outputs`] come out. The gradient of the outputs goes in,
//! and the gradient of the weights stays inside with the optimiser. The interface has no
//! autograd: a loss is a function of a few numbers a row, so the caller writes its gradient once. That
//! serves the native back end (`cpu/`) and libtorch (`torch/`, with the feature `torch`) alike.
//!
//! A [`NetworkSpec`] is lowered to a [`Torso`] of primitive operations, which each back end interprets.
//!
//! No result depends on the number of workers, on a pass of an earlier rollout, or on whether a
//! step's batch came whole, in parts or in groups. The last of these holds to
//! the bit on the native back end, and to rounding on libtorch.

mod arch;
mod arrays;
mod centering;
mod compute;
mod cpu;
mod engine;
mod gpu;
mod hidden;
pub mod histogram;
mod init;
mod interleaving;
mod layers;
mod network;
mod observations;
mod operations;
mod optimizer;
mod outputs;
mod statistics;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
#[cfg(feature = "torch")]
mod torch;
mod whitening;

pub use arch::Arch;
pub use arrays::{Array, Arrays, Element};
pub use compute::{Backend, Compute, DeviceChoice, Libtorch, Precision};
pub use cpu::{BorrowedTorso, RecordedPass, recover_bytes};
pub use gpu::{GPU_IS_FULL, GpuFault, GpuSearch, gpu_count, gpu_names};
pub use hidden::{HiddenState, LSTM_CELLS};
pub use init::WeightInit;
pub use interleaving::interleave;
pub use layers::{Layer, LayerRole, LayerSpec, NetworkSpec, TensorInit, TensorSpec};
pub use network::{Buffer, MemberRecipe, Network, NetworkGroup, Pass};
pub use observations::{InputShape, Observations, Rows};
pub use operations::{LAYER_NORM_EPSILON, Operation, Primitive, Torso, Window};
pub use optimizer::Optimizer;
pub use outputs::{Outputs, Readout, ValueScale};
pub use statistics::{InputNormalization, Moments};
