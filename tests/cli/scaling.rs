use serde_json::json;

use crate::sandbox::{Sandbox, TRAIN, streams};

/// Halves of 11 and 10 or groups of 16 and 5, in which episodes end and are cut.
const GAMES: &str = "-e 21 --frame-limit 70 --precision f32";

#[test]
fn the_pipelined_loop_and_the_groups_give_the_same_bits_on_the_native_back_end() {
    for flags in [
        "-n 420",
        "-n 420 --precision int16",
        "-n 420 -t 20 --algo ppo --epochs 1 --normalize-inputs",
        "-n 420 --env Breakout-ram --arch mlp --lstm",
        "-n 420 --preprocessing sb3 --algo pqn --exploration constant --epsilon-spread 50",
    ] {
        let [pipelined, groups @ ..] = ["true -w 3", "false -w 1", "false -w 3"]
            .map(|on| Sandbox::trained(&format!("{GAMES} {flags} --pipeline {on}")));
        let lengths = |run: &Sandbox| run.column("runs/paac/games.csv", "length");
        for run in groups {
            for part in ["model", "environments"] {
                assert!(run.arrays("paac.ot", part) == pipelined.arrays("paac.ot", part));
            }
            assert!(lengths(&run).len() >= 21 && lengths(&run) == lengths(&pipelined));
        }
    }
}

#[cfg(feature = "torch")]
#[test]
fn on_libtorch_it_plays_the_same_episodes_and_differs_only_by_rounding() {
    for flags in ["--backend torch", "--backend torch --env Breakout-ram --arch mlp --lstm"] {
        // Muon, or Adam with a small epsilon, would magnify the rounding of small gradients.
        let flags = format!("{GAMES} {flags} -n 420 --optimizer adam --adam-epsilon 0.01");
        let run = |more| Sandbox::trained(&format!("{flags} {more}"));
        let [start, plain, pipelined] = ["--lr 0 -n 1", "", "--pipeline"].map(run);
        let [a, b] = [&plain, &pipelined].map(|run| run.arrays("paac.ot", "environments.state"));
        assert!(a.len() == 1 && a == b);
        let [start, plain, pipelined] = [start, plain, pipelined].map(|run| run.weights("paac.ot"));
        assert!(plain.minus(&pipelined).norm() < 1e-3 * plain.minus(&start).norm());
    }
}

#[test]
fn bench_times_each_choice_writes_nothing_and_gives_flags_that_train_takes() {
    let sandbox = Sandbox::new();
    let result = sandbox.json("bench --config a2c --arch nips --device cpu -w 2 --seconds 0.01");
    assert_eq!(sandbox.snapshot().len(), 1);
    let timings = result["timings"].as_array().unwrap();
    let tried: Vec<_> =
        timings.iter().map(|it| json!([it["workers"], it["environments"]])).collect();
    assert_eq!(json!(tried), json!([[1, 32], [1, 64], [2, 32], [2, 64]]));
    let speedups = ([2.0, 16.0], ["2", "16"].map(|it| &timings[0]["predicted_speedups"][it]));
    assert!((0..2).all(|at| (0.1..=speedups.0[at]).contains(&speedups.1[at].as_f64().unwrap())));
    assert!((0.0..1.0).contains(&timings[0]["serial_share"].as_f64().unwrap()));
    let summary = sandbox.train(&format!("-n 1 {}", result["flags"].as_str().unwrap()));
    assert!([json!([32]), json!([64])].contains(&summary["environments_per_rank"]));
}

#[test]
fn a_launchers_ranks_are_refused_where_they_cannot_work_together_in_this_build() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&format!("{TRAIN} -n 20"));
    let (_, error) = streams(command.env("MV2_COMM_WORLD_SIZE", "4").output().unwrap());
    let cause = if cfg!(feature = "mpi") { "cannot find each other" } else { "PAAC_FEATURES=mpi" };
    assert!(error.contains(cause) && sandbox.snapshot().len() == 1, "{error}");
}
