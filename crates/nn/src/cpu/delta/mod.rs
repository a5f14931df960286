//! Convolutions over screens that compute only what differs between observations. The main type is
//! [`DeltaTorso`].
//!
//! `cache.rs` holds the idea, `geometry.rs` the shapes, and `chunk.rs` the choice of what each
//! observation is compared with. The plain layers in `../layers` compute the same function densely.

mod backward;
mod cache;
mod chunk;
mod dense;
mod geometry;
mod pixels;
mod tangent;

use std::ops::Range;

use super::matrix::Matrix;
use super::packing::Strip;
use super::simd::{LANES, Line, add, vectorised};
use super::{Cpu, kernels};
use crate::{InputNormalization, InputShape, Layer, Observations, Pass, Rows};
use chunk::{Chunk, Parameters, ROWS};
use geometry::Geometry;
use pixels::CellNormalization;

/// One task sums this many lines of the gradient over all chunks.
const SUMMED_LINES: usize = 64;
/// A sample's chunk is about as large as a rollout's grows, but a small sample is still cut in two.
const SAMPLE_CHUNK: usize = 32;

/// The first layers of a torso: its convolutions, and the dense layer over them.
pub struct DeltaTorso {
    geometry: Geometry,
    normalization: CellNormalization,
    /// A chunk for each [`ROWS`] environments.
    step_chunks: Vec<Chunk>,
    /// Samples have their own chunks, so that they leave a rollout's alone. Recorded ones come first.
    sample_chunks: Vec<Chunk>,
    recorded_rows: usize,
}

impl DeltaTorso {
    /// Gives `None` if the torso does not begin with layers that fit the kernels.
    pub fn new(torso: &[Layer], input: InputShape) -> Option<Self> {
        Some(Self {
            geometry: Geometry::of(torso, input)?,
            normalization: CellNormalization::plain(),
            step_chunks: Vec::new(),
            sample_chunks: Vec::new(),
            recorded_rows: 0,
        })
    }

    /// Where each of its layers lies in a packed buffer. The first starts at 0.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.geometry.layers().map(|layer| layer.bias.start..layer.weights.end)
    }

    pub fn strips(&self, layer: usize, visit: &mut dyn FnMut(Strip)) {
        self.geometry.layers().nth(layer).expect("a layer of this torso").strips(visit);
    }

    pub fn normalize_inputs(&mut self, normalization: &InputNormalization) {
        self.normalization = CellNormalization::of(normalization);
    }

    pub fn clear(&mut self) {
        self.recorded_rows = 0;
        for chunk in self.step_chunks.iter_mut().chain(&mut self.sample_chunks) {
            chunk.clear(&self.geometry);
        }
    }

    pub fn forward(
        &mut self,
        cpu: Cpu,
        weights: &[Line],
        observations: Observations,
        pass: Pass,
    ) -> Matrix {
        let Self { geometry, normalization, step_chunks, sample_chunks, .. } = self;
        let parameters = Parameters { level: cpu.level, geometry, weights, normalization };
        let rows = observations.len();
        let (size, first, chunks) = match observations.rows {
            Rows::Step { first, .. } => (ROWS, first / ROWS, step_chunks),
            Rows::Sample => {
                let first = sample_chunks.partition_point(|chunk| !chunk.recorded.is_empty());
                (rows.div_ceil(2).min(SAMPLE_CHUNK), first, sample_chunks)
            }
        };
        let parts = (0..rows).step_by(size).map(|start| start..rows.min(start + size));
        chunks.resize_with(chunks.len().max(first + parts.len()), || Chunk::new(geometry));
        let chunks = &mut chunks[first..][..parts.len()];
        let tasks = chunks.iter_mut().zip(parts.clone());
        cpu.workers.for_each(tasks, |(chunk, part)| {
            chunk.forward(parameters, observations.part(part), pass);
        });
        let mut features = Matrix::zeros(rows, geometry.dense.width * LANES);
        let of_chunks = features.all_lines_mut().chunks_mut(size * geometry.dense.width);
        dense::forward(parameters, chunks, of_chunks, cpu.workers);

        for (chunk, part) in chunks.iter_mut().zip(parts) {
            if pass == Pass::Training {
                chunk.end_training_pass(self.recorded_rows..self.recorded_rows + part.len());
                self.recorded_rows += part.len();
            } else {
                chunk.end_inference_pass(geometry, observations.rows);
            }
        }
        features
    }

    /// Sets this torso's part of `gradient`, and gives that part's squared norm, which is cheapest to
    /// find while the numbers are in the processor's cache.
    pub fn backward(
        &mut self,
        cpu: Cpu,
        weights: &[Line],
        feature_gradient: &Matrix,
        gradient: &mut [Line],
    ) -> f64 {
        let Cpu { level, workers } = cpu;
        let (geometry, normalization) = (&self.geometry, &self.normalization);
        let parameters = Parameters { level, geometry, weights, normalization };
        let chunks = self.step_chunks.iter_mut().chain(&mut self.sample_chunks);
        let mut chunks: Vec<_> = chunks.filter(|chunk| !chunk.recorded.is_empty()).collect();
        workers.for_each(chunks.iter_mut(), |chunk| {
            chunk.start_backward(parameters, feature_gradient)
        });
        let dense = &geometry.dense.weights;
        let (small_gradient, dense_gradient) = gradient[..dense.end].split_at_mut(dense.start);
        let taps = dense::backward(parameters, &chunks, dense_gradient, workers);
        workers.for_each(chunks.iter_mut().enumerate(), |(index, chunk)| {
            chunk.backward(parameters, taps.iter().map(|tap| tap.of_chunk(index)));
        });

        let tasks = small_gradient.chunks_mut(SUMMED_LINES).enumerate();
        let small_norms = workers.map(tasks, |(index, sum)| {
            sum.fill(Line::ZERO);
            vectorised!(level, |simd| for chunk in &chunks {
                add(simd, sum, &chunk.gradient[index * SUMMED_LINES..]);
            });
            kernels::sum_of_squares(level, sum)
        });
        taps.iter().map(|tap| tap.squared_norm).chain(small_norms).sum()
    }

    /// The derivative of the recorded features as the weights move in a packed `direction`.
    pub fn tangent(&self, cpu: Cpu, weights: &[Line], direction: &[Line]) -> Matrix {
        let Self { geometry, normalization, .. } = self;
        let parameters = Parameters { level: cpu.level, geometry, weights, normalization };
        let chunks: Vec<_> = self.recorded_chunks().collect();
        let tangents = cpu.workers.map(chunks.iter(), |chunk| chunk.tangent(parameters, direction));
        let mut features = Matrix::zeros(self.recorded_rows, geometry.dense.width * LANES);
        for (chunk, tangents) in chunks.iter().zip(tangents) {
            for (&(_, row), lines) in
                chunk.recorded.iter().zip(tangents.chunks(geometry.dense.width))
            {
                features.lines_mut(row).copy_from_slice(lines);
            }
        }
        features
    }

    fn recorded_chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.step_chunks
            .iter()
            .chain(&self.sample_chunks)
            .filter(|chunk| !chunk.recorded.is_empty())
    }
}

#[cfg(test)]
impl DeltaTorso {
    /// Every recorded row's sums in one layer, as `[rows, positions, channels]`.
    #[cfg(feature = "torch")]
    pub fn recorded_sums(&self, index: usize) -> Vec<f32> {
        let layer = self.geometry.layers().nth(index).unwrap();
        let mut rows = vec![Vec::new(); self.recorded_rows];
        for chunk in self.recorded_chunks() {
            for &(observation, row) in &chunk.recorded {
                let sums = |position| chunk.caches[index].sums_at(layer, observation, position);
                rows[row] = (0..layer.positions).flat_map(sums).flat_map(|line| line.0).collect();
            }
        }
        rows.concat()
    }

    /// Whether no chunk holds as much as the longest chain of inference steps.
    pub fn is_small(&self) -> bool {
        self.step_chunks.iter().all(|chunk| chunk.observation_count() < chunk::LONGEST_CHAIN * ROWS)
    }
}
