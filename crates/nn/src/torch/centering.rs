//! The products of [`crate::centering`], as libtorch operations on flat buffers.

use tch::Tensor;

use super::transfer::{download, upload};
use crate::LayerSpec;

/// Views of each linear map's matrix and bias.
fn maps<'a>(layers: &'a [LayerSpec], flat: &'a Tensor) -> impl Iterator<Item = [Tensor; 2]> + 'a {
    layers
        .iter()
        .flat_map(LayerSpec::linear_map)
        .map(|map| [map.view(flat), flat.narrow(0, map.matrix().end as i64, map.outputs as i64)])
}

/// Each map's part of `means`, on the device of `flat`.
fn split(layers: &[LayerSpec], flat: &Tensor, means: &[f32]) -> Vec<Tensor> {
    let fan_ins = layers.iter().flat_map(LayerSpec::linear_map).map(|map| map.fan_in as i64);
    upload(means, flat.device()).split_with_sizes(Vec::from_iter(fan_ins), 0)
}

pub fn products_with_bias_gradients(layers: &[LayerSpec], gradient: &Tensor) -> Vec<f32> {
    let products = maps(layers, gradient)
        .flat_map(|[matrix, bias]| [matrix.tr().mv(&bias), bias.dot(&bias).view(1)]);
    download(&Tensor::cat(&Vec::from_iter(products), 0))
}

pub fn center_gradients(layers: &[LayerSpec], gradient: &Tensor, means: &[f32]) {
    for ([mut matrix, bias], means) in maps(layers, gradient).zip(split(layers, gradient, means)) {
        matrix -= bias.outer(&means);
    }
}

pub fn shift_biases(layers: &[LayerSpec], weights: &Tensor, means: &[f32], sign: f32) {
    for ([matrix, mut bias], means) in maps(layers, weights).zip(split(layers, weights, means)) {
        bias += matrix.mv(&means) * f64::from(sign);
    }
}
