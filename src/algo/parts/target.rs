//! What the algorithms that learn action values share: a target network, and the Huber loss.

use std::ops::Range;

use anyhow::Result;
use clap::{ArgAction::Set, Args};
use paac_nn::{Arrays, Network, Outputs, Readout};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::exploration::ExplorationSettings;
use super::loss::Loss;
use crate::algo::{Unused, merged};
use crate::config::SettingsMap;
use crate::config::parse::{MANY_STEPS, count, positive};

/// The names of [`huber_loss`]'s terms, and then of the gradient's norm.
pub const STATISTICS: &[&str] = &["q_loss", "q_mean", "gradient_norm"];
const SAVED: &str = "target";

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Action values")]
pub struct ActionValueSettings {
    /// Q = V + A - mean A
    #[arg(long, default_value = "false")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub dueling: bool,

    /// Errors up to this size count by their square, and larger ones in proportion
    #[arg(long, value_name = "X", default_value = "1", value_parser = positive(1e30))]
    pub huber_delta: f64,

    /// Steps between copies to the target network
    #[arg(long, value_name = "STEPS", default_value = "10k", value_parser = count::<u64>(1, MANY_STEPS))]
    pub target_every: u64,

    /// Instead, move the target network this share of the way after each optimiser step
    #[arg(long, value_name = "X", value_parser = positive(1.0))]
    pub polyak: Option<f64>,

    #[command(flatten)]
    #[serde(flatten)]
    pub exploration: ExplorationSettings,
}

impl ActionValueSettings {
    pub fn defaults(is_task: bool) -> SettingsMap {
        let always = json!({"learning_rate": 2.5e-4, "clip": 10, "adam_epsilon": 1e-5});
        let on_tasks = json!({"learning_rate": 1e-3, "dueling": true, "huber_delta": 1000});
        merged(SettingsMap::new(), always, (is_task, on_tasks))
    }

    pub fn unused(&self) -> Vec<Unused> {
        let mut unused = Unused::where_true([("target_every", "polyak", self.polyak.is_some())]);
        unused.extend(self.exploration.unused());
        unused
    }

    pub fn readout(&self) -> Readout {
        if self.dueling { Readout::Dueling } else { Readout::Q }
    }
}

/// A lagging copy of the online network, whose values the targets end in.
pub struct TargetNetwork {
    pub network: Network,
    copy_every: u64,
    polyak: Option<f64>,
}

impl TargetNetwork {
    pub fn of(online: &Network, settings: &ActionValueSettings) -> Self {
        let ActionValueSettings { target_every, polyak, .. } = *settings;
        Self { network: online.play_only_copy(), copy_every: target_every, polyak }
    }

    /// After the optimiser step that was due in these environment `steps`.
    pub fn follow(&mut self, online: &Network, steps: Range<u64>) {
        let is_due = steps.start / self.copy_every != steps.end / self.copy_every;
        if let Some(share) = self.polyak.or(is_due.then_some(1.0)) {
            self.network.polyak_update(online, share);
        }
    }

    pub fn save(&self) -> Arrays {
        self.network.save().under(SAVED)
    }

    pub fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        self.network.restore(&arrays.within(SAVED))
    }
}

/// With `e = Q(s, a) - target`: `e^2 / 2` up to `|e| = delta`, and then `delta (|e| - delta / 2)`.
/// Its terms are that and `Q(s, a)`.
pub fn huber_loss(outputs: &Outputs, actions: &[usize], targets: &[f32], delta: f32) -> Loss<2> {
    Loss::mean(outputs, |row| {
        let action = actions[row.index];
        let error = row.logits[action] - targets[row.index];
        let clamped = error.clamp(-delta, delta);
        row.logit_gradients[action] = clamped;
        let loss = clamped * (error - clamped / 2.0);
        (loss, [loss, row.logits[action]])
    })
}
