//! A report as CSV, with one figure a row.

use anyhow::Result;
use serde::Serialize;

use super::aggregates::{Aggregates, NAMES};
use super::statistics::Estimate;
use super::{Report, caveats};
use crate::score::Counts;
use crate::text;

#[derive(Clone, Default, Serialize)]
struct CsvRow<'a> {
    setting: String,
    /// `game`, an aggregate's key, `probability_of_improvement`, `ratio` or `mean_ratio`.
    statistic: &'a str,
    game: String,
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
    /// The games that an aggregate covers.
    games: Option<usize>,
    games_stalled: Option<u64>,
    games_assumed_stalled: Option<u64>,
    strict_score_mean: Option<f64>,
    strict_human_normalized_score: Option<f64>,
    strict_probability: Option<f64>,
    strict_interval_low: Option<f64>,
    strict_interval_high: Option<f64>,
    /// Why the row may not compare with the others.
    notes: String,
    ratio: Option<f64>,
    games_under_half: Option<usize>,
}

impl Report {
    pub fn to_csv(&self) -> Result<String> {
        let notes =
            Vec::from_iter(self.caveats.iter().map(|it| caveats::as_sentence(it))).join(" ");
        let of_setting = |name: &str, counts: Counts| CsvRow {
            setting: as_text(name),
            score_source: text::value_name(self.score_source),
            games_stalled: Some(counts.stalled),
            games_assumed_stalled: Some(counts.assumed_stalled),
            notes: notes.clone(),
            ..CsvRow::default()
        };
        let mut rows = Vec::new();
        for setting in &self.settings {
            rows.extend(setting.games.iter().map(|game| CsvRow {
                statistic: "game",
                game: as_text(&game.game),
                runs: Some(game.runs.len()),
                score_mean: Some(game.score_mean),
                score_std: Some(game.score_std),
                score_sample_std: game.score_sample_std,
                episodes: Some(game.counts.episodes),
                games_cut_short: Some(game.counts.cut_short),
                human_normalized_score: game.human_normalized_score,
                strict_score_mean: Some(game.strict_score_mean),
                strict_human_normalized_score: game.strict_human_normalized_score,
                ..of_setting(&setting.name, game.counts)
            }));
            let base = CsvRow {
                runs: Some(setting.normalized_games().map(|game| game.runs.len()).sum()),
                games: Some(setting.normalized_games().count()),
                ..of_setting(&setting.name, setting.normalized_counts())
            };
            rows.extend(
                base.with_aggregates(&setting.human_normalized, &setting.strict_human_normalized),
            );
        }
        rows.extend(self.improvements.iter().map(|it| {
            CsvRow {
                statistic: "probability_of_improvement",
                over: as_text(&it.over),
                probability: Some(it.probability.value),
                strict_probability: Some(it.strict_probability.value),
                ..of_setting(&it.setting, it.counts)
                    .with_intervals(it.probability, Some(it.strict_probability))
            }
        }));
        for agent in &self.published {
            let base = CsvRow {
                setting: as_text(&agent.name),
                score_source: "published".into(),
                differences: agent.differences.join("; "),
                ..CsvRow::default()
            };
            rows.extend(agent.games.iter().map(|game| CsvRow {
                statistic: "game",
                game: game.game.clone(),
                score_mean: Some(game.score),
                human_normalized_score: Some(game.human_normalized_score),
                ..base.clone()
            }));
            let notes = as_text(&agent.lack().unwrap_or_default());
            let base = CsvRow { games: Some(agent.games.len()), notes, ..base };
            rows.extend(base.with_aggregates(&agent.human_normalized, &None));
        }
        let by_agent = self.ratios_by_agent();
        for (agent, ratios) in by_agent.flat_map(|(it, all)| all.iter().map(move |one| (it, one))) {
            let base = CsvRow {
                setting: as_text(&ratios.setting),
                score_source: text::value_name(self.score_source),
                over: as_text(&ratios.over),
                differences: agent.differences.join("; "),
                notes: notes.clone(),
                ..CsvRow::default()
            };
            rows.extend(ratios.games.iter().map(|it| CsvRow {
                statistic: "ratio",
                game: it.game.clone(),
                ratio: Some(it.ratio),
                ..base.clone()
            }));
            rows.extend(ratios.mean_ratio.map(|mean| CsvRow {
                statistic: "mean_ratio",
                games: Some(ratios.games.len()),
                ratio: Some(mean),
                games_under_half: Some(ratios.games_under_half),
                ..base
            }));
        }
        let mut table = csv::Writer::from_writer(Vec::new());
        rows.iter().try_for_each(|row| table.serialize(row))?;
        Ok(String::from_utf8(table.into_inner()?)?.trim_end().into())
    }
}

impl CsvRow<'_> {
    fn with_aggregates(
        &self,
        usual: &Option<Aggregates>,
        strict: &Option<Aggregates>,
    ) -> Vec<Self> {
        let row = |at: usize| {
            let [usual, strict] = [usual, strict].map(|it| it.as_ref()?.all()[at]);
            Some(Self {
                statistic: NAMES[at].0,
                games: Aggregates::subset_size(NAMES[at].0).or(self.games),
                human_normalized_score: Some(usual?.value),
                strict_human_normalized_score: strict.map(|it| it.value),
                ..self.clone().with_intervals(usual?, strict)
            })
        };
        (0..NAMES.len()).filter_map(row).collect()
    }

    fn with_intervals(self, usual: Estimate, strict: Option<Estimate>) -> Self {
        let ends =
            |it: Option<Estimate>| it.and_then(|it| it.interval).map(<(f64, f64)>::from).unzip();
        let (interval_low, interval_high) = ends(Some(usual));
        let (strict_interval_low, strict_interval_high) = ends(strict);
        Self { interval_low, interval_high, strict_interval_low, strict_interval_high, ..self }
    }
}

/// Keeps `text` from being run, as a spreadsheet runs any cell that starts like a formula.
pub fn as_text(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.into()
    }
}
