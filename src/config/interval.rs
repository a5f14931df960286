//! How often a run logs, saves and evaluates.

use super::RunSettings;

#[derive(Clone, Copy)]
pub enum Interval {
    Updates(u64),
    Steps(u64),
}

impl Interval {
    /// Whether it ends with the update that brought a run to `updates` and `steps`, given that it had
    /// not by `earlier_steps`.
    pub fn is_due(self, updates: u64, earlier_steps: u64, steps: u64) -> bool {
        match self {
            Self::Updates(length) => updates.is_multiple_of(length),
            Self::Steps(length) => steps / length > earlier_steps / length,
        }
    }
}

impl RunSettings {
    pub fn log_interval(&self) -> Interval {
        self.log_every.map_or(Interval::Updates(self.log_step), Interval::Steps)
    }

    pub fn save_interval(&self) -> Interval {
        self.save_every.map_or(Interval::Updates(self.save_step), Interval::Steps)
    }

    pub fn keep_interval(&self) -> Option<Interval> {
        self.keep_every.map(Interval::Steps).or(self.keep_step.map(Interval::Updates))
    }

    pub fn eval_interval(&self) -> Option<Interval> {
        self.eval_every.map(Interval::Steps).or(self.eval_step.map(Interval::Updates))
    }
}
