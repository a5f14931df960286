//! A Stable-Baselines3 actor-critic `CnnPolicy` as a checkpoint.
//!
//! Its zip holds `data`, which is JSON, and `policy.pth`. Each object in `data` has a pickle, which
//! is passed over, and a plain copy of its attributes, which is checked.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use paac_nn::{Array, Arrays};
use serde_json::{Value, json};
use zip::ZipArchive;

use super::state_dict::{self, StateDict};
use crate::checkpoint::Checkpoint;
use crate::config::{self, Config, SettingsMap};

/// `data` holds the last observation of every environment.
const DATA_LIMIT: u64 = 64 << 20;
const WEIGHTS_LIMIT: u64 = 64 << 20;
const WEIGHTS: &str = "policy.pth";
/// A clone made without Git LFS has a few lines that start so in place of each large file.
const GIT_LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";
const REMEDY: &str =
    "give the zip of a Stable-Baselines3 A2C or PPO model with the standard CnnPolicy";
const POLICY_MODULE: &str = "stable_baselines3.common.policies";
const NATURE_CNN: &str = "<class 'stable_baselines3.common.torch_layers.NatureCNN'>";
const TORSO: &str = "features_extractor";

/// Each layer's name there and here, and its weight's shape with 0 for the number of actions.
const LAYERS: [(&str, &str, &[usize]); 6] = [
    ("features_extractor.cnn.0", "conv1", &[32, 4, 8, 8]),
    ("features_extractor.cnn.2", "conv2", &[64, 32, 4, 4]),
    ("features_extractor.cnn.4", "conv3", &[64, 64, 3, 3]),
    ("features_extractor.linear.0", "dense1", &[512, 3136]),
    ("action_net", "policy", &[0, 512]),
    ("value_net", "value", &[1, 512]),
];

pub struct Sb3Model {
    pub actions: usize,
    /// The arrays have the names that a checkpoint gives them.
    weights: Arrays,
}

impl Sb3Model {
    /// As in Stable-Baselines3, `path` may leave out the `.zip`. An error ends with its remedy.
    pub fn open(path: &Path) -> Result<Self> {
        let mut zipped = path.to_owned();
        zipped.as_mut_os_string().push(".zip");
        let path = if !path.is_file() && zipped.is_file() { &zipped } else { path };
        ensure!(!path.is_dir(), "it is a folder; give the model's zip, or zip this folder");
        let open = || -> std::io::Result<_> {
            let mut file = BufReader::new(File::open(path)?);
            Ok((file.fill_buf()?.starts_with(GIT_LFS_POINTER), file))
        };
        let (is_pointer, file) = open().map_err(|error| anyhow!("{error}; {REMEDY}"))?;
        ensure!(
            !is_pointer,
            "it is a Git LFS pointer, not the model; run `git lfs pull` in its repository"
        );
        Self::read(file).map_err(|error| anyhow!("{error:#}; {REMEDY}"))
    }

    pub fn read(file: impl Read + Seek) -> Result<Self> {
        let mut zip = ZipArchive::new(file).ok().context("it is not a whole zip file")?;
        let folder = model_folder(&zip)?;
        let mut entry =
            |name, limit| state_dict::entry(&mut zip, &format!("{folder}{name}"), limit);
        let data = entry("data", DATA_LIMIT)?;
        let actions = check_data(&serde_json::from_slice(&data).context("its data is not JSON")?)?;
        let theirs = state_dict::read(&entry(WEIGHTS, WEIGHTS_LIMIT)?)?;
        Ok(Self { actions, weights: rename(&theirs, actions)? })
    }

    /// The settings of an imported agent, under those of its `game`. They are plain A2C's, since the
    /// tuned defaults have another network.
    pub fn config(game: SettingsMap) -> Result<Config> {
        let wrappers = json!({"arch": "nature", "preprocessing": "sb3", "auto_fire": true});
        Config::from_recipe("a2c", config::to_map(&wrappers).into_iter().chain(game).collect())
    }

    /// `config` must be from [`Self::config`], and have these actions.
    pub fn into_checkpoint(self, config: Config) -> Checkpoint {
        Checkpoint { config, progress: None, arrays: self.weights }
    }
}

/// Where the model is in its zip. A model that was unpacked and zipped again is in a folder.
fn model_folder(zip: &ZipArchive<impl Read + Seek>) -> Result<String> {
    let folders = zip.file_names().filter_map(|name| name.strip_suffix(WEIGHTS));
    let folders: Vec<_> =
        folders.filter(|folder| folder.is_empty() || folder.ends_with(['/', '\\'])).collect();
    match folders[..] {
        [] => match zip.file_names().filter(|name| name.ends_with(".zip")).min() {
            Some(inner) => bail!("it holds another zip, {inner:?}, which must be unpacked first"),
            None => bail!("it has no {WEIGHTS:?}"),
        },
        [folder] => Ok(folder.into()),
        _ if folders.contains(&"") => Ok(String::new()),
        _ => bail!("it holds {} models, not one", folders.len()),
    }
}

/// Refuses whatever would make the same weights mean something else. Gives the number of actions.
fn check_data(data: &Value) -> Result<usize> {
    let module = &data["policy_class"]["__module__"];
    ensure!(module == POLICY_MODULE, "its policy is from {}", brief(module));

    let space = &data["observation_space"];
    let shape = space.get("_shape").unwrap_or(&space["shape"]);
    ensure!(
        *shape == json!([4, 84, 84]) && space["dtype"] == "uint8",
        "it observes {} of {}, not four stacked frames of 84x84 bytes",
        brief(shape),
        brief(&space["dtype"])
    );

    let options = data["policy_kwargs"].as_object().context("its data has no policy_kwargs")?;
    for (key, value) in options {
        let is_plain = match key.as_str() {
            ":type:" | ":serialized:" | "optimizer_class" | "optimizer_kwargs" | "ortho_init" => {
                true
            }
            // These serve continuous actions, or layers whose weights would be refused.
            "log_std_init" | "full_std" | "use_expln" | "activation_fn" | "net_arch" => true,
            "normalize_images" | "share_features_extractor" => *value == true,
            "features_extractor_class" => value == NATURE_CNN,
            "features_extractor_kwargs" => {
                [json!(null), json!({}), json!({"features_dim": 512})].contains(value)
            }
            _ => false,
        };
        ensure!(is_plain, "its policy_kwargs have {} = {}", brief(&json!(key)), brief(value));
    }

    // NumPy's integers are stored as text.
    let number = |key: &str| config::plain(&data["action_space"][key]).parse::<u8>().ok();
    let is_discrete = config::plain(&data["action_space"][":type:"]).ends_with(".Discrete'>");
    let actions =
        number("n").filter(|_| is_discrete && number("start").is_none_or(|start| start == 0));
    Ok(actions.context("its actions are not one choice among a few")?.into())
}

fn rename(theirs: &StateDict, actions: usize) -> Result<Arrays> {
    let (mut ours, mut read) = (Arrays::default(), Vec::new());
    for (their_layer, our_layer, shape) in LAYERS {
        let shape: Vec<_> =
            shape.iter().map(|&size| if size == 0 { actions } else { size }).collect();
        for (part, shape) in [("weight", &shape[..]), ("bias", &shape[..1])] {
            let name = format!("{their_layer}.{part}");
            let array = theirs.array(&name, shape)?;
            // Since version 1.7 a shared torso is listed under the actor and the critic too.
            for alias in ["pi_", "vf_"].into_iter().filter(|_| name.starts_with(TORSO)) {
                let alias = format!("{alias}{name}");
                let is_same = |copy: Array| copy.raw_bytes() == array.raw_bytes();
                let is_listed = theirs.names().any(|name| *name == alias);
                ensure!(
                    !is_listed || theirs.array(&alias, shape).is_ok_and(is_same),
                    "its actor and critic have torsos of their own"
                );
                read.push(alias);
            }
            ours.add(&format!("model.{our_layer}.{part}"), array);
            read.push(name);
        }
    }
    if let Some(name) = theirs.names().find(|name| !read.contains(name)) {
        bail!("it has a further layer, {name:?}");
    }
    ensure!(ours.are_finite(), "its weights are not finite");
    Ok(ours)
}

/// A value from the file, cut to fit one line.
fn brief(value: &Value) -> String {
    value.to_string().chars().take(100).collect()
}
