//! Trust region policy optimisation (Schulman and others, arXiv 1502.05477).
//!
//! The policy takes one step along its natural gradient, as long as a limit on the KL divergence
//! allows. The value is a network of its own, the critic, which the optimiser trains.

use anyhow::Result;
use clap::Args;
use paac_env::{ActionSpace, EnvAction};
use paac_nn::{Arrays, Buffer, Network, Outputs, Pass, Readout};
use rand::seq::IteratorRandom;
use serde::{Deserialize, Serialize};

use super::mean_of_each;
use super::parts::actor::RolloutSettings;
use super::parts::distribution;
use super::parts::loss::{GradientStep, Loss};
use super::parts::returns::{ValueSettings, standardize, update_return_statistics};
use super::parts::rollout::{Rollout, pick};
use super::ppo::check_minibatches;
use super::{Actor, Algorithm, AlgorithmSettings, MemoryNeeds, Pace, Setup, Update};
use crate::distributed::Communicator;
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose};
use crate::settings::Declare;
use crate::settings::parse::{count, number, positive};

const SAVED_CRITIC: &str = "critic";
const HALVINGS: i32 = 10;
/// Conjugate gradient stops once its residual's square is this share of the first one's.
const SOLVED: f64 = 1e-10;

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[group(skip)]
pub struct Settings {
    #[command(flatten)]
    #[serde(flatten)]
    pub rollouts: RolloutSettings,

    /// Lambda of generalised advantage estimation; 1 gives n-step returns
    #[arg(long, value_name = "X", default_value = "0.95", range = number(0.0, 1.0))]
    pub gae_lambda: f64,

    #[command(flatten)]
    #[serde(flatten)]
    pub values: ValueSettings,

    /// The critic's passes over each rollout
    #[arg(long, value_name = "N", default_value = "1", help_heading = "TRPO")]
    #[arg(range = count::<usize>(1, 1000))]
    pub epochs: usize,

    /// The critic's optimiser steps in each pass
    #[arg(long, value_name = "N", default_value = "16", help_heading = "TRPO")]
    #[arg(range = count::<usize>(1, 65_536))]
    pub minibatches: usize,

    /// The most that a step may diverge from the rollout's policy
    #[arg(long, value_name = "X", default_value = "0.01", help_heading = "TRPO")]
    #[arg(range = positive(100.0))]
    pub target_kl: f64,

    /// Most steps of conjugate gradient
    #[arg(long, value_name = "N", default_value = "10", help_heading = "TRPO")]
    #[arg(range = count::<usize>(1, 1000))]
    pub cg_steps: usize,

    /// Added to the Fisher matrix's diagonal
    #[arg(long, value_name = "X", default_value = "0.001", help_heading = "TRPO")]
    #[arg(range = positive(1e6))]
    pub cg_damping: f64,

    /// Steps of a rollout from which that matrix is estimated
    #[arg(long, value_name = "N", default_value = "128", help_heading = "TRPO")]
    #[arg(range = count::<usize>(1, 65_536))]
    pub cg_samples: usize,
}

impl AlgorithmSettings for Settings {
    fn build(&self, setup: Setup) -> Box<dyn Algorithm> {
        Box::new(Trpo::new(self, setup))
    }

    fn rollouts(&self) -> Option<&RolloutSettings> {
        Some(&self.rollouts)
    }

    fn readout(&self) -> Readout {
        Readout::Policy
    }

    fn normalizes_values(&self) -> bool {
        self.values.normalize_values
    }

    fn check_environments(&self, environments: usize) -> Result<()> {
        check_minibatches(self.minibatches, environments * self.rollouts.t_max)
    }

    fn memory(&self, environments: u64) -> MemoryNeeds {
        let steps = environments * self.rollouts.t_max as u64;
        let rollout_rows = steps + steps.min(self.cg_samples as u64);
        MemoryNeeds { rollout_rows, replicas: 1, ..Default::default() }
    }
}

pub struct Trpo {
    settings: Settings,
    pub critic: Network,
    critic_step: GradientStep,
    seed: u64,
}

impl Algorithm for Trpo {
    fn statistics(&self) -> &'static [&'static str] {
        &["policy_gain", "kl", "step_share", "entropy", "value_loss", "explained_variance"]
    }

    fn begin(&mut self, actor: &mut Actor) {
        self.critic.polyak_update(&actor.network, 1.0);
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let rollout = actor.play_with_critic(
            Some(&mut self.critic),
            pace.steps_done,
            Pass::Training,
            actor.sampler(),
            watch,
        )?;
        let purpose = Purpose::Shuffling { rank: 0 };
        let random = &mut random::stream(self.seed, purpose, pace.updates_done as usize);
        let Settings { cg_samples, epochs, minibatches, .. } = self.settings;
        let mut samples = (0..rollout.rows()).sample(random, cg_samples);
        samples.sort_by_key(|&row| (row % rollout.environments, row));
        let minibatches: Vec<_> =
            (0..epochs).flat_map(|_| rollout.minibatches(minibatches, false, random)).collect();
        self.learn(actor, rollout, &samples, &minibatches, pace.rate, watch)
    }

    fn save(&self) -> Arrays {
        self.critic.save().under(SAVED_CRITIC)
    }

    fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        self.critic.restore(&arrays.within(SAVED_CRITIC))
    }
}

impl Trpo {
    pub fn new(settings: &Settings, Setup { shared, actor, .. }: Setup) -> Self {
        let (critic, seed) = (actor.network.replica(), shared.seed);
        let critic_step = GradientStep::new(shared.clip, actor.communicator);
        Self { settings: settings.clone(), critic, critic_step, seed }
    }

    /// `samples` are the rows for the Fisher matrix, and `minibatches` the critic's.
    pub(super) fn learn(
        &mut self,
        Actor { network, envs, .. }: &mut Actor,
        rollout: Rollout,
        samples: &[usize],
        minibatches: &[Vec<usize>],
        rate: f64,
        watch: &mut Stopwatch,
    ) -> Result<Update> {
        let (frames, returns) = (envs.frames(), rollout.returns(self.settings.gae_lambda as f32));
        let (mut advantages, old) = (rollout.advantages(&returns), rollout.log_probabilities());
        standardize(&mut advantages, Communicator::SOLO);
        let (space, outputs) = (&rollout.action_space, network.recorded_outputs());
        let before = surrogate(&outputs, space, &rollout.actions, &advantages, &old);
        network.backward(&before.gradient);
        let gradient = network.read(Buffer::Gradient);
        let sampled = rollout.forward(network, frames, samples, Pass::Training)?;
        let step = self.natural_step(network, gradient, space, &sampled);
        watch.lap(Phase::Backward);

        // The line search halves the step until it gains within the limit.
        let (start, rows) =
            (network.read(Buffer::Weights), Vec::from_iter(rollout.rows_by_environment()));
        let (actions, advantages, old) =
            (pick(&rollout.actions, &rows), pick(&advantages, &rows), pick(&old, &rows));
        let mut taken = None;
        for share in (0..HALVINGS).map(|halvings| 0.5f32.powi(halvings)) {
            let moved = start.iter().zip(&step).map(|(weight, step)| weight + share * step);
            network.write(Buffer::Weights, &Vec::from_iter(moved));
            let outputs = rollout.forward(network, frames, &rows, Pass::Inference)?;
            let after = surrogate(&outputs, space, &actions, &advantages, &old);
            let gain = after.terms[0] - before.terms[0];
            let divergence = |(&row, logits)| {
                distribution::of(space, rollout.logits_at(row)).kl_divergence(logits)
            };
            let kl =
                rows.iter().zip(outputs.rows()).map(divergence).sum::<f32>() / rows.len() as f32;
            if gain > 0.0 && f64::from(kl) <= self.settings.target_kl {
                taken = Some([gain, kl, share]);
                break;
            }
        }
        if taken.is_none() {
            network.write(Buffer::Weights, &start);
        }
        watch.lap(Phase::Optimize);

        let unit = update_return_statistics(&mut self.critic, &returns, Communicator::SOLO);
        let mut value_losses = Vec::new();
        for rows in minibatches {
            let outputs = rollout.forward(&mut self.critic, frames, rows, Pass::Training)?;
            let loss = value_loss(&outputs, &pick(&returns, rows), unit);
            self.critic_step.descend(&mut self.critic, &loss.gradient, rate, watch);
            value_losses.push(loss.terms);
        }
        let of_values = [mean_of_each(&value_losses)[0], rollout.explained_variance(&returns)];
        let statistics = [&taken.unwrap_or_default()[..], &[before.terms[1]], &of_values].concat();
        Ok(Update { statistics, rate, experience: rollout.experience })
    }

    /// `F^-1 gradient`, at the length where `s' F s / 2` is the limit. The network has recorded the
    /// rows whose outputs are `sampled`.
    fn natural_step(
        &self,
        network: &mut Network,
        gradient: Vec<f32>,
        space: &ActionSpace,
        sampled: &Outputs,
    ) -> Vec<f32> {
        let (learnable, damping) = (network.learnable(), self.settings.cg_damping as f32);
        // `F = J' H J`, where `J` is the Jacobian of the logits and `H` the policy's Fisher matrix.
        let mut fisher_times = |vector: &[f32]| {
            let logits = network.jacobian_vector_product(vector);
            network.backward_retaining(&fisher_product(space, sampled, &logits));
            let product = network.read(Buffer::Gradient).into_iter().zip(&learnable).zip(vector);
            product.map(|((product, mask), vector)| product * mask + damping * vector).collect()
        };
        // The step does not depend on the gradient's size. That of a nearly certain policy is so small
        // that its products would underflow.
        let largest = gradient.iter().fold(f32::MIN_POSITIVE, |largest, it| it.abs().max(largest));
        let scaled = gradient.iter().map(|it| it / largest).collect();
        let direction = conjugate_gradient(&mut fisher_times, scaled, self.settings.cg_steps);
        let curvature = dot(&direction, &fisher_times(&direction));
        let length =
            if curvature > 0.0 { (2.0 * self.settings.target_kl / curvature).sqrt() } else { 0.0 };
        direction.iter().map(|it| it * length as f32).collect()
    }
}

/// `A pi(a|s) / pi_old(a|s)`, which the policy climbs. Its terms are that and the entropy.
pub fn surrogate(
    outputs: &Outputs,
    space: &ActionSpace,
    actions: &[EnvAction],
    advantages: &[f32],
    old: &[f32],
) -> Loss<2> {
    Loss::mean(outputs, |row| {
        let (action, policy) = (&actions[row.index], distribution::of(space, row.logits));
        let gain = advantages[row.index] * (policy.log_probability(action) - old[row.index]).exp();
        policy.add_log_probability_gradient(action, gain, row.logit_gradients);
        (gain, [gain, policy.entropy()])
    })
}

/// `((R - V) / unit)^2`.
pub fn value_loss(outputs: &Outputs, returns: &[f32], unit: f32) -> Loss<1> {
    Loss::mean(outputs, |row| {
        let error = (returns[row.index] - row.value) / unit;
        *row.value_gradient = -2.0 * error / unit;
        (error * error, [error * error])
    })
}

/// `H u / rows`, for the Fisher matrix `H` of each row's policy and its row `u` of `vectors`.
pub fn fisher_product(space: &ActionSpace, outputs: &Outputs, vectors: &[f32]) -> Outputs {
    let product = Loss::mean(outputs, |row| {
        let vector = &vectors[row.index * row.logits.len()..][..row.logits.len()];
        let product = distribution::of(space, row.logits).fisher_product(vector);
        row.logit_gradients.copy_from_slice(&product);
        (0.0, [])
    });
    product.gradient
}

/// Approaches the `x` for which `times(x) = residual`.
fn conjugate_gradient(
    mut times: impl FnMut(&[f32]) -> Vec<f32>,
    mut residual: Vec<f32>,
    steps: usize,
) -> Vec<f32> {
    let (mut solution, mut direction) = (vec![0.0; residual.len()], residual.clone());
    let mut square = dot(&residual, &residual);
    let enough = square * SOLVED;
    for _ in 0..steps {
        if square <= enough {
            break;
        }
        let product = times(&direction);
        let length = (square / dot(&direction, &product)) as f32;
        solution.iter_mut().zip(&direction).for_each(|(x, direction)| *x += length * direction);
        residual.iter_mut().zip(&product).for_each(|(r, product)| *r -= length * product);
        let last = std::mem::replace(&mut square, dot(&residual, &residual));
        let kept = (square / last) as f32;
        direction
            .iter_mut()
            .zip(&residual)
            .for_each(|(direction, r)| *direction = r + kept * *direction);
    }
    solution
}

/// Short runs are summed in f32 and in lanes, which the compiler turns into vectors.
fn dot(a: &[f32], b: &[f32]) -> f64 {
    let of_run = |(a, b): (&[f32], &[f32])| {
        let mut lanes = [0.0; 16];
        for (a, b) in a.chunks(16).zip(b.chunks(16)) {
            lanes.iter_mut().zip(a).zip(b).for_each(|((lane, a), b)| *lane += a * b);
        }
        lanes.iter().copied().map(f64::from).sum::<f64>()
    };
    a.chunks(1024).zip(b.chunks(1024)).map(of_run).sum()
}
