//! Muon's step on one matrix of packed weights: see [`crate::Optimizer::Muon`].
//!
//! Each Newton-Schulz iteration multiplies the momentum `X` by a polynomial `Q` of `A = X' X`. So all
//! of them can work on `A`, which is far smaller, and `X` is multiplied once by the product of the `Q`s.

use std::ops::Range;

use super::gemm::{Gemm, Operand, ScaledRows, Write};
use super::packing::Strip;
use super::simd::{LANES, Line, Simd, add, floats, floats_mut, vectorised};
use super::{Cpu, kernels};
use crate::optimizer::{NEGLIGIBLE, NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, OptimizerStep, muon_gain};
use crate::whitening::STEP_GAIN;

/// A product takes this many rows at a time, which then stay in the cache.
const ROWS_AT_ONCE: usize = 48;
/// `A` is a sum of this many parts, whatever the number of threads.
const GRAM_PARTS: usize = 8;
/// Each iteration magnifies the rounding of `A` twelvefold. Up to this many lines of outputs it costs
/// little to compute `A` anew after the first.
const CHEAP_WIDTH: usize = 2;

/// Where a matrix of weights lies in a packed buffer.
pub struct MuonMatrix {
    /// The lines of the matrix, and of its padding.
    pub lines: Range<usize>,
    fan_in: usize,
    outputs: usize,
    /// For each of `lines`, its place in the row-major `[fan_in, outputs]`, unless it is padding.
    places: Vec<Option<u32>>,
    /// For each of those places, its line.
    sources: Vec<u32>,
    /// `P` and `P'` of [`crate::whitening`], if the matrix has them.
    whitener: Option<[Vec<Line>; 2]>,
}

impl MuonMatrix {
    /// The `strips` are those of a tensor `[outputs, fan_in]`, from the start of a whole buffer and of
    /// that tensor.
    pub fn new([outputs, fan_in]: [usize; 2], strips: &[Strip]) -> Self {
        let lines_of = |it: &Strip| it.packed / LANES..(it.packed + it.length).div_ceil(LANES);
        let start = strips.iter().map(|it| lines_of(it).start).min().expect("a strip");
        let end = strips.iter().map(|it| lines_of(it).end).max().expect("a strip");
        let mut places = vec![None; end - start];
        for strip in strips {
            let first = strip.flat % fan_in * outputs.div_ceil(LANES) + strip.flat / fan_in / LANES;
            lines_of(strip).zip(first as u32..).for_each(|(at, to)| places[at - start] = Some(to));
        }
        let mut sources = vec![0; fan_in * outputs.div_ceil(LANES)];
        for (line, place) in (0..).zip(&places) {
            place.iter().for_each(|&place| sources[place as usize] = line);
        }
        Self { lines: start..end, fan_in, outputs, places, sources, whitener: None }
    }

    /// Takes this matrix's lines of the weights, the gradient and the momentum.
    pub fn step(&self, cpu: Cpu, step: OptimizerStep, beta: f32, buffers: [&mut [Line]; 3]) {
        let [weights, gradient, momentum] = buffers;
        let (level, width) = (cpu.level, self.outputs.div_ceil(LANES));
        cpu.for_each_part(momentum, |first, momentum| {
            vectorised!(level, |_| {
                for (gradient, momentum) in
                    floats(&gradient[first..]).iter().zip(floats_mut(momentum))
                {
                    let mean = *momentum + (gradient * step.scale - *momentum) * (1.0 - beta);
                    *momentum = if mean.abs() < NEGLIGIBLE as f32 { 0.0 } else { mean };
                }
            })
        });
        // Nesterov's form looks one step further along the momentum.
        let mut x = vec![Line::ZERO; self.sources.len()];
        cpu.for_each_part(&mut x, |first, x| {
            vectorised!(level, |simd| for (x, &line) in x.iter_mut().zip(&self.sources[first..]) {
                simd.add_scaled(x, simd.load(&gradient[line as usize]), step.scale * (1.0 - beta));
                simd.add_scaled(x, simd.load(&momentum[line as usize]), beta);
            })
        });
        let (direction, gain) = match &self.whitener {
            None => (orthogonalize(cpu, x, width), 1.0),
            Some([whitener, transposed]) => {
                let whitened = multiply(cpu, whitener, self.fan_in, &x, width);
                let orthogonal = orthogonalize(cpu, whitened, width);
                let direction = multiply(cpu, transposed, self.fan_in, &orthogonal, width);
                let [before, after] =
                    [&orthogonal, &direction].map(|it| kernels::sum_of_squares(level, it));
                (direction, STEP_GAIN * (before / after.max(NEGLIGIBLE)).sqrt())
            }
        };
        let rate = (step.rate * muon_gain([self.outputs, self.fan_in]) * gain) as f32;
        cpu.for_each_part(weights, |first, weights| {
            vectorised!(level, |simd| for (line, &place) in
                weights.iter_mut().zip(&self.places[first..])
            {
                if let Some(place) = place {
                    simd.add_scaled(line, simd.load(&direction[place as usize]), -rate);
                }
            })
        });
    }

    /// `G' G`, from this matrix's lines of the gradient.
    pub fn gradient_gram(&self, cpu: Cpu, gradient: &[Line]) -> Vec<f32> {
        let (width, columns) = (self.outputs.div_ceil(LANES), self.fan_in.div_ceil(LANES));
        let mut by_outputs = vec![Line::ZERO; width * LANES * columns];
        for (place, &line) in self.sources.iter().enumerate() {
            let (input, first) = (place / width, place % width * LANES);
            for (output, &number) in (first..).zip(&gradient[line as usize].0) {
                floats_mut(&mut by_outputs)[output * columns * LANES + input] = number;
            }
        }
        let sums = gram(cpu, &by_outputs, columns);
        let rows = floats(&sums).chunks(columns * LANES).take(self.fan_in);
        rows.map(|row| &row[..self.fan_in]).collect::<Vec<_>>().concat()
    }

    pub fn set_whitener(&mut self, whitener: &[f32]) {
        let side = self.fan_in;
        let [mut plain, mut transposed] =
            [(); 2].map(|()| vec![Line::ZERO; whitener.len().div_ceil(LANES)]);
        for (at, &number) in whitener.iter().enumerate() {
            floats_mut(&mut plain)[at] = number;
            floats_mut(&mut transposed)[at % side * side + at / side] = number;
        }
        self.whitener = Some([plain, transposed]);
    }
}

/// Brings the singular values of a row-major matrix with rows of `width` lines near to 1.
fn orthogonalize(cpu: Cpu, mut x: Vec<Line>, width: usize) -> Vec<Line> {
    let norm = kernels::sum_of_squares(cpu.level, &x).sqrt().max(1e-7) as f32;
    cpu.for_each_part(&mut x, |_, x| {
        vectorised!(cpu.level, |_| floats_mut(x).iter_mut().for_each(|it| *it /= norm))
    });
    if width > CHEAP_WIDTH {
        return iterate(cpu, &x, width, NEWTON_SCHULZ_STEPS);
    }
    iterate(cpu, &iterate(cpu, &x, width, 1), width, NEWTON_SCHULZ_STEPS - 1)
}

/// Takes some Newton-Schulz `steps`, all from one `A`.
fn iterate(cpu: Cpu, x: &[Line], width: usize, steps: usize) -> Vec<Line> {
    let [a, b, c] = NEWTON_SCHULZ;
    let (mut gram, mut whole) = (gram(cpu, x, width), None::<Vec<Line>>);
    for steps_left in (0..steps).rev() {
        let mut q = product(cpu, &gram, &gram, width);
        floats_mut(&mut q).iter_mut().zip(floats(&gram)).for_each(|(q, it)| *q = c * *q + b * it);
        floats_mut(&mut q).iter_mut().step_by(width * LANES + 1).for_each(|it| *it += a);
        if steps_left > 0 {
            gram = product(cpu, &product(cpu, &q, &gram, width), &q, width);
        }
        whole = Some(whole.map_or_else(|| q.clone(), |so_far| product(cpu, &so_far, &q, width)));
    }
    product(cpu, x, &whole.expect("an iteration"), width)
}

/// `X' X`.
fn gram(cpu: Cpu, x: &[Line], width: usize) -> Vec<Line> {
    let (gemm, length) = (Gemm { level: cpu.level, is_int16: false }, width * width * LANES);
    let rows_per_part = (x.len() / width).div_ceil(GRAM_PARTS).next_multiple_of(ROWS_AT_ONCE);
    let parts = cpu.workers.map(x.chunks(rows_per_part * width), |part| {
        let mut sum = vec![Line::ZERO; length];
        for lines in part.chunks(ROWS_AT_ONCE * width) {
            let rows = Operand { lines, scale: 1.0 };
            gemm.outer_products(rows, rows, width, &mut sum, Write::Add);
        }
        sum
    });
    let mut total = vec![Line::ZERO; length];
    vectorised!(cpu.level, |simd| for part in &parts {
        add(simd, &mut total, part);
    });
    total
}

/// `left` times a `square` matrix. Both have rows of `width` lines.
fn product(cpu: Cpu, left: &[Line], square: &[Line], width: usize) -> Vec<Line> {
    multiply(cpu, left, left.len() / width, square, width)
}

/// The `rows` of `left`, which have no padding between them, times `right`, whose rows have `width` lines.
fn multiply(cpu: Cpu, left: &[Line], rows: usize, right: &[Line], width: usize) -> Vec<Line> {
    let gemm = Gemm { level: cpu.level, is_int16: false };
    let (ids, mut result) = (Vec::from_iter(0..rows as u32), vec![Line::ZERO; rows * width]);
    // A square `left` has few rows, and yet is to serve many threads. A tile has six rows.
    let at_once = (rows / 16).clamp(1, ROWS_AT_ONCE).next_multiple_of(6);
    let tasks = ids.chunks(at_once).zip(result.chunks_mut(at_once * width));
    cpu.for_each(rows * right.len() * LANES, tasks, |(ids, results)| {
        let (rows, right) =
            (ScaledRows { lines: left, scales: &[] }, Operand { lines: right, scale: 1.0 });
        gemm.products(rows, ids, right, results, Write::Set);
    });
    result
}
