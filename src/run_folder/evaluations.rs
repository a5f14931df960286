//! Saved evaluations. Each is a file of its own in `evaluations/`, and `evaluation.json` is a copy of
//! the latest.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use paac_env::EnvId;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{JSON_LIMIT_MB, RunFolder};
use crate::config::SettingsMap;
use crate::score::{Counts, Ending, Score};
use crate::{files, text};

const LATEST: &str = "evaluation.json";
const ALL: &str = "evaluations";

/// The fields of a saved evaluation that are read back. The file also holds the rest of `paac eval
/// --json`.
#[derive(Clone, Deserialize)]
pub struct Evaluation {
    pub trained_steps: u64,
    /// The checkpoint's `weights_id`. Format version 1 has none.
    pub weights: Option<String>,
    pub seed: Option<u64>,
    /// The evaluation's protocol, including `episodes` and `use_max`.
    pub protocol: SettingsMap,
    /// The id of the environment that was played.
    env: Option<EnvId>,
    score_mean: f64,
    #[serde(default)]
    scores: Vec<f64>,
    #[serde(default)]
    games_cut_short: u64,
    /// Earlier releases saved neither the strict mean nor the stalls.
    strict_score_mean: Option<f64>,
    games_stalled: Option<u64>,
}

impl Evaluation {
    pub fn episodes(&self) -> u64 {
        self.protocol
            .get("episodes")
            .and_then(|count| count.as_u64())
            .unwrap_or(1)
            .clamp(1, 1 << 32)
    }

    /// Gives the evaluation's score on `env`. An older file records neither stalls nor which
    /// episodes hit the limit, so its best episodes are assumed to be the stalled ones.
    pub fn score(&self, env: EnvId) -> Score {
        let (mean, episodes) = (self.score_mean, self.episodes());
        let cut_short = self.games_cut_short.min(episodes);
        let counts = Counts { episodes, cut_short, ..Counts::default() };
        if let Some((strict_mean, stalled)) = self.strict_score_mean.zip(self.games_stalled) {
            let counts = Counts { stalled: stalled.min(episodes), ..counts };
            return Score { mean, strict_mean, counts };
        }
        let as_cut = |score| Ending { score, cut_short: true, stalled: None }.counted(env);
        let mut best = self.scores.clone();
        best.sort_by(|a, b| b.total_cmp(a));
        best.truncate(cut_short as usize);
        let loss = |score| score - as_cut(score).strict_mean;
        let unlisted = (cut_short - best.len() as u64) as f64 * loss(mean);
        let lost = best.into_iter().map(loss).sum::<f64>() + unlisted;
        let stalled = cut_short * as_cut(mean).counts.stalled;
        let counts = Counts { stalled, assumed_stalled: stalled, ..counts };
        Score { mean, strict_mean: mean - lost / episodes as f64, counts }
    }

    /// Whether this evaluation is of those weights. If either `weights_id` is missing, only the
    /// steps are compared.
    pub fn is_of(&self, steps: u64, weights: Option<&str>) -> bool {
        let both = self.weights.as_deref().zip(weights);
        self.trained_steps == steps && both.is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// Gives the settings in which this evaluation differs from `env` under the `trained` protocol.
    /// `use_max` counts, and `episodes` does not.
    pub fn departures_from(&self, env: EnvId, trained: &SettingsMap) -> SettingsMap {
        let mut departures = self.protocol.clone();
        // A file omits `env_kwargs` when that is unset. Any other missing key was not yet recorded
        // by the release that wrote it.
        departures.entry("env_kwargs").or_insert(Value::Null);
        departures.retain(|key, value| match key.as_str() {
            "episodes" => false,
            "use_max" => value == true,
            // A migration may change these two keys, but an evaluation cannot, so they are no
            // departures.
            "preprocessing" | "auto_fire" => false,
            _ => !is_same(trained.get(key).unwrap_or(&Value::Null), value),
        });
        let elsewhere = self.env.filter(|&played| !self.may_be_of(played, env));
        departures.extend(elsewhere.map(|played| ("env".into(), json!(played))));
        departures
    }

    /// Whether the `played` id may name the `trained` environment, so that only their protocols
    /// could differ.
    fn may_be_of(&self, played: EnvId, trained: EnvId) -> bool {
        let both = played.gymnasium().zip(trained.gymnasium());
        match both.filter(|_| self.protocol.contains_key("environment")) {
            // A run from a lambda can be evaluated only under another name.
            Some((ours, theirs)) => {
                theirs.is_anonymous() || ours.without_module() == theirs.without_module()
            }
            // The ids of one Atari game share a title.
            None => played.title() == trained.title(),
        }
    }

    fn parse(json: &str) -> Result<Self> {
        let saved: Self = serde_json::from_str(json)?;
        let mut others = saved.scores.iter().chain(&saved.strict_score_mean);
        let is_sane = |score: &f64| score.abs() < 1e18;
        ensure!(
            is_sane(&saved.score_mean) && others.all(is_sane),
            "its score is beyond any game's"
        );
        Ok(saved)
    }
}

/// Compares values, and numbers by their size, since an editor or a script may have written 0.0 as
/// 0.
fn is_same(a: &Value, b: &Value) -> bool {
    a == b || a.as_f64().is_some_and(|a| Some(a) == b.as_f64())
}

struct EvaluationFile {
    evaluation: Evaluation,
    json: String,
}

impl RunFolder {
    pub fn evaluations(&self) -> Result<Vec<Evaluation>> {
        Ok(self.evaluation_files()?.into_iter().map(|file| file.evaluation).collect())
    }

    /// Saves an evaluation, and gives the path of its file.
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
            files::write(&latest, json.as_bytes())?;
            Ok(kept)
        };
        add().with_context(|| self.unwritable())
    }

    pub(super) fn copy_evaluations(&self, parent: &Self, steps: u64) -> Result<()> {
        let mut earlier = parent.evaluation_files()?;
        earlier.retain(|file| file.evaluation.trained_steps <= steps);
        earlier.iter().try_for_each(|file| self.keep_evaluation(&file.json).map(drop))
    }

    /// Writes an evaluation's own file. It is named by its contents, so it replaces no other
    /// evaluation and is kept only once.
    fn keep_evaluation(&self, json: &str) -> Result<PathBuf> {
        let (steps, digest) = (Evaluation::parse(json)?.trained_steps, md5::compute(json));
        let path =
            self.path.join(ALL).join(format!("step-{steps}-{:.12}.json", format!("{digest:x}")));
        fs::create_dir_all(files::parent(&path))?;
        if !path.exists() {
            files::write(&path, json.as_bytes())?;
        }
        Ok(path)
    }

    fn evaluation_files(&self) -> Result<Vec<EvaluationFile>> {
        let entries = fs::read_dir(self.path.join(ALL)).into_iter().flatten().flatten();
        let is_evaluation = |name: &str| name.starts_with("step-") && name.ends_with(".json");
        let entries = entries.filter(|entry| is_evaluation(&entry.file_name().to_string_lossy()));
        let mut paths: BTreeSet<_> = entries.map(|entry| entry.path()).collect();
        paths.extend(Some(self.path.join(LATEST)).filter(|path| path.exists()));
        let read = |path: PathBuf| {
            let read = text::read(&path, JSON_LIMIT_MB);
            read.and_then(|json| Ok(EvaluationFile { evaluation: Evaluation::parse(&json)?, json }))
                .map_err(|error| {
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

    fn saved(mut record: Value) -> Evaluation {
        record["trained_steps"] = 20.into();
        Evaluation::parse(&record.to_string()).unwrap()
    }

    fn id(id: &str) -> EnvId {
        serde_json::from_value(id.into()).unwrap()
    }

    #[test]
    fn without_its_stalls_the_best_of_an_evaluations_episodes_are_taken_for_them() {
        let mut record = json!({
            "protocol": {"episodes": 4}, "score_mean": 0.0, "scores": [-20.0, 12.0, 2.0, 6.0], "games_cut_short": 2,
        });
        // Random play scores -20.7 in Pong, so this is (-20 - 20.7 + 2 - 20.7) / 4.
        let score = saved(record.clone()).score(id("Pong"));
        assert!((score.strict_mean + 14.85).abs() < 1e-12 && score.counts.assumed_stalled == 2);
        assert_eq!(saved(record.clone()).score(id("m:task")).to_string(), "0");
        (record["strict_score_mean"], record["games_stalled"]) = (json!(0.0), json!(0));
        assert_eq!(saved(record).score(id("Pong")).to_string(), "0");
    }

    #[test]
    fn another_id_arguments_or_environment_is_a_departure() {
        let departures = |played: &str, protocol: Value, env: &str, trained: Value| {
            let evaluation = saved(json!({"env": played, "protocol": protocol, "score_mean": 1}));
            let found = evaluation.departures_from(id(env), &crate::config::to_map(&trained));
            Vec::from_iter(found.keys().cloned()).join(" ")
        };
        let (none, low, high) =
            (json!({}), json!({"env_kwargs": {"g": 1}}), json!({"env_kwargs": {"g": 9}}));
        assert_eq!(departures("m:hard", low.clone(), "m:hard", low.clone()), "");
        assert_eq!(departures("m:easy", none.clone(), "m:hard", none.clone()), "env");
        assert_eq!(departures("m:hard", high, "m:hard", low.clone()), "env_kwargs");
        assert_eq!(departures("m:hard", none.clone(), "m:hard", low), "env_kwargs");
        let [short, long] = [5, 9].map(|limit| json!({"environment": {"limit": limit}}));
        assert_eq!(departures("m:hard", short, "m:hard", long.clone()), "environment");
        assert_eq!(departures("m:hard", none.clone(), "m:hard", long), "");
        assert_eq!(departures("PongDeterministic-v4", none.clone(), "Pong", none.clone()), "");
        assert_eq!(departures("Qbert", none.clone(), "Pong", none), "env");
    }

    #[test]
    fn fuzzed_evaluations_give_a_score_that_can_be_squared_or_an_error() {
        let old = r#"{"trained_steps": 20, "protocol": {"episodes": 2}, "score_mean": 1.5e17, "env": "Pong", "scores": [1e17, 2e17], "games_cut_short": 1}"#;
        let new = old.replace("\"env\"", r#""strict_score_mean": 1e17, "games_stalled": 1, "env""#);
        assert_eq!(Evaluation::parse(&new).unwrap().trained_steps, 20);
        fuzz::damage(&[old, &new], 2000, |bytes| {
            let Ok(saved) = Evaluation::parse(&String::from_utf8_lossy(bytes)) else { return };
            let Score { mean, strict_mean, counts } = saved.score(id("Pong"));
            assert!((mean * strict_mean).powi(2).is_finite() && counts.stalled <= counts.episodes);
        });
    }
}
