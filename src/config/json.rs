//! Settings as JSON. Every value goes through its flag's parser, so both accept the same things.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Config;
use crate::text;

/// Some settings, by key. A null stands for the default.
pub type Layer = serde_json::Map<String, Value>;

const BUILT_IN: [(&str, &str); 4] = [
    ("fast", include_str!("../../configs/fast.json")),
    ("gpu", include_str!("../../configs/gpu.json")),
    ("paper", include_str!("../../configs/paper.json")),
    ("paac-pytorch", include_str!("../../configs/paac-pytorch.json")),
];
/// Keys that describe a config, as in a run's own `config.json`.
const REMARKS: [&str; 5] = ["description", "version", "hardware", "run_id", "changes"];
const LIMIT_MB: u64 = 1;

impl Config {
    /// The defaults, overridden by `layer`.
    pub fn from_layer(layer: &Layer) -> Result<Self> {
        let named = Self::parse(layer)?.experiment;
        let given: Layer =
            layer.clone().into_iter().filter(|(_, value)| !value.is_null()).collect();
        if let Some((key, by)) =
            named.foreign_keys().iter().find(|(key, _)| given.contains_key(*key))
        {
            let (key, choice) = (flag(key), plain(&to_layer(&named)[*by]));
            bail!("--{by} {choice} does not use {key}; leave it out, or choose another --{by}");
        }
        let mut config = Self::parse(&named.defaults().into_iter().chain(given).collect())?;
        config.experiment.resolve()?;
        Ok(config)
    }

    /// Each setting alone is checked, but not whether they fit together.
    pub fn parse(layer: &Layer) -> Result<Self> {
        let matches = command()
            .try_get_matches_from(to_arguments(layer)?)
            .map_err(|error| anyhow!(text::one_line(&error)))?;
        Ok(Self::from_arg_matches(&matches)?)
    }

    /// Without the settings that this experiment has no use for.
    pub fn to_layer(&self) -> Layer {
        let (mut layer, foreign) = (to_layer(self), self.experiment.foreign_keys());
        layer.retain(|key, _| foreign.iter().all(|(foreign, _)| foreign != key));
        layer
    }

    /// Only the settings that were typed on the command line.
    pub fn typed(&self, matches: &ArgMatches) -> Layer {
        let mut layer = to_layer(self);
        layer.retain(|key, _| matches.value_source(key) == Some(ValueSource::CommandLine));
        layer
    }

    /// The fewest settings that give this config.
    pub fn to_shortest_layer(&self) -> Layer {
        let whole = self.to_layer();
        let mut needed = whole.clone();
        for key in whole.keys() {
            let mut without = needed.clone();
            without.shift_remove(key);
            if Self::from_layer(&without).is_ok_and(|config| config.to_layer() == whole) {
                needed = without;
            }
        }
        needed
    }

    /// The fewest flags that give this config, quoted for a shell.
    pub fn to_flags(&self) -> String {
        let needed = self.to_shortest_layer();
        let words = needed.iter().map(|(key, value)| match plain(value) {
            dashed if dashed.starts_with('-') => {
                format!("{}={}", flag(key), text::shell_word(&dashed))
            }
            value => format!("{} {}", flag(key), text::shell_word(&value)),
        });
        words.collect::<Vec<_>>().join(" ")
    }
}

/// As a program is given them, with no shell between.
pub fn to_arguments(layer: &Layer) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    for (key, value) in layer {
        match value {
            Value::Null => {}
            Value::Array(_) | Value::Object(_) => bail!("{key} must be a single value"),
            value => flags.push(format!("{}={}", flag(key), plain(value))),
        }
    }
    Ok(flags)
}

/// The built-in config of that name, or else the file.
pub fn read_layer(name: &Path) -> Result<Layer> {
    let json = match BUILT_IN.iter().find(|(built_in, _)| name == Path::new(built_in)) {
        Some((_, json)) => json.to_string(),
        None => text::read(name, LIMIT_MB).map_err(|error| {
            let names = BUILT_IN.map(|(name, _)| name).join(", ");
            anyhow!(
                "cannot read the config {}: {error}; name a JSON file or one of {names}",
                name.display()
            )
        })?,
    };
    parse_layer(&json).with_context(|| format!("in the config {}", name.display()))
}

pub(super) fn parse_layer(json: &str) -> Result<Layer> {
    let entries: Entries = serde_json::from_str(json).map_err(|error| {
        anyhow!(r#"{error}; write one JSON object, such as {{"env": "Breakout", "steps": "2M"}}"#)
    })?;
    to_checked_layer(entries)
}

/// Under each key's own name, whichever of its flag's names was written.
pub fn to_checked_layer(entries: Entries) -> Result<Layer> {
    let (command, mut layer) = (command(), Layer::new());
    for (name, value) in entries.0.into_iter().filter(|(name, _)| !REMARKS.contains(&name.as_str()))
    {
        let Some(arg) = command.get_arguments().find(|arg| is_named(arg, &name)) else {
            let keys = command.get_arguments().map(|arg| arg.get_id().to_string());
            bail!(
                "unknown key {name:?}; {}",
                text::suggest(&name, keys, "keys are the flags of `paac train --help`")
            );
        };
        let key = arg.get_id();
        ensure!(layer.insert(key.to_string(), value).is_none(), "{key} is set twice; keep one");
    }
    Config::parse(&layer)?;
    Ok(layer)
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
        write!(f, "{} {}, not {}", flag(&self.key), plain(&self.from), plain(&self.to))
    }
}

pub fn differences<T: Serialize>(from: &T, to: &T) -> Vec<Difference> {
    let from = to_layer(from);
    let pair = |(key, to)| Difference { from: from.get(&key).cloned().into(), key, to };
    to_layer(to).into_iter().map(pair).filter(|pair| pair.from != pair.to).collect()
}

fn command() -> Command {
    Config::augment_args(Command::new("paac").no_binary_name(true).disable_help_flag(true))
}

fn is_named(arg: &Arg, name: &str) -> bool {
    let mut names = arg.get_long().into_iter().chain(arg.get_all_aliases().unwrap_or_default());
    names.any(|known| flag(known) == flag(name))
}

fn flag(key: &str) -> String {
    format!("--{}", key.replace('_', "-"))
}

pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "unset".into(),
        other => other.to_string(),
    }
}

pub fn to_layer(settings: &impl Serialize) -> Layer {
    match serde_json::to_value(settings) {
        Ok(Value::Object(layer)) => layer,
        _ => unreachable!("settings are structs of numbers and UTF-8 text"),
    }
}

/// A JSON object with any repeated key kept, where a map would silently drop one.
#[derive(Default, Deserialize)]
pub struct Entries(#[serde(with = "tuple_vec_map")] pub Vec<(String, Value)>);
