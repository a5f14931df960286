//! Training's progress: a bar on a terminal, plain lines anywhere else.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{FormattedDuration, HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use paac_env::EnvId;

use crate::checkpoint::Progress;
use crate::config::{Config, RunSettings};
use crate::phases::{Phase, Stopwatch};
use crate::score;

pub const BAR_LENGTH: u64 = 1000;

pub struct Meter {
    bar: ProgressBar,
    first_step: u64,
    /// `None` if only the time limits the run.
    last_step: Option<u64>,
    run: RunSettings,
    env: EnvId,
}

/// A bar that clears itself, and is hidden unless all output goes to a terminal.
pub fn bar(length: u64, template: &str) -> ProgressBar {
    let is_shown = io::stdout().is_terminal() && super::host().is_none_or(|it| it.allows_bar());
    let bar = if is_shown { ProgressBar::new(length) } else { ProgressBar::hidden() };
    let style =
        ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

impl Meter {
    pub fn new(config: &Config, first_step: u64) -> Self {
        let last_step = config.run.step_limit().map(|_| config.last_step(first_step));
        let bar = bar(BAR_LENGTH, "[{wide_bar}] {prefix}\n{msg}");
        Self { bar, first_step, last_step, run: config.run.clone(), env: config.experiment.env }
    }

    /// Redraws the bar, after every update.
    pub fn tick(&self, progress: &Progress, stopwatch: &Stopwatch) {
        if !self.bar.is_hidden() {
            self.bar.set_message(self.status(progress, stopwatch).join("\n"));
            self.bar.set_prefix(self.steps_done(progress));
            let share = self.run.share_done(progress.steps, progress.seconds);
            self.bar.set_position((share * BAR_LENGTH as f64) as u64);
        }
    }

    /// Prints a line where there is no bar, with every log row.
    pub fn log(&self, progress: &Progress, stopwatch: &Stopwatch) {
        if self.bar.is_hidden() {
            let status = self.status(progress, stopwatch).join(" | ");
            super::print(format_args!("{} | {status}", self.steps_done(progress)));
        }
    }

    /// The steps done, if `line` is one that [`Self::log`] printed.
    pub fn steps_in(line: &str) -> Option<u64> {
        line.split_once(" steps | ")?.0.split('/').next()?.replace(',', "").parse().ok()
    }

    /// A line that stays, above the bar.
    pub fn say(&self, line: impl std::fmt::Display) {
        self.bar.suspend(|| super::print(line));
    }

    fn steps_done(&self, progress: &Progress) -> String {
        let of_all = self.last_step.map(|last| format!("/{}", HumanCount(last)));
        format!("{}{} steps", HumanCount(progress.steps), of_all.unwrap_or_default())
    }

    fn status(&self, progress: &Progress, stopwatch: &Stopwatch) -> [String; 2] {
        let speed = (progress.steps - self.first_step) as f64 / stopwatch.seconds();
        let for_steps =
            self.last_step.map(|last| last.saturating_sub(progress.steps) as f64 / speed);
        let left =
            for_steps.into_iter().chain(self.run.time_limit().map(|time| time - progress.seconds));
        let left =
            Duration::try_from_secs_f64(left.fold(f64::INFINITY, f64::min)).unwrap_or_default();
        let score = progress.score(self.env).map_or("-".into(), |score| score.to_string());
        let idle = score::idle_words(progress.idle_share());
        let idle = idle.map(|words| format!(" | {words}")).unwrap_or_default();
        let share = |(name, seconds): (&&str, f64)| {
            format!("{name} {:.0}%", 100.0 * seconds / stopwatch.seconds())
        };
        let phases = Phase::NAMES.iter().zip(stopwatch.seconds_by_phase());
        let noticeable = phases.filter(|(_, seconds)| *seconds >= stopwatch.seconds() / 200.0);
        let phases: Vec<_> = noticeable.map(share).collect();
        [
            format!("{speed:.0} steps/s | score {score}{idle} | {} left", FormattedDuration(left)),
            phases.join(" "),
        ]
    }
}
