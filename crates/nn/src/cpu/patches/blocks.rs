//! Where a convolution or the dense layer has its weights. The main type is [`TapBlocks`].

use std::ops::Range;

use crate::cpu::packing::Strip;
use crate::cpu::simd::LANES;

/// A linear map of a window on a grid. Lengths and ranges are in lines.
///
/// A tap is one position of the window, and the dense layer's window is its whole input. Each tap has
/// one block of weights `[input channels, outputs]`, or in the dense layer one for each band of
/// outputs. Channels are padded with zeros to whole lines.
pub struct TapBlocks {
    /// Its place among the torso's linear maps.
    pub index: usize,
    pub shape: MapShape,
    pub input_width: usize,
    pub width: usize,
    /// Where the bias and then the weights lie in a packed buffer.
    pub bias: Range<usize>,
    pub weights: Range<usize>,
}

#[derive(Clone, Copy)]
pub struct MapShape {
    /// The window's size, in taps.
    pub rows: usize,
    pub columns: usize,
    /// The channels at a tap. On the picture, those are the pixels of a cell.
    pub inputs: usize,
    /// A tap's side in the positions of PyTorch's kernel. It is 1 except on the picture.
    pub cell_side: usize,
    pub outputs: usize,
    pub band_width: usize,
}

impl TapBlocks {
    /// The weights that follow those of the map `before` in a packed buffer.
    pub fn after(before: Option<&Self>, shape: MapShape) -> Self {
        let (index, start) = before.map_or((0, 0), |it| (it.index + 1, it.weights.end));
        let (input_width, width) = (shape.inputs.div_ceil(LANES), shape.outputs.div_ceil(LANES));
        let length = shape.rows * shape.columns * input_width * LANES * width;
        let (bias, weights) = (start..start + width, start + width..start + width + length);
        Self { index, shape, input_width, width, bias, weights }
    }

    /// Lists where the weights and the bias lie among this map's lines.
    pub fn strips(&self, visit: &mut dyn FnMut(Strip)) {
        let MapShape { rows, columns, inputs, cell_side: cell, outputs, band_width } = self.shape;
        let (fan_in, band_length) = (self.taps() * inputs, band_width * LANES);
        let (across, plane) = (columns * cell, rows * columns * cell * cell);
        for (band, first) in (0..outputs).step_by(band_length).enumerate() {
            for input in 0..fan_in {
                let (channel, y, x) = (input / plane, input % plane / across, input % across);
                let block = (y / cell * columns + x / cell) * self.bands() + band;
                let row = (channel * cell + y % cell) * cell + x % cell;
                visit(Strip {
                    packed: (self.width + block * self.block_length()) * LANES + row * band_length,
                    flat: first * fan_in + input,
                    stride: fan_in,
                    length: band_length.min(outputs - first),
                });
            }
        }
        visit(Strip { packed: 0, flat: outputs * fan_in, stride: 1, length: outputs });
    }

    pub fn taps(&self) -> usize {
        self.shape.rows * self.shape.columns
    }

    pub fn bands(&self) -> usize {
        self.width / self.shape.band_width
    }

    pub fn block_length(&self) -> usize {
        self.input_width * LANES * self.shape.band_width
    }

    /// The length of all of a tap's blocks.
    pub fn tap_length(&self) -> usize {
        self.bands() * self.block_length()
    }
}
