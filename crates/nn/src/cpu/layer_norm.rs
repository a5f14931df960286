//! LayerNorm over the channels of one position: `y = (x - mean x) / sqrt(var x + epsilon)`, with no
//! gain or bias of its own. `layers/norm.rs` has the same in plain loops.

use super::simd::{LANES, Line, Simd};
use crate::LAYER_NORM_EPSILON;

/// Turns `x` into `y`, and gives the reciprocal of the standard deviation.
#[inline(always)]
pub fn normalize(simd: impl Simd, x: &mut [Line]) -> f32 {
    let (one, per_channel) = (simd.splat(1.0), ((x.len() * LANES) as f32).recip());
    let (mut sums, mut squares) = (simd.splat(0.0), simd.splat(0.0));
    for line in &*x {
        sums = simd.mul_add(simd.load(line), one, sums);
    }
    let less_mean = simd.splat(-simd.sum_of_lanes(sums) * per_channel);
    for line in &mut *x {
        let centred = simd.mul_add(simd.load(line), one, less_mean);
        (*line, squares) = (simd.store(centred), simd.mul_add(centred, centred, squares));
    }
    let scale = (simd.sum_of_lanes(squares) * per_channel + LAYER_NORM_EPSILON).sqrt().recip();
    for line in x {
        *line = simd.store(simd.mul(simd.load(line), simd.splat(scale)));
    }
    scale
}

/// Turns `v` into `scale (v - mean v - y mean(y v))`, which is the Jacobian times `v`. It is
/// symmetric, so it serves gradients and tangents alike.
#[inline(always)]
pub fn apply_jacobian(simd: impl Simd, y: &[Line], scale: f32, v: &mut [Line]) {
    let (mut sums, mut products) = (simd.splat(0.0), simd.splat(0.0));
    for (y, v) in y.iter().zip(&*v) {
        sums = simd.mul_add(simd.load(v), simd.splat(1.0), sums);
        products = simd.mul_add(simd.load(v), simd.load(y), products);
    }
    let factor = -scale / (y.len() * LANES) as f32;
    let shift = simd.splat(factor * simd.sum_of_lanes(sums));
    let along_y = simd.splat(factor * simd.sum_of_lanes(products));
    for (y, v) in y.iter().zip(v) {
        let removed = simd.mul_add(simd.load(y), along_y, shift);
        *v = simd.store(simd.mul_add(simd.load(v), simd.splat(scale), removed));
    }
}
