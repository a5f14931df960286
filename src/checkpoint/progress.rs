//! How far a run has come, over all its starts.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::config::{Difference, Layer};
use crate::env::FinishedGame;

const RECENT_GAMES: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    /// Ties a checkpoint to its run folder.
    pub run_id: String,
    pub updates: u64,
    pub steps: u64,
    pub games: u64,
    pub seconds: f64,
    pub recent_games: VecDeque<FinishedGame>,
    pub unlogged: Unlogged,
    pub changes: Vec<Change>,
    /// What did the work, as far as that can change a bit of the result.
    pub platform: Layer,
}

/// The updates since the last row of metrics.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unlogged {
    pub updates: u64,
    pub steps: u64,
    pub start_seconds: f64,
    pub statistics_sum: Vec<f64>,
}

/// A setting that changed when the run resumed after `steps`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub steps: u64,
    #[serde(flatten)]
    pub difference: Difference,
}

impl Progress {
    pub fn add_game(&mut self, game: FinishedGame) {
        self.games += 1;
        self.recent_games.push_back(game);
        if self.recent_games.len() > RECENT_GAMES {
            self.recent_games.pop_front();
        }
    }

    /// The mean, the least and the most over the recent games, if any has ended.
    pub fn recent(&self, measure: fn(&FinishedGame) -> f64) -> Option<[f64; 3]> {
        let values = self.recent_games.iter().map(measure);
        let mean = values.clone().sum::<f64>() / values.len() as f64;
        Some([mean, values.clone().reduce(f64::min)?, values.reduce(f64::max)?])
    }

    pub fn score_mean(&self) -> Option<f64> {
        self.recent(|game| game.score).map(|[mean, ..]| mean)
    }

    /// It takes a full count of recent games, since a lucky first few prove nothing.
    pub fn has_reached(&self, target_score: Option<f64>) -> bool {
        let is_full = self.recent_games.len() >= RECENT_GAMES;
        target_score.is_some_and(|target| is_full && self.score_mean() >= Some(target))
    }
}
