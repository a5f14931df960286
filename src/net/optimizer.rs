//! Adam and both forms of RMSProp. tch's own optimisers cannot save their state.

use tch::Tensor;

use super::Buffer;

/// Moments of units that get no gradient decay towards denormals, which many CPUs handle slowly.
pub const NEGLIGIBLE: f64 = 1e-30;
const FLUSH_EVERY: u64 = 64;

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    Adam {
        beta1: f64,
        beta2: f64,
        epsilon: f64,
    },
    /// PyTorch's form: `g / (sqrt(m) + epsilon)`, with `m` starting at 0.
    RmsProp {
        alpha: f64,
        epsilon: f64,
    },
    /// TensorFlow's form: `g / sqrt(m + epsilon)`, with `m` starting at 1.
    RmsPropTf {
        alpha: f64,
        epsilon: f64,
    },
}

/// One update.
pub struct Step {
    /// The gradient is multiplied by this scalar, which is on the device so that nothing waits.
    pub scale: Tensor,
    pub rate: f64,
    /// Counted from 1.
    pub number: u64,
}

impl Step {
    /// Adam's rate and epsilon, with the correction for its means' start at zero folded in.
    pub fn debiased(&self, beta1: f64, beta2: f64, epsilon: f64) -> (f64, f64) {
        let [debias1, debias2] = [beta1, beta2].map(|beta| 1.0 - beta.powf(self.number as f64));
        (self.rate * debias2.sqrt() / debias1, epsilon * debias2.sqrt())
    }
}

/// Matching stretches of the flat buffers.
pub struct Block {
    pub weights: Tensor,
    pub gradient: Tensor,
    pub mean: Tensor,
    pub mean_square: Tensor,
}

impl Rule {
    /// The buffers that carry over from one update to the next.
    pub fn state(self) -> &'static [Buffer] {
        match self {
            Self::Adam { .. } => &[Buffer::Mean, Buffer::MeanSquare],
            _ => &[Buffer::MeanSquare],
        }
    }

    pub fn initial_mean_square(self) -> f64 {
        if matches!(self, Self::RmsPropTf { .. }) { 1.0 } else { 0.0 }
    }

    pub fn apply(self, block: &mut Block, step: &Step) {
        let Block { weights, gradient, mean, mean_square } = block;
        let gradient = &*gradient * &step.scale;
        let (Self::Adam { beta2: decay, .. }
        | Self::RmsProp { alpha: decay, .. }
        | Self::RmsPropTf { alpha: decay, .. }) = self;
        let _ = mean_square.lerp_(&gradient.square(), 1.0 - decay);
        *weights -= match self {
            Self::Adam { beta1, beta2, epsilon } => {
                let _ = mean.lerp_(&gradient, 1.0 - beta1);
                let (rate, epsilon) = step.debiased(beta1, beta2, epsilon);
                (&*mean / mean_square.sqrt().g_add_scalar_(epsilon)).g_mul_scalar_(rate)
            }
            Self::RmsProp { epsilon, .. } => gradient / (mean_square.sqrt() + epsilon) * step.rate,
            Self::RmsPropTf { epsilon, .. } => {
                gradient / (&*mean_square + epsilon).sqrt_() * step.rate
            }
        };
        if step.number.is_multiple_of(FLUSH_EVERY) {
            for moment in [mean, mean_square] {
                let _ = moment.masked_fill_(&moment.abs().lt(NEGLIGIBLE), 0.0);
            }
        }
    }
}
