//! Whole updates against PyTorch's, from tests/fixtures/make_updates.py.

use std::collections::HashMap;

use serde::Deserialize;
use tch::{Kind, Tensor};

use super::actor_on;
use crate::algo::Pace;
use crate::config::Algo;
use crate::env::{Environment, Outcome, Shape};
use crate::net::{Backend, Buffer, Model, Tape};
use crate::phases::Stopwatch;
use crate::random::Stream;
use crate::testing::{self, noise};

/// A tensor's norm, then its products with three sign vectors.
type Digests = HashMap<String, [f64; 4]>;

#[derive(Deserialize)]
struct Case {
    config: serde_json::Value,
    init: Init,
    statistics: Vec<Vec<f64>>,
    first_gradient: Digests,
    change: Digests,
}

#[derive(Deserialize)]
struct Init {
    seed: u32,
    gain: f64,
    bias_offset: f64,
}

struct ScriptedGame {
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

/// Two epochs of two minibatches, of whole games if `cards` is the number of games.
fn scripted_epochs(rows: usize, cards: usize) -> [Vec<Vec<usize>>; 2] {
    let half = |run: usize, half| (0..rows).filter(|row| row % cards / run % 2 == half).collect();
    [1, 2].map(|run| vec![half(run, 0), half(run, 1)])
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
        let error =
            ours.iter().zip(theirs).map(|(a, b)| (a - b).abs() / theirs[0]).fold(0.0, f64::max);
        assert!(
            ours[0].is_finite() && error < tolerance,
            "{name} is off by {error:e}: {ours:?}, not {theirs:?}"
        );
    }
}

#[test]
fn losses_gradients_and_updates_equal_pytorchs_for_each_algorithm_and_back_end() {
    let cases: Vec<Case> =
        serde_json::from_slice(&std::fs::read(testing::fixture("updates.json")).unwrap()).unwrap();
    assert_eq!(cases.len(), 12);
    for (case, backend) in
        cases.iter().flat_map(|case| [(case, Backend::Native), (case, Backend::Torch)])
    {
        println!("{} on {backend:?}", case.config);
        let mut config = testing::config(case.config.clone());
        config.machine.backend = Some(backend);
        let mut actor = actor_on(&config, |index| ScriptedGame { key: 1000 * (index as u32 + 1) });
        set_scripted_weights(&mut actor.model, &case.init);
        let (start, experiment) = (layers(&actor.model), &config.experiment);
        let (mut actions, watch) = ((0..).map(|count| count % 7 % 4), &mut Stopwatch::start());
        let (paac, mut ppo, rate) = (experiment.paac(), experiment.ppo(), experiment.learning_rate);

        for (number, expected) in (1..).zip(&case.statistics) {
            let mut play = |tape| actor.play(tape, |_, _| actions.next().unwrap(), watch).unwrap();
            let update = match experiment.algo {
                Algo::Paac => {
                    let rollout = play(Tape::Record);
                    paac.learn(&mut actor, rollout, rate, watch)
                }
                Algo::Ppo => {
                    let rollout = play(Tape::Follow);
                    let cards = if experiment.lstm { rollout.environments } else { rollout.rows() };
                    let epochs = scripted_epochs(rollout.rows(), cards);
                    let pace = Pace { updates_done: 0, share_left: 0.75, rate };
                    ppo.learn(&mut actor, rollout, &epochs, pace, watch)
                }
            };
            let statistics = Vec::<f64>::try_from(update.statistics).unwrap();
            assert_eq!(statistics.len(), expected.len());
            for (ours, theirs) in statistics.into_iter().zip(expected) {
                assert!(
                    (ours - theirs).abs() < 1e-4 * theirs.abs().max(1.0),
                    "update {number}: {ours}, not {theirs}"
                );
            }
            if number == 1 {
                assert_matches(
                    actor.model.named_tensors(&[Buffer::Gradient]).0,
                    &case.first_gradient,
                    1e-4,
                );
            }
        }
        let end = layers(&actor.model);
        let change =
            end.into_iter().zip(start).map(|((name, end), (_, start))| (name, end - start));
        assert_matches(change.collect(), &case.change, 1e-3);
    }
}
