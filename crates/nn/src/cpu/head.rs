//! The policy and value layers: linear maps with too few outputs to fill the block kernels' vectors.
//!
//! Their vectors run along the inputs instead. The packed weights are a padded row for each output,
//! and then the bias.

use super::Cpu;
use super::linear::Linear;
use super::matrix::Matrix;
use super::packing::Strip;
use super::simd::{LANES, Line, Simd, floats, floats_mut, vectorised};
use crate::LayerSpec;

/// A task takes this many rows.
const ROWS_PER_TASK: usize = 8;

#[derive(Clone, Copy)]
pub struct Head {
    pub inputs: usize,
    pub outputs: usize,
}

impl Head {
    pub fn of(spec: &LayerSpec) -> Self {
        let Linear { inputs, outputs } = Linear::of(spec);
        Self { inputs, outputs }
    }

    /// The number of lines in one output's weights.
    fn width(self) -> usize {
        self.inputs.div_ceil(LANES)
    }

    /// The length of the packed weights.
    pub fn lines(self) -> usize {
        self.outputs * self.width() + self.outputs.div_ceil(LANES)
    }

    pub fn strips(self, visit: &mut dyn FnMut(Strip)) {
        for row in 0..=self.outputs {
            let length = if row < self.outputs { self.inputs } else { self.outputs };
            visit(Strip {
                packed: row * self.width() * LANES,
                flat: row * self.inputs,
                stride: 1,
                length,
            });
        }
    }

    /// Gives `[rows, outputs]`.
    pub fn forward(self, cpu: Cpu, weights: &[Line], input: &Matrix) -> Vec<f32> {
        let mut output =
            floats(&weights[self.outputs * self.width()..])[..self.outputs].repeat(input.rows());
        self.add_product(cpu, weights, input, &mut output);
        output
    }

    /// The derivative of the output as the weights move in `direction`.
    pub fn tangent(
        self,
        cpu: Cpu,
        weights: &[Line],
        direction: &[Line],
        input: &Matrix,
        input_tangent: Option<&Matrix>,
    ) -> Vec<f32> {
        let mut tangent = self.forward(cpu, direction, input);
        if let Some(input_tangent) = input_tangent {
            self.add_product(cpu, weights, input_tangent, &mut tangent);
        }
        tangent
    }

    /// Adds to the packed `gradient`, and to the gradient of the input.
    pub fn backward(
        self,
        cpu: Cpu,
        weights: &[Line],
        input: &Matrix,
        of_output: &[f32],
        gradient: &mut [Line],
        of_input: &mut Matrix,
    ) {
        let (level, width, work) = (cpu.level, self.width(), of_output.len() * self.inputs);
        let (of_units, of_bias) = gradient.split_at_mut(self.outputs * width);
        // A loss on action values leaves all but one of a row's outputs alone.
        let matters = |(_, factor): &(usize, &f32)| **factor != 0.0;
        let units = of_units.chunks_mut(width).zip(floats_mut(of_bias)).enumerate();
        cpu.for_each(work, units, |(unit, (of_unit, of_bias))| {
            let factors = of_output[unit..].iter().step_by(self.outputs).enumerate();
            vectorised!(level, |simd| for (row, &factor) in factors.filter(matters) {
                *of_bias += factor;
                add_scaled(simd, of_unit, input.lines(row), factor);
            });
        });
        let rows = of_input.all_lines_mut().chunks_mut(ROWS_PER_TASK * width);
        cpu.for_each(
            work,
            rows.zip(of_output.chunks(ROWS_PER_TASK * self.outputs)),
            |(rows, factors)| {
                vectorised!(level, |simd| for (row, factors) in
                    rows.chunks_mut(width).zip(factors.chunks(self.outputs))
                {
                    for (unit, &factor) in factors.iter().enumerate().filter(matters) {
                        add_scaled(simd, row, &weights[unit * width..], factor);
                    }
                });
            },
        );
    }

    fn add_product(self, cpu: Cpu, weights: &[Line], input: &Matrix, output: &mut [f32]) {
        let (level, work) = (cpu.level, output.len() * self.inputs);
        let tasks =
            (0..).step_by(ROWS_PER_TASK).zip(output.chunks_mut(ROWS_PER_TASK * self.outputs));
        cpu.for_each(work, tasks, |(first, rows)| {
            vectorised!(level, |simd| for (row, sums) in
                (first..).zip(rows.chunks_mut(self.outputs))
            {
                for (sum, unit) in sums.iter_mut().zip(weights.chunks(self.width())) {
                    *sum += dot(simd, input.lines(row), unit);
                }
            });
        });
    }
}

#[inline(always)]
fn add_scaled(simd: impl Simd, totals: &mut [Line], lines: &[Line], factor: f32) {
    for (total, line) in totals.iter_mut().zip(lines) {
        simd.add_scaled(total, simd.load(line), factor);
    }
}

#[inline(always)]
fn dot(simd: impl Simd, a: &[Line], b: &[Line]) -> f32 {
    let mut sums = simd.splat(0.0);
    for (a, b) in a.iter().zip(b) {
        sums = simd.mul_add(simd.load(a), simd.load(b), sums);
    }
    simd.sum_of_lanes(sums)
}
