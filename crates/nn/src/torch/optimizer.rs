//! The optimisers as libtorch operations. tch's own cannot save their state.

use std::collections::BTreeMap;

use tch::{Device, Tensor};

use crate::layers::LinearMap;
use crate::optimizer::{NEGLIGIBLE, NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, OptimizerStep, muon_gain};
use crate::whitening::STEP_GAIN;
use crate::{LayerSpec, Optimizer};

/// On a CPU, a step's several passes stay in one core's cache at this many weights.
const CPU_BLOCK: i64 = 16_384;
/// Negligible moments are zeroed once in this many steps, since that takes passes of its own.
const FLUSH_EVERY: u64 = 64;

impl LinearMap {
    /// The matrix within a `flat` buffer.
    pub(super) fn view(&self, flat: &Tensor) -> Tensor {
        let [start, outputs, fan_in] = [self.start, self.outputs, self.fan_in].map(|it| it as i64);
        flat.narrow(0, start, outputs * fan_in).view([outputs, fan_in])
    }
}

/// Takes a step on flat buffers, which are indexed by [`crate::Buffer`].
pub fn apply(
    step: OptimizerStep,
    buffers: &[Tensor; 4],
    layers: &[LayerSpec],
    whiteners: &BTreeMap<usize, Tensor>,
) {
    let part = |start: usize, end: usize| {
        buffers.each_ref().map(|flat| flat.slice(0, start as i64, end as i64, 1))
    };
    let mut start = 0;
    if let Optimizer::Muon { beta1, .. } = step.optimizer {
        for (layer, spec) in layers.iter().enumerate() {
            let Some(map) = spec.hidden_map() else { continue };
            let matrix = map.matrix();
            apply_elementwise(step, part(start, matrix.start));
            apply_muon(step, beta1, &map, whiteners.get(&layer), buffers);
            start = matrix.end;
        }
    }
    apply_elementwise(step, part(start, buffers[0].numel()));
}

fn apply_muon(
    step: OptimizerStep,
    beta: f64,
    map: &LinearMap,
    whitener: Option<&Tensor>,
    buffers: &[Tensor; 4],
) {
    let [mut weights, gradient, mut momentum, _] = buffers.each_ref().map(|flat| map.view(flat));
    let gradient = gradient * f64::from(step.scale);
    let _ = momentum.lerp_(&gradient, 1.0 - beta);
    let nesterov = gradient.lerp(&momentum, beta);
    let direction = match whitener {
        None => orthogonalize(&nesterov),
        Some(whitener) => {
            let orthogonal = orthogonalize(&nesterov.matmul(&whitener.tr()));
            let direction = orthogonal.matmul(whitener);
            &direction
                * (length(&orthogonal) * STEP_GAIN
                    / length(&direction).clamp_min(NEGLIGIBLE.sqrt()))
        }
    };
    weights -= direction * (step.rate * muon_gain([map.outputs, map.fan_in]));
    flush_negligible(step, [momentum]);
}

fn orthogonalize(matrix: &Tensor) -> Tensor {
    let mut x = matrix / length(matrix).clamp_min(1e-7);
    let [a, b, c] = NEWTON_SCHULZ.map(f64::from);
    for _ in 0..NEWTON_SCHULZ_STEPS {
        let gram = x.matmul(&x.tr());
        x = &x * a + (&gram * b + gram.matmul(&gram) * c).matmul(&x);
    }
    x
}

fn length(matrix: &Tensor) -> Tensor {
    matrix.square().sum(None).sqrt()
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
