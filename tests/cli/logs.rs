//! What a run logs, and what it does on seeing its scores.

use libc::SIGTERM;

use crate::running::Running;
use crate::sandbox::{Sandbox, TRAIN};

#[test]
fn the_last_row_of_metrics_sums_up_the_games_before_it() {
    let sandbox = Sandbox::trained("--env SpaceInvaders --frame-limit 600 -n 1300");
    let [scores, lengths] =
        ["score", "length"].map(|name| sandbox.column("runs/paac/games.csv", name));
    let last = |name| *sandbox.column("runs/paac/metrics.csv", name).last().unwrap();
    assert_eq!(last("score_min"), scores.iter().copied().fold(f64::NAN, f64::min));
    assert_eq!(last("score_max"), scores.iter().copied().fold(f64::NAN, f64::max));
    assert_eq!(last("game_length"), lengths.iter().sum::<f64>() / lengths.len() as f64);
    // An invader is worth 5 to 30 points.
    assert!((5.0..=30.0).contains(&(last("score_mean") / last("clipped_score_mean"))));
    assert!((-1.0..=1.0).contains(&last("explained_variance")));
}

#[test]
fn a_resumed_run_has_each_row_once_in_its_event_files() {
    let sandbox = Sandbox::trained("-l 1 -n 60");
    sandbox.train("-l 1 -n 100");
    let files = sandbox.snapshot().into_iter();
    let events = files.filter(|(path, _)| path.to_str().unwrap().contains("tfevents"));
    let bytes: Vec<_> = events.flat_map(|(_, bytes)| bytes.unwrap()).collect();
    for tag in ["loss_p", "loss_v", "entropy", "steps_per_s", "learning_rate", "gradient_norm"] {
        assert_eq!(bytes.windows(tag.len()).filter(|at| *at == tag.as_bytes()).count(), 5, "{tag}");
    }
}

#[test]
fn evaluations_change_nothing_that_is_learned_and_score_as_eval_does() {
    let flags = "--env Breakout-v0 --frame-limit 400 -n 200";
    let sandbox = Sandbox::trained(&format!("{flags} --eval-step 5 --eval-episodes 7"));
    assert!(
        sandbox.arrays("paac.ot", "model") == Sandbox::trained(flags).arrays("paac.ot", "model")
    );
    let column = |name| sandbox.column("runs/paac/evaluations.csv", name);
    assert_eq!(column("steps"), [100.0, 200.0]);
    assert_eq!(sandbox.json("eval --episodes 7")["score_mean"], column("eval_score_mean")[1]);
}

#[test]
fn a_stop_abandons_an_evaluation_and_the_next_start_makes_up_for_it() {
    let (sandbox, flags) = (Sandbox::new(), "--frame-limit 400 --eval-step 2");
    let running = Running::start(&sandbox, &format!("{flags} --eval-episodes 1M")).after_lines(1);
    std::thread::sleep(std::time::Duration::from_millis(300));
    let ended = running.stop(SIGTERM);
    assert_eq!((ended.status, ended.steps()), (Some(143), 40));
    sandbox.train(&format!("{flags} --eval-episodes 1 -n 100"));
    assert_eq!(sandbox.column("runs/paac/evaluations.csv", "steps"), [40.0, 80.0]);
}

#[test]
fn a_run_stops_at_its_target_score_and_goes_on_to_a_higher_one() {
    let flags = "--frame-limit 40 --max-starting-point 0 -n 2000";
    let sandbox = Sandbox::new();
    // Four games end every ten steps, with no points.
    assert_eq!(sandbox.train(&format!("{flags} --target-score 0"))["steps"], 1000);
    let (_, notes) = sandbox.run(&format!("{TRAIN} {flags} --target-score -1"));
    assert!(notes.contains("has reached its target"), "{notes}");
    assert_eq!(sandbox.train(&format!("{flags} --target-score 1"))["steps"], 2000);
}
