//! The optimisers as libtorch operations. tch's own cannot save their state.

use tch::{Device, Tensor};

use crate::optimizer::{NEGLIGIBLE, NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, OptimizerStep, muon_gain};
use crate::{LayerSpec, Optimizer};

/// On a CPU, a step's several passes stay in one core's cache at this many weights.
const CPU_BLOCK: i64 = 16_384;
/// Negligible moments are zeroed once in this many steps, since that takes passes of its own.
const FLUSH_EVERY: u64 = 64;

/// Takes a step on flat buffers, which are indexed by [`crate::Buffer`].
pub fn apply(step: OptimizerStep, buffers: &[Tensor; 4], layers: &[LayerSpec]) {
    let part = |start: usize, end: usize| {
        buffers.each_ref().map(|flat| flat.slice(0, start as i64, end as i64, 1))
    };
    let mut start = 0;
    if let Optimizer::Muon { beta1, .. } = step.optimizer {
        for map in layers.iter().flat_map(LayerSpec::hidden_map) {
            let matrix = map.matrix();
            apply_elementwise(step, part(start, matrix.start));
            apply_muon(step, beta1, [map.outputs, map.fan_in], part(matrix.start, matrix.end));
            start = matrix.end;
        }
    }
    apply_elementwise(step, part(start, buffers[0].numel()));
}

fn apply_muon(step: OptimizerStep, beta: f64, shape: [usize; 2], buffers: [Tensor; 4]) {
    let [mut weights, gradient, mut momentum, _] = buffers;
    let gradient = gradient * f64::from(step.scale);
    let _ = momentum.lerp_(&gradient, 1.0 - beta);
    let nesterov = gradient.lerp(&momentum, beta).view(shape.map(|side| side as i64));
    let mut x = &nesterov / nesterov.square().sum(None).sqrt().clamp_min(1e-7);
    let [a, b, c] = NEWTON_SCHULZ.map(f64::from);
    for _ in 0..NEWTON_SCHULZ_STEPS {
        let gram = x.matmul(&x.tr());
        x = &x * a + (&gram * b + gram.matmul(&gram) * c).matmul(&x);
    }
    weights -= x.view(-1) * (step.rate * muon_gain(shape));
    flush_negligible(step, [momentum]);
}

fn apply_elementwise(step: OptimizerStep, buffers: [Tensor; 4]) {
    let length = buffers[0].size()[0];
    let block = if buffers[0].device() == Device::Cpu { CPU_BLOCK } else { length.max(1) };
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
    | Optimizer::Muon { beta2: decay, .. }
    | Optimizer::RmsProp { alpha: decay, .. }
    | Optimizer::RmsPropTf { alpha: decay, .. }) = step.optimizer;
    let _ = mean_square.lerp_(&gradient.square(), 1.0 - decay);
    weights -= match step.optimizer {
        Optimizer::Adam { beta1, beta2, epsilon } | Optimizer::Muon { beta1, beta2, epsilon } => {
            let _ = mean.lerp_(&gradient, 1.0 - beta1);
            let (rate, epsilon) = step.debiased(beta1, beta2, epsilon);
            (&mean / mean_square.sqrt().g_add_scalar_(epsilon)).g_mul_scalar_(rate)
        }
        Optimizer::RmsProp { epsilon, .. } => gradient / (mean_square.sqrt() + epsilon) * step.rate,
        Optimizer::RmsPropTf { epsilon, .. } => {
            gradient / (&mean_square + epsilon).sqrt_() * step.rate
        }
    };
    flush_negligible(step, [mean, mean_square]);
}

fn flush_negligible(step: OptimizerStep, moments: impl IntoIterator<Item = Tensor>) {
    if step.number.is_multiple_of(FLUSH_EVERY) {
        for mut moment in moments {
            let _ = moment.masked_fill_(&moment.abs().lt(NEGLIGIBLE), 0.0);
        }
    }
}
