//! The torso's weights as the products read them.

use std::ops::Range;

use paac_pool::Workers;

use super::blocks::TapBlocks;
use super::geometry::Geometry;
use crate::cpu::gemm::{BlockPlace, Blocks, Gemm, PackedBlocks};
use crate::cpu::simd::Line;

/// A copy of the weights in int16, which is kept until they change. In f32 none is needed.
#[derive(Default)]
pub struct QuantizedWeights {
    layers: Vec<PackedBlocks>,
    pub is_current: bool,
}

/// The weights that a pass reads, with their int16 copy if there is one.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    floats: &'a [Line],
    quantized: &'a [PackedBlocks],
}

/// The task that makes one block's int16 copy.
pub struct BlockCopier<'a> {
    gemm: Gemm,
    /// Where the block lies in a packed buffer.
    pub range: Range<usize>,
    width: usize,
    place: BlockPlace<'a>,
}

impl BlockCopier<'_> {
    pub fn copy(self, block: &[Line]) {
        self.gemm.quantize(block, self.width, self.place);
    }
}

impl QuantizedWeights {
    pub fn update(&mut self, gemm: Gemm, geometry: &Geometry, floats: &[Line], workers: &Workers) {
        if gemm.is_int16 && !self.is_current {
            let blocks =
                self.copiers(gemm, geometry).into_iter().map(|it| (&floats[it.range.clone()], it));
            workers.for_each(blocks, |(block, copier)| copier.copy(block));
        }
    }

    /// A copier for each block, in order. The copy is current once all have run.
    pub fn copiers(&mut self, gemm: Gemm, geometry: &Geometry) -> Vec<BlockCopier<'_>> {
        let mut copiers = Vec::new();
        let layers = if gemm.is_int16 { geometry.linear_maps().count() } else { 0 };
        self.layers.resize_with(layers, PackedBlocks::default);
        for (layer, packed) in geometry.linear_maps().zip(&mut self.layers) {
            let (length, width) = (layer.block_length(), layer.shape.band_width);
            let starts = layer.weights.clone().step_by(length);
            let places = packed.places(gemm, starts.len(), [layer.input_width, width]);
            let copier =
                |(start, place)| BlockCopier { gemm, range: start..start + length, width, place };
            copiers.extend(starts.zip(places).map(copier));
        }
        self.is_current = true;
        copiers
    }

    /// `floats` must be the weights that the last update saw.
    pub fn with<'a>(&'a self, floats: &'a [Line]) -> Weights<'a> {
        Weights { floats, quantized: &self.layers }
    }
}

impl<'a> Weights<'a> {
    pub fn bias(self, layer: &TapBlocks) -> &'a [Line] {
        &self.floats[layer.bias.clone()]
    }

    pub fn blocks(self, layer: &TapBlocks) -> Blocks<'a> {
        match self.quantized.get(layer.index) {
            Some(packed) => packed.blocks(),
            None => Blocks::of_floats(&self.floats[layer.weights.clone()], layer.block_length()),
        }
    }

    /// Packs the transposes of some of a layer's blocks, which take gradients back to its input.
    pub fn transpose(
        self,
        gemm: Gemm,
        layer: &TapBlocks,
        blocks: Range<usize>,
        packed: &mut PackedBlocks,
    ) {
        let places = packed.places(gemm, blocks.len(), [layer.shape.band_width, layer.input_width]);
        for (index, place) in blocks.zip(places) {
            gemm.transpose(
                self.blocks(layer).get(index),
                [layer.input_width, layer.shape.band_width],
                place,
            );
        }
    }
}
