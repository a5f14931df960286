//! Observations that share their distinct patches.

use std::ops::Range;

use super::cells::CELL_KEY;
use super::geometry::{Geometry, LayerGeometry};
use super::row::PatchRow;
use super::taps::TapInputs;
use crate::cpu::gemm::{Activations, Gemm};

pub struct Group {
    /// The rows of each grid: the screen's cells, and then each convolution's output.
    pub grids: Vec<Vec<PatchRow>>,
    /// How many observations the group holds. A row discards any further ones in its next task.
    pub observations: usize,
    /// The recorded observations come first. For each, its place among all of the torso's.
    pub recorded: Vec<usize>,
}

impl Group {
    pub fn new(gemm: Gemm, geometry: &Geometry) -> Self {
        let key_lengths = [CELL_KEY].into_iter().chain(geometry.convs.iter().map(|it| it.taps()));
        let grids = geometry.layers().zip(key_lengths).map(|(above, key_length)| {
            let row = |_| PatchRow::new(gemm, above.input_side, key_length, above.input_width);
            (0..above.input_side).map(row).collect()
        });
        Self { grids: grids.collect(), observations: 0, recorded: Vec::new() }
    }

    /// The dense layer's input.
    pub fn top(&self) -> &[PatchRow] {
        &self.grids[self.grids.len() - 1]
    }

    /// Records the observations that are not recorded yet, as the torso's `rows`.
    pub fn record(&mut self, rows: Range<usize>) {
        self.recorded.extend(rows);
        self.grids.iter_mut().flatten().for_each(PatchRow::record);
    }

    pub fn keep_only_recorded(&mut self) {
        self.observations = self.recorded.len();
    }

    pub fn clear(&mut self) {
        self.recorded.clear();
        self.keep_only_recorded();
    }
}

/// The inputs of some `patches` in a `row`. `below(y)` holds those of row `y` of their window.
pub fn window_inputs<'a>(
    layer: &LayerGeometry,
    (row, patches): (&PatchRow, Range<usize>),
    below: impl Fn(usize) -> &'a Activations,
) -> TapInputs<'a> {
    let mut inputs = TapInputs::with_capacity(layer.taps() * patches.len());
    for tap in 0..layer.taps() {
        inputs.extend(below(tap / layer.kernel), row.inputs_at(tap, patches.clone()));
        inputs.end_tap();
    }
    inputs
}

/// The dense layer's inputs in some observations of some groups. `below(part, y)` holds those of
/// row `y` in one of the `parts`.
pub fn dense_inputs<'a>(
    layer: &LayerGeometry,
    parts: &[(&Group, Range<usize>)],
    below: impl Fn(usize, usize) -> &'a Activations,
) -> TapInputs<'a> {
    let observations: usize = parts.iter().map(|(_, observations)| observations.len()).sum();
    let mut inputs = TapInputs::with_capacity(layer.taps() * observations);
    for y in 0..layer.kernel {
        for x in 0..layer.kernel {
            for (part, (group, observations)) in parts.iter().enumerate() {
                inputs.extend(below(part, y), group.top()[y].column(x, observations.clone()));
            }
            inputs.end_tap();
        }
    }
    inputs
}
