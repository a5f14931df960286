//! The inner loop of every product: a tile of sums that stays in registers.

use super::Write;
use crate::cpu::prefetch;
use crate::cpu::simd::{Line, Simd};

/// Where a row of a product has its factors and its target.
#[derive(Clone, Copy)]
pub struct RowPlaces {
    /// The number of its row of factors.
    pub factors: usize,
    /// The number of its row in the target.
    pub target: usize,
}

/// For each of some `rows`, the sum over `depth` steps of one factor times one row of a block. The
/// block and the target are `width` lines wide.
pub struct Product<'a, P, F> {
    pub rows: usize,
    pub depth: usize,
    pub width: usize,
    /// If the factors are transposed, so that a row's lie in a column, the length of their rows.
    pub transposed: Option<usize>,
    pub factors: &'a [f32],
    pub block: &'a [Line],
    pub target: &'a mut [Line],
    pub write: Write,
    /// These two are given a row's number.
    pub places_of: P,
    pub scale_of: F,
}

impl<P: Fn(usize) -> RowPlaces, F: Fn(usize) -> f32> Product<'_, P, F> {
    /// Computes it in tiles that fit the registers.
    ///
    /// # Safety
    /// Every row's factors and target must lie within their slices.
    #[inline(always)]
    pub unsafe fn run<S: Simd, const INT16: bool>(mut self, simd: S) {
        assert!(self.depth > 0 && self.depth * self.width <= self.block.len());
        let (depth, width, is_short) = (self.depth, self.width, INT16 && self.transposed.is_none());
        // SAFETY: the caller's promise and the assertion are all that the tiles need.
        unsafe {
            match (depth, width) {
                // Between layers of 16 or 32 channels a tile is so short that its set-up counts, so
                // those sizes are constants.
                (8, 1) if is_short => self.in_tiles::<S, INT16, 1>(simd, 8, 1),
                (16, 2) if is_short && S::TILE_WIDTH >= 2 => {
                    self.in_tiles::<S, INT16, 2>(simd, 16, 2)
                }
                (16, 2) if is_short => self.in_tiles::<S, INT16, 1>(simd, 16, 2),
                _ if S::TILE_WIDTH >= 4 && width % 4 == 0 => {
                    self.in_tiles::<S, INT16, 4>(simd, depth, width)
                }
                _ if S::TILE_WIDTH >= 2 && width % 2 == 0 => {
                    self.in_tiles::<S, INT16, 2>(simd, depth, width)
                }
                _ => self.in_tiles::<S, INT16, 1>(simd, depth, width),
            }
        }
    }

    /// `depth` and `width` must be the product's own.
    #[inline(always)]
    unsafe fn in_tiles<S: Simd, const INT16: bool, const LINES: usize>(
        &mut self,
        simd: S,
        depth: usize,
        width: usize,
    ) {
        let steps = self.rows.div_ceil(6) * (width / LINES) * depth;
        let (mut ahead, mut top) = (prefetch::take(steps, self.block), 0);
        macro_rules! of_height {
            ($rows:literal) => {{
                for left in (0..width / LINES).map(|part| part * LINES) {
                    // SAFETY: the tile lies within the product.
                    unsafe {
                        self.tile::<S, INT16, $rows, LINES>(
                            simd,
                            [top, left],
                            [depth, width],
                            ahead.next(depth),
                        )
                    };
                }
                top += $rows;
            }};
        }
        // A tile of one or two rows waits for its loads, so seven and eight are halved.
        while self.rows - top > 8 || self.rows - top == 6 {
            of_height!(6);
        }
        loop {
            match self.rows - top {
                0 => break,
                1 => of_height!(1),
                2 => of_height!(2),
                3 => of_height!(3),
                5 => of_height!(5),
                _ => of_height!(4),
            }
        }
    }

    #[inline(always)]
    unsafe fn tile<S: Simd, const INT16: bool, const ROWS: usize, const LINES: usize>(
        &mut self,
        simd: S,
        [top, left]: [usize; 2],
        [depth, width]: [usize; 2],
        ahead: prefetch::Lines,
    ) {
        let (row_stride, stride) = self.transposed.map_or((depth, 1), |length| (1, length));
        let mut factors = [&[][..]; ROWS];
        for (row, factors) in factors.iter_mut().enumerate() {
            // SAFETY: see `run`, here and below.
            *factors = unsafe {
                self.factors.get_unchecked((self.places_of)(top + row).factors * row_stride..)
            };
        }
        let mut sums = [[simd.splat(0.0); LINES]; ROWS];
        macro_rules! step {
            ($step:expr) => {{
                let step = $step;
                ahead.fetch(step);
                let mut vectors = [simd.splat(0.0); LINES];
                for (line, vector) in vectors.iter_mut().enumerate() {
                    // SAFETY: as above.
                    *vector =
                        simd.load(unsafe { self.block.get_unchecked(step * width + left + line) });
                }
                for row in 0..ROWS {
                    // SAFETY: as above.
                    let factor = simd.splat(unsafe { *factors[row].get_unchecked(step * stride) });
                    for line in 0..LINES {
                        sums[row][line] = match INT16 {
                            true => simd.add_pair_products(factor, vectors[line], sums[row][line]),
                            false => simd.mul_add(factor, vectors[line], sums[row][line]),
                        };
                    }
                }
            }};
        }
        for pair in 0..depth / 2 {
            step!(2 * pair);
            step!(2 * pair + 1);
        }
        if depth % 2 == 1 {
            step!(depth - 1);
        }

        macro_rules! finish {
            (|$sum:ident, $scale:ident, $line:ident| $new:expr) => {
                for (row, sums) in sums.iter().enumerate() {
                    let first = (self.places_of)(top + row).target * width + left;
                    let $scale = simd.splat((self.scale_of)(top + row));
                    for (at, &sum) in sums.iter().enumerate() {
                        let $sum = if INT16 { simd.to_floats(sum) } else { sum };
                        // SAFETY: as above.
                        let $line = unsafe { self.target.get_unchecked_mut(first + at) };
                        *$line = simd.store($new);
                    }
                }
            };
        }
        match self.write {
            Write::Set => finish!(|sum, scale, line| simd.mul(sum, scale)),
            Write::Add => finish!(|sum, scale, line| simd.mul_add(sum, scale, simd.load(line))),
        }
    }
}
