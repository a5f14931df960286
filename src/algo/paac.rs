//! Parallel advantage actor-critic (Clemente, Castejón and Chandra, arXiv 1705.04862).
//!
//! Every environment takes `t_max` steps under one policy; then one update follows.

use anyhow::Result;
use clap::Args;
use paac_env::{ActionSpace, EnvAction};
use paac_nn::{Outputs, Pass};
use paac_pool::Workers;
use serde::{Deserialize, Serialize};

use super::parts::actor::RolloutSettings;
use super::parts::distribution;
use super::parts::loss::{GradientStep, Loss};
use super::parts::returns::{
    ValueSettings, root_mean_square, standardize, update_return_statistics,
};
use super::parts::rollout::Rollout;
use super::{Actor, Algorithm, AlgorithmSettings, Pace, Setup, Shared, Update};
use crate::distributed::Communicator;
use crate::phases::Stopwatch;
use crate::settings::parse::{number, positive};
use crate::settings::{ATARI, Declare, Role};

/// An entropy that is a tenth of its maximum under `--entropy-floor` adds 0.03 to `--beta`.
const BETA_PER_SHORTFALL: f64 = 0.3;
/// `--normalize-value-loss` does not magnify errors under this, which may be only rounding.
const LEAST_VALUE_ERROR: f32 = 1e-3;

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[group(skip)]
pub struct Settings {
    #[command(flatten)]
    #[serde(flatten)]
    pub actor_critic: ActorCriticSettings,

    #[command(flatten)]
    #[serde(flatten)]
    pub adaptive: AdaptiveSettings,

    /// Put an LSTM of 256 cells under the policy and the value
    #[arg(long, switch = false, help_heading = "Network", role = Role::Network)]
    pub lstm: bool,

    #[command(flatten)]
    #[serde(flatten)]
    pub values: ValueSettings,
}

/// The rules by which the loss adapts itself to a game.
#[derive(Args, Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[command(next_help_heading = "Learning")]
pub struct AdaptiveSettings {
    /// Lambda of the policy's advantages alone [default: none, which takes --gae-lambda]
    #[arg(long, value_name = "X", range = number(0.0, 1.0), unset_by = "none")]
    pub policy_lambda: Option<f64>,

    /// Standardise the advantages of each rollout, so that --beta suits rewards of any size and rarity
    #[arg(long, switch = false)]
    pub normalize_advantages: bool,

    /// Divide the value loss by the root of its mean, so that the value keeps its share of the gradient as its errors shrink
    #[arg(long, switch = false)]
    pub normalize_value_loss: bool,

    /// Raise the entropy bonus while the entropy is under this share of its maximum; the share falls to 0 by the run's end
    #[arg(long, value_name = "X", default_value = "0", range = number(0.0, 1.0), only_on = ATARI)]
    pub entropy_floor: f64,
}

/// The settings of every algorithm whose loss has a policy, a value and an entropy term.
#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Learning")]
pub struct ActorCriticSettings {
    #[command(flatten)]
    #[serde(flatten)]
    pub rollouts: RolloutSettings,

    /// Lambda of generalised advantage estimation; 1 gives n-step returns
    #[arg(long, value_name = "X", default_value = "1", range = number(0.0, 1.0))]
    pub gae_lambda: f64,

    /// Weight of the entropy bonus
    #[arg(short, long, value_name = "X", default_value = "0.01", range = number(0.0, 100.0))]
    pub beta: f64,

    /// Weight of the squared value error
    #[arg(long, value_name = "X", default_value = "0.25", range = number(0.0, 100.0))]
    pub value_weight: f64,

    /// Factor on the mean loss [default: t-max, which sums the loss over time]
    #[arg(long, value_name = "X", range = positive(1e6))]
    #[arg(follows("t_max", |all, _| all["loss_scale"].as_f64() == all["t_max"].as_f64()))]
    pub loss_scale: Option<f64>,
}

impl ActorCriticSettings {
    pub fn resolve(&mut self) {
        self.loss_scale = Some(self.scale());
    }

    pub fn scale(&self) -> f64 {
        self.loss_scale.unwrap_or(self.rollouts.t_max as f64)
    }

    pub fn weights(&self) -> LossWeights {
        let [value, entropy, scale] =
            [self.value_weight, self.beta, self.scale()].map(|it| it as f32);
        LossWeights { value, entropy, scale }
    }
}

impl AlgorithmSettings for Settings {
    fn build(&self, setup: Setup) -> Box<dyn Algorithm> {
        Box::new(Paac::new(self, setup))
    }

    fn resolve(&mut self, _: &Shared) -> Result<()> {
        self.actor_critic.resolve();
        Ok(())
    }

    fn rollouts(&self) -> Option<&RolloutSettings> {
        Some(&self.actor_critic.rollouts)
    }

    fn has_lstm(&self) -> bool {
        self.lstm
    }

    fn normalizes_values(&self) -> bool {
        self.values.normalize_values
    }

    fn loss_scale(&self) -> f64 {
        self.actor_critic.scale()
    }

    fn runs_on_ranks(&self) -> bool {
        true
    }
}

pub struct Paac {
    pub gae_lambda: f32,
    pub adaptive: AdaptiveSettings,
    pub weights: LossWeights,
    pub step: GradientStep,
}

#[derive(Clone, Copy, Debug)]
pub struct LossWeights {
    pub value: f32,
    pub entropy: f32,
    /// The factor on the mean loss. `t_max` makes it a sum over time.
    pub scale: f32,
}

/// What a rollout says of some rows. No gradient flows into any of it.
pub struct Targets<'a> {
    pub space: &'a ActionSpace,
    pub actions: &'a [EnvAction],
    pub advantages: &'a [f32],
    pub returns: &'a [f32],
    /// The value's error is measured in this many points of reward.
    pub value_unit: f32,
}

impl Algorithm for Paac {
    fn statistics(&self) -> &'static [&'static str] {
        &["policy_loss", "value_loss", "entropy", "gradient_norm", "explained_variance"]
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let rollout = actor.play(pace.steps_done, Pass::Training, actor.sampler(), watch)?;
        Ok(self.learn(actor, rollout, pace, watch))
    }
}

impl Paac {
    pub fn new(settings: &Settings, setup: Setup) -> Self {
        Self { adaptive: settings.adaptive, ..Self::plain(&settings.actor_critic, setup) }
    }

    /// PAAC with none of the [`AdaptiveSettings`].
    pub fn plain(settings: &ActorCriticSettings, setup: Setup) -> Self {
        Self {
            gae_lambda: settings.gae_lambda as f32,
            adaptive: AdaptiveSettings::default(),
            weights: settings.weights(),
            step: GradientStep::new(setup.shared.clip, setup.actor.communicator),
        }
    }

    pub fn learn(
        &mut self,
        Actor { network, communicator, .. }: &mut Actor,
        rollout: Rollout,
        Pace { rate, share_left, .. }: Pace,
        watch: &mut Stopwatch,
    ) -> Update {
        let returns = rollout.returns(self.gae_lambda);
        let value_unit = update_return_statistics(network, &returns, *communicator);
        let outputs = network.recorded_outputs();
        let errors_from = |targets: &[f32]| -> Vec<f32> {
            let pairs = targets.iter().zip(&outputs.values);
            pairs.map(|(target, value)| (target - value) / value_unit).collect()
        };
        // The value wants returns of low bias, and the policy those of low variance (DNA, arXiv 2206.10027).
        let shorter = self.adaptive.policy_lambda.map(|lambda| rollout.returns(lambda as f32));
        let mut advantages = errors_from(shorter.as_ref().unwrap_or(&returns));
        if self.adaptive.normalize_advantages {
            standardize(&mut advantages, *communicator);
        }
        let targets = Targets {
            space: &rollout.action_space,
            actions: &rollout.actions,
            advantages: &advantages,
            returns: &returns,
            value_unit,
        };

        let mut weights = self.weights;
        if self.adaptive.normalize_value_loss {
            let error = root_mean_square(&errors_from(&returns), *communicator);
            weights.value /= error.max(LEAST_VALUE_ERROR);
        }
        if self.adaptive.entropy_floor > 0.0 {
            let floor = self.adaptive.entropy_floor * share_left.sqrt();
            let shortfall = floor - entropy_share(&rollout.action_space, &outputs, *communicator);
            weights.entropy += (BETA_PER_SHORTFALL * shortfall.max(0.0)) as f32;
        }

        let Loss { terms, gradient, .. } = loss(&outputs, &targets, weights, network.workers());
        let norm = self.step.descend(network, &gradient, rate, watch);
        let statistics = [&terms[..], &[norm, rollout.explained_variance(&returns)]].concat();
        Update { statistics, rate, experience: rollout.experience }
    }
}

/// The policy's mean entropy over the rows of all ranks, as a share of a uniform policy's.
fn entropy_share(space: &ActionSpace, outputs: &Outputs, communicator: Communicator) -> f64 {
    let uniform: f64 = space.factors().iter().map(|&choices| (choices as f64).ln()).sum();
    let entropies = outputs.rows().map(|it| f64::from(distribution::of(space, it).entropy()));
    let [sum, most] = communicator.totals([entropies.sum(), uniform * outputs.values.len() as f64]);
    sum / most
}

/// `scale (-A log pi(a|s) + value_weight ((R - V) / unit)^2 - beta H(pi))`. Its terms are those
/// three without their weights.
pub fn loss(
    outputs: &Outputs,
    targets: &Targets,
    weights: LossWeights,
    workers: &Workers,
) -> Loss<3> {
    let LossWeights { value, entropy: beta, scale } = weights;
    Loss::mean_on(workers, outputs, |row| {
        let (action, advantage) = (&targets.actions[row.index], targets.advantages[row.index]);
        let policy = distribution::of(targets.space, row.logits);
        let error = (targets.returns[row.index] - row.value) / targets.value_unit;
        let terms = [-advantage * policy.log_probability(action), error * error, policy.entropy()];

        policy.add_log_probability_gradient(action, -scale * advantage, row.logit_gradients);
        policy.add_entropy_gradient(-scale * beta, row.logit_gradients);
        *row.value_gradient = -2.0 * scale * value * error / targets.value_unit;
        (scale * (terms[0] + value * terms[1] - beta * terms[2]), terms)
    })
}
