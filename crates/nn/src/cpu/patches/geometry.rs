//! A torso as the kernels see it: grids of patches, each made from windows on an earlier grid.
//!
//! A layer is one convolution or max-pool, with any residual sum and LayerNorm that follow it. A ReLU
//! is no layer: it is a [`Form`] in which a layer keeps its values for those that read them.

use std::ops::Range;

use super::blocks::TapBlocks;
use crate::Window;
use crate::cpu::layer_norm::LayerNorm;
use crate::cpu::simd::LANES;

/// The window that sees just its own position.
pub const POINT: Window = Window { kernel: 1, stride: 1, padding: 0 };

pub struct Geometry {
    /// The first is the picture's cells, and each of the others reads earlier ones.
    pub layers: Vec<Layer>,
    /// The grid that gives the features.
    pub top: Source,
    /// The linear map of the flattened top grid. Without one, that grid is the features.
    pub dense: Option<TapBlocks>,
    /// Whether a ReLU follows the dense layer.
    pub ends_in_relu: bool,
    /// How many of the torso's first operations all this computes.
    pub operations: usize,
}

pub struct Layer {
    pub kind: Kind,
    pub grid: Grid,
    /// Where a patch looks in the `input`. A cell looks at the picture, and has no `input`.
    pub window: Window,
    pub input: Source,
    /// What is added to a patch's sums, from the same position of another grid.
    pub shortcut: Option<Source>,
    /// Whether two patches with the same window can differ in their shortcut.
    pub shortcut_is_in_key: bool,
    pub layer_norm: Option<LayerNorm>,
    /// Under LayerNorm the first is [`Form::FLOATS`].
    pub forms: Vec<Form>,
    pub readers: Vec<Reader>,
    /// Whether it depends on any weights, and so has a gradient and a tangent.
    pub is_differentiable: bool,
}

pub enum Kind {
    Cells,
    Conv(TapBlocks),
    /// With the window [`POINT`], this is a copy.
    MaxPool,
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub rows: usize,
    pub columns: usize,
    pub channels: usize,
    /// The columns of padding on each side of a row's ids. All grids have the same.
    pub margin: usize,
}

/// One way in which a layer keeps its patches' values.
#[derive(Clone, Copy, PartialEq)]
pub struct Form {
    pub is_rectified: bool,
    pub is_int16: bool,
}

/// The values that something reads: a layer's, in one of its [`Layer::forms`].
#[derive(Clone, Copy, Default)]
pub struct Source {
    pub layer: usize,
    pub form: usize,
}

/// Something that reads a layer, and so gives it a gradient.
#[derive(Clone, Copy)]
pub struct Reader {
    pub role: Role,
    pub is_rectified: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    InputOf(usize),
    ShortcutOf(usize),
    Top,
}

impl Form {
    pub const FLOATS: Self = Self { is_rectified: false, is_int16: false };
}

impl Grid {
    /// The lines of a patch's values.
    pub fn width(self) -> usize {
        self.channels.div_ceil(LANES)
    }

    /// The ids that an observation has in a row.
    pub fn pitch(self) -> usize {
        self.columns + 2 * self.margin
    }
}

impl Geometry {
    /// Each convolution's weights and then the dense layer's, as they lie in a packed buffer.
    pub fn linear_maps(&self) -> impl Iterator<Item = &TapBlocks> {
        self.layers.iter().filter_map(Layer::conv).chain(&self.dense)
    }

    /// How many numbers it gives for an observation.
    pub fn features(&self) -> usize {
        let Grid { rows, columns, channels, .. } = self.top_grid();
        self.dense.as_ref().map_or(channels * rows * columns, |dense| dense.shape.outputs)
    }

    pub fn top_grid(&self) -> Grid {
        self.layers[self.top.layer].grid
    }
}

impl Layer {
    pub fn conv(&self) -> Option<&TapBlocks> {
        if let Kind::Conv(blocks) = &self.kind { Some(blocks) } else { None }
    }

    /// Whether its patches are just those of its input, so that they need not be looked up.
    pub fn has_ids_of_input(&self) -> bool {
        self.window == POINT && !self.shortcut_is_in_key && !matches!(self.kind, Kind::Cells)
    }

    /// The rows of an input with some `input_rows` that the windows of row `y` cover, without padding.
    pub fn rows_below(&self, y: usize, input_rows: usize) -> Range<usize> {
        let Window { kernel, stride, padding } = self.window;
        let limited = |row: usize| row.saturating_sub(padding).min(input_rows);
        limited(y * stride)..limited(y * stride + kernel)
    }

    /// The rows whose windows cover row `y` of the input.
    pub fn rows_above(&self, y: usize) -> Range<usize> {
        let Window { kernel, stride, padding } = self.window;
        let first = (y + padding + 1).saturating_sub(kernel).div_ceil(stride);
        first..((y + padding) / stride + 1).min(self.grid.rows)
    }

    /// The first of the taps with which row `y` sees row `input_y` of the input. The others follow it.
    pub fn first_tap(&self, y: usize, input_y: usize) -> usize {
        let Window { kernel, stride, padding } = self.window;
        (input_y + padding - y * stride) * kernel
    }
}
