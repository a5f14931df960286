//! The dense layer over the convolutions. Its work is cut by weight and spans many chunks, so that
//! its megabytes are read seldom.

use super::cache::{ALL_CHANGES, activation};
use super::chunk::{Chunk, Parameters};
use crate::cpu::kernels::{self, MAX_BLOCK_SIDE, Term};
use crate::cpu::simd::{LANES, Line, vectorised};
use paac_pool::Workers;

/// The forward pass takes this many chunks together, so that a large batch has tasks for many threads.
const GROUP: usize = 8;

/// Gives each chunk the sums of its new versions, and writes the activations of its last
/// observations to its part of the `features`.
pub fn forward(
    parameters: Parameters,
    chunks: &mut [Chunk],
    features: std::slice::ChunksMut<Line>,
    workers: &Workers,
) {
    let (level, layer) = (parameters.level, &parameters.geometry.dense);
    let mut rows = vec![0];
    for chunk in &*chunks {
        let new = chunk.dense().versions_of(chunk.first_new..chunk.observation_count());
        rows.push(rows[rows.len() - 1] + new.len());
    }
    let (count, taps) = (chunks.len(), layer.taps());
    let groups = count.div_ceil(GROUP);
    // The rows before each chunk of a group, and before the next group.
    let rows_of = |group: usize| &rows[group * GROUP..=count.min((group + 1) * GROUP)];
    let terms = workers.map(0..groups * taps, |task| {
        let (group, tap, rows) = (task / taps, task % taps, rows_of(task / taps));
        let mut terms = Vec::<Term>::with_capacity(rows[rows.len() - 1] - rows[0]);
        for (chunk, rows_before) in chunks[group * GROUP..].iter().zip(rows.windows(2)) {
            let own = chunk.dense().terms(layer, tap, chunk.first_new);
            terms.extend(own.map(|(change, row)| (change, rows_before[0] - rows[0] + row)));
        }
        terms
    });
    let bands = workers.map(0..groups * layer.bands(), |task| {
        let (group, band) = (task / layer.bands(), task % layer.bands());
        let rows = rows_of(group);
        let mut increments = vec![Line::ZERO; (rows[rows.len() - 1] - rows[0]) * layer.band_width];
        for (tap, terms) in terms[group * taps..][..taps].iter().enumerate() {
            let block = &parameters.weights[layer.block(tap, band)];
            kernels::add_products(level, terms, block, &mut increments);
        }
        increments
    });
    workers.for_each(chunks.iter_mut().zip(features).enumerate(), |(index, (chunk, features))| {
        let (own, first) = (rows[index]..rows[index + 1], rows_of(index / GROUP)[0]);
        let mut increments = Vec::with_capacity(own.len() * layer.width);
        for row in own.map(|row| row - first) {
            for band in &bands[index / GROUP * layer.bands()..][..layer.bands()] {
                increments.extend_from_slice(&band[row * layer.band_width..][..layer.band_width]);
            }
        }
        vectorised!(level, |simd| {
            chunk.dense_mut().add_sums(simd, &increments, &parameters.weights[layer.bias.clone()]);
            let observations = (0..chunk.observation_count()).rev();
            for (row, observation) in features.rchunks_mut(layer.width).zip(observations) {
                let sums = chunk.dense().sums_at(layer, observation, 0);
                for (features, sums) in row.iter_mut().zip(sums) {
                    *features = activation(simd, sums);
                }
            }
        });
    });
}

/// What the backward pass gives for one tap.
pub struct TapGradients {
    pub squared_norm: f64,
    /// The gradients of the tap's changes, chunk after chunk.
    changes: Vec<Line>,
    chunk_starts: Vec<usize>,
}

impl TapGradients {
    pub fn of_chunk(&self, chunk: usize) -> &[Line] {
        &self.changes[self.chunk_starts[chunk]..self.chunk_starts[chunk + 1]]
    }
}

/// Sets `gradient`, which is that of the layer's weights, from those of the chunks' sums.
pub fn backward(
    parameters: Parameters,
    chunks: &[&mut Chunk],
    gradient: &mut [Line],
    workers: &Workers,
) -> Vec<TapGradients> {
    let (level, layer) = (parameters.level, &parameters.geometry.dense);
    workers.map(
        gradient.chunks_mut(layer.bands() * layer.block_length()).enumerate(),
        |(tap, blocks)| {
            let (mut whole, mut chunk_starts) = (Vec::new(), vec![0]);
            for chunk in chunks {
                whole.extend(chunk.dense().factors(layer, tap, ALL_CHANGES));
                chunk_starts.push(whole.len() * layer.input_width);
            }
            let mut changes = vec![Line::ZERO; whole.len() * layer.input_width];
            let mut transposed = [Line::ZERO; MAX_BLOCK_SIDE * MAX_BLOCK_SIDE / LANES];
            let transposed = &mut transposed[..layer.block_length()];
            let (mut squared_norm, mut factors, mut terms) = (0.0, Vec::new(), Vec::new());
            for (band, block) in blocks.chunks_mut(layer.block_length()).enumerate() {
                let columns = band * layer.band_width..(band + 1) * layer.band_width;
                factors.clear();
                factors.extend(
                    whole.iter().map(|(_, (input, sums))| (*input, &sums[columns.clone()])),
                );
                block.fill(Line::ZERO);
                kernels::add_outer_products(level, &factors, block);
                squared_norm += kernels::sum_of_squares(level, block);

                terms.clear();
                terms.extend(factors.iter().map(|(_, sums)| *sums).zip(0..));
                kernels::transpose(
                    level,
                    &parameters.weights[layer.block(tap, band)],
                    layer.band_width,
                    transposed,
                );
                kernels::add_products(level, &terms, transposed, &mut changes);
            }
            TapGradients { squared_norm, changes, chunk_starts }
        },
    )
}
