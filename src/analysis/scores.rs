//! Each setting's final scores, game by game and over all games.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::aggregates::{Aggregates, ByGame};
use super::published::{Conditions, Published};
use super::ratios::Ratios;
use super::run::FinalScore;
use super::settings::{Setting, place};
use super::stalls::{self, Counting};
use super::statistics::{self, Estimate};
use super::{Comparison, Request, Run, Source, caveats, some_of};
use crate::config::SettingsMap;
use crate::eval::protocol;
use crate::run_folder::GAMES;
use crate::score::{Counts, Score};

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
    /// For each published agent in turn, the ratios of every setting.
    pub ratios: Vec<Ratios>,
    pub warnings: Vec<String>,
    /// The warnings that a table repeats in its notes.
    #[serde(skip)]
    pub caveats: Vec<String>,
}

/// What a figure draws as one row or line.
pub struct Entry<'a> {
    /// The name, with its marks.
    pub title: String,
    pub name: &'a str,
    /// The place of its setting or published agent among all of those.
    pub index: usize,
    pub counting: Counting,
    pub is_published: bool,
    pub scores: ByGame<'a>,
    pub aggregates: Option<&'a Aggregates>,
}

#[derive(Serialize)]
pub struct SettingScores {
    pub name: String,
    pub values: SettingsMap,
    pub games: Vec<GameScores>,
    /// The aggregates are absent if no game has a human score.
    pub human_normalized: Option<Aggregates>,
    pub strict_human_normalized: Option<Aggregates>,
}

#[derive(Serialize)]
pub struct GameScores {
    pub game: String,
    pub score_mean: f64,
    /// The standard deviation, in its population form.
    pub score_std: f64,
    pub score_sample_std: Option<f64>,
    pub human_normalized_score: Option<f64>,
    pub strict_score_mean: f64,
    pub strict_score_sample_std: Option<f64>,
    pub strict_human_normalized_score: Option<f64>,
    /// The protocol under which the scores were played.
    pub protocol: SettingsMap,
    pub runs: Vec<RunScore>,
    #[serde(skip)]
    pub counts: Counts,
}

#[derive(Serialize)]
pub struct RunScore {
    pub name: String,
    pub seed: u64,
    pub steps: u64,
    pub score: f64,
    pub human_normalized_score: Option<f64>,
    pub episodes: u64,
    /// The episodes that a limit ended, whether or not they stalled.
    pub games_cut_short: u64,
    pub evaluation_seeds: Vec<u64>,
    pub strict_score: f64,
    pub strict_human_normalized_score: Option<f64>,
    pub games_stalled: u64,
    pub games_assumed_stalled: u64,
    pub budget: String,
}

#[derive(Serialize)]
pub struct Improvement {
    pub setting: String,
    pub over: String,
    /// The probability of improvement, over the games that both settings have.
    pub probability: Estimate,
    pub strict_probability: Estimate,
    /// The episodes of both settings on those games.
    #[serde(skip)]
    pub counts: Counts,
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
            Source::LateTraining => ("no late episode in the log", "train for longer"),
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
        let mut caveats =
            caveats::of(&Vec::from_iter(comparison.runs().filter(|run| score(run).is_some())));
        let games = Vec::from_iter(settings.iter().map(SettingScores::normalized_titles));
        caveats.extend(caveats::different_games(&games));
        caveats.extend(unknown_stalls(&settings));
        warnings.extend(caveats.clone());
        warnings.extend(settings.iter().filter_map(|it| {
            caveats::uneven_runs(&it.name, it.normalized_games().map(|game| game.runs.len()))
        }));
        warnings.extend(shared_evaluation_seeds(&settings));
        Ok(Self {
            score_source: source,
            confidence: statistics::CONFIDENCE,
            improvements: improvements(&settings),
            published: Vec::new(),
            ratios: Vec::new(),
            settings,
            warnings,
            caveats,
        })
    }

    /// Adds a published agent, and each setting's ratios to it.
    pub fn compare_with(&mut self, agent: Published) {
        self.ratios.extend(self.settings.iter().map(|setting| {
            let scores = setting.games.iter().map(|it| (it.game.clone(), it.strict_score_mean));
            Ratios::of(&setting.name, &agent, scores)
        }));
        self.published.push(agent);
    }

    pub fn ratios_by_agent(&self) -> impl Iterator<Item = (&Published, &[Ratios])> {
        self.published.iter().zip(self.ratios.chunks(self.settings.len()))
    }

    pub fn games(&self) -> impl Iterator<Item = &GameScores> {
        self.settings.iter().flat_map(|setting| &setting.games)
    }

    /// Gives the protocol and the budget behind each run's score.
    pub fn conditions(&self) -> Vec<Conditions<'_>> {
        let runs = self.games().flat_map(|game| game.runs.iter().map(move |run| (game, run)));
        runs.map(|(it, run)| Conditions {
            game: &it.game,
            steps: run.steps,
            protocol: it.protocol.clone(),
        })
        .collect()
    }

    /// Gives an entry for each setting, followed by its strict one where that differs, and then one for
    /// each published agent.
    pub fn entries(&self) -> Vec<Entry<'_>> {
        let settings = self.settings.iter().enumerate().flat_map(|(index, setting)| {
            let [usual, strict] = Counting::BOTH.map(|counting| Entry {
                name: &setting.name,
                index,
                counting,
                is_published: false,
                title: counting.title(&setting.name) + counting.mark(setting.normalized_counts()),
                scores: setting.normalized_scores(counting),
                aggregates: setting.aggregates(counting),
            });
            let strict = Some(strict).filter(|it| it.scores != usual.scores);
            [usual].into_iter().chain(strict)
        });
        let published = (self.settings.len()..).zip(&self.published).map(|(index, agent)| Entry {
            name: &agent.name,
            index,
            counting: Counting::AsInPapers,
            is_published: true,
            title: agent.title(),
            scores: agent.normalized_scores(),
            aggregates: agent.human_normalized.as_ref(),
        });
        settings.chain(published).collect()
    }

    /// Gives the sentences that must go with its numbers: on stalls, and on unfair comparisons.
    pub fn qualifications(&self) -> Vec<String> {
        let places = self.settings.iter().flat_map(|setting| {
            let count = self.settings.len();
            setting.games.iter().map(move |it| (place(&it.game, &setting.name, count), it.counts))
        });
        let mut notes = stalls::notes(places);
        notes.extend(self.caveats.iter().map(|it| caveats::as_sentence(it)));
        notes
    }
}

/// Gives the improvement of each setting over those before it.
fn improvements(settings: &[SettingScores]) -> Vec<Improvement> {
    let baselines = if settings.len() <= MOST_COMPARED_IN_PAIRS { settings.len() } else { 1 };
    let pairs =
        (0..baselines).flat_map(|over| (over + 1..settings.len()).map(move |it| (it, over)));
    pairs
        .filter_map(|(setting, over)| Improvement::of(&settings[setting], &settings[over]))
        .collect()
}

impl Improvement {
    /// Gives `None` if the two have no game in common.
    fn of(setting: &SettingScores, over: &SettingScores) -> Option<Self> {
        let shared = setting.games.iter().filter_map(|it| Some([it, over.game(&it.game)?]));
        let shared = Some(Vec::from_iter(shared)).filter(|it| !it.is_empty())?;
        let [probability, strict_probability] = Counting::BOTH.map(|counting| {
            let score = |run: &RunScore| counting.choose(run.score, run.strict_score);
            let scores = |side: usize| {
                Vec::from_iter(shared.iter().map(|it| it[side].runs.iter().map(score).collect()))
            };
            statistics::probability_of_improvement(&scores(0), &scores(1))
        });
        Some(Self {
            setting: setting.name.clone(),
            over: over.name.clone(),
            probability,
            strict_probability,
            counts: shared.iter().flatten().map(|game| game.counts).sum(),
        })
    }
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
        let scores =
            Self { name, values, games, human_normalized: None, strict_human_normalized: None };
        let [usual, strict] = Counting::BOTH.map(|counting| scores.normalized_scores(counting));
        let human_normalized = Aggregates::of(&usual);
        // The bootstrap takes most of a report's time.
        let strict_human_normalized =
            if strict == usual { human_normalized.clone() } else { Aggregates::of(&strict) };
        Self { human_normalized, strict_human_normalized, ..scores }
    }

    pub fn game(&self, title: &str) -> Option<&GameScores> {
        self.games.iter().find(|game| game.game == title)
    }

    pub fn aggregates(&self, counting: Counting) -> Option<&Aggregates> {
        counting.choose(&self.human_normalized, &self.strict_human_normalized).as_ref()
    }

    fn normalized_scores(&self, counting: Counting) -> ByGame<'_> {
        let score = |run: &RunScore| {
            counting.choose(run.human_normalized_score, run.strict_human_normalized_score)
        };
        let of_runs = |game: &GameScores| Vec::from_iter(game.runs.iter().flat_map(score));
        self.normalized_games().map(|game| (game.game.as_str(), of_runs(game))).collect()
    }

    /// Gives the games that the aggregates cover.
    pub fn normalized_games(&self) -> impl Iterator<Item = &GameScores> {
        self.games.iter().filter(|game| game.human_normalized_score.is_some())
    }

    pub fn normalized_titles(&self) -> Vec<&str> {
        self.normalized_games().map(|game| game.game.as_str()).collect()
    }

    /// Gives the episodes that the aggregates rest on.
    pub fn normalized_counts(&self) -> Counts {
        self.normalized_games().map(|game| game.counts).sum()
    }
}

impl GameScores {
    fn of(scored: Vec<(&Run, FinalScore)>, departures: &SettingsMap) -> Option<Self> {
        let &(first, _) = scored.first()?;
        let all = || scored.iter().map(|(_, it)| it.score);
        let means = Vec::from_iter(all().map(|it| it.mean));
        let strict_means = Vec::from_iter(all().map(|it| it.strict_mean));
        let (score_mean, strict_score_mean) =
            (statistics::mean(&means), statistics::mean(&strict_means));
        let sample_std =
            |means: &[f64]| (means.len() > 1).then(|| statistics::standard_deviation(means, 1));
        let mut protocol = protocol(&first.config.experiment);
        protocol.extend(departures.clone());
        Some(Self {
            game: first.game.clone(),
            score_mean,
            score_std: statistics::standard_deviation(&means, 0),
            score_sample_std: sample_std(&means),
            human_normalized_score: first.human_normalized(score_mean),
            strict_score_mean,
            strict_score_sample_std: sample_std(&strict_means),
            strict_human_normalized_score: first.human_normalized(strict_score_mean),
            protocol,
            counts: all().map(|it| it.counts).sum(),
            runs: scored.into_iter().map(|(run, score)| RunScore::of(run, score)).collect(),
        })
    }
}

impl RunScore {
    fn of(run: &Run, FinalScore { score, steps, evaluation_seeds }: FinalScore) -> Self {
        let Score { mean, strict_mean, counts } = score;
        Self {
            name: run.name.clone(),
            seed: run.config.experiment.seed,
            steps,
            score: mean,
            human_normalized_score: run.human_normalized(mean),
            episodes: counts.episodes,
            games_cut_short: counts.cut_short,
            evaluation_seeds,
            strict_score: strict_mean,
            strict_human_normalized_score: run.human_normalized(strict_mean),
            games_stalled: counts.stalled,
            games_assumed_stalled: counts.assumed_stalled,
            budget: run.budget.clone(),
        }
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

/// Gives a caveat on the scores whose stalls are not known. A run's mean is in its metrics, and so
/// outlives the log of episodes that records the stalls.
fn unknown_stalls(settings: &[SettingScores]) -> Option<String> {
    let games = settings.iter().flat_map(SettingScores::normalized_games);
    let runs = games.flat_map(|game| &game.runs).filter(|run| run.episodes == 0);
    let names = some_of(runs.map(|run| run.name.as_str()));
    (!names.is_empty())
        .then(|| format!("stalls are not known where {GAMES} has no episodes: {names}"))
}
