//! The environments, weights and choices that the scripts in tests/fixtures use too.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::algo::parts::rollout::Rollout;
use crate::algo::{Actor, Setup};
use crate::config::{self, Config, Given};
use crate::phases::Stopwatch;
use crate::random::Stream;
use crate::testing;
use paac_env::{Environment, Outcome, Shape};
use paac_nn::{Array, Buffer, Network, Pass};
use paac_testing::noise;

/// A tensor's norm, then its products with three sign vectors.
type Digests = HashMap<String, [f64; 4]>;

#[derive(Deserialize)]
pub struct Case {
    /// The built-in config, or the file, that `config` changes.
    pub built_in: Option<PathBuf>,
    pub config: serde_json::Value,
    /// For each epoch, the rows of each minibatch, where a peer chose them.
    #[serde(default)]
    pub epochs: Vec<Vec<Vec<usize>>>,
    init: Init,
    pub statistics: Vec<Vec<f64>>,
    first_gradient: Option<Digests>,
    change: Digests,
}

#[derive(Deserialize)]
struct Init {
    seed: u32,
    gain: f64,
    bias_offset: f64,
}

pub struct ScriptedEnv {
    key: u32,
}

impl Environment for ScriptedEnv {
    fn shape(&self) -> Shape {
        Shape::SCREEN
    }

    fn action_names(&self) -> Vec<String> {
        vec![String::new(); 4]
    }

    // Only an environment that can stall has its steps without a reward counted.
    fn idle_after(&self) -> Option<u64> {
        Some(u64::MAX)
    }

    fn reset(&mut self, _: &mut Stream, frame: &mut [u8]) -> f64 {
        self.key += 1;
        noise(self.key, frame.len()).zip(frame).for_each(|(x, pixel)| *pixel = x as u8);
        0.0
    }

    fn step(&mut self, action: usize, random: &mut Stream, frame: &mut [u8]) -> Outcome {
        self.reset(random, frame);
        let event = noise(self.key, 1).sum::<u32>() as usize % 13;
        Outcome {
            reward: [-3.0, 0.0, 0.5, 2.0][(action + event) % 4],
            life_lost: matches!(event, 0 | 4),
            game_over: matches!(event, 1 | 3),
            limit_reached: matches!(event, 2..=4),
        }
    }

    fn save(&self) -> Vec<u8> {
        unreachable!("it is never saved")
    }

    fn restore(&mut self, _: &[u8]) -> anyhow::Result<()> {
        unreachable!("it is never saved")
    }
}

fn set_scripted_weights(network: &mut Network, init: &Init) {
    let scripted = |(key, (name, array)): (u32, (String, Array))| {
        let (shape, count) = (array.shape(), array.floats().unwrap().len());
        let (is_bias, bound) =
            (shape.len() == 1, init.gain * (3.0 / (count / shape[0]) as f64).sqrt());
        let scale =
            |x: f64| if is_bias { x * 0.1 + init.bias_offset.copysign(x) } else { x * bound };
        let uniform = noise(key, count).map(|x| (f64::from(x % 2001) - 1000.0) / 1000.0);
        (name, Array::from_floats(shape, uniform.map(|x| scale(x) as f32).collect()))
    };
    let weights = (init.seed..).zip(layers(network)).map(scripted).collect();
    network.adopt(&weights, |part| !["input", "returns"].contains(&part)).unwrap();
}

fn layers(network: &Network) -> Vec<(String, Array)> {
    let mut tensors = network.arrays(&[Buffer::Weights]).0;
    tensors.retain(|(name, _)| name.ends_with("weight") || name.ends_with("bias"));
    tensors
}

fn assert_matches(tensors: Vec<(String, Array)>, expected: &Digests, tolerance: f64) {
    assert_eq!(tensors.len(), expected.len());
    for (name, tensor) in tensors {
        let values = Vec::from_iter(tensor.floats().unwrap().iter().copied().map(f64::from));
        let product = |key| {
            noise(key, values.len())
                .zip(&values)
                .map(|(x, value)| f64::from(x % 2) * 2.0 * value - value)
                .sum()
        };
        let ours: [f64; 4] = [
            values.iter().map(|value| value * value).sum::<f64>().sqrt(),
            product(100),
            product(101),
            product(102),
        ];
        let theirs = expected[name.split_once('.').unwrap().1];
        let error = ours
            .iter()
            .zip(theirs)
            .map(|(a, b)| (a - b).abs() / theirs[0].max(1e-30))
            .fold(0.0, f64::max);
        assert!(
            ours[0].is_finite() && error < tolerance,
            "{name} is off by {error:e}: {ours:?}, not {theirs:?}"
        );
    }
}

/// A case as it is played.
pub struct Script<'a> {
    pub actor: Actor,
    pub config: Config,
    case: &'a Case,
    actions_taken: AtomicUsize,
    updates: usize,
}

impl Case {
    pub fn is_of(&self, algorithms: &[&str]) -> bool {
        algorithms.iter().any(|&algo| self.config["algo"] == algo)
    }

    /// Has `train` play it on each back end, and checks how the weights have changed.
    pub fn check(&self, train: impl Fn(&mut Script)) {
        for &backend in testing::BACKENDS {
            println!("{} on {backend:?}", self.config);
            // The reference has only what the case gives, over the peer's config if it names one.
            let of_peer = |name: &std::path::PathBuf| {
                let mut given = Given::default();
                given.add_config(name).unwrap();
                given.add_typed(config::to_map(&self.config).into()).unwrap();
                Config::from_map(&given.merged().unwrap()).unwrap()
            };
            let plain = || testing::neutral_config(self.config.clone());
            let mut config = self.built_in.as_ref().map_or_else(plain, of_peer);
            config.machine.backend = Some(backend);
            let game = |index| ScriptedEnv { key: 1000 * (index as u32 + 1) };
            let mut actor = testing::actor_on(&config, game);
            set_scripted_weights(&mut actor.network, &self.init);
            let start = layers(&actor.network);
            let mut script =
                Script { actor, config, case: self, actions_taken: 0.into(), updates: 0 };
            train(&mut script);
            assert!(script.updates >= self.statistics.len().max(1));
            let ends = layers(&script.actor.network).into_iter().zip(start);
            let change = ends.map(|((name, end), (_, start))| {
                let pairs = end.floats().unwrap().iter().zip(start.floats().unwrap());
                (
                    name,
                    Array::from_floats(
                        end.shape(),
                        pairs.map(|(end, start)| end - start).collect(),
                    ),
                )
            });
            assert_matches(change.collect(), &self.change, 1e-3);
        }
    }
}

impl Script<'_> {
    /// The algorithm that `new` makes of the case's settings.
    pub fn build<S: DeserializeOwned, A>(&self, new: impl FnOnce(&S, Setup) -> A) -> A {
        testing::built(&self.config, &self.actor, |setup| {
            new(&testing::settings(&self.config), setup)
        })
    }

    pub fn play(&mut self, pass: Pass) -> Rollout {
        self.play_with_critic(None, pass)
    }

    pub fn play_with_critic(&mut self, critic: Option<&mut Network>, pass: Pass) -> Rollout {
        // The environments are one group, so they choose in order.
        let choose =
            |_, _: &[f32], _: &mut Stream| self.actions_taken.fetch_add(1, Relaxed) % 7 % 4;
        self.actor.play_with_critic(critic, 0, pass, choose, &mut Stopwatch::start()).unwrap()
    }

    /// Compares an update's statistics with the fixture's.
    pub fn check(&mut self, statistics: &[f32]) {
        let ours = Vec::from_iter(statistics.iter().copied().map(f64::from));
        let theirs = self.case.statistics.get(self.updates).cloned().unwrap_or_default();
        let is_near = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-4 * b.abs().max(1.0);
        self.updates += 1;
        assert!(
            ours.len() == theirs.len() && ours.iter().zip(&theirs).all(is_near),
            "update {}: {ours:?}, not {theirs:?}",
            self.updates
        );
        if let Some(expected) = self.case.first_gradient.as_ref().filter(|_| self.updates == 1) {
            assert_matches(self.actor.network.arrays(&[Buffer::Gradient]).0, expected, 1e-4);
        }
    }
}

/// Two epochs of two minibatches, of whole environments if `units` is their number.
pub fn scripted_epochs(rows: usize, units: usize) -> [Vec<Vec<usize>>; 2] {
    let half = |run: usize, half| (0..rows).filter(|row| row % units / run % 2 == half).collect();
    [1, 2].map(|run| vec![half(run, 0), half(run, 1)])
}

/// The part of a fixture at a JSON `pointer`.
pub fn expected<T: DeserializeOwned>(file: &str, pointer: &str) -> T {
    let whole: Value =
        serde_json::from_slice(&std::fs::read(testing::fixture(file)).unwrap()).unwrap();
    T::deserialize(whole.pointer(pointer).unwrap()).unwrap()
}

/// From -1 to 1.
pub fn uniform(key: u32, count: usize) -> Vec<f32> {
    noise(key, count).map(|x| ((x % 2001) as f32 - 1000.0) / 1000.0).collect()
}

/// Against a table of numbers from make_algorithms.py.
#[track_caller]
pub fn assert_equals_numpys(name: &str, ours: &[Vec<f32>]) {
    let theirs: Vec<Vec<f32>> = expected("algorithms.json", &format!("/small/{name}"));
    let is_near = |(a, b): (f32, f32)| (a - b).abs() <= 1e-6 + 1e-4 * b.abs();
    let is_equal = ours.iter().map(Vec::len).eq(theirs.iter().map(Vec::len))
        && ours.concat().into_iter().zip(theirs.concat()).all(is_near);
    assert!(is_equal, "{ours:?}, not {theirs:?}");
}
