//! Each algorithm's own settings, and the defaults that follow the algorithm and the environment.

use clap::{ArgAction::Set, Args, ValueEnum};
use serde::Serialize;
use serde_json::json;

use super::parse::{count, positive};
use super::{Experiment, Layer, to_layer};
use crate::env::EnvId;

const ATARI_KEYS: [&str; 9] = [
    "preprocessing",
    "min_starting_point",
    "max_starting_point",
    "life_loss_terminal",
    "auto_fire",
    "frame_limit",
    "frame_skip",
    "sticky_probability",
    "full_action_space",
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Algo {
    Paac,
    Ppo,
}

#[derive(Args, Clone, Debug, Serialize)]
#[command(next_help_heading = "PPO")]
pub struct PpoFlags {
    /// Passes over each rollout
    #[arg(long, value_name = "N", default_value = "4", value_parser = count::<usize>(1, 1000))]
    pub epochs: usize,

    /// Optimiser steps in each pass
    #[arg(long, value_name = "N", default_value = "4", value_parser = count::<usize>(1, 65_536))]
    pub minibatches: usize,

    /// How far from 1 the ratio of an action's new chance to its old one counts
    #[arg(long, value_name = "X", default_value = "0.1", value_parser = positive(100.0))]
    pub clip_ratio: f64,

    /// Let --clip-ratio fall to 0 at --steps
    #[arg(long, default_value = "false")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub anneal_clip_ratio: bool,

    /// Standardise the advantages of each minibatch
    #[arg(long, default_value = "true")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub normalize_advantages: bool,

    /// The divergence from the rollout's policy that --lr-schedule adaptive aims for
    #[arg(long, value_name = "X", default_value = "0.01", value_parser = positive(100.0))]
    pub target_kl: f64,
}

impl Experiment {
    /// The keys that this experiment has no use for, each with the flag that makes it so.
    pub(super) fn foreign_keys(&self) -> Vec<(String, &'static str)> {
        let owners = [(Algo::Ppo, to_layer(&self.ppo))];
        let others = owners.into_iter().filter(|(owner, _)| *owner != self.algo);
        let atari = ATARI_KEYS.iter().filter(|_| self.env.game().is_none());
        (others.flat_map(|(_, settings)| settings).map(|(key, _)| (key, "algo")))
            .chain(atari.map(|&key| (key.into(), "env")))
            .collect()
    }

    /// Where the defaults for this algorithm and kind of environment are not the flags' own.
    pub(super) fn defaults(&self) -> Layer {
        let mut defaults = to_layer(&match self.algo {
            Algo::Paac => json!({}),
            Algo::Ppo => json!({
                "environments": 8, "t_max": 128, "gae_lambda": 0.95, "value_weight": 0.5,
                "loss_scale": 1, "learning_rate": 2.5e-4, "clip": 0.5, "beta2": 0.999,
                "adam_epsilon": 1e-5, "log_step": 10, "save_step": 100,
            }),
        });
        if let EnvId::Control(task) = self.env {
            defaults.extend(to_layer(&json!({
                "steps": "1M", "target_score": task.solved_at, "environments": 16, "beta": 0.001,
                "gae_lambda": 0.95, "normalize_inputs": true, "normalize_values": true,
            })));
            defaults.extend(to_layer(&match self.algo {
                Algo::Paac => json!({"t_max": 16, "loss_scale": 1, "learning_rate": 1e-3}),
                Algo::Ppo => json!({"t_max": 64, "clip_ratio": 0.2, "learning_rate": 5e-4}),
            }));
        }
        defaults
    }
}
