//! The distinct inputs that each tap sees, and the products with them.
//!
//! Two patches that differ mostly agree at some taps. So a tap's weights are multiplied once by each
//! of its distinct inputs, and a patch's sums are put together from those products.

use std::cell::RefCell;

use super::blocks::TapBlocks;
use crate::cpu::gemm::{
    Blocks, Gemm, Gradients, MOST_OUTER_ROWS, Operand, ScaledRows, Write, take,
};
use crate::cpu::simd::{Line, Simd, vectorised, with_constant_width};

/// The products of about this many lines are kept at a time, so that they stay in the first-level
/// cache beside a block of weights.
const CACHED_LINES: usize = 320;

thread_local! {
    /// Buffers that need not be allocated or zeroed for each task.
    static PRODUCTS: RefCell<Vec<Line>> = RefCell::default();
    static GRADIENTS: RefCell<Vec<Line>> = RefCell::default();
    static OUTER_INPUTS: RefCell<Vec<Line>> = RefCell::default();
    static LISTING: RefCell<Listing> = RefCell::default();
}

/// A set of the ids that a list already has. It need not be cleared between two lists.
#[derive(Default)]
struct Listing {
    /// The ids that this thread has listed so far.
    count: u32,
    /// For each id, the value that `count` had after it was last listed.
    listed_at: Vec<u32>,
}

/// For some outputs and some taps, the inputs that they see.
#[derive(Default)]
pub struct TapInputs {
    /// Each tap's distinct inputs, tap after tap.
    pub ids: Vec<u32>,
    tap_ends: Vec<usize>,
    /// For each tap and output, its input's index in `ids`.
    of_outputs: Vec<u32>,
}

impl TapInputs {
    /// An empty list, with room for this many pairs of a tap and an output.
    pub fn with_capacity(pairs: usize) -> Self {
        let [ids, of_outputs] = [(); 2].map(|()| Vec::with_capacity(pairs));
        Self { ids, tap_ends: Vec::new(), of_outputs }
    }

    pub fn clear(&mut self) {
        self.ids.clear();
        self.tap_ends.clear();
        self.of_outputs.clear();
    }

    /// Gives the current tap some more outputs, which see these `ids`. All are below `id_count`.
    pub fn extend(&mut self, id_count: usize, ids: impl ExactSizeIterator<Item = u32>) {
        let (first_row, mut listing) = (self.ids.len(), LISTING.take());
        if listing.count > u32::MAX / 2 {
            listing = Listing::default();
        }
        let before = listing.count;
        listing.listed_at.resize(listing.listed_at.len().max(id_count), 0);
        self.ids.resize(first_row + ids.len(), 0);
        let (listed, listed_at) = (&mut self.ids[first_row..], &mut listing.listed_at[..]);
        let (mut count, to_index) = (before, (first_row as u32).wrapping_sub(before + 1));
        // Whether an id is new cannot be predicted, so this loop has no branch on that.
        self.of_outputs.extend(ids.map(|id| {
            let (at, is_new) = (listed_at[id as usize], listed_at[id as usize] <= before);
            listed[(count - before) as usize] = id;
            count += u32::from(is_new);
            let at = std::hint::select_unpredictable(is_new, count, at);
            listed_at[id as usize] = at;
            at.wrapping_add(to_index)
        }));
        LISTING.set(Listing { count, ..listing });
        self.ids.truncate(first_row + (count - before) as usize);
    }

    pub fn end_tap(&mut self) {
        self.tap_ends.push(self.ids.len());
    }

    /// Adds to each output's `sums`, of `width` lines, its inputs at every tap times their weights.
    /// `operands` gives each tap's rows, which its ids pick from, and its block.
    pub fn add_products<'a>(
        &self,
        gemm: Gemm,
        width: usize,
        operands: impl Iterator<Item = (ScaledRows<'a>, Operand<'a>)>,
        sums: &mut [Line],
    ) {
        let (outputs, mut room) = (sums.len() / width, PRODUCTS.take());
        let (mut first_tap, mut first_row, mut start) = (0, 0, 0);
        for ((tap, &end), (rows, block)) in self.tap_ends.iter().enumerate().zip(operands) {
            let products = take(&mut room, (end - first_row) * width);
            let to = &mut products[(start - first_row) * width..];
            gemm.products(rows, &self.ids[start..end], block, to, Write::Set);
            start = end;
            let next_end = self.tap_ends.get(tap + 1);
            if next_end.is_none_or(|next_end| (next_end - first_row) * width > CACHED_LINES) {
                let rows = (&self.of_outputs[first_tap * outputs..(tap + 1) * outputs], first_row);
                add_gathered(gemm, products, rows, width, sums);
                (first_tap, first_row) = (tap + 1, end);
            }
        }
        PRODUCTS.set(room);
    }

    /// The backward pass of a single `tap`, from the `gradients` of its outputs' sums. It sets the
    /// gradient of the tap's blocks.
    pub fn backward<'g>(
        &self,
        pass: &mut TapBackward,
        tap: usize,
        gradients: impl Iterator<Item = &'g [Line]>,
        of_blocks: &mut [Line],
    ) {
        let TapBackward { gemm, blocks, .. } = *pass;
        let (count, width, bands) = (self.ids.len(), blocks.shape.band_width, blocks.bands());
        let (mut room, mut gradient_room) = (PRODUCTS.take(), GRADIENTS.take());
        // These are `[band, input, band_width]`, with a row of zeros before each band.
        let of_products = take(&mut room, (1 + count) * blocks.width);
        let pairs = self.of_outputs.iter().copied().zip(gradients);
        vectorised!(gemm.level, |simd| with_constant_width!(
            width,
            match bands {
                1 => scatter(simd, pairs, [1, count, width], of_products),
                _ => scatter(simd, pairs, [bands, count, width], of_products),
            }
        ));

        let batch = count.div_ceil(count.div_ceil(MOST_OUTER_ROWS)).next_multiple_of(2);
        for (first, ids) in (0..).step_by(batch).zip(self.ids.chunks(batch)) {
            let write = if first == 0 { Write::Set } else { Write::Add };
            for (band, of_block) in of_blocks.chunks_mut(blocks.block_length()).enumerate() {
                let gradients = &of_products[(band * (1 + count) + 1 + first) * width..];
                let gradients =
                    gemm.gradients(&gradients[..ids.len() * width], width, &mut gradient_room);
                pass.run(ids, tap * bands + band, gradients, of_block, write);
            }
        }
        PRODUCTS.set(room);
        GRADIENTS.set(gradient_room);
    }
}

/// What the backward pass of a tap reads, and where it puts the gradients of its inputs.
pub struct TapBackward<'a> {
    pub gemm: Gemm,
    pub blocks: &'a TapBlocks,
    /// The inputs, by their ids.
    pub inputs: Operand<'a>,
    /// This is `None` if the inputs depend on no weights.
    pub of_inputs: Option<InputGradients<'a>>,
}

pub struct InputGradients<'a> {
    pub transposed: Blocks<'a>,
    /// The gradients that are added to, by the inputs' ids.
    pub lines: &'a mut [Line],
}

impl TapBackward<'_> {
    /// Takes the `gradients` of the products of some `ids` with one `block` back to both factors.
    pub fn run(
        &mut self,
        ids: &[u32],
        block: usize,
        gradients: Gradients,
        of_block: &mut [Line],
        write: Write,
    ) {
        let (gemm, input_width) = (self.gemm, self.blocks.input_width);
        OUTER_INPUTS.with_borrow_mut(|room| {
            let inputs = gemm.outer_inputs(self.inputs, ids, input_width, room);
            let width = self.blocks.shape.band_width;
            gemm.outer_products(inputs, gradients.as_block, width, of_block, write);
        });
        if let Some(InputGradients { transposed, lines }) = &mut self.of_inputs {
            gemm.add_products(gradients.as_rows, transposed.get(block), input_width, lines, ids);
        }
    }
}

fn add_gathered(
    gemm: Gemm,
    products: &[Line],
    rows: (&[u32], usize),
    width: usize,
    sums: &mut [Line],
) {
    vectorised!(gemm.level, |simd| match width {
        4 => gather::<_, 4>(simd, products, rows, 1, sums),
        2 => gather::<_, 2>(simd, products, rows, 1, sums),
        _ => gather::<_, 1>(simd, products, rows, width, sums),
    });
}

/// Adds to each output's sums the product that it has at each tap, in the order of the taps. A row
/// is `parts` times `LINES` wide.
#[inline(always)]
fn gather<S: Simd, const LINES: usize>(
    simd: S,
    products: &[Line],
    (rows, first_row): (&[u32], usize),
    parts: usize,
    sums: &mut [Line],
) {
    let (products, sums) = (products.as_chunks::<LINES>().0, sums.as_chunks_mut::<LINES>().0);
    let outputs = sums.len() / parts;
    for (index, sums) in sums.iter_mut().enumerate() {
        let mut totals = [simd.splat(0.0); LINES];
        for line in 0..LINES {
            totals[line] = simd.load(&sums[line]);
        }
        let mut at = index / parts;
        while let Some(&row) = rows.get(at) {
            let product = &products[(row as usize - first_row) * parts + index % parts];
            for line in 0..LINES {
                totals[line] =
                    simd.mul_add(simd.load(&product[line]), simd.splat(1.0), totals[line]);
            }
            at += outputs;
        }
        for line in 0..LINES {
            sums[line] = simd.store(totals[line]);
        }
    }
}

/// Sets the gradient of each input's product to the sum of its outputs' gradients.
#[inline(always)]
fn scatter<'g>(
    simd: impl Simd,
    pairs: impl Iterator<Item = (u32, &'g [Line])>,
    [bands, inputs, width]: [usize; 3],
    of_products: &mut [Line],
) {
    let band_length = (1 + inputs) * width;
    of_products.chunks_exact_mut(band_length).for_each(|band| band[..width].fill(Line::ZERO));
    let mut seen = 0;
    for (input, gradient) in pairs {
        // Inputs are numbered in the order of first sight. A new one starts from the zeros.
        let (to, is_new) = ((1 + input as usize) * width, input == seen);
        let from = std::hint::select_unpredictable(is_new, 0, to);
        seen += u32::from(is_new);
        for band in 0..bands {
            let totals = &mut of_products[band * band_length..][..to + width];
            let gradient = &gradient[band * width..][..width];
            for line in 0..width {
                let (total, more) = (simd.load(&totals[from + line]), simd.load(&gradient[line]));
                totals[to + line] = simd.store(simd.mul_add(more, simd.splat(1.0), total));
            }
        }
    }
}
