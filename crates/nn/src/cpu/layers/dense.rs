//! A linear map and its activation.

use super::{Activation, LayerPass, NativeLayer};
use crate::cpu::Cpu;
use crate::cpu::linear::Linear;
use crate::cpu::matrix::Matrix;
use crate::cpu::packing::Strip;
use crate::cpu::simd::Line;

pub struct Dense {
    pub linear: Linear,
    pub activation: Activation,
}

impl NativeLayer for Dense {
    fn lines(&self) -> usize {
        self.linear.lines()
    }

    fn strips(&self, visit: &mut dyn FnMut(Strip)) {
        self.linear.strips(visit);
    }

    fn forward(&self, cpu: Cpu, weights: &[Line], input: &Matrix) -> Matrix {
        self.activation.of_linear_map(cpu, self.linear, weights, input)
    }

    fn backward(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        output_gradient: Matrix,
        gradient: &mut [Line],
    ) -> Option<Matrix> {
        let of_sums = self.activation.derivative_times(cpu, pass.output, output_gradient);
        self.linear.add_weight_gradient(cpu, pass.input, &of_sums, gradient);
        (!pass.is_first).then(|| self.linear.input_gradient(cpu, pass.weights, &of_sums))
    }

    fn tangent(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        direction: &[Line],
        input_tangent: Option<&Matrix>,
    ) -> Matrix {
        let of_sums = self.linear.tangent(cpu, pass.weights, direction, pass.input, input_tangent);
        self.activation.derivative_times(cpu, pass.output, of_sums)
    }
}
