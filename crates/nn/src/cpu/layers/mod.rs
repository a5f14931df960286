//! The native form of each kind of torso layer, in any size. The main type is [`NativeLayer`].

mod conv;
mod dense;
mod impala;
mod norm;
mod plain;

pub use norm::NormRelu;

use super::linear::Linear;
use super::matrix::Matrix;
use super::packing::Strip;
use super::simd::{LANES, Line, Simd, vectorised};
use super::{Cpu, LINES_PER_TASK};
use crate::{Layer, LayerSpec};

/// A layer over a batch, in which a row is one observation's `[channels, height, width]`.
pub trait NativeLayer {
    /// The length of the packed weights.
    fn lines(&self) -> usize;

    /// Lists where the layer's tensors lie among its packed weights. A layer that is content with
    /// PyTorch's order gives a single strip.
    fn strips(&self, visit: &mut dyn FnMut(Strip));

    fn forward(&self, cpu: Cpu, weights: &[Line], input: &Matrix) -> Matrix;

    /// Adds to the packed `gradient`, and gives the input's if a layer below needs it.
    fn backward(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        output_gradient: Matrix,
        gradient: &mut [Line],
    ) -> Option<Matrix>;

    /// The derivative of the output as the weights move in a packed `direction`. The first layer's
    /// input has no tangent.
    fn tangent(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        direction: &[Line],
        input_tangent: Option<&Matrix>,
    ) -> Matrix;
}

/// A layer's recorded forward pass.
#[derive(Clone, Copy)]
pub struct LayerPass<'a> {
    pub weights: &'a [Line],
    pub input: &'a Matrix,
    pub output: &'a Matrix,
    /// Whether the input is the observations, whose gradient nobody needs.
    pub is_first: bool,
}

/// What a layer does to its sums. Under LayerNorm it leaves them to a [`NormRelu`].
#[derive(Clone, Copy, PartialEq)]
pub enum Activation {
    Relu,
    Identity,
}

impl Activation {
    fn of_linear_map(self, cpu: Cpu, linear: Linear, weights: &[Line], input: &Matrix) -> Matrix {
        match self {
            Self::Relu => linear.forward_with_relu(cpu, weights, input),
            Self::Identity => linear.forward(cpu, weights, input),
        }
    }

    /// Multiplies a gradient or a tangent by the derivative of the activation that gave `output`.
    pub fn derivative_times(self, cpu: Cpu, output: &Matrix, factors: Matrix) -> Matrix {
        if self == Self::Relu { through_relu(cpu, output, factors) } else { factors }
    }
}

/// The `activation` is that of a convolution or a dense layer.
pub fn native_layer(
    layer: Layer,
    spec: &LayerSpec,
    activation: Activation,
) -> Box<dyn NativeLayer> {
    match layer {
        Layer::Conv { kernel, stride, .. } => {
            Box::new(conv::Conv::new(spec.input, spec.output, [kernel, stride, 0], activation))
        }
        Layer::Dense { .. } => Box::new(dense::Dense { linear: Linear::of(spec), activation }),
        Layer::ImpalaStage { ends_in_relu, .. } => {
            let activation = if ends_in_relu { Activation::Relu } else { Activation::Identity };
            Box::new(impala::ImpalaStage::new(spec, activation))
        }
        Layer::Plain(layer) => Box::new(plain::RowByRow::new(layer, spec)),
    }
}

/// Multiplies a gradient or a tangent by the derivative of the ReLU that gave `output`.
fn through_relu(cpu: Cpu, output: &Matrix, mut factors: Matrix) -> Matrix {
    let (level, lines) = (cpu.level, output.all_lines());
    let tasks =
        factors.all_lines_mut().chunks_mut(LINES_PER_TASK).zip(lines.chunks(LINES_PER_TASK));
    cpu.for_each(lines.len() * LANES, tasks, |(factors, outputs)| {
        vectorised!(level, |simd| for (line, output) in factors.iter_mut().zip(outputs) {
            *line = simd.store(simd.where_positive(simd.load(output), simd.load(line)));
        });
    });
    factors
}
