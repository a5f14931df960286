//! Run folders read back and compared. A [`Comparison`] groups runs into settings, of which a
//! [`Report`] tabulates the scores and a [`Figure`] draws those or the learning curves.

mod aggregates;
mod caveats;
mod cells;
mod differences;
mod effects;
mod figure;
mod formats;
mod labels;
mod latex;
mod notes;
mod published;
mod ratios;
mod run;
mod scores;
mod settings;
mod source;
mod spreadsheet;
mod stalls;
mod statistics;
mod table;
mod traces;

pub use aggregates::geometric_percentage;
pub use caveats::as_sentence;
pub use effects::{Effect, Effects, Trial};
pub use figure::{Appearance, Band, Figure};
pub use formats::{Format, published_table, text_table};
pub use published::{Conditions, Published};
pub use ratios::{RATIO_BOUNDS, Ratios};
pub use run::Run;
pub use scores::Report;
pub use settings::Comparison;
pub use source::{Request, Source};
pub use traces::{Axis, Metric, Series};

/// The first few of `names`, for a message.
fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 3;
    let names: Vec<_> = names.into_iter().collect();
    match names.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..SHOWN].join(", ")),
    }
}

/// Formats a number briefly, such as 2500000 as `2.5M`.
fn short_number(number: f64) -> String {
    let units = [(1e9, "B"), (1e6, "M"), (1e3, "k")];
    let (unit, suffix) =
        units.into_iter().find(|(unit, _)| number.abs() >= *unit).unwrap_or((1.0, ""));
    // Adding zero turns -0 into 0.
    format!("{}{suffix}", (number / unit * 1e9).round() / 1e9 + 0.0)
}

/// Groups `items` by `key`. The groups are in the order of their first members.
fn group_by<T, K: PartialEq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let key = key(&item);
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, members)) => members.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    #[test]
    fn ticks_are_short_and_free_of_rounding_noise() {
        let ticks = [2.5e6, 500e3, -1500.0, 999.0, 0.1 + 0.2, -1e-17].map(super::short_number);
        assert_eq!(ticks, ["2.5M", "500k", "-1.5k", "999", "0.3", "0"]);
    }
}
