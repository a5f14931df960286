//! `saves.json`: which checkpoints belong to a folder's history, and which is its latest.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::RunFolder;
use crate::checkpoint::Progress;
use crate::files::{self, Link};

const FILE: &str = "saves.json";

#[derive(Serialize, Deserialize)]
pub struct Saves {
    pub run_id: String,
    /// Where the run's checkpoint was last seen.
    pub checkpoint: Link,
    /// The latest save. A folder of format version 1 does not record it.
    pub latest: Option<Save>,
    /// Each start of `paac train` in this history. Diverged copies of a folder share the run's id,
    /// but not their later starts.
    starts: Vec<StartRecord>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Save {
    pub steps: u64,
    pub weights: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StartRecord {
    id: String,
    first_step: u64,
}

impl Saves {
    /// Whether the checkpoint with this `progress` is a point of this history.
    pub fn include(&self, progress: &Progress) -> bool {
        let own = self.starts.iter().position(|start| start.id == progress.start_id);
        let next = self.starts.get(own.map_or(0, |at| at + 1));
        self.run_id == progress.run_id && next.is_none_or(|next| progress.steps <= next.first_step)
    }
}

impl RunFolder {
    pub fn saves(&self) -> Option<Saves> {
        self.read_json(FILE).or_else(|| {
            let remarks = self.remarks()?;
            // The path in `config.json` is relative to the folder that holds `runs`.
            let checkpoint = Link::of(&Path::new("../..").join(remarks.checkpoint));
            Some(Saves { run_id: remarks.run_id, checkpoint, latest: None, starts: Vec::new() })
        })
    }

    pub(super) fn record_start(&self, checkpoint: &Path, progress: &Progress) -> Result<()> {
        let mut saves = self.saves_of(checkpoint, progress);
        saves
            .starts
            .push(StartRecord { id: progress.start_id.clone(), first_step: progress.steps });
        saves.latest.take_if(|latest| latest.steps != progress.steps);
        saves.latest.get_or_insert(Save { steps: progress.steps, weights: None });
        self.write_json(FILE, json!(saves))
    }

    /// Records a save. It must be called after `checkpoint` has been written.
    pub fn record_save(&self, checkpoint: &Path, progress: &Progress, weights: &str) -> Result<()> {
        let latest = Some(Save { steps: progress.steps, weights: Some(weights.into()) });
        self.write_json(FILE, json!(Saves { latest, ..self.saves_of(checkpoint, progress) }))
    }

    fn saves_of(&self, checkpoint: &Path, progress: &Progress) -> Saves {
        let known = self.saves().filter(|saves| saves.run_id == progress.run_id);
        let (latest, starts) = known.map(|saves| (saves.latest, saves.starts)).unwrap_or_default();
        let checkpoint = Link::between(&self.path, &files::absolute(checkpoint));
        Saves { run_id: progress.run_id.clone(), checkpoint, latest, starts }
    }
}
