//! The products of the plain layers and the LSTM. A block is a matrix of up to 64 x 64 weights, so that
//! it stays in the first-level cache.
//!
//! Rows are taken four at a time, and a column in which all four are zero is skipped. That gives
//! dense speed on dense rows, and saves work on unchanged pixels and inactive units. Rows that have
//! few columns in common are taken singly.

use super::simd::{LANES, Level, Line, Simd, floats, vectorised};

pub const MAX_BLOCK_SIDE: usize = 64;
const TILE_ROWS: usize = 4;

/// A row, and the number of the row that its product is added to.
pub type Term<'a> = (&'a [Line], usize);

/// An input's row, and the gradient of the sums that it was added to.
pub type Factors<'a> = (&'a [Line], &'a [Line]);

/// Calls `kernel::<_, ROWS, WIDTH>` with the tile as an array and the widest tile that fits.
macro_rules! for_tile_size {
    ($kernel:ident::<$S:ty>($simd:expr, $tile:expr, $width:expr, $($rest:expr),+)) => {
        match $width.min(<$S>::TILE_WIDTH) {
            4 => for_tile_size!(@rows $kernel, 4, $simd, $tile, $width, $($rest),+),
            2 => for_tile_size!(@rows $kernel, 2, $simd, $tile, $width, $($rest),+),
            _ => for_tile_size!(@rows $kernel, 1, $simd, $tile, $width, $($rest),+),
        }
    };
    (@rows $kernel:ident, $lines:literal, $simd:expr, $tile:expr, $($rest:expr),+) => {
        match *$tile {
            [a, b, c, d] => $kernel::<_, 4, $lines>($simd, [a, b, c, d], $($rest),+),
            [a, b, c] => $kernel::<_, 3, $lines>($simd, [a, b, c], $($rest),+),
            [a, b] => $kernel::<_, 2, $lines>($simd, [a, b], $($rest),+),
            [a] => $kernel::<_, 1, $lines>($simd, [a], $($rest),+),
            _ => unreachable!("a tile has one to four rows"),
        }
    };
}

/// `sums[index] += row x block` for each term.
pub fn add_products(level: Level, terms: &[Term], block: &[Line], sums: &mut [Line]) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, terms: &[Term], block: &[Line], sums: &mut [Line]) {
        let width = terms.first().map_or(0, |(row, _)| block.len() / (row.len() * LANES));
        for tile in terms.chunks(TILE_ROWS) {
            for_tile_size!(products_of_tile::<S>(simd, tile, width, block, sums));
        }
    }
    vectorised!(level, |simd| run(simd, terms, block, sums))
}

/// `block += input' x gradient` for each pair.
pub fn add_outer_products(level: Level, pairs: &[Factors], block: &mut [Line]) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, pairs: &[Factors], block: &mut [Line]) {
        let width = pairs.first().map_or(0, |(_, gradient)| gradient.len());
        for tile in pairs.chunks(TILE_ROWS) {
            for_tile_size!(outer_products_of_tile::<S>(simd, tile, width, block));
        }
    }
    vectorised!(level, |simd| run(simd, pairs, block))
}

/// Transposes a block that has rows of `width` lines.
pub fn transpose(level: Level, block: &[Line], width: usize, transposed: &mut [Line]) {
    let height = block.len() / width / LANES;
    vectorised!(level, |simd| for down in 0..height {
        for across in 0..width {
            let square = std::array::from_fn(|row| &block[(down * LANES + row) * width + across]);
            for (row, &line) in simd.transpose(square).iter().enumerate() {
                transposed[(across * LANES + row) * height + down] = line;
            }
        }
    })
}

pub fn sum_of_squares(level: Level, lines: &[Line]) -> f64 {
    vectorised!(level, |simd| {
        let mut sums = [simd.splat(0.0); 8];
        for group in lines.chunks(sums.len()) {
            for (sum, line) in sums.iter_mut().zip(group) {
                *sum = simd.mul_add(simd.load(line), simd.load(line), *sum);
            }
        }
        let mut total = simd.splat(0.0);
        for sum in sums {
            total = simd.mul_add(sum, simd.splat(1.0), total);
        }
        simd.store(total).0.into_iter().map(f64::from).sum()
    })
}

/// The columns in which any row is not zero. It checks that each is in every row, and is a row of a
/// block of `width` lines by `block_length`: the kernels rely on that.
#[inline(always)]
fn live_columns<S: Simd, const ROWS: usize>(
    simd: S,
    rows: [&[Line]; ROWS],
    width: usize,
    block_length: usize,
) -> u64 {
    let lines = rows[0].len();
    assert!(lines * LANES <= MAX_BLOCK_SIDE && block_length == lines * LANES * width);
    let mut columns = 0;
    for (line, first) in rows[0].iter().enumerate() {
        let mut stripe = [first; ROWS];
        for row in 1..ROWS {
            stripe[row] = &rows[row][line];
        }
        columns |= u64::from(simd.nonzero(stripe)) << (line * LANES);
    }
    columns
}

#[inline(always)]
fn products_of_tile<S: Simd, const ROWS: usize, const LINES: usize>(
    simd: S,
    tile: [Term; ROWS],
    width: usize,
    block: &[Line],
    sums: &mut [Line],
) {
    let worth = S::rows_worth_a_tile(width);
    if worth == 0.0 {
        let live = live_columns(simd, tile.map(|(row, _)| row), width, block.len());
        return products_in::<S, ROWS, LINES>(simd, tile, width, live, block, sums);
    }
    let (mut each, mut any, mut count) = ([0; ROWS], 0, 0);
    for (live, (row, _)) in each.iter_mut().zip(tile) {
        *live = live_columns(simd, [row], width, block.len());
        (any, count) = (any | *live, count + live.count_ones());
    }
    if count as f32 >= any.count_ones() as f32 * worth {
        return products_in::<S, ROWS, LINES>(simd, tile, width, any, block, sums);
    }
    for (term, live) in tile.into_iter().zip(each) {
        match width {
            4 => products_in::<S, 1, 4>(simd, [term], width, live, block, sums),
            _ => products_in::<S, 1, 2>(simd, [term], width, live, block, sums),
        }
    }
}

/// Runs `body` for each set bit. Where all 64 are, that needs no search.
macro_rules! for_each_column {
    ($column:ident in $live:expr, $body:block) => {
        if $live == u64::MAX {
            for $column in 0..MAX_BLOCK_SIDE $body
        } else {
            let mut left = $live;
            while left != 0 {
                let $column = left.trailing_zeros() as usize;
                left &= left - 1;
                $body
            }
        }
    };
}

/// `live` is from `live_columns`, which has checked every row.
#[inline(always)]
fn products_in<S: Simd, const ROWS: usize, const LINES: usize>(
    simd: S,
    tile: [Term; ROWS],
    width: usize,
    live: u64,
    block: &[Line],
    sums: &mut [Line],
) {
    let rows = tile.map(|(row, _)| row);
    for first in (0..width / LINES).map(|part| part * LINES) {
        let mut tile_sums = [[simd.splat(0.0); LINES]; ROWS];
        for_each_column!(column in live, {
            // SAFETY: see `live_columns`; and `first + LINES <= width`.
            let weights = unsafe { block.get_unchecked(column * width + first..) };
            for row in 0..ROWS {
                // SAFETY: see `live_columns`.
                let input = simd.splat(unsafe { *floats(rows[row]).get_unchecked(column) });
                for (line, sum) in tile_sums[row].iter_mut().enumerate() {
                    // SAFETY: as for `weights`.
                    *sum = simd.mul_add(
                        input,
                        simd.load(unsafe { weights.get_unchecked(line) }),
                        *sum,
                    );
                }
            }
        });
        for row in 0..ROWS {
            let target = &mut sums[tile[row].1 * width + first..][..LINES];
            for line in 0..LINES {
                simd.add_scaled(&mut target[line], tile_sums[row][line], 1.0);
            }
        }
    }
}

#[inline(always)]
fn outer_products_of_tile<S: Simd, const ROWS: usize, const LINES: usize>(
    simd: S,
    tile: [Factors; ROWS],
    width: usize,
    block: &mut [Line],
) {
    let rows = tile.map(|(row, _)| row);
    let live = live_columns(simd, rows, width, block.len());
    for first in (0..width / LINES).map(|part| part * LINES) {
        let mut gradients = [[simd.splat(0.0); LINES]; ROWS];
        for row in 0..ROWS {
            for (vector, line) in gradients[row].iter_mut().zip(&tile[row].1[first..][..LINES]) {
                *vector = simd.load(line);
            }
        }
        for_each_column!(column in live, {
            let start = column * width + first;
            // SAFETY: see `live_columns`; and `first + LINES <= width`.
            let target = unsafe { block.get_unchecked_mut(start..start + LINES) };
            let mut sums = [simd.splat(0.0); LINES];
            for line in 0..LINES {
                sums[line] = simd.load(&target[line]);
            }
            for row in 0..ROWS {
                // SAFETY: see `live_columns`.
                let input = simd.splat(unsafe { *floats(rows[row]).get_unchecked(column) });
                for line in 0..LINES {
                    sums[line] = simd.mul_add(input, gradients[row][line], sums[line]);
                }
            }
            for line in 0..LINES {
                target[line] = simd.store(sums[line]);
            }
        });
    }
}
