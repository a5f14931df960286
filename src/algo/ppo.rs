//! Proximal policy optimisation (Schulman and others, arXiv 1707.06347).
//!
//! A long rollout is learned from several times over, in shuffled minibatches. A step stops counting
//! once its action's probability has moved far enough from what it was.

use anyhow::{Result, ensure};
use clap::Args;
use paac_nn::{Arrays, Outputs, Pass};
use serde::{Deserialize, Serialize};

use super::mean_of_each;
use super::paac::{ActorCriticSettings, LossWeights, Targets};
use super::parts::actor::RolloutSettings;
use super::parts::distribution;
use super::parts::loss::{GradientStep, Loss};
use super::parts::returns::{ValueSettings, standardize, update_return_statistics};
use super::parts::rollout::{Rollout, pick};
use super::{
    Actor, Algorithm, AlgorithmSettings, MemoryNeeds, Pace, Schedule, Setup, Shared, Update,
};
use crate::distributed::Communicator;
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose};
use crate::settings::parse::{count, positive};
use crate::settings::{Declare, Role};

const SAVED_RATE_FACTOR: &str = "ppo.rate_factor";
const ADAPTIVE_TARGET_KL: f64 = 0.01;
const RATE_STEP: f64 = 1.5;
const RATE_FACTOR_LIMIT: f64 = 30.0;

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[group(skip)]
pub struct Settings {
    #[command(flatten)]
    #[serde(flatten)]
    pub ppo: PpoSettings,

    /// Put an LSTM of 256 cells under the policy and the value
    #[arg(long, switch = false, help_heading = "Network", role = Role::Network)]
    pub lstm: bool,
}

/// The settings that PPO shares with its hybrids.
#[derive(Args, Clone, Debug, Serialize, Deserialize)]
pub struct PpoSettings {
    #[command(flatten)]
    #[serde(flatten)]
    pub actor_critic: ActorCriticSettings,

    #[command(flatten)]
    #[serde(flatten)]
    pub values: ValueSettings,

    /// Passes over each rollout
    #[arg(long, value_name = "N", default_value = "4", help_heading = "PPO")]
    #[arg(range = count::<usize>(1, 1000))]
    pub epochs: usize,

    /// Optimiser steps in each pass
    #[arg(long, value_name = "N", default_value = "4", help_heading = "PPO")]
    #[arg(range = count::<usize>(1, 65_536))]
    pub minibatches: usize,

    /// How far from 1 the ratio of an action's new probability to its old one counts
    #[arg(long, value_name = "X", default_value = "0.1", help_heading = "PPO")]
    #[arg(range = positive(100.0))]
    pub clip_ratio: f64,

    /// Let --clip-ratio fall to 0 at --steps
    #[arg(long, switch = false, help_heading = "PPO")]
    pub anneal_clip_ratio: bool,

    /// A value gains nothing by moving more than --clip-ratio from the rollout's
    #[arg(long, switch = false, help_heading = "PPO")]
    pub clip_value_loss: bool,

    /// Standardise the advantages of each minibatch
    #[arg(long, switch = true, help_heading = "PPO")]
    pub normalize_advantages: bool,

    /// End an update's epochs once one diverges this far from the rollout's policy; under
    /// --lr-schedule adaptive, aim for it instead [default: none, or 0.01 if adaptive]
    #[arg(long, value_name = "X", range = positive(100.0), help_heading = "PPO", unset_by = "none")]
    #[arg(follows("lr_schedule", |all, _| all["lr_schedule"] == "adaptive"))]
    pub target_kl: Option<f64>,
}

impl PpoSettings {
    pub fn resolve(&mut self, shared: &Shared) {
        self.actor_critic.resolve();
        if shared.lr_schedule == Schedule::Adaptive {
            self.target_kl.get_or_insert(ADAPTIVE_TARGET_KL);
        }
    }

    pub fn check_environments(&self, environments: usize) -> Result<()> {
        check_minibatches(self.minibatches, environments * self.actor_critic.rollouts.t_max)
    }

    pub fn memory(&self, environments: u64) -> MemoryNeeds {
        let steps = environments * self.actor_critic.rollouts.t_max as u64;
        MemoryNeeds { rollout_rows: steps.div_ceil(self.minibatches as u64), ..Default::default() }
    }
}

pub fn check_minibatches(minibatches: usize, steps: usize) -> Result<()> {
    ensure!(
        minibatches <= steps,
        "--minibatches {minibatches} is more than the {steps} steps of a rollout; lower it"
    );
    Ok(())
}

/// The methods of [`AlgorithmSettings`] that only pass on what a field `ppo: PpoSettings` says.
macro_rules! as_for_ppo {
    () => {
        fn resolve(&mut self, shared: &$crate::algo::Shared) -> anyhow::Result<()> {
            self.ppo.resolve(shared);
            Ok(())
        }

        fn rollouts(&self) -> Option<&RolloutSettings> {
            Some(&self.ppo.actor_critic.rollouts)
        }

        fn normalizes_values(&self) -> bool {
            self.ppo.values.normalize_values
        }

        fn loss_scale(&self) -> f64 {
            self.ppo.actor_critic.scale()
        }

        fn adapts_rate(&self) -> bool {
            true
        }

        fn anneals(&self) -> bool {
            self.ppo.anneal_clip_ratio
        }
    };
}
pub(super) use as_for_ppo;

impl AlgorithmSettings for Settings {
    as_for_ppo!();

    fn build(&self, setup: Setup) -> Box<dyn Algorithm> {
        Box::new(Ppo::new(&self.ppo, setup))
    }

    fn has_lstm(&self) -> bool {
        self.lstm
    }

    fn runs_on_ranks(&self) -> bool {
        true
    }

    fn check_environments(&self, environments: usize) -> Result<()> {
        let minibatches = self.ppo.minibatches;
        ensure!(
            !self.lstm || minibatches <= environments,
            "--minibatches {minibatches} is more than the {environments} environments, which an LSTM keeps whole; lower it"
        );
        self.ppo.check_environments(environments)
    }

    fn memory(&self, environments: u64) -> MemoryNeeds {
        self.ppo.memory(environments)
    }
}

pub struct Ppo {
    settings: PpoSettings,
    step: GradientStep,
    /// Whether `rate_factor` steers the divergence towards the target, which then ends no epochs.
    adapts_rate: bool,
    pub rate_factor: f64,
    seed: u64,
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
        let rollout = actor.play(pace.steps_done, Pass::Inference, actor.sampler(), watch)?;
        let purpose = Purpose::Shuffling { rank: actor.communicator.rank };
        let random = &mut random::stream(self.seed, purpose, pace.updates_done as usize);
        let (PpoSettings { epochs, minibatches, .. }, lstm) =
            (&self.settings, actor.network.spec().lstm);
        let epochs: Vec<_> =
            (0..*epochs).map(|_| rollout.minibatches(*minibatches, lstm, random)).collect();
        self.learn(actor, rollout, &epochs, pace, watch)
    }

    fn save(&self) -> Arrays {
        let mut arrays = Arrays::default();
        arrays.add_json(SAVED_RATE_FACTOR, &self.rate_factor);
        arrays
    }

    fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        if self.adapts_rate {
            self.rate_factor = arrays.json(SAVED_RATE_FACTOR)?;
        }
        ensure!(self.rate_factor > 0.0, "its {SAVED_RATE_FACTOR} is invalid");
        Ok(())
    }
}

impl Ppo {
    pub fn new(settings: &PpoSettings, Setup { shared, actor, .. }: Setup) -> Self {
        Self {
            settings: settings.clone(),
            step: GradientStep::new(shared.clip, actor.communicator),
            adapts_rate: shared.lr_schedule == Schedule::Adaptive,
            rate_factor: 1.0,
            seed: shared.seed,
        }
    }

    /// `epochs` holds the rows of each minibatch.
    pub(super) fn learn(
        &mut self,
        Actor { network, envs, communicator, .. }: &mut Actor,
        rollout: Rollout,
        epochs: &[Vec<Vec<usize>>],
        pace: Pace,
        watch: &mut Stopwatch,
    ) -> Result<Update> {
        let settings = &self.settings;
        let returns = rollout.returns(settings.actor_critic.gae_lambda as f32);
        let value_unit = update_return_statistics(network, &returns, *communicator);
        let (advantages, old) = (rollout.advantages(&returns), rollout.log_probabilities());
        let annealing = if settings.anneal_clip_ratio { pace.share_left } else { 1.0 };
        let (clip_ratio, weights) =
            ((settings.clip_ratio * annealing) as f32, settings.actor_critic.weights());

        let mut of_epochs = Vec::new();
        for minibatches in epochs {
            let mut of_minibatches = Vec::new();
            for rows in minibatches {
                let outputs = rollout.forward(network, envs.frames(), rows, Pass::Training)?;
                watch.lap(Phase::Forward);

                let (actions, mut advantages) =
                    (&pick(&rollout.actions, rows), pick(&advantages, rows));
                if settings.normalize_advantages {
                    standardize(&mut advantages, *communicator);
                }
                let (space, returns) = (&rollout.action_space, &pick(&returns, rows));
                let targets =
                    Targets { space, actions, advantages: &advantages, returns, value_unit };
                let old_values =
                    settings.clip_value_loss.then(|| pick(&rollout.outputs.values, rows));
                let clipping = Clipping {
                    range: clip_ratio,
                    old_log_probabilities: &pick(&old, rows),
                    old_values: old_values.as_deref(),
                };
                let loss = loss(&outputs, &targets, &clipping, weights);
                let rate = pace.rate * self.rate_factor;
                let norm = self.step.descend(network, &loss.gradient, rate, watch);
                let [policy, value, entropy, clipped, kl] = loss.terms;
                of_minibatches.push([policy, value, entropy, norm, clipped, kl]);
            }
            let means = mean_of_each(&of_minibatches);
            let kl = || mean_over_ranks(means[5], rollout.rows(), *communicator);
            let share_of_target = settings.target_kl.map(|target| kl() / target);
            of_epochs.push(means);
            match share_of_target {
                Some(share) if self.adapts_rate => {
                    self.rate_factor = adapted(self.rate_factor, share)
                }
                Some(share) if share > 1.0 => break,
                _ => {}
            }
        }
        let mut statistics = mean_of_each(&of_epochs);
        statistics.push(rollout.explained_variance(&returns));
        Ok(Update {
            statistics,
            rate: pace.rate * self.rate_factor,
            experience: rollout.experience,
        })
    }
}

/// The rollout's own outputs, and how far from them the network's may usefully move.
pub struct Clipping<'a> {
    pub range: f32,
    pub old_log_probabilities: &'a [f32],
    /// Without these the value's loss is not clipped.
    pub old_values: Option<&'a [f32]>,
}

/// With `r = pi(a|s) / pi_old(a|s)`: PAAC's loss, with `-min(r A, clamp(r, 1 +- range) A)` as its
/// first term. The clipped value loss is `max((R - V)^2, (R - clamp(V, V_old +- range))^2)`. The last
/// two terms are the share of `r` that is clamped, and `r - 1 - log r`, which estimates the KL
/// divergence.
pub fn loss(
    outputs: &Outputs,
    targets: &Targets,
    &Clipping { range, old_log_probabilities, old_values }: &Clipping,
    LossWeights { value, entropy: beta, scale }: LossWeights,
) -> Loss<5> {
    Loss::mean(outputs, |row| {
        let (action, advantage) = (&targets.actions[row.index], targets.advantages[row.index]);
        let policy = distribution::of(targets.space, row.logits);
        let log_ratio = policy.log_probability(action) - old_log_probabilities[row.index];
        let ratio = log_ratio.exp();
        let clamped = ratio.clamp(1.0 - range, 1.0 + range);
        let surrogate = (ratio * advantage).min(clamped * advantage);
        let error_of = |value: f32| (targets.returns[row.index] - value) / targets.value_unit;
        let reach = range * targets.value_unit;
        let clamped_value = old_values.map_or(row.value, |old| {
            row.value.max(old[row.index] - reach).min(old[row.index] + reach)
        });
        let error = error_of(row.value);
        let value_loss = (error * error).max(error_of(clamped_value).powi(2));
        let entropy = policy.entropy();

        if surrogate == ratio * advantage {
            policy.add_log_probability_gradient(action, -scale * surrogate, row.logit_gradients);
        }
        policy.add_entropy_gradient(-scale * beta, row.logit_gradients);
        if value_loss == error * error {
            *row.value_gradient = -2.0 * scale * value * error / targets.value_unit;
        }
        let kl = log_ratio.exp_m1() - log_ratio;
        let terms = [-surrogate, value_loss, entropy, f32::from(clamped != ratio), kl];
        (scale * (terms[0] + value * terms[1] - beta * entropy), terms)
    })
}

fn adapted(rate_factor: f64, share_of_target_kl: f64) -> f64 {
    let change = match share_of_target_kl {
        ..0.5 => RATE_STEP,
        ..=2.0 => 1.0,
        _ => 1.0 / RATE_STEP,
    };
    (rate_factor * change).clamp(1.0 / RATE_FACTOR_LIMIT, RATE_FACTOR_LIMIT)
}

/// Every rank gets the same number, and so ends its epochs at the same one.
fn mean_over_ranks(mean: f32, rows: usize, communicator: Communicator) -> f64 {
    let [total, rows] = communicator.totals([f64::from(mean) * rows as f64, rows as f64]);
    total / rows
}
