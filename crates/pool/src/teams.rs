//! Long tasks that have jobs of their own.
//!
//! The thread that takes such a task leads a team, at first of one. A thread that finds no task left
//! joins the smallest team and helps with its jobs, and then the next smallest. So no team waits for
//! another, and yet there may be more threads than tasks, or tasks of unequal length.

use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::{ForeignThreads, Shared, Workers};

impl Workers {
    /// As [`Self::map`], and `work` is lent its team.
    pub fn map_in_teams<T: Send, R: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T>,
        work: impl Fn(T, &Workers) -> R + Sync,
    ) -> Vec<R> {
        // Foreign threads form no teams, so they all work on one task after another.
        if tasks.len() < 2 || ForeignThreads::current().is_some() {
            return tasks.map(|task| work(task, self)).collect();
        }
        let teams = Vec::from_iter((0..tasks.len()).map(|_| Arc::new(Shared::new())));
        let (mut results, is_recording) =
            (Vec::from_iter(teams.iter().map(|_| None)), self.is_recording());
        let lead = |((task, team), result): ((T, &Arc<Shared>), &mut Option<_>)| {
            // Dropping it sends its helpers away, after a panic too.
            let team = Self::of_caller(team.clone());
            if is_recording {
                team.start_trace();
            }
            *result = Some((work(task, &team), team.finish_trace()));
        };
        let choosing = Mutex::new(());
        let help = || {
            while let Some((team, number)) = join_smallest(&teams, &choosing) {
                team.serve(number);
            }
        };
        self.share(tasks.zip(&teams).zip(&mut results), lead, |_| usize::MAX, || (), help);

        let (results, traces): (_, Vec<_>) = results.into_iter().flatten().unzip();
        if let Some(recording) = self.recording.borrow_mut().as_mut().filter(|_| is_recording) {
            let job = recording.trace.jobs.last_mut().expect("this job");
            job.teams = traces.into_iter().flatten().collect();
        }
        results
    }
}

/// Adds this thread to the smallest team that is still at work, and gives its number there.
fn join_smallest<'a>(
    teams: &'a [Arc<Shared>],
    choosing: &Mutex<()>,
) -> Option<(&'a Shared, usize)> {
    let _one_at_a_time = choosing.lock().unwrap();
    let at_work = teams.iter().filter(|team| !team.is_stopped.load(Acquire));
    let team = at_work.min_by_key(|team| team.helper_count())?;
    Some((team, team.add_helper(thread::current())))
}
