//! The `.ot` container. libtorch writes it, so `torch.jit.load` opens it. It is read here as a
//! plain zip, because libtorch's loader runs code that a file names.
//!
//! libtorch stores the n-th tensor's bytes as `data/n`. The first two are the format version and a
//! JSON table of the rest, so the pickle beside them is never needed.

use std::io::{Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};
use zip::ZipArchive;

use super::seal::FOREIGN;
use crate::tensors::Tensors;

pub const FORMAT_VERSION: i64 = 2;
const FIRST_LISTED: usize = 2;

#[derive(Serialize, Deserialize)]
struct Listing {
    name: String,
    dtype: Dtype,
    shape: Vec<u32>,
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

pub fn write(Tensors(tensors): &Tensors) -> Result<Vec<u8>> {
    let listing = |(name, tensor): &(String, Tensor)| Listing {
        name: name.clone(),
        dtype: if tensor.kind() == Kind::Uint8 { Dtype::U8 } else { Dtype::F32 },
        shape: tensor.size().into_iter().map(|length| length as u32).collect(),
    };
    let contents =
        Tensor::from_slice(&serde_json::to_vec(&tensors.iter().map(listing).collect::<Vec<_>>())?);
    let mut all =
        vec![("format_version", Tensor::from_slice(&[FORMAT_VERSION])), ("contents", contents)];
    // Copies, since views of one buffer would share one `data/n`.
    all.extend(tensors.iter().map(|(name, tensor)| (name.as_str(), tensor.copy())));
    let mut bytes = Vec::new();
    Tensor::save_multi_to_stream(&all, &mut bytes)?;
    Ok(bytes)
}

/// The folder in which libtorch and PyTorch put all of a zip's entries.
pub fn root_folder(zip: &ZipArchive<impl Read + Seek>) -> Option<String> {
    zip.file_names().find_map(|name| name.strip_suffix("data.pkl")).map(Into::into)
}

/// The format version, and the tensors whose names are `wanted`.
pub fn read(mut zip: impl Read + Seek, wanted: impl Fn(&str) -> bool) -> Result<(i64, Tensors)> {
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
        1..1000 => bail!(Newer(version)),
        _ => bail!(FOREIGN),
    }
    let listings: Vec<Listing> = serde_json::from_slice(&contents).ok().context(FOREIGN)?;
    let tensor = |(index, Listing { name, dtype, shape })| {
        let kind = match dtype {
            Dtype::U8 => Kind::Uint8,
            Dtype::F32 => Kind::Float,
        };
        let (bytes, mismatch) = (data(index)?, format!("its {name} has the wrong size"));
        let size = shape
            .iter()
            .try_fold(kind.elt_size_in_bytes(), |size, &length| size.checked_mul(length as usize));
        ensure!(size == Some(bytes.len()), mismatch);
        let shape: Vec<_> = shape.into_iter().map(i64::from).collect();
        Ok((name, Tensor::f_from_data_size(&bytes, &shape, kind).ok().context(mismatch)?))
    };
    let listings = (FIRST_LISTED..).zip(listings).filter(|(_, listing)| wanted(&listing.name));
    Ok((version, listings.map(tensor).collect::<Result<_>>()?))
}
