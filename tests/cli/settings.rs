//! What is typed, what stays as stored, and the names that people bring from other tools.

use serde_json::json;

use crate::sandbox::{CONFIGS, Sandbox, TASK, TRAIN, streams};

#[test]
fn a_runs_own_settings_stay_as_stored_until_they_are_typed_or_unset() {
    let sandbox = Sandbox::new();
    let own = "--target-score 222 --experiment-name big --keep-step 5 --eval-step 7 -s 3 --label L";
    sandbox.run(&format!("{TASK} -n 64 {own} --freeze dense1"));
    assert!(sandbox.run(&format!("{TASK} --freeze dense1")).1.contains("has had its 64 steps"));
    let stored = |run| {
        let keys = ["target_score", "keep_step", "eval_step", "label", "freeze", "save_step"];
        json!(keys.map(|key| sandbox.config(run)[key].take()))
    };
    sandbox.run(&format!("{TASK} --freeze dense1 -n 128"));
    assert_eq!(stored("big"), json!([222.0, 5, 7, "L", "dense1", 3]));

    sandbox.write("off.json", r#"{"keep_step": "none", "label": ""}"#);
    let unset = "--target-score none --eval-step NONE --freeze none --workers auto";
    sandbox.run(&format!("train --resume -n 192 --config off.json {unset} --experiment-name ''"));
    sandbox.run("train -n 256");
    assert_eq!(stored("paac"), json!([null, null, null, null, null, 3]));
    assert_eq!(sandbox.column("runs/paac/metrics.csv", "steps").len(), 4);
    assert!(sandbox.run("info").0.contains("--target-score none"));
    sandbox.run("train --config runs/paac/config.json -f again.ot -n 64");
    assert!(sandbox.config("again")["target_score"].is_null());
}

#[test]
fn a_typed_setting_replaces_the_stored_ones_that_it_excludes() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TASK} --algo q -n 64 --target-every 5k --final-epsilon 0.5"));
    for (steps, (flags, key, value, gone)) in (2..).zip([
        ("--polyak 0.01", "polyak", json!(0.01), "target_every"),
        ("--target-every 7", "target_every", json!(7), "polyak"),
        ("--exploration softmax", "temperature", json!(0.02), "final_epsilon"),
    ]) {
        sandbox.run(&format!("train --resume {flags} -n {}", 64 * steps));
        let config = sandbox.config("paac");
        assert_eq!([&config[key], &config[gone]], [&value, &json!(null)], "{flags}");
    }
    sandbox.assert_refuses("train --resume --final-epsilon 0.1 -n 1M", "does not use");
    sandbox.assert_refuses("train --resume --algo ppo -n 1M", "--algo q, not ppo");
}

#[test]
fn a_flag_replaces_the_settings_of_a_config_that_it_excludes_and_says_so() {
    let (_, notes) = Sandbox::new().run(&format!("{TRAIN} --config fast-pqn --algo q -n 20"));
    assert!(notes.contains("no use for the config's epochs, minibatches, q_lambda"), "{notes}");
}

#[test]
fn intervals_in_steps_end_at_the_first_update_past_each_multiple_also_after_a_resume() {
    let sandbox = Sandbox::new();
    let every = "--log-every 150 --keep-every 300 --eval-every 200 --eval-episodes 1";
    // An update has 64 steps.
    sandbox.run(&format!("train --env CartPole-v1 -e 2 -t 32 {every} -n 256"));
    sandbox.run("train -n 640");
    let steps = |log: &str| sandbox.column(&format!("runs/paac/{log}.csv"), "steps");
    assert_eq!(steps("metrics"), [192.0, 256.0, 320.0, 512.0, 640.0]);
    assert_eq!(steps("evaluations"), [256.0, 448.0, 640.0]);
    let is_kept = |steps: &u64| sandbox.path(&format!("runs/paac/step-{steps}.ot")).exists();
    assert_eq!(Vec::from_iter((0..=640).filter(is_kept)), [320, 640]);

    sandbox.run("train -n 768 --log-step 1 --eval-step none");
    assert_eq!(steps("metrics")[5..], [704.0, 768.0]);
    assert_eq!(sandbox.config("paac")["eval_every"], json!(null));
}

#[test]
fn the_help_gives_each_numbers_range_beside_its_flag() {
    let help = Sandbox::new().run("train --config sb3-ppo --help").0;
    let help = Vec::from_iter(help.split_whitespace()).join(" ");
    for part in
        ["Discount [0 to 1] [default: 0.99]", "cut short [10 to 1e9]", "[above 0 and up to 100]"]
    {
        assert!(help.contains(part), "{part}: {help}");
    }
}

#[test]
fn the_names_of_cleanrl_and_stable_baselines3_work_where_they_mean_the_same() {
    let sandbox = Sandbox::new();
    sandbox.write("sb3.json", r#"{"n_epochs": 2, "ent_coef": 0.03, "n_envs": 2}"#);
    sandbox.run(
        "train --algo ppo --env-id CartPole-v1 --total_timesteps 16 --num-steps 8 --clip-coef 0.3 \
         --max-grad-norm 0.7 --num-minibatches 2 --exp-name theirs --config sb3.json",
    );
    let keys = ["steps", "t_max", "clip_ratio", "clip", "minibatches", "epochs", "beta"];
    let values = keys.map(|key| sandbox.config("theirs")[key].take());
    assert_eq!(json!(values), json!([16, 8, 0.3, 0.7, 2, 2, 0.03]));
}

#[test]
fn a_name_that_would_mislead_gets_the_right_flag_and_the_conversion() {
    let sandbox = Sandbox::new();
    sandbox.write("sb3.json", r#"{"vf_coef": 0.5}"#);
    sandbox.write("mine.yaml", "env: Pong\n");
    sandbox.write("mine.toml", "[train]\nenv = \"Pong\"\n");
    for (flags, saying) in [
        ("--vf-coef 0.5", "--value-weight: half of CleanRL's"),
        ("--config sb3.json", "--value-weight: half of CleanRL's"),
        ("--noop-max=30", "--max-starting-point, which counts steps"),
        ("--config a2c -t 20 --max-grad-norm 0.5", "add --loss-scale 1, or use --clip 10"),
        ("--algo dqn --n-steps 3", "use --n-step for"),
        ("--algo dqn --epsilon 0.1", "use --final-epsilon"),
        ("--algo es --epsilon 0.1", "use --eval-epsilon"),
        ("--algo ppo --batch-size 256", "use --minibatches"),
        ("--num-steps 3 -t 4", "t_max is set twice"),
        ("--sticky-probability none", "from 0.0 to 1.0"),
        ("--config mine.yaml", "configs are JSON"),
        ("--config mine.toml", "configs are JSON"),
    ] {
        sandbox.assert_refuses(&format!("train -n 1 {flags}"), saying);
    }
}

#[test]
fn target_kl_ends_ppos_epochs_early() {
    let weights = |flags: &str| {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("{TASK} --algo ppo -n 64 {flags}"));
        sandbox.weights("paac.ot")
    };
    let one_epoch = weights("--epochs 1");
    assert!(weights("--target-kl 1e-12") == one_epoch && weights("--target-kl 9") != one_epoch);
}

#[test]
fn a_setting_that_is_stored_but_does_nothing_is_named_in_a_note() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.json", r#"{"alpha": 0.5}"#);
    let flags = "--config mine.json --eval-episodes 3 --emulator ale -n 64";
    let (_, notes) = sandbox.run(&format!("{TASK} {flags}"));
    for flag in ["--alpha", "--eval-episodes", "--emulator"] {
        assert!(notes.contains(&format!("note: {flag} has no effect without")), "{notes}");
    }
    sandbox.run(&format!("{TASK} -n 64 --fresh"));
    assert!(!sandbox.run("train --config runs/paac/config.json -n 128").1.contains("no effect"));
}

/// `src/config/effect_tests.rs` has the learning settings.
#[test]
fn every_setting_of_the_run_and_the_machine_changes_what_is_written_or_is_refused_in_this_build() {
    let written = |flags: &str| {
        let sandbox = Sandbox::new();
        let run = "--env Pong --frame-limit 12 --max-starting-point 0 -n 400 -w 1";
        let evaluate = if flags.starts_with("--eval-") { "" } else { "--eval-step 10" };
        let output = sandbox
            .command(&format!("{TRAIN} {run} {evaluate} --eval-episodes 1 {flags}"))
            .output();
        let report = streams(sandbox.command("report").output().unwrap()).0;
        let files = sandbox
            .snapshot()
            .into_iter()
            .filter(|(path, _)| !path.to_str().unwrap().contains("tfevents"));
        let lines = |(path, bytes): (std::path::PathBuf, Option<Vec<u8>>)| {
            let rows = bytes.filter(|_| path.extension() == Some("csv".as_ref()));
            (
                path.file_name().unwrap().to_owned(),
                rows.map(|it| it.split(|&byte| byte == b'\n').count()),
            )
        };
        let best = sandbox.command("info runs/paac/best.ot --json").output().unwrap().stdout;
        let best = serde_json::from_slice(&best)
            .map(|it: serde_json::Value| it["progress"]["steps"].clone());
        let config = std::fs::read(sandbox.path("runs/paac/config.json")).unwrap_or("{}".into());
        let config: serde_json::Value = serde_json::from_slice(&config).unwrap();
        let files: Vec<_> = files.skip(1).map(lines).collect();
        (
            format!(
                "{} {report} {files:?} {best:?} {}",
                output.unwrap().status,
                config["hardware"]
            ),
            config,
        )
    };
    let (usual, config) = written("");
    assert_eq!(written("").0, usual);
    let trials = json!({
        "steps": 200, "time": 1e-9, "cpu_time": 1e-9, "target_score": -99, "checkpoint": "a.ot", "experiment_name": "a", "label": "a",
        "log_step": 1, "save_step": 1, "keep_step": 9, "eval_step": 3, "device": "cuda:99",
        "log_every": 10, "save_every": 10, "keep_every": 90, "eval_every": 30,
        "backend": "torch", "precision": "bf16", "emulator": "ale", "rom_dir": "nowhere",
    });
    // The first two promise the same result, and tests/cli/logs.rs counts the third's episodes.
    let keys = config.as_object().unwrap().keys().skip_while(|key| *key != "steps");
    let keys = keys.take_while(|key| *key != "version");
    for key in keys.filter(|key| !["workers", "pipeline", "eval_episodes"].contains(&key.as_str()))
    {
        let flags = format!("--{}={}", key.replace('_', "-"), trials.get(key).unwrap());
        assert_ne!(written(&flags).0, usual, "{key}");
    }
}

#[test]
fn the_help_shows_an_algorithms_own_flags_and_defaults_and_its_short_form_fits_one_screen() {
    let sandbox = Sandbox::new();
    for (algo, defaults) in [
        ("paac", json!({"atari": {"t_max": 20}})),
        ("ppo", json!({"atari": {"t_max": 128, "loss_scale": 1}})),
        ("trpo", json!({})),
        ("dqn", json!({"control": {"batch_size": 128}})),
    ] {
        sandbox.write(&format!("{CONFIGS}/defaults/{algo}.json"), defaults.to_string());
    }
    let help = |flags: &str| {
        let words = sandbox.run(&format!("train {flags}")).0;
        words.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let default_of = |help: &str, flag: &str| {
        let rest = help.split_once(&format!("{flag} <"))?.1.split_once("[default: ")?.1;
        Some(rest.split_once(']')?.0.to_owned())
    };
    for (flags, flag, expected) in [
        ("--help", "--t-max", Some("20")),
        ("--help", "--replay-size", Some("1M")),
        ("--algo ppo --help", "--t-max", Some("128")),
        ("--algo ppo --help", "--loss-scale", Some("1.0")),
        ("--algo ppo --help", "--replay-size", None),
        ("--help --algo trpo", "--minibatches", Some("16")),
        ("--algo dqn --env CartPole-v1 --help", "--batch-size", Some("128")),
    ] {
        assert_eq!(default_of(&help(flags), flag).as_deref(), expected, "{flags}: {flag}");
    }
    let (short, _) = sandbox.run("train -h");
    assert!(short.lines().count() <= 24 && short.lines().all(|line| line.len() <= 80), "{short}");
    assert!(short.contains("--env <ID>"));
    for recipe in ["fast", "cleanrl-ppo", "gpu"] {
        assert!(short.contains(&format!("--config {recipe}")), "{short}");
        assert!(help("--help").contains(&format!(" {recipe} ")), "{recipe}");
    }
}

#[test]
fn a_tilde_is_the_home_folder_where_no_shell_expands_it() {
    let sandbox = Sandbox::new();
    sandbox.write("home/mine.json", r#"{"checkpoint": "~/y.ot"}"#);
    for line in [&format!("{TASK} -n 64 --config=~/mine.json"), "export -f=~/y.ot -o=~/y.onnx"] {
        let output = sandbox.command(line).env("HOME", sandbox.path("home")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    assert!(sandbox.path("home/y.onnx").exists() && !sandbox.path("~").exists());
}

#[test]
fn a_file_of_the_wrong_kind_gets_the_command_that_takes_it() {
    let sandbox = Sandbox::new();
    sandbox.write("model.zip", include_bytes!("../fixtures/sb3.zip"));
    for line in ["eval -f", "train -f", "info", "train --init-from", "report"] {
        sandbox.assert_refuses(&format!("{line} model.zip"), "paac import model.zip");
    }
    sandbox.run(&format!("{TASK} -n 64"));
    sandbox.run("export -o agent.ot");
    let advice = sandbox.refusal("train -f agent.ot");
    let (_, notes) = sandbox.run(&format!("{} -n 1", advice.split_once("with: paac ").unwrap().1));
    assert!(notes.contains("starting from the weights of agent.ot"), "{notes}");
}

#[test]
fn a_life_loss_penalty_that_ends_before_the_first_lost_life_changes_nothing() {
    let [without, ended, lasting] =
        ["0", "2 --life-loss-penalty-steps 20", "2 --life-loss-penalty-steps 9k"].map(|penalty| {
            let flags = format!("--auto-fire -n 400 --life-loss-penalty {penalty}");
            let sandbox = Sandbox::new();
            sandbox.run(&format!("{TRAIN} {flags}"));
            sandbox.arrays("paac.ot", "model")
        });
    assert!(ended == without && lasting != without);
}

#[test]
fn the_start_states_the_protocol_in_words() {
    for (flags, words) in [
        ("", ["no sticky actions, 4 frames a step", "a lost life is terminal"]),
        ("--life-loss-penalty 2", ["terminal and costs 2 for learning", "of whole episodes"]),
        (
            "--life-loss-penalty 2 --life-loss-penalty-steps 1k",
            ["terminal and costs 2, falling to 0 by step 1000,", "of whole episodes"],
        ),
        (
            "--env ALE/Pong-v5 --life-loss-terminal false --frame-skip 2",
            ["sticky actions with probability 0.25, 2 frames a step", "life is not terminal"],
        ),
    ] {
        let (_, notes) = Sandbox::new().run(&format!("{TRAIN} -n 1 {flags}"));
        assert!(words.iter().all(|words| notes.contains(words)), "{notes}");
    }
}

#[test]
fn a_changed_default_reaches_a_new_run_but_no_recipe_and_a_misspelt_one_is_refused() {
    let (sandbox, file) = (Sandbox::new(), format!("{CONFIGS}/defaults/paac.json"));
    sandbox.write(&file, r#"{"atari": {"gamma": 0.5}, "control": {"beta": 0.25}}"#);
    for (flags, expected) in [("", [0.5, 0.01]), ("--config a2c", [0.99, 0.01])] {
        sandbox.run(&format!("{TRAIN} -n 1 --fresh {flags}"));
        assert_eq!(["gamma", "beta"].map(|key| sandbox.config("paac")[key].take()), expected);
    }
    sandbox.write(&file, r#"{"atari": {"gama": 0.5}}"#);
    sandbox.assert_refuses(&format!("{TRAIN} --fresh"), "unknown key \"gama\"");
}

#[test]
fn a_file_of_defaults_goes_over_the_one_that_it_extends_which_cannot_lead_back_to_it() {
    let sandbox = Sandbox::new();
    let write = |algo: &str, defaults: serde_json::Value| {
        sandbox.write(&format!("{CONFIGS}/defaults/{algo}.json"), defaults.to_string());
    };
    write("paac", json!({"extends": "pgq", "atari": {"gamma": 0.5}}));
    write("pgq", json!({"extends": "ppo", "atari": {"gamma": 0.75, "beta": 0.25}}));
    write("ppo", json!({"atari": {"beta": 0.5, "value_weight": 0.125}}));
    sandbox.run(&format!("{TRAIN} -n 1"));
    let values = ["gamma", "beta", "value_weight"].map(|key| sandbox.config("paac")[key].take());
    assert_eq!(values, [0.5, 0.25, 0.125]);
    for base in [json!("paac"), json!("ppo"), json!("pop"), json!(1)] {
        write("ppo", json!({"extends": base}));
        let cause = format!("ppo.json cannot extend {base}");
        sandbox.assert_refuses(&format!("{TRAIN} --fresh"), &cause);
    }
}
