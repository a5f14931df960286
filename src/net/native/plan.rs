//! A network as the kernels see it: every layer is a convolution over a grid of cells.
//!
//! A cell is one position's channels; on the screen it is 4x4 pixels of all four frames. A tap is
//! one cell of a layer's window, and the dense layer's window is its whole input. Each tap has one
//! block of weights `[input channels, outputs]` for each band of up to 64 outputs.

use std::ops::Range;

use tch::Tensor;

use super::kernels::MAX_BLOCK_SIDE;
use super::pixels::{CELL_SIDE, GRID_SIDE};
use super::simd::LANES;
use crate::env::Shape;
use crate::net::layers::Layer;

pub struct Plan {
    pub convs: Vec<Stage>,
    pub dense: Stage,
}

/// One layer. Lengths and ranges are in lines.
pub struct Stage {
    pub input_width: usize,
    pub width: usize,
    pub band_width: usize,
    pub positions: usize,
    /// For each input cell, the taps that see it and the output position of each.
    pub reach: Vec<Vec<(u16, u16)>>,
    /// Where they lie in the flat buffers. The dense layer's weights come last of all.
    pub bias: Range<usize>,
    pub weights: Range<usize>,
    /// The window's side in cells, and a cell's in inputs.
    window: usize,
    cell_side: usize,
}

impl Plan {
    /// `None` unless `layers` are convolutions of sizes that fit the kernels, under one dense layer.
    pub fn of(layers: &[Layer]) -> Option<Self> {
        let (&Layer::Dense { width }, convs @ [_, ..]) = layers.split_last()? else { return None };
        let mut input =
            Grid { side: GRID_SIDE, cell_side: CELL_SIDE, channels: Shape::SCREEN.stack };
        let (mut stages, mut start) = (Vec::new(), 0);
        for layer in convs {
            let &Layer::Conv { channels, kernel, stride } = layer else { return None };
            let [channels, kernel, stride] = [channels, kernel, stride].map(|size| size as usize);
            let whole_cells = [kernel, stride].iter().all(|size| size % input.cell_side == 0);
            if !whole_cells || ![16, 32, 64].contains(&channels) {
                return None;
            }
            let (window, stride) = (kernel / input.cell_side, stride / input.cell_side);
            let stage = Stage::new(input, channels, window, stride, start);
            input = Grid { side: stage.positions.isqrt(), cell_side: 1, channels };
            start = stage.weights.end;
            stages.push(stage);
        }
        let dense = Stage::new(input, width as usize, input.side, 1, start);
        (width as usize).is_multiple_of(MAX_BLOCK_SIDE).then_some(Self { convs: stages, dense })
    }

    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        self.convs.iter().chain([&self.dense])
    }

    /// From PyTorch's order to the kernels'.
    pub fn pack(&self, flat: &Tensor) -> Tensor {
        let packed = flat.empty_like();
        self.pairs(&packed, flat).for_each(|(mut ours, theirs)| ours.copy_(&theirs));
        packed
    }

    pub fn unpack(&self, packed: &Tensor) -> Tensor {
        let flat = packed.empty_like();
        self.pairs(packed, &flat).for_each(|(ours, mut theirs)| theirs.copy_(&ours));
        flat
    }

    /// Views of each bias and weight in the kernels' order and in PyTorch's, in one shape.
    fn pairs(&self, ours: &Tensor, theirs: &Tensor) -> impl Iterator<Item = (Tensor, Tensor)> {
        let part = |flat: &Tensor, start: usize, lines: usize| {
            flat.narrow(0, (start * LANES) as i64, (lines * LANES) as i64)
        };
        self.stages().flat_map(move |stage| {
            let (start, length, width) = (stage.bias.start, stage.weights.len(), stage.width);
            let [bands, band, window, cell] =
                [stage.bands(), stage.band_width * LANES, stage.window, stage.cell_side]
                    .map(|size| size as i64);
            let weights = part(theirs, start, length)
                .view(&[bands, band, -1, window, cell, window, cell][..])
                .permute([3, 5, 0, 2, 4, 6, 1]);
            [
                (part(ours, start, width), part(theirs, start + length, width)),
                (part(ours, start + width, length).view_as(&weights), weights),
            ]
        })
    }
}

#[derive(Clone, Copy)]
struct Grid {
    side: usize,
    cell_side: usize,
    channels: usize,
}

impl Stage {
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
