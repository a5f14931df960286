//! Trust region policy optimisation (Schulman and others, arXiv 1502.05477).
//!
//! The policy takes one step along its natural gradient, as long as a limit on the KL divergence
//! allows. The value is a network of its own, which the optimiser trains.

use anyhow::Result;
use rand::seq::IteratorRandom;
use tch::{Kind, Tensor};

use super::parts::policy::{self, log_chance_and_entropy};
use super::parts::returns::{explained_variance, standardize};
use super::parts::rollout::{Rollout, pick};
use super::{Actor, Algorithm, Pace, Update, mean};
use paac_env::{FrameStore, Sight};
use paac_nn::{Buffer, Model, Tape};
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose};
use crate::distributed::Communicator;

const HALVINGS: i32 = 10;
/// Conjugate gradient stops once its residual's square is this share of the first one's.
const SOLVED: f64 = 1e-10;

pub struct Trpo {
    pub gae_lambda: f32,
    pub max_kl: f64,
    pub cg_steps: usize,
    pub cg_damping: f64,
    /// The rows from which the Fisher matrix is estimated.
    pub cg_samples: usize,
    /// These three are the value network's.
    pub epochs: usize,
    pub minibatches: usize,
    pub clip: f64,
    pub seed: u64,
}

/// The rollout's policy, against which another is measured.
struct Before {
    log_policy: Tensor,
    actions: Tensor,
    advantages: Tensor,
}

impl Algorithm for Trpo {
    fn statistics(&self) -> &'static [&'static str] {
        &["policy_gain", "kl", "step_share", "entropy", "value_loss", "explained_variance"]
    }

    fn begin(&mut self, Actor { model, critic, .. }: &mut Actor) {
        critic.iter_mut().for_each(|critic| critic.blend(model, 1.0));
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let rollout = actor.play(Tape::Record, policy::sample, watch)?;
        let random = &mut random::stream(
            self.seed,
            Purpose::Shuffling { rank: 0 },
            pace.updates_done as usize,
        );
        let samples = (0..rollout.rows()).sample(random, self.cg_samples);
        let deal = |_| rollout.minibatches(self.minibatches, false, random);
        let minibatches: Vec<_> = (0..self.epochs).flat_map(deal).collect();
        Ok(self.learn(actor, rollout, (&samples, &minibatches), pace.rate, watch))
    }
}

impl Trpo {
    pub(super) fn learn(
        &self,
        Actor { model, critic, batch, .. }: &mut Actor,
        rollout: Rollout,
        (samples, minibatches): (&[usize], &[Vec<usize>]),
        rate: f64,
        watch: &mut Stopwatch,
    ) -> Update {
        let (frames, returns) = (batch.frames(), rollout.returns(self.gae_lambda));
        let mut advantages: Vec<_> =
            returns.iter().zip(&rollout.values).map(|(r, v)| r - v).collect();
        standardize(&mut advantages, Communicator::SOLO);
        let features = rollout.recorded_features();
        let logits = model.heads.logits(&features);
        let before = Before {
            log_policy: logits.detach().log_softmax(1, Kind::Float),
            actions: Tensor::from_slice(&rollout.actions).to(model.device()),
            advantages: Tensor::from_slice(&advantages).to(model.device()),
        };
        let entropy = log_chance_and_entropy(&logits.detach(), &before.actions).1.mean(Kind::Float);
        model.backward(frames, &before.gain(&logits), &features);
        let step = self.natural_step(model, frames.sight(&rollout.stacks_at(samples)));
        watch.lap(Phase::Backward);

        let [gain, kl, share] = self.search(model, frames, &rollout, &before, &step);
        watch.lap(Phase::Optimize);

        let critic = critic.as_mut().expect("TRPO's critic");
        let unit = critic.study_returns(&returns);
        let fit = |rows: &Vec<usize>| {
            let features = critic.study(frames.sight(&rollout.stacks_at(rows)));
            let returns = Tensor::from_slice(&pick(&returns, rows)).to(features.device());
            let loss =
                ((returns - critic.heads.values(&features)) / unit).square().mean(Kind::Float);
            critic.backward(frames, &loss, &features);
            let _ = critic.clip_and_step(self.clip, rate);
            loss.detach()
        };
        let value_loss = mean(&Vec::from_iter(minibatches.iter().map(fit)));
        watch.lap(Phase::Backward);

        let [entropy, value_loss] = [entropy, value_loss].map(|term| term.double_value(&[]));
        let explained = explained_variance(&returns, &rollout.values).into();
        let statistics = [gain, kl, share, entropy, value_loss, explained].map(|x| x as f32);
        let statistics = Tensor::from_slice(&statistics).to(model.device());
        Update { statistics, rate, played: rollout.played }
    }

    /// `F^-1 g`, for the model's gradient, at the length where `s' F s / 2` is the limit.
    fn natural_step(&self, model: &Model, samples: Sight) -> Tensor {
        let weights = model.read(Buffer::Weights).set_requires_grad(true);
        let (learnable, logits) =
            (model.learnable().to(model.device()), model.logits_of(&weights, samples));
        let kl = divergence(&logits.detach().log_softmax(1, Kind::Float), &logits);
        let slope = Tensor::run_backward(&[kl], &[&weights], true, true).remove(0);
        let fisher_times = |vector: &Tensor| {
            let product =
                Tensor::run_backward(&[slope.dot(vector)], &[&weights], true, false).remove(0);
            product * &learnable + vector * self.cg_damping
        };
        let direction =
            conjugate_gradient(fisher_times, model.read(Buffer::Gradient), self.cg_steps);
        let curvature = dot(&direction, &fisher_times(&direction));
        direction * if curvature > 0.0 { (2.0 * self.max_kl / curvature).sqrt() } else { 0.0 }
    }

    /// Halves `step` until it gains within the limit, and gives the gain, the KL divergence and
    /// the share of it that was taken.
    fn search(
        &self,
        model: &mut Model,
        frames: &FrameStore,
        rollout: &Rollout,
        before: &Before,
        step: &Tensor,
    ) -> [f64; 3] {
        let (start, rows) = (model.read(Buffer::Weights), Vec::from_iter(rollout.rows_by_game()));
        let order = Tensor::from_slice(&Vec::from_iter(rows.iter().map(|&row| row as i64)));
        let (stacks, order) = (rollout.stacks_at(&rows), order.argsort(0, false).to(step.device()));
        let baseline = before.gain(&before.log_policy).double_value(&[]);
        for share in (0..HALVINGS).map(|halvings| 0.5f64.powi(halvings)) {
            model.write(Buffer::Weights, &(&start + step * share));
            let features = model.torso.forward(frames.sight(&stacks), Tape::Glance);
            let logits = model.heads.logits(&features).detach().index_select(0, &order);
            let gain = before.gain(&logits).double_value(&[]) - baseline;
            let kl = divergence(&before.log_policy, &logits).double_value(&[]);
            if gain > 0.0 && kl <= self.max_kl {
                return [gain, kl, share];
            }
        }
        model.write(Buffer::Weights, &start);
        [0.0; 3]
    }
}

impl Before {
    /// `mean(pi(a|s) / pi_before(a|s) * A)`.
    fn gain(&self, logits: &Tensor) -> Tensor {
        let [now, before] =
            [logits, &self.log_policy].map(|it| log_chance_and_entropy(it, &self.actions).0);
        ((now - before).exp() * &self.advantages).mean(Kind::Float)
    }
}

/// The mean KL divergence from one policy to that of `logits`.
fn divergence(log_policy: &Tensor, logits: &Tensor) -> Tensor {
    let terms = log_policy.exp() * (log_policy - logits.log_softmax(1, Kind::Float));
    terms.sum_dim_intlist(1, false, Kind::Float).mean(Kind::Float)
}

/// Approaches the `x` for which `times(x) = residual`.
fn conjugate_gradient(
    times: impl Fn(&Tensor) -> Tensor,
    mut residual: Tensor,
    steps: usize,
) -> Tensor {
    let (mut solution, mut direction) = (residual.zeros_like(), residual.copy());
    let mut square = dot(&residual, &residual);
    let enough = square * SOLVED;
    for _ in 0..steps {
        if square <= enough {
            break;
        }
        let product = times(&direction);
        let length = square / dot(&direction, &product);
        solution += &direction * length;
        residual -= product * length;
        let last = std::mem::replace(&mut square, dot(&residual, &residual));
        direction = &residual + direction * (square / last);
    }
    solution
}

fn dot(a: &Tensor, b: &Tensor) -> f64 {
    a.dot(b).double_value(&[])
}
