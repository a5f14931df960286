//! How tables and figures say that episodes stalled.

use crate::score::Counts;

/// The two ways to count a stalled episode. See [`crate::score`].
#[derive(Clone, Copy, PartialEq)]
pub enum Counting {
    AsInPapers,
    Strictly,
}

impl Counting {
    pub const BOTH: [Self; 2] = [Self::AsInPapers, Self::Strictly];

    pub fn choose<T>(self, as_in_papers: T, strictly: T) -> T {
        if self == Self::Strictly { strictly } else { as_in_papers }
    }

    /// Gives the title of a row or a line that is counted so.
    pub fn title(self, name: &str) -> String {
        format!("{name}{}", self.choose("", ", strictly"))
    }

    /// Gives what follows a number that rests on stalled episodes at their full score.
    pub fn mark(self, counts: Counts) -> &'static str {
        if self == Self::AsInPapers && counts.stalled > 0 { "*" } else { "" }
    }
}

/// Explains the mark. Each of `places` is a game, or a game in a setting, with its episodes.
pub fn notes(places: impl Iterator<Item = (String, Counts)>) -> Vec<String> {
    let places = Vec::from_iter(places.filter(|(_, counts)| counts.stalled > 0));
    if places.is_empty() {
        return Vec::new();
    }
    let in_place =
        |(place, counts): &(String, Counts)| format!("{} in {place}", counts.share_stalled());
    let list = Vec::from_iter(places.iter().map(in_place)).join(", ");
    let mut notes = vec![
        format!("* Episodes stalled, without a reward until the frame limit: {list}."),
        "Strictly counted, a stall is worth no more than random play, where that scores below zero.".into(),
    ];
    if places.iter().any(|(_, counts)| counts.assumed_stalled > 0) {
        notes.push(
            "Where stalls were not recorded (\"at most\"), every episode that the limit ended counts as one.".into(),
        );
    }
    notes
}
