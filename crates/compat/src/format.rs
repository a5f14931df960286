//! The bytes of a saved state: a tag, the state as postcard, and a CRC-32 of both.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

pub const DAMAGED: &str = "the state is damaged; restore another copy of it";

/// One kind of state. Users store these, so a new layout needs a new tag, and the old ones must
/// stay readable.
pub struct Format {
    /// What such a state is, for messages.
    pub name: &'static str,
    pub tag: &'static [u8; 4],
    /// The tag of the same layout without a checksum. It differs from `tag` in every byte, so that
    /// a flipped bit cannot turn the check off.
    pub unchecked_tag: &'static [u8; 4],
}

impl Format {
    pub fn write(&self, state: &impl Serialize) -> Vec<u8> {
        with_checksum(postcard::to_extend(state, self.tag.to_vec()).expect("plain data"))
    }

    pub fn read<'a, T: Deserialize<'a>>(&self, saved: &'a [u8]) -> Result<T> {
        let mut tagged = saved;
        if !saved.starts_with(self.unchecked_tag) {
            ensure!(saved.starts_with(self.tag), "this is not {}, or it is damaged", self.name);
            let (checked, checksum) = saved.split_last_chunk().context(DAMAGED)?;
            ensure!(crc32fast::hash(checked).to_le_bytes() == *checksum, DAMAGED);
            tagged = checked;
        }
        match tagged.get(self.tag.len()..).map(postcard::take_from_bytes) {
            Some(Ok((state, []))) => Ok(state),
            _ => bail!(DAMAGED),
        }
    }
}

pub fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    let checksum = crc32fast::hash(&bytes);
    bytes.extend(checksum.to_le_bytes());
    bytes
}
