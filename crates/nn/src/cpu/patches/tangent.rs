//! Forward-mode differentiation of one group, for Jacobian-vector products.
//!
//! A tangent is a derivative as the weights move in a direction `D`. Where the forward pass adds
//! `W x` to a patch's sums, this pass adds `D x + W tangent(x)` to their tangent.

use super::conv::Conv;
use super::forward::{add_shortcut, fill_rows};
use super::geometry::{Geometry, Kind};
use super::group::Group;
use super::max_pool::{Flow, pass_through_winners};
use super::row::{FIRST_PATCH, Values, keep, no_values};
use super::top::{Top, TopPart};
use super::weights::Weights;
use crate::cpu::gemm::Gemm;
use crate::cpu::matrix::Matrix;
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
    /// The tangents of the last sums in the recorded observations.
    pub fn run(self, group: &Group) -> Matrix {
        let Self { gemm, geometry, weights, direction } = self;
        let mut tangents: Vec<Vec<Values>> = Vec::new();
        for layer in &geometry.layers {
            let of_rows = (0..layer.grid.rows).map(|y| self.of_row(group, &tangents, y));
            tangents.push(of_rows.collect());
        }
        let top = Top { gemm, geometry };
        let values =
            tangents[geometry.top.layer].iter().map(|row| &row[geometry.top.form]).collect();
        top.tangent(
            [weights, direction],
            top.recorded(group),
            TopPart { values, ..top.recorded(group) },
        )
    }

    /// The tangents in row `y` of the first layer that is not among those `below`.
    fn of_row(self, group: &Group, below: &[Vec<Values>], y: usize) -> Values {
        let (gemm, layer) = (self.gemm, &self.geometry.layers[below.len()]);
        let (row, input) = (&group.grids[below.len()][y], &group.grids[layer.input.layer][..]);
        let (patches, first_line) = (row.recorded_patches(), FIRST_PATCH * layer.grid.width());
        let of_input = |y: usize| &below[layer.input.layer][y][layer.input.form];
        let mut sums = vec![Line::ZERO; row.recorded * layer.grid.width()];
        match &layer.kind {
            Kind::Cells => {}
            Kind::Conv(blocks) => {
                let (conv, sums) = (Conv { gemm, layer, blocks, input }, &mut sums[first_line..]);
                let values = |y: usize| &input[y].values[layer.input.form];
                fill_rows(gemm.level, sums, self.direction.bias(blocks));
                conv.add_products(y, patches, values, self.direction.blocks(blocks), sums);
                if self.geometry.layers[layer.input.layer].is_differentiable {
                    conv.add_products(y, patches, of_input, self.weights.blocks(blocks), sums);
                }
            }
            Kind::MaxPool => {
                for input_y in layer.rows_below(y, input.len()) {
                    let of_inputs = of_input(input_y).rows().lines;
                    let (rows, flow) = (
                        [row, &input[input_y]],
                        Flow::Tangents { of_inputs, of_outputs: &mut sums },
                    );
                    pass_through_winners(
                        gemm.level,
                        layer,
                        rows,
                        layer.first_tap(y, input_y),
                        flow,
                    );
                }
            }
        }
        if let Some(shortcut) = layer.shortcut {
            let (from, values) =
                (&group.grids[shortcut.layer][y], &below[shortcut.layer][y][shortcut.form]);
            add_shortcut(gemm.level, layer, from, values, patches, &mut sums[first_line..]);
        }
        let mut tangents = no_values(layer);
        vectorised!(gemm.level, |simd| {
            row.through_layer_norm(simd, layer, &mut sums);
            keep(
                simd,
                layer,
                &mut tangents,
                &mut sums,
                #[inline(always)]
                |sums| row.through_relu(simd, layer, sums),
            );
        });
        tangents
    }
}
