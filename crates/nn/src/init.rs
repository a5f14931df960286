//! Initial weights.

use clap::ValueEnum;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::cpu::orthonormal_columns;
use crate::{TensorInit, TensorSpec};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum WeightInit {
    Orthogonal,
    Kaiming,
    Uniform,
}

impl WeightInit {
    /// A tensor's first numbers. They are drawn on the host, so that every device starts alike.
    pub(crate) fn draw(self, tensor: &TensorSpec, random: &mut impl Rng) -> Vec<f32> {
        let size = tensor.size();
        let (fan_in, gain) = match tensor.init {
            TensorInit::Constant(number) => return vec![number; size],
            TensorInit::Bias { .. } if self != Self::Uniform => return vec![0.0; size],
            TensorInit::Bias { fan_in } => (fan_in, 1.0),
            TensorInit::Weight { gain } => (size / tensor.shape[0], gain),
        };
        let scaled = |numbers: Vec<f32>, by: f64| numbers.into_iter().map(move |x| x * by as f32);
        match self {
            Self::Orthogonal => scaled(orthogonal(size / fan_in, fan_in, random), gain).collect(),
            Self::Kaiming => scaled(normal(size, random), (2.0 / fan_in as f64).sqrt()).collect(),
            Self::Uniform => {
                let root = (fan_in as f64).sqrt() as f32;
                (0..size).map(|_| random.random_range(-1f32..1.0) / root).collect()
            }
        }
    }
}

pub(crate) fn normal(count: usize, random: &mut impl Rng) -> Vec<f32> {
    (0..count).map(|_| random.sample(StandardNormal)).collect()
}

/// The Q of a tall Gaussian matrix's QR decomposition, transposed if the result is to be wide.
/// R's diagonal is positive, since any other convention would bias the draw.
fn orthogonal(rows: usize, columns: usize, random: &mut impl Rng) -> Vec<f32> {
    let (long, short) = (rows.max(columns), rows.min(columns));
    let vectors = orthonormal_columns(&normal(long * short, random), short);
    if rows < columns {
        return vectors;
    }
    (0..long * short).map(|at| vectors[at % short * long + at / short]).collect()
}
