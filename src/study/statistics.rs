//! Aggregates over games and runs, with stratified bootstrap intervals (Agarwal et al., arXiv
//! 2108.13264).

use rand::seq::IndexedRandom;
use serde::Serialize;

use crate::random::{Purpose, stream};

pub const CONFIDENCE: f64 = 0.95;
pub const RESAMPLES: usize = 50_000;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    pub value: f64,
    /// Absent where no game has two runs, since nothing then shows how runs vary.
    pub interval: Option<[f64; 2]>,
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The population form, as NumPy's default.
pub fn standard_deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt()
}

/// The mean and the median of the games' means, and the interquartile mean of all runs. Each
/// resample draws every game's runs again, with replacement.
pub fn aggregates(games: &[Vec<f64>]) -> [Estimate; 3] {
    let values = statistics(games);
    if games.iter().all(|runs| runs.len() < 2) {
        return values.map(|value| Estimate { value, interval: None });
    }
    let (mut random, mut drawn) = (stream(0, Purpose::Evaluation, 0), games.to_vec());
    let resample = |_| {
        for (drawn, runs) in drawn.iter_mut().zip(games) {
            drawn.fill_with(|| *runs.choose(&mut random).expect("a game has runs"));
        }
        statistics(&drawn)
    };
    let resamples: Vec<_> = (0..RESAMPLES).map(resample).collect();
    std::array::from_fn(|at| {
        let mut spread: Vec<_> = resamples.iter().map(|statistics| statistics[at]).collect();
        let ends = [(1.0 - CONFIDENCE) / 2.0, (1.0 + CONFIDENCE) / 2.0];
        Estimate { value: values[at], interval: Some(ends.map(|end| quantile(&mut spread, end))) }
    })
}

fn statistics(games: &[Vec<f64>]) -> [f64; 3] {
    let mut means: Vec<_> = games.iter().map(|runs| mean(runs)).collect();
    [mean(&means), quantile(&mut means, 0.5), interquartile_mean(&mut games.concat())]
}

/// Linear between neighbours, as NumPy's default.
fn quantile(values: &mut [f64], share: f64) -> f64 {
    let place = share * (values.len() - 1) as f64;
    let (_, &mut below, rest) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let above = rest.iter().copied().reduce(f64::min).unwrap_or(below);
    below + (above - below) * place.fract()
}

/// Without the lowest and the highest quarter, each rounded down, as SciPy's `trim_mean`.
fn interquartile_mean(values: &mut [f64]) -> f64 {
    let quarter = values.len() / 4;
    values.select_nth_unstable_by(quarter, f64::total_cmp);
    let upper = &mut values[quarter..];
    let kept = upper.len() - quarter;
    upper.select_nth_unstable_by(kept - 1, f64::total_cmp);
    mean(&upper[..kept])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn games_weigh_alike_in_the_mean_and_median_and_runs_in_the_interquartile_mean() {
        // The games' means are 2, 4, 30 and -1. The middle four runs are 1, 3, 4 and 10.
        let games = [vec![3.0, 1.0], vec![4.0], vec![10.0, 20.0, 60.0], vec![0.0, -2.0]];
        assert_eq!(aggregates(&games).map(|estimate| estimate.value), [8.75, 3.0, 4.5]);
    }

    #[test]
    fn runs_are_resampled_within_their_game() {
        // The first game's mean is 0 or 1, each a quarter of the time; the second's is always 10.
        let [mean, ..] = aggregates(&[vec![0.0, 1.0], vec![10.0, 10.0]]);
        assert_eq!(mean.interval, Some([5.0, 5.5]));
    }

    #[test]
    fn the_interval_of_a_coin_is_the_binomial_one() {
        // Of 100 fair tosses, under 40 are heads 1.8% of the time, and under 41, 2.8%.
        let [mean, ..] = aggregates(&[[0.0, 1.0].repeat(50)]);
        assert_eq!(mean.interval, Some([0.4, 0.6]));
    }

    #[test]
    fn single_runs_have_no_interval() {
        let estimates = aggregates(&[vec![1.0], vec![2.0]]);
        assert!(estimates.iter().all(|found| (found.value, found.interval) == (1.5, None)));
    }
}
