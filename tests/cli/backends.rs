use crate::sandbox::{Sandbox, TRAIN, last_line_as_json, streams};

#[test]
fn native_is_the_default_and_only_bf16_falls_back_to_torch_in_this_build() {
    for (flags, backend, line) in [
        ("", "native", None),
        ("--precision f32", "native", None),
        ("--env Pong-ram --arch mlp --lstm", "native", None),
        ("--algo trpo --minibatches 1 --cg-steps 2", "native", None),
        #[cfg(feature = "torch")]
        ("--backend torch", "torch", None),
        #[cfg(feature = "torch")]
        ("--precision bf16", "torch", Some("so it runs on torch")),
    ] {
        let (stdout, notes) = Sandbox::new().run(&format!("{TRAIN} -n 20 --json {flags}"));
        assert_eq!(last_line_as_json(&stdout)["backend"], backend);
        assert!(
            line.map_or(!notes.contains("runs on torch"), |line: &str| notes.contains(line)),
            "{notes}"
        );
    }
}

#[test]
fn int16_is_the_default_where_it_is_fast_and_is_refused_where_it_cannot_run() {
    let summary = |flags: &str, simd: &str| {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&format!("{TRAIN} -n 20 --json {flags}"));
        last_line_as_json(&streams(command.env("PAAC_SIMD", simd).output().unwrap()).0)
    };
    let (_, notes) = Sandbox::new().run(&format!("{TRAIN} -n 20"));
    assert_eq!(notes.contains(", int16)"), notes.contains("(native avx"), "{notes}");
    for (flags, simd, precision) in [
        ("--precision f32", "", "f32"),
        ("--env Pong-ram --arch mlp", "", "f32"),
        ("", "portable", "f32"),
        ("--precision int16", "portable", "int16"),
    ] {
        assert_eq!(summary(flags, simd)["precision"], precision, "{flags} {simd}");
    }
    for (flags, cause) in [
        ("--backend torch", "only on the native back end"),
        ("--device cuda", "only on the native back end"),
        ("--env CartPole-v1", "use --precision f32"),
    ] {
        Sandbox::new().assert_refuses(&format!("train -n 20 --precision int16 {flags}"), cause);
    }
}

#[cfg(feature = "torch")]
#[test]
fn a_checkpoint_goes_on_alike_on_either_back_end() {
    let moved = |first: &str, second: &str| {
        let flags = "--precision f32 --lr-schedule constant --adam-epsilon 0.01";
        let sandbox = Sandbox::trained(&format!("{flags} -n 40 --backend {first}"));
        let before = sandbox.arrays("paac.ot", "model");
        sandbox.train(&format!("{flags} -n 60 --backend {second}"));
        let after = sandbox.arrays("paac.ot", "model");
        after
            .values()
            .zip(before.values())
            .map(|(after, before)| after.minus(before))
            .collect::<Vec<_>>()
    };
    for (ours, theirs) in moved("native", "torch").iter().zip(moved("torch", "native")) {
        let (error, size) = (ours.minus(&theirs).norm(), theirs.norm());
        assert!(error < 0.02 * size, "{error} of {size}");
    }
}

#[cfg(not(feature = "torch"))]
#[test]
fn what_needs_libtorch_is_refused_with_the_feature_that_brings_it() {
    for flags in ["--backend torch", "--precision bf16", "--device cuda"] {
        let error = Sandbox::new().refusal(&format!("train -n 20 {flags}"));
        assert!(error.contains(flags) && error.contains("--features torch"), "{error}");
    }
}

#[cfg(not(feature = "ale"))]
#[test]
fn ale_is_refused_with_the_feature_that_brings_it() {
    Sandbox::new().assert_refuses(&format!("{TRAIN} -n 20 --emulator ale"), "--features ale");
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
