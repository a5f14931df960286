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
    /// If the tasks led teams, each one's own jobs.
    pub teams: Vec<Trace>,
}

/// A team in the model, which is at work until `free_at` and then has `jobs` left.
struct Team<'a> {
    threads: usize,
    free_at: Duration,
    jobs: std::slice::Iter<'a, JobTimes>,
    /// Its leader's serial time is spread evenly around its jobs.
    gap: Duration,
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
        if !self.teams.is_empty() {
            return self.replay_teams(threads);
        }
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

    /// As in the pool, a free thread leads a task that is left, or else joins the smallest team.
    fn replay_teams(&self, threads: usize) -> Duration {
        let latency = if threads == 1 { Duration::ZERO } else { LATENCY };
        let (mut left, mut teams) = (self.teams.iter(), Vec::<Team>::new());
        let (mut now, mut free) = (latency, threads);
        loop {
            for _ in 0..std::mem::take(&mut free) {
                if let Some(Trace { jobs, serial }) = left.next() {
                    let gap = *serial / (jobs.len() as u32 + 1);
                    teams.push(Team { threads: 1, free_at: now + gap, jobs: jobs.iter(), gap });
                } else if let Some(smallest) = teams.iter_mut().min_by_key(|team| team.threads) {
                    smallest.threads += 1;
                }
            }
            let Some(next) = (0..teams.len()).min_by_key(|&at| teams[at].free_at) else {
                return now + latency;
            };
            let team = &mut teams[next];
            now = team.free_at;
            match team.jobs.next() {
                Some(job) => team.free_at += job.replay(team.threads) + team.gap,
                None => free = teams.remove(next).threads,
            }
        }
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
        JobTimes { tasks, meanwhile: Duration::from_micros(meanwhile), teams: Vec::new() }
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

    #[test]
    fn a_replay_of_teams_equals_a_hand_calculation() {
        // Each job takes 200 alone and 104 with help, and has 10 before it and after it.
        let team = |jobs: u64| Trace {
            jobs: (0..jobs).map(|_| job(&[100, 100], 0)).collect(),
            serial: Duration::from_micros(10 * (jobs + 1)),
        };
        let unequal = JobTimes { teams: vec![team(1), team(3)], ..job(&[220, 640], 0) };
        // On two threads, the first team's joins the second for its last two jobs. On three, the
        // first team has the spare thread, and both then join in the second's first job.
        let helped = 2 + 10 + 210 + 2 * 114 + 2;
        let expected = [860, helped, helped, 2 + 10 + 3 * 114 + 2];
        assert_eq!([1, 2, 3, 4].map(|threads| unequal.replay(threads).as_micros()), expected);
    }
}
