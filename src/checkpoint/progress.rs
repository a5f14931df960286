//! How far a run has come, over all its starts.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::config::{Difference, Layer};

const RECENT_GAMES: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    /// Ties a checkpoint to its run folder.
    pub run_id: String,
    pub updates: u64,
    pub steps: u64,
    pub games: u64,
    pub seconds: f64,
    pub recent_scores: VecDeque<f64>,
    /// The updates that came before the present optimiser's first.
    pub optimizer_start: u64,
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
    pub fn add_game(&mut self, score: f64) {
        self.games += 1;
        self.recent_scores.push_back(score);
        if self.recent_scores.len() > RECENT_GAMES {
            self.recent_scores.pop_front();
        }
    }

    pub fn score_mean(&self) -> Option<f64> {
        let scores = &self.recent_scores;
        (!scores.is_empty()).then(|| scores.iter().sum::<f64>() / scores.len() as f64)
    }
}
