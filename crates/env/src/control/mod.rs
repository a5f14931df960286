//! Gymnasium's classic control tasks: a few numbers to observe, and seconds to learn.

mod physics;

use anyhow::{Result, ensure};
use rand::RngExt;

use super::{Element, Environment, Outcome, Shape};
use crate::random::Stream;

/// Positions and velocities, in Gymnasium's order.
type State = [f64; 4];

#[derive(Debug)]
pub struct Task {
    pub id: &'static str,
    pub actions: &'static [&'static str],
    /// The mean score at which Gymnasium calls it solved.
    pub solved_at: f64,
    step_limit: u32,
    /// The middle and half the width of the range that each part of the first state is drawn from.
    start: [(f64, f64); 4],
    /// Moves the state on, and gives the reward and whether the game is over.
    advance: fn(&mut State, usize) -> (f64, bool),
    observe: fn(State) -> Vec<f64>,
}

pub static TASKS: [Task; 3] = [
    Task {
        id: "CartPole-v1",
        actions: &["LEFT", "RIGHT"],
        solved_at: 475.0,
        step_limit: 500,
        start: [(0.0, 0.05); 4],
        advance: physics::cart_pole,
        observe: Vec::from,
    },
    Task {
        id: "MountainCar-v0",
        actions: &["LEFT", "NOOP", "RIGHT"],
        solved_at: -110.0,
        step_limit: 200,
        start: [(-0.5, 0.1), (0.0, 0.0), (0.0, 0.0), (0.0, 0.0)],
        advance: physics::mountain_car,
        observe: |[position, velocity, ..]| vec![position, velocity],
    },
    Task {
        id: "Acrobot-v1",
        actions: &["CLOCKWISE", "NOOP", "ANTICLOCKWISE"],
        solved_at: -100.0,
        step_limit: 500,
        start: [(0.0, 0.1); 4],
        advance: physics::acrobot,
        observe: |[a, b, a_rate, b_rate]| vec![a.cos(), a.sin(), b.cos(), b.sin(), a_rate, b_rate],
    },
];

impl PartialEq for Task {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Task {
    pub fn shape(&self) -> Shape {
        let width = (self.observe)(State::default()).len();
        Shape { stack: 1, height: 1, width, element: Element::Float }
    }
}

pub struct Control {
    task: &'static Task,
    state: State,
    steps: u32,
}

impl Control {
    pub fn new(task: &'static Task) -> Self {
        Self { task, state: State::default(), steps: 0 }
    }

    fn observe(&self, frame: &mut [u8]) {
        let numbers = (self.task.observe)(self.state);
        for (bytes, number) in frame.as_chunks_mut().0.iter_mut().zip(numbers) {
            *bytes = (number as f32).to_ne_bytes();
        }
    }
}

impl Environment for Control {
    fn shape(&self) -> Shape {
        self.task.shape()
    }

    fn action_names(&self) -> Vec<String> {
        self.task.actions.iter().map(|&name| name.into()).collect()
    }

    fn start(&mut self, random: &mut Stream, frame: &mut [u8]) -> f64 {
        let draw = |(middle, reach): (f64, f64)| middle + reach * random.random_range(-1.0..1.0);
        (self.state, self.steps) = (self.task.start.map(draw), 0);
        self.observe(frame);
        0.0
    }

    fn step(&mut self, action: usize, _: &mut Stream, frame: &mut [u8]) -> Outcome {
        let (reward, game_over) = (self.task.advance)(&mut self.state, action);
        self.steps += 1;
        self.observe(frame);
        let limit_reached = self.steps >= self.task.step_limit;
        Outcome { reward, life_lost: false, game_over, limit_reached }
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&(self.state, self.steps)).expect("plain data")
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        (self.state, self.steps) = postcard::from_bytes(saved)?;
        let is_possible = self.state.iter().all(|number| number.abs() < 100.0);
        ensure!(is_possible && self.steps < self.task.step_limit, "it is out of bounds");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;
    use crate::random::{Purpose, stream};
    use crate::testing;

    /// From tests/fixtures/make_control.py.
    #[derive(Deserialize)]
    struct Game {
        id: String,
        solved_at: f64,
        start: Vec<f64>,
        actions: String,
        score: f64,
        game_over: bool,
        last_observation: Vec<f32>,
    }

    #[test]
    fn whole_games_equal_gymnasiums() {
        let games = std::fs::read(testing::fixture("control.json")).unwrap();
        let games: Vec<Game> = serde_json::from_slice(&games).unwrap();
        assert_eq!(games.len(), 2 * TASKS.len());
        for game in games {
            let task = TASKS.iter().find(|task| task.id == game.id).unwrap();
            let (mut ours, mut seen) = (Control::new(task), vec![0f32; task.shape().width]);
            ours.state[..game.start.len()].copy_from_slice(&game.start);
            let (random, frame) =
                (&mut stream(1, Purpose::Evaluation, 0), bytemuck::cast_slice_mut(&mut seen));
            let step = |digit: u8| ours.step(usize::from(digit - b'0'), random, frame);
            let outcomes: Vec<_> = game.actions.bytes().map(step).collect();

            let end = outcomes.iter().position(Outcome::ends_game);
            assert_eq!(end, Some(outcomes.len() - 1), "{}", game.id);
            assert_eq!(outcomes[outcomes.len() - 1].game_over, game.game_over);
            assert_eq!(outcomes.iter().map(|outcome| outcome.reward).sum::<f64>(), game.score);
            assert_eq!((seen.len(), task.solved_at), (game.last_observation.len(), game.solved_at));
            let is_near =
                seen.iter().zip(&game.last_observation).all(|(a, b)| (a - b).abs() < 1e-5);
            assert!(is_near, "{}: {seen:?}, not {:?}", game.id, game.last_observation);
        }
    }
}
