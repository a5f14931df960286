//! Parallel advantage actor-critic (Clemente, Castejón and Chandra, arXiv 1705.04862).
//!
//! Every environment takes `t_max` steps under one policy; then one update follows.

use anyhow::Result;
use tch::{Kind, Tensor};

use super::parts::policy::{self, log_chance_and_entropy};
use super::parts::returns::explained_variance;
use super::parts::rollout::Rollout;
use super::{Actor, Algorithm, Pace, Update};
use crate::net::Tape;
use crate::phases::{Phase, Stopwatch};

#[derive(Clone, Copy, Debug)]
pub struct Paac {
    pub gae_lambda: f32,
    pub weights: LossWeights,
    pub clip: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct LossWeights {
    pub value: f64,
    pub entropy: f64,
    /// Multiplies the mean loss. `t_max` makes it a sum over time.
    pub scale: f64,
}

impl Algorithm for Paac {
    fn statistics(&self) -> &'static [&'static str] {
        &["policy_loss", "value_loss", "entropy", "gradient_norm", "explained_variance"]
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let rollout = actor.play(Tape::Record, policy::sample, watch)?;
        Ok(self.learn(actor, rollout, pace.rate, watch))
    }
}

impl Paac {
    pub(super) fn learn(
        &self,
        Actor { model, batch, .. }: &mut Actor,
        rollout: Rollout,
        rate: f64,
        watch: &mut Stopwatch,
    ) -> Update {
        let features = rollout.recorded_features();
        let (device, returns) = (features.device(), rollout.returns(self.gae_lambda));
        let unit = model.study_returns(&returns);
        let (logits, values) =
            rollout.rethink(&model.heads, &features, &Vec::from_iter(0..rollout.rows()));
        let terms = loss_terms(
            &logits,
            &(values / unit),
            &Tensor::from_slice(&rollout.actions).to(device),
            &(Tensor::from_slice(&returns) / unit).to(device),
        );
        model.backward(batch.frames(), &self.weights.total(&terms), &features);
        watch.lap(Phase::Backward);

        let norm = model.clip_and_step(self.clip, rate);
        let [policy, value, entropy] = terms.map(|term| term.detach());
        let explained = Tensor::from(explained_variance(&returns, &rollout.values)).to(device);
        let statistics = Tensor::stack(&[policy, value, entropy, norm, explained], 0);
        watch.lap(Phase::Optimize);
        Update { statistics, rate, played: rollout.played }
    }
}

/// The means of `-log pi(a|s) sg(R - V)`, `(R - V)^2` and `H(pi)`.
pub fn loss_terms(
    logits: &Tensor,
    values: &Tensor,
    actions: &Tensor,
    returns: &Tensor,
) -> [Tensor; 3] {
    let advantages = returns - values;
    let (log_chances, entropies) = log_chance_and_entropy(logits, actions);
    [-log_chances * advantages.detach(), advantages.square(), entropies]
        .map(|term| term.mean(Kind::Float))
}

impl LossWeights {
    pub fn total(&self, [policy, value, entropy]: &[Tensor; 3]) -> Tensor {
        (policy + value * self.value - entropy * self.entropy) * self.scale
    }
}
