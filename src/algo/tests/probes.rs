//! Tiny environments that each need one part of learning to work.

use rand::RngExt;
use serde_json::{Value, json};

use crate::algo::Actor;
use crate::algo::parts::observations::of_sample;
use crate::algo::parts::policy::{Policy, argmax};
use crate::algo::trpo::Trpo;
use crate::phases::Stopwatch;
use crate::random::Stream;
use crate::testing::{self, actor_on};
use paac_env::{Environment, FrameStore, Outcome, Shape};
use paac_nn::{Outputs, Pass};

pub const STATES: usize = 4;
const SHAPE: Shape = Shape { width: STATES, ..Shape::RAM };

/// An environment of two actions that shows its state one-hot, or from `STATES` on not at all.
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
    frame.iter_mut().skip(state).take(1).for_each(|pixel| *pixel = 255);
}

impl Environment for Probe {
    fn shape(&self) -> Shape {
        SHAPE
    }

    fn action_names(&self) -> Vec<String> {
        vec![String::new(); 2]
    }

    fn reset(&mut self, random: &mut Stream, frame: &mut [u8]) -> f64 {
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

fn outputs_of_every_state(actor: &mut Actor) -> Outputs {
    let mut bytes = vec![0; STATES * STATES];
    bytes.chunks_mut(STATES).enumerate().for_each(|(state, frame)| show(state, frame));
    let (frames, stacks) = FrameStore::from_observations(SHAPE, bytes);
    actor.network.forward_stateless(of_sample(&frames, &stacks), Pass::Inference).unwrap()
}

pub fn values(actor: &mut Actor) -> Vec<f32> {
    outputs_of_every_state(actor).values
}

fn policies(actor: &mut Actor) -> Vec<Policy> {
    outputs_of_every_state(actor).rows().map(|logits| Policy::softmax(logits, 1.0)).collect()
}

fn trained(probe: Probe, beta: f64) -> Actor {
    trained_with(probe, json!({"beta": beta}))
}

fn trained_with(probe: Probe, changes: Value) -> Actor {
    let mut settings = json!({
        "env": "Pong-ram", "environments": 16, "t_max": 2, "gamma": 0.5,
        "learning_rate": 1e-3, "lr_schedule": "linear", "steps": 12_800,
        // A probe of one state would be all zeros once it is normalised.
        "normalize_inputs": false,
    });
    settings.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let config = testing::config(settings);
    let mut actor = actor_on(&config, |_| probe);
    let mut algorithm =
        testing::built(&config, &actor, |setup| config.experiment.algorithm.build(setup));
    testing::train(&config, &mut *algorithm, &mut actor);
    actor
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
    let probabilities: Vec<_> =
        policies(&mut trained(probe, 0.01)).iter().map(|policy| policy.0[1]).collect();
    assert_near(&probabilities, &[0.0, 1.0, 0.0, 1.0]);
}

#[test]
fn the_entropy_bonus_holds_the_policy_at_the_softmax_of_reward_over_beta() {
    let probe = Probe::new(1, |_, action| ending(action as f64));
    // e / (1 + e)
    assert_near(&policies(&mut trained(probe, 1.0))[0].0, &[0.269, 0.731]);
}

#[test]
fn ppo_learns_each_states_action_and_its_value_in_units_of_reward() {
    let probe = Probe::new(STATES, |state, action| {
        ending(if action == state % 2 { state as f64 / 4.0 } else { -1.0 })
    });
    let settings = json!({"algo": "ppo", "gae_lambda": 1, "epochs": 2, "minibatches": 2, "normalize_values": true, "steps": 6400, "beta": 0});
    let actor = &mut trained_with(probe, settings);
    assert_near(
        &Vec::from_iter(policies(actor).iter().map(|policy| policy.0[1])),
        &[0.0, 1.0, 0.0, 1.0],
    );
    assert_near(&values(actor), &[0.0, 0.25, 0.5, 0.75]);
}

#[test]
fn trpos_critic_learns_each_states_value() {
    let probe = Probe::new(STATES, |state, _| ending([-1.0, 0.0, 0.5, 1.0][state]));
    let config = testing::config(json!({
        "env": "Pong-ram", "algo": "trpo", "environments": 16, "t_max": 2, "minibatches": 2,
        "cg_steps": 1, "learning_rate": 1e-3, "steps": 6400,
    }));
    let mut actor = actor_on(&config, |_| probe);
    let mut trpo =
        testing::built(&config, &actor, |setup| Trpo::new(&testing::settings(&config), setup));
    testing::train(&config, &mut trpo, &mut actor);
    actor.network = trpo.critic;
    assert_near(&values(&mut actor), &[-1.0, 0.0, 0.5, 1.0]);
}

#[test]
fn only_an_lstm_recalls_a_cue_that_is_out_of_sight() {
    // The cue is state 0 or 1. The states after it, from `STATES` on, all look alike.
    let probe = Probe::new(2, |state, action| match state {
        0 | 1 => (Outcome::default(), state + STATES),
        4 | 5 => (Outcome::default(), state + 2),
        _ => ending(f64::from(action == state % 2)),
    });
    for (algo, lstm, expected) in [("paac", false, 0.5), ("paac", true, 1.0), ("ppo", true, 1.0)] {
        let steps = if algo == "ppo" { 2400 } else { 9600 };
        let settings = json!({"algo": algo, "lstm": lstm, "gae_lambda": 1, "t_max": 5, "gamma": 0.9, "steps": steps});
        let (mut actor, watch) = (trained_with(probe, settings), &mut Stopwatch::start());
        let play =
            |_| actor.play(0, Pass::Inference, |_, logits, _| argmax(logits), watch).unwrap();
        let games: Vec<_> =
            (0..20).map(play).flat_map(|rollout| rollout.experience.episodes).collect();
        let mean = games.iter().map(|game| game.score).sum::<f64>() / games.len() as f64;
        assert!((mean - expected).abs() < 0.06, "{algo} with lstm {lstm} scores {mean}");
    }
}

#[test]
fn q_learning_values_the_best_action_and_sarsa_the_one_that_is_taken() {
    let probe =
        Probe::new(
            1,
            |state, action| {
                if state == 0 { (Outcome::default(), 1) } else { ending(action as f64) }
            },
        );
    for (algo, first_value) in [("q", 0.5), ("sarsa", 0.25), ("dqn", 0.5)] {
        let mut settings = json!({
            "algo": algo, "t_max": 1, "exploration": "constant", "final_epsilon": 1, "target_every": 200, "steps": 8000,
        });
        if algo == "dqn" {
            (settings["learn_after"], settings["learn_every"]) = (0.into(), 16.into());
        }
        assert_near(&values(&mut trained_with(probe, settings))[..2], &[first_value, 1.0]);
    }
}
