//! The threads on which the kernels and the agents compute. All objects of a Python thread share them.

use std::cell::RefCell;
use std::rc::Rc;
use std::{mem, process};

use anyhow::Result;
use paac_pool::{ForeignThreads, Job, Workers};

use crate::openmp;

struct Pool {
    workers: Rc<Workers>,
    process: u32,
    threads: usize,
    /// How many of them serve the present call.
    used: usize,
}

impl Drop for Pool {
    fn drop(&mut self) {
        // A forked process has none of its parent's threads, so it must never wait for them.
        if self.process != process::id() {
            mem::forget(self.workers.clone());
        }
    }
}

thread_local! {
    static POOL: RefCell<Option<Pool>> = const { RefCell::new(None) };
}

/// Runs the jobs of `work` on `count` of PyTorch's threads, or else of ours, which then sleep.
pub fn on_threads<R>(count: usize, work: impl FnOnce() -> Result<R>) -> Result<R> {
    if count < 2 {
        return work();
    }
    if let Some(team) = openmp::team(count) {
        return team.serve(work);
    }
    let process = process::id();
    let mut pool = match POOL.take().filter(|it| it.process == process && it.threads >= count) {
        Some(pool) => pool,
        None => Pool { workers: Workers::new(count)?.into(), process, threads: count, used: 0 },
    };
    pool.used = count;
    let workers = pool.workers.clone();
    POOL.set(Some(pool));
    let outcome = ForeignThreads { count, run }.serve(work);
    workers.rest();
    outcome
}

fn run(job: Job) {
    POOL.with_borrow(|pool| {
        let Pool { workers, used, .. } = pool.as_ref().expect("`on_threads` has made the pool");
        workers.for_each_while(1..*used, job, || job(0));
    });
}
