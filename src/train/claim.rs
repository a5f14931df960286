//! A run's sole use of its checkpoint and its folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::checkpoint::{Checkpoint, Progress};
use crate::config::Config;
use crate::files::{self, Lock};
use crate::report::{self, RunFolder};

/// Keeps other runs out while it lives.
pub struct Claim {
    _locks: [Lock; 2],
}

impl Claim {
    /// Makes room for checkpoints of `bytes`, and for a new run moves what an earlier one left.
    pub fn take(config: &Config, is_new_run: bool, bytes: usize) -> Result<Self> {
        let (checkpoint, folder) = (&config.run.checkpoint, RunFolder::of(config));
        let places = [
            (files::parent(checkpoint), "choose another --checkpoint"),
            (&folder.path, "run paac in another folder"),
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
        let claim = Self { _locks: [lock(&folder.path)?, lock(checkpoint)?] };
        files::remove_partials_of(checkpoint);
        files::remove_partials_in(&folder.path);
        if is_new_run {
            let aside = |number: u32| {
                let suffix = format!("-old-{number}");
                let folder = PathBuf::from(format!("{}{suffix}", folder.path.display()));
                (files::with_stem_suffix(checkpoint, &suffix), folder)
            };
            let (old_checkpoint, old_folder) =
                (1..).map(aside).find(|(a, b)| !a.exists() && !b.exists()).expect("a free name");
            if checkpoint.exists() {
                set_aside(checkpoint, &old_checkpoint)?;
            }
            if folder.has_files() {
                set_aside(&folder.path, &old_folder)?;
            }
        }
        fs::create_dir_all(files::parent(checkpoint))?;
        Ok(claim)
    }
}

/// An early word, before the set-up that precedes [`Claim::take`].
pub fn check_free(config: &Config) -> Result<()> {
    for path in [&config.run.folder(), &config.run.checkpoint] {
        ensure!(!Lock::is_held(path), in_use(path));
    }
    Ok(())
}

/// Refuses a folder of another run, or of a copy of this one that still exists.
pub fn check_own_folder(config: &Config, progress: &Progress) -> Result<()> {
    let (folder, ours) = (RunFolder::of(config), &config.run.checkpoint);
    let is_ours = folder.owner().map_or(!folder.has_files(), |owner| {
        let is_a_copy = || {
            let same_run = |other: Progress| other.run_id == progress.run_id;
            same_file::is_same_file(&owner.checkpoint, ours).is_ok_and(|same| !same)
                && Checkpoint::load(&owner.checkpoint)
                    .is_ok_and(|other| other.progress.is_some_and(same_run))
        };
        owner.run_id == progress.run_id && !is_a_copy()
    });
    ensure!(
        is_ours,
        "{} holds another run's logs; choose a folder for {} with --experiment-name",
        folder.path.display(),
        ours.display()
    );
    Ok(())
}

pub fn set_aside(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to)
        .with_context(|| format!("cannot move {} to {}", from.display(), to.display()))?;
    report::note(format_args!("moved {} to {}", from.display(), to.display()));
    Ok(())
}

fn in_use(path: &Path) -> String {
    let remedy = "stop it, or choose another --checkpoint and --experiment-name";
    format!("another run is writing to {}; {remedy}", path.display())
}
