//! A batch of activations or their gradients.

use super::simd::{LANES, Line, Portable, add, floats, floats_mut};
use crate::interleave;

/// A row-major matrix, each of whose rows is padded with zeros to whole lines.
#[derive(Clone, Default)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    lines: Vec<Line>,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, lines: vec![Line::ZERO; rows * columns.div_ceil(LANES)] }
    }

    pub fn from_rows<'a>(columns: usize, rows: impl ExactSizeIterator<Item = &'a [f32]>) -> Self {
        let mut matrix = Self::zeros(rows.len(), columns);
        rows.enumerate().for_each(|(index, row)| matrix.row_mut(index).copy_from_slice(row));
        matrix
    }

    /// The numbers without their padding.
    #[cfg(test)]
    pub fn to_vec(&self) -> Vec<f32> {
        let mut numbers = Vec::with_capacity(self.rows * self.columns);
        (0..self.rows).for_each(|row| numbers.extend(self.row(row)));
        numbers
    }

    /// A copy of some rows, in that order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self::from_rows(self.columns, rows.iter().map(|&row| self.row(row)))
    }

    /// Adds the rows of `more` after these.
    pub fn append(&mut self, more: Self) {
        if self.rows == 0 {
            *self = more;
        } else {
            assert_eq!(self.columns, more.columns);
            self.rows += more.rows;
            self.lines.extend(&more.lines);
        }
    }

    /// See [`interleave`].
    pub fn interleave<'a>(groups: impl Iterator<Item = &'a Self> + Clone, steps: usize) -> Self {
        let (rows, columns) =
            groups.clone().fold((0, 0), |(rows, _), it| (rows + it.rows, it.columns));
        Self { rows, columns, lines: interleave(groups.map(Self::all_lines), steps) }
    }

    /// Adds a matrix of the same shape, number by number.
    pub fn add(&mut self, term: &Self) {
        add(Portable, &mut self.lines, &term.lines);
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of lines in a row.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.columns.div_ceil(LANES)
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &floats(self.lines(row))[..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let columns = self.columns;
        &mut floats_mut(self.lines_mut(row))[..columns]
    }

    /// A row with its padding.
    #[inline(always)]
    pub fn lines(&self, row: usize) -> &[Line] {
        &self.lines[row * self.width()..][..self.width()]
    }

    #[inline(always)]
    pub fn lines_mut(&mut self, row: usize) -> &mut [Line] {
        let width = self.width();
        &mut self.lines[row * width..][..width]
    }

    /// For each band of up to `band_width` lines, each row's part of it.
    pub fn bands_mut(&mut self, band_width: usize) -> Vec<Vec<&mut [Line]>> {
        let (rows, width) = (self.rows, self.width());
        let mut bands =
            Vec::from_iter((0..width.div_ceil(band_width)).map(|_| Vec::with_capacity(rows)));
        for row in self.lines.chunks_mut(width) {
            bands
                .iter_mut()
                .zip(row.chunks_mut(band_width))
                .for_each(|(band, part)| band.push(part));
        }
        bands
    }

    #[inline(always)]
    pub fn all_lines(&self) -> &[Line] {
        &self.lines
    }

    #[inline(always)]
    pub fn all_lines_mut(&mut self) -> &mut [Line] {
        &mut self.lines
    }
}
