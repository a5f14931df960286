//! Which cells of the screen differ between two observations, and by how much.

use crate::cpu::simd::{LANES, Line};
use crate::{InputNormalization, InputShape};

const SIDE: usize = InputShape::SCREEN.width;
const STACK: usize = InputShape::SCREEN.stack;
pub const CELL_SIDE: usize = 4;
pub const GRID_SIDE: usize = SIDE / CELL_SIDE;

pub type Frame = [u8; SIDE * SIDE];
/// The frames of one observation.
pub type Screens<'a> = [&'a Frame; STACK];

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
pub fn changed_cells(now: Screens, before: Screens) -> Cells {
    let mut cells = [0; GRID_SIDE];
    for (row, cells) in cells.iter_mut().enumerate() {
        let mut different = [0; CELL_SIDE * GRID_SIDE];
        for (now, before) in now.into_iter().zip(before) {
            let pairs = quads(now, row).iter().zip(quads(before, row));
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
pub struct CellNormalization(Vec<[Line; 2]>);

impl CellNormalization {
    pub fn plain() -> Self {
        Self(vec![[Line::ZERO, Line([1.0 / 255.0; LANES])]; GRID_SIDE * GRID_SIDE])
    }

    pub fn of(InputNormalization { mean, scale }: &InputNormalization) -> Self {
        let mut cells = Self::plain();
        for (pixel, (mean, scale)) in mean.iter().zip(scale).enumerate() {
            let (y, x) = (pixel / SIDE, pixel % SIDE);
            let [means, scales] = &mut cells.0[y / CELL_SIDE * GRID_SIDE + x / CELL_SIDE];
            let lane = y % CELL_SIDE * CELL_SIDE + x % CELL_SIDE;
            (means.0[lane], scales.0[lane]) = (mean * 255.0, scale / 255.0);
        }
        cells
    }

    /// The change in the input over one cell, from `before` or from zero: a line for each frame.
    #[inline(always)]
    pub fn change(
        &self,
        now: Screens,
        before: Option<Screens>,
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
        now: Screens,
        before: Option<Screens>,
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
        const LIMIT: f32 = InputNormalization::LIMIT;
        let ([mean, scale], bytes) = (&self.0[row * GRID_SIDE + column], cell(frame, row, column));
        let mut line = Line::ZERO;
        for (lane, input) in line.0.iter_mut().enumerate() {
            *input = ((f32::from(bytes[lane]) - mean.0[lane]) * scale.0[lane]).clamp(-LIMIT, LIMIT);
        }
        line
    }
}

/// The pixels of one row of the grid, in runs of four, which is as wide as a cell.
#[inline(always)]
fn quads(frame: &Frame, row: usize) -> &[[u8; CELL_SIDE]; CELL_SIDE * GRID_SIDE] {
    &frame.as_chunks().0.as_chunks().0[row]
}

#[inline(always)]
fn cell(frame: &Frame, row: usize, column: usize) -> [u8; LANES] {
    let quads = &quads(frame, row)[column..];
    bytemuck::cast([quads[0], quads[GRID_SIDE], quads[2 * GRID_SIDE], quads[3 * GRID_SIDE]])
}
