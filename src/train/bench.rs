//! Short timed runs that write nothing, to find what suits a machine.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::{Learner, Resources, check_memory};
use crate::config::Config;
use crate::phases::Stopwatch;

/// More environments learn less from each step, so the fewest that come this near the best speed win.
const NEAR_ENOUGH: f64 = 0.9;
/// More environments than this for each worker gain nothing on a CPU.
const MOST_PER_WORKER: usize = 32;

/// The numbers of threads that a trial's tasks are replayed on.
pub const MODELLED_THREADS: [usize; 6] = [2, 4, 8, 16, 32, 64];
/// A trace grows with time, so it covers no more than this of a trial.
const TRACED_SECONDS: f64 = 10.0;

#[derive(Clone, Default, Serialize)]
pub struct Timing {
    pub workers: usize,
    pub environments: usize,
    pub steps_per_s: f64,
    /// The share of one thread's time that lies outside the pool's jobs.
    pub serial_share: f64,
    /// For each of [`MODELLED_THREADS`], the speed that the model predicts, over one thread's.
    pub predicted_speedups: BTreeMap<usize, f64>,
}

#[derive(Clone, Copy)]
pub struct Trial {
    pub workers: usize,
    pub environments: usize,
}

/// The trials that are worth timing, starting from the config's own environments.
pub fn trials(config: &Config, cores: usize, on_gpu: bool) -> Vec<Trial> {
    let mut workers = vec![1, cores / 4, cores / 2, cores];
    workers.retain(|&count| count > 0);
    workers.dedup();
    let least = config.experiment.environments;
    let sizes = move |workers: usize| {
        let most = (workers * MOST_PER_WORKER * if on_gpu { 4 } else { 1 }).max(2 * least);
        let doubled = std::iter::successors(Some(least), |size| Some(2 * size));
        doubled
            .take_while(move |&size| size <= most.min(65_536))
            .map(move |environments| Trial { workers, environments })
    };
    workers.into_iter().flat_map(sizes).collect()
}

/// Trains for at least `seconds`, after one update to warm up.
pub fn time(config: &Config, resources: &Resources, seconds: f64) -> Result<Timing> {
    check_memory(config, resources)?;
    let Learner { mut algorithm, mut actor } = Learner::initialized(config, resources)?;
    let workers = actor.network.workers().clone();
    let mut advance = |updates, steps, watch: &mut Stopwatch| -> Result<u64> {
        Ok(algorithm.advance(&mut actor, config.pace(updates, steps), watch)?.experience.steps)
    };
    let first_steps = advance(0, 0, &mut Stopwatch::start())?;
    let (mut watch, mut trace, mut steps) = (Stopwatch::start(), None, 0);
    workers.start_trace();
    for updates in 1.. {
        steps += advance(updates, (first_steps + steps) % config.run.steps, &mut watch)?;
        if watch.seconds() >= seconds.min(TRACED_SECONDS) {
            trace = trace.or_else(|| workers.finish_trace());
        }
        if watch.seconds() >= seconds {
            break;
        }
    }
    let trace = trace.expect("the trace ends no later than the trial");
    Ok(Timing {
        workers: resources.workers,
        environments: config.experiment.environments,
        steps_per_s: steps as f64 / watch.seconds(),
        serial_share: trace.serial.div_duration_f64(trace.replay(1)),
        predicted_speedups: MODELLED_THREADS.map(|it| (it, trace.speedup(it))).into(),
    })
}

pub fn best(timings: &[Timing]) -> Option<&Timing> {
    let fastest = timings.iter().map(|timing| timing.steps_per_s).fold(0.0, f64::max);
    let near = timings.iter().filter(|timing| timing.steps_per_s >= NEAR_ENOUGH * fastest);
    near.min_by(|a, b| {
        a.environments.cmp(&b.environments).then(b.steps_per_s.total_cmp(&a.steps_per_s))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn more_workers_are_tried_with_more_environments() {
        let config = testing::config(serde_json::json!({"environments": 32}));
        let tried = |cores| {
            Vec::from_iter(
                trials(&config, cores, false).iter().map(|it| (it.workers, it.environments)),
            )
        };
        assert_eq!(tried(2), [(1, 32), (1, 64), (2, 32), (2, 64)]);
        assert_eq!(tried(16).last(), Some(&(16, 512)));
    }

    #[test]
    fn the_best_is_the_fewest_environments_near_the_top_speed() {
        let timings = [(2, 32, 800.0), (2, 64, 910.0), (4, 64, 950.0), (4, 128, 1000.0)].map(
            |(workers, environments, steps_per_s)| Timing {
                workers,
                environments,
                steps_per_s,
                ..Timing::default()
            },
        );
        assert_eq!(best(&timings).map(|it| (it.workers, it.environments)), Some((4, 64)));
    }
}
