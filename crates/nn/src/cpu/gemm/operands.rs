//! Activations, weights and gradients in the form that the products read.
//!
//! In f32 that is the numbers as they are. In int16, each row of activations, each block of weights
//! and each batch of gradients is scaled so that its largest number is as large as it can be while
//! no 32-bit sum can overflow. That leaves over 13 bits, where bf16 has 9 and TF32 has 12.
//!
//! A lane's two numbers are the same lane of two neighbouring lines, so packing needs no shuffles.

use super::{Gemm, Operand};
use crate::cpu::kernels;
use crate::cpu::prefetch::Region;
use crate::cpu::simd::{LANES, Line, ROUNDER, Simd, vectorised};

/// An outer product sums over at most this many rows at a time.
pub const MOST_OUTER_ROWS: usize = 64;
/// The largest integer in a row. [`MOST_OUTER_ROWS`] times its square fits an `i32`.
const ROW_LIMIT: f32 = 5792.0;
/// Numbers smaller than this are scaled as if they were this large. So zeros have a scale, and the
/// product of two scales is no denormal, which would be slow.
const LEAST_MAGNITUDE: f32 = 1e-12;

/// Rows of the same width, each with its own scale.
pub struct Activations {
    is_int16: bool,
    /// The lines that a row takes here.
    stride: usize,
    lines: Vec<Line>,
    scales: Vec<f32>,
}

impl Activations {
    pub fn new(gemm: Gemm, width: usize) -> Self {
        let stride = gemm.packed_width(width);
        Self { is_int16: gemm.is_int16, stride, lines: Vec::new(), scales: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.scales.len()
    }

    pub fn regions(&self) -> [Region; 2] {
        [Region::of(&self.lines), Region::of(&self.scales)]
    }

    pub fn truncate(&mut self, rows: usize) {
        self.lines.truncate(rows * self.stride);
        self.scales.truncate(rows);
    }

    #[inline(always)]
    pub fn push(&mut self, simd: impl Simd, row: &[Line]) {
        if !self.is_int16 {
            row.iter().for_each(|&line| self.lines.push(line));
            return self.scales.push(1.0);
        }
        let (scale, factor) = scale_and_factor(simd, row, ROW_LIMIT);
        let factor = simd.splat(factor);
        for line in 0..self.stride {
            self.lines.push(quantize(simd, [row.get(2 * line), row.get(2 * line + 1)], factor));
        }
        self.scales.push(scale);
    }

    #[inline(always)]
    pub fn rows(&self, ids: &[u32]) -> impl Iterator<Item = Operand<'_>> {
        let (lines, scales, stride) = (&self.lines[..], &self.scales[..], self.stride);
        ids.iter().map(move |&id| Operand {
            lines: &lines[id as usize * stride..(id as usize + 1) * stride],
            scale: scales[id as usize],
        })
    }

    /// One line of a row, before the row's scale.
    #[inline(always)]
    pub fn unscaled<S: Simd>(&self, simd: S, row: usize, line: usize) -> S::Vector {
        if !self.is_int16 {
            return simd.load(&self.lines[row * self.stride + line]);
        }
        let (zero, pairs) = (simd.splat(0.0), simd.load(&self.lines[row * self.stride + line / 2]));
        let high = if line.is_multiple_of(2) {
            simd.pair_lows(zero, pairs)
        } else {
            simd.pair_highs(zero, pairs)
        };
        simd.mul(simd.to_floats(high), simd.splat(1.0 / 65_536.0))
    }
}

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
        self.block_length = gemm.packed_width(input_width) * LANES * width;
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
    fn packed_width(self, width: usize) -> usize {
        if self.is_int16 { width.div_ceil(2) } else { width }
    }

    /// Packs a `block` that is `width` lines wide into one of [`PackedBlocks::places`], in int16.
    pub fn quantize(self, block: &[Line], width: usize, BlockPlace { lines, scale }: BlockPlace) {
        // The block's transpose has the same integers, and is summed along the other side.
        let longest_sum = (block.len() / width).max(width * LANES);
        let limit = i32::MAX as usize / (ROW_LIMIT as usize * longest_sum);
        vectorised!(self.level, |simd| {
            let factor;
            (*scale, factor) = scale_and_factor(simd, block, limit as f32);
            for (rows, packed) in
                block.chunks(2 * LANES * width).zip(lines.chunks_mut(LANES * width))
            {
                let (first, second) = rows.split_at(packed.len());
                for (at, (packed, line)) in packed.iter_mut().zip(first).enumerate() {
                    *packed = quantize(simd, [Some(line), second.get(at)], simd.splat(factor));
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
        vectorised!(self.level, |simd| for down in 0..input_width {
            let rows = &block.lines[down / 2 * LANES * width..][..LANES * width];
            for across in 0..width.div_ceil(2) {
                // Pairs of inputs become pairs of outputs, and then whole lanes are transposed.
                let mut square = [Line::ZERO; LANES];
                for (line, row) in square.iter_mut().zip(rows.chunks_exact(width)) {
                    let first = simd.load(&row[2 * across]);
                    let second = simd.load(row.get(2 * across + 1).unwrap_or(&Line::ZERO));
                    *line = simd.store(match down % 2 {
                        0 => simd.pair_lows(first, second),
                        _ => simd.pair_highs(first, second),
                    });
                }
                for (row, &line) in simd.transpose(square.each_ref()).iter().enumerate() {
                    lines[(across * LANES + row) * input_width + down] = line;
                }
            }
        })
    }

    /// The inputs of an outer product, as one matrix, from some `rows` of `width` lines. The sum runs
    /// over the rows, so in int16 each lane holds two of them. Their scales go to [`Self::gradients`].
    pub fn outer_inputs<'a>(
        self,
        rows: &[Operand],
        width: usize,
        room: &'a mut Vec<Line>,
    ) -> &'a [Line] {
        assert!(rows.len() <= MOST_OUTER_ROWS);
        if !self.is_int16 {
            let room = take(room, rows.len() * width);
            room.chunks_mut(width).zip(rows).for_each(|(to, row)| to.copy_from_slice(row.lines));
            return room;
        }
        let stride = width.next_multiple_of(2);
        let room = take(room, rows.len().div_ceil(2) * stride);
        vectorised!(self.level, |simd| for (pair, packed) in
            rows.chunks(2).zip(room.chunks_exact_mut(stride))
        {
            // An odd last row is paired with itself, and meets zeros among the gradients.
            let lines = pair[0].lines.iter().zip(pair[pair.len() - 1].lines);
            for ([even, odd], (a, b)) in packed.as_chunks_mut().0.iter_mut().zip(lines) {
                *even = simd.store(simd.pair_lows(simd.load(a), simd.load(b)));
                *odd = simd.store(simd.pair_highs(simd.load(a), simd.load(b)));
            }
        });
        room
    }

    /// The `gradients` of the products of some `inputs`, as the block of an outer product with those
    /// inputs, and as rows.
    pub fn gradients<'a>(
        self,
        gradients: &'a [Line],
        inputs: &[Operand],
        room: &'a mut Vec<Line>,
    ) -> [Operand<'a>; 2] {
        let (count, width) = (inputs.len(), gradients.len() / inputs.len());
        let (stride, mut block) =
            (self.packed_width(width), Operand { lines: gradients, scale: 1.0 });
        let mut rows = block;
        if self.is_int16 {
            let pairs = count.div_ceil(2);
            let (of_rows, of_block) =
                take(room, pairs * (2 * stride + width)).split_at_mut(pairs * 2 * stride);
            [rows.scale, block.scale] = vectorised!(self.level, |simd| match width {
                4 => quantize_gradients(simd, gradients, inputs, 4, [of_rows, of_block]),
                2 => quantize_gradients(simd, gradients, inputs, 2, [of_rows, of_block]),
                _ => quantize_gradients(simd, gradients, inputs, width, [of_rows, of_block]),
            });
            (rows.lines, block.lines) = (&of_rows[..count * stride], of_block);
        }
        [block, rows]
    }
}

/// Writes both forms of [`Gemm::gradients`] in one pass, and gives their scales.
#[inline(always)]
fn quantize_gradients<S: Simd>(
    simd: S,
    gradients: &[Line],
    inputs: &[Operand],
    width: usize,
    [of_rows, of_block]: [&mut [Line]; 2],
) -> [f32; 2] {
    let (scale, factor) = scale_and_factor(simd, gradients, ROW_LIMIT);
    let input_scale =
        f32::from_bits(inputs.iter().fold(0, |bits, row| row.scale.to_bits().max(bits)));
    let (stride, per_input_scale) = (width.div_ceil(2), factor / input_scale);
    let places = of_rows.chunks_exact_mut(2 * stride).zip(of_block.chunks_exact_mut(width));
    for (pair, (two_rows, of_block)) in places.enumerate() {
        let [a, b] = [2 * pair, (2 * pair + 1).min(inputs.len() - 1)];
        let of_a = simd.splat(inputs[a].scale * per_input_scale);
        let of_b = simd.splat(if a == b { 0.0 } else { inputs[b].scale * per_input_scale });
        let (a, b) = (&gradients[a * width..][..width], &gradients[b * width..][..width]);
        for line in 0..width {
            of_block[line] = simd
                .store(simd.pair_lows(round(simd, &a[line], of_a), round(simd, &b[line], of_b)));
        }
        for line in 0..stride {
            for (at, row) in [(line, a), (stride + line, b)] {
                let lines = [row.get(2 * line), row.get(2 * line + 1)];
                two_rows[at] = quantize(simd, lines, simd.splat(factor));
            }
        }
    }
    [scale, scale * input_scale]
}

/// The first `length` lines of a buffer that only grows, with whatever they held before.
pub fn take(room: &mut Vec<Line>, length: usize) -> &mut [Line] {
    room.resize(room.len().max(length), Line::ZERO);
    &mut room[..length]
}

/// What an integer stands for if the largest of `lines` becomes `limit`, and its reciprocal. If any
/// number is not finite then neither is the scale, so that a diverged run does not go unnoticed.
#[inline(always)]
fn scale_and_factor<S: Simd>(simd: S, lines: &[Line], limit: f32) -> (f32, f32) {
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
fn round<S: Simd>(simd: S, line: &Line, factor: S::Vector) -> S::Vector {
    simd.mul_add(simd.load(line), factor, simd.splat(ROUNDER))
}

/// A missing line counts as zeros.
#[inline(always)]
fn quantize<S: Simd>(simd: S, [a, b]: [Option<&Line>; 2], factor: S::Vector) -> Line {
    let (a, b) = (a.unwrap_or(&Line::ZERO), b.unwrap_or(&Line::ZERO));
    simd.store(simd.pair_lows(round(simd, a, factor), round(simd, b, factor)))
}
