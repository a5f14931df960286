//! Every setting of a run, declared once. A field is a flag, a JSON key, a default and a range.

mod json;
pub mod parse;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{ArgAction::Set, Args, ValueEnum};
use serde::Serialize;

pub use json::*;
use parse::{count, decay, number, positive};

use crate::algo::paac;
use crate::env::{EnvId, Observe, Rules, StartDelay};
use crate::net::{Arch, Backend, Compute, DeviceChoice, ModelSpec, Precision, Rule, WeightInit};

const DEFAULT_START_DELAY: (u32, u32) = (1, 30);

#[derive(Args, Clone, Debug, Serialize)]
pub struct Config {
    #[command(flatten)]
    #[serde(flatten)]
    pub experiment: Experiment,

    #[command(flatten)]
    #[serde(flatten)]
    pub run: Run,

    #[command(flatten)]
    #[serde(flatten)]
    pub machine: Machine,
}

/// What is learned, and how. Only `--resume` lets any of this change within a run.
#[derive(Args, Clone, Debug, Serialize)]
pub struct Experiment {
    /// A Gym id (BreakoutDeterministic-v4, ALE/Pong-v5) or a game (Pong, air_raid)
    #[arg(long, value_name = "ID", default_value = "Pong-v0", help_heading = "Game")]
    pub env: EnvId,

    /// Fewest no-op steps at a game's start [default: 1 to 30 frames]
    #[arg(long, value_name = "STEPS", help_heading = "Game")]
    #[arg(value_parser = count::<u32>(0, 10_000))]
    pub min_starting_point: Option<u32>,

    /// Most no-op steps at a game's start
    #[arg(long, value_name = "STEPS", help_heading = "Game")]
    #[arg(value_parser = count::<u32>(0, 10_000))]
    pub max_starting_point: Option<u32>,

    /// Learn as if losing a life ended the game; scores are still whole games
    #[arg(long, default_value = "true", help_heading = "Game")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub life_loss_terminal: bool,

    /// Press FIRE after each start and lost life
    #[arg(long, default_value = "false", help_heading = "Game")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub auto_fire: bool,

    /// Frames after which a game is cut short
    #[arg(long, value_name = "FRAMES", default_value = "108000", help_heading = "Game")]
    #[arg(value_parser = count::<u32>(10, 1_000_000_000))]
    pub frame_limit: u32,

    /// Seed of the weights, the games and the actions
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Learning")]
    #[arg(value_parser = count::<u64>(0, u64::MAX))]
    pub seed: u64,

    /// The network [default: nature, or mlp for a RAM id]
    #[arg(long, ignore_case = true, help_heading = "Learning")]
    pub arch: Option<Arch>,

    /// How the first weights are drawn
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "orthogonal")]
    #[arg(help_heading = "Learning")]
    pub weight_init: WeightInit,

    /// Games played side by side
    #[arg(short, long, visible_alias = "n_e", value_name = "N", default_value = "32")]
    #[arg(value_parser = count::<usize>(1, 65_536), help_heading = "Learning")]
    pub environments: usize,

    /// Steps of each environment between updates
    #[arg(short, long, value_name = "STEPS", default_value = "5", help_heading = "Learning")]
    #[arg(value_parser = count::<usize>(1, 65_536))]
    pub t_max: usize,

    /// Discount
    #[arg(short, long, value_name = "X", default_value = "0.99", help_heading = "Learning")]
    #[arg(value_parser = number(0.0, 1.0))]
    pub gamma: f64,

    /// Weight of the entropy bonus
    #[arg(short, long, value_name = "X", default_value = "0.01", help_heading = "Learning")]
    #[arg(value_parser = number(0.0, 100.0))]
    pub beta: f64,

    /// Weight of the squared value error
    #[arg(long, value_name = "X", default_value = "0.25", help_heading = "Learning")]
    #[arg(value_parser = number(0.0, 100.0))]
    pub value_weight: f64,

    /// Factor on the mean loss [default: t-max, which sums the loss over time]
    #[arg(long, value_name = "X", value_parser = positive(1e6), help_heading = "Learning")]
    pub loss_scale: Option<f64>,

    /// The update rule; rmsprop is PyTorch's form and rmsprop-tf TensorFlow's
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "adam")]
    #[arg(help_heading = "Optimiser")]
    pub optimizer: Optimizer,

    /// Learning rate at the start
    #[arg(long, visible_alias = "lr", value_name = "X", default_value = "0.0007")]
    #[arg(value_parser = number(0.0, 100.0), help_heading = "Optimiser")]
    pub learning_rate: f64,

    /// How the rate changes; linear reaches 0 at --steps
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "linear")]
    #[arg(help_heading = "Optimiser")]
    pub lr_schedule: Schedule,

    /// Largest norm of the gradient
    #[arg(short = 'C', long, value_name = "X", default_value = "1", help_heading = "Optimiser")]
    #[arg(value_parser = positive(1e30))]
    pub clip: f64,

    /// Adam's decay of the mean gradient
    #[arg(long, value_name = "X", default_value = "0.9", help_heading = "Optimiser")]
    #[arg(value_parser = decay)]
    pub beta1: f64,

    /// Adam's decay of the mean square
    #[arg(long, value_name = "X", default_value = "0.99", help_heading = "Optimiser")]
    #[arg(value_parser = decay)]
    pub beta2: f64,

    /// Adam's epsilon
    #[arg(long, value_name = "X", default_value = "0.00005", help_heading = "Optimiser")]
    #[arg(value_parser = number(1e-30, 100.0))]
    pub adam_epsilon: f64,

    /// RMSProp's decay of the mean square
    #[arg(long, value_name = "X", default_value = "0.99", help_heading = "Optimiser")]
    #[arg(value_parser = decay)]
    pub alpha: f64,

    /// RMSProp's epsilon
    #[arg(long, value_name = "X", default_value = "0.00005", help_heading = "Optimiser")]
    #[arg(value_parser = number(1e-30, 100.0))]
    pub rmsprop_epsilon: f64,
}

/// How long a run goes on, and where it writes.
#[derive(Args, Clone, Debug, Serialize)]
#[command(next_help_heading = "Run")]
pub struct Run {
    /// Environment steps in all, rounded up to whole updates (2M, 1.15e8, 2_000_000)
    #[arg(short = 'n', long, visible_alias = "n-max", value_name = "N", default_value = "10M")]
    #[arg(value_parser = count::<u64>(1, 10u64.pow(15)))]
    pub steps: u64,

    /// The file to save to and resume from
    #[arg(
        short = 'f',
        long,
        visible_alias = "filename",
        value_name = "FILE",
        default_value = "paac.ot"
    )]
    #[arg(value_parser = parse::file)]
    pub checkpoint: PathBuf,

    /// Logs go to runs/NAME [default: the checkpoint's stem]
    #[arg(long, value_name = "NAME", value_parser = parse::folder_name)]
    pub experiment_name: Option<String>,

    /// Updates between log rows
    #[arg(short, long, value_name = "UPDATES", default_value = "100")]
    #[arg(value_parser = count::<u64>(1, 10u64.pow(15)))]
    pub log_step: u64,

    /// Updates between checkpoints
    #[arg(short, long, value_name = "UPDATES", default_value = "1000")]
    #[arg(value_parser = count::<u64>(1, 10u64.pow(15)))]
    pub save_step: u64,

    /// Updates between numbered checkpoints, which stay in the run's folder [default: none]
    #[arg(long, value_name = "UPDATES", value_parser = count::<u64>(1, 10u64.pow(15)))]
    pub keep_step: Option<u64>,
}

/// What does the work.
#[derive(Args, Clone, Debug, Serialize)]
#[command(next_help_heading = "Machine")]
pub struct Machine {
    /// Threads; results do not depend on it [default: the cores]
    #[arg(short, long, visible_alias = "n_w", value_name = "N")]
    #[arg(value_parser = count::<usize>(1, 1024))]
    pub workers: Option<usize>,

    /// Where the network runs: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: DeviceChoice,

    /// What runs the network: paac's own CPU kernels, or libtorch [default: native on a CPU]
    #[arg(long, value_name = "KIND", ignore_case = true)]
    pub backend: Option<Backend>,

    /// Of the torso. auto is f32 on the native back end; on torch it is bf16 on a CPU that has it
    /// (on others bf16 is very slow), and TF32 convolutions on a GPU
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "auto")]
    pub precision: Precision,

    /// Folder of ROMs [default: the data folder]
    #[arg(long, value_name = "DIR", value_parser = parse::path)]
    pub rom_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Optimizer {
    Adam,
    Rmsprop,
    RmspropTf,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    Constant,
    Linear,
}

impl Config {
    /// Where a run that has had `steps_done` ends, in whole updates.
    pub fn last_step(&self, steps_done: u64) -> u64 {
        let left = self.run.steps.saturating_sub(steps_done);
        steps_done + left.next_multiple_of(self.experiment.steps_per_update())
    }

    /// The rate for the update that follows `steps_done`.
    pub fn learning_rate(&self, steps_done: u64) -> f64 {
        let left = match self.experiment.lr_schedule {
            Schedule::Constant => 1.0,
            Schedule::Linear => 1.0 - steps_done as f64 / self.last_step(steps_done) as f64,
        };
        self.experiment.learning_rate * left
    }
}

impl Experiment {
    /// Fills in the defaults that depend on other settings, and checks the settings together.
    fn resolve(&mut self) -> Result<()> {
        let (arch, on_ram) = (self.arch(), self.env.observe == Observe::Ram);
        ensure!(
            !on_ram || arch == Arch::Mlp,
            "{} observes RAM, not the screen; use --arch mlp",
            self.env
        );
        ensure!(
            on_ram || arch != Arch::Mlp,
            "--arch mlp is for RAM ids; use --arch nature or nips with {}",
            self.env
        );
        (self.arch, self.loss_scale) = (Some(arch), Some(self.paac().loss_scale));
        if let StartDelay::Steps(steps) = self.start_delay() {
            let (least, most) = steps.into_inner();
            ensure!(
                least <= most,
                "--min-starting-point {least} is above --max-starting-point {most}; swap them"
            );
            (self.min_starting_point, self.max_starting_point) = (Some(least), Some(most));
        }
        Ok(())
    }

    pub fn steps_per_update(&self) -> u64 {
        self.environments as u64 * self.t_max as u64
    }

    pub fn arch(&self) -> Arch {
        self.arch.unwrap_or(if self.env.observe == Observe::Ram { Arch::Mlp } else { Arch::Nature })
    }

    fn start_delay(&self) -> StartDelay {
        let (low, high) = DEFAULT_START_DELAY;
        match (self.min_starting_point, self.max_starting_point) {
            (None, None) => StartDelay::Frames(low..=high),
            (Some(least), most) => StartDelay::Steps(least..=most.unwrap_or(high.max(least))),
            (None, Some(most)) => StartDelay::Steps(low.min(most)..=most),
        }
    }

    pub fn rules(&self) -> Rules {
        Rules {
            observe: self.env.observe,
            frames_per_step: self.env.frames_per_step(),
            sticky_probability: self.env.sticky_probability(),
            start_delay: self.start_delay(),
            auto_fire: self.auto_fire,
            frame_limit: self.frame_limit,
        }
    }

    pub fn model(&self) -> ModelSpec {
        let rule = match self.optimizer {
            Optimizer::Adam => {
                Rule::Adam { beta1: self.beta1, beta2: self.beta2, epsilon: self.adam_epsilon }
            }
            Optimizer::Rmsprop => {
                Rule::RmsProp { alpha: self.alpha, epsilon: self.rmsprop_epsilon }
            }
            Optimizer::RmspropTf => {
                Rule::RmsPropTf { alpha: self.alpha, epsilon: self.rmsprop_epsilon }
            }
        };
        ModelSpec {
            arch: self.arch(),
            input: self.env.observe.shape(),
            actions: self.env.game.actions,
            rule,
        }
    }

    pub fn paac(&self) -> paac::Settings {
        paac::Settings {
            t_max: self.t_max,
            gamma: self.gamma as f32,
            beta: self.beta,
            value_weight: self.value_weight,
            loss_scale: self.loss_scale.unwrap_or(self.t_max as f64),
            clip: self.clip,
            life_loss_terminal: self.life_loss_terminal,
        }
    }
}

impl Run {
    /// `runs/NAME`.
    pub fn folder(&self) -> PathBuf {
        let stem = || self.checkpoint.file_stem().unwrap_or_default().display().to_string();
        Path::new("runs").join(self.experiment_name.clone().unwrap_or_else(stem))
    }
}

impl Machine {
    pub fn compute(&self, arch: Arch) -> Result<Compute> {
        Compute::choose(self.device, self.backend, self.precision, arch)
    }

    pub fn workers(&self) -> usize {
        self.workers.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }
}

#[cfg(test)]
mod tests;
