//! Named arrays: the form in which each part of a run is saved.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The type of the numbers in an array or a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Byte,
    /// An f32, in the machine's byte order.
    Float,
}

impl Element {
    pub const fn bytes(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Float => size_of::<f32>(),
        }
    }
}

/// Row-major numbers with a shape. They never change, so clones share them.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    shape: Vec<usize>,
    numbers: Arc<Numbers>,
}

#[derive(Debug, PartialEq)]
enum Numbers {
    Bytes(Vec<u8>),
    Floats(Vec<f32>),
}

impl Array {
    /// Panics unless the bytes fill the shape.
    pub fn from_bytes(shape: &[usize], bytes: Vec<u8>) -> Self {
        assert_eq!(shape.iter().product::<usize>(), bytes.len(), "the size of {shape:?}");
        Self { shape: shape.into(), numbers: Arc::new(Numbers::Bytes(bytes)) }
    }

    /// Panics unless the floats fill the shape.
    pub fn from_floats(shape: &[usize], floats: Vec<f32>) -> Self {
        assert_eq!(shape.iter().product::<usize>(), floats.len(), "the size of {shape:?}");
        Self { shape: shape.into(), numbers: Arc::new(Numbers::Floats(floats)) }
    }

    /// Undoes [`Self::raw_bytes`]. The bytes need not be aligned, and a wrong count is an error.
    pub fn from_raw_bytes(element: Element, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let size = shape.iter().try_fold(element.bytes(), |size, &side| size.checked_mul(side));
        ensure!(size == Some(bytes.len()), "{} bytes are not {element:?} {shape:?}", bytes.len());
        Ok(match element {
            Element::Byte => Self::from_bytes(shape, bytes.into()),
            Element::Float => {
                let floats = bytes.as_chunks().0.iter().map(|&float| f32::from_ne_bytes(float));
                Self::from_floats(shape, floats.collect())
            }
        })
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn element(&self) -> Element {
        match *self.numbers {
            Numbers::Bytes(_) => Element::Byte,
            Numbers::Floats(_) => Element::Float,
        }
    }

    /// The numbers, if they are floats.
    pub fn floats(&self) -> Option<&[f32]> {
        match &*self.numbers {
            Numbers::Bytes(_) => None,
            Numbers::Floats(floats) => Some(floats),
        }
    }

    /// The memory of the numbers, whatever their type.
    pub fn raw_bytes(&self) -> &[u8] {
        match &*self.numbers {
            Numbers::Bytes(bytes) => bytes,
            Numbers::Floats(floats) => bytemuck::cast_slice(floats),
        }
    }
}

/// Named arrays, in the order of their addition. An error speaks of their file as "it".
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arrays(pub Vec<(String, Array)>);

impl Arrays {
    pub fn get(&self, name: &str) -> Result<&Array> {
        let found = self.0.iter().find(|(known, _)| known == name);
        found.map(|(_, array)| array).with_context(|| format!("it has no {name}"))
    }

    /// An array that must have this element and shape.
    pub fn shaped(&self, name: &str, element: Element, shape: &[usize]) -> Result<&Array> {
        let array = self.get(name)?;
        let (found, wanted) = ((array.element(), array.shape()), (element, shape));
        ensure!(found == wanted, "its {name} is {found:?}, not {wanted:?}");
        Ok(array)
    }

    /// The numbers of an array that must hold floats in this shape.
    pub fn floats(&self, name: &str, shape: &[usize]) -> Result<&[f32]> {
        Ok(self.shaped(name, Element::Float, shape)?.floats().expect("floats"))
    }

    /// The numbers of an array that must hold bytes in one dimension.
    pub fn bytes(&self, name: &str) -> Result<&[u8]> {
        let length = self.get(name)?.shape().iter().product();
        Ok(self.shaped(name, Element::Byte, &[length])?.raw_bytes())
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(self.bytes(name)?).with_context(|| format!("its {name} is invalid"))
    }

    pub fn add(&mut self, name: &str, array: Array) {
        self.0.push((name.into(), array));
    }

    pub fn add_bytes(&mut self, name: &str, bytes: Vec<u8>) {
        self.add(name, Array::from_bytes(&[bytes.len()], bytes));
    }

    pub fn add_json(&mut self, name: &str, value: &impl Serialize) {
        self.add_bytes(name, serde_json::to_vec(value).expect("plain data"));
    }

    pub fn append(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// Puts `prefix` and a dot before each name.
    pub fn under(self, prefix: &str) -> Self {
        self.0.into_iter().map(|(name, array)| (format!("{prefix}.{name}"), array)).collect()
    }

    /// Undoes [`Self::under`], and leaves the other arrays out.
    pub fn within(&self, prefix: &str) -> Self {
        let strip = |(name, array): &(String, Array)| {
            Some((name.strip_prefix(prefix)?.strip_prefix('.')?.into(), array.clone()))
        };
        self.0.iter().filter_map(strip).collect()
    }

    pub fn byte_count(&self) -> usize {
        self.0.iter().map(|(_, array)| array.raw_bytes().len()).sum()
    }

    pub fn are_finite(&self) -> bool {
        // A fold has no early exit, so the compiler vectorises it.
        let is_finite = |floats: &[f32]| floats.iter().fold(true, |all, x| all & x.is_finite());
        self.0.iter().filter_map(|(_, array)| array.floats()).all(is_finite)
    }

    /// The CRC-32 of the arrays' raw bytes, in order. Names and shapes do not count.
    pub fn crc32(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        self.0.iter().for_each(|(_, array)| hasher.update(array.raw_bytes()));
        hasher.finalize()
    }
}

impl FromIterator<(String, Array)> for Arrays {
    fn from_iter<I: IntoIterator<Item = (String, Array)>>(arrays: I) -> Self {
        Self(arrays.into_iter().collect())
    }
}
