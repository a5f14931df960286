//! An example of an algorithm: REINFORCE on rollouts, with a penalty on the size of the logits.

use anyhow::Result;
use clap::Args;
use paac_env::{ActionSpace, EnvAction};
use paac_nn::{Outputs, Pass, Readout};
use serde::{Deserialize, Serialize};

use super::parts::actor::RolloutSettings;
use super::parts::distribution;
use super::parts::loss::{GradientStep, Loss};
use super::parts::returns::standard_scores;
use super::{Actor, Algorithm, AlgorithmSettings, Pace, Setup, Update};
use crate::phases::Stopwatch;
use crate::settings::Declare;
use crate::settings::parse::number;

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    #[command(flatten)]
    #[serde(flatten)]
    rollouts: RolloutSettings,

    /// Weight of the squared logits
    #[arg(long, value_name = "X", default_value = "0", range = number(0.0, 100.0))]
    logit_penalty: f64,
}

impl AlgorithmSettings for Settings {
    fn build(&self, Setup { shared, actor, .. }: Setup) -> Box<dyn Algorithm> {
        let step = GradientStep::new(shared.clip, actor.communicator);
        Box::new(Reinforce { penalty: self.logit_penalty as f32, step })
    }

    fn rollouts(&self) -> Option<&RolloutSettings> {
        Some(&self.rollouts)
    }

    fn readout(&self) -> Readout {
        Readout::Policy
    }
}

struct Reinforce {
    penalty: f32,
    step: GradientStep,
}

impl Algorithm for Reinforce {
    fn statistics(&self) -> &'static [&'static str] {
        &["policy_loss", "squared_logits"]
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let rollout = actor.play(pace.steps_done, Pass::Training, actor.sampler(), watch)?;
        let (outputs, returns) = (actor.network.recorded_outputs(), rollout.returns(1.0));
        let (space, actions) = (&rollout.action_space, &rollout.actions);
        let loss = loss(&outputs, space, actions, &standard_scores(&returns), self.penalty);
        self.step.descend(&mut actor.network, &loss.gradient, pace.rate, watch);
        Ok(Update {
            statistics: loss.terms.into(),
            rate: pace.rate,
            experience: rollout.experience,
        })
    }
}

/// `-R log pi(a|s) + penalty sum(logits^2)`.
pub fn loss(
    outputs: &Outputs,
    space: &ActionSpace,
    actions: &[EnvAction],
    returns: &[f32],
    penalty: f32,
) -> Loss<2> {
    Loss::mean(outputs, |row| {
        let (action, weight) = (&actions[row.index], -returns[row.index]);
        let policy = distribution::of(space, row.logits);
        policy.add_log_probability_gradient(action, weight, row.logit_gradients);

        // A further term is its value, and its derivative in each output.
        let squares: f32 = row.logits.iter().map(|logit| logit * logit).sum();
        for (gradient, logit) in row.logit_gradients.iter_mut().zip(row.logits) {
            *gradient += penalty * 2.0 * logit;
        }
        let policy_loss = weight * policy.log_probability(action);
        (policy_loss + penalty * squares, [policy_loss, squares])
    })
}
