//! A convolution and a ReLU. Each window of the input becomes a row of a linear map (im2col).

use super::{LayerPass, NativeLayer, through_relu};
use crate::LayerSpec;
use crate::cpu::Cpu;
use crate::cpu::linear::Linear;
use crate::cpu::matrix::Matrix;
use crate::cpu::packing::Strip;
use crate::cpu::simd::Line;

/// Observations are taken one at a time, since their windows are several times their size.
pub struct Conv {
    linear: Linear,
    input_size: usize,
    /// For each output position, the index in the input at which its window starts.
    corners: Vec<usize>,
    /// For each number in a window, its distance from that corner.
    offsets: Vec<usize>,
}

impl Conv {
    pub fn new(spec: &LayerSpec, kernel: usize, stride: usize) -> Self {
        let ([inputs, height, width], [outputs, rows, columns]) = (spec.input, spec.output);
        let corner = |at: usize| (at / columns * width + at % columns) * stride;
        let offset = |at: usize| {
            let (channel, y, x) = (at / (kernel * kernel), at / kernel % kernel, at % kernel);
            (channel * height + y) * width + x
        };
        let linear = Linear { inputs: inputs * kernel * kernel, outputs };
        Self {
            linear,
            input_size: inputs * height * width,
            corners: (0..rows * columns).map(corner).collect(),
            offsets: (0..linear.inputs).map(offset).collect(),
        }
    }

    /// One observation's windows, as `[positions, window size]`.
    fn windows(&self, input: &[f32]) -> Matrix {
        let mut windows = Matrix::zeros(self.corners.len(), self.offsets.len());
        for (position, corner) in self.corners.iter().enumerate() {
            for (number, offset) in windows.row_mut(position).iter_mut().zip(&self.offsets) {
                *number = input[corner + offset];
            }
        }
        windows
    }

    /// Adds the gradient of one observation's windows to that of its input.
    fn add_windows(&self, windows: &Matrix, input: &mut [f32]) {
        for (position, corner) in self.corners.iter().enumerate() {
            for (number, offset) in windows.row(position).iter().zip(&self.offsets) {
                input[corner + offset] += number;
            }
        }
    }

    /// Builds a batch of `[channels, positions]` from each observation's `[positions, channels]`.
    fn channels_first(&self, rows: usize, of_row: impl Fn(usize) -> Matrix) -> Matrix {
        let positions = self.corners.len();
        let mut batch = Matrix::zeros(rows, self.linear.outputs * positions);
        for row in 0..rows {
            let by_position = of_row(row);
            for (channel, plane) in batch.row_mut(row).chunks_mut(positions).enumerate() {
                (0..positions).for_each(|at| plane[at] = by_position.row(at)[channel]);
            }
        }
        batch
    }

    /// Undoes [`Self::channels_first`] for one observation.
    fn channels_last(&self, planes: &[f32]) -> Matrix {
        let mut by_position = Matrix::zeros(self.corners.len(), self.linear.outputs);
        for (channel, plane) in planes.chunks(self.corners.len()).enumerate() {
            (0..plane.len()).for_each(|at| by_position.row_mut(at)[channel] = plane[at]);
        }
        by_position
    }
}

impl NativeLayer for Conv {
    fn lines(&self) -> usize {
        self.linear.lines()
    }

    fn strips(&self, visit: &mut dyn FnMut(Strip)) {
        self.linear.strips(visit);
    }

    fn forward(&self, cpu: Cpu, weights: &[Line], input: &Matrix) -> Matrix {
        let of_row =
            |row| self.linear.forward_with_relu(cpu, weights, &self.windows(input.row(row)));
        self.channels_first(input.rows(), of_row)
    }

    fn backward(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        output_gradient: Matrix,
        gradient: &mut [Line],
    ) -> Option<Matrix> {
        let (rows, of_sums) = (pass.input.rows(), through_relu(cpu, pass.output, output_gradient));
        let mut below = (!pass.is_first).then(|| {
            (self.linear.transposed(cpu, pass.weights), Matrix::zeros(rows, self.input_size))
        });
        for row in 0..rows {
            let (windows, of_sums) =
                (self.windows(pass.input.row(row)), self.channels_last(of_sums.row(row)));
            self.linear.add_weight_gradient(cpu, &windows, &of_sums, gradient);
            if let Some((transposed, of_input)) = &mut below {
                self.add_windows(&transposed.input_gradient(cpu, &of_sums), of_input.row_mut(row));
            }
        }
        below.map(|(_, of_input)| of_input)
    }

    fn tangent(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        direction: &[Line],
        input_tangent: Option<&Matrix>,
    ) -> Matrix {
        let of_sums = |row| {
            let windows = self.windows(pass.input.row(row));
            let of_windows = input_tangent.map(|tangent| self.windows(tangent.row(row)));
            self.linear.tangent(cpu, pass.weights, direction, &windows, of_windows.as_ref())
        };
        through_relu(cpu, pass.output, self.channels_first(pass.input.rows(), of_sums))
    }
}
