//! The main effects of two-level switches, by least squares with a level of its own for each game.
//!
//! In a whole orthogonal design an effect is a plain difference of means. Least squares gives the same
//! there, and also serves when some runs are missing.

use super::{group_by, statistics};

/// A smaller number is taken for a rounding error.
const NEGLIGIBLE: f64 = 1e-9;

pub struct Trial {
    pub game: String,
    /// Whether each switch had its second level.
    pub levels: Vec<bool>,
    pub outcome: f64,
}

/// What a switch's second level adds to the outcome.
#[derive(Clone, Copy, Debug)]
pub struct Effect {
    pub size: f64,
    pub standard_error: Option<f64>,
}

pub struct Effects {
    /// An effect is absent if the trials cannot tell it from the games or the other switches.
    pub of_switches: Vec<Option<Effect>>,
    /// The standard deviation of the residuals, which is absent without a degree of freedom.
    pub noise: Option<f64>,
    pub degrees_of_freedom: usize,
}

impl Effect {
    pub fn is_past_two_errors(self) -> bool {
        self.standard_error.is_some_and(|error| self.size.abs() > 2.0 * error + NEGLIGIBLE)
    }
}

impl Effects {
    pub fn of(switches: usize, trials: &[Trial]) -> Self {
        let games = group_by(trials, |trial| trial.game.clone());
        let rows = Vec::from_iter(games.iter().flat_map(|(_, trials)| centered(trials)));
        let product = |a: usize, b: usize| rows.iter().map(|row| row[a] * row[b]).sum::<f64>();
        let columns = || 0..=switches;
        let mut matrix =
            Vec::from_iter(columns().map(|a| columns().map(|b| product(a, b)).collect()));
        let redundant = Vec::from_iter((0..switches).filter(|&it| !eliminate(&mut matrix, it)));

        let degrees_of_freedom = trials.len() - games.len() - (switches - redundant.len());
        let noise = (degrees_of_freedom > 0)
            .then(|| (matrix[switches][switches].max(0.0) / degrees_of_freedom as f64).sqrt());
        let effect = |switch: usize| {
            let row = &matrix[switch];
            let is_aliased = |&other: &usize| other == switch || row[other].abs() > NEGLIGIBLE;
            (!redundant.iter().any(is_aliased)).then(|| Effect {
                size: row[switches],
                standard_error: noise.map(|noise| noise * row[switch].sqrt()),
            })
        };
        Self { of_switches: (0..switches).map(effect).collect(), noise, degrees_of_freedom }
    }
}

/// Gives each trial's levels and then its outcome, less their means over these trials.
fn centered(trials: &[&Trial]) -> Vec<Vec<f64>> {
    let row = |it: &&Trial| it.levels.iter().map(|&it| f64::from(it)).chain([it.outcome]).collect();
    let mut rows: Vec<Vec<f64>> = trials.iter().map(row).collect();
    for column in 0..rows[0].len() {
        let mean = statistics::mean(&Vec::from_iter(rows.iter().map(|row| row[column])));
        rows.iter_mut().for_each(|row| row[column] -= mean);
    }
    rows
}

/// Does one step of Gauss-Jordan inversion in place, unless the column is a sum of the earlier ones.
/// After every switch's step, the cross products of `[X y]` have become the inverse of `X'X`, with the
/// coefficients in the last column and the residual sum of squares in the corner.
fn eliminate(matrix: &mut [Vec<f64>], column: usize) -> bool {
    let pivot = matrix[column][column];
    if pivot < NEGLIGIBLE {
        return false;
    }
    matrix[column][column] = 1.0;
    let pivot_row = Vec::from_iter(matrix[column].iter().map(|it| it / pivot));
    for row in &mut *matrix {
        let factor = std::mem::take(&mut row[column]);
        row.iter_mut().zip(&pivot_row).for_each(|(cell, it)| *cell -= factor * it);
    }
    matrix[column] = pivot_row;
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(rows: &[(&str, &str, f64)]) -> Effects {
        let trial = |&(game, levels, outcome): &(&str, &str, f64)| Trial {
            game: game.into(),
            levels: levels.chars().map(|it| it == '1').collect(),
            outcome,
        };
        Effects::of(rows[0].1.len(), &Vec::from_iter(rows.iter().map(trial)))
    }

    fn assert_effects(found: &Effects, expected: &[[f64; 2]]) {
        assert_eq!(found.of_switches.len(), expected.len());
        for (found, [size, error]) in found.of_switches.iter().zip(expected) {
            let Effect { size: ours, standard_error } = found.unwrap();
            let distance = (ours - size).abs() + (standard_error.unwrap() - error).abs();
            assert!(distance < 1e-9, "{found:?}");
        }
    }

    #[test]
    fn a_whole_design_gives_differences_of_means() {
        // The means differ by 5.5 - 2 and by 4.5 - 3. Each residual is 0.25, so their squares sum
        // to 0.25, on one degree of freedom. A difference of two pairs has the noise of one trial.
        let found = fit(&[("a", "00", 1.0), ("a", "01", 3.0), ("a", "10", 5.0), ("a", "11", 6.0)]);
        assert_effects(&found, &[[3.5, 0.5], [1.5, 0.5]]);
        assert!(found.of_switches.iter().flatten().all(|it| it.is_past_two_errors()));
    }

    #[test]
    fn unbalanced_trials_give_numpys_least_squares() {
        let found = fit(&[
            ("a", "000", 1.0),
            ("a", "011", 1.9),
            ("b", "100", -2.0),
            ("a", "101", 0.4),
            ("a", "110", 1.6),
            ("a", "111", 1.2),
            ("b", "010", -0.7),
            ("b", "001", -1.8),
            ("c", "101", 0.3),
            ("c", "011", 1.1),
        ]);
        // From `numpy.linalg.lstsq` with a column for each game, and the inverse of `X'X`.
        let expected = [[-0.3625, 0.1359285198], [0.8375, 0.1359285198], [-0.2125, 0.1477698802]];
        assert_effects(&found, &expected);
        assert!((found.noise.unwrap() - 0.20077973).abs() < 1e-8 && found.degrees_of_freedom == 4);
        let marks = found.of_switches.iter().flatten().map(|it| it.is_past_two_errors());
        assert_eq!(Vec::from_iter(marks), [true, true, false]);
    }

    #[test]
    fn switches_that_went_together_or_never_changed_within_a_game_have_no_effect() {
        let found =
            fit(&[("a", "0000", 1.0), ("a", "1100", 2.0), ("a", "0001", 4.0), ("b", "0010", 9.0)]);
        let [None, None, None, Some(last)] = found.of_switches[..] else { panic!() };
        assert!((last.size - 3.0).abs() < 1e-9 && last.standard_error.is_none());
        assert!(Effects::of(2, &[]).of_switches.iter().all(Option::is_none));
    }
}
