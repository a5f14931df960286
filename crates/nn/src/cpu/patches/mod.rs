//! Operations on pictures that compute each distinct patch once. The main type is [`PatchTorso`].
//!
//! Games draw few distinct things, and a convolution's output depends on its patch and not on where
//! or when that was seen. So each distinct cell of the picture gets an id (`cells.rs`), as does each
//! distinct window of ids in the layer above (`windows.rs`), and a layer computes one value for each id.
//! Ids belong to one row of the grid in one [`group::Group`] of observations. That finds nearly all repeats,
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
mod shares;
mod table;
mod tangent;
mod taps;
#[cfg(test)]
mod tests;
mod top;
mod weights;
mod windows;

use std::ops::Range;

use paac_pool::Workers;

use super::gemm::Gemm;
use super::matrix::Matrix;
use super::packing::Strip;
use super::simd::Line;
use crate::observations::Batch;
use crate::{Element, InputNormalization, InputShape, Pass, Torso};
use backward::{Backward, BackwardBuffers};
use cells::CellNormalization;
use forward::Forward;
use geometry::Geometry;
pub use group::{Groups, STEP_GROUP};
use tangent::Tangent;
use weights::{BlockCopier, QuantizedWeights};

/// The first operations of a torso: those on pictures, and the dense layer over them. It leaves out a
/// LayerNorm of that layer, whose channels lie in several tasks.
pub struct PatchTorso {
    gemm: Gemm,
    input: InputShape,
    geometry: Geometry,
    normalization: CellNormalization,
    quantized: QuantizedWeights,
    buffers: BackwardBuffers,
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

    /// Renews the int16 copy, unless it is current.
    pub fn prepare_weights(&mut self, weights: &[Line], workers: &Workers) {
        self.quantized.update(self.gemm, &self.geometry, weights, workers);
    }

    pub fn forward(
        &self,
        workers: &Workers,
        weights: &[Line],
        groups: &mut Groups,
        batch: Batch,
        pass: Pass,
    ) -> Matrix {
        let Self { gemm, geometry, normalization, quantized, .. } = self;
        let forward =
            Forward { gemm: *gemm, geometry, weights: quantized.with(weights), normalization };
        groups.add(geometry, batch, pass, |groups, parts| forward.run(groups, parts, workers))
    }

    /// Sets this torso's part of `gradient` from that of its last sums in the recorded
    /// rows, and gives that part's squared norm.
    pub fn backward(
        &mut self,
        workers: &Workers,
        weights: &[Line],
        groups: &Groups,
        of_sums: &Matrix,
        gradient: &mut [Line],
    ) -> f64 {
        let groups = &groups.recorded();
        let weights = self.quantized.with(weights);
        let backward = Backward { gemm: self.gemm, geometry: &self.geometry, weights, groups };
        backward.run(of_sums, &mut self.buffers, gradient, workers)
    }

    /// The derivative of its last sums in the recorded rows, as the weights move in a packed
    /// `direction`.
    pub fn tangent(
        &self,
        workers: &Workers,
        weights: &[Line],
        groups: &Groups,
        direction: &[Line],
    ) -> Matrix {
        let (gemm, geometry) = (self.gemm, &self.geometry);
        let mut quantized = QuantizedWeights::default();
        quantized.update(gemm, geometry, direction, workers);
        let (weights, direction) = (self.quantized.with(weights), quantized.with(direction));
        let tangent = Tangent { gemm, geometry, weights, direction };
        let (rows, groups) = (groups.recorded_rows, groups.recorded());
        let of_groups = workers.map(groups.iter(), |group| tangent.run(group));

        let mut sums = Matrix::zeros(rows, geometry.features());
        for (group, tangents) in groups.iter().zip(of_groups) {
            for (observation, &row) in group.recorded.iter().enumerate() {
                sums.lines_mut(row).copy_from_slice(tangents.lines(observation));
            }
        }
        sums
    }
}

#[cfg(test)]
impl PatchTorso {
    /// Every recorded row's activations in one convolution, as `[rows, positions, channels]`.
    #[cfg_attr(not(feature = "torch"), expect(dead_code))]
    pub fn recorded_activations(&self, groups: &Groups, index: usize) -> Vec<f32> {
        let layer = &self.geometry.layers[index + 1];
        let form = layer.forms.iter().position(|form| form.is_rectified).expect("a ReLU");
        let mut rows = vec![vec![]; groups.recorded_rows];
        for group in groups.recorded() {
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
}
