//! The distinct patches in one row of a layer's grid, over all the observations of a group.

use std::ops::Range;

use super::geometry::LayerGeometry;
use super::table::KeyTable;
use crate::cpu::gemm::{Activations, Gemm};
use crate::cpu::layer_norm;
use crate::cpu::simd::{Line, Simd};

pub struct PatchRow {
    /// A patch's key is all that its activations depend on: for each tap, the id of the patch that
    /// it sees in the grid below. `cells.rs` has the keys of the first grid.
    pub patches: KeyTable,
    /// A row for each patch.
    pub activations: Activations,
    /// Under LayerNorm, each patch's sums after it, and the factor that it applied.
    normalized: Vec<Line>,
    norm_scales: Vec<f32>,
    /// How many patches the recorded observations have. They come first.
    pub recorded: usize,
    side: usize,
    /// For each observation and column, its patch's id.
    ids: Vec<u32>,
    /// For each observation, a bit for each column that may differ from the observation before.
    changed: Vec<u32>,
}

impl PatchRow {
    pub fn new(gemm: Gemm, side: usize, key_length: usize, width: usize) -> Self {
        Self {
            patches: KeyTable::new(key_length),
            activations: Activations::new(gemm, width),
            normalized: Vec::new(),
            norm_scales: Vec::new(),
            recorded: 0,
            side,
            ids: Vec::new(),
            changed: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn ids_of(&self, observation: usize) -> &[u32] {
        &self.ids[observation * self.side..][..self.side]
    }

    /// The ids that some `observations` have in one column.
    pub fn column(
        &self,
        x: usize,
        observations: Range<usize>,
    ) -> impl ExactSizeIterator<Item = u32> {
        observations.map(move |observation| self.ids[observation * self.side + x])
    }

    /// The patches that have no activations yet.
    pub fn new_patches(&self) -> Range<usize> {
        self.activations.len()..self.patches.len()
    }

    /// Multiplies a gradient or a tangent by the derivative of the ReLU in one patch.
    #[inline(always)]
    pub fn through_relu(&self, simd: impl Simd, id: usize, factors: &mut [Line]) {
        for (index, line) in factors.iter_mut().enumerate() {
            let activations = self.activations.unscaled(simd, id, index);
            *line = simd.store(simd.where_positive(activations, simd.load(line)));
        }
    }

    /// Applies LayerNorm to the sums of the new patches, which are `width` lines each.
    #[inline(always)]
    pub fn normalize(&mut self, simd: impl Simd, sums: &mut [Line], width: usize) {
        self.normalized.truncate(self.activations.len() * width);
        self.norm_scales.truncate(self.activations.len());
        for patch in sums.chunks_exact_mut(width) {
            self.norm_scales.push(layer_norm::normalize(simd, patch));
        }
        self.normalized.extend_from_slice(sums);
    }

    /// Multiplies a gradient or a tangent by the Jacobian of one patch's LayerNorm, if it has one.
    #[inline(always)]
    pub fn through_layer_norm(&self, simd: impl Simd, id: usize, factors: &mut [Line]) {
        if let Some(&scale) = self.norm_scales.get(id) {
            let normalized = &self.normalized[id * factors.len()..][..factors.len()];
            layer_norm::apply_jacobian(simd, normalized, scale, factors);
        }
    }

    /// The ids that some of this row's patches see at a tap.
    pub fn inputs_at(
        &self,
        tap: usize,
        patches: Range<usize>,
    ) -> impl ExactSizeIterator<Item = u32> {
        self.patches.keys(patches).map(move |key| key[tap])
    }

    /// Adds an observation that equals the one before it, but for the columns that are set in
    /// `changed`. For the first observation, all must be.
    #[inline(always)]
    pub fn add_observation<const LENGTH: usize>(
        &mut self,
        changed: u32,
        key_at: impl Fn(usize) -> [u32; LENGTH],
    ) {
        let start = self.ids.len();
        match start.checked_sub(self.side) {
            Some(previous) => self.ids.extend_from_within(previous..),
            None => self.ids.resize(self.side, 0),
        }
        self.changed.push(changed);
        let mut left = changed;
        while left != 0 {
            let x = left.trailing_zeros() as usize;
            left &= left - 1;
            self.ids[start + x] = self.patches.id_of(key_at(x));
        }
    }

    /// Adds the observations that the rows `below`, which this row's windows cover, have gained.
    #[inline(always)]
    pub fn add_windows(&mut self, layer: &LayerGeometry, below: &[Self]) {
        let (kernel, stride) = (layer.kernel, layer.stride);
        for observation in self.changed.len()..below[0].changed.len() {
            let columns = below.iter().fold(0, |columns, row| columns | row.changed[observation]);
            let windows = (0..kernel).fold(0, |windows, x| windows | columns >> x);
            let changed = match stride {
                1 => windows & ((1 << self.side) - 1),
                _ => (0..self.side).fold(0, |bits, x| bits | (windows >> (x * stride) & 1) << x),
            };
            match kernel {
                1 => self.add_window::<1, 1>(changed, below, observation, stride),
                2 => self.add_window::<2, 4>(changed, below, observation, stride),
                3 => self.add_window::<3, 9>(changed, below, observation, stride),
                _ => self.add_window::<4, 16>(changed, below, observation, stride),
            }
        }
    }

    #[inline(always)]
    fn add_window<const KERNEL: usize, const TAPS: usize>(
        &mut self,
        changed: u32,
        below: &[Self],
        observation: usize,
        stride: usize,
    ) {
        let rows: [_; KERNEL] = std::array::from_fn(|y| below[y].ids_of(observation));
        self.add_observation(
            changed,
            #[inline(always)]
            |x| {
                let mut key = [0; TAPS];
                for y in 0..KERNEL {
                    key[y * KERNEL..][..KERNEL].copy_from_slice(&rows[y][x * stride..][..KERNEL]);
                }
                key
            },
        );
    }

    pub fn record(&mut self) {
        self.recorded = self.patches.len();
    }

    /// Keeps the first `observations`, which are either all, or the recorded ones, or none.
    pub fn truncate(&mut self, observations: usize) {
        if observations == self.changed.len() {
            return;
        }
        if observations == 0 {
            self.recorded = 0;
        }
        self.patches.truncate(self.recorded);
        self.activations.truncate(self.recorded);
        self.ids.truncate(observations * self.side);
        self.changed.truncate(observations);
    }
}
