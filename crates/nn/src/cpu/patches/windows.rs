//! Gives an id to each distinct window of ids.
//!
//! Most windows equal the one that the observation before had in the same place. Vector instructions
//! find those, and only the others are looked up.

use std::ops::{BitOr, BitXor};

use bytemuck::{Pod, Zeroable};

use super::geometry::{Grid, Layer};
use super::row::{PADDING, PatchRow};
use super::table::Patch;
use crate::Window;
use crate::cpu::simd::LANES;

/// A window's hash is a polynomial in these odd numbers, one for each direction.
const HASH_DOWN: u32 = 0x9E37_79B1;
const HASH_ACROSS: u32 = 0x85EB_CA6B;

/// A lookup prefetches the slot of the one that comes this much later.
const LOOKAHEAD: usize = 8;

/// A window that differs from that of the observation before.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Change {
    /// Where it starts in each of the rows that it covers.
    pub origin: u32,
    /// Where its id goes, in its own row.
    pub place: u32,
}

/// Some observations in a row of windows, which slide over rows of ids or of pixels.
#[derive(Clone, Copy)]
pub struct Sliding {
    pub grid: Grid,
    pub window: Window,
    /// In the rows below, the length of an observation, and where its first window starts.
    pub pitch: usize,
    pub offset: usize,
    /// Where the observations start in the rows below and in their own row.
    pub start: usize,
    pub first_place: usize,
    pub observations: usize,
}

/// Finds [`Change`]s, in buffers that serve many tasks.
#[derive(Default)]
pub struct ChangeFinder<T> {
    in_columns: Vec<T>,
    in_windows: Vec<T>,
    /// Each is a [`Change`] as one integer, so that one addition moves it to the next column.
    changes: Vec<u64>,
}

impl<T: Copy + Default + PartialEq + BitOr<Output = T> + BitXor<Output = T>> ChangeFinder<T> {
    /// Lists the windows that changed. In the first observation of `rows`, all did.
    #[inline(always)]
    pub fn find(&mut self, rows: &[&[T]], sliding: Sliding) -> &[Change] {
        let Sliding { grid, window, pitch, offset, start, first_place, observations } = sliding;
        let (length, unseen) = (observations * pitch, if start == 0 { pitch } else { 0 });
        reset(&mut self.in_columns, length);
        reset(&mut self.in_windows, length);
        for row in rows {
            let pairs = row[start + unseen..].iter().zip(&row[start + unseen - pitch..]);
            for (bits, (&now, &before)) in self.in_columns[unseen..].iter_mut().zip(pairs) {
                *bits = *bits | (now ^ before);
            }
        }
        for x in 0..window.kernel {
            for (bits, &more) in self.in_windows.iter_mut().zip(&self.in_columns[x..]) {
                *bits = *bits | more;
            }
        }

        self.changes.resize(self.changes.len().max(observations * grid.columns), 0);
        let (changes, mut count) = (&mut self.changes[..], 0);
        let as_integer = |origin: usize, place: usize| -> u64 {
            bytemuck::cast(Change { origin: origin as u32, place: place as u32 })
        };
        for (observation, bits) in self.in_windows.chunks_exact(pitch).enumerate() {
            let (is_unseen, bits) = (observation * pitch < unseen, &bits[offset..]);
            let place = first_place + observation * grid.pitch() + grid.margin;
            let mut change = as_integer(start + observation * pitch + offset, place);
            let step = as_integer(window.stride, 1);
            if is_unseen {
                for _ in 0..grid.columns {
                    (changes[count], change, count) = (change, change + step, count + 1);
                }
            } else if bits.iter().fold(T::default(), |any, &bits| any | bits) != T::default() {
                // Whether a window changed cannot be predicted, so this loop has no branch on that.
                for x in 0..grid.columns {
                    (changes[count], change) = (change, change + step);
                    count += usize::from(bits[x * window.stride] != T::default());
                }
            }
        }
        bytemuck::cast_slice(&changes[..count])
    }
}

#[inline(always)]
fn reset<T: Copy + Default>(numbers: &mut Vec<T>, length: usize) {
    numbers.clear();
    numbers.resize(length, T::default());
}

/// The buffers of [`PatchRow::add_windows`].
#[derive(Default)]
pub struct WindowScratch {
    finder: ChangeFinder<u32>,
    of_columns: Vec<u32>,
    of_windows: Vec<u32>,
}

impl PatchRow {
    /// Adds some `observations` to this row, from the ids of the rows that its windows cover. Those are
    /// in a grid like `below`.
    #[inline(always)]
    pub fn add_windows(
        &mut self,
        layer: &Layer,
        below: Grid,
        rows: &[&[u32]],
        observations: usize,
        scratch: &mut WindowScratch,
    ) {
        let Layer { grid, window, .. } = *layer;
        let WindowScratch { finder, of_columns, of_windows } = scratch;
        let (pitch, first_place) = (below.pitch(), self.ids.len());
        if layer.has_ids_of_input() {
            return self.copy_ids(&rows[0][first_place..], of_columns);
        }
        let (start, offset) = (first_place / grid.pitch() * pitch, below.margin - window.padding);
        reset(of_columns, observations * pitch);
        reset(of_windows, observations * pitch);
        for row in rows {
            add_to_hashes(of_columns, &row[start..], HASH_DOWN);
        }
        for x in 0..window.kernel {
            add_to_hashes(of_windows, &of_columns[x..], HASH_ACROSS);
        }

        let sliding = Sliding { grid, window, pitch, offset, start, first_place, observations };
        let changes = finder.find(rows, sliding);
        self.ids.resize(first_place + observations * grid.pitch(), PADDING);
        match window.kernel {
            3 => self.look_up(changes, of_windows, start, rows, 3),
            4 => self.look_up(changes, of_windows, start, rows, 4),
            2 => self.look_up(changes, of_windows, start, rows, 2),
            kernel => self.look_up(changes, of_windows, start, rows, kernel),
        }
        self.repeat_unchanged(first_place, grid.pitch());
    }

    /// Gives each changed window its id. The `hashes` are those of the windows from `start` on.
    #[inline(always)]
    fn look_up(
        &mut self,
        changes: &[Change],
        hashes: &[u32],
        start: usize,
        rows: &[&[u32]],
        kernel: usize,
    ) {
        for (index, &Change { origin, place }) in changes.iter().enumerate() {
            if let Some(later) = changes.get(index + LOOKAHEAD) {
                self.patches.prefetch(hashes[later.origin as usize - start]);
            }
            let patch = Patch { hash: hashes[origin as usize - start], origin };
            self.ids[place as usize] = self.patches.id_of(
                patch,
                #[inline(always)]
                |_, known| {
                    let is_same =
                        |row: &&[u32]| row[known..][..kernel] == row[origin as usize..][..kernel];
                    rows.iter().all(is_same)
                },
            );
        }
    }

    /// From `first_place` on, gives each window that has no id yet that of the observation before.
    #[inline(always)]
    pub fn repeat_unchanged(&mut self, first_place: usize, pitch: usize) {
        for start in (first_place.max(pitch)..self.ids.len()).step_by(pitch) {
            let (before, now) = self.ids[start - pitch..start + pitch].split_at_mut(pitch);
            for (id, &before) in now.iter_mut().zip(&*before) {
                // A comparison would be compiled to a masked store, which is slow on AMD's processors.
                *id |= before & (id.wrapping_sub(1) as i32 >> 31) as u32;
            }
        }
    }

    /// Appends the `ids` of the row below, whose patches are this row's too.
    #[inline(always)]
    fn copy_ids(&mut self, ids: &[u32], origins: &mut Vec<u32>) {
        origins.resize(origins.len().max(ids.len()), 0);
        let (known, mut count) = (self.patch_count(), 0);
        // Patches are numbered in the order of first sight.
        for (first, ids) in (self.ids.len()..).step_by(LANES).zip(ids.chunks(LANES)) {
            let next = (known + count) as u32;
            if <&[u32; LANES]>::try_from(ids).map_or(true, |ids| ids.contains(&next)) {
                for (place, &id) in (first..).zip(ids) {
                    origins[count] = place as u32;
                    count += usize::from(id as usize == known + count);
                }
            }
        }
        self.patches.extend(&origins[..count]);
        self.ids.extend_from_slice(ids);
    }
}

#[inline(always)]
fn add_to_hashes(hashes: &mut [u32], more: &[u32], factor: u32) {
    for (hash, &more) in hashes.iter_mut().zip(more) {
        *hash = hash.wrapping_add(more).wrapping_mul(factor);
    }
}
