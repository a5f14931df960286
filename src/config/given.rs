//! The settings that a user gave, kept apart from the defaults.
//!
//! A [`Given`] is a list of layers, which merge by one rule for commands and sweeps: each is over
//! those of a lower [`Rank`], and over the earlier ones of its own.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::json::{self, Entries};
use super::{Config, NAMES_OF_PAAC, SettingsMap, flags, other_names, parse, recipes};
use crate::text;

const LIMIT_MB: u64 = 1;
/// Merged settings have this key if they hold a built-in recipe for their algorithm.
pub(super) const HAS_RECIPE: &str = "has_recipe";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Given {
    layers: Vec<Layer>,
    /// The names under which settings were written, which may be another tool's.
    names: Vec<String>,
    /// The name that the algorithm was given, if that is one of PAAC's others.
    pub name_of_paac: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Layer {
    rank: Rank,
    source: Source,
    /// The layer's settings, normalised.
    values: SettingsMap,
    /// Whether a config was added later, as a setting's is after a sweep's `common`.
    precedes_config: bool,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
enum Rank {
    Config,
    /// The protocol that a config file names, with that file's changes to it.
    ProtocolOfConfig,
    /// Flags or a sweep's own keys, with any protocol among them.
    Typed,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Source {
    Recipe(String),
    /// The stored settings of a sweep's run that has begun, for the others of its setting.
    BegunRun,
    /// A later layer may leave some settings of a config file without a use.
    File,
    Protocol,
    /// A flag or a sweep's own key that has no use is an error.
    Typed,
}

impl Given {
    /// Adds the built-in recipe of that name, or else the file.
    pub fn add_config(&mut self, name: &Path) -> Result<()> {
        self.layers.iter_mut().for_each(|layer| layer.precedes_config = true);
        let (names, shown) = (recipes::names(""), name.display());
        let (source, entries) = match names.iter().find(|known| name == Path::new(known)) {
            Some(name) => {
                (Source::Recipe(name.to_string()), recipes::read(name).map(Entries::from))
            }
            None => {
                let text = text::read(&parse::expand_home(name), LIMIT_MB).map_err(|error| {
                    let names = names.join(", ");
                    anyhow!("cannot read the config {shown}: {error}; name a JSON file or one of {names}")
                })?;
                (Source::File, json::parse_entries(&text))
            }
        };
        let checked = entries.and_then(|entries| self.check(entries, Rank::ProtocolOfConfig));
        checked
            .map(|Checked { protocol, mut values }| {
                self.push(Rank::Config, source, values.clone());
                values.retain(|key, _| protocol.contains_key(key));
                self.push(Rank::ProtocolOfConfig, Source::File, values);
            })
            .with_context(|| format!("in the config {shown}"))
    }

    /// Adds flags, or a sweep's own keys, and gives them under their usual names.
    pub fn add_typed(&mut self, entries: Entries) -> Result<SettingsMap> {
        let values = self.check(entries, Rank::Typed)?.values;
        self.add_checked(values.clone());
        Ok(values)
    }

    /// Adds normalised `values` as if they had been typed.
    pub fn add_checked(&mut self, values: SettingsMap) {
        self.push(Rank::Typed, Source::Typed, values);
    }

    fn push(&mut self, rank: Rank, source: Source, values: SettingsMap) {
        let place = self.layers.partition_point(|layer| layer.rank <= rank);
        self.layers.insert(place, Layer { rank, source, values, precedes_config: false });
    }

    /// Checks written settings, and adds any protocol that they name at `rank`.
    fn check(&mut self, Entries(mut entries): Entries, rank: Rank) -> Result<Checked> {
        let (word, mut protocol) = (|it: &_| json::plain(it).to_lowercase(), SettingsMap::new());
        for (_, name) in
            entries.extract_if(.., |it| it.0 == "protocol").filter(|it| !it.1.is_null())
        {
            let (name, names) = (word(&name), recipes::names("protocols/"));
            ensure!(
                names.contains(&&*name),
                "there is no protocol {name:?}; use {}",
                names.join(" or ")
            );
            protocol = json::to_checked_map(recipes::read(&format!("protocols/{name}"))?.into())?;
            self.push(rank, Source::Protocol, protocol.clone());
        }
        if let Some((_, name)) = entries.iter().find(|(key, _)| key == "algo") {
            self.name_of_paac = Some(word(name)).filter(|it| NAMES_OF_PAAC.contains(&&**it));
        }
        self.names.extend(entries.iter().map(|(name, _)| name.replace('-', "_")));
        Ok(Checked { protocol, values: json::to_checked_map(Entries(entries))? })
    }

    /// Takes `keys` out of the config files so far.
    pub fn ignore_in_files(&mut self, keys: &[&str]) {
        for layer in self.layers.iter_mut().filter(|layer| layer.source == Source::File) {
            layer.values.retain(|key, _| !keys.contains(&key.as_str()));
        }
    }

    /// The keys that win over the last config, although they were added before it.
    pub(super) fn keys_over_last_config(&self) -> impl Iterator<Item = &String> {
        let earlier = self.layers.iter().filter(|it| it.precedes_config && it.rank > Rank::Config);
        earlier.flat_map(|layer| layer.values.keys())
    }

    pub(super) fn last_config_has(&self, key: &str, value: &serde_json::Value) -> bool {
        let mut own = self.layers.iter().filter(|it| !it.precedes_config && it.rank < Rank::Typed);
        own.any(|layer| layer.values.get(key) == Some(value))
    }

    /// Lets the last config win in `keys` over all that was added before it.
    pub fn yield_to_last_config(&mut self, keys: &[String]) {
        for layer in self.layers.iter_mut().filter(|layer| layer.precedes_config) {
            layer.values.retain(|key, _| !keys.contains(key));
        }
    }

    /// Puts a begun run's stored `values` in the place of the recipe and the defaults.
    pub fn inherit(&mut self, values: SettingsMap) {
        let layer =
            Layer { rank: Rank::Config, source: Source::BegunRun, values, precedes_config: false };
        self.layers.insert(self.above_recipe(), layer);
    }

    /// The place of the first layer above every recipe.
    fn above_recipe(&self) -> usize {
        self.layers.iter().rposition(|layer| layer.recipe().is_some()).map_or(0, |last| last + 1)
    }

    /// The name of the built-in recipe, which is empty if there is none.
    pub(super) fn recipe(&self) -> &str {
        self.layers.iter().rev().find_map(Layer::recipe).unwrap_or_default()
    }

    /// The keys that were written over the recipe and the defaults.
    pub(super) fn typed_keys(&self) -> Vec<String> {
        let layers =
            self.layers[self.above_recipe()..].iter().filter(|it| it.source != Source::BegunRun);
        let values = SettingsMap::from_iter(layers.flat_map(|layer| layer.values.clone()));
        values.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, _)| key).collect()
    }

    /// These settings as a run with the `stored` ones takes them. If it began with this recipe and
    /// with `typed` keys, the recipe stands for the stored values of all other keys.
    pub(super) fn for_stored_run(&self, stored: &SettingsMap, typed: Option<&Vec<String>>) -> Self {
        let mut given = self.clone();
        given.layers.retain(|layer| layer.source != Source::BegunRun);
        for Layer { values, .. } in given.layers.iter_mut().filter(|it| it.recipe().is_some()) {
            let Some(typed) = typed else { break };
            values.entry("algo").or_insert(serde_json::Value::Null);
            values.retain(|key, value| {
                typed.contains(key) || stored.get(key).map(|it| value.clone_from(it)).is_some()
            });
        }
        given
    }

    /// All layers as one map of normalised values.
    pub fn merged(&self) -> Result<SettingsMap> {
        let (mut all, mut layer_of) = (SettingsMap::new(), HashMap::new());
        for (index, Layer { values, .. }) in self.layers.iter().enumerate() {
            overlay(&mut all, values);
            layer_of.extend(values.keys().map(|key| (key.as_str(), index)));
        }
        let algo = flags::algo_of(&all)?;
        // An empty recipe is another name for the defaults.
        let mut recipes =
            self.layers.iter().filter(|it| it.recipe().is_some() && !it.values.is_empty());
        if recipes.any(|recipe| flags::algo_of(&recipe.values).is_ok_and(|it| it == algo)) {
            all.insert(HAS_RECIPE.into(), true.into());
        }
        // Where no later layer chose, a config's own stray key is refused and not left out.
        let experiment = Config::with_defaults(&all)?.experiment;
        for (key, index) in &layer_of {
            let (excluders, source) = (experiment.excluders(key), &self.layers[*index].source);
            if *source == Source::Protocol && excluders.contains(&"env") {
                bail!("a protocol is for Atari games; leave it out for {}", experiment.env);
            }
            let is_typed = |it: &Layer| it.source == Source::Typed && it.values.contains_key(*key);
            let overrules =
                |by: &&str| *source == Source::Protocol || layer_of.get(by) > Some(index);
            if excluders.iter().any(overrules) && !self.layers.iter().any(is_typed) {
                all.shift_remove(*key);
            }
        }
        Ok(all)
    }

    /// Refuses another tool's name for a setting where it would mean something else in `config`.
    pub fn check_names(&self, config: &Config) -> Result<()> {
        self.names.iter().try_for_each(|name| other_names::check(name, &config.experiment))
    }

    /// The keys of its configs that `config` has no use for.
    pub fn left_out(&self, config: &Config) -> Vec<String> {
        let configs = self.layers.iter().filter(|layer| layer.source != Source::Typed);
        let keys = configs.flat_map(|layer| layer.values.keys());
        keys.filter(|key| !config.experiment.uses(key)).cloned().collect()
    }
}

/// Written settings under their usual names, and the settings of the protocol that stood among them.
struct Checked {
    protocol: SettingsMap,
    values: SettingsMap,
}

impl Layer {
    fn recipe(&self) -> Option<&str> {
        if let Source::Recipe(name) = &self.source { Some(name) } else { None }
    }
}

/// `top` over `base`, without the settings of `base` that those of `top` exclude. Both are normalised.
pub(super) fn overridden(mut base: SettingsMap, top: &SettingsMap) -> Result<SettingsMap> {
    overlay(&mut base, top);
    let experiment = Config::deserialize(&base)?.experiment;
    base.retain(|key, _| top.contains_key(key) || experiment.uses(key));
    Ok(base)
}

/// Puts `top` over `base`, whose values go where they yield to one of `top`.
fn overlay(base: &mut SettingsMap, top: &SettingsMap) {
    base.retain(|key, value| {
        let mut rules = flags::find(key).into_iter().flat_map(|arg| &flags::facts(arg).yields_to);
        !rules.any(|rule| {
            top.get(rule.other).is_some_and(|it| !it.is_null() && (rule.holds)(value, it))
        })
    });
    base.extend(top.clone());
}
