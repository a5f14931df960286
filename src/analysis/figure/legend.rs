//! The layout of a figure's legend.

use super::Key;
use super::font::Font;

/// The room that a key's line takes before its name, and that between two keys, in ems.
pub const KEY_INDENT: f64 = 2.4;
const KEY_GAP: f64 = 1.4;

/// The keys, in as many columns as fit.
pub struct Legend {
    /// Each key's top left corner, and the lines of its name.
    pub entries: Vec<([f64; 2], Vec<String>)>,
    pub width: f64,
    pub height: f64,
}

impl Legend {
    pub fn of(keys: &[Key], font: Font, width: f64) -> Self {
        let (indent, gap) = (KEY_INDENT * font.0, KEY_GAP * font.0);
        let names = Vec::from_iter(keys.iter().map(|it| font.wrap(&it.name, width - indent - gap)));
        let in_columns = |columns: usize| {
            let of_column = |at| font.widest(names.iter().skip(at).step_by(columns).flatten());
            let widths = Vec::from_iter((0..columns).map(|at| indent + of_column(at) + gap));
            let (mut entries, mut height) = (Vec::new(), 0.0);
            for row in names.chunks(columns) {
                let corner = |at: usize| [widths[..at].iter().sum(), height + 0.3 * font.0];
                entries.extend((0..row.len()).map(corner).zip(row.iter().cloned()));
                height += row.iter().map(|it| font.height(it)).fold(font.line_height(), f64::max);
            }
            let height = if names.is_empty() { 0.0 } else { height + 0.3 * font.0 };
            Self { entries, width: widths.iter().sum::<f64>() - gap, height }
        };
        let mut legends = (2..=names.len()).rev().map(in_columns);
        legends.find(|legend| legend.width <= width - font.0).unwrap_or_else(|| in_columns(1))
    }
}
