//! True rewards where a score outgrows its counter.
//!
//! A console pays what ale-py pays, which is about minus a million when six digits wrap to zero.
//! [`ScoreCounter`] corrects that from the RAM alone, so it serves both emulators and adds nothing
//! to a saved state.

use std::mem;

use super::score::{Reward, Score};
use super::{GameRules, Ram};
use crate::Console;

/// What a game does when its score reaches the number given.
#[derive(Clone, Copy, Debug)]
pub enum Overflow {
    WrapsAt(i32),
    /// The counter wraps, and ale-py misreads it even before that. The function reads it properly.
    Misread(i32, fn(Ram) -> i32),
    /// The game stops and fills the counter with a glyph, which ale-py reads as digits above nine.
    StopsAt(i32),
}

/// Follows the score of one console, in a game whose counter can overflow.
pub struct ScoreCounter {
    rules: &'static GameRules,
    overflow: Overflow,
    /// Whether the score can change in a frame for which the console pays nothing.
    has_unpaid_changes: bool,
    score: i32,
}

impl ScoreCounter {
    /// Gives `None` if ale-py's rewards for the game of this ROM name need no correction.
    pub fn of(name: &str) -> Option<Self> {
        let rules = GameRules::of(name)?;
        let overflow = rules.overflow?;
        let has_unpaid_changes = matches!(rules.reward, Reward::Clamped(..) | Reward::Ignoring(_))
            || matches!(overflow, Overflow::Misread(..));
        Some(Self { rules, overflow, has_unpaid_changes, score: 0 })
    }

    /// Takes the score of a console that was just reset or restored.
    pub fn synchronize(&mut self, console: &dyn Console) {
        self.score = self.read(Ram([&console.cartridge_ram(), &console.ram()]));
    }

    /// Gives the true reward of the frame that `console` just ran, for which it reported `paid`.
    #[inline]
    pub fn correct(&mut self, paid: i32, console: &dyn Console) -> i32 {
        // Most frames score nothing. Some games clear their score as they end, which is no wrap.
        if paid == 0 && (!self.has_unpaid_changes || console.game_over()) {
            return 0;
        }
        self.advance(Ram([&console.cartridge_ram(), &console.ram()]))
    }

    fn advance(&mut self, ram: Ram) -> i32 {
        let score = self.read(ram);
        let mut change = score - mem::replace(&mut self.score, score);
        if let Overflow::WrapsAt(limit) | Overflow::Misread(limit, _) = self.overflow {
            // No game awards a tenth of its counter at once, so any other fall is a real one.
            if change + limit <= limit / 10 {
                change += limit;
            }
        }
        match self.rules.reward {
            Reward::Clamped(least, most) => change.clamp(least, most),
            Reward::Ignoring(ignored) if change == ignored => 0,
            // These games have no penalties, so a fall that is no wrap is the counter being cleared.
            Reward::WrapsAt(_) => change.max(0),
            _ => change,
        }
    }

    fn read(&self, ram: Ram) -> i32 {
        match self.overflow {
            Overflow::WrapsAt(_) => self.rules.score.read(ram),
            Overflow::Misread(_, read) => read(ram),
            Overflow::StopsAt(limit) => self.rules.score.read(ram).min(limit),
        }
    }
}

/// The day is two decimal digits, which ale-py reads as a binary number. Day 100 shows as 0.
pub fn enduro_cars_passed(ram: Ram) -> i32 {
    let days_done = (ram.bcd(0xAD) + 99) % 100;
    200 + 300 * days_done - Score::Bcd(&[0xAC, 0xAB], 1).read(ram)
}

/// The game counts each million in the two lowest digits, which are otherwise always zero.
pub fn journey_escape_dollars(ram: Ram) -> i32 {
    Score::Bcd(&[0x90, 0x91], 100).read(ram)
}

/// The ten thousands are a binary number, which ale-py reads as two decimal digits.
pub fn laser_gates_points(ram: Ram) -> i32 {
    10_000 * ram.at(0x80) + Score::Bcd(&[0x81, 0x82], 1).read(ram)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the reward when the bytes from `address` on change from `before` to `after`.
    fn reward(game: &str, address: usize, before: &[u8], after: &[u8]) -> i32 {
        let mut counter = ScoreCounter::of(game).unwrap();
        let rewards = [before, after].map(|bytes| {
            let mut ram = [[0; 128]; 2];
            ram.as_flattened_mut()[address..][..bytes.len()].copy_from_slice(bytes);
            counter.advance(Ram(ram.each_ref()))
        });
        rewards[1]
    }

    #[test]
    fn a_penalty_stays_negative_at_any_score() {
        assert_eq!(reward("carnival", 0xAD, &[0x99, 0x90], &[0x99, 0x40]), -500);
        assert_eq!(reward("carnival", 0xAD, &[0x00, 0x14], &[0x00, 0x00]), -140);
        assert_eq!(reward("journey_escape", 0x90, &[0x99, 0x99], &[0x99, 0x79]), -2000);
        assert_eq!(reward("elevator_action", 0x87, &[0x99, 0x99, 0], &[0x99, 0x98, 0]), -100);
    }

    #[test]
    fn a_counter_that_is_cleared_far_from_its_top_has_not_wrapped() {
        assert_eq!(reward("up_n_down", 0x80, &[0x85, 0, 0], &[0, 0, 0]), -850_000);
        assert_eq!(reward("centipede", 0xF4, &[0x85, 0, 0], &[0, 0, 0]), 0);
        // ale-py would pay 15,000.
        assert_eq!(reward("asteroids", 0xBD, &[0x85, 0], &[0, 0]), 0);
    }

    #[test]
    fn a_score_in_the_cartridges_ram_wraps_too() {
        assert_eq!(reward("klax", 0x34, &[0x90, 0x99, 0x99], &[0x40, 0, 0]), 50);
    }

    #[test]
    fn journey_escapes_unpaid_bonus_stays_unpaid_across_the_wrap() {
        assert_eq!(reward("journey_escape", 0x90, &[0x96, 0, 0], &[0x01, 0, 1]), 0);
    }
}
