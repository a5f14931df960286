//! What a vector environment keeps for each environment: its random stream and its episode's totals.

use std::mem;

use serde::{Deserialize, Serialize};

use crate::{Environment, Idleness, Outcome, Pcg64};

pub(super) struct EnvSlot {
    pub random: Pcg64,
    /// The episode in progress, as it would be if it ended now.
    pub episode: Episode,
    pub latest: Transition,
    /// See [`Environment::idle_after`].
    idle_after: Option<u64>,
}

/// What the latest step gave one environment.
#[derive(Clone, Debug, Default)]
pub struct Transition {
    pub outcome: Outcome,
    /// The reward to learn from. Only paac's own environments have theirs clipped.
    pub reward: f32,
    pub finished: Option<Episode>,
    /// The last observation of an episode that ended. It is valid until the next step.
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
    /// Only Atari games have this, and episodes that an earlier release stored lack it.
    #[serde(default)]
    pub idleness: Option<Idleness>,
}

impl Episode {
    /// Whether the frame limit ended it while it was idle.
    pub fn stalled(&self) -> bool {
        self.cut_short && self.idleness.is_some_and(|idleness| idleness.is_idle)
    }
}

impl EnvSlot {
    pub fn new(random: Pcg64) -> Self {
        Self {
            random,
            episode: Episode::default(),
            latest: Transition::default(),
            idle_after: None,
        }
    }

    pub fn reset(&mut self, environment: &mut dyn Environment, frame: &mut [u8]) {
        self.idle_after = environment.idle_after();
        self.episode.score = environment.reset(&mut self.random, frame);
    }

    /// If the episode ends, its final frame goes to `last_frame`, and the next episode's first goes
    /// to `frame`.
    pub fn step(
        &mut self,
        environment: &mut dyn Environment,
        action: usize,
        [frame, last_frame]: [&mut [u8]; 2],
    ) {
        let outcome = environment.step(action, &mut self.random, frame);
        self.add_step(outcome, outcome.clipped_reward());
        if outcome.ends_episode() {
            last_frame.copy_from_slice(frame);
            self.reset(environment, frame);
        }
    }

    pub fn add_step(&mut self, outcome: Outcome, reward: f32) {
        self.episode.score += outcome.reward;
        self.episode.clipped_score += f64::from(reward);
        if let Some(idle_after) = self.idle_after {
            // An episode that was stored without its idleness may never have had a reward.
            let unknown =
                Idleness { steps_since_reward: self.episode.steps, ..Idleness::default() };
            self.episode.idleness.get_or_insert(unknown).add_step(outcome.reward, idle_after);
        }
        self.episode.steps += 1;
        let finish = || Episode { cut_short: outcome.cut_short(), ..mem::take(&mut self.episode) };
        let finished = outcome.ends_episode().then(finish);
        self.latest = Transition { outcome, reward, finished, last_stack: None };
    }
}
