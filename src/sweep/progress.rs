//! A sweep's progress: one bar on a terminal, and plain lines anywhere else.

use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{FormattedDuration, ProgressBar};

use crate::terminal::{self, BAR_LENGTH};

pub struct SweepProgress {
    bar: ProgressBar,
    start: Instant,
    tally: Mutex<Tally>,
}

/// Every run weighs the same, so the time left is rough until each kind of run has had a turn.
struct Tally {
    /// How far each run that was left at the start has come, from 0 to 1.
    shares: Vec<f64>,
    sum_at_start: f64,
    /// `ended` and `runs` include the runs that were done before the start.
    ended: usize,
    runs: usize,
}

impl SweepProgress {
    /// `shares` has one number for each of the `runs` that is not done.
    pub fn new(shares: Vec<f64>, runs: usize) -> Self {
        let (sum_at_start, ended) = (shares.iter().sum(), runs - shares.len());
        Self {
            bar: terminal::bar(BAR_LENGTH, "[{wide_bar}] {msg}"),
            start: Instant::now(),
            tally: Mutex::new(Tally { shares, sum_at_start, ended, runs }),
        }
    }

    pub fn has_bar(&self) -> bool {
        !self.bar.is_hidden()
    }

    /// `run` is a place among the runs that were left.
    pub fn advance(&self, run: usize, share: f64) {
        let mut tally = self.tally();
        tally.shares[run] = share;
        self.bar
            .set_position((BAR_LENGTH as f64 * (1.0 - tally.left() / tally.runs as f64)) as u64);
        self.bar.set_message(tally.status(self.start.elapsed()));
    }

    pub fn end(&self, run: usize) {
        self.tally().ended += 1;
        self.advance(run, 1.0);
        let tally = self.tally();
        if !self.has_bar() && tally.ended < tally.runs {
            terminal::note(tally.status(self.start.elapsed()));
        }
    }

    /// A line on stdout that stays, above the bar.
    pub fn print(&self, line: impl Display) {
        self.bar.suspend(|| terminal::print(line));
    }

    /// A line on stderr that stays, above the bar.
    pub fn note(&self, line: impl Display) {
        self.bar.suspend(|| terminal::note(line));
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tally {
    /// The work that is left, in runs.
    fn left(&self) -> f64 {
        self.shares.iter().map(|share| 1.0 - share).sum()
    }

    fn status(&self, elapsed: Duration) -> String {
        let done = self.shares.iter().sum::<f64>() - self.sum_at_start;
        let left = Duration::try_from_secs_f64(elapsed.as_secs_f64() * self.left() / done);
        let left = left.map(|left| format!(", about {} left", FormattedDuration(left)));
        format!("{} of {} runs have ended{}", self.ended, self.runs, left.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_from_the_work_done_since_the_start() {
        let (progress, minute) =
            (SweepProgress::new(vec![0.5, 0.0, 0.0], 5), Duration::from_secs(60));
        assert_eq!(progress.tally().status(minute), "2 of 5 runs have ended");
        progress.end(0);
        progress.advance(1, 0.25);
        // Three quarters of a run took a minute, and seven quarters are left.
        assert_eq!(progress.tally().status(minute), "3 of 5 runs have ended, about 00:02:20 left");
    }
}
