//! Stalls in real play: what training and evaluations record, and what a stall cannot win.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, last_line_as_json, train_line};

/// Pong's first point falls after the 50 steps of these episodes, so each stalls at 0. Random play
/// scores -20.7.
const STALLING: &str = "--env Pong --max-starting-point 0 --frame-limit 200";
/// These episodes of 250 steps lose a point every 40 steps or so.
const SCORING: &str = "--env Pong --max-starting-point 0 --frame-limit 1000";

fn stall_fields(summary: &Value) -> Value {
    let strict = (summary["strict_score_mean"].as_f64().unwrap() * 1e9).round() / 1e9;
    json!([summary["score_mean"], strict, summary["games_stalled"], summary["idle_share"]])
}

#[test]
fn stalls_are_in_all_that_training_prints_and_logs() {
    let sandbox = Sandbox::new();
    let flags = format!("{STALLING} -n 200 --eval-step 10 --eval-episodes 2 --json");
    let (stdout, _) = sandbox.run(&train_line(&flags));
    let words = "0 (4 of 4 episodes stalled; strictly -20.7)";
    for part in [
        format!("| score {words} | 100% of steps idle |"),
        format!("recent episodes average {words}."),
        "at step 200: mean 0 (2 of 2 episodes stalled; strictly -20.7)".into(),
    ] {
        assert!(stdout.contains(&part), "{stdout}");
    }
    let expected = json!([0.0, -20.7, 4, 1.0]);
    assert_eq!(stall_fields(&last_line_as_json(&stdout)), expected);
    assert_eq!(stall_fields(&sandbox.json("info")["progress"]), expected);
    assert!(sandbox.run("info").0.contains(words));

    let column = |log: &str, name| sandbox.column(&format!("runs/paac/{log}.csv"), name);
    assert_eq!([column("games", "stalled"), column("games", "idle_steps")], [[1.0; 4], [50.0; 4]]);
    let files = sandbox.snapshot().into_iter();
    let mut events = files.filter(|(path, _)| path.to_str().unwrap().contains("tfevents"));
    let events = String::from_utf8_lossy(&events.next().unwrap().1.unwrap()).into_owned();
    for (log, name, value) in [
        ("metrics", "strict_score_mean", -20.7),
        ("metrics", "games_stalled", 4.0),
        ("metrics", "idle_share", 1.0),
        ("evaluations", "eval_strict_score_mean", -20.7),
        ("evaluations", "eval_games_stalled", 2.0),
        ("evaluations", "eval_idle_share", 1.0),
    ] {
        assert!((column(log, name).last().unwrap() - value).abs() < 1e-9, "{name}");
        assert!(events.contains(name), "{name}");
    }
}

#[test]
fn an_episode_that_scores_until_the_limit_is_cut_short_and_has_not_stalled() {
    let sandbox = Sandbox::trained(&format!("{STALLING} -n 20"));
    let (stdout, _) = sandbox.run("eval --episodes 2 --save --json");
    let stalling = last_line_as_json(&stdout);
    assert_eq!(stall_fields(&stalling), json!([0.0, -20.7, 2, 1.0]));
    assert_eq!(stalling["stalled"], json!([true, true]));
    assert!(stdout.contains("score: 58.6% (strictly 0.0%)\n100% of steps idle"), "{stdout}");

    let scoring = sandbox.json("eval --episodes 2 --frame-limit 2000");
    let mean = &scoring["score_mean"];
    assert!(mean.as_f64().unwrap() < -2.0 && scoring["games_cut_short"] == 2);
    assert_eq!(stall_fields(&scoring), json!([mean, mean, 0, 0.0]));
}

#[test]
fn a_tasks_time_limit_is_no_stall() {
    let sandbox = Sandbox::new();
    let trained = sandbox.json("train --env MountainCar-v0 -e 2 -t 50 -n 400 -w 1 --device cpu");
    let evaluated = sandbox.json("eval --episodes 2");
    assert_eq!(evaluated["games_cut_short"], 2);
    for summary in [trained, evaluated] {
        assert_eq!(stall_fields(&summary), json!([-200.0, -200.0, 0, null]));
    }
    assert!(!sandbox.run("report").0.contains('*'));
}

#[test]
fn stalling_does_not_reach_a_target() {
    // A hundred episodes have ended after 1,000 steps, and they average 0.
    let flags = "--env Pong --max-starting-point 0 --frame-limit 40 -n 1100";
    let steps = |target: &str| {
        Sandbox::new().train(&format!("{flags} --target-score {target}"))["steps"].take()
    };
    assert_eq!([steps("-1"), steps("-21")], [1100, 1000]);
}

#[test]
fn stalling_does_not_make_a_checkpoint_the_best() {
    let sandbox = Sandbox::new();
    let playing = sandbox.train(&format!("{SCORING} -n 1000"));
    let stalling = sandbox.train(&format!("{STALLING} -n 1400 --resume"));
    assert!(stalling["score_mean"].as_f64() > playing["score_mean"].as_f64());
    assert_eq!(sandbox.json("info runs/paac/best.ot")["progress"]["steps"], 1000);
}
