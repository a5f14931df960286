//! How board games, card games and puzzles are won. Most pay once, as they end.

use super::episode::{EpisodeState, advance};
use super::ram::Ram;
use super::score::Score;

/// Gives 1 if the player has won, -1 if the console has, and otherwise 0.
fn outcome(won: bool, lost: bool) -> i32 {
    if won { 1 } else { -i32::from(lost) }
}

/// Each point of the board counts the console's men, or the player's below zero. The men that are
/// borne off lie on two more. In mid-move the counts do not add up.
pub fn backgammon_outcome(ram: Ram) -> i32 {
    const MEN: i32 = 15;
    let men = |sign: i32, borne_off: u8| {
        let points = (0x81..=0x9B).filter(|&point| point != 0x8E);
        let on_board: i32 = points.map(|point| (sign * ram.signed(point)).max(0)).sum();
        (sign * ram.signed(borne_off), on_board)
    };
    let sides = [men(-1, 0x80), men(1, 0x8E)];
    let adds_up = sides.iter().all(|(off, on)| off + on == MEN);
    i32::from(adds_up) * outcome(sides[0].0 == MEN, sides[1].0 == MEN)
}

/// The chips' digits hold a glyph once the player is bust.
fn blackjack_bust(ram: Ram) -> bool {
    (ram.at(0x86), ram.at(0x89)) == (0x0B, 0xBB)
}

pub fn blackjack_chips(ram: Ram) -> i32 {
    if blackjack_bust(ram) { 0 } else { Score::Bcd(&[0x86, 0x89], 1).read(ram) }
}

pub fn blackjack_over(ram: Ram) -> bool {
    blackjack_bust(ram) || blackjack_chips(ram) >= 1000
}

/// Poker solitaire ends once its points are counted out. The other modes end when the chips are
/// gone or the table is closed, and at a closed table ale-py repeats its last reward.
pub fn casino_reward(episode: &mut EpisodeState, ram: Ram, change: i32) -> i32 {
    let (is_solitaire, is_closed) = (ram.at(0xD4) == 3, ram.at(0xD3) >= 0x80);
    episode.over = match is_solitaire {
        true => episode.score > 0 && ram.at(0x9E) == 0xAA,
        false => episode.score == 0 || is_closed && ram.at(0x9E) > 0,
    };
    if is_solitaire || !is_closed {
        episode.memory = change;
    }
    episode.memory
}

/// The board is four runs of eight squares, with a spare byte after each. In the modes from 11 on,
/// the side that loses all its men wins.
pub fn checkers_outcome(ram: Ram) -> i32 {
    let squares = || (0..32).map(|square| ram.at(0x80 + square + square / 8));
    let is_gone = |men: [i32; 2]| !squares().any(|square| men.contains(&square));
    let for_console = outcome(is_gone([0x10, 0x20]), is_gone([0x90, 0xA0]));
    if ram.at(0xF6) > 0x10 { for_console } else { -for_console }
}

/// The flag for a mate counts only on White's turn.
pub fn chess_outcome(ram: Ram) -> i32 {
    i32::from(ram.at(0xE1) == 0x82) * outcome(ram.at(0xEE) == 0, ram.at(0xEE) == 1)
}

/// Whether a byte that counts idle time has just gone round.
fn timed_out(episode: &mut EpisodeState, timer: i32) -> bool {
    advance(&mut episode.memory, timer) == -255
}

/// Counts the faces whose nine squares are of one colour.
pub fn cube_faces(ram: Ram) -> i32 {
    let is_whole = |first: &u8| (1..9).all(|square| ram.at(first + square) == ram.at(*first));
    (0..6).map(|face| 0xA0 + 9 * face).filter(is_whole).count() as i32
}

pub fn cube_reward(episode: &mut EpisodeState, ram: Ram, change: i32) -> i32 {
    let is_late = timed_out(episode, ram.at(0xDB));
    episode.over = is_late || episode.score == 6;
    if is_late { -1 } else { change }
}

/// An episode is one word.
pub fn hangman_reward(episode: &mut EpisodeState, ram: Ram, change: i32) -> i32 {
    episode.over = timed_out(episode, ram.at(0xF1)) || change != 0;
    change
}

/// The game is over when it has been nobody's turn for 50 frames.
pub fn othello_reward(episode: &mut EpisodeState, ram: Ram, change: i32) -> i32 {
    episode.memory = if ram.at(0xC0) == 0 { episode.memory.wrapping_add(1) } else { 0 };
    episode.over = episode.memory > 50;
    change
}

/// A return address on the stack shows that the winning line is being flashed.
pub fn tic_tac_toe_outcome(ram: Ram) -> i32 {
    let is_flashing = (ram.at(0xFF), ram.at(0xFE)) == (0xF3, 0x10);
    i32::from(is_flashing) * outcome(ram.at(0xE1) == 8, true)
}

pub fn tic_tac_toe_over(ram: Ram) -> bool {
    tic_tac_toe_outcome(ram) != 0 || (0x9A..=0xD9).all(|square| ram.at(square) != 0)
}
