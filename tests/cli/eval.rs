use serde_json::json;

use crate::sandbox::{Sandbox, last_line_as_json};

#[test]
fn eval_needs_no_flag_and_reports_the_statistics_of_its_30_scores() {
    let (stdout, _) = Sandbox::trained("-n 20").run("eval --json");
    let summary = last_line_as_json(&stdout);
    let scores: Vec<f64> = serde_json::from_value(summary["scores"].clone()).unwrap();
    assert_eq!(scores.len(), 30);
    let mean = scores.iter().sum::<f64>() / 30.0;
    let deviation =
        (scores.iter().map(|score| score * score).sum::<f64>() / 30.0 - mean * mean).sqrt();
    assert!((0.3..4.0).contains(&mean), "random play scores about 1.7");
    // Breakout: random 1.7, human 30.5.
    for (key, expected) in [
        ("score_mean", mean),
        ("score_std", deviation),
        ("score_standard_error", deviation * (30f64 / 29.0).sqrt() / 30f64.sqrt()),
        ("human_normalized_score", (mean - 1.7) / 28.8),
    ] {
        assert!((summary[key].as_f64().unwrap() - expected).abs() < 1e-9, "{key}");
    }
    let shown = stdout.split_once("30 episodes: mean ").unwrap().1.split(',').next().unwrap();
    assert!((shown.parse::<f64>().unwrap() - mean).abs() <= 0.005, "{stdout}");
    assert!(!stdout.contains("limit") && !stdout.contains("episodes stalled"), "{stdout}");
}

#[test]
fn the_episodes_are_fixed_beforehand_and_not_the_first_to_finish() {
    let sandbox = Sandbox::trained("-n 20 --env Breakout-ram --arch mlp");
    let scores = |flags: &str| {
        sandbox.json(&format!("eval --device cpu {flags}"))["scores"].as_array().unwrap().clone()
    };
    // More than are played at once.
    let many = scores("--episodes 70");
    assert_eq!(many[..10], scores("--episodes 10"));
    assert!(many[64..] != many[..6] && many[..10] != scores("--episodes 10 --seed 2"));
}

#[test]
fn scores_are_the_same_on_any_number_of_workers_in_games_that_remember_the_one_before() {
    for game in ["Berzerk", "Assault"] {
        let sandbox = Sandbox::trained(&format!("-n 20 --env {game} --frame-limit 1000"));
        let [alone, three] =
            [1, 3].map(|workers| sandbox.json(&format!("eval --episodes 5 -w {workers}")));
        assert_eq!((&alone["scores"], &alone["steps"]), (&three["scores"], &three["steps"]));
        assert!(alone["score_std"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn a_policy_that_never_fires_is_ended_by_the_limit_and_eval_says_so() {
    // Nearly the same screen always gives this untrained agent the same most likely action.
    let never_fires = |seed| {
        let sandbox = Sandbox::trained(&format!("-n 20 --lr 0 --frame-limit 1000 --seed {seed}"));
        let (stdout, _) = sandbox.run("eval --episodes 2 --use-max --debug --json");
        (!stdout.contains("action FIRE")).then_some(stdout)
    };
    let stdout = (1..10).find_map(never_fires).unwrap();
    assert!(stdout.contains("the limit of 1000 frames ended 2 of the 2 episodes"), "{stdout}");
    assert_eq!(last_line_as_json(&stdout)["scores"], json!([0.0, 0.0]));
}

#[test]
fn a_frame_limit_and_an_epsilon_change_the_play_and_are_reported_only_when_asked_for() {
    let sandbox = Sandbox::trained("-n 20 --max-starting-point 0");
    let (stdout, _) =
        sandbox.run("eval --episodes 1 -d --frame-limit 40 --use-max --eval-epsilon 0.4 --save");
    let steps = Vec::from_iter(stdout.lines().filter(|line| line.starts_with("game 1 step")));
    assert_eq!(steps.len(), 10);
    assert!(steps[0].contains("0.700") && steps[0].matches("0.100").count() >= 3, "{stdout}");

    let flags = "report --frame-limit 40 --use-max";
    let table = sandbox.run(&format!("{flags} --eval-epsilon 0.4")).0;
    assert!(
        table.contains("40 frames, the most likely action, a random action with probability 0.4"),
        "{table}"
    );
    sandbox.assert_refuses(flags, "no evaluation, under this protocol");
    sandbox.run("eval --episodes 1 --frame-limit 40 --use-max --save");
    sandbox.assert_refuses(&format!("{flags} --eval-epsilon 0.5"), "no evaluation");
}

#[test]
fn debug_shows_every_step_under_another_id_of_the_game() {
    let sandbox = Sandbox::trained(
        "-n 20 --lr 0 --env SpaceInvaders --frame-limit 60 --max-starting-point 0",
    );
    let (stdout, _) = sandbox.run("eval --episodes 1 -d --env SpaceInvadersDeterministic-v4");
    let steps: Vec<_> = stdout.lines().filter(|line| line.starts_with("game 1 step")).collect();
    assert_eq!(steps.len(), 20, "that id has three frames a step");
    // Six about equally likely actions have the entropy ln 6.
    assert!(
        ["policy [0.1", "] value ", "entropy 1.79", " action "]
            .iter()
            .all(|part| steps[0].contains(part)),
        "{stdout}"
    );
}

#[cfg(feature = "torch")]
#[test]
fn the_native_back_end_values_each_step_as_libtorch_does() {
    let sandbox = Sandbox::trained("-n 20 --env Pong --frame-limit 56");
    let [native, torch] = ["native", "torch"].map(|backend| {
        // More episodes than are played at once.
        let flags = format!("--episodes 66 -d --device cpu --precision f32 --backend {backend}");
        let (stdout, _) = sandbox.run(&format!("eval {flags}"));
        let value = |rest: &str| rest.split(' ').next().unwrap().parse::<f64>().unwrap();
        stdout.split("] value ").skip(1).map(value).collect::<Vec<_>>()
    });
    assert!(native.len() > 66 * 6 && native.len() == torch.len());
    assert!(native.iter().zip(&torch).all(|(a, b)| (a - b).abs() < 0.0015), "{native:?} {torch:?}");
}
