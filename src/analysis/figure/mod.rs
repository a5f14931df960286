//! A [`Figure`] is panels of numbers. Each kind has a file that computes them. They are written as
//! CSV, or laid out at their printed size and drawn as SVG, which then becomes a PNG or a PDF.

mod appearance;
mod bands;
mod curves;
mod drawing;
mod efficiency;
mod estimates;
mod font;
mod grid;
mod layout;
mod legend;
mod numbers;
mod picture;
mod profiles;
mod ticks;

use std::ops::Range;

pub use appearance::Appearance;
pub use bands::Band;

use super::scores::Entry;
use super::stalls::Counting;
use super::{Axis, Published, Report, short_number};

const NO_HUMAN_SCORES: &str =
    "none of these games has a human score; use --kind curves or improvement";

pub struct Figure {
    panels: Vec<Panel>,
    x: Quantity,
    y: Vertical,
    legend: Vec<Key>,
    /// The CSV's name for the column of `x`. Rows have none, since their value lies along that axis.
    x_column: Option<&'static str>,
    /// What a caption should say. The picture holds none of it.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// What an axis measures.
struct Quantity {
    name: String,
    /// A tick's label is its value divided by this.
    unit: f64,
}

enum Vertical {
    Quantity(Quantity),
    /// The names of the rows that every panel has, from the top down.
    Rows(Vec<String>),
}

#[derive(Default)]
struct Panel {
    /// The game or the statistic.
    name: String,
    /// The name as it is drawn, which is empty where the axes say all.
    title: String,
    marks: Vec<Mark>,
    /// An axis without a range spans the marks.
    x_range: Option<Range<f64>>,
    y_range: Option<Range<f64>>,
}

/// What a panel shows of one setting or published agent.
struct Mark {
    name: String,
    colour: usize,
    counting: Counting,
    is_published: bool,
    /// What the ranges around its values are.
    band: Band,
    shape: Shape,
}

enum Shape {
    /// A line of all the runs together, or of one seed alone.
    Line { points: Vec<Point>, seed: Option<u64> },
    /// A published score, and the place on the x axis at which it was measured, if that is known.
    Level { value: f64, x: Option<f64> },
    /// An estimate in the row of this index.
    Row { index: usize, value: f64, band: Option<[f64; 2]> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Point {
    x: f64,
    value: f64,
    band: Option<[f64; 2]>,
}

/// An entry of the legend. One that explains a style of line has no colour.
struct Key {
    name: String,
    colour: Option<usize>,
    style: Style,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Solid,
    Thin,
    Dotted,
    Dashed,
}

impl Quantity {
    fn new(name: &str, unit: f64) -> Self {
        Self { name: name.into(), unit }
    }

    fn per_cent(name: &str) -> Self {
        Self::new(name, 0.01)
    }
}

impl Mark {
    fn of_runs(name: &str, colour: usize, counting: Counting, band: Band, shape: Shape) -> Self {
        Self { name: name.into(), colour, counting, is_published: false, band, shape }
    }

    fn of_entry(entry: &Entry, band: Band, shape: Shape) -> Self {
        let Entry { name, index, counting, is_published, .. } = *entry;
        Self { is_published, ..Self::of_runs(name, index, counting, band, shape) }
    }

    /// Makes the mark of a published `value` among curves.
    fn level(agent: &Published, colour: usize, value: f64, axis: Axis) -> Self {
        let steps = agent.agent.steps as f64;
        let x = match axis {
            Axis::Steps => Some(steps),
            // Published agents have four frames a step.
            Axis::Frames => Some(4.0 * steps),
            Axis::Time => None,
        };
        let (counting, shape) = (Counting::AsInPapers, Shape::Level { value, x });
        Self {
            is_published: true,
            ..Self::of_runs(&agent.name, colour, counting, Band::None, shape)
        }
    }

    fn style(&self) -> Style {
        match self.shape {
            _ if self.is_published => Style::Dashed,
            _ if self.counting == Counting::Strictly => Style::Dotted,
            Shape::Line { seed: Some(_), .. } => Style::Thin,
            _ => Style::Solid,
        }
    }

    fn points(&self) -> &[Point] {
        if let Shape::Line { points, .. } = &self.shape { points } else { &[] }
    }

    /// Gives its values, and the ends of the ranges around them.
    fn extent(&self) -> Vec<f64> {
        let with = |value, band: Option<[f64; 2]>| band.into_iter().flatten().chain([value]);
        match self.shape {
            Shape::Line { .. } => {
                self.points().iter().flat_map(|it| with(it.value, it.band)).collect()
            }
            Shape::Level { value, .. } => vec![value],
            Shape::Row { value, band, .. } => with(value, band).collect(),
        }
    }
}

impl Panel {
    /// Gives the place of its last point.
    fn end(&self) -> f64 {
        self.marks.iter().flat_map(Mark::points).map(|point| point.x).fold(1e-3, f64::max)
    }
}

impl Figure {
    /// Makes a figure of lines against the steps, frames or time of training.
    fn against(axis: Axis, y: Quantity, panels: Vec<Panel>, legend: Vec<Key>) -> Self {
        let end = panels.iter().map(Panel::end).fold(0.0, f64::max);
        let (column, name, unit) = match axis {
            Axis::Steps => ("steps", "Steps", 1.0),
            Axis::Frames => ("frames", "Frames", 1.0),
            Axis::Time if end < 180.0 => ("seconds", "Seconds", 1.0),
            Axis::Time if end < 3.0 * 3600.0 => ("seconds", "Minutes", 60.0),
            Axis::Time => ("seconds", "Hours", 3600.0),
        };
        let (x, y, x_column) = (Quantity::new(name, unit), Vertical::Quantity(y), Some(column));
        Self { panels, x, y, legend, x_column, notes: Vec::new(), warnings: Vec::new() }
    }
}

/// Gives a key for each setting and published agent that `panels` show, and for each lesser line.
fn keys(settings: Vec<String>, published: &[Published], panels: &[Panel]) -> Vec<Key> {
    let with_steps =
        |it: &Published| format!("{} at {} steps", it.title(), short_number(it.agent.steps as f64));
    let settings = settings.into_iter().map(|name| (name, Style::Solid));
    let agents = settings.chain(published.iter().map(|it| (with_steps(it), Style::Dashed)));
    let agents = (0..).zip(agents).map(|(at, (name, style))| Key { name, colour: Some(at), style });
    let lesser = [("strictly counted", Style::Dotted), ("one seed alone", Style::Thin)]
        .map(|(name, style)| Key { name: name.into(), colour: None, style });
    let is_shown = |key: &Key| {
        let mut marks = panels.iter().flat_map(|panel| &panel.marks);
        marks.any(|mark| key.colour.map_or(mark.style() == key.style, |it| it == mark.colour))
    };
    agents.chain(lesser).filter(is_shown).collect()
}

/// Gives the notes that go with any figure of a report's scores.
fn notes_on(report: &Report) -> Vec<String> {
    let source = format!("Scores are from {}.", report.score_source.in_words());
    let published = report.published.iter().flat_map(Published::caveats);
    let notes = [source].into_iter().chain(report.outside_aggregates());
    notes.chain(report.qualifications()).chain(published).collect()
}
