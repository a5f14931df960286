//! An environment that keeps its episode's final frame, which a vector environment replaces with
//! the next episode's first.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use paac_env::{Environment, Outcome, Pcg64, Shape};

pub struct KeepFinalFrame {
    pub environment: Box<dyn Environment>,
    /// The frame is set when the first episode ends.
    pub final_frame: Arc<OnceLock<Vec<u8>>>,
}

impl Environment for KeepFinalFrame {
    fn step(&mut self, action: usize, random: &mut Pcg64, frame: &mut [u8]) -> Outcome {
        let outcome = self.environment.step(action, random, frame);
        if outcome.ends_episode() {
            self.final_frame.get_or_init(|| frame.to_vec());
        }
        outcome
    }

    fn shape(&self) -> Shape {
        self.environment.shape()
    }

    fn action_names(&self) -> Vec<String> {
        self.environment.action_names()
    }

    fn pads_with_black(&self) -> bool {
        self.environment.pads_with_black()
    }

    fn reset(&mut self, random: &mut Pcg64, frame: &mut [u8]) -> f64 {
        self.environment.reset(random, frame)
    }

    fn save(&self) -> Vec<u8> {
        self.environment.save()
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        self.environment.restore(saved)
    }
}
