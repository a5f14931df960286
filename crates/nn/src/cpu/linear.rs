//! `y = x W + b` for a batch, with its derivatives, in any size.
//!
//! The packed weights are the bias and then `W`, in bands of up to 64 outputs. A band is a matrix
//! `[inputs, its outputs]`, padded with zeros, so each 64 of its rows are one of the kernels' blocks.

use super::Cpu;
use super::kernels::{self, MAX_BLOCK_SIDE};
use super::matrix::Matrix;
use super::packing::Strip;
use super::product::{Finish, SIDE, multiply, part};
use super::simd::{LANES, Line, add, vectorised};
use crate::LayerSpec;

/// Up to this many rows, it is quicker for each task to transpose the blocks that it needs than to
/// write out all of `W'`.
const MANY_ROWS: usize = 256;

#[derive(Clone, Copy)]
pub struct Linear {
    pub inputs: usize,
    pub outputs: usize,
}

/// `W'`, for a map that takes the input gradients of many small batches, as an LSTM's does.
pub struct Transposed {
    linear: Linear,
    bands: Vec<Line>,
}

impl Linear {
    /// The map of a layer that has one.
    pub fn of(spec: &LayerSpec) -> Self {
        let map = spec.linear_map().expect("a linear layer");
        Self { inputs: map.fan_in, outputs: map.outputs }
    }

    fn input_width(self) -> usize {
        self.inputs.div_ceil(LANES)
    }

    fn width(self) -> usize {
        self.outputs.div_ceil(LANES)
    }

    /// The length of the packed weights.
    pub fn lines(self) -> usize {
        (1 + self.input_width() * LANES) * self.width()
    }

    /// The flat weights are PyTorch's `[outputs, inputs]`, and then the bias.
    pub fn strips(self, visit: &mut dyn FnMut(Strip)) {
        let Self { inputs, outputs } = self;
        visit(Strip { packed: 0, flat: outputs * inputs, stride: 1, length: outputs });
        for first in (0..outputs).step_by(MAX_BLOCK_SIDE) {
            let length = MAX_BLOCK_SIDE.min(outputs - first);
            let band = (self.width() + first * self.input_width()) * LANES;
            for input in 0..inputs {
                let packed = band + input * length.next_multiple_of(LANES);
                visit(Strip { packed, flat: first * inputs + input, stride: inputs, length });
            }
        }
    }

    /// The block of `bands` for some inputs and some outputs, and the number of lines in its rows.
    fn block(self, bands: &[Line], down: usize, across: usize) -> (&[Line], usize) {
        let height = self.input_width() * LANES;
        let band = bands.chunks(height * SIDE).nth(across).expect("a band");
        let width = band.len() / height;
        (band.chunks(width * MAX_BLOCK_SIDE).nth(down).expect("a block"), width)
    }

    fn product(self, cpu: Cpu, bands: &[Line], input: &Matrix, finish: Finish) -> Matrix {
        let level = cpu.level;
        multiply(cpu, input, self.outputs, finish, |down, across, terms, sums| {
            kernels::add_products(level, terms, self.block(bands, down, across).0, sums);
        })
    }

    pub fn forward(self, cpu: Cpu, weights: &[Line], input: &Matrix) -> Matrix {
        let (bias, bands) = weights.split_at(self.width());
        self.product(cpu, bands, input, Finish::AddBias(bias))
    }

    pub fn forward_with_relu(self, cpu: Cpu, weights: &[Line], input: &Matrix) -> Matrix {
        let (bias, bands) = weights.split_at(self.width());
        self.product(cpu, bands, input, Finish::AddBiasThenRelu(bias))
    }

    /// The derivative of the output as the weights move in `direction`. An input that does not depend
    /// on any weights has no tangent.
    pub fn tangent(
        self,
        cpu: Cpu,
        weights: &[Line],
        direction: &[Line],
        input: &Matrix,
        input_tangent: Option<&Matrix>,
    ) -> Matrix {
        let tangent = self.forward(cpu, direction, input);
        let Some(input_tangent) = input_tangent else { return tangent };
        self.product(cpu, &weights[self.width()..], input_tangent, Finish::Add(&tangent))
    }

    /// Adds the gradient of the weights and the bias to `gradient`.
    pub fn add_weight_gradient(
        self,
        cpu: Cpu,
        input: &Matrix,
        output_gradient: &Matrix,
        gradient: &mut [Line],
    ) {
        let (level, rows, height) = (cpu.level, input.rows(), self.input_width() * LANES);
        let (bias, bands) = gradient.split_at_mut(self.width());
        vectorised!(level, |simd| for row in 0..rows {
            add(simd, bias, output_gradient.lines(row));
        });
        let blocks = bands.chunks_mut(height * SIDE).enumerate().flat_map(|(across, band)| {
            let blocks = band.chunks_mut(band.len() / height * MAX_BLOCK_SIDE).enumerate();
            blocks.map(move |(down, block)| (down, across, block))
        });
        cpu.for_each(rows * self.lines() * LANES, blocks, |(down, across, block)| {
            let pair = |row| (part(input, row, down), part(output_gradient, row, across));
            kernels::add_outer_products(level, &Vec::from_iter((0..rows).map(pair)), block);
        });
    }

    pub fn input_gradient(self, cpu: Cpu, weights: &[Line], output_gradient: &Matrix) -> Matrix {
        if output_gradient.rows() > MANY_ROWS {
            return self.transposed(cpu, weights).input_gradient(cpu, output_gradient);
        }
        let (level, bands) = (cpu.level, &weights[self.width()..]);
        multiply(cpu, output_gradient, self.inputs, Finish::Nothing, |across, down, terms, sums| {
            let (block, width) = self.block(bands, down, across);
            let transposed = &mut [Line::ZERO; MAX_BLOCK_SIDE * SIDE][..block.len()];
            kernels::transpose(level, block, width, transposed);
            kernels::add_products(level, terms, transposed, sums);
        })
    }

    pub fn transposed(self, cpu: Cpu, weights: &[Line]) -> Transposed {
        let (level, bands) = (cpu.level, &weights[self.width()..]);
        let mut transposed = vec![Line::ZERO; bands.len()];
        let tasks = transposed.chunks_mut(self.width() * LANES * SIDE).enumerate();
        cpu.workers.for_each(tasks, |(down, mut rest)| {
            for across in 0..self.width().div_ceil(SIDE) {
                let (block, width) = self.block(bands, down, across);
                let target = rest.split_off_mut(..block.len()).expect("room for each block");
                kernels::transpose(level, block, width, target);
            }
        });
        Transposed {
            linear: Self { inputs: self.outputs, outputs: self.inputs },
            bands: transposed,
        }
    }
}

impl Transposed {
    pub fn input_gradient(&self, cpu: Cpu, output_gradient: &Matrix) -> Matrix {
        self.linear.product(cpu, &self.bands, output_gradient, Finish::Nothing)
    }
}
