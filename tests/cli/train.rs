use serde_json::json;

use crate::sandbox::{Sandbox, TRAIN, last_line_as_json};

#[test]
fn a_run_leaves_a_checkpoint_its_config_and_logs_that_agree_with_its_summary() {
    let sandbox = Sandbox::new();
    // At this rate the policy stays near random, so it serves the ball and its episodes end.
    let flags =
        "--config a2c --steps 1190 --normalize-inputs --lr 1e-5 -l 25 -f agents/first.ot --json";
    let (stdout, _) = sandbox.run(&format!("{TRAIN} {flags}"));
    let summary = last_line_as_json(&stdout);
    assert_eq!(summary["steps"], 1200);
    assert!(summary["steps_per_s"].as_f64().unwrap() > 0.0);
    assert_eq!(
        stdout
            .lines()
            .filter(|line| line.contains("steps/s") && line.contains("left | emulate"))
            .count(),
        3
    );
    assert!(!stdout.contains(['\r', '\x1b']));

    assert_eq!(sandbox.column("runs/first/metrics.csv", "steps"), [500.0, 1000.0, 1200.0]);
    let scores = sandbox.column("runs/first/games.csv", "score");
    assert!(scores.len() >= 3);
    assert_eq!(summary["score_mean"], scores.iter().sum::<f64>() / scores.len() as f64);

    let config = sandbox.config("first");
    assert_eq!(
        (&config["env"], &config["version"]),
        (&json!("BreakoutNoFrameskip-v4"), &json!(env!("CARGO_PKG_VERSION")))
    );
    assert_eq!(config["hardware"]["device"], "cpu");

    let network = sandbox.arrays("agents/first.ot", "model");
    // Five layers of two arrays, and the inputs' count, mean and variance.
    assert_eq!(
        (network.len(), network["model.dense1.weight"].shape.clone()),
        (13, vec![256, 2592])
    );
}

#[test]
fn the_same_seed_gives_the_same_weights_for_any_number_of_workers_in_this_build() {
    // Random frame skip, sticky actions, cut episodes, and a batch that nothing divides.
    for flags in [
        "--env Breakout-v0 --arch nature",
        #[cfg(feature = "torch")]
        "--env Breakout-v0 --arch nature --backend torch --precision f32",
        #[cfg(feature = "torch")]
        "--env Pong-v0 --precision bf16",
        "--env Pong-ram-v0 --arch mlp",
        #[cfg(feature = "torch")]
        "--env Pong-ram-v0 --arch mlp --backend torch",
    ] {
        let weights = |more: &str| {
            Sandbox::trained(&format!("{flags} -e 11 -n 165 --frame-limit 60 {more}"))
                .arrays("paac.ot", "model")
        };
        let alone = weights("-w 1");
        assert!(alone == weights("-w 2") && alone == weights("-w 5"), "{flags}");
        assert!(alone != weights("-w 1 --seed 2"), "{flags}");
    }
}

#[test]
fn a_learning_rate_of_zero_leaves_the_weights_alone() {
    let weights = |flags| {
        let mut arrays = Sandbox::trained(flags).arrays("paac.ot", "model");
        // The moments of inputs and returns follow the game at any rate.
        arrays.retain(|name, _| name.ends_with(".weight") || name.ends_with(".bias"));
        arrays
    };
    let initial = weights("--lr 0 -n 20");
    assert!(initial == weights("--lr 0 -n 60 --optimizer rmsprop"));
    assert!(initial != weights("-n 20"));
}

#[test]
fn paac_pytorchs_flags_all_take_effect() {
    let sandbox = Sandbox::new();
    let (_, notes) = sandbox.run(
        "train --filename x.ot --no-cuda --log-step 2 --save-step 3 --min-starting-point 2 --max-starting-point 4 \
         --experiment-name 'my run' --n_w 3 --n_e 2 --t-max 2 --n-max 1e1 -g 0.5 --lr 0.1 --use-adam --alpha 0.3 \
         --rmsprop-epsilon 0.2 --beta1 0.6 --beta2 0.7 --adam-epsilon 0.8 -b 0.9 -C 11 -E 1e-30 --crayon-host localhost",
    );
    let config = sandbox.config("my run");
    let expected = json!({
        "env": "Pong-v0", "checkpoint": "x.ot", "device": "cpu", "log_step": 2, "save_step": 3, "min_starting_point": 2,
        "max_starting_point": 4, "workers": 3, "environments": 2, "t_max": 2, "steps": 10, "gamma": 0.5,
        "learning_rate": 0.1, "optimizer": "adam", "alpha": 0.3, "rmsprop_epsilon": 0.2, "beta1": 0.6, "beta2": 0.7,
        "adam_epsilon": 0.8, "beta": 0.9, "clip": 11.0,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&config[key], value, "{key}");
    }
    for note in ["--epsilon is not needed", "--crayon-host is not needed", "--alpha has no effect"]
    {
        assert!(notes.contains(note), "{notes}");
    }
}

#[test]
fn flags_override_a_config_even_with_a_default_value() {
    let sandbox = Sandbox::trained("--config paper -n 20 --weight-init orthogonal");
    let config = sandbox.config("paac");
    assert_eq!(
        [&config["weight_init"], &config["optimizer"], &config["clip"]],
        [&json!("orthogonal"), &json!("rmsprop-tf"), &json!(40.0)]
    );
}

#[test]
fn a_config_reads_the_same_however_an_editor_saved_it() {
    let text = "\u{feff}{\r\n\r\n\t\"gamma\": 0.5\r\n}\r\n";
    for bytes in
        [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        let sandbox = Sandbox::new();
        sandbox.write("mine.json", bytes);
        sandbox.train("--config mine.json -n 20");
        assert_eq!(sandbox.config("paac")["gamma"], 0.5);
    }
}

#[test]
fn a_runs_own_config_repeats_it() {
    let sandbox = Sandbox::trained("-n 40 --seed 5 --optimizer rmsprop-tf");
    sandbox.run("train --config runs/paac/config.json -f again.ot");
    assert!(sandbox.arrays("paac.ot", "model") == sandbox.arrays("again.ot", "model"));
}

#[test]
fn a_closed_stdout_does_not_stop_a_run() {
    let (sandbox, (reader, writer)) = (Sandbox::new(), std::io::pipe().unwrap());
    drop(reader);
    assert!(
        sandbox
            .command(&format!("{TRAIN} -n 60 -l 1"))
            .stdout(writer)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(sandbox.column("runs/paac/metrics.csv", "steps"), [20.0, 40.0, 60.0]);
}

#[test]
fn a_protocol_is_stored_with_the_model_and_eval_keeps_to_it() {
    let protocol = "--frame-skip 7 --frame-limit 70 --max-starting-point 0 --full-action-space";
    let sandbox = Sandbox::trained(&format!("{protocol} -n 60"));
    assert_eq!(sandbox.column("runs/paac/games.csv", "length"), [10.0; 4]);
    assert_eq!(sandbox.arrays("paac.ot", "model")["model.policy.bias"].shape, [18]);
    assert_eq!(sandbox.json("eval --episodes 3")["steps"], 30);

    // With every action stuck, the ball is never served.
    let sandbox = Sandbox::trained("--sticky-probability 1 --frame-limit 2000 -n 20");
    let cut_games =
        |flags| sandbox.json(&format!("eval --episodes 2 {flags}"))["games_cut_short"].clone();
    assert_eq!(["", "--sticky-probability 0", "--env ALE/Breakout-v5"].map(cut_games), [2, 0, 0]);
}

#[test]
fn ppo_solves_cart_pole_and_stops() {
    let sandbox = Sandbox::new();
    let summary = sandbox.json("train --env CartPole-v1 --algo ppo -w 1");
    assert!(
        summary["score_mean"].as_f64() >= Some(475.0) && summary["steps"].as_u64() < Some(500_000),
        "{summary}"
    );
    assert!(sandbox.json("eval")["score_mean"].as_f64() >= Some(450.0));
}
