//! The `.ot` container: a TorchScript archive, so that `torch.jit.load` opens it. It is read here as
//! a plain zip, because PyTorch's loader runs code that a file names.
//!
//! The entry `data/n` holds the n-th tensor's bytes. The first two tensors are the format version
//! and a JSON table of the rest, so reading never needs the pickle beside them.

use std::io::{Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail};
use paac_nn::{Array, Arrays, Element};
use serde::{Deserialize, Serialize};
use zip::ZipArchive;

use super::checksum::FOREIGN;
use super::torchscript::{self, Parameter};

pub const FORMAT_VERSION: i64 = 3;
const FIRST_LISTED: usize = 2;

#[derive(Serialize, Deserialize)]
struct Listing {
    name: String,
    dtype: Dtype,
    shape: Vec<usize>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Dtype {
    U8,
    F32,
}

/// The file is whole, but a later release wrote it.
#[derive(Debug)]
pub struct Newer(pub i64);

impl std::fmt::Display for Newer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "it has format version {}, and this paac reads up to {FORMAT_VERSION}", self.0)
    }
}

pub fn write(Arrays(arrays): &Arrays, version: i64) -> Result<Vec<u8>> {
    let (mut listings, mut listed) = (Vec::new(), Vec::new());
    for (name, array) in arrays {
        let (dtype, storage) = match array.element() {
            Element::Byte => (Dtype::U8, "ByteStorage"),
            Element::Float => (Dtype::F32, "FloatStorage"),
        };
        listings.push(Listing { name: name.clone(), dtype, shape: array.shape().into() });
        listed.push(Parameter { name, storage, shape: array.shape(), bytes: array.raw_bytes() });
    }
    let (version, contents) = (version.to_le_bytes(), serde_json::to_vec(&listings)?);
    let length = [contents.len()];
    let header: [_; FIRST_LISTED] = [
        Parameter { name: "format_version", storage: "LongStorage", shape: &[1], bytes: &version },
        Parameter { name: "contents", storage: "ByteStorage", shape: &length, bytes: &contents },
    ];
    torchscript::write(&Vec::from_iter(header.into_iter().chain(listed)))
}

/// The folder in which libtorch and PyTorch put all of a zip's entries.
pub fn root_folder(zip: &ZipArchive<impl Read + Seek>) -> Option<String> {
    zip.file_names().find_map(|name| name.strip_suffix("data.pkl")).map(Into::into)
}

/// The format version, and the arrays whose names are `wanted`.
pub fn read(mut zip: impl Read + Seek, wanted: impl Fn(&str) -> bool) -> Result<(i64, Arrays)> {
    let mut bytes_left = zip.seek(SeekFrom::End(0))?;
    let mut zip = ZipArchive::new(zip).ok().context(FOREIGN)?;
    let root = root_folder(&zip).context(FOREIGN)?;
    let mut data = |index: usize| -> Result<Vec<u8>> {
        let entry = zip.by_name(&format!("{root}data/{index}")).ok().context(FOREIGN)?;
        let mut bytes = Vec::new();
        entry.take(bytes_left + 1).read_to_end(&mut bytes).ok().context(FOREIGN)?;
        bytes_left = bytes_left
            .checked_sub(bytes.len() as u64)
            .context("it is compressed, which paac never does")?;
        Ok(bytes)
    };

    let version = i64::from_le_bytes(data(0)?.try_into().ok().context(FOREIGN)?);
    let contents = data(1)?;
    match version {
        1..=FORMAT_VERSION => {}
        _ if (1..1000).contains(&version) => bail!(Newer(version)),
        _ => bail!(FOREIGN),
    }
    let listings: Vec<Listing> = serde_json::from_slice(&contents).ok().context(FOREIGN)?;
    let array = |(index, Listing { name, dtype, shape })| {
        let element = match dtype {
            Dtype::U8 => Element::Byte,
            Dtype::F32 => Element::Float,
        };
        let array = Array::from_raw_bytes(element, &shape, &data(index)?).ok();
        let array = array.with_context(|| format!("its {name} has the wrong size"))?;
        Ok((name, array))
    };
    let listings = (FIRST_LISTED..).zip(listings).filter(|(_, listing)| wanted(&listing.name));
    Ok((version, listings.map(array).collect::<Result<_>>()?))
}
