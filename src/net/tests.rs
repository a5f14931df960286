use tch::{Device, Kind, Tensor};

use super::layers::Layout;
use super::parameters::Parameters;
use super::torch::{Chunked, Passes, Plain};
use super::*;
use crate::env::Shape;
use crate::random::{Purpose, stream};
use crate::team::Team;
use crate::testing::{self, noise};

const FRAMES: usize = 40;

fn noisy_frames() -> FrameStore {
    let mut frames = FrameStore::new(Shape::SCREEN, FRAMES, 1, Device::Cpu);
    let [plane] = frames.planes_mut([0]);
    noise(1, plane.len()).zip(plane).for_each(|(x, pixel)| *pixel = x as u8);
    frames
}

fn parameters(arch: Arch, workers: usize) -> Parameters {
    let layout = Layout::of_torso(arch.layers(), Shape::SCREEN);
    let weights = WeightInit::Uniform.draw(&layout, &mut stream(1, Purpose::Weights, 0));
    let rule = Rule::Adam { beta1: 0.9, beta2: 0.99, epsilon: 1e-5 };
    let mut parameters = Parameters::new(layout, rule, Device::Cpu, testing::workers(workers));
    parameters.write(Buffer::Weights, &weights);
    parameters
}

/// The features of two recorded batches with a skipped one between them, then every gradient.
fn features_and_gradients(
    mut passes: impl Passes,
    mut parameters: Parameters,
    batch: usize,
) -> Vec<Tensor> {
    let frames = noisy_frames();
    let [first, _, second] =
        [(2, Tape::Record), (3, Tape::Skip), (4, Tape::Record)].map(|(key, tape)| {
            let stacks: Vec<_> =
                noise(key, 4 * batch).map(|x| i64::from(x) % FRAMES as i64).collect();
            passes.forward(&frames, &stacks, tape)
        });
    let features = Tensor::cat(&[first, second], 0);
    let pull: Vec<_> = noise(5, features.numel()).map(|x| (x % 200) as f32 / 100.0 - 1.0).collect();
    passes.backward(&frames, &Tensor::from_slice(&pull).view_as(&features), &mut parameters);
    [features].into_iter().chain(parameters.views(Buffer::Gradient)).collect()
}

fn plain(arch: Arch, batch: usize) -> Vec<Tensor> {
    let parameters = parameters(arch, 1);
    features_and_gradients(Plain::new(arch.layers(), &parameters, Kind::Float), parameters, batch)
}

fn chunked(arch: Arch, batch: usize, kind: Kind, workers: usize) -> Vec<Tensor> {
    let parameters = parameters(arch, workers);
    let passes = Chunked::new(arch.layers(), &parameters, kind, testing::workers(workers));
    features_and_gradients(passes, parameters, batch)
}

fn assert_close(ours: &[Tensor], reference: &[Tensor], for_features: f64, for_gradients: f64) {
    assert_eq!(ours.len(), reference.len());
    for (index, (ours, reference)) in ours.iter().zip(reference).enumerate() {
        let error = ((ours - reference).norm() / reference.norm()).double_value(&[]);
        assert!(
            error < if index == 0 { for_features } else { for_gradients },
            "tensor {index} is off by {error:e}"
        );
    }
}

#[test]
fn the_chunked_passes_equal_the_plain_ones() {
    for arch in [Arch::Nature, Arch::Nips] {
        for batch in [1, 7, 20] {
            // The gradients' limit leaves room for a ReLU at zero to flip.
            assert_close(&chunked(arch, batch, Kind::Float, 2), &plain(arch, batch), 1e-5, 1e-2);
        }
    }
}

#[test]
fn bf16_is_chosen_unasked_only_for_convolutions_where_it_is_fast() {
    assert_eq!(Precision::Auto.kind(Arch::Nips, true), Kind::BFloat16);
    assert_eq!(Precision::Auto.kind(Arch::Nips, false), Kind::Float);
    assert_eq!(Precision::Auto.kind(Arch::Mlp, true), Kind::Float);
    assert_eq!(Precision::Bf16.kind(Arch::Mlp, false), Kind::BFloat16);
    assert_eq!(Precision::F32.kind(Arch::Nips, true), Kind::Float);
}

#[test]
fn bf16_stays_near_f32() {
    for arch in [Arch::Nature, Arch::Nips] {
        assert_close(&chunked(arch, 9, Kind::BFloat16, 2), &plain(arch, 9), 1e-2, 0.15);
    }
}

#[test]
fn the_chunked_passes_give_the_same_bits_on_any_number_of_workers() {
    for kind in [Kind::Float, Kind::BFloat16] {
        assert!(chunked(Arch::Nips, 17, kind, 1) == chunked(Arch::Nips, 17, kind, 3));
    }
}

#[test]
fn working_copies_follow_the_weights_in_each_precision() {
    for kind in [Kind::Float, Kind::BFloat16] {
        let (frames, mut parameters) = (noisy_frames(), parameters(Arch::Nips, 1));
        let new = |parameters: &Parameters| {
            Chunked::new(Arch::Nips.layers(), parameters, kind, testing::workers(1))
        };
        let mut older = new(&parameters);
        parameters.write(Buffer::Weights, &-parameters.read(Buffer::Weights));
        older.weights_changed();
        let [ours, expected] = [older, new(&parameters)]
            .map(|mut passes| passes.forward(&frames, &[0, 1, 2, 3], Tape::Skip));
        assert!(ours == expected);
    }
}

#[test]
fn initial_weights_have_the_stated_scale() {
    let mut layout = Layout::default();
    layout.add("dense1", &[64, 400]);
    let draw =
        |init: WeightInit| layout.split(&init.draw(&layout, &mut stream(1, Purpose::Weights, 0)));
    let largest = |tensor: &Tensor| tensor.abs().max().double_value(&[]);

    let orthogonal = draw(WeightInit::Orthogonal);
    let twice_identity = Tensor::eye(64, (Kind::Float, Device::Cpu)) * 2.0;
    assert!(largest(&(orthogonal[0].mm(&orthogonal[0].tr()) - twice_identity)) < 1e-5);
    let kaiming = draw(WeightInit::Kaiming);
    assert!((kaiming[0].var(false).double_value(&[]) * 400.0 - 2.0).abs() < 0.05);
    assert_eq!([largest(&orthogonal[1]), largest(&kaiming[1])], [0.0; 2]);
    assert!(
        draw(WeightInit::Uniform).iter().all(|tensor| (0.045..=0.05).contains(&largest(tensor)))
    );
}

/// Heads under each readout, with rows for them that fill several tasks and part of another.
fn heads_and_thoughts() -> ([Heads; 3], Tensor) {
    let layout = Heads::layout(70, 5, false);
    let draw = |key| WeightInit::Uniform.draw(&layout, &mut stream(key, Purpose::Weights, 0));
    let thoughts = Tensor::cat(&Vec::from_iter((1..10).map(draw)), 0).slice(0, 0, 50 * 70, 1);
    let (thoughts, workers) = (thoughts.view([50, 70]) * 20.0, testing::workers(2));
    let heads = [Readout::ActorCritic, Readout::Q, Readout::Dueling].map(|readout| {
        let rule = Rule::RmsProp { alpha: 0.9, epsilon: 1.0 };
        let mut parameters = Parameters::new(layout.clone(), rule, Device::Cpu, workers.clone());
        parameters.write(Buffer::Weights, &draw(0));
        parameters.kernels = Some(native::Level::choose().unwrap());
        let mut heads = Heads::new(parameters, readout, !readout.is_q());
        heads.returns.iter_mut().for_each(|it| it.add(&(draw(1).unsqueeze(1) + 3.0), Team::SOLO));
        heads
    });
    (heads, thoughts)
}

#[test]
fn the_heads_give_by_row_what_they_give_as_tensors() {
    let (all_heads, thoughts) = heads_and_thoughts();
    for heads in all_heads {
        let Outputs { logits, values } = heads.outputs(&thoughts);
        let expected = [heads.logits(&thoughts).view(-1), heads.values(&thoughts)];
        let ours = [logits, values].map(|ours| Tensor::from_slice(&ours));
        assert_close(&ours, &expected, 1e-6, 1e-6);
    }
}

#[test]
fn the_heads_native_backward_pass_equals_autograds() {
    let (all_heads, thoughts) = heads_and_thoughts();
    let thoughts = thoughts.set_requires_grad(true);
    let pull = |key, count| Vec::from_iter(noise(key, count).map(|x| (x % 7) as f32 - 3.0));
    let slopes = Outputs { logits: pull(1, 250), values: pull(2, 50) };
    for mut heads in all_heads {
        let of_thoughts = heads.backward_from(&slopes, &thoughts);
        let ours = [of_thoughts, heads.parameters.read(Buffer::Gradient)];

        let mut loss = heads.logits(&thoughts).view(-1).dot(&Tensor::from_slice(&slopes.logits));
        if heads.returns.is_some() {
            loss += heads.values(&thoughts).dot(&Tensor::from_slice(&slopes.values));
        }
        let expected = [heads.backward(&loss, &thoughts), heads.parameters.read(Buffer::Gradient)];
        assert_close(&ours, &expected, 1e-5, 1e-5);
    }
}
