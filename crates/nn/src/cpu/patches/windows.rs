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
    pub fn find<'r>(&mut self, rows: &[&'r [T]], sliding: Sliding) -> &[Change] {
        let Sliding { grid, window, pitch, offset, start, first_place, observations } = sliding;
        let (length, unseen) = (observations * pitch, if start == 0 { pitch } else { 0 });
        reset(&mut self.in_columns, length);
        reset(&mut self.in_windows, length);
        let differences = |row: &&'r [T]| [&row[start + unseen..], &row[start + unseen - pitch..]];
        fold_rows(
            &mut self.in_columns[unseen..],
            rows.iter().map(differences),
            |bits, [now, before]| bits | (now ^ before),
        );
        let shifted = (0..window.kernel).map(|x| [&self.in_columns[x..]]);
        fold_rows(&mut self.in_windows[..length + 1 - window.kernel], shifted, |bits, [more]| {
            bits | more
        });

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

/// Folds each of `rows` into `totals`, place by place. It takes three at a time, to load and store less.
#[inline(always)]
fn fold_rows<'r, T: Copy + 'r, const N: usize>(
    totals: &mut [T],
    mut rows: impl Iterator<Item = [&'r [T]; N]>,
    fold: impl Fn(T, [T; N]) -> T,
) {
    let length = totals.len();
    while let Some(first) = rows.next() {
        // The first row stands in for missing ones, which does no harm to a union or a hash.
        let three = [first, rows.next().unwrap_or(first), rows.next().unwrap_or(first)];
        let [a, b, c] = three.map(|row| row.map(|it| &it[..length]));
        for at in 0..length {
            let total = fold(totals[at], std::array::from_fn(|part| a[part][at]));
            let total = fold(total, std::array::from_fn(|part| b[part][at]));
            totals[at] = fold(total, std::array::from_fn(|part| c[part][at]));
        }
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
    hashes: Vec<u32>,
}

/// The `rows` of ids that some windows cover, and the hash of each of their columns from `start` on.
#[derive(Clone, Copy)]
struct Columns<'a> {
    rows: &'a [&'a [u32]],
    hashes: &'a [u32],
    start: usize,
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
        let WindowScratch { finder, of_columns, hashes } = scratch;
        let (pitch, first_place) = (below.pitch(), self.ids.len());
        if layer.has_ids_of_input() {
            return self.copy_ids(&rows[0][first_place..], of_columns);
        }
        let (start, offset) = (first_place / grid.pitch() * pitch, below.margin - window.padding);
        reset(of_columns, observations * pitch);
        fold_rows(of_columns, rows.iter().map(|row| [&row[start..]]), |hash, [id]| {
            hash.wrapping_add(id).wrapping_mul(HASH_DOWN)
        });

        let sliding = Sliding { grid, window, pitch, offset, start, first_place, observations };
        let changes = finder.find(rows, sliding);
        self.ids.resize(first_place + observations * grid.pitch(), PADDING);
        let columns = Columns { rows, hashes: of_columns, start };
        match window.kernel {
            2 => self.look_up(changes, columns, 2, hashes),
            3 => self.look_up(changes, columns, 3, hashes),
            4 => self.look_up(changes, columns, 4, hashes),
            kernel => self.look_up(changes, columns, kernel, hashes),
        }
        self.repeat_unchanged(first_place, grid.pitch());
    }

    /// Gives each changed window, which is `kernel` columns wide, its id.
    #[inline(always)]
    fn look_up(
        &mut self,
        changes: &[Change],
        columns: Columns,
        kernel: usize,
        hashes: &mut Vec<u32>,
    ) {
        let Columns { rows, start, .. } = columns;
        hashes.resize(hashes.len().max(changes.len()), 0);
        for (hash, change) in hashes.iter_mut().zip(changes) {
            let of_columns = columns.hashes[change.origin as usize - start..][..kernel].iter();
            *hash =
                of_columns.fold(0, |hash, more| more.wrapping_add(hash).wrapping_mul(HASH_ACROSS));
            self.patches.prefetch(*hash);
        }
        for (&Change { origin, place }, &hash) in changes.iter().zip(&*hashes) {
            let patch = Patch { hash, origin };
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
