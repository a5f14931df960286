//! libtorch's own loader on a checkpoint that was written without it.

use std::collections::HashMap;

use tch::{Device, Kind, Tensor};

/// A test in the trainer's src/checkpoint checks that its writer gives exactly this file.
#[test]
fn libtorch_loads_the_archive_that_the_trainer_writes() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/archive.ot");
    let tensors: HashMap<_, _> = Tensor::load_multi(path).unwrap().into_iter().collect();
    let halves = Tensor::arange(24, (Kind::Float, Device::Cpu)).view([2, 3, 4]) / 2.0;
    assert_eq!(tensors["model.conv1.weight"], halves);
    assert_eq!(tensors["format_version"], Tensor::from_slice(&[2i64]));
    assert_eq!(tensors["config"], Tensor::from_slice(b"{}"));
    assert_eq!((tensors["replay.tail"].size(), tensors.len()), (vec![0], 5));
}
