//! A file of `torch.save`: a zip of raw tensors, and a pickle that says which is which.

use std::collections::HashMap;
use std::io::{Cursor, Read, Seek};

use anyhow::{Context, Result, ensure};
use tch::{Kind, Tensor};
use zip::ZipArchive;

use super::pickle::{self, TensorPlace};
use crate::checkpoint::root_folder;
use crate::tensors::Tensors;

const PICKLE_LIMIT: u64 = 1 << 20;

/// Views of the file's numbers, of shapes that nothing has checked yet.
pub fn read(file: &[u8]) -> Result<Tensors> {
    const FOREIGN: &str = "its weights are not in the format of PyTorch 1.6 and later";
    let mut zip = ZipArchive::new(Cursor::new(file)).ok().context(FOREIGN)?;
    let root = root_folder(&zip).context(FOREIGN)?;
    let byte_order = entry(&mut zip, &format!("{root}byteorder"), 16);
    ensure!(byte_order.ok().is_none_or(|order| order == b"little"), "its weights are big-endian");
    let places =
        pickle::read_state_dict(&entry(&mut zip, &format!("{root}data.pkl"), PICKLE_LIMIT)?)?;

    // PyTorch compresses nothing, so all storages together are smaller than the file.
    let (mut storages, mut bytes_left) = (HashMap::new(), file.len() as u64);
    let tensor = |(name, place): (String, TensorPlace)| {
        if !storages.contains_key(&place.storage) {
            let bytes = entry(&mut zip, &format!("{root}data/{}", place.storage), bytes_left)?;
            bytes_left -= bytes.len() as u64;
            let numbers = Tensor::f_from_data_size(&bytes, &[bytes.len() as i64 / 4], Kind::Float)?;
            storages.insert(place.storage.clone(), numbers);
        }
        let view = storages[&place.storage].f_as_strided(place.shape, place.strides, place.offset);
        let view = view.ok().with_context(|| format!("its {name:?} is damaged"))?;
        Ok((name, view))
    };
    places.into_iter().map(tensor).collect()
}

/// An entry's bytes, with its checksum checked.
pub fn entry(zip: &mut ZipArchive<impl Read + Seek>, name: &str, limit: u64) -> Result<Vec<u8>> {
    let entry = zip.by_name(name).ok().with_context(|| format!("it has no {name:?}"))?;
    let (mut bytes, size) = (Vec::new(), entry.size());
    ensure!(size <= limit, "its {name:?} is over the limit of {limit} bytes");
    let read = entry.take(size + 1).read_to_end(&mut bytes);
    ensure!(read.is_ok_and(|read| read as u64 == size), "its {name:?} is damaged");
    Ok(bytes)
}
