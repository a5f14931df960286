//! The checkpoint that a command reads.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::Args;

use crate::checkpoint::{Checkpoint, Newer};

#[derive(Args)]
pub struct Agent {
    /// The agent
    #[arg(short = 'f', long, visible_alias = "filename", value_name = "FILE")]
    #[arg(default_value = "paac.ot")]
    pub checkpoint: PathBuf,
}

impl Agent {
    pub fn load(&self) -> Result<Checkpoint> {
        load(&self.checkpoint, "give --checkpoint")
    }
}

/// `naming` starts the advice to name another file.
pub fn load(path: &Path, naming: &str) -> Result<Checkpoint> {
    let mut checkpoint = Checkpoint::load(path).map_err(|error| {
        let remedy = if error.is::<Newer>() {
            "upgrade paac".into()
        } else {
            format!("{naming} a file that `paac train` wrote")
        };
        anyhow!("cannot read {}: {error:#}; {remedy}", path.display())
    })?;
    checkpoint.config.run.checkpoint = path.to_string_lossy().as_ref().into();
    Ok(checkpoint)
}
