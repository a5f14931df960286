//! An agent's value is the same wherever it is shown or exported.

use std::fs;

use prost::Message;
use serde_json::Value;

use crate::arrays::{Array, Arrays, read_safetensors};
use crate::page::Page;
use crate::sandbox::Sandbox;

#[path = "../../src/exchange/onnx_messages.rs"]
#[allow(dead_code, reason = "the tests read these messages, and only the exporter builds them")]
mod onnx;

/// A sandbox that holds `paac.ot`, and its exports as `a.onnx`, `a.safetensors` and `a.ot`.
fn exported(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("train --env CartPole-v1 -e 2 -n 40 -w 1 --device cpu {flags}"));
    for kind in ["onnx", "safetensors", "ot"] {
        sandbox.run(&format!("export -o a.{kind}"));
    }
    sandbox
}

/// The page's first snapshot with its observation, and the first line of `eval --debug`.
fn first_step(sandbox: &Sandbox, file: &str) -> (Value, Array, String) {
    let snapshot = Page::open(sandbox, &format!("watch -f {file}")).until(|_| true).remove(0);
    let observation: Vec<f32> = serde_json::from_value(snapshot["observation"].clone()).unwrap();
    let (debug, _) = sandbox.run(&format!("eval -f {file} --episodes 1 --debug --device cpu"));
    (snapshot, Array::vector(observation), debug.lines().next().unwrap().into())
}

/// The value layer's output in the MLP whose names start with `prefix`.
fn mlp_value(arrays: &Arrays, prefix: &str, input: &Array) -> f64 {
    let linear = |layer: &str, input: &Array| {
        let part = |part| &arrays[&format!("{prefix}{layer}.{part}")];
        input.linear(part("weight"), part("bias"))
    };
    linear("value", &linear("dense2", &linear("dense1", input).relu()).relu()).scalar()
}

/// The `value` port of an MLP's graph. `scripts/check export` runs every kind in onnxruntime.
fn onnx_value(sandbox: &Sandbox, observation: &Array) -> f64 {
    let file = fs::read(sandbox.path("a.onnx")).unwrap();
    let graph = onnx::Model::decode(&file[..]).unwrap().graph.unwrap();
    assert_eq!(Vec::from_iter(graph.output.iter().map(|port| &port.name)), ["logits", "value"]);
    let stored = |it: onnx::Stored| {
        let shape = it.dims.iter().map(|&length| length as usize).collect();
        (it.name, Array::from_le_bytes(shape, &it.raw_data))
    };
    let mut named = Arrays::from_iter(graph.initializer.into_iter().map(stored));
    named.insert("observations".into(), observation.clone());
    for node in graph.node {
        let input = |at: usize| &named[&node.input[at]];
        let output = match node.op_type.as_str() {
            "Flatten" | "Identity" => input(0).clone(),
            "Gemm" => input(0).linear(input(1), input(2)),
            "Relu" => input(0).relu(),
            "ReduceMax" => {
                Array::vector(vec![input(0).numbers.iter().copied().reduce(f32::max).unwrap()])
            }
            "Add" => input(0).zip(input(1), |a, b| a + b),
            "Sub" => input(0).minus(input(1)),
            "Mul" => input(0).zip(input(1), |a, b| a * b),
            "Clip" => input(0).zip(input(1), f32::max).zip(input(2), f32::min),
            other => panic!("an MLP has no {other}"),
        };
        named.insert(node.output[0].clone(), output);
    }
    named["value"].scalar()
}

fn safetensors(sandbox: &Sandbox) -> Arrays {
    read_safetensors(&sandbox.path("a.safetensors"))
}

#[test]
fn the_value_of_a_trpo_agent_is_its_critics() {
    let sandbox = exported("--algo trpo -t 10 --normalize-inputs --normalize-values");
    let stored = sandbox.arrays("paac.ot", "critic.model.");
    let [(input_mean, input_deviation), (mean, deviation)] = ["input", "returns"].map(|name| {
        let part = |part| &stored[&format!("critic.model.{name}.{part}")];
        (part("mean"), part("variance").map(|variance| (variance + 1e-5).sqrt()))
    });
    for file in ["paac.ot", "a.ot"] {
        let (snapshot, observation, line) = first_step(&sandbox, file);
        let input =
            observation.minus(input_mean).zip(&input_deviation, |x, by| (x / by).clamp(-5.0, 5.0));
        let standard_score = mlp_value(&stored, "critic.model.", &input);
        assert!(standard_score.abs() > 0.01, "the critic has learned something");
        let expected = deviation.scalar() * standard_score + mean.scalar();

        let mut words = line.split(' ').skip_while(|&word| word != "value");
        for (place, value) in [
            ("watch", snapshot["value"].as_f64().unwrap()),
            ("eval --debug", words.nth(1).unwrap().parse().unwrap()),
            ("safetensors", mlp_value(&safetensors(&sandbox), "critic.", &input)),
            ("ONNX", onnx_value(&sandbox, &observation)),
        ] {
            assert!((value - expected).abs() < 1e-3, "{file}, {place}: {value}, not {expected}");
        }
    }
    assert!(sandbox.arrays("a.ot", "critic.optimizer").is_empty());
    assert!(!safetensors(&sandbox).contains_key("value.weight"));
}

#[test]
fn an_agent_without_a_value_shows_none() {
    // Version 0.1.0 wrote this with `export -o`, which then left the critic out.
    let of_old_trpo = Sandbox::new();
    of_old_trpo.write("paac.ot", include_bytes!("../fixtures/trpo-without-critic.ot"));
    for kind in ["onnx", "safetensors"] {
        of_old_trpo.run(&format!("export -o a.{kind}"));
    }
    for sandbox in [exported("--algo es"), of_old_trpo] {
        let (snapshot, observation, line) = first_step(&sandbox, "paac.ot");
        assert!(snapshot["value"].is_null() && snapshot["probabilities"].is_array());
        assert!(line.contains("entropy") && !line.contains("value"), "{line}");
        assert!(onnx_value(&sandbox, &observation).is_nan());
        assert!(safetensors(&sandbox).keys().all(|name| !name.contains("value")));
    }
}

#[test]
fn the_page_is_told_that_a_q_agents_logits_are_action_values() {
    let sandbox = exported("--algo q");
    let (snapshot, observation, _) = first_step(&sandbox, "paac.ot");
    let [left, right]: [f64; 2] = serde_json::from_value(snapshot["logits"].clone()).unwrap();
    assert!(snapshot["has_action_values"] == true && snapshot["value"] == left.max(right));
    assert!((onnx_value(&sandbox, &observation) - left.max(right)).abs() < 1e-5);
}
