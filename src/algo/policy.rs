//! The softmax policy: choosing actions on the host, and its terms in a loss.

use anyhow::{Result, ensure};
use rand::RngExt;
use tch::{Device, Kind, Tensor};

use crate::random::Stream;

/// One observation's chance of each action.
pub struct Policy(pub Vec<f32>);

impl Policy {
    /// One for each row of `logits`.
    pub fn from_logits(logits: &Tensor) -> Result<Vec<Self>> {
        let rows =
            Vec::<f32>::try_from(logits.detach().to(Device::Cpu).softmax(1, Kind::Float).view(-1))?;
        ensure!(rows.iter().all(|chance| chance.is_finite()), "the network's output is not finite");
        Ok(rows.chunks(logits.size()[1] as usize).map(|row| Self(row.to_vec())).collect())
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
        (0..self.0.len())
            .fold(0, |best, action| if self.0[action] > self.0[best] { action } else { best })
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
    fn logits_that_are_not_finite_are_an_error() {
        assert!(Policy::from_logits(&Tensor::from_slice2(&[[0.0, f32::NAN]])).is_err());
    }
}
