//! Whole updates against PyTorch's, from tests/fixtures/make_updates.py.

use std::collections::HashMap;

use serde::Deserialize;
use tch::{Kind, Tensor};

use super::paac_on;
use crate::env::{Environment, Outcome, Shape};
use crate::net::{Backend, Buffer, Model};
use crate::phases::Stopwatch;
use crate::random::Stream;
use crate::testing::{self, noise};

/// A tensor's norm, then its products with three sign vectors.
type Digests = HashMap<String, [f64; 4]>;

#[derive(Deserialize)]
struct Case {
    config: serde_json::Value,
    init: Init,
    statistics: Vec<[f64; 4]>,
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
    let weights =
        (init.seed..).zip(model.named_tensors(&[Buffer::Weights]).0).map(scripted).collect();
    model.restore(&[Buffer::Weights], &weights).unwrap();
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
fn loss_gradient_and_ten_updates_equal_pytorchs_under_each_optimiser_and_back_end() {
    let cases: Vec<Case> =
        serde_json::from_slice(&std::fs::read(testing::fixture("updates.json")).unwrap()).unwrap();
    assert_eq!(cases.len(), 8);
    for (case, backend) in
        cases.iter().flat_map(|case| [(case, Backend::Native), (case, Backend::Torch)])
    {
        println!("{} on {backend:?}", case.config);
        let mut config = testing::config(case.config.clone());
        config.machine.backend = Some(backend);
        let mut paac = paac_on(&config, |index| ScriptedGame { key: 1000 * (index as u32 + 1) });
        set_scripted_weights(&mut paac.model, &case.init);
        let start = paac.model.named_tensors(&[Buffer::Weights]).0;
        let (mut actions, stopwatch) = ((0..).map(|count| count % 7 % 4), &mut Stopwatch::start());

        for (number, expected) in (1..).zip(&case.statistics) {
            let rollout = paac.play(|_, _| actions.next().unwrap(), stopwatch).unwrap();
            let update = paac.learn(rollout, config.experiment.learning_rate, number, stopwatch);
            for (ours, theirs) in
                Vec::<f64>::try_from(update.statistics).unwrap().into_iter().zip(expected)
            {
                assert!(
                    (ours - theirs).abs() < 1e-4 * theirs.abs().max(1.0),
                    "update {number}: {ours}, not {theirs}"
                );
            }
            if number == 1 {
                assert_matches(
                    paac.model.named_tensors(&[Buffer::Gradient]).0,
                    &case.first_gradient,
                    1e-4,
                );
            }
        }
        let end = paac.model.named_tensors(&[Buffer::Weights]).0;
        let change =
            end.into_iter().zip(start).map(|((name, end), (_, start))| (name, end - start));
        assert_matches(change.collect(), &case.change, 1e-3);
    }
}
