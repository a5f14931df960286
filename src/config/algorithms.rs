//! The algorithms, and the settings that only some of them have.

use clap::{ArgAction::Set, Args, ValueEnum};
use serde::Serialize;

use super::parse::{count, number, positive};
use crate::algo::parts::exploration::Straying;

const MANY_STEPS: u64 = 10u64.pow(15);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Algo {
    #[value(aliases = Algo::NAMES_OF_PAAC)]
    Paac,
    Ppo,
    Q,
    Sarsa,
    Dqn,
    Pgq,
    Trpo,
    Es,
    Dvd,
    EsPpo,
    MaxPpo,
    AltPpo,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Bonus {
    None,
    Cts,
}

impl Algo {
    pub const NAMES_OF_PAAC: [&str; 2] = ["a2c", "a3c"];
    pub const ON_RANKS: [Self; 5] = [Self::Paac, Self::Ppo, Self::Q, Self::Sarsa, Self::Es];

    /// Its updates include whole games, so their steps and their time vary.
    pub fn has_population(self) -> bool {
        matches!(self, Self::Es | Self::Dvd | Self::EsPpo | Self::MaxPpo | Self::AltPpo)
    }
}

#[derive(Args, Clone, Debug, Serialize)]
#[command(
    next_help_heading = "PPO and its hybrids (trpo: the first two, for its value network, and the last)"
)]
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

    /// End an update's epochs once one diverges this far from the rollout's policy [default: none].
    /// It is instead what --lr-schedule adaptive aims for, and TRPO's limit [default: 0.01]
    #[arg(long, value_name = "X", value_parser = positive(100.0))]
    pub target_kl: Option<f64>,
}

#[derive(Args, Clone, Debug, Serialize)]
#[command(next_help_heading = "Action values (q, sarsa, dqn)")]
pub struct ValueFlags {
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

    /// How epsilon falls from 1; or softmax, over Q / --temperature
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "linear")]
    pub exploration: Straying,

    /// The steps in which epsilon falls
    #[arg(long, value_name = "STEPS", default_value = "250k", value_parser = count::<u64>(1, MANY_STEPS))]
    pub exploration_steps: u64,

    /// The first environment's last epsilon
    #[arg(long, value_name = "X", default_value = "0.01", value_parser = number(0.0, 1.0))]
    pub final_epsilon: f64,

    /// The last environment's is this many times that
    #[arg(long, value_name = "X", default_value = "1", value_parser = number(1.0, 1e6))]
    pub epsilon_spread: f64,

    /// Of softmax exploration
    #[arg(long, value_name = "X", default_value = "0.02", value_parser = number(1e-6, 1e6))]
    pub temperature: f64,

    /// The chance of a random action in evaluation, and in the games of es and dvd
    #[arg(long, value_name = "X", default_value = "0.01", value_parser = number(0.0, 1.0))]
    pub eval_epsilon: f64,
}

#[derive(Args, Clone, Debug, Serialize)]
#[command(next_help_heading = "Replay (dqn; pgq: the first four)")]
pub struct ReplayFlags {
    /// Transitions kept; a million screens take 7 GB
    #[arg(long, value_name = "N", default_value = "1M", value_parser = count::<usize>(1, 1_000_000_000))]
    pub replay_size: usize,

    /// Transitions kept before any is learned from
    #[arg(long, value_name = "N", default_value = "20k", value_parser = count::<usize>(0, 1_000_000_000))]
    pub learn_after: usize,

    /// Transitions in each optimiser step
    #[arg(long, value_name = "N", default_value = "32", value_parser = count::<usize>(1, 65_536))]
    pub batch_size: usize,

    /// For each such optimiser step: dqn's environment steps, or pgq's updates
    #[arg(long, value_name = "N", default_value = "4", value_parser = count::<u64>(1, 1_000_000))]
    pub learn_every: u64,

    /// Rewards in a target
    #[arg(long, value_name = "STEPS", default_value = "1", value_parser = count::<usize>(1, 1000))]
    pub n_step: usize,

    /// The learning network picks the next action, and the target network values it
    #[arg(long, default_value = "false")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub double: bool,

    /// The share of the game's own return in a target, such as 0.1
    #[arg(long, value_name = "X", default_value = "0", value_parser = number(0.0, 1.0))]
    pub mixed_target: f64,

    /// More than one are tied to a centre by elastic averaging
    #[arg(long, value_name = "N", default_value = "1", value_parser = count::<usize>(1, 64))]
    pub learners: usize,

    /// The share of the way that a learner and the centre each move to the other
    #[arg(long, value_name = "X", default_value = "0.1", value_parser = positive(0.5))]
    pub elastic_alpha: f64,

    /// A learner's optimiser steps between those moves
    #[arg(long, value_name = "N", default_value = "10", value_parser = count::<u64>(1, 1_000_000))]
    pub elastic_every: u64,
}

#[derive(Args, Clone, Debug, Serialize)]
#[command(next_help_heading = "TRPO")]
pub struct TrpoFlags {
    /// Most steps of conjugate gradient
    #[arg(long, value_name = "N", default_value = "10", value_parser = count::<usize>(1, 1000))]
    pub cg_steps: usize,

    /// Added to the Fisher matrix's diagonal
    #[arg(long, value_name = "X", default_value = "0.001", value_parser = positive(1e6))]
    pub cg_damping: f64,

    /// Steps of a rollout from which that matrix is estimated
    #[arg(long, value_name = "N", default_value = "128", value_parser = count::<usize>(1, 65_536))]
    pub cg_samples: usize,
}

#[derive(Args, Clone, Debug, Serialize)]
#[command(next_help_heading = "Populations (es, dvd and the hybrids)")]
pub struct PopulationFlags {
    /// The standard deviation of a perturbation
    #[arg(long, value_name = "X", default_value = "0.02", value_parser = number(1e-9, 100.0))]
    pub sigma: f64,

    /// es-ppo's and max-ppo's members, alt-ppo's mirrored pairs, or dvd's agents. Each agent of es
    /// and dvd has -e members
    #[arg(long, value_name = "N", default_value = "5", value_parser = count::<usize>(2, 64))]
    pub population: usize,

    /// es-ppo, max-ppo: PPO's updates for each member
    #[arg(long, value_name = "N", default_value = "1", value_parser = count::<u64>(1, 1000))]
    pub member_updates: u64,

    /// es-ppo, max-ppo: games that each member is scored over
    #[arg(long, value_name = "N", default_value = "1", value_parser = count::<usize>(1, 1000))]
    pub member_games: usize,

    /// alt-ppo: PPO's updates for each step of ES
    #[arg(long, value_name = "N", default_value = "5", value_parser = count::<u64>(1, 1_000_000))]
    pub es_every: u64,
}
