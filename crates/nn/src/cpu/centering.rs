//! The products of [`crate::centering`], on packed buffers.

use super::packing::Strip;
use super::simd::{LANES, Level, dot, vectorised};
use crate::layers::LinearMap;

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
    pub fn products_with_bias_gradient(&self, level: Level, gradient: &[f32]) -> Vec<f32> {
        let (of_bias, mut products) = (&gradient[self.bias.clone()], vec![0.0; self.fan_in]);
        self.add_product(level, gradient, of_bias, self.runs_are_columns, &mut products);
        products.push(of_bias.iter().map(|it| it * it).sum());
        products
    }

    /// `G -= g m'`.
    pub fn center_gradient(&self, level: Level, gradient: &mut [f32], means: &[f32]) {
        let of_bias = &gradient[self.bias.clone()].to_vec()[..];
        let (along, across) =
            if self.runs_are_columns { (of_bias, means) } else { (means, of_bias) };
        vectorised!(level, |_| for run in &self.runs {
            let numbers = &mut gradient[run.packed..][..run.length];
            add_scaled(numbers, &along[run.start..], -across[run.index]);
        });
    }

    /// `b += sign W m`.
    pub fn shift_bias(&self, level: Level, weights: &mut [f32], means: &[f32], sign: f32) {
        let mut shifts = vec![0.0; self.bias.len()];
        self.add_product(level, weights, means, !self.runs_are_columns, &mut shifts);
        add_scaled(&mut weights[self.bias.clone()], &shifts, sign);
    }

    /// Multiplies the matrix in `buffer` by a `vector` that lies along its runs, or across them.
    fn add_product(
        &self,
        level: Level,
        buffer: &[f32],
        vector: &[f32],
        lies_along: bool,
        sums: &mut [f32],
    ) {
        vectorised!(level, |_| for run in &self.runs {
            let numbers = &buffer[run.packed..][..run.length];
            match lies_along {
                true => {
                    sums[run.index] += dot::<_, LANES>(numbers, &vector[run.start..][..run.length])
                }
                false => add_scaled(&mut sums[run.start..], numbers, vector[run.index]),
            }
        });
    }
}

#[inline(always)]
fn add_scaled(totals: &mut [f32], numbers: &[f32], factor: f32) {
    totals.iter_mut().zip(numbers).for_each(|(total, number)| *total += number * factor);
}
