//! A folder that the training loop of another program writes. It has logs, and no checkpoint.

use std::fs;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{CONFIG, EarlierRows, RunFolder, RunLogs};
use crate::checkpoint::{FORMAT_VERSION, Progress};
use crate::config::{Config, SettingsMap};
use crate::eval::is_protocol_key;

/// What such a folder's `config.json` has in place of an algorithm's settings.
#[derive(Serialize, Deserialize)]
pub struct OwnLoop {
    pub algo: String,
    pub hyperparameters: SettingsMap,
}

impl OwnLoop {
    pub(super) const KEY: &str = "own_loop";
    /// The settings that such a run has, beside those of its environment and protocol.
    pub const RUN_KEYS: [&str; 3] = ["steps", "experiment_name", "label"];
}

impl RunFolder {
    /// Prepares an empty folder, and opens its logs.
    pub fn open_for_own_loop(&self, config: &Config, own_loop: &OwnLoop) -> Result<RunLogs> {
        let mut record = config.to_map();
        record.retain(|key, _| {
            is_protocol_key(&config.experiment, key) || OwnLoop::RUN_KEYS.contains(&key.as_str())
        });
        record.extend([
            ("version".into(), json!(env!("CARGO_PKG_VERSION"))),
            ("format_version".into(), json!(FORMAT_VERSION)),
            (OwnLoop::KEY.into(), json!(own_loop)),
        ]);
        fs::create_dir_all(&self.path).with_context(|| self.unwritable())?;
        let logs = self.reopen(config, &[], &Progress::default())?;
        self.write_json(CONFIG, record.into()).with_context(|| self.unwritable())?;
        Ok(logs)
    }

    /// Opens the logs with a column for each of the `statistics`, and with their rows so far.
    pub fn reopen(
        &self,
        config: &Config,
        statistics: &[&str],
        so_far: &Progress,
    ) -> Result<RunLogs> {
        let rows = EarlierRows::read(&self.path, so_far.steps)?;
        RunLogs::open(&self.path, rows, statistics, config, so_far)
            .with_context(|| self.unwritable())
    }
}
