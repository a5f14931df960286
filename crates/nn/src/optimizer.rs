//! Adam, Muon and both forms of RMSProp, as numbers that each back end applies.

use crate::Buffer;

/// Moments of units that get no gradient decay towards denormals, which many CPUs handle slowly.
/// So a moment smaller than this becomes zero.
pub(crate) const NEGLIGIBLE: f64 = 1e-30;

/// Muon's iteration is `X = a X + b (X X') X + c (X X')^2 X`, with Jordan's coefficients.
pub(crate) const NEWTON_SCHULZ: [f32; 3] = [3.4445, -4.775, 2.0315];
pub(crate) const NEWTON_SCHULZ_STEPS: usize = 5;

/// The factor that makes Muon's steps about as large as Adam's at the same rate (arXiv 2502.16982).
pub(crate) fn muon_gain([outputs, fan_in]: [usize; 2]) -> f64 {
    0.2 * (outputs.max(fan_in) as f64).sqrt()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Optimizer {
    Adam {
        beta1: f64,
        beta2: f64,
        epsilon: f64,
    },
    /// Each matrix of the torso steps along its Nesterov momentum of decay `beta1`, with all singular
    /// values brought near to 1 (Jordan and others, 2024). Adam trains the other weights.
    Muon {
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

impl Optimizer {
    /// The buffers that carry over from one step to the next.
    pub fn state(self) -> &'static [Buffer] {
        match self {
            Self::Adam { .. } | Self::Muon { .. } => &[Buffer::Mean, Buffer::MeanSquare],
            _ => &[Buffer::MeanSquare],
        }
    }

    /// What a new network's `buffer` is filled with, or `None` if it has no such buffer.
    pub(crate) fn initial_value(optimizer: Option<Self>, buffer: Buffer) -> Option<f32> {
        match (optimizer, buffer) {
            (_, Buffer::Weights) | (Some(_), Buffer::Gradient) => Some(0.0),
            (Some(Self::RmsPropTf { .. }), Buffer::MeanSquare) => Some(1.0),
            _ => optimizer?.state().contains(&buffer).then_some(0.0),
        }
    }
}

/// One step of an optimiser.
#[derive(Clone, Copy)]
pub(crate) struct OptimizerStep {
    pub optimizer: Optimizer,
    /// The gradient is multiplied by this, which clips it.
    pub scale: f32,
    pub rate: f64,
    /// Steps are counted from 1.
    pub number: u64,
}

impl OptimizerStep {
    /// Adam's rate and epsilon, with the bias correction folded in.
    pub fn debiased(&self, beta1: f64, beta2: f64, epsilon: f64) -> (f64, f64) {
        let [debias1, debias2] = [beta1, beta2].map(|beta| 1.0 - beta.powf(self.number as f64));
        (self.rate * debias2.sqrt() / debias1, epsilon * debias2.sqrt())
    }
}
