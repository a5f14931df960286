//! What makes features of the top grid: the dense layer, or else a flattening.

use std::cell::RefCell;
use std::ops::Range;

use paac_pool::Workers;

use super::blocks::TapBlocks;
use super::geometry::{Geometry, Grid};
use super::group::Group;
use super::row::PatchRow;
use super::taps::{InputGradients, TapBackward, TapInputs};
use super::weights::Weights;
use crate::cpu::gemm::{Activations, Blocks, Gemm, PackedBlocks};
use crate::cpu::kernels;
use crate::cpu::layers::relu;
use crate::cpu::matrix::Matrix;
use crate::cpu::prefetch::{self, Region};
use crate::cpu::simd::{LANES, Line, add, floats, floats_mut, vectorised};

/// A task of the dense layer takes about this many observations, so that a large batch has tasks
/// for many threads, and yet the layer's megabytes are read seldom.
const DENSE_ROWS: usize = 64;

thread_local! {
    /// The transposed blocks of one tap of the dense layer.
    static TRANSPOSED: RefCell<PackedBlocks> = RefCell::default();
}

#[derive(Clone, Copy)]
pub struct Top<'a> {
    pub gemm: Gemm,
    pub geometry: &'a Geometry,
}

/// Some observations of one group's top grid.
pub struct TopPart<'a> {
    pub rows: &'a [PatchRow],
    /// What each row's patches stand for.
    pub values: Vec<&'a Activations>,
    pub observations: Range<usize>,
}

/// The distinct inputs at some taps of the dense layer, gathered from several groups.
pub struct DenseInputs {
    /// Its ids are those of the rows in `values`.
    lists: TapInputs,
    values: Activations,
    /// For each row of `values`, the id that it has in its group.
    ids: Vec<u32>,
    /// For each tap and group, where its rows end.
    ends: Vec<usize>,
    observations: usize,
}

/// The gradients of the distinct inputs at one tap of the dense layer.
pub struct DenseTap {
    ids: Vec<u32>,
    group_ends: Vec<usize>,
    gradients: Vec<Line>,
    pub squared_norm: f64,
}

impl Top<'_> {
    pub fn forward(self, weights: Weights, parts: &[TopPart], workers: &Workers) -> Matrix {
        let Some(dense) = &self.geometry.dense else { return self.flatten(parts) };
        let largest = parts.iter().map(|part| part.observations.len()).max().expect("a group");
        let batches = parts.chunks(DENSE_ROWS.div_ceil(largest));
        let inputs = workers.map(batches, |parts| self.inputs(0..dense.taps(), parts));
        let rows = inputs.iter().map(|inputs| inputs.observations).sum();
        let (mut features, width) =
            (Matrix::zeros(rows, dense.shape.outputs), dense.shape.band_width);

        // A thread takes neighbouring tasks, so it reads the same bands of weights at every step.
        let mut bands = features.bands_mut(width);
        let tasks = bands.iter_mut().enumerate().flat_map(|(band, rows)| {
            let mut rows = &mut rows[..];
            inputs.iter().map(move |inputs| {
                let rows = rows.split_off_mut(..inputs.observations);
                (band, inputs, rows.expect("a row for each observation"))
            })
        });
        workers.for_each(tasks, |(band, inputs, rows)| {
            let mut sums = weights.bias(dense)[band * width..][..width].repeat(rows.len());
            inputs.add_products(self.gemm, dense, weights.blocks(dense), band, &mut sums);
            if self.geometry.ends_in_relu {
                vectorised!(self.gemm.level, |simd| relu(simd, &mut sums));
            }
            for (row, activations) in rows.iter_mut().zip(sums.chunks(width)) {
                row.copy_from_slice(activations);
            }
        });
        features
    }

    /// The tangent of the last sums in a group, from its `inputs` and their `tangents`.
    pub fn tangent(
        self,
        [weights, direction]: [Weights; 2],
        inputs: TopPart,
        tangents: TopPart,
    ) -> Matrix {
        let Some(dense) = &self.geometry.dense else { return self.flatten(&[tangents]) };
        let [inputs, tangents] = [inputs, tangents].map(|it| self.inputs(0..dense.taps(), &[it]));
        let (mut all, width) =
            (Matrix::zeros(inputs.observations, dense.shape.outputs), dense.shape.band_width);
        for (band, rows) in all.bands_mut(width).iter_mut().enumerate() {
            let mut sums = direction.bias(dense)[band * width..][..width].repeat(rows.len());
            inputs.add_products(self.gemm, dense, direction.blocks(dense), band, &mut sums);
            tangents.add_products(self.gemm, dense, weights.blocks(dense), band, &mut sums);
            rows.iter_mut()
                .zip(sums.chunks(width))
                .for_each(|(row, sums)| row.copy_from_slice(sums));
        }
        all
    }

    /// The recorded observations of a group.
    pub fn recorded(self, group: &Group) -> TopPart<'_> {
        TopPart::of(self.geometry, group, 0..group.recorded.len())
    }

    /// Sets the gradient `of_blocks` of one `tap` of the dense layer, from that of the sums in
    /// each observation of the `parts`.
    pub fn dense_backward<'g>(
        self,
        dense: &TapBlocks,
        weights: Weights,
        tap: usize,
        parts: &[TopPart],
        of_sums: impl Iterator<Item = &'g [Line]>,
        of_blocks: &mut [Line],
    ) -> DenseTap {
        let (gemm, blocks_of) = (self.gemm, |tap| tap * dense.bands()..(tap + 1) * dense.bands());
        let next_weights = weights.blocks(dense).region(blocks_of(tap + 1));
        prefetch::during_products([
            next_weights,
            Region::of(of_blocks).moved(size_of_val(of_blocks)),
        ]);
        let DenseInputs { lists, values, ids, ends, .. } = self.inputs(tap..tap + 1, parts);
        let (mut gradients, mut room) =
            (vec![Line::ZERO; ids.len() * dense.input_width], Vec::new());
        TRANSPOSED.with_borrow_mut(|packed| {
            weights.transpose(gemm, dense, blocks_of(tap), packed);
            let of_inputs =
                Some(InputGradients { transposed: packed.blocks(), lines: &mut gradients });
            let inputs = values.with_one_scale(gemm.level, ids.len(), &mut room);
            lists.backward(
                &mut TapBackward { gemm, blocks: dense, inputs, of_inputs },
                0,
                of_sums,
                of_blocks,
            );
        });
        let squared_norm = kernels::sum_of_squares(gemm.level, of_blocks);
        DenseTap { ids, group_ends: ends, gradients, squared_norm }
    }

    /// Adds to the gradients `of_row` of row `y` in one `group` what the dense layer's `taps` found.
    pub fn add_dense_gradients(
        self,
        taps: &[DenseTap],
        group: usize,
        y: usize,
        of_row: &mut [Line],
    ) {
        let grid = self.geometry.top_grid();
        let width = grid.width();
        vectorised!(self.gemm.level, |simd| for tap in &taps[y * grid.columns..][..grid.columns] {
            let start = group.checked_sub(1).map_or(0, |before| tap.group_ends[before]);
            for at in start..tap.group_ends[group] {
                let total = &mut of_row[tap.ids[at] as usize * width..];
                add(simd, total, &tap.gradients[at * width..][..width]);
            }
        });
    }

    /// Adds to the gradients `of_row` of row `y` in a `group` those of the flattened features.
    pub fn add_flat_gradients(
        self,
        of_features: &Matrix,
        group: &Group,
        y: usize,
        of_row: &mut [Line],
    ) {
        let (grid, row) = (self.geometry.top_grid(), &group.grids[self.geometry.top.layer][y]);
        for x in 0..grid.columns {
            for (id, &place) in row.column(grid, x, 0..group.recorded.len()).zip(&group.recorded) {
                let totals = &mut floats_mut(of_row)[id as usize * grid.width() * LANES..];
                for (total, at) in totals.iter_mut().zip(flat_places(grid, y, x)) {
                    *total += of_features.row(place)[at];
                }
            }
        }
    }

    fn flatten(self, parts: &[TopPart]) -> Matrix {
        let (grid, mut first) = (self.geometry.top_grid(), 0);
        let rows = parts.iter().map(|part| part.observations.len()).sum();
        let mut features = Matrix::zeros(rows, self.geometry.features());
        for TopPart { rows, values, observations } in parts {
            for (y, x) in (0..grid.rows).flat_map(|y| (0..grid.columns).map(move |x| (y, x))) {
                for (place, id) in (first..).zip(rows[y].column(grid, x, observations.clone())) {
                    let (numbers, flat) =
                        (floats(values[y].floats(id as usize)), features.row_mut(place));
                    numbers.iter().zip(flat_places(grid, y, x)).for_each(|(&it, at)| flat[at] = it);
                }
            }
            first += observations.len();
        }
        features
    }

    fn inputs(self, taps: Range<usize>, parts: &[TopPart]) -> DenseInputs {
        let observations: usize = parts.iter().map(|part| part.observations.len()).sum();
        let (grid, pairs) = (self.geometry.top_grid(), taps.len() * observations);
        let (mut lists, mut ends) = (TapInputs::with_capacity(pairs), Vec::new());
        let mut values = Activations::new(self.gemm.is_int16, grid.width());
        values.reserve(pairs);
        for (y, x) in taps.map(|tap| (tap / grid.columns, tap % grid.columns)) {
            for part in parts {
                lists.extend(
                    part.values[y].len(),
                    part.rows[y].column(grid, x, part.observations.clone()),
                );
                values.extend_from(part.values[y], &lists.ids[values.len()..]);
                ends.push(values.len());
            }
            lists.end_tap();
        }
        let ids = std::mem::replace(&mut lists.ids, (0..values.len() as u32).collect());
        DenseInputs { lists, values, ids, ends, observations }
    }
}

impl<'a> TopPart<'a> {
    pub fn of(geometry: &Geometry, group: &'a Group, observations: Range<usize>) -> Self {
        let rows = &group.grids[geometry.top.layer];
        let values = rows.iter().map(|row| &row.values[geometry.top.form]).collect();
        Self { rows, values, observations }
    }
}

impl DenseInputs {
    /// Adds to each observation's `sums` in one `band` its inputs times the `weights`.
    fn add_products(
        &self,
        gemm: Gemm,
        dense: &TapBlocks,
        weights: Blocks,
        band: usize,
        sums: &mut [Line],
    ) {
        let operands = (band..).step_by(dense.bands()).map(|block| {
            let next = block + dense.bands();
            prefetch::during_products([weights.region(next..next + 1)]);
            (self.values.rows(), weights.get(block))
        });
        self.lists.add_products(gemm, dense.shape.band_width, operands, sums);
    }
}

/// Where each channel of a position lies in a flattened grid.
fn flat_places(grid: Grid, y: usize, x: usize) -> impl Iterator<Item = usize> {
    (0..grid.channels).map(move |channel| (channel * grid.rows + y) * grid.columns + x)
}
