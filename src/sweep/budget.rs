//! A run's budget of steps and time, and whether runs had like ones.

use indicatif::HumanCount;

use super::PlannedRun;
use crate::checkpoint::{Checkpoint, Progress};
use crate::config::{Config, RunSettings, SettingsMap};

/// Runs end with whole updates, so like budgets may differ by this factor.
const TOLERANCE: f64 = 1.05;

/// Cuts the limits to a `share` of themselves.
pub fn scale(run: &mut RunSettings, share: f64) {
    run.steps = run.step_limit().map_or(run.steps, |steps| (steps as f64 * share).ceil() as u64);
    run.time = run.time.map(|time| time * share);
}

/// Every setting that ends a run, set or not. A resumed run would keep its own for any that the
/// sweep left out, and so differ from a new one.
pub fn limits(config: &Config) -> SettingsMap {
    let mut map = config.to_whole_map();
    map.retain(|key, _| RunSettings::LIMIT_KEYS.contains(&key.as_str()) || key == "target_score");
    map
}

/// Says so if the run has trained, under higher limits, past those that the sweep now gives it.
pub fn excess(run: &PlannedRun) -> Option<String> {
    let now = &run.config.run;
    let Checkpoint { config: Config { run: before, .. }, progress, .. } =
        Checkpoint::peek(&now.checkpoint).ok()?;
    let spent = Spent::of(&progress?, now);
    let has_more_steps = before.steps > now.steps && spent.steps > run.config.last_step(0);
    let had_more_time = before.time.is_none() || before.time > now.time;
    (has_more_steps || had_more_time && now.is_out_of_time(spent.seconds)).then(|| {
        format!("{} has had {spent}, which is over its budget of {}", run.name, now.length())
    })
}

/// What a run has used of its budget.
#[derive(Clone, Copy)]
pub struct Spent {
    pub steps: u64,
    pub seconds: f64,
    pub is_timed: bool,
}

impl Spent {
    pub fn of(progress: &Progress, run: &RunSettings) -> Self {
        Self { steps: progress.steps, seconds: progress.seconds, is_timed: run.time.is_some() }
    }

    /// Whether all had the same steps, or all were limited by time and had the same of that.
    pub fn are_alike(all: &[Self]) -> bool {
        let agree = |measure: fn(&Self) -> f64| {
            let least = all.iter().map(measure).fold(f64::INFINITY, f64::min);
            all.iter().all(|it| measure(it) <= TOLERANCE * least)
        };
        agree(|it| it.steps as f64) || all.iter().all(|it| it.is_timed) && agree(|it| it.seconds)
    }

    pub fn mean(all: &[Self]) -> Self {
        Self {
            steps: all.iter().map(|it| it.steps).sum::<u64>() / all.len() as u64,
            seconds: all.iter().map(|it| it.seconds).sum::<f64>() / all.len() as f64,
            is_timed: all.iter().any(|it| it.is_timed),
        }
    }
}

impl std::fmt::Display for Spent {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} steps", HumanCount(self.steps))?;
        if self.is_timed { write!(f, " in {:.1} s", self.seconds) } else { Ok(()) }
    }
}
