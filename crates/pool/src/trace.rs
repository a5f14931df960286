//! A record of the pool's jobs, and a model that replays it on any number of threads.

use std::ops::Range;
use std::time::Duration;

/// The model's time for a helper to join a job, and again for the caller to see that it has ended.
const LATENCY: Duration = Duration::from_micros(2);

/// How long each task of each job took, and the time between the jobs.
#[derive(Default)]
pub struct Trace {
    pub jobs: Vec<JobTimes>,
    pub serial: Duration,
}

pub struct JobTimes {
    pub tasks: Vec<Duration>,
    /// The time that the caller spent before it took any task.
    pub meanwhile: Duration,
}

impl Trace {
    /// The time that the same work would take on some `threads`, if no thread slowed another.
    pub fn replay(&self, threads: usize) -> Duration {
        self.serial + self.jobs.iter().map(|job| job.replay(threads)).sum::<Duration>()
    }

    pub fn speedup(&self, threads: usize) -> f64 {
        self.replay(1).div_duration_f64(self.replay(threads))
    }
}

impl JobTimes {
    /// Models the job's time. As in the pool, each thread takes its own part of the tasks and then
    /// the next threads'.
    pub fn replay(&self, threads: usize) -> Duration {
        let mut parts = Vec::from_iter(parts(self.tasks.len(), threads));
        let mut free_at = vec![LATENCY; threads];
        free_at[0] = self.meanwhile;
        let mut end = self.meanwhile;
        for _ in &self.tasks {
            let thread = (0..threads).min_by_key(|&thread| free_at[thread]).expect("a thread");
            let count = parts.len();
            let task = (thread..thread + count).find_map(|part| parts[part % count].next());
            free_at[thread] += self.tasks[task.expect("a task is left")];
            end = end.max(free_at[thread] + if thread == 0 { Duration::ZERO } else { LATENCY });
        }
        end
    }
}

/// Gives each thread's own range of tasks, which is the same from one job to the next.
pub fn parts(tasks: usize, threads: usize) -> impl Iterator<Item = Range<usize>> {
    let threads = threads.min(tasks);
    (0..threads).map(move |thread| thread * tasks / threads..(thread + 1) * tasks / threads)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(tasks: &[u64], meanwhile: u64) -> JobTimes {
        let tasks = tasks.iter().map(|&time| Duration::from_micros(time)).collect();
        JobTimes { tasks, meanwhile: Duration::from_micros(meanwhile) }
    }

    #[test]
    fn a_replay_equals_a_hand_calculation() {
        let times = |job: JobTimes| [1, 2, 8].map(|threads| job.replay(threads).as_micros());
        assert_eq!(times(job(&[100; 4], 0)), [400, 204, 104]);
        // The helper does its own two tasks and then the caller's second.
        assert_eq!(times(job(&[100, 10, 10, 10], 0)), [130, 100, 100]);
        assert_eq!(times(job(&[10, 10, 10, 100], 0)), [130, 114, 104]);
        assert_eq!(times(job(&[10, 10], 50)), [70, 50, 50]);
        let trace = Trace { jobs: vec![job(&[100; 4], 0)], serial: Duration::from_micros(44) };
        assert_eq!(trace.speedup(8), 3.0);
    }
}
