//! What a search ranks by: strict scores, of like budgets, in the run's own protocol.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// The lines of the last ranking, with single spaces.
fn ranking(sandbox: &Sandbox, sweep: &Value) -> Vec<String> {
    sandbox.write("grid.json", sweep.to_string());
    let stdout = sandbox.run("sweep grid.json").0;
    let lines = stdout.rsplit_once(", by ").unwrap().1.lines().skip(1);
    let lines = lines.take_while(|line| !line.contains("runs are done"));
    lines.map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

fn on_cart_pole(common: Value, search: Value) -> Value {
    let mut sweep = json!({"games": "CartPole-v1", "episodes": 1, "search": search});
    sweep["common"] = json!({"environments": 2, "t_max": 4, "hidden": 8});
    sweep["common"].as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
    sweep
}

#[test]
fn a_finished_search_that_grows_has_equal_budgets_or_is_refused() {
    let sandbox = Sandbox::new();
    let search = |steps: u64, rates: Value, rounds: u8| {
        on_cart_pole(json!({"steps": steps}), json!({"values": {"lr": rates}, "rounds": rounds}))
    };
    ranking(&sandbox, &search(128, json!([0.1, 0.2]), 2));
    sandbox.write("grid.json", search(128, json!([0.1, 0.2, 0.3]), 3).to_string());
    for flags in ["", "--index 2"] {
        let saying = "has had 64 steps, which is over its budget of 32 steps";
        sandbox.assert_refuses(&format!("sweep grid.json {flags}"), saying);
    }
    ranking(&sandbox, &search(256, json!([0.1, 0.2, 0.3]), 3));
    let steps =
        |trial| sandbox.reported(&format!("runs/grid-trial{trial}-round1-CartPole-v1-seed1"));
    assert_eq!([1, 2, 3].map(|trial| steps(trial)["steps"].clone()), [64; 3]);
}

#[test]
fn a_search_that_loses_its_time_limit_trains_its_old_runs_on_and_one_that_gains_it_is_refused() {
    let sandbox = Sandbox::new();
    let search = |common, rates: Value| on_cart_pole(common, json!({"values": {"lr": rates}}));
    ranking(&sandbox, &search(json!({"steps": 64, "time": 1e-9}), json!([0.1])));
    assert_eq!(ranking(&sandbox, &search(json!({"steps": 64}), json!([0.1, 0.2]))).len(), 2);
    assert_eq!(sandbox.reported("runs/grid-trial1-CartPole-v1-seed1")["steps"], 64);
    sandbox.write("grid.json", search(json!({"time": 1e-9}), json!([0.1, 0.2, 0.3])).to_string());
    sandbox.assert_refuses("sweep grid.json", "ranks only equal budgets");
}

#[test]
fn candidates_that_did_not_train_alike_are_shown_with_their_budgets() {
    for (values, remark) in [
        (json!({"target_score": [1, "none"]}), "steps a run; 1 of 1 ended by the target score)"),
        (json!({"time": [1e-9, "none"]}), "(8 steps in 0."),
        (json!({"steps": [80, "8k"]}), "(80 steps a run)"),
        (json!({"t_max": [5000, 4]}), "(10,000 steps a run)"),
    ] {
        let sweep = on_cart_pole(json!({"steps": "8k", "lr": 0}), json!({"values": values}));
        let lines = ranking(&Sandbox::new(), &sweep);
        let of = |trial| lines.iter().find(|line| line.contains(trial)).unwrap();
        assert!(of("trial1").contains(remark), "{lines:?}");
        assert!(
            of("trial2").ends_with("(8,000 steps a run)") && lines[2].contains("unlike budgets")
        );
    }
}

#[test]
fn a_search_over_tennis_is_not_won_by_stalling_or_in_another_protocol() {
    let sandbox = Sandbox::new();
    let common =
        json!({"arch": "nips", "environments": 2, "t_max": 1, "steps": 2, "frame_limit": 80});
    let search = json!({"values": {"lr": [0.1, 0.2, 0.3]}});
    let sweep = json!({"games": "Tennis", "episodes": 2, "common": common, "search": search});
    sandbox.write("grid.json", sweep.to_string());
    let stdout = sandbox.run("sweep grid.json").0;
    assert!(
        stdout.contains("done, and scores 0 (2 of 2 episodes stalled; strictly -23.8)"),
        "{stdout}"
    );

    // Two of the agents are made out to have played, and lost.
    for (trial, score) in [(2, -24.0), (3, -16.05)] {
        let run = format!("runs/grid-trial{trial}-Tennis-seed1");
        let file = format!("{run}/evaluation.json");
        let mut saved: Value = serde_json::from_str(&sandbox.read(&file)).unwrap();
        (saved["score_mean"], saved["strict_score_mean"]) = (json!(score), json!(score));
        (saved["games_stalled"], saved["games_cut_short"]) = (json!(0), json!(0));
        fs::remove_dir_all(sandbox.path(&format!("{run}/evaluations"))).unwrap();
        sandbox.write(&file, saved.to_string());
        sandbox.run(&format!("eval -f {run} --save --episodes 2 --sticky-probability 0.5"));
    }
    // Random play scores -23.8, and a human -8.3.
    let expected = [
        "50 trial3 --lr 0.3",
        "-1.29 trial2 --lr 0.2",
        "-1.29 trial1 --lr 0.1 (2 of 2 episodes stalled)",
    ];
    assert_eq!(ranking(&sandbox, &sweep), expected);
}
