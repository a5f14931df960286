//! The tests' own reader of checkpoints, after docs/checkpoints.md, and arithmetic on what it reads.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use serde::Deserialize;

pub type Arrays = BTreeMap<String, Array>;

/// Row-major numbers. Bytes become floats too, which hold them exactly.
#[derive(Clone, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub numbers: Vec<f32>,
}

#[derive(Deserialize)]
struct Listing {
    name: String,
    dtype: String,
    shape: Vec<usize>,
}

/// A checkpoint's arrays whose names start with `prefix`.
pub fn read(file: &Path, prefix: &str) -> Arrays {
    let mut zip = zip::ZipArchive::new(BufReader::new(File::open(file).unwrap())).unwrap();
    let mut data = |index: usize| {
        let mut bytes = Vec::new();
        zip.by_name(&format!("archive/data/{index}")).unwrap().read_to_end(&mut bytes).unwrap();
        bytes
    };
    let listings: Vec<Listing> = serde_json::from_slice(&data(1)).unwrap();
    let array = |(index, Listing { name, dtype, shape })| {
        let array = match dtype.as_str() {
            "f32" => Array::from_le_bytes(shape, &data(index)),
            "u8" => Array::new(shape, data(index).into_iter().map(f32::from).collect()),
            other => panic!("{name} holds {other}"),
        };
        (name, array)
    };
    (2..).zip(listings).filter(|(_, it)| it.name.starts_with(prefix)).map(array).collect()
}

pub fn read_safetensors(file: &Path) -> Arrays {
    let bytes = std::fs::read(file).unwrap();
    let array = |(name, view): (String, safetensors::tensor::TensorView)| {
        assert_eq!(view.dtype(), safetensors::Dtype::F32);
        (name, Array::from_le_bytes(view.shape().into(), view.data()))
    };
    let file = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    file.tensors().into_iter().map(array).collect()
}

impl Array {
    pub fn new(shape: Vec<usize>, numbers: Vec<f32>) -> Self {
        assert_eq!(shape.iter().product::<usize>(), numbers.len());
        Self { shape, numbers }
    }

    pub fn vector(numbers: Vec<f32>) -> Self {
        Self::new(vec![numbers.len()], numbers)
    }

    pub fn from_le_bytes(shape: Vec<usize>, bytes: &[u8]) -> Self {
        assert!(bytes.len().is_multiple_of(4));
        Self::new(shape, bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)).collect())
    }

    pub fn map(&self, function: impl Fn(f32) -> f32) -> Self {
        Self::new(self.shape.clone(), self.numbers.iter().map(|&x| function(x)).collect())
    }

    /// Combines the numbers one by one. `other` has as many, or one that serves for all.
    pub fn zip(&self, other: &Self, function: impl Fn(f32, f32) -> f32) -> Self {
        assert!([1, self.numbers.len()].contains(&other.numbers.len()));
        let pairs = self.numbers.iter().zip(other.numbers.iter().cycle());
        Self::new(self.shape.clone(), pairs.map(|(&a, &b)| function(a, b)).collect())
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.zip(other, |a, b| a - b)
    }

    #[cfg(any(feature = "torch", feature = "mpi"))]
    pub fn norm(&self) -> f64 {
        self.numbers.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt()
    }

    /// Applies a linear layer in PyTorch's layout to this one observation.
    pub fn linear(&self, weight: &Self, bias: &Self) -> Self {
        assert_eq!(weight.shape, [bias.numbers.len(), self.numbers.len()]);
        let dot = |row: &[f32]| row.iter().zip(&self.numbers).map(|(w, x)| w * x).sum();
        let products = weight.numbers.chunks(self.numbers.len()).map(dot);
        Self::vector(products.collect()).zip(bias, |product, bias| product + bias)
    }

    pub fn relu(&self) -> Self {
        self.map(|x| x.max(0.0))
    }

    /// The array's only number.
    pub fn scalar(&self) -> f64 {
        assert_eq!(self.numbers.len(), 1);
        self.numbers[0].into()
    }
}
