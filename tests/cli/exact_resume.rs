//! The promise that every algorithm, emulator and back end shares. `scripts/check kill` is the
//! long form.

use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};

use crate::running::Running;
use crate::sandbox::Sandbox;

/// The rate is constant, so that the end can be chosen after the stops.
const RUN: &str = "--lr-schedule constant -e 3 -s 7 -l 4";
/// Sticky actions, random frame skip, episodes that end and episodes that are cut.
const GAME: &str = "--env Breakout-v0 --frame-limit 601";
const TASK: &str = "--env CartPole-v1 --arch mlp --target-score 999";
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

    let [ours, theirs] = [&stopped, &unbroken].map(|run| run.arrays("paac.ot", ""));
    assert!(ours.len() > 18 && ours.keys().eq(theirs.keys()));
    for name in ours.keys().filter(|name| !["config", "progress"].contains(&&***name)) {
        assert!(ours[name] == theirs[name], "{name}");
    }
    let [ours, theirs] = [&stopped, &unbroken].map(|run| run.arrays("runs/paac/best.ot", "model"));
    assert!(ours == theirs, "the best checkpoint");
    for log in ["runs/paac/metrics.csv", "runs/paac/games.csv"] {
        assert_eq!(without_timings(&stopped.read(log)), without_timings(&unbroken.read(log)));
    }
    let files = |run: &Sandbox| {
        run.snapshot().into_values().filter(|bytes| bytes.as_deref() != Some(&[])).count()
    };
    assert_eq!(files(&stopped), files(&unbroken), "a kill left a file");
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
fn paac_on_the_native_back_end_and_emulator() {
    assert_stops_change_nothing(&format!("{GAME} --backend native --emulator native"));
}

#[cfg(feature = "ale")]
#[test]
fn paac_on_the_native_back_end_and_ale() {
    assert_stops_change_nothing(&format!("{GAME} --backend native --emulator ale"));
}

#[cfg(feature = "torch")]
#[test]
fn paac_on_torch_and_the_native_emulator() {
    assert_stops_change_nothing(&format!("{GAME} --backend torch --optimizer rmsprop-tf"));
}

#[cfg(all(feature = "torch", feature = "ale"))]
#[test]
fn paac_on_torch_and_ales_ram() {
    let flags = "--env Seaquest-ram-v0 --arch mlp --auto-fire --emulator ale --backend torch";
    assert_stops_change_nothing(&format!("{GAME} {flags}"));
}

#[cfg(feature = "torch")]
#[test]
fn an_lstm_and_trpo_on_torch() {
    assert_stops_change_nothing(&format!("{TASK} --backend torch --lstm"));
    let trpo = "--algo trpo --cg-steps 2 --epochs 1 --minibatches 1";
    assert_stops_change_nothing(&format!("{TASK} --backend torch {trpo}"));
}

#[test]
fn pqn_with_layer_norm_and_muon() {
    let network = "--channels 16,16,16 --hidden 64 --optimizer muon";
    assert_stops_change_nothing(&format!("{GAME} --algo pqn --minibatches 2 {network}"));
}

#[test]
fn pqn_and_dqn_with_hl_gauss_and_centered_activations() {
    let both = "--hl-gauss --dueling --center-activations";
    let network = "--arch nips --hidden 64 --optimizer muon";
    let lambda = "--final-q-lambda 0.1 --q-lambda-steps 9k";
    let penalty = "--life-loss-penalty 2 --life-loss-penalty-steps 9k";
    assert_stops_change_nothing(&format!(
        "{GAME} --algo pqn --epochs 1 --minibatches 1 {network} {both} {lambda} {penalty}"
    ));
    let replay = "--replay-size 200 --learn-after 20 --batch-size 4 --learn-every 20";
    assert_stops_change_nothing(&format!("{TASK} --algo dqn {replay} {both}"));
}

#[test]
fn paac_with_impala() {
    assert_stops_change_nothing(&format!(
        "{GAME} --arch impala --channels 16 --hidden 8 -e 1 -l 1"
    ));
}

#[test]
fn paac_with_an_idle_penalty() {
    let idles = "--env Frostbite-v0 --idle-penalty 2 --idle-penalty-after 3 --normalize-value-loss";
    assert_stops_change_nothing(&format!("{GAME} {idles}"));
}

#[test]
fn paac_on_a_control_task() {
    assert_stops_change_nothing(TASK);
}

#[test]
fn ppo_with_all_that_it_can_keep_from_one_update_to_the_next() {
    let scalings = "--normalize-inputs --normalize-values --lr-schedule adaptive --target-kl 1e-4";
    let protocol = "--frame-skip 1 --frame-limit 100 --full-action-space";
    let ppo = "--algo ppo --epochs 1 --minibatches 2 --lstm";
    assert_stops_change_nothing(&format!("{GAME} {protocol} {ppo} {scalings}"));
}

#[test]
fn q_with_a_bonus_and_sarsa_with_dueling_heads() {
    assert_stops_change_nothing(&format!("{GAME} --algo q --target-every 100 --bonus cts"));
    assert_stops_change_nothing(&format!("{TASK} --algo sarsa --dueling --polyak 0.1"));
}

#[test]
fn dqn_with_a_replay_memory_that_wraps_and_with_several_learners() {
    let replay = "--replay-size 200 --learn-after 120 --batch-size 4 --learn-every 20";
    let targets = "--double --n-step 3 --mixed-target 0.1 --target-every 100";
    assert_stops_change_nothing(&format!("{GAME} --algo dqn {replay} {targets}"));
    assert_stops_change_nothing(&format!(
        "{TASK} --algo dqn {replay} --learners 2 --elastic-every 2"
    ));
}

#[test]
fn pgq_and_trpo() {
    assert_stops_change_nothing(&format!("{TASK} --algo pgq --replay-size 100 --learn-after 50"));
    assert_stops_change_nothing(&format!(
        "{TASK} --algo trpo --cg-steps 2 --epochs 1 --minibatches 1"
    ));
}

#[test]
fn es_and_dvd() {
    assert_stops_change_nothing("--algo es -e 2 --env Breakout-v0 --frame-limit 1001 -l 2 -s 3");
    assert_stops_change_nothing(&format!("{TASK} --algo dvd -e 2 --population 2"));
}

#[test]
fn the_hybrids_of_es_and_ppo() {
    for algo in ["es-ppo", "max-ppo", "alt-ppo"] {
        let small = "--population 2 --epochs 1 --minibatches 1";
        assert_stops_change_nothing(&format!("{TASK} --algo {algo} {small}"));
    }
}
