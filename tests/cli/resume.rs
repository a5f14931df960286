use std::fs;

use serde_json::json;

use crate::sandbox::{BACKENDS, Sandbox, TRAIN};

#[test]
fn a_resumed_run_goes_on_with_its_steps_schedule_and_optimiser() {
    // With these decays each moment is almost all memory, so one that restarted would be far smaller.
    let flags = "--lr 1e-6 --lr-schedule linear --beta1 0.999 --beta2 0.9999 -l 1";
    let flags = format!("{flags} --config a2c");
    let sandbox = Sandbox::trained(&format!("{flags} -n 380"));
    let before = sandbox.arrays("paac.ot", "");
    assert_eq!(sandbox.train(&format!("{flags} -n 400"))["updates"], 20);

    assert_eq!(
        sandbox.column("runs/paac/metrics.csv", "steps"),
        (1..=20).map(|n| f64::from(20 * n)).collect::<Vec<_>>()
    );
    assert_eq!(sandbox.column("runs/paac/metrics.csv", "learning_rate")[19], 5e-8);
    let after = sandbox.arrays("paac.ot", "");
    let [old, new] = [&before, &after].map(|arrays| &arrays["optimizer.mean_square.dense1.weight"]);
    assert!(
        new.numbers.iter().zip(&old.numbers).all(|(new, old)| *new >= old * 0.9998) && old != new
    );

    // Adam's twentieth step, at the schedule's last rate, from the stored weights and moments.
    let moment = |kind: &str| &after[&format!("optimizer.{kind}.policy.bias")];
    let epsilon = sandbox.config("paac")["adam_epsilon"].as_f64().unwrap();
    let step = |mean: f32, mean_square: f32| {
        let mean = f64::from(mean) / (1.0 - 0.999f64.powi(20));
        let root = (f64::from(mean_square) / (1.0 - 0.9999f64.powi(20))).sqrt();
        (mean / (root + epsilon) * 5e-8) as f32
    };
    let expected = moment("mean").zip(moment("mean_square"), step);
    let moved = before["model.policy.bias"].minus(&after["model.policy.bias"]);
    for (moved, expected) in moved.numbers.iter().zip(expected.numbers) {
        assert!((moved - expected).abs() <= 1e-12 + 1e-2 * expected.abs(), "{moved}, {expected}");
    }
}

#[test]
fn a_finished_run_is_left_as_it_is() {
    let sandbox = Sandbox::trained("-n 40");
    let before = sandbox.snapshot();
    for flags in ["-n 40", "-n 20", "-n 40 --env breakoutnoframeskip-v4 -w 1"] {
        assert_eq!(sandbox.train(flags)["steps"], 40);
    }
    assert!(before == sandbox.snapshot());
}

#[test]
fn a_bare_command_resumes_as_stored_and_more_steps_stretch_the_schedule_in_this_build() {
    // Where there are two back ends, this is not the default one.
    let backend = BACKENDS.last().unwrap();
    let flags = "-n 40 -f x.ot --lr 0.004 --seed 3 --experiment-name y";
    let sandbox = Sandbox::trained(&format!("{flags} --backend {backend}"));
    assert!(sandbox.run("train -f x.ot").1.contains("x.ot has had its 40 steps"));
    let (_, notes) = sandbox.run("train -f x.ot -n 160");
    assert!(
        notes.contains("at step 40, with learning rate 0.003\n") && !notes.contains("note:"),
        "{notes}"
    );
    let config = sandbox.config("y");
    assert_eq!((&config["seed"], &config["hardware"]["backend"]), (&json!(3), &json!(backend)));
    assert_eq!(sandbox.column("runs/y/metrics.csv", "steps"), [40.0, 160.0]);
}

#[test]
fn resume_applies_and_records_changed_learning_settings() {
    let sandbox = Sandbox::trained("-n 40 -l 1 --lr 7e-4 --lr-schedule constant -g 0.5");
    sandbox.assert_refuses(&format!("{TRAIN} -n 80"), "add --resume");
    let (_, notes) = sandbox.run("train --resume -n 60 --lr 0.002 -t 3");
    assert!(notes.contains("learning_rate changes from 0.0007 to 0.002"), "{notes}");
    assert!(!notes.contains("restart"), "{notes}");
    let (_, notes) = sandbox.run("train --resume -n 65 -e 2 --optimizer rmsprop");
    assert!(
        notes.contains("episodes in progress restart") && notes.contains("optimiser starts"),
        "{notes}"
    );
    sandbox.run("train --resume -n 71 --optimizer adam");

    assert_eq!(
        sandbox.column("runs/paac/metrics.csv", "steps"),
        [20.0, 40.0, 52.0, 64.0, 70.0, 76.0]
    );
    assert_eq!(sandbox.column("runs/paac/metrics.csv", "learning_rate")[1..3], [0.0007, 0.002]);
    let config = sandbox.config("paac");
    assert_eq!([&config["gamma"], &config["loss_scale"]], [&json!(0.5), &json!(3.0)]);
    assert_eq!(config["changes"][1], json!({"steps": 40, "key": "t_max", "from": 5, "to": 3}));

    for flags in ["--seed 2", "--arch nature", "--env Pong"] {
        let error = sandbox.refusal(&format!("train --resume -n 99 {flags}"));
        assert!(error.contains("another experiment") && !error.contains("--resume"), "{error}");
    }
    sandbox.assert_refuses("train --resume -f none.ot", "leave out --resume");
}

#[test]
fn a_new_optimiser_takes_a_first_step() {
    let flags = "--lr 7e-4 --lr-schedule constant --center-activations false";
    let sandbox = Sandbox::trained(&format!("{flags} -n 200 --optimizer rmsprop"));
    let before = sandbox.arrays("paac.ot", "model");
    sandbox.run("train --resume -n 220 --optimizer adam --adam-epsilon 1e-20");
    // Adam's first step moves each weight by the rate.
    let after = sandbox.arrays("paac.ot", "model");
    let moved = after["model.policy.bias"].minus(&before["model.policy.bias"]).numbers;
    assert!(moved.iter().all(|step| (step.abs() - 7e-4).abs() < 1e-6), "{moved:?}");
}

#[test]
fn a_move_to_other_machinery_works_and_says_whether_it_is_exact_in_this_build() {
    let sandbox = Sandbox::trained("-n 20 -w 1");
    for (steps, (flags, exact, restarts)) in (40..).step_by(20).zip([
        ("-w 3", true, false),
        #[cfg(feature = "torch")]
        ("--backend torch --precision f32", false, false),
        #[cfg(feature = "torch")]
        ("--backend native", false, false),
        #[cfg(feature = "ale")]
        ("--emulator ale", false, true),
    ]) {
        let (_, notes) = sandbox.run(&format!("train -n {steps} {flags}"));
        assert_eq!(notes.contains("no longer exactly"), !exact, "{notes}");
        assert_eq!(notes.contains("episodes in progress restart"), restarts, "{notes}");
    }
}

#[test]
fn the_best_and_numbered_checkpoints_are_whole_runs_of_their_time() {
    let flags = "--config a2c --lr-schedule constant -s 10 -l 10 --keep-step 40 --precision f32";
    let sandbox = Sandbox::trained(&format!("{flags} -n 1600"));
    sandbox.train(&format!("{flags} -n 2400"));
    let alone = Sandbox::trained(&format!("{flags} -n 800"));
    assert!(alone.arrays("paac.ot", "model") == sandbox.arrays("runs/paac/step-800.ot", "model"));
    assert!(sandbox.path("runs/paac/step-2400.ot").exists());

    let scores = sandbox.column("runs/paac/metrics.csv", "score_mean");
    let best = scores.iter().copied().fold(f64::NAN, f64::max);
    let row = scores.iter().position(|&score| score == best).unwrap();
    assert!(row + 1 < scores.len(), "the last is the best, which proves nothing: {scores:?}");
    let stored = sandbox.json("train -f runs/paac/best.ot -n 1");
    assert_eq!((&stored["steps"], &stored["score_mean"]), (&json!(200 * (row + 1)), &json!(best)));
}

#[test]
fn another_experiment_is_refused_with_a_command_that_starts_it() {
    let sandbox = Sandbox::trained("-n 20 --optimizer adam");
    for (flags, difference) in [
        ("--env Pong", "--env BreakoutNoFrameskip-v4, not PongNoFrameskip-v4"),
        ("--arch nature", "--arch nips, not nature"),
        ("--seed 2", "--seed 1, not 2"),
        ("--optimizer rmsprop", "--optimizer adam, not rmsprop"),
        ("-e 5", "--environments 4, not 5"),
    ] {
        sandbox.assert_refuses(&format!("{TRAIN} -n 40 {flags}"), difference);
    }

    let checkpoint = fs::read(sandbox.path("paac.ot")).unwrap();
    let refusal = sandbox.refusal(&format!("{TRAIN} -n 40 -g 0.5"));
    sandbox.run(refusal.split_once("with: paac ").unwrap().1);
    assert!(sandbox.read("runs/paac-2/config.json").contains(r#""gamma": 0.5"#));
    assert!(checkpoint == fs::read(sandbox.path("paac.ot")).unwrap());
}

#[test]
fn fresh_sets_every_old_checkpoint_aside_with_its_logs() {
    let sandbox = Sandbox::trained("-n 20");
    let first = fs::read(sandbox.path("paac.ot")).unwrap();
    sandbox.train("-n 40 --seed 2 --fresh");
    sandbox.train("-n 60 --seed 3 --fresh");
    assert!(first == fs::read(sandbox.path("paac-old-1.ot")).unwrap());
    for (run, steps) in [("paac-old-1", 20.0), ("paac-old-2", 40.0), ("paac", 60.0)] {
        assert_eq!(sandbox.column(&format!("runs/{run}/metrics.csv"), "steps"), [steps]);
    }
    assert_eq!(sandbox.train("-n 40 -f paac-old-1.ot")["updates"], 2);
}
