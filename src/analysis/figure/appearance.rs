//! The flags that say how a figure looks in print. Lengths are kept in points, of which an inch has 72.

use clap::Args;

use crate::config::parse::{count, number};
use crate::text;

pub(super) const INCH: f64 = 72.0;
/// `pt` is TeX's point, so that what `\the\linewidth` prints can be typed as it is.
const UNITS: [(&str, f64); 4] =
    [("in", INCH), ("cm", INCH / 2.54), ("mm", INCH / 25.4), ("pt", INCH / 72.27)];
/// A title or a name has at most this many letters.
pub(super) const LONGEST_TEXT: usize = 200;

#[derive(Args)]
#[command(next_help_heading = "Appearance")]
pub struct Appearance {
    /// The printed width with its unit: in, cm, mm or pt [default: 3.25in for one panel, or else 6.75in]
    #[arg(long, value_name = "LENGTH", value_parser = length, allow_hyphen_values = true)]
    pub(super) width: Option<f64>,

    /// The printed height [default: as the panels need, within a page if they can be]
    #[arg(long, value_name = "LENGTH", value_parser = length, allow_hyphen_values = true)]
    pub(super) height: Option<f64>,

    /// Panels side by side [default: as suits the width]
    #[arg(long, value_name = "N", value_parser = count::<usize>(1, 100))]
    pub(super) columns: Option<usize>,

    /// The printed size of the text, in points [default: 7]
    #[arg(long, value_name = "POINTS", value_parser = number(3.0, 72.0))]
    pub(super) font_size: Option<f64>,

    /// A title over the whole figure
    #[arg(long, value_name = "TEXT", value_parser = words)]
    pub(super) title: Option<String>,

    /// The name of the x axis
    #[arg(long, value_name = "TEXT", value_parser = words)]
    pub(super) x_label: Option<String>,

    /// The name of the y axis, in figures of lines
    #[arg(long, value_name = "TEXT", value_parser = words)]
    pub y_label: Option<String>,
}

fn length(text: &str) -> Result<f64, &'static str> {
    let text = text.trim().to_lowercase();
    let points = UNITS.iter().find_map(|(unit, points)| {
        Some(points * text.strip_suffix(unit)?.trim().parse::<f64>().ok()?)
    });
    points
        .filter(|points| (0.5 * INCH..=100.0 * INCH).contains(points))
        .ok_or("use a length from 0.5in to 100in with its unit, such as 3.25in, 8.5cm or 236pt")
}

fn words(text: &str) -> Result<String, String> {
    let words = Some(text::printable(text)).filter(|_| text.chars().count() <= LONGEST_TEXT);
    words.ok_or(format!("use at most {LONGEST_TEXT} letters"))
}
