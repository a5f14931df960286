//! A run's budget of steps and time, and whether runs had like ones.

use indicatif::HumanCount;

use super::PlannedRun;
use crate::checkpoint::{Checkpoint, Progress};
use crate::config::{Config, RunSettings, SettingsMap};
use crate::phases::Clock;

/// Runs end with whole updates, so like budgets may differ by this factor.
const TOLERANCE: f64 = 1.05;

/// Cuts the limits to a `share` of themselves.
pub fn scale(run: &mut RunSettings, share: f64) {
    run.steps = run.step_limit().map_or(run.steps, |steps| (steps as f64 * share).ceil() as u64);
    [&mut run.time, &mut run.cpu_time].into_iter().flatten().for_each(|time| *time *= share);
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
    let had_more_time = before.time_limit().is_none() || before.time_limit() > now.time_limit();
    (has_more_steps || had_more_time && now.is_out_of_time(spent.seconds)).then(|| {
        format!("{} has had {spent}, which is over its budget of {}", run.name, now.length())
    })
}

/// What a run has used of its budget.
#[derive(Clone, Copy)]
pub struct Spent {
    pub steps: u64,
    pub seconds: f64,
    /// The clock of the run's time limit, if it has one.
    pub clock: Option<Clock>,
}

impl Spent {
    pub fn of(progress: &Progress, run: &RunSettings) -> Self {
        let clock = run.time_limit().map(|_| run.clock());
        Self { steps: progress.steps, seconds: progress.seconds, clock }
    }

    /// Whether all had the same steps, or all were limited by one clock and had the same time on it.
    pub fn are_alike(all: &[Self]) -> bool {
        let agree = |measure: fn(&Self) -> f64| {
            let least = all.iter().map(measure).fold(f64::INFINITY, f64::min);
            all.iter().all(|it| measure(it) <= TOLERANCE * least)
        };
        let share_a_clock = all.iter().all(|it| it.clock.is_some() && it.clock == all[0].clock);
        agree(|it| it.steps as f64) || share_a_clock && agree(|it| it.seconds)
    }

    pub fn mean(all: &[Self]) -> Self {
        Self {
            steps: all.iter().map(|it| it.steps).sum::<u64>() / all.len() as u64,
            seconds: all.iter().map(|it| it.seconds).sum::<f64>() / all.len() as f64,
            clock: all.iter().find_map(|it| it.clock),
        }
    }
}

impl std::fmt::Display for Spent {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} steps", HumanCount(self.steps))?;
        match self.clock {
            Some(Clock::Wall) => write!(f, " in {:.1} s", self.seconds),
            Some(Clock::Processor) => write!(f, " in {:.1} s of processor time", self.seconds),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_seconds_are_alike_only_on_one_clock() {
        let are_alike = |first, second| {
            let spent = |steps, clock| Spent { steps, seconds: 60.0, clock };
            Spent::are_alike(&[spent(100, first), spent(200, second)])
        };
        let (wall, processor) = (Some(Clock::Wall), Some(Clock::Processor));
        assert!(are_alike(wall, wall) && are_alike(processor, processor));
        assert!(!are_alike(wall, processor) && !are_alike(None, None));
    }
}
