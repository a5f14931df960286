//! The dense matrix products of the fast path, in f32 or in 16-bit integers. The main type is
//! [`Gemm`].
//!
//! `tile.rs` has the inner loop, and `operands.rs` brings numbers into the form that it reads.

mod operands;
#[cfg(test)]
mod tests;
mod tile;

use super::simd::{LANES, Level, Line, Simd, floats, vectorised};
pub use operands::{Activations, Blocks, MOST_OUTER_ROWS, PackedBlocks, take};
use tile::{for_tile_width, tile};

/// The instructions and the kind of number that products are taken in.
#[derive(Clone, Copy)]
pub struct Gemm {
    pub level: Level,
    pub is_int16: bool,
}

/// A row or a row-major block, as the products read it.
///
/// In int16, each lane holds two numbers that follow each other in the dimension that is summed
/// over, and each stands for itself times `scale`. In f32 the scale is 1.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub lines: &'a [Line],
    pub scale: f32,
}

/// Where the product of each row goes.
pub enum Destination<'a> {
    /// It replaces the row of the same number.
    Set(&'a mut [Line]),
    /// It is added to the row whose number is listed for it.
    Add(&'a mut [Line], &'a [u32]),
}

/// Compiles `body` once for each level and each kind of number, which `$is_int16` names.
macro_rules! specialised {
    ($gemm:expr, |$simd:ident, $is_int16:ident| $body:expr) => {
        if $gemm.is_int16 {
            const $is_int16: bool = true;
            vectorised!($gemm.level, |$simd| $body)
        } else {
            const $is_int16: bool = false;
            vectorised!($gemm.level, |$simd| $body)
        }
    };
}

impl Gemm {
    /// Multiplies each of `rows` by a `block` that is `width` lines wide. A row's result does not
    /// depend on the other rows.
    pub fn products(self, rows: &[Operand], block: Operand, width: usize, mut to: Destination) {
        specialised!(self, |simd, INT16| for_tile_width!(simd, width, |LINES| {
            let mut first = 0;
            macro_rules! take {
                ($count:literal) => {{
                    let tile = rows[first..].first_chunk::<$count>().expect("enough rows");
                    products::<_, INT16, $count, LINES>(simd, tile, first, block, width, &mut to);
                    first += $count;
                }};
            }
            loop {
                // A tile of one or two rows waits for its loads, so seven and eight are halved.
                match rows.len() - first {
                    0 => break,
                    1 => take!(1),
                    2 => take!(2),
                    3 => take!(3),
                    4 | 7 | 8 => take!(4),
                    5 => take!(5),
                    _ => take!(6),
                }
            }
        }))
    }

    /// `block += inputs' x gradients`, where `block` and `gradients` are `width` lines wide. The
    /// operands are from [`Self::outer_inputs`] and [`Self::gradients`].
    pub fn add_outer_products(
        self,
        inputs: &[&[Line]],
        gradients: Operand,
        width: usize,
        block: &mut [Line],
    ) {
        specialised!(self, |simd, INT16| for_tile_width!(simd, width, |LINES| {
            for (line, rows) in block.chunks_mut(LANES * width).enumerate() {
                let factors = (inputs, gradients, line);
                add_outer_products::<_, INT16, 6, LINES>(simd, factors, 0, width, rows);
                add_outer_products::<_, INT16, 6, LINES>(simd, factors, 6, width, rows);
                add_outer_products::<_, INT16, 4, LINES>(simd, factors, 12, width, rows);
            }
        }))
    }
}

#[inline(always)]
fn products<S: Simd, const INT16: bool, const ROWS: usize, const LINES: usize>(
    simd: S,
    rows: &[Operand; ROWS],
    first_row: usize,
    block: Operand,
    width: usize,
    to: &mut Destination,
) {
    let depth = block.lines.len() / width;
    let mut numbers = [&[][..]; ROWS];
    for row in 0..ROWS {
        numbers[row] = &floats(rows[row].lines)[..depth];
    }
    for first in (0..width / LINES).map(|part| part * LINES) {
        let sums = tile::<S, INT16, ROWS, LINES>(
            simd,
            (block.lines, [depth, width], first),
            // SAFETY: `tile` asks only for steps below `depth`, which is each row's length.
            #[inline(always)]
            |row, step| unsafe { *numbers[row].get_unchecked(step) },
        );
        match to {
            Destination::Set(lines) => {
                let lines = &mut lines[first_row * width..][..ROWS * width];
                for row in 0..ROWS {
                    let scale = simd.splat(rows[row].scale * block.scale);
                    let lines = &mut lines[row * width + first..][..LINES];
                    for (line, sum) in lines.iter_mut().zip(sums[row]) {
                        *line = simd.store(if INT16 { simd.mul(sum, scale) } else { sum });
                    }
                }
            }
            Destination::Add(lines, numbers) => {
                for (row, &number) in numbers[first_row..][..ROWS].iter().enumerate() {
                    let scale = rows[row].scale * block.scale;
                    let lines = &mut lines[number as usize * width + first..][..LINES];
                    for (line, sum) in lines.iter_mut().zip(sums[row]) {
                        simd.add_scaled(line, sum, scale);
                    }
                }
            }
        }
    }
}

/// Adds to the `ROWS` of a block from `first_lane` on, among the sixteen that go with one `line`
/// of the inputs.
#[inline(always)]
fn add_outer_products<S: Simd, const INT16: bool, const ROWS: usize, const LINES: usize>(
    simd: S,
    (inputs, gradients, line): (&[&[Line]], Operand, usize),
    first_lane: usize,
    width: usize,
    sixteen_rows: &mut [Line],
) {
    for first in (0..width / LINES).map(|part| part * LINES) {
        let sums = tile::<S, INT16, ROWS, LINES>(
            simd,
            (gradients.lines, [inputs.len(), width], first),
            #[inline(always)]
            |row, step| inputs[step][line].0[first_lane + row],
        );
        for (row, sums) in sums.into_iter().enumerate() {
            let lines = &mut sixteen_rows[(first_lane + row) * width + first..][..LINES];
            for (line, sum) in lines.iter_mut().zip(sums) {
                simd.add_scaled(line, sum, gradients.scale);
            }
        }
    }
}
