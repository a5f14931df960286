//! The one thread pool, for emulators and the network alike.
//!
//! A job is open to any helper that turns up, and the caller waits only for those that did. So a
//! thread that is asleep, or has lost its core to another program, holds nobody up.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, RwLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// It is given the number of the thread that runs it.
type Job<'a> = &'a (dyn Fn(usize) + Sync + 'a);

/// Waking a sleeping thread costs more than the usual gap between two jobs.
const STAY_AWAKE: Duration = Duration::from_micros(1500);

/// The parts of [`Board::state`]: the helpers inside the job, whether more may join, and its number.
const INSIDE: u64 = OPEN - 1;
const OPEN: u64 = 1 << 16;
const NEXT_JOB: u64 = OPEN << 1;

/// `count` threads, of which the caller is one.
pub struct Workers {
    board: Arc<Board>,
    helpers: Vec<JoinHandle<()>>,
    is_busy: Cell<bool>,
    shared_time: Cell<Duration>,
}

struct Board {
    state: AtomicU64,
    job: RwLock<Option<Job<'static>>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    is_dismissed: AtomicBool,
    caller: Thread,
}

/// One thread's part of a job's tasks, on a cache line of its own. A thread does its own part first,
/// so that a task mostly finds its memory in the same core's cache as last time, and then the others'.
#[repr(align(128))]
struct Part {
    next: AtomicUsize,
    end: usize,
}

/// Those that the affinity mask and the container's quota allow.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

impl Workers {
    pub fn new(count: usize) -> Result<Self> {
        confine_libtorch_to_this_thread();
        let board = Arc::new(Board {
            state: AtomicU64::new(0),
            job: RwLock::new(None),
            panic: Mutex::new(None),
            is_dismissed: AtomicBool::new(false),
            caller: thread::current(),
        });
        let (is_busy, shared_time) = Default::default();
        let mut workers = Self { board, helpers: Vec::new(), is_busy, shared_time };
        for index in 1..count {
            let board = workers.board.clone();
            let helper = thread::Builder::new().name(format!("worker {index}"));
            let helper = helper.spawn(move || board.serve(index));
            workers.helpers.push(
                helper
                    .with_context(|| format!("cannot start {count} threads (lower --workers)"))?,
            );
        }
        Ok(workers)
    }

    /// All the time so far in which there were tasks to share. The rest was serial.
    pub fn shared_time(&self) -> Duration {
        self.shared_time.get()
    }

    /// Runs `work` on every task, each on whichever thread is free, and waits for them all.
    pub fn for_each<T: Send>(&self, tasks: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
        self.share(tasks, work, 1, || ());
    }

    /// As [`Self::for_each`], but the caller first does `meanwhile`, and any tasks of that by itself.
    pub fn for_each_while<T: Send, R>(
        &self,
        tasks: impl Iterator<Item = T>,
        work: impl Fn(T) + Sync,
        meanwhile: impl FnOnce() -> R,
    ) -> R {
        self.share(tasks, work, 0, meanwhile)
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

    /// No helper is woken for the first `own_tasks`.
    fn share<T: Send, R>(
        &self,
        tasks: impl Iterator<Item = T>,
        work: impl Fn(T) + Sync,
        own_tasks: usize,
        meanwhile: impl FnOnce() -> R,
    ) -> R {
        if self.is_busy.get() {
            tasks.for_each(work);
            return meanwhile();
        }
        let start = Instant::now();
        let tasks: Vec<_> = tasks.map(|task| Mutex::new(Some(task))).collect();
        let threads = tasks.len().min(self.helpers.len() + 1);
        let border = |thread: usize| thread * tasks.len() / threads;
        let part = |thread: usize| Part { next: border(thread).into(), end: border(thread + 1) };
        let parts: Vec<_> = (0..threads).map(part).collect();
        let job = |thread: usize| {
            for Part { next, end } in (thread..thread + threads).map(|at| &parts[at % threads]) {
                while next.load(Relaxed) < *end
                    && let Some(task) = tasks[..*end].get(next.fetch_add(1, Relaxed))
                {
                    let task = task.lock().unwrap().take();
                    work(task.expect("a task is claimed once"));
                }
            }
        };
        let result = self.run(&job, tasks.len().saturating_sub(own_tasks), meanwhile);
        self.shared_time.set(self.shared_time.get() + start.elapsed());
        result
    }

    fn run<R>(&self, job: Job, helpers: usize, meanwhile: impl FnOnce() -> R) -> R {
        let Board { state, job: posted, panic, .. } = &*self.board;
        // SAFETY: only the lifetime changes. Helpers use the job only while they count as inside
        // it, and nothing below unwinds or returns before it is closed with none inside.
        *posted.write().unwrap() = Some(unsafe { std::mem::transmute::<Job, Job<'static>>(job) });
        self.is_busy.set(true);
        state.fetch_add(NEXT_JOB + OPEN, Release);
        self.helpers.iter().take(helpers).for_each(|helper| helper.thread().unpark());
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let result = meanwhile();
            job(0);
            result
        }));
        state.fetch_and(!OPEN, AcqRel);
        wait_until(|| state.load(Acquire) & INSIDE == 0);
        self.is_busy.set(false);
        *posted.write().unwrap() = None;
        let of_helper = panic.lock().unwrap().take();
        of_helper.map_or(outcome, Err).unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.board.is_dismissed.store(true, Release);
        for helper in self.helpers.drain(..) {
            helper.thread().unpark();
            helper.join().ok();
        }
    }
}

impl Board {
    fn serve(&self, thread: usize) {
        confine_libtorch_to_this_thread();
        let (mut last_job, is_dismissed) = (0, || self.is_dismissed.load(Acquire));
        while !is_dismissed() {
            wait_until(|| self.state.load(Relaxed) / NEXT_JOB != last_job || is_dismissed());
            let join = |state| (state & OPEN != 0).then_some(state + 1);
            let joined = self.state.fetch_update(Acquire, Relaxed, join);
            last_job = joined.unwrap_or_else(|state| state) / NEXT_JOB;
            if joined.is_ok() {
                let job = self.job.read().unwrap().expect("an open job");
                if let Err(panic) = catch_unwind(AssertUnwindSafe(|| job(thread))) {
                    *self.panic.lock().unwrap() = Some(panic);
                }
                if self.state.fetch_sub(1, Release) & (OPEN | INSIDE) == 1 {
                    self.caller.unpark();
                }
            }
        }
    }
}

/// libtorch's sums depend on its thread count, and its own threads would compete with ours.
fn confine_libtorch_to_this_thread() {
    tch::set_num_threads(1);
}

/// At first it offers its core to anyone who wants it, and then it sleeps until unparked.
fn wait_until(is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() < STAY_AWAKE { thread::yield_now() } else { thread::park() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;
    use std::sync::Barrier;

    #[test]
    fn results_keep_the_order_of_their_tasks() {
        for count in [1, 2, 5] {
            let workers = Workers::new(count).unwrap();
            assert_eq!(workers.map(0..6, |n| n * n), [0, 1, 4, 9, 16, 25]);
            for length in 0..400 {
                assert!(workers.map(0..length, |n| n).into_iter().eq(0..length));
            }
        }
    }

    #[test]
    fn three_workers_are_three_threads_the_caller_among_them() {
        let together = Barrier::new(3);
        let threads = Workers::new(3).unwrap().map(0..30, |_| {
            together.wait();
            thread::current().id()
        });
        assert!(threads.contains(&thread::current().id()));
        assert_eq!(threads.into_iter().collect::<HashSet<_>>().len(), 3);
    }

    #[test]
    fn a_slow_task_leaves_the_rest_of_its_threads_part_to_another() {
        let done = AtomicUsize::new(0);
        let threads = Workers::new(2).unwrap().map(0..32, |task| {
            while task == 0 && done.load(Relaxed) < 31 {
                thread::yield_now();
            }
            done.fetch_add(1, Relaxed);
            thread::current().id()
        });
        assert!(!threads[1..16].contains(&threads[0]));
    }

    #[test]
    fn helpers_work_while_the_caller_does_something_else_with_tasks_of_its_own() {
        let (workers, together) = (Workers::new(2).unwrap(), Barrier::new(2));
        let meet = |_| {
            together.wait();
        };
        let inner = workers.for_each_while(0..1, meet, || {
            meet(0);
            workers.map(0..3, |n| n + 1)
        });
        assert_eq!(inner, [1, 2, 3]);
    }

    #[test]
    fn a_helpers_panic_reaches_the_caller_and_the_pool_survives() {
        let (workers, together, caller) =
            (Workers::new(2).unwrap(), Barrier::new(2), thread::current().id());
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            workers.for_each(0..2, |_| {
                together.wait();
                assert_eq!(thread::current().id(), caller);
            });
        }));
        assert!(outcome.is_err());
        assert_eq!(workers.map(0..3, |n| n + 1), [1, 2, 3]);
    }
}
