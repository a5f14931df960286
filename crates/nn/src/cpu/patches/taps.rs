//! The distinct inputs that each tap sees, and the products with them.
//!
//! Two patches that differ mostly agree at some taps. So a tap's weights are multiplied once by each
//! of its distinct inputs, and a patch's sums are put together from those products.

use std::cell::{Cell, RefCell};

use super::geometry::LayerGeometry;
use crate::cpu::gemm::{Activations, Blocks, Gemm, MOST_OUTER_ROWS, Operand, take};
use crate::cpu::prefetch;
use crate::cpu::simd::{Line, Simd, vectorised};

/// The products of about this many lines are kept at a time, so that they stay in the first-level
/// cache beside a block of weights.
const CACHED_LINES: usize = 320;

thread_local! {
    /// Buffers that need not be allocated or zeroed for each task.
    static SCRATCH: RefCell<[Vec<Line>; 3]> = RefCell::default();
    static LISTING: Cell<Listing> = Cell::default();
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
pub struct TapInputs<'a> {
    /// Each tap's distinct inputs, tap after tap, and the ids of their patches.
    rows: Vec<Operand<'a>>,
    pub ids: Vec<u32>,
    tap_ends: Vec<usize>,
    /// For each tap and output, its input's index in `rows`.
    of_outputs: Vec<u32>,
}

impl<'a> TapInputs<'a> {
    /// An empty list, with room for this many pairs of a tap and an output.
    pub fn with_capacity(pairs: usize) -> Self {
        Self {
            rows: Vec::with_capacity(pairs),
            ids: Vec::with_capacity(pairs),
            tap_ends: Vec::with_capacity(64),
            of_outputs: Vec::with_capacity(pairs),
        }
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.ids.clear();
        self.tap_ends.clear();
        self.of_outputs.clear();
    }

    /// Gives the current tap some more outputs, which see these `ids` in `source`.
    #[inline(always)]
    pub fn extend(&mut self, source: &'a Activations, ids: impl ExactSizeIterator<Item = u32>) {
        let (first_row, mut listing) = (self.ids.len(), LISTING.take());
        if listing.count > u32::MAX / 2 {
            listing = Listing::default();
        }
        let before = listing.count;
        listing.listed_at.resize(listing.listed_at.len().max(source.len()), 0);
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
        self.rows.extend(source.rows(&self.ids[first_row..]));
    }

    pub fn end_tap(&mut self) {
        self.tap_ends.push(self.rows.len());
    }

    /// Adds to each output's `sums` in one `band` its inputs at every tap, times their weights.
    pub fn add_products(
        &self,
        gemm: Gemm,
        layer: &LayerGeometry,
        (weights, band): (Blocks, usize),
        sums: &mut [Line],
    ) {
        let (width, outputs) = (layer.band_width, sums.len() / layer.band_width);
        SCRATCH.with_borrow_mut(|[room, ..]| {
            let (mut first_tap, mut first_row, mut start) = (0, 0, 0);
            for (tap, &end) in self.tap_ends.iter().enumerate() {
                let products = take(room, (end - first_row) * width);
                let to = &mut products[(start - first_row) * width..];
                let block = weights.get(tap * layer.bands() + band);
                if layer.bands() > 1 {
                    let next = (tap + 1) * layer.bands() + band;
                    prefetch::during_products([weights.region(next..next + 1)]);
                }
                gemm.products(&self.rows[start..end], block, width, to);
                start = end;
                let next_end = self.tap_ends.get(tap + 1);
                if next_end.is_none_or(|next_end| (next_end - first_row) * width > CACHED_LINES) {
                    let rows =
                        (&self.of_outputs[first_tap * outputs..(tap + 1) * outputs], first_row);
                    vectorised!(gemm.level, |simd| match width {
                        4 => gather::<_, 4>(simd, products, rows, 1, sums),
                        2 => gather::<_, 2>(simd, products, rows, 1, sums),
                        1 => gather::<_, 1>(simd, products, rows, 1, sums),
                        _ => gather::<_, 1>(simd, products, rows, width, sums),
                    });
                    (first_tap, first_row) = (tap + 1, end);
                }
            }
        });
    }

    /// The backward pass of a single tap, from the `gradients` of its outputs' sums.
    ///
    /// It sets the gradient of the tap's blocks. Given those blocks transposed, it also adds each
    /// distinct input's gradient to the row that is listed for that input.
    pub fn backward<'g>(
        &self,
        gemm: Gemm,
        layer: &LayerGeometry,
        gradients: impl Iterator<Item = &'g [Line]>,
        of_blocks: &mut [Line],
        mut of_inputs: Option<InputGradients>,
    ) {
        let (count, width) = (self.rows.len(), layer.band_width);
        SCRATCH.with_borrow_mut(|[of_products, input_room, gradient_room]| {
            // These are `[band, input, band_width]`, with a row of zeros before each band.
            let of_products = take(of_products, (1 + count) * layer.width);
            let pairs = self.of_outputs.iter().copied().zip(gradients);
            vectorised!(gemm.level, |simd| match (width, layer.bands()) {
                (4, 1) => scatter(simd, pairs, [1, count, 4], of_products),
                (2, 1) => scatter(simd, pairs, [1, count, 2], of_products),
                (4, bands) => scatter(simd, pairs, [bands, count, 4], of_products),
                (_, bands) => scatter(simd, pairs, [bands, count, width], of_products),
            });

            let batch = count.div_ceil(count.div_ceil(MOST_OUTER_ROWS)).next_multiple_of(2);
            for (first, rows) in (0..).step_by(batch).zip(self.rows.chunks(batch)) {
                let inputs = gemm.outer_inputs(rows, layer.input_width, input_room);
                for (band, of_block) in of_blocks.chunks_mut(layer.block_length()).enumerate() {
                    let gradients = &of_products[(band * (1 + count) + 1 + first) * width..];
                    let [block, gradients] =
                        gemm.gradients(&gradients[..rows.len() * width], rows, gradient_room);
                    gemm.outer_products(inputs, block, width, (of_block, first == 0));
                    if let Some(InputGradients { transposed, first_block, places, lines }) =
                        &mut of_inputs
                    {
                        let block = transposed.get(*first_block + band);
                        let to = (&mut **lines, &places[first..][..rows.len()]);
                        gemm.add_products(gradients, block, layer.input_width, to);
                    }
                }
            }
        });
    }
}

/// What the backward pass of a tap needs to find the gradients of its inputs, and where they go.
pub struct InputGradients<'a> {
    pub transposed: Blocks<'a>,
    pub first_block: usize,
    pub places: &'a [u32],
    pub lines: &'a mut [Line],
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
