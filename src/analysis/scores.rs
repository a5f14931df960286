//! Each setting's final scores, game by game and over all games.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::aggregates::{Aggregates, ByGame};
use super::published::{Conditions, Published};
use super::run::FinalScore;
use super::settings::Setting;
use super::statistics::{self, Estimate};
use super::{Comparison, Request, Run, Source, some_of};
use crate::config::SettingsMap;
use crate::eval::protocol;

/// With more settings than this, only the first is compared with the others.
const MOST_COMPARED_IN_PAIRS: usize = 6;

/// The output of `--format json`.
#[derive(Serialize)]
pub struct Report {
    pub score_source: Source,
    pub confidence: f64,
    pub settings: Vec<SettingScores>,
    pub improvements: Vec<Improvement>,
    pub published: Vec<Published>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct SettingScores {
    pub name: String,
    pub values: SettingsMap,
    pub games: Vec<GameScores>,
    /// Absent where no game has a human score.
    pub human_normalized: Option<Aggregates>,
}

#[derive(Serialize)]
pub struct GameScores {
    pub game: String,
    pub score_mean: f64,
    /// The population form.
    pub score_std: f64,
    pub score_sample_std: Option<f64>,
    pub human_normalized_score: Option<f64>,
    /// That under which the scores were played.
    pub protocol: SettingsMap,
    pub runs: Vec<RunScore>,
}

#[derive(Serialize)]
pub struct RunScore {
    pub name: String,
    pub seed: u64,
    pub steps: u64,
    pub score: f64,
    pub human_normalized_score: Option<f64>,
    pub episodes: u64,
    /// Those that the frame limit ended.
    pub games_cut_short: u64,
    pub evaluation_seeds: Vec<u64>,
}

#[derive(Serialize)]
pub struct Improvement {
    pub setting: String,
    pub over: String,
    /// Over the games that both have.
    pub probability: Estimate,
}

impl Report {
    pub fn of(comparison: &Comparison, request: &Request) -> Result<Self> {
        let runs: Vec<_> = comparison.runs().collect();
        let scores = request.scores(&runs)?;
        let (source, mut warnings) =
            (scores.source, [&comparison.warnings[..], &scores.warnings].concat());
        let of_runs: HashMap<_, _> =
            runs.iter().map(|&run| &raw const *run).zip(&scores.of_runs).collect();
        let score = |run: &Run| of_runs[&&raw const *run].clone();
        let scoreless = comparison.runs().filter(|run| score(run).is_none());
        let scoreless = some_of(scoreless.map(|run| run.name.as_str()));
        let (lack, remedy) = match source {
            Source::Training => ("no episode in the log", "train for longer"),
            Source::Evaluation => (
                "no evaluation, under this protocol, of the weights",
                "run `paac eval --save`, or use --score training",
            ),
        };
        let settings = comparison
            .settings
            .iter()
            .map(|it| SettingScores::of(comparison, it, &scores.departures, score));
        let settings: Vec<_> = settings.filter(|setting| !setting.games.is_empty()).collect();
        ensure!(!settings.is_empty(), "there is {lack} of {scoreless}; {remedy}");
        if !scoreless.is_empty() {
            warnings.push(format!("left out, with {lack}: {scoreless}"));
        }
        warnings.extend(uneven_coverage(&settings));
        warnings.extend(shared_evaluation_seeds(&settings));
        Ok(Self {
            score_source: source,
            confidence: statistics::CONFIDENCE,
            improvements: improvements(&settings),
            published: Vec::new(),
            settings,
            warnings,
        })
    }

    pub fn games(&self) -> impl Iterator<Item = &GameScores> {
        self.settings.iter().flat_map(|setting| &setting.games)
    }

    /// Those of each run's score.
    pub fn conditions(&self) -> Vec<Conditions<'_>> {
        let runs = self.games().flat_map(|game| game.runs.iter().map(move |run| (game, run)));
        runs.map(|(it, run)| Conditions {
            game: &it.game,
            steps: run.steps,
            protocol: it.protocol.clone(),
        })
        .collect()
    }

    /// The title and the aggregates of each setting, and then of each published agent.
    pub fn aggregates(&self) -> Vec<(String, Option<&Aggregates>)> {
        let settings =
            self.settings.iter().map(|it| (it.name.clone(), it.human_normalized.as_ref()));
        let published = self.published.iter().map(|it| (it.title(), it.human_normalized.as_ref()));
        settings.chain(published).collect()
    }
}

/// That of each setting over those before it.
fn improvements(settings: &[SettingScores]) -> Vec<Improvement> {
    let baselines = if settings.len() <= MOST_COMPARED_IN_PAIRS { settings.len() } else { 1 };
    let pairs =
        (0..baselines).flat_map(|over| (over + 1..settings.len()).map(move |it| (it, over)));
    let improvement = |(setting, over): (usize, usize)| {
        let (setting, over) = (&settings[setting], &settings[over]);
        let scores = |game: &GameScores| Vec::from_iter(game.runs.iter().map(|run| run.score));
        let on_both = |game: &GameScores| Some((scores(game), scores(over.game(&game.game)?)));
        let (ours, theirs): (Vec<_>, Vec<_>) = setting.games.iter().filter_map(on_both).unzip();
        (!ours.is_empty()).then(|| Improvement {
            setting: setting.name.clone(),
            over: over.name.clone(),
            probability: statistics::probability_of_improvement(&ours, &theirs),
        })
    };
    pairs.filter_map(improvement).collect()
}

impl SettingScores {
    fn of(
        comparison: &Comparison,
        setting: &Setting,
        departures: &SettingsMap,
        score: impl Fn(&Run) -> Option<FinalScore>,
    ) -> Self {
        let of_game = |game: &str| {
            let scored = setting.runs_of(game).filter_map(|run| Some((run, score(run)?)));
            GameScores::of(scored.collect(), departures)
        };
        let games: Vec<_> = comparison.games().into_iter().filter_map(of_game).collect();
        let (name, values) = (setting.name.clone(), setting.values.clone());
        let mut scores = Self { name, values, games, human_normalized: None };
        scores.human_normalized = Aggregates::of(&scores.normalized_scores());
        scores
    }

    pub fn game(&self, title: &str) -> Option<&GameScores> {
        self.games.iter().find(|game| game.game == title)
    }

    pub fn normalized_scores(&self) -> ByGame<'_> {
        let of_runs = |game: &GameScores| {
            Vec::from_iter(game.runs.iter().flat_map(|run| run.human_normalized_score))
        };
        self.normalized_games().map(|game| (game.game.as_str(), of_runs(game))).collect()
    }

    /// Those that the aggregates cover.
    pub fn normalized_games(&self) -> impl Iterator<Item = &GameScores> {
        self.games.iter().filter(|game| game.human_normalized_score.is_some())
    }
}

impl GameScores {
    fn of(scored: Vec<(&Run, FinalScore)>, departures: &SettingsMap) -> Option<Self> {
        let &(first, _) = scored.first()?;
        let scores: Vec<_> = scored.iter().map(|(_, score)| score.score.mean).collect();
        let score_mean = statistics::mean(&scores);
        let run_score = |(run, score): (&Run, FinalScore)| RunScore {
            name: run.name.clone(),
            seed: run.config.experiment.seed,
            steps: score.steps,
            score: score.score.mean,
            human_normalized_score: run.human_normalized(score.score.mean),
            episodes: score.score.counts.episodes,
            games_cut_short: score.score.counts.cut_short,
            evaluation_seeds: score.evaluation_seeds,
        };
        let mut protocol = protocol(&first.config.experiment);
        protocol.extend(departures.clone());
        Some(Self {
            game: first.game.clone(),
            score_mean,
            score_std: statistics::standard_deviation(&scores, 0),
            score_sample_std: (scores.len() > 1)
                .then(|| statistics::standard_deviation(&scores, 1)),
            protocol,
            human_normalized_score: first.human_normalized(score_mean),
            runs: scored.into_iter().map(run_score).collect(),
        })
    }

    /// The episodes that the frame limit ended. A control task's limit is a part of the task.
    pub fn cut_short(&self) -> u64 {
        let has_frame_limit = self.protocol.contains_key("frame_limit");
        self.runs.iter().map(|run| run.games_cut_short).filter(|_| has_frame_limit).sum()
    }
}

fn shared_evaluation_seeds(settings: &[SettingScores]) -> Option<String> {
    let shares = |game: &&GameScores| {
        let mut seen = HashSet::new();
        !game.runs.iter().flat_map(|run| &run.evaluation_seeds).all(|seed| seen.insert(seed))
    };
    let games = settings.iter().flat_map(|setting| &setting.games).filter(shares);
    let names = some_of(games.flat_map(|game| &game.runs).map(|run| run.name.as_str()));
    let remedy = "`paac eval --save` with no --seed gives each its own";
    (!names.is_empty()).then(|| {
        format!("evaluated with one seed, so that they share their luck: {names}; {remedy}")
    })
}

fn uneven_coverage(settings: &[SettingScores]) -> Vec<String> {
    let mut warnings = Vec::new();
    for setting in settings {
        let counts = || setting.normalized_games().map(|game| game.runs.len());
        if let Some((fewest, most)) = counts().min().zip(counts().max()).filter(|(a, b)| a != b) {
            warnings.push(format!(
                "{} has {fewest} to {most} runs a game, so games weigh unequally in its interquartile mean",
                setting.name
            ));
        }
    }
    let games = |at: usize| settings[at].normalized_games().map(|game| &game.game);
    if (1..settings.len()).any(|at| games(at).ne(games(0))) {
        warnings
            .push("the settings cover different games, so their aggregates do not compare".into());
    }
    warnings
}
