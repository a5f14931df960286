//! LayerNorm over the channels of each position, and a ReLU. It has no weights.

use super::{LayerPass, NativeLayer, through_relu};
use crate::cpu::Cpu;
use crate::cpu::matrix::Matrix;
use crate::cpu::packing::Strip;
use crate::cpu::simd::{LANES, Line, floats_mut};
use crate::{LAYER_NORM_EPSILON, LayerSpec};

const ROWS_PER_TASK: usize = 8;
/// These loops are not vectorised, so a number costs about this many of a product's multiplications.
const COST_PER_NUMBER: usize = 32;

#[derive(Clone, Copy)]
pub struct NormRelu {
    channels: usize,
    positions: usize,
}

impl NormRelu {
    /// For the sums of that layer.
    pub fn after(spec: &LayerSpec) -> Self {
        let [channels, height, width] = spec.output;
        Self { channels, positions: height * width }
    }

    /// At each position, calls `change(y, scale, numbers)` with the normalised channels of `input`,
    /// the reciprocal of their standard deviation, and the channels of `target`.
    fn change_each(
        &self,
        cpu: Cpu,
        input: &Matrix,
        mut target: Matrix,
        change: impl Fn(&[f32], f32, &mut [f32]) + Sync,
    ) -> Matrix {
        let (Self { channels, positions }, width) = (*self, target.width());
        let tasks = target.all_lines_mut().chunks_mut(ROWS_PER_TASK * width);
        let work = input.all_lines().len() * LANES * COST_PER_NUMBER;
        cpu.for_each(work, (0..).step_by(ROWS_PER_TASK).zip(tasks), |(first, rows)| {
            let (mut y, mut numbers) = (vec![0.0; channels], vec![0.0; channels]);
            for (row, target) in (first..).zip(rows.chunks_mut(width).map(floats_mut)) {
                for position in 0..positions {
                    let places = || (0..channels).map(|at| (at, at * positions + position));
                    let x = input.row(row);
                    places()
                        .for_each(|(at, place)| (y[at], numbers[at]) = (x[place], target[place]));
                    let scale = normalize(&mut y);
                    change(&y, scale, &mut numbers);
                    places().for_each(|(at, place)| target[place] = numbers[at]);
                }
            }
        });
        target
    }

    fn times_jacobian(&self, cpu: Cpu, input: &Matrix, vectors: Matrix) -> Matrix {
        self.change_each(cpu, input, vectors, |y, scale, v| {
            let (shift, along_y) =
                (mean(v.iter().copied()), mean(y.iter().zip(&*v).map(|(y, v)| y * v)));
            v.iter_mut().zip(y).for_each(|(v, y)| *v = scale * (*v - shift - y * along_y));
        })
    }
}

fn normalize(x: &mut [f32]) -> f32 {
    let centre = mean(x.iter().copied());
    let scale = (mean(x.iter().map(|x| (x - centre).powi(2))) + LAYER_NORM_EPSILON).sqrt().recip();
    x.iter_mut().for_each(|x| *x = (*x - centre) * scale);
    scale
}

fn mean(numbers: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = numbers.len() as f32;
    numbers.sum::<f32>() / count
}

impl NativeLayer for NormRelu {
    fn lines(&self) -> usize {
        0
    }

    fn strips(&self, _: &mut dyn FnMut(Strip)) {}

    fn forward(&self, cpu: Cpu, _: &[Line], input: &Matrix) -> Matrix {
        self.change_each(cpu, input, input.clone(), |y, _, output| {
            // Unlike `max`, this lets NaN through.
            output.iter_mut().zip(y).for_each(|(it, &y)| *it = if y <= 0.0 { 0.0 } else { y });
        })
    }

    fn backward(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        of_output: Matrix,
        _: &mut [Line],
    ) -> Option<Matrix> {
        Some(self.times_jacobian(cpu, pass.input, through_relu(cpu, pass.output, of_output)))
    }

    fn tangent(&self, cpu: Cpu, pass: LayerPass, _: &[Line], of_input: Option<&Matrix>) -> Matrix {
        let of_input = of_input.expect("a layer below").clone();
        through_relu(cpu, pass.output, self.times_jacobian(cpu, pass.input, of_input))
    }
}
