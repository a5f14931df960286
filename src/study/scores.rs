//! Each setting's final scores, game by game and over all games.

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde::Serialize;

use super::settings::{Setting, spread};
use super::statistics::{self, Estimate};
use super::{Run, Study, some_of};
use crate::config::Layer;

/// Where a run's score comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// The mean of the evaluation in its folder
    #[value(alias = "eval")]
    Evaluation,
    /// The mean of its last 100 games in training
    #[value(alias = "train")]
    Training,
}

/// The output of `--format json`.
#[derive(Serialize)]
pub struct Report {
    pub score_source: Source,
    pub confidence: f64,
    pub settings: Vec<SettingScores>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct SettingScores {
    pub name: String,
    pub values: Layer,
    pub games: Vec<GameScores>,
    /// Absent where no game has a human score.
    pub human_normalized: Option<Aggregates>,
}

#[derive(Serialize)]
pub struct GameScores {
    pub game: String,
    pub score_mean: f64,
    pub score_std: f64,
    pub human_normalized_score: Option<f64>,
    pub runs: Vec<RunScore>,
}

#[derive(Serialize)]
pub struct RunScore {
    pub name: String,
    pub seed: u64,
    pub steps: u64,
    pub score: f64,
    pub human_normalized_score: Option<f64>,
}

#[derive(Serialize)]
pub struct Aggregates {
    pub mean: Estimate,
    pub median: Estimate,
    pub interquartile_mean: Estimate,
}

impl Report {
    /// With no `wanted` source, evaluations serve if every run has one.
    pub fn of(study: &Study, wanted: Option<Source>) -> Result<Self> {
        let mut warnings = study.warnings.clone();
        let (mut evaluated, mut unevaluated) = (Vec::new(), Vec::new());
        for run in study.runs().filter(|_| wanted != Some(Source::Training)) {
            match run.evaluation()? {
                Some(evaluation) => evaluated.push((run, evaluation)),
                None => unevaluated.push(run.name.as_str()),
            }
        }
        let source = wanted.unwrap_or(if unevaluated.is_empty() {
            Source::Evaluation
        } else {
            Source::Training
        });
        if source == Source::Evaluation {
            for key in evaluated.first().into_iter().flat_map(|(_, first)| first.protocol.keys()) {
                let values = || evaluated.iter().map(|(run, saved)| (run, saved.protocol.get(key)));
                // The study has warned of whatever evaluation took over from training.
                if values().any(|(run, value)| value != run.recipe.get(key))
                    && let Some(spread) =
                        spread(values().filter_map(|(run, value)| Some((value?, &*run.name))))
                {
                    warnings.push(format!("the evaluations differ in protocol: {key} is {spread}"));
                }
            }
        } else if !evaluated.is_empty() {
            let names = some_of(unevaluated);
            warnings
                .push(format!("all scores are from training, for want of evaluations of {names}"));
        }

        let score = |run: &Run| match source {
            Source::Training => run.training_score,
            Source::Evaluation => (evaluated.iter().find(|(known, _)| std::ptr::eq(*known, run)))
                .map(|(_, evaluation)| evaluation.score_mean),
        };
        let scoreless = study.runs().filter(|run| score(run).is_none());
        let scoreless = some_of(scoreless.map(|run| run.name.as_str()));
        let (lack, remedy) = match source {
            Source::Training => ("no game in the log", "train for longer"),
            Source::Evaluation => (
                "no evaluation of the last step",
                "run `paac eval --save`, or use --score training",
            ),
        };
        let settings =
            study.settings.iter().map(|setting| SettingScores::of(study, setting, score));
        let settings: Vec<_> = settings.filter(|setting| !setting.games.is_empty()).collect();
        ensure!(!settings.is_empty(), "there is {lack} of {scoreless}; {remedy}");
        if !scoreless.is_empty() {
            warnings.push(format!("left out, with {lack}: {scoreless}"));
        }
        warnings.extend(uneven_coverage(&settings));
        Ok(Self { score_source: source, confidence: statistics::CONFIDENCE, settings, warnings })
    }
}

impl SettingScores {
    fn of(study: &Study, setting: &Setting, score: impl Fn(&Run) -> Option<f64>) -> Self {
        let of_game = |game: &str| {
            let scored = setting.runs_of(game).filter_map(|run| Some((run, score(run)?)));
            GameScores::of(scored.collect())
        };
        let games: Vec<_> = study.games().into_iter().filter_map(of_game).collect();
        let normalized =
            |game: &GameScores| game.runs.iter().map(|run| run.human_normalized_score).collect();
        let normalized: Vec<Vec<f64>> = games.iter().filter_map(normalized).collect();
        let human_normalized = (!normalized.is_empty()).then(|| {
            let [mean, median, interquartile_mean] = statistics::aggregates(&normalized);
            Aggregates { mean, median, interquartile_mean }
        });
        Self { name: setting.name.clone(), values: setting.values.clone(), games, human_normalized }
    }

    /// Those that the aggregates cover.
    pub fn normalized_games(&self) -> impl Iterator<Item = &GameScores> {
        self.games.iter().filter(|game| game.human_normalized_score.is_some())
    }
}

impl GameScores {
    fn of(scored: Vec<(&Run, f64)>) -> Option<Self> {
        let &(first, _) = scored.first()?;
        let scores: Vec<_> = scored.iter().map(|&(_, score)| score).collect();
        let score_mean = statistics::mean(&scores);
        let run_score = |(run, score): (&Run, f64)| RunScore {
            name: run.name.clone(),
            seed: run.config.experiment.seed,
            steps: run.steps_done,
            score,
            human_normalized_score: run.human_normalized(score),
        };
        Some(Self {
            game: first.game.clone(),
            score_mean,
            score_std: statistics::standard_deviation(&scores),
            human_normalized_score: first.human_normalized(score_mean),
            runs: scored.into_iter().map(run_score).collect(),
        })
    }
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
