//! Whether a command may use its checkpoint and run folder: resume them, set them aside, or refuse.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::checkpoint::{self, Checkpoint, Newer};
use crate::config::{self, Config};
use crate::files;
use crate::report::{self, RunFolder};

pub struct Claim {
    pub resumed: Option<Checkpoint>,
    checkpoint: PathBuf,
    folder: RunFolder,
    is_new_run: bool,
}

impl Claim {
    /// Changes no file.
    pub fn examine(config: &Config, fresh: bool) -> Result<Self> {
        let (path, folder) = (&config.run.checkpoint, RunFolder::of(config));
        ensure!(
            !path.is_dir(),
            "{} is a folder; give --checkpoint a file, such as paac.ot",
            path.display()
        );
        folder.lock()?;
        let resumed =
            if path.exists() && !fresh { Some(resumable(config, &folder)?) } else { None };
        Ok(Self { is_new_run: resumed.is_none(), resumed, checkpoint: path.clone(), folder })
    }

    /// Makes room for the run, moving what an earlier one left.
    pub fn take(self) -> Result<RunFolder> {
        let (checkpoint, folder) = (&self.checkpoint, &self.folder.path);
        check_writable(files::parent(checkpoint), "choose another --checkpoint")?;
        check_writable(folder, "run paac in a folder that you can write")?;
        if self.is_new_run {
            let aside = |number: u32| {
                let suffix = format!("-old-{number}");
                (
                    files::with_stem_suffix(checkpoint, &suffix),
                    PathBuf::from(format!("{}{suffix}", folder.display())),
                )
            };
            let (old_checkpoint, old_folder) =
                (1..).map(aside).find(|(a, b)| !a.exists() && !b.exists()).expect("a free name");
            if checkpoint.exists() {
                set_aside(checkpoint, &old_checkpoint)?;
            }
            if self.folder.has_files() {
                set_aside(folder, &old_folder)?;
            }
        }
        fs::create_dir_all(files::parent(checkpoint))?;
        Ok(self.folder)
    }
}

fn resumable(config: &Config, folder: &RunFolder) -> Result<Checkpoint> {
    let file = config.run.checkpoint.display();
    let checkpoint = match checkpoint::load(&config.run.checkpoint) {
        Ok(checkpoint) => checkpoint,
        Err(error) if error.is::<Newer>() => {
            bail!("cannot resume from {file}: {error}; upgrade paac")
        }
        Err(error) => bail!("cannot resume from {file}: {error:#}; {}", ways_to_start_anew(config)),
    };
    let differences = config::differences(&checkpoint.config.experiment, &config.experiment);
    ensure!(
        differences.is_empty(),
        "{file} holds another experiment ({}); {}",
        differences.join("; "),
        ways_to_start_anew(config)
    );
    ensure!(
        !holds_other_logs(folder, config),
        "{} holds another run's logs; choose a folder for {file} with --experiment-name",
        folder.path.display()
    );
    Ok(checkpoint)
}

/// They are another experiment's, or those of another checkpoint that still exists.
fn holds_other_logs(folder: &RunFolder, config: &Config) -> bool {
    let Some(logged) = folder.config() else { return false };
    let [theirs, ours] = [&logged, config].map(|config| config.run.checkpoint.canonicalize().ok());
    // A folder that was set aside still names the checkpoint that took its place.
    let still_theirs =
        RunFolder::of(&logged).path == folder.path && theirs.is_some() && theirs != ours;
    still_theirs || !config::differences(&logged.experiment, &config.experiment).is_empty()
}

fn ways_to_start_anew(config: &Config) -> String {
    let renamed = |number: u32| {
        let mut new = config.clone();
        new.run.checkpoint = files::with_stem_suffix(&config.run.checkpoint, &format!("-{number}"));
        new.run.experiment_name =
            config.run.experiment_name.as_ref().map(|name| format!("{name}-{number}"));
        new
    };
    let is_free = |new: &Config| !new.run.checkpoint.exists() && !RunFolder::of(new).path.exists();
    let new = (2..).map(renamed).find(is_free).expect("a free name");
    format!("add --fresh to set it aside, or start a new run with: paac train {}", new.to_flags())
}

/// Tries the nearest folder that exists, so that a refusal leaves nothing behind.
fn check_writable(folder: &Path, remedy: &str) -> Result<()> {
    let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(Path::new("."));
    match tempfile::tempfile_in(existing) {
        Ok(_) => Ok(()),
        Err(error) => bail!("cannot write in {}: {}; {remedy}", folder.display(), error.kind()),
    }
}

fn set_aside(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to)
        .with_context(|| format!("cannot move {} to {}", from.display(), to.display()))?;
    report::note(format_args!("moved {} to {}", from.display(), to.display()));
    Ok(())
}
