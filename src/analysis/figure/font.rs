//! The font that is built in, and the room that text takes in it.

use std::sync::LazyLock;

use ttf_parser::Face;

use super::appearance::LONGEST_TEXT;
use crate::text;

pub const FAMILY: &str = "DejaVu Sans";
/// The distance between lines, as a multiple of the font's size.
const LEADING: f64 = 1.25;

static FACE: LazyLock<Face> = LazyLock::new(|| Face::parse(file(), 0).expect("a valid font"));

pub fn file() -> &'static [u8] {
    dejavu::sans::regular()
}

pub fn lacks(letter: char) -> bool {
    FACE.glyph_index(letter).is_none()
}

/// The font at a size in points.
#[derive(Clone, Copy)]
pub struct Font(pub f64);

impl Font {
    pub fn line_height(self) -> f64 {
        LEADING * self.0
    }

    pub fn height(self, lines: &[String]) -> f64 {
        lines.len() as f64 * self.line_height()
    }

    /// A letter that the font lacks counts as a square, as it is in most fonts that have it.
    pub fn width(self, text: &str) -> f64 {
        let square = FACE.units_per_em();
        let advance = |letter| FACE.glyph_hor_advance(FACE.glyph_index(letter)?);
        let units: f64 = text.chars().map(|it| f64::from(advance(it).unwrap_or(square))).sum();
        self.0 * units / f64::from(square)
    }

    pub fn widest<'a>(self, lines: impl IntoIterator<Item = &'a String>) -> f64 {
        lines.into_iter().map(|line| self.width(line)).fold(0.0, f64::max)
    }

    /// Breaks `text` into lines of at most `width`, between words where it can. Empty text has none.
    pub fn wrap(self, text: &str, width: f64) -> Vec<String> {
        let text = text::shortened(text.trim(), LONGEST_TEXT);
        let lines =
            |letters| Vec::from_iter(textwrap::wrap(&text, letters).into_iter().map(String::from));
        // textwrap counts some signs, such as a dagger, as two letters.
        let mut wrappings = (1..=textwrap::core::display_width(&text)).rev().map(lines);
        wrappings
            .find(|it| self.widest(it) <= width || it.iter().all(|line| line.chars().count() < 2))
            .unwrap_or_default()
    }

    /// Takes as many letters out of the middle of `text` as make it fit `width`.
    pub fn shorten(self, text: &str, width: f64) -> String {
        let mut forms = (1..=LONGEST_TEXT).rev().map(|letters| text::shortened(text, letters));
        forms.find(|form| self.width(form) <= width).unwrap_or_default()
    }
}
