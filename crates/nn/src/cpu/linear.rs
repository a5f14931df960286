//! `y = x W + b` for a batch, with its derivatives, in any size.
//!
//! The packed weights are the bias and then `W`, in bands of up to 64 outputs. A band is a matrix
//! `[inputs, its outputs]`, padded with zeros, so each 64 of its rows are one of the kernels' blocks.

use super::Cpu;
use super::kernels::{self, MAX_BLOCK_SIDE};
use super::matrix::Matrix;
use super::packing::Strip;
use super::simd::{LANES, Line, Simd, add, vectorised};
use crate::LayerSpec;

/// The lines along a full block's side.
const SIDE: usize = MAX_BLOCK_SIDE / LANES;
/// The sums of this many rows fit the first-level cache beside a block.
const ROWS_PER_TASK: usize = 64;

#[derive(Clone, Copy)]
pub struct Linear {
    pub inputs: usize,
    pub outputs: usize,
}

/// `W'` in bands, by which the gradient of a linear map's outputs is multiplied.
pub struct Transposed {
    inputs: usize,
    bands: Vec<Line>,
}

impl Linear {
    /// The map from a layer's flattened input to its flattened output.
    pub fn of(spec: &LayerSpec) -> Self {
        Self { inputs: spec.input.iter().product(), outputs: spec.output.iter().product() }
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

    pub fn forward(self, cpu: Cpu, weights: &[Line], input: &Matrix) -> Matrix {
        let (bias, bands) = weights.split_at(self.width());
        multiply(cpu, input, bands, self.outputs, Finish::AddBias(bias))
    }

    pub fn forward_with_relu(self, cpu: Cpu, weights: &[Line], input: &Matrix) -> Matrix {
        let (bias, bands) = weights.split_at(self.width());
        multiply(cpu, input, bands, self.outputs, Finish::AddBiasThenRelu(bias))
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
        multiply(cpu, input_tangent, &weights[self.width()..], self.outputs, Finish::Add(&tangent))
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

    pub fn transposed(self, cpu: Cpu, weights: &[Line]) -> Transposed {
        let (level, bands, height) =
            (cpu.level, &weights[self.width()..], self.input_width() * LANES);
        let mut transposed = vec![Line::ZERO; bands.len()];
        let tasks = transposed.chunks_mut(self.width() * LANES * SIDE).enumerate();
        // Transposing a line takes about as long as multiplying it by eight rows.
        cpu.for_each(8 * bands.len() * LANES, tasks, |(down, mut rest)| {
            for band in bands.chunks(height * SIDE) {
                let width = band.len() / height;
                let block = band.chunks(width * MAX_BLOCK_SIDE).nth(down).expect("a block");
                let target = rest.split_off_mut(..block.len()).expect("room for each block");
                kernels::transpose(level, block, width, target);
            }
        });
        Transposed { inputs: self.inputs, bands: transposed }
    }
}

impl Transposed {
    pub fn input_gradient(&self, cpu: Cpu, output_gradient: &Matrix) -> Matrix {
        multiply(cpu, output_gradient, &self.bands, self.inputs, Finish::Nothing)
    }
}

/// What becomes of a product's sums, while they are still in the cache of the thread that made them.
#[derive(Clone, Copy)]
enum Finish<'a> {
    Nothing,
    Add(&'a Matrix),
    AddBias(&'a [Line]),
    /// This ReLU lets NaN through.
    AddBiasThenRelu(&'a [Line]),
}

/// The columns of a row that go with the block at `index`.
#[inline(always)]
fn part(matrix: &Matrix, row: usize, index: usize) -> &[Line] {
    &matrix.lines(row)[index * SIDE..matrix.width().min((index + 1) * SIDE)]
}

/// `input x bands`. A row's result does not depend on the other rows, nor on how tasks are cut.
fn multiply(cpu: Cpu, input: &Matrix, bands: &[Line], columns: usize, finish: Finish) -> Matrix {
    let mut output = Matrix::zeros(input.rows(), columns);
    let (level, height, width) = (cpu.level, input.width() * LANES, output.width());
    assert_eq!(bands.len(), height * width);
    let mut targets =
        Vec::from_iter((0..width.div_ceil(SIDE)).map(|_| Vec::with_capacity(input.rows())));
    for row in output.all_lines_mut().chunks_mut(width) {
        targets.iter_mut().zip(row.chunks_mut(SIDE)).for_each(|(of_band, part)| of_band.push(part));
    }
    let mut tasks = Vec::new();
    for (across, (band, targets)) in bands.chunks(height * SIDE).zip(&mut targets).enumerate() {
        let groups = (0..).step_by(ROWS_PER_TASK).zip(targets.chunks_mut(ROWS_PER_TASK));
        tasks.extend(groups.map(|(first, rows)| (first, across, band, rows)));
    }
    // A thread takes neighbouring tasks. So a large batch is split by rows, and a small one by bands,
    // for which each thread reads the same weights as last time.
    tasks.sort_by_key(|task| task.0);

    cpu.for_each(
        input.rows() * bands.len() * LANES,
        tasks.into_iter(),
        |(first, across, band, rows)| {
            let (width, mut sums) = (band.len() / height, [Line::ZERO; ROWS_PER_TASK * SIDE]);
            let mut terms = Vec::with_capacity(rows.len());
            for (down, block) in band.chunks(width * MAX_BLOCK_SIDE).enumerate() {
                terms.clear();
                terms.extend((0..rows.len()).map(|row| (part(input, first + row, down), row)));
                kernels::add_products(level, &terms, block, &mut sums);
            }
            vectorised!(level, |simd| for (index, (row, sums)) in
                rows.iter_mut().zip(sums.chunks_mut(width)).enumerate()
            {
                match finish {
                    Finish::Nothing => {}
                    Finish::Add(more) => add(simd, sums, part(more, first + index, across)),
                    Finish::AddBias(bias) | Finish::AddBiasThenRelu(bias) => {
                        add(simd, sums, &bias[across * SIDE..])
                    }
                }
                for (line, sum) in row.iter_mut().zip(sums) {
                    let sum = simd.load(sum);
                    let is_rectified = matches!(finish, Finish::AddBiasThenRelu(_));
                    *line =
                        simd.store(if is_rectified { simd.where_positive(sum, sum) } else { sum });
                }
            });
        },
    );
    output
}
