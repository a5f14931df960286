//! An evaluation kept in its run's folder, for reports.

use std::io::Write;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::json;

use super::{Options, Summary};
use crate::checkpoint::Checkpoint;
use crate::config::{self, Experiment, Layer};
use crate::report::RunFolder;
use crate::{files, text};

const FILE: &str = "evaluation.json";
const LIMIT_MB: u64 = 64;

/// What is read back of the file, which holds the whole [`Summary`] too.
#[derive(Deserialize)]
pub struct SavedEvaluation {
    pub trained_steps: u64,
    pub protocol: Layer,
    pub score_mean: f64,
}

/// What must be alike for scores of a game to compare, with all that the id implies spelled out.
pub fn protocol(experiment: &Experiment) -> Layer {
    let Some(rules) = experiment.rules() else { return Layer::new() };
    let frame_skip = match rules.frames_per_step.into_inner() {
        (least, most) if least == most => json!(least),
        (least, most) => json!(format!("{least} to {most}")),
    };
    config::to_layer(&json!({
        "sticky_probability": rules.sticky_probability,
        "frame_skip": frame_skip,
        "full_action_space": rules.full_action_space,
        "frame_limit": rules.frame_limit,
        "preprocessing": rules.preprocessing,
        "auto_fire": rules.auto_fire,
        "min_starting_point": experiment.min_starting_point,
        "max_starting_point": experiment.max_starting_point,
    }))
}

impl SavedEvaluation {
    /// The folder of the run that `checkpoint` comes from.
    pub fn folder_for(checkpoint: &Checkpoint) -> Result<RunFolder> {
        let (path, progress) = (&checkpoint.config.run.checkpoint, checkpoint.progress.as_ref());
        let run_id = &progress.context("--save needs a run's checkpoint; leave it out")?.run_id;
        let places =
            [RunFolder::of(&checkpoint.config), RunFolder { path: files::parent(path).into() }];
        let is_its =
            |folder: &RunFolder| folder.owner().is_some_and(|owner| owner.run_id == *run_id);
        places.iter().find(|folder| is_its(folder)).cloned().with_context(|| {
            format!(
                "{} does not hold the run of {}; use --save in the folder where it was trained",
                places[0].path.display(),
                path.display()
            )
        })
    }

    pub fn write(
        folder: &RunFolder,
        checkpoint: &Checkpoint,
        options: &Options,
        summary: &Summary,
    ) -> Result<()> {
        let mut protocol = protocol(&checkpoint.config.experiment);
        protocol.insert("episodes".into(), options.episodes.into());
        protocol.insert("use_max".into(), options.use_max.into());
        let mut record = config::to_layer(&json!({
            "trained_steps": checkpoint.progress.as_ref().map(|progress| progress.steps),
            "seed": options.seed,
            "protocol": protocol,
        }));
        record.extend(config::to_layer(summary));
        let path = folder.path.join(FILE);
        files::replace(&path, |file| Ok(writeln!(file, "{:#}", json!(record))?))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn read(folder: &RunFolder) -> Result<Option<Self>> {
        let path = folder.path.join(FILE);
        let read = || text::read(&path, LIMIT_MB).and_then(|json| Self::parse(&json));
        path.exists().then(read).transpose().map_err(|error| {
            anyhow!("cannot read {}: {error}; `paac eval --save` writes it anew", path.display())
        })
    }

    fn parse(json: &str) -> Result<Self> {
        let saved: Self = serde_json::from_str(json)?;
        ensure!(saved.score_mean.abs() < 1e18, "its score is beyond any game's");
        Ok(saved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz;

    #[test]
    fn fuzzed_evaluations_give_a_score_that_can_be_squared_or_an_error() {
        let sample = r#"{"trained_steps": 20, "protocol": {"episodes": 2}, "score_mean": 1.5e17}"#;
        assert_eq!(SavedEvaluation::parse(sample).unwrap().trained_steps, 20);
        fuzz::damage(&[sample], 2000, |bytes| {
            let saved = SavedEvaluation::parse(&String::from_utf8_lossy(bytes));
            assert!(saved.ok().is_none_or(|saved| saved.score_mean.powi(2).is_finite()));
        });
    }
}
