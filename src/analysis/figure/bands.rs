//! The range that is drawn around a value.

use clap::ValueEnum;
use distrs::StudentsT;

use crate::analysis::statistics::{self, CONFIDENCE, ENOUGH_SEEDS, Estimate};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Band {
    /// From the lowest seed to the highest, in curves
    Range,
    /// One standard error each way
    #[value(alias = "se", alias = "sem")]
    StandardError,
    /// A 95% confidence interval
    #[value(alias = "ci")]
    Interval,
    /// The middle 95% of the resamples, as rliable draws it; not in curves
    Percentiles,
    /// Only the values
    None,
}

impl Band {
    /// Gives the range around the mean of some seeds' `values`. A single seed has none.
    pub(super) fn of_seeds(self, values: &[f64]) -> Option<[f64; 2]> {
        let values = Some(values).filter(|it| it.len() > 1)?;
        let (mean, count) = (statistics::mean(values), values.len() as f64);
        let error = statistics::standard_deviation(values, 1) / count.sqrt();
        let each_way = |errors: f64| Some([mean - errors * error, mean + errors * error]);
        match self {
            Self::Range => {
                Some([f64::min, f64::max].map(|end| values.iter().copied().fold(values[0], end)))
            }
            Self::StandardError => each_way(1.0),
            Self::Interval => each_way(StudentsT::ppf((1.0 + CONFIDENCE) / 2.0, count - 1.0)),
            Self::Percentiles | Self::None => None,
        }
    }

    pub(super) fn of_estimate(self, estimate: &Estimate) -> Option<[f64; 2]> {
        match self {
            Self::StandardError => estimate.standard_error,
            Self::Interval => estimate.interval,
            Self::Percentiles => estimate.bootstrap_percentiles,
            Self::Range | Self::None => None,
        }
    }

    /// Gives the band for a figure of these estimates when none was asked for. One figure never mixes
    /// intervals with the narrower percentiles.
    pub(super) fn usual(estimates: &[Estimate]) -> Self {
        let has_too_few =
            |it: &Estimate| it.interval.is_none() && it.bootstrap_percentiles.is_some();
        if estimates.iter().any(has_too_few) { Self::Percentiles } else { Self::Interval }
    }

    /// Describes the band around a mean of seeds, of which some curve has as few as `fewest`.
    pub(super) fn note_on_seeds(self, fewest: usize) -> Option<String> {
        let words = match self {
            Self::Range => "from the lowest seed to the highest",
            Self::StandardError => "one standard error of that mean each way",
            Self::Interval if fewest < 10 => {
                "over the 95% t interval of that mean, which under 10 seeds can miss a rare failure"
            }
            Self::Interval => "over the 95% t interval of that mean",
            Self::Percentiles | Self::None => return None,
        };
        Some(format!("A band runs {words}."))
    }

    /// Describes the bands around the runs' `estimates`, and says why any is missing or too narrow.
    pub(super) fn notes_on_estimates(self, estimates: &[Estimate]) -> Vec<String> {
        let (words, need) = match self {
            Self::StandardError => {
                ("one bootstrap standard error each way", "2 seeds of each game")
            }
            Self::Interval => ("a 95% stratified bootstrap t interval", ENOUGH_SEEDS),
            Self::Percentiles => ("the middle 95% of the resamples", "2 seeds of some game"),
            Self::Range | Self::None => return Vec::new(),
        };
        let drawn = Vec::from_iter(estimates.iter().filter(|it| self.of_estimate(it).is_some()));
        let is_narrow = self == Self::Percentiles && drawn.iter().any(|it| it.interval.is_none());
        let notes = [
            (!drawn.is_empty()).then(|| format!("A band is {words}.")),
            is_narrow.then(|| {
                format!("That is too narrow with so few seeds. An interval needs {ENOUGH_SEEDS}.")
            }),
            (drawn.len() < estimates.len()).then(|| format!("A band needs {need}.")),
        ];
        notes.into_iter().flatten().collect()
    }
}
