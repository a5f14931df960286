//! The examples of docs/extending.md, from the command line.

use crate::sandbox::Sandbox;

const MANUAL: &str = include_str!("../../docs/extending.md");

#[test]
fn the_manual_shows_each_example_as_it_is() {
    for example in [
        include_str!("../../src/algo/reinforce.rs"),
        include_str!("../../crates/nn/src/cpu/layers/rms_norm.rs"),
        include_str!("../../crates/env/src/corridor.rs"),
    ] {
        assert!(MANUAL.contains(example), "{example}");
    }
}

#[test]
fn the_manual_shows_each_arm_of_the_example_operation_as_it_is() {
    let sources = [
        include_str!("../../crates/nn/src/operations.rs"),
        include_str!("../../crates/nn/src/cpu/layers/mod.rs"),
        include_str!("../../crates/nn/src/torch/model.rs"),
        include_str!("../../src/exchange/onnx.rs"),
        include_str!("../../bindings/python/python/paac/torch_network.py"),
        include_str!("../../examples/play.py"),
    ];
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let rows = MANUAL.lines().skip_while(|line| !line.ends_with("| The example's arm |")).skip(2);
    let arms = Vec::from_iter(rows.map_while(|row| row.strip_suffix("` |")?.rsplit('`').next()));
    assert_eq!(arms.len(), sources.len());
    for (arm, source) in arms.into_iter().zip(sources) {
        assert!(words(source).contains(arm), "{arm}");
    }
}

#[test]
fn each_of_the_manuals_commands_learns_to_walk_right() {
    let commands: Vec<_> = MANUAL.lines().filter(|line| line.starts_with("paac train")).collect();
    assert_eq!(commands.len(), 3);
    for command in commands.iter().filter_map(|line| line.strip_prefix("paac ")) {
        let command = command.trim_end_matches(" --fresh");
        let sandbox = Sandbox::new();
        sandbox.run(&format!("{command} -n 16"));
        assert!(
            sandbox.json(&format!("{command} -n 30k"))["score_mean"].as_f64() >= Some(0.98),
            "{command}"
        );
        assert!(sandbox.json("eval")["score_mean"].as_f64() >= Some(0.8), "{command}");
    }
}

#[test]
fn the_loss_term_keeps_the_logits_small() {
    let [free, held] = [0, 1].map(|penalty| {
        let sandbox = Sandbox::new();
        let run = "train --env Corridor-v0 --algo reinforce -n 4k --target-score none";
        sandbox.run(&format!("{run} --logit-penalty {penalty}"));
        sandbox.column("runs/paac/metrics.csv", "squared_logits")[0]
    });
    assert!(held < free / 4.0, "{held} against {free}");
}

#[test]
fn the_example_operation_is_saved_and_frozen_by_name() {
    let sandbox = Sandbox::new();
    let run = "train --env Corridor-v0 --arch mlp-norm -n 1k --target-score none";
    sandbox.run(run);
    sandbox.run(&format!("{run} --freeze norm1 -f frozen.ot"));
    sandbox.run(&format!("{run} --lr 0 -f first.ot"));
    let gain = |file| sandbox.arrays(file, "model.norm1.weight");
    assert!(gain("first.ot") == gain("frozen.ot") && gain("first.ot") != gain("paac.ot"));
}
