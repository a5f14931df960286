//! An evaluation's episodes as a dataset in Minari's Arrow format.
//!
//! `NAME-v0/data/` holds `metadata.json` and a folder for each episode. The metadata counts only
//! episodes that are whole, so a recording that is stopped leaves a dataset that loads.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use paac_env::{ActionSpace, AtariRules, Element, Preprocessing, Shape, StartDelay};
use serde_json::{Value, json};

use super::frame_recorder::FrameRecorder;
use super::trajectory::{RowShape, Trajectory};
use crate::config::{Experiment, SettingsMap};
use crate::exchange::gymnasium_recipe;
use crate::{files, text};

/// The release of Minari whose format this is.
const MINARI_VERSION: &str = "0.5.3";
/// After a lost life, the automatic presses add at most this many steps to the agent's own.
const MOST_PRESSES: usize = 3;

pub struct Dataset {
    /// The dataset's `data` folder.
    folder: PathBuf,
    shape: RowShape,
    metadata: Value,
    episodes: usize,
    steps: u64,
}

impl Dataset {
    /// Whether `path` ends in a name that Minari takes, such as `expert-v0`.
    pub fn is_named(path: &Path) -> bool {
        let is_letter = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
        let name = path.file_name().and_then(|name| name.to_str()?.rsplit_once("-v"));
        name.is_some_and(|(name, version)| {
            !name.is_empty() && name.chars().all(is_letter) && version.parse::<u32>().is_ok()
        })
    }

    /// It writes nothing before the first episode begins. `origin` says who played, and how.
    pub fn new(path: &Path, experiment: &Experiment, origin: SettingsMap) -> Result<Self> {
        ensure!(
            path.symlink_metadata().is_err(),
            "{} exists, and a dataset replaces nothing; remove it, or raise the version in its name",
            path.display()
        );
        files::try_room(files::parent(path), 0).with_context(|| unwritable(path))?;
        let frames = experiment.rules().map_or(0, |rules| {
            let steps = if rules.auto_fire || rules.is_sb3() { 1 + MOST_PRESSES } else { 1 };
            steps * *rules.frames_per_step.end() as usize
        });
        let actions = experiment.action_space();
        let metadata = json!({
            "dataset_id": minari_id(path),
            "minari_version": MINARI_VERSION,
            "data_format": "arrow",
            "jpeg_encoding": false,
            "observation_space": observation_space(experiment.shape()).to_string(),
            "action_space": action_space(&actions).to_string(),
            "env_spec": env_spec(experiment).map(|spec| spec.to_string()),
            "algorithm_name": text::value_name(experiment.algo),
            "paac": origin,
        });
        let shape = RowShape { observation: experiment.shape(), actions, frames };
        Ok(Self { folder: path.join("data"), shape, metadata, episodes: 0, steps: 0 })
    }

    pub fn begin_episode(&self, number: usize, recorder: FrameRecorder) -> Result<Trajectory> {
        let folder = self.folder.join(number.to_string());
        let create = || {
            fs::create_dir_all(&folder)?;
            Trajectory::create(&folder, self.shape.clone(), recorder)
        };
        create().with_context(|| unwritable(&folder))
    }

    /// They have ended, and follow those that were added before.
    pub fn add_episodes(&mut self, trajectories: Vec<Trajectory>) -> Result<()> {
        for Trajectory { steps, start_actions, .. } in trajectories {
            let metadata =
                json!({"id": self.episodes, "total_steps": steps, "start_actions": start_actions});
            write_metadata(&self.folder.join(self.episodes.to_string()), &metadata)?;
            (self.episodes, self.steps) = (self.episodes + 1, self.steps + steps);
        }
        self.metadata["total_episodes"] = self.episodes.into();
        self.metadata["total_steps"] = self.steps.into();
        write_metadata(&self.folder, &self.metadata)
    }
}

fn write_metadata(folder: &Path, metadata: &Value) -> Result<()> {
    let path = folder.join("metadata.json");
    files::replace(&path, |file| Ok(file.write_all(metadata.to_string().as_bytes())?))
        .with_context(|| unwritable(&path))
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {} (choose another place)", path.display())
}

/// Minari finds a dataset by its path under its own folder.
fn minari_id(path: &Path) -> String {
    let usual = || Some(dirs::home_dir()?.join(".minari/datasets"));
    let root = env::var_os("MINARI_DATASETS_PATH").map(PathBuf::from).or_else(usual);
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let inside = root.and_then(|root| path.strip_prefix(std::path::absolute(root).ok()?).ok());
    let id = inside.map_or(path.file_name().unwrap_or_default(), Path::as_os_str);
    id.to_string_lossy().replace('\\', "/")
}

fn observation_space(Shape { stack, height, width, element }: Shape) -> Value {
    let shape = if height == 1 { vec![width] } else { vec![stack, height, width] };
    let (dtype, low, high) = match element {
        Element::Byte => ("uint8", json!(0), json!(u8::MAX)),
        Element::Float => ("float32", json!(f32::MIN), json!(f32::MAX)),
    };
    // Minari wants a bound for each element.
    let nest = |inner: Value, &length: &usize| Value::Array(vec![inner; length]);
    let [low, high] = [low, high].map(|bound| shape.iter().rfold(bound, nest));
    json!({"type": "Box", "dtype": dtype, "shape": shape, "low": low, "high": high})
}

/// Actions are stored flat, like vectors.
fn action_space(space: &ActionSpace) -> Value {
    match space {
        ActionSpace::Discrete { n, start } => {
            json!({"type": "Discrete", "dtype": "int64", "start": start, "n": n})
        }
        ActionSpace::MultiDiscrete { nvec, start, .. } => {
            json!({"type": "MultiDiscrete", "dtype": "int64", "start": start, "nvec": nvec})
        }
        ActionSpace::Box { low, high, .. } => {
            let [low, high] = [(low, f32::MIN), (high, f32::MAX)].map(|(bounds, widest)| {
                Vec::from_iter(bounds.iter().map(|it| it.map_or(widest, |bound| bound as f32)))
            });
            json!({"type": "Box", "dtype": "float32", "shape": [low.len()], "low": low, "high": high})
        }
    }
}

/// Gymnasium's description of the environment, where its own wrappers give the same screens.
fn env_spec(experiment: &Experiment) -> Option<Value> {
    let rules = experiment.rules().filter(|_| experiment.shape() == Shape::SCREEN)?;
    let (frame_skip, most_frames) = rules.frames_per_step.into_inner();
    let noop_max = match rules.start_delay {
        StartDelay::Frames(frames) if frames == AtariRules::DEFAULT_NO_OPS => *frames.end(),
        StartDelay::Steps(steps) if steps == (0..=0) => 0,
        _ => return None,
    };
    let is_plain = rules.preprocessing == Preprocessing::Gymnasium && !rules.auto_fire;
    let (mut kwargs, _) = gymnasium_recipe(experiment);
    let id = kwargs.as_object_mut()?.shift_remove("id");
    kwargs["game"] = json!(rules.game.name);
    let wrapper = |name: &str, kwargs: Value| json!({"name": name, "entry_point": format!("gymnasium.wrappers:{name}"), "kwargs": kwargs});
    let wrappers = [
        wrapper("AtariPreprocessing", json!({"noop_max": noop_max, "frame_skip": frame_skip})),
        wrapper("FrameStackObservation", json!({"stack_size": Shape::SCREEN.stack})),
    ];
    (is_plain && frame_skip == most_frames).then(|| {
        json!({"id": id, "entry_point": "ale_py.env:AtariEnv", "kwargs": kwargs, "additional_wrappers": wrappers})
    })
}
