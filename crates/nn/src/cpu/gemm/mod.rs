//! The dense matrix products of the fast path, in f32 or in 16-bit integers. The main type is
//! [`Gemm`].
//!
//! `tile.rs` has the inner loop, and `operands.rs` brings numbers into the form that it reads.

mod operands;
#[cfg(test)]
mod tests;
mod tile;

use super::simd::{LANES, Level, Line, Simd, floats, vectorised};
pub use operands::{Activations, BlockPlace, Blocks, MOST_OUTER_ROWS, PackedBlocks, take};
use tile::{for_each_tile, tile};

/// The instructions and the kind of number that products are taken in.
#[derive(Clone, Copy)]
pub struct Gemm {
    pub level: Level,
    pub is_int16: bool,
}

/// A row or a row-major block, as the products read it.
///
/// In int16, each lane holds two numbers of the dimension that is summed over (see `operands.rs`),
/// and each stands for itself times `scale`. In f32 the scale is 1.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub lines: &'a [Line],
    pub scale: f32,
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
    /// Sets each row of `products` to one of `rows` times a `block` that is `width` lines wide. A
    /// row's result does not depend on the other rows.
    pub fn products(self, rows: &[Operand], block: Operand, width: usize, products: &mut [Line]) {
        let depth = block.lines.len() / width;
        specialised!(self, |simd, INT16| for_each_tile!(
            simd,
            rows.len(),
            width,
            |top, left, ROWS, LINES| {
                let (rows, mut factors) = (&rows[top..][..ROWS], [&[][..]; ROWS]);
                for row in 0..ROWS {
                    factors[row] = floats(rows[row].lines);
                }
                let sums = tile::<_, INT16, ROWS, LINES>(
                    simd,
                    (factors, 1),
                    (&block.lines[left..], width),
                    depth,
                );
                for row in 0..ROWS {
                    let lines = &mut products[(top + row) * width + left..][..LINES];
                    set_scaled(simd, lines, &sums[row], rows[row].scale * block.scale);
                }
            }
        ))
    }

    /// Multiplies each row of a matrix by a `block` that is `width` lines wide, and adds that to the
    /// row of `totals` whose number is in `places`.
    pub fn add_products(
        self,
        matrix: Operand,
        block: Operand,
        width: usize,
        (totals, places): (&mut [Line], &[u32]),
    ) {
        let (depth, scale) = (block.lines.len() / width, matrix.scale * block.scale);
        specialised!(self, |simd, INT16| for_each_tile!(
            simd,
            places.len(),
            width,
            |top, left, ROWS, LINES| {
                let (rows, mut factors) =
                    (&floats(matrix.lines)[top * depth..][..ROWS * depth], [&[][..]; ROWS]);
                for row in 0..ROWS {
                    factors[row] = &rows[row * depth..];
                }
                let sums = tile::<_, INT16, ROWS, LINES>(
                    simd,
                    (factors, 1),
                    (&block.lines[left..], width),
                    depth,
                );
                for (sums, &place) in sums.iter().zip(&places[top..][..ROWS]) {
                    add_scaled(
                        simd,
                        &mut totals[place as usize * width + left..][..LINES],
                        sums,
                        scale,
                    );
                }
            }
        ))
    }

    /// Adds `inputs' x gradients` to a `block`, or sets it to that if it `is_new`. The operands are
    /// from [`Self::outer_inputs`] and [`Self::gradients`], and the last two are `width` lines wide.
    pub fn outer_products(
        self,
        inputs: &[Line],
        gradients: Operand,
        width: usize,
        (block, is_new): (&mut [Line], bool),
    ) {
        let (depth, rows) = (gradients.lines.len() / width, block.len() / width);
        let stride = inputs.len() / depth * LANES;
        specialised!(self, |simd, INT16| for_each_tile!(
            simd,
            rows,
            width,
            |top, left, ROWS, LINES| {
                let mut factors = [&[][..]; ROWS];
                for (row, factors) in factors.iter_mut().enumerate() {
                    *factors = &floats(inputs)[top + row..];
                }
                let of_tile = (&gradients.lines[left..], width);
                let sums = tile::<_, INT16, ROWS, LINES>(simd, (factors, stride), of_tile, depth);
                for (row, sums) in sums.iter().enumerate() {
                    let lines = &mut block[(top + row) * width + left..][..LINES];
                    match is_new {
                        true => set_scaled(simd, lines, sums, gradients.scale),
                        false => add_scaled(simd, lines, sums, gradients.scale),
                    }
                }
            }
        ))
    }
}

#[inline(always)]
fn set_scaled<S: Simd>(simd: S, lines: &mut [Line], vectors: &[S::Vector], scale: f32) {
    for (line, &vector) in lines.iter_mut().zip(vectors) {
        *line = simd.store(simd.mul(vector, simd.splat(scale)));
    }
}

#[inline(always)]
fn add_scaled<S: Simd>(simd: S, lines: &mut [Line], vectors: &[S::Vector], scale: f32) {
    for (line, &vector) in lines.iter_mut().zip(vectors) {
        simd.add_scaled(line, vector, scale);
    }
}
