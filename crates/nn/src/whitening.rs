//! Whitened patches: Muon steps a convolution as if the numbers of its input patch were uncorrelated.
//!
//! Neighbouring pixels and successive frames are nearly equal, so a plain step mostly changes how a
//! filter answers to a patch's brightness, and is slow to learn edges and motion. With `C` the
//! covariance of the patches and `P C P' = I`, Muon sees `W x` as `V (P x)`. It orthogonalises `M P'` in
//! place of the momentum `M`, and multiplies the result by `P`. That step is then scaled to
//! [`STEP_GAIN`] times the length that it had before `P`.
//!
//! As in Shampoo (Gupta and others, arXiv 1802.09568), `C` is the running mean of `G' G`. It weights each
//! patch by its squared error, and needs no change to any pass. Dense layers are left alone, since
//! whitening their positions learns far worse.

use anyhow::Result;

use crate::engine::Engine;
use crate::optimizer::NEGLIGIBLE;
use crate::{Array, Arrays, LayerRole, LayerSpec, Primitive};

/// Steps between the gradients that `C` takes in. On a GPU each of those waits for a download.
const SAMPLE_EVERY: u64 = 2;
/// `C` remembers about a hundred of those gradients.
const DECAY: f32 = 0.99;
/// Steps between the factorisations of `C`.
const FACTOR_EVERY: u64 = 40;
/// This share of the mean variance is added in every direction, so that noise is magnified little.
const DAMPING: f64 = 0.1;

/// A whitened step changes the outputs less than a plain one of its length, so it is this much longer.
pub(crate) const STEP_GAIN: f64 = 2.5;

pub(crate) struct Whitening(Vec<Convolution>);

/// Both matrices are `[fan_in, fan_in]`.
struct Convolution {
    /// The index in [`crate::NetworkSpec::layers`].
    layer: usize,
    name: String,
    fan_in: usize,
    covariance: Vec<f32>,
    /// `P`, which the first step sets.
    whitener: Vec<f32>,
}

impl Whitening {
    pub fn new(layers: &[LayerSpec]) -> Self {
        let convolution = |(layer, spec): (usize, &LayerSpec)| {
            let is_convolution = matches!(spec.role, LayerRole::Torso(Primitive::Conv { .. }));
            let fan_in = spec.linear_map().filter(|_| is_convolution)?.fan_in;
            let [covariance, whitener] = [(); 2].map(|()| vec![0.0; fan_in * fan_in]);
            Some(Convolution { layer, name: spec.name.clone(), fan_in, covariance, whitener })
        };
        Self(layers.iter().enumerate().filter_map(convolution).collect())
    }

    /// Takes in the engine's gradient, before the step of this `number`.
    pub fn observe(&mut self, engine: &mut dyn Engine, number: u64) {
        for it in self.0.iter_mut().filter(|_| (number - 1).is_multiple_of(SAMPLE_EVERY)) {
            // Each gradient counts alike, however long it is.
            let gram = engine.gradient_gram(it.layer);
            let trace = gram.iter().step_by(it.fan_in + 1).sum::<f32>().max(NEGLIGIBLE as f32);
            for (sum, product) in it.covariance.iter_mut().zip(gram) {
                let next = DECAY * *sum + product / trace;
                *sum = if next.abs() < NEGLIGIBLE as f32 { 0.0 } else { next };
            }
            if (number - 1).is_multiple_of(FACTOR_EVERY) {
                it.whitener = whitener(&it.covariance, it.fan_in);
                engine.set_whitener(it.layer, &it.whitener);
            }
        }
    }

    pub fn save(&self, arrays: &mut Arrays) {
        for it in &self.0 {
            for (name, matrix) in it.saved_names().iter().zip([&it.covariance, &it.whitener]) {
                arrays.add(name, Array::from_floats(&[it.fan_in; 2], matrix.clone()));
            }
        }
    }

    pub fn restore(&mut self, engine: &mut dyn Engine, arrays: &Arrays) -> Result<()> {
        for it in &mut self.0 {
            let [covariance, whitener] = it.saved_names();
            it.covariance = arrays.floats(&covariance, &[it.fan_in; 2])?.into();
            it.whitener = arrays.floats(&whitener, &[it.fan_in; 2])?.into();
            engine.set_whitener(it.layer, &it.whitener);
        }
        Ok(())
    }
}

impl Convolution {
    fn saved_names(&self) -> [String; 2] {
        ["patch_covariance", "whitener"].map(|kind| format!("optimizer.{kind}.{}", self.name))
    }
}

/// `P`: the inverse of the Cholesky factor of the damped `covariance`, whose mean variance counts as 1.
fn whitener(covariance: &[f32], side: usize) -> Vec<f32> {
    let variances = covariance.iter().step_by(side + 1).map(|&it| f64::from(it));
    let unit = (variances.sum::<f64>() / side as f64).max(NEGLIGIBLE);
    let mut rows = Vec::from_iter(covariance.iter().map(|&it| f64::from(it) / unit));
    rows.iter_mut().step_by(side + 1).for_each(|it| *it += DAMPING);
    // Gaussian elimination on [C I]. Each column of C that it clears takes in that column of I.
    for k in 0..side {
        let (row, below) = rows[k * side..].split_at_mut(side);
        let pivot = std::mem::replace(&mut row[k], 1.0);
        for other in below.chunks_mut(side) {
            let factor = std::mem::take(&mut other[k]) / pivot;
            other.iter_mut().zip(&*row).for_each(|(it, term)| *it -= factor * term);
        }
        row[..=k].iter_mut().for_each(|it| *it /= pivot.sqrt());
        row[k + 1..].fill(0.0);
    }
    rows.into_iter().map(|it| it as f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, back_ends, network, signed_noise, spec};
    use crate::{Arch, Buffer, InputShape, Network, NetworkSpec, Optimizer};

    /// One convolution of 16 filters, whose patches have 64 numbers.
    fn small_spec() -> NetworkSpec {
        let base = spec(Arch::Small);
        NetworkSpec {
            torso: Arch::Small.resized(Some(&[16]), Some(&[16])),
            input: InputShape { stack: 1, height: 12, width: 12, ..base.input },
            optimizer: Optimizer::Muon { beta1: 0.9, beta2: 0.99, epsilon: 1e-6 },
            whiten_patches: true,
            ..base
        }
    }

    fn take_step(network: &mut Network, number: u32) -> Vec<f32> {
        let gradient = signed_noise(number, network.spec().weight_count());
        network.write(Buffer::Gradient, &gradient);
        network.clip_and_step(1.0, 1e-2);
        gradient
    }

    #[test]
    fn the_whitener_follows_the_running_covariance_and_a_restored_one_goes_on_exactly() {
        for compute in back_ends() {
            let (mut original, mut expected) = (network(small_spec(), compute, 1), [0.0; 64 * 64]);
            for number in 1..=41 {
                let filters = &take_step(&mut original, number)[..16 * 64];
                let length = filters.iter().map(|it| it * it).sum::<f32>();
                for (at, sum) in expected.iter_mut().enumerate().filter(|_| number % 2 == 1) {
                    let products = filters.chunks(64).map(|it| it[at / 64] * it[at % 64]);
                    *sum = 0.99 * *sum + products.sum::<f32>() / length;
                }
            }
            let saved = original.save();
            let found = saved.floats("optimizer.whitener.conv1", &[64, 64]).unwrap();
            assert_close(found, &whitener(&expected, 64), 1e-4, "P");

            let mut restored = Network::new(small_spec(), compute, original.workers());
            restored.restore(&saved).unwrap();
            for network in [&mut original, &mut restored] {
                (42..=82).for_each(|number| _ = take_step(network, number));
            }
            assert!(restored.save() == original.save());
        }
    }

    #[test]
    fn the_whitener_is_the_inverse_of_the_cholesky_factor_in_any_unit() {
        // Damped, this is L L' for L = [1.2 0; 0.6 sqrt(0.4)].
        let root = 0.4f32.sqrt();
        let expected = [1.0 / 1.2, 0.0, -0.5 / root, 1.0 / root];
        for unit in [1.0, 1e-12, 1e9] {
            let found = whitener(&[1.34, 0.72, 0.72, 0.66].map(|it| it * unit), 2);
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?}");
        }
    }

    #[test]
    fn a_layer_without_gradients_keeps_its_directions() {
        let gain = 10f32.sqrt();
        assert_eq!(whitener(&[0.0; 4], 2), [gain, 0.0, 0.0, gain]);
    }
}
