//! The formats of a report, and those of them that are plain tables.

use std::iter::once;

use anyhow::Result;
use clap::ValueEnum;

use super::table::{Medium, RatioTable, Table, published_rows};
use super::{Published, Report};
use crate::text;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    #[value(alias = "tex")]
    Latex,
    Tabular,
    Csv,
    Json,
}

impl Report {
    pub fn to(&self, format: Format) -> Result<String> {
        let is_latex = [Format::Latex, Format::Tabular].contains(&format);
        let table = self.table(if is_latex { Medium::Paper } else { Medium::Screen });
        let tables = |format: fn(&[Vec<String>]) -> String| {
            let ratios = table.ratios.iter().map(|it| table.ratio_rows(it));
            Vec::from_iter(once(table.rows()).chain(ratios).map(|it| format(&it))).join("\n\n")
        };
        Ok(match format {
            Format::Text => format!("{}\n\n{}", tables(text_table), table.notes.join("\n")),
            Format::Markdown => {
                let notes: Vec<_> =
                    table.notes.iter().map(|note| markdown_paragraph(note)).collect();
                format!("{}\n\n{}", tables(markdown_table), notes.join("\n\n"))
            }
            Format::Latex => table.to_latex(),
            Format::Tabular => table.to_tabular(),
            Format::Csv => self.to_csv()?,
            Format::Json => serde_json::to_string(self)?,
        })
    }

    /// Gives the notes that `format` leaves for the terminal.
    pub fn notes_beside(&self, format: Format) -> Vec<String> {
        if format != Format::Tabular {
            return Vec::new();
        }
        let mut notes = self.notes(Medium::Paper);
        let unnamed = self.settings.iter().find(|it| it.name.contains('='));
        notes.extend(unnamed.map(|it| {
            let label = text::shell_word(&format!("{}=NAME", it.name));
            format!("To head a column with a name in place of its values, give `--label {label}`.")
        }));
        notes
    }
}

impl Table {
    /// Gives the table as rows of text. Each of its columns becomes two: the score, and its per
    /// cent of human.
    fn rows(&self) -> Vec<Vec<String>> {
        let row = |title: &str, cells: Vec<[String; 2]>| {
            Vec::from_iter(once(title.into()).chain(cells.into_iter().flatten()))
        };
        let header = self.columns.iter().map(|name| [name.clone(), "human %".into()]).collect();
        let games = self.games.iter().map(|it| {
            row(
                &it.title,
                it.cells.iter().map(|(score, share)| [score.to_string(), share.clone()]).collect(),
            )
        });
        let aggregates = self.aggregates.iter().map(|it| {
            row(&it.title, it.cells.iter().map(|cell| [String::new(), cell.to_string()]).collect())
        });
        once(row("game", header)).chain(games).chain(aggregates).collect()
    }

    fn ratio_rows(&self, RatioTable { title, games, summary }: &RatioTable) -> Vec<Vec<String>> {
        let header = once(title).chain(&self.columns[..summary[0].cells.len()]).cloned().collect();
        let rows = games.iter().chain(summary).map(|row| {
            once(row.title.clone()).chain(row.cells.iter().map(ToString::to_string)).collect()
        });
        once(header).chain(rows).collect()
    }
}

/// Formats the table of published agents. Their sources are long, and so are not padded.
pub fn published_table(agents: &[Published]) -> String {
    let mut rows = published_rows(agents);
    let sources = Vec::from_iter(rows.iter_mut().filter_map(Vec::pop));
    let lines = padded(&rows).into_iter().zip(sources);
    Vec::from_iter(lines.map(|(row, source)| format!("{}   {source}", row.join("   ")))).join("\n")
}

pub fn text_table(rows: &[Vec<String>]) -> String {
    let lines = padded(rows).into_iter().map(|row| row.join("   ").trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}

fn markdown_table(rows: &[Vec<String>]) -> String {
    let mut rows = rows.to_vec();
    rows[0].iter_mut().for_each(|title| *title = markdown_text(title));
    for row in &mut rows[1..] {
        row[0] = markdown_text(&row[0]);
        row[1..].iter_mut().for_each(|cell| *cell = cell.replace('*', r"\*"));
    }
    rows.insert(1, once("---").chain(vec!["--:"; rows[0].len() - 1]).map(Into::into).collect());
    let lines = padded(&rows).into_iter().map(|row| format!("| {} |", row.join(" | ")));
    lines.collect::<Vec<_>>().join("\n")
}

/// Pads the cells, aligning the first column to the left and the others to the right.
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
        |letter| r"\`*_[]<>|&~$#".contains(letter).then_some('\\').into_iter().chain([letter]);
    text.chars().flat_map(escaped).collect()
}

/// A note may start with a user's name, which must not start a list or a block of code.
fn markdown_paragraph(note: &str) -> String {
    let mut paragraph = markdown_text(note.trim_start());
    let after_number = paragraph.trim_start_matches(|it: char| it.is_ascii_digit());
    if after_number.starts_with(['-', '+', '.', ')']) {
        paragraph.insert(paragraph.len() - after_number.len(), '\\');
    }
    paragraph
}
