//! One run, as its folder tells it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::log;
use crate::config::{self, Config, Layer};
use crate::eval::{SavedEvaluation, protocol};
use crate::report::{CONFIG, METRICS, RunFolder};
use crate::text;

pub struct Run {
    /// Its folder's name, safe to print.
    pub name: String,
    pub folder: RunFolder,
    pub config: Config,
    /// The game's title.
    pub game: String,
    /// Every setting that bears on a score, but for the game and the seed.
    pub recipe: Layer,
    /// At the last row of metrics.
    pub steps_done: u64,
    /// The mean of the last games before that row.
    pub training_score: Option<f64>,
}

impl Run {
    /// Each path is a run's folder, a folder of those, or a run's name or checkpoint.
    pub fn find_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let (mut runs, mut seen) = (Vec::new(), HashSet::new());
        for path in paths {
            for folder in folders_at(path)? {
                if seen.insert(fs::canonicalize(&folder)?) {
                    runs.push(Self::read(RunFolder { path: folder })?);
                }
            }
        }
        Ok(runs)
    }

    pub fn read(folder: RunFolder) -> Result<Self> {
        let config = config::read_layer(&folder.path.join(CONFIG))
            .and_then(|layer| Config::from_layer(&layer))
            .with_context(|| format!("cannot read the run in {}", folder.path.display()))?;
        let mut recipe = config::to_layer(&config.experiment);
        recipe.retain(|key, _| !["env", "seed"].contains(&key.as_str()));
        recipe.extend(protocol(&config.experiment));
        recipe.insert("steps".into(), config.run.steps.into());

        let metrics = log::read(&folder.path.join(METRICS), ["steps", "score_mean"])?;
        let [steps_done, training_score] = metrics.last().copied().unwrap_or_default();
        let whole_path = fs::canonicalize(&folder.path)?;
        let name = folder.path.file_name().or(whole_path.file_name()).unwrap_or_default();
        Ok(Self {
            name: text::printable(&name.to_string_lossy()),
            game: config.experiment.env.title(),
            steps_done: steps_done.unwrap_or(0.0) as u64,
            folder,
            config,
            recipe,
            training_score,
        })
    }

    /// Whether it has had those steps, or has that target score.
    pub fn has_reached(&self, end: &config::Run) -> bool {
        self.steps_done >= end.steps
            || end.target_score.is_some_and(|target| self.training_score >= Some(target))
    }

    /// Its saved evaluation, unless it has trained on since.
    pub fn evaluation(&self) -> Result<Option<SavedEvaluation>> {
        let saved = SavedEvaluation::read(&self.folder)?;
        Ok(saved.filter(|saved| saved.trained_steps >= self.steps_done))
    }

    pub fn human_normalized(&self, score: f64) -> Option<f64> {
        self.config.experiment.env.human_normalized(score)
    }
}

fn folders_at(path: &Path) -> Result<Vec<PathBuf>> {
    let is_run = |path: &Path| path.join(CONFIG).is_file();
    if is_run(path) {
        return Ok(vec![path.into()]);
    }
    let inside = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders: Vec<_> = inside.filter(|path| is_run(path)).collect();
    folders.sort();
    if folders.is_empty() {
        let is_checkpoint = path.is_file() && path.extension().is_some_and(|end| end == "ot");
        let name = if is_checkpoint { path.file_stem().map_or(path, Path::new) } else { path };
        folders.extend(Some(Path::new("runs").join(name)).filter(|path| is_run(path)));
    }
    ensure!(
        !folders.is_empty(),
        "{} {}; name a folder that `paac train` wrote, such as runs/paac, or one that holds several",
        text::printable(&path.to_string_lossy()),
        if path.exists() { "holds no run" } else { "does not exist" }
    );
    Ok(folders)
}
