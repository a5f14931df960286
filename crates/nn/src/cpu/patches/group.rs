//! Observations that share their distinct patches.

use std::ops::{Range, RangeInclusive};

use super::geometry::Geometry;
use super::row::PatchRow;
use crate::interleaving::Interleaving;
use crate::observations::Batch;
use crate::{Pass, Rows};

/// A step's group has this many environments for any number of workers, so that gradients do not
/// depend on that. Larger groups find more repeats, and smaller ones serve more threads.
pub const STEP_GROUP: usize = 16;
/// A minibatch's group holds half of its rows, within these limits.
const SAMPLE_GROUP: RangeInclusive<usize> = 32..=128;
/// A group that only infers starts anew after this many observations, so that it stays small.
const MOST_REMEMBERED: usize = 128;

#[derive(Default)]
pub struct Groups {
    of_steps: Vec<Group>,
    /// Samples have their own groups, so that they leave a rollout's alone. Recorded ones come first.
    of_samples: Vec<Group>,
    pub(super) recorded_rows: usize,
}

impl Groups {
    pub fn clear(&mut self) {
        self.recorded_rows = 0;
        self.of_steps.iter_mut().chain(&mut self.of_samples).for_each(Group::clear);
    }

    /// Gives away the first `count` groups of steps, each by itself. They keep their memory.
    pub fn split(&mut self, count: usize) -> impl Iterator<Item = Self> {
        let mut groups = self.of_steps.drain(..);
        (0..count).map(move |_| Self { of_steps: Vec::from_iter(groups.next()), ..Self::default() })
    }

    /// Takes back what [`Self::split`] gave.
    pub(crate) fn join(&mut self, parts: impl Iterator<Item = Self>, order: &Interleaving) {
        for (part, places) in parts.zip(&order.places) {
            for mut group in part.of_steps {
                group.recorded.iter_mut().for_each(|row| *row = places[*row]);
                self.of_steps.push(group);
            }
            self.recorded_rows += part.recorded_rows;
        }
    }

    /// Cuts a `batch` into a part for each of some groups, which `forward` adds to them.
    pub(super) fn add<R>(
        &mut self,
        geometry: &Geometry,
        batch: Batch,
        pass: Pass,
        forward: impl FnOnce(&mut [Group], &[Batch]) -> R,
    ) -> R {
        let rows = batch.len();
        // The first group may already hold some rows of this step.
        let (size, first, held, groups) = match batch.rows {
            Rows::Step { first, .. } => {
                (STEP_GROUP, first / STEP_GROUP, first % STEP_GROUP, &mut self.of_steps)
            }
            Rows::Sample => {
                let first = self.of_samples.partition_point(|group| !group.recorded.is_empty());
                let size = rows.div_ceil(2).clamp(*SAMPLE_GROUP.start(), *SAMPLE_GROUP.end());
                (size, first, 0, &mut self.of_samples)
            }
        };
        let part = |start: usize| start.saturating_sub(held)..rows.min(start + size - held);
        let parts = Vec::from_iter((0..held + rows).step_by(size).map(|it| batch.part(part(it))));
        groups.resize_with(groups.len().max(first + parts.len()), || Group::new(geometry));
        let groups = &mut groups[first..][..parts.len()];
        for group in &mut *groups {
            let only_infers = pass == Pass::Inference && group.recorded.is_empty();
            if !only_infers || group.observations >= MOST_REMEMBERED {
                group.keep_only_recorded();
            }
        }

        let result = forward(groups, &parts);
        if pass == Pass::Training {
            for (group, part) in groups.iter_mut().zip(parts) {
                group.record(self.recorded_rows..self.recorded_rows + part.len());
                self.recorded_rows += part.len();
            }
        }
        result
    }

    pub(super) fn recorded(&self) -> Vec<&Group> {
        self.of_steps.iter().chain(&self.of_samples).filter(|it| !it.recorded.is_empty()).collect()
    }

    /// Whether no group holds much more than one that only infers may.
    #[cfg(test)]
    pub fn are_small(&self) -> bool {
        self.of_steps.iter().all(|group| group.observations < MOST_REMEMBERED + STEP_GROUP)
    }
}

pub struct Group {
    /// The rows of each layer's grid.
    pub grids: Vec<Vec<PatchRow>>,
    /// How many observations the group holds. A row discards any further ones in its next task.
    pub observations: usize,
    /// The recorded observations come first. For each, its place among all of the torso's.
    pub recorded: Vec<usize>,
}

impl Group {
    fn new(geometry: &Geometry) -> Self {
        let grids = geometry.layers.iter();
        let grids = grids.map(|layer| (0..layer.grid.rows).map(|_| PatchRow::new(layer)).collect());
        Self { grids: grids.collect(), observations: 0, recorded: Vec::new() }
    }

    /// Records the observations that are not recorded yet, as the torso's `rows`.
    fn record(&mut self, rows: Range<usize>) {
        self.recorded.extend(rows);
        self.grids.iter_mut().flatten().for_each(PatchRow::record);
    }

    fn keep_only_recorded(&mut self) {
        self.observations = self.recorded.len();
    }

    fn clear(&mut self) {
        self.recorded.clear();
        self.keep_only_recorded();
    }
}
