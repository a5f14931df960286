//! Published scores to compare runs with. `agents.csv` has each agent's protocol and source, and
//! `scores.csv` its scores, in the same order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use paac_atari::Game;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::aggregates::{Aggregates, ByGame};
use super::{short_number, some_of};
use crate::config::{self, SettingsMap, parse};
use crate::text;

/// Runs end on a whole update, so budgets that differ by this share are the same.
const SAME_STEPS: f64 = 0.01;
/// This mark follows the name of an agent whose protocol or budget differs from the runs'.
pub const MARK: &str = "†";

#[derive(Clone, Deserialize, Serialize)]
pub struct PublishedAgent {
    pub agent: String,
    pub steps: u64,
    pub sticky_probability: f64,
    pub full_action_space: bool,
    pub source: String,
    /// Maps a game's title to the agent's score.
    #[serde(skip)]
    scores: BTreeMap<String, f64>,
}

/// What a published score should have in common with that of a run.
pub struct Conditions<'a> {
    pub game: &'a str,
    pub steps: u64,
    pub protocol: SettingsMap,
}

/// A published agent on the games of some runs.
#[derive(Serialize)]
pub struct Published {
    pub name: String,
    #[serde(flatten)]
    pub agent: PublishedAgent,
    /// The ways in which the agent's protocol or budget differs from the runs', in words.
    pub differences: Vec<String>,
    pub games: Vec<PublishedScore>,
    pub human_normalized: Option<Aggregates>,
    /// The runs' games that have a human score, but no score of this agent.
    pub missing_games: Vec<String>,
}

#[derive(Serialize)]
pub struct PublishedScore {
    pub game: String,
    pub score: f64,
    pub human_normalized_score: f64,
}

static AGENTS: LazyLock<Vec<PublishedAgent>> =
    LazyLock::new(|| read_agents().expect("valid tables"));

fn read_agents() -> Result<Vec<PublishedAgent>> {
    let mut agents = csv::Reader::from_reader(include_str!("agents.csv").as_bytes());
    let mut scores = csv::Reader::from_reader(include_str!("scores.csv").as_bytes());
    let games = scores.headers()?.iter().skip(2).map(|name| Ok(Game::named(name)?.title()));
    let games = games.collect::<Result<Vec<_>>>()?;
    let with_scores =
        |(agent, row): (csv::Result<PublishedAgent>, csv::Result<csv::StringRecord>)| {
            let (mut agent, row) = (agent?, row?);
            assert_eq!([&row[0], &row[1]], [&agent.agent, &agent.steps.to_string()]);
            for (game, score) in games.iter().zip(row.iter().skip(2)).filter(|it| !it.1.is_empty())
            {
                agent.scores.insert(game.clone(), score.parse()?);
            }
            Ok(agent)
        };
    agents.deserialize().zip(scores.records()).map(with_scores).collect()
}

impl Published {
    /// Every agent at each of its budgets, on all its games.
    pub fn all() -> Vec<Self> {
        let whole = |agent: &PublishedAgent| {
            let games = agent.scores.keys().map(String::as_str).collect();
            Self::on(format!("{}@{}", agent.agent, short_number(agent.steps as f64)), agent, &games)
        };
        AGENTS.iter().map(whole).collect()
    }

    /// Looks an agent up, to compare it with `runs`. `name` may end in a budget, as in
    /// `rainbow_dopamine@50M`. Otherwise the budget nearest to the runs' is taken.
    pub fn beside(name: &str, runs: &[Conditions]) -> Result<Self> {
        const REMEDY: &str = "`paac report --published` lists them";
        let typed = name.trim().to_lowercase().replace('-', "_");
        let (agent, budget) =
            typed.split_once('@').map_or((&*typed, None), |it| (it.0, Some(it.1)));
        let longest = runs.iter().map(|run| run.steps).max().unwrap_or(0);
        let fitting = AGENTS.iter().filter(|known| {
            known.agent == agent
                && budget.is_none_or(|it| parse::whole_number(it) == Some(known.steps))
        });
        let agent =
            fitting.min_by_key(|known| known.steps.abs_diff(longest)).with_context(|| {
                let remedy =
                    text::suggest(&typed, Self::all().into_iter().map(|it| it.name), REMEDY);
                format!("there is no published agent {name:?}; {remedy}")
            })?;
        let games = runs.iter().map(|run| run.game).collect();
        let published = Self::on(name.trim().into(), agent, &games);
        anyhow::ensure!(
            !published.games.is_empty(),
            "{name} has no published score on {}; compare with another agent",
            some_of(games)
        );
        Ok(Self { differences: agent.differences_from(runs), ..published })
    }

    fn on(name: String, agent: &PublishedAgent, games: &BTreeSet<&str>) -> Self {
        let normalized = |game: &str, score| Game::named(game).ok()?.human_normalized(score);
        let scored = |&game: &&str| {
            let score = *agent.scores.get(game)?;
            Some(PublishedScore {
                game: game.into(),
                score,
                human_normalized_score: normalized(game, score)?,
            })
        };
        let is_missing = |game: &&&str| normalized(game, 0.0).is_some() && scored(game).is_none();
        let mut published = Self {
            name,
            agent: agent.clone(),
            differences: Vec::new(),
            games: games.iter().filter_map(scored).collect(),
            human_normalized: None,
            missing_games: games.iter().filter(is_missing).map(|&game| game.into()).collect(),
        };
        published.human_normalized = Aggregates::of(&published.normalized_scores());
        published
    }

    pub fn normalized_scores(&self) -> ByGame<'_> {
        self.games.iter().map(|it| (it.game.as_str(), vec![it.human_normalized_score])).collect()
    }

    pub fn score_on(&self, game: &str) -> Option<&PublishedScore> {
        self.games.iter().find(|it| it.game == game)
    }

    /// Gives the agent's name, with [`MARK`] if it is no fair match for the runs.
    pub fn title(&self) -> String {
        format!("{}{}", self.name, if self.differences.is_empty() { "" } else { MARK })
    }

    /// Gives sentences that say where the agent cannot be compared with the runs.
    pub fn caveats(&self) -> Vec<String> {
        let Self { name, differences, .. } = self;
        let differs = (!differences.is_empty())
            .then(|| format!("{MARK} {name} differs from the runs in {}.", differences.join("; ")));
        differs.into_iter().chain(self.lack()).collect()
    }

    /// Gives a sentence on the runs' games that it lacks, if there are any.
    pub fn lack(&self) -> Option<String> {
        let (name, missing) = (&self.name, some_of(self.missing_games.iter().map(String::as_str)));
        (!missing.is_empty()).then(|| {
            format!("{name} has no score on {missing}, so its aggregates cover fewer games.")
        })
    }
}

impl PublishedAgent {
    fn differences_from(&self, runs: &[Conditions]) -> Vec<String> {
        let runs = Vec::from_iter(runs.iter().filter(|run| self.scores.contains_key(run.game)));
        let mut differences = Vec::from_iter(self.difference_in_steps(&runs));
        for (what, key, ours) in [
            ("sticky actions", "sticky_probability", json!(self.sticky_probability)),
            ("the full action set", "full_action_space", json!(self.full_action_space)),
            ("frames a step", "frame_skip", json!(4)),
            ("the frame limit", "frame_limit", json!(108_000)),
            ("the mode", "mode", Value::Null),
            ("the difficulty", "difficulty", Value::Null),
        ] {
            let theirs =
                runs.iter().filter_map(|run| run.protocol.get(key)).filter(|it| **it != ours);
            let theirs = BTreeSet::from_iter(theirs.map(config::plain));
            if !theirs.is_empty() {
                let theirs = some_of(theirs.iter().map(String::as_str));
                differences.push(format!("{what}: {} against {theirs}", config::plain(&ours)));
            }
        }
        differences
    }

    /// Runs with a budget in time all differ in their steps, so this gives the range of those.
    fn difference_in_steps(&self, runs: &[&Conditions]) -> Option<String> {
        let (ours, steps) = (self.steps as f64, runs.iter().map(|run| run.steps));
        let ends = [steps.clone().min()?, steps.max()?].map(|it| it as f64);
        let two_digits = |steps: f64| short_number(format!("{steps:.1e}").parse().unwrap_or(steps));
        let mut range = ends.map(two_digits).to_vec();
        range.dedup();
        let differs = ends.iter().any(|steps| (steps / ours - 1.0).abs() > SAME_STEPS);
        differs.then(|| format!("steps: {} against {}", short_number(ours), range.join(" to ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_in_steps_is_given_as_the_range_of_the_runs() {
        let ppo = AGENTS.iter().find(|it| it.agent == "ppo_cleanrl").unwrap();
        let differences = |steps: &[u64]| {
            let run = |&steps| Conditions { game: "Pong", steps, protocol: SettingsMap::new() };
            ppo.differences_from(&Vec::from_iter(steps.iter().map(run)))
        };
        assert!(differences(&[10_000_384, 9_990_000]).is_empty());
        assert_eq!(differences(&[2_000_000, 2_000_384]), ["steps: 10M against 2M"]);
        let timed = [12_510_720, 3_598_848, 10_000_384];
        assert_eq!(differences(&timed), ["steps: 10M against 3.6M to 13M"]);
    }
}
