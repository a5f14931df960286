//! Where the wall time goes, and how much of it counts as training.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// How often a [`RunningClock`] is read by its own thread.
const TICK: Duration = Duration::from_millis(50);
/// A longer gap between two readings of a [`RunningClock`] means that the process was suspended.
const LONGEST_GAP: Duration = Duration::from_millis(250);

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
    const OF_TRAINING: [Self; 4] = [Self::Emulate, Self::Forward, Self::Backward, Self::Optimize];
}

/// A stopwatch counts every moment since its start towards exactly one phase.
pub struct Stopwatch {
    start: Instant,
    /// Without this clock, the time in which the process is suspended counts too.
    running: Option<Arc<Mutex<RunningClock>>>,
    lap_start: Duration,
    spent: [Duration; Phase::NAMES.len()],
}

impl Stopwatch {
    pub fn start() -> Self {
        let (start, spent) = (Instant::now(), Default::default());
        Self { start, running: None, lap_start: Duration::ZERO, spent }
    }

    /// Starts a stopwatch that stands still while the process is suspended, as by Ctrl-Z or a
    /// laptop's sleep. It has a thread for as long as it lives.
    pub fn start_without_pauses() -> Self {
        let (stopwatch, clock) = (Self::start(), Arc::<Mutex<RunningClock>>::default());
        let (start, shared) = (stopwatch.start, Arc::downgrade(&clock));
        let tick = move || {
            while shared.upgrade().map(|clock| RunningClock::read(&clock, start)).is_some() {
                thread::sleep(TICK);
            }
        };
        // Without the thread, every long update would be taken for a pause.
        let has_thread = thread::Builder::new().name("clock".into()).spawn(tick).is_ok();
        Self { running: has_thread.then_some(clock), ..stopwatch }
    }

    /// Counts the time since the last lap as `phase`.
    pub fn lap(&mut self, phase: Phase) {
        let now = match &self.running {
            Some(clock) => RunningClock::read(clock, self.start),
            None => self.start.elapsed(),
        };
        self.spent[phase as usize] += now - self.lap_start;
        self.lap_start = now;
    }

    /// Gives each phase's seconds, in the order of [`Phase::NAMES`].
    pub fn seconds_by_phase(&self) -> [f64; Phase::NAMES.len()] {
        self.spent.map(|spent| spent.as_secs_f64())
    }

    pub fn seconds(&self) -> f64 {
        self.seconds_by_phase().iter().sum()
    }

    /// The time that counts against `--time`, which is without logs, saves and evaluations.
    pub fn training_seconds(&self) -> f64 {
        Phase::OF_TRAINING.iter().map(|&phase| self.spent[phase as usize].as_secs_f64()).sum()
    }
}

/// The time for which the process has been able to run.
///
/// A thread reads the clock all the time, also while an update is slow or waits, so only a
/// suspension leaves a long gap. Processor time would miss an environment that sleeps or lives in
/// another process, and no signal announces SIGSTOP or a laptop's sleep.
#[derive(Default)]
struct RunningClock {
    wall: Duration,
    running: Duration,
}

impl RunningClock {
    fn read(clock: &Mutex<Self>, start: Instant) -> Duration {
        clock.lock().unwrap_or_else(PoisonError::into_inner).advance_to(start.elapsed())
    }

    fn advance_to(&mut self, wall: Duration) -> Duration {
        let gap = wall.saturating_sub(self.wall);
        self.running += if gap > LONGEST_GAP { TICK } else { gap };
        self.wall = wall;
        self.running
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_gap_between_readings_counts_as_one_tick() {
        let mut clock = RunningClock::default();
        let running = [50, 250, 8250, 8260].map(|it| clock.advance_to(Duration::from_millis(it)));
        assert_eq!(running.map(|it| it.as_millis()), [50, 250, 300, 310]);
    }

    #[test]
    fn an_update_that_waits_is_training_and_an_evaluation_is_not() {
        let mut stopwatch = Stopwatch::start_without_pauses();
        thread::sleep(4 * LONGEST_GAP);
        stopwatch.lap(Phase::Emulate);
        let trained = stopwatch.training_seconds();
        assert!(trained > 2.0 * LONGEST_GAP.as_secs_f64(), "{trained}");
        for phase in [Phase::Evaluate, Phase::Save, Phase::Log] {
            thread::sleep(TICK);
            stopwatch.lap(phase);
        }
        assert!(stopwatch.training_seconds() == trained && stopwatch.seconds() > trained);
    }
}
