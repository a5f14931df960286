//! The training loop: iterate, log, save, stop.

mod claim;
mod signals;

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tch::{Kind, Tensor};

use claim::Claim;
use signals::StopSignal;

use crate::algo::paac::Paac;
use crate::checkpoint::{self, Progress};
use crate::config::Config;
use crate::emulator::Rom;
use crate::env::{Atari, Batch};
use crate::net::{Arch, Backend, Compute, Model};
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose};
use crate::report::{self, Hardware, Meter, Metrics, RunLogs};
use crate::text;
use crate::workers::Workers;

const DIVERGED: &str =
    "training diverged, and the last checkpoint was left as it was (try a lower --lr)";

/// The output of `--json`.
#[derive(Serialize)]
pub struct Summary {
    pub steps: u64,
    /// Of this start's loop, without set-up.
    pub steps_per_s: f64,
    pub score_mean: Option<f64>,
    pub updates: u64,
    pub games: u64,
    pub seconds: f64,
    pub device: String,
    pub backend: Backend,
    pub precision: &'static str,
    pub seconds_by_phase: serde_json::Map<String, serde_json::Value>,
    /// The signal that stopped the run early.
    #[serde(skip)]
    pub signal: Option<u8>,
}

/// Trains, or goes on from the checkpoint. With `fresh`, an old checkpoint is set aside instead.
pub fn train(config: &Config, fresh: bool) -> Result<Summary> {
    let compute = config.machine.compute(config.experiment.arch())?;
    compute.fallback.into_iter().for_each(report::note);
    check_memory(config, compute)?;
    let rom = Rom::find(config.experiment.env.game, config.machine.rom_dir.as_deref())?;
    let mut claim = Claim::examine(config, fresh)?;
    let resumed = claim.resumed.take();
    let progress =
        resumed.as_ref().map(|checkpoint| checkpoint.progress.clone()).unwrap_or_default();
    let file = config.run.checkpoint.display();
    if progress.updates >= config.total_updates() {
        report::note(format_args!(
            "{file} has had its {} steps; a larger --steps trains it further",
            progress.steps
        ));
        return Ok(summary(&progress, 0, &Stopwatch::start(), compute, None));
    }

    let mut paac = learner(config, &rom, compute, progress.updates)?;
    if let Some(checkpoint) = resumed {
        let restored = paac.model.restore(&paac.model.training_state(), &checkpoint.tensors);
        restored.with_context(|| {
            format!("cannot resume from {file} (add --fresh to set it aside and start again)")
        })?;
        let rate = config.learning_rate(progress.updates) as f32;
        report::note(format_args!(
            "resuming {file} at step {}, with learning rate {rate}",
            progress.steps
        ));
    } else {
        paac.model.initialize(config.experiment.weight_init, config.experiment.seed);
    }

    let stop = StopSignal::listen()?;
    let workers = config.machine.workers();
    let folder = claim.take()?;
    let logs = folder.open(config, &Hardware::describe(compute, workers), progress.steps)?;
    report::note(format_args!(
        "training {} with {} on {compute}, {} environments, {workers} workers; logs in {}",
        config.experiment.env,
        text::value_name(config.experiment.arch()),
        config.experiment.environments,
        folder.path.display()
    ));
    let (first_step, stopwatch) = (progress.steps, Stopwatch::start());
    let mut trainer = Trainer { config, paac, progress, logs, stopwatch };
    trainer.run(&stop)?;
    let Trainer { progress, stopwatch, .. } = trainer;
    let signal = stop.received().filter(|_| progress.updates < config.total_updates());
    Ok(summary(&progress, progress.steps - first_step, &stopwatch, compute, signal))
}

/// PAAC on started games, with weights that are yet to be drawn or restored.
pub fn learner(config: &Config, rom: &Rom, compute: Compute, first_update: u64) -> Result<Paac> {
    let experiment = &config.experiment;
    let workers = Rc::new(Workers::new(config.machine.workers())?);
    let seat = |index| {
        let random = random::stream(experiment.seed, Purpose::Training { first_update }, index);
        Ok((Atari::power_on(rom, &experiment.rules())?, random))
    };
    let environments = (0..experiment.environments).map(seat).collect::<Result<_>>()?;
    Ok(Paac {
        settings: experiment.paac(),
        model: Model::new(experiment.model(), compute, &workers),
        batch: Batch::new(environments, experiment.t_max, compute.device, workers),
    })
}

struct Trainer<'a> {
    config: &'a Config,
    paac: Paac,
    progress: Progress,
    logs: RunLogs,
    stopwatch: Stopwatch,
}

/// The updates since the last log row.
struct Interval {
    start_seconds: f64,
    updates: u64,
    statistics_sum: Tensor,
}

impl Interval {
    fn starting_at(start_seconds: f64) -> Self {
        Self { start_seconds, updates: 0, statistics_sum: Tensor::from(0f32) }
    }
}

impl Trainer<'_> {
    fn run(&mut self, stop: &StopSignal) -> Result<()> {
        let (run, total_updates) = (&self.config.run, self.config.total_updates());
        let steps_per_update = self.config.experiment.steps_per_update();
        let meter = Meter::new(self.progress.steps, total_updates * steps_per_update);
        let earlier_seconds = self.progress.seconds;
        let mut interval = Interval::starting_at(earlier_seconds);
        loop {
            let rate = self.config.learning_rate(self.progress.updates);
            let update = self
                .paac
                .advance(rate, self.progress.updates + 1, &mut self.stopwatch)
                .context(DIVERGED)?;
            self.progress.updates += 1;
            self.progress.steps += steps_per_update;
            self.progress.seconds = earlier_seconds + self.stopwatch.seconds();
            interval.updates += 1;
            interval.statistics_sum = update.statistics + interval.statistics_sum;
            for game in &update.finished_games {
                self.progress.add_game(game.score);
                self.logs.add_game(&self.progress, game)?;
            }

            meter.tick(&self.progress, &self.stopwatch);
            let last = self.progress.updates == total_updates || stop.received().is_some();
            if last || self.progress.updates.is_multiple_of(run.log_step) {
                self.log(&interval, rate)?;
                meter.log(&self.progress, &self.stopwatch);
                interval = Interval::starting_at(self.progress.seconds);
            }
            if last || self.progress.updates.is_multiple_of(run.save_step) {
                self.save()?;
            }
            self.stopwatch.lap(Phase::Save);
            if last {
                return Ok(());
            }
        }
    }

    fn log(&mut self, interval: &Interval, learning_rate: f64) -> Result<()> {
        let mut statistics = [0.0; Paac::STATISTICS.len()];
        (&interval.statistics_sum / interval.updates as f64)
            .copy_data(&mut statistics, Paac::STATISTICS.len());
        let steps = interval.updates * self.config.experiment.steps_per_update();
        let steps_per_s = steps as f64 / (self.progress.seconds - interval.start_seconds);
        self.logs.add_metrics(&self.progress, &Metrics { steps_per_s, learning_rate, statistics })
    }

    fn save(&mut self) -> Result<()> {
        let tensors = self.paac.model.named_tensors(&self.paac.model.training_state());
        let is_finite =
            |(_, tensor): &(String, Tensor)| tensor.sum(Kind::Double).double_value(&[]).is_finite();
        ensure!(tensors.iter().all(is_finite), "{DIVERGED}: the weights are not finite");
        // Logs first: a resume can drop rows past the checkpoint, but cannot make up missing ones.
        self.logs.flush()?;
        let path = &self.config.run.checkpoint;
        checkpoint::save(path, self.config, &self.progress, tensors).with_context(|| {
            let remedy =
                "any earlier checkpoint is whole; free some space and run the same command";
            format!("cannot save {} ({remedy})", path.display())
        })
    }
}

/// Refuses sizes that the system would answer by killing the process.
fn check_memory(config: &Config, compute: Compute) -> Result<()> {
    const BYTES_PER_CONSOLE: u64 = 700_000;
    let experiment = &config.experiment;
    let bytes_per_step = match experiment.arch() {
        _ if compute.device.is_cuda() => 10_000,
        Arch::Nature => 300_000,
        Arch::Nips => 200_000,
        Arch::Mlp => 10_000,
    };
    let needed = experiment.environments as u64 * BYTES_PER_CONSOLE
        + experiment.steps_per_update() * bytes_per_step;
    let memory = report::memory_bytes();
    ensure!(
        memory == 0 || needed <= memory,
        "{} environments x {} steps need about {} GB, and this machine has {}; lower --environments or --t-max",
        experiment.environments,
        experiment.t_max,
        needed.div_ceil(1_000_000_000),
        memory / 1_000_000_000
    );
    Ok(())
}

fn summary(
    progress: &Progress,
    new_steps: u64,
    stopwatch: &Stopwatch,
    compute: Compute,
    signal: Option<u8>,
) -> Summary {
    let phases = Phase::NAMES.iter().zip(stopwatch.seconds_by_phase());
    Summary {
        steps: progress.steps,
        steps_per_s: if new_steps == 0 { 0.0 } else { new_steps as f64 / stopwatch.seconds() },
        score_mean: progress.score_mean(),
        updates: progress.updates,
        games: progress.games,
        seconds: progress.seconds,
        device: compute.device_name(),
        backend: compute.backend(),
        precision: compute.precision_name(),
        seconds_by_phase: phases
            .map(|(name, seconds)| (name.to_string(), seconds.into()))
            .collect(),
        signal,
    }
}
