//! `runs/NAME/`: a run's settings, logs, evaluations, replay pages and kept checkpoints.
//!
//! A [`RunFolder`] holds one line of history. It and its checkpoint know each other by the run's id
//! and never by their names, so either can be renamed. Going on from an earlier point of that history
//! starts a branch, in a folder of its own.

mod evaluations;
mod events;
mod logs;
mod own_loop;
mod saves;
mod search;
pub mod table;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub use evaluations::Evaluation;
pub use logs::{EVALUATIONS, GAMES, METRICS, Metrics, RunLogs};
pub use own_loop::OwnLoop;
pub use saves::Save;
pub use search::PageKeeper;

use crate::checkpoint::{BranchPoint, Change, FORMAT_VERSION, Progress};
use crate::config::{Config, SettingsMap};
use crate::hardware::Hardware;
use crate::{files, pages, text};
use logs::EarlierRows;

const CONFIG: &str = "config.json";
/// The file name of a checkpoint that lies in its run's folder, as a sweep's do.
pub const CHECKPOINT: &str = "paac.ot";
const RUNS: &str = "runs";
const JSON_LIMIT_MB: u64 = 64;

#[derive(Clone)]
pub struct RunFolder {
    pub path: PathBuf,
}

/// What `config.json` says of its run, beside the settings.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Remarks {
    pub run_id: String,
    pub branch_of: Option<BranchPoint>,
    pub changes: Vec<Change>,
    /// The machine of the latest start.
    pub hardware: serde_json::Value,
    pub own_loop: Option<OwnLoop>,
    checkpoint: PathBuf,
    steps: Option<serde_json::Value>,
}

/// What a folder holds of a run up to one of its saves.
#[derive(Default)]
pub struct History(EarlierRows);

impl RunFolder {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// Gives the folder `runs/NAME`.
    pub fn named(name: &str) -> Self {
        Self::at(Path::new(RUNS).join(name))
    }

    pub fn name(&self) -> String {
        let whole = files::absolute(&self.path);
        let name = self.path.file_name().or(whole.file_name()).unwrap_or_default();
        name.to_string_lossy().into()
    }

    pub fn is_run(path: &Path) -> bool {
        path.join(CONFIG).is_file()
    }

    pub fn is(&self, other: &Self) -> bool {
        files::absolute(&self.path) == files::absolute(&other.path)
    }

    pub fn best(&self) -> PathBuf {
        self.path.join("best.ot")
    }

    pub fn numbered(&self, steps: u64) -> PathBuf {
        self.path.join(format!("step-{steps}.ot"))
    }

    /// Whether `file` is, or would be, the best or a numbered checkpoint in a run's folder.
    pub fn keeps(file: &Path) -> bool {
        let file = files::absolute(file);
        let stem = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".ot"));
        let stem = stem.and_then(|stem| stem.split("-old-").next()).unwrap_or_default();
        let is_numbered = stem.strip_prefix("step-").is_some_and(|it| it.parse::<u64>().is_ok());
        (stem == "best" || is_numbered) && Self::is_run(files::parent(&file))
    }

    pub fn replay_pages(&self) -> PathBuf {
        self.path.join("replay")
    }

    /// Whether the folder holds any file. Hidden ones, such as locks, do not count.
    pub fn has_files(&self) -> bool {
        let mut entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries.any(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    }

    /// The settings in its `config.json`.
    pub fn config(&self) -> Result<Config> {
        let mut stored: SettingsMap =
            serde_json::from_str(&text::read(&self.path.join(CONFIG), JSON_LIMIT_MB)?)?;
        stored.shift_remove(OwnLoop::KEY);
        let version = stored.get("format_version").and_then(|it| it.as_i64()).unwrap_or(1);
        Config::from_stored(stored, version)
    }

    pub fn remarks(&self) -> Option<Remarks> {
        self.read_json(CONFIG)
    }

    fn read_json<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(&text::read(&self.path.join(name), JSON_LIMIT_MB).ok()?).ok()
    }

    fn write_json(&self, name: &str, value: serde_json::Value) -> Result<()> {
        files::replace(&self.path.join(name), |file| Ok(writeln!(file, "{value:#}")?))
    }

    /// Reads the logs up to `steps`. It changes no file, so a log that cannot be read is refused
    /// before anything is lost.
    pub fn history(&self, steps: u64) -> Result<History> {
        Ok(History(EarlierRows::read(&self.path, steps)?))
    }

    /// Copies into this new branch the evaluations and replay pages that `parent` had at `steps`.
    pub fn inherit(&self, parent: &Self, steps: u64, pages: &[pages::PageId]) -> Result<()> {
        let inherit = || {
            self.copy_evaluations(parent, steps)?;
            pages::share(pages, &parent.replay_pages(), &self.replay_pages())
        };
        inherit().with_context(|| self.unwritable())
    }

    /// Prepares the folder for a start of `paac train`, and opens the logs with the rows of
    /// `history`.
    pub fn open(
        &self,
        config: &Config,
        hardware: &Hardware,
        statistics: &[&str],
        progress: &Progress,
        History(rows): History,
    ) -> Result<RunLogs> {
        let mut record = config.to_map();
        record.extend([
            ("version".into(), json!(env!("CARGO_PKG_VERSION"))),
            ("format_version".into(), json!(FORMAT_VERSION)),
            ("hardware".into(), json!(hardware)),
            ("run_id".into(), json!(progress.run_id)),
            ("branch_of".into(), json!(progress.branch_of)),
            ("changes".into(), json!(progress.changes)),
        ]);
        let open = || -> Result<RunLogs> {
            fs::create_dir_all(&self.path)?;
            let logs = RunLogs::open(&self.path, rows, statistics, config, progress)?;
            self.record_start(&config.run.checkpoint, progress)?;
            // The config is written last, since it is what marks a folder as a run.
            self.write_json(CONFIG, record.into())?;
            Ok(logs)
        };
        open().with_context(|| self.unwritable())
    }

    fn unwritable(&self) -> String {
        format!("cannot write to {}", self.path.display())
    }
}
