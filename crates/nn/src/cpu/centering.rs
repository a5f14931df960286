//! The products of [`crate::centering`], on packed buffers.

use super::Cpu;
use super::packing::Strip;
use super::simd::{LANES, dot, vectorised};
use crate::layers::LinearMap;

/// A task takes this many runs.
const RUNS_PER_TASK: usize = 256;

/// Where a linear map's weights and bias lie among the floats of a packed buffer.
pub struct PackedMap {
    pub fan_in: usize,
    bias: std::ops::Range<usize>,
    runs: Vec<Run>,
    /// Whether a run is a part of one input's column, and not of one output's row.
    runs_are_columns: bool,
}

/// Weights that are neighbours in a packed buffer.
struct Run {
    packed: usize,
    length: usize,
    /// The column or row that it lies in, and where it starts along that.
    index: usize,
    start: usize,
}

impl PackedMap {
    /// The `strips` are from the start of a whole buffer, and of the map's weights.
    pub fn new(&LinearMap { outputs, fan_in, .. }: &LinearMap, strips: &[Strip]) -> Self {
        let (weights, bias): (Vec<Strip>, _) =
            strips.iter().partition(|strip| strip.flat < outputs * fan_in);
        let runs_are_columns = weights[0].stride == fan_in;
        let run = |Strip { packed, flat, length, .. }| {
            let (output, input) = (flat / fan_in, flat % fan_in);
            let (index, start) = if runs_are_columns { (input, output) } else { (output, input) };
            Run { packed, length, index, start }
        };
        let mut runs = Vec::from_iter(weights.into_iter().map(run));
        runs.sort_by_key(|run| run.packed);
        Self { fan_in, bias: bias[0].packed..bias[0].packed + outputs, runs, runs_are_columns }
    }

    /// `G' g`, and then `g' g`.
    pub fn products_with_bias_gradient(&self, cpu: Cpu, gradient: &[f32]) -> Vec<f32> {
        let (of_bias, mut products) = (&gradient[self.bias.clone()], vec![0.0; self.fan_in]);
        self.add_product(cpu, gradient, of_bias, self.runs_are_columns, &mut products);
        products.push(of_bias.iter().map(|it| it * it).sum());
        products
    }

    /// `G -= g m'`.
    pub fn center_gradient(&self, cpu: Cpu, gradient: &mut [f32], means: &[f32]) {
        let of_bias = &gradient[self.bias.clone()].to_vec()[..];
        let (along, across) =
            if self.runs_are_columns { (of_bias, means) } else { (means, of_bias) };
        let (level, mut rest, mut end) = (cpu.level, gradient, 0);
        let tasks = self.runs.chunks(RUNS_PER_TASK).map(|runs| {
            let last = &runs[runs.len() - 1];
            let start = std::mem::replace(&mut end, last.packed + last.length);
            (runs, start, rest.split_off_mut(..end - start).expect("room for each run"))
        });
        cpu.for_each(self.size(), tasks, |(runs, start, part)| {
            vectorised!(level, |_| for run in runs {
                let numbers = &mut part[run.packed - start..][..run.length];
                add_scaled(numbers, &along[run.start..], -across[run.index]);
            });
        });
    }

    /// `b += sign W m`.
    pub fn shift_bias(&self, cpu: Cpu, weights: &mut [f32], means: &[f32], sign: f32) {
        let mut shifts = vec![0.0; self.bias.len()];
        self.add_product(cpu, weights, means, !self.runs_are_columns, &mut shifts);
        add_scaled(&mut weights[self.bias.clone()], &shifts, sign);
    }

    /// Multiplies the matrix in `buffer` by a `vector` that lies along its runs, or across them.
    fn add_product(
        &self,
        cpu: Cpu,
        buffer: &[f32],
        vector: &[f32],
        lies_along: bool,
        sums: &mut [f32],
    ) {
        // Each run has a product of its own if the vector lies along it. Else each task has its own sums.
        let (level, tasks) = (cpu.level, self.runs.chunks(RUNS_PER_TASK));
        let length = if lies_along { RUNS_PER_TASK } else { sums.len() };
        let mut parts = vec![0.0; tasks.len() * length];
        cpu.for_each(self.size(), tasks.zip(parts.chunks_mut(length)), |(runs, part)| {
            vectorised!(level, |_| for (at, run) in runs.iter().enumerate() {
                let numbers = &buffer[run.packed..][..run.length];
                match lies_along {
                    true => part[at] = dot::<_, LANES>(numbers, &vector[run.start..][..run.length]),
                    false => add_scaled(&mut part[run.start..], numbers, vector[run.index]),
                }
            });
        });
        match lies_along {
            true => self.runs.iter().zip(parts).for_each(|(run, part)| sums[run.index] += part),
            false => parts.chunks(length).for_each(|part| add_scaled(sums, part, 1.0)),
        }
    }

    fn size(&self) -> usize {
        self.fan_in * self.bias.len()
    }
}

#[inline(always)]
fn add_scaled(totals: &mut [f32], numbers: &[f32], factor: f32) {
    totals.iter_mut().zip(numbers).for_each(|(total, number)| *total += number * factor);
}
