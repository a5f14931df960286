//! A run keeps its logs, replay and kept checkpoints, wherever it is moved and however it goes on.

use std::fs;

use serde_json::Value;

use crate::running::Running;
use crate::sandbox::{Sandbox, TASK};

/// Each page holds 128 transitions, and the memory is one page.
const DQN: &str = "--algo dqn --replay-size 128 --learn-after 100 --batch-size 2 --learn-every 64";

impl Sandbox {
    fn logged_steps(&self, run: &str) -> Vec<f64> {
        self.column(&format!("runs/{run}/metrics.csv"), "steps")
    }

    /// The report's entry for the one run that `path` names.
    pub fn reported(&self, path: &str) -> Value {
        let mut report = self.json(&format!("report {path}"));
        assert_eq!(report["settings"].as_array().unwrap().len(), 1, "{report}");
        report["settings"][0]["games"][0]["runs"][0].take()
    }

    fn files_in(&self, folder: &str) -> Vec<Option<Vec<u8>>> {
        let all = self.snapshot().into_iter();
        all.filter(|(path, _)| path.starts_with(self.path(folder))).map(|it| it.1).collect()
    }
}

#[test]
fn two_checkpoints_of_one_name_each_have_their_own_logs_and_score() {
    let sandbox = Sandbox::new();
    let a = sandbox.json(&format!("{TASK} -n 128 -f a/paac.ot"));
    let b = sandbox.json(&format!("{TASK} -n 128 -f b/paac.ot --seed 2"));
    assert_ne!(a["score_mean"], b["score_mean"]);
    assert_eq!(sandbox.reported("a/paac.ot")["score"], a["score_mean"]);
    assert_eq!(sandbox.reported("b/paac.ot")["score"], b["score_mean"]);
    sandbox.run("train -f a/paac.ot -n 192");
    assert_eq!(sandbox.logged_steps("paac-old-1"), [64.0, 128.0, 192.0]);
    assert_eq!(sandbox.logged_steps("paac"), [64.0, 128.0]);
}

#[test]
fn two_runs_of_one_command_and_stem_never_mix_their_logs() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TASK} -n 64 -f a/paac.ot"));
    sandbox.run(&format!("{TASK} -n 128 -f b/paac.ot"));
    sandbox.run(&format!("{TASK} -n 192 -f a/paac.ot"));
    assert_eq!(["paac-old-1", "paac"].map(|run| sandbox.logged_steps(run).len()), [3, 2]);
}

#[test]
fn a_run_finds_its_logs_and_replay_from_another_folder() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TASK} {DQN} -n 192"));
    fs::create_dir(sandbox.path("sub")).unwrap();
    let (_, notes) = sandbox.run_in("sub", "train -f ../paac.ot -n 256");
    assert!(!notes.contains("empty") && !sandbox.path("sub/runs").exists(), "{notes}");
    assert!(!sandbox.run("train -n 320").1.contains("empty"));
    assert_eq!(sandbox.logged_steps("paac"), [64.0, 128.0, 192.0, 256.0, 320.0]);
}

#[test]
fn a_checkpoint_and_its_folder_find_each_other_after_either_or_both_have_moved() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TASK} -n 64"));
    let (mut file, mut folder) = ("paac.ot", "runs/paac");
    for (updates, (new_file, new_folder)) in (2..).zip([
        ("v1.ot", "runs/paac"),
        ("v1.ot", "runs/first"),
        ("v2.ot", "runs/second"),
        ("moved/v2.ot", "moved/runs/second"),
        ("moved/agents/v3", "moved/runs/second"),
        ("moved/agents/v3", "moved/archive/2026/third"),
    ]) {
        sandbox.rename(file, new_file);
        sandbox.rename(folder, new_folder);
        (file, folder) = (new_file, new_folder);
        if file.ends_with(".ot") {
            assert_eq!(sandbox.json(&format!("info {folder}"))["config"]["checkpoint"], file);
        }
        sandbox.run(&format!("train -f {file} -n {}", 64 * updates));
        assert_eq!(sandbox.column(&format!("{folder}/metrics.csv"), "steps").len(), updates);
    }
    assert_eq!(sandbox.json(&format!("train -f {folder} -n 512"))["updates"], 8);
    assert_eq!(fs::read_dir(sandbox.path("runs")).unwrap().count(), 0);
}

#[test]
fn a_rollback_branches_off_and_the_first_run_stays_whole() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TASK} {DQN} -n 512 --keep-step 3"));
    let first_score = sandbox.json("eval --episodes 2 --save")["score_mean"].clone();
    sandbox.rename("paac.ot", "final.ot");
    sandbox.copy("runs/paac/step-192.ot", "paac.ot");
    let first = sandbox.files_in("runs/paac");

    let (stdout, notes) = sandbox.run("train --resume --lr 0 -n 448 --json");
    assert!(notes.contains("a branch of runs/paac") && !notes.contains("empty"), "{notes}");
    assert!(first == sandbox.files_in("runs/paac"));
    assert_eq!(sandbox.logged_steps("paac-from-192"), sandbox.logged_steps("paac")[..7]);
    assert_eq!(sandbox.config("paac-from-192")["branch_of"]["steps"], 192);
    assert!(sandbox.path("runs/paac-from-192/step-384.ot").exists());

    let branch_score = &crate::sandbox::last_line_as_json(&stdout)["score_mean"];
    assert_eq!(&sandbox.reported("paac.ot")["score"], branch_score);
    assert_eq!(sandbox.reported("runs/paac")["score"], first_score);
    assert_eq!(sandbox.reported("final.ot")["score"], first_score);
    assert!(!sandbox.run("train -f final.ot -n 576").1.contains("branch"));
    assert_eq!(sandbox.logged_steps("paac").len(), 9);
}

#[test]
fn a_kept_checkpoint_never_changes_and_the_same_command_resumes_its_branch() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TASK} -n 256 -s 1 --keep-step 2"));
    let first = sandbox.files_in("runs/paac");
    sandbox.run("train -f runs/paac/step-128.ot -n 192");
    let (_, notes) = sandbox.run("train -f runs/paac/step-128.ot -n 320");
    assert!(notes.contains("resuming runs/paac-from-128/paac.ot at step 192"), "{notes}");
    sandbox.run("train -f runs/paac/step-128.ot -n 192 --resume --gamma 0.5");
    assert_eq!(sandbox.config("paac-from-128-2")["gamma"], 0.5);
    sandbox.run("train -f runs/paac/best.ot -n 384 --experiment-name on");
    assert_eq!(sandbox.logged_steps("on").len(), 6);
    sandbox.assert_refuses("train -f runs/paac/best.ot --fresh", "its folder's run keeps");
    sandbox.assert_refuses("train -f runs/paac/step-1.ot", "its folder's run keeps");
    assert!(first == sandbox.files_in("runs/paac"));
}

#[test]
fn a_copy_branches_off_and_keeps_the_replay_pages_that_it_needs() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TASK} {DQN} -n 192 --lr-schedule constant"));
    sandbox.copy("paac.ot", "backups/early.ot");
    sandbox.copy("paac.ot", "copy.ot");
    sandbox.run("train -f copy.ot -n 256");
    assert_eq!((sandbox.logged_steps("copy").len(), sandbox.logged_steps("paac").len()), (4, 3));
    sandbox.run("train -n 640");
    sandbox.run("train -f backups/early.ot -n 640");
    assert!(sandbox.weights("paac.ot") == sandbox.weights("backups/early.ot"));
}

#[test]
fn copies_of_a_whole_project_that_train_on_apart_never_mix() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("one")).unwrap();
    sandbox.run_in("one", &format!("{TASK} -n 64"));
    sandbox.copy("one", "two");
    sandbox.run_in("one", "train -n 128");
    sandbox.run_in("two", "train -n 192 --resume --lr 0");
    sandbox.rename("two/paac.ot", "one/other.ot");
    sandbox.run_in("one", "train -f other.ot -n 256");
    let rows = |project| sandbox.column(&format!("{project}/runs/paac/metrics.csv"), "steps").len();
    assert_eq!([rows("one"), rows("two")], [2, 4]);
}

#[test]
fn a_new_name_moves_the_folder_and_takes_no_other_runs() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TASK} -n 64"));
    sandbox.run(&format!("{TASK} -n 64 -f other.ot"));
    sandbox.assert_refuses("train -n 128 --experiment-name other", "another run's logs");
    sandbox.run("train -n 128 --experiment-name better");
    assert!(sandbox.logged_steps("better").len() == 2 && !sandbox.path("runs/paac").exists());
}

#[test]
fn a_folder_that_is_renamed_while_its_run_trains_is_followed() {
    let sandbox = Sandbox::new();
    let mut running = Running::of(sandbox.command(&format!("{TASK} -s 1M --target-score none")));
    running.await_note("training");
    running.signal(libc::SIGUSR1);
    running.await_note("saved");
    sandbox.rename("runs/paac", "runs/live");
    assert_eq!(running.stop(libc::SIGTERM).status, Some(143));
    assert_eq!(sandbox.json("info")["folder"], "runs/live");
}

#[test]
fn a_log_that_went_through_an_editor_or_a_spreadsheet_loses_no_row() {
    let start = Sandbox::new();
    start.run(&format!("{TASK} -n 256"));
    let resumed = |edit: &dyn Fn(&str) -> Vec<u8>| {
        let sandbox = start.duplicate();
        for log in ["runs/paac/games.csv", "runs/paac/metrics.csv"] {
            sandbox.write(log, edit(&sandbox.read(log)));
        }
        let score = sandbox.reported("runs/paac")["score"].clone();
        sandbox.run("train -n 384");
        sandbox.run("plot -o plot.svg");
        (score, sandbox.logged_steps("paac"), sandbox.column("runs/paac/games.csv", "steps"))
    };
    let clean = resumed(&|log| log.into());
    type Edit<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let edits: [Edit; 4] = [
        &|log| log.replace('\n', "\r").into(),
        &|log| format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        &|log| log.lines().map(|line| format!("note,{line}\r\n")).collect::<String>().into(),
        &|log| {
            let mut lines: Vec<_> = log.lines().collect();
            lines[1..].reverse();
            lines.join("\n").into()
        },
    ];
    edits.into_iter().for_each(|edit| assert_eq!(resumed(edit), clean));

    let log = start.read("runs/paac/games.csv");
    for (edited, cause) in [
        (log.replace(',', ";").into_bytes(), "no steps between commas"),
        (log.encode_utf16().flat_map(u16::to_le_bytes).collect(), "no steps between commas"),
        (format!("{log}total,,,,,,\n").into(), "\"total\" for steps"),
    ] {
        start.write("runs/paac/games.csv", edited);
        start.assert_refuses("train -n 384", cause);
    }
}
