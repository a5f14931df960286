//! Forward-mode differentiation of one group, for Jacobian-vector products.
//!
//! A tangent is a derivative as the weights move in a direction `D`. Where the forward pass adds
//! `W x` to a patch's sums, this pass adds `D x + W tangent(x)` to their tangent.

use super::geometry::{Geometry, LayerGeometry};
use super::group::{Group, dense_inputs, window_inputs};
use super::taps::TapInputs;
use super::weights::Weights;
use crate::cpu::gemm::{Activations, Gemm};
use crate::cpu::simd::{Line, vectorised};

/// What every task of a tangent pass reads.
#[derive(Clone, Copy)]
pub struct Tangent<'a> {
    pub gemm: Gemm,
    pub geometry: &'a Geometry,
    pub weights: Weights<'a>,
    pub direction: Weights<'a>,
}

impl Tangent<'_> {
    /// The tangents of the dense layer's sums in the recorded observations, band after band.
    pub fn run(self, group: &Group) -> Vec<Vec<Line>> {
        // The first layer's inputs are pixels, which have no tangents.
        let mut tangents: Option<Vec<Activations>> = None;
        for layer in &self.geometry.convs {
            let [below, rows, ..] = &group.grids[layer.index..] else { unreachable!() };
            let of_rows = rows.iter().zip((0..).step_by(layer.stride)).map(|(row, top)| {
                let patches = || (row, 0..row.recorded);
                let inputs = window_inputs(layer, patches(), |y| &below[top + y].activations);
                let moved =
                    tangents.as_ref().map(|it| window_inputs(layer, patches(), |y| &it[top + y]));
                let mut sums = self.of_sums(layer, 0, row.recorded, &inputs, moved.as_ref());
                let mut of_row = Activations::new(self.gemm, layer.width);
                vectorised!(self.gemm.level, |simd| {
                    for (id, tangent) in sums.chunks_mut(layer.width).enumerate() {
                        row.through_layer_norm(simd, id, tangent);
                        row.through_relu(simd, id, tangent);
                        of_row.push(simd, tangent);
                    }
                });
                of_row
            });
            tangents = Some(of_rows.collect());
        }

        let (layer, tangents) = (&self.geometry.dense, tangents.expect("a convolution"));
        let parts = [(group, 0..group.recorded.len())];
        let inputs = dense_inputs(layer, &parts, |_, y| &group.top()[y].activations);
        let moved = dense_inputs(layer, &parts, |_, y| &tangents[y]);
        let of_band = |band| self.of_sums(layer, band, group.recorded.len(), &inputs, Some(&moved));
        (0..layer.bands()).map(of_band).collect()
    }

    fn of_sums(
        self,
        layer: &LayerGeometry,
        band: usize,
        outputs: usize,
        inputs: &TapInputs,
        input_tangents: Option<&TapInputs>,
    ) -> Vec<Line> {
        let bias = &self.direction.bias(layer)[band * layer.band_width..][..layer.band_width];
        let mut sums = bias.repeat(outputs);
        inputs.add_products(self.gemm, layer, (self.direction.blocks(layer), band), &mut sums);
        if let Some(tangents) = input_tangents {
            tangents.add_products(self.gemm, layer, (self.weights.blocks(layer), band), &mut sums);
        }
        sums
    }
}
