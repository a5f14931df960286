//! An environment whose first episode can be followed frame by frame, to its very end.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use paac_env::{AtariEnv, EnvFactory, Environment, Outcome, Pcg64, Shape};

use super::frame_recorder::FrameRecorder;

pub struct Recorded {
    /// A control task gives it nothing.
    pub frames: FrameRecorder,
    final_frame: Arc<OnceLock<Vec<u8>>>,
}

impl Recorded {
    pub fn make(
        factory: &EnvFactory,
        frames: FrameRecorder,
    ) -> Result<(Box<dyn Environment>, Self)> {
        let environment = match factory {
            EnvFactory::Atari { consoles, rules } => {
                Box::new(AtariEnv::new(frames.wrap(consoles.power_on()?), rules.clone()))
            }
            screenless => screenless.make()?,
        };
        let final_frame = Arc::new(OnceLock::new());
        let environment = KeepFinalFrame { environment, final_frame: final_frame.clone() };
        Ok((Box::new(environment), Self { frames, final_frame }))
    }

    /// The observation that the episode ended on, given the last one that the agent acted on.
    pub fn final_observation(&self, before: &[u8]) -> Option<Vec<u8>> {
        self.final_frame.get().map(|frame| [&before[frame.len()..], frame].concat())
    }
}

/// A vector environment replaces an episode's final frame with the next episode's first.
struct KeepFinalFrame {
    environment: Box<dyn Environment>,
    final_frame: Arc<OnceLock<Vec<u8>>>,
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
