//! One environment of a vector environment, with its random stream and its episode's totals.

use serde::{Deserialize, Serialize};

use crate::{Environment, Outcome, Pcg64};

pub(super) struct EnvSlot {
    pub environment: Box<dyn Environment>,
    pub random: Pcg64,
    /// The episode in progress, as it would be if it ended now.
    pub episode: Episode,
    pub latest: Transition,
}

/// What the latest step gave one environment.
#[derive(Clone, Debug, Default)]
pub struct Transition {
    pub outcome: Outcome,
    pub finished: Option<Episode>,
    /// The last observation of an episode that was cut short. It is valid until the next step.
    pub last_stack: Option<Vec<usize>>,
}

/// The totals of one episode, over all its lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    /// The sum of the unclipped rewards.
    pub score: f64,
    /// The sum of the rewards that were learned from.
    pub clipped_score: f64,
    pub steps: u64,
    pub cut_short: bool,
}

impl EnvSlot {
    pub fn new(environment: Box<dyn Environment>, random: Pcg64) -> Self {
        Self { environment, random, episode: Episode::default(), latest: Transition::default() }
    }

    pub fn reset(&mut self, frame: &mut [u8]) {
        let score = self.environment.reset(&mut self.random, frame);
        self.episode = Episode { score, ..Episode::default() };
    }

    /// If the episode ends, its final frame goes to `last_frame`, and the next episode's first goes
    /// to `frame`.
    pub fn step(&mut self, action: usize, frame: &mut [u8], last_frame: &mut [u8]) -> Transition {
        let outcome = self.environment.step(action, &mut self.random, frame);
        self.episode.score += outcome.reward;
        self.episode.clipped_score += f64::from(outcome.clipped_reward());
        self.episode.steps += 1;
        let finished = outcome.ends_episode().then(|| {
            let episode = Episode { cut_short: outcome.cut_short(), ..self.episode };
            last_frame.copy_from_slice(frame);
            self.reset(frame);
            episode
        });
        Transition { outcome, finished, last_stack: None }
    }
}
