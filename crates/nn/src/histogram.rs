//! Action values as histograms, for HL-Gauss (Farebrother and others, arXiv 2403.03950).
//!
//! The bins are evenly spaced in `symlog(x) = sign(x) ln(1 + |x|)`, so that one set of them suits
//! games whose returns are near 1 and games whose returns are near 100.

use crate::cpu::exp;

pub const BINS: usize = 48;
/// The outermost centres lie this far from 0 in symlog, which is a return of 147.
const REACH: f32 = 5.0;
const BIN_WIDTH: f32 = 2.0 * REACH / (BINS - 1) as f32;
/// The standard deviation of a target's Gaussian, in bins.
const SMOOTHING: f32 = 0.8;
/// A new network's logits fall this steeply away from 0, in symlog.
const FIRST_SLOPE: f32 = 1.5;

/// Each bin's centre, in symlog.
pub const CENTERS: [f32; BINS] = {
    let (mut centers, mut bin) = ([0.0; BINS], 0);
    while bin < BINS {
        centers[bin] = (bin as f32 - (BINS - 1) as f32 / 2.0) * BIN_WIDTH;
        bin += 1;
    }
    centers
};

/// The value that one action's `logits` stand for: their softmax's mean, taken back out of symlog.
pub fn value(logits: &[f32]) -> f32 {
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
    for (logits, centers) in logits.iter().zip(CENTERS.as_chunks::<SUMS>().0) {
        for lane in 0..SUMS {
            let weight = exp(logits[lane] - largest);
            masses[lane] += weight;
            moments[lane] += weight * centers[lane];
        }
    }
    let mean = moments.iter().sum::<f32>() / masses.iter().sum::<f32>();
    mean.abs().exp_m1().copysign(mean)
}

/// The probabilities that stand for a `target`: a Gaussian around it, or around the nearest end.
pub fn smoothed(target: f32) -> [f32; BINS] {
    let mean = target.abs().ln_1p().copysign(target).clamp(-REACH, REACH);
    let deviation = SMOOTHING * BIN_WIDTH;
    let densities = CENTERS.map(|center| exp(-0.5 * ((center - mean) / deviation).powi(2)));
    let sum: f32 = densities.iter().sum();
    densities.map(|density| density / sum)
}

/// Each action's logits under dueling, from the `heads`: one histogram's logits `l`, and then the
/// advantages `A`. They are `l + (A - mean A) CENTERS`, which moves mass up for a better action. So the
/// actions share all that is learned of the shape, and one number sets each apart.
pub fn tilted(heads: &[f32]) -> impl Iterator<Item = [f32; BINS]> {
    let (shared, advantages) = heads.split_first_chunk::<BINS>().expect("a histogram");
    let mean = advantages.iter().sum::<f32>() / advantages.len() as f32;
    advantages.iter().map(move |advantage| {
        let mut logits = *shared;
        logits.iter_mut().zip(&CENTERS).for_each(|(it, center)| *it += (advantage - mean) * center);
        logits
    })
}

/// The gradient of what [`tilted`] was given, from that of all the actions' logits.
pub(crate) fn gradient_before_tilt(gradient: &[f32]) -> Vec<f32> {
    let of_actions = gradient.as_chunks::<BINS>().0;
    let mut heads = vec![0.0; BINS + of_actions.len()];
    let (shared, advantages) = heads.split_at_mut(BINS);
    for (advantage, logits) in advantages.iter_mut().zip(of_actions) {
        shared.iter_mut().zip(logits).for_each(|(sum, it)| *sum += it);
        *advantage = logits.iter().zip(&CENTERS).map(|(it, center)| it * center).sum();
    }
    let mean = advantages.iter().sum::<f32>() / advantages.len() as f32;
    advantages.iter_mut().for_each(|advantage| *advantage -= mean);
    heads
}

/// What a new network adds to each histogram's biases. Even bins would put half of the mass on
/// returns beyond 11, and a bias takes thousands of steps to undo that.
pub(crate) fn first_logits() -> [f32; BINS] {
    CENTERS.map(|center| -FIRST_SLOPE * center.abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_smoothed_target_stands_for_itself_within_the_bins() {
        for target in [-99.0, -1.0, 0.0, 0.003, 0.5, 7.0, 99.0] {
            let found = value(&smoothed(target).map(f32::ln));
            assert!((found - target).abs() <= 1e-4 + 0.003 * target.abs(), "{target}: {found}");
        }
        assert_eq!(smoothed(1e9), smoothed(200.0));
    }

    #[test]
    fn a_tilt_moves_a_gaussian_by_the_advantage_times_its_variance() {
        let gaussian = CENTERS.map(|center| -0.5 * (center - 1.0).powi(2) / 0.25);
        let heads = [&gaussian[..], &[5.0, 3.0, 1.0]].concat();
        let means = Vec::from_iter(tilted(&heads).map(|logits| value(&logits).ln_1p()));
        crate::testing::assert_close(&means, &[1.5, 1.0, 0.5], 1e-4, "the means");
    }

    #[test]
    fn a_value_equals_the_plain_formula_and_keeps_a_nan() {
        for scale in [0.1, 3.0, 200.0] {
            let logits = crate::testing::signed_noise(1, BINS).into_iter().map(|it| it * scale);
            let logits = Vec::from_iter(logits);
            let weights = logits.iter().map(|&logit| f64::from(logit).exp());
            let moments = weights.clone().zip(0..).map(|(it, bin)| it * f64::from(bin));
            let mean = moments.sum::<f64>() / weights.sum::<f64>() * 10.0 / 47.0 - 5.0;
            let expected = (mean.signum() * (mean.abs().exp() - 1.0)) as f32;
            assert!((value(&logits) - expected).abs() < 1e-5 * (1.0 + expected.abs()), "{scale}");
        }
        assert!(value(&first_logits()).abs() < 1e-6);
        let mut diverged = [0.0; BINS];
        diverged[7] = f32::NAN;
        assert!(value(&diverged).is_nan());
    }
}
