//! A torso as the kernels see it: every layer is a convolution over a grid of cells.
//!
//! A cell is one position's channels; on the screen it is 4x4 pixels of all four frames. A tap is
//! one cell of a layer's window, and the dense layer's window is its whole input. Each tap has one
//! block of weights `[input channels, outputs]`, or in the dense layer one for each band of 64 outputs.

use std::ops::Range;

use super::cells::{CELL_SIDE, GRID_SIDE};
use crate::cpu::packing::Strip;
use crate::cpu::simd::LANES;
use crate::{InputShape, Primitive, Torso, Window};

/// A convolution's window has at most this many cells.
const MOST_TAPS: usize = 16;
/// A convolution has at most this many channels, so that int16 keeps its precision.
const MOST_CHANNELS: usize = 256;
/// The outputs in one band of the dense layer.
const BAND: usize = 64;

pub struct Geometry {
    pub convs: Vec<LayerGeometry>,
    pub dense: LayerGeometry,
    /// How many of the torso's first operations these layers compute.
    pub operations: usize,
}

/// One layer. Lengths and ranges are in lines.
pub struct LayerGeometry {
    /// The layer's place in [`Geometry::layers`].
    pub index: usize,
    pub input_width: usize,
    pub width: usize,
    pub band_width: usize,
    /// The sides of the input and the output, the kernel and the stride are in cells.
    pub input_side: usize,
    side: usize,
    pub kernel: usize,
    pub stride: usize,
    /// What follows the sums. A convolution always has a ReLU, and the dense layer never a LayerNorm.
    pub has_layer_norm: bool,
    pub has_relu: bool,
    /// Where the bias and the weights lie in a packed buffer. The dense layer's weights come last.
    pub bias: Range<usize>,
    pub weights: Range<usize>,
    /// A cell's side in inputs.
    cell_side: usize,
}

impl Geometry {
    /// The geometry of a torso's first operations, if they see screens and are a chain of
    /// `(Conv LayerNorm? Relu)+ Flatten Linear Relu?` in sizes that fit the kernels.
    pub fn of(torso: &Torso, input: InputShape) -> Option<Self> {
        if input != InputShape::SCREEN {
            return None;
        }
        let chain = (0..).map_while(|value| torso.sole_reader(value));
        let mut chain = chain.map(|operation| operation.primitive).enumerate().peekable();
        let mut input = Grid { side: GRID_SIDE, cell_side: CELL_SIDE, channels: input.stack };
        let mut convs = Vec::new();
        while let Some(&(_, Primitive::Conv { channels, window })) = chain.peek() {
            chain.next();
            let has_layer_norm = chain.next_if(|(_, it)| *it == Primitive::LayerNorm).is_some();
            chain.next_if(|(_, it)| *it == Primitive::Relu)?;
            let Window { kernel, stride, padding: 0 } = window else { return None };
            let whole_cells = [kernel, stride].iter().all(|size| size % input.cell_side == 0);
            let [kernel, stride] = [kernel, stride].map(|size| size / input.cell_side);
            let whole_lines = channels.is_multiple_of(LANES) && channels <= MOST_CHANNELS;
            if !whole_cells || !whole_lines || kernel * kernel > MOST_TAPS {
                return None;
            }
            let layer = LayerGeometry::new(&convs, input, [channels; 2], kernel, stride);
            input = Grid { side: layer.side, cell_side: 1, channels };
            convs.push(LayerGeometry { has_layer_norm, ..layer });
        }
        let ((_, Primitive::Flatten), (index, Primitive::Linear { width })) =
            (chain.next()?, chain.next()?)
        else {
            return None;
        };
        let has_relu = matches!(chain.next(), Some((_, Primitive::Relu)));
        let dense = LayerGeometry::new(&convs, input, [width, BAND], input.side, 1);
        let (dense, operations) =
            (LayerGeometry { has_relu, ..dense }, index + 1 + usize::from(has_relu));
        (!convs.is_empty() && width.is_multiple_of(BAND)).then_some(Self {
            convs,
            dense,
            operations,
        })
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
    fn new(
        below: &[Self],
        input: Grid,
        [outputs, band]: [usize; 2],
        kernel: usize,
        stride: usize,
    ) -> Self {
        let start = below.last().map_or(0, |layer| layer.weights.end);
        let (inputs, width) = (input.channels * input.cell_side.pow(2), outputs / LANES);
        Self {
            index: below.len(),
            input_width: inputs / LANES,
            width,
            band_width: band / LANES,
            input_side: input.side,
            side: (input.side - kernel) / stride + 1,
            kernel,
            stride,
            has_layer_norm: false,
            has_relu: true,
            bias: start..start + width,
            weights: start + width..start + width + kernel * kernel * inputs * width,
            cell_side: input.cell_side,
        }
    }

    /// Lists where the weights and the bias lie among this layer's lines.
    pub fn strips(&self, visit: &mut dyn FnMut(Strip)) {
        let (cell, side) = (self.cell_side, self.kernel * self.cell_side);
        let (fan_in, length) = (self.taps() * self.input_width * LANES, self.band_width * LANES);
        for band in 0..self.bands() {
            for input in 0..fan_in {
                let (channel, y, x) = (input / (side * side), input / side % side, input % side);
                let block = self.block(y / cell * self.kernel + x / cell, band).start;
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
        self.kernel * self.kernel
    }

    pub fn bands(&self) -> usize {
        self.width / self.band_width
    }

    pub fn block_length(&self) -> usize {
        self.input_width * LANES * self.band_width
    }

    /// The length of all of a tap's blocks.
    pub fn tap_length(&self) -> usize {
        self.bands() * self.block_length()
    }

    /// The row of the output in which `tap` sees row `y` of the input, if there is one.
    pub fn output_row(&self, tap: usize, y: usize) -> Option<usize> {
        let top = y.checked_sub(tap / self.kernel)?;
        Some(top / self.stride).filter(|&row| top.is_multiple_of(self.stride) && row < self.side)
    }

    /// How many taps can see the same row of the input.
    pub fn taps_per_input(&self) -> usize {
        self.kernel.div_ceil(self.stride) * self.kernel
    }

    /// Where `tap` has its block among those of the taps that see the same row of the input.
    pub fn share(&self, tap: usize) -> Range<usize> {
        let index = tap / self.kernel / self.stride * self.kernel + tap % self.kernel;
        index * self.block_length()..(index + 1) * self.block_length()
    }

    fn block(&self, tap: usize, band: usize) -> Range<usize> {
        let start = self.weights.start + (tap * self.bands() + band) * self.block_length();
        start..start + self.block_length()
    }
}
