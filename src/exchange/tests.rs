//! Importing the model that tests/fixtures/make_sb3.py saved, and altered copies of it.

use std::io::{Cursor, Write};

use paac_testing::fuzz;
use serde::Deserialize;
use serde_json::{Value, json};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::FileOptions};

use super::{Sb3Model, pickle, state_dict};
use crate::eval::{EpisodeRunner, Options};
use crate::testing;

const MODEL: &[u8] = include_bytes!("../../tests/fixtures/sb3.zip");

fn entry(zip: &[u8], name: &str) -> Vec<u8> {
    state_dict::entry(&mut ZipArchive::new(Cursor::new(zip)).unwrap(), name, u64::MAX >> 1).unwrap()
}

/// `zip` with the entry of this name changed.
fn with_entry(zip: &[u8], name: &str, change: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    let (mut old, mut new) =
        (ZipArchive::new(Cursor::new(zip)).unwrap(), ZipWriter::new(Cursor::new(Vec::new())));
    for index in 0..old.len() {
        let file = old.by_index(index).unwrap();
        if file.name() != name {
            new.raw_copy_file(file).unwrap();
        }
    }
    new.start_file(name, FileOptions::default().compression_method(CompressionMethod::Stored))
        .unwrap();
    new.write_all(&change(entry(zip, name))).unwrap();
    new.finish().unwrap().into_inner()
}

fn with_weights_entry(name: &str, change: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    with_entry(MODEL, "policy.pth", |weights| {
        with_entry(&weights, &format!("archive/{name}"), change)
    })
}

fn replace(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).rposition(|window| window == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

fn refusal(zip: &[u8]) -> String {
    Sb3Model::read(Cursor::new(zip)).err().unwrap().to_string()
}

#[test]
fn an_imported_agent_has_the_observations_and_policy_that_it_has_in_stable_baselines3() {
    #[derive(Deserialize)]
    struct Step {
        frame_sums: Vec<i64>,
        probabilities: Vec<f32>,
        action: usize,
    }
    let traces: Value =
        serde_json::from_str(include_str!("../../tests/fixtures/sb3.json")).unwrap();
    for (env, trace) in traces.as_object().unwrap() {
        let game =
            json!({"env": env, "sticky_probability": 0, "max_starting_point": 0, "device": "cpu"});
        let config = Sb3Model::config(crate::config::to_map(&game)).unwrap();
        let (machine, arch) = (config.machine.clone(), config.experiment.arch());
        let checkpoint = Sb3Model::read(Cursor::new(MODEL)).unwrap().into_checkpoint(config);
        let options = Options::default();
        let mut runner = EpisodeRunner::new(
            &checkpoint,
            &machine,
            machine.compute(arch, crate::config::Workload::Batches, 0).unwrap(),
            &options,
        )
        .unwrap();
        let mut episode = runner.start(0).unwrap();
        for (number, step) in Vec::<Step>::deserialize(trace).unwrap().iter().enumerate() {
            let decision = runner.decide(&mut episode).unwrap();
            let observation = episode.observation();
            let frames = observation.chunks(84 * 84);
            let sums: Vec<i64> =
                frames.map(|frame| frame.iter().map(|&pixel| i64::from(pixel)).sum()).collect();
            // OpenCV rounds a few exact halves the other way.
            let is_alike =
                sums.iter().zip(&step.frame_sums).all(|(ours, theirs)| (ours - theirs).abs() <= 4);
            assert!(is_alike, "step {number} of {env}: {sums:?}");
            for (ours, theirs) in
                decision.prospect.probabilities().unwrap().iter().zip(&step.probabilities)
            {
                assert!((ours - theirs).abs() < 1e-4, "step {number}: {ours}, not {theirs}");
            }
            episode.act(step.action.into()).unwrap();
        }
    }
}

/// The model's entries under each of `folders`, beside a file that macOS adds.
fn zipped_in(folders: &[&str]) -> Vec<u8> {
    let mut old = ZipArchive::new(Cursor::new(MODEL)).unwrap();
    let mut new = ZipWriter::new(Cursor::new(Vec::new()));
    new.start_file("__MACOSX/model/._policy.pth", FileOptions::default()).unwrap();
    for folder in folders {
        for name in ["data", "policy.pth"] {
            new.raw_copy_file_rename(old.by_name(name).unwrap(), format!("{folder}{name}"))
                .unwrap();
        }
    }
    new.finish().unwrap().into_inner()
}

#[test]
fn a_model_is_found_in_a_folder_of_its_zip_unless_there_are_several() {
    let weights = |zip: &[u8]| {
        let model = Sb3Model::read(Cursor::new(zip)).unwrap();
        model.into_checkpoint(testing::config(json!({}))).arrays.0
    };
    for folders in [&["model/"][..], &["logs/best model/"], &["model\\"], &["", "older/"]] {
        assert!(weights(&zipped_in(folders)) == weights(MODEL), "{folders:?}");
    }
    assert!(refusal(&zipped_in(&["a/", "b/"])).contains("2 models"));
    assert!(refusal(&zipped_in(&[])).contains("no \"policy.pth\""));

    let mut outer = ZipWriter::new(Cursor::new(Vec::new()));
    outer.start_file("logs/model.zip", FileOptions::default()).unwrap();
    outer.write_all(MODEL).unwrap();
    assert!(refusal(outer.finish().unwrap().get_ref()).contains("another zip, \"logs/model.zip\""));
}

#[test]
fn a_model_whose_weights_would_mean_something_else_is_refused() {
    for (object, key, value, saying) in [
        ("policy_kwargs", "normalize_images", json!(false), "\"normalize_images\" = false"),
        ("policy_kwargs", "share_features_extractor", json!(false), "share_features_extractor"),
        ("policy_kwargs", "features_extractor_class", json!("<class '__main__.Mine'>"), "Mine"),
        ("policy_kwargs", "a_later_option", json!(1), "a_later_option"),
        ("policy_class", "__module__", json!("stable_baselines3.dqn.policies"), "dqn"),
        ("observation_space", "dtype", json!("float32"), "float32"),
        ("observation_space", "_shape", json!([12, 84, 84]), "[12,84,84]"),
        ("action_space", "start", json!("1"), "its actions"),
        ("action_space", "n", json!("6"), "action_net.weight"),
    ] {
        let error = refusal(&with_entry(MODEL, "data", |data| {
            let mut data: Value = serde_json::from_slice(&data).unwrap();
            data[object][key] = value;
            data.to_string().into()
        }));
        assert!(error.contains(saying), "{error}");
    }
}

#[test]
fn weights_that_are_not_the_plain_network_are_refused() {
    let pickled = |old: &[u8], new: &[u8]| {
        refusal(&with_weights_entry("data.pkl", |pickle| replace(&pickle, old, new)))
    };
    assert!(
        pickled(b"torch._utils\n_rebuild_tensor_v2", b"builtins\nprint")
            .contains("\"builtins.print\"")
    );
    assert!(pickled(b"FloatStorage", b"HalfStorage").contains("only plain f32"));
    assert!(
        pickled(b"vf_features_extractor.cnn.0.bias", b"mlp_extractor.policy_net.00.bias")
            .contains("a further layer")
    );
    let first_layer =
        |change: fn(Vec<u8>) -> Vec<u8>| refusal(&with_weights_entry("data/0", change));
    assert!(first_layer(|bytes| bytes[4..].into()).contains("is damaged"));
    assert!(first_layer(|bytes| vec![0xFF; bytes.len()]).contains("not finite"));
}

#[test]
fn fuzzed_pickles_give_a_table_or_an_error() {
    let pickle = entry(&entry(MODEL, "policy.pth"), "archive/data.pkl");
    // Twelve tensors, and the torso's eight twice more.
    assert_eq!(pickle::read_state_dict(&pickle).unwrap().len(), 28);
    fuzz::damage(&[pickle], 3000, |bytes| {
        for (_, place) in pickle::read_state_dict(bytes).unwrap_or_default() {
            // A negative number that was cast would have its top bit set.
            assert!(place.shape.iter().chain(&place.strides).all(|it| it.leading_zeros() > 0));
        }
    });
}

#[test]
fn fuzzed_models_give_the_whole_network_or_an_error() {
    let check = |zip: &[u8]| {
        let Ok(model) = Sb3Model::read(Cursor::new(zip)) else { return };
        let arrays = model.into_checkpoint(testing::config(json!({}))).arrays;
        assert!(arrays.0.len() == 12 && arrays.floats("model.value.weight", &[1, 512]).is_ok());
    };
    fuzz::damage(&[MODEL], 60, check);
    fuzz::damage(&[entry(MODEL, "data")], 60, |data| {
        check(&with_entry(MODEL, "data", |_| data.into()))
    });
    let pickle = entry(&entry(MODEL, "policy.pth"), "archive/data.pkl");
    fuzz::damage(&[pickle], 20, |pickle| check(&with_weights_entry("data.pkl", |_| pickle.into())));
}
