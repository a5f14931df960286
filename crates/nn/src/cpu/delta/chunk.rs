//! The convolutions for a few rows of each batch, which one thread carries through every layer.
//!
//! An observation's base is the one before it in its row, which is mostly the same episode a little
//! earlier, or else a background voted from the chunk's frames: whichever is more like it.

use std::ops::Range;

use super::cache::{DeltaCache, NOTHING};
use super::geometry::Geometry;
use super::pixels::{self, ALL_CELLS, CellNormalization, Cells, Frame, GRID_SIDE, Screens};
use crate::cpu::kernels;
use crate::cpu::simd::{Level, Line, vectorised};
use crate::{CUT_EVERY, InputShape, Observations, Pass, Rows};

/// A step's chunk has this many rows for any number of workers, so that results do not depend on
/// that. More rows share a background's dense work better, and fewer serve more threads.
pub const ROWS: usize = CUT_EVERY;
/// Changes are worked on about this many at a time, so that they stay in the cache for every tap.
pub const CACHED: usize = 384;
/// With more changed cells than this, dense work is quicker: activations have more zeros than their
/// changes have.
const BUSY: u32 = 300;
/// After this many inference steps, a chunk starts anew, so that it stays small.
pub const LONGEST_CHAIN: usize = 16;
/// The background is a chunk's first observation.
pub const BACKGROUND: usize = 1;

pub type Stack = [usize; InputShape::SCREEN.stack];

/// A row's last observation, with the frames that it was made of and their stamps at the time.
#[derive(Clone, Copy)]
struct Latest {
    observation: usize,
    stack: Stack,
    stamps: [u64; InputShape::SCREEN.stack],
}

pub struct Chunk {
    /// A cache for each convolution, then the dense layer's.
    pub caches: Vec<DeltaCache>,
    /// For each observation, its base.
    bases: Vec<usize>,
    /// Each row's last observation, of the passes that were kept and of all.
    kept: [Option<Latest>; ROWS],
    latest: [Option<Latest>; ROWS],
    inference_steps: usize,
    /// Each recorded observation, and its row among all of the torso's recorded rows.
    pub recorded: Vec<(usize, usize)>,
    background: Box<Frame>,
    /// The first observation of the pass in progress.
    pub first_new: usize,
    /// This chunk's share of the gradient of all but the dense layer's weights. It is empty
    /// until the first backward pass.
    pub gradient: Vec<Line>,
    pub scratch: Vec<Line>,
}

/// What a pass reads.
#[derive(Clone, Copy)]
pub struct Parameters<'a> {
    pub level: Level,
    pub geometry: &'a Geometry,
    pub weights: &'a [Line],
    pub normalization: &'a CellNormalization,
}

impl Chunk {
    pub fn new(geometry: &Geometry) -> Self {
        Self {
            caches: geometry.layers().map(DeltaCache::new).collect(),
            bases: vec![NOTHING],
            kept: [None; ROWS],
            latest: [None; ROWS],
            inference_steps: 0,
            recorded: Vec::new(),
            background: Box::new([0; _]),
            first_new: BACKGROUND,
            gradient: Vec::new(),
            scratch: Vec::new(),
        }
    }

    pub fn dense(&self) -> &DeltaCache {
        &self.caches[self.caches.len() - 1]
    }

    pub fn dense_mut(&mut self) -> &mut DeltaCache {
        self.caches.last_mut().expect("a dense layer")
    }

    pub fn observation_count(&self) -> usize {
        self.bases.len()
    }

    /// Adds `observations` as the last ones, up to the changes in the dense layer's input.
    pub fn forward(&mut self, parameters: Parameters, observations: Observations, pass: Pass) {
        let (frames, stacks) =
            (observations.frames.as_chunks().0, observations.stacks.as_chunks().0);
        // A sample's row is most like the row above, and a step's like the same row a step before.
        let rows = if observations.rows == Rows::Sample { 1 } else { ROWS };
        let longest_chain = if pass == Pass::Training { 0 } else { LONGEST_CHAIN };
        if self.inference_steps > longest_chain && self.recorded.is_empty() {
            self.clear(parameters.geometry);
        }
        (self.first_new, self.latest) = (self.bases.len(), self.kept);
        let mut done = self.first_new;
        if self.first_new == BACKGROUND {
            vectorised!(parameters.level, |_| self.add_background(parameters, frames, stacks));
        }
        for (index, stack) in stacks.iter().enumerate() {
            vectorised!(parameters.level, |_| self.add_screen(
                parameters,
                observations,
                stack,
                index % rows
            ));
            let new = done..self.bases.len();
            if index + 1 == stacks.len() || self.caches[0].changes_of(new.clone()).len() > CACHED {
                done = new.end;
                self.convolve(parameters, new);
            }
        }
    }

    fn convolve(
        &mut self,
        Parameters { level, geometry, weights, .. }: Parameters,
        new: Range<usize>,
    ) {
        for (index, (layer, layer_above)) in
            geometry.layers().zip(geometry.layers().skip(1)).enumerate()
        {
            let [cache, above, ..] = &mut self.caches[index..] else { unreachable!() };
            zero(&mut self.scratch, cache.versions_of(new.clone()).len() * layer.width);
            let mut terms = Vec::new();
            for tap in 0..layer.taps() {
                terms.clear();
                terms.extend(cache.terms(layer, tap, new.start));
                kernels::add_products(
                    level,
                    &terms,
                    &weights[layer.block(tap, 0)],
                    &mut self.scratch,
                );
            }
            vectorised!(level, |simd| {
                cache.add_sums(simd, &self.scratch, &weights[layer.bias.clone()]);
                for observation in new.clone() {
                    above.add_observation(layer_above, self.bases[observation]);
                    cache.pass_up(simd, observation, layer_above, above);
                }
            });
        }
    }

    #[inline(always)]
    fn add_background(&mut self, parameters: Parameters, frames: &[Frame], stacks: &[Stack]) {
        let voters = stacks.iter().step_by(stacks.len().div_ceil(ROWS)).flatten();
        *self.background = pixels::background(voters.map(|&index| &frames[index]));
        self.bases.push(NOTHING);
        let now = [&*self.background; _];
        add_cells(&mut self.caches[0], parameters, now, (NOTHING, None, ALL_CELLS));
    }

    #[inline(always)]
    fn add_screen(
        &mut self,
        parameters: Parameters,
        observations: Observations,
        stack: &Stack,
        row: usize,
    ) {
        let (frames, stamps): (&[Frame], _) =
            (observations.frames.as_chunks().0, observations.stamps);
        let look_up = |stack: &Stack| stack.map(|index| &frames[index]);
        let count = |cells: &Cells| cells.iter().map(|bits| bits.count_ones()).sum::<u32>();
        let (now, background) = (look_up(stack), [&*self.background; _]);
        let mut base = (BACKGROUND, Some(background), pixels::changed_cells(now, background));
        // An earlier observation can be a base only while the store still holds its frames.
        if let Some(Latest { observation: earlier, stack, stamps: then }) = &self.latest[row]
            && stack.iter().zip(then).all(|(&index, stamp)| stamps.get(index) == Some(stamp))
        {
            let cells = pixels::changed_cells(now, look_up(stack));
            if count(&cells) <= count(&base.2) {
                base = (*earlier, Some(look_up(stack)), cells);
            }
        }
        if count(&base.2) > BUSY {
            base = (NOTHING, None, ALL_CELLS);
        }
        let stamps = stack.map(|index| stamps[index]);
        self.latest[row] = Some(Latest { observation: self.bases.len(), stack: *stack, stamps });
        self.bases.push(base.0);
        add_cells(&mut self.caches[0], parameters, now, base);
    }

    /// Records the last observations as the torso's `rows`.
    pub fn end_training_pass(&mut self, rows: Range<usize>) {
        self.recorded.extend((self.bases.len() - rows.len()..).zip(rows));
        self.kept = self.latest;
    }

    /// Keeps a step for the next one to build on, unless a backward pass would then work on it too.
    pub fn end_inference_pass(&mut self, geometry: &Geometry, rows: Rows) {
        if rows == Rows::Sample || !self.recorded.is_empty() {
            return self.discard_pass(geometry);
        }
        self.inference_steps += 1;
        self.kept = self.latest;
    }

    fn discard_pass(&mut self, geometry: &Geometry) {
        self.bases.truncate(self.first_new);
        for (cache, layer) in self.caches.iter_mut().zip(geometry.layers()) {
            cache.truncate(layer, self.first_new);
        }
    }

    pub fn clear(&mut self, geometry: &Geometry) {
        (self.first_new, self.kept) = (BACKGROUND, [None; ROWS]);
        self.inference_steps = 0;
        self.recorded.clear();
        self.discard_pass(geometry);
    }
}

/// Gives the first layer the observation `now`, which differs from its base in `cells`.
#[inline(always)]
fn add_cells(
    cache: &mut DeltaCache,
    parameters: Parameters,
    now: Screens,
    (base, before, cells): (usize, Option<Screens>, Cells),
) {
    let layer = &parameters.geometry.convs[0];
    cache.add_observation(layer, base);
    for (row, mut columns) in cells.into_iter().enumerate() {
        while columns != 0 {
            let column = columns.trailing_zeros() as usize;
            columns &= columns - 1;
            let change = parameters.normalization.change(now, before, row, column);
            cache.add_change(layer, row * GRID_SIDE + column, 0, &change);
        }
    }
}

pub fn zero(lines: &mut Vec<Line>, length: usize) {
    lines.clear();
    lines.resize(length, Line::ZERO);
}
