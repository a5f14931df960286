//! A sweep's file, and the runs that it asks for.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::{self, Config, Entries, Given, parse};
use crate::run_folder::{CHECKPOINT, RunFolder};
use crate::{files, text};
use paac_env::EnvId;

const BUILT_IN: [(&str, &str); 3] = [
    ("atari-5", include_str!("../../configs/sweeps/atari-5.json")),
    ("six-games", include_str!("../../configs/sweeps/six-games.json")),
    ("atari-57", include_str!("../../configs/sweeps/atari-57.json")),
];
const LIMIT_MB: u64 = 1;
const MOST_RUNS: usize = 10_000;
const MOST_EPISODES: u64 = 1_000_000;
/// The sweep gives each run its own.
const RESERVED_KEYS: [&str; 5] = ["env", "seed", "checkpoint", "experiment_name", "label"];

pub struct Sweep {
    pub name: String,
    /// Of each run's closing evaluation.
    pub episodes: u64,
    /// Seed by seed, so that an added seed renumbers nothing.
    pub runs: Vec<PlannedRun>,
}

pub struct PlannedRun {
    pub name: String,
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
    games: Vec<String>,
    seeds: Option<Vec<Value>>,
    #[serde(default)]
    common: Entries,
    #[serde(default, with = "tuple_vec_map")]
    settings: Vec<(String, Entries)>,
    episodes: Option<Value>,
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
        let mut file: SweepFile = serde_json::from_str(json).map_err(|error| {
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
        let count = [file.games.len(), seeds.len(), file.settings.len().max(1)];
        let count = count.into_iter().fold(1, usize::saturating_mul);
        ensure!(count > 0, "it has no runs; list at least one game and one seed");
        ensure!(
            count <= MOST_RUNS,
            "it has {count} runs; split it into sweeps of up to {MOST_RUNS}"
        );

        let folder = files::parent(path);
        let common = add_settings(Given::default(), file.common, folder).context("in common")?;
        let mut settings = Vec::new();
        for (label, entries) in file.settings.drain(..) {
            let label = checked_name(label)?;
            let given = add_settings(common.clone(), entries, folder);
            let given = given.with_context(|| format!("in {label}"))?;
            settings.push((format!("{name}-{label}"), label, given));
        }
        if settings.is_empty() {
            settings.push((name.clone(), name.clone(), common));
        }

        let mut unseeded = Vec::new();
        for game in &file.games {
            let env: EnvId = game.parse().with_context(|| format!("in games, {game:?}"))?;
            for (prefix, label, given) in &settings {
                let (name, mut given) = (format!("{prefix}-{}", env.short_name()), given.clone());
                given.add_checked(config::to_map(&json!({"env": env, "label": label})));
                let config = given.merged().and_then(|map| Config::from_map(&map));
                let config = config.and_then(|config| given.check_names(&config).map(|()| config));
                unseeded.push((name.clone(), given, config.with_context(|| format!("in {name}"))?));
            }
        }
        let (mut runs, mut names) = (Vec::new(), HashSet::new());
        for seed in seeds {
            for (name, mut given, mut config) in unseeded.iter().cloned() {
                let name = format!("{name}-seed{seed}");
                // Some file systems ignore case.
                ensure!(names.insert(name.to_lowercase()), "{name} comes twice; list each once");
                let checkpoint = RunFolder::named(&name).path.join(CHECKPOINT);
                let own = json!({"seed": seed, "checkpoint": checkpoint, "experiment_name": name});
                given.add_checked(config::to_map(&own));
                (config.experiment.seed, config.run.checkpoint) = (seed, checkpoint);
                runs.push(PlannedRun { name, given, config });
            }
        }
        Ok(Self { name, episodes, runs })
    }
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

    fn parse(json: &str) -> Result<Sweep> {
        Sweep::parse(json, Path::new("grid.json"))
    }

    #[test]
    fn a_setting_overrides_its_config_which_overrides_the_common_part() {
        let runs = parse(GRID).unwrap().runs;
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
    fn seeds_are_read_as_people_and_programs_write_them() {
        let sweep =
            parse(r#"{"games": ["Pong"], "seeds": [1.0, "2", 3e0], "episodes": "1k"}"#).unwrap();
        let seeds: Vec<_> = sweep.runs.iter().map(|run| run.config.experiment.seed).collect();
        assert_eq!((seeds, sweep.episodes), (vec![1, 2, 3], 1000));
    }

    #[test]
    fn the_built_in_sweeps_cover_their_games() {
        for (name, count) in [("atari-5", 5), ("six-games", 6), ("atari-57", 57)] {
            let runs = Sweep::read(Path::new(name)).unwrap().runs;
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
            (r#""settings": {"a": {"arch": "mlp"}}"#, "in grid-a-Pong: --arch mlp is for RAM"),
        ] {
            let error = parse(&format!(r#"{{"games": ["Pong"], {keys}}}"#)).err().unwrap();
            assert!(format!("{error:#}").contains(saying), "{error:#}");
        }
    }

    #[test]
    fn fuzzed_sweeps_keep_their_runs_in_folders_of_their_own() {
        fuzz::damage(&[GRID], 1500, |bytes| {
            for run in
                parse(&String::from_utf8_lossy(bytes)).into_iter().flat_map(|sweep| sweep.runs)
            {
                assert_eq!(run.config.run.checkpoint.components().count(), 3);
                assert!(run.config.run.checkpoint.starts_with("runs"));
            }
        });
    }
}
