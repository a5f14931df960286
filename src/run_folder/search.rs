//! Finding a checkpoint's folder and a folder's checkpoints, after either was renamed or moved.
//!
//! Each knows where the other was last seen. Those places are tried first, and then what lies near
//! them. A candidate counts only if its ids match.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{CHECKPOINT, METRICS, RUNS, RunFolder, table};
use crate::checkpoint::{BranchPoint, Checkpoint, Progress};
use crate::config::parse::whole_number;
use crate::config::plain;
use crate::files;
use crate::pages::{self, PageId};

/// How far a search goes below each place, and how many entries it looks at in all.
const DEPTH: usize = 3;
const MOST_ENTRIES: usize = 20_000;

impl RunFolder {
    /// The folder whose history holds `checkpoint`, which was read from `file`.
    pub fn of(file: &Path, checkpoint: &Checkpoint) -> Option<Self> {
        let (progress, file) = (checkpoint.progress.as_ref()?, files::absolute(file));
        let (home, here) = (files::parent(&file), files::absolute(Path::new(".")));
        let stem = || file.file_stem().unwrap_or_default().to_string_lossy().into();
        let name: String = checkpoint.config.run.experiment_name.clone().unwrap_or_else(stem);
        let [relative, absolute] = match &progress.folder {
            Some(link) => link.targets(home),
            None => [home, &here].map(|place| place.join(RUNS).join(&name)),
        };

        // If the folder was copied, the copy that names this file is preferred.
        let best_of = |paths: Vec<PathBuf>| {
            let rank = |path: PathBuf| {
                let saves = Self::at(&path).saves().filter(|saves| saves.include(progress))?;
                let names_it = saves.checkpoint.targets(&path).contains(&file);
                Some((names_it, saves.latest.map(|latest| latest.steps), path))
            };
            paths.into_iter().filter_map(rank).max().map(|(.., path)| path)
        };
        let among = |place: &Path| best_of(children(place));
        let found = (best_of(vec![home.into()]))
            .or_else(|| best_of(vec![relative.clone()]))
            .or_else(|| among(files::parent(&relative)))
            .or_else(|| home.ancestors().find_map(|above| among(&above.join(RUNS))))
            .or_else(|| best_of(vec![absolute.clone()]))
            .or_else(|| among(files::parent(&absolute)))
            .or_else(|| among(&here.join(RUNS)))
            .or_else(|| {
                let project = files::parent(files::parent(&absolute));
                best_of(near([home, &here, project]).filter(|path| path.is_dir()).collect())
            });
        found.map(|path| Self::at(files::shortened(&path)))
    }

    /// The run's checkpoint: its latest save, or else the kept copy of that.
    pub fn checkpoint(&self) -> Option<PathBuf> {
        let saves = self.saves()?;
        let latest = saves.latest.map(|latest| latest.steps);
        let is_latest = |steps: &u64| latest.is_none_or(|latest| *steps >= latest);
        let steps_of = |file: &PathBuf| self.steps_of(file).filter(is_latest);
        let last_seen = saves.checkpoint.targets(&self.path);
        let found = last_seen.into_iter().find(|file| latest.is_some() && steps_of(file).is_some());
        let found = found.or_else(|| {
            let rank = |file: PathBuf| Some((steps_of(&file)?, !Self::keeps(&file), file));
            self.files_near().into_iter().filter_map(rank).max().map(|(.., file)| file)
        });
        found.map(|file| files::shortened(&file))
    }

    pub fn find_checkpoint(&self) -> anyhow::Result<PathBuf> {
        self.checkpoint().ok_or_else(|| {
            let folder = self.path.display();
            anyhow::anyhow!("the latest checkpoint of {folder} was not found; name its file")
        })
    }

    /// Whether the checkpoint in `file` may add to this folder's history. It may not if a later save
    /// exists or existed, or if it is a copy of the run's checkpoint.
    pub fn is_continued_by(&self, file: &Path, progress: &Progress) -> bool {
        let Some(saves) = self.saves().filter(|saves| saves.include(progress)) else {
            return false;
        };
        let (file, ours) = (files::absolute(file), progress.steps);
        let is_original = |other: &PathBuf| *other != file && self.steps_of(other) >= Some(ours);
        // A kill can leave a checkpoint newer than its record. A kept copy is written before the
        // checkpoint, so a later one counts only if there is no record at all.
        let is_later = |other: &PathBuf| {
            (saves.latest.is_none() || !Self::keeps(other)) && self.steps_of(other) > Some(ours)
        };
        let latest = saves.latest.as_ref().map_or_else(|| self.unrecorded_save(), |it| it.steps);
        latest <= ours
            && !Self::keeps(&file)
            && !saves.checkpoint.targets(&self.path).iter().any(is_original)
            && !self.files_near().iter().any(is_later)
    }

    /// Infers the steps of the latest save from the other files of a folder that has no
    /// `saves.json`.
    fn unrecorded_save(&self) -> u64 {
        let evaluations = self.evaluations().unwrap_or_default();
        let rows = table::read(&self.path.join(METRICS), ["steps"]).unwrap_or_default();
        let planned = self.remarks().and_then(|it| whole_number(&plain(&it.steps?)));
        let logged = rows.last().and_then(|&[steps]| steps).map(|steps| steps as u64);
        let finished = logged.filter(|&steps| planned.is_some_and(|planned| steps >= planned));
        evaluations.iter().map(|it| it.trained_steps).chain(finished).max().unwrap_or(0)
    }

    /// The checkpoints of the branches beside this folder that began at `point` and keep their
    /// checkpoint in their own folder.
    pub fn branches_at(&self, point: &BranchPoint) -> Vec<PathBuf> {
        let began_there = |path: &PathBuf| {
            Self::at(path).remarks().is_some_and(|it| it.branch_of.as_ref() == Some(point))
        };
        let folders = children(files::parent(&files::absolute(&self.path)));
        let files = folders.into_iter().filter(began_there).map(|path| path.join(CHECKPOINT));
        files.map(|file| files::shortened(&file)).collect()
    }

    /// Gives the steps of the checkpoint in `file`, if it belongs to this folder and to no nearer
    /// copy of it.
    fn steps_of(&self, file: &Path) -> Option<u64> {
        let checkpoint = Checkpoint::peek(file).ok()?;
        let progress = checkpoint.progress.as_ref()?;
        (self.saves()?.include(progress) && Self::of(file, &checkpoint)?.is(self))
            .then_some(progress.steps)
    }

    /// Lists the files that may be checkpoints of this run: any file beside its checkpoint or in
    /// this folder, and files further off with `.ot` in their name.
    fn files_near(&self) -> Vec<PathBuf> {
        let folder = files::absolute(&self.path);
        let last_seen = self.saves().map(|saves| saves.checkpoint.targets(&folder));
        let mut places = vec![folder.as_path()];
        places.extend(last_seen.iter().flatten().map(|file| files::parent(file)));
        places.push(files::parent(files::parent(&folder)));
        let may_be = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            (name.contains(".ot") || places.contains(&files::parent(path))) && path.is_file()
        };
        near(places.clone()).filter(may_be).map(|path| files::absolute(&path)).collect()
    }
}

/// Removes the replay pages that no checkpoint of a run lists any more.
#[derive(Default)]
pub struct PageKeeper {
    /// The pages that each file lists, by its path and modification time, so that a save need not
    /// read every checkpoint again.
    listed: HashMap<(PathBuf, Option<SystemTime>), Vec<PageId>>,
}

impl PageKeeper {
    /// Removes the pages that neither `latest`, the save just written, nor any other checkpoint of
    /// the run lists.
    pub fn remove_unlisted(&mut self, folder: &RunFolder, run_id: &str, latest: Vec<PageId>) {
        let mut unlisted = pages::files_but(&folder.replay_pages(), &latest);
        if unlisted.is_empty() {
            return;
        }
        let mut known = std::mem::take(&mut self.listed);
        for file in folder.files_near() {
            let key = (file.clone(), fs::metadata(&file).and_then(|it| it.modified()).ok());
            let is_ours = |it: &Checkpoint| it.progress.iter().any(|it| it.run_id == run_id);
            let read = || Checkpoint::peek(&file).ok().filter(is_ours);
            let pages = (known.remove(&key))
                .unwrap_or_else(|| read().map(|it| pages::listed(&it.arrays)).unwrap_or_default());
            for page in &pages {
                unlisted.remove(&page.path(&folder.replay_pages()));
            }
            self.listed.insert(key, pages);
        }
        for page in unlisted {
            fs::remove_file(page).ok();
        }
    }
}

/// Lists a folder's entries in order of name, without hidden ones.
fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let shown = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = shown.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Walks `places` and what lies below them, nearest first, without entering other runs' folders.
fn near<'a>(places: impl IntoIterator<Item = &'a Path>) -> impl Iterator<Item = PathBuf> {
    let mut folders: VecDeque<_> = places.into_iter().map(|it| (it.to_owned(), 1)).collect();
    let mut seen = HashSet::new();
    let next_folder = move || {
        let (folder, depth) = folders.pop_front()?;
        let is_listed = depth == 1 || folder.is_dir() && !RunFolder::is_run(&folder);
        let paths =
            if is_listed && seen.insert(folder.clone()) { children(&folder) } else { vec![] };
        folders.extend(paths.iter().filter(|_| depth < DEPTH).map(|it| (it.clone(), depth + 1)));
        Some(paths)
    };
    std::iter::from_fn(next_folder).flatten().take(MOST_ENTRIES)
}
