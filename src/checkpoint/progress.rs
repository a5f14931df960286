//! How far a run has come, over all its starts.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use serde::{Deserialize, Serialize};

use crate::config::{Difference, Origin, SettingsMap};
use crate::files::Link;
use paac_env::Episode;

pub const RECENT_EPISODES: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    /// Ties a checkpoint to its run folder.
    pub run_id: String,
    /// Tells apart the copies of a run that trained on apart. Each `paac train` has its own.
    #[serde(default)]
    pub start_id: String,
    /// Where the run's folder was last seen, from the folder of its checkpoint.
    pub folder: Option<Link>,
    pub branch_of: Option<BranchPoint>,
    #[serde(default)]
    pub origin: Origin,
    pub updates: u64,
    pub steps: u64,
    pub games: u64,
    pub seconds: f64,
    pub recent_games: VecDeque<Episode>,
    pub unlogged: Unlogged,
    pub changes: Vec<Change>,
    /// What did the work, as far as that can change a bit of the result.
    pub platform: SettingsMap,
}

/// The save of another run from which a branch went on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BranchPoint {
    pub run_id: String,
    pub steps: u64,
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
    /// Of a run that has yet to start.
    pub fn new(origin: Origin) -> Self {
        Self { run_id: new_id(), start_id: new_id(), origin, ..Self::default() }
    }

    pub fn begin_start(&mut self) {
        self.start_id = new_id();
    }

    pub fn as_branch_point(&self) -> BranchPoint {
        BranchPoint { run_id: self.run_id.clone(), steps: self.steps }
    }

    pub fn begin_branch(&mut self) {
        (self.branch_of, self.run_id) = (Some(self.as_branch_point()), new_id());
    }

    pub fn add_episode(&mut self, game: Episode) {
        self.games += 1;
        self.recent_games.push_back(game);
        if self.recent_games.len() > RECENT_EPISODES {
            self.recent_games.pop_front();
        }
    }

    /// The mean, the least and the most over the recent episodes, if any has ended.
    pub fn recent(&self, measure: fn(&Episode) -> f64) -> Option<[f64; 3]> {
        let values = self.recent_games.iter().map(measure);
        let mean = values.clone().sum::<f64>() / values.len() as f64;
        Some([mean, values.clone().reduce(f64::min)?, values.reduce(f64::max)?])
    }

    pub fn score_mean(&self) -> Option<f64> {
        self.recent(|game| game.score).map(|[mean, ..]| mean)
    }

    /// It takes a full count of recent episodes, since a lucky first few prove nothing.
    pub fn has_reached(&self, target_score: Option<f64>) -> bool {
        let is_full = self.recent_games.len() >= RECENT_EPISODES;
        target_score.is_some_and(|target| is_full && self.score_mean() >= Some(target))
    }
}

fn new_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}
