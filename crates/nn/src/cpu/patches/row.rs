//! The distinct patches in one row of a layer's grid, over all the observations of a group.

use std::ops::Range;

use super::geometry::{Grid, Layer};
use super::table::{Patch, PatchTable};
use crate::cpu::gemm::Activations;
use crate::cpu::layers::relu;
use crate::cpu::simd::{Line, Portable, Simd, with_constant_width};

/// The id of padding, whose values are zeros.
pub const PADDING: u32 = 0;
/// The ids of real patches start here.
pub const FIRST_PATCH: usize = 1;

/// The values of a row's patches, or their tangents, in each of the layer's forms.
pub type Values = Vec<Activations>;

pub struct PatchRow {
    /// A patch's origin is where its first window starts among the `ids` of the rows below. A cell's
    /// is its column.
    pub patches: PatchTable,
    /// For each observation, the id at each column, between two margins of padding.
    pub ids: Vec<u32>,
    pub values: Values,
    /// In a row of cells, each one's bytes.
    pub pixels: Vec<u8>,
    /// In a max-pool, the tap that each channel of each patch took.
    pub winners: Vec<Line>,
    /// Under LayerNorm, the factor that it applied to each patch.
    norm_scales: Vec<f32>,
    /// How many ids the recorded observations use. They come first.
    pub recorded: usize,
}

impl PatchRow {
    pub fn new(layer: &Layer) -> Self {
        let mut values = no_values(layer);
        values.iter_mut().for_each(|it| it.extend(Portable, &vec![Line::ZERO; layer.grid.width()]));
        let (ids, pixels, winners, norm_scales) = Default::default();
        let (patches, recorded) = (PatchTable::new(), FIRST_PATCH);
        Self { patches, ids, values, pixels, winners, norm_scales, recorded }
    }

    pub fn patch_count(&self) -> usize {
        self.patches.all().len()
    }

    pub fn recorded_patches(&self) -> &[Patch] {
        &self.patches.all()[FIRST_PATCH..self.recorded]
    }

    /// The ids that some `observations` have in one column.
    pub fn column(
        &self,
        grid: Grid,
        x: usize,
        observations: Range<usize>,
    ) -> impl ExactSizeIterator<Item = u32> {
        observations.map(move |at| self.ids[at * grid.pitch() + grid.margin + x])
    }

    /// The ids that some `patches` of a row above see here, in column `x` of their windows.
    #[inline(always)]
    pub fn seen_by(&self, patches: &[Patch], x: usize) -> impl ExactSizeIterator<Item = u32> {
        let ids = &self.ids[x..];
        patches.iter().map(move |patch| ids[patch.origin as usize])
    }

    /// Gives the patches from the id `first` on their values, from their `sums`.
    #[inline(always)]
    pub fn finish(&mut self, simd: impl Simd, layer: &Layer, first: usize, sums: &mut [Line]) {
        if let Some(norm) = &layer.layer_norm {
            let width = layer.grid.width();
            self.norm_scales.resize(first + sums.len() / width, 0.0);
            with_constant_width!(
                width,
                for (patch, scale) in
                    sums.chunks_exact_mut(width).zip(&mut self.norm_scales[first..])
                {
                    *scale = norm.normalize(simd, patch);
                }
            );
        }
        keep(
            simd,
            layer,
            &mut self.values,
            sums,
            #[inline(always)]
            |sums| relu(simd, sums),
        );
    }

    /// Multiplies the gradients or the tangents of the first ids by the derivative of their ReLU.
    #[inline(always)]
    pub fn through_relu(&self, simd: impl Simd, layer: &Layer, factors: &mut [Line]) {
        if let Some(form) = layer.forms.iter().position(|form| form.is_rectified) {
            self.values[form].keep_where_positive(simd, factors);
        }
    }

    /// Multiplies the gradients or the tangents of the first ids by the Jacobian of any LayerNorm.
    #[inline(always)]
    pub fn through_layer_norm(&self, simd: impl Simd, layer: &Layer, factors: &mut [Line]) {
        let (Some(norm), width) = (&layer.layer_norm, layer.grid.width()) else { return };
        with_constant_width!(
            width,
            for (id, patch) in factors.chunks_exact_mut(width).enumerate().skip(FIRST_PATCH) {
                let normalized = &self.values[0].floats(id)[..width];
                norm.apply_jacobian(simd, normalized, self.norm_scales[id], patch);
            }
        );
    }

    pub fn record(&mut self) {
        self.recorded = self.patch_count();
    }

    /// Keeps the first `observations`, which are either all, or the recorded ones, or none.
    pub fn truncate(&mut self, layer: &Layer, observations: usize) {
        if observations * layer.grid.pitch() == self.ids.len() {
            return;
        }
        if observations == 0 {
            self.recorded = FIRST_PATCH;
        }
        self.patches.truncate(self.recorded, !layer.has_ids_of_input());
        self.values.iter_mut().for_each(|values| values.truncate(self.recorded));
        self.ids.truncate(observations * layer.grid.pitch());
    }
}

pub fn no_values(layer: &Layer) -> Values {
    layer.forms.iter().map(|form| Activations::new(form.is_int16, layer.grid.width())).collect()
}

/// Appends some patches' `sums` to `values`, after `rectify` in the forms that are rectified.
#[inline(always)]
pub fn keep(
    simd: impl Simd,
    layer: &Layer,
    values: &mut Values,
    sums: &mut [Line],
    rectify: impl Fn(&mut [Line]),
) {
    for is_rectified in [false, true] {
        for (form, values) in layer.forms.iter().zip(&mut *values) {
            if form.is_rectified == is_rectified {
                if is_rectified {
                    rectify(sums);
                }
                values.extend(simd, sums);
            }
        }
    }
}
