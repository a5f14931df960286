//! Aggregates over games and runs, and their intervals from the stratified bootstrap (Agarwal et al.,
//! arXiv 2108.13264).
//!
//! The middle 95% of the resamples holds the true value far less often than that with few seeds: under
//! 60% of the time with two. So an interval is the value plus and minus Student's t times the
//! bootstrap's standard error, and there is none where a simulation finds even that too narrow.

use distrs::StudentsT;
use rand::seq::IndexedRandom;
use serde::Serialize;

use crate::random::{Purpose, Stream, stream};

pub const CONFIDENCE: f64 = 0.95;
const RESAMPLES: usize = 50_000;
/// The number of resamples for the probability of improvement, for profiles and for curves, as in rliable.
const FEWER_RESAMPLES: usize = 2000;
/// The least data for which there is an interval, in words.
pub const ENOUGH_SEEDS: &str = "10 seeds of each game, or 3 seeds each of 5 games or more";

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Estimate {
    pub value: f64,
    /// The confidence interval, which is absent with too few seeds.
    pub interval: Option<[f64; 2]>,
    /// The middle 95% of the resamples, which is what rliable gives. Absent where no game has two runs.
    pub bootstrap_percentiles: Option<[f64; 2]>,
    /// One standard error each way. Absent where any game has only one run.
    #[serde(skip)]
    pub standard_error: Option<[f64; 2]>,
}

impl Estimate {
    /// Clamps the ranges to the values that the statistic can take.
    pub fn within(self, least: f64, most: f64) -> Self {
        let [interval, standard_error] = [self.interval, self.standard_error]
            .map(|range| range.map(|ends| ends.map(|end| end.clamp(least, most))));
        Self { interval, standard_error, ..self }
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Gives the standard deviation: its population form if `lost_degrees` is 0, and its sample form if
/// that is 1.
pub fn standard_deviation(values: &[f64], lost_degrees: usize) -> f64 {
    let mean = mean(values);
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (squares / (values.len() - lost_degrees) as f64).sqrt()
}

/// The mean and the median of the games' means, and the interquartile mean and the optimality gap
/// of all runs.
pub fn aggregates(games: &[Vec<f64>]) -> [Estimate; 4] {
    estimate(games, |games| {
        let [of_means, median, interquartile_mean] = averages(games);
        let gaps = Vec::from_iter(games.iter().flatten().map(|score| (1.0 - score).max(0.0)));
        [of_means, median, interquartile_mean, mean(&gaps)]
    })
}

pub fn estimate<const N: usize>(
    games: &[Vec<f64>],
    statistics: impl Fn(&[Vec<f64>]) -> [f64; N],
) -> [Estimate; N] {
    bootstrap(games, games.len(), statistics, RESAMPLES, &mut fixed_stream())
}

/// The probability that a run of `ours` beats one of `theirs` on a game drawn at random. A tie counts
/// as a half. Both list the same games.
pub fn probability_of_improvement(ours: &[Vec<f64>], theirs: &[Vec<f64>]) -> Estimate {
    let on_game = |(ours, theirs): (&Vec<f64>, &Vec<f64>)| {
        let theirs = sorted(theirs.clone());
        let half_wins = |score: &f64| {
            theirs.partition_point(|it| it < score) + theirs.partition_point(|it| it <= score)
        };
        ours.iter().map(half_wins).sum::<usize>() as f64 / (2 * ours.len() * theirs.len()) as f64
    };
    let probability = |both: &[Vec<f64>]| {
        let (ours, theirs) = both.split_at(ours.len());
        [mean(&Vec::from_iter(ours.iter().zip(theirs).map(on_game)))]
    };
    let strata = [ours, theirs].concat();
    let [estimate] =
        bootstrap(&strata, ours.len(), probability, FEWER_RESAMPLES, &mut fixed_stream());
    estimate.within(0.0, 1.0)
}

/// The performance profile: the share of all runs that score more than each threshold.
pub fn profile<const N: usize>(games: &[Vec<f64>], thresholds: [f64; N]) -> [Estimate; N] {
    let shares = |games: &[Vec<f64>]| {
        let scores = sorted(games.concat());
        let above = |threshold| scores.len() - scores.partition_point(|&it| it <= threshold);
        thresholds.map(|threshold| above(threshold) as f64 / scores.len() as f64)
    };
    bootstrap(games, games.len(), shares, FEWER_RESAMPLES, &mut fixed_stream())
        .map(|share| share.within(0.0, 1.0))
}

/// The sample-efficiency curve: the interquartile mean of all runs at each of `N` points. A run is its
/// scores at those points.
pub fn efficiency<const N: usize>(games: &[Vec<&[f64; N]>]) -> [Estimate; N] {
    let curve = |games: &[Vec<&[f64; N]>]| {
        let (runs, mut scores) = (games.concat(), Vec::new());
        std::array::from_fn(|at| {
            scores.clear();
            scores.extend(runs.iter().map(|run| run[at]));
            interquartile_mean(&mut scores)
        })
    };
    bootstrap(games, games.len(), curve, FEWER_RESAMPLES, &mut fixed_stream())
}

fn fixed_stream() -> Stream {
    stream(0, Purpose::Evaluation, 0)
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

/// Estimates `statistics` by the stratified bootstrap. Each of `games` is a stratum, which is one
/// agent's runs of one of the `game_count` games. A resample draws every stratum again, with
/// replacement.
fn bootstrap<Run: Copy, const N: usize>(
    games: &[Vec<Run>],
    game_count: usize,
    statistics: impl Fn(&[Vec<Run>]) -> [f64; N],
    resamples: usize,
    random: &mut Stream,
) -> [Estimate; N] {
    let values = statistics(games);
    if games.iter().all(|runs| runs.len() < 2) {
        return values.map(|value| Estimate { value, ..Estimate::default() });
    }
    let mut drawn = games.to_vec();
    let resample = |_| {
        for (drawn, runs) in drawn.iter_mut().zip(games) {
            drawn.fill_with(|| *runs.choose(random).expect("a game has runs"));
        }
        statistics(&drawn)
    };
    let resamples: Vec<_> = (0..resamples).map(resample).collect();
    let seeds = games.iter().map(Vec::len).min().unwrap_or(0);
    let reach = standard_errors_each_way(game_count, seeds);
    std::array::from_fn(|at| {
        let (value, mut spread) = (values[at], Vec::from_iter(resamples.iter().map(|all| all[at])));
        // The error is measured from the value, so that the bias of a resampled median counts too.
        let error = mean(&Vec::from_iter(spread.iter().map(|it| (it - value).powi(2)))).sqrt();
        let ends = [(1.0 - CONFIDENCE) / 2.0, (1.0 + CONFIDENCE) / 2.0];
        // The bootstrap's variance is the population form.
        let error = (seeds > 1).then(|| error * (seeds as f64 / (seeds - 1) as f64).sqrt());
        let each_way = |errors: f64| error.map(|it| [value - errors * it, value + errors * it]);
        Estimate {
            value,
            interval: reach.and_then(each_way),
            standard_error: each_way(1.0),
            bootstrap_percentiles: Some(ends.map(|end| quantile(&mut spread, end))),
        }
    })
}

/// Gives an interval's half-width in standard errors. `seeds` is the fewest that any game has. With
/// few games, one of them dominates the aggregate and a few seeds can all miss its failures, so the
/// interval is wider.
fn standard_errors_each_way(games: usize, seeds: usize) -> Option<f64> {
    let level = if games >= 10 { 0.975 } else { 0.99 };
    (seeds >= 10 || seeds >= 3 && games >= 5).then(|| StudentsT::ppf(level, seeds as f64 - 1.0))
}

fn averages(games: &[Vec<f64>]) -> [f64; 3] {
    let mut means: Vec<_> = games.iter().map(|runs| mean(runs)).collect();
    [mean(&means), quantile(&mut means, 0.5), interquartile_mean(&mut games.concat())]
}

/// Gives a quantile, interpolated linearly as NumPy does by default.
fn quantile(values: &mut [f64], share: f64) -> f64 {
    let place = share * (values.len() - 1) as f64;
    let (_, &mut below, rest) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let above = rest.iter().copied().reduce(f64::min).unwrap_or(below);
    below + (above - below) * place.fract()
}

/// Gives the mean without the lowest and the highest quarter, each rounded down, as SciPy's
/// `trim_mean` does.
pub fn interquartile_mean(values: &mut [f64]) -> f64 {
    let quarter = values.len() / 4;
    values.select_nth_unstable_by(quarter, f64::total_cmp);
    let upper = &mut values[quarter..];
    let kept = upper.len() - quarter;
    upper.select_nth_unstable_by(kept - 1, f64::total_cmp);
    mean(&upper[..kept])
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::StandardNormal;

    use super::*;

    #[test]
    fn games_weigh_alike_in_the_mean_and_median_and_runs_in_the_interquartile_mean() {
        // The games' means are 2, 4, 30 and -1. The middle four runs are 1, 3, 4 and 10. The two runs
        // below 1 are short of it by 4 in all.
        let games = [vec![3.0, 1.0], vec![4.0], vec![10.0, 20.0, 60.0], vec![0.0, -2.0]];
        assert_eq!(aggregates(&games).map(|estimate| estimate.value), [8.75, 3.0, 4.5, 0.5]);
    }

    #[test]
    fn runs_are_resampled_within_their_game() {
        // The first game's mean is 0 or 1, each a quarter of the time; the second's is always 10.
        let [mean, ..] = aggregates(&[vec![0.0, 1.0], vec![10.0, 10.0]]);
        assert_eq!((mean.bootstrap_percentiles, mean.interval), (Some([5.0, 5.5]), None));
    }

    #[test]
    fn the_interval_of_a_coin_is_the_binomial_one() {
        // Of 100 fair tosses, under 40 are heads 1.8% of the time, and under 41, 2.8%.
        let [mean, ..] = aggregates(&[[0.0, 1.0].repeat(50)]);
        assert_eq!(mean.bootstrap_percentiles, Some([0.4, 0.6]));
        // Student's t is 2.365 at 99 degrees and 99%, and the sample's standard error is 0.05025.
        assert!((mean.interval.unwrap()[1] - 0.6188).abs() < 0.001, "{mean:?}");
    }

    /// A run's score, as a share of its game's usual one.
    const KINDS_OF_SEEDS: [fn(&mut Stream) -> f64; 3] = [
        |random| 1.0 + 0.3 * normal(random),
        |random| (0.6 * normal(random)).exp(),
        |random| (1.0 + 0.1 * normal(random)) * if random.random_bool(0.25) { 0.3 } else { 1.0 },
    ];

    fn normal(random: &mut Stream) -> f64 {
        random.sample(StandardNormal)
    }

    /// The shares of experiments whose interval, and whose percentiles, hold the true value: the least
    /// over the three aggregates and the kinds of seeds.
    fn coverage(games: usize, seeds: usize) -> [f64; 2] {
        const AGENTS: usize = 100;
        const EXPERIMENTS: usize = 20;
        let random = &mut stream(games as u64, Purpose::Evaluation, seeds);
        let mut hits = [[[0; 2]; 3]; 3];
        for (kind, hits) in KINDS_OF_SEEDS.iter().zip(&mut hits) {
            for _ in 0..AGENTS {
                // Human-normalised scores differ between games by factors of this size.
                let scales: Vec<_> = (0..games).map(|_| (1.5 * normal(random)).exp()).collect();
                let runs = |count: usize, random: &mut Stream| -> Vec<Vec<f64>> {
                    let of_game = |scale| (0..count).map(|_| scale * kind(random)).collect();
                    scales.iter().map(of_game).collect()
                };
                let truth = averages(&runs(2000.max(20_000 / games), random));
                for _ in 0..EXPERIMENTS {
                    let estimates = bootstrap(&runs(seeds, random), games, averages, 100, random);
                    for ((hits, found), truth) in hits.iter_mut().zip(estimates).zip(truth) {
                        let ranges = [found.interval, found.bootstrap_percentiles];
                        for (hits, [low, high]) in
                            hits.iter_mut().zip(ranges.map(Option::unwrap_or_default))
                        {
                            *hits += usize::from((low..=high).contains(&truth));
                        }
                    }
                }
            }
        }
        let least = |at: usize| hits.iter().flatten().map(|hits| hits[at]).min().unwrap();
        [0, 1].map(|at| least(at) as f64 / (AGENTS * EXPERIMENTS) as f64)
    }

    /// With `--nocapture` it prints the table of docs/reports.md.
    #[test]
    fn every_interval_covers_the_true_value_nine_times_in_ten() {
        for games in [1, 5, 10, 57] {
            for seeds in [2, 3, 5, 10] {
                let [ours, percentiles] = coverage(games, seeds);
                println!("{games} games, {seeds} seeds: {ours:.3}; percentiles {percentiles:.3}");
                assert!(ours >= 0.9 || standard_errors_each_way(games, seeds).is_none());
            }
        }
    }

    #[test]
    fn single_runs_have_no_interval() {
        let estimates = aggregates(&[vec![1.0], vec![2.0]]);
        assert!(estimates[..3].iter().all(|found| (found.value, found.interval) == (1.5, None)));
    }

    #[test]
    fn a_profile_and_its_band_are_rliables() {
        let fixture = std::fs::read(crate::testing::fixture("report.json")).unwrap();
        let fixture: serde_json::Value = serde_json::from_slice(&fixture).unwrap();
        let table = |key: &str| -> Vec<Vec<f64>> {
            serde_json::from_value(fixture["profile"][key].clone()).unwrap()
        };
        let (games, rows) = (table("scores"), table("rows"));
        let thresholds: [f64; 8] = std::array::from_fn(|at| rows[at][0]);
        for (ours, theirs) in profile(&games, thresholds).iter().zip(&rows) {
            assert_eq!(ours.value, theirs[1]);
            // The two draw different resamples, and one of the 50 runs is worth 0.02.
            let [low, high] = ours.bootstrap_percentiles.unwrap();
            assert!((low - theirs[2]).abs().max((high - theirs[3]).abs()) < 0.021, "{ours:?}");
        }
    }
}
