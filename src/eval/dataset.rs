//! An evaluation's episodes as a dataset in Minari's Arrow format.
//!
//! `NAME-v0/data/` holds `metadata.json` and a folder for each episode. An episode's folder is
//! hidden and uncounted until it is whole, so a recording that is stopped leaves a dataset that loads.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use paac_env::{ActionSpace, AtariRules, Element, Episode, Preprocessing, Shape, StartDelay};
use serde_json::{Value, json};

use super::frame_recorder::FrameRecorder;
use super::minari_id::{self, MinariId};
use super::trajectory::{RowShape, Trajectory};
use crate::config::{Experiment, SettingsMap};
use crate::{files, text};

/// The release of Minari whose format this is.
const MINARI_VERSION: &str = "0.5.3";
const METADATA: &str = "metadata.json";
/// After a lost life, the automatic presses add at most this many steps to the agent's own.
const MOST_PRESSES: usize = 3;

pub struct Dataset {
    /// The dataset's `data` folder.
    folder: PathBuf,
    namespaces: Vec<PathBuf>,
    shape: RowShape,
    metadata: Value,
    episodes: usize,
    steps: u64,
    /// The size of the episodes' folders.
    bytes: u64,
}

impl Dataset {
    /// Whether `path` ends in a name that Minari takes, such as `expert-v0`.
    pub fn is_named(path: &Path) -> bool {
        path.file_name().and_then(|name| name.to_str()).is_some_and(minari_id::is_dataset_name)
    }

    /// It writes nothing before the first episode begins. `origin` says who played, and how.
    pub fn new(path: &Path, experiment: &Experiment, origin: SettingsMap) -> Result<Self> {
        ensure!(
            path.symlink_metadata().is_err(),
            "{} exists, and a dataset replaces nothing; remove it, or raise the version in its name",
            path.display()
        );
        let MinariId { text: id, namespaces } = MinariId::of(path)?;
        files::try_room(files::parent(path), 0).with_context(|| unwritable(path))?;
        let frames = experiment.rules().map_or(0, |rules| {
            let steps = if rules.auto_fire || rules.is_sb3() { 1 + MOST_PRESSES } else { 1 };
            steps * *rules.frames_per_step.end() as usize
        });
        let actions = experiment.action_space();
        let has_float64_actions =
            experiment.spaces().is_some_and(|it| it.action_dtype == "float64");
        let metadata = json!({
            "dataset_id": id,
            "description": format!("Episodes of `{}`, played by an agent of paac.", experiment.env),
            "minari_version": MINARI_VERSION,
            "data_format": "arrow",
            "dataset_size": 0.0,
            "jpeg_encoding": false,
            "observation_space": observation_space(experiment.shape()).to_string(),
            "action_space": action_space(&actions, has_float64_actions).to_string(),
            "env_spec": env_spec(experiment).map(|spec| spec.to_string()),
            "algorithm_name": text::value_name(experiment.algo),
            "paac": origin,
        });
        let shape =
            RowShape { observation: experiment.shape(), actions, has_float64_actions, frames };
        Ok(Self {
            folder: path.join("data"),
            namespaces,
            shape,
            metadata,
            episodes: 0,
            steps: 0,
            bytes: 0,
        })
    }

    pub fn begin_episode(&self, number: usize, recorder: FrameRecorder) -> Result<Trajectory> {
        if number == 0 {
            self.create()?;
        }
        let folder = self.folder.join(format!(".{number}"));
        let create = || {
            fs::create_dir(&folder)?;
            Trajectory::create(&folder, self.shape.clone(), recorder)
        };
        create().with_context(|| unwritable(&folder))
    }

    /// The `trajectories` have ended as the `episodes` say, and follow those that were added before.
    pub fn add_episodes(
        &mut self,
        trajectories: Vec<Trajectory>,
        episodes: &[Episode],
    ) -> Result<()> {
        for (trajectory, episode) in trajectories.into_iter().zip(episodes) {
            let Trajectory { folder: hidden, steps, start_actions, .. } = trajectory;
            let metadata = json!({
                "id": self.episodes,
                "total_steps": steps,
                "stalled": episode.stalled(),
                "start_actions": start_actions,
            });
            write_json(&hidden.join(METADATA), &metadata)?;
            let folder = self.folder.join(self.episodes.to_string());
            let bytes = files::rename(&hidden, &folder).and_then(|()| size_of_folder(&folder));
            self.bytes += bytes.with_context(|| unwritable(&folder))?;
            (self.episodes, self.steps) = (self.episodes + 1, self.steps + steps);
        }
        self.write_metadata()
    }

    /// Writes a dataset of no episodes, and marks the folders above it as Minari marks namespaces.
    fn create(&self) -> Result<()> {
        fs::create_dir_all(&self.folder).with_context(|| unwritable(&self.folder))?;
        self.write_metadata()?;
        let marks = self.namespaces.iter().map(|folder| folder.join("namespace_metadata.json"));
        marks.filter(|mark| !mark.exists()).try_for_each(|mark| write_json(&mark, &json!({})))
    }

    fn write_metadata(&self) -> Result<()> {
        let mut metadata = self.metadata.clone();
        metadata["total_episodes"] = self.episodes.into();
        metadata["total_steps"] = self.steps.into();
        // Minari counts all of the `data` folder, in megabytes to one decimal.
        let bytes = self.bytes + metadata.to_string().len() as u64;
        metadata["dataset_size"] = ((bytes as f64 / 1e5).round() / 10.0).into();
        write_json(&self.folder.join(METADATA), &metadata)
    }
}

/// The size of a folder's own entry, and of the files in it.
fn size_of_folder(folder: &Path) -> io::Result<u64> {
    let files = fs::read_dir(folder)?.map(|entry| entry?.metadata());
    files.chain([folder.metadata()]).map(|entry| Ok(entry?.len())).sum()
}

fn write_json(path: &Path, value: &Value) -> Result<()> {
    files::replace(path, |file| Ok(file.write_all(value.to_string().as_bytes())?))
        .with_context(|| unwritable(path))
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {} (choose another place)", path.display())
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
fn action_space(space: &ActionSpace, is_float64: bool) -> Value {
    match space {
        ActionSpace::Discrete { n, start } => {
            json!({"type": "Discrete", "dtype": "int64", "start": start, "n": n})
        }
        ActionSpace::MultiDiscrete { nvec, start, .. } => {
            json!({"type": "MultiDiscrete", "dtype": "int64", "start": start, "nvec": nvec})
        }
        ActionSpace::Box { low, high, .. } => {
            let (dtype, most) =
                if is_float64 { ("float64", f64::MAX) } else { ("float32", f32::MAX.into()) };
            let [low, high] = [(low, -most), (high, most)].map(|(bounds, widest)| {
                Vec::from_iter(bounds.iter().map(|bound| bound.unwrap_or(widest)))
            });
            json!({"type": "Box", "dtype": dtype, "shape": [low.len()], "low": low, "high": high})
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
    let mut kwargs = super::gymnasium_recipe(experiment).gym_make;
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
