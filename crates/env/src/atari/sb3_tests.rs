//! `--preprocessing sb3` against what tests/fixtures/make_sb3.py measured of `make_atari_env`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::config::{Config, to_layer};
use paac_testing::random_stream;
use crate::testing;

/// The frames before the agent's first step, and in that step, over many episodes.
#[derive(Deserialize)]
struct Measured {
    env: String,
    full_action_space: bool,
    starts: Vec<u32>,
    steps: Vec<u32>,
}

fn power_on(mut settings: Value) -> AtariEnv {
    (settings["preprocessing"], settings["auto_fire"]) = ("sb3".into(), true.into());
    let rules = testing::config(settings).experiment.rules().unwrap();
    let rom = Rom::find(rules.game, None).unwrap();
    AtariEnv::new(Emulator::Native.power_on(&rom).unwrap(), rules)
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
    let measured = include_str!("../../../tests/fixtures/sb3_wrappers.json");
    for theirs in serde_json::from_str::<Vec<Measured>>(measured).unwrap() {
        let settings = json!({"env": theirs.env, "full_action_space": theirs.full_action_space});
        let (mut atari, mut random) =
            (power_on(settings.clone()), random_stream(1));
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
    let [given, default] = [json!(16), Value::Null]
        .map(|frame_skip| power_on(json!({"env": "ALE/Pong-v5", "frame_skip": frame_skip})).rules);
    assert_eq!(given, default);
}

#[test]
fn a_frame_limit_that_the_automatic_presses_would_reach_is_refused() {
    let config = |frame_limit: u32| {
        Config::from_layer(&to_layer(&json!({
            "env": "ALE/Pong-v5", "preprocessing": "sb3", "auto_fire": true, "frame_limit": frame_limit,
        })))
    };
    assert!(config(32).unwrap_err().to_string().contains("--frame-limit 32 ends a game"));
    assert!(config(33).is_ok());
}
