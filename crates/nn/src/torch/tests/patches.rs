//! Distinct patches against libtorch's dense work, which is given the same ReLU masks.

use tch::{Kind, Tensor};

use crate::compute::Arithmetic;
use crate::cpu::CpuEngine;
use crate::testing::*;
use crate::torch::model::split;
use crate::torch::transfer::download;
use crate::*;

/// docs/performance.md states this. It is a share of each tensor's norm.
const INT16_TOLERANCE: f64 = 5e-3;

/// Some stacks, whether they are a step and not a sample, and whether they are learned from.
type Batch = (Vec<usize>, bool, Pass);

fn check(network: &mut Network, footage: &Footage, batches: &[Batch]) {
    tch::set_num_threads(1);
    let (id, mut recorded) = (unique(), Vec::<usize>::new());
    for (stacks, is_step, pass) in batches {
        let observations = if *is_step { footage.step(stacks, id) } else { footage.sample(stacks) };
        network.forward_stateless(observations, *pass).unwrap();
        recorded.extend(stacks.iter().filter(|_| *pass == Pass::Training));
    }
    let leaves = split(network.layers(), &Tensor::from_slice(&network.read(Buffer::Weights)));
    let leaves = Vec::from_iter(leaves.iter().map(|leaf| leaf.copy().set_requires_grad(true)));
    let bytes =
        Vec::from_iter(recorded.iter().map(|&index| footage.sample(&[]).frame(index))).concat();
    let mut top = Tensor::from_slice(&bytes).view([-1, 4, 84, 84]).to_kind(Kind::Float) / 255.0;
    if let Some(InputNormalization { mean, scale }) = network.input_normalization() {
        let [mean, scale] = [mean, scale].map(|it| Tensor::from_slice(&it).view([84, 84]));
        top = ((top - mean) * scale).clamp(-5.0, 5.0);
    }
    let (engine, mut pairs) = (network.engine::<CpuEngine>(), leaves.chunks(2));
    let (patches, passes) = (engine.model().torso.patches.as_ref().unwrap(), engine.passes());
    let limit =
        if network.compute().arithmetic == Arithmetic::Int16 { INT16_TOLERANCE } else { 1e-4 };
    for (index, (layer, pair)) in network.spec().torso.iter().zip(&mut pairs).enumerate() {
        let mut sums = match *layer {
            Layer::Conv { stride, .. } => {
                top.conv2d(&pair[0], Some(&pair[1]), stride as i64, 0, 1, 1)
            }
            _ => top.flatten(1, -1).linear(&pair[0], Some(&pair[1])),
        };
        if network.spec().layer_norm {
            let centred = &sums - sums.mean_dim(1, true, None);
            sums = &centred / (centred.square().mean_dim(1, true, None) + 1e-5).sqrt();
        }
        let ours = Tensor::from_slice(&match layer {
            Layer::Conv { .. } => patches.recorded_activations(&passes.torso.patches, index),
            _ => passes.top().to_vec(),
        });
        let ours =
            ours.view([sums.size()[0], -1, sums.size()[1]]).transpose(1, 2).reshape_as(&sums);
        let error = ((&ours - sums.relu()).norm() / sums.relu().norm()).double_value(&[]);
        assert!(error <= limit, "layer {index} is off by {error:e}");
        top = sums * ours.gt(0.0);
    }
    let heads = Vec::from_iter(pairs.map(|pair| top.linear(&pair[0], Some(&pair[1])).view(-1)));
    let expected = Outputs { logits: download(&heads[0]), values: download(&heads[1]) };
    assert_outputs_close(&network.recorded_outputs(), &expected, limit);

    let of_outputs = noise_like(&expected);
    network.backward(&of_outputs);
    let of_heads = Tensor::from_slice(&[of_outputs.logits, of_outputs.values].concat());
    let expected =
        Tensor::run_backward(&[Tensor::cat(&heads, 0).dot(&of_heads)], &leaves, false, false);
    let mut squared_norm = 0.0;
    for ((name, ours), expected) in network.arrays(&[Buffer::Gradient]).0.iter().zip(&expected) {
        let ours = ours.floats().unwrap();
        assert_close(ours, &download(expected), limit, name);
        squared_norm += dot(ours, ours);
    }
    assert_close(
        &[network.clip_and_step(1.0, 0.0).powi(2)],
        &[squared_norm as f32],
        1e-5,
        "the norm",
    );
}

fn check_everywhere(footage: Footage) {
    for arch in [Arch::Nature, Arch::Nips] {
        for compute in every_native() {
            let mut network = network(spec(arch), compute, 1);
            for rows in [1, 7, 32, 256] {
                println!("{arch:?}, {compute}, {rows} rows");
                let rollout = [
                    (footage.batch(rows, 0), true, Pass::Training),
                    (footage.batch(1, 9), false, Pass::Inference),
                    (footage.batch(rows, 1), true, Pass::Training),
                    (footage.batch(rows, 2), true, Pass::Training),
                    (footage.batch(rows, 3), true, Pass::Inference),
                ];
                check(&mut network, &footage, &rollout[..if rows > 32 { 1 } else { 5 }]);
            }
        }
    }
}

#[test]
fn outputs_and_gradients_equal_libtorchs_on_a_still_game() {
    check_everywhere(Footage::still_game(InputShape::SCREEN));
}

#[test]
fn outputs_and_gradients_equal_libtorchs_on_a_scrolling_game_with_starts() {
    check_everywhere(Footage::scrolling_game());
}

#[test]
fn outputs_and_gradients_equal_libtorchs_on_noise() {
    check_everywhere(Footage::noise(InputShape::SCREEN));
}

#[test]
fn outputs_and_gradients_equal_libtorchs_on_blank_screens() {
    check_everywhere(Footage::of(
        InputShape::SCREEN,
        |[_, time, ..], _| if time % 16 < 12 { 0 } else { 255 },
    ));
}

#[test]
fn a_minibatch_after_a_rollout_equals_libtorchs_with_and_without_input_normalisation() {
    let footage = Footage::still_game(InputShape::SCREEN);
    let dealt = noise(2, 8 * 40).enumerate().filter(|(_, x)| x % 4 == 0);
    let batches = [
        (footage.batch(40, 0), true, Pass::Inference),
        (footage.batch(40, 1), true, Pass::Inference),
        (
            dealt.flat_map(|(at, _)| footage.stack(at / 40, at % 40)).collect(),
            false,
            Pass::Training,
        ),
    ];
    for compute in every_native() {
        for normalize_inputs in [false, true] {
            let spec = NetworkSpec { normalize_inputs, ..spec(Arch::Nature) };
            check(&mut network(spec, compute, 2), &footage, &batches);
        }
    }
}

#[test]
fn other_widths_and_depths_equal_libtorchs() {
    let (footage, spec) =
        (Footage::scrolling_game(), NetworkSpec { torso: UNUSUAL, ..spec(Arch::Nips) });
    for compute in every_native() {
        let batches = [(footage.batch(19, 0), true, Pass::Training)];
        check(&mut network(spec, compute, 2), &footage, &batches);
    }
}

#[test]
fn layer_norm_equals_libtorchs_in_a_rollout_that_also_infers() {
    let footage = Footage::scrolling_game();
    let rollout = [
        (footage.batch(19, 0), true, Pass::Training),
        (footage.batch(19, 5), true, Pass::Inference),
        (footage.batch(19, 1), true, Pass::Training),
    ];
    for torso in [Arch::Nips.layers(), UNUSUAL] {
        let spec = NetworkSpec { torso, layer_norm: true, ..spec(Arch::Nips) };
        every_native().for_each(|it| check(&mut network(spec, it, 2), &footage, &rollout));
    }
}

#[test]
fn a_long_rollout_equals_libtorchs() {
    let footage = Footage::still_game(InputShape::SCREEN);
    let rollout =
        Vec::from_iter((0..600).map(|time| (footage.batch(1, time), true, Pass::Training)));
    check(&mut network(spec(Arch::Nips), fastest(), 1), &footage, &rollout);
}
