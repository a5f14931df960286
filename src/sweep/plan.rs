//! The runs that a sweep asks for.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use paac_env::{EnvId, Shape};
use serde_json::json;

use super::factorial::{Block, Factorial};
use super::measure::Measure;
use super::search::Halving;
use super::{begun::Begun, budget};
use crate::config::{self, Config, Given, smoke_test};
use crate::run_folder::{CHECKPOINT, RunFolder};

pub struct Sweep {
    pub name: String,
    /// The episodes of each run's closing evaluation.
    pub episodes: u64,
    pub(super) games: Vec<EnvId>,
    pub(super) seeds: Vec<u64>,
    pub(super) settings: Vec<Setting>,
    /// The rounds of a search, which a plain sweep lacks.
    pub(super) halving: Option<Halving>,
    pub(super) factorial: Option<Factorial>,
    pub(super) measure: Measure,
}

/// One of the file's `settings`, a search's candidate, or a combination of the switches' levels.
pub(super) struct Setting {
    pub label: Option<String>,
    pub given: Given,
    /// What the search or the design chose for it, as flags that each follow a space.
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

impl Sweep {
    pub fn first_round(&self) -> Result<Round> {
        self.round(1, &Vec::from_iter(0..self.settings.len()))
    }

    /// The runs of some of the settings.
    pub(super) fn round(&self, number: usize, settings: &[usize]) -> Result<Round> {
        let pairs = self.games.iter().flat_map(|&env| settings.iter().map(move |&it| (env, it)));
        let pairs = pairs.filter(|&(env, setting)| {
            self.blocks_of(setting).is_none_or(|all| all.iter().any(|block| block.env == env))
        });
        let drafts = pairs.map(|(env, setting)| self.draft(env, setting, number));
        let mut unseeded = drafts.collect::<Result<Vec<_>>>()?;
        let begun = self.begun_runs(&unseeded, number);
        for run in &mut unseeded {
            let place = format!("in {}{}", run.name, self.settings[run.setting].drawn);
            self.resolve(run, begun.get(&run.group()), number).context(place)?;
        }
        let (mut runs, mut names) = (Vec::new(), HashSet::new());
        for &seed in &self.seeds {
            let is_played = |run: &&PlannedRun| {
                let block = Block { env: run.config.experiment.env, seed };
                self.blocks_of(run.setting).is_none_or(|all| all.contains(&block))
            };
            for mut run in unseeded.iter().filter(is_played).cloned() {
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

    /// The games and seeds of a setting, unless it has them all.
    fn blocks_of(&self, setting: usize) -> Option<&[Block]> {
        Some(&self.factorial.as_ref()?.combinations[setting].blocks)
    }

    /// Whether today's defaults and recipes give a run of the first round its learning settings.
    pub(super) fn would_begin_alike(&self, run: &PlannedRun) -> bool {
        let ours = &run.config.experiment;
        self.draft(ours.env, run.setting, 1).is_ok_and(|mut new| {
            self.resolve(&mut new, None, 1).is_ok()
                && new.config.experiment.changes_from(ours).iter().all(|it| it.key == "seed")
        })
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
