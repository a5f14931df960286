//! Reading and writing `.ot` files. The main type is [`Checkpoint`]: a config, progress and named
//! arrays. docs/checkpoints.md has the format.

mod archive;
mod checksum;
mod progress;
mod torchscript;

use std::fs::{self, File};
use std::io::{BufReader, Cursor, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use paac_nn::Arrays;

pub use archive::{FORMAT_VERSION, root_folder};
pub use progress::{BranchPoint, Change, Progress, RECENT_EPISODES, RecentScore, Unlogged};

use archive::Newer;

use crate::config::{Config, Origin, SettingsMap};
use crate::pages;

/// The settings without those that are paths on one machine.
pub fn stored_settings(config: &Config) -> SettingsMap {
    let mut settings = config.to_map();
    settings.retain(|key, _| !["checkpoint", "rom_dir"].contains(&key.as_str()));
    settings
}

#[derive(Clone)]
pub struct Checkpoint {
    pub config: Config,
    /// A file without progress holds an agent to play with, and no run.
    pub progress: Option<Progress>,
    pub arrays: Arrays,
}

impl Checkpoint {
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let mut all = Arrays::default();
        all.add_json("config", &stored_settings(&self.config));
        if let Some(progress) = &self.progress {
            all.add_json("progress", progress);
        }
        all.append(self.arrays);
        let mut bytes = archive::write(&all, FORMAT_VERSION)?;
        checksum::add(&mut bytes);
        Ok(bytes)
    }

    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&checksum::read_verified(open(path)?)?)
    }

    /// The config, the progress and the list of replay pages alone, without checking the whole file.
    pub fn peek(path: &Path) -> Result<Self> {
        let file = open(path)?;
        checksum::check_label(&file)?;
        Self::read(BufReader::new(file), |name| ["config", "progress", pages::LIST].contains(&name))
    }

    /// Identifies these weights among a run's others, by the CRC-32 of the model's arrays, in hex.
    pub fn weights_id(&self) -> String {
        format!("{:08x}", self.arrays.within("model").crc32())
    }

    /// The config and the weights alone, with the critic's if there is one.
    pub fn into_agent(mut self) -> Self {
        let is_weight =
            |name: &str| name.starts_with("model.") || name.starts_with("critic.model.");
        self.arrays.0.retain(|(name, _)| is_weight(name));
        Self { config: self.agents_config(), progress: None, ..self }
    }

    /// A file that is passed around should not tell of its maker's folders.
    pub fn agents_config(&self) -> Config {
        let mut config = self.config.clone();
        config.experiment.shared.init_from = None;
        config
    }

    /// Undoes [`Self::into_bytes`], without looking at the checksum.
    pub fn parse(zip: &[u8]) -> Result<Self> {
        Self::read(Cursor::new(zip), |_| true)
    }

    fn read(zip: impl Read + Seek, wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let (version, mut arrays) = archive::read(zip, wanted)?;
        let settings: SettingsMap = arrays.json("config")?;
        let config = Config::from_stored(settings.clone(), version)
            .context("its config is invalid, or from a newer paac")?;
        let progress = arrays.get("progress").ok().map(|_| arrays.json("progress"));
        let mut progress: Option<Progress> = progress.transpose()?;
        if let Some(progress) = progress.as_mut().filter(|_| version <= 2) {
            progress.origin =
                Origin::of_earlier_format(&arrays.json("progress")?, &settings, &config)?;
        }
        ensure!(arrays.are_finite(), "it holds numbers that are not finite");
        arrays.0.retain(|(name, _)| name != "config" && name != "progress");
        Ok(Self { config, progress, arrays })
    }
}

/// The remedy for a failure to read `path`, where its cause has one of its own.
pub fn remedy(error: &anyhow::Error, path: &Path) -> Option<String> {
    let file = crate::text::shell_word(&path.to_string_lossy());
    let import = format!("if it is a Stable-Baselines3 model, run: paac import {file} --env ID");
    (error.is::<Newer>().then(|| "upgrade paac".into()))
        .or(error.is::<checksum::ForeignZip>().then_some(import))
}

/// Opening a pipe would wait for its writer.
fn open(path: &Path) -> Result<File> {
    ensure!(fs::metadata(path)?.is_file(), "it is not a file");
    Ok(File::open(path)?)
}

#[cfg(test)]
mod shipped_tests;
#[cfg(test)]
mod tests;
