//! A torso as the kernels see it: every layer is a convolution over a grid of cells.
//!
//! A cell is one position's channels; on the screen it is 4x4 pixels of all four frames. A tap is
//! one cell of a layer's window, and the dense layer's window is its whole input. Each tap has one
//! block of weights `[input channels, outputs]` for each band of up to 64 outputs.

use std::ops::Range;

use super::pixels::{CELL_SIDE, GRID_SIDE};
use crate::cpu::kernels::MAX_BLOCK_SIDE;
use crate::cpu::packing::Strip;
use crate::cpu::simd::LANES;
use crate::{InputShape, Layer};

pub struct Geometry {
    pub convs: Vec<LayerGeometry>,
    pub dense: LayerGeometry,
}

/// One layer. Lengths and ranges are in lines.
pub struct LayerGeometry {
    pub input_width: usize,
    pub width: usize,
    pub band_width: usize,
    pub positions: usize,
    /// For each input cell, the taps that see it and the output position of each.
    pub reach: Vec<Vec<(u16, u16)>>,
    /// Where the bias and the weights lie in a packed buffer. The dense layer's weights come last.
    pub bias: Range<usize>,
    pub weights: Range<usize>,
    /// The window's side in cells, and a cell's in inputs.
    window: usize,
    cell_side: usize,
}

impl Geometry {
    /// The geometry of the first layers of a torso, if they see screens and are convolutions of sizes
    /// that fit the kernels, under a dense layer.
    pub fn of(torso: &[Layer], input: InputShape) -> Option<Self> {
        let count = torso.iter().take_while(|layer| matches!(layer, Layer::Conv { .. })).count();
        let (convs @ [_, ..], &[Layer::Dense { width }, ..]) = torso.split_at(count) else {
            return None;
        };
        if input != InputShape::SCREEN {
            return None;
        }
        let mut input =
            Grid { side: GRID_SIDE, cell_side: CELL_SIDE, channels: InputShape::SCREEN.stack };
        let (mut layers, mut start) = (Vec::new(), 0);
        for layer in convs {
            let &Layer::Conv { channels, kernel, stride } = layer else { return None };
            let whole_cells = [kernel, stride].iter().all(|size| size % input.cell_side == 0);
            if !whole_cells || ![16, 32, 64].contains(&channels) {
                return None;
            }
            let (window, stride) = (kernel / input.cell_side, stride / input.cell_side);
            let layer = LayerGeometry::new(input, channels, window, stride, start);
            input = Grid { side: layer.positions.isqrt(), cell_side: 1, channels };
            start = layer.weights.end;
            layers.push(layer);
        }
        let dense = LayerGeometry::new(input, width, input.side, 1, start);
        width.is_multiple_of(MAX_BLOCK_SIDE).then_some(Self { convs: layers, dense })
    }

    pub fn layers(&self) -> impl Iterator<Item = &LayerGeometry> {
        self.convs.iter().chain([&self.dense])
    }
}

#[derive(Clone, Copy)]
struct Grid {
    side: usize,
    cell_side: usize,
    channels: usize,
}

impl LayerGeometry {
    fn new(input: Grid, outputs: usize, window: usize, stride: usize, start: usize) -> Self {
        let side = (input.side - window) / stride + 1;
        let mut reach = vec![Vec::new(); input.side * input.side];
        for position in 0..side * side {
            for tap in 0..window * window {
                let y = position / side * stride + tap / window;
                let x = position % side * stride + tap % window;
                reach[y * input.side + x].push((tap as u16, position as u16));
            }
        }
        let (inputs, width) = (input.channels * input.cell_side.pow(2), outputs / LANES);
        Self {
            input_width: inputs / LANES,
            width,
            band_width: width.min(MAX_BLOCK_SIDE / LANES),
            positions: side * side,
            reach,
            bias: start..start + width,
            weights: start + width..start + width + window * window * inputs * width,
            window,
            cell_side: input.cell_side,
        }
    }

    /// Lists where the weights and the bias lie among this layer's lines.
    pub fn strips(&self, visit: &mut dyn FnMut(Strip)) {
        let (cell, side) = (self.cell_side, self.window * self.cell_side);
        let (fan_in, length) = (self.taps() * self.input_width * LANES, self.band_width * LANES);
        for band in 0..self.bands() {
            for input in 0..fan_in {
                let (channel, y, x) = (input / (side * side), input / side % side, input % side);
                let block = self.block(y / cell * self.window + x / cell, band).start;
                let row = (channel * cell + y % cell) * cell + x % cell;
                let packed = (block - self.bias.start) * LANES + row * length;
                visit(Strip {
                    packed,
                    flat: band * length * fan_in + input,
                    stride: fan_in,
                    length,
                });
            }
        }
        let outputs = self.width * LANES;
        visit(Strip { packed: 0, flat: outputs * fan_in, stride: 1, length: outputs });
    }

    pub fn taps(&self) -> usize {
        self.window * self.window
    }

    pub fn bands(&self) -> usize {
        self.width / self.band_width
    }

    pub fn block_length(&self) -> usize {
        self.input_width * LANES * self.band_width
    }

    pub fn block(&self, tap: usize, band: usize) -> Range<usize> {
        let start = self.weights.start + (tap * self.bands() + band) * self.block_length();
        start..start + self.block_length()
    }
}
