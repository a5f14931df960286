//! The forward pass: one job for each layer, in which a task is one row of the grid in one group.

use std::cell::RefCell;
use std::ops::Range;

use paac_pool::Workers;

use super::cells::{CellNormalization, CellScratch};
use super::conv::{Conv, lists_inputs};
use super::geometry::{Geometry, Kind, Layer};
use super::group::Group;
use super::max_pool;
use super::row::PatchRow;
use super::table::Patch;
use super::top::{Top, TopPart};
use super::weights::Weights;
use super::windows::WindowScratch;
use crate::cpu::gemm::{Activations, Gemm, take};
use crate::cpu::matrix::Matrix;
use crate::cpu::prefetch::{self, Region};
use crate::cpu::simd::{Level, Line, Simd, add, vectorised, with_constant_width};
use crate::observations::Batch;

/// The sums of about this many lines are made at a time, so that they stay in the first-level cache.
const CACHED_SUMS: usize = 288;

thread_local! {
    /// Buffers that need not be allocated for each task.
    static CELLS: RefCell<CellScratch> = RefCell::default();
    static WINDOWS: RefCell<WindowScratch> = RefCell::default();
    static SUMS: RefCell<Vec<Line>> = RefCell::default();
}

/// What every task of a forward pass reads.
#[derive(Clone, Copy)]
pub struct Forward<'a> {
    pub gemm: Gemm,
    pub geometry: &'a Geometry,
    pub weights: Weights<'a>,
    pub normalization: &'a CellNormalization,
}

/// One row of a layer's grid in one group.
#[derive(Clone, Copy)]
struct Task<'a> {
    layer: &'a Layer,
    y: usize,
    /// The group's grids before this layer's.
    below: &'a [Vec<PatchRow>],
    /// How many observations the group holds already, and the new ones.
    kept: usize,
    observations: Batch<'a>,
}

impl Forward<'_> {
    /// Adds each of the `parts` of a batch to its group, and gives the features of all.
    pub fn run(self, groups: &mut [Group], parts: &[Batch], workers: &Workers) -> Matrix {
        for (index, layer) in self.geometry.layers.iter().enumerate() {
            // A thread takes tasks in order, so it can prefetch the next one's table.
            let rows = groups.iter().flat_map(|group| &group.grids[index]);
            let tables = Vec::from_iter(rows.map(|row| row.patches.regions()));
            let tasks = groups.iter_mut().zip(parts).flat_map(|(group, &observations)| {
                let (below, rest) = group.grids.split_at_mut(index);
                let (below, kept) = (&*below, group.observations);
                let task = move |(y, row)| (Task { layer, y, below, kept, observations }, row);
                rest[0].iter_mut().enumerate().map(task)
            });
            workers.for_each(tasks.enumerate(), |(number, (task, row))| {
                let next_table = tables.get(number + 1).copied().unwrap_or_default();
                self.add_observations(task, row, next_table);
            });
        }

        let newest = Vec::from_iter(groups.iter_mut().zip(parts).map(|(group, part)| {
            let first = group.observations;
            group.observations += part.len();
            TopPart::of(self.geometry, group, first..group.observations)
        }));
        Top { gemm: self.gemm, geometry: self.geometry }.forward(self.weights, &newest, workers)
    }

    /// Runs a `task` on its `row`, and prefetches the table of the next one.
    fn add_observations(self, task: Task, row: &mut PatchRow, [slots, patches]: [Region; 2]) {
        let (layer, width) = (task.layer, task.layer.grid.width());
        row.truncate(layer, task.kept);
        let known = row.patch_count();
        match layer.kind {
            Kind::Cells => self.find_cells(task, row),
            _ => self.find_windows(task, row),
        }
        let count = row.patch_count();
        let room_for = |form: usize| row.values.get(form).map(|it| it.room_for(count - known));
        let [first_room, second_room] = [0, 1].map(|form| room_for(form).unwrap_or_default());
        prefetch::during_products([first_room, second_room, slots, patches]);
        let batch = match layer.conv().is_some_and(lists_inputs) {
            // The more patches list their inputs together, the more of those they share.
            true => count,
            false => CACHED_SUMS.div_ceil(width),
        };
        SUMS.with_borrow_mut(|room| {
            for first in (known..count).step_by(batch) {
                let ids = first..count.min(first + batch);
                let sums = take(room, ids.len() * width);
                self.set_sums(task, row, ids, sums);
                self.finish(layer, row, first, sums);
            }
        });
    }

    fn find_cells(self, Task { layer, y, observations, .. }: Task, row: &mut PatchRow) {
        let mut scratch = CELLS.take();
        vectorised!(self.gemm.level, |_| {
            row.add_cells(layer, self.normalization, observations, y, &mut scratch)
        });
        CELLS.set(scratch);
    }

    fn find_windows(self, Task { layer, y, below, observations, .. }: Task, row: &mut PatchRow) {
        let (input, grid) =
            (&below[layer.input.layer], self.geometry.layers[layer.input.layer].grid);
        let shortcut = layer.shortcut.filter(|_| layer.shortcut_is_in_key);
        let rows = input[layer.rows_below(y, grid.rows)].iter();
        let rows = rows.chain(shortcut.map(|shortcut| &below[shortcut.layer][y]));
        let (rows, mut scratch) = (Vec::from_iter(rows.map(|row| &row.ids[..])), WINDOWS.take());
        vectorised!(self.gemm.level, |_| {
            row.add_windows(layer, grid, &rows, observations.len(), &mut scratch)
        });
        WINDOWS.set(scratch);
    }

    /// Sets the `sums` of the patches that have some `ids`, as they are before any LayerNorm or ReLU.
    fn set_sums(self, task: Task, row: &mut PatchRow, ids: Range<usize>, sums: &mut [Line]) {
        let (Task { layer, y, below, .. }, gemm) = (task, self.gemm);
        let (patches, width) = (&row.patches.all()[ids.clone()], layer.grid.width());
        match &layer.kind {
            Kind::Cells => vectorised!(gemm.level, |_| {
                row.normalize_cells(layer, self.normalization, y, ids, sums)
            }),
            Kind::Conv(blocks) => {
                let (input, bias) = (&below[layer.input.layer], self.weights.bias(blocks));
                fill_rows(gemm.level, sums, bias);
                let values = |y: usize| &input[y].values[layer.input.form];
                let conv = Conv { gemm, layer, blocks, input };
                conv.add_products(y, patches, values, self.weights.blocks(blocks), sums);
            }
            Kind::MaxPool => {
                let winners = &mut take(&mut row.winners, ids.end * width)[ids.start * width..];
                let input = &below[layer.input.layer];
                max_pool::forward(gemm.level, layer, y, input, patches, [sums, winners]);
            }
        }
        if let Some(shortcut) = layer.shortcut {
            let from = &below[shortcut.layer][y];
            add_shortcut(gemm.level, layer, from, &from.values[shortcut.form], patches, sums);
        }
    }

    fn finish(self, layer: &Layer, row: &mut PatchRow, first: usize, sums: &mut [Line]) {
        vectorised!(self.gemm.level, |simd| row.finish(simd, layer, first, sums));
    }
}

/// Sets each row of `sums` to `bias`.
pub fn fill_rows(level: Level, sums: &mut [Line], bias: &[Line]) {
    let width = bias.len();
    vectorised!(level, |simd| with_constant_width!(
        width,
        for row in sums.chunks_exact_mut(width) {
            for line in 0..width {
                row[line] = simd.store(simd.load(&bias[line]));
            }
        }
    ));
}

/// Adds to the `sums` of some `patches` the `values` that their shortcut's row has at their position.
pub fn add_shortcut(
    level: Level,
    layer: &Layer,
    from: &PatchRow,
    values: &Activations,
    patches: &[Patch],
    sums: &mut [Line],
) {
    let width = layer.grid.width();
    vectorised!(level, |simd| with_constant_width!(
        width,
        for (id, sums) in
            from.seen_by(patches, layer.window.padding).zip(sums.chunks_exact_mut(width))
        {
            add(simd, sums, &values.floats(id as usize)[..width]);
        }
    ));
}
