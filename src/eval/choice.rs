//! How an agent that is being evaluated chooses its actions.

use paac_env::{ActionSpace, EnvAction};
use rand::RngExt;
use serde::Serialize;

use crate::algo::parts::distribution::{self, Gaussian};
use crate::algo::parts::policy::{ActionSelection, Policy};
use crate::config::Experiment;
use crate::random::Stream;

use super::Options;

#[derive(Clone, Copy)]
pub struct ActionChoice {
    selection: ActionSelection,
    use_max: bool,
    /// The probability of a random action, in place of the agent's own.
    epsilon: Option<f32>,
}

/// What `--debug` prints of a policy.
pub struct Description {
    /// Each choice's probability, or each real number's mean.
    pub policy: Vec<f32>,
    pub entropy: f32,
}

/// The actions that an agent may choose for one observation, as a viewer is shown them.
pub enum Prospect {
    /// The probability of each choice, factor by factor.
    Choices(Vec<Policy>),
    Reals(Spread),
}

/// A Gaussian policy, in the environment's own units and within its bounds.
#[derive(Serialize)]
pub struct Spread {
    mean: Vec<f64>,
    /// One standard deviation below the mean. An agent that always takes the mean has none.
    below: Option<Vec<f64>>,
    above: Option<Vec<f64>>,
}

impl Prospect {
    pub fn probabilities(&self) -> Option<Vec<f32>> {
        let Self::Choices(factors) = self else { return None };
        Some(factors.iter().flat_map(|factor| factor.0.clone()).collect())
    }

    pub fn spread(&self) -> Option<&Spread> {
        if let Self::Reals(spread) = self { Some(spread) } else { None }
    }
}

impl ActionChoice {
    pub fn new(experiment: &Experiment, options: &Options) -> Self {
        let epsilon = options.epsilon.map(|epsilon| epsilon as f32);
        Self { selection: experiment.action_selection(), use_max: options.use_max, epsilon }
    }

    pub fn choose(self, space: &ActionSpace, logits: &[f32], random: &mut Stream) -> EnvAction {
        let is_greedy = self.use_max || !self.has_random_policy();
        match self.epsilon {
            None if self.use_max && space.is_discrete() => self.policy(logits).most_likely().into(),
            _ if space.is_discrete() => self.policy(logits).sample(random).into(),
            None if !self.use_max => self.selection.choose(space, logits, random),
            Some(epsilon) if random.random::<f32>() < epsilon => space.sample(random),
            _ if is_greedy => distribution::of(space, logits).mode(),
            _ => distribution::of(space, logits).sample(random),
        }
    }

    pub fn prospect(self, space: &ActionSpace, mut logits: &[f32]) -> Prospect {
        if let ActionSpace::Box { .. } = space {
            let gaussian = Gaussian::of(logits);
            let at = |deviations| space.numbers(&gaussian.above_mean(deviations));
            let [below, above] = [-1.0, 1.0].map(|it| self.has_random_policy().then(|| at(it)));
            return Prospect::Reals(Spread { mean: at(0.0), below, above });
        }
        let factor = |&size: &usize| self.policy(logits.split_off(..size).expect("a logit each"));
        Prospect::Choices(space.factors().iter().map(factor).collect())
    }

    pub fn describe(self, space: &ActionSpace, logits: &[f32]) -> Description {
        let prospect = self.prospect(space, logits);
        match &prospect {
            Prospect::Choices(factors) => Description {
                policy: prospect.probabilities().unwrap_or_default(),
                entropy: factors.iter().map(Policy::entropy).sum(),
            },
            Prospect::Reals(Spread { mean, .. }) => Description {
                policy: mean.iter().map(|&number| number as f32).collect(),
                entropy: distribution::of(space, logits).entropy(),
            },
        }
    }

    fn has_random_policy(self) -> bool {
        matches!(self.selection, ActionSelection::Softmax { .. })
    }

    fn policy(self, logits: &[f32]) -> Policy {
        match (self.selection, self.epsilon) {
            (selection, None) => selection.policy(logits),
            (selection @ ActionSelection::Softmax { .. }, Some(epsilon)) if !self.use_max => {
                let mixed =
                    |probability| (1.0 - epsilon) * probability + epsilon / logits.len() as f32;
                Policy(selection.policy(logits).0.into_iter().map(mixed).collect())
            }
            (_, Some(epsilon)) => ActionSelection::EpsilonGreedy { epsilon }.policy(logits),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(space: serde_json::Value) -> ActionSpace {
        serde_json::from_value(space).unwrap()
    }

    fn choice(selection: ActionSelection, epsilon: Option<f32>) -> ActionChoice {
        ActionChoice { selection, use_max: false, epsilon }
    }

    #[test]
    fn a_gaussian_is_shown_in_the_environments_units_and_within_its_bounds() {
        let space = ActionSpace::real(vec![Some(2.0); 2], vec![Some(10.0); 2], vec![2]);
        // The standard deviations are 1, and each unit of the network's is 4 of the environment's.
        let logits = [0.0, 0.5, 0.0, 0.0];
        let random = choice(ActionSelection::Softmax { temperature: 1.0 }, None);
        assert_eq!(
            json!(random.prospect(&space, &logits).spread()),
            json!({"mean": [6.0, 8.0], "below": [2.0, 4.0], "above": [10.0, 10.0]})
        );
        assert_eq!(random.describe(&space, &logits).policy, [6.0, 8.0]);
        let greedy = choice(ActionSelection::EpsilonGreedy { epsilon: 0.0 }, None);
        assert_eq!(
            json!(greedy.prospect(&space, &logits).spread()),
            json!({"mean": [6.0, 8.0], "below": null, "above": null})
        );
    }

    #[test]
    fn each_factors_probabilities_are_those_with_which_it_is_chosen() {
        let space =
            parse(json!({"type": "MultiDiscrete", "nvec": [2, 4], "start": [0, 0], "shape": [2]}));
        let logits = [0.0, 1.0, 0.0, 0.0, 2.0, 0.0];
        let greedy = choice(ActionSelection::EpsilonGreedy { epsilon: 0.0 }, Some(0.5));
        let shown = greedy.prospect(&space, &logits).probabilities().unwrap();
        assert_eq!(shown, [0.25, 0.75, 0.125, 0.125, 0.625, 0.125]);
    }

    #[test]
    fn an_epsilon_replaces_the_agents_own_or_is_mixed_into_its_policy() {
        // The softmax of these logits is a quarter and three quarters.
        let (logits, softmax) = ([0.0, 3f32.ln()], ActionSelection::Softmax { temperature: 1.0 });
        let greedy = ActionSelection::EpsilonGreedy { epsilon: 0.9 };
        for (selection, use_max, expected) in
            [(softmax, false, 0.3), (softmax, true, 0.1), (greedy, false, 0.1)]
        {
            let Policy(all) =
                ActionChoice { selection, use_max, epsilon: Some(0.2) }.policy(&logits);
            assert!((all[0] - expected).abs() < 1e-6 && (all[0] + all[1] - 1.0).abs() < 1e-6);
        }
    }
}
