//! An example of an environment.

use anyhow::{Context, Result};

use crate::{Environment, Outcome, Pcg64, Shape, Task};

pub static CORRIDOR: Task =
    Task { id: "Corridor-v0", solved_at: 0.98, make: || Box::new(Corridor(3)) };

/// A walk from the middle of seven cells, which scores 1 at the right end and 0 at the left.
struct Corridor(u8);

impl Environment for Corridor {
    fn shape(&self) -> Shape {
        Shape { width: 7, ..Shape::RAM }
    }

    fn action_names(&self) -> Vec<String> {
        vec!["LEFT".into(), "RIGHT".into()]
    }

    fn reset(&mut self, random: &mut Pcg64, frame: &mut [u8]) -> f64 {
        self.0 = 2;
        self.step(1, random, frame).reward
    }

    fn step(&mut self, action: usize, _: &mut Pcg64, frame: &mut [u8]) -> Outcome {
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
