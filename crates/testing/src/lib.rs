//! What the tests of several crates share. The main tool is [`fuzz::damage`], which feeds a check
//! with damaged copies of valid input.

#![warn(clippy::undocumented_unsafe_blocks)]

pub mod fuzz;

use std::io::{Seek, Write};
use std::path::PathBuf;

use rand::SeedableRng;
pub use rand_pcg::Pcg64;
use tempfile::NamedTempFile;

/// A file in the top-level `tests/fixtures`, which holds those that the trainer's tests also need.
pub fn shared_fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../tests/fixtures", name].iter().collect()
}

/// Replaces a file's contents, which is far quicker than making a new file.
pub fn overwrite(file: &mut NamedTempFile, bytes: &[u8]) {
    file.rewind().unwrap();
    file.write_all(bytes).unwrap();
    file.as_file().set_len(bytes.len() as u64).unwrap();
}

pub fn random_stream(seed: u64) -> Pcg64 {
    Pcg64::seed_from_u64(seed)
}

/// Gives the same numbers as `noise` in tests/fixtures/make_updates.py.
pub fn noise(key: u32, count: usize) -> impl Iterator<Item = u32> {
    (0..count as u32).map(move |index| {
        let x = index.wrapping_add(key.wrapping_mul(0x9E37_79B9));
        let x = (x ^ x >> 16).wrapping_mul(0x7FEB_352D);
        let x = (x ^ x >> 15).wrapping_mul(0x846C_A68B);
        x ^ x >> 16
    })
}
