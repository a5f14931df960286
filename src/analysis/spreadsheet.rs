//! A report as CSV, with one figure a row.

use anyhow::Result;
use serde::Serialize;

use super::Report;
use super::aggregates::{Aggregates, NAMES};
use super::statistics::Estimate;
use crate::text;

#[derive(Clone, Default, Serialize)]
struct CsvRow<'a> {
    setting: String,
    /// `game`, an aggregate's key, or `probability_of_improvement`.
    statistic: &'a str,
    game: &'a str,
    runs: Option<usize>,
    score_mean: Option<f64>,
    score_std: Option<f64>,
    human_normalized_score: Option<f64>,
    interval_low: Option<f64>,
    interval_high: Option<f64>,
    score_source: String,
    score_sample_std: Option<f64>,
    episodes: Option<u64>,
    games_cut_short: Option<u64>,
    over: String,
    probability: Option<f64>,
    differences: String,
}

impl Report {
    pub fn to_csv(&self) -> Result<String> {
        let of_setting = |name: &str| CsvRow {
            setting: as_text(name),
            score_source: text::value_name(self.score_source),
            ..CsvRow::default()
        };
        let mut rows = Vec::new();
        for setting in &self.settings {
            rows.extend(setting.games.iter().map(|game| CsvRow {
                statistic: "game",
                game: &game.game,
                runs: Some(game.runs.len()),
                score_mean: Some(game.score_mean),
                score_std: Some(game.score_std),
                score_sample_std: game.score_sample_std,
                episodes: Some(game.runs.iter().map(|run| run.episodes).sum()),
                games_cut_short: Some(game.runs.iter().map(|run| run.games_cut_short).sum()),
                human_normalized_score: game.human_normalized_score,
                ..of_setting(&setting.name)
            }));
            let runs = Some(setting.normalized_games().map(|game| game.runs.len()).sum());
            let base = CsvRow { runs, ..of_setting(&setting.name) };
            rows.extend(base.with_aggregates(&setting.human_normalized));
        }
        rows.extend(self.improvements.iter().map(|it| CsvRow {
            statistic: "probability_of_improvement",
            over: as_text(&it.over),
            probability: Some(it.probability.value),
            ..of_setting(&it.setting).with_interval(it.probability)
        }));
        for agent in &self.published {
            let base = CsvRow {
                score_source: "published".into(),
                differences: agent.differences.join("; "),
                ..of_setting(&agent.name)
            };
            rows.extend(agent.games.iter().map(|game| CsvRow {
                statistic: "game",
                game: &game.game,
                score_mean: Some(game.score),
                human_normalized_score: Some(game.human_normalized_score),
                ..base.clone()
            }));
            rows.extend(base.with_aggregates(&agent.human_normalized));
        }
        let mut table = csv::Writer::from_writer(Vec::new());
        rows.iter().try_for_each(|row| table.serialize(row))?;
        Ok(String::from_utf8(table.into_inner()?)?.trim_end().into())
    }
}

impl CsvRow<'_> {
    fn with_aggregates(&self, aggregates: &Option<Aggregates>) -> Vec<Self> {
        let row = |(estimate, (statistic, _)): (Option<Estimate>, (&'static str, &str))| {
            let human_normalized_score = Some(estimate?.value);
            Some(Self {
                statistic,
                human_normalized_score,
                ..self.clone().with_interval(estimate?)
            })
        };
        aggregates.iter().flat_map(Aggregates::all).zip(NAMES).filter_map(row).collect()
    }

    fn with_interval(self, estimate: Estimate) -> Self {
        let (interval_low, interval_high) =
            estimate.interval.map(|[low, high]| (low, high)).unzip();
        Self { interval_low, interval_high, ..self }
    }
}

/// A spreadsheet would run a cell that starts as a formula does.
fn as_text(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.into()
    }
}
