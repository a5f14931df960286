//! Real games played past the top of their score counters, from the RAM that
//! tests/fixtures/make_overflows.py stored.

use paac_atari::{Emulator, Game, RAM_BYTES};
use paac_testing::random_stream;
use serde::Deserialize;

use super::*;
use crate::testing;

const FRAMES: u32 = 12;

/// The games that stop counting at their top, with the points left from the stored score to there.
const STOPPING: [(&str, i32); 8] = [
    ("assault", 999_999 - 999_990),
    ("beam_rider", 999_999 - 999_998),
    ("chopper_command", 0),
    ("hero", 1_000_000 - 999_995),
    ("kaboom", 999_999 - 999_998),
    ("kung_fu_master", 1_000_000 - 999_990),
    ("riverraid", 1_000_000 - 999_990),
    ("seaquest", 999_999 - 999_990),
];

#[derive(Deserialize)]
struct Case {
    game: String,
    action: usize,
    /// What ale-py pays for the same frames from a low score.
    points: i32,
    ale_py: i32,
    ram: String,
}

fn cases() -> Vec<Case> {
    let mut table = csv::Reader::from_path(testing::fixture("overflows.csv")).unwrap();
    table.deserialize().collect::<Result<_, _>>().unwrap()
}

fn case(game: &str) -> Case {
    cases().into_iter().find(|case| case.game == game).unwrap()
}

impl Case {
    fn ram(&self) -> [u8; RAM_BYTES] {
        std::array::from_fn(|at| u8::from_str_radix(&self.ram[2 * at..][..2], 16).unwrap())
    }

    /// Gives an episode that is [`FRAMES`] old, in steps of one frame.
    fn start(&self, emulator: Emulator) -> AtariEnv {
        let id = format!("{}-ram", self.game);
        let rules = testing::rules_with(&id, Preprocessing::Gymnasium, Some(1));
        let rules = AtariRules { start_delay: StartDelay::Frames(FRAMES..=FRAMES), ..rules };
        let mut atari = testing::atari(emulator, rules);
        atari.reset(&mut random_stream(1), &mut [0; RAM_BYTES]);
        atari
    }

    fn reward(&self, atari: &mut AtariEnv, frames: u32) -> i32 {
        let mut random = random_stream(1);
        let step = |_| atari.step(self.action, &mut random, &mut [0; RAM_BYTES]).reward as i32;
        (0..frames).map(step).sum()
    }
}

fn assert_true_rewards(emulator: Emulator) {
    let can_play = |case: &Case| Emulator::choose(Some(emulator), Game::named(&case.game).unwrap());
    for case in cases().into_iter().filter(|case| can_play(case).is_ok()) {
        let mut atari = case.start(emulator);
        atari.console.set_ram(&case.ram()).unwrap();
        // The first frame pays for the score that was set.
        case.reward(&mut atari, 1);
        let stop = STOPPING.iter().find(|(game, _)| *game == case.game);
        let expected = stop.map_or(case.points, |&(_, points_left)| points_left);
        assert_eq!(case.reward(&mut atari, FRAMES - 1), expected, "{}", case.game);
    }
}

#[test]
fn the_native_emulator_pays_the_true_points_past_each_counters_top() {
    assert_true_rewards(Emulator::Native);
}

#[cfg(feature = "ale")]
#[test]
fn ale_pays_the_true_points_past_each_counters_top() {
    assert_true_rewards(Emulator::Ale);
}

#[test]
fn the_bare_console_that_replay_traces_pays_what_ale_py_does() {
    for case in cases() {
        let mut console = case.start(Emulator::Native).console;
        console.set_ram(&case.ram()).unwrap();
        let action = console.actions()[case.action];
        let rewards: Vec<_> = (0..FRAMES).map(|_| console.step(action, false)).collect();
        assert_eq!(rewards[1..].iter().sum::<i32>(), case.ale_py, "{}", case.game);
    }
}

#[test]
fn below_its_top_every_score_is_paid_as_ale_py_pays_it() {
    for game in Game::all() {
        let Some(mut counter) = ScoreCounter::of(&game.name) else { continue };
        let mut console = testing::console(Emulator::Native, game);
        console.reset();
        counter.synchronize(&*console);
        for frame in 0..1000 {
            let paid = console.step(console.actions()[frame * frame / 31 % game.actions], false);
            assert_eq!(counter.correct(paid, &*console), paid, "{}, frame {frame}", game.name);
        }
    }
}

#[test]
fn an_episodes_total_passes_a_million_and_the_next_begins_at_zero() {
    let case = case("up_n_down");
    for &emulator in Emulator::AVAILABLE {
        let mut atari = case.start(emulator);
        atari.console.set_ram(&case.ram()).unwrap();
        assert_eq!(case.reward(&mut atari, FRAMES), 999_990 + case.points);

        // This episode is left at its top, so that the reset could be taken for a wrap.
        atari.console.set_ram(&case.ram()).unwrap();
        case.reward(&mut atari, 1);
        atari.reset(&mut random_stream(1), &mut [0; RAM_BYTES]);
        let mut from_zero = case.ram();
        from_zero[..3].fill(0);
        atari.console.set_ram(&from_zero).unwrap();
        assert_eq!(case.reward(&mut atari, FRAMES), case.points);
    }
}

#[test]
fn an_episode_that_was_saved_at_its_top_wraps_once_restored() {
    let case = case("up_n_down");
    let [mut original, mut restored] = [(); 2].map(|()| case.start(Emulator::Native));
    original.console.set_ram(&case.ram()).unwrap();
    case.reward(&mut original, 1);
    restored.restore(&original.save()).unwrap();
    assert_eq!(case.reward(&mut restored, FRAMES - 1), case.points);
}

#[test]
fn a_score_that_is_cleared_as_the_episode_ends_has_not_wrapped() {
    // FIRE would begin a new episode before the console could see this one end.
    let case = Case { action: 0, ..case("centipede") };
    for &emulator in Emulator::AVAILABLE {
        let (mut atari, mut ram) = (case.start(emulator), case.ram());
        atari.console.set_ram(&ram).unwrap();
        assert_eq!(case.reward(&mut atari, 1), 999_999);
        // The game's own code clears the score and sets this flag together.
        ram[0xF4 - 0x80..=0xF6 - 0x80].fill(0);
        ram[0xA6 - 0x80] |= 0x40;
        atari.console.set_ram(&ram).unwrap();
        assert_eq!((case.reward(&mut atari, 1), atari.console.game_over()), (0, true));
    }
}

#[test]
fn each_corrected_game_is_played_here_and_listed_in_the_manual() {
    let manual = include_str!("../../../../docs/games.md");
    let section = manual.split("\n## ").find(|section| section.starts_with("Scores")).unwrap();
    let words: Vec<_> = section.split(|letter: char| !letter.is_alphanumeric()).collect();
    let cases = cases();
    for game in Game::all() {
        assert!(words.contains(&game.title().as_str()), "{}", game.name);
        // ale-py cannot set a cartridge's RAM, so Klax has a test of its counter alone.
        let is_played = game.name == "klax" || cases.iter().any(|case| case.game == game.name);
        assert!(is_played || ScoreCounter::of(&game.name).is_none(), "{}", game.name);
    }
}
