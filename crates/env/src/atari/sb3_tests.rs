//! `--preprocessing sb3` against what tests/fixtures/make_sb3.py measured of `make_atari_env`.

use paac_atari::Emulator;
use paac_testing::{random_stream, shared_fixture};
use serde::Deserialize;

use super::*;
use crate::testing;

/// The frames before the agent's first step, and in that step, over many episodes.
#[derive(Deserialize)]
struct Measured {
    env: String,
    full_action_space: bool,
    starts: Vec<u32>,
    steps: Vec<u32>,
}

fn sb3_rules(id: &str, frame_skip: Option<u32>) -> AtariRules {
    AtariRules { auto_fire: true, ..testing::rules_with(id, Preprocessing::Sb3, frame_skip) }
}

/// The means must be within four standard errors. Where theirs has all 30 numbers of no-ops, ours
/// may have no other value.
fn assert_alike(ours: &[u32], theirs: &[u32], case: &str) {
    let [(our_mean, our_error), (their_mean, their_error)] = [ours, theirs].map(|sample| {
        let count = sample.len() as f64;
        let mean = sample.iter().map(|&frames| f64::from(frames)).sum::<f64>() / count;
        let squares: f64 = sample.iter().map(|&frames| (f64::from(frames) - mean).powi(2)).sum();
        (mean, squares.sqrt() / count)
    });
    let is_near = (our_mean - their_mean).abs() <= 4.0 * our_error.hypot(their_error);
    assert!(is_near, "{case}: a mean of {our_mean} frames, not {their_mean}");

    let [ours, theirs] =
        [ours, theirs].map(|sample| sample.iter().collect::<std::collections::BTreeSet<_>>());
    assert!(theirs.len() != 30 || ours.is_subset(&theirs), "{case}: {ours:?}, not {theirs:?}");
}

#[test]
fn starts_and_steps_last_as_long_as_in_make_atari_env() {
    let measured = std::fs::read(shared_fixture("sb3_wrappers.json")).unwrap();
    for theirs in serde_json::from_slice::<Vec<Measured>>(&measured).unwrap() {
        let full_action_space = theirs.full_action_space;
        let settings = format!("{} with full_action_space {full_action_space}", theirs.env);
        let rules = AtariRules { full_action_space, ..sb3_rules(&theirs.env, None) };
        let (mut atari, mut random) = (testing::atari(Emulator::Native, rules), random_stream(1));
        let mut frame = [0; Shape::SCREEN.frame_bytes()];
        let episode = |_| {
            atari.reset(&mut random, &mut frame);
            let start = atari.frames_played;
            atari.step(0, &mut random, &mut frame);
            (start, atari.frames_played - start)
        };
        let (starts, steps): (Vec<_>, Vec<_>) = (0..100).map(episode).unzip();
        assert_alike(&starts, &theirs.starts, &format!("starts of {settings}"));
        assert_alike(&steps, &theirs.steps, &format!("steps of {settings}"));
    }
}

#[test]
fn a_frame_skip_of_16_is_the_default_on_v5() {
    assert_eq!(sb3_rules("ALE/Pong-v5", Some(16)), sb3_rules("ALE/Pong-v5", None));
}

#[test]
fn the_automatic_presses_on_v5_last_two_steps_of_16_frames() {
    assert_eq!(sb3_rules("ALE/Pong-v5", None).longest_opening(), 32);
}
