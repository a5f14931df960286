//! How an agent that is being evaluated chooses its actions.

use paac_env::{ActionSpace, EnvAction};
use rand::RngExt;

use crate::algo::parts::distribution;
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

impl ActionChoice {
    pub fn new(experiment: &Experiment, options: &Options) -> Self {
        let epsilon = options.epsilon.map(|epsilon| epsilon as f32);
        Self { selection: experiment.action_selection(), use_max: options.use_max, epsilon }
    }

    pub fn choose(self, space: &ActionSpace, logits: &[f32], random: &mut Stream) -> EnvAction {
        let is_greedy =
            self.use_max || matches!(self.selection, ActionSelection::EpsilonGreedy { .. });
        match self.epsilon {
            None if self.use_max && space.is_discrete() => self.policy(logits).most_likely().into(),
            _ if space.is_discrete() => self.policy(logits).sample(random).into(),
            None if !self.use_max => self.selection.choose(space, logits, random),
            Some(epsilon) if random.random::<f32>() < epsilon => space.sample(random),
            _ if is_greedy => distribution::of(space, logits).mode(),
            _ => distribution::of(space, logits).sample(random),
        }
    }

    /// What a viewer is shown: each choice's probability or each real number's mean, and the entropy.
    pub fn describe(self, space: &ActionSpace, logits: &[f32]) -> (Vec<f32>, f32) {
        if space.is_discrete() {
            let policy = self.policy(logits);
            return (policy.0.clone(), policy.entropy());
        }
        let policy = distribution::of(space, logits);
        (policy.mean(), policy.entropy())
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
    use super::*;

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
