//! Where the wall time goes.

use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub enum Phase {
    Emulate,
    Forward,
    Backward,
    Optimize,
    Log,
    Save,
    Evaluate,
}

impl Phase {
    pub const NAMES: [&str; 7] =
        ["emulate", "forward", "backward", "optimize", "log", "save", "evaluate"];
}

/// Gives every moment since its start to exactly one phase.
pub struct Stopwatch {
    lap_start: Instant,
    spent: [Duration; Phase::NAMES.len()],
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { lap_start: Instant::now(), spent: Default::default() }
    }

    /// Counts the time since the last lap as `phase`.
    pub fn lap(&mut self, phase: Phase) {
        let now = Instant::now();
        self.spent[phase as usize] += now - self.lap_start;
        self.lap_start = now;
    }

    /// In the order of [`Phase::NAMES`].
    pub fn seconds_by_phase(&self) -> [f64; Phase::NAMES.len()] {
        self.spent.map(|spent| spent.as_secs_f64())
    }

    pub fn seconds(&self) -> f64 {
        self.seconds_by_phase().iter().sum()
    }
}
