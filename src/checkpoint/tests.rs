use std::io::{Cursor, Read, Write};

use paac_nn::Array;
use paac_testing::{fuzz, noise};
use serde_json::json;
use zip::write::FileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::*;
use crate::testing;

fn weights() -> Arrays {
    let matrix = |key| Array::from_floats(&[10, 3], noise(key, 30).map(|x| x as f32).collect());
    Arrays(vec![("model.a".into(), matrix(1)), ("model.b".into(), matrix(2))])
}

fn saved() -> Vec<u8> {
    let config = testing::config(json!({"env": "Qbert", "seed": 9, "rom_dir": "private"}));
    let mut progress = Progress { updates: 3, steps: 480, ..Progress::default() };
    progress.add_episode(episode(25.0));
    Checkpoint { config, progress: Some(progress), arrays: weights() }.into_bytes().unwrap()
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

/// A zip of `entries` with a valid checksum, in which `data/index` is `bytes`.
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
    checksum::add(&mut zip);
    zip
}

#[test]
fn a_checkpoint_reads_back_without_its_paths() {
    let Checkpoint { config, progress, arrays } = load(&saved()).unwrap();
    assert_eq!(arrays, weights());
    assert_eq!((config.experiment.seed, &config.machine.rom_dir), (9, &None));
    assert_eq!(progress.map(|so_far| (so_far.steps, score_mean(&so_far))), Some((480, Some(25.0))));
}

/// A test in crates/nn/src/torch opens the same file with libtorch's own loader.
#[test]
fn the_writer_gives_the_bytes_that_libtorch_is_known_to_load() {
    let mut arrays = Arrays::default();
    let halves = (0..24).map(|number| number as f32 / 2.0).collect();
    arrays.add("model.conv1.weight", Array::from_floats(&[2, 3, 4], halves));
    arrays.add_bytes("config", b"{}".into());
    arrays.add_bytes("replay.tail", Vec::new());
    let mut bytes = archive::write(&arrays, 2).unwrap();
    checksum::add(&mut bytes);
    assert!(bytes == fs::read(testing::fixture("archive.ot")).unwrap());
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
    let whole = saved();
    let foreign =
        torchscript::Parameter { name: "x", storage: "ByteStorage", shape: &[8], bytes: &[1; 8] };
    let foreign = torchscript::write(&[foreign]).unwrap();
    let with = |index, bytes: &[u8], by| rebuilt(&entries(&whole), index, bytes, by);
    let huge = br#"[{"name": "x", "dtype": "f32", "shape": [4000000000, 4000000000]}]"#;
    for (bytes, cause) in [
        (foreign, "paac did not write it"),
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        (with(0, &4i64.to_le_bytes(), CompressionMethod::Stored), "format version 4"),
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
fn the_mean_score_is_of_the_last_100_episodes() {
    let mut progress = Progress::default();
    assert_eq!(score_mean(&progress), None);
    (1..=150).for_each(|score| progress.add_episode(episode(score.into())));
    assert_eq!((progress.games, score_mean(&progress)), (150, Some(100.5)));
}

#[test]
fn a_target_is_reached_only_by_a_full_count_of_episodes() {
    let mut progress = Progress::default();
    (0..99).for_each(|_| progress.add_episode(episode(3.0)));
    assert!(!progress.has_reached(pong(), Some(1.0)));
    progress.add_episode(episode(3.0));
    assert_eq!(
        [Some(3.0), Some(3.1), None].map(|target| progress.has_reached(pong(), target)),
        [true, false, false]
    );
}

fn pong() -> paac_env::EnvId {
    "Pong".parse().unwrap()
}

fn score_mean(progress: &Progress) -> Option<f64> {
    progress.score(pong()).map(|score| score.mean)
}

fn episode(score: f64) -> paac_env::Episode {
    paac_env::Episode { score, ..Default::default() }
}
