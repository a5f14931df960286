//! Which cells of the screen differ between two observations, and by how much.

use super::simd::{LANES, Line};
use crate::env::Shape;

const SIDE: usize = Shape::SCREEN.width;
const STACK: usize = Shape::SCREEN.stack;
pub const CELL_SIDE: usize = 4;
pub const GRID_SIDE: usize = SIDE / CELL_SIDE;

pub type Frame = [u8; SIDE * SIDE];
pub type Observation<'a> = [&'a Frame; STACK];

pub const BLACK: Frame = [0; SIDE * SIDE];

/// A frame with each pixel's majority value wherever it has one, by Boyer and Moore's vote.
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

/// A bit for each cell in one row of the grid that differs.
#[inline(always)]
pub fn changed_in_row(now: Observation, before: Observation, row: usize) -> u32 {
    let mut different = [0; CELL_SIDE * GRID_SIDE];
    for (now, before) in now.into_iter().zip(before) {
        let pairs = strips(now, row).iter().zip(strips(before, row));
        for (bits, (&now, &before)) in different.iter_mut().zip(pairs) {
            *bits |= u32::from_ne_bytes(now) ^ u32::from_ne_bytes(before);
        }
    }
    let mut cells = 0;
    for column in 0..GRID_SIDE {
        let bits = (0..CELL_SIDE).fold(0, |bits, y| bits | different[y * GRID_SIDE + column]);
        cells |= u32::from(bits != 0) << column;
    }
    cells
}

/// The change in the network's input over one cell: a line for each frame.
#[inline(always)]
pub fn change(now: Observation, before: Observation, row: usize, column: usize) -> [Line; STACK] {
    let mut lines = [Line::ZERO; STACK];
    for frame in 0..STACK {
        let (now, before) = (cell(now[frame], row, column), cell(before[frame], row, column));
        for lane in 0..LANES {
            let difference = i32::from(now[lane]) - i32::from(before[lane]);
            lines[frame].0[lane] = difference as f32 * (1.0 / 255.0);
        }
    }
    lines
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
