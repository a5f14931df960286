//! Settings as JSON. A written value goes through its flag's parser, so both accept the same things.

use std::fmt;

use anyhow::{Result, anyhow, bail, ensure};
use clap::Arg;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::flags::{self, is_unset, normalize, unset_word};
use super::given::{Given, HAS_RECIPE, overridden};
use super::{Config, Experiment, Machine, RECORD_KEY, RunSettings, SettingsMap, Shared};
use super::{migrations::migrate, other_names, to_map, with_record};
use crate::text;

/// Keys that describe a config, as in a run's own `config.json`.
const REMARKS: [&str; 8] = [
    "description",
    "version",
    "format_version",
    "hardware",
    "run_id",
    "branch_of",
    "changes",
    "env_spaces",
];

impl Config {
    /// As [`Self::from_map`], but it makes a Gymnasium environment to record what it is. That imports
    /// the id's module, so `written` must come from the user and not from a stored run.
    pub fn of_new_run(written: &SettingsMap) -> Result<Self> {
        Self::from_map(&with_record(written)?)
    }

    /// The defaults, overridden by what a user wrote.
    pub fn from_map(written: &SettingsMap) -> Result<Self> {
        Self::from_values(&normalize(written)?)
    }

    /// The built-in `recipe`, overridden by `written`.
    pub fn from_recipe(recipe: &str, written: SettingsMap) -> Result<Self> {
        let mut given = Given::default();
        given.add_config(recipe.as_ref())?;
        given.add_typed(written.into())?;
        Self::from_values(&given.merged()?)
    }

    /// As [`Self::from_map`], for values that are normalised.
    pub fn from_values(values: &SettingsMap) -> Result<Self> {
        Self::with_defaults(values)?.resolved(values)
    }

    /// The tuned defaults under `values`, with no check of whether they fit together.
    pub(super) fn with_defaults(values: &SettingsMap) -> Result<Self> {
        let mut defaults = Self::deserialize(values)?.defaults(values.contains_key(HAS_RECIPE))?;
        let given = values.clone().into_iter().filter(|(_, value)| !value.is_null());
        // An unset word replaces only its own setting's default.
        let (unset, set): (SettingsMap, _) = given.partition(|(key, value)| is_unset(key, value));
        defaults.extend(unset);
        Self::deserialize(&overridden(defaults, &set)?)
    }

    /// Refuses any of the `values` that it came from that has no use, and checks the settings together.
    fn resolved(mut self, values: &SettingsMap) -> Result<Self> {
        for (key, _) in values.iter().filter(|(key, it)| !it.is_null() && !is_unset(key, it)) {
            if let Some(by) = self.experiment.excluders(key).first() {
                let (flag, choice, by) = (flag(key), plain(&to_map(&self)[*by]), flag(by));
                let remedy = other_names::instead_of(key, &self.experiment)
                    .unwrap_or_else(|| format!("leave it out, or choose another {by}"));
                bail!("{by} {choice} does not use {flag}; {remedy}");
            }
        }
        let RunSettings { time, cpu_time, .. } = self.run;
        ensure!(time.and(cpu_time).is_none(), "--time contradicts --cpu-time; keep one");
        self.experiment.resolve()?;
        Ok(self)
    }

    /// Checks each written setting alone, but not whether they fit together.
    pub fn parse(written: &SettingsMap) -> Result<Self> {
        Self::deserialize(&normalize(written)?)
    }

    /// The neutral values under `values`, with no check but of their types.
    pub(super) fn deserialize(values: &SettingsMap) -> Result<Self> {
        let algo = flags::algo_of(values)?;
        let mut all = flags::neutral_values(algo).clone();
        all.extend(
            values.clone().into_iter().filter(|(key, it)| !it.is_null() && !is_unset(key, it)),
        );
        let all = &Value::Object(all);
        let (shared, algorithm) =
            (Shared::deserialize(all)?, (algo.settings_type().deserialize)(all)?);
        let (run, machine) = (RunSettings::deserialize(all)?, Machine::deserialize(all)?);
        Ok(Self { experiment: Experiment { shared, algorithm }, run, machine })
    }

    /// The settings that this experiment has a use for.
    pub fn to_map(&self) -> SettingsMap {
        let mut map = to_map(self);
        map.retain(|key, _| self.experiment.uses(key));
        map
    }

    /// The settings that give this config under any defaults.
    pub fn to_whole_map(&self) -> SettingsMap {
        with_nulls_unset(self.to_map())
    }

    /// The part of [`Self::to_whole_map`] that says what is learned.
    pub fn learning_settings(&self) -> SettingsMap {
        let mut map = to_map(&self.experiment);
        map.retain(|key, _| key != RECORD_KEY && self.experiment.uses(key));
        with_nulls_unset(map)
    }

    /// These settings, changed by the `given` ones.
    pub fn overridden_by(&self, given: &SettingsMap) -> Result<Self> {
        Self::from_values(&overridden(self.to_shortest_map(), &normalize(given)?)?)
    }

    /// Undoes [`Self::to_map`] as a file of that format `version` stored it. A key that is
    /// missing has its neutral value.
    pub fn from_stored(mut map: SettingsMap, version: i64) -> Result<Self> {
        migrate(&mut map, version);
        map.retain(|key, _| !REMARKS.contains(&key.as_str()));
        if let Some(key) = map.keys().find(|key| *key != RECORD_KEY && flags::find(key).is_none()) {
            bail!("unknown key {key:?}");
        }
        // No release has allowed a count of zero where today's flag does not, and it may divide.
        normalize(
            &map.clone().into_iter().filter(|(_, value)| value.as_u64() == Some(0)).collect(),
        )?;
        Self::deserialize(&map)?.resolved(&map)
    }

    /// The fewest settings that give this config.
    fn to_shortest_map(&self) -> SettingsMap {
        let (whole, mut needed) = (self.to_map(), self.to_whole_map());
        for key in whole.keys() {
            let mut without = needed.clone();
            without.shift_remove(key);
            if Self::from_values(&without).is_ok_and(|config| config.to_map() == whole) {
                needed = without;
            }
        }
        needed
    }

    /// The fewest flags that give this config, quoted for a shell.
    pub fn to_flags(&self) -> String {
        let mut needed = self.to_shortest_map();
        needed.shift_remove(RECORD_KEY);
        let words = needed.iter().map(|(key, value)| match plain(value) {
            dashed if dashed.starts_with('-') => {
                format!("{}={}", flag(key), text::shell_word(&dashed))
            }
            value => format!("{} {}", flag(key), text::shell_word(&value)),
        });
        words.collect::<Vec<_>>().join(" ")
    }
}

/// The settings as a program's arguments, with no shell's quoting.
pub fn to_arguments(map: &SettingsMap) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    for (key, value) in map {
        match value {
            Value::Null => {}
            Value::Array(_) | Value::Object(_) if key != "env_kwargs" => {
                bail!("{key} must be a single value")
            }
            value => flags.push(format!("{}={}", flag(key), plain(value))),
        }
    }
    Ok(flags)
}

/// In stored settings a null is no value, although the default may have one.
fn with_nulls_unset(mut map: SettingsMap) -> SettingsMap {
    for (key, value) in map.iter_mut().filter(|(_, value)| value.is_null()) {
        *value = unset_word(key).into();
    }
    map
}

/// A run's own `config.json` gives the settings that repeat it, whichever release wrote it.
pub fn parse_entries(json: &str) -> Result<Entries> {
    let entries: Entries = serde_json::from_str(json).map_err(|error| {
        let example = r#"{"env": "Breakout", "steps": "2M"}"#;
        anyhow!("{error}; configs are JSON, so write one JSON object, such as {example}")
    })?;
    if entries.0.iter().all(|(name, _)| name != "run_id") {
        return Ok(entries);
    }
    let stored = SettingsMap::from_iter(entries.0.clone());
    let mut map = to_checked_map(entries)?;
    // The migration of version 2 reads the spaces, which are a remark and so were left out.
    map.extend(stored.get_key_value("env_spaces").map(|(key, it)| (key.clone(), it.clone())));
    migrate(&mut map, stored.get("format_version").and_then(Value::as_i64).unwrap_or(1));
    for (key, neutral) in Config::deserialize(&map)?.learning_settings() {
        map.entry(key).or_insert(neutral);
    }
    Ok(with_nulls_unset(map).into())
}

/// Normalises written settings, each under its own key, whichever of its flag's names was written.
pub fn to_checked_map(entries: Entries) -> Result<SettingsMap> {
    let mut map = SettingsMap::new();
    let is_remark = |name: &str| name == RECORD_KEY || REMARKS.contains(&name);
    for (name, value) in entries.0.into_iter().filter(|(name, _)| !is_remark(name)) {
        let ours = other_names::same_as(&name).unwrap_or(&name);
        let Some(arg) = flags::all().find(|arg| is_named(arg, ours)) else {
            let keys = flags::all_keys().map(String::from);
            let list = "keys are the flags of `paac train --help`";
            let remedy = other_names::advice(&name)
                .map_or_else(|| text::suggest(&name, keys, list), String::from);
            bail!("unknown key {name:?}; {remedy}");
        };
        let key = arg.get_id();
        ensure!(map.insert(key.to_string(), value).is_none(), "{key} is set twice; keep one");
    }
    normalize(&map)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    pub key: String,
    pub from: Value,
    pub to: Value,
}

impl Difference {
    pub fn as_change(&self) -> String {
        format!("{} changes from {} to {}", self.key, plain(&self.from), plain(&self.to))
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // A fact of the environment's record has no flag.
        let is_setting = flags::find(&self.key).is_some();
        let name = if is_setting { flag(&self.key) } else { format!("{} is", self.key) };
        write!(f, "{name} {}, not {}", plain(&self.from), plain(&self.to))
    }
}

pub fn differences<T: Serialize>(from: &T, to: &T) -> Vec<Difference> {
    let from = to_map(from);
    let pair = |(key, to)| Difference { from: from.get(&key).cloned().into(), key, to };
    to_map(to).into_iter().map(pair).filter(|pair| pair.from != pair.to).collect()
}

fn is_named(arg: &Arg, name: &str) -> bool {
    let mut names = arg.get_long().into_iter().chain(arg.get_all_aliases().unwrap_or_default());
    names.any(|known| flag(known) == flag(name))
}

pub fn flag(key: &str) -> String {
    format!("--{}", key.replace('_', "-"))
}

pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "unset".into(),
        other => other.to_string(),
    }
}

/// A JSON object with any repeated key kept, where a map would silently drop one.
#[derive(Clone, Default, Deserialize)]
pub struct Entries(#[serde(with = "tuple_vec_map")] pub Vec<(String, Value)>);

impl From<SettingsMap> for Entries {
    fn from(map: SettingsMap) -> Self {
        Self(map.into_iter().collect())
    }
}
