use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Two seeds each of Pong (random -20.7, human 14.6) and Breakout (1.7, 30.5).
fn four_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    for (game, seed, score) in
        [("Pong", 1, -20.7), ("Pong", 2, 14.6), ("Breakout", 1, 59.3), ("Breakout", 2, 116.9)]
    {
        sandbox.make_run(
            &format!("base-{game}-{seed}"),
            json!({"env": game, "seed": seed}),
            &[score],
        );
    }
    sandbox
}

fn names(report: &Value) -> Vec<&str> {
    report["settings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|setting| setting["name"].as_str().unwrap())
        .collect()
}

#[test]
fn aggregates_and_their_percentiles_are_rliables() {
    let fixture: Value = serde_json::from_str(include_str!("../fixtures/report.json")).unwrap();
    let sandbox = Sandbox::new();
    for (key, gamma) in [("other_scores", 0.5), ("scores", 0.9)] {
        for (game, scores) in fixture[key].as_object().unwrap() {
            for (seed, score) in scores.as_array().unwrap().iter().enumerate() {
                let config = json!({"env": game, "seed": seed, "gamma": gamma});
                sandbox.make_run(
                    &format!("{key}-{game}-{seed}"),
                    config,
                    &[score.as_f64().unwrap()],
                );
            }
        }
    }
    let report = sandbox.json("report runs");
    assert_eq!((names(&report), &report["warnings"]), (vec!["other_scores", "scores"], &json!([])));
    // The two draw different resamples, so the percentiles agree only to a share of their distance.
    let assert_equal = |ours: &Value, theirs: &Value, share: f64| {
        let [value, low, high]: [f64; 3] = serde_json::from_value(theirs.clone()).unwrap();
        let error = |ours: &Value, theirs: f64| (ours.as_f64().unwrap() - theirs).abs();
        let percentiles = &ours["bootstrap_percentiles"];
        let ends = error(&percentiles[0], low).max(error(&percentiles[1], high));
        assert!(
            error(&ours["value"], value) < 1e-12 && ends < share * (high - low),
            "{ours}, not {theirs}"
        );
    };
    for (name, theirs) in fixture["aggregates"].as_object().unwrap() {
        assert_equal(&report["settings"][1]["human_normalized"][name], theirs, 0.02);
    }
    assert_equal(&report["improvements"][0]["probability"], &fixture["improvement"], 0.08);
}

#[test]
fn games_and_sets_of_them_choose_the_runs_and_a_misspelt_game_is_refused() {
    // Normalised, Pong's runs are 0 and 1, and those of Breakout, which is a tuning game, 2 and 4.
    let sandbox = four_runs();
    for (flags, expected) in [
        ("--games pong", 0.5),
        ("--games tuning-games", 3.0),
        ("--except-games tuning-games,DoubleDunk", 0.5),
        ("--games six-games --except-games Pong", 3.0),
    ] {
        let report = sandbox.json(&format!("report {flags}"));
        let mean = report["settings"][0]["human_normalized"]["mean"]["value"].as_f64().unwrap();
        assert!((mean - expected).abs() < 1e-9, "{flags}: {mean}");
    }
    sandbox.assert_refuses("report --except-games Pnog", "no game is called \"Pnog\"");
    sandbox.assert_refuses("plot --games Qbert", "leave no run");
}

#[test]
fn every_format_holds_the_same_table() {
    // Normalised, the runs are 0 and 1, and 2 and 4.
    let sandbox = four_runs();
    let words = |format: &str| {
        let (table, warnings) = sandbox.run(&format!("report --format {format}"));
        assert_eq!(warnings, "");
        table.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let text = words("text");
    for part in [
        "game base human %",
        "Breakout 88.1 ± 40.7 (2) 300.0",
        "mean 175.0 median",
        "An interval needs 10 seeds",
        "interquartile mean 150.0",
        "from training",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert!(
        words("markdown").contains("| --- | --: | --: | | Breakout | 88.1 ± 40.7 (2) | 300.0 |")
    );
    assert!(words("latex").contains(r"{Breakout} & 88.1 & ~$\pm$ 40.7 \\"), "{}", words("latex"));

    sandbox.write("table.csv", sandbox.run("report --format csv").0);
    let rounded = |name| {
        sandbox
            .column("table.csv", name)
            .iter()
            .map(|cell| format!("{cell:.2}"))
            .collect::<Vec<_>>()
    };
    assert_eq!(rounded("human_normalized_score"), ["3.00", "0.50", "1.75", "1.75", "1.50", "0.25"]);
    assert_eq!(rounded("interval_low")[..3], ["NaN"; 3]);
    assert_eq!([&rounded("score_std")[0], &rounded("score_sample_std")[0]], ["28.80", "40.73"]);
    assert_eq!(rounded("score_mean")[..2], ["88.10", "-3.05"]);
}

#[test]
fn ten_seeds_have_an_interval_of_students_t() {
    // Normalised, the runs are 0 to 9: their mean is 4.5, and its standard error 0.957. At nine
    // degrees of freedom t is 2.821.
    let sandbox = Sandbox::new();
    for seed in 0..10 {
        let score = -20.7 + 35.3 * f64::from(seed);
        sandbox.make_run(&format!("a-{seed}"), json!({"env": "Pong", "seed": seed}), &[score]);
    }
    let interval =
        sandbox.json("report")["settings"][0]["human_normalized"]["mean"]["interval"].take();
    let [low, high]: [f64; 2] = serde_json::from_value(interval).unwrap();
    assert!((low - 1.80).abs() < 0.03 && (high - 7.20).abs() < 0.03, "{low} {high}");
    let (table, _) = sandbox.run("report");
    assert!(table.contains("450.0 [1") && table.contains("In brackets are 95%"), "{table}");
}

#[test]
fn a_run_that_changed_midway_or_has_another_algorithm_is_a_setting_of_its_own() {
    let changes = |key| json!([{"steps": 500, "key": key, "from": 0.1, "to": 0.0}]);
    for (config, count) in [
        (json!({"env": "Pong", "seed": 3, "changes": changes("learning_rate")}), 2),
        (json!({"env": "Qbert", "changes": changes("sticky_probability")}), 2),
        (json!({"env": "Qbert", "algo": "dqn"}), 2),
        (json!({"env": "Pong", "seed": 3, "changes": changes("steps")}), 1),
        (json!({"env": "Pong", "seed": 3, "alpha": 0.5}), 1),
    ] {
        let sandbox = four_runs();
        sandbox.make_run("odd", config.clone(), &[1.0]);
        assert_eq!(names(&sandbox.json("report")).len(), count, "{config}");
    }
}

#[test]
fn a_label_names_every_difference_but_those_that_the_algorithm_brings() {
    let sandbox = Sandbox::new();
    for (algo, defaults) in [("paac", "{}"), ("ppo", r#"{"atari": {"t_max": 9}}"#)] {
        sandbox.write(&format!("{}/defaults/{algo}.json", crate::sandbox::CONFIGS), defaults);
    }
    for (name, config) in [
        ("a", json!({"seed": 1})),
        ("b", json!({"seed": 2})),
        (
            "c",
            json!({"algo": "ppo", "t_max": 9, "arch": "nips", "normalize_values": true, "gae_lambda": 0.5}),
        ),
    ] {
        sandbox.make_run(name, config, &[1.0]);
    }
    let label = "algo=ppo arch=nips gae_lambda=0.5 normalize_values=true";
    assert_eq!(names(&sandbox.json("report"))[1], label);
    sandbox.run("plot -o plot.svg");
    assert!(label.split(' ').all(|part| sandbox.read("plot.svg").contains(part)));
}

#[test]
fn scores_of_stalled_episodes_are_marked() {
    let sandbox = Sandbox::trained("--env Pong --frame-limit 200 -n 1");
    sandbox.run("eval --episodes 1 --use-max --save");
    let is_marked = |words: &str| {
        let (table, _) = sandbox.run("report");
        assert!(
            table.contains(" (1)*") && table.matches("*\n").count() == 5 && table.contains(words),
            "{table}"
        );
    };
    is_marked("likely action.\n* Episodes stalled, without a reward until the frame limit: 1 of 1");
    sandbox.run("train -n 220");
    is_marked("4 of 4 in Pong");
}

#[test]
fn scores_come_from_evaluations_only_if_every_run_has_one_of_its_last_step() {
    let sandbox = four_runs();
    let pong = |flags: &str| {
        let report = sandbox.json(&format!("report runs/base-Pong-1 runs/base-Pong-2 {flags}"));
        let mean = report["settings"][0]["games"][0]["score_mean"].as_f64().unwrap();
        format!("{} {mean:.2} {}", report["score_source"], report["warnings"])
    };
    sandbox.assert_refuses("report --score evaluation", "run `paac eval --save`");
    sandbox.make_evaluation("base-Pong-1", 1000, false, 20.0);
    sandbox.make_evaluation("base-Pong-2", 500, false, 10.0);
    assert_eq!(
        pong(""),
        r#""training" -3.05 ["all scores are from training, for want of evaluations of base-Pong-2"]"#
    );
    assert_eq!(
        pong("--score eval"),
        r#""evaluation" 20.00 ["left out, with no evaluation, under this protocol, of the weights: base-Pong-2"]"#
    );
    sandbox.make_evaluation("base-Pong-2", 1000, false, 10.0);
    assert_eq!(pong(""), r#""evaluation" 15.00 []"#);
    assert_eq!(pong("--score training"), r#""training" -3.05 []"#);
    sandbox.make_evaluation("base-Pong-2", 1000, true, 10.0);
    assert!(pong("").starts_with(r#""training" -3.05 ["all scores are from training"#));
    assert!(pong("--use-max").starts_with(r#""evaluation" 10.00 ["left out"#));
}

#[test]
fn unfinished_runs_and_other_protocols_are_warned_of() {
    for (config, saying) in [
        (json!({"env": "Qbert", "steps": 4000}), "unfinished: odd (1000 of 4000 steps)"),
        (json!({"env": "Qbert", "steps": 990}), "unlike budgets: 1,000 steps in base-"),
        (json!({"env": "ALE/Qbert-v5"}), "and 1 more; 0.25 in odd"),
        (json!({"env": "SpaceInvadersDeterministic-v4"}), "protocol: frame_skip is 4 in"),
        (json!({"env": "Qbert", "gamma": 0.5}), "the games differ in a setting: gamma"),
        (json!({"env": "Qbert"}), "has 1 to 2 runs a game"),
        (json!({"env": "Pong", "gamma": 0.5}), "the settings cover different games"),
        (
            json!({"env": "Pong", "seed": 2}),
            "left out, with the settings and seed of base-Pong-2: odd",
        ),
    ] {
        let sandbox = four_runs();
        sandbox.make_run("odd", config, &[1.0]);
        let (_, warnings) = sandbox.run("report");
        assert!(warnings.contains(saying), "{warnings}");
    }
}

#[test]
fn settings_are_named_by_their_runs_or_else_by_what_tells_them_apart() {
    let sandbox = four_runs();
    let small = |seed| json!({"env": "Pong", "seed": seed, "arch": "nips", "gamma": 0.9});
    sandbox.make_run("small_1", small(1), &[1.0]);
    sandbox.make_run("small_2", small(2), &[2.0]);
    assert_eq!(names(&sandbox.json("report")), ["base", "small"]);
    sandbox.make_run("smaller_3", small(3), &[3.0]);
    let report = sandbox.json("report");
    assert_eq!(names(&report), ["arch=nature gamma=0.99", "arch=nips gamma=0.9"]);
    assert_eq!(report["settings"][1]["values"], json!({"arch": "nips", "gamma": 0.9}));
}

#[test]
fn a_label_renames_a_setting_whatever_signs_the_two_names_hold() {
    let sandbox = Sandbox::new();
    for (name, gamma, seed) in [("a", 0.9, 1), ("b", 0.9, 2), ("c", 0.5, 1)] {
        sandbox.make_run(name, json!({"gamma": gamma, "seed": seed}), &[1.0]);
    }
    assert_eq!(names(&sandbox.json("report --label gamma=0.5=γ=½")), ["gamma=0.9", "γ=½"]);
    sandbox.assert_refuses("report --label gamma=mine", "one of gamma=0.9, gamma=0.5");
}

#[test]
fn a_runs_name_stays_text_in_every_format() {
    let sandbox = Sandbox::new();
    sandbox.make_run("=1+1,\"<b>|\n\x1b", json!({"env": "AirRaid"}), &[500.0]);
    let table = |format: &str| sandbox.run(&format!("report --format {format}")).0;
    assert!(
        table("csv").ends_with(
            "\n\"'=1+1,\"\"<b>|\\n\\u{1b}\",game,AirRaid,1,500.0,0.0,,,,training,,1,0,,,,,0,0,500.0,,,,,,,\n"
        ),
        "{}",
        table("csv")
    );
    assert!(table("markdown").contains(r#"| =1+1,"\<b\>\|\\n\\u{1b} |"#));
    assert!(!table("text").contains('\x1b') && table("text").contains("in no aggregate: AirRaid"));
}

#[test]
fn logs_saved_on_windows_give_the_same_report() {
    let sandbox = four_runs();
    let clean = sandbox.run("report");
    for file in ["config.json", "metrics.csv"].map(|file| format!("runs/base-Pong-1/{file}")) {
        sandbox
            .write(&file, format!("\u{feff}{}\r\n\r\n", sandbox.read(&file).replace('\n', "\r\n")));
    }
    assert_eq!(sandbox.run("report"), clean);
}

#[test]
fn what_is_no_run_is_refused() {
    let sandbox = four_runs();
    sandbox.write("notes/today.txt", "");
    sandbox.assert_refuses("report runs nowhere", "nowhere does not exist");
    sandbox.assert_refuses("report notes", "notes holds no run");
    sandbox.make_run("young", json!({}), &[]);
    sandbox.assert_refuses("report young", "no episode in the log of young");
    sandbox.write("runs/young/metrics.csv", "steps,score_mean\nten,1\n");
    sandbox.assert_refuses("report", "young/metrics.csv: line 2");
}

#[test]
fn a_trained_run_reports_its_training_score_and_then_its_saved_evaluation() {
    let sandbox = Sandbox::new();
    let flags = "--frame-limit 600 -f agents/a.ot";
    let trained = sandbox.train(&format!("-n 800 {flags}"));
    let score = |source: &str| {
        let report = sandbox.json("report agents/a.ot");
        assert_eq!(report["score_source"], source);
        report["settings"][0]["games"][0]["score_mean"].as_f64().unwrap()
    };
    assert_eq!(trained["score_mean"], score("training"));
    let evaluated = sandbox.json("eval -f agents/a.ot --episodes 3 --save");
    assert_eq!(evaluated["score_mean"], score("evaluation"));
    let trained = sandbox.train(&format!("-n 820 {flags}"));
    assert_eq!(trained["score_mean"], score("training"));

    std::fs::rename(sandbox.path("agents/a.ot"), sandbox.path("b.ot")).unwrap();
    let more = ["--episodes 1", "--episodes 2", "--episodes 3 --seed 9"];
    let [_, two, three] = more.map(|flags| sandbox.json(&format!("eval -f b.ot --save {flags}")));
    let sum = |summary: &Value| {
        summary["scores"].as_array().unwrap().iter().flat_map(Value::as_f64).sum::<f64>()
    };
    let pooled = sandbox.reported("b.ot");
    assert!((pooled["score"].as_f64().unwrap() - (sum(&two) + sum(&three)) / 5.0).abs() < 1e-12);
    assert_eq!(std::fs::read_dir(sandbox.path("runs/a/evaluations")).unwrap().count(), 4);
    std::fs::remove_dir_all(sandbox.path("runs")).unwrap();
    sandbox.assert_refuses("eval -f b.ot --save", "the folder of the run of b.ot was not found");
}
