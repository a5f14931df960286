use std::fs;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::running::Running;
use crate::sandbox::{Sandbox, streams};

fn with_sweep(mut sweep: Value, steps: u64) -> Sandbox {
    let sandbox = Sandbox::new();
    sweep["episodes"] = 2.into();
    sweep["common"] = json!({
        "arch": "nips", "environments": 2, "t_max": 5, "frame_limit": 200, "device": "cpu",
        "steps": steps,
    });
    sandbox.write("grid.json", format!("\u{feff}{sweep:#}\n\n").replace('\n', "\r\n"));
    sandbox
}

fn list(sandbox: &Sandbox) -> Vec<String> {
    let lines = sandbox.run("sweep grid.json --list").0;
    lines.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn a_sweep_trains_and_evaluates_each_run_once() {
    let sweep = json!({"games": ["Pong", "Breakout"], "settings": {"a": {}, "b c": {"lr": 0.1}}, "seeds": [5]});
    let sandbox = with_sweep(sweep, 20);
    sandbox.run("sweep grid.json --index 1");
    let expected = [
        "0 new grid-a-Pong-seed5",
        "1 done grid-b c-Pong-seed5",
        "2 new grid-a-Breakout-seed5",
        "3 new grid-b c-Breakout-seed5",
    ];
    assert_eq!(list(&sandbox), expected);
    let config = sandbox.config("grid-b c-Pong-seed5");
    assert_eq!(
        json!([config["seed"], config["learning_rate"], config["arch"]]),
        json!([5, 0.1, "nips"])
    );

    let (stdout, stderr) = sandbox.run("sweep grid.json --jobs 2");
    assert!(
        stderr.contains("3 of 4 runs to do, 2 at a time")
            && stderr.contains("2 of 4 runs have ended, about 00:")
            && stdout.contains("4 of 4 runs are done")
    );
    let report = sandbox.json("report runs");
    assert_eq!(
        json!([report["score_source"], report["settings"][1]["name"], report["warnings"]]),
        json!(["evaluation", "b c", []])
    );
    let evaluated = &report["settings"][0]["games"][0]["runs"][0];
    assert_eq!(json!([evaluated["evaluation_seeds"], evaluated["episodes"]]), json!([[5], 2]));
    let saved: Value =
        serde_json::from_str(&sandbox.read("runs/grid-a-Pong-seed5/evaluation.json")).unwrap();
    assert_eq!(
        saved["scores"],
        sandbox.json("eval -f runs/grid-a-Pong-seed5/paac.ot --episodes 2")["scores"]
    );

    let before = sandbox.snapshot();
    sandbox.run("sweep grid.json");
    assert!(before == sandbox.snapshot());
    sandbox.assert_refuses("sweep grid.json --index 4", "use --index 0 to 3");
}

#[test]
fn a_search_keeps_its_best_candidates_goes_on_where_it_was_and_outlives_one_that_diverges() {
    let sandbox = Sandbox::new();
    let search = json!({"values": {"lr": [0, 0.003, 1e-9, 0.001]}, "rounds": 2});
    let common = json!({"steps": "24k", "target_score": "none"});
    let mut sweep =
        json!({"games": "CartPole-v1", "common": common, "search": search, "episodes": 10});
    sandbox.write("grid.json", sweep.to_string());
    sandbox.run("sweep grid.json --index 1");
    assert_eq!(list(&sandbox).len(), 4);
    let (stdout, stderr) = sandbox.run("sweep grid.json");
    assert!(stderr.contains("3 of 4 runs to do") && stdout.contains("6 of 6 runs are done"));
    let survivors = [
        "4 done grid-trial2-round2-CartPole-v1-seed1",
        "5 done grid-trial4-round2-CartPole-v1-seed1",
    ];
    assert_eq!(list(&sandbox)[4..], survivors);
    let steps = |round| {
        sandbox.config(&format!("grid-trial2-round{round}-CartPole-v1-seed1"))["steps"].clone()
    };
    assert_eq!([1, 2].map(steps), [12_000, 24_000]);
    let last_ranking = stdout.split_once("grid, round 2, by mean score:").unwrap().1;
    assert!(last_ranking.contains("trial2 --lr 0.003") && !last_ranking.contains("trial1"));
    let before = sandbox.snapshot();
    assert!(
        sandbox.run("sweep grid.json").0.ends_with(last_ranking) && before == sandbox.snapshot()
    );

    sweep["search"] = json!({"rounds": 2});
    sweep["settings"] = json!({"wild": {"lr": 100, "optimizer": "rmsprop-tf", "rmsprop_epsilon": 1e-30, "alpha": 0, "hidden": "64,64,64,64,64,64,64,64", "clip": 1e30}, "calm": {}});
    sandbox.write("grid.json", sweep.to_string());
    let (stdout, stderr) = streams(sandbox.command("sweep grid.json").output().unwrap());
    assert!(stdout.contains("failed  wild") && stdout.contains("grid-calm-round2"), "{stdout}");
    assert!(stderr.contains("2 of 3 runs are done, and 1 failed"), "{stderr}");
}

#[test]
fn a_longer_sweep_extends_its_runs_and_another_experiment_leaves_them_alone() {
    let sandbox = with_sweep(json!({"games": ["Pong"]}), 20);
    sandbox.run("sweep grid.json");
    let edit = |from, to| sandbox.write("grid.json", sandbox.read("grid.json").replace(from, to));
    edit("\"steps\": 20", "\"steps\": 40");
    assert!(sandbox.run("sweep grid.json").1.contains("at step 20"));
    assert!(sandbox.read("runs/grid-Pong-seed1/evaluation.json").contains("\"trained_steps\": 40"));

    edit("nips", "nature");
    let before = sandbox.snapshot();
    let (_, stderr) = streams(sandbox.command("sweep grid.json").output().unwrap());
    assert!(
        stderr.contains("holds another experiment") && before == sandbox.snapshot(),
        "{stderr}"
    );
}

#[test]
fn later_evaluations_add_to_a_sweeps_and_a_report_uses_them_only_when_asked() {
    let sweep =
        json!({"games": ["ALE/Pong-v5"], "settings": {"ent01": {}, "ent05": {"beta": 0.05}}});
    let sandbox = with_sweep(sweep, 200);
    sandbox.write(
        "grid.json",
        sandbox.read("grid.json").replace("\"nips\"", "\"nips\", \"keep_step\": 10"),
    );
    sandbox.run("sweep grid.json");
    let report = sandbox.json("report");
    assert_eq!([0, 1].map(|at| &report["settings"][at]["name"]), ["ent01", "ent05"]);

    let run = "runs/grid-ent01-ALE-Pong-v5-seed1";
    sandbox.run(&format!("eval -f {run}/paac.ot --save --episodes 3 --sticky-probability 0"));
    sandbox.run(&format!("eval -f {run}/step-100.ot --save --episodes 1"));
    assert_eq!(sandbox.json("report"), report);
    assert!(list(&sandbox)[0].contains("done"));
    let used = |path: &str| ["steps", "episodes"].map(|key| sandbox.reported(path)[key].take());
    assert_eq!(used(&format!("{run} --sticky-probability 0")), [200, 3]);
    assert_eq!(used(&format!("{run}/step-100.ot")), [100, 1]);
    let (table, _) = sandbox.run("report");
    for words in
        ["Episodes a run: 2. Steps of training: 200.", "sticky actions with probability 0.25"]
    {
        assert!(table.contains(words), "{table}");
    }
}

#[test]
fn a_run_that_stops_at_its_target_score_is_done() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.json", r#"{"games": ["CartPole-v1"], "common": {"target_score": 10}}"#);
    sandbox.run("sweep grid.json");
    assert_eq!(list(&sandbox), ["0 done grid-CartPole-v1-seed1"]);
    let report = sandbox.json("report");
    assert!(report["settings"][0]["games"][0]["runs"][0]["steps"].as_u64() < Some(100_000));
    assert_eq!(report["warnings"], json!([]));
}

#[test]
fn a_fine_tuning_run_has_its_donors_network_and_no_needless_note() {
    let sandbox = Sandbox::trained("-n 20");
    let common =
        json!({"init_from": "paac.ot", "steps": 10, "environments": 2, "frame_limit": 200});
    sandbox.write("grid.json", json!({"games": ["Pong"], "common": common}).to_string());
    assert!(!sandbox.run("sweep grid.json").1.contains("no effect"));
    assert_eq!(list(&sandbox), ["0 done grid-Pong-seed1"]);
    assert_eq!(sandbox.config("grid-Pong-seed1")["arch"], "nips");
}

#[test]
fn a_sweep_goes_on_past_a_failed_run_and_tries_it_again() {
    let sandbox = with_sweep(
        json!({"games": ["Pong"], "settings": {"lost": {"rom_dir": "roms"}, "fine": {}}}),
        20,
    );
    let output = sandbox.command("sweep grid.json --jobs 1").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let (_, stderr) = streams(output);
    assert!(
        stderr.contains("grid-lost-Pong-seed1: failed: --rom-dir roms is not a folder"),
        "{stderr}"
    );
    assert_eq!(list(&sandbox), ["0 new grid-lost-Pong-seed1", "1 done grid-fine-Pong-seed1"]);
    let installed = paac_atari::roms::data_folder().unwrap();
    std::os::unix::fs::symlink(installed, sandbox.path("roms")).unwrap();
    assert!(sandbox.run("sweep grid.json").0.contains("2 of 2 runs are done"));
}

#[test]
fn a_stopped_sweep_saves_its_run_and_starts_no_other() {
    let sandbox = with_sweep(json!({"games": ["Pong", "Breakout"]}), 1_000_000_000);
    for first_words in ["training", "resuming"] {
        let mut sweep = Running::of(sandbox.command("sweep grid.json --jobs 1"));
        sweep.await_note(&format!("grid-Pong-seed1: {first_words}"));
        assert_eq!(sweep.stop(libc::SIGTERM).status, Some(143));
        assert_eq!(list(&sandbox), ["0 started grid-Pong-seed1", "1 new grid-Breakout-seed1"]);
    }
}

#[test]
fn the_slurm_script_requeues_when_its_time_is_up_but_not_when_cancelled() {
    for (signal, status, asked) in
        [(libc::SIGUSR1, 0, Some("requeue 77_1\n")), (libc::SIGTERM, 143, None)]
    {
        let sandbox = with_sweep(json!({"games": ["Pong", "Breakout"]}), 1_000_000_000);
        sandbox.write_program("bin/scontrol", "echo \"$@\" > asked");
        let mut task =
            std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/sweep.slurm"));
        task.arg("grid.json").current_dir(sandbox.path("")).envs([
            ("PAAC", env!("CARGO_BIN_EXE_paac")),
            ("PATH", &sandbox.search_path()),
            ("SLURM_ARRAY_JOB_ID", "77"),
            ("SLURM_ARRAY_TASK_ID", "1"),
        ]);
        let mut task = Running::of(task);
        task.await_note("training Breakout");
        assert_eq!(task.stop(signal).status, Some(status));
        assert_eq!(fs::read_to_string(sandbox.path("asked")).ok().as_deref(), asked);
        assert_eq!(list(&sandbox)[1], "1 started grid-Breakout-seed1");
    }
}

#[test]
fn a_killed_sweeps_child_saves_and_ends_and_the_same_command_resumes_at_once() {
    let sandbox = with_sweep(
        json!({"games": ["Pong"], "settings": {"a": {"log_step": 1, "save_step": "1M"}}}),
        1_000_000_000,
    );
    let (log, lock) = ("runs/grid-a-Pong-seed1/games.csv", "runs/grid-a-Pong-seed1/.paac.ot.lock");
    let await_that = |is_so: &dyn Fn() -> bool| {
        assert!((0..3000).map(|_| sleep(Duration::from_millis(10))).any(|()| is_so()));
    };
    for first_words in ["training", "resuming"] {
        let mut sweep = Running::of(sandbox.command("sweep grid.json"));
        sweep.await_note(&format!("grid-a-Pong-seed1: {first_words}"));
        await_that(&|| sandbox.read(log).lines().count() > 1);
        assert!(sandbox.path(lock).exists());
        assert_eq!(sweep.stop(libc::SIGKILL).status, None);
    }
    let is_free = || fs::File::open(sandbox.path(lock)).map_or(true, |it| it.try_lock().is_ok());
    await_that(&is_free);
}

#[test]
fn a_protocol_wins_over_a_settings_recipe_as_on_the_command_line() {
    let sandbox = Sandbox::new();
    let common = json!({"protocol": "machado", "steps": 1, "frame_limit": 40});
    let settings = json!({"fast": {"config": "fast-pqn"}});
    let sweep = json!({"games": "Pong", "episodes": 1, "common": common, "settings": settings});
    sandbox.write("first.json", sweep.to_string());
    sandbox.run("sweep first.json");
    sandbox.run(
        "train --env Pong --config fast-pqn --protocol machado -n 1 --frame-limit 40 --seed 1",
    );
    let weights = ["runs/first-fast-Pong-seed1/paac.ot", "paac.ot"].map(|it| sandbox.weights(it));
    assert!(weights[0] == weights[1]);
    assert_eq!(sandbox.config("first-fast-Pong-seed1")["life_loss_terminal"], false);
}

#[test]
fn a_stored_setting_whose_config_won_over_common_goes_on_so_and_no_other_change_is_taken() {
    let sandbox = crate::stored::unpacked("version-2");
    let stored = sandbox.config("grid-CartPole-v1-seed1");
    sandbox.rename("runs/grid-CartPole-v1-seed1", "runs/grid-old-CartPole-v1-seed1");
    let sweep = json!({
        "games": "CartPole-v1", "seeds": [1, 2], "episodes": 2,
        "common": {"freeze": "dense1", "steps": 512},
        "settings": {"old": {"config": "base.json"}},
    });
    sandbox.write("grid.json", sweep.to_string());
    sandbox.write("base.json", r#"{"freeze": "value", "steps": 256}"#);
    let before = sandbox.snapshot();
    let (_, notes) = streams(sandbox.command("sweep grid.json").output().unwrap());
    assert!(notes.contains("--freeze dense2, not dense1") && notes.contains("2 failed"), "{notes}");
    assert!(before == sandbox.snapshot());

    sandbox.write("base.json", r#"{"freeze": "dense2", "steps": 256}"#);
    let (_, notes) = sandbox.run("sweep grid.json");
    assert!(notes.contains("old began with its config's freeze, steps in place"), "{notes}");
    assert_eq!(sandbox.config("grid-old-CartPole-v1-seed1")["run_id"], stored["run_id"]);
    let second = sandbox.config("grid-old-CartPole-v1-seed2");
    assert_eq!(json!([second["freeze"], second["steps"]]), json!(["dense2", 256]));
    assert!(!sandbox.run("sweep grid.json").1.contains("to do"));
}

#[test]
fn a_key_that_is_added_to_common_is_a_change_for_a_setting_that_began_with_a_config() {
    let sandbox = Sandbox::new();
    sandbox.write("base.json", r#"{"gamma": 0.9, "steps": 1}"#);
    let mut sweep =
        json!({"games": "CartPole-v1", "episodes": 1, "settings": {"a": {"config": "base.json"}}});
    sandbox.write("grid.json", sweep.to_string());
    sandbox.run("sweep grid.json");
    sweep["common"] = json!({"gamma": 0.5});
    sandbox.write("grid.json", sweep.to_string());
    let (_, notes) = streams(sandbox.command("sweep grid.json").output().unwrap());
    assert!(notes.contains("--gamma 0.9, not 0.5"), "{notes}");
}

#[test]
fn a_sweep_warns_of_a_run_that_is_over_its_budget() {
    let sandbox = with_sweep(json!({"games": ["Pong"]}), 20);
    assert!(!sandbox.run("sweep grid.json").1.contains("warning"));
    sandbox.write("grid.json", sandbox.read("grid.json").replace("\"steps\": 20", "\"steps\": 10"));
    let (_, notes) = sandbox.run("sweep grid.json");
    assert!(notes.contains("has had 20 steps, which is over its budget of 10 steps"), "{notes}");
}

#[test]
fn a_smoke_test_says_so_stores_what_it_had_and_is_never_taken_for_the_real_run() {
    let sandbox = Sandbox::new();
    let common = json!({"config": "fast", "time": "1h"});
    sandbox.write("grid.json", json!({"games": "Pong", "common": common}).to_string());
    let real = "train --env Pong --config fast --time 1h";
    for (line, run) in [("sweep grid.json", "grid-Pong-seed1"), (real, "paac")].repeat(2) {
        let output = sandbox.command(line).env("PAAC_SMOKE_TEST", "1").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert!(streams(output).1.starts_with("warning: PAAC_SMOKE_TEST is set"));
        let config = sandbox.config(run);
        assert_eq!([&config["steps"], &config["frame_limit"]], [1024, 128]);
    }
    assert_eq!(list(&sandbox), ["0 started grid-Pong-seed1"]);
    sandbox.assert_refuses(real, "--frame-limit 128, not 108000");
}
