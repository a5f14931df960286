//! [`PlainLayer`], the easy way to write an operation, and [`RowByRow`], which runs it over a batch.

use super::{LayerPass, NativeLayer};
use crate::cpu::Cpu;
use crate::cpu::matrix::Matrix;
use crate::cpu::packing::Strip;
use crate::cpu::simd::{LANES, Line, floats, floats_mut};
use crate::{Operation, TensorSpec};

/// An operation of one input, as plain loops over one observation.
///
/// `weights` are its tensors one after another, and inputs and outputs are flat
/// `[channels, height, width]`. Every slice that a method writes starts at zero, but for the
/// weights' gradient, which it adds to.
pub trait PlainLayer: Sync {
    fn forward(&self, weights: &[f32], input: &[f32], output: &mut [f32]);

    /// From the output's gradient, gives the gradients of the weights and of the input.
    fn backward(
        &self,
        weights: &[f32],
        input: &[f32],
        of_output: &[f32],
        gradients: [&mut [f32]; 2],
    );

    /// The output's derivative as the weights and the input move in two directions. TRPO needs it.
    fn tangent(&self, weights: &[f32], input: &[f32], directions: [&[f32]; 2], output: &mut [f32]);
}

pub struct RowByRow {
    layer: Box<dyn PlainLayer>,
    weights: usize,
    inputs: usize,
    outputs: usize,
}

impl RowByRow {
    pub fn new(layer: impl PlainLayer + 'static, operation: &Operation) -> Self {
        let weights = operation.tensors.iter().map(TensorSpec::size).sum();
        let (inputs, outputs) = (operation.input_size(), operation.output_size());
        Self { layer: Box::new(layer), weights, inputs, outputs }
    }

    fn unpadded<'a>(&self, packed: &'a [Line]) -> &'a [f32] {
        &floats(packed)[..self.weights]
    }
}

impl NativeLayer for RowByRow {
    fn lines(&self) -> usize {
        self.weights.div_ceil(LANES)
    }

    fn strips(&self, visit: &mut dyn FnMut(Strip)) {
        visit(Strip { packed: 0, flat: 0, stride: 1, length: self.weights });
    }

    fn forward(&self, _: Cpu, weights: &[Line], inputs: &[&Matrix]) -> Matrix {
        let mut output = Matrix::zeros(inputs[0].rows(), self.outputs);
        for row in 0..inputs[0].rows() {
            self.layer.forward(self.unpadded(weights), inputs[0].row(row), output.row_mut(row));
        }
        output
    }

    fn backward(
        &self,
        _: Cpu,
        pass: LayerPass,
        of_output: Matrix,
        gradient: &mut [Line],
    ) -> Vec<Matrix> {
        let (weights, gradient) =
            (self.unpadded(pass.weights), &mut floats_mut(gradient)[..self.weights]);
        let mut of_input = Matrix::zeros(pass.inputs[0].rows(), self.inputs);
        for row in 0..pass.inputs[0].rows() {
            let gradients = [&mut *gradient, of_input.row_mut(row)];
            self.layer.backward(weights, pass.inputs[0].row(row), of_output.row(row), gradients);
        }
        vec![of_input]
    }

    fn tangent(
        &self,
        _: Cpu,
        pass: LayerPass,
        direction: &[Line],
        of_inputs: &[Option<&Matrix>],
    ) -> Matrix {
        let (weights, still) = (self.unpadded(pass.weights), vec![0.0; self.inputs]);
        let mut output = Matrix::zeros(pass.inputs[0].rows(), self.outputs);
        for row in 0..pass.inputs[0].rows() {
            let directions =
                [self.unpadded(direction), of_inputs[0].map_or(&still, |it| it.row(row))];
            self.layer.tangent(weights, pass.inputs[0].row(row), directions, output.row_mut(row));
        }
        output
    }
}
