//! Parallel advantage actor-critic (Clemente, Castejón and Chandra, arXiv 1705.04862).
//!
//! Every environment takes `t_max` steps under one policy; then one update follows.

use anyhow::Result;
use tch::{Kind, Tensor};

use super::parts::policy::{self, log_chance_and_entropy};
use super::parts::returns::explained_variance;
use super::parts::rollout::Rollout;
use super::parts::slopes;
use super::{Actor, Algorithm, Pace, Update};
use paac_env::FrameStore;
use paac_nn::{Model, Tape};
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
        let returns = rollout.returns(self.gae_lambda);
        let terms = self.differentiate(model, batch.frames(), &rollout, &returns);
        watch.lap(Phase::Backward);

        let norm = model.clip_and_step(self.clip, rate);
        let explained = Tensor::from_slice(&[explained_variance(&returns, &rollout.values)]);
        let statistics = Tensor::cat(&[terms, norm.view(1), explained.to(model.device())], 0);
        watch.lap(Phase::Optimize);
        Update { statistics, rate, played: rollout.played }
    }

    /// Sets the loss's gradient, and gives its three terms.
    fn differentiate(
        &self,
        model: &mut Model,
        frames: &FrameStore,
        rollout: &Rollout,
        returns: &[f32],
    ) -> Tensor {
        let (features, unit) = (rollout.recorded_features(), model.study_returns(returns));
        if model.heads.are_native() {
            let (outputs, taken) = (model.heads.outputs(&features), (&*rollout.actions, returns));
            let (terms, slopes) =
                slopes::of_actor_critic(&outputs, taken, unit as f32, self.weights);
            model.backward_from(frames, &slopes, &features);
            return Tensor::from_slice(&terms);
        }
        let (logits, values) =
            rollout.rethink(&model.heads, &features, &Vec::from_iter(0..rollout.rows()));
        let actions = Tensor::from_slice(&rollout.actions).to(model.device());
        let returns = Tensor::from_slice(returns).to(model.device());
        let terms = loss_terms(&logits, &(values / unit), &actions, &(returns / unit));
        model.backward(frames, &self.weights.total(&terms), &features);
        Tensor::stack(&terms, 0).detach()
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
