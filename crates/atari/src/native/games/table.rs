//! The games, in alphabetical order.

use super::Controller::{self, FirstPaddle, RightJoystick, SecondPaddle};
use super::actions::*;
use super::board_games::*;
use super::episode::Lives::{self, Always, Count, One, Spare, Tracked};
use super::overflow::Overflow::{Misread, StopsAt};
use super::overflow::{enduro_cars_passed, journey_escape_dollars, laser_gates_points};
use super::quirks::*;
use super::ram::Test::{All, Any, When};
use super::ram::{bits, byte, high, low};
use super::score::Numerals::{ExactGlyphs, Glyphs, Plain, TenIsBlank};
use super::score::Reward::{self, Clamped, Ignoring, InRounds, WhilePlaying, WrapsAt};
use super::score::Score::{self, Bcd, Digits, Hidden, Lead};
use super::start::StartStep::*;
use super::{GameRules, game};

const MILLION: i32 = 1_000_000;

#[rustfmt::skip]
pub static GAMES: [GameRules; 104] = [
    game("adventure", ALL, Score::Computed(adventure_score))
        .lives(Always(1)).ends(Any(&[byte(0xE0).is(2), byte(0xB9).is(0x12)]))
        .mode(&[SelectAtRandom(bits(0xDD, 0x06)), Reset]),
    game("air_raid", HORIZONTAL_FIRING, Bcd(&[0xA8, 0xA9, 0xAA], 1)).wraps_at(MILLION)
        .lives(One).ends(byte(0xA7).is(0xFF))
        .mode(&[Select(20), SelectMode(10, byte(0xAA)), Reset]).opens(&[Hold(FIRE, 1)]),
    game("alien", ALL,
         Digits(&[byte(0x83), byte(0x85), byte(0x87), byte(0x89), byte(0x8B)], Glyphs, 10))
        .wraps_at(MILLION)
        .lives(Count(low(0xC0))).ends(low(0xC0).is(0))
        .mode(&[SelectMode(1, byte(0x81)), Reset]),
    game("amidar", FOUR_WAYS_FIRING, Bcd(&[0xDB, 0xDA, 0xD9], 1)).wraps_at(MILLION)
        .lives(Count(low(0xD6))).ends(byte(0xD6).is(0x80)),
    game("assault", &[NOOP, FIRE, UP, RIGHT, LEFT, RIGHT_FIRE, LEFT_FIRE],
         Bcd(&[0x80, 0x81, 0x82], 1))
        .lives(Count(byte(0xE5))).ends(byte(0xE5).is(0)),
    game("asterix", EIGHT_WAYS, Bcd(&[0xDE, 0xDF, 0xE0], 1)).wraps_at(MILLION)
        .lives(Count(low(0xD3))).ends(All(&[low(0xD3).is(1), byte(0xC7).is(1)]))
        .opens(&[Hold(FIRE, 1)]),
    game("asteroids",
         &[NOOP, FIRE, UP, RIGHT, LEFT, DOWN, UP_RIGHT, UP_LEFT,
           UP_FIRE, RIGHT_FIRE, LEFT_FIRE, DOWN_FIRE, UP_RIGHT_FIRE, UP_LEFT_FIRE],
         Bcd(&[0xBD, 0xBE], 10)).reward(WrapsAt(100_000)).wraps_at(100_000)
        .lives(Count(high(0xBC))).ends(high(0xBC).is(0))
        .mode(&[SelectMode(2, byte(0x80)), Reset]),
    game("atlantis", &[NOOP, FIRE, RIGHT_FIRE, LEFT_FIRE],
         Bcd(&[0xA1, 0xA3, 0xA2], 100)).reward(WhilePlaying).wraps_at(100 * MILLION)
        .lives(Count(byte(0xF1))).ends(byte(0xF1).is(0xFF))
        .mode(&[SelectMode(2, byte(0x8D)), Reset]),
    game("atlantis2", &[NOOP, FIRE, RIGHT_FIRE, LEFT_FIRE], Bcd(&[0xA3, 0xA2, 0xA1], 1))
        .reward(WhilePlaying).wraps_at(MILLION)
        .lives(Count(byte(0xF1))).ends(byte(0xF1).is(0xFF)),
    game("backgammon", &[FIRE, RIGHT, LEFT], Score::Computed(backgammon_outcome))
        .controller(FirstPaddle { most_ohms: 1_000_000 })
        .lives(One).ends(When(|ram| backgammon_outcome(ram) != 0))
        .mode(&[SelectUntil(1, |ram, _| ram.at(0xDC) == 3), Reset]),
    game("bank_heist", ALL, Bcd(&[0xD8, 0xD9, 0xDA], 1)).wraps_at(MILLION)
        .lives(Count(byte(0xD5))).ends(All(&[byte(0xD5).is(0), byte(0xCE).is(1)]))
        .mode(&[SelectMode(1, byte(0x80)), Reset]),
    game("basic_math", FOUR_WAYS_OR_FIRE, Bcd(&[0x84], 1))
        .lives(One).ends(byte(0x86).is_not(0))
        .mode(&[SelectMode(2, byte(0xC5)), Reset]),
    game("battle_zone", ALL, Digits(&[high(0x9E), low(0x9E), high(0x9D)], TenIsBlank, 1000))
        .wraps_at(MILLION)
        .lives(Count(low(0xBA))).ends(low(0xBA).is(0))
        .mode(&[SelectMode(2, byte(0xA1)), Reset]),
    game("beam_rider", &[NOOP, FIRE, UP, RIGHT, LEFT, UP_RIGHT, UP_LEFT, RIGHT_FIRE, LEFT_FIRE],
         Bcd(&[0x8B, 0x8A, 0x89], 1))
        .lives(Tracked(3, beam_rider_lives)).ends(byte(0x85).is(0xFF))
        .opens(&[Hold(RIGHT, 1)]),
    game("berzerk", ALL, Bcd(&[0xDD, 0xDE, 0xDF], 1)).wraps_at(MILLION)
        .lives(Spare(byte(0xDA))).ends(byte(0xDA).is(0xFF))
        .mode(&[Wait(20), SelectMode(2, byte(0x80)), Reset]),
    game("blackjack", CARDS, Score::Computed(blackjack_chips))
        .controller(FirstPaddle { most_ohms: 795_000 })
        .lives(One).ends(When(blackjack_over)),
    game("bowling", VERTICAL_FIRING, Bcd(&[0xA6, 0xA1], 1))
        .ends(byte(0xA4).above(0x10))
        .mode(&[SelectMode(2, byte(0x82)), Reset]),
    game("boxing", ALL, Score::Computed(boxing_score))
        .ends(Any(&[When(boxing_knockout), All(&[high(0x90).is(0), byte(0x91).is(0)])])),
    game("breakout", PADDLE, Digits(&[low(0xCC), high(0xCD), low(0xCD)], Plain, 1))
        .controller(Controller::PADDLE)
        .lives(Tracked(5, breakout_lives)).ends(byte(0xB9).is(0))
        .mode(&[SelectMode(1, byte(0xB2)), Reset]),
    game("carnival", HORIZONTAL_FIRING, Bcd(&[0xAD, 0xAE], 10)).wraps_at(100_000)
        .ends(byte(0x83).is(0)),
    game("casino", CARDS, Bcd(&[0x8C, 0x95], 1)).reward(Reward::Tracked(casino_reward))
        .controller(Controller::PADDLE)
        .lives(One)
        .mode(&[SelectMode(2, byte(0xD4)), Reset]).opens(&[Hold(NOOP, 60), Hold(FIRE, 2)]),
    game("centipede", ALL, Bcd(&[0xF4, 0xF5, 0xF6], 1)).reward(Clamped(0, i32::MAX))
        .wraps_at(MILLION)
        .lives(Spare(bits(0xED, 0x70))).ends(bits(0xA6, 0x40).is(1))
        .mode(&[SelectMode(2, byte(0xA7)), Reset]),
    game("chopper_command", ALL, Bcd(&[0xEC, 0xEE], 100))
        .lives(Tracked(3, chopper_command_lives)).ends(low(0xE4).is(0))
        .mode(&[SelectMode(2, byte(0xE0)), Reset]),
    game("crazy_climber", EIGHT_WAYS,
         Digits(&[byte(0x85), byte(0x84), byte(0x83), byte(0x82)], Plain, 100))
        .reward(Clamped(0, i32::MAX)).wraps_at(MILLION)
        .lives(Count(byte(0xAA))).ends(byte(0xAA).is(0))
        .mode(&[SelectMode(2, byte(0x80)), Reset]),
    game("crossbow", ALL, Bcd(&[0x8B, 0x8C, 0x8D], 1)).wraps_at(MILLION)
        .lives(One).ends(byte(0xE7).is(0x82))
        .mode(&[SelectUntil(2, |ram, mode| ram.at(0x8D) == mode + 1), Reset]),
    game("darkchambers", ALL, Bcd(&[0xCF, 0xCC], 10)).reward(Reward::Tracked(darkchambers_reward))
        .lives(One).ends(bits(0xCA, 0x1F).is(0))
        .opens(&[Hold(NOOP, 486)]),
    game("defender", ALL,
         Digits(&[low(0xA1), low(0xA0), low(0x9F), low(0x9E), low(0x9D), low(0x9C)], TenIsBlank, 1))
        .wraps_at(MILLION)
        .lives(Count(byte(0xC2))).ends(byte(0xC2).is(0))
        .mode(&[SelectMode(2, byte(0x9B)), Reset]),
    game("demon_attack", HORIZONTAL_FIRING, Score::Computed(demon_attack_score)).wraps_at(MILLION)
        .lives(Spare(byte(0xF2))).ends(All(&[byte(0xF2).is(0), byte(0xF1).is(0xBD)]))
        .mode(&[SelectMode(1, byte(0xEA)), Reset]),
    game("donkey_kong", ALL, Bcd(&[0x87, 0x88], 100)).wraps_at(MILLION)
        .lives(Count(byte(0xA3)))
        .ends(All(&[byte(0xA3).is(0), byte(0x8F).is(3), byte(0x8B).is(0x1F)])),
    // Double Dunk's start walks down a menu, whose cursor is at 0xB0, and sets four options.
    game("double_dunk", ALL, Lead(0xF6, 0xF7))
        .ends(All(&[byte(0xFE).is(0xE7), When(double_dunk_won)]))
        .mode(&[Select(1), TapToChange(DOWN, 0xB0),
                TapToChange(DOWN, 0xB0), TapToSet(bits(0x80, 0x08), 0),
                TapToChange(DOWN, 0xB0), TapToSet(bits(0x80, 0x10), 1),
                TapToChange(DOWN, 0xB0), TapToSet(bits(0x80, 0x04), 2),
                TapToChange(DOWN, 0xB0), TapToSet(bits(0x80, 0x20), 3),
                Reset, Tap(UP_FIRE)])
        .opens(&[Hold(UP_FIRE, 1)]),
    game("earthworld", ALL, Bcd(&[0xA7], 1))
        .lives(One).ends(When(|ram| ram.bcd(0xA7) == 10)),
    game("elevator_action", ALL, Bcd(&[0x87, 0x88, 0x89], 1)).wraps_at(MILLION)
        .lives(Count(byte(0x83))).ends(All(&[byte(0x83).is(0), byte(0x81).is_not(0)]))
        .opens(&[Hold(FIRE, 16)]),
    game("enduro", &[NOOP, FIRE, RIGHT, LEFT, DOWN, DOWN_RIGHT, DOWN_LEFT, RIGHT_FIRE, LEFT_FIRE],
         Score::Computed(enduro_score)).overflow(Misread(100 * 300, enduro_cars_passed))
        .ends(byte(0xAF).is(0xFF))
        .opens(&[Hold(FIRE, 1)]),
    game("entombed", ALL, Digits(&[byte(0xE3)], Plain, 1)).wraps_at(256)
        .lives(One).ends(bits(0xC7, 0x03).is(0))
        .opens(&[Hold(FIRE, 1), Hold(NOOP, 5)]),
    game("et", ALL, Bcd(&[0xDF, 0xE0, 0xE1], 1))
        .lives(Lives::Computed(|ram| ram.signed(0xE5) + 1))
        .ends(All(&[byte(0xE5).is(0xFF), byte(0x80).is(8)]))
        .mode(&[SelectUntil(25, |ram, mode| ram.at(0xEA) == mode + 1), Reset]),
    game("fishing_derby", ALL, Lead(0xBD, 0xBE))
        .ends(Any(&[byte(0xBD).is(0x99), byte(0xBE).is(0x99)])),
    game("flag_capture", ALL, Bcd(&[0xEA], 1))
        .lives(One).ends(byte(0xEB).is(0))
        .mode(&[SelectMode(2, byte(0xD6)), Reset]),
    game("freeway", &[NOOP, UP, DOWN], Bcd(&[0xE7], 1)).reward(Clamped(0, 1))
        .ends(byte(0x96).is(1))
        .mode(&[SelectMode(1, byte(0x80)), Reset]),
    game("frogger", FOUR_WAYS, Bcd(&[0xCC, 0xCE], 1)).wraps_at(10_000)
        .lives(Count(byte(0xD0))).ends(byte(0xD0).is(0xFF))
        .mode(&[SelectUntil(2, |ram, mode| ram.at(0xDD) == 2 * mode + 1), Reset]),
    game("frostbite", ALL, Bcd(&[0xC8, 0xC9, 0xCA], 1)).wraps_at(MILLION)
        .lives(Spare(low(0xCC))).ends(All(&[low(0xCC).is(0), bits(0xF1, 0x80).is(1)]))
        .mode(&[SelectMode(1, byte(0x80)), Reset]),
    game("galaxian", HORIZONTAL_FIRING, Bcd(&[0xAC, 0xAD, 0xAE], 1)).reward(WrapsAt(MILLION))
        .wraps_at(MILLION)
        .lives(Spare(byte(0xB9))).ends(bits(0xBF, 0x80).is(1))
        .mode(&[SelectMode(1, byte(0xB3)), Reset]),
    game("gopher", &[NOOP, FIRE, UP, RIGHT, LEFT, UP_FIRE, RIGHT_FIRE, LEFT_FIRE],
         Bcd(&[0xB0, 0xB1, 0xB2], 1)).wraps_at(MILLION)
        .lives(Lives::Computed(gopher_lives)).ends(bits(0xB4, 0x07).is(0))
        .mode(&[Reset, SelectMode(5, byte(0xD3)), Reset]).opens(&[Hold(FIRE, 1)]),
    game("gravitar", ALL, Bcd(&[0x87, 0x88, 0x89], 1)).wraps_at(MILLION)
        .lives(Lives::Computed(gravitar_lives)).ends(byte(0x81).is(1))
        .mode(&[SelectMode(10, byte(0x80)), Reset]).opens(&[Hold(FIRE, 16)]),
    game("hangman", ALL, Lead(0xEB, 0xEC)).reward(Reward::Tracked(hangman_reward))
        .lives(One)
        .mode(&[SelectMode(2, byte(0xEE)), Reset]),
    game("haunted_house", ALL, Bcd(&[0x82], 1)).reward(Reward::Tracked(haunted_house_reward))
        .lives(Count(byte(0x96))).ends(Any(&[byte(0x96).is(0), byte(0x99).is(0x44)]))
        .mode(&[SelectMode(2, byte(0xCC)), Reset]),
    game("hero", ALL, Bcd(&[0xB7, 0xB8, 0xB9], 1)).overflow(StopsAt(MILLION))
        .lives(Count(byte(0xB3))).ends(byte(0xB3).is(0))
        .mode(&[SelectMode(1, byte(0x80)), Reset]),
    game("human_cannonball", ALL, Bcd(&[0xB6], 1))
        .lives(One).ends(Any(&[byte(0xB6).is(7), byte(0xB7).is(7)]))
        .mode(&[SelectUntil(2, |ram, mode| (ram.at(0xB6), ram.at(0xB7)) == (mode + 1, 1)), Reset]),
    game("ice_hockey", ALL, Lead(0x8A, 0x8B)).reward(Clamped(i32::MIN, 1))
        .ends(All(&[byte(0x87).is(0), byte(0x86).is(0)]))
        .mode(&[SelectMode(2, byte(0x80)), Reset]),
    game("jamesbond", ALL, Bcd(&[0xDE, 0xDD, 0xDC], 1)).wraps_at(MILLION)
        .lives(Spare(low(0x86))).ends(All(&[low(0x86).is(0), byte(0x8C).is(0x68)]))
        .mode(&[SelectUntil(20, |ram, mode| [mode, mode + 0x48].contains(&ram.at(0x8C))), Reset]),
    // The player is handed 50,000 dollars at the start.
    game("journey_escape",
         &[NOOP, UP, RIGHT, LEFT, DOWN, UP_RIGHT, UP_LEFT, DOWN_RIGHT, DOWN_LEFT, RIGHT_FIRE,
           LEFT_FIRE, DOWN_FIRE, UP_RIGHT_FIRE, UP_LEFT_FIRE, DOWN_RIGHT_FIRE, DOWN_LEFT_FIRE],
         Bcd(&[0x90, 0x91, 0x92], 1)).reward(Ignoring(50_000))
        .overflow(Misread(MILLION, journey_escape_dollars))
        .ends(All(&[byte(0x95).is(0), byte(0x96).is(0)]))
        .opens(&[Hold(FIRE, 1)]),
    game("kaboom", PADDLE, KABOOM_SCORE)
        .controller(Controller::PADDLE)
        .lives(One).ends(Any(&[byte(0xA1).is(0), When(kaboom_won)]))
        .opens(&[Hold(FIRE, 1)]),
    game("kangaroo", ALL, Bcd(&[0xA7, 0xA8], 100)).wraps_at(MILLION)
        .lives(Spare(bits(0xAD, 0x07))).ends(byte(0xAD).is(0xFF))
        .mode(&[SelectMode(2, bits(0xBA, 0x7F)), Reset]),
    game("keystone_kapers",
         &[NOOP, FIRE, UP, RIGHT, LEFT, DOWN, UP_RIGHT, UP_LEFT, DOWN_RIGHT, DOWN_LEFT,
           UP_FIRE, RIGHT_FIRE, LEFT_FIRE, DOWN_FIRE],
         Bcd(&[0x9B, 0x9C], 1)).wraps_at(10_000)
        .lives(Count(byte(0x96))).ends(All(&[byte(0x96).is(0), byte(0x88).is(0)]))
        .opens(&[TapReset]),
    game("king_kong", FOUR_WAYS_OR_FIRE, Bcd(&[0x82, 0x83], 1)).wraps_at(10_000)
        .lives(Count(byte(0xEE))).ends(byte(0xEE).is(0))
        .mode(&[SelectUntil(2, |ram, mode| ram.at(0xEC) == 2 * mode), Reset]),
    game("klax", ALL, Bcd(&[0x36, 0x35, 0x34], 1)).wraps_at(MILLION)
        .lives(One).ends(When(klax_over))
        .mode(&[SelectMode(2, byte(0x6A)), Reset]).opens(&[Hold(FIRE, 1), Hold(NOOP, 1)]),
    game("koolaid", EIGHT_WAYS, Bcd(&[0x80, 0x81], 100)).wraps_at(MILLION)
        .ends(byte(0xD1).is(0x80)),
    game("krull", ALL, Bcd(&[0x9C, 0x9D, 0x9E], 1)).wraps_at(MILLION)
        .lives(Spare(bits(0x9F, 0x07)))
        .ends(All(&[byte(0x9F).is(0), byte(0xA2).is(3), byte(0x80).is(0x80)])),
    game("kung_fu_master",
         &[NOOP, UP, RIGHT, LEFT, DOWN, DOWN_RIGHT, DOWN_LEFT, RIGHT_FIRE, LEFT_FIRE, DOWN_FIRE,
           UP_RIGHT_FIRE, UP_LEFT_FIRE, DOWN_RIGHT_FIRE, DOWN_LEFT_FIRE],
         Bcd(&[0x98, 0x99, 0x9A], 1)).overflow(StopsAt(MILLION))
        .lives(Spare(bits(0x9D, 0x07))).ends(byte(0x9D).is(0xFF)),
    game("laser_gates", ALL, Bcd(&[0x80, 0x81, 0x82], 1))
        .overflow(Misread(256 * 10_000, laser_gates_points))
        .ends(byte(0x83).is(0))
        .opens(&[TapReset]),
    game("lost_luggage", EIGHT_WAYS, Bcd(&[0x94, 0x95, 0x96], 1)).wraps_at(MILLION)
        .lives(Count(byte(0xCA)))
        .ends(All(&[byte(0xCA).is(0), byte(0xC8).is(0x0A), byte(0xA5).is(0), byte(0xA9).is(0)]))
        .mode(&[SelectUntil(2, |ram, mode| ram.at(0x94) == 3 * mode + 1), Reset])
        .opens(&[Hold(FIRE, 1)]),
    game("mario_bros", ALL, Bcd(&[0x89, 0x8A], 100)).wraps_at(MILLION)
        .lives(Count(byte(0x87))).ends(byte(0x87).is(0))
        .mode(&[SelectMode(5, byte(0x80)), Reset]).opens(&[Hold(NOOP, 10), Hold(FIRE, 7)]),
    game("miniature_golf", ALL, Hidden).reward(Reward::Tracked(miniature_golf_reward))
        .lives(One),
    game("montezuma_revenge", ALL, Bcd(&[0x93, 0x94, 0x95], 1)).wraps_at(MILLION)
        .lives(Spare(bits(0xBA, 0x07))).ends(All(&[byte(0xBA).is(0), byte(0xFE).is(0x60)])),
    game("mr_do", FOUR_WAYS_FIRING, Bcd(&[0x83, 0x82], 10)).wraps_at(100_000)
        .lives(Count(byte(0xDB))).ends(byte(0xDA).is(0x40))
        .mode(&[SelectMode(5, byte(0x80)), Reset]).opens(&[Hold(FIRE, 1)]),
    game("ms_pacman", EIGHT_WAYS, Bcd(&[0xFA, 0xF9, 0xF8], 1)).wraps_at(MILLION)
        .lives(Spare(bits(0xFB, 0x07))).ends(All(&[low(0xFB).is(0), byte(0xA7).is(0x53)]))
        .mode(&[SelectUntil(10, |ram, mode| {
                    (ram.at(0x99), ram.at(0xA1)) == if mode == 0 { (1, 1) } else { (mode, 0) }
                }), Reset]),
    game("name_this_game", HORIZONTAL_FIRING, Bcd(&[0xC4, 0xC5, 0xC6], 1)).wraps_at(MILLION)
        .lives(Count(bits(0xC7, 0x07))).ends(bits(0xC7, 0x07).is(0))
        .mode(&[SelectMode(2, byte(0xDE)), Reset]),
    game("othello", EIGHT_WAYS_OR_FIRE, Lead(0xCE, 0xD0)).reward(Reward::Tracked(othello_reward))
        .lives(One)
        .mode(&[SelectUntil(2, |ram, mode| ram.at(0xDE) == mode + 1), Reset]),
    game("pacman", FOUR_WAYS, Bcd(&[0xD0, 0xCE, 0xCC], 1)).wraps_at(MILLION)
        .lives(Spare(byte(0x98))).ends(All(&[byte(0x98).is(0), byte(0xE4).is(0x3F)]))
        .mode(&[SelectUntil(2, |ram, mode| (ram.at(0xCC), ram.at(0xE6)) == (mode + 1, 0)), Reset]),
    game("phoenix", &[NOOP, FIRE, RIGHT, LEFT, DOWN, RIGHT_FIRE, LEFT_FIRE, DOWN_FIRE],
         Digits(&[high(0xC9), low(0xC9), high(0xC8), low(0xC8), high(0xC7)], Plain, 10))
        .wraps_at(MILLION)
        .lives(Count(bits(0xCB, 0x07))).ends(byte(0xCC).is(0x80)),
    game("pitfall", ALL, Bcd(&[0xD5, 0xD6, 0xD7], 1))
        .lives(Lives::Computed(pitfall_lives)).ends(All(&[high(0x80).is(0), byte(0x9E).is_not(0)]))
        .opens(&[Hold(UP, 1)]),
    game("pitfall2", ALL, Bcd(&[0xC7, 0xC8, 0xC9], 1))
        .lives(One).ends(All(&[byte(0xC7).is(0x19), byte(0xC8).is(0x90), byte(0xC9).is(0)]))
        .opens(&[Hold(UP, 1)]),
    game("pong", HORIZONTAL_FIRING, Score::Computed(pong_score))
        .controller(SecondPaddle)
        .ends(Any(&[byte(0x8D).is(21), byte(0x8E).is(21)]))
        .mode(&[SelectMode(2, byte(0x96)), Reset]),
    game("pooyan", VERTICAL_FIRING, Bcd(&[0x88, 0x89, 0x8A], 1)).wraps_at(MILLION)
        .lives(Spare(bits(0x96, 0x07))).ends(All(&[byte(0x96).is(0), byte(0x98).is(5)]))
        .mode(&[Select(2), SelectMode(2, byte(0xBD)), Reset]),
    game("private_eye", ALL, Bcd(&[0xC8, 0xC9, 0xCA], 1))
        .ends(byte(0xC2).above(1))
        .mode(&[SelectMode(2, byte(0x80)), Reset]).opens(&[Hold(UP, 1)]),
    game("qbert", FOUR_WAYS_OR_FIRE,
         Bcd(&[0xD9, 0xDA, 0xDB], 1)).reward(WhilePlaying).wraps_at(MILLION)
        .lives(Tracked(4, qbert_lives)).ends(byte(0x88).is(0xFE)),
    // At a million the game ends on glyphs that read as zero, which is paid as a wrap to zero is.
    game("riverraid", ALL,
         Digits(&[byte(0xCD), byte(0xCF), byte(0xD1), byte(0xD3), byte(0xD5), byte(0xD7)],
                ExactGlyphs, 1)).wraps_at(MILLION)
        .lives(Tracked(4, riverraid_lives)),
    game("road_runner", ALL, Digits(&[low(0xCC), low(0xCB), low(0xCA), low(0xC9)], TenIsBlank, 100))
        .wraps_at(MILLION)
        .lives(Spare(bits(0xC4, 0x07)))
        .ends(All(&[bits(0xC4, 0x07).is(0), Any(&[byte(0xB9).is_not(0), byte(0xBD).is_not(0)])])),
    game("robotank", ALL, Score::Computed(robotank_score))
        .lives(Spare(low(0xA8))).ends(All(&[byte(0xA8).is(0), byte(0xB4).is(0xFF)])),
    game("seaquest", ALL, Bcd(&[0xB8, 0xB9, 0xBA], 1))
        .lives(Spare(byte(0xBB))).ends(byte(0xA3).is_not(0)),
    game("sir_lancelot", HORIZONTAL_FIRING, Bcd(&[0x9E, 0x9F, 0xA0], 1)).wraps_at(MILLION)
        .lives(Count(byte(0xA9))).ends(All(&[byte(0xA9).is(0), byte(0xA7).is(0xA0)]))
        .opens(&[TapReset, Hold(LEFT, 1)]),
    game("skiing", &[NOOP, RIGHT, LEFT], Score::Computed(skiing_score))
        .ends(byte(0x91).is(0xFF))
        .opens(&[Hold(DOWN, 16)]),
    game("solaris", ALL, Bcd(&[0xDE, 0xDD, 0xDC], 10)).wraps_at(10 * MILLION)
        .lives(Count(low(0xD9))).ends(byte(0xD9).is(0)),
    game("space_invaders", HORIZONTAL_FIRING, Bcd(&[0xE6, 0xE8], 1)).reward(WrapsAt(10_000))
        .wraps_at(10_000)
        .lives(Count(byte(0xC9))).ends(Any(&[byte(0xC9).is(0), bits(0x98, 0x80).is(1)]))
        .mode(&[SelectMode(2, byte(0xDC)), Reset]),
    game("space_war", ALL, Bcd(&[0xA7], 1))
        .lives(One).ends(Any(&[When(|ram| ram.bcd(0xA7) == 10), byte(0x80).is(0)]))
        .mode(&[SelectUntil(2, |ram, mode| ram.bcd(0xA7) == mode), Reset]),
    game("star_gunner", ALL, Digits(&[low(0x86), low(0x85), low(0x84), low(0x83)], TenIsBlank, 100))
        .wraps_at(MILLION)
        .lives(Tracked(5, star_gunner_lives)).ends(byte(0x87).is(0))
        .mode(&[SelectMode(15, byte(0xF4)), Reset]),
    game("superman", ALL, Score::Computed(superman_score))
        .lives(One).ends(When(superman_won)),
    game("surround", FOUR_WAYS, Lead(0xF7, 0xF6))
        .controller(RightJoystick)
        .lives(One).ends(When(surround_won))
        .mode(&[SelectUntil(2, |ram, mode| ram.at(0xF9) == mode + 1), Reset]),
    game("tennis", ALL, Score::Computed(tennis_points)).reward(InRounds(tennis_games))
        .ends(When(tennis_set_won))
        .mode(&[SelectMode(2, byte(0x80)), Reset]),
    game("tetris", &[NOOP, FIRE, RIGHT, LEFT, DOWN], Bcd(&[0xF2, 0xF1], 1))
        .reward(Clamped(0, i32::MAX))
        .ends(bits(0xF3, 0x80).is(1)),
    game("tic_tac_toe_3d", EIGHT_WAYS_OR_FIRE, Score::Computed(tic_tac_toe_outcome))
        .lives(One).ends(When(tic_tac_toe_over))
        .mode(&[SelectMode(2, byte(0x88)), Reset]),
    game("time_pilot", FOUR_WAYS_FIRING, Bcd(&[0x8F, 0x8D], 100)).wraps_at(MILLION)
        .lives(Tracked(5, time_pilot_lives)).ends(byte(0xA0).is_not(0)),
    game("trondead", ALL, Bcd(&[0xBD, 0xBE, 0xBF], 1)).wraps_at(MILLION)
        .lives(Lives::Computed(|ram| 5 - ram.at(0xC8))).ends(byte(0xC8).is(5)),
    game("turmoil",
         &[NOOP, FIRE, UP, RIGHT, LEFT, DOWN, UP_RIGHT, UP_LEFT, DOWN_RIGHT, DOWN_LEFT,
           RIGHT_FIRE, LEFT_FIRE],
         Score::Computed(turmoil_score)).wraps_at(100_000)
        .lives(Count(byte(0xB9))).ends(All(&[byte(0xB9).is(0), byte(0xC5).is(1)]))
        .mode(&[SelectMode(2, byte(0xEA)), Reset]).opens(&[Hold(FIRE, 1)]),
    game("tutankham", &[NOOP, UP, RIGHT, LEFT, DOWN, UP_FIRE, RIGHT_FIRE, LEFT_FIRE],
         Bcd(&[0x9A, 0x9C], 1)).wraps_at(10_000)
        .lives(Count(bits(0x9E, 0x03))).ends(All(&[byte(0x9E).is(0), byte(0x81).is_not(0x84)]))
        .mode(&[SelectMode(2, byte(0xAB)), Reset]),
    game("up_n_down", VERTICAL_FIRING, Bcd(&[0x80, 0x81, 0x82], 1)).wraps_at(MILLION)
        .lives(Spare(low(0x86))).ends(All(&[low(0x86).is(0), byte(0x94).above(0x40)]))
        .opens(&[Hold(FIRE, 1)]),
    game("venture", ALL, Bcd(&[0xC7, 0xC8], 100)).wraps_at(MILLION)
        .lives(Spare(bits(0xC6, 0x07)))
        .ends(All(&[byte(0xC6).is(0), byte(0xCD).is(0xFF), bits(0xBF, 0x80).is(1)])),
    game("video_checkers", &[FIRE, UP_RIGHT, UP_LEFT, DOWN_RIGHT, DOWN_LEFT],
         Score::Computed(checkers_outcome))
        .lives(One).ends(When(|ram| checkers_outcome(ram) != 0))
        .mode(&[SelectUntil(1, |ram, mode| ram.bcd(0xF6) == mode), Reset]),
    game("video_chess", EIGHT_WAYS_OR_FIRE, Score::Computed(chess_outcome))
        .lives(One).ends(When(|ram| chess_outcome(ram) != 0))
        .mode(&[SelectMode(1, byte(0xEA)), Reset]),
    // A mode's hundreds choose one of 50 cubes, and its units one of three of the game's variations.
    game("video_cube", ALL, Score::Computed(cube_faces)).reward(Reward::Tracked(cube_reward))
        .lives(One)
        .mode(&[SelectUntil(2, |ram, mode| ram.at(0xFB) & 0x1F == [0, 2, 8][mode as usize % 100]),
                Reset, PlayUntil(RIGHT, |ram, mode| ram.bcd(0x9F) == (mode / 100).max(1))])
        .opens(&[Hold(NOOP, 61), Hold(FIRE, 1), Hold(NOOP, 2)]),
    game("video_pinball", &[NOOP, FIRE, UP, RIGHT, LEFT, DOWN, UP_FIRE, RIGHT_FIRE, LEFT_FIRE],
         Bcd(&[0xB4, 0xB2, 0xB0], 1)).wraps_at(MILLION)
        .lives(Lives::Computed(video_pinball_lives)).ends(bits(0xAF, 0x01).is(1))
        .mode(&[SelectMode(2, byte(0xC1)), Reset]),
    game("wizard_of_wor", FOUR_WAYS_FIRING, Score::Computed(wizard_of_wor_score)).wraps_at(200_000)
        .controller(RightJoystick)
        .lives(Tracked(3, wizard_of_wor_lives)).ends(All(&[low(0x8D).is(0), byte(0xF4).is(0xF8)])),
    game("word_zapper", ALL, Hidden).reward(Reward::Tracked(word_zapper_reward))
        .lives(One)
        .mode(&[SelectMode(2, byte(0xDB)), Reset])
        .opens(&[Hold(NOOP, 486), Hold(FIRE, 1), Hold(NOOP, 2)]),
    game("yars_revenge", ALL, Bcd(&[0xE0, 0xE1, 0xE2], 1)).wraps_at(MILLION)
        .lives(Count(high(0x9E))).ends(high(0x9E).is(0))
        .mode(&[Select(2), SelectMode(1, byte(0xE3)), Reset]).opens(&[Hold(FIRE, 1)]),
    game("zaxxon", ALL, Bcd(&[0xE8, 0xE9], 100)).wraps_at(MILLION)
        .lives(Count(bits(0xEA, 0x07))).ends(bits(0xEA, 0x07).is(0))
        .mode(&[SelectMode(10, byte(0x82)), Reset]),
];
