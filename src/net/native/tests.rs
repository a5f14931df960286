use serde_json::json;
use tch::{Device, Kind, Tensor};

use super::simd::floats;
use super::*;
use crate::env::{Batch, Shape};
use crate::net::layers::{Layer, Layout};
use crate::net::moments::Moments;
use crate::net::parameters::Parameters;
use crate::net::{Arch, WeightInit};
use crate::random::{Purpose, stream};
use crate::team::Team;
use crate::testing::{self, noise};

const ADAM: Rule = Rule::Adam { beta1: 0.9, beta2: 0.99, epsilon: 1e-5 };
const GAMES: usize = 8;
const STEPS: usize = 40;

/// Frames, and sequences of observations among them.
struct Footage {
    frames: FrameStore,
    sequences: Vec<Vec<Stack>>,
}

impl Footage {
    /// Random play, with a new game every `frame_limit` frames.
    fn of_game(env: &str, frame_limit: u32) -> Self {
        let config = testing::config(json!({"env": env, "frame_limit": frame_limit}));
        let world = config.experiment.world(&config.machine).unwrap();
        let seat = |index| (world.environment().unwrap(), stream(1, Purpose::Evaluation, index));
        let seats = (0..GAMES).map(seat).collect();
        let mut batch = Batch::new(seats, STEPS, Device::Cpu, testing::workers(1));
        let mut sequences = vec![Vec::new(); GAMES];
        for step in 0..STEPS as u32 {
            sequences.iter_mut().zip(batch.stacks().as_chunks().0).for_each(|(a, b)| a.push(*b));
            batch.step(noise(step, GAMES).map(|x| Some(x as usize % 4)));
        }
        Self { frames: batch.into_frames(), sequences }
    }

    fn of_pixels(pixel: impl Fn(usize, u32) -> u8) -> Self {
        let mut frames = FrameStore::new(Shape::SCREEN, STEPS + 3, 1, Device::Cpu);
        let [plane] = frames.planes_mut([0]);
        for (at, x) in noise(1, plane.len()).enumerate() {
            plane[at] = pixel(at / Shape::SCREEN.frame_bytes(), x);
        }
        let sequence = (0..STEPS as i64).map(|at| [at, at + 1, at + 2, at + 3]).collect();
        Self { frames, sequences: vec![sequence] }
    }

    /// `rows` observations, each a step later than in `batch(rows, step - 1)`.
    fn batch(&self, rows: usize, step: usize) -> Vec<i64> {
        let count = self.sequences.len();
        (0..rows)
            .flat_map(|row| self.sequences[row % count][(row / count + step) % STEPS])
            .collect()
    }
}

fn layout(arch: Arch) -> Layout {
    Layout::of_torso(arch.layers(), Shape::SCREEN)
}

fn weights(arch: Arch) -> Tensor {
    WeightInit::Uniform.draw(&layout(arch), &mut stream(1, Purpose::Weights, 0))
}

fn native(arch: Arch, rule: Rule, level: Level, workers: usize) -> Native {
    let plan = Plan::of(arch.layers()).unwrap();
    let mut native = Native::new(plan, rule, level, testing::workers(workers));
    native.write(Buffer::Weights, &weights(arch));
    native
}

fn signed_noise(key: u32, like: &Tensor) -> Tensor {
    let values: Vec<_> = noise(key, like.numel()).map(|x| (x % 200) as f32 / 100.0 - 1.0).collect();
    Tensor::from_slice(&values).view_as(like)
}

/// Every recorded observation's sums in one layer, as `[N, channels, positions]`.
fn recorded_sums(native: &Native, layer: usize) -> Tensor {
    let stage = native.plan.stages().nth(layer).unwrap();
    let mut sums = Vec::new();
    for (chunk, observations) in &native.recorded {
        let ledger = &native.chunks[*chunk].ledgers[layer];
        for observation in observations.clone() {
            (0..stage.positions)
                .for_each(|at| sums.extend(floats(ledger.sums_at(stage, observation, at))));
        }
    }
    let size = [-1, stage.positions as i64, (stage.width * LANES) as i64];
    Tensor::from_slice::<f32>(&sums).view(size).transpose(1, 2)
}

#[track_caller]
fn assert_close(ours: &Tensor, reference: &Tensor, limit: f64, what: &str) {
    let [error, norm] = [&(ours - reference), reference].map(|x| x.norm().double_value(&[]));
    assert!(error <= limit * norm, "{what} is off by {:e}", error / norm);
}

/// Holds `passes` against libtorch's dense work, which is given the same ReLU masks.
fn check(native: &mut Native, arch: Arch, footage: &Footage, passes: &[(Vec<i64>, Tape)]) {
    check_scaled(native, arch, footage, passes, None);
}

fn check_scaled(
    native: &mut Native,
    arch: Arch,
    footage: &Footage,
    passes: &[(Vec<i64>, Tape)],
    scaling: Option<&Scaling>,
) {
    scaling.inspect(|scaling| native.scale_inputs(scaling));
    let (mut features, mut stacks) = (Vec::new(), Vec::new());
    for (batch, tape) in passes {
        let output = native.forward(footage.frames.sight(batch), *tape);
        if tape.is_learned_from() {
            features.push(output);
            stacks.extend(batch);
        }
    }
    let leaves = layout(arch).split(&weights(arch));
    let leaves: Vec<_> = leaves.iter().map(|leaf| leaf.copy().set_requires_grad(true)).collect();
    let mut output = footage.frames.gather(&stacks).to_kind(Kind::Float) / 255.0;
    if let Some(Scaling { mean, scale }) = scaling {
        output = ((output - mean) * scale).clamp(-5.0, 5.0);
    }
    for (index, (layer, pair)) in arch.layers().iter().zip(leaves.chunks(2)).enumerate() {
        let sums = match *layer {
            Layer::Conv { stride, .. } => output.conv2d(&pair[0], Some(&pair[1]), stride, 0, 1, 1),
            Layer::Dense { .. } => output.flatten(1, -1).linear(&pair[0], Some(&pair[1])),
        };
        let ours = recorded_sums(native, index).reshape_as(&sums);
        assert_close(&ours, &sums, 1e-4, &format!("layer {index}"));
        output = sums * ours.gt(0.0);
    }
    assert_close(&Tensor::cat(&features, 0), &output, 1e-4, "the output");

    let pull = signed_noise(5, &output);
    native.backward(&footage.frames, &pull);
    let expected = Tensor::run_backward(&[output * pull], &leaves, false, false);
    let gradient = native.read(Buffer::Gradient);
    for (index, ours) in layout(arch).split(&gradient).iter().enumerate() {
        assert_close(ours, &expected[index], 1e-4, &layout(arch).0[index].0);
    }
    let squared_norm = gradient.square().sum(Kind::Double);
    assert_close(&native.squared_gradient_norm(), &squared_norm, 1e-5, "the norm");
}

fn check_everywhere(footage: Footage) {
    for arch in [Arch::Nature, Arch::Nips] {
        for level in Level::available() {
            let mut native = native(arch, ADAM, level, 2);
            for rows in [1, 7, 32, 256] {
                println!("{arch:?}, {}, {rows} rows", level.name());
                let rollout = [
                    (footage.batch(rows, 0), Tape::Record),
                    (footage.batch(1, 9), Tape::Skip),
                    (footage.batch(rows, 1), Tape::Record),
                    (footage.batch(rows, 2), Tape::Record),
                    (footage.batch(rows, 3), Tape::Skip),
                ];
                check(&mut native, arch, &footage, &rollout[..if rows > 32 { 1 } else { 5 }]);
            }
        }
    }
}

#[test]
fn outputs_and_gradients_equal_libtorchs_on_a_still_game() {
    check_everywhere(Footage::of_game("Breakout", 108_000));
}

#[test]
fn outputs_and_gradients_equal_libtorchs_on_a_scrolling_game_with_starts() {
    check_everywhere(Footage::of_game("ChopperCommand", 60));
}

#[test]
fn outputs_and_gradients_equal_libtorchs_on_noise() {
    check_everywhere(Footage::of_pixels(|_, x| x as u8));
}

#[test]
fn outputs_and_gradients_equal_libtorchs_on_blank_screens() {
    check_everywhere(Footage::of_pixels(|frame, _| if frame % 16 < 12 { 0 } else { 255 }));
}

#[test]
fn a_minibatch_after_a_rollout_equals_libtorchs_with_and_without_scaled_inputs() {
    let footage = Footage::of_game("Pong", 108_000);
    let mut moments = Moments::new("input", &[84, 84]);
    moments.add(&footage.frames.newest_inputs(&footage.batch(100, 0)), Team::SOLO);
    let all = footage.sequences.concat();
    let dealt = all.iter().zip(noise(2, all.len())).filter(|(_, x)| x % 4 == 0);
    let passes = [
        (footage.batch(40, 0), Tape::Follow),
        (footage.batch(40, 1), Tape::Follow),
        (dealt.flat_map(|(stack, _)| *stack).collect(), Tape::Minibatch),
    ];
    for level in Level::available() {
        for scaling in [None, Some(&moments.scaling())] {
            let native = &mut native(Arch::Nature, ADAM, level, 2);
            check_scaled(native, Arch::Nature, &footage, &passes, scaling);
        }
    }
}

#[test]
fn a_long_rollout_does_not_drift_from_dense_work() {
    let footage = Footage::of_game("Breakout", 108_000);
    let rollout: Vec<_> = (0..600).map(|step| (footage.batch(1, step), Tape::Record)).collect();
    check(&mut native(Arch::Nips, ADAM, Level::available()[0], 1), Arch::Nips, &footage, &rollout);
}

#[test]
fn passes_that_are_not_learned_from_give_the_features_of_recorded_ones() {
    let footage = Footage::of_game("Breakout", 108_000);
    let [mut skipping, mut glancing, mut following, mut recording] =
        [(); 4].map(|()| native(Arch::Nature, ADAM, Level::available()[0], 1));
    for (step, rows) in [20, 20, 9, 1, 20].repeat(8).into_iter().enumerate() {
        let batch = footage.batch(rows, step);
        let expected = recording.forward(footage.frames.sight(&batch), Tape::Record);
        for (torso, tape) in [
            (&mut skipping, Tape::Skip),
            (&mut glancing, Tape::Glance),
            (&mut following, Tape::Follow),
        ] {
            assert_close(&torso.forward(footage.frames.sight(&batch), tape), &expected, 1e-5, "it");
        }
    }
    assert!(following.chunks[0].observation_count() < chunk::LONGEST_CHAIN * ROWS);
}

#[test]
fn any_number_of_workers_gives_the_same_bits() {
    let footage = Footage::of_game("Breakout", 108_000);
    let trained = |workers| {
        let mut native = native(Arch::Nature, ADAM, Level::available()[0], workers);
        for number in 1..=3 {
            let pass =
                |step| native.forward(footage.frames.sight(&footage.batch(35, step)), Tape::Record);
            let features = Tensor::cat(&[0, 1].map(pass), 0);
            native.backward(&footage.frames, &features);
            let scale = native.squared_gradient_norm().rsqrt();
            native.step(&Step { scale, rate: 1e-3, number });
        }
        native.read(Buffer::Weights)
    };
    let one = trained(1);
    assert!(one != weights(Arch::Nature) && one == trained(2) && one == trained(5));
}

#[test]
fn each_optimiser_equals_its_libtorch_form() {
    let rms_prop = Rule::RmsProp { alpha: 0.99, epsilon: 1e-3 };
    for rule in [ADAM, rms_prop, Rule::RmsPropTf { alpha: 0.9, epsilon: 0.1 }] {
        for level in Level::available() {
            let (mut ours, start) = (native(Arch::Nips, rule, level, 2), weights(Arch::Nips));
            let mut plain =
                Parameters::new(layout(Arch::Nips), rule, Device::Cpu, testing::workers(1));
            plain.write(Buffer::Weights, &start);
            for number in 1..=3 {
                let gradient = signed_noise(number as u32, &start);
                ours.write(Buffer::Gradient, &gradient);
                plain.write(Buffer::Gradient, &gradient);
                let step = Step { scale: Tensor::from(0.5f32), rate: 1e-2, number };
                ours.step(&step);
                plain.step(&step);
            }
            for &buffer in [&[Buffer::Weights], rule.state()].concat().iter() {
                assert_close(&ours.read(buffer), &plain.read(buffer), 1e-5, &format!("{buffer:?}"));
            }
        }
    }
}
