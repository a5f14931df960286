//! How a score is read from RAM, and how its changes become rewards.

use super::episode::EpisodeState;
use super::ram::{Field, Ram};

#[derive(Clone, Copy, Debug)]
pub enum Score {
    /// Addresses of two decimal digits each, most significant first, and the last digit's worth.
    Bcd(&'static [u8], i32),
    /// Fields of one digit each, most significant first, and the last digit's worth.
    Digits(&'static [Field], Numerals, i32),
    /// The player's two decimal digits less the opponent's.
    Lead(u8, u8),
    Computed(fn(Ram) -> i32),
    /// No frame's RAM shows the score, so a [`Reward::Tracked`] keeps it by itself.
    Hidden,
}

/// How a field stands for a digit.
#[derive(Clone, Copy, Debug)]
pub enum Numerals {
    Plain,
    /// Ten draws a leading zero as a blank.
    TenIsBlank,
    /// An offset into a font of eight bytes a glyph, with the blank at 0x80.
    Glyphs,
    /// A digit is as in `Glyphs`, but anything other than the start of a digit's glyph is a blank.
    ExactGlyphs,
}

impl Score {
    pub fn read(&self, ram: Ram) -> i32 {
        match *self {
            Score::Bcd(pairs, unit) => {
                unit * pairs.iter().fold(0, |sum, &pair| 100 * sum + ram.bcd(pair))
            }
            Score::Digits(fields, numerals, unit) => {
                let digits = fields.iter().map(|field| numerals.digit(field.read(ram)));
                unit * digits.fold(0, |sum, digit| 10 * sum + digit)
            }
            Score::Lead(player, opponent) => ram.bcd(player) - ram.bcd(opponent),
            Score::Computed(read) => read(ram),
            Score::Hidden => 0,
        }
    }
}

impl Numerals {
    fn digit(self, value: i32) -> i32 {
        match self {
            Numerals::Plain => value,
            Numerals::TenIsBlank if value != 10 => value,
            Numerals::Glyphs if value != 0x80 => value / 8,
            Numerals::ExactGlyphs if value % 8 == 0 && value / 8 < 10 => value / 8,
            _ => 0,
        }
    }
}

/// What a change of score pays.
#[derive(Clone, Copy, Debug)]
pub enum Reward {
    /// The reward is the change itself, even the large loss when the digits roll over.
    Change,
    /// Any fall is taken for the digits rolling over at this score.
    WrapsAt(i32),
    Clamped(i32, i32),
    /// A change of exactly this much pays nothing.
    Ignoring(i32),
    /// The score is not read once the game is over, so the last frame pays nothing.
    WhilePlaying,
    /// The score counts points within a round. When this count of rounds moves, its change is
    /// paid instead, which hides the points going back to zero.
    InRounds(fn(Ram) -> i32),
    /// A function turns the change into the reward. It may use the episode's memory, and end it.
    Tracked(fn(&mut EpisodeState, Ram, i32) -> i32),
}
