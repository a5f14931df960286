//! A sweep's file, read and checked.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use paac_env::EnvId;
use serde::Deserialize;
use serde_json::Value;

use super::factorial::{Factorial, Switch};
use super::measure::Measure;
use super::plan::{Setting, Sweep};
use super::search::SearchFile;
use super::{design, game_sets};
use crate::config::{self, Entries, Given, parse};
use crate::{files, text};

const BUILT_IN: [(&str, &str); 4] = [
    ("atari-5", include_str!("../../configs/sweeps/atari-5.json")),
    ("six-games", include_str!("../../configs/sweeps/six-games.json")),
    ("atari-57", include_str!("../../configs/sweeps/atari-57.json")),
    ("machado-57", include_str!("../../configs/sweeps/machado-57.json")),
];
const LIMIT_MB: u64 = 1;
pub const MOST_RUNS: usize = 10_000;
/// The agent to which a factorial sweep compares, unless it names another.
const USUAL_AGENT: &str = "ppo_cleanrl";
const MOST_EPISODES: u64 = 1_000_000;
/// The sweep gives each run its own.
const RESERVED_KEYS: [&str; 5] = ["env", "seed", "checkpoint", "experiment_name", "label"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SweepFile {
    #[serde(rename = "description")]
    _description: Option<String>,
    name: Option<String>,
    games: Value,
    seeds: Option<Vec<Value>>,
    #[serde(default)]
    common: Entries,
    #[serde(default, with = "tuple_vec_map")]
    settings: Vec<(String, Entries)>,
    episodes: Option<Value>,
    search: Option<SearchFile>,
    #[serde(default, with = "tuple_vec_map")]
    switches: Vec<(String, Vec<Entries>)>,
    compare: Option<String>,
    score: Option<String>,
}

impl Sweep {
    /// The built-in sweep of that name, or else the file.
    pub fn read(path: &Path) -> Result<Self> {
        let json = match BUILT_IN.iter().find(|(name, _)| path == Path::new(name)) {
            Some((_, json)) => json.to_string(),
            None => text::read(&parse::expand_home(path), LIMIT_MB).map_err(|error| {
                let (path, names) = (path.display(), BUILT_IN.map(|(name, _)| name).join(", "));
                anyhow!("cannot read the sweep {path}: {error}; name a JSON file or one of {names}")
            })?,
        };
        Self::parse(&json, path).with_context(|| format!("in the sweep {}", path.display()))
    }

    fn parse(json: &str, path: &Path) -> Result<Self> {
        let file: SweepFile = serde_json::from_str(json).map_err(|error| {
            anyhow!(
                r#"{error}; sweeps are JSON, so write an object such as {{"games": ["Pong"], "seeds": [1, 2], "common": {{"steps": "2M"}}}}"#
            )
        })?;
        let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into();
        let name = checked_name(file.name.unwrap_or_else(stem))?;
        let seed = |value| {
            parse::whole_number(&config::plain(value))
                .with_context(|| format!("the seed {value} is not a whole number"))
        };
        let seeds = file.seeds.unwrap_or(vec![1.into()]);
        let seeds = seeds.iter().map(seed).collect::<Result<Vec<_>>>()?;
        let episodes = count("episodes", &file.episodes, 1, MOST_EPISODES)?.unwrap_or(30);
        let search = |search: &SearchFile| anyhow::Ok((search.candidates()?, search.halving()?));
        let (candidates, halving) =
            file.search.as_ref().map(search).transpose().context("in search")?.unzip();
        let (games, folder) = (games(&file.games)?, files::parent(path));
        let switches = Some(Switch::read_all(file.switches, folder)?).filter(|it| !it.is_empty());
        ensure!(
            switches.is_none() || file.settings.is_empty() && halving.is_none(),
            "switches take the place of settings and of a search; keep one kind"
        );
        check_size([
            games.len(),
            seeds.len(),
            file.settings.len().max(1),
            candidates.as_ref().map_or(1, Vec::len),
            switches.as_ref().map_or(1, |it| design::size(it.len())),
        ])?;
        ensure!(
            halving.is_some()
                || switches.is_some()
                || file.compare.is_none() && file.score.is_none(),
            "compare and score are for a search or switches; remove them, and give them to `paac report`"
        );
        let compare = file.compare.as_deref().or(switches.as_ref().map(|_| USUAL_AGENT));
        let measure = Measure::read(file.score.as_deref(), compare, &games)?;
        if let Some(game) = games.iter().find(|game| game.human_normalized(0.0).is_none()) {
            ensure!(
                halving.is_none() || games.len() == 1,
                "{game} has no human score by which to weigh it against other games; search on it alone"
            );
        }

        let common = add_settings(Given::default(), file.common, folder).context("in common")?;
        let common = Setting { label: None, given: common, drawn: String::new() };
        let factorial = switches.map(|switches| Factorial::new(switches, &games, &seeds));
        let mut settings = Vec::new();
        for (label, entries) in file.settings {
            let named = common.extended(&checked_name(label)?, &entries, String::new(), folder)?;
            settings.push(named);
        }
        if let Some(factorial) = &factorial {
            for combination in &factorial.combinations {
                let entries = factorial.entries(combination);
                settings.push(common.extended(
                    &combination.label(),
                    &entries,
                    flags(&entries),
                    folder,
                )?);
            }
        }
        if settings.is_empty() {
            settings.push(common);
        }
        if let Some(candidates) = candidates.filter(|it| !it[0].0.is_empty()) {
            for setting in std::mem::take(&mut settings) {
                for (number, values) in (1..).zip(&candidates) {
                    let label = format!("trial{number}");
                    settings.push(setting.extended(&label, values, flags(values), folder)?);
                }
            }
        }
        let sweep = Self { name, episodes, games, seeds, settings, halving, factorial, measure };
        sweep.first_round()?;
        Ok(sweep)
    }
}

impl Setting {
    /// This setting under `entries`, and with `name` at the end of its label.
    fn extended(
        &self,
        name: &str,
        entries: &Entries,
        drawn: String,
        folder: &Path,
    ) -> Result<Self> {
        let label = Vec::from_iter(self.label.as_deref().into_iter().chain([name])).join("-");
        let given = add_settings(self.given.clone(), entries.clone(), folder);
        let given = given.with_context(|| format!("in {label}{drawn}"))?;
        Ok(Self { label: Some(label), given, drawn })
    }
}

/// Writes settings as flags, each after a space.
fn flags(Entries(entries): &Entries) -> String {
    let flag = |(key, value): &(String, Value)| {
        format!(" {} {}", config::flag(key), text::shell_word(&config::plain(value)))
    };
    text::printable(&String::from_iter(entries.iter().map(flag)))
}

/// Checks the number of runs, which is the product of `factors`.
fn check_size(factors: [usize; 5]) -> Result<()> {
    let runs = factors.into_iter().fold(1, usize::saturating_mul);
    ensure!(runs > 0, "it has no runs; list at least one game and one seed");
    ensure!(runs <= MOST_RUNS, "it has {runs} runs; split it into sweeps of up to {MOST_RUNS}");
    Ok(())
}

/// Reads one name or a list of them, each of a game or of a set of games.
fn games(names: &Value) -> Result<Vec<EnvId>> {
    let names = names.as_array().map_or(std::slice::from_ref(names), Vec::as_slice);
    let mut games = Vec::new();
    for name in names {
        let name =
            name.as_str().with_context(|| format!("in games, {name} is not a name in quotes"))?;
        for game in game_sets::expand(name) {
            games.push(game.parse().map_err(|error| {
                anyhow!(
                    "in games, {game:?}: {error:#} (the sets of games are {})",
                    game_sets::names()
                )
            })?);
        }
        ensure!(games.len() <= MOST_RUNS, "it has over {MOST_RUNS} runs; split it into sweeps");
    }
    Ok(games)
}

/// Adds the config that the key `config` names as `--config` would, and the other entries as flags.
pub fn add_settings(mut given: Given, Entries(entries): Entries, folder: &Path) -> Result<Given> {
    let (bases, own): (Vec<_>, _) = entries.into_iter().partition(|(key, _)| key == "config");
    match &bases[..] {
        [] => {}
        [(_, Value::String(name))] => {
            let beside = folder.join(name);
            given.add_config(if beside.is_file() { &beside } else { Path::new(name) })?;
        }
        _ => bail!("config must be one name or file"),
    }
    // A run's own config.json has them all.
    given.ignore_in_files(&RESERVED_KEYS);
    let own = given.add_typed(Entries(own))?;
    if let Some(key) = RESERVED_KEYS.iter().find(|key| own.contains_key(**key)) {
        bail!("the sweep sets {key} for each run, from its name, games and seeds; remove it");
    }
    Ok(given)
}

fn checked_name(name: String) -> Result<String> {
    const LONGEST: usize = 64;
    ensure!(
        parse::folder_name(&name).is_ok()
            && name.len() <= LONGEST
            && text::printable(&name) == name,
        "{name:?} cannot be part of a folder's name; use up to {LONGEST} letters and no slash"
    );
    Ok(name)
}

/// Reads an optional whole number.
pub fn count(name: &str, value: &Option<Value>, least: u64, most: u64) -> Result<Option<u64>> {
    let read = |value| {
        let number =
            parse::whole_number(&config::plain(value)).filter(|it| (least..=most).contains(it));
        number.with_context(|| format!("{name} must be a whole number from {least} to {most}"))
    };
    value.as_ref().map(read).transpose()
}

#[cfg(test)]
#[path = "file_tests.rs"]
mod tests;
