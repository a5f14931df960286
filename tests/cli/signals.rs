use std::thread::sleep;
use std::time::Duration;

use libc::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};

use crate::running::Running;
use crate::sandbox::{Sandbox, TRAIN};

/// An update of this has 640,000 steps.
const LONG_UPDATE: &str = "--env Breakout-ram --arch mlp -e 16 -t 40000 -w 1";

#[test]
fn a_doubled_signal_is_one_request_to_save_and_stop() {
    let sandbox = Sandbox::new();
    let running = Running::start(&sandbox, "");
    running.signal(SIGINT);
    let ended = running.stop(SIGINT);
    assert_eq!(ended.status, Some(130));
    assert_eq!(sandbox.train("-n 1")["steps"], ended.steps());
}

#[test]
fn sigusr1_saves_and_goes_on() {
    let sandbox = Sandbox::new();
    let mut running = Running::start(&sandbox, "-s 1M -l 5");
    running.signal(SIGUSR1);
    let note = running.await_note("saved paac.ot at step ");
    drop(running.after_lines(20));
    assert!(note.ends_with(&format!(" {}", sandbox.train("-n 1")["steps"])), "{note}");
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let sandbox = Sandbox::new();
    let running =
        Running::of(sandbox.shell(&format!("trap '' HUP; paac {TRAIN} -l 1"))).after_lines(1);
    running.signal(SIGHUP);
    assert_eq!(running.after_lines(20).stop(SIGTERM).status, Some(143));
}

#[test]
fn a_stop_does_not_wait_for_a_first_update_that_is_long() {
    let sandbox = Sandbox::new();
    let mut running = Running::of(sandbox.command(&format!("{TRAIN} {LONG_UPDATE} --json")));
    running.await_note("training");
    let ended = running.stop(SIGTERM);
    assert_eq!((ended.status, ended.steps()), (Some(143), 0));
    assert!(!sandbox.path("paac.ot").exists());
}

#[test]
fn a_second_ctrl_c_exits_without_concluding() {
    let sandbox = Sandbox::trained("-n 20 --env Breakout-ram --arch mlp");
    // A standby would end it, so the pipe that it reports to is full.
    let (_reader, writer) = std::io::pipe().unwrap();
    let mut filler =
        std::process::Command::new("yes").stdout(writer.try_clone().unwrap()).spawn().unwrap();
    let mut command = sandbox.command("train -n 1M -s 1 -l 1M");
    let before = std::fs::read(sandbox.path("paac.ot")).unwrap();
    let mut child = command.stdout(writer).stderr(std::process::Stdio::null()).spawn().unwrap();
    while std::fs::read(sandbox.path("paac.ot")).unwrap() == before {
        sleep(Duration::from_millis(20));
    }
    for _ in 0..2 {
        assert!(child.try_wait().unwrap().is_none());
        crate::running::signal(&child, SIGINT);
        sleep(Duration::from_secs(1));
    }
    assert_eq!(child.wait().unwrap().code(), Some(130));
    filler.kill().and(filler.wait()).unwrap();
}

/// The update must last over a second, which it does on ALE.
#[cfg(feature = "ale")]
#[test]
fn a_long_update_is_abandoned_for_the_state_at_its_start() {
    let flags = "--env Breakout-ram --arch mlp -e 1 -t 6000 --lr-schedule constant --emulator ale";
    let sandbox = Sandbox::new();
    let running = Running::start(&sandbox, flags);
    sleep(Duration::from_millis(100));
    let ended = running.stop(SIGTERM);
    assert_eq!((ended.status, ended.steps()), (Some(143), 6000));
    let (flags, unbroken) = (format!("{flags} -n 12000"), Sandbox::new());
    for run in [&sandbox, &unbroken] {
        run.train(&flags);
    }
    assert!(sandbox.arrays("paac.ot", "model") == unbroken.arrays("paac.ot", "model"));
}
