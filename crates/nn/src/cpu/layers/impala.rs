//! A stage of the IMPALA network: a convolution, a max-pool, and two residual blocks.
//!
//! It is written to be plain. A backward or tangent pass repeats the forward one, and keeps nothing.

use std::ops::Range;

use super::conv::Conv;
use super::{Activation, LayerPass, NativeLayer, through_relu};
use crate::cpu::Cpu;
use crate::cpu::matrix::Matrix;
use crate::cpu::packing::Strip;
use crate::cpu::simd::{LANES, Line, Portable, add};
use crate::{IMPALA_CONVS, LayerSpec};

pub struct ImpalaStage {
    /// The first convolution and then each block's two, with their places among the packed weights.
    convs: Vec<(Conv, Range<usize>)>,
    /// Where each of those starts among the flat weights.
    flat_starts: Vec<usize>,
    /// For each output of the max-pool, the inputs in its window.
    windows: Vec<Vec<usize>>,
    unpooled_size: usize,
    activation: Activation,
}

/// A stage's forward pass.
struct Activations {
    /// For each row and output of the max-pool, the input that it took.
    largest: Vec<Vec<usize>>,
    /// The input of each convolution after the first, which is a ReLU's output.
    conv_inputs: Vec<Matrix>,
    output: Matrix,
}

impl ImpalaStage {
    pub fn new(spec: &LayerSpec, activation: Activation) -> Self {
        let ([_, height, width], [channels, rows, columns]) = (spec.input, spec.output);
        let (mut convs, mut flat_starts, mut lines, mut flat) = (vec![], vec![], 0, 0);
        for (index, tensors) in spec.tensors.chunks(2).enumerate() {
            let input = if index == 0 { spec.input } else { spec.output };
            let conv = Conv::padded(input, channels);
            let range = lines..lines + conv.lines();
            flat_starts.push(flat);
            (lines, flat) = (range.end, flat + tensors[0].size() + tensors[1].size());
            convs.push((conv, range));
        }
        let around =
            |centre: usize, length: usize| centre.saturating_sub(1)..length.min(centre + 2);
        let window = |at: usize| {
            let (channel, y, x) = (at / (rows * columns), at / columns % rows, at % columns);
            let row = |y| around(2 * x, width).map(move |x| (channel * height + y) * width + x);
            around(2 * y, height).flat_map(row).collect()
        };
        let windows = (0..channels * rows * columns).map(window).collect();
        Self { convs, flat_starts, windows, unpooled_size: channels * height * width, activation }
    }

    fn run(&self, cpu: Cpu, weights: &[Line], input: &Matrix) -> Activations {
        let convolve = |index: usize, input: &Matrix| {
            let (conv, range) = &self.convs[index];
            conv.forward(cpu, &weights[range.clone()], input)
        };
        let unpooled = convolve(0, input);
        let largest = Vec::from_iter((0..input.rows()).map(|row| {
            let x = unpooled.row(row);
            let larger = |best: usize, at: usize| if x[at] > x[best] { at } else { best };
            Vec::from_iter(self.windows.iter().flat_map(|it| it.iter().copied().reduce(larger)))
        }));
        let (mut flow, mut conv_inputs) = (pool(&unpooled, &largest), Vec::new());
        for first in (1..IMPALA_CONVS).step_by(2) {
            let mut branch = flow.clone();
            for index in [first, first + 1] {
                conv_inputs.push(relu(cpu, branch));
                branch = convolve(index, &conv_inputs[index - 1]);
            }
            add(Portable, flow.all_lines_mut(), branch.all_lines());
        }
        let output = if self.activation == Activation::Relu { relu(cpu, flow) } else { flow };
        Activations { largest, conv_inputs, output }
    }

    /// The pass of one convolution, within that of the stage.
    fn conv_pass<'a>(
        &self,
        index: usize,
        pass: LayerPass<'a>,
        inputs: &'a [Matrix],
    ) -> LayerPass<'a> {
        let weights = &pass.weights[self.convs[index].1.clone()];
        match index.checked_sub(1) {
            None => LayerPass { weights, ..pass },
            Some(at) => LayerPass { weights, input: &inputs[at], is_first: false, ..pass },
        }
    }
}

fn relu(cpu: Cpu, sums: Matrix) -> Matrix {
    through_relu(cpu, &sums, sums.clone())
}

fn pool(unpooled: &Matrix, largest: &[Vec<usize>]) -> Matrix {
    let mut pooled = Matrix::zeros(largest.len(), largest[0].len());
    for (row, places) in largest.iter().enumerate() {
        let taken = places.iter().map(|&at| unpooled.row(row)[at]);
        pooled.row_mut(row).iter_mut().zip(taken).for_each(|(it, number)| *it = number);
    }
    pooled
}

impl NativeLayer for ImpalaStage {
    fn lines(&self) -> usize {
        self.convs[IMPALA_CONVS - 1].1.end
    }

    fn strips(&self, visit: &mut dyn FnMut(Strip)) {
        for ((conv, range), start) in self.convs.iter().zip(&self.flat_starts) {
            conv.strips(&mut |it| {
                visit(Strip {
                    packed: it.packed + range.start * LANES,
                    flat: it.flat + start,
                    ..it
                })
            });
        }
    }

    fn forward(&self, cpu: Cpu, weights: &[Line], input: &Matrix) -> Matrix {
        self.run(cpu, weights, input).output
    }

    fn backward(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        output_gradient: Matrix,
        gradient: &mut [Line],
    ) -> Option<Matrix> {
        let Activations { largest, conv_inputs, .. } = self.run(cpu, pass.weights, pass.input);
        let mut through_conv = |index: usize, of_sums| {
            let ((conv, range), pass) =
                (&self.convs[index], self.conv_pass(index, pass, &conv_inputs));
            conv.backward(cpu, pass, of_sums, &mut gradient[range.clone()])
        };
        let mut flow = self.activation.derivative_times(cpu, pass.output, output_gradient);
        for first in (1..IMPALA_CONVS).step_by(2).rev() {
            let mut branch = flow.clone();
            for index in [first + 1, first] {
                let of_input = through_conv(index, branch).expect("a layer below");
                branch = through_relu(cpu, &conv_inputs[index - 1], of_input);
            }
            add(Portable, flow.all_lines_mut(), branch.all_lines());
        }
        let mut unpooled = Matrix::zeros(largest.len(), self.unpooled_size);
        for (row, places) in largest.iter().enumerate() {
            places.iter().zip(flow.row(row)).for_each(|(&at, it)| unpooled.row_mut(row)[at] += it);
        }
        through_conv(0, unpooled)
    }

    fn tangent(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        direction: &[Line],
        input_tangent: Option<&Matrix>,
    ) -> Matrix {
        let Activations { largest, conv_inputs, .. } = self.run(cpu, pass.weights, pass.input);
        let through_conv = |index: usize, of_input: Option<&Matrix>| {
            let ((conv, range), pass) =
                (&self.convs[index], self.conv_pass(index, pass, &conv_inputs));
            conv.tangent(cpu, pass, &direction[range.clone()], of_input)
        };
        let mut flow = pool(&through_conv(0, input_tangent), &largest);
        for first in (1..IMPALA_CONVS).step_by(2) {
            let mut branch = flow.clone();
            for index in [first, first + 1] {
                branch =
                    through_conv(index, Some(&through_relu(cpu, &conv_inputs[index - 1], branch)));
            }
            add(Portable, flow.all_lines_mut(), branch.all_lines());
        }
        self.activation.derivative_times(cpu, pass.output, flow)
    }
}
