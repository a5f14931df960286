//! Operations on pictures that compute each distinct patch once. The main type is [`PatchTorso`].
//!
//! Games draw few distinct things, and a convolution's output depends on its patch and not on where
//! or when that was seen. So each distinct cell of the picture gets an id (`cells.rs`), as does each
//! distinct window of ids in the layer above (`windows.rs`), and a layer computes one value for each id.
//! Ids belong to one row of the grid in one [`Group`] of observations. That finds nearly all repeats,
//! and makes the rows independent tasks.
//!
//! `fusion.rs` turns a list of operations into the layers of `geometry.rs`. `forward.rs`, `backward.rs`
//! and `tangent.rs` walk those, and `conv.rs`, `max_pool.rs` and `top.rs` have each kind's arithmetic.
//!
//! An observation's features are the same to the bit whatever it is batched with. The plain layers in
//! `../layers` compute the same function densely.

mod backward;
mod blocks;
mod cells;
mod conv;
mod forward;
mod fusion;
mod geometry;
mod group;
mod max_pool;
mod row;
mod table;
mod tangent;
mod taps;
#[cfg(test)]
mod tests;
mod top;
mod weights;
mod windows;

use std::ops::{Range, RangeInclusive};

use paac_pool::Workers;

use super::gemm::Gemm;
use super::matrix::Matrix;
use super::packing::Strip;
use super::simd::Line;
use crate::{Element, InputNormalization, InputShape, Observations, Pass, Rows, Torso};
use backward::{Backward, BackwardBuffers};
use cells::CellNormalization;
use forward::Forward;
use geometry::Geometry;
use group::Group;
use tangent::Tangent;
use weights::{BlockCopier, QuantizedWeights};

/// A step's group has this many environments for any number of workers, so that gradients do not
/// depend on that. Larger groups find more repeats, and smaller ones serve more threads.
const STEP_GROUP: usize = 16;
/// A minibatch's group holds half of its rows, within these limits.
const SAMPLE_GROUP: RangeInclusive<usize> = 32..=128;
/// A group that only infers starts anew after this many observations, so that it stays small.
const MOST_REMEMBERED: usize = 128;

/// The first operations of a torso: those on pictures, and the dense layer over them. It leaves out a
/// LayerNorm of that layer, whose channels lie in several tasks.
pub struct PatchTorso {
    gemm: Gemm,
    input: InputShape,
    geometry: Geometry,
    normalization: CellNormalization,
    quantized: QuantizedWeights,
    step_groups: Vec<Group>,
    /// Samples have their own groups, so that they leave a rollout's alone. Recorded ones come first.
    sample_groups: Vec<Group>,
    recorded_rows: usize,
    buffers: BackwardBuffers,
}

/// Recorded samples that are set aside, so that other passes can come before their backward one.
#[derive(Default)]
pub struct Recording {
    groups: Vec<Group>,
    rows: usize,
}

impl PatchTorso {
    /// Gives `None` unless the torso begins with convolutions over bytes. One that is too wide for
    /// int16 computes in f32.
    pub fn new(gemm: Gemm, torso: &Torso, input: InputShape) -> Option<Self> {
        let geometry =
            Geometry::of(torso, gemm.is_int16).filter(|_| input.element == Element::Byte)?;
        if gemm.is_int16 && !geometry.suits_int16() {
            return Self::new(Gemm { is_int16: false, ..gemm }, torso, input);
        }
        Some(Self {
            gemm,
            input,
            geometry,
            normalization: CellNormalization::default(),
            quantized: QuantizedWeights::default(),
            step_groups: Vec::new(),
            sample_groups: Vec::new(),
            recorded_rows: 0,
            buffers: BackwardBuffers::default(),
        })
    }

    /// How many of the torso's operations it computes.
    pub fn operations(&self) -> usize {
        self.geometry.operations
    }

    /// Whether the last of its operations is a ReLU, whose derivative is left to the caller.
    pub fn ends_in_relu(&self) -> bool {
        self.geometry.ends_in_relu
    }

    /// Where each of its layers lies in a packed buffer. The first starts at 0.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.geometry.linear_maps().map(|layer| layer.bias.start..layer.weights.end)
    }

    pub fn strips(&self, layer: usize, visit: &mut dyn FnMut(Strip)) {
        self.geometry.linear_maps().nth(layer).expect("a layer of this torso").strips(visit);
    }

    pub fn normalize_inputs(&mut self, normalization: &InputNormalization) {
        self.normalization.set(&self.geometry.layers[0], self.input, normalization);
    }

    pub fn notice_new_weights(&mut self) {
        self.quantized.is_current = false;
    }

    /// The tasks that renew the int16 copy. The caller must give each its block of the new weights.
    pub fn block_copiers(&mut self) -> Vec<BlockCopier<'_>> {
        self.quantized.copiers(self.gemm, &self.geometry)
    }

    pub fn clear(&mut self) {
        self.recorded_rows = 0;
        self.step_groups.iter_mut().chain(&mut self.sample_groups).for_each(Group::clear);
    }

    pub fn swap_recording(&mut self, other: &mut Recording) {
        std::mem::swap(&mut self.sample_groups, &mut other.groups);
        std::mem::swap(&mut self.recorded_rows, &mut other.rows);
    }

    pub fn forward(
        &mut self,
        workers: &Workers,
        weights: &[Line],
        observations: Observations,
        pass: Pass,
    ) -> Matrix {
        let Self { gemm, geometry, normalization, quantized, step_groups, sample_groups, .. } =
            self;
        let rows = observations.len();
        // The first group may already hold some rows of this step.
        let (size, first, held, groups) = match observations.rows {
            Rows::Step { first, .. } => {
                (STEP_GROUP, first / STEP_GROUP, first % STEP_GROUP, step_groups)
            }
            Rows::Sample => {
                let first = sample_groups.partition_point(|group| !group.recorded.is_empty());
                let size = rows.div_ceil(2).clamp(*SAMPLE_GROUP.start(), *SAMPLE_GROUP.end());
                (size, first, 0, sample_groups)
            }
        };
        let part = |start: usize| start.saturating_sub(held)..rows.min(start + size - held);
        let parts = (0..held + rows).step_by(size).map(|start| observations.part(part(start)));
        let parts = Vec::from_iter(parts);
        groups.resize_with(groups.len().max(first + parts.len()), || Group::new(geometry));
        let groups = &mut groups[first..][..parts.len()];
        for group in &mut *groups {
            let only_infers = pass == Pass::Inference && group.recorded.is_empty();
            if !only_infers || group.observations >= MOST_REMEMBERED {
                group.keep_only_recorded();
            }
        }

        quantized.update(*gemm, geometry, weights, workers);
        let weights = quantized.with(weights);
        let features =
            Forward { gemm: *gemm, geometry, weights, normalization }.run(groups, &parts, workers);
        if pass == Pass::Training {
            for (group, part) in groups.iter_mut().zip(parts) {
                group.record(self.recorded_rows..self.recorded_rows + part.len());
                self.recorded_rows += part.len();
            }
        }
        features
    }

    /// Sets this torso's part of `gradient` from that of its last sums in the recorded
    /// rows, and gives that part's squared norm.
    pub fn backward(
        &mut self,
        workers: &Workers,
        weights: &[Line],
        of_sums: &Matrix,
        gradient: &mut [Line],
    ) -> f64 {
        let groups = &recorded_groups(&self.step_groups, &self.sample_groups);
        self.quantized.update(self.gemm, &self.geometry, weights, workers);
        let weights = self.quantized.with(weights);
        let backward = Backward { gemm: self.gemm, geometry: &self.geometry, weights, groups };
        backward.run(of_sums, &mut self.buffers, gradient, workers)
    }

    /// The derivative of its last sums in the recorded rows, as the weights move in a packed
    /// `direction`.
    pub fn tangent(&self, workers: &Workers, weights: &[Line], direction: &[Line]) -> Matrix {
        let (gemm, geometry) = (self.gemm, &self.geometry);
        let mut quantized = QuantizedWeights::default();
        quantized.update(gemm, geometry, direction, workers);
        let (weights, direction) = (self.quantized.with(weights), quantized.with(direction));
        let tangent = Tangent { gemm, geometry, weights, direction };
        let groups = recorded_groups(&self.step_groups, &self.sample_groups);
        let of_groups = workers.map(groups.iter(), |group| tangent.run(group));

        let mut sums = Matrix::zeros(self.recorded_rows, geometry.features());
        for (group, tangents) in groups.iter().zip(of_groups) {
            for (observation, &row) in group.recorded.iter().enumerate() {
                sums.lines_mut(row).copy_from_slice(tangents.lines(observation));
            }
        }
        sums
    }
}

fn recorded_groups<'a>(of_steps: &'a [Group], of_samples: &'a [Group]) -> Vec<&'a Group> {
    of_steps.iter().chain(of_samples).filter(|group| !group.recorded.is_empty()).collect()
}

#[cfg(test)]
impl PatchTorso {
    /// Every recorded row's activations in one convolution, as `[rows, positions, channels]`.
    #[cfg_attr(not(feature = "torch"), expect(dead_code))]
    pub fn recorded_activations(&self, index: usize) -> Vec<f32> {
        let layer = &self.geometry.layers[index + 1];
        let form = layer.forms.iter().position(|form| form.is_rectified).expect("a ReLU");
        let mut rows = vec![vec![]; self.recorded_rows];
        for group in recorded_groups(&self.step_groups, &self.sample_groups) {
            for (at, &place) in group.recorded.iter().enumerate() {
                for row in &group.grids[index + 1] {
                    for id in
                        (0..layer.grid.columns).flat_map(|x| row.column(layer.grid, x, at..at + 1))
                    {
                        let numbers = row.values[form].numbers(id as usize);
                        rows[place].extend_from_slice(&numbers[..layer.grid.channels]);
                    }
                }
            }
        }
        rows.concat()
    }

    /// Whether no group holds much more than one that only infers may.
    pub fn is_small(&self) -> bool {
        self.step_groups.iter().all(|group| group.observations < MOST_REMEMBERED + STEP_GROUP)
    }
}
