//! The screen as a grid of cells, each 4 x 4 pixels of all four frames.

use super::row::PatchRow;
use crate::cpu::prefetch::Region;
use crate::cpu::simd::{LANES, Line, Simd};
use crate::{InputNormalization, InputShape, Observations};

const SIDE: usize = InputShape::SCREEN.width;
const STACK: usize = InputShape::SCREEN.stack;
pub const CELL_SIDE: usize = 4;
pub const GRID_SIDE: usize = SIDE / CELL_SIDE;
const ALL_COLUMNS: u32 = (1 << GRID_SIDE) - 1;

/// A cell's key is its pixels, four to a word, and then its column if input normalisation makes the
/// same pixels differ from place to place.
pub const CELL_KEY: usize = STACK * CELL_SIDE + 1;

/// A frame's pixels in one row of the grid, as `[y * GRID_SIDE + column][x]`.
type Band = [[u8; CELL_SIDE]; CELL_SIDE * GRID_SIDE];

/// How bytes become the network's input. Without statistics they are divided by 255.
#[derive(Default)]
pub struct CellNormalization {
    /// For each cell, its pixels' means and scales.
    statistics: Option<Vec<[Line; 2]>>,
}

impl CellNormalization {
    pub fn of(InputNormalization { mean, scale }: &InputNormalization) -> Self {
        let mut cells = vec![[Line::ZERO; 2]; GRID_SIDE * GRID_SIDE];
        for (pixel, (mean, scale)) in mean.iter().zip(scale).enumerate() {
            let (y, x) = (pixel / SIDE, pixel % SIDE);
            let [means, scales] = &mut cells[y / CELL_SIDE * GRID_SIDE + x / CELL_SIDE];
            let lane = y % CELL_SIDE * CELL_SIDE + x % CELL_SIDE;
            (means.0[lane], scales.0[lane]) = (mean * 255.0, scale / 255.0);
        }
        Self { statistics: Some(cells) }
    }

    /// A line for each frame of a cell in row `y`.
    #[inline(always)]
    fn input(&self, y: usize, key: &[u32]) -> [Line; STACK] {
        const PLAIN: [Line; 2] = [Line::ZERO, Line([1.0 / 255.0; LANES])];
        let statistics = self.statistics.as_ref();
        let of_cell =
            statistics.map_or(&PLAIN, |it| &it[y * GRID_SIDE + key[CELL_KEY - 1] as usize]);
        // A loop over the frames would be compiled to gathers.
        let [a, b, c, d] = bytemuck::cast_slice(&key[..CELL_KEY - 1]) else { unreachable!() };
        [normalize(a, of_cell), normalize(b, of_cell), normalize(c, of_cell), normalize(d, of_cell)]
    }
}

#[inline(always)]
fn normalize(bytes: &[u8; LANES], [mean, scale]: &[Line; 2]) -> Line {
    const LIMIT: f32 = InputNormalization::LIMIT;
    let mut line = Line::ZERO;
    for (lane, input) in line.0.iter_mut().enumerate() {
        *input = ((f32::from(bytes[lane]) - mean.0[lane]) * scale.0[lane]).clamp(-LIMIT, LIMIT);
    }
    line
}

impl PatchRow {
    /// Adds the cells that `observations` have in row `y` of the grid.
    #[inline(always)]
    pub fn add_cells(
        &mut self,
        simd: impl Simd,
        normalization: &CellNormalization,
        observations: Observations,
        y: usize,
    ) {
        let pixels: &[[u8; CELL_SIDE]] = observations.frames.as_chunks().0;
        let frames: &[[Band; GRID_SIDE]] = pixels.as_chunks().0.as_chunks().0;
        let is_tied_to_place = normalization.statistics.is_some();
        let (mut previous, mut cells) = (None, [Line::ZERO; GRID_SIDE]);
        for stack @ &[a, b, c, d] in observations.stacks.as_chunks::<STACK>().0 {
            // This thread's next task is mostly the next row.
            for &frame in stack {
                Region::of(&frames[frame][y + 1..GRID_SIDE.min(y + 2)]).fetch_now();
            }
            let bands = [&frames[a][y], &frames[b][y], &frames[c][y], &frames[d][y]];
            let changed = match previous.replace(bands) {
                Some(previous) => changed_columns(simd, bands, previous),
                None => ALL_COLUMNS,
            };
            // Two squares of sixteen columns cover the row. Picking out single cells would be
            // compiled to gathers, which are slower.
            let (left, right) = cells.split_at_mut(LANES);
            if changed as u16 != 0 {
                left.copy_from_slice(&transposed(simd, bands, 0));
            }
            if changed >> LANES != 0 {
                right.copy_from_slice(
                    &transposed(simd, bands, GRID_SIDE - LANES)[2 * LANES - GRID_SIDE..],
                );
            }
            self.add_observation(
                changed,
                #[inline(always)]
                |x| {
                    let mut key = [if is_tied_to_place { x as u32 } else { 0 }; CELL_KEY];
                    key[..LANES].copy_from_slice(bytemuck::cast_slice(&cells[x].0));
                    key
                },
            );
        }
        for key in self.patches.keys(self.new_patches()) {
            self.activations.push(simd, &normalization.input(y, key));
        }
    }
}

/// The pixels of sixteen cells, from one row of one frame.
#[inline(always)]
fn line(band: &Band, start: usize) -> Line {
    bytemuck::pod_read_unaligned(band[start..start + LANES].as_flattened())
}

/// The pixels of sixteen cells from the column `first` on, a line for each cell.
#[inline(always)]
fn transposed(simd: impl Simd, bands: [&Band; STACK], first: usize) -> [Line; LANES] {
    let mut lines = [Line::ZERO; LANES];
    for (at, place) in lines.iter_mut().enumerate() {
        *place = line(bands[at / CELL_SIDE], at % CELL_SIDE * GRID_SIDE + first);
    }
    simd.transpose(lines.each_ref())
}

#[inline(always)]
fn changed_columns(simd: impl Simd, now: [&Band; STACK], before: [&Band; STACK]) -> u32 {
    let mut different = 0;
    // The last line overlaps the one before it, since a band is not a whole number of them.
    for start in [0, 16, 32, 48, 64, CELL_SIDE * GRID_SIDE - LANES] {
        let mut lanes = 0;
        for frame in 0..STACK {
            lanes |= simd.different(
                simd.load(&line(now[frame], start)),
                simd.load(&line(before[frame], start)),
            );
        }
        different |= u128::from(lanes) << start;
    }
    (0..CELL_SIDE).fold(0, |columns, y| columns | (different >> (y * GRID_SIDE)) as u32)
        & ALL_COLUMNS
}
