//! Observations that share their distinct patches.

use std::ops::Range;

use super::geometry::Geometry;
use super::row::PatchRow;

pub struct Group {
    /// The rows of each layer's grid.
    pub grids: Vec<Vec<PatchRow>>,
    /// How many observations the group holds. A row discards any further ones in its next task.
    pub observations: usize,
    /// The recorded observations come first. For each, its place among all of the torso's.
    pub recorded: Vec<usize>,
}

impl Group {
    pub fn new(geometry: &Geometry) -> Self {
        let grids = geometry.layers.iter();
        let grids = grids.map(|layer| (0..layer.grid.rows).map(|_| PatchRow::new(layer)).collect());
        Self { grids: grids.collect(), observations: 0, recorded: Vec::new() }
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
