//! Which cells of the screen differ between two observations, and by how much.

use super::simd::{LANES, Line, floats_mut};
use crate::env::Shape;
use crate::net::Scaling;

const SIDE: usize = Shape::SCREEN.width;
const STACK: usize = Shape::SCREEN.stack;
pub const CELL_SIDE: usize = 4;
pub const GRID_SIDE: usize = SIDE / CELL_SIDE;

pub type Frame = [u8; SIDE * SIDE];
pub type Observation<'a> = [&'a Frame; STACK];

const BLACK: Frame = [0; SIDE * SIDE];

/// A frame with each pixel's majority value wherever it has one, by Boyer and Moore's vote among
/// up to 255 frames.
#[inline(always)]
pub fn background<'a>(frames: impl Iterator<Item = &'a Frame>) -> Frame {
    let (mut leaders, mut leads) = (BLACK, BLACK);
    for frame in frames {
        for ((leader, lead), &pixel) in leaders.iter_mut().zip(&mut leads).zip(frame) {
            *leader = if *lead == 0 { pixel } else { *leader };
            *lead = lead.wrapping_add(if *leader == pixel { 1 } else { u8::MAX });
        }
    }
    leaders
}

/// For each row of the grid, a bit for each cell.
pub type Cells = [u32; GRID_SIDE];

pub const ALL_CELLS: Cells = [(1 << GRID_SIDE) - 1; GRID_SIDE];

#[inline(always)]
pub fn changed_cells(now: Observation, before: Observation) -> Cells {
    let mut cells = [0; GRID_SIDE];
    for (row, cells) in cells.iter_mut().enumerate() {
        let mut different = [0; CELL_SIDE * GRID_SIDE];
        for (now, before) in now.into_iter().zip(before) {
            let pairs = strips(now, row).iter().zip(strips(before, row));
            for (bits, (&now, &before)) in different.iter_mut().zip(pairs) {
                *bits |= u32::from_ne_bytes(now) ^ u32::from_ne_bytes(before);
            }
        }
        for column in 0..GRID_SIDE {
            let bits = (0..CELL_SIDE).fold(0, |bits, y| bits | different[y * GRID_SIDE + column]);
            *cells |= u32::from(bits != 0) << column;
        }
    }
    cells
}

/// How bytes become the network's input: for each cell, its pixels' means and scales.
pub struct Lens(Vec<[Line; 2]>);

impl Lens {
    pub fn plain() -> Self {
        Self(vec![[Line::ZERO, Line([1.0 / 255.0; LANES])]; GRID_SIDE * GRID_SIDE])
    }

    pub fn of(Scaling { mean, scale }: &Scaling) -> Self {
        let [grid, cell] = [GRID_SIDE as i64, CELL_SIDE as i64];
        let both = tch::Tensor::stack(&[mean * 255.0, scale / 255.0], 0);
        let by_cell = both.view([2, grid, cell, grid, cell]).permute([1, 3, 0, 2, 4]);
        let mut lens = Self::plain();
        let floats = floats_mut(lens.0.as_flattened_mut());
        by_cell.contiguous().copy_data(floats, floats.len());
        lens
    }

    /// The change in the input over one cell, from `before` or from zero: a line for each frame.
    #[inline(always)]
    pub fn change(
        &self,
        now: Observation,
        before: Option<Observation>,
        row: usize,
        column: usize,
    ) -> [Line; STACK] {
        // A loop over the frames would be compiled to gathers.
        [
            self.change_in(0, now, before, (row, column)),
            self.change_in(1, now, before, (row, column)),
            self.change_in(2, now, before, (row, column)),
            self.change_in(3, now, before, (row, column)),
        ]
    }

    #[inline(always)]
    fn change_in(
        &self,
        frame: usize,
        now: Observation,
        before: Option<Observation>,
        (row, column): (usize, usize),
    ) -> Line {
        let mut line = self.input(now[frame], row, column);
        if let Some(before) = before {
            let before = self.input(before[frame], row, column);
            (0..LANES).for_each(|lane| line.0[lane] -= before.0[lane]);
        }
        line
    }

    #[inline(always)]
    fn input(&self, frame: &Frame, row: usize, column: usize) -> Line {
        const LIMIT: f32 = Scaling::LIMIT as f32;
        let ([mean, scale], bytes) = (&self.0[row * GRID_SIDE + column], cell(frame, row, column));
        let mut line = Line::ZERO;
        for (lane, input) in line.0.iter_mut().enumerate() {
            *input = ((f32::from(bytes[lane]) - mean.0[lane]) * scale.0[lane]).clamp(-LIMIT, LIMIT);
        }
        line
    }
}

/// The pixels of one row of the grid, in strips as wide as a cell.
#[inline(always)]
fn strips(frame: &Frame, row: usize) -> &[[u8; CELL_SIDE]; CELL_SIDE * GRID_SIDE] {
    &frame.as_chunks().0.as_chunks().0[row]
}

#[inline(always)]
fn cell(frame: &Frame, row: usize, column: usize) -> [u8; LANES] {
    let strips = &strips(frame, row)[column..];
    bytemuck::cast([strips[0], strips[GRID_SIDE], strips[2 * GRID_SIDE], strips[3 * GRID_SIDE]])
}
