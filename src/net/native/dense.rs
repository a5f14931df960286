//! The dense layer. Its work is cut by weight and spans many chunks, so that its megabytes are read
//! seldom.

use std::slice::ChunksMut;

use super::chunk::{Chunk, Network};
use super::kernels::{self, MAX_BLOCK_SIDE, Term};
use super::ledger::{ALL_CHANGES, activation};
use super::simd::{LANES, Line, vectorised};
use crate::workers::Workers;

/// The forward pass takes this many chunks together, so that a large batch has tasks for many threads.
const GROUP: usize = 8;

/// Gives each chunk the sums of its new versions, and writes the activations of its last
/// observations to its part of the `features`.
pub fn forward(
    network: Network,
    chunks: &mut [Chunk],
    features: ChunksMut<f32>,
    workers: &Workers,
) {
    let (level, stage) = (network.level, &network.plan.dense);
    let mut rows = vec![0];
    for chunk in &*chunks {
        let new = chunk.dense().versions_of(chunk.first_new..chunk.observation_count());
        rows.push(rows[rows.len() - 1] + new.len());
    }
    let (count, taps) = (chunks.len(), stage.taps());
    let groups = count.div_ceil(GROUP);
    // The rows before each chunk of a group, and before the next group.
    let rows_of = |group: usize| &rows[group * GROUP..=count.min((group + 1) * GROUP)];
    let terms = workers.map(0..groups * taps, |task| {
        let (group, tap, rows) = (task / taps, task % taps, rows_of(task / taps));
        let mut terms = Vec::<Term>::with_capacity(rows[rows.len() - 1] - rows[0]);
        for (chunk, rows_before) in chunks[group * GROUP..].iter().zip(rows.windows(2)) {
            let own = chunk.dense().terms(stage, tap, chunk.first_new);
            terms.extend(own.map(|(change, row)| (change, rows_before[0] - rows[0] + row)));
        }
        terms
    });
    let bands = workers.map(0..groups * stage.bands(), |task| {
        let (group, band) = (task / stage.bands(), task % stage.bands());
        let rows = rows_of(group);
        let mut increments = vec![Line::ZERO; (rows[rows.len() - 1] - rows[0]) * stage.band_width];
        for (tap, terms) in terms[group * taps..][..taps].iter().enumerate() {
            let block = &network.weights[stage.block(tap, band)];
            kernels::add_products(level, terms, block, &mut increments);
        }
        increments
    });
    workers.for_each(chunks.iter_mut().zip(features).enumerate(), |(index, (chunk, features))| {
        let (own, first) = (rows[index]..rows[index + 1], rows_of(index / GROUP)[0]);
        let mut increments = Vec::with_capacity(own.len() * stage.width);
        for row in own.map(|row| row - first) {
            for band in &bands[index / GROUP * stage.bands()..][..stage.bands()] {
                increments.extend_from_slice(&band[row * stage.band_width..][..stage.band_width]);
            }
        }
        vectorised!(level, |simd| {
            chunk.dense_mut().add_sums(simd, &increments, &network.weights[stage.bias.clone()]);
            let observations = (0..chunk.observation_count()).rev();
            for (row, observation) in features.rchunks_mut(stage.width * LANES).zip(observations) {
                let sums = chunk.dense().sums_at(stage, observation, 0);
                for (features, sums) in row.as_chunks_mut().0.iter_mut().zip(sums) {
                    *features = activation(simd, sums).0;
                }
            }
        });
    });
}

/// What the backward pass gives for one tap.
pub struct TapGradients {
    pub squared_norm: f64,
    /// Of the tap's changes, chunk after chunk.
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
    network: Network,
    chunks: &[Chunk],
    gradient: &mut [Line],
    workers: &Workers,
) -> Vec<TapGradients> {
    let (level, stage) = (network.level, &network.plan.dense);
    workers.map(
        gradient.chunks_mut(stage.bands() * stage.block_length()).enumerate(),
        |(tap, blocks)| {
            let (mut whole, mut chunk_starts) = (Vec::new(), vec![0]);
            for chunk in chunks {
                whole.extend(chunk.dense().factors(stage, tap, ALL_CHANGES));
                chunk_starts.push(whole.len() * stage.input_width);
            }
            let mut changes = vec![Line::ZERO; whole.len() * stage.input_width];
            let mut transposed = [Line::ZERO; MAX_BLOCK_SIDE * MAX_BLOCK_SIDE / LANES];
            let transposed = &mut transposed[..stage.block_length()];
            let (mut squared_norm, mut factors, mut terms) = (0.0, Vec::new(), Vec::new());
            for (band, block) in blocks.chunks_mut(stage.block_length()).enumerate() {
                let columns = band * stage.band_width..(band + 1) * stage.band_width;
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
                    &network.weights[stage.block(tap, band)],
                    stage.band_width,
                    transposed,
                );
                kernels::add_products(level, &terms, transposed, &mut changes);
            }
            TapGradients { squared_norm, changes, chunk_starts }
        },
    )
}
