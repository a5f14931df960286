//! The backward pass. A patch that was seen many times gets the sum of those gradients, and is then
//! worked on once.
//!
//! A convolution's task is one row of its *input* in one group, so that no two tasks add to the same
//! patch. Each keeps a partial gradient of the weights, and a last job sums those in order.

use std::cell::RefCell;

use paac_pool::Workers;

use super::geometry::{Geometry, LayerGeometry};
use super::group::Group;
use super::row::PatchRow;
use super::taps::{InputGradients, TapInputs};
use super::weights::Weights;
use crate::cpu::gemm::{Blocks, Gemm, PackedBlocks, take};
use crate::cpu::kernels;
use crate::cpu::matrix::Matrix;
use crate::cpu::prefetch::{self, Region};
use crate::cpu::simd::{Line, Simd, add, vectorised};

thread_local! {
    /// The transposed blocks of one tap of the dense layer.
    static TRANSPOSED: RefCell<PackedBlocks> = RefCell::default();
}

/// The gradients that belong to one row of one grid in one group.
#[derive(Default)]
pub struct RowGradients {
    /// The gradient of each recorded patch's sums. Their total is this row's share of the bias's gradient.
    of_sums: Vec<Line>,
    of_bias: Vec<Line>,
    /// This row's share of the gradient of the weights above it, for each tap that sees it.
    of_weights_above: Vec<Line>,
}

/// One group's gradients, for each grid and row.
pub type GroupGradients = Vec<Vec<RowGradients>>;

/// The gradients of the distinct inputs at one tap of the dense layer, group after group.
struct DenseTap {
    ids: Vec<u32>,
    group_starts: Vec<usize>,
    gradients: Vec<Line>,
    squared_norm: f64,
}

/// What every task of a backward pass reads.
#[derive(Clone, Copy)]
pub struct Backward<'a> {
    pub gemm: Gemm,
    pub geometry: &'a Geometry,
    pub weights: Weights<'a>,
    pub groups: &'a [&'a Group],
}

impl Backward<'_> {
    /// Sets the torso's part of `gradient` from that of the dense layer's sums. It gives that part's
    /// squared norm, which is cheapest to find while the numbers are in the processor's cache.
    pub fn run(
        self,
        of_sums: &Matrix,
        buffers: &mut Vec<GroupGradients>,
        gradient: &mut [Line],
        workers: &Workers,
    ) -> f64 {
        let Geometry { convs, dense, .. } = self.geometry;
        let grid = |layer: &LayerGeometry| (0..layer.input_side).map(|_| <_>::default()).collect();
        let count = buffers.len().max(self.groups.len());
        buffers.resize_with(count, || self.geometry.layers().map(grid).collect());
        let buffers = &mut buffers[..self.groups.len()];

        let tasks = gradient[dense.weights.clone()].chunks_mut(dense.tap_length()).enumerate();
        let taps = workers.map(tasks, |(tap, of_blocks)| self.dense_tap(tap, of_sums, of_blocks));
        let tasks = buffers.iter_mut().enumerate().flat_map(|(group, grids)| {
            grids[dense.index].iter_mut().enumerate().map(move |(y, row)| (group, y, row))
        });
        let mut transposed = Vec::from_iter(convs.iter().map(|_| PackedBlocks::default()));
        workers.for_each_while(
            tasks,
            |(group, y, row)| self.top_row(&taps, group, y, row),
            || {
                for (layer, packed) in convs.iter().zip(&mut transposed).skip(1) {
                    self.weights.transpose(self.gemm, layer, 0..layer.taps(), packed);
                }
            },
        );

        for layer in convs.iter().rev() {
            let transposed = (layer.index > 0).then(|| transposed[layer.index].blocks());
            let regions = self.groups.iter().zip(&*buffers).flat_map(|(group, grids)| {
                (0..layer.input_side).map(move |y| first_needed(layer, group, grids, y))
            });
            let regions = Vec::from_iter(regions);
            let tasks = self.groups.iter().zip(&mut *buffers).flat_map(|(&group, grids)| {
                let [rows, above, ..] = &mut grids[layer.index..] else { unreachable!() };
                let above = &above[..];
                rows.iter_mut().enumerate().map(move |(y, row)| (group, y, row, above))
            });
            workers.for_each(tasks.enumerate(), |(task, (group, y, row, above))| {
                prefetch::during_products(regions.get(task + 1).copied().unwrap_or_default());
                self.input_row(layer, transposed, (group, y), above, row);
            });
        }

        let of_dense: f64 = taps.iter().map(|tap| tap.squared_norm).sum();
        of_dense + self.sum_shares(of_sums, buffers, gradient, workers)
    }

    fn dense_tap(self, tap: usize, of_sums: &Matrix, of_blocks: &mut [Line]) -> DenseTap {
        let layer = &self.geometry.dense;
        let blocks_of = |tap| tap * layer.bands()..(tap + 1) * layer.bands();
        let next_weights = self.weights.blocks(layer).region(blocks_of(tap + 1));
        prefetch::during_products([
            next_weights,
            Region::of(of_blocks).moved(size_of_val(of_blocks)),
        ]);
        let (mut inputs, mut group_starts) = (TapInputs::with_capacity(of_sums.rows()), vec![0]);
        for group in self.groups {
            let row = &group.top()[tap / layer.kernel];
            inputs
                .extend(&row.activations, row.column(tap % layer.kernel, 0..group.recorded.len()));
            group_starts.push(inputs.ids.len());
        }
        let places = Vec::from_iter(0..inputs.ids.len() as u32);
        let mut gradients = vec![Line::ZERO; places.len() * layer.input_width];
        TRANSPOSED.with_borrow_mut(|packed| {
            self.weights.transpose(self.gemm, layer, blocks_of(tap), packed);
            let (transposed, lines) = (packed.blocks(), &mut gradients[..]);
            let of_inputs = InputGradients { transposed, first_block: 0, places: &places, lines };
            let recorded = self.groups.iter().flat_map(|group| &group.recorded);
            let of_outputs = recorded.map(|&row| of_sums.lines(row));
            inputs.backward(self.gemm, layer, of_outputs, of_blocks, Some(of_inputs));
        });
        let squared_norm = kernels::sum_of_squares(self.gemm.level, of_blocks);
        DenseTap { ids: inputs.ids, group_starts, gradients, squared_norm }
    }

    /// Gives row `y` of a group's last convolution its gradients from the dense layer's `taps`.
    fn top_row(self, taps: &[DenseTap], group: usize, y: usize, gradients: &mut RowGradients) {
        let (layer, row) = (&self.geometry.dense, &self.groups[group].top()[y]);
        let width = layer.input_width;
        zero(&mut gradients.of_sums, row.recorded * width);
        vectorised!(self.gemm.level, |simd| {
            for tap in &taps[y * layer.kernel..][..layer.kernel] {
                for at in tap.group_starts[group]..tap.group_starts[group + 1] {
                    let total = &mut gradients.of_sums[tap.ids[at] as usize * width..];
                    add(simd, total, &tap.gradients[at * width..][..width]);
                }
            }
            gradients.through_activation(simd, row, width);
        });
    }

    /// The backward pass of a convolution, at the taps that see row `y` of its input.
    fn input_row(
        self,
        layer: &LayerGeometry,
        transposed: Option<Blocks>,
        (group, y): (&Group, usize),
        above: &[RowGradients],
        gradients: &mut RowGradients,
    ) {
        let row = &group.grids[layer.index][y];
        let RowGradients { of_sums, of_weights_above, .. } = gradients;
        zero(of_sums, transposed.map_or(0, |_| row.recorded * layer.input_width));
        let shares = take(of_weights_above, layer.taps_per_input() * layer.block_length());
        let mut inputs = TapInputs::with_capacity(group.recorded.len() * layer.input_side);
        for tap in 0..layer.taps() {
            let Some(output_y) = layer.output_row(tap, y) else { continue };
            let outputs = &group.grids[layer.index + 1][output_y];
            inputs.clear();
            inputs.extend(&row.activations, outputs.inputs_at(tap, 0..outputs.recorded));
            let share = &mut shares[layer.share(tap)];
            let of_inputs = transposed.map(|transposed| InputGradients {
                transposed,
                first_block: tap,
                places: &inputs.ids,
                lines: of_sums,
            });
            let of_outputs = above[output_y].of_sums.chunks_exact(layer.width);
            inputs.backward(self.gemm, layer, of_outputs, share, of_inputs);
        }
        if transposed.is_some() {
            vectorised!(self.gemm.level, |simd| gradients.through_activation(
                simd,
                row,
                layer.input_width
            ));
        }
    }

    /// Sets the gradients of the convolutions and of the dense bias, and gives their squared norm.
    fn sum_shares(
        self,
        of_dense_sums: &Matrix,
        buffers: &[GroupGradients],
        gradient: &mut [Line],
        workers: &Workers,
    ) -> f64 {
        let (mut tasks, mut rest) = (Vec::new(), gradient);
        for layer in self.geometry.layers() {
            let mut next = |lines| rest.split_off_mut(..lines).expect("room for each layer");
            tasks.push((layer, None, next(layer.width)));
            if layer.index < self.geometry.dense.index {
                tasks.extend(
                    (0..layer.taps()).map(|tap| (layer, Some(tap), next(layer.tap_length()))),
                );
            }
        }
        let norms = workers.map(tasks.into_iter(), |(layer, tap, total)| {
            let rows = |grid: usize| buffers.iter().flat_map(move |it| it[grid].iter().enumerate());
            let shares: Vec<&[Line]> = match tap {
                Some(tap) => rows(layer.index)
                    .filter(|&(y, _)| layer.output_row(tap, y).is_some())
                    .map(|(_, row)| &row.of_weights_above[layer.share(tap)])
                    .collect(),
                None if layer.index < self.geometry.dense.index => {
                    rows(layer.index + 1).map(|(_, row)| &row.of_bias[..]).collect()
                }
                None => of_dense_sums.all_lines().chunks(layer.width).collect(),
            };
            total.fill(Line::ZERO);
            vectorised!(self.gemm.level, |simd| for share in shares {
                add(simd, total, share);
            });
            kernels::sum_of_squares(self.gemm.level, total)
        });
        norms.into_iter().sum()
    }
}

/// The memory that the task for row `y` of a layer's input needs, and the one before it did not.
fn first_needed(
    layer: &LayerGeometry,
    group: &Group,
    grids: &GroupGradients,
    y: usize,
) -> [Region; 6] {
    let (own, [lines, scales]) =
        (&grids[layer.index][y], group.grids[layer.index][y].activations.regions());
    let [keys, gradients] = layer.output_row(0, y).map_or_else(Default::default, |y| {
        let [_, keys] = group.grids[layer.index + 1][y].patches.regions();
        [keys, Region::of(&grids[layer.index + 1][y].of_sums)]
    });
    [keys, scales, gradients, lines, Region::of(&own.of_sums), Region::of(&own.of_weights_above)]
}

impl RowGradients {
    /// Turns the gradients of a row's activations into those of its sums, and totals them.
    #[inline(always)]
    fn through_activation(&mut self, simd: impl Simd, row: &PatchRow, width: usize) {
        zero(&mut self.of_bias, width);
        for (id, gradient) in self.of_sums.chunks_exact_mut(width).enumerate() {
            row.through_relu(simd, id, gradient);
            row.through_layer_norm(simd, id, gradient);
            add(simd, &mut self.of_bias, gradient);
        }
    }
}

fn zero(lines: &mut Vec<Line>, length: usize) {
    lines.clear();
    lines.resize(length, Line::ZERO);
}
