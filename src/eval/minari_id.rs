//! The id by which Minari knows a dataset, which is its path within Minari's own folder.
//!
//! Minari parses the id of every dataset there before it lists any, so one bad name hides them all.

use std::env;
use std::path::{self, Component, Path, PathBuf};

use anyhow::{Result, ensure};
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::files;

pub struct MinariId {
    /// The id, such as `atari/pong-v0`. A dataset that lies elsewhere has only its name.
    pub text: String,
    /// The folders between Minari's own and the dataset.
    pub namespaces: Vec<PathBuf>,
}

impl MinariId {
    /// The id of a dataset at `path`, whose name has passed [`is_dataset_name`].
    pub fn of(path: &Path) -> Result<Self> {
        let usual = || Some(dirs::home_dir()?.join(".minari/datasets"));
        let root = env::var_os("MINARI_DATASETS_PATH").map(PathBuf::from).or_else(usual);
        let Some((root, inside)) = root.and_then(|root| Some((root.clone(), below(&root, path)?)))
        else {
            let text = path.file_name().unwrap_or_default().to_string_lossy().into();
            return Ok(Self { text, namespaces: Vec::new() });
        };
        let text = Vec::from_iter(inside.iter().map(|part| part.to_string_lossy())).join("/");
        ensure!(
            text.rsplit_once('/').is_none_or(|(namespace, _)| is_namespace(namespace)),
            "Minari could list no datasets beside {}; name its folders with two or more letters, digits, - or _, and none of them data",
            path.display()
        );
        let folders = inside.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
        let namespaces = Vec::from_iter(folders.map(|folder| root.join(folder)));
        ensure!(
            !namespaces.iter().any(|folder| folder.join("data").exists()),
            "Minari would not find {} inside another dataset; record it beside that one",
            path.display()
        );
        Ok(Self { text, namespaces })
    }
}

/// Whether Minari takes `name`, such as `expert-v0`. It would list `expert-v01` as `expert-v1`.
pub fn is_dataset_name(name: &str) -> bool {
    name.rsplit_once("-v").is_some_and(|(name, version)| {
        is_word(name) && version.parse::<u32>().is_ok_and(|number| number.to_string() == version)
    })
}

/// Minari takes any folder that holds one named `data` for a dataset. It wants two letters in every
/// namespace, and the first part is a namespace by itself.
fn is_namespace(text: &str) -> bool {
    text.split('/').all(|part| is_word(part) && part != "data")
        && text.chars().take_while(|&letter| letter != '/').count() > 1
}

/// Whether `text` matches Python's `[-\w]+`, which takes no combining marks.
fn is_word(text: &str) -> bool {
    use GeneralCategoryGroup::{Letter, Number};
    let is_allowed = |it: char| matches!(it.general_category_group(), Letter | Number);
    !text.is_empty() && text.chars().all(|it| is_allowed(it) || "-_".contains(it))
}

/// The part of `path` below `root`. Links are followed only if it is not there as written, since a
/// folder within `root` may be a link to another disk.
fn below(root: &Path, path: &Path) -> Option<PathBuf> {
    let rest = |root: PathBuf, path: PathBuf| {
        let rest = path.strip_prefix(root).ok()?;
        rest.components().all(|part| matches!(part, Component::Normal(_))).then(|| rest.into())
    };
    let as_written = rest(path::absolute(root).ok()?, path::absolute(path).ok()?);
    as_written.or_else(|| rest(files::absolute(root), files::absolute(path)))
}
