//! Runs beside published scores.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const ATARI_5: [&str; 5] = ["BattleZone", "DoubleDunk", "NameThisGame", "Phoenix", "Qbert"];

fn per_cent(agent: &Value, aggregate: &str) -> f64 {
    (100.0 * agent["human_normalized"][aggregate]["value"].as_f64().unwrap()).round()
}

#[test]
fn atari_5_gives_its_published_figures_for_stored_agents_and_for_runs() {
    let sandbox = Sandbox::new();
    for (game, score) in ATARI_5.into_iter().zip([7833.0, -5.5, 5431.0, 5589.0, 4533.0]) {
        sandbox.make_run(game, json!({"env": game}), &[score]);
    }
    let report = sandbox.json("report --compare ppo_cleanrl,pqn_aftab_rerun,rainbow_dopamine");
    let agents =
        [&report["settings"][0]].into_iter().chain(report["published"].as_array().unwrap());
    assert_eq!(Vec::from_iter(agents.map(|it| per_cent(it, "atari5"))), [35.0, 76.0, 212.0, 90.0]);
    assert_eq!(report["published"][0]["human_normalized"]["atari10"], Value::Null);

    let all = sandbox.json("report --published")["published"].take();
    let ppo = all.as_array().unwrap().iter().find(|it| it["name"] == "ppo_cleanrl@10M").unwrap();
    assert_eq!((per_cent(ppo, "atari5"), per_cent(ppo, "atari10")), (76.0, 78.0));
    assert!(sandbox.run("report --published").0.contains("github.com/vwxyzjn/cleanrl"));
}

#[test]
fn a_comparison_across_protocols_or_budgets_is_labelled_in_every_format_and_figure() {
    let sandbox = Sandbox::new();
    for game in ["Pong", "Surround"] {
        sandbox.make_run(game, json!({"env": game, "steps": 10_000_000}), &[1.0]);
        sandbox
            .write(&format!("runs/{game}/metrics.csv"), "steps,seconds,score_mean\n10000384,9,1\n");
    }
    let flags = "--compare ppo_cleanrl,rainbow_dopamine@50M";
    let differences = "steps: 50M against 10M; sticky actions: 0.25 against 0.0";
    for command in
        ["report", "report --format markdown", "report --format latex", "report --format csv"]
    {
        let table = sandbox.run(&format!("{command} {flags}")).0;
        assert!(table.contains(differences), "{table}");
    }
    let table = sandbox.run(&format!("report {flags}")).0;
    assert!(table.contains("@50M†") && !table.contains("cleanrl†"), "{table}");
    assert!(
        table.contains("has no score on Surround, so its aggregates cover fewer games"),
        "{table}"
    );
    for kind in ["curves", "efficiency", "aggregate", "profile"] {
        let (_, notes) = sandbox.run(&format!("plot --kind {kind} {flags} -o a.svg"));
        assert!(sandbox.read("a.svg").contains("rainbow_dopamine@50M†"), "{kind}");
        assert!(notes.contains("† rainbow_dopamine@50M differs"), "{kind}");
    }

    sandbox.assert_refuses("report --compare ppo_clean", "did you mean ppo_cleanrl@10M?");
    sandbox.assert_refuses("report --compare ppo_cleanrl@50M", "no published agent");
    sandbox.assert_refuses(
        "report runs/Surround --compare dqn_sb3_zoo",
        "no published score on Surround",
    );
    sandbox
        .assert_refuses("plot --metric entropy --compare ppo_cleanrl", "only scores are published");
}

#[test]
fn the_strict_ratio_is_bounded_geometric_and_in_every_format() {
    let sandbox = Sandbox::new();
    // Random play and PPO score 1.7 and 430.09 in Breakout, 0.1 and 92.68 in Boxing, 163.9 and
    // 17246.27 in Qbert, -18.6 and -6.81 in DoubleDunk, and both 0 in Venture.
    for (game, seed, score) in [
        ("Breakout", 1, 1.7),
        ("Breakout", 2, 215.895),
        ("Boxing", 1, 185.26),
        ("Qbert", 1, 1e6),
        ("DoubleDunk", 1, 0.0),
        ("Venture", 1, 500.0),
    ] {
        sandbox.make_run(&format!("a-{game}-{seed}"), json!({"env": game, "seed": seed}), &[score]);
    }
    let stall = "steps,seconds,score,length,cut_short,stalled\n1000,600,0,27000,1,1\n";
    sandbox.write("runs/a-DoubleDunk-1/games.csv", stall);

    let ratios = &sandbox.json("report --compare ppo_cleanrl")["ratios"][0];
    let rounded = |ratio: &Value| (1e9 * ratio.as_f64().unwrap()).round() / 1e9;
    let games = ratios["games"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(games.map(|it| json!([it["game"], rounded(&it["ratio"])]))),
        json!([["Boxing", 2.0], ["Breakout", 0.25], ["DoubleDunk", 0.125], ["Qbert", 4.0]])
    );
    // Their product is a quarter, whose fourth root is the square root of a half.
    assert_eq!(rounded(&ratios["mean_ratio"]), rounded(&json!(0.5_f64.sqrt())));
    assert_eq!(json!([ratios["games_under_half"], ratios["left_out"]]), json!([2, ["Venture"]]));

    for format in ["text", "markdown", "latex"] {
        let table = sandbox.run(&format!("report --compare ppo_cleanrl --format {format}")).0;
        let words = table.split([' ', '|', '&', '{', '}', '~']).filter(|it| !it.is_empty());
        let words = Vec::from_iter(words).join(" ").to_lowercase();
        for part in ["breakout 0.250", "mean ratio 0.707", "a half 2 of 4", "ratio on venture."] {
            assert!(words.contains(part), "{table}");
        }
    }
    let cell = |row, column| sandbox.csv_cell("--compare ppo_cleanrl", ["a", row, column]);
    assert!(cell("ratio", "ratio").parse::<f64>().is_ok_and(|it| (it - 2.0).abs() < 1e-9));
    assert!(cell("mean_ratio", "ratio").starts_with("0.7071"));
    assert_eq!(cell("mean_ratio", "games_under_half"), "2");
}

#[test]
fn the_late_training_score_covers_the_last_15_per_cent_of_the_steps() {
    let sandbox = Sandbox::new();
    // An episode ends every 50 steps, so the last three end after step 850.
    sandbox.make_run("a", json!({"env": "Pong"}), &Vec::from_iter((1..=20).map(f64::from)));
    let run = sandbox.reported("runs/a --score late-training");
    assert_eq!(json!([run["score"], run["episodes"]]), json!([19.0, 3]));
}
