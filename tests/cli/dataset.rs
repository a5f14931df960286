//! Recorded datasets. scripts/dataset_check.py loads them in Minari and replays them in ale-py.

use std::fs::File;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_ipc::reader::FileReader;
use serde_json::Value;

use crate::sandbox::{Sandbox, TASK};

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
