//! What the unit tests share: frames to look at, and networks of every kind.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use paac_pool::Workers;
use rand::SeedableRng;
use rand_pcg::Pcg64;

use crate::cpu::Level;
use crate::*;

pub const ADAM: Optimizer = Optimizer::Adam { beta1: 0.9, beta2: 0.99, epsilon: 1e-5 };
pub const CART_POLE: InputShape =
    InputShape { stack: 1, height: 1, width: 4, element: Element::Float };
const EPISODES: usize = 8;
const STEPS: usize = 40;

/// Well-mixed numbers that depend only on the key and their place.
pub fn noise(key: u32, count: usize) -> impl Iterator<Item = u32> {
    (0..count as u32).map(move |index| {
        let x = index.wrapping_add(key.wrapping_mul(0x9E37_79B9));
        let x = (x ^ x >> 16).wrapping_mul(0x7FEB_352D);
        let x = (x ^ x >> 15).wrapping_mul(0x846C_A68B);
        x ^ x >> 16
    })
}

/// Numbers from -1 to 1.
pub fn signed_noise(key: u32, count: usize) -> Vec<f32> {
    noise(key, count).map(|x| (x % 2001) as f32 / 1000.0 - 1.0).collect()
}

pub fn noise_like(outputs: &Outputs) -> Outputs {
    Outputs {
        logits: signed_noise(5, outputs.logits.len()),
        values: signed_noise(6, outputs.values.len()),
    }
}

pub fn random() -> Pcg64 {
    Pcg64::seed_from_u64(1)
}

/// A new stamp or rollout id.
pub fn unique() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

/// Checks the norm of the difference against `limit` times the reference's.
#[track_caller]
pub fn assert_close(ours: &[f32], reference: &[f32], limit: f64, what: &str) {
    assert_eq!(ours.len(), reference.len(), "the length of {what}");
    let errors = Vec::from_iter(ours.iter().zip(reference).map(|(a, b)| a - b));
    let [error, norm] = [&errors[..], reference].map(|it| dot(it, it).sqrt());
    assert!(error <= limit * norm, "{what} is off by {:e}", error / norm);
}

#[track_caller]
pub fn assert_outputs_close(ours: &Outputs, reference: &Outputs, limit: f64) {
    assert_close(&ours.logits, &reference.logits, limit, "the logits");
    assert_close(&ours.values, &reference.values, limit, "the values");
}

/// Compares two networks' gradients, tensor by tensor.
#[track_caller]
pub fn assert_gradients_close(ours: &Network, reference: &Network, limit: f64) {
    let [ours, reference] = [ours, reference].map(|it| it.arrays(&[Buffer::Gradient]).0);
    assert_eq!(ours.len(), reference.len());
    for ((name, ours), (_, reference)) in ours.iter().zip(&reference) {
        assert_close(ours.floats().unwrap(), reference.floats().unwrap(), limit, name);
    }
}

/// A frame store that holds several sequences of frames.
#[derive(Clone)]
pub struct Footage {
    pub shape: InputShape,
    pub frames: Vec<u8>,
    pub stamps: Vec<u64>,
}

impl Footage {
    /// `pixel` is given the sequence, the time, y, x, and some noise.
    pub fn of(shape: InputShape, pixel: impl Fn([usize; 4], u32) -> u8) -> Self {
        let (length, size) = (STEPS + shape.stack - 1, shape.height * shape.width);
        let mut frames = Vec::new();
        for (at, noise) in noise(1, EPISODES * length * size).enumerate() {
            let (frame, at) = (at / size, at % size);
            let byte =
                pixel([frame / length, frame % length, at / shape.width, at % shape.width], noise);
            match shape.element {
                Element::Byte => frames.push(byte),
                Element::Float => frames.extend((f32::from(byte) / 255.0).to_ne_bytes()),
            }
        }
        Self { shape, frames, stamps: (0..EPISODES * length).map(|_| unique()).collect() }
    }

    pub fn noise(shape: InputShape) -> Self {
        Self::of(shape, |_, noise| noise as u8)
    }

    /// A ball and a paddle move before a wall that slowly loses bricks.
    pub fn still_game(shape: InputShape) -> Self {
        Self::of(shape, |[episode, time, y, x], _| {
            let (ball_y, ball_x) =
                (30 + (time * 3 + episode * 5) % 45, (time * 2 + episode * 11) % 80);
            let has_brick = (x / 6 * 7 + y / 3 * 13 + episode) % 61 > time / 8;
            match y {
                _ if y.abs_diff(ball_y) < 2 && x.abs_diff(ball_x) < 2 => 200,
                0..10 => 142,
                16..28 if has_brick => 60 + y as u8 / 3 * 10,
                79..81 if x.abs_diff((time / 2 * 5 + episode * 9) % 84) < 5 => 110,
                _ => 0,
            }
        })
    }

    /// A landscape scrolls under the sky, and starts anew every 15 steps.
    pub fn scrolling_game() -> Self {
        Self::of(InputShape::SCREEN, |[episode, time, y, x], _| {
            let (ground, top) = (x + time % 15 * (1 + episode % 3), 20 + 8 * episode);
            if y < top { 90 } else { ((ground / 5 * 37 + y / 4 * 91) % 256) as u8 }
        })
    }

    pub fn for_spec(spec: &NetworkSpec) -> Self {
        if spec.input.width == 84 { Self::still_game(spec.input) } else { Self::noise(spec.input) }
    }

    /// The frames that an environment sees at some time.
    pub fn stack(&self, environment: usize, time: usize) -> std::ops::Range<usize> {
        let first = environment % EPISODES * (STEPS + self.shape.stack - 1)
            + (environment / EPISODES + time) % STEPS;
        first..first + self.shape.stack
    }

    /// The stacks of one step of some environments.
    pub fn batch(&self, environments: usize, time: usize) -> Vec<usize> {
        (0..environments).flat_map(|environment| self.stack(environment, time)).collect()
    }

    pub fn sample<'a>(&'a self, stacks: &'a [usize]) -> Observations<'a> {
        Observations {
            shape: self.shape,
            frames: &self.frames,
            stamps: &self.stamps,
            stacks,
            rows: Rows::Sample,
        }
    }

    pub fn step<'a>(&'a self, stacks: &'a [usize], rollout: u64) -> Observations<'a> {
        Observations { rows: Rows::Step { rollout, first: 0 }, ..self.sample(stacks) }
    }
}

pub fn ends_episode(environment: usize, time: usize) -> bool {
    (environment + 2 * time) % 5 == 1
}

/// Hidden states that are not zero.
pub fn some_hidden_state(network: &Network, environments: usize) -> HiddenState {
    let mut hidden = network.initial_hidden_state(environments);
    hidden.states = signed_noise(7, hidden.states.len());
    hidden
}

/// Plays a rollout in which episodes end, and gives the outputs of all its rows.
pub fn rollout(
    network: &mut Network,
    footage: &Footage,
    [environments, steps]: [usize; 2],
    pass: Pass,
) -> Outputs {
    let (mut hidden, mut outputs, id) =
        (some_hidden_state(network, environments), Outputs::default(), unique());
    for time in 0..steps {
        let stacks = footage.batch(environments, time);
        outputs.append(&network.forward(footage.step(&stacks, id), &mut hidden, pass).unwrap());
        (0..environments).filter(|&it| ends_episode(it, time)).for_each(|it| hidden.reset(it));
    }
    outputs
}

pub fn spec(arch: Arch) -> NetworkSpec {
    NetworkSpec {
        torso: arch.layers(),
        input: if arch == Arch::Mlp { CART_POLE } else { InputShape::SCREEN },
        actions: 5,
        readout: Readout::ActorCritic,
        layer_norm: false,
        lstm: false,
        normalize_inputs: false,
        normalize_values: false,
        scale_free: false,
        center_activations: false,
        whiten_patches: false,
        optimizer: ADAM,
    }
}

/// A torso with odd widths, a stride that skips cells, and a window of one cell.
pub const UNUSUAL: &[Layer] = &[
    Layer::Conv { channels: 48, kernel: 12, stride: 4 },
    Layer::Conv { channels: 96, kernel: 2, stride: 3 },
    Layer::Conv { channels: 16, kernel: 1, stride: 1 },
    Layer::Conv { channels: 80, kernel: 3, stride: 2 },
    Layer::Dense { width: 128 },
];

/// Between them these networks take every path, with every readout, and in sizes that fill no line or block.
pub fn every_kind() -> Vec<NetworkSpec> {
    use Layer::{Conv, Dense};
    const ODD: &[Layer] = &[
        Conv { channels: 5, kernel: 3, stride: 2 },
        Conv { channels: 7, kernel: 2, stride: 1 },
        Dense { width: 100 },
        Dense { width: 37 },
    ];
    const DEEP: &[Layer] =
        &[Conv { channels: 16, kernel: 8, stride: 8 }, Dense { width: 64 }, Dense { width: 70 }];
    let [nature, nips, mlp] = [Arch::Nature, Arch::Nips, Arch::Mlp].map(spec);
    let small = InputShape { stack: 2, height: 9, width: 12, element: Element::Byte };
    let ram = InputShape { stack: 1, height: 1, width: 128, element: Element::Byte };
    vec![
        nature,
        NetworkSpec { lstm: true, normalize_inputs: true, ..nips },
        NetworkSpec { torso: DEEP, readout: Readout::Dueling, ..nips },
        NetworkSpec { normalize_inputs: true, normalize_values: true, ..mlp },
        NetworkSpec { input: ram, actions: 18, readout: Readout::Q, normalize_values: true, ..mlp },
        NetworkSpec { torso: ODD, input: small, normalize_inputs: true, ..mlp },
        NetworkSpec { torso: &ODD[..2], input: small, lstm: true, ..mlp },
        NetworkSpec { torso: &[], lstm: true, ..mlp },
        NetworkSpec { torso: DEEP, layer_norm: true, ..nips },
        NetworkSpec { torso: ODD, input: small, layer_norm: true, ..mlp },
        NetworkSpec { torso: Arch::Impala.resized(Some(&[3, 5]), Some(&[7])), input: small, ..mlp },
        NetworkSpec { torso: BARE, input: small, ..mlp },
        NetworkSpec { torso: MIXED_NORMS, ..nips },
    ]
}

/// Single operations, in orders that no layer is lowered to. The first two have no weights below them.
const BARE: &[Layer] = &[
    Layer::Single("pool", Primitive::MaxPool(Window { kernel: 2, stride: 1, padding: 0 })),
    Layer::Single("norm", Primitive::LayerNorm),
    Layer::Single(
        "conv",
        Primitive::Conv { channels: 5, window: Window { kernel: 4, stride: 3, padding: 2 } },
    ),
    Layer::Single("flat", Primitive::Flatten),
    Layer::Single("relu", Primitive::Relu),
    Layer::Single("norm", Primitive::RmsNorm),
    Layer::Single("dense", Primitive::Linear { width: 21 }),
    Layer::Single("norm", Primitive::RmsNorm),
];

/// A torso with a LayerNorm on one of two convolutions and no last ReLU.
pub const MIXED_NORMS: &[Layer] = &[
    Layer::Conv { channels: 16, kernel: 8, stride: 8 },
    Layer::Single(
        "conv",
        Primitive::Conv { channels: 16, window: Window { kernel: 2, stride: 2, padding: 0 } },
    ),
    Layer::Single("norm", Primitive::LayerNorm),
    Layer::Single("relu", Primitive::Relu),
    Layer::Single("flat", Primitive::Flatten),
    Layer::Single("dense", Primitive::Linear { width: 64 }),
];

pub fn native(level: Level) -> Compute {
    let mut compute = Compute::choose(DeviceChoice::Cpu, None, Precision::F32, Arch::Mlp).unwrap();
    compute.level = Some(level);
    compute
}

pub fn in_int16(mut compute: Compute) -> Compute {
    compute.arithmetic = crate::compute::Arithmetic::Int16;
    compute
}

/// Every level in both precisions.
#[cfg(feature = "torch")]
pub fn every_native() -> impl Iterator<Item = Compute> {
    Level::available().into_iter().flat_map(|level| [native(level), in_int16(native(level))])
}

pub fn fastest() -> Compute {
    native(Level::available()[0])
}

pub fn torch(precision: Precision) -> anyhow::Result<Compute> {
    Compute::choose(DeviceChoice::Cpu, Some(Backend::Torch), precision, Arch::Mlp)
}

/// Each back end that this build has.
pub fn back_ends() -> impl Iterator<Item = Compute> {
    [fastest()].into_iter().chain(torch(Precision::F32))
}

/// The first layer of each [`LayerSpec::group`], with the range of the whole group.
pub fn layer_groups(spec: &NetworkSpec) -> Vec<LayerSpec> {
    let whole = |group: &[LayerSpec]| LayerSpec {
        range: group[0].range.start..group[group.len() - 1].range.end,
        ..group[0].clone()
    };
    spec.layers().chunk_by(|a, b| a.group() == b.group()).map(whole).collect()
}

/// A network whose weights, biases and statistics are all far from trivial.
pub fn network(spec: NetworkSpec, compute: Compute, workers: usize) -> Network {
    let mut network = Network::new(spec, compute, &Rc::new(Workers::new(workers).unwrap()));
    let mut weights = signed_noise(1, spec.weight_count());
    for layer in layer_groups(&spec) {
        let fan_in = layer.tensors[0].size() / layer.tensors[0].shape[0];
        weights[layer.range].iter_mut().for_each(|it| *it *= 2.0 / (fan_in as f32).sqrt());
    }
    network.write(Buffer::Weights, &weights);
    if spec.normalize_inputs {
        let footage = Footage::for_spec(&spec);
        let moments = Moments::of_observations(footage.sample(&footage.batch(100, 0)));
        network.update_observation_statistics(&[moments]);
    }
    network.update_return_statistics(&[Moments::of_returns(&[1.0, 7.0])]);
    network
}
