//! The training loop: iterate, log, save, stop.

use anyhow::{Context, Result, ensure};
use tch::{Kind, Tensor};

use super::keeper::{Job, Keeper, Occasion};
use super::signals::Signals;
use super::{DIVERGED, Summary};
use crate::algo::paac::Paac;
use crate::checkpoint::{Checkpoint, Progress, Unlogged};
use crate::config::Config;
use crate::net::Compute;
use crate::phases::{Phase, Stopwatch};
use crate::report::{Meter, Metrics, RunLogs};

/// A stop does not wait for an update of more seconds than this, so its start is held ready to save.
const LONG_UPDATE: f64 = 1.0;

pub struct Trainer<'a> {
    config: &'a Config,
    compute: Compute,
    paac: Paac,
    progress: Progress,
    logs: RunLogs,
    /// That of `progress.unlogged`, kept on the device so that nothing waits for it.
    statistics_sum: Tensor,
    first_step: u64,
    earlier_seconds: f64,
    stopwatch: Stopwatch,
}

impl<'a> Trainer<'a> {
    pub fn new(
        config: &'a Config,
        compute: Compute,
        paac: Paac,
        progress: Progress,
        logs: RunLogs,
    ) -> Self {
        let mut sum = progress.unlogged.statistics_sum.clone();
        sum.resize(Paac::STATISTICS.len(), 0.0);
        Self {
            statistics_sum: Tensor::from_slice(&sum).to(compute.device),
            first_step: progress.steps,
            earlier_seconds: progress.seconds,
            stopwatch: Stopwatch::start(),
            config,
            compute,
            paac,
            progress,
            logs,
        }
    }

    /// `keeper` has a standby for the first update.
    pub fn run(mut self, keeper: &mut Keeper, signals: &Signals) -> Result<Summary> {
        let (run, last_step) = (&self.config.run, self.config.last_step(self.progress.steps));
        let meter = Meter::new(self.progress.steps, last_step);
        let mut has_standby = true;
        loop {
            let (rate, start) =
                (self.config.learning_rate(self.progress.steps), self.stopwatch.seconds());
            self.update(rate)?;
            meter.tick(&self.progress, &self.stopwatch);

            let (updates, is_last) = (self.progress.updates, self.progress.steps == last_step);
            if is_last || updates.is_multiple_of(run.log_step) {
                self.log(rate)?;
                meter.log(&self.progress, &self.stopwatch);
            }
            let numbered = run.keep_step.is_some_and(|step| updates.is_multiple_of(step));
            let scheduled = is_last || numbered || updates.is_multiple_of(run.save_step);
            let occasion = Occasion { scheduled, numbered, requested: signals.take_save_request() };
            let stop = signals.stop().filter(|_| !is_last);
            let is_long = self.stopwatch.seconds() - start > LONG_UPDATE;
            if scheduled || occasion.requested || stop.is_some() {
                keeper.send(Job::Save(self.checkpoint()?, occasion))?;
            }
            if is_last || stop.is_some() {
                keeper.finish()?;
                self.stopwatch.lap(Phase::Save);
                return Ok(Summary { signal: stop.map(|stop| stop.signal), ..self.summary() });
            }
            if is_long {
                keeper.send(Job::Standby(Some(self.checkpoint()?), self.summary()))?;
            } else if has_standby {
                keeper.send(Job::NoStandby)?;
            }
            has_standby = is_long;
            keeper.check()?;
            self.stopwatch.lap(Phase::Save);
        }
    }

    fn update(&mut self, rate: f64) -> Result<()> {
        let (progress, steps) = (&mut self.progress, self.config.experiment.steps_per_update());
        let number = progress.updates.saturating_sub(progress.optimizer_start) + 1;
        let update = self.paac.advance(rate, number, &mut self.stopwatch).context(DIVERGED)?;
        progress.updates += 1;
        progress.steps += steps;
        progress.seconds = self.earlier_seconds + self.stopwatch.seconds();
        progress.unlogged.updates += 1;
        progress.unlogged.steps += steps;
        self.statistics_sum += update.statistics.to_kind(Kind::Double);
        for game in &update.finished_games {
            progress.add_game(game.score);
            self.logs.add_game(progress, game)?;
        }
        Ok(())
    }

    fn fetch_statistics(&mut self) -> Result<()> {
        let sum: Vec<f64> = (&self.statistics_sum).try_into()?;
        ensure!(
            sum.iter().all(|sum| sum.is_finite()),
            "{DIVERGED}: a loss or gradient is not finite"
        );
        self.progress.unlogged.statistics_sum = sum;
        Ok(())
    }

    fn log(&mut self, learning_rate: f64) -> Result<()> {
        self.fetch_statistics()?;
        let next = Unlogged { start_seconds: self.progress.seconds, ..Unlogged::default() };
        let Unlogged { updates, steps, start_seconds, statistics_sum } =
            std::mem::replace(&mut self.progress.unlogged, next);
        let _ = self.statistics_sum.zero_();
        let statistics = statistics_sum.iter().map(|sum| (sum / updates as f64) as f32).collect();
        let steps_per_s = steps as f64 / (self.progress.seconds - start_seconds);
        self.logs.add_metrics(&self.progress, &Metrics { steps_per_s, learning_rate, statistics })
    }

    fn checkpoint(&mut self) -> Result<Checkpoint> {
        self.fetch_statistics()?;
        // A resume can drop rows past its checkpoint, but cannot make up missing ones.
        self.logs.flush()?;
        let tensors = self.paac.save().context(DIVERGED)?;
        Ok(Checkpoint {
            config: self.config.clone(),
            progress: Some(self.progress.clone()),
            tensors,
        })
    }

    fn summary(&self) -> Summary {
        Summary::new(&self.progress, self.first_step, &self.stopwatch, self.compute)
    }
}
