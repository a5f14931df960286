//! The settings that a user gave, kept apart from the defaults.
//!
//! A [`Given`] is a list of sources, which merge by one rule for commands and sweeps: each is over
//! those of a lower [`Rank`], and over the earlier ones of its own. A built-in config stays a name
//! until it is used, since a run goes on with the built-in configs that it started with.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::json::{self, Entries};
use super::{Config, RunSettings, SettingsMap, other_names, parse};
use crate::text;

const BUILT_IN: [(&str, &str); 8] = [
    ("fast", include_str!("../../configs/fast.json")),
    ("gpu", include_str!("../../configs/gpu.json")),
    ("paper", include_str!("../../configs/paper.json")),
    ("paac-pytorch", include_str!("../../configs/paac-pytorch.json")),
    ("cleanrl-ppo", include_str!("../../configs/cleanrl-ppo.json")),
    ("sb3-ppo", include_str!("../../configs/sb3-ppo.json")),
    ("sb3-a2c", include_str!("../../configs/sb3-a2c.json")),
    ("sb3-dqn", include_str!("../../configs/sb3-dqn.json")),
];
/// The key `protocol` adds one of these as a built-in config, under the keys that stand beside it.
const PROTOCOLS: [(&str, &str); 1] =
    [("machado", include_str!("../../configs/protocols/machado.json"))];
const LIMIT_MB: u64 = 1;

/// The built-in configs of one release, by name.
pub type BuiltIn = BTreeMap<String, SettingsMap>;

#[derive(Clone, Default)]
pub struct Given {
    sources: Vec<(Rank, SettingsSource)>,
    ignores_ranks: bool,
    /// The names under which settings were written, which may be another tool's.
    names: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Config,
    /// The protocol that a config file names, with that file's changes to it.
    ProtocolOfConfig,
    /// Flags or a sweep's own keys, with any protocol among them.
    Typed,
}

#[derive(Clone)]
enum SettingsSource {
    BuiltIn(String),
    /// A config file. A later source may leave some of its settings without a use.
    File(SettingsMap),
    /// Flags, or a sweep's own keys. One that has no use is an error.
    Typed(SettingsMap),
}

/// Written settings under their usual names, and the protocol that stood among them.
struct Checked {
    protocol: Option<String>,
    map: SettingsMap,
}

pub fn built_in_configs() -> BuiltIn {
    let parse = |(name, json): (&str, &str)| {
        let mut map: SettingsMap = serde_json::from_str(json).expect("a valid built-in config");
        map.shift_remove("description");
        (name.to_owned(), map)
    };
    BUILT_IN.into_iter().chain(PROTOCOLS).map(parse).collect()
}

impl Given {
    /// Adds the built-in config of that name, or else the file.
    pub fn add_config(&mut self, name: &Path) -> Result<()> {
        if let Some((name, _)) = BUILT_IN.iter().find(|(known, _)| name == Path::new(known)) {
            self.sources.push((Rank::Config, SettingsSource::BuiltIn(name.to_string())));
            return Ok(());
        }
        let text = text::read(&parse::expand_home(name), LIMIT_MB).map_err(|error| {
            let (name, names) = (name.display(), BUILT_IN.map(|(name, _)| name).join(", "));
            anyhow!("cannot read the config {name}: {error}; name a JSON file or one of {names}")
        })?;
        let checked = json::parse_entries(&text).and_then(|entries| self.check(entries));
        let Checked { protocol, map } =
            checked.with_context(|| format!("in the config {}", name.display()))?;
        self.sources.push((Rank::Config, SettingsSource::File(map.clone())));
        if let Some(protocol) = protocol {
            let keys = &built_in_configs()[&protocol];
            let changes = map.into_iter().filter(|(key, _)| keys.contains_key(key)).collect();
            let sources = [SettingsSource::BuiltIn(protocol), SettingsSource::File(changes)];
            self.sources.extend(sources.map(|source| (Rank::ProtocolOfConfig, source)));
        }
        Ok(())
    }

    /// Adds flags, or a sweep's own keys, and gives them under their usual names.
    pub fn add_typed(&mut self, entries: Entries) -> Result<SettingsMap> {
        let Checked { protocol, map } = self.check(entries)?;
        self.sources.extend(protocol.map(|name| (Rank::Typed, SettingsSource::BuiltIn(name))));
        self.add_checked(map.clone());
        Ok(map)
    }

    pub fn add_checked(&mut self, map: SettingsMap) {
        self.sources.push((Rank::Typed, SettingsSource::Typed(map)));
    }

    fn check(&mut self, Entries(entries): Entries) -> Result<Checked> {
        let (protocols, entries): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|(key, _)| key == "protocol");
        let mut protocol = None;
        for (_, name) in protocols.iter().filter(|(_, name)| !name.is_null()) {
            let (name, names) = (json::plain(name).to_lowercase(), PROTOCOLS.map(|(name, _)| name));
            ensure!(
                names.contains(&&*name),
                "there is no protocol {name:?}; use {}",
                names.join(" or ")
            );
            protocol = Some(name);
        }
        self.names.extend(entries.iter().map(|(name, _)| name.replace('-', "_")));
        Ok(Checked { protocol, map: json::to_checked_map(Entries(entries))? })
    }

    /// Whether a source lies over a later one, by its rank.
    pub fn depends_on_ranks(&self) -> bool {
        !self.sources.is_sorted_by_key(|(rank, _)| *rank)
    }

    /// Puts each source over all earlier ones, for a sweep that a release without ranks began.
    pub fn ignore_ranks(&mut self) {
        self.ignores_ranks = true;
    }

    /// Takes `keys` out of the config files so far.
    pub fn ignore_in_files(&mut self, keys: &[&str]) {
        for (_, source) in &mut self.sources {
            if let SettingsSource::File(map) = source {
                map.retain(|key, _| !keys.contains(&key.as_str()));
            }
        }
    }

    /// All sources as one map, with today's built-in configs.
    pub fn merged(&self) -> Result<SettingsMap> {
        self.merged_with(&BuiltIn::new())
    }

    /// A config that `built_in` lacks is today's.
    pub fn merged_with(&self, built_in: &BuiltIn) -> Result<SettingsMap> {
        let (mut all, mut typed) = (SettingsMap::new(), SettingsMap::new());
        let mut source_of = BTreeMap::new();
        let mut sources = Vec::from_iter(&self.sources);
        if !self.ignores_ranks {
            sources.sort_by_key(|(rank, _)| *rank);
        }
        for (index, (_, source)) in sources.iter().enumerate() {
            let map = match source {
                SettingsSource::BuiltIn(name) => {
                    built_in.get(name).cloned().unwrap_or_else(|| built_in_configs()[name].clone())
                }
                SettingsSource::File(map) => map.clone(),
                SettingsSource::Typed(map) => {
                    typed.extend(map.clone());
                    map.clone()
                }
            };
            remove_contradicted(&mut all, &map);
            source_of.extend(map.keys().map(|key| (key.clone(), index)));
            all.extend(map);
        }
        // Where no later source chose, a config's own stray key is refused and not left out.
        let is_of_protocol = |key: &str| {
            let source = source_of.get(key).map(|&index| &sources[index].1);
            matches!(source, Some(SettingsSource::BuiltIn(name)) if PROTOCOLS.iter().any(|it| it.0 == name))
        };
        let foreign = Config::parse(&all)?.experiment.foreign_keys();
        for (key, chosen_by) in foreign {
            if chosen_by == "env" && is_of_protocol(key) {
                bail!(
                    "a protocol is for Atari games; leave it out for {}",
                    json::plain(&all["env"])
                );
            }
            let is_overruled = source_of.get(chosen_by) > source_of.get(key) || is_of_protocol(key);
            if !typed.contains_key(key) && is_overruled {
                all.shift_remove(key);
            }
        }
        Ok(all)
    }

    /// Refuses another tool's name for a setting where it would mean something else in `config`.
    pub fn check_names(&self, config: &Config) -> Result<()> {
        self.names.iter().try_for_each(|name| other_names::check(name, &config.experiment))
    }

    /// The keys of its config files and built-in configs that `config` has no use for.
    pub fn left_out(&self, config: &Config) -> Vec<String> {
        let keys = |(_, source): &(Rank, SettingsSource)| match source {
            SettingsSource::BuiltIn(name) => built_in_configs()[name].keys().cloned().collect(),
            SettingsSource::File(map) => map.keys().cloned().collect(),
            SettingsSource::Typed(_) => Vec::new(),
        };
        self.sources.iter().flat_map(keys).filter(|key| !config.experiment.uses(key)).collect()
    }
}

/// `top` over `base`, without the settings of `base` that those of `top` exclude. Both are normalised.
pub(super) fn overridden(mut base: SettingsMap, top: &SettingsMap) -> Result<SettingsMap> {
    remove_contradicted(&mut base, top);
    base.extend(top.clone());
    let experiment = Config::deserialize(&base)?.experiment;
    base.retain(|key, _| top.contains_key(key) || experiment.uses(key));
    Ok(base)
}

fn remove_contradicted(base: &mut SettingsMap, top: &SettingsMap) {
    let word = |map: &SettingsMap, key: &str| {
        map.get(key).filter(|value| !value.is_null()).map(|it| json::plain(it).to_lowercase())
    };
    let number = |map: &SettingsMap, key: &str| parse::whole_number(&word(map, key)?);
    let is_cuda = |map: &SettingsMap| word(map, "device").is_some_and(|it| it.starts_with("cuda"));
    let is_native = |map: &SettingsMap| word(map, "backend").is_some_and(|it| it == "native");
    let is_bf16 = |map: &SettingsMap| word(map, "precision").is_some_and(|it| it == "bf16");
    let is_int16 = |map: &SettingsMap| word(map, "precision").is_some_and(|it| it == "int16");
    let is_torch = |map: &SettingsMap| word(map, "backend").is_some_and(|it| it == "torch");
    let cross = |low: &SettingsMap, high: &SettingsMap| {
        let ends = number(low, "min_starting_point").zip(number(high, "max_starting_point"));
        ends.is_some_and(|(least, most)| least > most)
    };
    let contradicted = [
        ("polyak", top.get("target_every").is_some_and(|value| *value != Value::Null)),
        ("backend", is_native(base) && (is_cuda(top) || is_bf16(top))),
        ("backend", is_torch(base) && is_int16(top)),
        ("device", is_cuda(base) && (is_native(top) || is_int16(top))),
        ("precision", is_bf16(base) && is_native(top)),
        ("precision", is_int16(base) && (is_cuda(top) || is_torch(top))),
        ("min_starting_point", cross(base, top)),
        ("max_starting_point", cross(top, base)),
    ];
    for (key, _) in contradicted.iter().filter(|(_, is_contradicted)| *is_contradicted) {
        base.shift_remove(*key);
    }
    for [in_updates, in_steps] in RunSettings::INTERVAL_KEYS {
        for (key, other) in [(in_updates, in_steps), (in_steps, in_updates)] {
            if word(top, other).is_some() {
                base.shift_remove(key);
            }
        }
    }
}
