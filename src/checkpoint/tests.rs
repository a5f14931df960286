use std::collections::HashMap;
use std::io::{Cursor, Read, Write};

use serde_json::json;
use tch::{Kind, Tensor};
use zip::write::FileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::*;
use crate::fuzz;
use crate::testing::{self, noise};

fn weights() -> Tensor {
    Tensor::from_slice(&noise(1, 60).map(|x| x as f32).collect::<Vec<_>>()).view([20, 3])
}

fn saved() -> Vec<u8> {
    let config = testing::config(json!({"env": "Qbert", "seed": 9, "rom_dir": "private"}));
    let mut progress = Progress { updates: 3, steps: 480, ..Progress::default() };
    progress.add_game(game(25.0));
    // Two views of one buffer, as a model's tensors are.
    let tensors = ["model.a".into(), "model.b".into()].into_iter().zip(weights().split(10, 0));
    Checkpoint { config, progress: Some(progress), tensors: tensors.collect() }
        .into_bytes()
        .unwrap()
}

fn load(bytes: &[u8]) -> Result<Checkpoint> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    Checkpoint::load(file.path())
}

fn entries(zip: &[u8]) -> Vec<(String, Vec<u8>)> {
    let mut zip = ZipArchive::new(Cursor::new(zip)).unwrap();
    let entry = |index| {
        let (mut entry, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (entry.name().to_owned(), bytes)
    };
    (0..8).map(entry).collect()
}

/// A sealed zip of `entries`, in which `data/index` is `bytes`.
fn rebuilt(
    entries: &[(String, Vec<u8>)],
    index: usize,
    bytes: &[u8],
    by: CompressionMethod,
) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, old) in entries {
        zip.start_file(name, FileOptions::default().compression_method(by)).unwrap();
        zip.write_all(if name.ends_with(&format!("/data/{index}")) { bytes } else { old }).unwrap();
    }
    let mut zip = zip.finish().unwrap().into_inner();
    seal::add(&mut zip);
    zip
}

#[test]
fn a_checkpoint_reads_back_here_and_in_libtorchs_own_loader() {
    let Checkpoint { config, progress, tensors } = load(&saved()).unwrap();
    let halves =
        ["model.a", "model.b"].map(|name| tensors.shaped(name, Kind::Float, &[10, 3]).unwrap());
    assert_eq!(Tensor::cat(&halves, 0), weights());
    assert_eq!((config.experiment.seed, &config.machine.rom_dir), (9, &None));
    assert_eq!(progress.map(|so_far| (so_far.steps, so_far.score_mean())), Some((480, Some(25.0))));

    let by_libtorch = Tensor::load_multi_from_stream(Cursor::new(saved())).unwrap();
    let by_libtorch: HashMap<_, _> = by_libtorch.into_iter().collect();
    assert_eq!(by_libtorch["model.b"], weights().narrow(0, 10, 10));
    assert_eq!(by_libtorch["format_version"], Tensor::from_slice(&[2i64]));
}

#[test]
fn a_change_to_any_byte_is_refused() {
    let whole = saved();
    for at in 0..whole.len() {
        let mut altered = whole.clone();
        altered[at] ^= 1 << (at % 8);
        assert!(load(&altered).is_err(), "byte {at}");
    }
}

#[test]
fn fuzzed_checkpoints_are_refused_and_under_a_right_checksum_do_no_harm() {
    let whole = saved();
    let entries = entries(&whole);
    let parts = entries[..4].iter().map(|(_, bytes)| bytes);
    let samples: Vec<_> = parts.chain([&whole; 2]).collect();
    fuzz::damage(&samples, 500, |bytes| {
        assert!(load(bytes).is_err());
        Checkpoint::parse(bytes).ok();
        for index in 0..4 {
            Checkpoint::parse(&rebuilt(&entries, index, bytes, CompressionMethod::Stored)).ok();
        }
    });
}

#[test]
fn each_kind_of_bad_file_is_refused_with_its_cause() {
    let (whole, mut foreign) = (saved(), Vec::new());
    Tensor::save_multi_to_stream(&[("weights", weights())], &mut foreign).unwrap();
    let with = |index, bytes: &[u8], by| rebuilt(&entries(&whole), index, bytes, by);
    let huge = br#"[{"name": "x", "dtype": "f32", "shape": [4000000000, 4000000000]}]"#;
    for (bytes, cause) in [
        (foreign, "paac did not write it"),
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        (with(0, &3i64.to_le_bytes(), CompressionMethod::Stored), "format version 3"),
        (with(1, huge, CompressionMethod::Stored), "its x has the wrong size"),
        (with(4, &[0; 1 << 20], CompressionMethod::Deflated), "compressed"),
        (with(4, &[0xFF; 120], CompressionMethod::Stored), "not finite"),
    ] {
        let error = load(&bytes).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}, not {cause}");
        assert_eq!(error.is::<Newer>(), cause.contains("version"));
    }
}

#[test]
fn the_mean_score_is_of_the_last_100_games() {
    let mut progress = Progress::default();
    assert_eq!(progress.score_mean(), None);
    (1..=150).for_each(|score| progress.add_game(game(score.into())));
    assert_eq!((progress.games, progress.score_mean()), (150, Some(100.5)));
}

#[test]
fn a_target_is_reached_only_by_a_full_count_of_games() {
    let mut progress = Progress::default();
    (0..99).for_each(|_| progress.add_game(game(3.0)));
    assert!(!progress.has_reached(Some(1.0)));
    progress.add_game(game(3.0));
    assert_eq!(
        [Some(3.0), Some(3.1), None].map(|target| progress.has_reached(target)),
        [true, false, false]
    );
}

fn game(score: f64) -> crate::env::FinishedGame {
    crate::env::FinishedGame { score, ..Default::default() }
}
