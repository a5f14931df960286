//! LayerNorm over the channels of one position: `y = (x - mean x) / sqrt(var x + epsilon)`, with no
//! gain or bias of its own. `layers/norm.rs` has the same in plain loops.

use super::simd::{LANES, Line, Simd};
use crate::LAYER_NORM_EPSILON;

/// LayerNorm over some number of channels, whose last line is padded with zeros.
#[derive(Clone, Copy)]
pub struct LayerNorm {
    per_channel: f32,
    /// One in the last line's channels, and zero in its padding.
    is_channel: Line,
}

impl LayerNorm {
    pub fn new(channels: usize) -> Self {
        let is_channel = std::array::from_fn(|lane| f32::from(lane <= (channels - 1) % LANES));
        Self { per_channel: (channels as f32).recip(), is_channel: Line(is_channel) }
    }

    /// What to add to the line at `index` of `width`, to add `shift` to its channels.
    #[inline(always)]
    fn shift<S: Simd>(&self, simd: S, shift: f32, index: usize, width: usize) -> S::Vector {
        let channels =
            if index + 1 == width { simd.load(&self.is_channel) } else { simd.splat(1.0) };
        simd.mul(channels, simd.splat(shift))
    }

    /// Turns `x` into `y`, and gives the reciprocal of the standard deviation.
    #[inline(always)]
    pub fn normalize(&self, simd: impl Simd, x: &mut [Line]) -> f32 {
        let (one, width) = (simd.splat(1.0), x.len());
        let (mut sums, mut squares) = (simd.splat(0.0), simd.splat(0.0));
        for line in &*x {
            sums = simd.mul_add(simd.load(line), one, sums);
        }
        let mean = simd.sum_of_lanes(sums) * self.per_channel;
        for (index, line) in x.iter_mut().enumerate() {
            let centred = simd.mul_add(simd.load(line), one, self.shift(simd, -mean, index, width));
            (*line, squares) = (simd.store(centred), simd.mul_add(centred, centred, squares));
        }
        let variance = simd.sum_of_lanes(squares) * self.per_channel;
        let scale = (variance + LAYER_NORM_EPSILON).sqrt().recip();
        for line in x {
            *line = simd.store(simd.mul(simd.load(line), simd.splat(scale)));
        }
        scale
    }

    /// Turns `v` into `scale (v - mean v - y mean(y v))`, which is the Jacobian times `v`. It is
    /// symmetric, so it serves gradients and tangents alike.
    #[inline(always)]
    pub fn apply_jacobian(&self, simd: impl Simd, y: &[Line], scale: f32, v: &mut [Line]) {
        let (mut sums, mut products) = (simd.splat(0.0), simd.splat(0.0));
        for (y, v) in y.iter().zip(&*v) {
            sums = simd.mul_add(simd.load(v), simd.splat(1.0), sums);
            products = simd.mul_add(simd.load(v), simd.load(y), products);
        }
        let (factor, width) = (-scale * self.per_channel, y.len());
        let shift = factor * simd.sum_of_lanes(sums);
        let along_y = simd.splat(factor * simd.sum_of_lanes(products));
        for (index, (y, v)) in y.iter().zip(v).enumerate() {
            let removed =
                simd.mul_add(simd.load(y), along_y, self.shift(simd, shift, index, width));
            *v = simd.store(simd.mul_add(simd.load(v), simd.splat(scale), removed));
        }
    }
}
