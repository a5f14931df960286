//! The optimisers as libtorch operations. tch's own cannot save their state.

use tch::{Device, Tensor};

use crate::Optimizer;
use crate::optimizer::{NEGLIGIBLE, OptimizerStep};

/// On a CPU, a step's several passes stay in one core's cache at this many weights.
const CPU_BLOCK: i64 = 16_384;
/// Negligible moments are zeroed once in this many steps, since that takes passes of its own.
const FLUSH_EVERY: u64 = 64;

/// Takes a step on flat buffers, which are indexed by [`crate::Buffer`].
pub fn apply(step: OptimizerStep, buffers: &[Tensor; 4]) {
    let length = buffers[0].size()[0];
    let block = if buffers[0].device() == Device::Cpu { CPU_BLOCK } else { length };
    for start in (0..length).step_by(block as usize) {
        apply_to_block(step, buffers.each_ref().map(|flat| flat.slice(0, start, start + block, 1)));
    }
}

fn apply_to_block(
    step: OptimizerStep,
    [mut weights, gradient, mut mean, mut mean_square]: [Tensor; 4],
) {
    let gradient = gradient * f64::from(step.scale);
    let (Optimizer::Adam { beta2: decay, .. }
    | Optimizer::RmsProp { alpha: decay, .. }
    | Optimizer::RmsPropTf { alpha: decay, .. }) = step.optimizer;
    let _ = mean_square.lerp_(&gradient.square(), 1.0 - decay);
    weights -= match step.optimizer {
        Optimizer::Adam { beta1, beta2, epsilon } => {
            let _ = mean.lerp_(&gradient, 1.0 - beta1);
            let (rate, epsilon) = step.debiased(beta1, beta2, epsilon);
            (&mean / mean_square.sqrt().g_add_scalar_(epsilon)).g_mul_scalar_(rate)
        }
        Optimizer::RmsProp { epsilon, .. } => gradient / (mean_square.sqrt() + epsilon) * step.rate,
        Optimizer::RmsPropTf { epsilon, .. } => {
            gradient / (&mean_square + epsilon).sqrt_() * step.rate
        }
    };
    if step.number.is_multiple_of(FLUSH_EVERY) {
        for mut moment in [mean, mean_square] {
            let _ = moment.masked_fill_(&moment.abs().lt(NEGLIGIBLE), 0.0);
        }
    }
}
