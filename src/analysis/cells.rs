//! The cells of a report's table: how their numbers are written, and which of a row is the best.

use std::fmt::{self, Display};

use super::statistics::Estimate;
use crate::text;

#[derive(Clone, Default)]
pub struct Cell {
    pub number: String,
    /// What follows the number, such as its spread or the mark of stalls.
    pub rest: String,
    /// The highest merit of a row is its best. A cell that does not compare with the others has none.
    pub merit: Option<f64>,
}

pub struct Row<Cell> {
    pub title: String,
    pub cells: Vec<Cell>,
}

impl Cell {
    /// Makes the cell of a number as it is written. Numbers that read alike are equally good.
    pub fn of(number: String) -> Self {
        Self { merit: number.parse().ok(), number, rest: String::new() }
    }

    pub fn of_estimate(Estimate { value, interval, .. }: Estimate) -> Self {
        let interval = interval.map(|ends| format!(" [{}]", ends.map(percent).join(", ")));
        Self::of(percent(value)).and(&interval.unwrap_or_default())
    }

    pub fn and(self, more: &str) -> Self {
        Self { rest: self.rest + more, ..self }
    }

    pub fn lower_is_better(self) -> Self {
        Self { merit: self.merit.map(|it| -it), ..self }
    }
}

impl Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.number, self.rest)
    }
}

/// Gives the merit of the best of `cells`, unless none is worse than it.
pub fn best<'a>(cells: impl Iterator<Item = &'a Cell>) -> Option<f64> {
    let merits = Vec::from_iter(cells.filter_map(|cell| cell.merit));
    let best = merits.iter().copied().reduce(f64::max);
    best.filter(|best| merits.iter().any(|merit| merit < best))
}

/// How the scores of one row are written.
#[derive(Clone, Copy)]
pub enum Digits {
    /// Each has as many as its size calls for.
    OfEach,
    Decimals(usize),
}

impl Digits {
    /// Gives the decimals at which the largest of `scores` has three significant digits or more.
    pub fn shared_by(scores: impl Iterator<Item = f64>) -> Self {
        match scores.map(f64::abs).fold(0.0, f64::max) {
            0.0 => Self::Decimals(1),
            ..1e-4 => Self::OfEach,
            largest => Self::Decimals((2.0 - largest.log10().floor()) as usize),
        }
    }

    pub fn write(self, score: f64) -> String {
        match self {
            Self::OfEach => text::score(score),
            Self::Decimals(decimals) => with_decimals(score, decimals),
        }
    }
}

pub fn percent(share: f64) -> String {
    with_decimals(100.0 * share, 1)
}

fn with_decimals(number: f64, decimals: usize) -> String {
    let scale = 10_f64.powi(decimals as i32);
    // Adding zero turns -0 into 0.
    format!("{:.decimals$}", (number * scale).round() / scale + 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rows_scores_share_their_decimals_and_none_is_a_negative_zero() {
        for (scores, written) in [
            ([17_246.27, -0.4], ["17246", "0"]),
            ([-20.74, -0.04], ["-20.7", "0.0"]),
            ([0.5, 0.012_34], ["0.500", "0.012"]),
            ([-0.0, 0.0], ["0.0", "0.0"]),
            ([2.5e-9, 0.0], ["2.5e-9", "0"]),
        ] {
            let digits = Digits::shared_by(scores.into_iter());
            assert_eq!(scores.map(|it| digits.write(it)), written);
        }
    }
}
