//! Run folders read back and compared. A [`Comparison`] groups runs into settings, of which a
//! [`Report`] tabulates the scores and a [`Figure`] draws the learning curves.

mod curves;
mod figure;
mod formats;
mod labels;
mod run;
mod scores;
mod settings;
mod source;
mod statistics;

pub use curves::{Axis, panels};
pub use figure::Figure;
pub use formats::Format;
pub use run::Run;
pub use scores::Report;
pub use settings::Comparison;
pub use source::{Request, Source};

/// The first few of `names`, for a message.
fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 3;
    let names: Vec<_> = names.into_iter().collect();
    match names.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..SHOWN].join(", ")),
    }
}

/// `items` gathered by `key`, with the groups in the order of their first members.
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
