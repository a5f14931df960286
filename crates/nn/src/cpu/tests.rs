//! Each fast path against plain code. `torch/tests` holds them against libtorch too.

use paac_pool::Workers;

use super::linear::Linear;
use super::matrix::Matrix;
use super::simd::{LANES, Line, Simd, floats, floats_mut, vectorised};
use super::{Cpu, CpuEngine, Level, activations};
use crate::testing::*;
use crate::{Arch, Buffer, Element, InputShape, NetworkSpec, Pass};

/// A matrix of `rows` by `columns` sums, each of `depth` terms.
fn sums([rows, columns, depth]: [usize; 3], term: impl Fn(usize, usize, usize) -> f32) -> Vec<f32> {
    let sum = |at: usize| (0..depth).map(|k| term(at / columns, at % columns, k)).sum();
    (0..rows * columns).map(sum).collect()
}

#[test]
fn every_level_treats_zeros_and_nan_as_scalar_code_does() {
    let values = [0.0, -0.0, 1.5, -2.0, f32::NAN, f32::from_bits(1), f32::NEG_INFINITY];
    let (zeros, ones) = (Line([-0.0; LANES]), Line([1.0; LANES]));
    for level in Level::available() {
        for (lane, value) in (0..LANES).flat_map(|lane| values.map(|value| (lane, value))) {
            let (mut line, mut expected) = (Line::ZERO, [0.0; LANES]);
            line.0[lane] = value;
            expected[lane] = if value <= 0.0 { 0.0 } else { 1.0 };
            let (lanes, kept) = vectorised!(level, |simd| {
                let kept = simd.where_positive(simd.load(&line), simd.load(&ones));
                (simd.nonzero([&zeros, &line, &zeros]), simd.store(kept))
            });
            assert_eq!(lanes, u16::from(value != 0.0) << lane, "{value} on {level:?}");
            assert_eq!(kept.0, expected, "{value} on {level:?}");
        }
    }
}

#[test]
fn every_level_sums_the_lanes_by_halves() {
    for seed in 1..20 {
        let mut lanes = signed_noise(seed, LANES);
        let line = Line(lanes[..].try_into().unwrap());
        for half in [8, 4, 2, 1] {
            (0..half).for_each(|lane| lanes[lane] += lanes[lane + half]);
        }
        for level in Level::available() {
            let sum = vectorised!(level, |simd| simd.sum_of_lanes(simd.load(&line)));
            assert_eq!(sum, lanes[0], "{level:?}");
        }
    }
}

#[test]
fn a_linear_map_and_its_gradients_equal_plain_loops() {
    let workers = Workers::new(2).unwrap();
    for (rows, inputs, outputs) in [(1, 4, 256), (3, 70, 1), (70, 100, 37), (261, 176, 150)] {
        let (linear, flat) = (Linear { inputs, outputs }, signed_noise(1, (inputs + 1) * outputs));
        let (w, bias) = flat.split_at(inputs * outputs);
        let x = Vec::from_iter(signed_noise(2, rows * inputs).iter().map(|x| x.max(0.0)));
        let dy = signed_noise(3, rows * outputs);
        let mut y = sums([rows, outputs, inputs], |r, o, i| x[r * inputs + i] * w[o * inputs + i]);
        y.iter_mut().zip(bias.iter().cycle()).for_each(|(y, bias)| *y += bias);
        let dx = sums([rows, inputs, outputs], |r, i, o| dy[r * outputs + o] * w[o * inputs + i]);
        let dw = sums([outputs, inputs, rows], |o, i, r| dy[r * outputs + o] * x[r * inputs + i]);
        let expected = [dw, sums([1, outputs, rows], |_, o, r| dy[r * outputs + o])].concat();

        let mut weights = vec![Line::ZERO; linear.lines()];
        linear.strips(&mut |strip| strip.pack(&flat, floats_mut(&mut weights)));
        let [x, dy] =
            [(&x, inputs), (&dy, outputs)].map(|(it, n)| Matrix::from_rows(n, it.chunks(n)));
        for level in Level::available() {
            let cpu = Cpu { level, workers: &workers };
            assert_close(&linear.forward(cpu, &weights, &x).to_vec(), &y, 1e-5, "y");
            let ours = linear.transposed(cpu, &weights).input_gradient(cpu, &dy);
            assert_close(&ours.to_vec(), &dx, 1e-5, "the gradient of x");
            assert_eq!(linear.input_gradient(cpu, &weights, &dy).to_vec(), ours.to_vec());
            let (mut packed, mut ours) = (vec![Line::ZERO; linear.lines()], vec![0.0; flat.len()]);
            linear.add_weight_gradient(cpu, &x, &dy, &mut packed);
            linear.strips(&mut |strip| strip.unpack(floats(&packed), &mut ours));
            assert_close(&ours, &expected, 1e-5, "the gradient of the weights");
        }
    }
}

#[test]
fn the_activations_equal_the_standard_librarys() {
    let extremes = [1e-20, -1e-6, 1e30, -1e30, f32::INFINITY, f32::NEG_INFINITY];
    for x in (-40_000..40_000).map(|x| x as f32 / 1000.0).chain(extremes) {
        let (sigmoid, tanh) = (1.0 / (1.0 + f64::from(-x).exp()), f64::from(x).tanh());
        assert!(
            (f64::from(activations::sigmoid(x)) - sigmoid).abs() <= 4e-7 * sigmoid + 1e-12,
            "{x}"
        );
        assert!((f64::from(activations::tanh(x)) - tanh).abs() <= 4e-7 * tanh.abs(), "{x}");
    }
    assert!(activations::sigmoid(f32::NAN).is_nan() && activations::tanh(f32::NAN).is_nan());
}

#[test]
fn distinct_patches_equal_the_plain_layers() {
    for torso in [Arch::Nature.layers(), Arch::Nips.layers(), UNUSUAL, MIXED_NORMS] {
        // The same pixels as floats do not fit the fast path.
        let [(fast, ours), (plain, expected)] = [Element::Byte, Element::Float].map(|element| {
            let input = InputShape { element, ..InputShape::SCREEN };
            let spec = NetworkSpec { input, torso, ..spec(Arch::Nips) };
            let mut network = network(spec, fastest(), 2);
            assert_eq!(
                network.engine::<CpuEngine>().model().torso.patches.is_some(),
                element == Element::Byte
            );
            let outputs = rollout(&mut network, &Footage::for_spec(&spec), [9, 3], Pass::Training);
            let product = network.jacobian_vector_product(&signed_noise(2, spec.weight_count()));
            network.backward(&noise_like(&outputs));
            (network, (outputs, product))
        });
        assert_outputs_close(&ours.0, &expected.0, 1e-5);
        // These limits leave room for a ReLU at zero to flip.
        assert_close(&ours.1, &expected.1, 1e-2, "the Jacobian-vector product");
        assert_gradients_close(&fast, &plain, 1e-2);
        assert!(fast.read(Buffer::Weights) == plain.read(Buffer::Weights));
    }
}

#[test]
fn impala_on_distinct_patches_equals_the_plain_layers() {
    let [(fast, ours), (plain, expected)] = [Element::Byte, Element::Float].map(|element| {
        let spec = NetworkSpec {
            input: InputShape { element, ..InputShape::SCREEN },
            ..spec(Arch::Impala)
        };
        let mut network = network(spec, fastest(), 2);
        let outputs = rollout(&mut network, &Footage::for_spec(&spec), [3, 2], Pass::Training);
        network.backward(&noise_like(&outputs));
        (network, outputs)
    });
    assert_outputs_close(&ours, &expected, 1e-5);
    assert_gradients_close(&fast, &plain, 1e-3);
}

#[test]
fn int16_is_close_to_f32_at_every_level() {
    let (spec, footage) = (spec(Arch::Nature), Footage::scrolling_game());
    let learn = |compute| {
        let mut network = network(spec, compute, 2);
        let outputs = rollout(&mut network, &footage, [5, 2], Pass::Training);
        let product = network.jacobian_vector_product(&signed_noise(2, spec.weight_count()));
        network.backward(&noise_like(&outputs));
        (network, outputs, product)
    };
    let expected = learn(fastest());
    for level in Level::available() {
        let ours = learn(in_int16(native(level)));
        assert!(ours.1 != expected.1);
        assert_outputs_close(&ours.1, &expected.1, 2e-3);
        // ReLUs near zero flip. `torch/tests` compares more tightly, with the same ReLUs active.
        assert_close(&ours.2, &expected.2, 5e-2, "the Jacobian-vector product");
        assert_gradients_close(&ours.0, &expected.0, 5e-2);
    }
}

#[test]
fn inference_gives_the_outputs_of_training_passes_and_keeps_little() {
    let (footage, id) = (Footage::still_game(InputShape::SCREEN), unique());
    let [mut inferring, mut training] = [(); 2].map(|()| network(spec(Arch::Nature), fastest(), 1));
    for (time, rows) in [20, 20, 9, 1, 20].repeat(8).into_iter().enumerate() {
        let stacks = footage.batch(rows, time);
        let expected =
            training.forward_stateless(footage.step(&stacks, id), Pass::Training).unwrap();
        for observations in [footage.step(&stacks, id), footage.sample(&stacks)] {
            let ours = inferring.forward_stateless(observations, Pass::Inference).unwrap();
            assert!(ours == expected);
        }
    }
    let is_small =
        |network: crate::Network| network.engine::<CpuEngine>().passes().torso.patches.are_small();
    assert!(is_small(inferring) && !is_small(training));
}
