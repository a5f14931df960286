//! The backward pass through one chunk's delta caches.

use super::cache::ALL_CHANGES;
use super::chunk::{CACHED, Chunk, Parameters, zero};
use crate::cpu::kernels;
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Line, vectorised};

impl Chunk {
    /// Sets the gradient of the dense layer's sums and bias, from that of all recorded features.
    pub fn start_backward(&mut self, parameters: Parameters, feature_gradient: &Matrix) {
        let (layer, cache) = (&parameters.geometry.dense, self.caches.last_mut().expect("a layer"));
        self.gradient.resize(layer.weights.start, Line::ZERO);
        cache.clear_gradients();
        vectorised!(parameters.level, |simd| {
            for &(observation, row) in &self.recorded {
                cache.add_output_gradient(simd, observation, feature_gradient.lines(row));
            }
            let bias = cache.gather_gradients(simd, layer.width);
            self.gradient[layer.bias.clone()].copy_from_slice(bias);
        });
    }

    /// Sets the convolutions' part of `gradient`, from the gradients of the dense layer's changes:
    /// for each tap, a row for each of its links.
    pub fn backward<'a>(
        &mut self,
        parameters: Parameters,
        dense_changes: impl Iterator<Item = &'a [Line]>,
    ) {
        let Parameters { level, geometry, weights, .. } = parameters;
        let [.., top, dense] = &mut self.caches[..] else { unreachable!() };
        top.clear_gradients();
        vectorised!(level, |simd| for (tap, rows) in dense_changes.enumerate() {
            let changes =
                dense.factors(&geometry.dense, tap, ALL_CHANGES).map(|(change, _)| change);
            for (change, gradient) in changes.zip(rows.chunks(geometry.dense.input_width)) {
                top.add_change_gradient(simd, dense, change, gradient);
            }
        });

        let mut transposed = Vec::new();
        for (index, layer) in geometry.convs.iter().enumerate().rev() {
            let (lower, [cache, ..]) = self.caches.split_at_mut(index) else { unreachable!() };
            let bias = &mut self.gradient[layer.bias.clone()];
            vectorised!(level, |simd| bias
                .copy_from_slice(cache.gather_gradients(simd, layer.width)));
            self.gradient[layer.weights.clone()].fill(Line::ZERO);
            let mut below = lower.last_mut();
            if let Some(below) = &mut below {
                below.clear_gradients();
                transposed.resize(layer.weights.len(), Line::ZERO);
                for (tap, block) in transposed.chunks_mut(layer.block_length()).enumerate() {
                    kernels::transpose(level, &weights[layer.block(tap, 0)], layer.width, block);
                }
            }
            let (cache, count) = (&*cache, cache.change_count());
            let (mut factors, mut terms) = (Vec::new(), Vec::new());
            for first in (0..count).step_by(CACHED) {
                let changes = first..count.min(first + CACHED);
                let of_tap = |tap| cache.factors(layer, tap, changes.clone());
                for tap in 0..layer.taps() {
                    factors.clear();
                    factors.extend(of_tap(tap).map(|(_, factors)| factors));
                    let block = &mut self.gradient[layer.block(tap, 0)];
                    kernels::add_outer_products(level, &factors, block);
                }

                let Some(below) = &mut below else { continue };
                zero(&mut self.scratch, changes.len() * layer.input_width);
                for (tap, block) in transposed.chunks(layer.block_length()).enumerate() {
                    terms.clear();
                    terms.extend(of_tap(tap).map(|(change, (_, sums))| (sums, change - first)));
                    kernels::add_products(level, &terms, block, &mut self.scratch);
                }
                let gradients = changes.zip(self.scratch.chunks(layer.input_width));
                vectorised!(level, |simd| for (change, gradient) in gradients {
                    below.add_change_gradient(simd, cache, change, gradient);
                });
            }
        }
    }
}
