use std::fs;

use crate::sandbox::{Sandbox, TRAIN, train_line};

const SMALL_REPLAY: &str = "--algo dqn --replay-size 40 --learn-after 30 --batch-size 2";

#[test]
fn every_algorithm_learns_on_screens_whatever_the_workers_and_is_evaluated_and_plotted() {
    let (sandbox, hybrid) = (Sandbox::new(), "--population 2 --epochs 1 --minibatches 1");
    // Mirrored members must score differently, or there is no step. It has as many actions as Qbert.
    let scoring = "--env SpaceInvaders --frame-limit 1200 --eval-epsilon 0.1";
    let algorithms = [
        ("q", "--bonus cts"),
        ("sarsa", "--exploration softmax"),
        ("pqn", "--minibatches 2"),
        ("dqn", "--learn-after 0 --batch-size 4 --learn-every 10"),
        ("pgq", "--learn-after 0 --learn-every 1"),
        ("trpo", "--minibatches 1 --cg-steps 2 --cg-samples 4 --bonus cts"),
        ("es", scoring),
        ("dvd", &format!("{scoring} -e 2 --population 2")),
        ("es-ppo", &format!("{hybrid} --member-updates 1")),
        ("max-ppo", &format!("{hybrid} --member-updates 1")),
        ("alt-ppo", &format!("{hybrid} --es-every 1")),
    ];
    let first_layer = |name: &str| sandbox.arrays(&format!("{name}.ot"), "model.conv1.weight");
    sandbox.train("--env Qbert --lr 0 -n 1");
    for (algo, flags) in algorithms {
        let [one, three] = [("one", 1), ("three", 3)].map(|(name, workers)| {
            let run =
                format!("--env Qbert --frame-limit 600 -n 60 -f {name}-{algo}.ot -w {workers}");
            sandbox.train(&format!("{run} --algo {algo} {flags}"));
            first_layer(&format!("{name}-{algo}"))
        });
        assert!(one.len() == 1 && one == three && one != first_layer("paac"), "{algo}");
        let scores = &sandbox.json(&format!("eval -f one-{algo}.ot --episodes 2"))["scores"];
        assert_eq!(scores.as_array().unwrap().len(), 2);
    }
    sandbox.run("plot runs/one-es runs/one-dvd runs/one-max-ppo -o curves.svg");
}

#[test]
fn an_agent_of_action_values_is_evaluated_nearly_greedily() {
    let sandbox = Sandbox::trained("--algo q --eval-epsilon 0.2 --frame-limit 40 -n 20");
    let (lines, _) = sandbox.run("eval --episodes 1 --debug");
    let first = lines.lines().next().unwrap();
    assert!(first.matches("0.850").count() == 1 && first.matches("0.050").count() >= 3, "{first}");
}

#[test]
fn a2c_and_a3c_are_paac_and_are_told_so() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.json", r#"{"algo": "a2c"}"#);
    for (flags, name) in [("--algo A3C", "a3c"), ("--config mine.json", "a2c")] {
        let (_, notes) = sandbox.run(&format!("{TRAIN} -n 20 --fresh {flags}"));
        assert!(notes.contains(&format!("{name} runs as paac, which is its synchronous form")));
        assert_eq!(sandbox.config("paac")["algo"], "paac");
    }
}

#[test]
fn a_replay_page_is_written_once_and_removed_when_no_checkpoint_needs_it() {
    let sandbox = Sandbox::trained(&format!("{SMALL_REPLAY} -n 40"));
    let pages = || -> Vec<_> {
        let files = fs::read_dir(sandbox.path("runs/paac/replay")).unwrap().flatten();
        files.map(|file| (file.path(), file.metadata().unwrap().modified().unwrap())).collect()
    };
    let first = pages();
    sandbox.run("train -n 60");
    assert!(first.len() == 1 && pages() == first);
    sandbox.run("train -n 80");
    assert!(pages().len() == 1 && pages()[0].0 != first[0].0);
}

#[test]
fn a_damaged_replay_page_is_refused_and_without_it_the_memory_starts_empty() {
    let sandbox = Sandbox::trained(&format!("{SMALL_REPLAY} -n 60"));
    let page =
        fs::read_dir(sandbox.path("runs/paac/replay")).unwrap().next().unwrap().unwrap().path();
    fs::write(&page, "damaged").unwrap();
    sandbox.assert_refuses("train -n 80", "is damaged; remove it");
    fs::remove_file(page).unwrap();
    assert!(sandbox.run("train -n 80").1.contains("the replay memory starts empty"));
    assert!(sandbox.run("train -n 100 --resume --gamma 0.9").1.contains("memory starts empty"));
    assert!(!sandbox.run("train -n 120 --resume --optimizer rmsprop").1.contains("starts empty"));
}

#[test]
fn a_change_to_anything_that_shapes_rewards_empties_the_replay_memory() {
    let sandbox = Sandbox::trained(&format!("{SMALL_REPLAY} --bonus cts -n 20"));
    let changes = [
        ("--bonus-scale 0.5", true),
        ("--life-loss-penalty 1", true),
        ("--life-loss-penalty-steps 1k", true),
        ("--life-loss-terminal false", true),
        ("--lr 0.1", false),
    ];
    for ((change, empties), start) in changes.into_iter().zip(2..) {
        let (_, notes) = sandbox.run(&format!("train -n {} --resume {change}", 20 * start));
        assert_eq!(notes.contains("memory starts empty"), empties, "{change}: {notes}");
    }
}

#[test]
fn a_replay_memory_that_cannot_fit_is_refused() {
    let line = train_line("--algo dqn --replay-size 1b -n 1b");
    Sandbox::new().assert_refuses(&line, "lower --replay-size");
}

#[test]
fn another_algorithm_can_start_from_an_agents_torso() {
    let sandbox = Sandbox::trained("-n 20 --lstm --normalize-values");
    let (_, notes) = sandbox.run(&train_line("--algo q --init-from paac.ot -f q.ot -n 20"));
    assert!(notes.contains("but for new policy, value"), "{notes}");
}

#[test]
fn an_exported_checkpoint_holds_only_the_agent_and_replaces_no_file() {
    let sandbox = Sandbox::trained("-n 20 --frame-limit 400 --normalize-inputs");
    sandbox.run("export -o agent.ot");
    assert!(sandbox.arrays("agent.ot", "optimizer").is_empty());
    assert!(sandbox.arrays("agent.ot", "model") == sandbox.arrays("paac.ot", "model"));
    assert!(sandbox.json("info agent.ot")["progress"].is_null());
    sandbox.assert_refuses("export -f agent.ot -o paac.ot", "paac.ot is taken");
}
