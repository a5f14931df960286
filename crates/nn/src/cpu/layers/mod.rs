//! The native form of each primitive operation, in any size. The main type is [`NativeLayer`].

mod conv;
mod dense;
mod max_pool;
mod norm;
mod plain;
#[cfg(any(test, feature = "examples"))]
mod rms_norm;
mod sum;

use super::linear::Linear;
use super::matrix::Matrix;
use super::packing::Strip;
use super::simd::{LANES, Line, Simd, vectorised};
use super::{Cpu, LINES_PER_TASK};
use crate::{Operation, Primitive};
use plain::{PlainLayer, RowByRow};

/// The layer that computes an operation, but for a ReLU, which `../torso.rs` applies to its output.
pub fn native_layer(operation: &Operation) -> Box<dyn NativeLayer> {
    match operation.primitive {
        Primitive::Conv { window, .. } => Box::new(conv::Conv::new(operation, window)),
        Primitive::Linear { width } => {
            Box::new(dense::Dense(Linear { inputs: operation.input_size(), outputs: width }))
        }
        Primitive::LayerNorm => Box::new(norm::LayerNorm::new(operation)),
        Primitive::MaxPool(window) => {
            Box::new(RowByRow::new(max_pool::MaxPool::new(operation, window), operation))
        }
        Primitive::Add | Primitive::Relu | Primitive::Flatten => Box::new(sum::Sum),
        #[cfg(any(test, feature = "examples"))]
        Primitive::RmsNorm => Box::new(RowByRow::new(rms_norm::RmsNorm, operation)),
    }
}

/// An operation over a batch, in which a row is one observation's `[channels, height, width]`.
pub trait NativeLayer: Sync {
    /// The length of the packed weights.
    fn lines(&self) -> usize {
        0
    }

    /// Lists where the layer's tensors lie among its packed weights. A layer that keeps PyTorch's
    /// order gives a single strip.
    fn strips(&self, _visit: &mut dyn FnMut(Strip)) {}

    /// Whether a training pass must record the inputs. If not, [`LayerPass::inputs`] may be empty.
    fn derivatives_read_inputs(&self) -> bool {
        true
    }

    fn forward(&self, cpu: Cpu, weights: &[Line], inputs: &[&Matrix]) -> Matrix;

    fn forward_with_relu(&self, cpu: Cpu, weights: &[Line], inputs: &[&Matrix]) -> Matrix {
        let (level, mut sums) = (cpu.level, self.forward(cpu, weights, inputs));
        vectorised!(level, |simd| relu(simd, sums.all_lines_mut()));
        sums
    }

    /// Adds to the packed `gradient`, and gives each input's gradient if the pass needs them.
    fn backward(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        of_output: Matrix,
        gradient: &mut [Line],
    ) -> Vec<Matrix>;

    /// The derivative of the output as the weights move in a packed `direction`. An input that
    /// depends on no weights has no tangent. A layer without weights is given at least one.
    fn tangent(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        direction: &[Line],
        of_inputs: &[Option<&Matrix>],
    ) -> Matrix;
}

/// A layer's recorded forward pass.
#[derive(Clone, Copy)]
pub struct LayerPass<'a> {
    pub weights: &'a [Line],
    pub inputs: &'a [&'a Matrix],
    /// Whether any input depends on weights.
    pub needs_input_gradient: bool,
}

/// A ReLU in place, which lets NaN through.
#[inline(always)]
pub fn relu(simd: impl Simd, sums: &mut [Line]) {
    for line in sums {
        *line = simd.store(simd.where_positive(simd.load(line), simd.load(line)));
    }
}

/// Multiplies a gradient or a tangent by the derivative of the ReLU that gave `output`.
pub fn through_relu(cpu: Cpu, output: &Matrix, mut factors: Matrix) -> Matrix {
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
