//! The one thread pool, for emulators and the network alike.

use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender, bounded};

type Job<'a> = &'a (dyn Fn() + Sync + 'a);

/// Waking a sleeping thread costs more than the usual gap between two jobs.
const STAY_AWAKE: Duration = Duration::from_micros(1500);

/// `count` threads, of which the caller is one.
pub struct Workers {
    helpers: Vec<(Sender<Job<'static>>, JoinHandle<()>)>,
    finished: Receiver<thread::Result<()>>,
    /// Not `Sync`, so there is one job at a time and no task can start another.
    one_caller: PhantomData<Cell<()>>,
}

impl Workers {
    pub fn new(count: usize) -> Result<Self> {
        confine_libtorch_to_this_thread();
        let (report, finished) = bounded(count);
        let spawn = |index| {
            let (sender, jobs) = bounded::<Job>(1);
            let report = report.clone();
            let thread =
                thread::Builder::new().name(format!("worker {index}")).spawn(move || {
                    confine_libtorch_to_this_thread();
                    while let Some(job) = receive(&jobs) {
                        report.send(catch_unwind(AssertUnwindSafe(job))).ok();
                    }
                })?;
            Ok((sender, thread))
        };
        let helpers = (1..count)
            .map(spawn)
            .collect::<Result<_>>()
            .with_context(|| format!("cannot start {count} threads (lower --workers)"))?;
        Ok(Self { helpers, finished, one_caller: PhantomData })
    }

    /// Runs `work` on every task, each on whichever thread is free, and waits for them all.
    pub fn for_each<I>(&self, tasks: I, work: impl Fn(I::Item) + Sync)
    where
        I: Iterator + Send,
    {
        let helpers_wanted = tasks.size_hint().1.unwrap_or(usize::MAX).saturating_sub(1);
        let queue = Mutex::new(tasks);
        let next = || queue.lock().ok()?.next();
        self.run(helpers_wanted.min(self.helpers.len()), &|| {
            while let Some(task) = next() {
                work(task);
            }
        });
    }

    /// As [`Self::for_each`], with the results in the tasks' order.
    pub fn map<I, R: Send>(&self, tasks: I, work: impl Fn(I::Item) -> R + Sync) -> Vec<R>
    where
        I: ExactSizeIterator + Send,
    {
        let mut results: Vec<_> = (0..tasks.len()).map(|_| None).collect();
        self.for_each(tasks.zip(&mut results), |(task, result)| *result = Some(work(task)));
        results.into_iter().flatten().collect()
    }

    fn run(&self, helpers: usize, job: Job) {
        // SAFETY: only the lifetime changes. Nothing below unwinds or returns before every helper
        // that was sent the job has reported, after its last use of it.
        let shared = unsafe { std::mem::transmute::<Job, Job<'static>>(job) };
        let started =
            self.helpers[..helpers].iter().filter(|(jobs, _)| jobs.send(shared).is_ok()).count();
        let mut outcome = catch_unwind(AssertUnwindSafe(job));
        for _ in 0..started {
            outcome = outcome.and(receive(&self.finished).unwrap_or(Ok(())));
        }
        if let Err(panic) = outcome {
            resume_unwind(panic);
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        for (jobs, thread) in self.helpers.drain(..) {
            drop(jobs);
            thread.join().ok();
        }
    }
}

/// libtorch's sums depend on its thread count, and its own threads would compete with ours.
fn confine_libtorch_to_this_thread() {
    tch::set_num_threads(1);
}

fn receive<T>(channel: &Receiver<T>) -> Option<T> {
    let start = Instant::now();
    while channel.is_empty() && start.elapsed() < STAY_AWAKE {
        thread::yield_now();
    }
    channel.recv().ok()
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
            assert!(workers.map(0..0, |n| n).is_empty());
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
