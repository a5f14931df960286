//! Each part of a step of plain A2C on Breakout, on every core. An element is one environment step.
//! Emulation includes preprocessing.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use paac::internals::{Communicator, Config, Learner, Phase, Resources, Stopwatch, to_map};
use serde_json::json;

fn phases(criterion: &mut Criterion) {
    for arch in ["nature", "nips"] {
        let settings = to_map(&json!({"env": "Breakout", "arch": arch, "device": "cpu"}));
        let config = Config::from_recipe("a2c", settings).unwrap();
        let resources = Resources::find(&config, Communicator::SOLO).unwrap();
        let Learner { mut algorithm, mut actor } =
            Learner::initialized(&config, &resources).unwrap();
        let (mut group, mut updates) = (criterion.benchmark_group(arch), 0..);
        group.throughput(Throughput::Elements(config.experiment.steps_per_update()));
        group.sampling_mode(SamplingMode::Flat).sample_size(10);
        group.warm_up_time(Duration::from_secs(1)).measurement_time(Duration::from_secs(3));
        for (name, phase) in [
            ("whole loop", None),
            ("emulation", Some(Phase::Emulate)),
            ("forward", Some(Phase::Forward)),
            ("backward", Some(Phase::Backward)),
            ("optimiser", Some(Phase::Optimize)),
        ] {
            // A phase's cost depends on the frames, so the whole loop runs and one phase is timed.
            let mut time = |count| {
                let mut stopwatch = Stopwatch::start();
                for number in updates.by_ref().take(count as usize) {
                    algorithm.advance(&mut actor, config.pace(number, 0), &mut stopwatch).unwrap();
                }
                let of_phase = |phase| stopwatch.seconds_by_phase()[phase as usize];
                Duration::from_secs_f64(phase.map_or(stopwatch.seconds(), of_phase))
            };
            group.bench_function(name, |bencher| bencher.iter_custom(&mut time));
        }
    }
}

criterion_group!(benches, phases);
criterion_main!(benches);
