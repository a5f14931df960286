//! Checkpoints: a config, progress and named tensors in one file. See docs/checkpoints.md.

mod archive;
mod progress;
mod seal;

use std::fs::{self, File};
use std::io::{BufReader, Cursor, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use archive::{FORMAT_VERSION, root_folder};
pub use progress::{BranchPoint, Change, Progress, RECENT_GAMES, Unlogged};

use archive::Newer;

use crate::config::{Config, Layer, Origin};
use crate::pages;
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
        Self::parse(&seal::open(open(path)?)?)
    }

    /// The config, the progress and the list of replay pages alone, without checking the whole file.
    pub fn peek(path: &Path) -> Result<Self> {
        let file = open(path)?;
        seal::check_label(&file)?;
        Self::read(BufReader::new(file), |name| ["config", "progress", pages::LIST].contains(&name))
    }

    /// Tells these weights from a run's others: the CRC-32 of the model's tensors, in hex.
    pub fn weights_id(&self) -> String {
        format!("{:08x}", self.tensors.within("model").crc32())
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
        Self::read(Cursor::new(zip), |_| true)
    }

    fn read(zip: impl Read + Seek, wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let (version, mut tensors) = archive::read(zip, wanted)?;
        let settings: Layer = tensors.json("config")?;
        let config = Config::from_stored(settings.clone(), version)
            .context("its config is invalid, or from a newer paac")?;
        let progress = tensors.get("progress").ok().map(|_| tensors.json("progress"));
        let mut progress: Option<Progress> = progress.transpose()?;
        if let Some(progress) = progress.as_mut().filter(|_| version == 1) {
            let changes = progress.changes.iter().map(|change| &change.difference);
            progress.origin = Origin::of_version_1(&settings, &config, changes);
        }
        ensure!(tensors.are_finite(), "it holds numbers that are not finite");
        tensors.0.retain(|(name, _)| name != "config" && name != "progress");
        Ok(Self { config, progress, tensors })
    }
}

/// The remedy for a failure to read `path`, where its cause has one of its own.
pub fn remedy(error: &anyhow::Error, path: &Path) -> Option<String> {
    let file = crate::text::shell_word(&path.to_string_lossy());
    let import = format!("if it is a Stable-Baselines3 model, run: paac import {file} --env ID");
    (error.is::<Newer>().then(|| "upgrade paac".into()))
        .or(error.is::<seal::ForeignZip>().then_some(import))
}

/// Opening a pipe would wait for its writer.
fn open(path: &Path) -> Result<File> {
    ensure!(fs::metadata(path)?.is_file(), "it is not a file");
    Ok(File::open(path)?)
}

#[cfg(test)]
mod tests;
