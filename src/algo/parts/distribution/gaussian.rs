//! A diagonal Gaussian. Its outputs are the means, and then the logarithms of the standard
//! deviations, so both depend on the observation.

use std::f32::consts::TAU;
use std::ops::RangeInclusive;

use paac_env::EnvAction;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::Distribution;
use crate::random::Stream;

/// An output is clamped to this. Without a top, the entropy bonus would widen a Gaussian for ever once
/// its actions are clipped; without a bottom, the gradients of a narrow one would overflow.
const LOG_STD: RangeInclusive<f32> = -5.0..=2.0;

pub struct Gaussian(Vec<Normal>);

/// One dimension.
struct Normal {
    mean: f32,
    log_std: f32,
    std: f32,
    /// The derivative of the clamp: 1 within it, and 0 beyond.
    within_clamp: f32,
}

impl Gaussian {
    pub fn of(outputs: &[f32]) -> Self {
        let normal = |(&mean, output): (&f32, &f32)| {
            let log_std = output.clamp(*LOG_STD.start(), *LOG_STD.end());
            let within_clamp = f32::from(LOG_STD.contains(output));
            Normal { mean, log_std, std: log_std.exp(), within_clamp }
        };
        let (means, log_stds) = outputs.split_at(outputs.len() / 2);
        Self(means.iter().zip(log_stds).map(normal).collect())
    }

    /// The action that lies so many standard deviations above the mean in every dimension.
    pub fn above_mean(&self, deviations: f32) -> EnvAction {
        EnvAction::Continuous(self.0.iter().map(|it| it.mean + deviations * it.std).collect())
    }

    /// Each dimension, with `z = (a - mean) / std`.
    fn standardized(&self, action: &EnvAction) -> impl Iterator<Item = (&Normal, f32)> {
        self.0.iter().zip(action.reals()).map(|(it, a)| (it, (a - it.mean) / it.std))
    }
}

impl Distribution for Gaussian {
    fn sample(&self, random: &mut Stream) -> EnvAction {
        let draw = |it: &Normal| it.mean + it.std * random.sample::<f32, _>(StandardNormal);
        EnvAction::Continuous(self.0.iter().map(draw).collect())
    }

    fn mode(&self) -> EnvAction {
        EnvAction::Continuous(self.mean().into())
    }

    fn mean(&self) -> Vec<f32> {
        self.0.iter().map(|it| it.mean).collect()
    }

    fn log_probability(&self, action: &EnvAction) -> f32 {
        self.standardized(action).map(|(it, z)| -0.5 * (z * z + TAU.ln()) - it.log_std).sum()
    }

    fn entropy(&self) -> f32 {
        self.0.iter().map(|it| 0.5 * (1.0 + TAU.ln()) + it.log_std).sum()
    }

    fn kl_divergence(&self, outputs: &[f32]) -> f32 {
        let of_dimension = |(ours, other): (&Normal, Normal)| {
            let shift = (ours.mean - other.mean) / other.std;
            let log_ratio = ours.log_std - other.log_std;
            0.5 * ((2.0 * log_ratio).exp_m1() + shift * shift) - log_ratio
        };
        self.0.iter().zip(Self::of(outputs).0).map(of_dimension).sum()
    }

    /// The derivative is `z / std` in a mean, and `z^2 - 1` in a log std.
    fn add_log_probability_gradient(&self, action: &EnvAction, weight: f32, gradients: &mut [f32]) {
        let (of_means, of_log_stds) = gradients.split_at_mut(self.0.len());
        for (at, (it, z)) in self.standardized(action).enumerate() {
            of_means[at] += weight * z / it.std;
            of_log_stds[at] += weight * (z * z - 1.0) * it.within_clamp;
        }
    }

    fn add_entropy_gradient(&self, weight: f32, gradients: &mut [f32]) {
        let of_log_stds = gradients[self.0.len()..].iter_mut().zip(&self.0);
        of_log_stds.for_each(|(gradient, it)| *gradient += weight * it.within_clamp);
    }

    /// The matrix is diagonal: `1 / std^2` for a mean, and 2 for a log std.
    fn fisher_product(&self, vector: &[f32]) -> Vec<f32> {
        let of_means = self.0.iter().map(|it| it.std.powi(-2));
        let diagonal = of_means.chain(self.0.iter().map(|it| 2.0 * it.within_clamp));
        diagonal.zip(vector).map(|(entry, u)| entry * u).collect()
    }
}
