//! A linear map, which applies a ReLU while its sums are still in the cache.

use super::{LayerPass, NativeLayer};
use crate::cpu::Cpu;
use crate::cpu::linear::Linear;
use crate::cpu::matrix::Matrix;
use crate::cpu::packing::Strip;
use crate::cpu::simd::Line;

pub struct Dense(pub Linear);

impl NativeLayer for Dense {
    fn lines(&self) -> usize {
        self.0.lines()
    }

    fn strips(&self, visit: &mut dyn FnMut(Strip)) {
        self.0.strips(visit);
    }

    fn forward(&self, cpu: Cpu, weights: &[Line], inputs: &[&Matrix]) -> Matrix {
        self.0.forward(cpu, weights, inputs[0])
    }

    fn forward_with_relu(&self, cpu: Cpu, weights: &[Line], inputs: &[&Matrix]) -> Matrix {
        self.0.forward_with_relu(cpu, weights, inputs[0])
    }

    fn backward(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        of_output: Matrix,
        gradient: &mut [Line],
    ) -> Vec<Matrix> {
        self.0.add_weight_gradient(cpu, pass.inputs[0], &of_output, gradient);
        let of_input = || self.0.input_gradient(cpu, pass.weights, &of_output);
        Vec::from_iter(pass.needs_input_gradient.then(of_input))
    }

    fn tangent(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        direction: &[Line],
        of_inputs: &[Option<&Matrix>],
    ) -> Matrix {
        self.0.tangent(cpu, pass.weights, direction, pass.inputs[0], of_inputs[0])
    }
}
