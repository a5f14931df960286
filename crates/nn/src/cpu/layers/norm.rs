//! LayerNorm over the channels of each position. A vector's channels are neighbours, so it takes the
//! kernels of `../layer_norm.rs`. A picture takes plain loops, which are those kernels' reference.

use super::{LayerPass, NativeLayer};
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{LANES, Line, floats_mut, vectorised};
use crate::cpu::{Cpu, layer_norm};
use crate::{LAYER_NORM_EPSILON, Operation};

const ROWS_PER_TASK: usize = 8;
/// The plain loops are not vectorised, so a number costs about this many of a product's multiplications.
const COST_PER_NUMBER: usize = 32;

#[derive(Clone, Copy)]
pub struct LayerNorm {
    channels: usize,
    positions: usize,
}

impl LayerNorm {
    pub fn new(operation: &Operation) -> Self {
        let channels = operation.input_shape[0];
        Self { channels, positions: operation.input_size() / channels }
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

    fn times_jacobian(&self, cpu: Cpu, input: &Matrix, mut vectors: Matrix) -> Matrix {
        if self.positions == 1 {
            let (norm, mut y) = (layer_norm::LayerNorm::new(self.channels), Vec::new());
            vectorised!(cpu.level, |simd| for row in 0..input.rows() {
                input.lines(row).clone_into(&mut y);
                let scale = norm.normalize(simd, &mut y);
                norm.apply_jacobian(simd, &y, scale, vectors.lines_mut(row));
            });
            return vectors;
        }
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

impl NativeLayer for LayerNorm {
    fn forward(&self, cpu: Cpu, _: &[Line], inputs: &[&Matrix]) -> Matrix {
        if self.positions == 1 {
            let (norm, mut output) = (layer_norm::LayerNorm::new(self.channels), inputs[0].clone());
            vectorised!(cpu.level, |simd| for row in 0..output.rows() {
                norm.normalize(simd, output.lines_mut(row));
            });
            return output;
        }
        self.change_each(cpu, inputs[0], inputs[0].clone(), |y, _, output| {
            output.copy_from_slice(y)
        })
    }

    fn backward(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        of_output: Matrix,
        _: &mut [Line],
    ) -> Vec<Matrix> {
        vec![self.times_jacobian(cpu, pass.inputs[0], of_output)]
    }

    fn tangent(
        &self,
        cpu: Cpu,
        pass: LayerPass,
        _: &[Line],
        of_inputs: &[Option<&Matrix>],
    ) -> Matrix {
        self.times_jacobian(cpu, pass.inputs[0], of_inputs[0].expect("weights below").clone())
    }
}
