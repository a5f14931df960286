//! Runs under Open MPI's `mpirun`.

use std::process::Command;

use libc::{SIGKILL, SIGTERM, SIGUSR1};
use serde_json::{Value, json};

use crate::running::Running;
use crate::sandbox::{Sandbox, last_line_as_json, streams, train_line};

const GAMES: &str = "-e 8 --frame-limit 70 -w 1 --precision f32";

fn launch(sandbox: &Sandbox, ranks: usize, flags: &str) -> Command {
    let mut command = Command::new("mpirun");
    command.args(["--oversubscribe", "--bind-to", "none", "-n", &ranks.to_string()]);
    // Shared memory only, so that no test depends on a network.
    command.args(["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]);
    command.envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
    command.arg(env!("CARGO_BIN_EXE_paac")).current_dir(sandbox.path(""));
    command.args(shlex::split(&train_line(&format!("--json {flags}"))).unwrap());
    command
}

fn train(sandbox: &Sandbox, ranks: usize, flags: &str) -> Value {
    let output = launch(sandbox, ranks, flags).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    last_line_as_json(&streams(output).0)
}

fn trained(ranks: usize, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    train(&sandbox, ranks, flags);
    sandbox
}

/// Sends `signal` to the rank with that number, of the job in `sandbox`.
fn signal_rank(sandbox: &Sandbox, rank: usize, signal: i32) {
    let is_it = |process: &std::path::PathBuf| {
        let variables = std::fs::read(process.join("environ")).unwrap_or_default();
        let wanted = format!("OMPI_COMM_WORLD_RANK={rank}");
        same_file::is_same_file(process.join("cwd"), sandbox.path("")).unwrap_or(false)
            && variables.split(|&byte| byte == 0).any(|variable| variable == wanted.as_bytes())
    };
    let process =
        std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).find(is_it);
    let id = process.unwrap().file_name().unwrap().to_str().unwrap().parse().unwrap();
    // SAFETY: it only sends a signal, to a rank of a job that is still running.
    assert_eq!(unsafe { libc::kill(id, signal) }, 0);
}

#[test]
fn one_two_and_three_ranks_end_within_a_hundredth_of_the_way_travelled() {
    let scaled = "--normalize-inputs --normalize-values";
    let ppo =
        format!("--algo ppo --epochs 2 --minibatches 1 --lstm --lr-schedule adaptive {scaled}");
    let pqn = "--algo pqn --epochs 2 --minibatches 1 --exploration-steps 100";
    // Muon magnifies rounding, which takes PPO past this limit. The defaults' case covers Muon.
    let others = [&ppo, "--algo sarsa", pqn, "--config fast-pqn"]
        .map(|flags| (format!("{flags} --optimizer adam"), &[3][..]));
    for (flags, ranks) in [(String::new(), &[2, 3][..])].into_iter().chain(others) {
        let flags = format!("{GAMES} -n 200 {flags}");
        let start = Sandbox::trained(&format!("{flags} --lr 0 -n 1")).weights("paac.ot");
        let alone = Sandbox::trained(&flags);
        for &ranks in ranks {
            let (together, end) = (Sandbox::new(), alone.weights("paac.ot"));
            let shares = train(&together, ranks, &flags)["environments_per_rank"].clone();
            assert_eq!(shares, if ranks == 2 { json!([4, 4]) } else { json!([3, 3, 2]) });
            let share = together.weights("paac.ot").minus(&end).norm() / start.minus(&end).norm();
            println!("{flags}, {ranks} ranks: {share:.1e}");
            assert!(share < 0.01);
            let [ours, theirs] =
                [&together, &alone].map(|run| run.column("runs/paac/metrics.csv", "games"));
            assert!(ours == theirs && ours[0] >= 8.0);
        }
    }
}

#[test]
fn es_gives_the_same_bits_on_any_number_of_ranks() {
    let flags = "--algo es --env CartPole-v1 --arch mlp -e 8 -n 2000 --normalize-inputs false";
    let [alone, together] = [Sandbox::trained(flags), trained(3, flags)];
    assert!(alone.weights("paac.ot") == together.weights("paac.ot"));
}

#[test]
fn ppo_learns_under_two_ranks() {
    let flags = "--algo ppo --env CartPole-v1 --arch mlp -e 16 -t 64 -n 30k -w 1";
    assert!(train(&Sandbox::new(), 2, flags)["score_mean"].as_f64().unwrap() > 100.0);
}

#[test]
fn pqn_learns_under_ranks_whose_shares_differ() {
    let flags = "--algo pqn --env CartPole-v1 --arch mlp --hidden 64,64 -e 15 -t 32 -n 60k -w 1";
    let summary = train(&Sandbox::new(), 2, &format!("{flags} --exploration-steps 10k --lr 2e-3"));
    assert_eq!(summary["environments_per_rank"], json!([8, 7]));
    // Random play scores 22.
    assert!(summary["score_mean"].as_f64().unwrap() > 100.0, "{summary}");
}

#[test]
fn a_checkpoint_resumes_on_any_number_of_ranks_with_its_games() {
    let (flags, moved) = (format!("{GAMES} --lstm --lr-schedule constant"), Sandbox::new());
    train(&moved, 3, &format!("{flags} -n 80"));
    moved.train(&format!("{flags} -n 160"));
    train(&moved, 2, &format!("{flags} -n 240"));
    let stayed = Sandbox::trained(&format!("{flags} -n 240"));
    let [ours, theirs] = [moved, stayed].map(|run| run.arrays("paac.ot", "environments.state"));
    assert!(ours.len() == 1 && ours == theirs);
}

#[test]
fn a_dead_rank_ends_the_job_and_a_signal_to_any_saves_once_and_nothing_else_is_lost() {
    let (flags, stopped) = (format!("{GAMES} --lr-schedule constant -s 4 -l 1"), Sandbox::new());
    let start = || Running::of(launch(&stopped, 2, &flags)).after_lines(10);
    let running = start();
    signal_rank(&stopped, 1, SIGKILL);
    assert_ne!(running.wait().status, Some(0));
    let saved = stopped.json("info")["progress"]["updates"].as_u64().unwrap();
    assert!(saved >= 4 && saved.is_multiple_of(4));

    let mut running = start();
    running.signal(SIGUSR1);
    running.await_note("saved paac.ot");
    signal_rank(&stopped, 1, SIGTERM);
    let ended = running.wait();
    assert!(
        ended.status == Some(128 + SIGTERM) && !ended.notes.contains("saved"),
        "{}",
        ended.notes
    );

    let steps = stopped.json("info")["progress"]["steps"].as_u64().unwrap();
    let flags = format!("{flags} -n {}", steps + 80);
    train(&stopped, 2, &flags);
    assert!(stopped.weights("paac.ot") == trained(2, &flags).weights("paac.ot"));
}

#[test]
fn what_cannot_be_shared_out_is_refused_once() {
    for (flags, cause) in
        [("--algo dqn", "runs on one rank only"), ("-e 1", "raise --environments")]
    {
        let sandbox = Sandbox::new();
        let (_, notes) = streams(launch(&sandbox, 2, flags).output().unwrap());
        assert!(notes.matches(cause).count() == 1 && sandbox.snapshot().len() == 1, "{notes}");
    }
}
