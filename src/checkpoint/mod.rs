//! Checkpoints: a config, progress and named tensors in one file. See docs/checkpoints.md.

mod archive;

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tch::Tensor;

pub use archive::Newer;

use crate::config::Config;
use crate::files;

const RECENT_GAMES: usize = 100;
/// They say where files lie on one machine, which a checkpoint outlives.
const PATH_KEYS: [&str; 2] = ["checkpoint", "rom_dir"];

pub struct Checkpoint {
    pub config: Config,
    pub progress: Progress,
    pub tensors: HashMap<String, Tensor>,
}

/// How far a run has come, over all its starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub updates: u64,
    pub steps: u64,
    pub games: u64,
    pub seconds: f64,
    pub recent_scores: VecDeque<f64>,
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

/// Replaces `path` atomically.
pub fn save(
    path: &Path,
    config: &Config,
    progress: &Progress,
    tensors: Vec<(String, Tensor)>,
) -> Result<()> {
    let mut settings = config.to_layer();
    settings.retain(|key, _| !PATH_KEYS.contains(&key.as_str()));
    let mut all = vec![
        ("config".into(), archive::json_tensor(&settings)?),
        ("progress".into(), archive::json_tensor(progress)?),
    ];
    all.extend(tensors);
    files::replace(path, |file| archive::write(&all, file))
}

pub fn load(path: &Path) -> Result<Checkpoint> {
    ensure!(!path.is_dir(), "it is a folder");
    let mut tensors = archive::read(File::open(path)?)?;
    let config =
        Config::from_layer(&take_json(&mut tensors, "config")?).context("its config is invalid")?;
    Ok(Checkpoint { config, progress: take_json(&mut tensors, "progress")?, tensors })
}

fn take_json<T: DeserializeOwned>(tensors: &mut HashMap<String, Tensor>, name: &str) -> Result<T> {
    let bytes = tensors.remove(name).and_then(|tensor| Vec::<u8>::try_from(tensor).ok());
    serde_json::from_slice(&bytes.with_context(|| format!("it has no {name}"))?)
        .with_context(|| format!("its {name} is invalid"))
}

#[cfg(test)]
mod tests;
