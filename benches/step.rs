//! Each part of a training step on Breakout, on the CPU. An element is one environment step.
//! Emulation and preprocessing are of one thread; the rest use every core, as training does.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::measurement::WallTime;
use criterion::{
    BenchmarkGroup, Criterion, SamplingMode, Throughput, criterion_group, criterion_main,
};
use paac::internals::{
    Compute, Config, Rom, SCREEN_WIDTH, Shape, Shrinker, Stopwatch, Tape, learner, power_on,
};
use serde_json::json;
use tch::Tensor;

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
        let (experiment, machine) = (&config.experiment, &config.machine);
        let mut paac =
            learner(&config, &rom, Compute::choose(machine.device, machine.precision).unwrap(), 0)
                .unwrap();
        paac.model.initialize(experiment.weight_init, experiment.seed);
        let (mut group, mut updates) = (group(criterion, arch, experiment.steps_per_update()), 1..);

        group.bench_function("whole loop", |bencher| {
            bencher.iter(|| {
                paac.advance(
                    experiment.learning_rate,
                    updates.next().unwrap(),
                    &mut Stopwatch::start(),
                )
                .unwrap()
            });
        });

        let (model, frames, stacks) = (&mut paac.model, paac.batch.frames(), paac.batch.stacks());
        for (index, name) in ["forward", "backward", "optimiser"].into_iter().enumerate() {
            // Each needs the one before it, so all three run and one is timed.
            let mut times_of_one_update = || {
                let start = Instant::now();
                let features: Vec<_> = (0..experiment.t_max)
                    .map(|_| model.torso.forward(frames, stacks, Tape::Record))
                    .collect();
                // The last observation's value, to bootstrap from.
                let _ = model.torso.forward(frames, stacks, Tape::Skip);
                let forward = start.elapsed();
                let features = Tensor::cat(&features, 0).set_requires_grad(true);
                let loss = model.heads.logits(&features).mean(None)
                    + model.heads.values(&features).mean(None);
                model.backward(frames, &loss, &features);
                let backward = start.elapsed() - forward;
                let _ = model.clip_and_step(experiment.clip, 0.0, updates.next().unwrap());
                [forward, backward, start.elapsed() - forward - backward]
            };
            group.bench_function(name, |bencher| {
                bencher.iter_custom(|count| (0..count).map(|_| times_of_one_update()[index]).sum())
            });
        }
    }
}

criterion_group!(benches, environment, networks);
criterion_main!(benches);
