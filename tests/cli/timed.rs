//! Runs that `--time` or `--cpu-time` limits.

use std::time::Duration;

use crate::running::Running;
use crate::sandbox::{Sandbox, TASK};

#[test]
fn a_timed_run_anneals_by_the_clock_ends_when_its_time_is_up_and_resumes_with_more() {
    assert_follows_its_clock("time", "cpu-time");
}

#[test]
fn a_run_in_processor_time_does_the_same() {
    assert_follows_its_clock("cpu-time", "time");
}

fn assert_follows_its_clock(flag: &str, other: &str) {
    let sandbox = Sandbox::new();
    let train =
        |time: &str| sandbox.run(&format!("{TASK} --target-score none --lr 0.01 --{flag} {time}"));
    train("0.5s");
    let column = |name| sandbox.column("runs/paac/metrics.csv", name);
    let (seconds, rates) = (column("seconds"), column("learning_rate"));
    // The log has hundredths of a second, and an update's rate is from the end of the one before.
    assert!(
        seconds[seconds.len() - 1] >= 0.5
            && seconds[..seconds.len() - 1].iter().all(|&it| it <= 0.5)
    );
    let is_on_schedule = |(at, rate): (&f64, &f64)| (rate - 0.01 * (1.0 - at / 0.5)).abs() < 2e-4;
    assert!(rates[0] == 0.01 && seconds.iter().zip(&rates[1..]).all(is_on_schedule));

    let before = sandbox.snapshot();
    assert!(
        train("0.5s").1.contains(&format!("a longer --{flag} trains it further"))
            && before == sandbox.snapshot()
    );
    assert_eq!(sandbox.json("report runs --score training")["warnings"], serde_json::json!([]));
    let longer = seconds[seconds.len() - 1] + 0.5;
    assert!(train(&longer.to_string()).1.contains("resuming"));
    assert!(column("seconds").len() > seconds.len());
    assert!(sandbox.run("info").0.contains("time changes from 0.5 to"));
    sandbox.assert_refuses(&format!("train --{other} 1h"), &format!("limit it by --{flag} or"));
}

#[test]
fn processor_time_is_of_one_thread_and_replaces_a_configs_time() {
    let sandbox = Sandbox::new();
    sandbox.assert_refuses(&format!("{TASK} --time 1 --cpu-time 1"), "keep one");
    sandbox.write("timed.json", r#"{"time": "1h"}"#);
    let (_, notes) =
        sandbox.run("train --env CartPole-v1 --config timed.json --cpu-time 0.01 -w 2");
    assert!(notes.contains("runs as 1, since --cpu-time counts one thread"), "{notes}");
    let config = sandbox.config("paac");
    assert!(config["time"].is_null() && config["hardware"]["workers"] == 1, "{config}");
}

#[test]
fn a_run_in_processor_time_is_not_charged_for_waiting() {
    let sandbox = Sandbox::new();
    let line = format!("{TASK} --target-score none --cpu-time 0.3");
    let running = Running::of(sandbox.command(&line)).after_lines(1);
    // A pause this short counts against `--time`, as a turn of another program on its core does.
    running.signal(libc::SIGSTOP);
    std::thread::sleep(Duration::from_millis(150));
    running.stop(libc::SIGCONT);
    let seconds = sandbox.column("runs/paac/metrics.csv", "seconds");
    let longest = seconds.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
    assert!(longest < 0.1 && seconds[seconds.len() - 1] >= 0.3, "{longest}");
}

#[test]
fn a_suspended_run_has_its_whole_time_when_it_goes_on() {
    let sandbox = Sandbox::new();
    let line = format!("{TASK} --target-score none --time 1s --json");
    let running = Running::of(sandbox.command(&line)).after_lines(1);
    running.signal(libc::SIGSTOP);
    std::thread::sleep(Duration::from_secs(2));
    let ended = running.stop(libc::SIGCONT);
    let summary = ended.summary.unwrap();
    let seconds = sandbox.column("runs/paac/metrics.csv", "seconds");
    let longest = seconds.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
    assert!(
        longest < 1.5 && (1.0..2.0).contains(&summary["seconds"].as_f64().unwrap()),
        "{summary}"
    );
}

#[test]
fn evaluations_saves_and_logs_do_not_count_as_training() {
    let line = format!("{TASK} -n 640 --eval-step 1 --eval-episodes 20 --save-step 1");
    let summary = Sandbox::new().json(&line);
    let phase = |name: &str| summary["seconds_by_phase"][name].as_f64().unwrap();
    let training: f64 = ["emulate", "forward", "backward", "optimize"].map(phase).iter().sum();
    assert!(phase("evaluate") > 0.0 && phase("save") > 0.0);
    assert!((summary["seconds"].as_f64().unwrap() - training).abs() < 1e-9, "{summary}");
}
