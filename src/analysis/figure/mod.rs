//! A [`Figure`] is panels over a legend. It is drawn as SVG, and that becomes a PNG or a PDF.

mod estimates;
mod lines;

use std::ops::Range;

use anyhow::{Context, Result, anyhow};
use krilla::page::PageSettings;
use krilla_svg::{SurfaceExt, SvgSettings};
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use resvg::{tiny_skia, usvg};

use super::{Published, Report, short_number};
use crate::text;

/// plotters rounds to whole units, so it draws in quarters of a pixel.
const PIXEL: u32 = 4;
// These sizes are in pixels. A letter's width includes a margin.
const PANEL_WIDTH: u32 = 440;
const PANEL_HEIGHT: u32 = 300;
const LINE: u32 = 20;
const LETTER: u32 = 9;
const LEGEND_INDENT: u32 = 52;
/// A panel's title has at most this many letters.
const LONGEST_CAPTION: usize = 40;
const INK: RGBColor = RGBColor(0x33, 0x33, 0x33);
const GRID: RGBColor = RGBColor(0xE8, 0xE8, 0xE8);
/// Okabe and Ito's palette, which people with any colour vision can tell apart.
const COLOURS: [u32; 7] = [0x0072B2, 0xD55E00, 0x009E73, 0xCC79A7, 0xE69F00, 0x56B4E9, 0x000000];
/// A figure with at most this many panels has its PNG drawn at twice the SVG's size.
const MOST_PANELS_DOUBLED: usize = 16;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

pub struct Figure {
    pub svg: String,
    panels: usize,
}

/// The title and the axis labels that the user gave, which replace the default ones.
pub struct Titles {
    pub figure: Option<String>,
    pub x: Option<String>,
    pub y: Option<String>,
}

struct Layout<'a> {
    titles: &'a Titles,
    panels: usize,
    /// A panel's height in pixels.
    panel_height: u32,
    /// The legend has an entry for each colour.
    legend: Vec<LegendEntry>,
    notes: Vec<String>,
}

struct LegendEntry {
    name: String,
    /// A published agent's line is dashed.
    is_published: bool,
}

struct Scale<'a> {
    range: Range<f64>,
    /// An axis without a name has no ticks. Only a y axis may lack one.
    name: Option<&'a str>,
}

impl<'a> Scale<'a> {
    fn named(range: Range<f64>, name: &'a str) -> Self {
        Self { range, name: Some(name) }
    }
}

impl Layout<'_> {
    fn draw(self, draw_panel: impl Fn(&Area, usize) -> Result<()>) -> Result<Figure> {
        let count = self.panels;
        let columns = if count <= 3 { count } else { (count as f64).sqrt().ceil() as usize };
        let rows = count.div_ceil(columns);
        let (width, panels_height) =
            (columns as u32 * PANEL_WIDTH, rows as u32 * self.panel_height);
        let letters = ((width - LEGEND_INDENT) / LETTER) as usize;
        let title =
            Vec::from_iter(self.titles.figure.iter().flat_map(|it| wrap(it, letters * 3 / 4)));
        let legend = Vec::from_iter(self.legend.iter().map(|it| wrap(&it.name, letters)));
        let notes = Vec::from_iter(self.notes.iter().flat_map(|note| wrap(note, letters * 5 / 4)));
        let lines_below = legend.iter().map(Vec::len).sum::<usize>() + notes.len() + 1;
        let top = title.len() as u32 * (LINE + 8);
        let height = top + panels_height + lines_below as u32 * LINE;

        let mut svg = String::new();
        {
            let size = (width * PIXEL, height * PIXEL);
            let whole = SVGBackend::with_string(&mut svg, size).into_drawing_area();
            whole.fill(&WHITE)?;
            let style = font(21).pos(Pos::new(HPos::Center, VPos::Center));
            for (line, text) in (0..).zip(&title) {
                whole.draw_text(text, &style, at(width / 2, 17 + line * (LINE + 8)))?;
            }
            let (_, rest) = whole.split_vertically(top * PIXEL);
            let (above, below) = rest.split_vertically(panels_height * PIXEL);
            for (area, panel) in above.split_evenly((rows, columns)).iter().zip(0..count) {
                draw_panel(area, panel)?;
            }
            let mut y = LINE / 2;
            for (index, (name, entry)) in legend.iter().zip(&self.legend).enumerate() {
                let ends = [at(20, y), at(44, y)];
                match entry.is_published {
                    true => below.draw(&DashedPathElement::new(
                        ends,
                        6 * PIXEL,
                        3 * PIXEL,
                        pen(index),
                    ))?,
                    false => below.draw(&PathElement::new(ends, pen(index)))?,
                }
                y = write_lines(&below, name, 15, LEGEND_INDENT, y)?;
            }
            write_lines(&below, &notes, 13, 20, y)?;
            whole.present()?;
        }
        let size = |unit| format!(r#"width="{}" height="{}""#, width * unit, height * unit);
        Ok(Figure { svg: svg.replacen(&size(PIXEL), &size(1), 1), panels: count })
    }
}

impl Figure {
    pub fn to_png(&self) -> Result<Vec<u8>> {
        let tree = self.tree()?;
        let zoom = if self.panels <= MOST_PANELS_DOUBLED { 2.0 } else { 1.0 };
        let size = tree.size().to_int_size().scale_by(zoom);
        let mut pixels = (size
            .and_then(|size| tiny_skia::Pixmap::new(size.width(), size.height())))
        .context("the figure is too large for a PNG; write an SVG")?;
        resvg::render(&tree, tiny_skia::Transform::from_scale(zoom, zoom), &mut pixels.as_mut());
        Ok(pixels.encode_png()?)
    }

    /// Makes a PDF with one page of the figure's size, and with the font embedded.
    pub fn to_pdf(&self) -> Result<Vec<u8>> {
        let (tree, mut document) = (self.tree()?, krilla::Document::new());
        let size = krilla::geom::Size::from_wh(tree.size().width(), tree.size().height());
        let size = size.expect("a figure has panels");
        let mut page = document.start_page_with(PageSettings::new(size));
        let mut surface = page.surface();
        surface.draw_svg(&tree, size, SvgSettings::default());
        surface.finish();
        page.finish();
        document.finish().map_err(|error| anyhow!("cannot make a PDF ({error:?}); write an SVG"))
    }

    fn tree(&self) -> Result<usvg::Tree> {
        let mut options = usvg::Options::default();
        options.fontdb_mut().load_font_data(dejavu::sans::regular().into());
        options.fontdb_mut().set_sans_serif_family("DejaVu Sans");
        Ok(usvg::Tree::from_str(&self.svg, &options)?)
    }
}

/// Draws a panel's title, grid and axes.
fn chart<'a, 'b>(
    area: &'a Area<'b>,
    title: &str,
    Scale { range: x_range, name: x_name }: Scale,
    Scale { range: y_range, name: y_name }: Scale,
) -> Result<Chart<'a, 'b>> {
    // The ticks of a small metric, such as the learning rate, have many digits.
    let is_small = y_range.start.abs().max(y_range.end.abs()) < 0.1;
    let left = y_name.map_or(0, |_| if is_small { 90 } else { 62 });
    let mut chart = ChartBuilder::on(area)
        .caption(text::shortened(title, LONGEST_CAPTION), font(19))
        .margin(8 * PIXEL)
        .margin_left(if left == 0 { 22 } else { 8 } * PIXEL)
        .margin_right(22 * PIXEL)
        .x_label_area_size(40 * PIXEL)
        .y_label_area_size(left * PIXEL)
        .build_cartesian_2d(x_range, y_range)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID.stroke_width(PIXEL))
        .axis_style(INK.stroke_width(PIXEL))
        .set_all_tick_mark_size(4 * PIXEL)
        .label_style(font(14))
        .x_labels(7)
        .y_labels(y_name.map_or(0, |_| 8))
        .x_label_formatter(&|&x| short_number(x))
        .y_label_formatter(&|&y| short_number(y))
        .x_desc(x_name.unwrap_or_default())
        .y_desc(y_name.unwrap_or_default())
        .draw()?;
    Ok(chart)
}

/// Gives the notes that go with any figure of a report's scores.
fn notes_on(report: &Report) -> Vec<String> {
    let published = report.published.iter().flat_map(Published::caveats);
    report.qualifications().into_iter().chain(published).collect()
}

/// Gives the range of `values` with a margin. The range is not empty even if all are equal.
fn range_of(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (lowest, highest) = values
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), it| (low.min(it), high.max(it)));
    let margin = (0.05 * (highest - lowest)).max(0.01 * highest.abs());
    let margin = if margin > 1e-30 { margin } else { 0.1 };
    lowest - margin..highest + margin
}

fn wrap(text: &str, letters: usize) -> Vec<String> {
    textwrap::wrap(text, letters).into_iter().map(Into::into).collect()
}

/// Writes `lines` from the pixel at `x` and `y` down, and gives the `y` of the next line.
fn write_lines(area: &Area, lines: &[String], size: u32, x: u32, y: u32) -> Result<u32> {
    for (line, text) in (0..).zip(lines) {
        area.draw_text(text, &left_aligned(size), at(x, y + line * LINE))?;
    }
    Ok(y + lines.len() as u32 * LINE)
}

fn at(x: u32, y: u32) -> (i32, i32) {
    ((x * PIXEL) as i32, (y * PIXEL) as i32)
}

fn left_aligned(size: u32) -> TextStyle<'static> {
    font(size).pos(Pos::new(HPos::Left, VPos::Center))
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
