//! The target network of `q`, `sarsa` and `dqn`, and the settings that they share.

use std::ops::Range;

use anyhow::Result;
use clap::Args;
use paac_nn::{Arrays, Network};
use serde::{Deserialize, Serialize};

use super::exploration::ExplorationSettings;
use super::q_loss::HeadSettings;
use crate::settings::Declare;
use crate::settings::parse::{MANY_STEPS, count, positive};

const SAVED: &str = "target";

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Action values")]
pub struct ActionValueSettings {
    #[command(flatten)]
    #[serde(flatten)]
    pub heads: HeadSettings,

    /// Errors up to this size count by their square, and larger ones in proportion
    #[arg(long, value_name = "X", default_value = "1", range = positive(1e30))]
    #[arg(needs("hl_gauss", |it| it == false))]
    pub huber_delta: f64,

    /// Steps between copies to the target network
    #[arg(long, value_name = "STEPS", default_value = "10k", range = count::<u64>(1, MANY_STEPS))]
    #[arg(needs("learners", |it| it == 1), needs("polyak", |it| it.is_null()))]
    pub target_every: u64,

    /// Instead, move the target network this share of the way after each optimiser step
    #[arg(long, value_name = "X", range = positive(1.0), needs("learners", |it| it == 1))]
    #[arg(unset_by = "none", replaced_by = "target_every")]
    pub polyak: Option<f64>,

    #[command(flatten)]
    #[serde(flatten)]
    pub exploration: ExplorationSettings,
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

    /// Follows the online network, after the optimiser step that was due in these environment `steps`.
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
