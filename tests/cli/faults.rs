//! Whatever goes wrong, the last checkpoint survives.

use std::fs;

use crate::running::Running;
use crate::sandbox::{BACKENDS, Sandbox, TRAIN, streams};

#[test]
fn a_second_run_is_kept_from_a_running_ones_checkpoint_and_folder_until_it_dies() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink("paac.ot", sandbox.path("link.ot")).unwrap();
    let running = Running::start(&sandbox, "-s 1 -l 3").after_lines(1);
    for (flags, held) in [
        ("--fresh", "runs/paac"),
        ("-f other.ot --experiment-name paac", "runs/paac"),
        ("--experiment-name other", "paac.ot"),
        ("-f link.ot", "link.ot"),
    ] {
        let (_, error) =
            streams(sandbox.command(&format!("{TRAIN} {flags} -n 1")).output().unwrap());
        assert!(error.starts_with(&format!("error: another run is writing to {held};")), "{error}");
    }
    drop(running);
    sandbox.train("-n 20 --fresh");
}

#[test]
fn a_lack_of_room_is_found_at_the_start() {
    let sandbox = Sandbox::trained("--config a2c -n 20");
    let before = sandbox.snapshot();
    for flags in ["-n 40", "--fresh", "-f new/new.ot"] {
        let line = format!("ulimit -f 1000; paac {TRAIN} --config a2c {flags}");
        let output = sandbox.shell(&line).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(streams(output).1.starts_with("error: cannot write 9 MB in "));
        assert!(before == sandbox.snapshot());
    }
}

#[test]
fn a_save_that_fails_ends_the_run_and_says_that_the_previous_checkpoint_is_whole() {
    let sandbox = Sandbox::trained("-n 20");
    fs::create_dir(sandbox.path("runs/paac/step-60.ot")).unwrap();
    let ended = Running::start(&sandbox, "--keep-step 1 -n 1M").wait();
    assert_eq!(ended.status, Some(1));
    assert!(ended.notes.contains("the previous checkpoint is whole"), "{}", ended.notes);
    assert_eq!(sandbox.train("-n 1")["steps"], 40);
}

#[test]
fn a_diverging_run_stops_and_keeps_weights_that_still_play_in_this_build() {
    for backend in BACKENDS {
        let sandbox = Sandbox::new();
        let flags = "--optimizer rmsprop-tf --alpha 0.999999999999 --lr 100 --lr-schedule constant -C 1e30 --loss-scale 1e3 --value-weight 100";
        let flags = format!("{flags} --backend {backend} --frame-limit 100 -s 1 -n 2000");
        let ended = Running::start(&sandbox, &flags).wait();
        assert!(ended.status == Some(1) && ended.notes.contains("diverged"), "{}", ended.notes);
        sandbox.run("eval --episodes 1");
    }
}
