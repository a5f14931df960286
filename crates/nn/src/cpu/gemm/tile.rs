//! The inner loop of every product: a tile of sums that stays in registers.

use crate::cpu::prefetch;
use crate::cpu::simd::{Line, Simd};

/// Runs `body` with `$lines` as the widest tile that fits the registers and divides `width`.
macro_rules! for_tile_width {
    ($simd:expr, $width:expr, |$lines:ident| $body:expr) => {
        if $simd.tile_width() >= 4 && $width % 4 == 0 {
            const $lines: usize = 4;
            $body
        } else if $simd.tile_width() >= 2 && $width % 2 == 0 {
            const $lines: usize = 2;
            $body
        } else {
            const $lines: usize = 1;
            $body
        }
    };
}
pub(super) use for_tile_width;

/// `sums[row][line]` is the sum over steps of `factor(row, step) * block[step][first + line]`, for a
/// block of `depth` steps by `width` lines.
#[inline(always)]
pub fn tile<S: Simd, const INT16: bool, const ROWS: usize, const LINES: usize>(
    simd: S,
    (block, [depth, width], first): (&[Line], [usize; 2], usize),
    factor: impl Fn(usize, usize) -> f32,
) -> [[S::Vector; LINES]; ROWS] {
    assert!(depth * width <= block.len() && first + LINES <= width);
    let mut sums = [[simd.splat(0.0); LINES]; ROWS];
    let ahead = prefetch::take(depth).unwrap_or(prefetch::Lines::of(block));
    for step in 0..depth {
        ahead.fetch(step);
        let mut vectors = [simd.splat(0.0); LINES];
        for (line, vector) in vectors.iter_mut().enumerate() {
            // SAFETY: the assertion above keeps the index within the block.
            *vector = simd.load(unsafe { block.get_unchecked(step * width + first + line) });
        }
        for (row, sums) in sums.iter_mut().enumerate() {
            let factor = simd.splat(factor(row, step));
            for (sum, vector) in sums.iter_mut().zip(vectors) {
                *sum = match INT16 {
                    true => simd.add_pair_products(factor, vector, *sum),
                    false => simd.mul_add(factor, vector, *sum),
                };
            }
        }
    }
    if INT16 {
        for sum in sums.as_flattened_mut() {
            *sum = simd.to_floats(*sum);
        }
    }
    sums
}
