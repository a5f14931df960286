//! Action values as histograms, for HL-Gauss (Farebrother and others, arXiv 2403.03950).
//!
//! The bins are evenly spaced in a logarithm-like function of the value, so that one set of them suits
//! games whose returns are near 1 and games whose returns are near 100.

use std::array;
use std::sync::LazyLock;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::cpu::exp;

pub const BINS: usize = 48;
/// The standard deviation of a target's Gaussian, in bins.
const SMOOTHING: f32 = 0.8;

/// One number for each bin.
pub type PerBin = [f32; BINS];

/// Where the bins lie, and which value a histogram stands for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Bins {
    /// Evenly spaced in asinh; the value is the mean return
    Asinh,
    /// Those of format version 2, whose mean is taken in symlog and so undervalues rare, large returns
    Symlog,
}

impl Bins {
    const fn width(self) -> f32 {
        let outermost_center = match self {
            Self::Asinh => 6.0,
            Self::Symlog => 5.0,
        };
        2.0 * outermost_center / (BINS - 1) as f32
    }

    const fn evenly_spaced(self) -> PerBin {
        let (mut centers, mut bin) = ([0.0; BINS], 0);
        while bin < BINS {
            centers[bin] = (bin as f32 - (BINS - 1) as f32 / 2.0) * self.width();
            bin += 1;
        }
        centers
    }

    /// Each bin's centre, in asinh or symlog.
    pub fn centers(self) -> &'static PerBin {
        match self {
            Self::Asinh => &const { Self::Asinh.evenly_spaced() },
            Self::Symlog => &const { Self::Symlog.evenly_spaced() },
        }
    }

    /// The numbers whose mean under a histogram gives its value.
    pub fn support(self) -> &'static PerBin {
        // Gaussian noise of variance s^2 multiplies the mean of a sinh by exp(s^2 / 2). With that
        // divided out, a smoothed target's mean is the target, and bootstrapping compounds no bias.
        static VALUES: LazyLock<PerBin> = LazyLock::new(|| {
            let gain = (Bins::Asinh.deviation().powi(2) / 2.0).exp();
            Bins::Asinh.centers().map(|center| center.sinh() / gain)
        });
        match self {
            Self::Asinh => &VALUES,
            Self::Symlog => self.centers(),
        }
    }

    fn deviation(self) -> f32 {
        SMOOTHING * self.width()
    }

    /// The value that one action's `logits` stand for.
    pub fn value(self, logits: &PerBin) -> f32 {
        let mean = mean_under_softmax(logits, self.support());
        match self {
            Self::Asinh => mean,
            Self::Symlog => mean.abs().exp_m1().copysign(mean),
        }
    }

    /// How far the centres move for a unit of the [`Self::support`], near this `value`.
    pub fn slope_at(self, value: f32) -> f32 {
        match self {
            Self::Asinh => value.hypot(1.0).recip(),
            Self::Symlog => 1.0,
        }
    }

    /// The probabilities that stand for a `target`: a Gaussian around it, or around the nearest end.
    pub fn smoothed(self, target: f32) -> PerBin {
        let (centers, deviation) = (self.centers(), self.deviation());
        let mean = match self {
            Self::Asinh => target.asinh(),
            Self::Symlog => target.abs().ln_1p().copysign(target),
        };
        let mean = mean.clamp(centers[0], centers[BINS - 1]);
        let densities = centers.map(|center| exp(-0.5 * ((center - mean) / deviation).powi(2)));
        let sum: f32 = densities.iter().sum();
        densities.map(|density| density / sum)
    }

    /// What a new network adds to each histogram's biases. Even bins would put half of the mass on
    /// returns beyond 10, and a bias takes thousands of steps to undo that.
    pub(crate) fn first_logits(self) -> PerBin {
        // The far bins' share of the mean must fall as steeply under either support.
        let slope = match self {
            Self::Asinh => 2.5,
            Self::Symlog => 1.5,
        };
        self.centers().map(|center| -slope * center.abs())
    }
}

/// How the policy layer's outputs give a histogram for each action.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Histograms {
    pub bins: Bins,
    /// If so, the outputs are one histogram's logits `l` and then the advantages `A`, and an action's
    /// logits are `l + (A - mean A) centers`. So the actions share all that is learned of the shape,
    /// and one number tilts it for each. Otherwise they are each action's logits in turn.
    pub dueling: bool,
}

impl Histograms {
    pub fn outputs(self, actions: usize) -> usize {
        if self.dueling { BINS + actions } else { BINS * actions }
    }

    /// One action's logits, from one observation's `outputs`.
    pub fn logits(self, outputs: &[f32], action: usize) -> PerBin {
        if !self.dueling {
            return outputs.as_chunks().0[action];
        }
        let (shared, advantages) = outputs.split_at(BINS);
        let tilt = advantages[action] - advantages.iter().sum::<f32>() / advantages.len() as f32;
        let centers = self.bins.centers();
        array::from_fn(|bin| shared[bin] + tilt * centers[bin])
    }
}

fn mean_under_softmax(logits: &PerBin, numbers: &PerBin) -> f32 {
    // Several sums at once, in plain loops, let the compiler use vectors.
    const SUMS: usize = 8;
    let (logits, mut largest) = (logits.as_chunks::<SUMS>().0, [f32::MIN; SUMS]);
    for logits in logits {
        for lane in 0..SUMS {
            largest[lane] = if logits[lane] > largest[lane] { logits[lane] } else { largest[lane] };
        }
    }
    let largest = largest.into_iter().fold(f32::MIN, f32::max);
    let [mut masses, mut moments] = [[0.0; SUMS]; 2];
    for (logits, numbers) in logits.iter().zip(numbers.as_chunks::<SUMS>().0) {
        for lane in 0..SUMS {
            let weight = exp(logits[lane] - largest);
            masses[lane] += weight;
            moments[lane] += weight * numbers[lane];
        }
    }
    moments.iter().sum::<f32>() / masses.iter().sum::<f32>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, signed_noise};

    #[test]
    fn a_smoothed_target_stands_for_itself_within_the_bins() {
        for (bins, tolerance) in [(Bins::Asinh, 5e-4), (Bins::Symlog, 3e-3)] {
            for target in [-99.0, -1.0, 0.0, 0.003, 0.5, 7.0, 99.0] {
                let found = bins.value(&bins.smoothed(target).map(f32::ln));
                let error = (found - target).abs();
                assert!(error <= 1e-4 + tolerance * target.abs(), "{target}: {found}");
            }
            assert_eq!(bins.smoothed(1e9), bins.smoothed(300.0));
        }
    }

    #[test]
    fn a_mixture_of_targets_stands_for_their_mean() {
        let [nothing, prize] = [0.0, 50.0].map(|target| Bins::Asinh.smoothed(target));
        let logits = array::from_fn(|bin| (0.8 * nothing[bin] + 0.2 * prize[bin]).ln());
        assert!((Bins::Asinh.value(&logits) - 10.0).abs() < 1e-3);
    }

    #[test]
    fn a_tilt_moves_a_gaussian_by_the_advantage_times_its_variance() {
        let (bins, dueling) = (Bins::Symlog, true);
        let gaussian = bins.centers().map(|center| -0.5 * (center - 1.0).powi(2) / 0.25);
        let outputs = [&gaussian[..], &[5.0, 3.0, 1.0]].concat();
        let logits = [0, 1, 2].map(|action| Histograms { bins, dueling }.logits(&outputs, action));
        assert_close(&logits.map(|it| bins.value(&it).ln_1p()), &[1.5, 1.0, 0.5], 1e-4, "means");
    }

    #[test]
    fn a_value_equals_the_plain_formula_and_keeps_a_nan() {
        for scale in [0.1, 3.0, 200.0] {
            let logits: PerBin = array::from_fn(|bin| signed_noise(1, BINS)[bin] * scale);
            let weights = logits.map(|logit| f64::from(logit).exp());
            let mean_of = |of_place: fn(f64) -> f64| {
                let moments = (0..).zip(weights).map(|(bin, it)| it * of_place(bin as f64 / 47.0));
                moments.sum::<f64>() / weights.iter().sum::<f64>()
            };
            let in_symlog = mean_of(|place| 10.0 * place - 5.0);
            let expected = [
                mean_of(|place| (12.0 * place - 6.0).sinh())
                    / (0.5 * (9.6f64 / 47.0).powi(2)).exp(),
                in_symlog.signum() * in_symlog.abs().exp_m1(),
            ];
            for (bins, expected) in [Bins::Asinh, Bins::Symlog].into_iter().zip(expected) {
                let error = f64::from(bins.value(&logits)) - expected;
                assert!(error.abs() < 2e-5 * (1.0 + expected.abs()), "{bins:?} at {scale}");
            }
        }
        let mut diverged = Bins::Asinh.first_logits();
        assert!(Bins::Asinh.value(&diverged).abs() < 1e-6);
        diverged[7] = f32::NAN;
        assert!(Bins::Asinh.value(&diverged).is_nan());
    }
}
