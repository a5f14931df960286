//! The backward pass of the small linear layers over the torso, row by row.

use super::simd::{Level, vectorised};
use crate::workers::Workers;

/// Fixed, since results must not depend on the workers.
const ROWS_PER_TASK: usize = 16;

/// `units` holds each output's weights, and `slopes` a gradient for each row and output. It sets
/// `input_gradients`, and gives the gradient of each output's weights followed by that of its bias.
pub fn backward(
    level: Level,
    units: &[&[f32]],
    (inputs, slopes): (&[f32], &[f32]),
    input_gradients: &mut [f32],
    workers: &Workers,
) -> Vec<f32> {
    let width = units[0].len();
    let tasks = inputs
        .chunks(ROWS_PER_TASK * width)
        .zip(slopes.chunks(ROWS_PER_TASK * units.len()))
        .zip(input_gradients.chunks_mut(ROWS_PER_TASK * width));
    let mut parts = workers.map(tasks, |((inputs, slopes), input_gradients)| {
        let mut part = vec![0.0; units.len() * (width + 1)];
        input_gradients.fill(0.0);
        let rows = inputs.chunks(width).zip(input_gradients.chunks_mut(width));
        vectorised!(level, |_| {
            for ((input, input_gradient), slopes) in rows.zip(slopes.chunks(units.len())) {
                let outputs = units.iter().zip(part.chunks_mut(width + 1)).zip(slopes);
                for ((weights, gradient), &slope) in outputs.filter(|(_, slope)| **slope != 0.0) {
                    add_scaled(input_gradient, weights, slope);
                    add_scaled(gradient, input, slope);
                    gradient[width] += slope;
                }
            }
        });
        part
    });
    let (sum, rest) = parts.split_first_mut().expect("a row");
    vectorised!(level, |_| for part in rest {
        add_scaled(sum, part, 1.0);
    });
    parts.swap_remove(0)
}

#[inline(always)]
fn add_scaled(totals: &mut [f32], numbers: &[f32], factor: f32) {
    for (total, number) in totals.iter_mut().zip(numbers) {
        *total += factor * number;
    }
}
