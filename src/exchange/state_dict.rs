//! A file of `torch.save`: a zip of raw tensors, and a pickle that says which is which.

use std::collections::HashMap;
use std::io::{Cursor, Read, Seek};

use anyhow::{Context, Result, ensure};
use paac_nn::Array;
use zip::ZipArchive;

use super::pickle::{self, TensorPlace};
use crate::checkpoint::root_folder;

const PICKLE_LIMIT: u64 = 1 << 20;

/// The tensors stay views until their shapes are checked, since a small file can describe a huge view.
pub struct StateDict {
    storages: HashMap<String, Vec<u8>>,
    views: Vec<(String, TensorPlace)>,
}

impl StateDict {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.views.iter().map(|(name, _)| name)
    }

    /// A row-major copy of a tensor that must have this shape.
    pub fn array(&self, name: &str, shape: &[usize]) -> Result<Array> {
        let found = self.views.iter().find(|(known, _)| known == name);
        let (_, view) = found.with_context(|| format!("it has no {name}"))?;
        ensure!(view.shape == shape, "its {name} is {:?}, not {shape:?}", view.shape);
        let mut indices = vec![view.offset];
        for (&length, &stride) in shape.iter().zip(&view.strides) {
            let along = |start| (0..length).map(move |step| start + step * stride);
            indices = indices.into_iter().flat_map(along).collect();
        }
        let (floats, _) = self.storages[&view.storage].as_chunks();
        let floats = indices.into_iter().map(|index| f32::from_le_bytes(floats[index]));
        Ok(Array::from_floats(shape, floats.collect()))
    }
}

pub fn read(file: &[u8]) -> Result<StateDict> {
    const FOREIGN: &str = "its weights are not in the format of PyTorch 1.6 and later";
    let mut zip = ZipArchive::new(Cursor::new(file)).ok().context(FOREIGN)?;
    let root = root_folder(&zip).context(FOREIGN)?;
    let byte_order = entry(&mut zip, &format!("{root}byteorder"), 16);
    ensure!(byte_order.ok().is_none_or(|order| order == b"little"), "its weights are big-endian");
    let views =
        pickle::read_state_dict(&entry(&mut zip, &format!("{root}data.pkl"), PICKLE_LIMIT)?)?;

    // PyTorch compresses nothing, so all storages together are smaller than the file.
    let (mut storages, mut bytes_left) = (HashMap::new(), file.len() as u64);
    for (name, view) in &views {
        if !storages.contains_key(&view.storage) {
            let bytes = entry(&mut zip, &format!("{root}data/{}", view.storage), bytes_left)?;
            bytes_left -= bytes.len() as u64;
            storages.insert(view.storage.clone(), bytes);
        }
        let floats = storages[&view.storage].len() / size_of::<f32>();
        ensure!(lies_within(view, floats), "its {name:?} is damaged");
    }
    Ok(StateDict { storages, views })
}

/// Whether every number of a view is among the first `floats` of its storage.
fn lies_within(TensorPlace { offset, shape, strides, .. }: &TensorPlace, floats: usize) -> bool {
    let last = shape.iter().zip(strides).try_fold(*offset, |last, (&length, &stride)| {
        last.checked_add(length.saturating_sub(1).checked_mul(stride)?)
    });
    shape.len() == strides.len() && last.is_some_and(|last| last < floats || shape.contains(&0))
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
