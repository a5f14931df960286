//! What a command asks for: a new run, or its checkpoint's run under some settings.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};

use super::claim;
use crate::checkpoint::{Change, Checkpoint, Newer, Progress};
use crate::config::{self, Config, Difference, Layer};
use crate::files;
use crate::report::RunFolder;
use crate::tensors::Tensors;

/// Their work is done when a run starts.
const SETTLED_KEYS: [&str; 13] = [
    "algo",
    "seed",
    "weight_init",
    "init_from",
    "full_action_space",
    "arch",
    "lstm",
    "normalize_inputs",
    "normalize_values",
    "dueling",
    "learners",
    "population",
    "bonus",
];
/// Under `--init-from`, these default to the donor's.
const NETWORK_KEYS: [&str; 5] = ["arch", "lstm", "normalize_inputs", "normalize_values", "dueling"];

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    /// Resume if there is a checkpoint, which must be of the same experiment.
    Either,
    Fresh,
    Resume,
}

pub struct Plan {
    pub config: Config,
    pub(super) resumed: Option<Resumed>,
    /// For a new run, the checkpoint of `--init-from`.
    pub(super) donor: Option<Checkpoint>,
}

pub struct Resumed {
    pub stored: Config,
    /// With this start's changes of settings.
    pub progress: Progress,
    pub tensors: Tensors,
}

impl Plan {
    /// Changes no file.
    pub fn make(given: &Layer, start: Start) -> Result<Self> {
        let named = Config::parse(given)?;
        let (path, file) = (&named.run.checkpoint, named.run.checkpoint.display());
        ensure!(!path.is_dir(), "{file} is a folder; give --checkpoint a file, such as paac.ot");
        if start == Start::Fresh || !path.exists() {
            ensure!(start != Start::Resume, "there is no {file}; leave out --resume to start it");
            return Self::anew(given, named.experiment.init_from.as_deref());
        }

        let Checkpoint { config: stored, progress, tensors } = match Checkpoint::load(path) {
            Ok(checkpoint) => checkpoint,
            Err(error) if error.is::<Newer>() => {
                bail!("cannot resume from {file}: {error}; upgrade paac")
            }
            Err(error) => bail!("cannot resume from {file}: {error:#}; {}", start_anew(&named)),
        };
        let Some(mut progress) = progress else {
            bail!("{file} holds only an agent, and no run to resume; {}", start_anew(&named))
        };
        let is_bare =
            config::to_layer(&named.experiment).keys().all(|key| !given.contains_key(key));
        let inherits = is_bare || start == Start::Resume;
        let config = Config::from_layer(&match named.experiment.init_from {
            _ if inherits => over(&stored, given),
            Some(_) => with_network_of(&stored, given)?,
            None => given.clone(),
        })?;
        claim::check_free(&config)?;

        let mut differences = config.experiment.changes_from(&stored.experiment);
        let can_change = can_change(&stored, &config, &differences);
        let is_accepted = differences.is_empty() || can_change && start == Start::Resume;
        if !is_accepted {
            let list: Vec<_> = differences.iter().map(Difference::to_string).collect();
            let apply =
                if can_change { "add --resume to go on under the given flags, " } else { "" };
            let anew = start_anew(&config);
            bail!("{file} holds another experiment ({}); {apply}{anew}", list.join("; "));
        }
        claim::check_own_folder(&config, &progress)?;
        let of_run = config::differences(&stored.run, &config.run);
        differences.extend(of_run.into_iter().filter(|difference| difference.key == "steps"));
        let steps = progress.steps;
        progress
            .changes
            .extend(differences.into_iter().map(|difference| Change { steps, difference }));
        Ok(Self { config, resumed: Some(Resumed { stored, progress, tensors }), donor: None })
    }

    fn anew(given: &Layer, init_from: Option<&Path>) -> Result<Self> {
        let Some(path) = init_from else {
            let config = Config::from_layer(given)?;
            claim::check_free(&config)?;
            return Ok(Self { config, resumed: None, donor: None });
        };
        let file = path.display();
        let donor = Checkpoint::load(path).map_err(|error| {
            anyhow!("cannot read {file}: {error:#}; give --init-from a checkpoint")
        })?;
        let (ours, theirs) = (Config::parse(given)?.experiment, &donor.config.experiment);
        ensure!(
            ours.env.shape() == theirs.env.shape(),
            "{file} was trained on {}, which is observed otherwise than {}; give --init-from another file",
            theirs.env,
            ours.env
        );
        let plan = Self::anew(&with_network_of(&donor.config, given)?, None)?;
        let mut differences = config::differences(theirs, &plan.config.experiment).into_iter();
        if let Some(clash) = differences.find(|it| ["arch", "normalize_inputs"].contains(&&*it.key))
        {
            bail!("{file} has {clash}; leave that flag out, or --init-from");
        }
        Ok(Self { donor: Some(donor), ..plan })
    }
}

fn with_network_of(donor: &Config, given: &Layer) -> Result<Layer> {
    let (mut layer, ours) = (donor.to_layer(), Config::parse(given)?.experiment);
    layer.retain(|key, _| NETWORK_KEYS.contains(&key.as_str()) && ours.uses(key));
    layer.extend(given.clone());
    Ok(layer)
}

/// The `given` settings over the stored ones. Defaults that follow another setting still do.
fn over(stored: &Config, given: &Layer) -> Layer {
    let mut layer = stored.to_shortest_layer();
    // Each limits the other, so the stored one must not contradict the given one.
    for (key, partner) in [("device", "backend"), ("backend", "device")] {
        if given.contains_key(key) {
            layer.remove(partner);
        }
    }
    layer.extend(given.clone());
    layer
}

fn can_change(stored: &Config, wanted: &Config, differences: &[Difference]) -> bool {
    stored.experiment.env.suits_agents_of(&wanted.experiment.env)
        && differences.iter().all(|difference| !SETTLED_KEYS.contains(&difference.key.as_str()))
}

fn start_anew(config: &Config) -> String {
    let renamed = |number: u32| {
        let mut new = config.clone();
        new.run.checkpoint = files::with_stem_suffix(&config.run.checkpoint, &format!("-{number}"));
        new.run.experiment_name =
            config.run.experiment_name.as_ref().map(|name| format!("{name}-{number}"));
        new
    };
    let is_free = |new: &Config| !new.run.checkpoint.exists() && !RunFolder::of(new).path.exists();
    let new = (2..).map(renamed).find(is_free).expect("a free name");
    let flags = Config::from_layer(&new.to_layer()).unwrap_or(new).to_flags();
    format!("add --fresh to set it aside, or start a new run with: paac train {flags}")
}
