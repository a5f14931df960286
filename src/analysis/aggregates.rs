//! The aggregates of an agent's human-normalised scores, in which 1 is human.

use std::collections::BTreeMap;

use serde::Serialize;

use super::statistics::{self, Estimate};

/// Maps a game's title to the score of each of its runs.
pub type ByGame<'a> = BTreeMap<&'a str, Vec<f64>>;

/// The games and weights by which Aitchison, Sweetser and Hutter (arXiv 2210.02019) estimate the
/// median of all 57.
const ATARI_5: [(&str, f64); 5] = [
    ("BattleZone", 0.3819751237831753),
    ("DoubleDunk", 0.0679099488887574),
    ("NameThisGame", 0.310804148620847),
    ("Phoenix", 0.12412619402774641),
    ("Qbert", 0.08048518286466755),
];
const ATARI_10: [(&str, f64); 10] = [
    ("Amidar", 0.08246357439570691),
    ("Bowling", 0.0559032813915904),
    ("Frostbite", 0.06912572845204429),
    ("KungFuMaster", 0.09861731598935165),
    ("Riverraid", 0.048594292965417056),
    ("BattleZone", 0.18882008828001498),
    ("DoubleDunk", 0.08519154019954558),
    ("NameThisGame", 0.12869695652405946),
    ("Phoenix", 0.16432707026384483),
    ("Qbert", 0.05922863791062832),
];

#[derive(Clone, Serialize)]
pub struct Aggregates {
    pub mean: Estimate,
    pub median: Estimate,
    pub interquartile_mean: Estimate,
    pub optimality_gap: Estimate,
    /// The Atari-5 and Atari-10 scores are absent unless all their games were played.
    pub atari5: Option<Estimate>,
    pub atari10: Option<Estimate>,
}

/// An aggregate's key in JSON and CSV, and its title.
pub const NAMES: [(&str, &str); 6] = [
    ("mean", "mean"),
    ("median", "median"),
    ("interquartile_mean", "interquartile mean"),
    ("optimality_gap", "optimality gap"),
    ("atari5", "Atari-5"),
    ("atari10", "Atari-10"),
];

impl Aggregates {
    /// Gives `None` if there is no game.
    pub fn of(scores: &ByGame) -> Option<Self> {
        let games = Vec::from_iter(scores.values().cloned());
        let [mean, median, interquartile_mean, optimality_gap] =
            (!games.is_empty()).then(|| statistics::aggregates(&games))?;
        Some(Self {
            mean,
            median,
            interquartile_mean,
            optimality_gap: optimality_gap.within(0.0, f64::INFINITY),
            atari5: subset_score(scores, &ATARI_5),
            atari10: subset_score(scores, &ATARI_10),
        })
    }

    /// Gives the number of games in the aggregate with this `key`, unless it takes all that there are.
    pub fn subset_size(key: &str) -> Option<usize> {
        let subsets = [("atari5", ATARI_5.len()), ("atari10", ATARI_10.len())];
        subsets.into_iter().find(|(known, _)| *known == key).map(|(_, size)| size)
    }

    /// Gives the aggregates in the order of [`NAMES`].
    pub fn all(&self) -> [Option<Estimate>; 6] {
        let Self { mean, median, interquartile_mean, optimality_gap, atari5, atari10 } = *self;
        [Some(mean), Some(median), Some(interquartile_mean), Some(optimality_gap), atari5, atari10]
    }
}

/// `10 ^ (sum of w log10(1 + max(0, h))) - 1`, where `h` and the result are in per cent of human.
fn subset_score(scores: &ByGame, weights: &[(&str, f64)]) -> Option<Estimate> {
    let games: Vec<_> =
        weights.iter().map(|it| scores.get(it.0).cloned()).collect::<Option<_>>()?;
    let score = |games: &[Vec<f64>]| {
        let term = |(runs, &(_, weight)): (&Vec<f64>, &(&str, f64))| {
            weight * (100.0 * statistics::mean(runs)).max(0.0).ln_1p()
        };
        [games.iter().zip(weights).map(term).sum::<f64>().exp_m1() / 100.0]
    };
    let [estimate] = statistics::estimate(&games, score);
    Some(estimate.within(0.0, f64::INFINITY))
}

/// The geometric mean of `1 + h`, less 1, where `h` is a human-normalised score in per cent. As in
/// Atari-5's estimate, no one game can carry a candidate. Below 0, where that would count all alike,
/// a score counts as the reciprocal of its opposite.
pub fn geometric_percentage(percentages: &[f64]) -> f64 {
    let logarithms = percentages.iter().map(|it| it.abs().ln_1p().copysign(*it));
    let mean = statistics::mean(&Vec::from_iter(logarithms));
    mean.abs().exp_m1().copysign(mean)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_geometric_percentage_tells_scores_below_random_apart() {
        // The square root of 4 x 100 is 20, and that of 100 / 4 is 5.
        for (percentages, expected) in
            [([3.0, 99.0], 19.0), ([-3.0, 99.0], 4.0), ([-3.0, -3.0], -3.0)]
        {
            assert!(
                (super::geometric_percentage(&percentages) - expected).abs() < 1e-9,
                "{percentages:?}"
            );
        }
    }
}
