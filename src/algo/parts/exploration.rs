//! How an agent that learns action values explores.

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

use super::policy::ActionSelection;
use super::schedule::share_done;
use crate::algo::Setup;
use crate::random::Stream;
use crate::settings::Declare;
use crate::settings::parse::{MANY_STEPS, count, number};

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
pub struct ExplorationSettings {
    /// How epsilon falls from 1; or softmax, over Q / --temperature
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "linear")]
    pub exploration: ExplorationKind,

    /// The steps in which epsilon falls
    #[arg(long, value_name = "STEPS", default_value = "250k", range = count::<u64>(1, MANY_STEPS))]
    #[arg(needs("exploration", |it| it != "softmax" && it != "constant"))]
    pub exploration_steps: u64,

    /// The first environment's last epsilon
    #[arg(long, value_name = "X", default_value = "0.01", range = number(0.0, 1.0))]
    #[arg(needs("exploration", |it| it != "softmax"))]
    pub final_epsilon: f64,

    /// The last environment's epsilon is this many times the first one's
    #[arg(long, value_name = "X", default_value = "1", range = number(1.0, 1e6))]
    #[arg(needs("exploration", |it| it != "softmax"))]
    #[arg(idle_if(|all| all["environments"] == 1, "a second environment"))]
    pub epsilon_spread: f64,

    /// The temperature of softmax exploration
    #[arg(long, value_name = "X", default_value = "0.02", range = number(1e-6, 1e6))]
    #[arg(needs("exploration", |it| it == "softmax"))]
    pub temperature: f64,

    /// The probability of a random action in evaluation, and in the episodes of es and dvd
    #[arg(long, value_name = "X", default_value = "0.01", range = number(0.0, 1.0))]
    pub eval_epsilon: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum ExplorationKind {
    Constant,
    Linear,
    Exponential,
    Softmax,
}

#[derive(Clone, Copy, Debug)]
pub struct Exploration {
    pub kind: ExplorationKind,
    /// The first environment's last epsilon. The others' rise evenly in the logarithm to `spread` times that.
    pub final_epsilon: f64,
    pub spread: f64,
    /// The steps in which epsilon falls from 1.
    pub steps: u64,
    pub temperature: f32,
    /// The environments of all ranks, and the number of this rank's first.
    pub environments: usize,
    pub first_environment: usize,
}

impl Exploration {
    pub fn new(settings: &ExplorationSettings, Setup { shared, actor, .. }: Setup) -> Self {
        Self {
            kind: settings.exploration,
            final_epsilon: settings.final_epsilon,
            spread: settings.epsilon_spread,
            steps: settings.exploration_steps,
            temperature: settings.temperature as f32,
            environments: shared.environments,
            first_environment: actor.communicator.share(shared.environments).start,
        }
    }

    pub fn action_selection(&self, steps_done: u64, environment: usize) -> ActionSelection {
        let position = (self.first_environment + environment) as f64;
        let position = position / (self.environments - 1).max(1) as f64;
        let last = (self.final_epsilon * self.spread.powf(position)).min(1.0);
        let done = share_done(steps_done, self.steps);
        let epsilon = match self.kind {
            ExplorationKind::Constant => last,
            ExplorationKind::Linear => 1.0 + (last - 1.0) * done,
            ExplorationKind::Exponential => last.powf(done),
            ExplorationKind::Softmax => {
                return ActionSelection::Softmax { temperature: self.temperature };
            }
        };
        ActionSelection::EpsilonGreedy { epsilon: epsilon as f32 }
    }

    /// Gives the `choose` of [`crate::algo::Actor::play`].
    pub fn chooser(self, steps_done: u64) -> impl Fn(usize, &[f32], &mut Stream) -> usize + Copy {
        move |environment, q, random| {
            self.action_selection(steps_done, environment).policy(q).sample(random)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn epsilon_falls_by_its_schedule_to_each_environments_own_last_value() {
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
            let ActionSelection::EpsilonGreedy { epsilon } =
                exploration.action_selection(steps_done, environment)
            else {
                panic!()
            };
            (epsilon * 1000.0).round()
        };
        assert_eq!(
            [0, 1, 3].map(|at| epsilon(ExplorationKind::Constant, 0, at)),
            [20.0, 40.0, 160.0]
        );
        assert_eq!(
            [0, 50, 900].map(|done| epsilon(ExplorationKind::Linear, done, 1)),
            [1000.0, 520.0, 40.0]
        );
        assert_eq!(
            [0, 50, 900].map(|done| epsilon(ExplorationKind::Exponential, done, 1)),
            [1000.0, 200.0, 40.0]
        );
    }
}
