//! Max-pooling of distinct patches. Of equal numbers the first counts, as in PyTorch.

use std::hint::select_unpredictable;

use super::geometry::Layer;
use super::row::{FIRST_PATCH, PADDING, PatchRow};
use super::table::Patch;
use crate::cpu::simd::{LANES, Level, Line, Simd, vectorised, with_constant_width};

/// Sets the `largest` numbers that some `patches` of row `y` see in the rows of the `input`, and the
/// taps that gave them.
pub fn forward(
    level: Level,
    layer: &Layer,
    y: usize,
    input: &[PatchRow],
    patches: &[Patch],
    [largest, winners]: [&mut [Line]; 2],
) {
    let (width, kernel) = (layer.grid.width(), layer.window.kernel);
    let padding = Line([f32::NEG_INFINITY; LANES]);
    vectorised!(level, |simd| {
        largest.fill(padding);
        for input_y in layer.rows_below(y, input.len()) {
            let (ids, first_tap) = (&input[input_y].ids[..], layer.first_tap(y, input_y) as f32);
            let values = input[input_y].values[layer.input.form].rows().lines;
            with_constant_width!(width, {
                let places = largest.chunks_exact_mut(width).zip(winners.chunks_exact_mut(width));
                for (patch, (largest, winners)) in patches.iter().zip(places) {
                    let ids = &ids[patch.origin as usize..][..kernel];
                    for line in 0..width {
                        let (mut best, mut winner) =
                            (simd.load(&largest[line]), simd.load(&winners[line]));
                        let mut tap = simd.splat(first_tap);
                        for &id in ids {
                            let own = &values[id as usize * width + line];
                            let seen =
                                simd.load(select_unpredictable(id == PADDING, &padding, own));
                            winner = simd.where_at_most([seen, best], winner, tap);
                            best = simd.where_at_most([seen, best], best, seen);
                            tap = simd.mul_add(tap, simd.splat(1.0), simd.splat(1.0));
                        }
                        (largest[line], winners[line]) = (simd.store(best), simd.store(winner));
                    }
                }
            });
        }
    })
}

/// What [`pass_through_winners`] moves, and in which direction.
pub enum Flow<'a> {
    Gradients { of_outputs: &'a [Line], of_inputs: &'a mut [Line] },
    Tangents { of_inputs: &'a [Line], of_outputs: &'a mut [Line] },
}

/// Adds gradients or tangents along the taps that won, between the recorded patches of a `row` and one
/// row of its `input`, which it sees from `first_tap` on.
pub fn pass_through_winners(
    level: Level,
    layer: &Layer,
    [row, input]: [&PatchRow; 2],
    first_tap: usize,
    mut flow: Flow,
) {
    let width = layer.grid.width();
    vectorised!(level, |simd| for x in 0..layer.window.kernel {
        let tap = simd.splat((first_tap + x) as f32);
        with_constant_width!(
            width,
            for (output, id) in (FIRST_PATCH..).zip(input.seen_by(row.recorded_patches(), x)) {
                let (output, id) = (output * width..(output + 1) * width, id as usize * width);
                let winners = &row.winners[output.clone()];
                let (from, to) = match &mut flow {
                    Flow::Gradients { of_outputs, of_inputs } => {
                        (&of_outputs[output], &mut of_inputs[id..id + width])
                    }
                    Flow::Tangents { of_inputs, of_outputs } => {
                        (&of_inputs[id..id + width], &mut of_outputs[output])
                    }
                };
                for line in 0..width {
                    let won =
                        simd.where_same([simd.load(&winners[line]), tap], simd.load(&from[line]));
                    simd.add_scaled(&mut to[line], won, 1.0);
                }
            }
        );
    })
}
