//! The grid of a figure's panels at its printed size, in points from the top left corner. Margins are in
//! ems, which are multiples of the font's size.

use std::ops::Range;

use anyhow::{Result, ensure};

use super::appearance::{Appearance, INCH};
use super::font::Font;
use super::legend::Legend;
use super::{Figure, Vertical};

/// The widths of one column and of two in a paper, and the height that a page has beside a caption.
const COLUMN: f64 = 3.25 * INCH;
const TWO_COLUMNS: f64 = 6.75 * INCH;
const PAGE: f64 = 8.4 * INCH;
const FONT_SIZE: f64 = 7.0;
/// A plot's usual height, as a share of its panel's width.
const ASPECT: f64 = 0.56;
/// The least width of a panel when paac chooses the columns, and the least sides of any plot, in ems.
const COMFORTABLE_PANEL: f64 = 11.0;
const LEAST_WIDTH: f64 = 4.0;
const LEAST_HEIGHT: f64 = 3.0;
/// The height of the labels under an x axis, in ems.
pub const X_LABELS: f64 = 1.5;

/// All that is settled before the axes, whose ticks depend on the plots' height.
pub struct Grid {
    pub font: Font,
    pub width: f64,
    pub height: f64,
    pub columns: usize,
    panels: usize,
    /// From the top of the first plot to the bottom of the last.
    pub span: Range<f64>,
    pub plot_height: f64,
    /// From the top of a plot to that of the one below.
    pub pitch: f64,
    /// The lines of each of these texts.
    pub title: Vec<String>,
    pub x_name: Vec<String>,
    pub row_names: Vec<Vec<String>>,
    pub legend: Legend,
}

impl Grid {
    /// With `shares_x`, only the lowest plots need room for labels under them.
    pub fn of(figure: &Figure, appearance: &Appearance, shares_x: bool) -> Result<Self> {
        let (panels, font) = (figure.panels.len(), Font(appearance.font_size.unwrap_or(FONT_SIZE)));
        let em = font.0;
        let width = appearance.width.unwrap_or(if panels == 1 { COLUMN } else { TWO_COLUMNS });
        let row_names: Vec<_> = match &figure.y {
            Vertical::Rows(names) => names.iter().map(|it| font.wrap(it, width / 3.0)).collect(),
            Vertical::Quantity(_) => Vec::new(),
        };
        let room = width - font.widest(row_names.iter().flatten()) - font.line_height();
        let columns = appearance
            .columns
            .map_or_else(|| usual_columns(figure, room / em), |it| it.min(panels));
        let rows = panels.div_ceil(columns) as f64;

        let title = font.wrap(appearance.title.as_deref().unwrap_or_default(), width - em);
        let x_name = font.wrap(appearance.x_label.as_ref().unwrap_or(&figure.x.name), width - em);
        let legend = Legend::of(&figure.legend, font, width);
        let has_titles = figure.panels.iter().any(|panel| !panel.title.is_empty());
        let above = em * if has_titles { 1.7 } else { 0.6 };
        let gap = above + em * if shares_x { 0.3 } else { X_LABELS + 0.5 };
        let top = font.height(&title) + above;
        let bottom = (X_LABELS + 0.2) * em + font.height(&x_name) + legend.height;

        let within = |height: f64| (height - top - bottom + gap) / rows - gap;
        let has_rows = !row_names.is_empty();
        let least =
            if has_rows { row_heights(&row_names, font).iter().sum() } else { LEAST_HEIGHT * em };
        let plot_height = match appearance.height {
            Some(height) => within(height),
            None if has_rows => least,
            None => {
                let page = PAGE * (width / TWO_COLUMNS).max(1.0);
                (ASPECT * width / columns as f64).min(within(page)).max(least)
            }
        };
        let pitch = plot_height + gap;
        let span = top..top + rows * pitch - gap;
        let height = span.end + bottom;
        let grid = Self {
            font,
            width,
            height,
            columns,
            panels,
            span,
            plot_height,
            pitch,
            title,
            x_name,
            row_names,
            legend,
        };
        ensure!(plot_height >= least, grid.too_little("height", height, "more"));
        Ok(grid)
    }

    pub fn check_width(&self, plot_width: f64) -> Result<()> {
        ensure!(
            plot_width >= LEAST_WIDTH * self.font.0,
            self.too_little("width", self.width, "fewer")
        );
        Ok(())
    }

    fn too_little(&self, side: &str, length: f64, more_or_fewer: &str) -> String {
        let (inches, points) = (length / INCH, self.font.0);
        let (panels, columns) = match self.panels {
            1 => ("a panel".into(), String::new()),
            count => (format!("{count} panels"), format!(", {more_or_fewer} --columns")),
        };
        format!(
            "a {side} of {inches:.2}in is too little for {panels} with text of {points} points; give a larger --{side}{columns} or a smaller --font-size"
        )
    }

    /// Gives the middle of each row, as a share of a plot's height from its top.
    pub fn middles_of_rows(&self) -> Vec<f64> {
        let heights = row_heights(&self.row_names, self.font);
        let middle = |at: usize| heights[..at].iter().sum::<f64>() + heights[at] / 2.0;
        (0..heights.len()).map(|at| middle(at) / heights.iter().sum::<f64>()).collect()
    }
}

fn row_heights(names: &[Vec<String>], font: Font) -> Vec<f64> {
    names.iter().map(|name| font.height(name).max(font.line_height()) + 0.4 * font.0).collect()
}

/// Gives the columns for panels that have so many `ems` of width between them.
fn usual_columns(figure: &Figure, ems: f64) -> usize {
    let count = figure.panels.len();
    let is_one_row = count <= 3 || matches!(figure.y, Vertical::Rows(_));
    let wanted = if is_one_row { count } else { (count as f64).sqrt().ceil() as usize };
    let most = wanted.min((ems / COMFORTABLE_PANEL) as usize).max(1);
    // Fewer columns may need no more rows, and then leave fewer gaps in the last.
    count.div_ceil(count.div_ceil(most))
}
