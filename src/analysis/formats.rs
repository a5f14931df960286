//! A report as a person, a document, a spreadsheet or a program reads it.

use std::collections::BTreeSet;
use std::iter::once;

use anyhow::Result;
use clap::ValueEnum;
use indicatif::HumanCount;
use serde::Serialize;

use super::scores::{Aggregates, GameScores, RunScore, SettingScores};
use super::statistics::{ENOUGH_SEEDS, Estimate};
use super::{Report, Source, group_by, settings, some_of};
use crate::eval::protocol_in_words;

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
    score_sample_std: Option<f64>,
    episodes: Option<u64>,
    games_cut_short: Option<u64>,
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
                let cell = estimate_cell(of(setting.human_normalized.as_ref()?));
                Some([String::new(), cell + mark(setting.normalized_games())])
            }));
        }
        rows
    }

    fn notes(&self) -> Vec<String> {
        let source = match self.score_source {
            Source::Evaluation => "evaluation",
            Source::Training => "training (each run's last 100 episodes)",
        };
        let range = |of: fn(&RunScore) -> u64| {
            let all = || self.games().flat_map(|game| &game.runs).map(of);
            let [least, most] = [all().min(), all().max()].map(|it| HumanCount(it.unwrap_or(0)));
            if least.0 == most.0 { least.to_string() } else { format!("{least} to {most}") }
        };
        let (episodes, steps) = (range(|run| run.episodes), range(|run| run.steps));
        let mut notes = vec![
            format!("Scores are from {source}: mean ± sample standard deviation (runs)."),
            format!("Episodes a run: {episodes}. Steps of training: {steps}."),
        ];
        notes.extend(self.protocols());
        let cut = self.games().filter(|game| game.cut_short() > 0).map(|game| {
            let episodes: u64 = game.runs.iter().map(|run| run.episodes).sum();
            format!("{} of {episodes} in {}", game.cut_short(), game.game)
        });
        let cut = cut.collect::<Vec<_>>().join(", ");
        if !cut.is_empty() {
            notes.push(format!("* The frame limit ended episodes, and not the game: {cut}."));
        }
        if self.aggregates().any(|all| all.mean.interval.is_some()) {
            let percent = 100.0 * self.confidence;
            notes.push(format!("In brackets are {percent}% stratified bootstrap t intervals."));
        }
        if self.aggregates().any(|all| all.mean.interval.is_none()) {
            notes.push(format!("An interval needs {ENOUGH_SEEDS}."));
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

    /// A line for each protocol, which names where it holds unless it holds everywhere.
    fn protocols(&self) -> Vec<String> {
        let cells = self.settings.iter().flat_map(|it| it.games.iter().map(move |game| (it, game)));
        let groups = group_by(cells, |(_, game)| protocol_in_words(&game.protocol));
        let line = |(words, cells): &(String, Vec<(&SettingScores, &GameScores)>)| {
            let place = |(setting, game): &(&SettingScores, &GameScores)| match self.settings.len()
            {
                1 => game.game.clone(),
                _ => format!("{} in {}", game.game, setting.name),
            };
            let places: Vec<_> = cells.iter().map(place).collect();
            match groups.len() {
                1 => format!("Protocol: {words}."),
                _ => format!("Protocol of {}: {words}.", some_of(places.iter().map(|it| &**it))),
            }
        };
        groups.iter().filter(|(words, _)| !words.is_empty()).map(line).collect()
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
                    score_sample_std: game.score_sample_std,
                    episodes: Some(game.runs.iter().map(|run| run.episodes).sum()),
                    games_cut_short: Some(game.runs.iter().map(|run| run.games_cut_short).sum()),
                    human_normalized_score: game.human_normalized_score,
                    ..blank()
                })?;
            }
            let Some(aggregates) = &setting.human_normalized else { continue };
            for (statistic, of) in STATISTICS {
                let Estimate { value, interval, .. } = of(aggregates);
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
    let (mean, runs, mark) = (game.score_mean, game.runs.len(), mark(once(game)));
    let spread = game.score_sample_std.map(|it| format!(" ± {it:.1}")).unwrap_or_default();
    let share = game.human_normalized_score.map(|share| percent(share) + mark);
    [format!("{mean:.1}{spread} ({runs}){mark}"), share.unwrap_or_default()]
}

/// For a number that rests on episodes which the frame limit ended.
fn mark<'a>(mut games: impl Iterator<Item = &'a GameScores>) -> &'static str {
    if games.any(|game| game.cut_short() > 0) { "*" } else { "" }
}

fn estimate_cell(Estimate { value, interval, .. }: Estimate) -> String {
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
    rows[1..].iter_mut().flatten().for_each(|cell| *cell = cell.replace('*', r"\*"));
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
