//! The delta cache: one layer's record of some observations, each kept as its changes from an
//! earlier one.
//!
//! A layer is linear up to its activation, so `sum(now) = sum(before) + W (input - input before)`.
//! An output cell gets a new version only where an input that it sees has changed. Versions form a
//! tree, and the backward pass is reverse-mode differentiation of that same calculation.

use std::ops::Range;

use super::geometry::LayerGeometry;
use crate::cpu::kernels::{Factors, Term};
use crate::cpu::simd::{Line, Simd, add};

/// Observation 0 and version 0 stand for nothing seen yet: zero inputs, sums and activations.
pub const NOTHING: usize = 0;
pub const ALL_CHANGES: Range<usize> = 0..usize::MAX;

#[derive(Default)]
pub struct DeltaCache {
    /// For each observation and position, its version.
    versions_seen: Vec<u32>,
    starts: Vec<Start>,
    pub versions: Vec<Version>,
    /// A row for each version, before the activation.
    pub sums: Vec<Line>,
    /// A row for each changed input cell, and the version in the layer below that it came from.
    changes: Vec<Line>,
    pub sources: Vec<u32>,
    /// For each tap, which change was added to which version.
    links: Vec<Vec<(u32, u32)>>,
    /// The gradient of `sums`.
    gradients: Vec<Line>,
}

/// An observation's first version and first change.
#[derive(Clone, Copy)]
struct Start {
    version: usize,
    change: usize,
}

/// The sums of one output cell, as an increment on an earlier version of that cell.
#[derive(Clone, Copy)]
pub struct Version {
    position: u32,
    pub parent: u32,
}

/// ReLU, which lets NaN through. Another activation needs only these two, and to be zero at zero.
#[inline(always)]
pub fn activation(simd: impl Simd, sums: &Line) -> Line {
    times_derivative(simd, sums, sums)
}

#[inline(always)]
pub fn times_derivative(simd: impl Simd, sums: &Line, factors: &Line) -> Line {
    simd.store(simd.where_positive(simd.load(sums), simd.load(factors)))
}

#[inline(always)]
pub fn row(index: usize, width: usize) -> Range<usize> {
    index * width..(index + 1) * width
}

impl DeltaCache {
    pub fn new(layer: &LayerGeometry) -> Self {
        Self {
            versions_seen: vec![NOTHING as u32; layer.positions],
            starts: vec![Start { version: 0, change: 0 }],
            versions: vec![Version { position: 0, parent: NOTHING as u32 }],
            sums: vec![Line::ZERO; layer.width],
            links: vec![Vec::new(); layer.taps()],
            ..Self::default()
        }
    }

    fn start(&self, observation: usize) -> Start {
        let end = Start { version: self.versions.len(), change: self.sources.len() };
        self.starts.get(observation).copied().unwrap_or(end)
    }

    pub fn versions_of(&self, observations: Range<usize>) -> Range<usize> {
        self.start(observations.start).version..self.start(observations.end).version
    }

    pub fn changes_of(&self, observations: Range<usize>) -> Range<usize> {
        self.start(observations.start).change..self.start(observations.end).change
    }

    /// The links of one tap that belong to some `changes`.
    pub fn links_of(&self, tap: usize, changes: Range<usize>) -> &[(u32, u32)] {
        let place = |change| self.links[tap].partition_point(|link| (link.0 as usize) < change);
        &self.links[tap][place(changes.start)..place(changes.end)]
    }

    /// Discards all but the first `observations`.
    pub fn truncate(&mut self, layer: &LayerGeometry, observations: usize) {
        let Start { version, change } = self.start(observations);
        self.versions_seen.truncate(observations * layer.positions);
        self.starts.truncate(observations);
        self.versions.truncate(version);
        self.sums.truncate(version * layer.width);
        self.changes.truncate(change * layer.input_width);
        self.sources.truncate(change);
        for links in &mut self.links {
            links.truncate(links.partition_point(|link| (link.0 as usize) < change));
        }
    }

    /// Adds an observation that equals `base` but for what [`Self::add_change`] adds to it.
    pub fn add_observation(&mut self, layer: &LayerGeometry, base: usize) {
        self.starts.push(self.start(self.starts.len()));
        self.versions_seen.extend_from_within(row(base, layer.positions));
    }

    #[inline(always)]
    pub fn add_change(
        &mut self,
        layer: &LayerGeometry,
        cell: usize,
        source: usize,
        change: &[Line],
    ) {
        let newest = self.starts.len() - 1;
        let seen = &mut self.versions_seen[row(newest, layer.positions)];
        for &(tap, position) in &layer.reach[cell] {
            let version = &mut seen[usize::from(position)];
            if (*version as usize) < self.starts[newest].version {
                self.versions.push(Version { position: position.into(), parent: *version });
                *version = self.versions.len() as u32 - 1;
            }
            self.links[usize::from(tap)].push((self.sources.len() as u32, *version));
        }
        self.sources.push(source as u32);
        for &line in change {
            self.changes.push(line);
        }
    }

    /// One tap's changes in the observations from `first` on, each with its output's number among
    /// their versions.
    pub fn terms(
        &self,
        layer: &LayerGeometry,
        tap: usize,
        first: usize,
    ) -> impl Iterator<Item = Term<'_>> {
        let (start, width) = (self.start(first), layer.input_width);
        self.links_of(tap, start.change..usize::MAX).iter().map(move |&(change, version)| {
            (&self.changes[row(change as usize, width)], version as usize - start.version)
        })
    }

    /// Appends the sums of the versions that have none: their parents' plus `increments`.
    #[inline(always)]
    pub fn add_sums(&mut self, simd: impl Simd, increments: &[Line], bias: &[Line]) {
        let (width, first) = (bias.len(), self.sums.len() / bias.len());
        self.sums.extend_from_slice(increments);
        for (index, version) in self.versions.iter().enumerate().skip(first) {
            let (earlier, later) = self.sums.split_at_mut(index * width);
            let parent = version.parent as usize;
            let before = if parent == NOTHING { bias } else { &earlier[row(parent, width)] };
            add(simd, &mut later[..width], before);
        }
    }

    /// Gives the layer `above` the changes in activation of this layer's `observation`.
    #[inline(always)]
    pub fn pass_up(
        &self,
        simd: impl Simd,
        observation: usize,
        layer_above: &LayerGeometry,
        above: &mut Self,
    ) {
        let (width, mut change) = (layer_above.input_width, [Line::ZERO; 4]);
        let ones = Line([1.0; _]);
        for index in self.versions_of(observation..observation + 1) {
            let Version { position, parent } = self.versions[index];
            let now = &self.sums[row(index, width)];
            let before = &self.sums[row(parent as usize, width)];
            // A cell matters, to the gradient too, unless all its units stay inactive.
            let mut matters = parent as usize == NOTHING;
            for ((change, now), before) in change.iter_mut().zip(now).zip(before) {
                let derivatives =
                    [times_derivative(simd, now, &ones), times_derivative(simd, before, &ones)];
                matters |= simd.nonzero(derivatives.each_ref()) != 0;
                *change = activation(simd, now);
                simd.add_scaled(change, simd.load(&activation(simd, before)), -1.0);
            }
            if matters {
                above.add_change(layer_above, position as usize, index, &change[..width]);
            }
        }
    }

    pub fn version_at(&self, layer: &LayerGeometry, observation: usize, position: usize) -> usize {
        self.versions_seen[observation * layer.positions + position] as usize
    }

    pub fn sums_at(&self, layer: &LayerGeometry, observation: usize, position: usize) -> &[Line] {
        &self.sums[row(self.version_at(layer, observation, position), layer.width)]
    }

    pub fn clear_gradients(&mut self) {
        self.gradients.clear();
        self.gradients.resize(self.sums.len(), Line::ZERO);
    }

    /// Takes the gradient of an observation's activations, in a layer that has one position.
    #[inline(always)]
    pub fn add_output_gradient(&mut self, simd: impl Simd, observation: usize, gradient: &[Line]) {
        self.add_through_activation(simd, self.versions_seen[observation] as usize, gradient, 1.0);
    }

    /// Takes the gradient of the change that this layer passed up as change `index` of `above`.
    #[inline(always)]
    pub fn add_change_gradient(
        &mut self,
        simd: impl Simd,
        above: &Self,
        index: usize,
        gradient: &[Line],
    ) {
        let version = above.sources[index] as usize;
        let parent = self.versions[version].parent as usize;
        self.add_through_activation(simd, version, gradient, 1.0);
        if parent != NOTHING {
            self.add_through_activation(simd, parent, gradient, -1.0);
        }
    }

    #[inline(always)]
    fn add_through_activation(
        &mut self,
        simd: impl Simd,
        version: usize,
        gradient: &[Line],
        sign: f32,
    ) {
        let own = row(version, gradient.len());
        let lines = self.gradients[own.clone()].iter_mut().zip(&self.sums[own]);
        for ((total, sums), gradient) in lines.zip(gradient) {
            simd.add_scaled(total, simd.load(&times_derivative(simd, sums, gradient)), sign);
        }
    }

    /// Adds each version's gradient to its parent's, and gives the bias's: the sum of them all.
    #[inline(always)]
    pub fn gather_gradients(&mut self, simd: impl Simd, width: usize) -> &[Line] {
        for (index, version) in self.versions.iter().enumerate().skip(1).rev() {
            let (earlier, later) = self.gradients.split_at_mut(index * width);
            add(simd, &mut earlier[row(version.parent as usize, width)], &later[..width]);
        }
        &self.gradients[row(NOTHING, width)]
    }

    /// One tap's `changes`, each by its number, with its row and the gradient of its output.
    pub fn factors<'a>(
        &'a self,
        layer: &LayerGeometry,
        tap: usize,
        changes: Range<usize>,
    ) -> impl Iterator<Item = (usize, Factors<'a>)> + use<'a> {
        let (input_width, width) = (layer.input_width, layer.width);
        self.links_of(tap, changes).iter().map(move |&(change, version)| {
            let input = &self.changes[row(change as usize, input_width)];
            (change as usize, (input, &self.gradients[row(version as usize, width)]))
        })
    }

    pub fn change_count(&self) -> usize {
        self.sources.len()
    }
}
