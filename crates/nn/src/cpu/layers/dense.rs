//! A linear map and a ReLU.

use super::{LayerPass, NativeLayer, through_relu};
use crate::LayerSpec;
use crate::cpu::Cpu;
use crate::cpu::linear::Linear;
use crate::cpu::matrix::Matrix;
use crate::cpu::packing::Strip;
use crate::cpu::simd::Line;

pub struct Dense(Linear);

impl Dense {
    pub fn new(spec: &LayerSpec) -> Self {
        Self(Linear::of(spec))
    }
}

impl NativeLayer for Dense {
    fn lines(&self) -> usize {
        self.0.lines()
    }

    fn strips(&self, visit: &mut dyn FnMut(Strip)) {
        self.0.strips(visit);
    }

    fn forward(&self, cpu: Cpu, weights: &[Line], input: &Matrix) -> Matrix {
        self.0.forward_with_relu(cpu, weights, input)
    }

    fn backward(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        output_gradient: Matrix,
        gradient: &mut [Line],
    ) -> Option<Matrix> {
        let of_sums = through_relu(cpu, pass.output, output_gradient);
        self.0.add_weight_gradient(cpu, pass.input, &of_sums, gradient);
        (!pass.is_first).then(|| self.0.input_gradient(cpu, pass.weights, &of_sums))
    }

    fn tangent(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        direction: &[Line],
        input_tangent: Option<&Matrix>,
    ) -> Matrix {
        let of_sums = self.0.tangent(cpu, pass.weights, direction, pass.input, input_tangent);
        through_relu(cpu, pass.output, of_sums)
    }
}
