//! `runs/<name>/`: the resolved config, the logs and the kept checkpoints.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use super::{Hardware, RunLogs};
use crate::checkpoint::Progress;
use crate::config::Config;
use crate::{files, text};

pub const CONFIG: &str = "config.json";
const CONFIG_LIMIT_MB: u64 = 16;

#[derive(Clone)]
pub struct RunFolder {
    pub path: PathBuf,
}

/// What a folder's `config.json` says of the run that wrote it.
#[derive(Deserialize)]
pub struct Owner {
    pub run_id: String,
    pub checkpoint: PathBuf,
}

impl RunFolder {
    pub fn of(config: &Config) -> Self {
        Self { path: config.run.folder() }
    }

    pub fn best(&self) -> PathBuf {
        self.path.join("best.ot")
    }

    pub fn numbered(&self, steps: u64) -> PathBuf {
        self.path.join(format!("step-{steps}.ot"))
    }

    pub fn replay_pages(&self) -> PathBuf {
        self.path.join("replay")
    }

    /// Hidden files, such as locks, do not count.
    pub fn has_files(&self) -> bool {
        let mut entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries.any(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    }

    pub fn owner(&self) -> Option<Owner> {
        serde_json::from_str(&text::read(&self.path.join(CONFIG), CONFIG_LIMIT_MB).ok()?).ok()
    }

    /// Opens the logs to go on from `progress`.
    pub fn open(
        &self,
        config: &Config,
        hardware: &Hardware,
        statistics: &[&str],
        progress: &Progress,
    ) -> Result<RunLogs> {
        let mut record = config.to_layer();
        record.extend([
            ("version".into(), json!(env!("CARGO_PKG_VERSION"))),
            ("hardware".into(), json!(hardware)),
            ("run_id".into(), json!(progress.run_id)),
            ("changes".into(), json!(progress.changes)),
        ]);
        let open = || -> Result<RunLogs> {
            fs::create_dir_all(&self.path)?;
            files::replace(&self.path.join(CONFIG), |file| {
                Ok(writeln!(file, "{:#}", json!(record))?)
            })?;
            RunLogs::open(&self.path, statistics, config.run.eval_step.is_some(), progress)
        };
        open().with_context(|| format!("cannot write to {}", self.path.display()))
    }
}
