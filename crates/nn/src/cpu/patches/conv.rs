//! A convolution of distinct patches, one row at a time.
//!
//! Each tap is one product. Where that pays, it multiplies only its distinct inputs (`taps.rs`), and
//! else it multiplies the input of every patch, as a dense convolution would.

use std::cell::RefCell;

use super::blocks::TapBlocks;
use super::geometry::Layer;
use super::row::{FIRST_PATCH, PatchRow};
use super::table::Patch;
use super::taps::{InputGradients, TapBackward, TapInputs};
use crate::cpu::gemm::{Activations, Blocks, Gemm, MOST_OUTER_ROWS, Write};
use crate::cpu::simd::Line;

/// The forward pass lists each tap's distinct inputs if a block has at least this many lines. With
/// smaller blocks, it is quicker to multiply an input again than to find its product.
const LEAST_LISTED_BLOCK: usize = 128;
/// In the backward pass, listing an input costs as much as a product with a block of this many lines.
const LISTING_COST: usize = 12;

thread_local! {
    /// Buffers that need not be allocated for each task.
    static LISTS: RefCell<TapInputs> = RefCell::default();
    static IDS: RefCell<Vec<u32>> = RefCell::default();
    static RESCALED: RefCell<Vec<Line>> = RefCell::default();
    static GRADIENTS: RefCell<Vec<Line>> = RefCell::default();
}

#[derive(Clone, Copy)]
pub struct Conv<'a> {
    pub gemm: Gemm,
    pub layer: &'a Layer,
    pub blocks: &'a TapBlocks,
    /// The rows of the grid that it reads.
    pub input: &'a [PatchRow],
}

/// Whether the forward pass lists each tap's distinct inputs. The two ways round differently, so this
/// must not depend on the batch.
pub fn lists_inputs(blocks: &TapBlocks) -> bool {
    blocks.taps() > 1 && blocks.block_length() >= LEAST_LISTED_BLOCK
}

impl Conv<'_> {
    /// Adds to the `sums` of some `patches` of row `y` their windows times `weights`. `values` gives
    /// what the patches of an input row stand for.
    pub fn add_products<'v>(
        self,
        y: usize,
        patches: &[Patch],
        values: impl Fn(usize) -> &'v Activations,
        weights: Blocks,
        sums: &mut [Line],
    ) {
        let Self { gemm, layer, blocks, input } = self;
        let (rows, kernel) = (layer.rows_below(y, input.len()), layer.window.kernel);
        let taps = rows.flat_map(|input_y| (0..kernel).map(move |x| (input_y, x)));
        let operands = |(input_y, x): (usize, usize)| {
            (values(input_y).rows(), weights.get(layer.first_tap(y, input_y) + x))
        };
        if !lists_inputs(blocks) {
            return IDS.with_borrow_mut(|ids| {
                for tap @ (input_y, x) in taps {
                    let (rows, block) = operands(tap);
                    ids.clear();
                    ids.extend(input[input_y].seen_by(patches, x));
                    gemm.products(rows, ids, block, sums, Write::Add);
                }
            });
        }
        LISTS.with_borrow_mut(|lists| {
            lists.clear();
            for (input_y, x) in taps.clone() {
                lists.extend(input[input_y].patch_count(), input[input_y].seen_by(patches, x));
                lists.end_tap();
            }
            lists.add_products(gemm, blocks.width, taps.map(operands), sums);
        });
    }

    /// The backward pass at the taps that see row `y` of the input, from the rows of `outputs` and
    /// their gradients. It sets the gradients of those taps' blocks, in `shares`: see [`share_of`].
    pub fn backward(
        self,
        y: usize,
        outputs: &[PatchRow],
        of_outputs: &[Vec<Line>],
        shares: &mut [Line],
        of_inputs: Option<InputGradients>,
    ) {
        let Self { gemm, layer, blocks, input } = self;
        let (row, width, mut room) = (&input[y], blocks.width, RESCALED.take());
        let inputs =
            row.values[layer.input.form].with_one_scale(gemm.level, row.recorded, &mut room);
        let mut pass = TapBackward { gemm, blocks, inputs, of_inputs };
        for output_y in layer.rows_above(y) {
            let (first_tap, patches) =
                (layer.first_tap(output_y, y), outputs[output_y].recorded_patches());
            let gradients = &of_outputs[output_y][FIRST_PATCH * width..][..patches.len() * width];
            let shares = &mut shares[share_of(layer, blocks, first_tap).start..];
            let shares = &mut shares[..layer.window.kernel * blocks.block_length()];
            let taps = RowOfTaps { first_tap, row, patches, gradients, shares };
            // A tap sees about one in `stride` of the row's distinct patches.
            let repeats = patches.len().saturating_sub(row.recorded / layer.window.stride);
            match repeats * blocks.block_length() > patches.len() * LISTING_COST {
                true => taps.backward_of_distinct_inputs(&mut pass),
                false => taps.backward_of_every_input(&mut pass),
            }
        }
        RESCALED.set(room);
    }
}

/// The taps with which some `patches` see one `row` of the input.
struct RowOfTaps<'a> {
    first_tap: usize,
    row: &'a PatchRow,
    patches: &'a [Patch],
    /// The gradients of the patches' sums, and of the taps' blocks.
    gradients: &'a [Line],
    shares: &'a mut [Line],
}

impl RowOfTaps<'_> {
    fn backward_of_distinct_inputs(self, pass: &mut TapBackward) {
        LISTS.with_borrow_mut(|lists| {
            for (x, share) in self.shares.chunks_mut(pass.blocks.block_length()).enumerate() {
                lists.clear();
                lists.extend(self.row.recorded, self.row.seen_by(self.patches, x));
                let gradients = self.gradients.chunks_exact(pass.blocks.width);
                lists.backward(pass, self.first_tap + x, gradients, share);
            }
        });
    }

    fn backward_of_every_input(self, pass: &mut TapBackward) {
        let (gemm, blocks, mut write) = (pass.gemm, pass.blocks, Write::Set);
        let (mut room, mut ids) = (GRADIENTS.take(), IDS.take());
        let batches = self.gradients.chunks(MOST_OUTER_ROWS * blocks.width);
        for (patches, gradients) in self.patches.chunks(MOST_OUTER_ROWS).zip(batches) {
            let gradients = gemm.gradients(gradients, blocks.width, &mut room);
            for (x, share) in self.shares.chunks_mut(blocks.block_length()).enumerate() {
                ids.clear();
                ids.extend(self.row.seen_by(patches, x));
                pass.run(&ids, self.first_tap + x, gradients, share, write);
            }
            write = Write::Add;
        }
        GRADIENTS.set(room);
        IDS.set(ids);
    }
}

/// The length of an input row's shares, which have a block for each tap that can see that row.
pub fn shares_length(layer: &Layer, blocks: &TapBlocks) -> usize {
    layer.window.kernel.div_ceil(layer.window.stride) * layer.window.kernel * blocks.block_length()
}

/// Where `tap` has its block among an input row's shares.
pub fn share_of(layer: &Layer, blocks: &TapBlocks, tap: usize) -> std::ops::Range<usize> {
    let (kernel, stride) = (layer.window.kernel, layer.window.stride);
    let index = tap / kernel / stride * kernel + tap % kernel;
    index * blocks.block_length()..(index + 1) * blocks.block_length()
}
