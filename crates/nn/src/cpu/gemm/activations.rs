//! The outputs of a layer, in the form that the products read. The main type is [`Activations`].

use super::operands::{ROW_LIMIT, round, scale_and_factor, take};
use super::{Operand, ScaledRows};
use crate::cpu::prefetch::Region;
use crate::cpu::simd::{
    HalfLine, LANES, Level, Line, ROUNDER, Simd, vectorised, with_constant_width,
};

/// Rows of the same width. In int16 each has its own scale.
pub struct Activations {
    is_int16: bool,
    /// The lines that a row takes as floats, or the half lines that it takes as integers.
    width: usize,
    count: usize,
    /// These only grow, so that a row that replaces another is written just once.
    lines: Vec<Line>,
    scales: Vec<f32>,
}

impl Activations {
    pub fn new(is_int16: bool, width: usize) -> Self {
        Self { is_int16, width, count: 0, lines: Vec::new(), scales: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn reserve(&mut self, rows: usize) {
        self.lines.reserve((rows * self.halves_per_row()).div_ceil(2));
        self.scales.reserve(rows);
    }

    pub fn truncate(&mut self, rows: usize) {
        self.count = self.count.min(rows);
    }

    fn halves_per_row(&self) -> usize {
        if self.is_int16 { self.width } else { 2 * self.width }
    }

    pub fn regions(&self) -> [Region; 2] {
        let lines = &self.lines[..self.count * self.halves_per_row() / 2];
        [Region::of(lines), Region::of(self.scales.get(..self.count).unwrap_or_default())]
    }

    /// Where the next `rows` will go, as far as there is room for them already.
    pub fn room_for(&self, rows: usize) -> Region {
        let line = |row: usize| (row * self.halves_per_row() / 2).min(self.lines.len());
        Region::of(&self.lines[line(self.count)..line(self.count + rows)])
    }

    pub fn rows(&self) -> ScaledRows<'_> {
        ScaledRows { lines: &self.lines, scales: &self.scales }
    }

    /// One row, which must be in f32.
    #[inline(always)]
    pub fn floats(&self, row: usize) -> &[Line] {
        debug_assert!(!self.is_int16);
        &self.lines[row * self.width..][..self.width]
    }

    /// Adds some rows, and gives their places and those of their scales.
    fn grow(&mut self, rows: usize) -> (&mut [HalfLine], &mut [f32]) {
        let (first, halves) = (self.count, self.halves_per_row());
        self.count += rows;
        if self.is_int16 && self.scales.len() < self.count {
            self.scales.resize(self.count, 0.0);
        }
        let lines = take(&mut self.lines, (self.count * halves).div_ceil(2));
        let scales = self.scales.get_mut(first..self.count).unwrap_or_default();
        (&mut bytemuck::cast_slice_mut(lines)[first * halves..self.count * halves], scales)
    }

    #[inline(always)]
    pub fn extend(&mut self, simd: impl Simd, rows: &[Line]) {
        let (width, is_int16) = (self.width, self.is_int16);
        let (halves, scales) = self.grow(rows.len() / width);
        if !is_int16 {
            return halves.copy_from_slice(bytemuck::cast_slice(rows));
        }
        with_constant_width!(width, {
            let places = halves.chunks_exact_mut(width).zip(scales);
            for (row, (halves, scale)) in rows.chunks_exact(width).zip(places) {
                let factor;
                (*scale, factor) = scale_and_factor(simd, row, ROW_LIMIT);
                for line in 0..width {
                    halves[line] = simd.narrow(round(simd, &row[line], simd.splat(factor)));
                }
            }
        })
    }

    /// Adds copies of the rows of `source` whose numbers are in `ids`.
    pub fn extend_from(&mut self, source: &Self, ids: &[u32]) {
        let (length, all) = (self.halves_per_row(), bytemuck::cast_slice(&source.lines));
        let (halves, scales) = self.grow(ids.len());
        for (row, &id) in halves.chunks_exact_mut(length).zip(ids) {
            row.copy_from_slice(&all[id as usize * length..][..length]);
        }
        scales.iter_mut().zip(ids).for_each(|(scale, &id)| *scale = source.scales[id as usize]);
    }

    /// The first `count` rows as a matrix with one scale, which a sum over rows needs.
    pub fn with_one_scale<'a>(
        &'a self,
        level: Level,
        count: usize,
        room: &'a mut Vec<Line>,
    ) -> Operand<'a> {
        if !self.is_int16 {
            return Operand { lines: &self.lines, scale: 1.0 };
        }
        let (width, scales) = (self.width, &self.scales[..count]);
        let lines = take(room, (count * width).div_ceil(2));
        let (from, to) = (bytemuck::cast_slice(&self.lines), bytemuck::cast_slice_mut(lines));
        let scale = vectorised!(level, |simd| {
            // In the order of their bits, NaN is the largest scale.
            let largest = f32::from_bits(scales.iter().fold(0, |bits, it| it.to_bits().max(bits)));
            let per_scale = 1.0 / (WIDENED * largest);
            with_constant_width!(width, {
                let rows = from.chunks_exact(width).zip(to.chunks_exact_mut(width));
                for ((from, to), scale) in rows.zip(scales) {
                    let factor = simd.splat(scale * per_scale);
                    for line in 0..width {
                        let numbers = widen(simd, &from[line]);
                        to[line] = simd.narrow(simd.mul_add(numbers, factor, simd.splat(ROUNDER)));
                    }
                }
            });
            largest
        });
        Operand { lines, scale }
    }

    /// Zeroes the numbers of `factors`, which has the shape of the first rows, wherever those rows
    /// are zero or less.
    #[inline(always)]
    pub fn keep_where_positive(&self, simd: impl Simd, factors: &mut [Line]) {
        if self.is_int16 {
            for (line, half) in factors.iter_mut().zip(bytemuck::cast_slice(&self.lines)) {
                *line = simd.store(simd.where_positive(widen(simd, half), simd.load(line)));
            }
        } else {
            for (line, own) in factors.iter_mut().zip(&self.lines) {
                *line = simd.store(simd.where_positive(simd.load(own), simd.load(line)));
            }
        }
    }

    /// The numbers that one row stands for.
    #[cfg(test)]
    pub fn numbers(&self, row: usize) -> Vec<f32> {
        if !self.is_int16 {
            return crate::cpu::simd::floats(self.floats(row)).into();
        }
        let halves = &bytemuck::cast_slice(&self.lines)[row * self.width..][..self.width];
        let widened = halves.iter().flat_map(|half| widen(crate::cpu::simd::Portable, half));
        widened.map(|number| number / WIDENED * self.scales[row]).collect()
    }
}

/// [`widen`] multiplies by this.
const WIDENED: f32 = 65_536.0;

#[inline(always)]
fn widen<S: Simd>(simd: S, integers: &HalfLine) -> S::Vector {
    simd.to_floats(simd.pair(&HalfLine([0; LANES / 2]), integers))
}
