//! Named tensors: the form in which each part of a run is saved.

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tch::{Kind, Tensor};

/// In the order of their addition. An error speaks of their file as "it".
#[derive(Default)]
pub struct Tensors(pub Vec<(String, Tensor)>);

impl Tensors {
    pub fn get(&self, name: &str) -> Result<&Tensor> {
        let found = self.0.iter().find(|(known, _)| known == name);
        found.map(|(_, tensor)| tensor).with_context(|| format!("it has no {name}"))
    }

    pub fn shaped(&self, name: &str, kind: Kind, shape: &[i64]) -> Result<&Tensor> {
        let tensor = self.get(name)?;
        let (found, wanted) = ((tensor.kind(), &tensor.size()[..]), (kind, shape));
        ensure!(found == wanted, "its {name} is {found:?}, not {wanted:?}");
        Ok(tensor)
    }

    pub fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        let length = self.get(name)?.numel() as i64;
        Ok(self.shaped(name, Kind::Uint8, &[length])?.try_into()?)
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(&self.bytes(name)?).with_context(|| format!("its {name} is invalid"))
    }

    pub fn add_json(&mut self, name: &str, value: &impl Serialize) {
        let bytes = serde_json::to_vec(value).expect("plain data");
        self.0.push((name.into(), Tensor::from_slice(&bytes)));
    }

    pub fn append(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// With each name after `prefix`.
    pub fn under(self, prefix: &str) -> Self {
        self.0.into_iter().map(|(name, tensor)| (format!("{prefix}.{name}"), tensor)).collect()
    }

    /// Undoes [`Self::under`], and leaves the others out.
    pub fn within(&self, prefix: &str) -> Self {
        let strip = |(name, tensor): &(String, Tensor)| {
            Some((name.strip_prefix(prefix)?.strip_prefix('.')?.into(), tensor.shallow_clone()))
        };
        self.0.iter().filter_map(strip).collect()
    }

    pub fn byte_count(&self) -> usize {
        self.0.iter().map(|(_, tensor)| tensor.numel() * tensor.kind().elt_size_in_bytes()).sum()
    }

    /// Of all their bytes, in order.
    pub fn crc32(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for (_, tensor) in &self.0 {
            let mut bytes = vec![0; tensor.numel() * tensor.kind().elt_size_in_bytes()];
            tensor.copy_data_u8(&mut bytes, tensor.numel());
            hasher.update(&bytes);
        }
        hasher.finalize()
    }

    pub fn are_finite(&self) -> bool {
        let mut floats = self.0.iter().filter(|(_, tensor)| tensor.is_floating_point());
        floats.all(|(_, tensor)| tensor.sum(Kind::Double).double_value(&[]).is_finite())
    }
}

/// The numbers are shared.
impl Clone for Tensors {
    fn clone(&self) -> Self {
        self.0.iter().map(|(name, tensor)| (name.clone(), tensor.shallow_clone())).collect()
    }
}

impl FromIterator<(String, Tensor)> for Tensors {
    fn from_iter<I: IntoIterator<Item = (String, Tensor)>>(tensors: I) -> Self {
        Self(tensors.into_iter().collect())
    }
}
