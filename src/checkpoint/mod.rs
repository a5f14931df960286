//! Checkpoints: a config, progress and named tensors in one file. See docs/checkpoints.md.

mod archive;
mod progress;
mod seal;

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use archive::{Newer, root_folder};
pub use progress::{Change, Progress, Unlogged};

use crate::config::Config;
use crate::tensors::Tensors;

/// They say where files lie on one machine, which a checkpoint outlives.
const PATH_KEYS: [&str; 2] = ["checkpoint", "rom_dir"];

#[derive(Clone)]
pub struct Checkpoint {
    pub config: Config,
    /// A file without it holds an agent to play with, and no run.
    pub progress: Option<Progress>,
    pub tensors: Tensors,
}

impl Checkpoint {
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let (mut settings, mut all) = (self.config.to_layer(), Tensors::default());
        settings.retain(|key, _| !PATH_KEYS.contains(&key.as_str()));
        all.add_json("config", &settings);
        if let Some(progress) = &self.progress {
            all.add_json("progress", progress);
        }
        all.append(self.tensors);
        let mut bytes = archive::write(&all)?;
        seal::add(&mut bytes);
        Ok(bytes)
    }

    pub fn load(path: &Path) -> Result<Self> {
        ensure!(fs::metadata(path)?.is_file(), "it is not a file");
        Self::parse(&seal::open(File::open(path)?)?)
    }

    /// The config and the weights alone, with the critic's if there is one.
    pub fn into_agent(mut self) -> Self {
        let is_weight =
            |name: &str| name.starts_with("model.") || name.starts_with("critic.model.");
        self.tensors.0.retain(|(name, _)| is_weight(name));
        Self { progress: None, ..self }
    }

    /// Undoes [`Self::into_bytes`], without looking at the checksum.
    pub fn parse(zip: &[u8]) -> Result<Self> {
        let mut tensors = archive::read(zip)?;
        let config = Config::from_layer(&tensors.json("config")?)
            .context("its config is invalid, or from a newer paac")?;
        let progress = tensors.get("progress").ok().map(|_| tensors.json("progress"));
        ensure!(tensors.are_finite(), "it holds numbers that are not finite");
        tensors.0.retain(|(name, _)| name != "config" && name != "progress");
        Ok(Self { config, progress: progress.transpose()?, tensors })
    }
}

#[cfg(test)]
mod tests;
