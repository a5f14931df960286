//! Runs under limits on their memory. src/limits.rs tests the reading of cgroups.

use std::fs;

use crate::sandbox::{Sandbox, streams};

/// The stderr of a run after `ulimit`, as `Ok` if it succeeded.
fn under(ulimit: &str, flags: &str) -> Result<String, String> {
    let sandbox = Sandbox::new();
    let line = format!("ulimit {ulimit}; paac train -w 1 --device cpu {flags}");
    let output = sandbox.shell(&line).output().unwrap();
    if output.status.success() {
        return Ok(streams(output).1);
    }
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 0, "it is refused at the start");
    Err(streams(output).1)
}

#[test]
fn a_replay_memory_takes_room_only_for_what_it_stores_in_this_build() {
    // Full, these would take 28 GB, 7 GB and 140 GB.
    under("-d 1000000", "--env CartPole-v1 --algo dqn --replay-size 1e9 --steps 200").unwrap();
    under("-v 6000000", "--env Pong --algo dqn --steps 200").unwrap();
    under("-d 1000000", "--env Pong-ram --algo pgq --replay-size 1e9 --steps 200").unwrap();
}

#[test]
fn a_run_that_cannot_fit_is_refused_with_the_flag_to_lower() {
    for (ulimit, flags, saying) in [
        ("-v 6000000", "--algo dqn", "ulimit -v allows 6.14 GB; lower --replay-size,"),
        (
            "-d 2000000",
            "--algo pgq --replay-size 1M",
            "ulimit -d allows 2.05 GB; lower --replay-size,",
        ),
        ("-d 2000000", "-e 2048", "lower --environments or --t-max,"),
        ("-d 2000000", "--algo dqn --replay-size 50k --batch-size 4096", "lower --batch-size,"),
        ("-d 2000000", "--algo dqn --replay-size 50k --learners 64", "lower --learners,"),
        ("-d 2000000", "--algo dvd --arch nature --population 64", "lower --population,"),
    ] {
        let error = under(ulimit, &format!("--env Pong {flags}")).unwrap_err();
        assert!(error.contains(saying) && error.lines().count() == 1, "{flags}: {error}");
    }
}
