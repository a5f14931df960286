//! The backward pass. A patch that was seen many times gets the sum of those gradients, and is then
//! worked on once.
//!
//! After the dense layer, one worker takes each group through all the layers. A task there is one row
//! of a grid, and it fetches that row's gradients from all that reads it, so that no two tasks add to
//! the same patch. Each keeps a share of the gradient of the weights above it, which `shares.rs` sums.

use std::sync::Mutex;

use paac_pool::Workers;

use super::conv::{Conv, shares_length};
use super::geometry::{Geometry, Layer, Role};
use super::group::Group;
use super::max_pool::{Flow, pass_through_winners};
use super::row::FIRST_PATCH;
use super::shares::{self, RowShares};
use super::taps::InputGradients;
use super::top::{DenseTap, Top};
use super::weights::Weights;
use crate::cpu::Cpu;
use crate::cpu::gemm::{Gemm, PackedBlocks, take};
use crate::cpu::matrix::Matrix;
use crate::cpu::prefetch::{self, Region};
use crate::cpu::simd::{Line, add, vectorised, with_constant_width};

/// For each row of a grid, the gradient of each recorded patch's sums.
type GridGradients = Vec<Vec<Line>>;

/// Memory that serves one backward pass after another.
#[derive(Default)]
pub struct BackwardBuffers {
    /// Each group's gradient of the weights: see [`shares::length`].
    of_groups: Vec<Vec<Line>>,
    /// There are only as many of these as there were groups at work at once.
    scratch: Mutex<Vec<Scratch>>,
}

/// What a worker needs for the group in hand.
#[derive(Default)]
struct Scratch {
    /// For each row of the layer in hand.
    shares: Vec<RowShares>,
    /// A grid's gradients come here once the layers below have read them.
    spare: Vec<GridGradients>,
}

/// What every task of a backward pass reads.
#[derive(Clone, Copy)]
pub struct Backward<'a> {
    pub gemm: Gemm,
    pub geometry: &'a Geometry,
    pub weights: Weights<'a>,
    pub groups: &'a [&'a Group],
}

/// The gradients that are known so far.
#[derive(Clone, Copy)]
struct Known<'a> {
    of_features: &'a Matrix,
    dense_taps: &'a [DenseTap],
    /// For each layer of the group, if a layer below has yet to read them.
    of_layers: &'a [GridGradients],
    /// For each layer, the transposed weights if it is a convolution whose input has a gradient.
    transposed: &'a [Option<PackedBlocks>],
}

/// One row of a layer's grid in one group.
#[derive(Clone, Copy)]
struct Task {
    layer: usize,
    group: usize,
    y: usize,
}

impl<'a> Backward<'a> {
    /// Sets the torso's part of `gradient` from that of its last sums. It gives that part's squared
    /// norm, which is cheapest to find while the numbers are in the processor's cache.
    pub fn run(
        self,
        of_features: &Matrix,
        buffers: &mut BackwardBuffers,
        gradient: &mut [Line],
        workers: &Workers,
    ) -> f64 {
        let dense_taps = &self.dense_taps(of_features, gradient, workers);
        let transposed = &workers.map(self.geometry.layers.iter(), |layer| self.transposed(layer));
        let known = Known { of_features, dense_taps, of_layers: &[], transposed };
        let (BackwardBuffers { of_groups, scratch }, count) = (buffers, self.groups.len());
        let scratch = &*scratch;
        of_groups.resize_with(of_groups.len().max(count), Vec::new);
        let length = shares::length(self.geometry);
        workers.map_in_teams(
            of_groups[..count].iter_mut().enumerate(),
            |(group, of_weights), team| {
                let mut own = scratch.lock().unwrap().pop().unwrap_or_default();
                self.group(group, known, &mut own, take(of_weights, length), team);
                scratch.lock().unwrap().push(own);
            },
        );
        let of_dense: f64 = dense_taps.iter().map(|tap| tap.squared_norm).sum();
        let cpu = Cpu { level: self.gemm.level, workers };
        of_dense + shares::sum_groups(cpu, &of_groups[..count], &mut gradient[..length])
    }

    /// Sets one group's gradient `of_weights`.
    fn group(
        self,
        group: usize,
        known: Known,
        Scratch { shares, spare }: &mut Scratch,
        of_weights: &mut [Line],
        workers: &Workers,
    ) {
        let (layers, cpu) = (&self.geometry.layers, Cpu { level: self.gemm.level, workers });
        if let Some(dense) = &self.geometry.dense {
            let rows = self.groups[group].recorded.iter().map(|&row| known.of_features.lines(row));
            shares::set_to_sum(cpu.level, &mut of_weights[dense.bias.clone()], rows);
        }
        let mut of_layers = vec![GridGradients::new(); layers.len()];
        for (index, layer) in layers.iter().enumerate().rev() {
            let (rows, mut of_rows) = (layer.grid.rows, spare.pop().unwrap_or_default());
            shares.resize_with(shares.len().max(rows), RowShares::default);
            of_rows.resize_with(of_rows.len().max(rows), Vec::new);
            let known = Known { of_layers: &of_layers, ..known };
            let task = |y: usize| Task { layer: index, group, y };
            let buffers_of = |y: usize| {
                [&of_rows[y], shares[y].of_readers.first().unwrap_or(&shares[y].of_bias)]
                    .map(|it| Region::of(it))
            };
            let own = Vec::from_iter((0..rows).map(buffers_of));
            let tasks = of_rows.iter_mut().zip(&mut *shares).take(rows).enumerate();
            workers.for_each(tasks, |(y, (of_row, shares))| {
                if y + 1 < rows {
                    self.prefetch(task(y + 1), &known, own[y + 1]);
                }
                self.row(task(y), &known, of_row, shares);
            });
            shares::sum_rows(cpu, self.geometry, index, &shares[..rows], of_weights);
            of_layers[index] = of_rows;
            for (above, of_rows) in layers.iter().zip(&mut of_layers) {
                let lowest =
                    above.shortcut.map_or(above.input.layer, |it| it.layer.min(above.input.layer));
                if lowest == index {
                    spare.push(std::mem::take(of_rows));
                }
            }
        }
    }

    fn top(self) -> Top<'a> {
        Top { gemm: self.gemm, geometry: self.geometry }
    }

    fn dense_taps(
        self,
        of_sums: &Matrix,
        gradient: &mut [Line],
        workers: &Workers,
    ) -> Vec<DenseTap> {
        let Some(dense) = &self.geometry.dense else { return Vec::new() };
        let parts = Vec::from_iter(self.groups.iter().map(|group| self.top().recorded(group)));
        let tasks = gradient[dense.weights.clone()].chunks_mut(dense.tap_length()).enumerate();
        workers.map(tasks, |(tap, of_blocks)| {
            let rows = self.groups.iter().flat_map(|group| &group.recorded);
            let of_sums = rows.map(|&row| of_sums.lines(row));
            self.top().dense_backward(dense, self.weights, tap, &parts, of_sums, of_blocks)
        })
    }

    fn transposed(self, layer: &Layer) -> Option<PackedBlocks> {
        let blocks =
            layer.conv().filter(|_| self.geometry.layers[layer.input.layer].is_differentiable)?;
        let mut packed = PackedBlocks::default();
        self.weights.transpose(self.gemm, blocks, 0..blocks.taps(), &mut packed);
        Some(packed)
    }

    /// Sets the gradients `of_row` of a row's sums, and the row's `shares`.
    fn row(self, task: Task, known: &Known, of_row: &mut Vec<Line>, shares: &mut RowShares) {
        let (layer, level) = (&self.geometry.layers[task.layer], self.gemm.level);
        let (row, width) = (&self.groups[task.group].grids[task.layer][task.y], layer.grid.width());
        zero(of_row, if layer.is_differentiable { row.recorded * width } else { 0 });
        shares.of_readers.resize_with(shares.of_readers.len().max(layer.readers.len()), Vec::new);
        // The ReLU's derivative applies to what the readers of rectified values give, so they go first.
        for is_rectified in [true, false] {
            for (reader, shares) in layer.readers.iter().zip(&mut shares.of_readers) {
                if reader.is_rectified == is_rectified {
                    self.add_from_reader(task, reader.role, known, of_row, shares);
                }
            }
            if is_rectified {
                vectorised!(level, |simd| row.through_relu(simd, layer, of_row));
            }
        }
        zero(&mut shares.of_bias, width);
        vectorised!(level, |simd| {
            row.through_layer_norm(simd, layer, of_row);
            if layer.conv().is_some() {
                with_constant_width!(
                    width,
                    for of_patch in of_row.chunks_exact(width).skip(FIRST_PATCH) {
                        add(simd, &mut shares.of_bias[..width], of_patch);
                    }
                );
            }
        });
    }

    fn add_from_reader(
        self,
        task: Task,
        role: Role,
        known: &Known,
        of_row: &mut [Line],
        shares: &mut Vec<Line>,
    ) {
        let (Task { layer: own, group, y }, gemm) = (task, self.gemm);
        let (grids, layers) = (&self.groups[group].grids, &self.geometry.layers);
        let index = match role {
            Role::InputOf(index) if layers[index].conv().is_some() => index,
            _ if !layers[own].is_differentiable => return,
            Role::InputOf(index) | Role::ShortcutOf(index) => index,
            Role::Top if self.geometry.dense.is_some() => {
                return self.top().add_dense_gradients(known.dense_taps, group, y, of_row);
            }
            Role::Top => {
                return self.top().add_flat_gradients(
                    known.of_features,
                    self.groups[group],
                    y,
                    of_row,
                );
            }
        };
        let (layer, outputs, input) = (&layers[index], &grids[index][..], &grids[own][..]);
        let (of_outputs, width) = (&known.of_layers[index][..], layer.grid.width());
        if role == Role::ShortcutOf(index) {
            let ids = input[y].seen_by(outputs[y].recorded_patches(), layer.window.padding);
            vectorised!(gemm.level, |simd| with_constant_width!(
                width,
                for (id, of_patch) in ids.zip(of_outputs[y].chunks_exact(width).skip(FIRST_PATCH)) {
                    add(simd, &mut of_row[id as usize * width..][..width], of_patch);
                }
            ));
        } else if let Some(blocks) = layer.conv() {
            let shares = take(shares, shares_length(layer, blocks));
            let transposed = known.transposed[index].as_ref().map(PackedBlocks::blocks);
            let of_inputs =
                transposed.map(|transposed| InputGradients { transposed, lines: of_row });
            Conv { gemm, layer, blocks, input }.backward(y, outputs, of_outputs, shares, of_inputs);
        } else {
            for output_y in layer.rows_above(y) {
                let flow = Flow::Gradients { of_outputs: &of_outputs[output_y], of_inputs: of_row };
                let rows = [&outputs[output_y], &input[y]];
                pass_through_winners(gemm.level, layer, rows, layer.first_tap(output_y, y), flow);
            }
        }
    }

    /// Asks for the memory that a `task` needs, and that the one before it did not. A thread takes
    /// tasks in order.
    fn prefetch(
        self,
        Task { layer, group, y }: Task,
        known: &Known,
        [of_row, shares]: [Region; 2],
    ) {
        let (grids, layers) = (&self.groups[group].grids, &self.geometry.layers);
        let conv = layers[layer].readers.iter().find_map(|reader| match reader.role {
            Role::InputOf(index) => layers[index].conv().map(|_| index),
            _ => None,
        });
        let Some((index, output_y)) =
            conv.and_then(|it| Some((it, layers[it].rows_above(y).next_back()?)))
        else {
            return;
        };
        let (row, outputs) = (&grids[layer][y], &grids[index]);
        let [lines, scales] = row.values[layers[index].input.form].regions();
        let patches = Region::of(outputs[output_y].recorded_patches());
        let of_outputs = Region::of(&known.of_layers[index][output_y]);
        prefetch::during_products([
            scales,
            lines,
            patches,
            Region::of(&row.ids),
            of_outputs,
            of_row,
            shares,
        ]);
    }
}

fn zero(lines: &mut Vec<Line>, length: usize) {
    lines.truncate(length);
    bytemuck::fill_zeroes(lines);
    lines.resize(length, Line::ZERO);
}
