//! Sums the gradient of the convolutions in a fixed order: over the rows of a group, and then over the groups.

use std::ops::Range;

use super::conv::share_of;
use super::geometry::{Geometry, Role};
use crate::cpu::simd::{Level, Line, add, vectorised};
use crate::cpu::{Cpu, kernels};

/// A task sums this many lines of every group.
const LINES_PER_TASK: usize = 128;

/// What one row of one grid adds to the gradient of the weights.
#[derive(Default)]
pub struct RowShares {
    pub of_bias: Vec<Line>,
    /// For each of the layer's readers, the blocks of the taps that see this row.
    pub of_readers: Vec<Vec<Line>>,
}

/// Each group has its own gradient of these first lines of a packed buffer, which are all of the
/// torso's but for the dense layer's matrix.
pub fn length(geometry: &Geometry) -> usize {
    let last = geometry.linear_maps().last().expect("a convolution");
    if geometry.dense.is_some() { last.bias.end } else { last.weights.end }
}

/// Sets the parts of a group's `gradient` that the `rows` of one layer have shares of. Those are its
/// bias, and the weights of the convolutions that read it.
pub fn sum_rows(
    cpu: Cpu,
    geometry: &Geometry,
    index: usize,
    rows: &[RowShares],
    gradient: &mut [Line],
) {
    let (mut rest, mut start) = (gradient, 0);
    let mut cut = |lines: Range<usize>| {
        let skipped = lines.start - std::mem::replace(&mut start, lines.end);
        &mut rest.split_off_mut(..skipped + lines.len()).expect("room for each layer")[skipped..]
    };
    let (layer, mut taps) = (&geometry.layers[index], Vec::new());
    if let Some(blocks) = layer.conv() {
        set_to_sum(cpu.level, cut(blocks.bias.clone()), rows.iter().map(|row| &row.of_bias[..]));
    }
    for (above, reader) in geometry.layers.iter().enumerate() {
        let place = layer.readers.iter().position(|it| it.role == Role::InputOf(above));
        if let (Some(place), Some(blocks)) = (place, reader.conv()) {
            let totals = cut(blocks.weights.clone()).chunks_mut(blocks.tap_length()).enumerate();
            taps.extend(totals.map(|(tap, total)| (reader, blocks, place, tap, total)));
        }
    }
    cpu.workers.for_each(taps.into_iter(), |(reader, blocks, place, tap, total)| {
        let first_tap = tap - tap % reader.window.kernel;
        let is_seen = |y| reader.rows_above(y).any(|above| reader.first_tap(above, y) == first_tap);
        let seen = rows.iter().enumerate().filter(|&(y, _)| is_seen(y));
        let terms = seen.map(|(_, row)| &row.of_readers[place][share_of(reader, blocks, tap)]);
        set_to_sum(cpu.level, total, terms);
    });
}

/// Sets `gradient` to the sum of the groups' own, and gives its squared norm.
pub fn sum_groups(cpu: Cpu, of_groups: &[Vec<Line>], gradient: &mut [Line]) -> f64 {
    let level = cpu.level;
    let norms =
        cpu.workers.map(gradient.chunks_mut(LINES_PER_TASK).enumerate(), |(task, total)| {
            let lines = task * LINES_PER_TASK..task * LINES_PER_TASK + total.len();
            set_to_sum(level, total, of_groups.iter().map(|group| &group[lines.clone()]));
            kernels::sum_of_squares(level, total)
        });
    norms.into_iter().sum()
}

pub fn set_to_sum<'a>(level: Level, total: &mut [Line], terms: impl Iterator<Item = &'a [Line]>) {
    total.fill(Line::ZERO);
    vectorised!(level, |simd| for term in terms {
        add(simd, total, term);
    });
}
