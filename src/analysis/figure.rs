//! Learning curves drawn as SVG, and that as PNG.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use resvg::{tiny_skia, usvg};

use super::curves::{Panel, Point};
use super::settings::Setting;
use super::{Axis, Comparison};

/// plotters rounds to whole units, so it draws in quarters of a pixel.
const PIXEL: u32 = 4;
const PANEL: (u32, u32) = (440 * PIXEL, 300 * PIXEL);
const LEGEND_LINE: u32 = 20 * PIXEL;
/// In pixels: where a label begins, and the width of its letters with a margin.
const LEGEND_INDENT: u32 = 52;
const LEGEND_LETTER: u32 = 9;
const INK: RGBColor = RGBColor(0x33, 0x33, 0x33);
const GRID: RGBColor = RGBColor(0xE8, 0xE8, 0xE8);
/// Okabe and Ito's, which people with any colour vision tell apart.
const COLOURS: [u32; 7] = [0x0072B2, 0xD55E00, 0x009E73, 0xCC79A7, 0xE69F00, 0x56B4E9, 0x000000];
/// A small figure's PNG has two pixels to each of the SVG's.
const MOST_PANELS_DOUBLED: usize = 16;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub struct Figure<'a> {
    pub comparison: &'a Comparison,
    pub panels: &'a [Panel],
    pub axis: Axis,
    /// The games that each score is the mean of.
    pub window: usize,
}

impl<'a> Figure<'a> {
    pub fn to_svg(&self) -> Result<String> {
        let count = self.panels.len();
        let columns = if count <= 3 { count } else { (count as f64).sqrt().ceil() as usize };
        let rows = count.div_ceil(columns);
        let (width, panels_height) = (columns as u32 * PANEL.0, rows as u32 * PANEL.1);
        let letters = ((width / PIXEL - LEGEND_INDENT) / LEGEND_LETTER) as usize;
        let lines_of = |setting: &'a Setting| textwrap::wrap(&setting.name, letters);
        let legend: Vec<_> = self.comparison.settings.iter().map(lines_of).collect();
        let height =
            panels_height + (legend.iter().map(Vec::len).sum::<usize>() as u32 + 2) * LEGEND_LINE;

        let mut svg = String::new();
        {
            let whole = SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area();
            whole.fill(&WHITE)?;
            let (above, below) = whole.split_vertically(panels_height);
            for (area, panel) in above.split_evenly((rows, columns)).iter().zip(self.panels) {
                self.draw_panel(area, panel)?;
            }
            self.draw_legend(&below, &legend)?;
            whole.present()?;
        }
        let size = |unit| format!(r#"width="{}" height="{}""#, width / unit, height / unit);
        Ok(svg.replacen(&size(1), &size(PIXEL), 1))
    }

    pub fn to_png(&self) -> Result<Vec<u8>> {
        let mut options = usvg::Options::default();
        options.fontdb_mut().load_font_data(dejavu::sans::regular().into());
        options.fontdb_mut().set_sans_serif_family("DejaVu Sans");
        let tree = usvg::Tree::from_str(&self.to_svg()?, &options)?;
        let zoom = if self.panels.len() <= MOST_PANELS_DOUBLED { 2.0 } else { 1.0 };
        let size = tree.size().to_int_size().scale_by(zoom);
        let mut pixels = (size
            .and_then(|size| tiny_skia::Pixmap::new(size.width(), size.height())))
        .context("the figure is too large for a PNG; write an SVG")?;
        resvg::render(&tree, tiny_skia::Transform::from_scale(zoom, zoom), &mut pixels.as_mut());
        Ok(pixels.encode_png()?)
    }

    fn draw_panel(&self, area: &Area, panel: &Panel) -> Result<()> {
        let points = || panel.curves.iter().flat_map(|curve| &curve.points);
        let end = points().map(|point| point.x).fold(1e-3, f64::max);
        let (x_name, x_unit) = match self.axis {
            Axis::Steps => ("steps", 1.0),
            Axis::Time if end < 180.0 => ("seconds", 1.0),
            Axis::Time if end < 3.0 * 3600.0 => ("minutes", 60.0),
            Axis::Time => ("hours", 3600.0),
        };
        let mut chart = ChartBuilder::on(area)
            .caption(&panel.game, font(19))
            .margin(8 * PIXEL)
            .margin_right(22 * PIXEL)
            .x_label_area_size(40 * PIXEL)
            .y_label_area_size(58 * PIXEL)
            .build_cartesian_2d(0.0..end / x_unit, score_range(points()))?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID.stroke_width(PIXEL))
            .axis_style(INK.stroke_width(PIXEL))
            .set_all_tick_mark_size(4 * PIXEL)
            .label_style(font(14))
            .x_labels(7)
            .y_labels(8)
            .x_label_formatter(&|&x| short_number(x))
            .y_label_formatter(&|&y| short_number(y))
            .x_desc(x_name)
            .y_desc("score")
            .draw()?;

        for curve in &panel.curves {
            let lower = curve.points.iter().map(|point| (point.x / x_unit, point.lowest));
            let upper = curve.points.iter().map(|point| (point.x / x_unit, point.highest));
            let outline: Vec<_> = lower.chain(upper.rev()).collect();
            chart.draw_series([Polygon::new(outline, colour(curve.setting).mix(0.2))])?;
        }
        for curve in &panel.curves {
            let (pen, last) = (pen(curve.setting), curve.points.last());
            let means = curve.points.iter().map(|point| (point.x / x_unit, point.mean));
            chart.draw_series(LineSeries::new(means, pen))?;
            // A run of one game has no line to see.
            let dot =
                |end: &Point| Circle::new((end.x / x_unit, end.mean), 2 * PIXEL, pen.filled());
            chart.draw_series(last.map(dot))?;
        }
        Ok(())
    }

    fn draw_legend(&self, area: &Area, labels: &[Vec<Cow<str>>]) -> Result<()> {
        let at = |x: u32, line: usize| {
            ((x * PIXEL) as i32, (2 * line as i32 + 1) * LEGEND_LINE as i32 / 2)
        };
        let style = |size| font(size).pos(Pos::new(HPos::Left, VPos::Center));
        let settings = &self.comparison.settings;
        let mut line = 0;
        for (index, label) in labels.iter().enumerate() {
            area.draw(&PathElement::new([at(20, line), at(44, line)], pen(index)))?;
            for part in label {
                area.draw_text(part, &style(15), at(LEGEND_INDENT, line))?;
                line += 1;
            }
        }
        let has_seeds = settings.iter().any(|setting| {
            setting.runs.iter().any(|run| setting.runs_of(&run.game).nth(1).is_some())
        });
        let smoothing = match self.window {
            1 => "The latest game".into(),
            games => format!("Mean of the last {games} games"),
        };
        let seeds = if has_seeds { "; band: lowest to highest seed" } else { "" };
        Ok(area.draw_text(&format!("{smoothing}{seeds}"), &style(13), at(20, line))?)
    }
}

fn score_range<'a>(points: impl Iterator<Item = &'a Point>) -> Range<f64> {
    let (lowest, highest) = points
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), point| {
            (low.min(point.lowest), high.max(point.highest))
        });
    // A flat curve needs room too, at any size of score.
    let margin = (0.05 * (highest - lowest)).max(0.01 * highest.abs()).max(0.1);
    lowest - margin..highest + margin
}

fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size * PIXEL).into_font().color(&INK)
}

fn pen(setting: usize) -> ShapeStyle {
    colour(setting).stroke_width(3 * PIXEL / 2)
}

fn colour(setting: usize) -> RGBAColor {
    match COLOURS.get(setting).map(|colour| colour.to_be_bytes()) {
        Some([_, red, green, blue]) => RGBColor(red, green, blue).into(),
        // Steps of the golden angle keep any number of hues apart.
        None => HSLColor((setting as f64 * 0.381_966).fract(), 0.6, 0.4).to_rgba(),
    }
}

/// 2500000 as `2.5M`.
fn short_number(number: f64) -> String {
    let units = [(1e9, "B"), (1e6, "M"), (1e3, "k")];
    let (unit, suffix) =
        units.into_iter().find(|(unit, _)| number.abs() >= *unit).unwrap_or((1.0, ""));
    // Adding zero turns -0 into 0.
    format!("{}{suffix}", (number / unit * 1e4).round() / 1e4 + 0.0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn ticks_are_short_and_free_of_rounding_noise() {
        let ticks = [2.5e6, 500e3, -1500.0, 999.0, 0.1 + 0.2, -1e-17].map(super::short_number);
        assert_eq!(ticks, ["2.5M", "500k", "-1.5k", "999", "0.3", "0"]);
    }
}
