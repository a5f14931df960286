//! Policies: choosing actions on the host, and the softmax's terms in a loss.

use rand::RngExt;
use tch::{Kind, Tensor};

use crate::random::Stream;

/// One observation's chance of each action.
pub struct Policy(pub Vec<f32>);

/// How logits, or action values, become a policy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ActionSelection {
    Softmax {
        temperature: f32,
    },
    /// The largest; or, with the chance `epsilon`, any.
    Greedy {
        epsilon: f32,
    },
}

impl ActionSelection {
    pub fn policy(self, logits: &[f32]) -> Policy {
        match self {
            Self::Softmax { temperature } => Policy::softmax(logits, temperature),
            Self::Greedy { epsilon } => {
                let mut chances = vec![epsilon / logits.len() as f32; logits.len()];
                chances[largest(logits)] += 1.0 - epsilon;
                Policy(chances)
            }
        }
    }
}

/// The softmax policy's choice, for [`crate::algo::Actor::play`].
pub fn sample(_environment: usize, logits: &[f32], random: &mut Stream) -> usize {
    Policy::softmax(logits, 1.0).sample(random)
}

/// The place of the first that no other exceeds.
pub fn largest(numbers: &[f32]) -> usize {
    (0..numbers.len()).fold(0, |best, at| if numbers[at] > numbers[best] { at } else { best })
}

impl Policy {
    pub fn softmax(logits: &[f32], temperature: f32) -> Self {
        let top = logits[largest(logits)];
        let mut chances: Vec<_> =
            logits.iter().map(|it| ((it - top) / temperature).exp()).collect();
        let sum: f32 = chances.iter().sum();
        chances.iter_mut().for_each(|chance| *chance /= sum);
        Self(chances)
    }

    /// Finite even where the chance itself rounds to zero.
    pub fn log_softmax(logits: &[f32]) -> impl Iterator<Item = f32> {
        let top = logits[largest(logits)];
        let log_sum = logits.iter().map(|it| (it - top).exp()).sum::<f32>().ln();
        logits.iter().map(move |it| it - top - log_sum)
    }

    pub fn sample(&self, random: &mut Stream) -> usize {
        let mut left: f32 = random.random();
        let passes = |chance: &f32| {
            left -= chance;
            left < 0.0
        };
        // Rounding can leave the sum a hair under 1.
        self.0.iter().position(passes).unwrap_or_else(|| self.most_likely())
    }

    pub fn most_likely(&self) -> usize {
        largest(&self.0)
    }

    pub fn entropy(&self) -> f32 {
        self.0.iter().filter(|&&chance| chance > 0.0).map(|chance| -chance * chance.ln()).sum()
    }
}

/// `log pi(a|s)` and `H(pi)`, each `[N]`, from logits `[N, actions]` and actions `[N]`.
pub fn log_chance_and_entropy(logits: &Tensor, actions: &Tensor) -> (Tensor, Tensor) {
    let log_policy = logits.log_softmax(1, Kind::Float);
    let entropy = -(log_policy.exp() * &log_policy).sum_dim_intlist(1, false, Kind::Float);
    (log_policy.gather(1, &actions.unsqueeze(1), false).squeeze_dim(1), entropy)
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
    fn each_manner_gives_its_chances() {
        let logits = [0.0, 2.0 * 3f32.ln()];
        assert_eq!(ActionSelection::Greedy { epsilon: 0.5 }.policy(&logits).0, [0.25, 0.75]);
        let Policy(chances) = ActionSelection::Softmax { temperature: 2.0 }.policy(&logits);
        assert!((chances[0] - 0.25).abs() < 1e-7 && (chances[1] - 0.75).abs() < 1e-7);
    }
}
