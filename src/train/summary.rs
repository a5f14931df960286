//! How a start of a run ended.

use serde::Serialize;

use crate::checkpoint::{Progress, RecentScore};
use crate::config::Config;
use crate::hardware::Hardware;
use crate::phases::{Phase, Stopwatch};
use paac_atari::Emulator;
use paac_nn::Backend;

/// The output of `--json`.
#[derive(Serialize)]
pub struct Summary {
    pub steps: u64,
    /// The time of this start's loop, without the set-up.
    pub steps_per_s: f64,
    #[serde(flatten)]
    pub recent: Box<RecentScore>,
    pub updates: u64,
    pub games: u64,
    pub seconds: f64,
    pub device: String,
    pub backend: Backend,
    pub precision: &'static str,
    pub emulator: Option<Emulator>,
    pub environments_per_rank: Vec<usize>,
    pub seconds_by_phase: serde_json::Map<String, serde_json::Value>,
    /// The signal that stopped the run early.
    #[serde(skip)]
    pub signal: Option<u8>,
}

impl Summary {
    pub fn new(
        config: &Config,
        progress: &Progress,
        first_step: u64,
        stopwatch: &Stopwatch,
        hardware: &Hardware,
    ) -> Self {
        let phases = Phase::NAMES.iter().zip(stopwatch.seconds_by_phase());
        let new_steps = progress.steps - first_step;
        Self {
            steps: progress.steps,
            steps_per_s: if new_steps == 0 { 0.0 } else { new_steps as f64 / stopwatch.seconds() },
            recent: RecentScore::of(progress, config.experiment.env).into(),
            updates: progress.updates,
            games: progress.games,
            seconds: progress.seconds,
            device: hardware.device.clone(),
            backend: hardware.backend,
            precision: hardware.precision,
            emulator: hardware.emulator,
            environments_per_rank: hardware.environments_per_rank.clone(),
            seconds_by_phase: phases
                .map(|(name, seconds)| (name.to_string(), seconds.into()))
                .collect(),
            signal: None,
        }
    }

    pub fn exit_status(&self) -> u8 {
        self.signal.map_or(0, |signal| 128 + signal)
    }
}
