//! Where each plot and each text of a figure lies on its [`Grid`], in points.

use std::ops::Range;

use anyhow::Result;

use super::appearance::Appearance;
use super::font::Font;
use super::grid::{Grid, X_LABELS};
use super::legend::KEY_INDENT;
use super::ticks::{Scale, range_of};
use super::{Figure, Mark, Panel, Vertical};

/// Panels whose lines all reach this share of the longest have one x axis between them.
const SHARED_X: f64 = 0.9;

pub struct Layout {
    pub size: [f64; 2],
    pub font: Font,
    pub texts: Vec<Text>,
    pub plots: Vec<Plot>,
    /// Where the line of each key of the legend starts.
    pub keys: Vec<[f64; 2]>,
    /// The middle of each row, as a share of a plot's height from its top.
    pub rows: Vec<f64>,
}

/// The rectangle in which a panel's marks lie, and its axes. Rows have no y axis.
pub struct Plot {
    pub across: Range<f64>,
    pub down: Range<f64>,
    pub x: Scale,
    pub y: Option<Scale>,
}

/// One line of text. `at` is half way up its letters.
pub struct Text {
    pub words: String,
    pub at: [f64; 2],
    pub anchor: Anchor,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    Start,
    Middle,
    End,
    /// The middle of a line that runs upwards.
    Upright,
}

impl Layout {
    pub fn of(figure: &Figure, appearance: &Appearance) -> Result<Self> {
        let (x_ranges, shares_x) = x_ranges(figure);
        let grid = Grid::of(figure, appearance, shares_x)?;
        let Grid { font, width, height, columns, plot_height, ref span, .. } = grid;
        let em = font.0;
        let y_axis = if let Vertical::Quantity(it) = &figure.y { Some(it) } else { None };
        let y_name = y_axis.map_or("", |it| appearance.y_label.as_ref().unwrap_or(&it.name));
        let y_name = font.wrap(y_name, span.end - span.start + em);
        let y_scale = |panel: &Panel| {
            let range = panel.y_range.clone().unwrap_or_else(|| extent(panel));
            Some(Scale::new(range, y_axis?.unit, plot_height, |_| 1.5 * em))
        };
        let y_scales = Vec::from_iter(figure.panels.iter().map(y_scale));
        let y_labels = y_scales.iter().flatten().flat_map(|it| &it.ticks).map(|(_, label)| label);
        let gutter = font.widest(y_labels) + 0.8 * em;
        let left = font.widest(grid.row_names.iter().flatten()) + font.height(&y_name);
        let cell_width = (width - left) / columns as f64;
        let plot_width = cell_width - gutter - 0.7 * em;
        grid.check_width(plot_width)?;

        let (texts, plots, keys) = Default::default();
        let rows = grid.middles_of_rows();
        let mut layout = Self { size: [width, height], font, texts, plots, keys, rows };
        for (at, (x_range, y)) in x_ranges.into_iter().zip(y_scales).enumerate() {
            let cell_left = left + (at % columns) as f64 * cell_width;
            let top = span.start + (at / columns) as f64 * grid.pitch;
            let plot = Plot {
                across: cell_left + gutter..cell_left + gutter + plot_width,
                down: top..top + plot_height,
                x: Scale::new(x_range, figure.x.unit, plot_width, |it| font.width(it) + 0.8 * em),
                y,
            };
            let has_x_labels = !shares_x || at + columns >= figure.panels.len();
            layout.label(
                &plot,
                &figure.panels[at].title,
                cell_left..cell_left + cell_width,
                has_x_labels,
            );
            for (row, name) in grid.row_names.iter().enumerate().filter(|_| at % columns == 0) {
                let top = plot.below_top(layout.rows[row]) - font.height(name) / 2.0;
                layout.write(name, [left + 0.2 * em, top], Anchor::End);
            }
            layout.plots.push(plot);
        }
        layout.write(&y_name, [0.0, span.start.midpoint(span.end)], Anchor::Upright);
        layout.surround(&grid);
        Ok(layout)
    }

    /// Writes the title over the plots, and the x axis's name and the legend under them.
    fn surround(&mut self, Grid { font, width, columns, span, title, x_name, legend, .. }: &Grid) {
        let plots = self.plots[0].across.start..self.plots[columns - 1].across.end;
        let middle = |its: f64| centred(&plots, its, &(0.2 * font.0..width - 0.2 * font.0));
        let below = span.end + X_LABELS * font.0;
        self.write(title, [middle(font.widest(title)), 0.0], Anchor::Middle);
        self.write(x_name, [middle(font.widest(x_name)), below], Anchor::Middle);
        for ([x, y], name) in &legend.entries {
            let x = middle(legend.width) - legend.width / 2.0 + x;
            let y = below + font.height(x_name) + y;
            self.keys.push([x, y + font.line_height() / 2.0]);
            self.write(name, [x + KEY_INDENT * font.0, y], Anchor::Start);
        }
    }

    /// Writes a panel's title and the labels of its ticks, none of which leaves its `cell`.
    fn label(&mut self, plot: &Plot, title: &str, cell: Range<f64>, has_x_labels: bool) {
        let (font, em) = (self.font, self.font.0);
        let cell = cell.start + 0.15 * em..cell.end - 0.15 * em;
        let mut write =
            |words: &str, at, anchor| self.texts.push(Text { words: words.into(), at, anchor });
        let title = font.shorten(title, cell.end - cell.start);
        if !title.is_empty() {
            let x = centred(&plot.across, font.width(&title), &cell);
            write(&title, [x, plot.down.start - 0.9 * em], Anchor::Middle);
        }
        for (value, label) in plot.x.ticks.iter().filter(|_| has_x_labels) {
            let x = centred(&(plot.x_of(*value)..plot.x_of(*value)), font.width(label), &cell);
            write(label, [x, plot.down.end + 0.9 * em], Anchor::Middle);
        }
        for (value, label) in plot.y.iter().flat_map(|it| &it.ticks) {
            write(label, [plot.across.start - 0.5 * em, plot.y_of(*value)], Anchor::End);
        }
    }

    /// Writes `lines` down from `y`, or if they are upright, rightwards from `x`.
    fn write(&mut self, lines: &[String], [x, y]: [f64; 2], anchor: Anchor) {
        for (number, words) in lines.iter().cloned().enumerate() {
            let offset = (number as f64 + 0.5) * self.font.line_height();
            let at = if anchor == Anchor::Upright { [x + offset, y] } else { [x, y + offset] };
            self.texts.push(Text { words, at, anchor });
        }
    }
}

impl Plot {
    pub fn x_of(&self, value: f64) -> f64 {
        self.across.start + self.x.share(value) * (self.across.end - self.across.start)
    }

    pub fn y_of(&self, value: f64) -> f64 {
        self.below_top(1.0 - self.y.as_ref().map_or(0.0, |it| it.share(value)))
    }

    pub fn below_top(&self, share: f64) -> f64 {
        self.down.start + share * (self.down.end - self.down.start)
    }
}

/// Gives the range of each panel's x axis, and whether they are all one.
fn x_ranges(figure: &Figure) -> (Vec<Range<f64>>, bool) {
    let has_lines = matches!(figure.y, Vertical::Quantity(_));
    let longest = figure.panels.iter().map(Panel::end).fold(0.0, f64::max);
    let is_shared = has_lines && figure.panels.iter().all(|it| it.end() >= SHARED_X * longest);
    let range = |panel: &Panel| match &panel.x_range {
        Some(range) => range.clone(),
        // The margin keeps the last tick of a run that ends just short of a round number.
        None if has_lines => 0.0..1.02 * if is_shared { longest } else { panel.end() },
        None => extent(panel),
    };
    (figure.panels.iter().map(range).collect(), is_shared)
}

fn extent(panel: &Panel) -> Range<f64> {
    range_of(panel.marks.iter().flat_map(Mark::extent))
}

/// Gives the middle of something of this `width`, as near the middle of `over` as `bounds` allow.
fn centred(over: &Range<f64>, width: f64, bounds: &Range<f64>) -> f64 {
    over.start.midpoint(over.end).min(bounds.end - width / 2.0).max(bounds.start + width / 2.0)
}
