//! Recorded datasets. `scripts/check dataset` loads them in Minari and replays them in ale-py.

use std::fs::File;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_ipc::reader::FileReader;
use serde_json::Value;

use crate::sandbox::{Sandbox, TASK, streams};

#[test]
fn a_dataset_holds_the_evaluations_episodes_with_their_final_observations() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TASK} -n 64"));
    // More episodes than are played at once.
    let scores = sandbox.json("eval --episodes 66 --record data/pole-v0")["scores"].take();
    assert_eq!(scores, sandbox.json("eval --episodes 66")["scores"]);
    let metadata: Value =
        serde_json::from_str(&sandbox.read("data/pole-v0/data/metadata.json")).unwrap();
    assert_eq!(
        (&metadata["total_episodes"], &metadata["dataset_id"]),
        (&66.into(), &"pole-v0".into())
    );

    for episode in [0, 65] {
        let file =
            File::open(sandbox.path(&format!("data/pole-v0/data/{episode}/part-0000000.arrow")));
        let rows = FileReader::try_new(file.unwrap(), None).unwrap().next().unwrap().unwrap();
        let steps = rows.num_rows() - 1;
        let own = sandbox.read(&format!("data/pole-v0/data/{episode}/metadata.json"));
        assert!(own.contains(&format!(r#""total_steps":{steps},"stalled":false"#)), "{own}");
        let rewards = rows["rewards"].as_primitive::<Float64Type>().values();
        assert_eq!(rewards.iter().sum::<f64>(), scores[episode].as_f64().unwrap());
        let ends = rows["terminations"].as_boolean().values().set_indices();
        assert_eq!(Vec::from_iter(ends), [steps - 1]);
        // The episode ends when the pole passes 12 degrees.
        let numbers =
            rows["observations"].as_fixed_size_list().values().as_primitive::<Float32Type>();
        let has_fallen = |row: &usize| numbers.value(4 * row + 2).abs() > 12f32.to_radians();
        assert_eq!(Vec::from_iter((0..=steps).filter(has_fallen)), [steps]);
    }
    sandbox.assert_refuses("eval --record data/pole-v0", "raise the version in its name");
    sandbox.assert_refuses("eval --record pole", "or a dataset such as expert-v0");
    sandbox.assert_refuses("eval --record paac.ot/pole-v0", "cannot write paac.ot/pole-v0");
}

#[test]
fn in_minaris_folder_a_dataset_has_its_path_for_an_id_and_no_name_that_minari_fails_on() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TASK} -n 64"));
    sandbox.write("minari/ours/namespace_metadata.json", r#"{"description": "kept"}"#);
    std::os::unix::fs::symlink("minari", sandbox.path("link")).unwrap();
    let record = |path: &str| {
        let mut command = sandbox.command(&format!("eval --episodes 1 --record '{path}'"));
        streams(command.env("MINARI_DATASETS_PATH", sandbox.path("minari")).output().unwrap()).1
    };
    for (path, id) in [
        ("minari/ours/a/pôle-v0", "ours/a/pôle-v0"),
        ("link/ours/pole-v1", "ours/pole-v1"),
        ("minari/ours/../pole-v2", "pole-v2"),
        ("minari/../a.b/pole-v3", "pole-v3"),
    ] {
        record(path);
        let metadata = sandbox.read(&format!("{path}/data/metadata.json"));
        assert_eq!(serde_json::from_str::<Value>(&metadata).unwrap()["dataset_id"], id);
    }
    assert_eq!(sandbox.read("minari/ours/a/namespace_metadata.json"), "{}");
    assert!(sandbox.read("minari/ours/namespace_metadata.json").contains("kept"));

    let before = sandbox.snapshot();
    for (path, remedy) in [
        ("minari/a/pole-v0", "two or more letters"),
        ("minari/my runs/pole-v0", "two or more letters"),
        ("minari/ours/1.5/pole-v0", "two or more letters"),
        ("minari/data/pole-v0", "none of them data"),
        ("link/ours/data/pole-v0", "none of them data"),
        ("minari/pole-v2/pole-v0", "record it beside that one"),
        ("minari/pole-v+1", "such as expert-v0"),
        ("minari/pole-v01", "such as expert-v0"),
        ("minari/खंभा-v0", "such as expert-v0"),
    ] {
        let error = record(path);
        assert!(error.starts_with("error: ") && error.contains(remedy), "{path}: {error}");
    }
    assert!(before == sandbox.snapshot());
}
