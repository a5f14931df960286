//! The torso's weights as the products read them.

use std::ops::Range;

use paac_pool::Workers;

use super::geometry::{Geometry, LayerGeometry};
use crate::cpu::gemm::{Blocks, Gemm, PackedBlocks};
use crate::cpu::simd::Line;

/// A copy of the weights in int16, which is kept until they change. In f32 none is needed.
#[derive(Default)]
pub struct QuantizedWeights {
    layers: Vec<PackedBlocks>,
    pub is_current: bool,
}

/// What a pass reads.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    floats: &'a [Line],
    quantized: &'a [PackedBlocks],
}

impl QuantizedWeights {
    pub fn update(&mut self, gemm: Gemm, geometry: &Geometry, floats: &[Line], workers: &Workers) {
        if !gemm.is_int16 || self.is_current {
            return;
        }
        self.layers.resize_with(geometry.layers().count(), PackedBlocks::default);
        let tasks = geometry.layers().zip(&mut self.layers).flat_map(|(layer, packed)| {
            let blocks = floats[layer.weights.clone()].chunks(layer.block_length());
            let places = packed.places(gemm, blocks.len(), [layer.input_width, layer.band_width]);
            blocks.zip(places).map(move |(block, place)| (block, layer.band_width, place))
        });
        workers.for_each(tasks, |(block, width, place)| gemm.quantize(block, width, place));
        self.is_current = true;
    }

    /// `floats` are those of the last update.
    pub fn with<'a>(&'a self, floats: &'a [Line]) -> Weights<'a> {
        Weights { floats, quantized: &self.layers }
    }
}

impl<'a> Weights<'a> {
    pub fn bias(self, layer: &LayerGeometry) -> &'a [Line] {
        &self.floats[layer.bias.clone()]
    }

    pub fn blocks(self, layer: &LayerGeometry) -> Blocks<'a> {
        match self.quantized.get(layer.index) {
            Some(packed) => packed.blocks(),
            None => Blocks::of_floats(&self.floats[layer.weights.clone()], layer.block_length()),
        }
    }

    /// Packs the transposes of some of a layer's blocks, which take gradients back to its input.
    pub fn transpose(
        self,
        gemm: Gemm,
        layer: &LayerGeometry,
        blocks: Range<usize>,
        packed: &mut PackedBlocks,
    ) {
        let places = packed.places(gemm, blocks.len(), [layer.band_width, layer.input_width]);
        for (index, place) in blocks.zip(places) {
            gemm.transpose(
                self.blocks(layer).get(index),
                [layer.input_width, layer.band_width],
                place,
            );
        }
    }
}
