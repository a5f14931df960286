//! Runs a [`PlainLayer`] over a batch, row after row.

use super::{LayerPass, NativeLayer};
use crate::cpu::Cpu;
use crate::cpu::matrix::Matrix;
use crate::cpu::packing::Strip;
use crate::cpu::simd::{LANES, Line, floats, floats_mut};
use crate::{LayerSpec, PlainLayer};

pub struct RowByRow {
    layer: &'static dyn PlainLayer,
    weights: usize,
    inputs: usize,
    outputs: usize,
}

impl RowByRow {
    pub fn new(layer: &'static dyn PlainLayer, spec: &LayerSpec) -> Self {
        let [inputs, outputs] = [spec.input, spec.output].map(|shape| shape.iter().product());
        Self { layer, weights: spec.range.len(), inputs, outputs }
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

    fn forward(&self, _: Cpu, weights: &[Line], input: &Matrix) -> Matrix {
        let mut output = Matrix::zeros(input.rows(), self.outputs);
        for row in 0..input.rows() {
            self.layer.forward(self.unpadded(weights), input.row(row), output.row_mut(row));
        }
        output
    }

    fn backward(
        &self,
        _: Cpu,
        pass: LayerPass,
        of_output: Matrix,
        gradient: &mut [Line],
    ) -> Option<Matrix> {
        let (weights, gradient) =
            (self.unpadded(pass.weights), &mut floats_mut(gradient)[..self.weights]);
        let mut of_input = Matrix::zeros(pass.input.rows(), self.inputs);
        for row in 0..pass.input.rows() {
            let gradients = [&mut *gradient, of_input.row_mut(row)];
            self.layer.backward(weights, pass.input.row(row), of_output.row(row), gradients);
        }
        (!pass.is_first).then_some(of_input)
    }

    fn tangent(
        &self,
        _: Cpu,
        pass: LayerPass,
        direction: &[Line],
        of_input: Option<&Matrix>,
    ) -> Matrix {
        let (weights, still) = (self.unpadded(pass.weights), vec![0.0; self.inputs]);
        let mut output = Matrix::zeros(pass.input.rows(), self.outputs);
        for row in 0..pass.input.rows() {
            let directions = [self.unpadded(direction), of_input.map_or(&still, |it| it.row(row))];
            self.layer.tangent(weights, pass.input.row(row), directions, output.row_mut(row));
        }
        output
    }
}
