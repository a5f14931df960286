//! The state of an episode: its score, its lives and whether it is over.

use std::{array, mem};

use super::ram::Field;
use super::{GameRules, Ram, Reward, Score};

#[derive(Clone, Copy, Debug)]
pub enum Lives {
    /// The game has this many lives, even after the end. The other kinds all fall to zero there.
    Always(i32),
    One,
    Count(Field),
    /// The count in RAM leaves out the life in play.
    Spare(Field),
    Computed(fn(Ram) -> i32),
    /// One frame's RAM is not enough, so this holds the first count and a function that updates it.
    /// The function runs after the test for the end, and may overrule it.
    Tracked(i32, fn(&mut EpisodeState, Ram)),
}

/// All that the rules remember between frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EpisodeState {
    pub(super) score: i32,
    /// The lives as last read. `lives` is the number to report, which may fall to zero at the end.
    pub(super) count: i32,
    lives: i32,
    /// One more number from earlier frames, whose meaning is up to the game.
    pub(super) memory: i32,
    pub(super) over: bool,
}

impl EpisodeState {
    pub const BYTES: usize = 20;

    /// Makes the state as it is cleared partway through a reset. The score and lives that an
    /// episode starts with are read from RAM in the frames that remain of that reset.
    pub fn new(rules: &GameRules) -> Self {
        match rules.lives {
            Lives::Tracked(count, _) => Self { count, ..Self::default() },
            _ => Self::default(),
        }
    }

    /// Takes in the RAM after a frame and gives that frame's reward.
    pub fn update(&mut self, rules: &GameRules, ram: Ram) -> i32 {
        self.over = rules.end.holds(ram);
        self.update_count(rules, ram);
        let reward = self.update_score(rules, ram);
        let all_lost = self.over && !matches!(rules.lives, Lives::Always(_));
        self.lives = if all_lost { 0 } else { self.count };
        reward
    }

    pub fn lives(&self) -> i32 {
        self.lives
    }

    /// Whether the episode is over. ALE then runs no frame and gives no reward until the next
    /// reset.
    pub fn over(&self) -> bool {
        self.over
    }

    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let words = [self.score, self.count, self.lives, self.memory, self.over.into()];
        array::from_fn(|index| words[index / 4].to_le_bytes()[index % 4])
    }

    /// Accepts any bytes: sums with remembered numbers wrap, so damage cannot cause a panic.
    pub fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        let (words, _) = bytes.as_chunks();
        let [score, count, lives, memory, over] =
            array::from_fn(|index| i32::from_le_bytes(words[index]));
        Self { score, count, lives, memory, over: over != 0 }
    }

    fn update_count(&mut self, rules: &GameRules, ram: Ram) {
        match rules.lives {
            Lives::Always(lives) => self.count = lives,
            Lives::One => self.count = 1,
            Lives::Count(field) => self.count = field.read(ram),
            Lives::Spare(field) => self.count = field.read(ram) + 1,
            Lives::Computed(read) => self.count = read(ram),
            Lives::Tracked(_, track) => track(self, ram),
        }
    }

    fn update_score(&mut self, rules: &GameRules, ram: Ram) -> i32 {
        if self.over && matches!(rules.reward, Reward::WhilePlaying) {
            return 0;
        }
        let change = match rules.score {
            Score::Hidden => 0,
            score => advance(&mut self.score, score.read(ram)),
        };
        match rules.reward {
            Reward::WrapsAt(limit) if change < 0 => change + limit,
            Reward::Clamped(least, most) => change.clamp(least, most),
            Reward::Ignoring(ignored) if change == ignored => 0,
            Reward::InRounds(rounds) => match advance(&mut self.memory, rounds(ram)) {
                0 => change,
                won => won,
            },
            Reward::Tracked(pay) => pay(self, ram, change),
            _ => change,
        }
    }
}

/// Stores a new value and gives its difference from the old one.
pub(super) fn advance(stored: &mut i32, value: i32) -> i32 {
    value.wrapping_sub(mem::replace(stored, value))
}

#[cfg(test)]
mod tests {
    use super::super::table::GAMES;
    use super::*;

    /// Each frame writes some bytes over the last one's RAM, and gives (reward, lives, over).
    fn play(game: &str, frames: &[&[(usize, u8)]]) -> Vec<(i32, i32, bool)> {
        let rules = GameRules::of(game).unwrap();
        let (mut episode, mut ram) = (EpisodeState::new(rules), [0; 128]);
        let mut outcomes = Vec::new();
        for &writes in frames {
            for &(address, value) in writes {
                ram[address - 0x80] = value;
            }
            outcomes.push((
                episode.update(rules, Ram([&[0; 128], &ram])),
                episode.lives(),
                episode.over(),
            ));
        }
        outcomes
    }

    #[test]
    fn a_rollover_is_a_loss_unless_the_game_wraps() {
        let seaquest = play("seaquest", &[&[(0xB8, 0x99), (0xBA, 0x80)], &[(0xB8, 0)]]);
        assert_eq!(seaquest, [(990_080, 1, false), (-990_000, 1, false)]);
        let frames: &[&[_]] =
            &[&[(0xBC, 0x3F), (0xBD, 0x99), (0xBE, 0x98)], &[(0xBD, 0), (0xBE, 3)]];
        assert_eq!(play("asteroids", frames), [(99_980, 3, false), (50, 3, false)]);
    }

    #[test]
    fn blanks_count_as_zero() {
        assert_eq!(play("battle_zone", &[&[(0x9E, 0xA2), (0x9D, 0x5F)]])[0].0, 25_000);
        assert_eq!(play("alien", &[&[(0x87, 0x80), (0x89, 0x18), (0x8B, 0x48)]])[0].0, 390);
        assert_eq!(play("riverraid", &[&[(0xD3, 0x58), (0xD5, 0x18), (0xD7, 0x09)]])[0].0, 30);
    }

    #[test]
    fn clamping_discards_the_excess() {
        let outcomes = play("ice_hockey", &[&[(0x87, 3), (0x8A, 2)], &[], &[(0x8B, 0x10)]]);
        assert_eq!(outcomes, [(1, 0, false), (0, 0, false), (-10, 0, false)]);
    }

    #[test]
    fn winning_a_round_hides_the_points_being_cleared() {
        let outcomes = play("tennis", &[&[(0xC5, 3)], &[(0xC5, 0), (0xC7, 1)], &[(0xC7, 6)]]);
        assert_eq!(outcomes, [(3, 0, false), (1, 0, false), (5, 0, true)]);
    }

    #[test]
    fn garbage_in_the_last_frame_is_not_paid() {
        let outcomes = play("atlantis", &[&[(0xF1, 6), (0xA2, 2)], &[(0xF1, 0xFF), (0xA1, 7)]]);
        assert_eq!(outcomes, [(200, 6, false), (0, 0, true)]);
    }

    #[test]
    fn an_end_needs_all_of_its_conditions_and_leaves_no_lives() {
        let outcomes = play("ms_pacman", &[&[(0xFB, 2), (0xA7, 0x53)], &[(0xFB, 0x10)]]);
        assert_eq!(outcomes, [(0, 3, false), (0, 0, true)]);
    }

    #[test]
    fn a_tracked_episode_cannot_end_before_it_begins() {
        let outcomes = play("breakout", &[&[], &[(0xB9, 5)], &[(0xB9, 0)]]);
        assert_eq!(outcomes, [(0, 0, false), (0, 5, false), (0, 0, true)]);
    }

    #[test]
    fn qbert_ends_when_its_count_jumps_back_to_the_start() {
        let frames: &[&[_]] = &[&[(0x88, 1)], &[(0x88, 0)], &[(0x88, 0xFF)], &[(0x88, 2)]];
        assert_eq!(
            play("qbert", frames),
            [(0, 3, false), (0, 2, false), (0, 1, false), (0, 0, true)]
        );
    }

    /// Random play never reaches these ends.
    #[test]
    fn board_games_pay_one_point_as_they_end() {
        assert_eq!(play("video_chess", &[&[(0xE1, 0x82), (0xEE, 1)]]), [(-1, 0, true)]);
        assert_eq!(play("video_chess", &[&[(0xEE, 1)]]), [(0, 1, false)]);
        let (checkers, only_black) = ("video_checkers", (0x90, 0x20));
        assert_eq!(play(checkers, &[&[only_black, (0xA2, 0x90)]]), [(0, 1, false)]);
        assert_eq!(play(checkers, &[&[only_black, (0x91, 0x90)]]), [(1, 0, true)]);
        assert_eq!(play(checkers, &[&[only_black, (0xF6, 0x11)]]), [(-1, 0, true)]);
        assert_eq!(play("backgammon", &[&[(0x80, 0xF1), (0x8E, 5), (0x90, 10)]]), [(1, 0, true)]);
        assert_eq!(play("backgammon", &[&[(0x80, 0xF1), (0x8E, 5)]]), [(0, 1, false)]);
    }

    #[test]
    fn superman_is_paid_the_seconds_that_were_left_of_a_hundred_minutes() {
        let at_the_planet = [(0x80, 0xAC), (0x81, 0xF2), (0xE3, 0x02), (0xE2, 0x30)];
        let outcomes = play("superman", &[&at_the_planet, &[(0x9F, 0x40)]]);
        assert_eq!(outcomes, [(0, 1, false), (5999 - 150, 0, true)]);
    }

    #[test]
    fn a_hole_of_golf_pays_its_par_less_its_strokes() {
        let frames: &[&[_]] = &[
            &[(0xAF, 1), (0x88, 4)],
            &[(0x88, 0), (0x87, 7)],
            &[(0xAF, 2), (0x88, 3)],
            &[(0xAF, 0)],
        ];
        let outcomes = play("miniature_golf", frames);
        assert_eq!(outcomes, [(0, 1, false), (0, 1, false), (-3, 1, false), (0, 0, true)]);
    }

    #[test]
    fn bytes_keep_every_field() {
        let episode = EpisodeState { score: -2, count: 3, lives: 4, memory: 0x159, over: true };
        let bytes = [254, 255, 255, 255, 3, 0, 0, 0, 4, 0, 0, 0, 0x59, 1, 0, 0, 1, 0, 0, 0];
        assert_eq!(episode.to_bytes(), bytes);
        assert_eq!(EpisodeState::from_bytes(bytes), episode);
    }

    #[test]
    fn a_damaged_state_and_any_ram_cause_no_overflow() {
        for rules in &GAMES {
            for word in [i32::MIN, -1, 0, i32::MAX] {
                for byte in 0..=u8::MAX {
                    let mut episode = EpisodeState {
                        score: word,
                        count: word,
                        memory: word,
                        ..EpisodeState::default()
                    };
                    let bytes = [byte; 128];
                    let ram = Ram([&bytes; 2]);
                    episode.update(rules, ram);
                    // Qbert's count falls only just after one particular memory.
                    EpisodeState { count: word, memory: 0, ..episode }.update(rules, ram);
                }
            }
        }
    }
}
