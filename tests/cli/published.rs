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
    for kind in ["curves", "aggregate", "profile"] {
        sandbox.run(&format!("plot --kind {kind} {flags} -o a.svg"));
        assert!(sandbox.read("a.svg").contains("† rainbow_dopamine@50M differs"), "{kind}");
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
