use crate::sandbox::{Sandbox, TRAIN, last_line_as_json, streams};

#[test]
fn native_is_the_default_and_what_it_does_not_cover_runs_on_torch_with_a_line() {
    for (flags, backend, line) in [
        ("", "native", None),
        ("--precision f32", "native", None),
        ("--backend torch", "torch", None),
        ("--precision bf16", "torch", Some("so bf16 runs on torch")),
        ("--backend native --env Pong-ram --arch mlp", "torch", Some("do not cover this network")),
    ] {
        let (stdout, notes) = Sandbox::new().run(&format!("{TRAIN} -n 20 --json {flags}"));
        assert_eq!(last_line_as_json(&stdout)["backend"], backend);
        assert!(
            line.map_or(!notes.contains("runs on torch"), |line| notes.contains(line)),
            "{notes}"
        );
    }
}

#[test]
fn a_checkpoint_goes_on_alike_on_either_back_end() {
    let moved = |first: &str, second: &str| {
        let flags = "--precision f32 --lr-schedule constant --adam-epsilon 0.01";
        let sandbox = Sandbox::trained(&format!("{flags} -n 40 --backend {first}"));
        let before = sandbox.tensors("paac.ot", "model");
        sandbox.train(&format!("{flags} -n 60 --backend {second}"));
        let after = sandbox.tensors("paac.ot", "model");
        after
            .values()
            .zip(before.values())
            .map(|(after, before)| after - before)
            .collect::<Vec<_>>()
    };
    for (ours, theirs) in moved("native", "torch").iter().zip(moved("torch", "native")) {
        let [error, size] = [&(ours - &theirs), &theirs].map(|step| step.norm().double_value(&[]));
        assert!(error < 0.02 * size, "{error} of {size}");
    }
}

#[test]
fn a_variable_forces_a_lower_vector_level() {
    let sandbox = Sandbox::new();
    let notes = |level| {
        let mut command = sandbox.command(&format!("{TRAIN} -n 20"));
        streams(command.env("PAAC_SIMD", level).output().unwrap()).1
    };
    assert!(notes("sse9").starts_with("error: PAAC_SIMD is \"sse9\"; unset it"));
    assert!(notes("Portable").contains("native portable"));
}
