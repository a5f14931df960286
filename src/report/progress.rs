//! Training's progress: a bar on a terminal, plain lines anywhere else.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{FormattedDuration, HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use crate::checkpoint::Progress;
use crate::phases::{Phase, Stopwatch};

pub struct Meter {
    bar: ProgressBar,
    first_step: u64,
    total_steps: u64,
}

/// A bar that clears itself, and is hidden unless all output goes to a terminal.
pub fn bar(length: u64, template: &str) -> ProgressBar {
    let bar =
        if io::stdout().is_terminal() { ProgressBar::new(length) } else { ProgressBar::hidden() };
    let style =
        ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

impl Meter {
    pub fn new(first_step: u64, total_steps: u64) -> Self {
        let bar = bar(total_steps, "[{wide_bar}] {human_pos}/{human_len} steps\n{msg}");
        Self { bar: bar.with_position(first_step), first_step, total_steps }
    }

    /// Redraws the bar, after every update.
    pub fn tick(&self, progress: &Progress, stopwatch: &Stopwatch) {
        if !self.bar.is_hidden() {
            self.bar.set_message(self.status(progress, stopwatch).join("\n"));
            self.bar.set_position(progress.steps);
        }
    }

    /// Prints a line where there is no bar, with every log row.
    pub fn log(&self, progress: &Progress, stopwatch: &Stopwatch) {
        if self.bar.is_hidden() {
            let (done, total) = (HumanCount(progress.steps), HumanCount(self.total_steps));
            super::print(format_args!(
                "{done}/{total} steps | {}",
                self.status(progress, stopwatch).join(" | ")
            ));
        }
    }

    /// A line that stays, above the bar.
    pub fn say(&self, line: impl std::fmt::Display) {
        self.bar.suspend(|| super::print(line));
    }

    fn status(&self, progress: &Progress, stopwatch: &Stopwatch) -> [String; 2] {
        let speed = (progress.steps - self.first_step) as f64 / stopwatch.seconds();
        let left = Duration::try_from_secs_f64(
            self.total_steps.saturating_sub(progress.steps) as f64 / speed,
        )
        .unwrap_or_default();
        let score = progress.score_mean().map_or("-".into(), |mean| format!("{mean:.1}"));
        let share = |(name, seconds): (&&str, f64)| {
            format!("{name} {:.0}%", 100.0 * seconds / stopwatch.seconds())
        };
        let phases = Phase::NAMES.iter().zip(stopwatch.seconds_by_phase());
        let noticeable = phases.filter(|(_, seconds)| *seconds >= stopwatch.seconds() / 200.0);
        let phases: Vec<_> = noticeable.map(share).collect();
        [
            format!("{speed:.0} steps/s | score {score} | {} left", FormattedDuration(left)),
            phases.join(" "),
        ]
    }
}
