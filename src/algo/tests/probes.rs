//! Tiny games that each need one part of learning to work.

use rand::RngExt;
use serde_json::json;
use tch::{Device, Tensor};

use super::paac_on;
use crate::algo::paac::Paac;
use crate::algo::policy::Policy;
use crate::env::{Environment, FrameStore, Outcome, Shape};
use crate::net::Tape;
use crate::phases::Stopwatch;
use crate::random::Stream;
use crate::testing;

pub const STATES: usize = 4;
const SHAPE: Shape = Shape { stack: 1, height: 1, width: STATES };

/// A game of two actions that shows its state one-hot.
#[derive(Clone, Copy)]
pub struct Probe {
    start_states: usize,
    /// From a state and an action to the outcome and the next state.
    rule: fn(usize, usize) -> (Outcome, usize),
    state: usize,
}

impl Probe {
    pub fn new(start_states: usize, rule: fn(usize, usize) -> (Outcome, usize)) -> Self {
        Self { start_states, rule, state: 0 }
    }
}

fn show(state: usize, frame: &mut [u8]) {
    frame.fill(0);
    frame[state] = 255;
}

impl Environment for Probe {
    fn shape(&self) -> Shape {
        SHAPE
    }

    fn action_names(&self) -> Vec<String> {
        vec![String::new(); 2]
    }

    fn start(&mut self, random: &mut Stream, frame: &mut [u8]) -> f64 {
        self.state = random.random_range(0..self.start_states);
        show(self.state, frame);
        0.0
    }

    fn step(&mut self, action: usize, _: &mut Stream, frame: &mut [u8]) -> Outcome {
        let outcome;
        (outcome, self.state) = (self.rule)(self.state, action);
        show(self.state, frame);
        outcome
    }

    fn save(&self) -> Vec<u8> {
        unreachable!("it is never saved")
    }

    fn restore(&mut self, _: &[u8]) -> anyhow::Result<()> {
        unreachable!("it is never saved")
    }
}

fn features_of_every_state(paac: &mut Paac) -> Tensor {
    let mut frames = FrameStore::new(SHAPE, STATES, 1, Device::Cpu);
    let [plane] = frames.planes_mut([0]);
    plane.chunks_mut(STATES).enumerate().for_each(|(state, frame)| show(state, frame));
    paac.model.torso.forward(&frames, &[0, 1, 2, 3], Tape::Skip)
}

pub fn values(paac: &mut Paac) -> Vec<f32> {
    let features = features_of_every_state(paac);
    paac.model.heads.values(&features).detach().try_into().unwrap()
}

fn policies(paac: &mut Paac) -> Vec<Policy> {
    let features = features_of_every_state(paac);
    Policy::from_logits(&paac.model.heads.logits(&features)).unwrap()
}

fn trained(probe: Probe, beta: f64) -> Paac {
    let config = testing::config(json!({
        "env": "Pong-ram", "environments": 16, "t_max": 2, "gamma": 0.5, "beta": beta,
        "learning_rate": 1e-3, "lr_schedule": "linear", "steps": 12_800,
    }));
    let mut paac = paac_on(&config, |_| probe);
    for (number, done) in (1..).zip((0..config.run.steps).step_by(32)) {
        paac.advance(config.learning_rate(done), number, &mut Stopwatch::start()).unwrap();
    }
    paac
}

fn ending(reward: f64) -> (Outcome, usize) {
    (Outcome { reward, game_over: true, ..Outcome::default() }, 0)
}

fn assert_near(ours: &[f32], expected: &[f32]) {
    assert!(
        ours.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.03),
        "{ours:?}, not {expected:?}"
    );
}

#[test]
fn the_value_learns_each_states_clipped_reward() {
    let probe = Probe::new(STATES, |state, _| ending([-7.0, 0.0, 0.5, 7.0][state]));
    assert_near(&values(&mut trained(probe, 0.01)), &[-1.0, 0.0, 0.5, 1.0]);
}

#[test]
fn the_value_learns_the_discount_across_rollouts() {
    let probe =
        Probe::new(
            1,
            |state, _| if state == 3 { ending(1.0) } else { (Outcome::default(), state + 1) },
        );
    assert_near(&values(&mut trained(probe, 0.01)), &[0.125, 0.25, 0.5, 1.0]);
}

#[test]
fn the_value_learns_the_future_beyond_the_limit() {
    let probe = Probe::new(1, |_, _| {
        (Outcome { reward: 1.0, limit_reached: true, ..Outcome::default() }, 0)
    });
    assert_near(&values(&mut trained(probe, 0.01)), &[2.0]);
}

#[test]
fn the_policy_learns_each_states_action() {
    let probe = Probe::new(STATES, |state, action| ending(f64::from(action == state % 2)));
    let chances: Vec<_> =
        policies(&mut trained(probe, 0.01)).iter().map(|policy| policy.0[1]).collect();
    assert_near(&chances, &[0.0, 1.0, 0.0, 1.0]);
}

#[test]
fn the_entropy_bonus_holds_the_policy_at_the_softmax_of_reward_over_beta() {
    let probe = Probe::new(1, |_, action| ending(action as f64));
    // e / (1 + e)
    assert_near(&policies(&mut trained(probe, 1.0))[0].0, &[0.269, 0.731]);
}
