//! Changing files without ever losing one.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use same_file::Handle;
use serde::{Deserialize, Serialize};

const PARTIAL: &str = ".partial";
/// A virus scanner lets go of a file within these waits, which sum to a second.
const WAITS_FOR_READER: [Duration; 20] = [Duration::from_millis(50); 20];

/// Writes `path` so that it is at every moment either the old file or the whole new one.
pub fn replace(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let path = through_links(path);
    // The file gets the usual permissions, since a plain temporary file is private to its owner.
    let mut partial = tempfile::Builder::new()
        .prefix(&hidden_prefix(&path))
        .suffix(PARTIAL)
        .make_in(parent(&path), |path| File::create_new(path))?;
    write(partial.as_file_mut())?;
    partial.as_file().sync_all()?;
    let mut partial = partial.into_temp_path();
    rename(&partial, &path)?;
    partial.disable_cleanup(true);
    // Not every file system can sync a folder, and without it the old file is still whole.
    File::open(parent(&path)).and_then(|folder| folder.sync_all()).ok();
    Ok(())
}

/// Does [`replace`] with the whole of `bytes`.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, |file| Ok(file.write_all(bytes)?))
}

/// Renames a file or a folder, and waits a moment for any program that is in the way.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    for wait in WAITS_FOR_READER {
        match fs::rename(from, to) {
            Err(error) if is_open_elsewhere(&error) => thread::sleep(wait),
            outcome => return outcome,
        }
    }
    fs::rename(from, to)
}

/// Whether `error` is Windows' refusal to move or replace a file that another program has open.
pub fn is_open_elsewhere(error: &io::Error) -> bool {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    cfg!(windows) && matches!(error.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION))
}

/// Removes what a process that was killed in [`replace`] left of `path`.
pub fn remove_partials_of(path: &Path) {
    let path = through_links(path);
    remove_partials(parent(&path), &hidden_prefix(&path));
}

pub fn remove_partials_in(folder: &Path) {
    remove_partials(folder, ".");
}

fn remove_partials(folder: &Path, prefix: &str) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with(prefix) && name.ends_with(PARTIAL) {
            fs::remove_file(entry.path()).ok();
        }
    }
}

/// Reserves `bytes` on the disk that holds `folder`, until the result is dropped. It really writes
/// them, since nothing else finds quotas and size limits.
pub fn try_room(folder: &Path, bytes: usize) -> io::Result<File> {
    let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(Path::new("."));
    let mut file = tempfile::tempfile_in(existing)?;
    io::copy(&mut io::repeat(0).take(bytes as u64), &mut file)?;
    Ok(file)
}

/// A lock on a path, which ends with its process. It locks a hidden file beside the path, since the
/// path itself may be replaced or moved.
pub struct Lock {
    path: PathBuf,
    _file: Handle,
}

impl Lock {
    pub fn is_held(path: &Path) -> bool {
        let held = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        File::open(Self::path_for(path)).is_ok_and(held)
    }

    /// Gives `None` if another process holds the lock. A file system without locks always grants it.
    pub fn take(path: &Path) -> io::Result<Option<Self>> {
        let path = Self::path_for(path);
        fs::create_dir_all(parent(&path))?;
        loop {
            let file = File::options().create(true).append(true).read(true).open(&path)?;
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Ok(None);
            }
            // Its last holder may have removed it after it was opened here.
            let file = Handle::from_file(file)?;
            if Handle::from_path(&path).is_ok_and(|named| named == file) {
                return Ok(Some(Self { path, _file: file }));
            }
        }
    }

    fn path_for(path: &Path) -> PathBuf {
        let path = through_links(path);
        path.with_file_name(hidden_prefix(&path) + "lock")
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

/// Resolves links, so that a link stays a link and all names of a file share one lock.
fn through_links(path: &Path) -> PathBuf {
    let dangling = || fs::read_link(path).map(|target| parent(path).join(target));
    dunce::canonicalize(path).or_else(|_| dangling()).unwrap_or_else(|_| path.into())
}

fn hidden_prefix(path: &Path) -> String {
    format!(".{}.", path.file_name().unwrap_or_default().display())
}

/// The place of a file as seen from a folder. It is found again if both move together, or if only
/// the folder moves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    relative: String,
    absolute: String,
}

impl Link {
    pub fn between(folder: &Path, target: &Path) -> Self {
        let target = absolute(target);
        let relative = pathdiff::diff_paths(&target, absolute(folder));
        Self { absolute: target.to_string_lossy().into(), ..Self::of(&relative.unwrap_or(target)) }
    }

    /// Makes a link whose only target is `path`.
    pub fn of(path: &Path) -> Self {
        // Every system reads `/` as a separator, so a run can move between them.
        let path = path.to_string_lossy().replace(MAIN_SEPARATOR, "/");
        Self { relative: path.clone(), absolute: path }
    }

    /// Gives two places to look: where the target is if it moved with `folder`, and where it is if
    /// it stayed.
    pub fn targets(&self, folder: &Path) -> [PathBuf; 2] {
        [&self.relative, &self.absolute].map(|path| absolute(&folder.join(path)))
    }
}

/// Gives the canonical form of `path`, which need not exist to its end.
pub fn absolute(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| match path.file_name() {
        Some(name) => absolute(parent(path)).join(name),
        None => path.into(),
    })
}

/// `path` relative to the working folder, if it lies below that.
pub fn shortened(path: &Path) -> PathBuf {
    let below = path.strip_prefix(absolute(Path::new("."))).ok();
    below.filter(|rest| !rest.as_os_str().is_empty()).unwrap_or(path).into()
}

/// The folder that holds `path`.
pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `path` with `suffix` before its extension.
pub fn with_stem_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(suffix);
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_no_litter() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("paac.ot");
        write(&path, b"old").unwrap();
        let failed = replace(&path, |file| {
            file.write_all(b"half of the new")?;
            anyhow::bail!("disk full")
        });
        assert!(failed.is_err());
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
