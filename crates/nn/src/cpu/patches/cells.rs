//! The picture as a grid of cells. A cell is a square of pixels in all frames or colours, and its
//! channels are those pixels, as `[frame, y, x]`.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::fast::FixedState;

use super::geometry::Layer;
use super::row::{PADDING, PatchRow};
use super::table::Patch;
use super::windows::{Change, ChangeFinder, Sliding};
use crate::cpu::prefetch::Region;
use crate::cpu::simd::{LANES, Line, floats_mut, with_constant_width};
use crate::observations::Batch;
use crate::{InputNormalization, InputShape, Window};

/// Pixels are copied this many at a time.
const WORD: usize = 4;

/// A part of a cell's bytes.
type Key = [u8; LANES];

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
    /// For each cell that changed, its bytes and their hash.
    keys: Vec<Key>,
    patches: Vec<Patch>,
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
        observations: Batch,
        y: usize,
        scratch: &mut CellScratch,
    ) {
        let (Layer { grid, window, .. }, CellScratch { strips, finder, keys, patches }) =
            (cells, scratch);
        let (count, first_place) = (observations.len(), self.ids.len());
        let pitch = observations.shape.width + 2 * window.padding;
        copy_strips(*window, observations, y, strips);
        let rows = Vec::from_iter(strips.chunks_exact(count * pitch + WORD));
        let (grid, window, observations) = (*grid, *window, count);
        let sliding =
            Sliding { grid, window, pitch, offset: 0, start: 0, first_place, observations };
        let changes = finder.find(&rows, sliding);

        let width = grid.width();
        keys.resize(keys.len().max(changes.len() * width + 1), [0; LANES]);
        copy_keys(cells, strips, rows.len(), changes, keys.as_flattened_mut());

        self.ids.resize(first_place + count * grid.pitch(), PADDING);
        self.pixels.resize(self.patch_count() * width * LANES, 0);
        patches.clear();
        with_constant_width!(width, {
            // The table is seldom in the cache, so all its slots are asked for before any is read.
            for (change, key) in changes.iter().zip(keys.chunks_exact(width)) {
                let column = match normalization.is_tied_to_place() {
                    true => change.place % grid.pitch() as u32 - grid.margin as u32,
                    false => 0,
                };
                let hash = hash(key, column);
                self.patches.prefetch(hash);
                patches.push(Patch { hash, origin: column });
            }
            for ((change, key), &patch) in
                changes.iter().zip(keys.chunks_exact(width)).zip(&*patches)
            {
                let known = self.patch_count();
                let id = self.patches.id_of(
                    patch,
                    #[inline(always)]
                    |id, column| {
                        let other = &self.pixels.as_chunks().0[id * width..][..width];
                        let same = key.iter().zip(other).fold(true, |same, (a, b)| same & (a == b));
                        same && column == patch.origin as usize
                    },
                );
                if id as usize == known {
                    self.pixels.extend_from_slice(key.as_flattened());
                }
                self.ids[change.place as usize] = id;
            }
        });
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
fn copy_strips(window: Window, observations: Batch, y: usize, strips: &mut Vec<u8>) {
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
    for (observation, frames) in observations.stacks().enumerate() {
        for (channel, frame) in frames.iter().enumerate() {
            // This thread's next task is mostly the next row of cells.
            Region::of(frame.get(next_rows.clone()).unwrap_or_default()).fetch_now();
            for row in rows.clone() {
                let pixels = &frame[(row - padding) * width..][..width];
                let start = (channel * kernel + row - top) * length + observation * pitch + padding;
                // A copy of a constant length needs no call of the C library.
                const USUAL: usize = InputShape::SCREEN.width;
                match <&[u8; USUAL]>::try_from(pixels) {
                    Ok(pixels) => *strips[start..].first_chunk_mut().expect("a row") = *pixels,
                    Err(_) => strips[start..][..width].copy_from_slice(pixels),
                }
            }
        }
    }
}

/// Copies each changed cell from that many `rows` of `strips` to `keys`, which has a spare [`Key`] at
/// its end. It is compiled without AVX-512, whose gathers are slower than plain loads.
#[inline(never)]
fn copy_keys(cells: &Layer, strips: &[u8], rows: usize, changes: &[Change], keys: &mut [u8]) {
    let (length, strip) = (cells.grid.width() * LANES, strips.len() / rows);
    // Each word's surplus is overwritten by the next word, and the last one's by zeros.
    for (at, change) in changes.iter().enumerate() {
        let (pixels, key) = (&strips[change.origin as usize..], &mut keys[at * length..]);
        match (rows, cells.window.kernel) {
            (LANES, WORD) => copy_words(pixels, strip, LANES, WORD, key),
            (_, WORD) => copy_words(pixels, strip, rows, WORD, key),
            (_, 3) => copy_words(pixels, strip, rows, 3, key),
            (_, side) => copy_words(pixels, strip, rows, side, key),
        }
        key[cells.grid.channels..][..LANES].fill(0);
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
fn hash(key: &[Key], column: u32) -> u32 {
    let mut hasher = FixedState::default().build_hasher();
    key.iter().for_each(|&bytes| hasher.write_u128(u128::from_ne_bytes(bytes)));
    hasher.write_u32(column);
    hasher.finish() as u32
}
