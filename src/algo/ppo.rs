//! Proximal policy optimisation (Schulman and others, arXiv 1707.06347).
//!
//! A long rollout is learned from several times over, in shuffled minibatches. A step stops counting
//! once its action's chance has moved far enough from what it was.

use anyhow::{Result, ensure};
use tch::{Kind, Tensor};

use super::paac::LossWeights;
use super::parts::policy::{self, log_chance_and_entropy};
use super::parts::returns::{explained_variance, standardize};
use super::parts::rollout::{Rollout, pick};
use super::{Actor, Algorithm, Pace, Update, mean};
use paac_nn::{Model, Tape};
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose};
use crate::distributed::Communicator;
use paac_nn::Arrays;

const SAVED_RATE_FACTOR: &str = "ppo.rate_factor";
const RATE_STEP: f64 = 1.5;
const RATE_FACTOR_LIMIT: f64 = 30.0;

#[derive(Clone, Copy, Debug)]
pub struct Ppo {
    pub gae_lambda: f32,
    pub weights: LossWeights,
    pub clip: f64,
    pub epochs: usize,
    pub minibatches: usize,
    pub clip_ratio: f64,
    pub anneal_clip_ratio: bool,
    pub normalize_advantages: bool,
    /// An epoch that diverges further than this from the rollout's policy is the update's last.
    pub target_kl: Option<f64>,
    /// Whether `rate_factor` steers the divergence towards `target_kl` instead.
    pub adapts_rate: bool,
    pub rate_factor: f64,
    pub seed: u64,
}

/// What the rollout says of some of its rows.
struct Targets {
    actions: Tensor,
    log_chances: Tensor,
    advantages: Tensor,
    returns: Tensor,
}

impl Algorithm for Ppo {
    fn statistics(&self) -> &'static [&'static str] {
        &[
            "policy_loss",
            "value_loss",
            "entropy",
            "gradient_norm",
            "clip_fraction",
            "kl",
            "explained_variance",
        ]
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let rollout = actor.play(Tape::Follow, policy::sample, watch)?;
        let purpose = Purpose::Shuffling { rank: actor.model.communicator.rank };
        let random = &mut random::stream(self.seed, purpose, pace.updates_done as usize);
        let whole_games = actor.model.heads.has_memory();
        let deal = |_| rollout.minibatches(self.minibatches, whole_games, random);
        let epochs: Vec<_> = (0..self.epochs).map(deal).collect();
        Ok(self.learn(actor, rollout, &epochs, pace, watch))
    }

    fn save(&self) -> Arrays {
        let mut tensors = Arrays::default();
        tensors.add_json(SAVED_RATE_FACTOR, &self.rate_factor);
        tensors
    }

    fn restore(&mut self, tensors: &Arrays) -> Result<()> {
        if self.adapts_rate {
            self.rate_factor = tensors.json(SAVED_RATE_FACTOR)?;
        }
        ensure!(self.rate_factor > 0.0, "its {SAVED_RATE_FACTOR} is invalid");
        Ok(())
    }
}

impl Ppo {
    /// `epochs` holds the rows of each minibatch.
    pub(super) fn learn(
        &mut self,
        Actor { model, batch, .. }: &mut Actor,
        rollout: Rollout,
        epochs: &[Vec<Vec<usize>>],
        pace: Pace,
        watch: &mut Stopwatch,
    ) -> Update {
        let returns = rollout.returns(self.gae_lambda);
        let value_unit = model.study_returns(&returns);
        let reach = self.clip_ratio * if self.anneal_clip_ratio { pace.share_left } else { 1.0 };
        let mut of_epochs = Vec::new();
        for minibatches in epochs {
            let mut of_minibatches = Vec::new();
            for rows in minibatches {
                let features = model.study(batch.frames().sight(&rollout.stacks_at(rows)));
                watch.lap(Phase::Forward);

                let (logits, values) = rollout.rethink(&model.heads, &features, rows);
                let targets = self.targets(&rollout, &returns, rows, model);
                let (terms, [clipped, kl]) =
                    loss_terms(&logits, &values, &targets, reach, value_unit);
                model.backward(batch.frames(), &self.weights.total(&terms), &features);
                watch.lap(Phase::Backward);

                let norm = model.clip_and_step(self.clip, pace.rate * self.rate_factor);
                let [policy, value, entropy] = terms.map(|term| term.detach());
                of_minibatches.push(Tensor::stack(&[policy, value, entropy, norm, clipped, kl], 0));
                watch.lap(Phase::Optimize);
            }
            let means = mean(&of_minibatches);
            let kl = || mean_over_ranks(&means.get(-1), rollout.rows(), model.communicator);
            let share_of_target = self.target_kl.map(|target| kl() / target);
            of_epochs.push(means);
            match share_of_target {
                Some(share) if self.adapts_rate => self.adapt_rate(share),
                Some(share) if share > 1.0 => break,
                _ => {}
            }
        }
        let means = mean(&of_epochs);
        let explained = Tensor::from_slice(&[explained_variance(&returns, &rollout.values)]);
        Update {
            statistics: Tensor::cat(&[&means, &explained.to(means.device())], 0),
            rate: pace.rate * self.rate_factor,
            played: rollout.played,
        }
    }

    fn targets(
        &self,
        rollout: &Rollout,
        returns: &[f32],
        rows: &[usize],
        model: &Model,
    ) -> Targets {
        let mut advantages: Vec<_> =
            rows.iter().map(|&row| returns[row] - rollout.values[row]).collect();
        if self.normalize_advantages {
            standardize(&mut advantages, model.communicator);
        }
        let log_chances = rows.iter().map(|&row| rollout.log_chance(row)).collect();
        let [log_chances, advantages, returns] = [log_chances, advantages, pick(returns, rows)]
            .map(|column| Tensor::from_slice(&column).to(model.device()));
        let actions = Tensor::from_slice(&pick(&rollout.actions, rows)).to(model.device());
        Targets { actions, log_chances, advantages, returns }
    }

    fn adapt_rate(&mut self, share_of_target_kl: f64) {
        let change = match share_of_target_kl {
            ..0.5 => RATE_STEP,
            ..=2.0 => 1.0,
            _ => 1.0 / RATE_STEP,
        };
        self.rate_factor =
            (self.rate_factor * change).clamp(1.0 / RATE_FACTOR_LIMIT, RATE_FACTOR_LIMIT);
    }
}

/// Every rank gets the same number, and so ends its epochs at the same one.
fn mean_over_ranks(mean: &Tensor, rows: usize, team: Communicator) -> f64 {
    let all = team.gather([mean.double_value(&[]) * rows as f64, rows as f64]);
    let [total, rows] = [0, 1].map(|at| all.iter().map(|theirs| theirs[at]).sum::<f64>());
    total / rows
}

/// With `r = pi(a|s) / pi_old(a|s)`: the means of `-min(r A, clamp(r, 1 +- reach) A)`,
/// `((R - V) / value_unit)^2` and `H(pi)`; then the share of `r` out of reach, and `r - 1 - log r`,
/// which estimates the KL divergence.
fn loss_terms(
    logits: &Tensor,
    values: &Tensor,
    targets: &Targets,
    reach: f64,
    value_unit: f64,
) -> ([Tensor; 3], [Tensor; 2]) {
    let (log_chances, entropies) = log_chance_and_entropy(logits, &targets.actions);
    let log_ratios = log_chances - &targets.log_chances;
    let ratios = log_ratios.exp();
    let held = ratios.clamp(1.0 - reach, 1.0 + reach);
    let gains = (&ratios * &targets.advantages).minimum(&(&held * &targets.advantages));
    let errors = (&targets.returns - values) / value_unit;
    let mean = |term: Tensor| term.mean(Kind::Float);
    let diagnostics = [held.ne_tensor(&ratios), (&ratios - 1.0 - log_ratios).detach()];
    ([-gains, errors.square(), entropies].map(mean), diagnostics.map(mean))
}
