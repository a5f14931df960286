//! A report as a person, a document, a spreadsheet or a program reads it.

use std::collections::BTreeSet;
use std::iter::once;

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use super::scores::{Aggregates, GameScores, SettingScores};
use super::statistics::Estimate;
use super::{Report, Source, settings, some_of};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Csv,
    Json,
}

type Statistic = (&'static str, fn(&Aggregates) -> Estimate);
const STATISTICS: [Statistic; 3] = [
    ("mean", |all| all.mean),
    ("median", |all| all.median),
    ("interquartile_mean", |all| all.interquartile_mean),
];

#[derive(Default, Serialize)]
struct CsvRow<'a> {
    setting: String,
    /// `game`, or one of [`STATISTICS`].
    statistic: &'a str,
    game: &'a str,
    runs: usize,
    score_mean: Option<f64>,
    score_std: Option<f64>,
    human_normalized_score: Option<f64>,
    interval_low: Option<f64>,
    interval_high: Option<f64>,
    score_source: Option<Source>,
}

impl Report {
    pub fn to(&self, format: Format) -> Result<String> {
        let notes = self.notes();
        Ok(match format {
            Format::Text => format!("{}\n\n{}", text_table(&self.cells()), notes.join("\n")),
            Format::Markdown => {
                let notes: Vec<_> = notes.iter().map(|note| markdown_text(note)).collect();
                format!("{}\n\n{}", markdown_table(&self.cells()), notes.join("\n\n"))
            }
            Format::Csv => self.to_csv()?,
            Format::Json => serde_json::to_string(self)?,
        })
    }

    /// A row a game and a row an aggregate; two columns a setting.
    fn cells(&self) -> Vec<Vec<String>> {
        let row = |title: &str, cells: &dyn Fn(&SettingScores) -> Option<[String; 2]>| {
            let cells = self.settings.iter().flat_map(|setting| cells(setting).unwrap_or_default());
            once(title.to_owned()).chain(cells).collect()
        };
        let mut rows = vec![row("game", &|setting| Some([setting.name.clone(), "human %".into()]))];
        for title in self.games().map(|game| &game.game).collect::<BTreeSet<_>>() {
            rows.push(row(title, &|setting| {
                setting.games.iter().find(|game| game.game == *title).map(game_cells)
            }));
        }
        for (name, of) in STATISTICS.iter().filter(|_| self.aggregates().next().is_some()) {
            rows.push(row(&name.replace('_', " "), &|setting| {
                Some([String::new(), estimate_cell(of(setting.human_normalized.as_ref()?))])
            }));
        }
        rows
    }

    fn notes(&self) -> Vec<String> {
        let source = match self.score_source {
            Source::Evaluation => "evaluation",
            Source::Training => "training (each run's last 100 games)",
        };
        let mut notes =
            vec![format!("Scores are from {source}: mean ± standard deviation (runs).")];
        if self.aggregates().any(|all| all.mean.interval.is_some()) {
            let percent = 100.0 * self.confidence;
            notes.push(format!("In brackets are {percent}% stratified bootstrap intervals."));
        } else if self.aggregates().next().is_some() {
            notes.push("Intervals need two or more seeds of a game.".into());
        }
        let outside = self.games().filter(|game| game.human_normalized_score.is_none());
        let outside = some_of(outside.map(|game| game.game.as_str()).collect::<BTreeSet<_>>());
        if !outside.is_empty() {
            notes.push(format!("With no human score, and so in no aggregate: {outside}."));
        }
        for setting in &self.settings {
            let values = settings::list(&setting.values);
            if !values.is_empty() && values != setting.name {
                notes.push(format!("Setting {}: {values}", setting.name));
            }
        }
        notes
    }

    fn games(&self) -> impl Iterator<Item = &GameScores> {
        self.settings.iter().flat_map(|setting| &setting.games)
    }

    fn aggregates(&self) -> impl Iterator<Item = &Aggregates> {
        self.settings.iter().flat_map(|setting| &setting.human_normalized)
    }

    fn to_csv(&self) -> Result<String> {
        let mut table = csv::Writer::from_writer(Vec::new());
        for setting in &self.settings {
            let blank = || CsvRow {
                setting: spreadsheet_text(&setting.name),
                score_source: Some(self.score_source),
                ..CsvRow::default()
            };
            for game in &setting.games {
                table.serialize(CsvRow {
                    statistic: "game",
                    game: &game.game,
                    runs: game.runs.len(),
                    score_mean: Some(game.score_mean),
                    score_std: Some(game.score_std),
                    human_normalized_score: game.human_normalized_score,
                    ..blank()
                })?;
            }
            let Some(aggregates) = &setting.human_normalized else { continue };
            for (statistic, of) in STATISTICS {
                let Estimate { value, interval } = of(aggregates);
                table.serialize(CsvRow {
                    statistic,
                    runs: setting.normalized_games().map(|game| game.runs.len()).sum(),
                    human_normalized_score: Some(value),
                    interval_low: interval.map(|[low, _]| low),
                    interval_high: interval.map(|[_, high]| high),
                    ..blank()
                })?;
            }
        }
        Ok(String::from_utf8(table.into_inner()?)?.trim_end().into())
    }
}

fn game_cells(game: &GameScores) -> [String; 2] {
    let GameScores { score_mean, score_std, .. } = game;
    let score = match game.runs.len() {
        1 => format!("{score_mean:.1} (1)"),
        runs => format!("{score_mean:.1} ± {score_std:.1} ({runs})"),
    };
    [score, game.human_normalized_score.map(percent).unwrap_or_default()]
}

fn estimate_cell(Estimate { value, interval }: Estimate) -> String {
    let interval = interval.map(|ends| format!(" [{}]", ends.map(percent).join(", ")));
    percent(value) + &interval.unwrap_or_default()
}

fn percent(share: f64) -> String {
    format!("{:.1}", 100.0 * share)
}

fn text_table(rows: &[Vec<String>]) -> String {
    let lines = padded(rows).into_iter().map(|row| row.join("   ").trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}

fn markdown_table(rows: &[Vec<String>]) -> String {
    let mut rows = rows.to_vec();
    rows[0].iter_mut().for_each(|title| *title = markdown_text(title));
    rows.insert(1, once("---").chain(vec!["--:"; rows[0].len() - 1]).map(Into::into).collect());
    let lines = padded(&rows).into_iter().map(|row| format!("| {} |", row.join(" | ")));
    lines.collect::<Vec<_>>().join("\n")
}

/// The first column to the left, and the rest to the right.
fn padded(rows: &[Vec<String>]) -> Vec<Vec<String>> {
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..rows[0].len()).filter_map(widest).collect();
    let pad = |(column, (cell, &width)): (usize, (&String, &usize))| match column {
        0 => format!("{cell:<width$}"),
        _ => format!("{cell:>width$}"),
    };
    rows.iter().map(|row| row.iter().zip(&widths).enumerate().map(pad).collect()).collect()
}

fn markdown_text(text: &str) -> String {
    let escaped =
        |letter| r"\`*_[]<>|&~$".contains(letter).then_some('\\').into_iter().chain([letter]);
    text.chars().flat_map(escaped).collect()
}

/// A spreadsheet would run a cell that starts as a formula does.
fn spreadsheet_text(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.into()
    }
}
