//! The settings as flags: what each accepts, and its neutral value.
//!
//! Only what a user writes goes through a flag's parser. It comes out as a plain JSON value, and
//! serde builds the settings from those, so narrowing a flag cannot shut out a stored run.

use std::sync::{LazyLock, OnceLock};

use anyhow::{Result, anyhow};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, ValueEnum};
use serde::Deserialize;
use serde_json::Value;

use super::{Machine, RunSettings, SettingsMap, Shared, to_arguments, to_map};
use crate::algo::Algo;
use crate::settings::Facts;
use crate::text;

/// The flags that one algorithm takes, with those that all share.
struct AlgorithmFlags {
    command: Command,
    neutral_values: OnceLock<SettingsMap>,
}

static FLAGS: LazyLock<Vec<AlgorithmFlags>> = LazyLock::new(|| {
    let of = |algo: &Algo| {
        let bare = Command::new("paac").no_binary_name(true).disable_help_flag(true);
        let learning = (algo.settings_type().add_flags)(Shared::augment_args(bare));
        let command = Machine::augment_args(RunSettings::augment_args(learning));
        AlgorithmFlags { command, neutral_values: OnceLock::new() }
    };
    Algo::value_variants().iter().map(of).collect()
});

/// Every flag once, as the first algorithm that has it declares it.
static ALL: LazyLock<Vec<&'static Arg>> = LazyLock::new(|| {
    let mut seen = std::collections::HashSet::new();
    let every = FLAGS.iter().flat_map(|flags| flags.command.get_arguments());
    every.filter(|arg| seen.insert(arg.get_id())).collect()
});

pub fn all() -> impl Iterator<Item = &'static Arg> {
    ALL.iter().copied()
}

pub fn all_keys() -> impl Iterator<Item = &'static str> {
    all().map(|arg| arg.get_id().as_str())
}

/// The flag as `algo` declares it, if it has one.
pub fn of(algo: Algo, key: &str) -> Option<&'static Arg> {
    FLAGS[algo as usize].command.get_arguments().find(|arg| arg.get_id() == key)
}

/// The flag as the first algorithm that has it declares it.
pub fn find(key: &str) -> Option<&'static Arg> {
    all().find(|arg| arg.get_id() == key)
}

pub fn facts(arg: &'static Arg) -> &'static Facts {
    static NONE: LazyLock<Facts> = LazyLock::new(Facts::default);
    arg.get().unwrap_or(&NONE)
}

/// Every setting that `algo` takes, with its neutral value.
pub fn neutral_values(algo: Algo) -> &'static SettingsMap {
    let parse = || parse(algo, &SettingsMap::new()).expect("valid neutral values");
    FLAGS[algo as usize].neutral_values.get_or_init(parse)
}

/// The value that unsets the setting, if it is optional.
pub fn unset_word(key: &str) -> Option<&'static str> {
    let optional = find(key).filter(|arg| arg.get_default_values().is_empty());
    optional.map(|arg| facts(arg).unset_by.unwrap_or("auto"))
}

pub fn is_unset(key: &str, value: &Value) -> bool {
    value
        .as_str()
        .is_some_and(|text| unset_word(key).is_some_and(|it| text.eq_ignore_ascii_case(it)))
}

/// Checks each written value against its flag, and gives it as it is stored: `"2M"` as 2000000.
pub fn normalize(written: &SettingsMap) -> Result<SettingsMap> {
    let (mut left, mut values) = (written.clone(), written.clone());
    left.retain(|key, value| !value.is_null() && !is_unset(key, value));
    let named: SettingsMap =
        left.get("algo").map(|it| ("algo".into(), it.clone())).into_iter().collect();
    let chosen = if named.is_empty() { Algo::Paac } else { algo_of(&parse(Algo::Paac, &named)?)? };
    for &algo in [chosen].iter().chain(Algo::value_variants()) {
        let (own, others): (SettingsMap, SettingsMap) =
            left.into_iter().partition(|(key, _)| of(algo, key).is_some());
        if !own.is_empty() {
            values.extend(parse(algo, &own)?.into_iter().filter(|(key, _)| own.contains_key(key)));
        }
        left = others;
    }
    Ok(values)
}

/// The algorithm that normalised or stored `values` name.
pub fn algo_of(values: &SettingsMap) -> Result<Algo> {
    let named = values.get("algo").filter(|name| !name.is_null());
    Ok(named.map(Algo::deserialize).transpose()?.unwrap_or(Algo::Paac))
}

fn parse(algo: Algo, written: &SettingsMap) -> Result<SettingsMap> {
    let matches = FLAGS[algo as usize].command.clone().try_get_matches_from(to_arguments(written)?);
    let matches: ArgMatches = matches.map_err(|error| anyhow!(text::one_line(&error)))?;
    let mut values = to_map(&Shared::from_arg_matches(&matches)?);
    values.extend((algo.settings_type().values_of_flags)(&matches)?);
    values.extend(to_map(&RunSettings::from_arg_matches(&matches)?));
    values.extend(to_map(&Machine::from_arg_matches(&matches)?));
    Ok(values)
}
