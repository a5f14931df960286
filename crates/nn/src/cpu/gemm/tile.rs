//! The inner loop of every product: a tile of sums that stays in registers.

use crate::cpu::prefetch;
use crate::cpu::simd::{Line, Simd};

/// Cuts a matrix of some `rows`, each of `width` lines, into tiles that fit the registers. It runs
/// `body` with each tile's corner, and with its size as two constants.
macro_rules! for_each_tile {
    ($simd:expr, $rows:expr, $width:expr, |$top:ident, $left:ident, $height:ident, $lines:ident| $body:block) => {{
        macro_rules! of_size {
                            ($size:literal, $first:ident) => {{
                                const $height: usize = $size;
                                let $top = $first;
                                for $left in (0..$width / $lines).map(|part| part * $lines) $body
                                $first += $size;
                            }};
                        }
        macro_rules! of_width {
            ($size:literal) => {{
                const $lines: usize = $size;
                let mut first = 0;
                loop {
                    // A tile of one or two rows waits for its loads, so seven and eight are halved.
                    match $rows - first {
                        0 => break,
                        1 => of_size!(1, first),
                        2 => of_size!(2, first),
                        3 => of_size!(3, first),
                        4 | 7 | 8 => of_size!(4, first),
                        5 => of_size!(5, first),
                        _ => of_size!(6, first),
                    }
                }
            }};
        }
        match $simd.tile_width() {
            4.. if $width % 4 == 0 => of_width!(4),
            2.. if $width % 2 == 0 => of_width!(2),
            _ => of_width!(1),
        }
    }};
}
pub(super) use for_each_tile;

/// `sums[row][line]` is the sum, over `depth` steps, of `factors[row][step * stride]` times
/// `block[step * width + line]`.
#[inline(always)]
pub fn tile<S: Simd, const INT16: bool, const ROWS: usize, const LINES: usize>(
    simd: S,
    (factors, stride): ([&[f32]; ROWS], usize),
    (block, width): (&[Line], usize),
    depth: usize,
) -> [[S::Vector; LINES]; ROWS] {
    let last = depth.checked_sub(1).expect("a step");
    assert!(last * width + LINES <= block.len());
    factors.iter().for_each(|row| assert!(last * stride < row.len()));
    let mut sums = [[simd.splat(0.0); LINES]; ROWS];
    let ahead = prefetch::take(depth).unwrap_or(prefetch::Lines::of(block));
    macro_rules! step {
        ($step:expr) => {{
            let step = $step;
            ahead.fetch(step);
            let mut vectors = [simd.splat(0.0); LINES];
            for (line, vector) in vectors.iter_mut().enumerate() {
                // SAFETY: the assertions above cover every step.
                *vector = simd.load(unsafe { block.get_unchecked(step * width + line) });
            }
            for row in 0..ROWS {
                // SAFETY: as above.
                let factor = simd.splat(unsafe { *factors[row].get_unchecked(step * stride) });
                for line in 0..LINES {
                    sums[row][line] = match INT16 {
                        true => simd.add_pair_products(factor, vectors[line], sums[row][line]),
                        false => simd.mul_add(factor, vectors[line], sums[row][line]),
                    };
                }
            }
        }};
    }
    for pair in 0..depth / 2 {
        step!(2 * pair);
        step!(2 * pair + 1);
    }
    if depth % 2 == 1 {
        step!(last);
    }
    if INT16 {
        for sum in sums.as_flattened_mut() {
            *sum = simd.to_floats(*sum);
        }
    }
    sums
}
