//! A run's settings, from what a user wrote and from what a run stored. [`Config`] holds them all.
//!
//! From the bottom up, a new run has each field's neutral value, the tuned defaults or a recipe from
//! `configs/`, and what is [`Given`]. A stored run goes on by the rule of [`Origin::resume`].

mod env_record;
mod flags;
mod given;
mod interval;
mod json;
mod migrations;
mod origin;
pub mod other_names;
mod recipes;
mod resolve;
pub mod smoke_test;
mod typed;
mod uses;

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use indicatif::{FormattedDuration, HumanCount};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use crate::algo::{NAMES_OF_PAAC, OptimizerKind, Schedule, Shared};
pub use crate::settings::{SettingsMap, parse, to_map};
pub use env_record::{RECORD_KEY, with_record};
pub use flags::all_keys;
pub use given::Given;
pub use interval::Interval;
pub use json::*;
pub use origin::{Origin, Refusal};
use parse::{MANY_STEPS, count, number};
pub use recipes::described as recipes;
pub use typed::Typed;
pub use uses::IdleKey;

use crate::algo::{AnySettings, Pace};
use crate::phases::Clock;
use crate::settings::{ATARI, BUILT_IN, Declare};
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

/// The learning settings, which only `--resume` can change within a run. It dereferences to the shared ones.
#[derive(Clone, Debug, Serialize)]
pub struct Experiment {
    #[serde(flatten)]
    pub shared: Shared,
    #[serde(flatten)]
    pub algorithm: AnySettings,
}

impl Deref for Experiment {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl DerefMut for Experiment {
    fn deref_mut(&mut self) -> &mut Shared {
        &mut self.shared
    }
}

/// How long a run goes on, and where it writes.
#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Run")]
pub struct RunSettings {
    /// Environment steps in all, rounded up to whole updates (2M, 1.15e8, 2_000_000)
    #[arg(short = 'n', long, visible_alias = "n-max", value_name = "N", default_value = "10M")]
    #[arg(range = count::<u64>(1, MANY_STEPS))]
    #[arg(follows("time", |all, _| all["time"].is_number() && all["steps"] == MANY_STEPS))]
    #[arg(follows("cpu_time", |all, _| all["cpu_time"].is_number() && all["steps"] == MANY_STEPS))]
    pub steps: u64,

    /// Time to train in all (45s, 10m, 1.5h), which schedules then follow; it lifts the default of --steps
    #[arg(long, value_name = "TIME", value_parser = parse::seconds, unset_by = "none")]
    #[arg(yields_to("cpu_time", |_, theirs| theirs.is_number()))]
    pub time: Option<f64>,

    /// In place of --time, processor time to train in all, on one thread; other programs take none of it
    #[arg(long, value_name = "TIME", value_parser = parse::seconds, unset_by = "none")]
    #[arg(yields_to("time", |_, theirs| theirs.is_number()))]
    pub cpu_time: Option<f64>,

    /// Stop sooner, once the last 100 episodes average this
    #[arg(long, value_name = "X", range = number(-1e12, 1e12), unset_by = "none")]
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
    #[arg(long, value_name = "NAME", value_parser = parse::folder_name, unset_by = "")]
    pub experiment_name: Option<String>,

    /// What plots and reports call this run's setting [default: from the runs' names]
    #[arg(long, value_name = "TEXT", unset_by = "")]
    pub label: Option<String>,

    /// Updates between log rows
    #[arg(short, long, value_name = "UPDATES", default_value = "100")]
    #[arg(range = count::<u64>(1, MANY_STEPS), replaced_by = "log_every")]
    #[arg(idle_if(|all| all["log_every"].is_u64(), "--log-every none"))]
    pub log_step: u64,

    /// Steps between log rows, in place of --log-step
    #[arg(long, value_name = "STEPS", range = count::<u64>(1, MANY_STEPS), unset_by = "none")]
    #[arg(replaced_by = "log_step")]
    pub log_every: Option<u64>,

    /// Updates between checkpoints
    #[arg(short, long, value_name = "UPDATES", default_value = "1000")]
    #[arg(range = count::<u64>(1, MANY_STEPS), replaced_by = "save_every")]
    #[arg(idle_if(|all| all["save_every"].is_u64(), "--save-every none"))]
    pub save_step: u64,

    /// Steps between checkpoints, in place of --save-step
    #[arg(long, value_name = "STEPS", range = count::<u64>(1, MANY_STEPS), unset_by = "none")]
    #[arg(replaced_by = "save_step")]
    pub save_every: Option<u64>,

    /// Updates between numbered checkpoints, which stay in the run's folder [default: none]
    #[arg(long, value_name = "UPDATES", range = count::<u64>(1, MANY_STEPS), unset_by = "none")]
    #[arg(replaced_by = "keep_every")]
    #[arg(idle_if(|all| all["keep_every"].is_u64(), "--keep-every none"))]
    pub keep_step: Option<u64>,

    /// Steps between numbered checkpoints, in place of --keep-step
    #[arg(long, value_name = "STEPS", range = count::<u64>(1, MANY_STEPS), unset_by = "none")]
    #[arg(replaced_by = "keep_step")]
    pub keep_every: Option<u64>,

    /// Updates between evaluations, which do not change what is learned [default: none]
    #[arg(long, value_name = "UPDATES", range = count::<u64>(1, MANY_STEPS), unset_by = "none")]
    #[arg(replaced_by = "eval_every")]
    #[arg(idle_if(|all| all["eval_every"].is_u64(), "--eval-every none"))]
    pub eval_step: Option<u64>,

    /// Steps between evaluations, in place of --eval-step
    #[arg(long, value_name = "STEPS", range = count::<u64>(1, MANY_STEPS), unset_by = "none")]
    #[arg(replaced_by = "eval_step")]
    pub eval_every: Option<u64>,

    /// Episodes in each of those evaluations
    #[arg(long, value_name = "N", default_value = "10", range = count::<usize>(1, 1_000_000))]
    #[arg(idle_if(|all| all["eval_step"].is_null() && all["eval_every"].is_null(), "--eval-step"))]
    pub eval_episodes: usize,

    /// Emulate half of the environments while the network runs on the others [default: on a GPU, from 128 environments]
    #[arg(long, switch = None, help_heading = "Machine")]
    #[arg(needs("algo", |it| it != "es" && it != "dvd"), only_on = BUILT_IN)]
    pub pipeline: Option<bool>,
}

/// What does the work.
#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Machine")]
pub struct Machine {
    /// Threads, at most one a core; results do not depend on it [default: the cores]
    #[arg(short, long, visible_alias = "n_w", value_name = "N", range = count::<usize>(1, 1024))]
    pub workers: Option<usize>,

    /// Where the network runs: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto", yields_to("backend", conflict))]
    #[arg(yields_to("precision", conflict))]
    #[serde(deserialize_with = "parse::from_text")]
    pub device: DeviceChoice,

    /// What runs the network: paac's own CPU kernels, or libtorch [default: native on a CPU]
    #[arg(long, value_name = "KIND", ignore_case = true, yields_to("device", conflict))]
    #[arg(yields_to("precision", conflict))]
    pub backend: Option<Backend>,

    /// The torso's arithmetic. For a convolutional network, auto is int16 on a CPU with AVX2 or
    /// AVX-512, and under --backend torch bf16 on a CPU that has it (on others bf16 is
    /// very slow). It is TF32 on a GPU, and f32 everywhere else
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "auto")]
    #[arg(yields_to("device", conflict), yields_to("backend", conflict))]
    pub precision: Precision,

    /// What plays Atari games [default: native]
    #[arg(long, value_name = "KIND", ignore_case = true)]
    #[arg(idle_if(|all| all["env"] != ATARI, "an Atari game"))]
    pub emulator: Option<Emulator>,

    /// Folder of ROMs [default: the data folder]
    #[arg(long, value_name = "DIR", value_parser = parse::path)]
    #[arg(idle_if(|all| all["env"] != ATARI, "an Atari game"))]
    pub rom_dir: Option<PathBuf>,
}

/// Whether one value of the machine's settings is only the native back end's, and the other libtorch's.
fn conflict(first: &Value, second: &Value) -> bool {
    let is_native = |it: &Value| it == "native" || it == "int16";
    let is_torch = |it: &Value| it == "torch" || it == "bf16" || plain(it).starts_with("cuda");
    is_native(first) && is_torch(second) || is_torch(first) && is_native(second)
}

impl Config {
    /// Where a run that has had `steps_done` ends, in whole updates if they are all alike.
    pub fn last_step(&self, steps_done: u64) -> u64 {
        let (left, experiment) = (self.run.steps.saturating_sub(steps_done), &self.experiment);
        let unit =
            if experiment.algorithm.has_population() { 1 } else { experiment.steps_per_update() };
        steps_done + left.next_multiple_of(unit)
    }

    /// The pace of the update that follows `updates_done`, which had `steps_done` in all.
    pub fn pace(&self, updates_done: u64, steps_done: u64) -> Pace {
        self.pace_after(updates_done, steps_done, 0.0)
    }

    /// The pace in a run that has trained for `seconds`, which its nearer limit sets.
    pub fn pace_after(&self, updates_done: u64, steps_done: u64, seconds: f64) -> Pace {
        let of_time = self.run.time_limit().map_or(0.0, |time| (seconds / time).min(1.0));
        let share_left = 1.0 - of_time.max(steps_done as f64 / self.last_step(steps_done) as f64);
        let factor = if self.experiment.lr_schedule == Schedule::Linear { share_left } else { 1.0 };
        Pace { updates_done, steps_done, share_left, rate: self.experiment.learning_rate * factor }
    }
}

impl RunSettings {
    /// The settings that schedules follow.
    pub const LIMIT_KEYS: [&str; 3] = ["steps", "time", "cpu_time"];

    /// The limit of seconds on the run's [`Self::clock`].
    pub fn time_limit(&self) -> Option<f64> {
        self.time.or(self.cpu_time)
    }

    pub fn clock(&self) -> Clock {
        if self.cpu_time.is_some() { Clock::Processor } else { Clock::Wall }
    }

    /// The flag that limits the seconds on the run's clock.
    pub fn time_flag(&self) -> &'static str {
        if self.cpu_time.is_some() { "--cpu-time" } else { "--time" }
    }

    /// The limit of steps, unless only the time limits the run.
    pub fn step_limit(&self) -> Option<u64> {
        Some(self.steps).filter(|&steps| self.time_limit().is_none() || steps < MANY_STEPS)
    }

    /// How far a run has come towards the nearer of its limits, from 0 to 1.
    pub fn share_done(&self, steps: u64, seconds: f64) -> f64 {
        let of_time = self.time_limit().map_or(0.0, |time| seconds / time);
        of_time.max(steps as f64 / self.steps as f64).min(1.0)
    }

    pub fn is_out_of_time(&self, seconds: f64) -> bool {
        self.time_limit().is_some_and(|time| seconds >= time)
    }

    /// The run's limits in words, such as `10,000,000 steps` or `00:10:00`.
    pub fn length(&self) -> String {
        let steps = self.step_limit().map(|steps| format!("{} steps", HumanCount(steps)));
        let kind = if self.cpu_time.is_some() { " of processor time" } else { "" };
        let time =
            self.time_limit().map(|it| FormattedDuration(Duration::from_secs_f64(it.ceil())));
        let time = time.map(|time| format!("{time}{kind}"));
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
mod recipe_tests;
#[cfg(test)]
mod tests;
