//! What a vector environment keeps for each environment: its random stream and its episode's totals.

use std::mem;

use serde::{Deserialize, Serialize};

use crate::{Idleness, Outcome, Pcg64};

pub(crate) struct EnvSlot {
    pub random: Pcg64,
    /// The episode in progress, as it would be if it ended now.
    pub episode: Episode,
    pub latest: Transition,
    /// See [`crate::Environment::idle_after`].
    pub idle_after: Option<u64>,
}

/// What the latest step gave one environment.
#[derive(Clone, Debug, Default)]
pub struct Transition {
    pub outcome: Outcome,
    /// The reward that learning starts from. paac's own environments clip it, and Gymnasium's give it
    /// as their wrappers left it.
    pub reward: f32,
    /// The steps in a row, up to this one, that had no reward. Only Atari games count them.
    pub steps_since_reward: u64,
    pub finished: Option<Episode>,
    /// The last observation of an episode that ended. It is valid until the next step.
    pub last_stack: Option<Vec<usize>>,
}

/// The totals of one episode, over all its lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    /// The sum of the unclipped rewards.
    pub score: f64,
    /// The sum of each step's [`Transition::reward`].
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
        let steps_since_reward = self.episode.idleness.map_or(0, |it| it.steps_since_reward);
        let finish = || Episode { cut_short: outcome.cut_short(), ..mem::take(&mut self.episode) };
        let finished = outcome.ends_episode().then(finish);
        self.latest =
            Transition { outcome, reward, steps_since_reward, finished, last_stack: None };
    }
}
