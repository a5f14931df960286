use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};

use crate::sandbox::{Sandbox, TRAIN, last_line_as_json};

/// Starts an endless run and waits for its first `lines` of progress.
fn running(sandbox: &Sandbox, flags: &str, lines: usize) -> (Child, impl Read) {
    let mut command = sandbox.command(&format!("{TRAIN} -l 1 --json {flags}"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    assert_eq!(stdout.by_ref().lines().take(lines).count(), lines);
    (child, stdout)
}

#[test]
fn a_resumed_run_goes_on_with_its_steps_schedule_and_optimiser() {
    // With these decays each moment is almost all memory, so one that restarted would be far smaller.
    let flags = "--lr 1e-6 --lr-schedule linear --beta1 0.999 --beta2 0.9999 -l 1";
    let sandbox = Sandbox::trained(&format!("{flags} -n 380"));
    let before = sandbox.tensors("paac.ot", "");
    assert_eq!(sandbox.train(&format!("{flags} -n 400"))["updates"], 20);

    assert_eq!(
        sandbox.column("runs/paac/metrics.csv", "steps"),
        (1..=20).map(|n| f64::from(20 * n)).collect::<Vec<_>>()
    );
    assert_eq!(sandbox.column("runs/paac/metrics.csv", "learning_rate")[19], 5e-8);
    let after = sandbox.tensors("paac.ot", "");
    let [old, new] =
        [&before, &after].map(|tensors| &tensors["optimizer.mean_square.dense1.weight"]);
    assert!(new.ge_tensor(&(old * 0.9998)).all().int64_value(&[]) == 1 && old != new);

    // Adam's twentieth step, at the schedule's last rate, from the stored weights and moments.
    let moment = |kind: &str| &after[&format!("optimizer.{kind}.policy.bias")];
    let mean = moment("mean") / (1.0 - 0.999f64.powi(20));
    let root = (moment("mean_square") / (1.0 - 0.9999f64.powi(20))).sqrt();
    let config: serde_json::Value =
        serde_json::from_str(&sandbox.read("runs/paac/config.json")).unwrap();
    let expected = mean / (root + config["adam_epsilon"].as_f64().unwrap()) * 5e-8;
    assert!(
        (&before["model.policy.bias"] - &after["model.policy.bias"])
            .allclose(&expected, 1e-2, 1e-12, false)
    );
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
fn ctrl_c_saves_and_the_same_command_resumes() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let sandbox = Sandbox::new();
        let (mut child, mut stdout) = running(&sandbox, "", 2);
        // Twice in a row, as `timeout` sends it.
        let kill = format!("kill -{signal} {0} {0}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let summary = last_line_as_json(&std::io::read_to_string(&mut stdout).unwrap());
        assert_eq!(child.wait().unwrap().code(), Some(code));

        let steps = summary["steps"].as_u64().unwrap();
        let (_, notes) = sandbox.run(&format!("{TRAIN} -n {}", steps + 20));
        assert!(notes.contains(&format!("resuming paac.ot at step {steps},")), "{notes}");
    }
}

#[test]
fn a_killed_run_resumes_from_its_scheduled_save_with_no_doubled_rows() {
    let sandbox = Sandbox::new();
    let (mut child, _stdout) = running(&sandbox, "-s 10", 13);
    child.kill().unwrap();
    child.wait().unwrap();
    let saved = sandbox.train("-n 1")["steps"].as_u64().unwrap() as u32;
    assert!(saved > 0 && saved.is_multiple_of(200));
    sandbox.train(&format!("-l 1 -n {}", saved + 20));
    assert_eq!(
        sandbox.column("runs/paac/metrics.csv", "updates"),
        (1..=saved / 20 + 1).map(f64::from).collect::<Vec<_>>()
    );
}

#[test]
fn a_second_run_cannot_take_a_running_ones_folder() {
    let sandbox = Sandbox::new();
    let (mut child, _stdout) = running(&sandbox, "", 1);
    let second = sandbox.command(&format!("{TRAIN} -n 20 --fresh")).output().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(
        String::from_utf8_lossy(&second.stderr).contains("another run is writing to runs/paac"),
        "{second:?}"
    );
}

#[test]
fn another_experiment_is_refused_with_a_command_that_starts_it() {
    let sandbox = Sandbox::trained("-n 20");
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

#[test]
fn two_checkpoints_with_one_stem_never_mix_their_logs() {
    for second in ["--seed 1", "--seed 2"] {
        let sandbox = Sandbox::trained("-n 20 -f a/paac.ot");
        sandbox.train(&format!("-n 40 -f b/paac.ot {second}"));
        assert_eq!(sandbox.column("runs/paac-old-1/metrics.csv", "steps"), [20.0]);
        sandbox.assert_refuses(&format!("{TRAIN} -n 60 -f a/paac.ot"), "--experiment-name");
    }
}

#[test]
fn a_diverging_run_stops_and_keeps_its_last_finite_weights() {
    let sandbox = Sandbox::new();
    let flags = "--optimizer rmsprop-tf --alpha 0.999999999999 --lr 100 --lr-schedule constant -C 1e30 --loss-scale 1e6 --value-weight 100";
    let output = sandbox.command(&format!("{TRAIN} {flags} -s 1 -n 2000")).output().unwrap();
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains("diverged"),
        "{output:?}"
    );
    assert!(
        sandbox.tensors("paac.ot", "model").values().all(|tensor| tensor
            .isfinite()
            .all()
            .int64_value(&[])
            == 1)
    );
}
