//! Forward-mode differentiation of one chunk's delta caches, for Jacobian-vector products.
//!
//! A tangent is a derivative as the weights move in a direction `D`. Where the forward pass adds
//! `W change` to a version, this pass adds `D change + W tangent(change)` to the version's tangent.

use super::cache::{ALL_CHANGES, DeltaCache, NOTHING, row, times_derivative};
use super::chunk::{BACKGROUND, Chunk, Parameters};
use super::geometry::LayerGeometry;
use crate::cpu::kernels::{self, Term};
use crate::cpu::simd::{Line, Simd, add, vectorised};

impl Chunk {
    /// The tangents of the recorded observations' features, one row each.
    pub fn tangent(&self, parameters: Parameters, direction: &[Line]) -> Vec<Line> {
        // The first layer's changes are pixels, which have no tangents.
        let mut tangents = None;
        for (index, layer) in parameters.geometry.layers().enumerate() {
            let cache = &self.caches[index];
            let sums = sum_tangents(parameters, direction, layer, cache, tangents.as_deref());
            // Each row above is one version's activation, less another's.
            let pairs: Vec<_> = match self.caches.get(index + 1) {
                Some(above) => {
                    let with_parent =
                        |&at: &u32| (at as usize, cache.versions[at as usize].parent as usize);
                    above.sources.iter().map(with_parent).collect()
                }
                None => {
                    let alone =
                        |&(observation, _)| (cache.version_at(layer, observation, 0), NOTHING);
                    self.recorded.iter().map(alone).collect()
                }
            };
            let mut rows = vec![Line::ZERO; pairs.len() * layer.width];
            vectorised!(parameters.level, |simd| {
                for (lines, &(now, before)) in rows.chunks_mut(layer.width).zip(&pairs) {
                    for (version, sign) in [(now, 1.0), (before, -1.0)] {
                        for (line, at) in lines.iter_mut().zip(row(version, layer.width)) {
                            let tangent = times_derivative(simd, &cache.sums[at], &sums[at]);
                            simd.add_scaled(line, simd.load(&tangent), sign);
                        }
                    }
                }
            });
            tangents = Some(rows);
        }
        tangents.expect("a layer")
    }
}

/// The tangent of each version's sums, given those of the layer's changes.
fn sum_tangents(
    Parameters { level, weights, .. }: Parameters,
    direction: &[Line],
    layer: &LayerGeometry,
    cache: &DeltaCache,
    change_tangents: Option<&[Line]>,
) -> Vec<Line> {
    let (width, band_width) = (layer.width, layer.band_width);
    // Like the terms, the increments leave out the version that stands for nothing.
    let mut bands = vec![vec![Line::ZERO; (cache.versions.len() - 1) * band_width]; layer.bands()];
    for tap in 0..layer.taps() {
        let of_changes: Vec<Term> = cache.terms(layer, tap, BACKGROUND).collect();
        let of_tangents = change_tangents.into_iter().flat_map(|tangents| {
            cache.links_of(tap, ALL_CHANGES).iter().map(move |&(change, version)| {
                (&tangents[row(change as usize, layer.input_width)], version as usize - 1)
            })
        });
        let of_tangents: Vec<Term> = of_tangents.collect();
        for (band, increments) in bands.iter_mut().enumerate() {
            let block = layer.block(tap, band);
            kernels::add_products(level, &of_changes, &direction[block.clone()], increments);
            kernels::add_products(level, &of_tangents, &weights[block], increments);
        }
    }

    // A version without a parent starts from the bias, so the first row holds the bias's tangent.
    let mut tangents = direction[layer.bias.clone()].to_vec();
    vectorised!(level, |simd| for (index, version) in cache.versions[1..].iter().enumerate() {
        tangents.extend_from_within(row(version.parent as usize, width));
        for (lines, increments) in
            tangents[row(index + 1, width)].chunks_mut(band_width).zip(&bands)
        {
            add(simd, lines, &increments[row(index, band_width)]);
        }
    });
    tangents
}
