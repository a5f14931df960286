//! What the unit tests share.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::Value;
use tch::Device;
use tempfile::NamedTempFile;

use crate::config::Config;
use crate::env::{Batch, Environment};
use crate::random::{Purpose, stream};
use crate::workers::Workers;

pub fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures", name].iter().collect()
}

/// Far quicker than a new file.
pub fn overwrite(file: &mut NamedTempFile, bytes: &[u8]) {
    file.rewind().unwrap();
    file.write_all(bytes).unwrap();
    file.as_file().set_len(bytes.len() as u64).unwrap();
}

pub fn config(settings: Value) -> Config {
    Config::from_layer(settings.as_object().unwrap()).unwrap()
}

pub fn workers(count: usize) -> Rc<Workers> {
    Rc::new(Workers::new(count).unwrap())
}

pub fn batch<E: Environment + 'static>(
    environments: impl IntoIterator<Item = E>,
    history: usize,
) -> Batch {
    let seat = |(index, environment): (usize, E)| {
        (Box::new(environment) as Box<dyn Environment>, stream(1, Purpose::Evaluation, index))
    };
    Batch::new(
        environments.into_iter().enumerate().map(seat).collect(),
        history,
        Device::Cpu,
        workers(1),
    )
}

/// The same numbers as `noise` in tests/fixtures/make_updates.py.
pub fn noise(key: u32, count: usize) -> impl Iterator<Item = u32> {
    (0..count as u32).map(move |index| {
        let x = index.wrapping_add(key.wrapping_mul(0x9E37_79B9));
        let x = (x ^ x >> 16).wrapping_mul(0x7FEB_352D);
        let x = (x ^ x >> 15).wrapping_mul(0x846C_A68B);
        x ^ x >> 16
    })
}
