use std::fs;

use serde_json::json;

use super::*;
use crate::testing::{self, noise};

fn weights() -> Tensor {
    Tensor::from_slice(&noise(1, 600).map(|x| x as f32).collect::<Vec<_>>()).view([20, 30])
}

fn saved(path: &Path) -> Vec<u8> {
    let config = testing::config(json!({"env": "Qbert", "seed": 9, "rom_dir": "private"}));
    let mut progress = Progress { updates: 3, steps: 480, ..Progress::default() };
    progress.add_game(25.0);
    // Two views of one buffer, as a model's tensors are.
    let rows = weights().split(10, 0).into_iter();
    save(
        path,
        &config,
        &progress,
        ["model.a".into(), "model.b".into()].into_iter().zip(rows).collect(),
    )
    .unwrap();
    fs::read(path).unwrap()
}

fn assert_whole(checkpoint: &Checkpoint) {
    assert_eq!(
        Tensor::cat(&[&checkpoint.tensors["model.a"], &checkpoint.tensors["model.b"]], 0),
        weights()
    );
    assert_eq!((checkpoint.config.experiment.seed, &checkpoint.config.machine.rom_dir), (9, &None));
    assert_eq!((checkpoint.progress.steps, checkpoint.progress.score_mean()), (480, Some(25.0)));
}

#[test]
fn a_checkpoint_reads_back_here_and_in_libtorchs_own_loader() {
    let file = tempfile::NamedTempFile::new().unwrap();
    saved(file.path());
    assert_whole(&load(file.path()).unwrap());
    let by_libtorch: HashMap<_, _> = Tensor::load_multi(file.path()).unwrap().into_iter().collect();
    assert_eq!(by_libtorch["model.b"], weights().narrow(0, 10, 10));
    assert_eq!(by_libtorch["format_version"], Tensor::from_slice(&[1i64]));
}

#[test]
fn a_cut_or_altered_file_is_refused_or_reads_unchanged() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let bytes = saved(file.path());
    let mut refused = 0;
    for at in noise(2, 300).map(|x| x as usize % bytes.len()) {
        fs::write(file.path(), &bytes[..at]).unwrap();
        assert!(load(file.path()).is_err());

        let mut altered = bytes.clone();
        altered[at] ^= 1 << (at % 8);
        fs::write(file.path(), altered).unwrap();
        match load(file.path()) {
            Ok(checkpoint) => assert_whole(&checkpoint),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 100, "{refused}");
}

#[test]
fn foreign_and_newer_files_are_told_apart() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error_for = |first: Tensor| {
        Tensor::save_multi_to_stream(
            &[("first", first), ("second", weights())],
            File::create(&file).unwrap(),
        )
        .unwrap();
        load(file.path()).err().unwrap()
    };
    assert_eq!(error_for(weights()).to_string(), "paac did not write it");
    assert!(error_for(Tensor::from_slice(&[2i64])).is::<Newer>());
}

#[test]
fn the_mean_score_is_of_the_last_100_games() {
    let mut progress = Progress::default();
    assert_eq!(progress.score_mean(), None);
    (1..=150).for_each(|score| progress.add_game(score.into()));
    assert_eq!((progress.games, progress.score_mean()), (150, Some(100.5)));
}
