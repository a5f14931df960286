//! The native back end, which needs nothing but Rust. The main type is [`CpuEngine`].
//!
//! `kernels.rs` has the products, over the vectors of `simd.rs`. On them stand `linear.rs`, the
//! `layers/` that run each primitive operation, and `lstm.rs`. `patches/` is the fast path for
//! operations on pictures of bytes, and `gemm/` has its products. `torso.rs` runs a list of operations on
//! those, and `model.rs` adds the LSTM and `head.rs`.
//!
//! Each sum is taken in an order that the shapes fix, so threads never change a result.

mod activations;
mod borrowed;
mod centering;
mod engine;
mod gemm;
mod head;
mod kernels;
mod layer_norm;
mod layers;
mod linear;
mod lstm;
mod matrix;
mod model;
mod muon;
#[cfg(target_arch = "aarch64")]
mod neon;
mod optimizer;
mod orthogonal;
mod packing;
mod patches;
mod prefetch;
mod product;
mod simd;
#[cfg(test)]
mod tests;
mod torso;
#[cfg(target_arch = "x86_64")]
mod x86;

use paac_pool::Workers;

pub use activations::exp;
pub use borrowed::{BorrowedTorso, RecordedPass, recover_bytes};
pub use engine::{CpuEngine, SharedModel};
pub use gemm::Gemm;
pub use model::Passes;
pub use orthogonal::orthonormal_columns;
pub use patches::STEP_GROUP;
pub use simd::Level;
use simd::{LANES, Line};

/// One task handles this many lines of a buffer.
const LINES_PER_TASK: usize = 1024;
/// A job of fewer multiplications than this is over before a helper could join it.
const WORTH_SHARING: usize = 1 << 17;

/// The instructions and the threads that a pass runs on.
#[derive(Clone, Copy)]
pub struct Cpu<'a> {
    pub level: Level,
    pub workers: &'a Workers,
}

impl Cpu<'_> {
    /// Runs `work` on every task, and shares them out if the `multiplications` in all are many.
    fn for_each<T: Send>(
        self,
        multiplications: usize,
        tasks: impl Iterator<Item = T>,
        work: impl Fn(T) + Sync,
    ) {
        if multiplications < WORTH_SHARING {
            tasks.for_each(work);
        } else {
            self.workers.for_each(tasks, work);
        }
    }

    /// Runs `work` on each part of `lines`, and tells it the index of the part's first line.
    fn for_each_part(self, lines: &mut [Line], work: impl Fn(usize, &mut [Line]) + Sync) {
        let (numbers, parts) = (lines.len() * LANES, lines.chunks_mut(LINES_PER_TASK));
        self.for_each(numbers, parts.enumerate(), |(at, part)| work(at * LINES_PER_TASK, part));
    }
}
