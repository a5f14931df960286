//! The checkpoint that a command reads.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::checkpoint::{self, Checkpoint};
use crate::config::parse;
use crate::run_folder::RunFolder;

const USUAL_FILE: &str = "paac.ot";

#[derive(Args)]
pub struct Agent {
    /// The agent: a checkpoint, or a run's folder
    #[arg(short = 'f', long, visible_alias = "filename", value_name = "FILE")]
    #[arg(default_value = USUAL_FILE, value_parser = parser())]
    pub checkpoint: PathBuf,

    /// The agent itself, where another program has loaded it already.
    #[arg(skip)]
    held: Option<Box<Checkpoint>>,
}

impl Agent {
    pub fn load(&self) -> Result<Checkpoint> {
        match &self.held {
            Some(held) => Ok(Checkpoint::clone(held)),
            None => load(&self.checkpoint, "give --checkpoint"),
        }
    }

    pub fn hold(&mut self, agent: Checkpoint) -> Result<()> {
        ensure!(
            self.checkpoint == Path::new(USUAL_FILE),
            "the agent is given; leave out --checkpoint"
        );
        (self.checkpoint, self.held) = (agent.config.run.checkpoint.clone(), Some(agent.into()));
        Ok(())
    }
}

/// Parses a checkpoint's path. A run's folder stands for its latest checkpoint.
pub fn parser() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| file_at(&path))
}

fn file_at(path: &Path) -> Result<PathBuf> {
    match parse::expand_home(path) {
        folder if RunFolder::is_run(&folder) => RunFolder::at(folder).find_checkpoint(),
        file => Ok(file),
    }
}

/// Loads a checkpoint, or a run's latest, for a caller that has no flags.
pub fn load_checkpoint(path: &Path) -> Result<Checkpoint> {
    load(&file_at(path)?, "name")
}

/// `naming` starts the advice to name another file.
pub fn load(path: &Path, naming: &str) -> Result<Checkpoint> {
    let mut checkpoint = Checkpoint::load(path).map_err(|error| {
        let remedy = checkpoint::remedy(&error, path)
            .unwrap_or_else(|| format!("{naming} a file that `paac train` wrote"));
        anyhow!("cannot read {}: {error:#}; {remedy}", path.display())
    })?;
    checkpoint.config.run.checkpoint = path.to_string_lossy().as_ref().into();
    Ok(checkpoint)
}
