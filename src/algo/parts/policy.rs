//! Policies: choosing actions, and the softmax's terms in a loss with their gradients.

use paac_env::{ActionSpace, EnvAction};
use rand::RngExt;

use super::distribution;
use crate::random::Stream;

/// One observation's probability of each action.
pub struct Policy(pub Vec<f32>);

/// How logits, or action values, become a policy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ActionSelection {
    /// A draw from the policy. Only action values have a temperature other than 1.
    Softmax { temperature: f32 },
    /// The action with the largest output or, with the probability `epsilon`, a random one.
    EpsilonGreedy { epsilon: f32 },
}

impl ActionSelection {
    pub fn choose(self, space: &ActionSpace, logits: &[f32], random: &mut Stream) -> EnvAction {
        match self {
            _ if space.is_discrete() => self.policy(logits).sample(random).into(),
            Self::Softmax { .. } => distribution::of(space, logits).sample(random),
            Self::EpsilonGreedy { epsilon } if random.random::<f32>() < epsilon => {
                space.sample(random)
            }
            Self::EpsilonGreedy { .. } => distribution::of(space, logits).mode(),
        }
    }

    /// The policy in a `Discrete` space.
    pub fn policy(self, logits: &[f32]) -> Policy {
        match self {
            Self::Softmax { temperature } => Policy::softmax(logits, temperature),
            Self::EpsilonGreedy { epsilon } => {
                let mut probabilities = vec![epsilon / logits.len() as f32; logits.len()];
                probabilities[argmax(logits)] += 1.0 - epsilon;
                Policy(probabilities)
            }
        }
    }
}

/// The index of the first number that no other exceeds.
pub fn argmax(numbers: &[f32]) -> usize {
    (0..numbers.len()).fold(0, |best, at| if numbers[at] > numbers[best] { at } else { best })
}

impl Policy {
    pub fn softmax(logits: &[f32], temperature: f32) -> Self {
        let top = logits[argmax(logits)];
        let mut probabilities: Vec<_> =
            logits.iter().map(|it| ((it - top) / temperature).exp()).collect();
        let sum: f32 = probabilities.iter().sum();
        probabilities.iter_mut().for_each(|probability| *probability /= sum);
        Self(probabilities)
    }

    pub fn sample(&self, random: &mut Stream) -> usize {
        let mut left: f32 = random.random();
        let passes = |probability: &f32| {
            left -= probability;
            left < 0.0
        };
        // Rounding can leave the sum a hair under 1.
        self.0.iter().position(passes).unwrap_or_else(|| self.most_likely())
    }

    pub fn most_likely(&self) -> usize {
        argmax(&self.0)
    }

    pub fn entropy(&self) -> f32 {
        self.0
            .iter()
            .filter(|&&probability| probability > 0.0)
            .map(|probability| -probability * probability.ln())
            .sum()
    }
}

/// `log pi(a|s)` for each action. It is finite even where the probability itself rounds to zero.
pub struct LogSoftmax(pub Vec<f32>);

impl LogSoftmax {
    pub fn of(logits: &[f32]) -> Self {
        let top = logits[argmax(logits)];
        let log_sum = logits.iter().map(|it| (it - top).exp()).sum::<f32>().ln();
        Self(logits.iter().map(|it| it - top - log_sum).collect())
    }

    pub fn probabilities(&self) -> impl Iterator<Item = f32> {
        self.0.iter().map(|log| log.exp())
    }

    pub fn entropy(&self) -> f32 {
        self.probabilities().zip(&self.0).map(|(p, log)| -p * log).sum()
    }

    /// `KL(self || other)`.
    pub fn kl_divergence(&self, other: &Self) -> f32 {
        let log_ratios = self.0.iter().zip(&other.0).map(|(ours, theirs)| ours - theirs);
        self.probabilities().zip(log_ratios).map(|(p, log_ratio)| p * log_ratio).sum()
    }

    /// Adds `weight` times `d log pi(action) / d logit[i] = [i = action] - p[i]`.
    pub fn add_log_probability_gradient(&self, action: usize, weight: f32, gradients: &mut [f32]) {
        for (index, (gradient, p)) in gradients.iter_mut().zip(self.probabilities()).enumerate() {
            *gradient += weight * (f32::from(index == action) - p);
        }
    }

    /// Adds `weight` times `d H / d logit[i] = -p[i] (log p[i] + H)`.
    pub fn add_entropy_gradient(&self, weight: f32, gradients: &mut [f32]) {
        let entropy = self.entropy();
        for ((gradient, p), log) in gradients.iter_mut().zip(self.probabilities()).zip(&self.0) {
            *gradient -= weight * p * (log + entropy);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, stream};

    #[test]
    fn actions_are_sampled_in_proportion_and_impossible_ones_never() {
        let (policy, mut random, mut counts) =
            (Policy(vec![0.0, 0.25, 0.75, 0.0]), stream(1, Purpose::Evaluation, 0), [0; 4]);
        (0..10_000).for_each(|_| counts[policy.sample(&mut random)] += 1);
        assert_eq!((counts[0], counts[3]), (0, 0));
        assert!((2350..2650).contains(&counts[1]), "{counts:?}");
        assert_eq!(policy.most_likely(), 2);
        assert!((policy.entropy() - 0.562_335).abs() < 1e-6);
    }

    #[test]
    fn each_action_selection_gives_its_probabilities() {
        let logits = [0.0, 2.0 * 3f32.ln()];
        assert_eq!(ActionSelection::EpsilonGreedy { epsilon: 0.5 }.policy(&logits).0, [0.25, 0.75]);
        let Policy(probabilities) = ActionSelection::Softmax { temperature: 2.0 }.policy(&logits);
        assert!((probabilities[0] - 0.25).abs() < 1e-7 && (probabilities[1] - 0.75).abs() < 1e-7);
    }
}
