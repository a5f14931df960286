//! The training loop: iterate, log, save, stop.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use paac_env::gymnasium::EnvironmentFault;

use super::distributed::DistributedTrainer;
use super::signals::Signals;
use super::writer::{CheckpointWriter, Job, Occasion};
use super::{DIVERGED, Summary, failed_update, is_finished};
use crate::algo::Experience;
use crate::algo::parts::replay::Replay;
use crate::checkpoint::{Checkpoint, Progress, Unlogged};
use crate::config::{Config, Interval};
use crate::eval;
use crate::hardware::Hardware;
use crate::phases::{Phase, Stopwatch};
use crate::run_folder::{Metrics, RunLogs};
use crate::terminal::{self, Meter};
use paac_nn::Compute;

/// A stop does not wait for an update of more seconds than this, so its start is held ready to save.
const LONG_UPDATE: f64 = 1.0;
/// A user's environment may block in any step, so some state is always held ready. Copying a newer
/// one takes at most this share of the time.
const STANDBY_SHARE: f64 = 0.02;

pub struct Trainer<'a> {
    config: &'a Config,
    compute: Compute,
    hardware: Hardware,
    ranks: DistributedTrainer,
    progress: Progress,
    logs: RunLogs,
    meter: Meter,
    first_step: u64,
    earlier_seconds: f64,
    stopwatch: Stopwatch,
    /// The stopwatch's seconds from which a newer standby is worth its time.
    next_standby: f64,
}

impl<'a> Trainer<'a> {
    pub fn new(
        config: &'a Config,
        compute: Compute,
        hardware: Hardware,
        ranks: DistributedTrainer,
        progress: Progress,
        logs: RunLogs,
    ) -> Self {
        Self {
            first_step: progress.steps,
            earlier_seconds: progress.seconds,
            meter: Meter::new(config, progress.steps),
            stopwatch: Stopwatch::of_run(config.run.clock()),
            next_standby: 0.0,
            config,
            compute,
            hardware,
            ranks,
            progress,
            logs,
        }
    }

    /// `writer` has a standby for the first update.
    pub fn run(mut self, writer: &mut CheckpointWriter, signals: &Signals) -> Result<Summary> {
        self.train(writer, signals).or_else(|error| {
            // A stop may have ended the environment's own processes, or interrupted its step.
            let Some(stop) = signals.stop().filter(|_| error.is::<EnvironmentFault>()) else {
                return Err(error);
            };
            let summary = writer.fall_back_to_standby()?.ok_or(error)?;
            Ok(Summary { signal: Some(stop.signal), ..summary })
        })
    }

    fn train(&mut self, writer: &mut CheckpointWriter, signals: &Signals) -> Result<Summary> {
        let run = &self.config.run;
        let may_block = self.ranks.learner.actor.envs.capabilities().runs_user_code;
        let mut has_standby = true;
        loop {
            has_standby |= self.evaluate_if_due(writer)?;
            let (start, earlier_steps) = (self.stopwatch.seconds(), self.progress.steps);
            let rate = self.update(writer)?;
            let Progress { updates, steps, .. } = self.progress;
            let is_due = |interval: Interval| interval.is_due(updates, earlier_steps, steps);
            let is_last = is_finished(self.config, &self.progress);
            if is_last || is_due(run.log_interval()) {
                self.log(rate)?;
            }
            self.stopwatch.lap(Phase::Log);

            let numbered = run.keep_interval().is_some_and(is_due);
            let scheduled = is_last || numbered || is_due(run.save_interval());
            let occasion = Occasion { scheduled, numbered, requested: signals.take_save_request() };
            let stop = signals.stop().filter(|_| !is_last);
            let is_long = self.stopwatch.seconds() - start > LONG_UPDATE
                || self.config.experiment.algorithm.has_population();
            if scheduled || occasion.requested || stop.is_some() {
                writer.send(Job::Save(self.checkpoint()?, occasion))?;
                self.next_standby = 0.0;
            }
            if is_last {
                self.evaluate_if_due(writer)?;
            }
            if is_last || stop.is_some() {
                writer.finish()?;
                self.ranks.stop_all();
                self.stopwatch.lap(Phase::Save);
                return Ok(Summary { signal: stop.map(|stop| stop.signal), ..self.summary() });
            }
            if is_long || may_block && self.stopwatch.seconds() >= self.next_standby {
                self.hold_standby(writer)?;
            } else if has_standby && !may_block {
                writer.send(Job::NoStandby)?;
            }
            has_standby = is_long;
            writer.check()?;
            self.stopwatch.lap(Phase::Save);
        }
    }

    fn hold_standby(&mut self, writer: &mut CheckpointWriter) -> Result<()> {
        let start = Instant::now();
        let checkpoint = self.checkpoint()?;
        // The wait for a save that is still being written is no part of the cost.
        self.next_standby =
            self.stopwatch.seconds() + start.elapsed().as_secs_f64() / STANDBY_SHARE;
        writer.send(Job::Standby(Some(checkpoint), self.summary()))
    }

    /// Makes one update, and gives its learning rate.
    fn update(&mut self, writer: &mut CheckpointWriter) -> Result<f64> {
        let progress = &mut self.progress;
        let pace = self.config.pace_after(progress.updates, progress.steps, progress.seconds);
        let update = self.ranks.advance(pace, &mut self.stopwatch).map_err(failed_update)?;
        for page in self.ranks.learner.algorithm.replay().into_iter().flat_map(Replay::take_pages) {
            writer.send(Job::Page(page))?;
        }
        let Experience { steps, episodes } = update.experience;
        progress.updates += 1;
        progress.steps += steps;
        progress.seconds = self.earlier_seconds + self.stopwatch.training_seconds();
        progress.unlogged.updates += 1;
        progress.unlogged.steps += steps;
        let sums = &mut progress.unlogged.statistics_sum;
        sums.resize(update.statistics.len(), 0.0);
        sums.iter_mut().zip(update.statistics).for_each(|(sum, it)| *sum += f64::from(it));
        ensure!(
            sums.iter().all(|sum| sum.is_finite()),
            "{DIVERGED}: a loss or gradient is not finite"
        );
        for episode in episodes {
            progress.add_episode(episode);
            self.logs.add_episode(progress, &episode)?;
        }
        self.meter.tick(progress, &self.stopwatch);
        Ok(update.rate)
    }

    /// Gives whether an evaluation was due. A stop abandons one, and the next start makes up for it.
    fn evaluate_if_due(&mut self, writer: &mut CheckpointWriter) -> Result<bool> {
        let (config, Progress { updates, steps, .. }) = (self.config, &self.progress);
        let (steps, last) = (*steps, self.logs.last_evaluation().unwrap_or(0));
        let is_due = config.run.eval_interval().is_some_and(|it| it.is_due(*updates, last, steps));
        if !is_due || steps == last {
            return Ok(false);
        }
        let checkpoint = self.checkpoint()?;
        writer.send(Job::Standby(Some(checkpoint.clone()), self.summary()))?;
        let options = eval::Options { episodes: config.run.eval_episodes, ..Default::default() };
        let summary = eval::evaluate(&checkpoint, &config.machine, self.compute, &options, None)?;
        self.logs.add_evaluation(&self.progress, &summary)?;
        self.meter.say(format_args!("evaluation at step {steps}: mean {}", summary.score));
        self.stopwatch.lap(Phase::Evaluate);
        Ok(true)
    }

    fn log(&mut self, learning_rate: f64) -> Result<()> {
        let next = Unlogged { start_seconds: self.progress.seconds, ..Unlogged::default() };
        let Unlogged { updates, steps, start_seconds, statistics_sum } =
            std::mem::replace(&mut self.progress.unlogged, next);
        let statistics = statistics_sum.iter().map(|sum| (sum / updates as f64) as f32).collect();
        let steps_per_s = steps as f64 / (self.progress.seconds - start_seconds);
        let metrics = Metrics { steps_per_s, learning_rate, statistics };
        let row = self.logs.add_metrics(&self.progress, &metrics)?;
        self.meter.log(&self.progress, &self.stopwatch);
        terminal::host().inspect(|host| host.take_row(&row));
        Ok(())
    }

    fn checkpoint(&mut self) -> Result<Checkpoint> {
        // A resume can drop rows past its checkpoint, but cannot make up missing ones.
        self.logs.flush()?;
        let arrays = self.ranks.save().context(DIVERGED)?;
        Ok(Checkpoint {
            config: self.config.clone(),
            progress: Some(self.progress.clone()),
            arrays,
        })
    }

    fn summary(&self) -> Summary {
        Summary::new(self.config, &self.progress, self.first_step, &self.stopwatch, &self.hardware)
    }
}
