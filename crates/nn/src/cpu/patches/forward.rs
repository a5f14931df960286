//! The forward pass: one job for the cells, one for each convolution, and one for the dense layer.

use std::ops::Range;

use paac_pool::Workers;

use super::cells::CellNormalization;
use super::geometry::{Geometry, LayerGeometry};
use super::group::{Group, dense_inputs, window_inputs};
use super::row::PatchRow;
use super::taps::TapInputs;
use super::weights::Weights;
use crate::Observations;
use crate::cpu::gemm::Gemm;
use crate::cpu::layers::relu;
use crate::cpu::matrix::Matrix;
use crate::cpu::prefetch::{self, Region};
use crate::cpu::simd::{LANES, vectorised};

/// A task of the dense layer takes about this many observations, so that a large batch has tasks
/// for many threads, and yet the layer's megabytes are read seldom.
const DENSE_ROWS: usize = 64;

/// What every task of a forward pass reads.
#[derive(Clone, Copy)]
pub struct Forward<'a> {
    pub gemm: Gemm,
    pub geometry: &'a Geometry,
    pub weights: Weights<'a>,
    pub normalization: &'a CellNormalization,
}

impl Forward<'_> {
    /// Adds each of the `parts` of a batch to its group, and gives the features of all.
    pub fn run(self, groups: &mut [Group], parts: &[Observations], workers: &Workers) -> Matrix {
        let tables = Tables::of(groups, 0);
        let tasks = groups.iter_mut().zip(parts).flat_map(|(group, &part)| {
            let kept = group.observations;
            group.grids[0].iter_mut().enumerate().map(move |(y, row)| (row, kept, part, y))
        });
        workers.for_each(tasks.enumerate(), |(task, (row, kept, part, y))| {
            row.truncate(kept);
            tables.after(task).into_iter().for_each(Region::fetch_now);
            vectorised!(self.gemm.level, |simd| row.add_cells(simd, self.normalization, part, y));
        });

        for layer in &self.geometry.convs {
            let tables = Tables::of(groups, layer.index + 1);
            let tasks = groups.iter_mut().flat_map(|group| {
                let [below, rows, ..] = &mut group.grids[layer.index..] else { unreachable!() };
                let (windows, kept) =
                    (below.windows(layer.kernel).step_by(layer.stride), group.observations);
                rows.iter_mut().zip(windows).map(move |(row, below)| (row, kept, below))
            });
            workers.for_each(tasks.enumerate(), |(task, (row, kept, below))| {
                row.truncate(kept);
                prefetch::during_products(tables.after(task));
                self.convolve(layer, row, below);
            });
        }

        let newest = Vec::from_iter(groups.iter_mut().zip(parts).map(|(group, part)| {
            let first = group.observations;
            group.observations += part.len();
            (&*group, first..group.observations)
        }));
        self.dense(&newest, workers)
    }

    fn convolve(self, layer: &LayerGeometry, row: &mut PatchRow, below: &[PatchRow]) {
        vectorised!(self.gemm.level, |_| row.add_windows(layer, below));
        let new = row.new_patches();
        if new.is_empty() {
            return;
        }
        let inputs = window_inputs(layer, (row, new.clone()), |y| &below[y].activations);
        let mut sums = self.weights.bias(layer).repeat(new.len());
        inputs.add_products(self.gemm, layer, (self.weights.blocks(layer), 0), &mut sums);
        vectorised!(self.gemm.level, |simd| {
            if layer.has_layer_norm {
                row.normalize(simd, &mut sums, layer.width);
            }
            relu(simd, &mut sums);
            for activations in sums.chunks(layer.width) {
                row.activations.push(simd, activations);
            }
        });
    }

    fn dense(self, parts: &[(&Group, Range<usize>)], workers: &Workers) -> Matrix {
        let layer = &self.geometry.dense;
        let largest = parts.iter().map(|(_, rows)| rows.len()).max().expect("a group");
        let batches = parts.chunks(DENSE_ROWS.div_ceil(largest));
        let inputs: Vec<(TapInputs, usize)> = workers.map(batches, |parts| {
            let inputs = dense_inputs(layer, parts, |part, y| &parts[part].0.top()[y].activations);
            (inputs, parts.iter().map(|(_, rows)| rows.len()).sum())
        });
        let mut features = Matrix::zeros(inputs.iter().map(|it| it.1).sum(), layer.width * LANES);

        // A thread takes neighbouring tasks, so it reads the same bands of weights at every step.
        let mut bands = features.bands_mut(layer.band_width);
        let tasks = bands.iter_mut().enumerate().flat_map(|(band, rows)| {
            let mut rows = &mut rows[..];
            inputs.iter().map(move |(inputs, count)| {
                (band, inputs, rows.split_off_mut(..*count).expect("a row for each observation"))
            })
        });
        workers.for_each(tasks, |(band, inputs, rows)| {
            let bias = &self.weights.bias(layer)[band * layer.band_width..][..layer.band_width];
            let mut sums = bias.repeat(rows.len());
            inputs.add_products(self.gemm, layer, (self.weights.blocks(layer), band), &mut sums);
            if layer.has_relu {
                vectorised!(self.gemm.level, |simd| relu(simd, &mut sums));
            }
            for (row, activations) in rows.iter_mut().zip(sums.chunks(layer.band_width)) {
                row.copy_from_slice(activations);
            }
        });
        features
    }
}

/// Where each task of a job has its table of patches. A thread takes tasks in order, so it can
/// prefetch the next one's.
struct Tables(Vec<[Region; 2]>);

impl Tables {
    fn of(groups: &[Group], grid: usize) -> Self {
        Self(
            groups.iter().flat_map(|it| &it.grids[grid]).map(|row| row.patches.regions()).collect(),
        )
    }

    fn after(&self, task: usize) -> [Region; 2] {
        self.0.get(task + 1).copied().unwrap_or_default()
    }
}
