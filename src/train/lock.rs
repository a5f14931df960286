//! A run's sole use of its checkpoint and its folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::place::{Past, Place};
use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::files::{self, Lock};
use crate::run_folder::{History, RunFolder};
use crate::terminal;

/// Keeps other runs out while it lives.
pub struct RunLock {
    _locks: Vec<Lock>,
}

impl RunLock {
    /// Checks that there is room for checkpoints of `bytes`, and changes no file.
    pub fn take(config: &Config, place: &Place, bytes: usize) -> Result<Self> {
        let places = [
            (files::parent(&config.run.checkpoint), "choose another --checkpoint"),
            (&place.folder.path, "run paac in another folder"),
        ];
        let room = places.map(|(place, remedy)| {
            files::try_room(place, bytes).map_err(|error| {
                let (place, megabytes) = (place.display(), bytes.div_ceil(1_000_000));
                anyhow!(
                    "cannot write {megabytes} MB in {place}: {}; fix that, or {remedy}",
                    error.kind()
                )
            })
        });
        room.into_iter().collect::<Result<Vec<_>>>()?;

        let lock = |path: &Path| {
            let lock = Lock::take(path).with_context(|| format!("cannot lock {}", path.display()));
            lock?.with_context(|| in_use(path))
        };
        let _locks = written_paths(config, place).into_iter().map(lock).collect::<Result<_>>()?;
        Ok(Self { _locks })
    }

    /// Makes `place` ready for a start at `steps`, and gives the history that its logs begin with.
    pub fn prepare(&self, config: &Config, place: &Place, steps: u64) -> Result<History> {
        let (checkpoint, folder) = (&config.run.checkpoint, &place.folder);
        // Another command may have come and gone since the plan was made.
        let is_as_planned = match &place.past {
            Past::None => true,
            Past::Own(own) => {
                let saved = own.saves().and_then(|saves| saves.latest);
                saved.is_none_or(|it| it.steps <= steps) && (own.is(folder) || !folder.has_files())
            }
            Past::Parent(_) | Past::Missing => !folder.has_files(),
        };
        ensure!(is_as_planned, "another run wrote to {}; run this again", folder.path.display());
        let history = place.source().map(|source| source.history(steps)).transpose()?;

        match &place.past {
            Past::None => set_earlier_run_aside(checkpoint, folder)?,
            Past::Own(own) if !own.is(folder) => set_aside(&own.path, &folder.path)?,
            _ => {}
        }
        files::remove_partials_of(checkpoint);
        files::remove_partials_in(&folder.path);
        files::remove_partials_in(&folder.replay_pages());
        fs::create_dir_all(files::parent(checkpoint))?;
        Ok(history.unwrap_or_default())
    }
}

/// Fails early if the run is locked, before the set-up that precedes [`RunLock::take`].
pub fn check_free(config: &Config, place: &Place) -> Result<()> {
    for path in written_paths(config, place) {
        ensure!(!Lock::is_held(path), in_use(path));
    }
    Ok(())
}

fn written_paths<'a>(config: &'a Config, place: &'a Place) -> Vec<&'a Path> {
    let mut paths = vec![config.run.checkpoint.as_path(), &place.folder.path];
    match &place.past {
        Past::None => paths.reverse(),
        Past::Own(own) if !own.is(&place.folder) => paths.push(&own.path),
        _ => {}
    }
    paths
}

/// A checkpoint and a folder get the same number only if they belong together.
fn set_earlier_run_aside(checkpoint: &Path, folder: &RunFolder) -> Result<()> {
    let free_names = || {
        let names = |number: u32| {
            let suffix = format!("-old-{number}");
            let folder = PathBuf::from(format!("{}{suffix}", folder.path.display()));
            (files::with_stem_suffix(checkpoint, &suffix), folder)
        };
        (1..).map(names).find(|(a, b)| !a.exists() && !b.exists()).expect("a free name")
    };
    let (old_checkpoint, mut old_folder) = free_names();
    if checkpoint.exists() {
        let its_own = Checkpoint::peek(checkpoint).map(|it| RunFolder::of(checkpoint, &it));
        set_aside(checkpoint, &old_checkpoint)?;
        if its_own.is_ok_and(|own| own.is_some_and(|own| !own.is(folder))) {
            old_folder = free_names().1;
        }
    }
    if folder.has_files() {
        set_aside(&folder.path, &old_folder)?;
    }
    Ok(())
}

pub fn set_aside(from: &Path, to: &Path) -> Result<()> {
    files::rename(from, to)
        .with_context(|| format!("cannot move {} to {}", from.display(), to.display()))?;
    terminal::note(format_args!("moved {} to {}", from.display(), to.display()));
    Ok(())
}

fn in_use(path: &Path) -> String {
    let remedy = "stop it, or choose another --checkpoint and --experiment-name";
    format!("another run is writing to {}; {remedy}", path.display())
}
