//! Saved evaluations. Each is a file of its own in `evaluations/`, and `evaluation.json` is a copy of
//! the latest.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{JSON_LIMIT_MB, RunFolder};
use crate::config::SettingsMap;
use crate::{files, text};

const LATEST: &str = "evaluation.json";
const ALL: &str = "evaluations";

/// What is read back of a file, which holds all of `paac eval --json` too.
#[derive(Clone, Deserialize)]
pub struct Evaluation {
    pub trained_steps: u64,
    /// The checkpoint's `weights_id`. Format version 1 has none.
    pub weights: Option<String>,
    pub seed: Option<u64>,
    /// With `episodes` and `use_max`.
    pub protocol: SettingsMap,
    pub score_mean: f64,
    #[serde(default)]
    pub games_cut_short: u64,
}

impl Evaluation {
    pub fn episodes(&self) -> u64 {
        self.protocol
            .get("episodes")
            .and_then(|count| count.as_u64())
            .unwrap_or(1)
            .clamp(1, 1 << 32)
    }

    /// Weights that either side does not name are told by their steps alone.
    pub fn is_of(&self, steps: u64, weights: Option<&str>) -> bool {
        let both = self.weights.as_deref().zip(weights);
        self.trained_steps == steps && both.is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// Where its protocol is not the `trained` one. `use_max` counts, and `episodes` does not.
    pub fn departures_from(&self, trained: &SettingsMap) -> SettingsMap {
        let mut departures = self.protocol.clone();
        departures.retain(|key, value| match key.as_str() {
            "episodes" => false,
            "use_max" => value == true,
            // A migration may change these, and no evaluation can.
            "preprocessing" | "auto_fire" => false,
            _ => !trained.get(key).is_some_and(|theirs| is_same(theirs, value)),
        });
        departures
    }

    fn parse(json: &str) -> Result<Self> {
        let saved: Self = serde_json::from_str(json)?;
        ensure!(saved.score_mean.abs() < 1e18, "its score is beyond any game's");
        Ok(saved)
    }
}

/// An editor or a script may have written 0.0 as 0.
fn is_same(a: &Value, b: &Value) -> bool {
    a == b || a.as_f64().is_some_and(|a| Some(a) == b.as_f64())
}

impl RunFolder {
    pub fn evaluations(&self) -> Result<Vec<Evaluation>> {
        Ok(self.evaluation_files()?.into_iter().map(|(evaluation, _)| evaluation).collect())
    }

    /// Gives the file that keeps `record`.
    pub fn add_evaluation(&self, record: &SettingsMap) -> Result<PathBuf> {
        let (latest, json) = (self.path.join(LATEST), format!("{:#}\n", json!(record)));
        let add = || -> Result<PathBuf> {
            // Format version 1 kept its evaluation nowhere else.
            if let Ok(earlier) = text::read(&latest, JSON_LIMIT_MB)
                && Evaluation::parse(&earlier).is_ok()
            {
                self.keep_evaluation(&earlier)?;
            }
            let kept = self.keep_evaluation(&json)?;
            files::replace(&latest, |file| Ok(file.write_all(json.as_bytes())?))?;
            Ok(kept)
        };
        add().with_context(|| self.unwritable())
    }

    pub(super) fn copy_evaluations(&self, parent: &Self, steps: u64) -> Result<()> {
        let mut earlier = parent.evaluation_files()?;
        earlier.retain(|(evaluation, _)| evaluation.trained_steps <= steps);
        earlier.iter().try_for_each(|(_, json)| self.keep_evaluation(json).map(drop))
    }

    /// The file is named by its contents, so it replaces no other evaluation and is kept only once.
    fn keep_evaluation(&self, json: &str) -> Result<PathBuf> {
        let (steps, digest) = (Evaluation::parse(json)?.trained_steps, md5::compute(json));
        let path =
            self.path.join(ALL).join(format!("step-{steps}-{:.12}.json", format!("{digest:x}")));
        fs::create_dir_all(files::parent(&path))?;
        if !path.exists() {
            files::replace(&path, |file| Ok(file.write_all(json.as_bytes())?))?;
        }
        Ok(path)
    }

    fn evaluation_files(&self) -> Result<Vec<(Evaluation, String)>> {
        let entries = fs::read_dir(self.path.join(ALL)).into_iter().flatten().flatten();
        let is_evaluation = |name: &str| name.starts_with("step-") && name.ends_with(".json");
        let entries = entries.filter(|entry| is_evaluation(&entry.file_name().to_string_lossy()));
        let mut paths: BTreeSet<_> = entries.map(|entry| entry.path()).collect();
        paths.extend(Some(self.path.join(LATEST)).filter(|path| path.exists()));
        let read = |path: PathBuf| {
            let read = text::read(&path, JSON_LIMIT_MB);
            read.and_then(|json| Ok((Evaluation::parse(&json)?, json))).map_err(|error| {
                let remedy = "restore or remove it; `paac eval --save` makes another";
                anyhow!("cannot read {}: {error}; {remedy}", path.display())
            })
        };
        paths.into_iter().map(read).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use paac_testing::fuzz;

    #[test]
    fn fuzzed_evaluations_give_a_score_that_can_be_squared_or_an_error() {
        let sample = r#"{"trained_steps": 20, "protocol": {"episodes": 2}, "score_mean": 1.5e17}"#;
        assert_eq!(Evaluation::parse(sample).unwrap().trained_steps, 20);
        fuzz::damage(&[sample], 2000, |bytes| {
            let saved = Evaluation::parse(&String::from_utf8_lossy(bytes));
            assert!(saved.ok().is_none_or(|saved| saved.score_mean.powi(2).is_finite()));
        });
    }
}
