//! A factorial sweep, which runs a [`design`] of its switches on each game and seed.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use paac_env::EnvId;

use super::design::{self, MOST_SWITCHES};
use super::file::add_settings;
use crate::config::{self, Entries, Given};
use crate::text;

pub(super) struct Factorial {
    pub switches: Vec<Switch>,
    /// The combination of levels that each of the sweep's settings stands for.
    pub combinations: Vec<Combination>,
}

pub(super) struct Switch {
    pub name: String,
    levels: [Entries; 2],
}

pub(super) struct Combination {
    /// Whether each switch has its second level.
    pub levels: Vec<bool>,
    /// The games and seeds whose designs have it.
    pub blocks: Vec<Block>,
}

#[derive(PartialEq)]
pub(super) struct Block {
    pub env: EnvId,
    pub seed: u64,
}

impl Switch {
    /// Reads the key `switches` of a sweep's file, which lies in `folder`.
    pub fn read_all(written: Vec<(String, Vec<Entries>)>, folder: &Path) -> Result<Vec<Self>> {
        let count = written.len();
        ensure!(
            count <= MOST_SWITCHES,
            "it has {count} switches; try up to {MOST_SWITCHES} at once"
        );
        let (mut switches, mut setters) = (Vec::<Self>::new(), HashMap::new());
        for (name, levels) in written {
            let name = text::printable(&name);
            ensure!(
                switches.iter().all(|it| it.name != name),
                "{name} comes twice; list each once"
            );
            let Ok(levels) = <[Entries; 2]>::try_from(levels) else {
                bail!(r#"the switch {name} needs two levels, such as [{{}}, {{"lr": 0.001}}]"#);
            };
            for level in &levels {
                let given = add_settings(Given::default(), level.clone(), folder);
                let values = given.and_then(|it| it.merged());
                let values = values.with_context(|| format!("in the switch {name}"))?;
                for key in config::all_keys().filter(|key| values.contains_key(*key)) {
                    let first = setters.entry(key).or_insert_with(|| name.clone());
                    ensure!(
                        *first == name,
                        "the switches {first} and {name} both set {key}; leave it to one of them"
                    );
                }
            }
            switches.push(Self { name, levels });
        }
        Ok(switches)
    }
}

impl Factorial {
    /// The combinations come seed by seed, so that an added seed renumbers no run.
    pub fn new(switches: Vec<Switch>, games: &[EnvId], seeds: &[u64]) -> Self {
        let (mut combinations, mut places) = (Vec::new(), HashMap::new());
        for (&seed, &env) in seeds.iter().flat_map(|seed| games.iter().map(move |it| (seed, it))) {
            for levels in design::levels(switches.len(), env, seed) {
                let place = *places.entry(levels.clone()).or_insert_with(|| {
                    combinations.push(Combination { levels, blocks: Vec::new() });
                    combinations.len() - 1
                });
                combinations[place].blocks.push(Block { env, seed });
            }
        }
        Self { switches, combinations }
    }

    /// The settings of all the combination's levels.
    pub fn entries(&self, combination: &Combination) -> Entries {
        let chosen = self.switches.iter().zip(&combination.levels);
        Entries(chosen.flat_map(|(it, &level)| it.levels[usize::from(level)].0.clone()).collect())
    }
}

impl Combination {
    /// A digit for each switch: 0 for its first level, and 1 for its second.
    pub fn label(&self) -> String {
        self.levels.iter().map(|&is_second| if is_second { '1' } else { '0' }).collect()
    }
}
