//! An example of an operation: `y = gain x / rms(x)` (Zhang and Sennrich, arXiv 1910.07467).

use super::PlainLayer;
use crate::LAYER_NORM_EPSILON;

pub struct RmsNorm;

fn mean_product(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>() / a.len() as f32
}

fn rms(x: &[f32]) -> f32 {
    (mean_product(x, x) + LAYER_NORM_EPSILON).sqrt()
}

/// The Jacobian of `x / rms(x)` times `vector`. It is symmetric, so it serves in both directions.
fn jacobian_times(x: &[f32], vector: &[f32]) -> Vec<f32> {
    let (rms, overlap) = (rms(x), mean_product(x, vector));
    x.iter().zip(vector).map(|(x, v)| (v - x * overlap / (rms * rms)) / rms).collect()
}

impl PlainLayer for RmsNorm {
    fn forward(&self, gain: &[f32], x: &[f32], y: &mut [f32]) {
        let rms = rms(x);
        (0..x.len()).for_each(|i| y[i] = gain[i] * x[i] / rms);
    }

    fn backward(&self, gain: &[f32], x: &[f32], dy: &[f32], [dgain, dx]: [&mut [f32]; 2]) {
        let (rms, scaled) = (rms(x), Vec::from_iter(gain.iter().zip(dy).map(|(g, dy)| g * dy)));
        (0..x.len()).for_each(|i| dgain[i] += dy[i] * x[i] / rms);
        dx.copy_from_slice(&jacobian_times(x, &scaled));
    }

    fn tangent(&self, gain: &[f32], x: &[f32], [dgain, dx]: [&[f32]; 2], dy: &mut [f32]) {
        let (rms, moved) = (rms(x), jacobian_times(x, dx));
        (0..x.len()).for_each(|i| dy[i] = dgain[i] * x[i] / rms + gain[i] * moved[i]);
    }
}
