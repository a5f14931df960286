//! All that is tuned: the files of `configs/`, which are built in.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use paac_env::EnvId;
use serde_json::Value;

use super::parse::MANY_STEPS;
use super::{Config, SettingsMap, flags};
use crate::settings::ATARI;
use crate::text;

/// Each file's path within `configs/`, without `.json`, and its text.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/configs.rs"));
/// A file in the folder that this variable names takes the place of the built-in one.
const VARIABLE: &str = "PAAC_CONFIGS";
const DESCRIPTION: &str = "description";
const EXTENDS: &str = "extends";

/// The names of the files in `folder`, which is empty or ends in a slash.
pub fn names(folder: &str) -> Vec<&'static str> {
    let inside = FILES.iter().filter_map(|(path, _)| path.strip_prefix(folder));
    inside.filter(|name| !name.contains('/')).collect()
}

/// Gives each recipe's name, and what it is for.
pub fn described() -> Vec<(String, String)> {
    let description = |name| Some(text::printable(whole(name).ok()?.get(DESCRIPTION)?.as_str()?));
    names("").into_iter().map(|name| (name.into(), description(name).unwrap_or_default())).collect()
}

/// What the file holds beside its description. A file that does not exist holds nothing.
pub fn read(path: &str) -> Result<SettingsMap> {
    let mut map = whole(path)?;
    map.shift_remove(DESCRIPTION);
    Ok(map)
}

fn whole(path: &str) -> Result<SettingsMap> {
    let built_in = FILES.iter().find(|it| it.0 == path).map_or("{}", |it| it.1);
    let folder = std::env::var_os(VARIABLE).filter(|it| !it.is_empty()).map(PathBuf::from);
    ensure!(folder.iter().all(|it| it.is_dir()), "{VARIABLE} names no folder; correct or unset it");
    let other = folder.map(|it| it.join(format!("{path}.json"))).filter(|it| it.exists());
    let text = other.map_or(Ok(built_in.into()), |file| text::read(&file, 1));
    let map = text.and_then(|text| Ok(serde_json::from_str::<SettingsMap>(&text)?));
    map.with_context(|| format!("in {path}.json"))
}

/// The sections of a file of defaults, after those of the file that it extends, and so on.
pub(super) fn sections_of_defaults(name: &str) -> Result<Vec<(String, Value)>> {
    let (mut sections, mut unread) = (Vec::new(), names("defaults/"));
    let mut name = name;
    loop {
        unread.retain(|it| *it != name);
        let mut file = read(&format!("defaults/{name}"))?;
        let base = file.shift_remove(EXTENDS);
        sections.splice(..0, file);
        let Some(base) = base else { return Ok(sections) };
        let Some(&next) = unread.iter().find(|&&it| base == it) else {
            bail!("defaults/{name}.json cannot extend {base}; name one of {}", unread.join(", "));
        };
        name = next;
    }
}

impl Config {
    /// The tuned defaults of this algorithm on this kind of environment. Their files have sections,
    /// each headed by the kinds that it is for. A recipe takes the place of the sections for Atari.
    pub(super) fn defaults(&self, has_recipe: bool) -> Result<SettingsMap> {
        let (algo, mut defaults) = (text::value_name(self.experiment.algo), SettingsMap::new());
        if let EnvId::Task(task) = self.experiment.env {
            defaults.insert("target_score".into(), task.solved_at.into());
        }
        for name in ["environments", &algo] {
            for (kinds, section) in sections_of_defaults(name)? {
                if self.experiment.is_among(&kinds) && !(has_recipe && kinds.contains(ATARI)) {
                    defaults.extend(serde_json::from_value::<SettingsMap>(section)?);
                }
            }
        }
        if self.run.time_limit().is_some() {
            defaults.insert("steps".into(), MANY_STEPS.into());
        }
        if let Some(key) = defaults.keys().find(|key| flags::find(key).is_none()) {
            bail!("the defaults of {algo} have an unknown key {key:?}; correct their file");
        }
        flags::normalize(&defaults).with_context(|| format!("in the defaults of {algo}"))
    }
}
