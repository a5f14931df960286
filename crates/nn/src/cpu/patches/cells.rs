//! The picture as a grid of cells. A cell is a square of pixels in all frames or colours, and its
//! channels are those pixels, as `[frame, y, x]`.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::fast::FixedState;

use super::geometry::Layer;
use super::row::{PADDING, PatchRow};
use super::table::Patch;
use super::windows::{ChangeFinder, Sliding};
use crate::cpu::prefetch::Region;
use crate::cpu::simd::{LANES, Line, floats_mut};
use crate::{InputNormalization, InputShape, Observations, Window};

/// Pixels are copied this many at a time.
const WORD: usize = 4;

/// How bytes become the network's input. Without statistics they are divided by 255.
#[derive(Default)]
pub struct CellNormalization {
    /// For each cell, its pixels' means and then their scales. Padding has the scale 0.
    statistics: Vec<Line>,
}

/// The buffers of [`PatchRow::add_cells`].
#[derive(Default)]
pub struct CellScratch {
    /// For each frame and each row of a cell, that row of every observation, with its padding.
    strips: Vec<u8>,
    finder: ChangeFinder<u8>,
    keys: Vec<u8>,
}

impl CellNormalization {
    pub fn set(&mut self, cells: &Layer, input: InputShape, normalization: &InputNormalization) {
        let (Window { kernel, stride, padding }, grid) = (cells.window, cells.grid);
        self.statistics.resize(grid.rows * grid.columns * 2 * grid.width(), Line::ZERO);
        let mut all = self.statistics.chunks_mut(2 * grid.width());
        for (top, left) in (0..grid.rows).flat_map(|y| (0..grid.columns).map(move |x| (y, x))) {
            let both = floats_mut(all.next().expect("each cell's statistics"));
            let (means, scales) = both.split_at_mut(both.len() / 2);
            for (dy, dx) in (0..kernel).flat_map(|y| (0..kernel).map(move |x| (y, x))) {
                let y = (top * stride + dy).wrapping_sub(padding);
                let x = (left * stride + dx).wrapping_sub(padding);
                if y < input.height && x < input.width {
                    let pixel = y * input.width + x;
                    let mean = normalization.mean[pixel] * 255.0;
                    let scale = normalization.scale[pixel] / 255.0;
                    for channel in (dy * kernel + dx..grid.channels).step_by(kernel * kernel) {
                        (means[channel], scales[channel]) = (mean, scale);
                    }
                }
            }
        }
    }

    /// Whether the same pixels give other inputs in another column.
    fn is_tied_to_place(&self) -> bool {
        !self.statistics.is_empty()
    }
}

#[inline(always)]
fn normalize(bytes: &[u8; LANES], mean: &Line, scale: &Line) -> Line {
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
        cells: &Layer,
        normalization: &CellNormalization,
        observations: Observations,
        y: usize,
        scratch: &mut CellScratch,
    ) {
        let (Layer { grid, window, .. }, CellScratch { strips, finder, keys }) = (cells, scratch);
        let (count, first_place) = (observations.len(), self.ids.len());
        let pitch = observations.shape.width + 2 * window.padding;
        copy_strips(*window, observations, y, strips);
        let rows = Vec::from_iter(strips.chunks_exact(count * pitch + WORD));
        let (grid, window, observations) = (*grid, *window, count);
        let sliding =
            Sliding { grid, window, pitch, offset: 0, start: 0, first_place, observations };
        let changes = finder.find(&rows, sliding);

        // Each word's surplus is overwritten by the next word, and the last one's by zeros.
        let length = grid.width() * LANES;
        keys.resize(keys.len().max(changes.len() * (length + LANES)), 0);
        for (change, key) in changes.iter().zip(keys.chunks_exact_mut(length + LANES)) {
            let (pixels, strip) = (&strips[change.origin as usize..], count * pitch + WORD);
            match window.kernel {
                WORD => copy_words(pixels, strip, rows.len(), WORD, key),
                3 => copy_words(pixels, strip, rows.len(), 3, key),
                side => copy_words(pixels, strip, rows.len(), side, key),
            }
            key[grid.channels..][..LANES].fill(0);
        }

        self.ids.resize(first_place + count * grid.pitch(), PADDING);
        self.pixels.resize(self.patch_count() * length, 0);
        for (change, key) in changes.iter().zip(keys.chunks_exact(length + LANES)) {
            let column = match normalization.is_tied_to_place() {
                true => change.place % grid.pitch() as u32 - grid.margin as u32,
                false => 0,
            };
            let (key, known) = (key[..length].as_chunks::<LANES>().0, self.patch_count());
            let id = self.patches.id_of(
                Patch { hash: hash(key, column), origin: column },
                #[inline(always)]
                |id, origin| {
                    let other = self.pixels[id * length..].as_chunks::<LANES>().0;
                    origin == column as usize && key.iter().zip(other).all(|(a, b)| a == b)
                },
            );
            if id as usize == known {
                key.iter().for_each(|bytes| self.pixels.extend_from_slice(bytes));
            }
            self.ids[change.place as usize] = id;
        }
        self.repeat_unchanged(first_place, grid.pitch());
    }

    /// Sets `inputs` to the network's input in the cells of row `y` that have some `ids`.
    #[inline(always)]
    pub fn normalize_cells(
        &self,
        cells: &Layer,
        normalization: &CellNormalization,
        y: usize,
        ids: Range<usize>,
        inputs: &mut [Line],
    ) {
        let (width, pixels) = (cells.grid.width(), self.pixels.as_chunks::<LANES>().0);
        if !normalization.is_tied_to_place() {
            for (input, &byte) in
                floats_mut(inputs).iter_mut().zip(&self.pixels[ids.start * width * LANES..])
            {
                *input = f32::from(byte) * (1.0 / 255.0);
            }
            return;
        }
        for (id, inputs) in ids.zip(inputs.chunks_exact_mut(width)) {
            let cell = y * cells.grid.columns + self.patches.all()[id].origin as usize;
            let statistics = &normalization.statistics[cell * 2 * width..][..2 * width];
            for (line, input) in inputs.iter_mut().enumerate() {
                *input = normalize(
                    &pixels[id * width + line],
                    &statistics[line],
                    &statistics[width + line],
                );
            }
        }
    }
}

/// Fills [`CellScratch::strips`] for row `y` of the grid. Each strip has a spare word at its end.
#[inline(always)]
fn copy_strips(window: Window, observations: Observations, y: usize, strips: &mut Vec<u8>) {
    let (InputShape { stack, height, width, .. }, count) = (observations.shape, observations.len());
    let Window { kernel, stride, padding } = window;
    let (pitch, top) = (width + 2 * padding, y * stride);
    let length = count * pitch + WORD;
    if padding > 0 {
        strips.clear();
    }
    strips.resize(stack * kernel * length, 0);
    let rows = top.max(padding)..(top + kernel).min(height + padding);
    let below = rows.end.saturating_sub(padding) * width;
    let next_rows = below..below + stride * width;
    for (observation, frames) in observations.stacks.chunks_exact(stack).enumerate() {
        for (channel, &index) in frames.iter().enumerate() {
            let frame = observations.frame(index);
            // This thread's next task is mostly the next row of cells.
            Region::of(frame.get(next_rows.clone()).unwrap_or_default()).fetch_now();
            for row in rows.clone() {
                let pixels = &frame[(row - padding) * width..][..width];
                let start = (channel * kernel + row - top) * length + observation * pitch + padding;
                strips[start..][..width].copy_from_slice(pixels);
            }
        }
    }
}

/// Copies to `key` the first `side` pixels of some `strips`, which start `length` apart in `pixels`.
#[inline(always)]
fn copy_words(pixels: &[u8], length: usize, strips: usize, side: usize, key: &mut [u8]) {
    let reach = side.next_multiple_of(WORD);
    assert!(
        (strips - 1) * length + reach <= pixels.len() && (strips - 1) * side + reach <= key.len()
    );
    for strip in 0..strips {
        for at in (0..side.div_ceil(WORD)).map(|word| word * WORD) {
            let (from, to) = (strip * length + at, strip * side + at);
            // SAFETY: the assertion covers the last word.
            unsafe {
                key.get_unchecked_mut(to..to + WORD)
                    .copy_from_slice(pixels.get_unchecked(from..from + WORD));
            }
        }
    }
}

#[inline(always)]
fn hash(key: &[[u8; LANES]], column: u32) -> u32 {
    let mut hasher = FixedState::default().build_hasher();
    key.iter().for_each(|&bytes| hasher.write_u128(u128::from_ne_bytes(bytes)));
    hasher.write_u32(column);
    hasher.finish() as u32
}
