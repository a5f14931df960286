//! Every setting of a run, declared once. A field is a flag, a JSON key, a default and a range.
//! [`Config`] holds those that all runs share, and the chosen algorithm's own.
//!
//! What a user wrote is a [`Given`]. A run stores the [`Origin`] of its settings beside their values,
//! so that a later command can tell what was typed from what was only the default of its day.

mod env_record;
mod experiment;
mod flags;
mod given;
mod interval;
mod json;
mod origin;
pub mod other_names;
pub mod parse;
mod resolve;
pub mod smoke_test;
mod typed;
mod uses;
mod version_1;
mod version_2;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{ArgAction::Set, Args};
use indicatif::{FormattedDuration, HumanCount};
use serde::{Deserialize, Serialize};

pub use env_record::{RECORD_KEY, with_record};
pub use experiment::{Experiment, NAMES_OF_PAAC, OptimizerKind, Schedule, Shared};
pub use flags::all_keys;
pub use given::Given;
pub use interval::Interval;
pub use json::*;
pub use origin::{Origin, Refusal};
use parse::{MANY_STEPS, count, number};
pub use typed::Typed;

use crate::algo::Pace;
use paac_atari::Emulator;
use paac_nn::{Arch, Backend, Compute, DeviceChoice, Precision};

#[derive(Clone, Debug, Serialize)]
pub struct Config {
    #[serde(flatten)]
    pub experiment: Experiment,
    #[serde(flatten)]
    pub run: RunSettings,
    #[serde(flatten)]
    pub machine: Machine,
}

/// How long a run goes on, and where it writes.
#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Run")]
pub struct RunSettings {
    /// Environment steps in all, rounded up to whole updates (2M, 1.15e8, 2_000_000)
    #[arg(short = 'n', long, visible_alias = "n-max", value_name = "N", default_value = "10M")]
    #[arg(value_parser = count::<u64>(1, MANY_STEPS))]
    pub steps: u64,

    /// Time to train in all (45s, 10m, 1.5h), which schedules then follow; it lifts the default of --steps
    #[arg(long, value_name = "TIME", value_parser = parse::seconds)]
    pub time: Option<f64>,

    /// Stop sooner, once the last 100 episodes average this
    #[arg(long, value_name = "X", value_parser = number(-1e12, 1e12))]
    pub target_score: Option<f64>,

    /// The file to save to and resume from, or a run's folder to resume
    #[arg(
        short = 'f',
        long,
        visible_alias = "filename",
        value_name = "FILE",
        default_value = "paac.ot"
    )]
    #[arg(value_parser = parse::checkpoint)]
    pub checkpoint: PathBuf,

    /// Logs go to runs/NAME [default: the checkpoint's stem]
    #[arg(long, value_name = "NAME", value_parser = parse::folder_name)]
    pub experiment_name: Option<String>,

    /// What plots and reports call this run's setting [default: from the runs' names]
    #[arg(long, value_name = "TEXT")]
    pub label: Option<String>,

    /// Updates between log rows
    #[arg(short, long, value_name = "UPDATES", default_value = "100")]
    #[arg(value_parser = count::<u64>(1, MANY_STEPS))]
    pub log_step: u64,

    /// Steps between log rows, in place of --log-step
    #[arg(long, value_name = "STEPS", value_parser = count::<u64>(1, MANY_STEPS))]
    pub log_every: Option<u64>,

    /// Updates between checkpoints
    #[arg(short, long, value_name = "UPDATES", default_value = "1000")]
    #[arg(value_parser = count::<u64>(1, MANY_STEPS))]
    pub save_step: u64,

    /// Steps between checkpoints, in place of --save-step
    #[arg(long, value_name = "STEPS", value_parser = count::<u64>(1, MANY_STEPS))]
    pub save_every: Option<u64>,

    /// Updates between numbered checkpoints, which stay in the run's folder [default: none]
    #[arg(long, value_name = "UPDATES", value_parser = count::<u64>(1, MANY_STEPS))]
    pub keep_step: Option<u64>,

    /// Steps between numbered checkpoints, in place of --keep-step
    #[arg(long, value_name = "STEPS", value_parser = count::<u64>(1, MANY_STEPS))]
    pub keep_every: Option<u64>,

    /// Updates between evaluations, which do not change what is learned [default: none]
    #[arg(long, value_name = "UPDATES", value_parser = count::<u64>(1, MANY_STEPS))]
    pub eval_step: Option<u64>,

    /// Steps between evaluations, in place of --eval-step
    #[arg(long, value_name = "STEPS", value_parser = count::<u64>(1, MANY_STEPS))]
    pub eval_every: Option<u64>,

    /// Episodes in each of those evaluations
    #[arg(long, value_name = "N", default_value = "10")]
    #[arg(value_parser = count::<usize>(1, 1_000_000))]
    pub eval_episodes: usize,

    /// Emulate half of the environments while the network runs on the others [default: on a GPU, from 128 environments]
    #[arg(long, help_heading = "Machine")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub pipeline: Option<bool>,
}

/// What does the work.
#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Machine")]
pub struct Machine {
    /// Threads, at most one a core; results do not depend on it [default: the cores]
    #[arg(short, long, visible_alias = "n_w", value_name = "N")]
    #[arg(value_parser = count::<usize>(1, 1024))]
    pub workers: Option<usize>,

    /// Where the network runs: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    #[serde(deserialize_with = "parse::from_text")]
    pub device: DeviceChoice,

    /// What runs the network: paac's own CPU kernels, or libtorch [default: native on a CPU]
    #[arg(long, value_name = "KIND", ignore_case = true)]
    pub backend: Option<Backend>,

    /// The torso's arithmetic. For a convolutional network, auto is int16 on a CPU with AVX2 or
    /// AVX-512, and under --backend torch bf16 on a CPU that has it (on others bf16 is
    /// very slow). It is TF32 on a GPU, and f32 everywhere else
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "auto")]
    pub precision: Precision,

    /// What plays Atari games [default: native]
    #[arg(long, value_name = "KIND", ignore_case = true)]
    pub emulator: Option<Emulator>,

    /// Folder of ROMs [default: the data folder]
    #[arg(long, value_name = "DIR", value_parser = parse::path)]
    pub rom_dir: Option<PathBuf>,
}

impl Config {
    /// Under `--init-from`, these default to the donor's.
    pub const NETWORK_KEYS: [&str; 9] = [
        "arch",
        "channels",
        "hidden",
        "layer_norm",
        "lstm",
        "normalize_inputs",
        "normalize_values",
        "dueling",
        "hl_gauss",
    ];

    /// Where a run that has had `steps_done` ends, in whole updates if they are all alike.
    pub fn last_step(&self, steps_done: u64) -> u64 {
        let (left, experiment) = (self.run.steps.saturating_sub(steps_done), &self.experiment);
        let unit =
            if experiment.algorithm.has_population() { 1 } else { experiment.steps_per_update() };
        steps_done + left.next_multiple_of(unit)
    }

    /// For the update that follows `updates_done`, which had `steps_done` in all.
    pub fn pace(&self, updates_done: u64, steps_done: u64) -> Pace {
        self.pace_after(updates_done, steps_done, 0.0)
    }

    /// The same in a run that has trained for `seconds`. Its nearer limit sets the pace.
    pub fn pace_after(&self, updates_done: u64, steps_done: u64, seconds: f64) -> Pace {
        let of_time = self.run.time.map_or(0.0, |time| (seconds / time).min(1.0));
        let share_left = 1.0 - of_time.max(steps_done as f64 / self.last_step(steps_done) as f64);
        let factor = if self.experiment.lr_schedule == Schedule::Linear { share_left } else { 1.0 };
        Pace { updates_done, steps_done, share_left, rate: self.experiment.learning_rate * factor }
    }
}

impl RunSettings {
    /// The settings that schedules follow.
    pub const LIMIT_KEYS: [&str; 2] = ["steps", "time"];

    /// `None` if only the time limits the run.
    pub fn step_limit(&self) -> Option<u64> {
        Some(self.steps).filter(|&steps| self.time.is_none() || steps < MANY_STEPS)
    }

    /// How far a run has come towards the nearer of its limits, from 0 to 1.
    pub fn share_done(&self, steps: u64, seconds: f64) -> f64 {
        let of_time = self.time.map_or(0.0, |time| seconds / time);
        of_time.max(steps as f64 / self.steps as f64).min(1.0)
    }

    pub fn is_out_of_time(&self, seconds: f64) -> bool {
        self.time.is_some_and(|time| seconds >= time)
    }

    /// The run's limits in words, such as `10,000,000 steps` or `00:10:00`.
    pub fn length(&self) -> String {
        let steps = self.step_limit().map(|steps| format!("{} steps", HumanCount(steps)));
        let time =
            self.time.map(|it| FormattedDuration(Duration::from_secs_f64(it.ceil())).to_string());
        Vec::from_iter(steps.into_iter().chain(time)).join(" or ")
    }

    /// The name that a new run's folder gets.
    pub fn name(&self) -> String {
        let stem = || self.checkpoint.file_stem().unwrap_or_default().display().to_string();
        self.experiment_name.clone().unwrap_or_else(stem)
    }
}

/// What a network mostly runs on.
#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    Batches,
    SingleObservations,
}

impl Experiment {
    pub fn training_workload(&self) -> Workload {
        match self.algorithm.has_population() {
            true => Workload::SingleObservations,
            false => Workload::Batches,
        }
    }
}

impl Machine {
    /// The device, back end and precision for one of this machine's ranks.
    pub fn compute(&self, arch: Arch, work: Workload, local_rank: usize) -> Result<Compute> {
        let device = self.device_for(arch, work);
        Compute::choose_for_rank(device, self.backend, self.precision, arch, local_rank)
    }

    /// `--device auto` leaves on the CPU what is too small to pay for the trip to a GPU, unless
    /// libtorch was asked for, and what only the native back end can run.
    pub fn device_for(&self, arch: Arch, work: Workload) -> DeviceChoice {
        let suits_gpu = arch.is_convolutional() && work == Workload::Batches;
        let wants_torch = self.backend == Some(Backend::Torch) || self.precision == Precision::Bf16;
        let is_native = self.backend == Some(Backend::Native) || self.precision == Precision::Int16;
        match self.device {
            DeviceChoice::Auto if is_native || !suits_gpu && !wants_torch => DeviceChoice::Cpu,
            device => device,
        }
    }

    /// Threads beyond the cores would only take turns with the others, and slow them.
    pub fn workers(&self) -> usize {
        self.workers.unwrap_or(usize::MAX).min(paac_pool::cores())
    }
}

#[cfg(test)]
mod effect_tests;
#[cfg(test)]
mod tests;
