//! How far a run has come, over all its starts.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use serde::{Deserialize, Serialize};

use crate::config::{Difference, Origin, SettingsMap};
use crate::files::Link;
use crate::score::{self, Score};
use paac_env::{EnvId, Episode};

pub const RECENT_EPISODES: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    /// Ties a checkpoint to its run folder.
    pub run_id: String,
    /// Unique to each start of `paac train`, so that diverged copies of a run can be told apart.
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
    /// The progress of a run that has yet to start.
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

    /// Gives the score of the recent episodes of a run on `env`, if any has ended.
    pub fn score(&self, env: EnvId) -> Option<Score> {
        Score::of(env, &self.recent_games)
    }

    /// Gives the share of the recent episodes' steps that were idle.
    pub fn idle_share(&self) -> Option<f64> {
        score::idle_share(&self.recent_games)
    }

    /// A target takes a full count of recent episodes, since a lucky first few prove nothing, and
    /// they count strictly.
    pub fn has_reached(&self, env: EnvId, target_score: Option<f64>) -> bool {
        let is_full = self.recent_games.len() >= RECENT_EPISODES;
        let reaches = |target| self.score(env).is_some_and(|it| it.strict_mean >= target);
        is_full && target_score.is_some_and(reaches)
    }
}

/// The score of a run's recent episodes, as the JSON of `paac train` and `paac info` has it.
#[derive(Serialize)]
pub struct RecentScore {
    #[serde(skip)]
    pub score: Option<Score>,
    score_mean: Option<f64>,
    strict_score_mean: Option<f64>,
    games_stalled: u64,
    games_assumed_stalled: u64,
    pub idle_share: Option<f64>,
}

impl RecentScore {
    pub fn of(progress: &Progress, env: EnvId) -> Self {
        let score = progress.score(env);
        let counts = score.map(|it| it.counts).unwrap_or_default();
        Self {
            score,
            score_mean: score.map(|it| it.mean),
            strict_score_mean: score.map(|it| it.strict_mean),
            games_stalled: counts.stalled,
            games_assumed_stalled: counts.assumed_stalled,
            idle_share: progress.idle_share(),
        }
    }
}

fn new_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}
