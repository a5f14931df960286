//! Sweeps that are judged by the ratio to a published agent: factorial designs, and searches.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Runs a sweep of two steps a run on Breakout and Boxing, by their late training scores.
fn swept(mut sweep: Value) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sweep["common"] = json!({
        "config": "a2c", "arch": "nips", "hidden": 64, "environments": 2, "t_max": 1, "steps": 2,
        "frame_limit": 80, "device": "cpu",
    });
    (sweep["games"], sweep["episodes"]) = (json!(["Breakout", "Boxing"]), json!(1));
    sweep["score"] = "late-training".into();
    sandbox.write("grid.json", sweep.to_string());
    let stdout = sandbox.run("sweep grid.json").0;
    (sandbox, stdout)
}

/// Makes a setting out to have had these ratios to PPO at the end of its training.
fn set_ratios(sandbox: &Sandbox, setting: &str, ratios: [f64; 2]) {
    let games = [("Breakout", 1.7, 430.09), ("Boxing", 0.1, 92.68)];
    for ((game, random, ppo), ratio) in games.into_iter().zip(ratios) {
        let score = random + ratio * (ppo - random);
        let log = format!("steps,score,cut_short,stalled\n1,999,0,0\n2,{score},0,0\n");
        sandbox.write(&format!("runs/grid-{setting}-{game}-seed1/games.csv"), log);
    }
}

fn words(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[test]
fn a_factorial_sweep_gives_each_switchs_effect_when_it_ends_and_from_a_part_of_its_runs() {
    let switches = json!({"rate": [{}, {"lr": 0.1}], "far": [{"gamma": 0.5}, {"gamma": 0.9}]});
    let (sandbox, stdout) = swept(json!({"switches": switches}));
    for part in ["8 of 8 runs count", "8 runs are held at", "8 runs count by their evaluation"] {
        assert!(stdout.contains(part), "{stdout}");
    }
    let config = sandbox.config("grid-10-Boxing-seed1");
    assert_eq!([&config["learning_rate"], &config["gamma"]], [0.1, 0.5]);

    // `rate` doubles the ratio. Each logarithm is off by 0.1 in a way that no switch explains, so the
    // squares sum to 0.08 on 4 degrees of freedom, and an effect's variance is 0.02 (1/4 + 1/4).
    for (setting, factor, noise) in
        [("00", 1.0, 0.1), ("01", 1.0, -0.1), ("10", 2.0, -0.1), ("11", 2.0, 0.1)]
    {
        set_ratios(&sandbox, setting, [0.25, 1.0].map(|base| base * factor * f64::exp(noise)));
    }
    let effects = || words(&sandbox.run("sweep grid.json --effects").0);
    let whole = effects();
    assert!(whole.contains("rate 2.00 10.0% * far 1.00 10.0% A factor"), "{whole}");
    assert!(
        whole.ends_with("is 0.707, with noise of 14% a run on 4 degrees of freedom."),
        "{whole}"
    );

    let other_recipe = r#"{"algo": "paac", "beta": 0.123}"#;
    sandbox.write(&format!("{}/a2c.json", crate::sandbox::CONFIGS), other_recipe);
    for run in ["00-Boxing", "01-Boxing", "10-Boxing", "11-Boxing", "01-Breakout", "11-Breakout"] {
        std::fs::remove_dir_all(sandbox.path(&format!("runs/grid-{run}-seed1"))).unwrap();
    }
    // The two runs that are left differ by a factor of 2 exp(-0.2).
    let (before, part) = (sandbox.snapshot(), effects());
    for words in ["rate 1.64 far unknown", "2 of 8 runs", "2 runs began under other defaults"] {
        assert!(part.contains(words), "{part}");
    }
    assert!(before == sandbox.snapshot());
    sandbox.assert_refuses("sweep six-games --effects", "no switches");
}

#[test]
fn a_search_can_rank_by_the_strict_ratio_where_per_cent_of_human_would_choose_otherwise() {
    let search = json!({"values": {"lr": [0.1, 0.2]}});
    let (sandbox, _) = swept(json!({"search": search, "compare": "ppo_cleanrl"}));
    // The first has the greater product, but its ratios are held at 4 and 1/4.
    set_ratios(&sandbox, "trial1", [100.0, 0.25]);
    set_ratios(&sandbox, "trial2", [1.0, 2.25]);
    let ranking = words(&sandbox.run("sweep grid.json").0);
    let expected = "by strict ratio to ppo_cleanrl in training (the last 15% of each run's steps): \
        1.5 trial2 --lr 0.2 1 trial1 --lr 0.1 4 of 4";
    assert!(ranking.contains(expected), "{ranking}");
}
