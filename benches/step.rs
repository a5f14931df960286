//! Each part of a training step on Breakout, on the CPU. An element is one environment step.
//! Emulation and preprocessing are of one thread; the rest use every core, as training does.

use std::hint::black_box;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{
    BenchmarkGroup, Criterion, SamplingMode, Throughput, criterion_group, criterion_main,
};
use paac::internals::{
    Config, Phase, Rom, SCREEN_WIDTH, Shape, Shrinker, Stopwatch, learner, power_on,
};
use serde_json::json;

fn breakout(arch: &str) -> (Config, Rom) {
    let settings =
        json!({"env": "Breakout", "arch": arch, "environments": 32, "t_max": 5, "device": "cpu"});
    let config = Config::from_layer(settings.as_object().unwrap()).unwrap();
    let rom = Rom::find(config.experiment.env.game, None).unwrap();
    (config, rom)
}

fn group<'a>(criterion: &'a mut Criterion, name: &str, steps: u64) -> BenchmarkGroup<'a, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(steps)).sampling_mode(SamplingMode::Flat).sample_size(10);
    group.warm_up_time(Duration::from_secs(1)).measurement_time(Duration::from_secs(4));
    group
}

fn environment(criterion: &mut Criterion) {
    let mut console = power_on(&breakout("nature").1).unwrap();
    console.reset();
    let mut screens = [(); 2].map(|()| vec![0; console.screen_height() * SCREEN_WIDTH]);
    let mut actions = console.actions().to_vec().into_iter().cycle();
    let mut group = group(criterion, "environment", 1);
    group.bench_function("emulation", |bencher| {
        bencher.iter(|| {
            let action = actions.next().unwrap();
            for draw in [false, false, true, true] {
                console.step(action, draw);
            }
            if console.game_over() {
                console.reset();
            }
        });
    });
    let (shrinker, mut frame) =
        (Shrinker::new(console.screen_height()), [0; Shape::SCREEN.frame_bytes()]);
    group.bench_function("preprocessing", |bencher| {
        bencher.iter(|| {
            screens.iter_mut().for_each(|screen| console.read_screen(screen));
            shrinker.pool_and_shrink(&screens[0], &screens[1], black_box(&mut frame));
        });
    });
}

fn networks(criterion: &mut Criterion) {
    for arch in ["nature", "nips"] {
        let (config, rom) = breakout(arch);
        let experiment = &config.experiment;
        let compute = config.machine.compute(experiment.arch()).unwrap();
        let mut paac = learner(&config, &rom, compute, 0).unwrap();
        paac.model.initialize(experiment.weight_init, experiment.seed);
        let (mut group, mut updates) = (group(criterion, arch, experiment.steps_per_update()), 1..);
        for (name, phase) in [
            ("whole loop", None),
            ("forward", Some(Phase::Forward)),
            ("backward", Some(Phase::Backward)),
            ("optimiser", Some(Phase::Optimize)),
        ] {
            // A phase's cost depends on the frames, so the whole loop runs and one phase is timed.
            let mut time = |count| {
                let mut stopwatch = Stopwatch::start();
                for number in updates.by_ref().take(count as usize) {
                    paac.advance(experiment.learning_rate, number, &mut stopwatch).unwrap();
                }
                let of_phase = |phase| stopwatch.seconds_by_phase()[phase as usize];
                Duration::from_secs_f64(phase.map_or(stopwatch.seconds(), of_phase))
            };
            group.bench_function(name, |bencher| bencher.iter_custom(&mut time));
        }
    }
}

criterion_group!(benches, environment, networks);
criterion_main!(benches);
