//! Where the time goes, and how much of it counts as training.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;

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

/// What a run's seconds are measured by.
#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    Wall,
    /// The processor time of the training thread. A whole process's would also count the writing of
    /// checkpoints, and the spinning of idle workers, which varies with the machine's load.
    Processor,
}

/// Gives the time since a stopwatch's start.
type Elapsed = Box<dyn Fn() -> Duration + Send + Sync>;

/// A stopwatch counts every moment since its start towards exactly one phase.
pub struct Stopwatch {
    elapsed: Elapsed,
    lap_start: Duration,
    spent: [Duration; Phase::NAMES.len()],
}

impl Stopwatch {
    pub fn start() -> Self {
        let start = Instant::now();
        Self::reading(Box::new(move || start.elapsed()))
    }

    /// Starts a run's stopwatch, which must stay on this thread.
    pub fn of_run(clock: Clock) -> Self {
        if clock == Clock::Wall {
            return Self::start_without_pauses();
        }
        let start = ThreadTime::now().as_duration();
        Self::reading(Box::new(move || ThreadTime::now().as_duration() - start))
    }

    fn reading(elapsed: Elapsed) -> Self {
        Self { elapsed, lap_start: Duration::ZERO, spent: Default::default() }
    }

    /// Starts a stopwatch that stands still while the process is suspended, as by Ctrl-Z or a
    /// laptop's sleep. It has a thread for as long as it lives.
    fn start_without_pauses() -> Self {
        let (start, clock) = (Instant::now(), Arc::<Mutex<RunningClock>>::default());
        let shared = Arc::downgrade(&clock);
        let tick = move || {
            while shared.upgrade().map(|clock| RunningClock::read(&clock, start)).is_some() {
                thread::sleep(TICK);
            }
        };
        match thread::Builder::new().name("clock".into()).spawn(tick) {
            Ok(_) => Self::reading(Box::new(move || RunningClock::read(&clock, start))),
            // Without the thread, every long update would be taken for a pause.
            Err(_) => Self::start(),
        }
    }

    /// Counts the time since the last lap as `phase`.
    pub fn lap(&mut self, phase: Phase) {
        let now = (self.elapsed)();
        self.spent[phase as usize] += now - self.lap_start;
        self.lap_start = now;
    }

    /// Shares the time since the last lap among the phases, as some `workers` shared theirs.
    pub fn lap_like(&mut self, workers: &[Self]) {
        let (now, whole) = ((self.elapsed)(), workers.iter().map(Self::seconds).sum::<f64>());
        let lap = now - std::mem::replace(&mut self.lap_start, now);
        for (phase, spent) in self.spent.iter_mut().enumerate() {
            let part: Duration = workers.iter().map(|worker| worker.spent[phase]).sum();
            *spent += lap.mul_f64(part.as_secs_f64() / whole.max(f64::MIN_POSITIVE));
        }
    }

    /// Gives each phase's seconds, in the order of [`Phase::NAMES`].
    pub fn seconds_by_phase(&self) -> [f64; Phase::NAMES.len()] {
        self.spent.map(|spent| spent.as_secs_f64())
    }

    pub fn seconds(&self) -> f64 {
        self.seconds_by_phase().iter().sum()
    }

    /// The time that counts against a time limit, which is without logs, saves and evaluations.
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
    fn a_lap_is_shared_among_the_phases_as_the_workers_shared_their_time() {
        let after = |seconds| Stopwatch::reading(Box::new(move || Duration::from_secs(seconds)));
        let (mut master, mut workers) = (after(2), [after(1), after(3)]);
        workers[0].lap(Phase::Emulate);
        workers[1].lap(Phase::Forward);
        master.lap_like(&workers);
        master.lap(Phase::Backward);
        assert_eq!(master.seconds_by_phase()[..3], [0.5, 1.5, 0.0]);
    }

    #[test]
    fn processor_time_counts_neither_waiting_nor_other_threads() {
        let work = |milliseconds| {
            let start = ThreadTime::now();
            while start.elapsed() < Duration::from_millis(milliseconds) {}
        };
        let mut stopwatch = Stopwatch::of_run(Clock::Processor);
        thread::spawn(move || work(150)).join().unwrap();
        work(20);
        stopwatch.lap(Phase::Emulate);
        let seconds = stopwatch.training_seconds();
        assert!((0.02..0.1).contains(&seconds), "{seconds}");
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
