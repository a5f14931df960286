//! The file that a command was asked to write.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use crate::config::parse::expand_home;
use crate::files::{self, Lock};

#[derive(Clone)]
pub struct Output<Kind> {
    pub path: PathBuf,
    pub kind: Kind,
}

/// A flag's parser for a file whose extension is one of `kinds`.
pub fn parser<Kind: Copy + Sync>(
    kinds: &'static [(&str, Kind)],
) -> impl Fn(&str) -> Result<Output<Kind>, String> + Clone {
    move |text| {
        let extension = Path::new(text).extension().unwrap_or_default();
        let found = kinds.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known));
        found.map(|&(_, kind)| Output { path: expand_home(Path::new(text)), kind }).ok_or_else(
            || {
                let known: Vec<_> = kinds.iter().map(|(known, _)| format!(".{known}")).collect();
                format!("name a file that ends in {}", known.join(" or "))
            },
        )
    }
}

impl<Kind> Output<Kind> {
    /// Refuses a file that cannot be written, before any work is spent on its contents.
    pub fn check(&self, checkpoint: &Path) -> Result<()> {
        let is_source = same_file::is_same_file(&self.path, checkpoint).unwrap_or(false);
        ensure!(!is_source, "{} is the checkpoint; name another file", self.path.display());
        self.attempt(|| Ok(files::try_room(files::parent(&self.path), 0).map(drop)?))
    }

    pub fn is_taken(&self) -> bool {
        self.path.symlink_metadata().is_ok() || Lock::is_held(&self.path)
    }

    /// The file is replaced whole, or not at all.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.attempt(|| {
            fs::create_dir_all(files::parent(&self.path))?;
            files::write(&self.path, bytes)
        })
    }

    fn attempt(&self, write: impl FnOnce() -> Result<()>) -> Result<()> {
        let file = self.path.display();
        ensure!(!self.path.is_dir(), "{file} is a folder; name a file");
        write().map_err(|error| {
            let cause =
                error.downcast_ref::<std::io::Error>().map(|error| error.kind().to_string());
            anyhow!(
                "cannot write {file}: {}; choose another place",
                cause.unwrap_or(error.to_string())
            )
        })
    }
}
