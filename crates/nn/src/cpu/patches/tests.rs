//! Random stacks of operations on distinct patches, against the plain layers.

use std::ops::Range;

use paac_pool::Workers;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::Observations;
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Line, floats, floats_mut};
use crate::cpu::torso::{NativeTorso, TorsoPasses};
use crate::cpu::{Cpu, Gemm, Level};
use crate::testing::{Footage, assert_close, dot, signed_noise};
use crate::*;

const CASES: u64 = 80;
/// These fill one group and begin another.
const ENVIRONMENTS: usize = 18;
const STEPS: usize = 2;

/// A random torso, and what it looks at.
struct Case {
    seed: u64,
    torso: Torso,
    /// Without ReLUs and max-pools, no rounding can switch a unit on or off.
    is_smooth: bool,
    input: InputShape,
    is_noisy: bool,
    normalizes_inputs: bool,
}

/// What a torso gives. The gradient is flat, and is that of `of_features`.
#[derive(PartialEq)]
struct Results {
    features: Vec<f32>,
    tangent: Vec<f32>,
    gradient: Vec<f32>,
}

fn random_window(random: &mut Pcg64, shape: &[usize]) -> Window {
    let kernel: usize = random.random_range(1..=5);
    let least_padding = kernel.saturating_sub(shape[1].min(shape[2])).div_ceil(2);
    let padding = random.random_range(least_padding..=kernel / 2);
    Window { kernel, stride: *[1, 1, 2, 3, kernel].choose(random).unwrap(), padding }
}

fn random_channels(random: &mut Pcg64) -> usize {
    *[5, 7, 16, 16, 20, 32, 48, 64].choose(random).unwrap()
}

impl Case {
    fn new(seed: u64) -> Self {
        let random = &mut Pcg64::seed_from_u64(seed);
        let stack = *[1, 3, 4, 9].choose(random).unwrap();
        let [height, width] = [(); 2].map(|()| random.random_range(3..14));
        let mut case = Self {
            seed,
            torso: Torso::new(&[stack, height, width]),
            is_smooth: random.random_bool(0.3),
            input: InputShape { stack, height, width, element: Element::Byte },
            is_noisy: random.random_bool(0.3),
            normalizes_inputs: random.random_bool(0.3),
        };
        let count = random.random_range(1..6);
        let convolution = random.random_range(0..count.min(2));
        for index in 0..count {
            match if index == convolution { 0 } else { random.random_range(0..5) } {
                0 => {
                    let window = random_window(random, case.shape());
                    case.then(Primitive::Conv { channels: random_channels(random), window });
                }
                1 => case.add_residual_block(random),
                2 => case.add_two_branches(random),
                _ => case.then(Primitive::MaxPool(random_window(random, case.shape()))),
            }
            case.maybe_activate(random);
        }
        case.then(Primitive::Flatten);
        case.maybe_activate(random);
        if random.random_bool(0.8) {
            case.then(Primitive::Linear { width: *[9, 32, 100, 128].choose(random).unwrap() });
            case.maybe_activate(random);
        }
        case
    }

    fn shape(&self) -> &[usize] {
        self.torso.shape_of(self.torso.last())
    }

    fn then(&mut self, primitive: Primitive) {
        if !(self.is_smooth && matches!(primitive, Primitive::Relu | Primitive::MaxPool(_))) {
            self.torso.then(primitive, "layer");
        }
    }

    fn maybe_activate(&mut self, random: &mut Pcg64) {
        // LayerNorm makes a few channels so alike that rounding would decide a max-pool.
        if random.random_bool(0.25) && self.shape()[0] > 4 {
            self.then(Primitive::LayerNorm);
        }
        if random.random_bool(0.5) {
            self.then(Primitive::Relu);
        }
    }

    fn add_residual_block(&mut self, random: &mut Pcg64) {
        let (shortcut, channels) = (self.torso.last(), self.shape()[0]);
        for _ in 0..random.random_range(0..3) {
            let padding = random.random_range(0..2);
            let window = Window { kernel: 2 * padding + 1, stride: 1, padding };
            self.maybe_activate(random);
            self.then(match random.random_bool(0.8) {
                true => Primitive::Conv { channels, window },
                false => Primitive::MaxPool(window),
            });
        }
        self.maybe_activate(random);
        self.torso.push(Primitive::Add, &[shortcut, self.torso.last()], "sum");
    }

    /// The sum of two convolutions of one value, of which neither determines the other.
    fn add_two_branches(&mut self, random: &mut Pcg64) {
        let (input, channels, stride) =
            (self.torso.last(), random_channels(random), random.random_range(1..3));
        for padding in [(); 2].map(|()| random.random_range(0..2)) {
            let window = Window { kernel: 2 * padding + 1, stride, padding };
            self.torso.push(Primitive::Conv { channels, window }, &[input], "branch");
        }
        self.torso.push(Primitive::Add, &[input + 2, input + 1], "sum");
    }

    /// Where each operation that has weights lies in a flat buffer, and its fan-in.
    fn layers(&self) -> Vec<(Range<usize>, usize)> {
        let (mut end, operations) = (0, self.torso.operations().iter());
        let layer = |it: &Operation| {
            let (start, [weight, bias]) = (end, [0, 1].map(|at| it.tensors[at].size()));
            end += weight + bias;
            (start..end, weight / bias)
        };
        operations.filter(|it| !it.tensors.is_empty()).map(layer).collect()
    }

    fn weights(&self, key: u32) -> Vec<f32> {
        let layers = self.layers();
        let mut weights = signed_noise(key, layers.last().unwrap().0.end);
        for (range, fan_in) in layers {
            weights[range].iter_mut().for_each(|it| *it *= 2.0 / (fan_in as f32).sqrt());
        }
        weights
    }

    /// A sprite that moves over stripes, or noise. Floats take the plain layers.
    fn footage(&self, element: Element) -> Footage {
        Footage::of(InputShape { element, ..self.input }, |[episode, time, y, x], noise| match () {
            _ if self.is_noisy => noise as u8,
            _ if y == episode && x.abs_diff((time + episode) % 11) < 2 => 230,
            _ => (y / 3 * 50 + x / 6 * 30 + time % 2 * 9) as u8,
        })
    }

    /// Records some steps, each after a pass that only infers.
    fn run(&self, gemm: Gemm, footage: &Footage, workers: &Workers) -> Results {
        let (cpu, layers) = (Cpu { level: gemm.level, workers }, self.layers());
        let mut torso = NativeTorso::new(&self.torso, footage.shape, gemm);
        let on_pictures = self.torso.operations().iter().take_while(|it| it.output_shape.len() > 1);
        match &torso.patches {
            Some(patches) => assert!(patches.operations() >= on_pictures.count()),
            None => assert_eq!(footage.shape.element, Element::Float),
        }
        if self.normalizes_inputs {
            let [mean, scale] = [3, 4].map(|key| signed_noise(key, self.input.frame_bytes()));
            let scale = scale.iter().map(|it| 3.0 + 2.0 * it).collect();
            torso.normalize_inputs(InputNormalization { mean, scale });
        }
        let ranges = Vec::from_iter(torso.ranges());
        let zeros = || vec![Line::ZERO; ranges.last().unwrap().end];
        let [weights, direction] = [1, 2].map(|key| {
            let (flat, mut packed) = (self.weights(key), zeros());
            for (index, ((own, _), range)) in layers.iter().zip(&ranges).enumerate() {
                let packed = floats_mut(&mut packed[range.clone()]);
                torso.strips(index, &mut |strip| strip.pack(&flat[own.clone()], packed));
            }
            packed
        });

        torso.prepare_weights(&weights, workers);
        let mut passes = TorsoPasses::default();
        let forward = |passes: &mut TorsoPasses, observations: Observations, pass| {
            observations.with_frames(|batch| torso.forward(cpu, &weights, passes, batch, pass))
        };
        for time in 0..STEPS {
            let (other, stacks) = (footage.batch(2, 7), footage.batch(ENVIRONMENTS, time));
            forward(&mut passes, footage.step(&other, 0), Pass::Inference);
            let values = forward(&mut passes, footage.step(&stacks, 0), Pass::Training);
            passes.recorded.append(values);
        }
        let features = passes.recorded.features().to_vec();
        let stacks = footage.batch(ENVIRONMENTS, STEPS - 1);
        let last = footage.sample(&stacks).part(ENVIRONMENTS - 1..ENVIRONMENTS);
        let alone = forward(&mut passes, last, Pass::Inference).features().to_vec();
        assert!(features.ends_with(&alone), "case {} depends on its batch", self.seed);

        let tangent = torso.tangent(cpu, &weights, &passes, &direction).unwrap().to_vec();
        let (of_features, mut packed) = (of_features(&features), zeros());
        let of_features = Matrix::from_rows(alone.len(), of_features.chunks(alone.len()));
        torso.backward(cpu, &weights, &passes, of_features, &mut packed);
        let mut gradient = vec![0.0; layers.last().unwrap().0.end];
        for (index, ((own, _), range)) in layers.iter().zip(&ranges).enumerate() {
            let (packed, flat) = (floats(&packed[range.clone()]), &mut gradient[own.clone()]);
            torso.strips(index, &mut |strip| strip.unpack(packed, flat));
        }
        let nonzero = |numbers: &[f32]| numbers.iter().filter(|&&it| it != 0.0).count();
        assert_eq!(nonzero(floats(&packed)), nonzero(&gradient), "padding has a gradient");
        Results { features, tangent, gradient }
    }
}

fn of_features(features: &[f32]) -> Vec<f32> {
    signed_noise(5, features.len())
}

#[test]
fn random_stacks_of_operations_equal_the_plain_layers_at_every_level() {
    let [one, three] = [1, 3].map(|count| Workers::new(count).unwrap());
    let fastest = Gemm { level: Level::available()[0], is_int16: false };
    for case in (0..CASES).map(Case::new) {
        let [bytes, floats] = [Element::Byte, Element::Float].map(|it| case.footage(it));
        let expected = case.run(fastest, &floats, &one);
        for (level, is_int16) in
            Level::available().into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            let ours = case.run(Gemm { level, is_int16 }, &bytes, &one);
            let what =
                |part| format!("{part} of case {} on {level:?}, int16 {is_int16}", case.seed);
            let limit = if is_int16 { 5e-3 } else { 1e-4 };
            assert_close(&ours.features, &expected.features, limit, &what("the features"));
            // In int16 some ReLUs and max-pools go the other way, and one patch that is seen everywhere
            // can then change much of a gradient.
            if is_int16 && !case.is_smooth {
                assert_close(&ours.tangent, &expected.tangent, 0.1, &what("the tangent"));
            } else {
                assert_close(&ours.tangent, &expected.tangent, limit, &what("the tangent"));
                for (range, _) in case.layers() {
                    let [ours, expected] = [&ours, &expected].map(|it| &it.gradient[range.clone()]);
                    assert_close(ours, expected, limit, &what("a gradient"));
                }
            }
            // Whichever way they go, both derivatives are of the same function.
            let by_tangent = dot(&ours.tangent, &of_features(&ours.features));
            let error = (dot(&ours.gradient, &case.weights(2)) - by_tangent).abs();
            let norm = dot(&ours.tangent, &ours.tangent).sqrt();
            assert!(error <= limit * norm, "{} is {:e}", what("the mismatch"), error / norm);
            if level.name() == fastest.level.name() {
                let shared = case.run(Gemm { level, is_int16 }, &bytes, &three);
                assert!(shared == ours, "{}", what("the workers change the results"));
            }
        }
    }
}

#[test]
fn a_torso_that_is_too_wide_for_int16_computes_in_f32() {
    let (workers, level) = (Workers::new(1).unwrap(), Level::available()[0]);
    for (channels, is_too_wide) in [(256, false), (257, true)] {
        let mut case = Case::new(0);
        case.torso = Torso::new(case.torso.shape_of(0));
        case.then(Primitive::Conv {
            channels,
            window: Window { kernel: 3, stride: 2, padding: 0 },
        });
        case.then(Primitive::Flatten);
        case.then(Primitive::Linear { width: 8 });
        let footage = case.footage(Element::Byte);
        let [f32, int16] =
            [false, true].map(|is_int16| case.run(Gemm { level, is_int16 }, &footage, &workers));
        assert_eq!(f32 == int16, is_too_wide);
    }
}
