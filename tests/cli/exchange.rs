//! `scripts/check export` tries the exported files with onnxruntime and Gymnasium.

use serde_json::{Value, json};

use crate::arrays::read_safetensors;
use crate::sandbox::Sandbox;

fn with_sb3_model() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("model.zip", include_bytes!("../fixtures/sb3.zip"));
    sandbox
}

fn metadata(sandbox: &Sandbox, name: &str, key: &str) -> Value {
    let bytes = std::fs::read(sandbox.path(name)).unwrap();
    let (_, header) = safetensors::SafeTensors::read_metadata(&bytes).unwrap();
    serde_json::from_str(&header.metadata().as_ref().unwrap()[key]).unwrap()
}

#[test]
fn safetensors_hold_the_checkpoints_weights_and_how_to_play_with_them() {
    let game = "--env SpaceInvadersDeterministic-v0 --frame-limit 900";
    let sandbox = Sandbox::trained(&format!("{game} -n 20 --config a2c"));
    sandbox.run("export -o a.safetensors");
    let (stored, exported) =
        (sandbox.arrays("paac.ot", "model"), read_safetensors(&sandbox.path("a.safetensors")));
    assert_eq!((exported.len(), stored.len()), (10, 10));
    assert!(exported.iter().all(|(name, tensor)| stored[&format!("model.{name}")] == *tensor));

    let read = |key| metadata(&sandbox, "a.safetensors", key);
    assert_eq!(
        read("gym_make"),
        json!({
            "id": "ALE/SpaceInvaders-v5", "obs_type": "grayscale", "frameskip": 1, "repeat_action_probability": 0.25,
            "full_action_space": false, "max_num_frames_per_episode": 900,
        })
    );
    assert_eq!(read("preprocessing")["frame_skip"], json!([3, 3]));
    assert_eq!(
        read("action_names"),
        json!(["NOOP", "FIRE", "RIGHT", "LEFT", "RIGHTFIRE", "LEFTFIRE"])
    );
}

#[test]
fn export_never_writes_over_its_checkpoint() {
    let sandbox = Sandbox::trained("-n 20 -f odd.onnx");
    sandbox.assert_refuses("export -f odd.onnx -o ./odd.onnx", "is the checkpoint");
    sandbox.assert_refuses("export -f odd.onnx -o paac.pt", "ends in .onnx or .safetensors or .ot");
    sandbox.assert_refuses("export -o a.onnx", "cannot read paac.ot");
}

#[test]
fn an_imported_model_plays_under_its_own_preprocessing() {
    let sandbox = with_sb3_model();
    assert_eq!(sandbox.run("import model.zip --env ALE/Breakout-v5 --frame-skip 16").1, "");
    let info = sandbox.json("info");
    assert_eq!(
        json!([info["protocol"]["frame_skip"], info["config"]["preprocessing"], info["progress"]]),
        json!([16, "sb3", null])
    );
    assert_eq!(
        sandbox.json("eval --episodes 2 --use-max")["games_cut_short"],
        0,
        "it is made to serve"
    );
    sandbox.run("export -o a.safetensors");
    assert_eq!(metadata(&sandbox, "a.safetensors", "gym_make")["obs_type"], "rgb");
}

#[test]
fn an_imported_step_is_four_of_the_ids_own_unless_its_frames_are_given() {
    let sandbox = with_sb3_model();
    for (file, (flags, frame_skip)) in (0..).zip([
        ("BreakoutNoFrameskip-v4", json!(4)),
        ("Breakout-v4", json!("8 to 16")),
        ("ale_py:ALE/Breakout-v5", json!(16)),
        ("ALE/Breakout-v5 --frame-skip 4", json!(4)),
    ]) {
        let (_, notes) = sandbox.run(&format!("import model.zip -f {file}.ot --env {flags}"));
        let info = sandbox.json(&format!("info {file}.ot"));
        assert_eq!((&info["protocol"]["frame_skip"], notes.as_str()), (&frame_skip, ""), "{flags}");
    }
}

#[test]
fn a_models_name_may_leave_out_its_zip() {
    let sandbox = Sandbox::new();
    sandbox.write("ppo_0.1.zip", include_bytes!("../fixtures/sb3.zip"));
    sandbox.run("import ppo_0.1 --env Breakout -f a.ot");
    // Repositories of models hold the unpacked folder beside the zip.
    std::fs::create_dir(sandbox.path("ppo_0.1")).unwrap();
    sandbox.run("import ppo_0.1 --env Breakout -f b.ot");
    std::fs::remove_file(sandbox.path("ppo_0.1.zip")).unwrap();
    sandbox.assert_refuses("import ppo_0.1 --env Breakout", "it is a folder");
}

#[test]
fn an_import_that_would_be_wrong_or_lose_a_file_is_refused() {
    let sandbox = with_sb3_model();
    sandbox.write("mine.ot", "a week of training");
    let digest = "0".repeat(64);
    sandbox.write(
        "cloned.zip",
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 27000000\n"),
    );
    for (flags, saying) in [
        ("model.zip --env Breakout -f mine.ot", "mine.ot is taken"),
        ("model.zip --env Pong", "has 4 actions, and PongNoFrameskip-v4 has 6"),
        ("model.zip --env Breakout --full-action-space", "has 18"),
        ("model.zip --env Breakout-ram", "needs a screen"),
        ("mine.ot --env Breakout", "not a whole zip file"),
        ("cloned.zip --env Breakout", "Git LFS pointer, not the model; run `git lfs pull`"),
        ("lost.zip --env Breakout", "cannot import lost.zip"),
    ] {
        sandbox.assert_refuses(&format!("import {flags}"), saying);
    }
}

#[test]
fn training_never_overwrites_a_file_that_holds_only_an_agent() {
    let sandbox = Sandbox::new();
    sandbox.write("model.zip", include_bytes!("../fixtures/sb3.zip"));
    sandbox.run("import model.zip --env Breakout");
    for flags in ["", "--resume", "--env Breakout"] {
        sandbox.assert_refuses(&format!("train -n 20 {flags}"), "holds only an agent");
    }
}
