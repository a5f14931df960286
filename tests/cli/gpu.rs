//! The choice of a device, on made-up drivers and the stand-in GPU of `tests/stand_in`.

use std::process::Command;
use std::sync::LazyLock;

use serde_json::json;

use crate::sandbox::{Sandbox, last_line_as_json, streams};

const TRAIN: &str = "train --env Breakout --arch nips -e 4 --steps 20 --frame-limit 40 --json";
const NO_KERNEL: &str = "CUDA error: no kernel image is available for execution on the device";
const FULL: &str = "CUDA error: out of memory";
const CUDNN_9_FULL: &str = "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED";

type Variables<'a> = &'a [(&'a str, &'a str)];

static STAND_IN: LazyLock<String> = LazyLock::new(|| {
    let output =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/lib/stand-in")).output();
    let (folder, errors) = streams(output.unwrap());
    assert!(!folder.is_empty(), "{errors}");
    folder.trim().into()
});

/// Gives whether it succeeded, its stdout and its stderr.
fn run(sandbox: &Sandbox, arguments: &str, variables: Variables) -> (bool, String, String) {
    let mut command = sandbox.command(arguments);
    command.env("PATH", sandbox.search_path()).env("LD_LIBRARY_PATH", &*STAND_IN);
    command.env_remove("CUDA_VISIBLE_DEVICES").envs(variables.iter().copied());
    let output = command.output().unwrap();
    let (has_succeeded, (stdout, stderr)) = (output.status.success(), streams(output));
    (has_succeeded, stdout, stderr)
}

/// The device that a new run takes, and its stderr.
fn device(sandbox: &Sandbox, train: &str, variables: Variables) -> (String, String) {
    let (has_succeeded, stdout, stderr) = run(sandbox, &format!("{train} --fresh"), variables);
    assert!(has_succeeded, "{stderr}");
    (last_line_as_json(&stdout)["device"].as_str().unwrap().into(), stderr)
}

fn with_driver(driver: &str, card: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.install_driver(driver, &[card]);
    sandbox
}

#[test]
fn a_gpu_that_cannot_be_used_is_explained_alike_by_training_and_by_the_doctor() {
    let (uncounted, setup) = (("STAND_IN_GPUS", "0"), "run scripts/setup");
    let busy = "CUDA error: CUDA-capable device(s) is/are busy or unavailable";
    let cases: [(_, _, Variables, _, _); _] = [
        ("535.183.01", "8.6", &[uncounted], "driver 535 is too old for libtorch's CUDA 13", setup),
        ("550.54.15", "9.0", &[uncounted], "driver 550 is too old", "update the driver to 580"),
        (
            "470.256.02",
            "7.0",
            &[uncounted, ("STAND_IN_CUDA", "12060")],
            "CUDA 12; update",
            "to 525",
        ),
        ("580.65.06", "6.1", &[("STAND_IN_ERROR", NO_KERNEL)], "compute capability 6.1", setup),
        ("580.65.06", "7.0", &[("STAND_IN_ERROR", NO_KERNEL)], "compute capability 7.0", setup),
        ("580.65.06", "9.0", &[("STAND_IN_ERROR", FULL)], "the GPU is full", "nvidia-smi"),
        ("580.65.06", "9.0", &[("STAND_IN_ERROR", CUDNN_9_FULL)], "the GPU is full", "nvidia-smi"),
        ("580.65.06", "9.0", &[("STAND_IN_ERROR", busy)], "reserved for another", "nvidia-smi"),
        ("580.65.06", "9.0", &[("LD_LIBRARY_PATH", "broken")], "does not load (broken/", setup),
        ("580.65.06", "9.0", &[uncounted, ("CUDA_VISIBLE_DEVICES", "3")], "not see", "which is 3"),
        ("mismatch", "9.0", &[uncounted], "library version mismatch", "restart the machine"),
    ];
    for (driver, card, variables, cause, remedy) in cases {
        let sandbox = with_driver(driver, card);
        sandbox.write("broken/libtorch_cuda.so", "not a library");
        let (chosen, noted) = device(&sandbox, TRAIN, variables);
        assert_eq!(chosen, "cpu");
        let (is_accepted, _, refusal) = run(&sandbox, &format!("{TRAIN} --device cuda"), variables);
        let (is_healthy, findings, _) = run(&sandbox, "doctor --json", variables);
        assert!(!is_accepted && !is_healthy, "{cause}");
        let finding = &last_line_as_json(&findings)["checks"][1];
        let [detail, advice] = ["detail", "remedy"].map(|key| finding[key].as_str().unwrap());
        for said in [noted, refusal, format!("{detail}; {advice}")] {
            assert!(said.contains(cause) && said.contains(remedy), "{cause}, {remedy}: {said}");
        }
    }
}

#[test]
fn a_gpu_that_works_is_taken_and_no_gpu_is_no_fault() {
    let cases: [(_, _, Variables, _); _] = [
        ("580.65.06", "8.6", &[], "cuda:0"),
        ("535.183.01", "6.1", &[("STAND_IN_CUDA", "12060")], "cuda:0"),
        ("580.65.06", "9.0", &[("STAND_IN_GPUS", "2"), ("STAND_IN_ERROR", FULL)], "cuda:1"),
        ("580.65.06", "9.0", &[("STAND_IN_GPUS", "0"), ("CUDA_VISIBLE_DEVICES", "")], "cpu"),
        ("", "", &[("STAND_IN_GPUS", "0")], "cpu"),
    ];
    for (driver, card, variables, expected) in cases {
        let (chosen, said) = device(&with_driver(driver, card), TRAIN, variables);
        assert!(chosen == expected && !said.contains("note:"), "{variables:?}: {chosen}, {said}");
    }
    let (_, _, said) = run(&Sandbox::new(), &format!("{TRAIN} --device cuda:1"), &[]);
    assert!(said.contains("there is no GPU 1; the last one is --device cuda:0"), "{said}");
}

#[test]
fn only_f32_keeps_cublas_and_cudnn_from_tf32_in_training_and_in_evaluation() {
    let sandbox = with_driver("580.65.06", "9.0");
    let train = format!("{TRAIN} --fresh --eval-step 1 --eval-episodes 1");
    // libtorch takes its default from this variable, and the flag must win.
    let counts = ("STAND_IN_COUNTS", "counts.json");
    let with_override = [counts, ("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "1")];
    let cases: [(_, Variables, _); _] =
        [("auto", &[counts], 1), ("f32", &[counts], 0), ("f32", &with_override, 0)];
    for (precision, variables, is_allowed) in cases {
        for command in [&train, "eval --episodes 1 --device cuda"] {
            let command = format!("{command} --precision {precision}");
            let (has_succeeded, _, said) = run(&sandbox, &command, variables);
            assert!(has_succeeded, "{said}");
            let switches = &last_line_as_json(&sandbox.read("counts.json"))["tf32"];
            assert_eq!(*switches, json!([is_allowed, is_allowed]), "{command}");
        }
    }
}

#[test]
fn nvrtc_and_its_built_ins_are_loaded_from_the_wheels_of_cuda_12_and_13() {
    let sandbox = with_driver("580.65.06", "9.0");
    sandbox.copy(&format!("{}/libtorch_cuda.so", *STAND_IN), "site/torch/lib/libtorch_cuda.so");
    let compile = ["-shared", "-x", "c++", "/dev/null", "-o"];
    assert!(
        Command::new("c++").args(compile).arg(sandbox.path("empty.so")).status().unwrap().success()
    );
    let files = [
        ("cu13/lib/libnvrtc.so.13", true),
        ("cu13/lib/libnvrtc-builtins.so.13.0", true),
        ("cu13/lib/libnvrtc.alt.so.13", false),
        ("cuda_nvrtc/lib/libnvrtc.so.12", true),
        ("cuda_nvrtc/lib/libnvrtc-builtins.so.12.6", true),
    ];
    files.iter().for_each(|(file, _)| sandbox.copy("empty.so", &format!("site/nvidia/{file}")));
    let variables = [("LD_LIBRARY_PATH", "site/torch/lib"), ("LD_DEBUG", "files")];
    let (chosen, loaders_log) = device(&sandbox, TRAIN, &variables);
    assert_eq!(chosen, "cuda:0");
    for (file, is_wanted) in files {
        let says = |line: &str| line.contains("calling init") && line.ends_with(file);
        assert_eq!(loaders_log.lines().any(says), is_wanted, "{file}");
    }
}

#[test]
fn work_that_suits_a_cpu_stays_there_unless_it_is_sent_to_the_gpu() {
    let sandbox = with_driver("580.65.06", "9.0");
    for train in ["train --env CartPole-v1 --steps 20 --json", &format!("{TRAIN} --algo es")] {
        assert_eq!(device(&sandbox, train, &[]).0, "cpu");
        assert_eq!(device(&sandbox, &format!("{train} --device cuda"), &[]).0, "cuda:0");
    }
}

#[test]
fn every_command_that_runs_out_of_device_memory_names_the_flag_to_change() {
    let sandbox = with_driver("580.65.06", "9.0");
    device(&sandbox, TRAIN, &[]);
    sandbox.write("grid.json", json!({"games": ["Pong"]}).to_string());
    for (command, remedy) in [
        (&*format!("{TRAIN} -f other.ot"), "lower --environments"),
        ("bench", "lower --environments"),
        ("sweep grid.json", "lower --environments"),
        ("eval", "lower --episodes"),
        ("watch --device cuda", "use --device cpu"),
    ] {
        let (has_succeeded, _, said) = run(&sandbox, command, &[("STAND_IN_MEMORY", "100000")]);
        let is_explained = said.contains(&format!("the GPU ran out of memory; {remedy}"));
        assert!(!has_succeeded && is_explained && !said.contains("panicked"), "{command}: {said}");
    }
}

#[test]
fn a_sweep_shows_each_job_one_of_its_gpus_and_no_launcher() {
    let sandbox = with_driver("580.65.06", "9.0");
    // A run on a GPU asks the driver for its name.
    sandbox.write_program("bin/nvidia-smi", "echo \"$CUDA_VISIBLE_DEVICES\"");
    let common = json!({"arch": "nips", "environments": 4, "steps": 20, "frame_limit": 40});
    let sweep = json!({"games": ["Pong"], "seeds": [1, 2], "episodes": 1, "common": common});
    sandbox.write("grid.json", sweep.to_string());
    let variables = [("STAND_IN_GPUS", "2"), ("CUDA_VISIBLE_DEVICES", "5,3"), ("PMI_SIZE", "4")];
    let (has_succeeded, _, said) = run(&sandbox, "sweep grid.json -j 2", &variables);
    assert!(has_succeeded, "{said}");
    let mut shown = [1, 2].map(|seed| {
        sandbox.config(&format!("grid-Pong-seed{seed}"))["hardware"]["gpus"].to_string()
    });
    shown.sort();
    assert_eq!(shown, [r#"["3"]"#, r#"["5"]"#]);
}
