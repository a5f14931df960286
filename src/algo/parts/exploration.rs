//! How an agent that learns action values strays from the best action.

use clap::ValueEnum;
use serde::Serialize;

use super::policy::ActionSelection;
use crate::random::Stream;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Straying {
    Constant,
    Linear,
    Exponential,
    Softmax,
}

#[derive(Clone, Copy, Debug)]
pub struct Exploration {
    pub kind: Straying,
    /// The first environment's. They rise evenly in the logarithm to `spread` times that.
    pub final_epsilon: f64,
    pub spread: f64,
    /// In which epsilon falls from 1.
    pub steps: u64,
    pub temperature: f32,
    /// Of all ranks, and the number of this rank's first.
    pub environments: usize,
    pub first_environment: usize,
}

impl Exploration {
    pub fn manner(&self, steps_done: u64, environment: usize) -> ActionSelection {
        let rung = (self.first_environment + environment) as f64;
        let rung = rung / (self.environments - 1).max(1) as f64;
        let last = (self.final_epsilon * self.spread.powf(rung)).min(1.0);
        let done = (steps_done as f64 / self.steps as f64).min(1.0);
        let epsilon = match self.kind {
            Straying::Constant => last,
            Straying::Linear => 1.0 + (last - 1.0) * done,
            Straying::Exponential => last.powf(done),
            Straying::Softmax => return ActionSelection::Softmax { temperature: self.temperature },
        };
        ActionSelection::Greedy { epsilon: epsilon as f32 }
    }

    /// For [`crate::algo::Actor::play`].
    pub fn chooser(self, steps_done: u64) -> impl Fn(usize, &[f32], &mut Stream) -> usize + Copy {
        move |environment, q, random| self.manner(steps_done, environment).policy(q).sample(random)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn epsilon_falls_by_its_schedule_to_each_environments_own_rung() {
        let epsilon = |kind, steps_done, environment| {
            let (final_epsilon, spread, environments, first_environment) = (0.01, 16.0, 5, 1);
            let exploration = Exploration {
                kind,
                final_epsilon,
                spread,
                steps: 100,
                temperature: 1.0,
                environments,
                first_environment,
            };
            let ActionSelection::Greedy { epsilon } = exploration.manner(steps_done, environment) else {
                panic!()
            };
            (epsilon * 1000.0).round()
        };
        assert_eq!([0, 1, 3].map(|at| epsilon(Straying::Constant, 0, at)), [20.0, 40.0, 160.0]);
        assert_eq!(
            [0, 50, 900].map(|done| epsilon(Straying::Linear, done, 1)),
            [1000.0, 520.0, 40.0]
        );
        assert_eq!(
            [0, 50, 900].map(|done| epsilon(Straying::Exponential, done, 1)),
            [1000.0, 200.0, 40.0]
        );
    }
}
