//! The one thread pool, for emulators and the network alike. Its main type is [`Workers`].
//!
//! A job is open to any helper that turns up, and the caller waits only for those that did. So a
//! thread that is asleep, or has lost its core to another program, holds nobody up.
//!
//! A long task can post jobs of its own, to the threads that have no such task: see `teams.rs`.

mod foreign;
mod teams;
mod trace;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, RwLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

pub use foreign::ForeignThreads;
pub use trace::{JobTimes, Trace};

/// A job is given the number of the thread that runs it.
pub type Job<'a> = &'a (dyn Fn(usize) + Sync + 'a);

/// Waking a sleeping thread costs more than the usual gap between two jobs.
const STAY_AWAKE: Duration = Duration::from_micros(1500);

/// The parts of [`Shared::state`]: the helpers inside the job, whether more may join, and its number.
const INSIDE: u64 = OPEN - 1;
const OPEN: u64 = 1 << 16;
const NEXT_JOB: u64 = OPEN << 1;

/// A fixed number of threads, of which the caller is one and the others are its helpers.
pub struct Workers {
    shared: Arc<Shared>,
    /// The threads that this pool started. A team borrows its helpers, and has none.
    threads: Vec<JoinHandle<()>>,
    is_busy: Cell<bool>,
    recording: RefCell<Option<Recording>>,
}

/// A trace that is still being taken.
struct Recording {
    trace: Trace,
    /// When the latest job ended.
    last_end: Instant,
}

/// What the caller and its helpers share.
#[repr(align(128))]
struct Shared {
    state: AtomicU64,
    job: RwLock<Option<Job<'static>>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    is_stopped: AtomicBool,
    /// Whether the helpers are to sleep at once until the next job.
    is_resting: AtomicBool,
    /// The thread that posted the job. A pool may move to another thread between two jobs.
    caller: Mutex<Thread>,
    helpers: Mutex<Vec<Thread>>,
}

/// One thread's part of a job's tasks, on a cache line of its own. A thread does its own part first,
/// so that a task mostly finds its memory in the same core's cache as last time, and then the others'.
#[repr(align(128))]
struct Part {
    next: AtomicUsize,
    end: usize,
}

/// The number of cores that the affinity mask and the container's quota allow.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

impl Workers {
    /// Starts `count - 1` helpers.
    pub fn new(count: usize) -> Result<Self> {
        let mut workers = Self::of_caller(Arc::new(Shared::new()));
        for index in 1..count {
            let shared = workers.shared.clone();
            let helper = thread::Builder::new().name(format!("worker {index}"));
            let helper = helper.spawn(move || shared.serve(index));
            let helper = helper
                .with_context(|| format!("cannot start {count} threads (lower --workers)"))?;
            workers.shared.add_helper(helper.thread().clone());
            workers.threads.push(helper);
        }
        Ok(workers)
    }

    fn of_caller(shared: Arc<Shared>) -> Self {
        let (threads, is_busy, recording) = Default::default();
        Self { shared, threads, is_busy, recording }
    }

    /// Leaves the helpers' cores to other processes until the next job.
    pub fn rest(&self) {
        self.shared.is_resting.store(true, Relaxed);
    }

    /// Starts to time every task, until [`Self::finish_trace`].
    pub fn start_trace(&self) {
        self.recording
            .replace(Some(Recording { trace: Trace::default(), last_end: Instant::now() }));
    }

    pub fn finish_trace(&self) -> Option<Trace> {
        let Recording { trace, last_end } = self.recording.take()?;
        Some(Trace { serial: trace.serial + last_end.elapsed(), ..trace })
    }

    /// Runs `work` on every task, each on whichever thread is free, and waits for them all.
    pub fn for_each<T: Send>(&self, tasks: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
        if let Some(threads) = ForeignThreads::current() {
            return threads.for_each(tasks, work);
        }
        self.share(tasks, work, |tasks| tasks.saturating_sub(1), || (), || ());
    }

    /// Works as [`Self::for_each`] does, but the caller first runs `meanwhile`. Any job that
    /// `meanwhile` starts runs on the caller alone.
    pub fn for_each_while<T: Send, R>(
        &self,
        tasks: impl Iterator<Item = T>,
        work: impl Fn(T) + Sync,
        meanwhile: impl FnOnce() -> R,
    ) -> R {
        self.share(tasks, work, |tasks| tasks, meanwhile, || ())
    }

    /// As [`Self::for_each`], with the results in the tasks' order.
    pub fn map<T: Send, R: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T>,
        work: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let mut results: Vec<_> = (0..tasks.len()).map(|_| None).collect();
        self.for_each(tasks.zip(&mut results), |(task, result)| *result = Some(work(task)));
        results.into_iter().flatten().collect()
    }

    /// Shares the tasks among the threads. `helpers_for` says how many to wake for that many tasks.
    /// Each thread runs `afterwards` once it finds no task left.
    fn share<T: Send, R>(
        &self,
        tasks: impl Iterator<Item = T>,
        work: impl Fn(T) + Sync,
        helpers_for: fn(usize) -> usize,
        meanwhile: impl FnOnce() -> R,
        afterwards: impl Fn() + Sync,
    ) -> R {
        let (helpers, is_recording) = (self.shared.helper_count(), self.is_recording());
        if self.is_busy.get() || helpers == 0 && !is_recording {
            tasks.for_each(work);
            return meanwhile();
        }
        let tasks: Vec<_> = tasks.map(|task| Mutex::new((Some(task), Duration::ZERO))).collect();
        let parts = trace::parts(tasks.len(), helpers + 1);
        let parts = Vec::from_iter(parts.map(|it| Part { next: it.start.into(), end: it.end }));
        let now = || is_recording.then(Instant::now);
        let since = |start: Option<Instant>| start.map_or(Duration::ZERO, |it| it.elapsed());
        let job = |thread: usize| {
            for at in thread..thread + parts.len() {
                let Part { next, end } = &parts[at % parts.len()];
                while next.load(Relaxed) < *end
                    && let Some(place) = tasks[..*end].get(next.fetch_add(1, Relaxed))
                {
                    let (start, (task, time)) = (now(), &mut *place.lock().unwrap());
                    work(task.take().expect("a task is claimed once"));
                    *time = since(start);
                }
            }
            afterwards();
        };
        let start = now();
        let (result, meanwhile) =
            self.run(&job, helpers_for(tasks.len()), || (meanwhile(), since(start)));
        if let (Some(start), Some(Recording { trace, last_end })) =
            (start, &mut *self.recording.borrow_mut())
        {
            let tasks = tasks.iter().map(|place| place.lock().unwrap().1).collect();
            trace.jobs.push(JobTimes { tasks, meanwhile, teams: Vec::new() });
            trace.serial += start - *last_end;
            *last_end = Instant::now();
        }
        result
    }

    fn is_recording(&self) -> bool {
        !self.is_busy.get() && self.recording.borrow().is_some()
    }

    fn run<R>(&self, job: Job, helpers: usize, meanwhile: impl FnOnce() -> R) -> R {
        let Shared { state, job: posted, panic, caller, .. } = &*self.shared;
        *caller.lock().unwrap() = thread::current();
        // SAFETY: only the lifetime changes. Helpers use the job only while they count as inside
        // it, and nothing below unwinds or returns before it is closed with none inside.
        *posted.write().unwrap() = Some(unsafe { std::mem::transmute::<Job, Job<'static>>(job) });
        self.is_busy.set(true);
        self.shared.is_resting.store(false, Relaxed);
        state.fetch_add(NEXT_JOB + OPEN, Release);
        self.shared.wake(helpers);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let result = meanwhile();
            job(0);
            result
        }));
        state.fetch_and(!OPEN, AcqRel);
        self.shared.wait_until(|| state.load(Acquire) & INSIDE == 0);
        self.is_busy.set(false);
        *posted.write().unwrap() = None;
        let of_helper = panic.lock().unwrap().take();
        of_helper.map_or(outcome, Err).unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Release);
        self.shared.wake(usize::MAX);
        for helper in self.threads.drain(..) {
            helper.join().ok();
        }
    }
}

impl Shared {
    fn new() -> Self {
        let (state, job, panic, is_stopped, is_resting, helpers) = Default::default();
        let caller = Mutex::new(thread::current());
        Self { state, job, panic, is_stopped, is_resting, caller, helpers }
    }

    /// Gives the helper's number.
    fn add_helper(&self, thread: Thread) -> usize {
        let mut helpers = self.helpers.lock().unwrap();
        helpers.push(thread);
        helpers.len()
    }

    fn helper_count(&self) -> usize {
        self.helpers.lock().unwrap().len()
    }

    fn wake(&self, count: usize) {
        self.helpers.lock().unwrap().iter().take(count).for_each(Thread::unpark);
    }

    fn serve(&self, thread: usize) {
        let (mut last_job, is_stopped) = (0, || self.is_stopped.load(Acquire));
        while !is_stopped() {
            self.wait_until(|| self.state.load(Relaxed) / NEXT_JOB != last_job || is_stopped());
            let join = |state| (state & OPEN != 0).then_some(state + 1);
            let joined = self.state.fetch_update(Acquire, Relaxed, join);
            last_job = joined.unwrap_or_else(|state| state) / NEXT_JOB;
            if joined.is_ok() {
                let job = self.job.read().unwrap().expect("an open job");
                if let Err(panic) = catch_unwind(AssertUnwindSafe(|| job(thread))) {
                    *self.panic.lock().unwrap() = Some(panic);
                }
                if self.state.fetch_sub(1, Release) & (OPEN | INSIDE) == 1 {
                    self.caller.lock().unwrap().unpark();
                }
            }
        }
    }

    /// Waits until `is_done`. The thread yields its core at first, and then sleeps until it is
    /// unparked.
    fn wait_until(&self, is_done: impl Fn() -> bool) {
        let start = Instant::now();
        while !is_done() {
            let stays_awake = start.elapsed() < STAY_AWAKE && !self.is_resting.load(Relaxed);
            if stays_awake { thread::yield_now() } else { thread::park() }
        }
    }
}

#[cfg(test)]
mod tests;
