//! The rules that do not fit the table's columns.

use super::episode::EpisodeState;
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

pub const KABOOM_SCORE: Score = Score::Bcd(&[0xA3, 0xA4, 0xA5], 1);

pub fn kaboom_won(ram: Ram) -> bool {
    KABOOM_SCORE.read(ram) == 999_999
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
