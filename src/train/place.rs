//! Which folder a start of a run writes to, and whose history it goes on from.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::checkpoint::Progress;
use crate::config::Config;
use crate::files::{self, Lock};
use crate::run_folder::{CHECKPOINT, RunFolder};

#[derive(Clone)]
pub struct Place {
    pub folder: RunFolder,
    pub past: Past,
}

#[derive(Clone)]
pub enum Past {
    /// The run is new. What the folder holds is set aside.
    None,
    /// The run adds to the history in this folder, which first moves if the run was given a new name.
    Own(RunFolder),
    /// The run copies this folder's history up to its checkpoint, and leaves the folder as it is.
    Parent(RunFolder),
    /// The checkpoint's folder was not found, so the logs begin in mid-run.
    Missing,
}

impl Place {
    pub fn of_new_run(config: &Config) -> Self {
        Self { folder: RunFolder::named(&config.run.name()), past: Past::None }
    }

    /// The place of a run that has nothing left to do, and so writes nothing.
    pub fn unchanged(found: Option<RunFolder>, config: &Config) -> Self {
        let folder = found.unwrap_or_else(|| RunFolder::named(&config.run.name()));
        Self { past: Past::Own(folder.clone()), folder }
    }

    /// `found` is the folder of the checkpoint that has the `stored` settings. A branch from a kept
    /// checkpoint gets another file in `config`.
    pub fn of_resumed_run(
        found: Option<RunFolder>,
        stored: &Config,
        config: &mut Config,
        progress: &Progress,
    ) -> Result<Self> {
        let file = files::absolute(&config.run.checkpoint);
        let is_kept = RunFolder::keeps(&file);
        let beside = |folder: &Path, name: &str| {
            RunFolder::at(files::shortened(&files::absolute(folder).with_file_name(name)))
        };
        let named = |name: &str| match is_kept {
            true => beside(files::parent(&file), name),
            false => RunFolder::named(name),
        };
        let is_renamed = config.run.experiment_name != stored.run.experiment_name;
        let new_name = is_renamed.then(|| config.run.name());

        let own = found.clone().filter(|folder| folder.is_continued_by(&file, progress));
        let wanted = new_name.filter(|name| own.as_ref().is_none_or(|own| own.name() != *name));
        let wanted = wanted.map(|name| match &own {
            Some(own) => beside(&own.path, &name),
            None => named(&name),
        });
        if let Some(taken) = wanted.as_ref().filter(|folder| !is_free(folder)) {
            ensure!(
                config.run.experiment_name.is_none(),
                "{} holds another run's logs; give --experiment-name another name",
                taken.path.display()
            );
        }
        let wanted = wanted.filter(is_free);
        // Moving the folder would move a checkpoint that lies in it.
        let can_move = |own: &RunFolder| !file.starts_with(files::absolute(&own.path));
        if let Some(own) = own.filter(|own| wanted.is_none() || can_move(own)) {
            return Ok(Self { folder: wanted.unwrap_or(own.clone()), past: Past::Own(own) });
        }

        let folder = wanted.unwrap_or_else(|| {
            let name = match is_kept {
                true => RunFolder::at(files::parent(&file)).name(),
                false => config.run.name(),
            };
            let branch = format!("{name}-from-{}", progress.steps);
            let numbered = (2..).map(|number| format!("{branch}-{number}"));
            let names = [name, branch.clone()].into_iter().chain(numbered);
            names.map(|name| named(&name)).find(is_free).expect("a free name")
        });
        if is_kept {
            config.run.checkpoint = folder.path.join(CHECKPOINT);
        }
        Ok(Self { folder, past: found.map_or(Past::Missing, Past::Parent) })
    }

    /// Whether the run gets an id of its own.
    pub fn is_branch(&self) -> bool {
        matches!(self.past, Past::Parent(_) | Past::Missing)
    }

    /// Where the logs and replay pages of earlier starts are until this one begins.
    pub fn source(&self) -> Option<&RunFolder> {
        match &self.past {
            Past::Own(folder) | Past::Parent(folder) => Some(folder),
            Past::None | Past::Missing => None,
        }
    }
}

fn is_free(folder: &RunFolder) -> bool {
    !folder.has_files() && !Lock::is_held(&folder.path)
}
