use anyhow::{Context, Result};
use serde_json::json;

use paac_env::{Environment, Outcome, Shape};
use crate::random::Stream;
use crate::testing;

/// A walk from the middle of seven cells, which scores 1 at the right end and 0 at the left.
struct Corridor(u8);

impl Environment for Corridor {
    fn shape(&self) -> Shape {
        Shape { width: 7, ..Shape::RAM }
    }

    fn action_names(&self) -> Vec<String> {
        vec!["LEFT".into(), "RIGHT".into()]
    }

    fn start(&mut self, random: &mut Stream, frame: &mut [u8]) -> f64 {
        self.0 = 2;
        self.step(1, random, frame).reward
    }

    fn step(&mut self, action: usize, _: &mut Stream, frame: &mut [u8]) -> Outcome {
        self.0 = if action == 0 { self.0 - 1 } else { self.0 + 1 };
        frame.fill(0);
        frame[usize::from(self.0)] = 255;
        let (reward, game_over) = (f64::from(self.0 == 6), [0, 6].contains(&self.0));
        Outcome { reward, game_over, ..Outcome::default() }
    }

    fn save(&self) -> Vec<u8> {
        vec![self.0]
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        self.0 = *saved.first().filter(|cell| (1..6).contains(*cell)).context("no such cell")?;
        Ok(())
    }
}

#[test]
fn paac_learns_to_walk_right() {
    // A RAM id stands in for the settings: an MLP over bytes.
    let config = testing::config(json!({"env": "Pong-ram", "steps": "30k"}));
    let mut actor = testing::actor_on(&config, |_| Corridor(3));
    let scores = testing::train(&config, &mut config.experiment.paac(), &mut actor);
    assert!(scores.iter().rev().take(100).sum::<f64>() > 95.0);
}
