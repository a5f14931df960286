//! Pages: the parts of a replay memory that never change. Each is written once, to a file of its
//! own, and a checkpoint only lists them.

use std::collections::HashSet;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use paac_nn::Arrays;
use serde::{Deserialize, Serialize};

use crate::files;

/// The array in which a checkpoint lists its pages.
pub const LIST: &str = "replay.pages";

pub struct Page {
    pub id: PageId,
    bytes: Vec<u8>,
}

/// Identifies a page. Its checksum is in its file's name, so a page that an older checkpoint lists
/// is never overwritten.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PageId {
    pub number: u32,
    crc32: u32,
}

impl Page {
    pub fn new(number: u32, bytes: Vec<u8>) -> Self {
        Self { id: PageId { number, crc32: crc32fast::hash(&bytes) }, bytes }
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        files::replace(&self.id.path(folder), |file| Ok(file.write_all(&self.bytes)?))
    }
}

impl PageId {
    pub fn path(self, folder: &Path) -> PathBuf {
        folder.join(format!("{}-{:08x}.page", self.number, self.crc32))
    }

    /// Gives `None` if the page's file is gone.
    pub fn read(self, folder: &Path) -> Result<Option<Vec<u8>>> {
        let (path, remedy) = (self.path(folder), "remove it to go on with an empty replay memory");
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {} ({remedy})", path.display()))?,
        };
        ensure!(crc32fast::hash(&bytes) == self.crc32, "{} is damaged; {remedy}", path.display());
        Ok(Some(bytes))
    }
}

pub fn listed(arrays: &Arrays) -> Vec<PageId> {
    arrays.json(LIST).unwrap_or_default()
}

/// Lists the page files in `folder`, except for those of `pages`.
pub fn files_but(folder: &Path, pages: &[PageId]) -> HashSet<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: HashSet<_> =
        paths.filter(|it| it.extension() == Some("page".as_ref())).collect();
    for page in pages {
        files.remove(&page.path(folder));
    }
    files
}

/// Copies to the folder `to` whichever of `pages` are in `from`. Pages never change, so they are
/// hard-linked where the file system allows it.
pub fn share(pages: &[PageId], from: &Path, to: &Path) -> Result<()> {
    for page in pages.iter().filter(|page| page.path(from).exists()) {
        let (source, target) = (page.path(from), page.path(to));
        fs::create_dir_all(to)?;
        fs::hard_link(&source, &target).or_else(|_| fs::copy(&source, &target).map(drop))?;
    }
    Ok(())
}
