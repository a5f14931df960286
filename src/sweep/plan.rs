//! A sweep's file, and the runs that it asks for.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::search::{Halving, SearchFile};
use super::{begun::Begun, budget, game_sets};
use crate::config::{self, Config, Entries, Given, parse, smoke_test};
use crate::run_folder::{CHECKPOINT, RunFolder};
use crate::{files, text};
use paac_env::{EnvId, Shape};

const BUILT_IN: [(&str, &str); 4] = [
    ("atari-5", include_str!("../../configs/sweeps/atari-5.json")),
    ("six-games", include_str!("../../configs/sweeps/six-games.json")),
    ("atari-57", include_str!("../../configs/sweeps/atari-57.json")),
    ("machado-57", include_str!("../../configs/sweeps/machado-57.json")),
];
const LIMIT_MB: u64 = 1;
pub const MOST_RUNS: usize = 10_000;
const MOST_EPISODES: u64 = 1_000_000;
/// The sweep gives each run its own.
const RESERVED_KEYS: [&str; 5] = ["env", "seed", "checkpoint", "experiment_name", "label"];

pub struct Sweep {
    pub name: String,
    /// The episodes of each run's closing evaluation.
    pub episodes: u64,
    pub(super) games: Vec<EnvId>,
    seeds: Vec<u64>,
    pub(super) settings: Vec<Setting>,
    /// The rounds of a search, which a plain sweep lacks.
    pub(super) halving: Option<Halving>,
}

/// One of the file's `settings`, or a search's candidate.
pub(super) struct Setting {
    pub label: Option<String>,
    given: Given,
    /// What the search chose for it, as flags that each follow a space.
    pub drawn: String,
}

pub struct Round {
    /// The first round has the number 1.
    pub number: usize,
    /// The runs come seed by seed, so that an added seed renumbers nothing.
    pub runs: Vec<PlannedRun>,
}

#[derive(Clone)]
pub struct PlannedRun {
    pub name: String,
    /// The index of the run's setting among the sweep's.
    pub(super) setting: usize,
    /// The settings that a user would type for it.
    pub given: Given,
    /// The settings that it has if it starts now.
    pub config: Config,
    /// A begun run of its setting that is of another experiment, so that this one must not begin.
    pub(super) conflict: Option<String>,
    /// The keys of `common` that it does not get: see [`Begun::Fitting`].
    pub(super) won_by_config: Vec<String>,
}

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
        let number = |value: &Value| parse::whole_number(&config::plain(value));
        let seed = |value| {
            number(value).with_context(|| format!("the seed {value} is not a whole number"))
        };
        let seeds = file.seeds.unwrap_or(vec![1.into()]);
        let seeds = seeds.iter().map(seed).collect::<Result<Vec<_>>>()?;
        let episodes = file.episodes.as_ref().map_or(Some(30), number);
        let episodes = episodes.filter(|count| (1..=MOST_EPISODES).contains(count));
        let episodes = episodes.with_context(|| format!("use 1 to {MOST_EPISODES} episodes"))?;
        let search = |search: &SearchFile| anyhow::Ok((search.candidates()?, search.halving()?));
        let (candidates, halving) =
            file.search.as_ref().map(search).transpose().context("in search")?.unzip();
        let games = games(&file.games)?;
        let count = [
            games.len(),
            seeds.len(),
            file.settings.len().max(1),
            candidates.as_ref().map_or(1, Vec::len),
        ];
        let count = count.into_iter().fold(1, usize::saturating_mul);
        ensure!(count > 0, "it has no runs; list at least one game and one seed");
        ensure!(
            count <= MOST_RUNS,
            "it has {count} runs; split it into sweeps of up to {MOST_RUNS}"
        );
        if let Some(game) = games.iter().find(|game| game.human_normalized(0.0).is_none()) {
            ensure!(
                halving.is_none() || games.len() == 1,
                "{game} has no human score by which to weigh it against other games; search on it alone"
            );
        }

        let folder = files::parent(path);
        let common = add_settings(Given::default(), file.common, folder).context("in common")?;
        let mut settings = Vec::new();
        for (label, entries) in file.settings {
            let label = checked_name(label)?;
            let given = add_settings(common.clone(), entries, folder);
            let given = given.with_context(|| format!("in {label}"))?;
            settings.push(Setting { label: Some(label), given, drawn: String::new() });
        }
        if settings.is_empty() {
            settings.push(Setting { label: None, given: common, drawn: String::new() });
        }
        if let Some(candidates) = candidates.filter(|it| !it[0].0.is_empty()) {
            let pairs =
                settings.iter().flat_map(|it| (1..).zip(&candidates).map(move |trial| (it, trial)));
            settings = pairs
                .map(|(it, (number, values))| it.with_candidate(number, values, folder))
                .collect::<Result<_>>()?;
        }
        let sweep = Self { name, episodes, games, seeds, settings, halving };
        sweep.first_round()?;
        Ok(sweep)
    }

    pub fn first_round(&self) -> Result<Round> {
        self.round(1, &Vec::from_iter(0..self.settings.len()))
    }

    /// The runs of some of the settings.
    pub(super) fn round(&self, number: usize, settings: &[usize]) -> Result<Round> {
        let pairs = self.games.iter().flat_map(|&env| settings.iter().map(move |&it| (env, it)));
        let drafts = pairs.map(|(env, setting)| self.draft(env, setting, number));
        let mut unseeded = drafts.collect::<Result<Vec<_>>>()?;
        let begun = self.begun_runs(&unseeded, number);
        for run in &mut unseeded {
            let place = format!("in {}{}", run.name, self.settings[run.setting].drawn);
            self.resolve(run, begun.get(&run.group()), number).context(place)?;
        }
        let (mut runs, mut names) = (Vec::new(), HashSet::new());
        for &seed in &self.seeds {
            for mut run in unseeded.iter().cloned() {
                let name = seeded(&run.name, seed);
                // Some file systems ignore case.
                ensure!(names.insert(name.to_lowercase()), "{name} comes twice; list each once");
                let checkpoint = checkpoint(&name);
                let own = json!({"seed": seed, "checkpoint": checkpoint, "experiment_name": name});
                run.given.add_checked(config::to_map(&own));
                (run.config.experiment.seed, run.config.run.checkpoint) = (seed, checkpoint);
                runs.push(PlannedRun { name, ..run });
            }
        }
        if let Some(excess) = self.halving.and_then(|_| runs.iter().find_map(budget::excess)) {
            bail!(
                "{excess}, and a search ranks only equal budgets; give the search a new name, or raise its steps or time (by the reduction, for each added round)"
            );
        }
        Ok(Round { number, runs })
    }

    /// The name of a setting and a round, unless the sweep has only one of each.
    fn label(&self, setting: usize, round: usize) -> Option<String> {
        let round = self.halving.filter(|it| it.rounds > 1).map(|_| format!("round{round}"));
        let parts = Vec::from_iter(self.settings[setting].label.clone().into_iter().chain(round));
        (!parts.is_empty()).then(|| parts.join("-"))
    }

    fn unseeded_name(&self, env: EnvId, setting: usize, round: usize) -> String {
        let middle = self.label(setting, round).map(|label| label + "-").unwrap_or_default();
        format!("{}-{middle}{}", self.name, env.short_name())
    }

    /// A run without a seed, whose settings are not yet checked together.
    fn draft(&self, env: EnvId, setting: usize, round: usize) -> Result<PlannedRun> {
        let Setting { given, drawn, .. } = &self.settings[setting];
        let (name, mut given) = (self.unseeded_name(env, setting, round), given.clone());
        let label = self.label(setting, round).unwrap_or_else(|| self.name.clone());
        given.add_checked(config::to_map(&json!({"env": env, "label": label})));
        let map =
            smoke_test::shorten(&mut given).and_then(|()| config::with_record(&given.merged()?));
        let config = map.and_then(|map| Config::parse(&map));
        let config = config.with_context(|| format!("in {name}{drawn}"))?;
        Ok(PlannedRun { name, setting, given, config, conflict: None, won_by_config: Vec::new() })
    }

    /// For each group, a run that has begun in this round or the first, and one that fits if any does.
    fn begun_runs(&self, drafts: &[PlannedRun], round: usize) -> HashMap<Group, Begun> {
        let mut found = HashMap::new();
        for (round, run) in
            [round, 1].into_iter().flat_map(|round| drafts.iter().map(move |it| (round, it)))
        {
            let name = self.unseeded_name(run.config.experiment.env, run.setting, round);
            for &seed in &self.seeds {
                if !matches!(found.get(&run.group()), Some(Begun::Fitting { .. })) {
                    let begun = Begun::find(&seeded(&name, seed), seed, &run.given);
                    found.extend(begun.map(|begun| (run.group(), begun)));
                }
            }
        }
        found
    }

    /// Gives a draft the settings of its group's `begun` run or else today's, and its round's budget.
    fn resolve(&self, run: &mut PlannedRun, begun: Option<&Begun>, round: usize) -> Result<()> {
        match begun {
            Some(Begun::Fitting { settings, won_by_config }) => {
                run.given.yield_to_last_config(won_by_config);
                run.given.inherit(settings.clone());
                run.won_by_config.clone_from(won_by_config);
            }
            Some(Begun::Conflicting(name)) => run.conflict = Some(name.clone()),
            None => {}
        }
        let mut values = run.given.merged()?;
        values.insert(config::RECORD_KEY.into(), json!(run.config.experiment.env_record));
        run.config = Config::from_values(&values)?;
        run.given.check_names(&run.config)?;
        if let Some(halving) = self.halving {
            budget::scale(&mut run.config.run, halving.budget(round));
        }
        run.given.add_checked(budget::limits(&run.config));
        Ok(())
    }
}

/// The runs of one setting on one kind of environment, which have the same learning settings.
#[derive(PartialEq, Eq, Hash)]
struct Group {
    setting: usize,
    kind: &'static str,
    has_screen: bool,
}

impl PlannedRun {
    /// Says so if its setting goes on without some keys of `common`.
    pub(super) fn departure_from_common(&self) -> Option<String> {
        let (label, keys) = (self.config.run.label.as_ref()?, self.won_by_config.join(", "));
        (!keys.is_empty()).then(|| {
            format!("{label} began with its config's {keys} in place of common's, and goes on so; a setting of a new name takes common's")
        })
    }

    fn group(&self) -> Group {
        let (setting, experiment) = (self.setting, &self.config.experiment);
        Group { setting, kind: experiment.kind(), has_screen: experiment.shape() == Shape::SCREEN }
    }
}

fn seeded(name: &str, seed: u64) -> String {
    format!("{name}-seed{seed}")
}

pub(super) fn checkpoint(name: &str) -> PathBuf {
    RunFolder::named(name).path.join(CHECKPOINT)
}

impl Setting {
    fn with_candidate(&self, number: usize, values: &Entries, folder: &Path) -> Result<Self> {
        let label =
            Vec::from_iter(self.label.clone().into_iter().chain([format!("trial{number}")]))
                .join("-");
        let flag = |(key, value): &(String, Value)| {
            text::printable(&format!(
                " {} {}",
                config::flag(key),
                text::shell_word(&config::plain(value))
            ))
        };
        let drawn = String::from_iter(values.0.iter().map(flag));
        let given = add_settings(self.given.clone(), values.clone(), folder);
        Ok(Self {
            given: given.with_context(|| format!("in {label}{drawn}"))?,
            label: Some(label),
            drawn,
        })
    }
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
fn add_settings(mut given: Given, Entries(entries): Entries, folder: &Path) -> Result<Given> {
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

#[cfg(test)]
#[path = "plan_tests.rs"]
mod tests;
