//! The games, weights and choices that the scripts in tests/fixtures use too.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tch::{Kind, Tensor};

use crate::algo::Actor;
use crate::algo::parts::rollout::Rollout;
use crate::config::Experiment;
use paac_env::{Environment, Outcome, Shape};
use paac_nn::{Backend, Buffer, Model, Tape};
use crate::phases::Stopwatch;
use crate::random::Stream;
use crate::testing::{self, noise};

/// A tensor's norm, then its products with three sign vectors.
type Digests = HashMap<String, [f64; 4]>;

#[derive(Deserialize)]
pub struct Case {
    config: serde_json::Value,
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

pub struct ScriptedGame {
    key: u32,
}

impl Environment for ScriptedGame {
    fn shape(&self) -> Shape {
        Shape::SCREEN
    }

    fn action_names(&self) -> Vec<String> {
        vec![String::new(); 4]
    }

    fn start(&mut self, _: &mut Stream, frame: &mut [u8]) -> f64 {
        self.key += 1;
        noise(self.key, frame.len()).zip(frame).for_each(|(x, pixel)| *pixel = x as u8);
        0.0
    }

    fn step(&mut self, action: usize, random: &mut Stream, frame: &mut [u8]) -> Outcome {
        self.start(random, frame);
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

fn set_scripted_weights(model: &mut Model, init: &Init) {
    let scripted = |(key, (name, tensor)): (u32, (String, Tensor))| {
        let (is_bias, bound) =
            (tensor.dim() == 1, init.gain * (3.0 / tensor.get(0).numel() as f64).sqrt());
        let scale =
            |x: f64| if is_bias { x * 0.1 + init.bias_offset.copysign(x) } else { x * bound };
        let uniform = noise(key, tensor.numel()).map(|x| (f64::from(x % 2001) - 1000.0) / 1000.0);
        (
            name,
            Tensor::from_slice(&uniform.map(|x| scale(x) as f32).collect::<Vec<_>>())
                .view_as(&tensor),
        )
    };
    let weights = (init.seed..).zip(layers(model)).map(scripted).collect();
    model.adopt(&weights, |part| !["input", "returns"].contains(&part)).unwrap();
}

fn layers(model: &Model) -> Vec<(String, Tensor)> {
    let mut tensors = model.named_tensors(&[Buffer::Weights]).0;
    tensors.retain(|(name, _)| name.ends_with("weight") || name.ends_with("bias"));
    tensors
}

fn assert_matches(tensors: Vec<(String, Tensor)>, expected: &Digests, tolerance: f64) {
    assert_eq!(tensors.len(), expected.len());
    for (name, tensor) in tensors {
        let values = Vec::<f64>::try_from(tensor.to_kind(Kind::Double).view(-1)).unwrap();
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
    pub experiment: Experiment,
    case: &'a Case,
    actions_taken: usize,
    updates: usize,
}

impl Case {
    pub fn is_of(&self, algorithms: &[&str]) -> bool {
        algorithms.iter().any(|&algo| self.config["algo"] == algo)
    }

    /// Has `train` play it on each back end, and checks how the weights have changed.
    pub fn check(&self, train: impl Fn(&mut Script)) {
        for backend in [Backend::Native, Backend::Torch] {
            println!("{} on {backend:?}", self.config);
            let mut config = testing::config(self.config.clone());
            config.machine.backend = Some(backend);
            let game = |index| ScriptedGame { key: 1000 * (index as u32 + 1) };
            let mut actor = testing::actor_on(&config, game);
            set_scripted_weights(&mut actor.model, &self.init);
            let (start, experiment) = (layers(&actor.model), config.experiment);
            let mut script = Script { actor, experiment, case: self, actions_taken: 0, updates: 0 };
            train(&mut script);
            assert!(script.updates >= self.statistics.len().max(1));
            let ends = layers(&script.actor.model).into_iter().zip(start);
            let change = ends.map(|((name, end), (_, start))| (name, end - start));
            assert_matches(change.collect(), &self.change, 1e-3);
        }
    }
}

impl Script<'_> {
    pub fn play(&mut self, tape: Tape) -> Rollout {
        let choose = |_, _: &[f32], _: &mut Stream| {
            self.actions_taken += 1;
            (self.actions_taken - 1) % 7 % 4
        };
        self.actor.play(tape, choose, &mut Stopwatch::start()).unwrap()
    }

    /// After each update.
    pub fn check(&mut self, statistics: Option<Tensor>) {
        let ours = statistics.map(|it| Vec::<f64>::try_from(it).unwrap()).unwrap_or_default();
        let theirs = self.case.statistics.get(self.updates).cloned().unwrap_or_default();
        let is_near = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-4 * b.abs().max(1.0);
        self.updates += 1;
        assert!(
            ours.len() == theirs.len() && ours.iter().zip(&theirs).all(is_near),
            "update {}: {ours:?}, not {theirs:?}",
            self.updates
        );
        if let Some(expected) = self.case.first_gradient.as_ref().filter(|_| self.updates == 1) {
            assert_matches(self.actor.model.named_tensors(&[Buffer::Gradient]).0, expected, 1e-4);
        }
    }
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
    let [a, b] = [ours, &theirs].map(Tensor::from_slice2);
    assert!(a.size() == b.size() && a.allclose(&b, 1e-4, 1e-6, false), "{ours:?}, not {theirs:?}");
}
