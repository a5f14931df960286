//! A sweep's file, and the runs that it asks for.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::search::{Halving, SearchFile};
use super::{first_defaults, game_sets};
use crate::config::{self, Config, Entries, Given, parse};
use crate::run_folder::{CHECKPOINT, RunFolder};
use crate::{files, text};
use paac_env::EnvId;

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
    /// Of each run's closing evaluation.
    pub episodes: u64,
    pub(super) games: Vec<EnvId>,
    seeds: Vec<u64>,
    pub(super) settings: Vec<Setting>,
    /// A sweep that is no search has none.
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
    /// It is counted from 1.
    pub number: usize,
    /// Seed by seed, so that an added seed renumbers nothing.
    pub runs: Vec<PlannedRun>,
}

#[derive(Clone)]
pub struct PlannedRun {
    pub name: String,
    /// Its place among the sweep's settings.
    pub(super) setting: usize,
    /// The settings that a user would type for it.
    pub given: Given,
    /// Those of a run that starts today.
    pub config: Config,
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
            settings =
                pairs.map(|(it, trial)| it.with_candidate(trial, folder)).collect::<Result<_>>()?;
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
        let unseeded = pairs.map(|(env, setting)| self.unseeded_run(env, setting, number));
        let unseeded = unseeded.collect::<Result<Vec<_>>>()?;
        let (mut runs, mut names) = (Vec::new(), HashSet::new());
        for &seed in &self.seeds {
            for PlannedRun { name, setting, mut given, mut config } in unseeded.iter().cloned() {
                let name = format!("{name}-seed{seed}");
                // Some file systems ignore case.
                ensure!(names.insert(name.to_lowercase()), "{name} comes twice; list each once");
                let checkpoint = RunFolder::named(&name).path.join(CHECKPOINT);
                let own = json!({"seed": seed, "checkpoint": checkpoint, "experiment_name": name});
                given.add_checked(config::to_map(&own));
                (config.experiment.seed, config.run.checkpoint) = (seed, checkpoint);
                runs.push(PlannedRun { name, setting, given, config });
            }
        }
        first_defaults::apply(&mut runs)?;
        Ok(Round { number, runs })
    }

    fn unseeded_run(&self, env: EnvId, setting: usize, round: usize) -> Result<PlannedRun> {
        let Setting { label, given, drawn } = &self.settings[setting];
        let halving = self.halving.filter(|it| it.rounds > 1);
        let parts = Vec::from_iter(
            label.clone().into_iter().chain(halving.map(|_| format!("round{round}"))),
        );
        let middle = String::from_iter(parts.iter().map(|part| format!("{part}-")));
        let name = format!("{}-{middle}{}", self.name, env.short_name());
        let label = if parts.is_empty() { self.name.clone() } else { parts.join("-") };

        let mut given = given.clone();
        given.add_checked(config::to_map(&json!({"env": env, "label": label})));
        let config = given.merged().and_then(|map| Config::of_new_run(&map));
        let config = config.and_then(|config| given.check_names(&config).map(|()| config));
        let mut config = config.with_context(|| format!("in {name}{drawn}"))?;
        if let Some(share) = halving.map(|halving| halving.budget(round)) {
            let steps = config.run.step_limit().map(|steps| (steps as f64 * share).ceil() as u64);
            (config.run.steps, config.run.time) =
                (steps.unwrap_or(config.run.steps), config.run.time.map(|it| it * share));
            given.add_checked(config::to_map(&json!({"steps": steps, "time": config.run.time})));
        }
        Ok(PlannedRun { name, setting, given, config })
    }
}

impl Setting {
    fn with_candidate(&self, (number, values): (usize, &Entries), folder: &Path) -> Result<Self> {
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

/// One name or a list of them, each of a game or of a set of games.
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

/// Adds the config that the key `config` names, and over it the other entries.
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
mod tests {
    use super::*;
    use paac_testing::fuzz;

    const GRID: &str = r#"{"games": ["pong", "ALE/Qbert-v5"], "seeds": [7, 3], "episodes": 5,
        "common": {"steps": "2M", "lr": 0.001},
        "settings": {"plain": {}, "old": {"config": "paper", "steps": 100}}}"#;

    const SEARCH: &str = r#"{"games": "pong", "common": {"steps": 900, "time": "3m"},
        "search": {"samples": 2, "rounds": 3, "reduction": 3,
            "values": {"lr": {"from": 1e-4, "to": 0.01, "log": true}, "t_max": [4, 8]}}}"#;

    fn parse(json: &str) -> Result<Sweep> {
        Sweep::parse(json, Path::new("grid.json"))
    }

    #[test]
    fn a_setting_overrides_its_config_which_overrides_the_common_part() {
        let runs = parse(GRID).unwrap().first_round().unwrap().runs;
        let brief = |at: usize| {
            let PlannedRun { name, config, .. } = &runs[at];
            (name.as_str(), config.experiment.learning_rate, config.run.steps)
        };
        assert_eq!(runs.len(), 8);
        assert_eq!(brief(0), ("grid-plain-Pong-seed7", 0.001, 2_000_000));
        assert_eq!(brief(7), ("grid-old-ALE-Qbert-v5-seed3", 0.0224, 100));
        assert_eq!(runs[7].given.merged().unwrap()["seed"], 3);
    }

    #[test]
    fn each_round_of_a_search_has_its_own_folders_and_share_of_the_budget() {
        let sweep = parse(SEARCH).unwrap();
        for (number, steps, time) in [(1, 100, 20.0), (2, 300, 60.0), (3, 900, 180.0)] {
            let run = &sweep.round(number, &[1]).unwrap().runs[0];
            assert_eq!(run.name, format!("grid-trial2-round{number}-Pong-seed1"));
            let typed = Config::from_map(&run.given.merged().unwrap()).unwrap();
            assert_eq!((typed.run.steps, typed.run.time), (steps, Some(time)));
        }
    }

    #[test]
    fn a_set_of_games_stands_alone_or_in_a_list() {
        let count = |games: &str| parse(&format!(r#"{{"games": {games}}}"#)).unwrap().games.len();
        let sets = game_sets::names();
        let counts = Vec::from_iter(sets.split(", ").map(|name| count(&format!("{name:?}"))));
        assert_eq!(counts, [5, 10, 3, 5, 6, 12, 57]);
        assert_eq!(count(r#"["Atari-3-val", "Seaquest"]"#), 4);
    }

    #[test]
    fn seeds_are_read_as_people_and_programs_write_them() {
        let sweep =
            parse(r#"{"games": ["Pong"], "seeds": [1.0, "2", 3e0], "episodes": "1k"}"#).unwrap();
        let runs = sweep.first_round().unwrap().runs;
        let seeds: Vec<_> = runs.iter().map(|run| run.config.experiment.seed).collect();
        assert_eq!((seeds, sweep.episodes), (vec![1, 2, 3], 1000));
    }

    #[test]
    fn the_built_in_sweeps_cover_their_games() {
        for (name, count) in
            [("atari-5", 5), ("six-games", 6), ("atari-57", 57), ("machado-57", 57)]
        {
            let runs = Sweep::read(Path::new(name)).unwrap().first_round().unwrap().runs;
            let games = runs.iter().filter_map(|run| run.config.experiment.env.game());
            let scored = games.filter(|game| game.human_normalized(0.0).is_some());
            assert_eq!(scored.map(|game| &game.name).collect::<HashSet<_>>().len(), count);
        }
    }

    #[test]
    fn a_faulty_sweep_is_refused_with_the_cause() {
        let many = format!(r#""seeds": {:?}"#, Vec::from_iter(0..=MOST_RUNS));
        for (keys, saying) in [
            (r#""seed": [1]"#, "unknown field `seed`"),
            (r#""seeds": []"#, "no runs"),
            (r#""seeds": [1, 1]"#, "grid-Pong-seed1 comes twice"),
            (r#""seeds": [1.5]"#, "the seed 1.5 is not a whole number"),
            ("\nseeds: [1]", "sweeps are JSON"),
            (&many, "10001 runs"),
            (r#""episodes": 0"#, "1 to 1000000"),
            (r#""common": {"seed": 2}"#, "sets seed for each run"),
            (r#""common": {"lr": 1, "lr": 2}"#, "set twice"),
            (
                r#""settings": {"a": {"gama": 1}}"#,
                "in a: unknown key \"gama\"; did you mean gamma?",
            ),
            (r#""settings": {"a": {}, "A": {}}"#, "comes twice"),
            (r#""settings": {"../a": {}}"#, "no slash"),
            (r#""search": {"values": {"lr": 0.1}}"#, "in search: in lr: invalid type"),
            (r#""search": {"values": {"lr": []}}"#, "the list is empty"),
            (r#""search": {"values": {"lr": {"from": 1, "to": 2}}}"#, "how many samples"),
            (r#""search": {"values": {"lr": {"from": 2, "to": 1}}}"#, "less than to"),
            (r#""search": {"values": {"lr": {"from": 0, "to": 1, "log": true}}}"#, "above 0"),
            (r#""search": {"values": {"gamma": [0.9, 2]}}"#, "in trial2 --gamma 2"),
            (r#""search": {"samples": 3}"#, "nothing to sample"),
            (r#""search": {"rounds": 0}"#, "rounds must be a whole number from 1 to 10"),
            (r#""settings": {"a": {"arch": "mlp"}}"#, "in grid-a-Pong: --arch mlp is for RAM"),
        ] {
            let error = parse(&format!(r#"{{"games": ["Pong"], {keys}}}"#)).err().unwrap();
            assert!(format!("{error:#}").contains(saying), "{error:#}");
        }
    }

    #[test]
    fn fuzzed_sweeps_keep_their_runs_in_folders_of_their_own() {
        fuzz::damage(&[GRID, SEARCH], 1500, |bytes| {
            let sweep = parse(&String::from_utf8_lossy(bytes));
            for run in sweep.into_iter().flat_map(|sweep| sweep.first_round().unwrap().runs) {
                assert_eq!(run.config.run.checkpoint.components().count(), 3);
                assert!(run.config.run.checkpoint.starts_with("runs"));
            }
        });
    }
}
