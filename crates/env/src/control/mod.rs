//! Gymnasium's classic control tasks, which have a few numbers to observe and take seconds to
//! learn. [`ControlEnv`] plays each of them from its [`Dynamics`].

mod physics;

use anyhow::{Result, ensure};
use rand::RngExt;

use crate::{Environment, Outcome, Pcg64, Shape, Task};

/// Positions and velocities, in Gymnasium's order.
type State = [f64; 4];

pub static CART_POLE: Task = Task {
    id: "CartPole-v1",
    solved_at: 475.0,
    make: || Box::new(ControlEnv::new(&CART_POLE_DYNAMICS)),
};

pub static MOUNTAIN_CAR: Task = Task {
    id: "MountainCar-v0",
    solved_at: -110.0,
    make: || Box::new(ControlEnv::new(&MOUNTAIN_CAR_DYNAMICS)),
};

pub static ACROBOT: Task = Task {
    id: "Acrobot-v1",
    solved_at: -100.0,
    make: || Box::new(ControlEnv::new(&ACROBOT_DYNAMICS)),
};

struct Dynamics {
    actions: &'static [&'static str],
    step_limit: u32,
    /// The middle and half the width of the range that each part of the first state is drawn from.
    start: [(f64, f64); 4],
    /// Moves the state on, and gives the reward and whether the new state is terminal.
    advance: fn(&mut State, usize) -> Outcome,
    /// The observation is the first `width` of these numbers.
    observe: fn(State) -> [f64; 6],
    width: usize,
}

static CART_POLE_DYNAMICS: Dynamics = Dynamics {
    actions: &["LEFT", "RIGHT"],
    step_limit: 500,
    start: [(0.0, 0.05); 4],
    advance: physics::cart_pole,
    observe: whole_state,
    width: 4,
};

static MOUNTAIN_CAR_DYNAMICS: Dynamics = Dynamics {
    actions: &["LEFT", "NOOP", "RIGHT"],
    step_limit: 200,
    start: [(-0.5, 0.1), (0.0, 0.0), (0.0, 0.0), (0.0, 0.0)],
    advance: physics::mountain_car,
    observe: whole_state,
    width: 2,
};

static ACROBOT_DYNAMICS: Dynamics = Dynamics {
    actions: &["CLOCKWISE", "NOOP", "ANTICLOCKWISE"],
    step_limit: 500,
    start: [(0.0, 0.1); 4],
    advance: physics::acrobot,
    observe: |[a, b, a_rate, b_rate]| [a.cos(), a.sin(), b.cos(), b.sin(), a_rate, b_rate],
    width: 6,
};

fn whole_state([a, b, c, d]: State) -> [f64; 6] {
    [a, b, c, d, 0.0, 0.0]
}

struct ControlEnv {
    dynamics: &'static Dynamics,
    state: State,
    steps: u32,
}

impl ControlEnv {
    fn new(dynamics: &'static Dynamics) -> Self {
        Self { dynamics, state: State::default(), steps: 0 }
    }

    fn observe(&self, frame: &mut [u8]) {
        let numbers = (self.dynamics.observe)(self.state);
        for (bytes, number) in frame.as_chunks_mut().0.iter_mut().zip(numbers) {
            *bytes = (number as f32).to_ne_bytes();
        }
    }
}

impl Environment for ControlEnv {
    fn shape(&self) -> Shape {
        Shape::floats(self.dynamics.width)
    }

    fn action_names(&self) -> Vec<String> {
        self.dynamics.actions.iter().map(|&name| name.into()).collect()
    }

    fn reset(&mut self, random: &mut Pcg64, frame: &mut [u8]) -> f64 {
        let draw = |(middle, reach): (f64, f64)| middle + reach * random.random_range(-1.0..1.0);
        (self.state, self.steps) = (self.dynamics.start.map(draw), 0);
        self.observe(frame);
        0.0
    }

    fn step(&mut self, action: usize, _: &mut Pcg64, frame: &mut [u8]) -> Outcome {
        let Outcome { reward, game_over, .. } = (self.dynamics.advance)(&mut self.state, action);
        self.steps += 1;
        self.observe(frame);
        let limit_reached = self.steps >= self.dynamics.step_limit;
        Outcome { reward, life_lost: false, game_over, limit_reached }
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&(self.state, self.steps)).expect("plain data")
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        (self.state, self.steps) = postcard::from_bytes(saved)?;
        let is_possible = self.state.iter().all(|number| number.abs() < 100.0);
        ensure!(is_possible && self.steps < self.dynamics.step_limit, "it is out of bounds");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use paac_testing::random_stream;
    use serde::Deserialize;

    use super::*;
    use crate::testing;

    /// An episode that tests/fixtures/make_control.py played in Gymnasium.
    #[derive(Deserialize)]
    struct Recorded {
        id: String,
        solved_at: f64,
        start: Vec<f64>,
        actions: String,
        score: f64,
        game_over: bool,
        last_observation: Vec<f32>,
    }

    #[test]
    fn whole_episodes_equal_gymnasiums() {
        let episodes = std::fs::read(testing::fixture("control.json")).unwrap();
        let episodes: Vec<Recorded> = serde_json::from_slice(&episodes).unwrap();
        let tasks = [
            (&CART_POLE, &CART_POLE_DYNAMICS),
            (&MOUNTAIN_CAR, &MOUNTAIN_CAR_DYNAMICS),
            (&ACROBOT, &ACROBOT_DYNAMICS),
        ];
        assert_eq!(episodes.len(), 2 * tasks.len());
        for theirs in episodes {
            let (task, dynamics) = tasks.iter().find(|(task, _)| task.id == theirs.id).unwrap();
            let (mut ours, mut seen) = (ControlEnv::new(dynamics), vec![0f32; task.shape().width]);
            ours.state[..theirs.start.len()].copy_from_slice(&theirs.start);
            let (random, frame) = (&mut random_stream(1), bytemuck::cast_slice_mut(&mut seen));
            let step = |digit: u8| ours.step(usize::from(digit - b'0'), random, frame);
            let outcomes: Vec<_> = theirs.actions.bytes().map(step).collect();

            let end = outcomes.iter().position(Outcome::ends_episode);
            assert_eq!(end, Some(outcomes.len() - 1), "{}", theirs.id);
            assert_eq!(outcomes[outcomes.len() - 1].game_over, theirs.game_over);
            assert_eq!(outcomes.iter().map(|outcome| outcome.reward).sum::<f64>(), theirs.score);
            assert_eq!(
                (seen.len(), task.solved_at),
                (theirs.last_observation.len(), theirs.solved_at)
            );
            let is_near =
                seen.iter().zip(&theirs.last_observation).all(|(a, b)| (a - b).abs() < 1e-5);
            assert!(is_near, "{}: {seen:?}, not {:?}", theirs.id, theirs.last_observation);
        }
    }
}
