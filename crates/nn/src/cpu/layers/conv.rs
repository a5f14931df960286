//! A convolution and its activation. Each window of the input becomes a row of a linear map (im2col).

use super::{Activation, LayerPass, NativeLayer};
use crate::cpu::Cpu;
use crate::cpu::linear::Linear;
use crate::cpu::matrix::Matrix;
use crate::cpu::packing::Strip;
use crate::cpu::simd::Line;

/// Observations are taken one at a time, since their windows are several times their size.
pub struct Conv {
    linear: Linear,
    activation: Activation,
    input_size: usize,
    positions: usize,
    /// For each output position and each number in its window, the index in the input. Padding lies
    /// past the input's end.
    sources: Vec<u32>,
}

impl Conv {
    /// Shapes are `[channels, height, width]`.
    pub fn new(
        [inputs, height, width]: [usize; 3],
        [outputs, rows, columns]: [usize; 3],
        [kernel, stride, padding]: [usize; 3],
        activation: Activation,
    ) -> Self {
        let linear = Linear { inputs: inputs * kernel * kernel, outputs };
        let source = |index: usize| {
            let (position, at) = (index / linear.inputs, index % linear.inputs);
            let y = (position / columns * stride + at / kernel % kernel).wrapping_sub(padding);
            let x = (position % columns * stride + at % kernel).wrapping_sub(padding);
            match y < height && x < width {
                true => ((at / (kernel * kernel) * height + y) * width + x) as u32,
                false => u32::MAX,
            }
        };
        let (input_size, positions) = (inputs * height * width, rows * columns);
        let sources = (0..positions * linear.inputs).map(source).collect();
        Self { linear, activation, input_size, positions, sources }
    }

    /// A 3x3 convolution that keeps the size of its input, and has no activation.
    pub fn padded(input @ [_, height, width]: [usize; 3], channels: usize) -> Self {
        Self::new(input, [channels, height, width], [3, 1, 1], Activation::Identity)
    }

    /// One observation's windows, as `[positions, window size]`.
    fn windows(&self, input: &[f32]) -> Matrix {
        let mut windows = Matrix::zeros(self.positions, self.linear.inputs);
        for (position, sources) in self.sources.chunks(self.linear.inputs).enumerate() {
            for (number, &source) in windows.row_mut(position).iter_mut().zip(sources) {
                *number = input.get(source as usize).copied().unwrap_or(0.0);
            }
        }
        windows
    }

    /// Adds the gradient of one observation's windows to that of its input.
    fn add_windows(&self, windows: &Matrix, input: &mut [f32]) {
        for (position, sources) in self.sources.chunks(self.linear.inputs).enumerate() {
            for (number, &source) in windows.row(position).iter().zip(sources) {
                input.get_mut(source as usize).into_iter().for_each(|total| *total += number);
            }
        }
    }

    /// Builds a batch of `[channels, positions]` from each observation's `[positions, channels]`.
    fn channels_first(&self, rows: usize, of_row: impl Fn(usize) -> Matrix) -> Matrix {
        let positions = self.positions;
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
        let mut by_position = Matrix::zeros(self.positions, self.linear.outputs);
        for (channel, plane) in planes.chunks(self.positions).enumerate() {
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
        let of_row = |row| {
            self.activation.of_linear_map(cpu, self.linear, weights, &self.windows(input.row(row)))
        };
        self.channels_first(input.rows(), of_row)
    }

    fn backward(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        output_gradient: Matrix,
        gradient: &mut [Line],
    ) -> Option<Matrix> {
        let (rows, of_sums) = (
            pass.input.rows(),
            self.activation.derivative_times(cpu, pass.output, output_gradient),
        );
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
        self.activation.derivative_times(
            cpu,
            pass.output,
            self.channels_first(pass.input.rows(), of_sums),
        )
    }
}
