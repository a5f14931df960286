//! A convolution. Each window of the input becomes a row of a linear map (im2col).

use super::{LayerPass, NativeLayer};
use crate::cpu::Cpu;
use crate::cpu::linear::Linear;
use crate::cpu::matrix::Matrix;
use crate::cpu::packing::Strip;
use crate::cpu::simd::Line;
use crate::{Operation, Window};

/// Observations are taken one at a time, since their windows are several times their size.
pub struct Conv {
    linear: Linear,
    input_size: usize,
    positions: usize,
    /// For each output position, its window's [`window_sources`].
    sources: Vec<u32>,
}

/// For each place of the `window` on an operation's input, row by row, the indices in that input of
/// the `[channels, kernel, kernel]` numbers that it covers. Padding lies past the input's end.
pub fn window_sources(operation: &Operation, window: Window) -> Vec<u32> {
    let Window { kernel, stride, padding } = window;
    let (&[channels, height, width], &[_, rows, columns]) =
        (&operation.input_shape[..], &operation.output_shape[..])
    else {
        unreachable!("a window slides over an image")
    };
    let size = channels * kernel * kernel;
    let source = |index: usize| {
        let (position, at) = (index / size, index % size);
        let y = (position / columns * stride + at / kernel % kernel).wrapping_sub(padding);
        let x = (position % columns * stride + at % kernel).wrapping_sub(padding);
        match y < height && x < width {
            true => ((at / (kernel * kernel) * height + y) * width + x) as u32,
            false => u32::MAX,
        }
    };
    (0..rows * columns * size).map(source).collect()
}

impl Conv {
    pub fn new(operation: &Operation, window: Window) -> Self {
        let inputs = operation.input_shape[0] * window.kernel * window.kernel;
        let linear = Linear { inputs, outputs: operation.output_shape[0] };
        let (input_size, sources) = (operation.input_size(), window_sources(operation, window));
        Self { linear, input_size, positions: sources.len() / inputs, sources }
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

    fn forward(&self, cpu: Cpu, weights: &[Line], inputs: &[&Matrix]) -> Matrix {
        let of_row = |row| self.linear.forward(cpu, weights, &self.windows(inputs[0].row(row)));
        self.channels_first(inputs[0].rows(), of_row)
    }

    fn backward(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        of_output: Matrix,
        gradient: &mut [Line],
    ) -> Vec<Matrix> {
        let rows = of_output.rows();
        let mut below = pass.needs_input_gradient.then(|| {
            (self.linear.transposed(cpu, pass.weights), Matrix::zeros(rows, self.input_size))
        });
        for row in 0..rows {
            let (windows, of_sums) =
                (self.windows(pass.inputs[0].row(row)), self.channels_last(of_output.row(row)));
            self.linear.add_weight_gradient(cpu, &windows, &of_sums, gradient);
            if let Some((transposed, of_input)) = &mut below {
                self.add_windows(&transposed.input_gradient(cpu, &of_sums), of_input.row_mut(row));
            }
        }
        Vec::from_iter(below.map(|(_, of_input)| of_input))
    }

    fn tangent(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        direction: &[Line],
        of_inputs: &[Option<&Matrix>],
    ) -> Matrix {
        self.channels_first(pass.inputs[0].rows(), |row| {
            let windows = self.windows(pass.inputs[0].row(row));
            let of_windows = of_inputs[0].map(|tangent| self.windows(tangent.row(row)));
            self.linear.tangent(cpu, pass.weights, direction, &windows, of_windows.as_ref())
        })
    }
}
