//! Figures of estimates and their intervals: aggregates, and probabilities of improvement.

use anyhow::{Result, ensure};
use plotters::prelude::*;

use super::{Area, Figure, LETTER, LINE, Layout, PANEL_WIDTH, PIXEL, Scale, Titles};
use super::{chart, colour, left_aligned, notes_on, pen, range_of, wrap};
use crate::analysis::Report;
use crate::analysis::aggregates::NAMES;
use crate::analysis::scores::{Entry, Improvement};
use crate::analysis::stalls::Counting;
use crate::analysis::statistics::{ENOUGH_SEEDS, Estimate};

pub(super) const NO_HUMAN_SCORES: &str =
    "none of these games has a human score; use --kind curves or improvement";
/// The heights in pixels of a row's bar, and of a panel's title and axis together.
const BAR: u32 = 22;
const FRAME: u32 = 90;

/// A row has a name above an estimate. An agent that lacks some of the games may have no estimate.
struct Row {
    name: Vec<String>,
    estimate: Option<Estimate>,
}

impl Figure {
    pub fn of_aggregates(report: &Report, titles: &Titles) -> Result<Self> {
        let entries = report.entries();
        let rows_of = |at: usize| {
            let row = |it: &Entry| Row::new(&it.title, it.aggregates.and_then(|all| all.all()[at]));
            Vec::from_iter(entries.iter().map(row))
        };
        let mut panels = Vec::from_iter((0..NAMES.len()).map(|at| (NAMES[at].1, rows_of(at))));
        panels.retain(|(_, rows)| rows.iter().any(|row| row.estimate.is_some()));
        ensure!(!panels.is_empty(), NO_HUMAN_SCORES);
        let layout = layout(titles, &panels[0].1, report);
        Layout { panels: panels.len(), ..layout }.draw(|area, panel| {
            let (title, rows) = &panels[panel];
            let ends = rows.iter().flat_map(|row| row.estimate).flat_map(|it| {
                [it.value]
                    .into_iter()
                    .chain(it.interval.or(it.bootstrap_percentiles).into_iter().flatten())
            });
            let range = range_of(ends.map(|end| 100.0 * end));
            draw_rows(
                area,
                title,
                Scale::named(range, titles.x.as_deref().unwrap_or("per cent of human")),
                rows,
            )
        })
    }

    pub fn of_improvements(report: &Report, titles: &Titles) -> Result<Self> {
        let rows_of = |it: &Improvement| {
            let name = format!("{} over {}", it.setting, it.over);
            let [usual, strict] = Counting::BOTH.map(|counting| {
                let probability = counting.choose(it.probability, it.strict_probability);
                Row::new(&(counting.title(&name) + counting.mark(it.counts)), Some(probability))
            });
            [usual].into_iter().chain((it.counts.stalled > 0).then_some(strict))
        };
        let rows = Vec::from_iter(report.improvements.iter().flat_map(rows_of));
        ensure!(
            !rows.is_empty(),
            "an improvement needs two settings that share a game; name more runs"
        );
        layout(titles, &rows, report).draw(|area, _| {
            let x_axis = Scale::named(0.0..100.0, titles.x.as_deref().unwrap_or("per cent"));
            draw_rows(area, "Probability of improvement", x_axis, &rows)
        })
    }
}

impl Row {
    fn new(name: &str, estimate: Option<Estimate>) -> Self {
        Self { name: wrap(name, ((PANEL_WIDTH - 50) / LETTER) as usize), estimate }
    }

    fn height(&self) -> u32 {
        self.name.len() as u32 * LINE + BAR
    }
}

/// Lays out a figure with one panel of these rows.
fn layout<'a>(titles: &'a Titles, rows: &[Row], report: &Report) -> Layout<'a> {
    let estimates = || rows.iter().flat_map(|row| row.estimate);
    let has_bars = estimates().any(|it| it.interval.is_some());
    let has_lines =
        estimates().any(|it| it.interval.is_none() && it.bootstrap_percentiles.is_some());
    let notes = [
        has_bars.then(|| "Bar: a 95% stratified bootstrap t interval".into()),
        has_lines.then(|| {
            format!("Thin line: the middle 95% of the resamples, which is too narrow with so few seeds. An interval needs {ENOUGH_SEEDS}.")
        }),
    ];
    Layout {
        titles,
        panels: 1,
        panel_height: FRAME + rows.iter().map(Row::height).sum::<u32>(),
        legend: Vec::new(),
        notes: notes.into_iter().flatten().chain(notes_on(report)).collect(),
    }
}

/// The x axis is in per cent, and the y axis in pixels below the top.
fn draw_rows(area: &Area, title: &str, x_axis: Scale, rows: &[Row]) -> Result<()> {
    let (left, height) = (x_axis.range.start, rows.iter().map(Row::height).sum::<u32>());
    let mut chart =
        chart(area, title, x_axis, Scale { range: -f64::from(height)..0.0, name: None })?;
    let mut bottom = 0;
    for (index, row) in rows.iter().enumerate() {
        for (line, text) in (0..).zip(&row.name) {
            let y = -f64::from(bottom + line * LINE + LINE / 2);
            chart.draw_series([Text::new(text.clone(), (left, y), left_aligned(14))])?;
        }
        bottom += row.height();
        let Some(Estimate { value, interval, bootstrap_percentiles }) = row.estimate else {
            continue;
        };
        let point =
            |x: f64, rise: f64| (100.0 * x, f64::from(BAR / 2 + 2) - f64::from(bottom) + rise);
        if let Some([low, high]) = interval {
            let corners = [point(low, 7.0), point(high, -7.0)];
            chart.draw_series([Rectangle::new(corners, colour(index).mix(0.45).filled())])?;
        } else if let Some(ends) = bootstrap_percentiles {
            chart.draw_series([PathElement::new(ends.map(|end| point(end, 0.0)), pen(index))])?;
        }
        chart.draw_series([Circle::new(point(value, 0.0), 4 * PIXEL, colour(index).filled())])?;
    }
    Ok(())
}
