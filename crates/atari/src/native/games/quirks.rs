//! The rules that do not fit the table's columns.

use super::episode::{EpisodeState, advance};
use super::ram::{Ram, bits, high, low};
use super::score::Score;

/// Notes in the episode's memory that play has begun, and says whether it has.
fn begun(episode: &mut EpisodeState, begins_now: bool) -> bool {
    episode.memory |= i32::from(begins_now);
    episode.memory != 0
}

/// The only point is for bringing the chalice to the yellow castle.
pub fn adventure_score(ram: Ram) -> i32 {
    (ram.at(0xB9) == 0x12).into()
}

/// The count blinks one lower at times, so a drop of one is believed only while the ship dies.
pub fn beam_rider_lives(episode: &mut EpisodeState, ram: Ram) {
    let shown = ram.at(0x85) + 1;
    if shown + 1 != episode.count || ram.at(0x8C) == 1 {
        episode.count = shown;
    }
}

const KNOCKOUT: i32 = 100;

fn boxing_punches(ram: Ram) -> [i32; 2] {
    // 0xC0 draws "KO".
    [0x92, 0x93].map(|boxer| if ram.at(boxer) == 0xC0 { KNOCKOUT } else { ram.bcd(boxer) })
}

pub fn boxing_score(ram: Ram) -> i32 {
    let [player, opponent] = boxing_punches(ram);
    player - opponent
}

pub fn boxing_knockout(ram: Ram) -> bool {
    boxing_punches(ram).contains(&KNOCKOUT)
}

pub fn breakout_lives(episode: &mut EpisodeState, ram: Ram) {
    episode.count = ram.at(0xB9);
    episode.over &= begun(episode, episode.count == 5);
}

pub fn chopper_command_lives(episode: &mut EpisodeState, ram: Ram) {
    episode.count = low(0xE4).read(ram);
    episode.over &= begun(episode, ram.at(0xC2) & 1 == 1);
}

/// The game goes back to its title screen without a flag, so a fall in level or score is the end.
pub fn darkchambers_reward(episode: &mut EpisodeState, ram: Ram, change: i32) -> i32 {
    let has_fallen = advance(&mut episode.memory, ram.at(0xD5)) < 0 || change < 0;
    episode.over |= has_fallen;
    if has_fallen { 0 } else { change }
}

/// Before the first episode, the score's bytes hold a marker.
pub fn demon_attack_score(ram: Ram) -> i32 {
    const PAIRS: [u8; 3] = [0x81, 0x83, 0x85];
    match PAIRS.map(|pair| ram.at(pair)) {
        [0xAB, 0xCD, 0xEA] => 0,
        _ => Score::Bcd(&PAIRS, 1).read(ram),
    }
}

pub fn double_dunk_won(ram: Ram) -> bool {
    ram.bcd(0xF6).max(ram.bcd(0xF7)) >= 24
}

/// RAM counts down the cars still to pass: 200 on the first day and 300 on each later one.
pub fn enduro_score(ram: Ram) -> i32 {
    match ram.at(0xAD) {
        0 => 0,
        day => 200 + 300 * (day - 1) - Score::Bcd(&[0xAC, 0xAB], 1).read(ram),
    }
}

/// RAM has one bit for each carrot.
pub fn gopher_lives(ram: Ram) -> i32 {
    bits(0xB4, 0x07).read(ram).count_ones() as i32
}

/// The count is not yet set on the title screen.
pub fn gravitar_lives(ram: Ram) -> i32 {
    if ram.at(0x81) == 0 { 6 } else { ram.at(0x84) + 1 }
}

/// Each match that is struck costs a point, and leaving with the urn pays 100.
pub fn haunted_house_reward(_: &mut EpisodeState, ram: Ram, matches_struck: i32) -> i32 {
    100 * i32::from(ram.at(0x99) == 0x44) - i32::from(matches_struck != 0)
}

pub const KABOOM_SCORE: Score = Score::Bcd(&[0xA3, 0xA4, 0xA5], 1);

pub fn kaboom_won(ram: Ram) -> bool {
    KABOOM_SCORE.read(ram) == 999_999
}

/// Too many tiles were dropped, or the bin is full, or the last wave is done.
pub fn klax_over(ram: Ram) -> bool {
    let (drops, most_drops) = (ram.at(0x6E), ram.at(0x69));
    let holds_tile = |place| ![0, 2, 6, 10, 14].contains(&ram.at(place));
    most_drops > 0 && drops == most_drops
        || ram.at(0xA8) == 4 && (0xB3..0xB3 + 25).all(holds_tile)
        || ram.at(0x1D) == 0x99
}

/// A hole pays its par less its strokes. The two numbers on the screen are the hole and its par until
/// the first stroke, and then the strokes of the round, which wrap at 100, and zero.
pub fn miniature_golf_reward(episode: &mut EpisodeState, ram: Ram, _: i32) -> i32 {
    let [mut hole, mut par, mut shown, mut shown_at_tee] = episode.memory.to_le_bytes();
    let [left, right, hole_now] = [0x87, 0x88, 0xAF].map(|address| ram.bcd(address) as u8);
    let mut reward = 0;
    if hole_now != hole {
        let strokes = episode.score.wrapping_add(i32::from(shown) - i32::from(shown_at_tee));
        reward = if strokes > 0 { i32::from(par) - strokes } else { 0 };
        (hole, shown_at_tee, episode.score, episode.over) = (hole_now, shown, 0, hole_now == 0);
    }
    if right != 0 {
        par = right;
    } else {
        episode.score = episode.score.wrapping_add(if left < shown { shown.into() } else { 0 });
        shown = left;
    }
    episode.memory = i32::from_le_bytes([hole, par, shown, shown_at_tee]);
    reward
}

/// RAM holds the pattern of the marks that stand for spare lives.
pub fn pitfall_lives(ram: Ram) -> i32 {
    match high(0x80).read(ram) {
        0b1010 => 3,
        0b1000 => 2,
        _ => 1,
    }
}

pub fn pong_score(ram: Ram) -> i32 {
    ram.at(0x8E) - ram.at(0x8D)
}

/// A signed byte counts down from two, and may jump back there when the last life goes. Extra
/// lives are never added to the count.
pub fn qbert_lives(episode: &mut EpisodeState, ram: Ram) {
    let lost = 2 - i32::from(ram.at(0x88) as i8);
    let lost_before = std::mem::replace(&mut episode.memory, lost);
    episode.count = episode.count.wrapping_sub((lost - 1 == lost_before).into());
    episode.over |= (lost_before, lost) == (3, 0);
}

/// RAM points at the glyph for the spare jets. It is blank both before and after an episode.
pub fn riverraid_lives(episode: &mut EpisodeState, ram: Ram) {
    const BLANK: i32 = 0x58;
    const LAST_JET: i32 = 0x59;
    let glyph = ram.at(0xC0);
    episode.over = (episode.memory, glyph) == (LAST_JET, BLANK);
    episode.memory = glyph;
    episode.count = match glyph {
        BLANK => 4,
        LAST_JET => 1,
        _ => glyph / 8 + 1,
    };
}

/// The score is the tanks destroyed, which RAM counts in squadrons of twelve.
pub fn robotank_score(ram: Ram) -> i32 {
    12 * ram.at(0xB6) + ram.at(0xB5)
}

/// Each hundredth of a second costs a point.
pub fn skiing_score(ram: Ram) -> i32 {
    -(6000 * ram.at(0xE8) + Score::Bcd(&[0xE9, 0xEA], 1).read(ram))
}

pub fn star_gunner_lives(episode: &mut EpisodeState, ram: Ram) {
    episode.count = if begun(episode, ram.at(0x87) == 5) { low(0x87).read(ram) } else { 5 };
}

/// Clark Kent must be back in the Daily Planet.
pub fn superman_won(ram: Ram) -> bool {
    (ram.at(0x81), ram.at(0x80)) == (0xF2, 0xAC) && ram.at(0x9F) & 0x40 != 0
}

/// A win pays the seconds that the clock had left before 99:59.
pub fn superman_score(ram: Ram) -> i32 {
    i32::from(superman_won(ram)) * (60 * (99 - ram.bcd(0xE3)) + 59 - ram.bcd(0xE2))
}

pub fn surround_won(ram: Ram) -> bool {
    ram.bcd(0xF6) == 10 || ram.bcd(0xF7) == 10
}

pub fn tennis_points(ram: Ram) -> i32 {
    ram.at(0xC5) - ram.at(0xC6)
}

pub fn tennis_games(ram: Ram) -> i32 {
    ram.at(0xC7) - ram.at(0xC8)
}

pub fn tennis_set_won(ram: Ram) -> bool {
    let games = [ram.at(0xC7), ram.at(0xC8)];
    games.contains(&7) || (games[0].max(games[1]) >= 6 && tennis_games(ram).abs() >= 2)
}

/// The count is valid only on the playing screen.
pub fn time_pilot_lives(episode: &mut EpisodeState, ram: Ram) {
    if low(0x80).read(ram) == 2 {
        episode.count = bits(0x8B, 0x07).read(ram) + 1;
    }
}

/// Points wait in a byte of their own until they are counted onto the screen.
pub fn turmoil_score(ram: Ram) -> i32 {
    Score::Bcd(&[0x8A, 0x89], 10).read(ram) + 10 * ram.at(0xD3)
}

/// RAM holds the number of the ball in play, and a flag for an extra ball.
pub fn video_pinball_lives(ram: Ram) -> i32 {
    4 - bits(0x99, 0x07).read(ram) + bits(0xA8, 0x01).read(ram)
}

/// The leading digit gains eight once the extra life is awarded, so the score wraps at 200,000.
pub fn wizard_of_wor_score(ram: Ram) -> i32 {
    let shown = Score::Bcd(&[0x88, 0x86], 100).read(ram);
    if shown >= 800_000 { shown - 800_000 } else { shown }
}

/// The count drops as a warrior enters the maze, so it is read only while he waits outside.
pub fn wizard_of_wor_lives(episode: &mut EpisodeState, ram: Ram) {
    if ram.at(0xD7) & 1 == 0 {
        episode.count = low(0x8D).read(ram);
    }
}

/// The score is the rounds won, of three. It is not set until the clock runs.
pub fn word_zapper_reward(episode: &mut EpisodeState, ram: Ram, _: i32) -> i32 {
    if ram.at(0xCF) > 0 {
        let rounds = 2 - ram.signed(0xDC);
        episode.memory = advance(&mut episode.score, rounds);
        episode.over = rounds == 3 || ram.at(0xDE) == 0;
    }
    episode.memory
}
