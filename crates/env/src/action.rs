//! Actions, and the spaces that they come from.

use std::slice;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::Pcg64;

/// These are Gymnasium's spaces. Each list has one entry for each number of a flattened action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", deny_unknown_fields)]
pub enum ActionSpace {
    Discrete {
        n: usize,
        start: i64,
    },
    /// One choice in each of several factors.
    MultiDiscrete {
        nvec: Vec<usize>,
        start: Vec<i64>,
        shape: Vec<usize>,
    },
    /// Real numbers. A bound that is `None` is infinite.
    Box {
        low: Vec<Option<f64>>,
        high: Vec<Option<f64>>,
        shape: Vec<usize>,
        /// A policy's `x` stands for `center + scale x`.
        #[serde(default)]
        center: Vec<f64>,
        #[serde(default)]
        scale: Vec<f64>,
    },
}

/// An action as a policy draws it. [`ActionSpace::numbers`] gives it as the environment takes it.
#[derive(Clone, Debug, PartialEq)]
pub enum EnvAction {
    /// Choices are counted from 0.
    Discrete(usize),
    MultiDiscrete(Box<[usize]>),
    /// The numbers are in the policy's units, and may stand for ones outside their bounds.
    Continuous(Box<[f32]>),
}

impl Default for ActionSpace {
    fn default() -> Self {
        Self::discrete(1)
    }
}

impl ActionSpace {
    pub const fn discrete(n: usize) -> Self {
        Self::Discrete { n, start: 0 }
    }

    /// A `Box` in which a policy's -1 and 1 stand for a number's bounds. If one is missing, the unit is
    /// a tenth of the other or 1, whichever is more, and the policy starts as near 0 as it can while it is
    /// a unit inside that bound. Beyond a bound all actions are alike, so nothing would lead it back.
    pub fn real(low: Vec<Option<f64>>, high: Vec<Option<f64>>, shape: Vec<usize>) -> Self {
        let unit = |bound: f64| (bound.abs() / 10.0).max(1.0);
        let of_number = |bounds| match bounds {
            (&Some(low), &Some(high)) => (f64::midpoint(low, high), (high - low) / 2.0),
            (&Some(low), None) => ((low + unit(low)).max(0.0), unit(low)),
            (None, &Some(high)) => ((high - unit(high)).min(0.0), unit(high)),
            (None, None) => (0.0, 1.0),
        };
        let (center, scale) = low.iter().zip(&high).map(of_number).unzip();
        Self::Box { low, high, shape, center, scale }
    }

    /// Gives Gymnasium's name for this kind of space.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Discrete { .. } => "Discrete",
            Self::MultiDiscrete { .. } => "MultiDiscrete",
            Self::Box { .. } => "Box",
        }
    }

    pub fn is_discrete(&self) -> bool {
        matches!(self, Self::Discrete { .. })
    }

    /// Gives how many choices each factor has. A `Box` has no factors.
    pub fn factors(&self) -> &[usize] {
        match self {
            Self::Discrete { n, .. } => slice::from_ref(n),
            Self::MultiDiscrete { nvec, .. } => nvec,
            Self::Box { .. } => &[],
        }
    }

    /// Gives how many numbers an action has.
    pub fn dimensions(&self) -> usize {
        if let Self::Box { low, .. } = self { low.len() } else { self.factors().len() }
    }

    /// Gives how many outputs a policy needs: a logit for each choice, or else the means and then the
    /// logarithms of the standard deviations.
    pub fn outputs(&self) -> usize {
        if let Self::Box { low, .. } = self { 2 * low.len() } else { self.factors().iter().sum() }
    }

    /// Gives a name for each of those outputs.
    pub fn output_names(&self) -> Vec<String> {
        let choices = |count: usize, start: i64| (start..).take(count);
        match self {
            &Self::Discrete { n, start } => choices(n, start).map(|it| it.to_string()).collect(),
            Self::MultiDiscrete { nvec, start, .. } => (0..nvec.len())
                .flat_map(|at| choices(nvec[at], start[at]).map(move |it| format!("[{at}] = {it}")))
                .collect(),
            Self::Box { low, .. } => ["mean", "log std"]
                .iter()
                .flat_map(|name| (0..low.len()).map(move |at| format!("[{at}] {name}")))
                .collect(),
        }
    }

    /// Draws each choice evenly, and each real number evenly from -1 to 1.
    pub fn sample(&self, random: &mut Pcg64) -> EnvAction {
        if let Self::Box { low, .. } = self {
            let numbers = low.iter().map(|_| random.random_range(-1.0..=1.0));
            return EnvAction::Continuous(numbers.collect());
        }
        self.factors().iter().map(|&count| random.random_range(0..count)).collect()
    }

    /// Gives an action in the environment's own units, and within its bounds.
    pub fn numbers(&self, action: &EnvAction) -> Vec<f64> {
        let shifted = |starts: &[i64]| {
            let choices = action.choices().iter().zip(starts);
            choices.map(|(&choice, &start)| choice as f64 + start as f64).collect()
        };
        match self {
            Self::Discrete { start, .. } => shifted(&[*start]),
            Self::MultiDiscrete { start, .. } => shifted(start),
            Self::Box { low, high, center, scale, .. } => {
                let within_bounds = |(at, &number): (usize, &f32)| {
                    let number = center[at] + scale[at] * f64::from(number);
                    number.max(low[at].unwrap_or(f64::MIN)).min(high[at].unwrap_or(f64::MAX))
                };
                action.reals().iter().enumerate().map(within_bounds).collect()
            }
        }
    }
}

/// Each of these panics if the action is of another kind of space.
impl EnvAction {
    pub fn index(&self) -> usize {
        let &Self::Discrete(index) = self else { panic!("{self:?} is not one choice") };
        index
    }

    pub fn choices(&self) -> &[usize] {
        match self {
            Self::Discrete(index) => slice::from_ref(index),
            Self::MultiDiscrete(choices) => choices,
            Self::Continuous(_) => panic!("{self:?} has no choices"),
        }
    }

    pub fn reals(&self) -> &[f32] {
        let Self::Continuous(numbers) = self else { panic!("{self:?} is not continuous") };
        numbers
    }
}

impl From<usize> for EnvAction {
    fn from(index: usize) -> Self {
        Self::Discrete(index)
    }
}

/// An action of one choice for each factor.
impl FromIterator<usize> for EnvAction {
    fn from_iter<I: IntoIterator<Item = usize>>(choices: I) -> Self {
        let choices = Box::<[usize]>::from_iter(choices);
        if let [only] = *choices { Self::Discrete(only) } else { Self::MultiDiscrete(choices) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_numbers_start_inside_their_bounds_and_are_clipped_to_them() {
        let space = ActionSpace::real(
            vec![Some(2.0), Some(5.0), Some(-50.0), None, None],
            vec![Some(10.0), None, None, Some(-30.0), None],
            vec![5],
        );
        let numbers = |all: f32| space.numbers(&EnvAction::Continuous([all; 5].into()));
        assert_eq!(numbers(0.0), [6.0, 6.0, 0.0, -33.0, 0.0]);
        assert_eq!(numbers(-1.5), [2.0, 5.0, -7.5, -37.5, -1.5]);
        assert_eq!(numbers(2.0), [10.0, 8.0, 10.0, -30.0, 2.0]);
        assert_eq!((space.dimensions(), space.outputs()), (5, 10));
    }

    #[test]
    fn choices_count_from_each_factors_start() {
        let space =
            ActionSpace::MultiDiscrete { nvec: vec![3, 2], start: vec![-1, 5], shape: vec![2] };
        assert_eq!(space.numbers(&[0, 1].into_iter().collect()), [-1.0, 6.0]);
        assert_eq!(space.output_names(), ["[0] = -1", "[0] = 0", "[0] = 1", "[1] = 5", "[1] = 6"]);
        assert_eq!(ActionSpace::Discrete { n: 3, start: -1 }.numbers(&2.into()), [1.0]);
    }
}
