//! Turns a torso's first operations into a [`Geometry`], with as few grids as it can.

use super::blocks::{MapShape, TapBlocks};
use super::geometry::{Form, Geometry, Grid, Kind, Layer, POINT, Reader, Role, Source};
use crate::cpu::gemm::LONGEST_INT16_SUM;
use crate::cpu::layer_norm::LayerNorm;
use crate::cpu::simd::LANES;
use crate::{Operation, Primitive, Torso, Window};

/// A smaller cell would make products too short to be quick, so a whole window is then one cell.
const LEAST_CELL_BYTES: usize = 32;
/// The lines of outputs in one band of the dense layer, at most.
const BAND_WIDTH: usize = 4;

/// One of the torso's values.
#[derive(Clone, Copy)]
struct Value {
    layer: usize,
    is_rectified: bool,
    /// Whether just one operation reads it, which may then change it in place.
    has_one_reader: bool,
}

struct Fusion {
    is_int16: bool,
    layers: Vec<Layer>,
}

impl Geometry {
    /// Gives `None` unless the torso begins with operations on pictures that include a convolution.
    pub fn of(torso: &Torso, is_int16: bool) -> Option<Self> {
        let (on_pictures, rest) = torso.operations().split_at(operations_on_pictures(torso));
        if !on_pictures.iter().any(|it| matches!(it.primitive, Primitive::Conv { .. })) {
            return None;
        }
        let mut fusion = Fusion { is_int16, layers: vec![cells(torso)] };
        let mut values = vec![Value { layer: 0, is_rectified: false, has_one_reader: false }];
        for operation in on_pictures {
            let inputs = Vec::from_iter(operation.inputs.iter().map(|&it| values[it]));
            let is_relu = operation.primitive == Primitive::Relu;
            let reads = torso.operations().iter().flat_map(|it| &it.inputs);
            values.push(Value {
                layer: fusion.add(operation, &inputs),
                is_rectified: is_relu,
                has_one_reader: reads.filter(|&&it| it == values.len()).count() == 1,
            });
        }

        let chain = (on_pictures.len()..).take(rest.len()).map_while(|it| torso.sole_reader(it));
        let chain = Vec::from_iter(chain.map(|operation| operation.primitive));
        Some(fusion.finish(values[on_pictures.len()], on_pictures.len(), &chain))
    }

    /// Whether no sum is so long that int16 would lose its precision.
    pub fn suits_int16(&self) -> bool {
        let longest_side = |map: &TapBlocks| map.input_width.max(map.shape.band_width) * LANES;
        self.linear_maps().all(|map| longest_side(map) <= LONGEST_INT16_SUM)
    }
}

/// How many of the first operations give pictures, if the others read nothing but the last of those.
fn operations_on_pictures(torso: &Torso) -> usize {
    use Primitive::{Add, Conv, LayerNorm, MaxPool, Relu};
    let operations = torso.operations();
    let is_known =
        |it: &&Operation| matches!(it.primitive, Conv { .. } | MaxPool(_) | Relu | LayerNorm | Add);
    let reads_below =
        |count: usize| operations[count..].iter().flat_map(|it| &it.inputs).any(|&it| it < count);
    (0..=operations.iter().take_while(is_known).count()).rfind(|&it| !reads_below(it)).unwrap_or(0)
}

/// The picture's cells. They are single pixels, unless only a convolution reads the picture.
fn cells(torso: &Torso) -> Layer {
    let &[depth, mut rows, mut columns] = torso.shape_of(0) else { unreachable!("a picture") };
    let mut cell = POINT;
    if let Some(Operation { primitive: Primitive::Conv { window, .. }, output_shape, .. }) =
        torso.sole_reader(0)
    {
        let Window { kernel, stride, .. } = *window;
        let is_tiled = kernel.is_multiple_of(stride) && depth * stride * stride >= LEAST_CELL_BYTES;
        cell = Window { kernel: if is_tiled { stride } else { kernel }, ..*window };
        [rows, columns] = [1, 2].map(|side| output_shape[side] + kernel / cell.kernel - 1);
    }
    let grid = Grid { rows, columns, channels: depth * cell.kernel * cell.kernel, margin: 0 };
    Layer {
        kind: Kind::Cells,
        grid,
        window: cell,
        input: Source::default(),
        shortcut: None,
        shortcut_is_in_key: false,
        layer_norm: None,
        forms: Vec::new(),
        readers: Vec::new(),
        is_differentiable: false,
    }
}

impl Fusion {
    /// Makes an operation a layer, or a part of one, and gives that layer.
    fn add(&mut self, operation: &Operation, inputs: &[Value]) -> usize {
        let input = inputs[0];
        match operation.primitive {
            Primitive::Relu => input.layer,
            Primitive::Conv { channels, mut window } => {
                let below = &self.layers[input.layer];
                let is_on_cells = input.layer == 0 && below.window != POINT;
                let cell_side = if is_on_cells { below.window.kernel } else { 1 };
                if is_on_cells {
                    window = Window { kernel: window.kernel / cell_side, ..POINT };
                }
                let blocks = self.next_blocks(MapShape {
                    rows: window.kernel,
                    columns: window.kernel,
                    inputs: below.grid.channels,
                    cell_side,
                    outputs: channels,
                    band_width: channels.div_ceil(LANES),
                });
                self.push(Kind::Conv(blocks), window, input, operation)
            }
            Primitive::MaxPool(window) => self.push(Kind::MaxPool, window, input, operation),
            Primitive::LayerNorm => {
                let index = match self.can_change(input) {
                    true => input.layer,
                    false => self.push(Kind::MaxPool, POINT, input, operation),
                };
                let layer = &mut self.layers[index];
                layer.layer_norm = Some(LayerNorm::new(layer.grid.channels));
                layer.forms.push(Form::FLOATS);
                index
            }
            Primitive::Add => self.add_sum([input, inputs[1]], operation),
            other => unreachable!("{other:?} is left to the plain layers"),
        }
    }

    fn add_sum(&mut self, mut terms: [Value; 2], operation: &Operation) -> usize {
        terms.sort_by_key(|term| term.layer);
        let [shortcut, main] = terms;
        let Layer { shortcut: taken, window, .. } = &self.layers[main.layer];
        let can_key = *window == POINT || self.determines(main.layer, shortcut.layer);
        let index = match self.can_change(main) && taken.is_none() && can_key {
            true => main.layer,
            false => self.push(Kind::MaxPool, POINT, main, operation),
        };
        let shortcut_is_in_key = !self.determines(index, shortcut.layer);
        let source = self.read(shortcut, false, Role::ShortcutOf(index));
        let is_differentiable = self.layers[shortcut.layer].is_differentiable;
        let layer = &mut self.layers[index];
        (layer.shortcut, layer.shortcut_is_in_key) = (Some(source), shortcut_is_in_key);
        layer.is_differentiable |= is_differentiable;
        index
    }

    /// Whether the operation that reads `value` can be done in the layer that gives it.
    fn can_change(&self, value: Value) -> bool {
        value.has_one_reader && !value.is_rectified && self.layers[value.layer].layer_norm.is_none()
    }

    /// Whether a layer's patch tells which patch an `earlier` layer has at the same position.
    fn determines(&self, index: usize, earlier: usize) -> bool {
        let Layer { window, input, .. } = &self.layers[index];
        let is_centred = window.stride == 1 && window.kernel == 2 * window.padding + 1;
        index == earlier || index > earlier && is_centred && self.determines(input.layer, earlier)
    }

    fn push(&mut self, kind: Kind, window: Window, input: Value, operation: &Operation) -> usize {
        let &[channels, rows, columns] = &operation.output_shape[..] else { unreachable!() };
        let (index, is_conv) = (self.layers.len(), matches!(kind, Kind::Conv(_)));
        let layer = Layer {
            kind,
            grid: Grid { rows, columns, channels, margin: 0 },
            window,
            input: self.read(input, is_conv, Role::InputOf(index)),
            shortcut: None,
            shortcut_is_in_key: false,
            layer_norm: None,
            forms: Vec::new(),
            readers: Vec::new(),
            is_differentiable: is_conv || self.layers[input.layer].is_differentiable,
        };
        self.layers.push(layer);
        index
    }

    /// Has a layer keep `value` for a reader, in the form of a product's operand or as floats.
    fn read(&mut self, value: Value, is_multiplied: bool, role: Role) -> Source {
        let Value { layer, is_rectified, .. } = value;
        let Layer { forms, readers, .. } = &mut self.layers[layer];
        let form = Form { is_rectified, is_int16: is_multiplied && self.is_int16 };
        readers.push(Reader { role, is_rectified });
        if !forms.contains(&form) {
            forms.push(form);
        }
        Source { layer, form: forms.iter().position(|&it| it == form).expect("the form") }
    }

    fn next_blocks(&self, shape: MapShape) -> TapBlocks {
        TapBlocks::after(self.layers.iter().rev().find_map(Layer::conv), shape)
    }

    /// Adds the dense layer, if the `chain` of operations after the first ones begins with one.
    fn finish(mut self, mut top: Value, mut operations: usize, chain: &[Primitive]) -> Geometry {
        use Primitive::{Flatten, Linear, Relu};
        let (mut dense, mut ends_in_relu) = (None, false);
        if let [Flatten, Linear { width }, after @ ..]
        | [Flatten, Relu, Linear { width }, after @ ..] = chain
        {
            top.is_rectified |= chain[1] == Relu;
            ends_in_relu = after.first() == Some(&Relu);
            operations += chain.len() - after.len() + usize::from(ends_in_relu);
            let Grid { rows, columns, channels, .. } = self.layers[top.layer].grid;
            let divides = |band: &usize| width.div_ceil(LANES).is_multiple_of(*band);
            dense = Some(self.next_blocks(MapShape {
                rows,
                columns,
                inputs: channels,
                cell_side: 1,
                outputs: *width,
                band_width: (1..=BAND_WIDTH).rfind(divides).unwrap_or(1),
            }));
        }
        let (top, mut layers) = (self.read(top, dense.is_some(), Role::Top), self.layers);
        let margin = layers[1..].iter().map(|layer| layer.window.padding).max().unwrap_or(0);
        layers.iter_mut().for_each(|layer| layer.grid.margin = margin);
        Geometry { layers, top, dense, ends_in_relu, operations }
    }
}
