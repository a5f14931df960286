//! The promise that every algorithm, emulator and back end shares. `scripts/kill_check.py` is the
//! long form.

use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};

use crate::running::Running;
use crate::sandbox::Sandbox;

/// Sticky actions, random frame skip, games that end and games that are cut. The rate is constant,
/// so that the end can be chosen after the stops.
const RUN: &str = "--env Breakout-v0 --frame-limit 601 --lr-schedule constant -e 3 -s 7 -l 4";
const TIMINGS: [&str; 2] = ["seconds", "steps_per_s"];

fn assert_stops_change_nothing(flags: &str) {
    let (flags, stopped) = (format!("{RUN} {flags}"), Sandbox::new());
    let mut steps = 0;
    for (lines, signal) in [(1, SIGINT), (3, SIGKILL), (0, SIGHUP), (2, SIGKILL), (1, SIGTERM)] {
        let ended = Running::start(&stopped, &flags).after_lines(lines).stop(signal);
        if signal != SIGKILL {
            assert_eq!(ended.status, Some(128 + signal), "{}", ended.notes);
            assert!(ended.steps() > steps && !ended.notes.contains("exactly"), "{}", ended.notes);
            steps = ended.steps();
        }
    }
    let flags = format!("{flags} -n {}", steps + 600);
    stopped.train(&format!("{flags} -w 1"));
    let unbroken = Sandbox::trained(&flags);

    for group in ["model", "optimizer", "environments"] {
        let [ours, theirs] = [&stopped, &unbroken].map(|run| run.tensors("paac.ot", group));
        assert!(!ours.is_empty() && ours == theirs, "{group}");
    }
    let [ours, theirs] = [&stopped, &unbroken].map(|run| run.tensors("runs/paac/best.ot", "model"));
    assert!(ours == theirs, "the best checkpoint");
    for log in ["runs/paac/metrics.csv", "runs/paac/games.csv"] {
        assert_eq!(without_timings(&stopped.read(log)), without_timings(&unbroken.read(log)));
    }
    assert_eq!(stopped.snapshot().len(), unbroken.snapshot().len(), "a kill left a file");
}

fn without_timings(log: &str) -> Vec<Vec<&str>> {
    let header = log.lines().next().unwrap().split(',');
    let kept = |row| {
        let cells = header.clone().zip(str::split(row, ','));
        cells.filter(|(name, _)| !TIMINGS.contains(name)).map(|(_, cell)| cell).collect()
    };
    log.lines().map(kept).collect()
}

#[test]
fn paac_on_the_native_back_end() {
    assert_stops_change_nothing("--backend native");
}

#[test]
fn paac_on_torch() {
    assert_stops_change_nothing("--backend torch --optimizer rmsprop-tf");
}

#[test]
fn paac_on_ram() {
    assert_stops_change_nothing("--env Seaquest-ram-v0 --arch mlp --auto-fire");
}
