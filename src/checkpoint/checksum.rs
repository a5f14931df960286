//! The checksum that ends a checkpoint and covers all of it. It is the zip's comment, which other
//! readers pass over.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use anyhow::{Result, bail, ensure};

pub const FOREIGN: &str = "paac did not write it";

const LABEL: &str = "paac crc32 ";
const DIGITS: usize = 8;
const LENGTH: usize = LABEL.len() + DIGITS;
/// The signatures that begin a zip and its last record.
const ZIP_START: &[u8] = b"PK\x03\x04";
const ZIP_END: &[u8] = b"PK\x05\x06";
const END_RECORD: usize = 22;

/// Appends the checksum. `zip` has no comment yet, so its last two bytes are the comment's length.
pub fn add(zip: &mut Vec<u8>) {
    zip.truncate(zip.len() - 2);
    zip.extend((LENGTH as u16).to_le_bytes());
    zip.extend(LABEL.as_bytes());
    zip.extend(digits(zip).as_bytes());
}

/// A whole zip that paac did not write, such as a Stable-Baselines3 model.
#[derive(Debug)]
pub struct ForeignZip;

impl std::fmt::Display for ForeignZip {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(FOREIGN)
    }
}

/// Looks only at the file's ends, so a large foreign file is not read through.
pub fn check_label(mut file: &File) -> Result<()> {
    let size = file.metadata()?.len();
    ensure!(size > 0, "it is empty");
    let (mut head, mut tail) = (Vec::new(), Vec::new());
    file.take(ZIP_START.len() as u64).read_to_end(&mut head)?;
    file.seek(SeekFrom::Start(size.saturating_sub((END_RECORD + LENGTH) as u64)))?;
    file.read_to_end(&mut tail)?;
    let ends_with = |mark: &[u8], length| {
        tail.len().checked_sub(length).is_some_and(|at| tail[at..].starts_with(mark))
    };
    match (ends_with(LABEL.as_bytes(), LENGTH), ZIP_START.starts_with(&head)) {
        (true, _) => Ok(()),
        (false, false) => bail!("it is not a checkpoint"),
        (false, true) if ends_with(ZIP_END, END_RECORD) => bail!(ForeignZip),
        (false, true) => bail!("it is cut short, or its end is damaged"),
    }
}

/// The file's bytes, if they match its checksum.
pub fn read_verified(mut file: File) -> Result<Vec<u8>> {
    check_label(&file)?;
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    let (covered, stated) = bytes.split_at(bytes.len().saturating_sub(DIGITS));
    ensure!(digits(covered).as_bytes() == stated, "it is damaged: its checksum does not match");
    Ok(bytes)
}

fn digits(covered: &[u8]) -> String {
    format!("{:08x}", crc32fast::hash(covered))
}
