//! Jobs on the threads of another library, whose idle threads would spin against our helpers.

use std::cell::Cell;
use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;

use crate::{Job, trace};

thread_local! {
    static CURRENT: Cell<Option<ForeignThreads>> = const { Cell::new(None) };
}

/// Threads that are not ours, such as OpenMP's.
#[derive(Clone, Copy)]
pub struct ForeignThreads {
    /// How many of them take tasks, the caller among them.
    pub count: usize,
    /// Calls the job on each thread with that thread's number, and waits for all. The job does not
    /// unwind.
    pub run: fn(Job),
}

impl ForeignThreads {
    /// While `work` runs, this thread's [`Workers`](crate::Workers) give their tasks to these
    /// and not to their helpers, but for those of `for_each_while`.
    pub fn serve<R>(self, work: impl FnOnce() -> R) -> R {
        let outer = CURRENT.replace(Some(self));
        let outcome = catch_unwind(AssertUnwindSafe(work));
        CURRENT.set(outer);
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    pub(crate) fn current() -> Option<Self> {
        CURRENT.get()
    }

    /// As in the pool, each thread does its own part of the tasks first, and then the others'.
    pub(crate) fn for_each<T: Send>(self, tasks: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
        let mut tasks = Vec::from_iter(tasks).into_iter();
        if tasks.len() < 2 {
            return tasks.for_each(work);
        }
        let parts = trace::parts(tasks.len(), self.count);
        let parts =
            parts.map(|it| Mutex::new(Vec::from_iter(tasks.by_ref().take(it.len())).into_iter()));
        let (parts, first_panic) = (Vec::from_iter(parts), Mutex::new(None));
        let job = |thread: usize| {
            for at in thread..thread + parts.len() {
                iter::from_fn(|| parts[at % parts.len()].lock().unwrap().next()).for_each(&work);
            }
        };
        (self.run)(&|thread| {
            if thread < self.count
                && let Err(panic) = catch_unwind(AssertUnwindSafe(|| job(thread)))
            {
                first_panic.lock().unwrap().get_or_insert(panic);
            }
        });
        if let Some(panic) = first_panic.into_inner().unwrap() {
            resume_unwind(panic);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Barrier;
    use std::thread;

    use super::*;
    use crate::Workers;

    fn four_named_threads(job: Job) {
        thread::scope(|scope| {
            for number in 0..4 {
                let thread = thread::Builder::new().name(number.to_string());
                thread.spawn_scoped(scope, move || job(number)).unwrap();
            }
        });
    }

    #[test]
    fn they_take_the_tasks_and_pass_on_panics_while_they_serve() {
        let (foreign, workers) =
            (ForeignThreads { count: 3, run: four_named_threads }, Workers::new(1));
        let (workers, together) = (workers.unwrap(), Barrier::new(3));
        let names = foreign.serve(|| {
            workers.map(0..30, |_| {
                together.wait();
                thread::current().name().unwrap().to_owned()
            })
        });
        assert_eq!(HashSet::from_iter(names), HashSet::from(["0", "1", "2"].map(String::from)));

        let failing = || foreign.serve(|| workers.for_each(0..9, |task| assert_ne!(task, 7)));
        assert!(catch_unwind(AssertUnwindSafe(failing)).is_err());
        assert_eq!(workers.map(0..2, |_| thread::current().id()), [thread::current().id(); 2]);
    }
}
