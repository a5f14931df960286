//! Runs as each released format stored them. Their files never change.

use std::path::Path;

use serde_json::{Map, json};

use crate::sandbox::{self, Sandbox};

fn copy_of(version: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(version);
    sandbox::copy(&root, &sandbox.path(""));
    sandbox
}

/// Each run has two environments, which are 60 steps into their second episode of 100.
#[test]
fn runs_of_version_1_play_and_go_on_in_mid_episode_in_this_build() {
    let sandbox = copy_of("version-1");
    for run in ["ppo-native"].into_iter().chain(cfg!(feature = "ale").then_some("paac-ale")) {
        let file = format!("{run}.ot");
        assert_eq!(sandbox.json(&format!("eval -f {file} --episodes 1"))["steps"], 100);
        assert!(sandbox.run(&format!("report runs/{run}")).0.contains("Seaquest"));

        assert!(sandbox.run(&format!("info {file}")).0.contains("at most 2 of 2 episodes stalled"));

        let weights = sandbox.arrays(&file, "model.dense");
        let (_, notes) = sandbox.run(&format!("train -f {file} --resume --lr 0 -n 400"));
        assert!(!notes.contains("restart") && !notes.contains("optimiser"), "{notes}");
        assert!(weights.len() == 4 && weights == sandbox.arrays(&file, "model.dense"));
        let column = |log, name| sandbox.column(&format!("runs/{run}/{log}.csv"), name);
        assert_eq!(column("games", "steps"), [200.0, 200.0, 400.0, 400.0]);
        assert_eq!(column("games", "length"), [100.0; 4]);
        let is_recorded = column("games", "stalled").into_iter().map(|it| !it.is_nan());
        assert_eq!(Vec::from_iter(is_recorded), [false, false, true, true]);
        assert_eq!(column("metrics", "updates"), Vec::from_iter((1..=10).map(f64::from)));
    }
}

/// A release's runs of every algorithm on a control task, after every recipe has changed.
pub fn unpacked(version: &str) -> Sandbox {
    unpack(version, "algorithms").with_every_recipe_changed()
}

fn unpack(version: &str, archive: &str) -> Sandbox {
    let path = format!("{}/tests/fixtures/{version}/{archive}.tar.xz", env!("CARGO_MANIFEST_DIR"));
    let (sandbox, mut tar) = (Sandbox::new(), Vec::new());
    lzma_rs::xz_decompress(&mut &std::fs::read(path).unwrap()[..], &mut tar).unwrap();
    tar::Archive::new(&tar[..]).unpack(sandbox.path("")).unwrap();
    sandbox
}

const VERSIONS: [&str; 3] = ["version-1", "version-2", "version-3"];

#[test]
fn every_algorithms_stored_run_resumes_by_its_first_command_with_its_logs_and_replay_in_this_build()
{
    for sandbox in VERSIONS.map(unpacked) {
        let algorithms = "paac ppo q sarsa dqn pgq trpo es dvd es-ppo max-ppo alt-ppo";
        for algo in algorithms.split(' ') {
            let folder = format!("runs/{}", if algo == "paac" { "named" } else { algo });
            let logs =
                || ["metrics", "games"].map(|log| sandbox.read(&format!("{folder}/{log}.csv")));
            let (before, command) = (logs(), sandbox.read(&format!("{algo}.command")));
            let steps = *sandbox.column(&format!("{folder}/metrics.csv"), "steps").last().unwrap();
            let (_, notes) = sandbox.run(&format!("{command} -n {}", steps + 1.0));
            assert!(notes.contains(&format!("at step {steps},")), "{notes}");
            assert!(
                ["restart", "empty", "optimiser", "branch"].iter().all(|it| !notes.contains(it)),
                "{notes}"
            );
            // The header gains the later columns, and the stored rows an empty cell for each.
            for (now, before) in logs().iter().zip(&before) {
                let rests =
                    now.lines().zip(before.lines()).map(|(now, it)| now.strip_prefix(it).unwrap());
                let rests = Vec::from_iter(rests);
                assert_eq!(rests.len(), before.lines().count());
                assert!(
                    rests[1..].iter().all(|it| *it == ",".repeat(rests[0].matches(',').count()))
                );
            }
            assert!(logs()[0].lines().count() > before[0].lines().count());
        }
        let without_polyak = sandbox.read("q.command").replace("--polyak 0.1", "");
        sandbox.assert_refuses(&without_polyak, "--polyak 0.1, not unset");
    }
}

#[test]
fn a_stored_sweep_goes_on_and_a_stored_evaluation_is_kept() {
    for sandbox in VERSIONS.map(unpacked) {
        assert!(sandbox.run("sweep grid.json").1.contains("1 of 2 runs to do"));
        let report = sandbox.json("report runs/grid-CartPole-v1-seed1 runs/grid-CartPole-v1-seed2");
        assert_eq!(report["settings"][0]["games"][0]["runs"].as_array().unwrap().len(), 2);
        assert_eq!(report["score_source"], "evaluation");
        assert_seeds_are_alike(&sandbox, "grid-CartPole-v1");

        let stored = sandbox.reported("runs/named");
        sandbox.run("eval -f runs/named/step-80.ot --episodes 1 --save");
        assert_eq!((&stored["episodes"], &sandbox.reported("runs/named")), (&3.into(), &stored));
    }
}

#[test]
fn version_1s_paac_keeps_its_defaults_when_it_is_repeated_resumed_or_given_more_seeds() {
    let sandbox = copy_of("version-1").with_every_recipe_changed();
    let first = sandbox.config("paac-ale");
    let typed = "min_starting_point max_starting_point frame_limit environments optimizer t_max";
    let mut common = Map::from_iter(typed.split(' ').map(|key| (key.into(), first[key].clone())));
    common.extend([("steps".into(), json!(400)), ("emulator".into(), json!("native"))]);
    let sweep = json!({"games": [first["env"]], "seeds": [2, 1], "episodes": 1, "common": common});
    sandbox.write("old.json", sweep.to_string());

    sandbox.run("train --config runs/paac-ale/config.json -f again.ot -n 400 --emulator native");
    let seed = |seed: u8| format!("old-Seaquest-ramDeterministic-v0-seed{seed}");
    sandbox.rename("runs/paac-ale", &format!("runs/{}", seed(1)));
    sandbox.rename("paac-ale.ot", &format!("runs/{}/paac.ot", seed(1)));
    sandbox.run("sweep old.json");
    assert!(!sandbox.run("sweep old.json").1.contains("to do"));

    let expected = json!({
        "gae_lambda": 1.0, "learning_rate": 7e-4, "beta": 0.01, "steps": 400,
        "normalize_inputs": false, "center_activations": false,
    });
    for run in ["again".into(), seed(1), seed(2)] {
        let config = sandbox.config(&run);
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(&config[key], value, "{key} of {run}");
        }
    }
}

#[test]
fn a_stored_run_is_found_after_a_rename_and_left_whole_by_a_rollback() {
    for sandbox in VERSIONS.map(unpacked) {
        sandbox.rename("dqn.ot", "renamed.ot");
        sandbox.rename("runs/dqn", "runs/also-renamed");
        let (_, notes) = sandbox.run("train -f renamed.ot -n 256");
        assert!(notes.contains("logs in runs/also-renamed") && !notes.contains("empty"), "{notes}");

        let log = sandbox.read("runs/named/metrics.csv");
        sandbox.copy("runs/named/step-80.ot", "paac.ot");
        sandbox.run("train -n 96");
        assert_eq!(sandbox.read("runs/named/metrics.csv"), log);
        assert_eq!(sandbox.column("runs/named-from-80/metrics.csv", "steps").len(), 6);
    }
}

fn assert_seeds_are_alike(sandbox: &Sandbox, setting: &str) {
    let [first, second] = [1, 2].map(|seed| sandbox.config(&format!("{setting}-seed{seed}")));
    let learning = first.as_object().unwrap().iter().take_while(|(key, _)| *key != "steps");
    for (key, value) in learning.filter(|(key, _)| *key != "seed") {
        assert_eq!(&second[key], value, "{key} of {setting}");
    }
}

#[test]
fn a_stored_sweeps_recipe_still_wins_over_common() {
    let sandbox = unpack("version-2", "atari").with_every_recipe_changed();
    let mut sweep: serde_json::Value = serde_json::from_str(&sandbox.read("grid.json")).unwrap();
    // That release's `fast` set both keys, so this file gave the stored run too.
    (sweep["common"]["algo"], sweep["common"]["lr"]) = (json!("ppo"), json!(0.5));
    sweep["settings"].as_object_mut().unwrap().remove("defaults");
    sweep["common"]["steps"] = 129.into();
    sandbox.write("grid.json", sweep.to_string());
    let (_, notes) = sandbox.run("sweep grid.json");
    assert!(
        notes.contains("at step 128,") && notes.contains("config's algo, learning_rate"),
        "{notes}"
    );
    assert_eq!(sandbox.config("grid-fast-Pong-seed2")["algo"], "pqn");
    assert_seeds_are_alike(&sandbox, "grid-fast-Pong");
    assert!(!sandbox.run("sweep grid.json").1.contains("to do"));
}

#[test]
fn stored_atari_runs_resume_by_their_first_commands_and_no_others_after_every_recipe_has_changed() {
    for version in &VERSIONS[1..] {
        let sandbox = unpack(version, "atari").with_every_recipe_changed();
        let command = |run: &str| sandbox.read(&format!("{run}.command"));
        for (run, from, to) in [
            ("fast", "--config fast", ""),
            ("fast", "--config fast", "--config gpu"),
            ("fast", "--config fast", "--config fast --lr 0.123"),
            ("fast", "-t 8", ""),
            ("fast", "Pong", "Qbert"),
            ("defaults", "--env", "--config fast --env"),
            ("defaults", "--env", "--config a2c --env"),
            ("replay", "--algo dqn", "--algo pgq"),
            ("replay", "--batch-size 4", ""),
        ] {
            sandbox.assert_refuses(&command(run).replace(from, to), "another experiment");
        }
        for run in ["defaults", "fast", "replay"] {
            let before = sandbox.config(run);
            let (_, notes) = sandbox.run(&format!("{} -n 81", command(run)));
            assert!(notes.contains("at step 80,") && !notes.contains("empty"), "{notes}");
            assert!(!notes.contains("restart") && !notes.contains("optimiser"), "{notes}");
            for key in ["algo", "learning_rate", "layer_norm", "log_step"] {
                assert_eq!(sandbox.config(run)[key], before[key], "{key} of {run}");
            }
            assert!(sandbox.run(&command(run)).1.contains("has had its"));
            sandbox.run(&format!("eval -f {run}.ot --episodes 1"));
        }

        assert!(sandbox.run("sweep grid.json").1.contains("2 of 4 runs to do"));
        for setting in ["grid-defaults-Pong", "grid-fast-Pong"] {
            assert_seeds_are_alike(&sandbox, setting);
            std::fs::remove_dir_all(sandbox.path(&format!("runs/{setting}-seed1"))).unwrap();
        }
        // The second seeds now hold the settings for the first.
        assert!(sandbox.run("sweep grid.json").1.contains("2 of 4 runs to do"));
        assert_seeds_are_alike(&sandbox, "grid-fast-Pong");

        sandbox.run(&format!("{} --fresh", command("defaults")));
        assert_eq!(sandbox.config("defaults")["learning_rate"], 0.123);
    }
}
