//! Weights and gradients in the form that the products read.
//!
//! In f32 that is the numbers as they are. In int16, each row of activations, each block of weights
//! and each batch of gradients is scaled so that its largest number is as large as it can be while
//! no 32-bit sum can overflow. That leaves over 13 bits, where bf16 has 9 and TF32 has 12.
//!
//! A lane's two numbers are from the two halves of a line, so packing needs no shuffles.

use super::{Gemm, Operand};
use crate::cpu::kernels;
use crate::cpu::prefetch::Region;
use crate::cpu::simd::{HalfLine, LANES, Line, ROUNDER, Simd, vectorised, with_constant_width};

/// An outer product sums over at most this many rows at a time.
pub const MOST_OUTER_ROWS: usize = 64;
/// A block with a longer side than this would have too few bits in int16.
pub const LONGEST_INT16_SUM: usize = 256;
/// The largest integer in a row. [`MOST_OUTER_ROWS`] times its square fits an `i32`.
pub(super) const ROW_LIMIT: f32 = 5792.0;
/// Numbers smaller than this are scaled as if they were this large. So zeros have a scale, and the
/// product of two scales is no denormal, which would be slow.
const LEAST_MAGNITUDE: f32 = 1e-12;

/// Blocks of weights of the same shape, one after another.
#[derive(Clone, Copy)]
pub struct Blocks<'a> {
    lines: &'a [Line],
    block_length: usize,
    /// Each block's scale in int16. In f32 there are none.
    scales: &'a [f32],
}

impl<'a> Blocks<'a> {
    pub fn of_floats(lines: &'a [Line], block_length: usize) -> Self {
        Self { lines, block_length, scales: &[] }
    }

    /// The place of some blocks, as far as they exist.
    pub fn region(self, blocks: std::ops::Range<usize>) -> Region {
        let lines = blocks.start * self.block_length..blocks.end * self.block_length;
        Region::of(self.lines.get(lines).unwrap_or_default())
    }

    pub fn get(self, index: usize) -> Operand<'a> {
        let lines = &self.lines[index * self.block_length..][..self.block_length];
        Operand { lines, scale: self.scales.get(index).copied().unwrap_or(1.0) }
    }
}

/// Room for [`Blocks`] that [`Gemm::quantize`] or [`Gemm::transpose`] fills.
#[derive(Default)]
pub struct PackedBlocks {
    lines: Vec<Line>,
    block_length: usize,
    scales: Vec<f32>,
}

/// The room for one block among [`PackedBlocks`].
pub struct BlockPlace<'a> {
    lines: &'a mut [Line],
    scale: &'a mut f32,
}

impl PackedBlocks {
    /// Makes room for `count` blocks, which take rows of `input_width` lines to rows of `width`.
    pub fn places(
        &mut self,
        gemm: Gemm,
        count: usize,
        [input_width, width]: [usize; 2],
    ) -> impl Iterator<Item = BlockPlace<'_>> {
        self.block_length = input_width * LANES * width / if gemm.is_int16 { 2 } else { 1 };
        self.lines.resize(self.lines.len().max(count * self.block_length), Line::ZERO);
        self.scales.resize(count, 1.0);
        let places = self.lines.chunks_mut(self.block_length).zip(&mut self.scales);
        places.map(|(lines, scale)| BlockPlace { lines, scale })
    }

    pub fn blocks(&self) -> Blocks<'_> {
        Blocks { lines: &self.lines, block_length: self.block_length, scales: &self.scales }
    }
}

impl Gemm {
    /// Packs a `block` that is `width` lines wide into one of [`PackedBlocks::places`], in int16.
    pub fn quantize(self, block: &[Line], width: usize, BlockPlace { lines, scale }: BlockPlace) {
        // The block's transpose has the same integers, and is summed along the other side.
        let longest_sum = (block.len() / width).max(width * LANES);
        let limit = i32::MAX as usize / (ROW_LIMIT as usize * longest_sum);
        vectorised!(self.level, |simd| {
            let factor;
            (*scale, factor) = scale_and_factor(simd, block, limit as f32);
            let factor = simd.splat(factor);
            for (rows, packed) in
                block.chunks(LANES * width).zip(lines.chunks_mut(LANES / 2 * width))
            {
                let (first, second) = rows.split_at(packed.len());
                for ((packed, first), second) in packed.iter_mut().zip(first).zip(second) {
                    let (first, second) = (round(simd, first, factor), round(simd, second, factor));
                    *packed = simd.store(simd.pair_lows(first, second));
                }
            }
        })
    }

    /// Puts the transpose of a `block` in one of [`PackedBlocks::places`]. The block takes rows of
    /// `input_width` lines to rows of `width`.
    pub fn transpose(
        self,
        block: Operand,
        [input_width, width]: [usize; 2],
        BlockPlace { lines, scale }: BlockPlace,
    ) {
        *scale = block.scale;
        if !self.is_int16 {
            return kernels::transpose(self.level, block.lines, width, lines);
        }
        const HALF: usize = LANES / 2;
        vectorised!(self.level, |simd| for down in 0..input_width {
            let rows = &block.lines[down * HALF * width..][..HALF * width];
            for across in (0..width).step_by(2) {
                // Pairs of inputs become pairs of outputs, and then whole lanes are transposed.
                let mut square = [Line::ZERO; LANES];
                let halves: &mut [[HalfLine; 2]; LANES] = bytemuck::cast_mut(&mut square);
                for (input, row) in rows.chunks_exact(width).enumerate() {
                    for (side, at) in [across, (across + 1).min(width - 1)].into_iter().enumerate()
                    {
                        let [first, second]: &[HalfLine; 2] = bytemuck::cast_ref(&row[at]);
                        [halves[input][side], halves[input + HALF][side]] =
                            bytemuck::cast(simd.store(simd.pair(first, second)));
                    }
                }
                let square = simd.transpose(square.each_ref());
                for (row, &line) in square.iter().enumerate().take((width - across) * HALF) {
                    lines[(across * HALF + row) * input_width + down] = line;
                }
            }
        })
    }

    /// The inputs of an outer product, as one matrix: the `rows` of `width` lines whose numbers are in
    /// `ids`. The sum runs over the rows, so in int16 each lane holds two of them.
    pub fn outer_inputs<'a>(
        self,
        rows: Operand,
        ids: &[u32],
        width: usize,
        room: &'a mut Vec<Line>,
    ) -> Operand<'a> {
        assert!(ids.len() <= MOST_OUTER_ROWS);
        let lines =
            take(room, width * if self.is_int16 { ids.len().div_ceil(2) } else { ids.len() });
        vectorised!(self.level, |simd| with_constant_width!(
            width,
            match self.is_int16 {
                true => {
                    let halves: &[HalfLine] = bytemuck::cast_slice(rows.lines);
                    for (pair, packed) in lines.chunks_exact_mut(width).enumerate() {
                        // An odd last row is paired with itself, and meets zeros among the gradients.
                        let [a, b] = [ids[2 * pair], ids[(2 * pair + 1).min(ids.len() - 1)]];
                        let a = &halves[a as usize * width..][..width];
                        let b = &halves[b as usize * width..][..width];
                        for line in 0..width {
                            packed[line] = simd.store(simd.pair(&a[line], &b[line]));
                        }
                    }
                }
                false => {
                    for (row, &id) in lines.chunks_exact_mut(width).zip(ids) {
                        row.copy_from_slice(&rows.lines[id as usize * width..][..width]);
                    }
                }
            }
        ));
        Operand { lines, scale: rows.scale }
    }

    /// The `gradients` of some products, which are `width` lines each, in the two forms that a
    /// backward pass reads.
    pub fn gradients<'a>(
        self,
        gradients: &'a [Line],
        width: usize,
        room: &'a mut Vec<Line>,
    ) -> Gradients<'a> {
        if !self.is_int16 {
            let both = Operand { lines: gradients, scale: 1.0 };
            return Gradients { as_rows: both, as_block: both };
        }
        let length = gradients.len().div_ceil(2 * width) * width;
        let (as_rows, as_block) = take(room, 2 * length).split_at_mut(length);
        let scale = vectorised!(self.level, |simd| {
            let (scale, factor) = scale_and_factor(simd, gradients, ROW_LIMIT);
            let (halves, factor) = (bytemuck::cast_slice_mut(as_rows), simd.splat(factor));
            let (used, odd_row) = halves.split_at_mut(gradients.len());
            for (half, line) in used.iter_mut().zip(gradients) {
                *half = simd.narrow(round(simd, line, factor));
            }
            odd_row.fill(HalfLine([0; LANES / 2]));
            with_constant_width!(width, {
                let pairs = halves.chunks_exact(2 * width);
                for (packed, pair) in as_block.chunks_exact_mut(width).zip(pairs) {
                    for line in 0..width {
                        packed[line] = simd.store(simd.pair(&pair[line], &pair[width + line]));
                    }
                }
            });
            scale
        });
        let [as_rows, as_block] = [as_rows, as_block].map(|lines| Operand { lines, scale });
        Gradients { as_rows, as_block }
    }
}

/// The gradients of a batch of products.
#[derive(Clone, Copy)]
pub struct Gradients<'a> {
    /// These are multiplied by transposed weights.
    pub as_rows: Operand<'a>,
    /// This is the block of an outer product.
    pub as_block: Operand<'a>,
}

/// The first `length` lines of a buffer that only grows, with whatever they held before.
pub fn take(room: &mut Vec<Line>, length: usize) -> &mut [Line] {
    room.resize(room.len().max(length), Line::ZERO);
    &mut room[..length]
}

/// What an integer stands for if the largest of `lines` becomes `limit`, and its reciprocal. If any
/// number is not finite then neither is the scale, so that a diverged run does not go unnoticed.
#[inline(always)]
pub(super) fn scale_and_factor<S: Simd>(simd: S, lines: &[Line], limit: f32) -> (f32, f32) {
    let mut largest = simd.splat(LEAST_MAGNITUDE);
    for line in lines {
        largest = simd.larger_magnitude(largest, simd.load(line));
    }
    let bits: [u32; LANES] = bytemuck::cast(simd.store(largest));
    let largest = f32::from_bits(bits.into_iter().fold(0, u32::max));
    (largest * limit.recip(), limit / largest)
}

/// Leaves `line` times `factor`, rounded, in the low 16 bits of each lane.
#[inline(always)]
pub(super) fn round<S: Simd>(simd: S, line: &Line, factor: S::Vector) -> S::Vector {
    simd.mul_add(simd.load(line), factor, simd.splat(ROUNDER))
}
