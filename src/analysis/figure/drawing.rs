//! Draws a figure as SVG, in points. Pens and dots are sized in ems, so they grow with the font.

use svg::Document;
use svg::node::element::{self, Circle, Group, Polygon, Polyline, Rectangle};

use super::layout::{Anchor, Layout, Plot, Text};
use super::legend::KEY_INDENT;
use super::{Band, Figure, Mark, Point, Shape, Style, font};

const INK: &str = "#222222";
const GRID: &str = "#E4E4E4";
/// Okabe and Ito's palette, which people with any colour vision can tell apart.
const COLOURS: [&str; 7] =
    ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"];
const PEN: f64 = 0.13;
const THIN_PEN: f64 = 0.06;
const TICK: f64 = 0.3;

struct Canvas<'a> {
    layout: &'a Layout,
    em: f64,
    shapes: Vec<Box<dyn svg::Node>>,
}

pub fn svg(figure: &Figure, layout: &Layout) -> String {
    let mut canvas = Canvas { layout, em: layout.font.0, shapes: Vec::new() };
    for (panel, plot) in figure.panels.iter().zip(&layout.plots) {
        canvas.axes(plot);
        panel.marks.iter().for_each(|mark| canvas.band(plot, mark));
        panel.marks.iter().for_each(|mark| canvas.values(plot, mark));
    }
    for (key, &[x, y]) in figure.legend.iter().zip(&layout.keys) {
        let ends = [[x, y], [x + (KEY_INDENT - 0.5) * canvas.em, y]];
        canvas.line(ends, &key.colour.map_or(INK.into(), colour), key.style);
    }
    let shapes = Group::new().set("fill", "none").set("stroke-linejoin", "round");
    let texts = Group::new().set("fill", INK).set("font-size", canvas.em);
    let texts = texts.set("font-family", format!("'{}', sans-serif", font::FAMILY));
    let [width, height] = layout.size.map(rounded);
    let document = Document::new()
        .set("width", format!("{width}pt"))
        .set("height", format!("{height}pt"))
        .set("viewBox", (0, 0, width, height))
        .add(Rectangle::new().set("width", width).set("height", height).set("fill", "white"))
        .add(canvas.shapes.into_iter().fold(shapes, Group::add))
        .add(layout.texts.iter().map(text).fold(texts, Group::add));
    format!("{document}\n")
}

impl Canvas<'_> {
    fn axes(&mut self, plot: &Plot) {
        let Plot { across, down, x, y } = plot;
        let (tick, left, bottom) = (TICK * self.em, across.start, down.end);
        for x in x.ticks.iter().map(|(value, _)| plot.x_of(*value)) {
            self.line([[x, down.start], [x, bottom]], GRID, Style::Thin);
            self.line([[x, bottom], [x, bottom + tick]], INK, Style::Thin);
        }
        for y in y.iter().flat_map(|it| &it.ticks).map(|(value, _)| plot.y_of(*value)) {
            self.line([[left, y], [across.end, y]], GRID, Style::Thin);
            self.line([[left - tick, y], [left, y]], INK, Style::Thin);
        }
        let top = y.as_ref().map(|_| [left, down.start]);
        self.line(top.into_iter().chain([[left, bottom], [across.end, bottom]]), INK, Style::Thin);
    }

    fn band(&mut self, plot: &Plot, mark: &Mark) {
        let colour = colour(mark.colour);
        let edge = |side: usize| {
            let place = move |it: &Point| Some([plot.x_of(it.x), plot.y_of(it.band?[side])]);
            mark.points().iter().filter_map(place)
        };
        match mark.shape {
            Shape::Row { index, band: Some(ends), .. } => {
                let y = plot.below_top(self.layout.rows[index]);
                let [low, high] = ends.map(|end| plot.x_of(end));
                let [top, bottom] = [y - 0.45 * self.em, y + 0.45 * self.em];
                // A thin line tells the percentiles from an interval, which can be trusted further.
                match mark.band {
                    Band::Percentiles => self.line([[low, y], [high, y]], &colour, Style::Solid),
                    _ => self.area(
                        [[low, top], [high, top], [high, bottom], [low, bottom]],
                        &colour,
                        0.4,
                    ),
                }
            }
            _ if edge(0).count() == 1 => self.line(edge(0).chain(edge(1)), &colour, Style::Thin),
            _ if edge(0).count() > 1 => self.area(edge(0).chain(edge(1).rev()), &colour, 0.2),
            _ => {}
        }
    }

    fn values(&mut self, plot: &Plot, mark: &Mark) {
        let (colour, em) = (colour(mark.colour), self.em);
        match mark.shape {
            Shape::Line { ref points, seed } => {
                let places =
                    Vec::from_iter(points.iter().map(|it| [plot.x_of(it.x), plot.y_of(it.value)]));
                let (first, last) = (places[0], places[places.len() - 1]);
                self.line(places, &colour, mark.style());
                // A run with only one episode has no line to see.
                if points.len() == 1 || seed.is_none() && last[0] - first[0] < 0.5 * em {
                    self.dot(last, 0.2, &colour);
                }
            }
            Shape::Level { value, x } => {
                let y = plot.y_of(value);
                self.line([[plot.across.start, y], [plot.across.end, y]], &colour, mark.style());
                if let Some(x) = x.filter(|&x| x <= plot.x.range.end).map(|x| plot.x_of(x)) {
                    let corners = [[0.0, -0.35], [0.3, 0.2], [-0.3, 0.2]];
                    self.area(
                        corners.map(|[right, down]| [x + right * em, y + down * em]),
                        &colour,
                        1.0,
                    );
                }
            }
            Shape::Row { index, value, .. } => {
                self.dot(
                    [plot.x_of(value), plot.below_top(self.layout.rows[index])],
                    0.25,
                    &colour,
                );
            }
        }
    }

    fn line(&mut self, places: impl IntoIterator<Item = [f64; 2]>, colour: &str, style: Style) {
        let pen = self.em * if style == Style::Thin { THIN_PEN } else { PEN };
        let line = Polyline::new().set("points", points(places)).set("stroke", colour);
        let line = line.set("stroke-width", rounded(pen));
        self.shapes.push(Box::new(match style {
            Style::Solid | Style::Thin => line,
            Style::Dotted => line.set("stroke-dasharray", (rounded(pen), rounded(1.5 * pen))),
            Style::Dashed => line.set("stroke-dasharray", (rounded(4.0 * pen), rounded(2.0 * pen))),
        }));
    }

    fn area(&mut self, outline: impl IntoIterator<Item = [f64; 2]>, colour: &str, opacity: f64) {
        let area = Polygon::new().set("points", points(outline)).set("fill", colour);
        self.shapes.push(Box::new(area.set("fill-opacity", opacity)));
    }

    fn dot(&mut self, at: [f64; 2], radius: f64, colour: &str) {
        let [x, y, radius] = [at[0], at[1], radius * self.em].map(rounded);
        let dot = Circle::new().set("cx", x).set("cy", y).set("r", radius);
        self.shapes.push(Box::new(dot.set("fill", colour)));
    }
}

fn text(Text { words, at, anchor }: &Text) -> element::Text {
    let [x, y] = at.map(rounded);
    // A digit is 0.73 em high, so this puts its middle at `y`.
    let text = element::Text::new(words).set("x", x).set("y", y).set("dy", "0.36em");
    match anchor {
        Anchor::Start => text,
        Anchor::Middle => text.set("text-anchor", "middle"),
        Anchor::End => text.set("text-anchor", "end"),
        Anchor::Upright => {
            text.set("text-anchor", "middle").set("transform", format!("rotate(-90 {x} {y})"))
        }
    }
}

fn points(places: impl IntoIterator<Item = [f64; 2]>) -> String {
    let pairs = places.into_iter().map(|[x, y]| format!("{},{}", rounded(x), rounded(y)));
    Vec::from_iter(pairs).join(" ")
}

/// A hundredth of a point is finer than any printer's dot.
fn rounded(length: f64) -> f64 {
    (100.0 * length).round() / 100.0
}

fn colour(index: usize) -> String {
    // Steps of the golden angle keep any number of hues apart.
    let hue = || format!("hsl({}, 60%, 40%)", (index as f64 * 137.5).round() % 360.0);
    COLOURS.get(index).map_or_else(hue, |&colour| colour.into())
}
