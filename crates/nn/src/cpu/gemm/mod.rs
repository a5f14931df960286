//! The dense matrix products of the fast path, in f32 or in 16-bit integers. The main type is
//! [`Gemm`].
//!
//! `tile.rs` has the inner loop. `activations.rs` and `operands.rs` bring numbers into the form that it
//! reads.

mod activations;
mod operands;
#[cfg(test)]
mod tests;
mod tile;

use super::simd::{LANES, Level, Line, floats, vectorised};
pub use activations::Activations;
pub use operands::{
    BlockPlace, Blocks, Gradients, LONGEST_INT16_SUM, MOST_OUTER_ROWS, PackedBlocks, take,
};
use tile::{Product, RowPlaces};

/// The instructions and the kind of number that products are taken in.
#[derive(Clone, Copy)]
pub struct Gemm {
    pub level: Level,
    pub is_int16: bool,
}

/// A row-major matrix, as the products read it.
///
/// In int16, each lane holds two numbers of the dimension that is summed over (see `operands.rs`),
/// and each stands for itself times `scale`. In f32 the scale is 1.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub lines: &'a [Line],
    pub scale: f32,
}

/// The rows of a matrix that a product picks by their ids.
#[derive(Clone, Copy)]
pub struct ScaledRows<'a> {
    pub lines: &'a [Line],
    /// Each row's scale in int16. In f32 there are none.
    pub scales: &'a [f32],
}

/// Whether a product replaces what its target held, or is added to that.
#[derive(Clone, Copy, PartialEq)]
pub enum Write {
    Set,
    Add,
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
    /// Writes to each row of `products` the one of `rows` whose number is in `ids`, times a `block`. A
    /// row's result does not depend on the other rows.
    pub fn products(
        self,
        rows: ScaledRows,
        ids: &[u32],
        block: Operand,
        products: &mut [Line],
        write: Write,
    ) {
        let width = products.len() / ids.len();
        let depth = block.lines.len() / width;
        specialised!(self, |simd, INT16| {
            let (ScaledRows { lines, scales }, count, scale) =
                (rows, 1 + largest(ids), block.scale);
            assert!(count * depth <= floats(lines).len() && (!INT16 || count <= scales.len()));
            // SAFETY: a product asks only about its own rows.
            let id = move |row: usize| unsafe { *ids.get_unchecked(row) as usize };
            let product = Product {
                rows: ids.len(),
                depth,
                width,
                transposed: None,
                factors: floats(lines),
                block: block.lines,
                target: products,
                write,
                places_of: move |row| RowPlaces { factors: id(row), target: row },
                // SAFETY: the assertion covers every id.
                scale_of: move |row| {
                    if INT16 { scale * unsafe { scales.get_unchecked(id(row)) } } else { 1.0 }
                },
            };
            // SAFETY: as above, and `width` is such that the target has every row.
            unsafe { product.run::<_, INT16>(simd) }
        })
    }

    /// Multiplies each row of a matrix by a `block` that is `width` lines wide, and adds that to the
    /// row of `totals` whose number is in `places`.
    pub fn add_products(
        self,
        matrix: Operand,
        block: Operand,
        width: usize,
        totals: &mut [Line],
        places: &[u32],
    ) {
        let (depth, scale) = (block.lines.len() / width, matrix.scale * block.scale);
        specialised!(self, |simd, INT16| {
            assert!(places.len() * depth <= floats(matrix.lines).len());
            assert!((1 + largest(places)) * width <= totals.len());
            // SAFETY: a product asks only about its own rows.
            let place = move |row: usize| unsafe { *places.get_unchecked(row) as usize };
            let product = Product {
                rows: places.len(),
                depth,
                width,
                transposed: None,
                factors: floats(matrix.lines),
                block: block.lines,
                target: totals,
                write: Write::Add,
                places_of: move |row| RowPlaces { factors: row, target: place(row) },
                scale_of: move |_| scale,
            };
            // SAFETY: the assertions cover every row.
            unsafe { product.run::<_, INT16>(simd) }
        })
    }

    /// Writes `inputs' x gradients` to a `block`. The operands are from [`Self::outer_inputs`] and
    /// [`Self::gradients`], and the last two are `width` lines wide.
    pub fn outer_products(
        self,
        inputs: Operand,
        gradients: Operand,
        width: usize,
        block: &mut [Line],
        write: Write,
    ) {
        let (depth, rows) = (gradients.lines.len() / width, block.len() / width);
        let (stride, scale) = (inputs.lines.len() / depth * LANES, inputs.scale * gradients.scale);
        assert!(rows <= stride);
        specialised!(self, |simd, INT16| {
            let product = Product {
                rows,
                depth,
                width,
                transposed: Some(stride),
                factors: floats(inputs.lines),
                block: gradients.lines,
                target: block,
                write,
                places_of: |row| RowPlaces { factors: row, target: row },
                scale_of: move |_| scale,
            };
            // SAFETY: the inputs have `depth` rows of `stride` numbers, and the block has `rows`.
            unsafe { product.run::<_, INT16>(simd) }
        })
    }
}

#[inline(always)]
fn largest(ids: &[u32]) -> usize {
    ids.iter().fold(0, |largest, &id| id.max(largest)) as usize
}
