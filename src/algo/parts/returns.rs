//! Targets for the value, and how well it meets them. All are time-major.

use clap::Args;
use paac_nn::{Moments, Network};
use serde::{Deserialize, Serialize};

use crate::distributed::Communicator;
use crate::settings::{Declare, Role};

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
pub struct ValueSettings {
    /// Learn returns as standard scores, by their running mean and variance
    #[arg(long, switch = false, help_heading = "Network", role = Role::Network)]
    pub normalize_values: bool,
}

/// `R[t] = r[t] + d[t] ((1 - lambda) V[t+1] + lambda R[t+1])`, with `R[T] = V[T]`.
///
/// `R - V` is the generalised advantage estimate, and a lambda of 1 gives n-step returns.
pub fn lambda_returns(rewards: &[f32], discounts: &[f32], values: &[f32], lambda: f32) -> Vec<f32> {
    let (mut returns, environments) = (values.to_vec(), values.len() - rewards.len());
    for (at, next) in (0..rewards.len()).map(|at| (at, at + environments)).rev() {
        let future = (1.0 - lambda) * values[next] + lambda * returns[next];
        returns[at] = rewards[at] + discounts[at] * future;
    }
    returns.truncate(rewards.len());
    returns
}

/// `1 - var(R - V) / var(R)`, but no less than -1, so that one dull rollout does not swamp a mean.
pub fn explained_variance(returns: &[f32], values: &[f32]) -> f32 {
    let errors: Vec<_> = returns.iter().zip(values).map(|(target, value)| target - value).collect();
    let [left, whole] = [&errors, returns].map(|numbers| mean_and_squares(numbers).1);
    if whole == 0.0 { 0.0 } else { (1.0 - left / whole).max(-1.0) as f32 }
}

/// Scales the numbers of all ranks to a mean of 0 and a sample standard deviation of 1.
/// A lone number stays as it is.
pub fn standardize(numbers: &mut [f32], communicator: Communicator) {
    let parts = communicator.gather((numbers.len() as f64, mean_and_squares(numbers)));
    let count: f64 = parts.iter().map(|(count, _)| count).sum();
    let mean: f64 = parts.iter().map(|(own, (mean, _))| own / count * mean).sum();
    let squares =
        parts.iter().map(|(own, (theirs, squares))| squares + own * (theirs - mean).powi(2));
    if count > 1.0 {
        let spread = (squares.sum::<f64>() / (count - 1.0)).sqrt();
        // The usual 1e-8 shrinks with the numbers, so that those of any unit are standardised alike.
        let deviation = spread + 1e-8 * (spread + mean.abs()).clamp(1e-60, 1.0);
        numbers.iter_mut().for_each(|x| *x = ((f64::from(*x) - mean) / deviation) as f32);
    }
}

/// The root of the mean square of every rank's `numbers`.
pub fn root_mean_square(numbers: &[f32], communicator: Communicator) -> f32 {
    let squares = numbers.iter().map(|&x| f64::from(x).powi(2)).sum();
    let [squares, count] = communicator.totals([squares, numbers.len() as f64]);
    (squares / count).sqrt() as f32
}

pub fn standard_scores(numbers: &[f32]) -> Vec<f32> {
    let mut scores = numbers.to_vec();
    standardize(&mut scores, Communicator::SOLO);
    scores
}

/// Adds every rank's `returns` to the network's statistics, if it normalises values. It gives the
/// unit in which the value's errors are measured.
pub fn update_return_statistics(
    network: &mut Network,
    returns: &[f32],
    communicator: Communicator,
) -> f32 {
    if network.spec().normalize_values {
        network.update_return_statistics(&communicator.gather(Moments::of_returns(returns)));
    }
    network.value_scale().unit as f32
}

/// The standard deviation is the population form.
pub fn mean_and_deviation(numbers: &[f32]) -> [f32; 2] {
    let (mean, squares) = mean_and_squares(numbers);
    [mean as f32, (squares / numbers.len() as f64).sqrt() as f32]
}

/// The mean of each chunk of `length`.
pub fn chunk_means(numbers: &[f32], length: usize) -> Vec<f32> {
    numbers.chunks(length).map(|run| mean_and_squares(run).0 as f32).collect()
}

/// The mean, and the sum of the squared distances from it.
fn mean_and_squares(numbers: &[f32]) -> (f64, f64) {
    let wide = numbers.iter().copied().map(f64::from);
    let mean = wide.clone().sum::<f64>() / numbers.len() as f64;
    (mean, wide.map(|x| (x - mean).powi(2)).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    const REWARDS: [f32; 6] = [1.0, 0.0, 0.0, 1.0, 2.0, -1.0];
    const DISCOUNTS: [f32; 6] = [0.5, 0.5, 0.5, 0.0, 0.5, 0.5];
    const VALUES: [f32; 8] = [9.0, 9.0, 4.0, 2.0, 2.0, 9.0, 8.0, 4.0];

    #[test]
    fn returns_discount_the_future_and_stop_at_a_terminal() {
        let returns = |lambda| lambda_returns(&REWARDS, &DISCOUNTS, &VALUES, lambda);
        assert_eq!(returns(1.0), [2.5, 0.5, 3.0, 1.0, 6.0, 1.0]);
        assert_eq!(returns(0.5), [2.5, 0.75, 2.0, 1.0, 6.0, 1.0]);
        assert_eq!(returns(0.0), [3.0, 1.0, 1.0, 1.0, 6.0, 1.0]);
    }

    #[test]
    fn explained_variance_ignores_an_offset_and_is_always_finite() {
        assert_eq!(explained_variance(&[0.0, 4.0], &[11.0, 13.0]), 0.75);
        assert_eq!(explained_variance(&[0.0, 1.0], &[9.0, 0.0]), -1.0);
        assert_eq!(explained_variance(&[1.0, 1.0], &[9.0, 0.0]), 0.0);
    }

    #[test]
    fn standardizing_copes_with_equal_and_lone_numbers() {
        for (mut numbers, expected) in [
            (vec![1.0, 3.0, 5.0], vec![-1.0, 0.0, 1.0]),
            (vec![2.0, 2.0], vec![0.0, 0.0]),
            (vec![7.0], vec![7.0]),
        ] {
            standardize(&mut numbers, Communicator::SOLO);
            assert_eq!(numbers, expected);
        }
    }
}
