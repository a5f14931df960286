//! [`Resizer`] turns two screens into one 84x84 frame, by a pixel-wise maximum and area resampling.

mod any;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[cfg_attr(target_arch = "x86_64", path = "avx2.rs")]
#[cfg_attr(target_arch = "aarch64", path = "neon.rs")]
mod simd;

use std::array;

use crate::Shape;
pub use any::AnyResizer;
use paac_atari::{Rows, SCREEN_WIDTH, prefetch};

const SIDE: usize = Shape::SCREEN.width;

/// Weighs each screen pixel by its overlap with a frame pixel, as OpenCV's `INTER_AREA` does.
pub struct Resizer {
    rows: [Overlap<4>; SIDE],
    columns: [Overlap<3>; SIDE],
    one_over_total_weight: f32,
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    vectorised: Option<simd::Vectorised>,
}

/// The source pixels under one target pixel. Weights are in 84ths of a source pixel, so exact.
struct Overlap<const N: usize> {
    first: usize,
    weights: [u16; N],
    /// A bit for each weight above zero.
    sources: u8,
}

impl<const N: usize> Overlap<N> {
    fn new(target: usize, source_length: usize) -> Self {
        let (start, end) = (target * source_length, (target + 1) * source_length);
        let first = (start / SIDE).min(source_length - N);
        let weight =
            |source: usize| end.min((source + 1) * SIDE).saturating_sub(start.max(source * SIDE));
        let weights = array::from_fn(|offset| weight(first + offset) as u16);
        let sources = (0..N).map(|offset| u8::from(weights[offset] > 0) << offset).sum();
        Self { first, weights, sources }
    }
}

impl Overlap<4> {
    fn meets(&self, rows: Rows) -> bool {
        rows.eight_from(self.first) & self.sources != 0
    }

    /// Gives `start` plus the weighted sum of these rows of the pooled screens.
    #[inline(always)]
    fn weigh(&self, screens: [&[u8]; 2], start: u16) -> [u16; SCREEN_WIDTH] {
        let [earlier, later] = screens.map(|screen| screen.as_chunks::<SCREEN_WIDTH>().0);
        let mut sums = [start; SCREEN_WIDTH];
        for (row, weight) in (self.first..).zip(self.weights).filter(|&(_, weight)| weight > 0) {
            for ((sum, a), b) in sums.iter_mut().zip(&earlier[row]).zip(&later[row]) {
                *sum = sum.wrapping_add(weight * u16::from(*a.max(b)));
            }
        }
        sums
    }
}

impl Resizer {
    pub fn new(screen_height: usize) -> Self {
        // At these heights, four rows cover a frame's row, and their weighted sum fits in 16 bits.
        assert!((SIDE..=3 * SIDE).contains(&screen_height));
        let columns = array::from_fn(|column| Overlap::new(column, SCREEN_WIDTH));
        Self {
            rows: array::from_fn(|row| Overlap::new(row, screen_height)),
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            vectorised: simd::Vectorised::detect(&columns),
            columns,
            one_over_total_weight: 1.0 / (screen_height * SCREEN_WIDTH) as f32,
        }
    }

    #[cfg(test)]
    pub fn pool_and_resize(&self, earlier: &[u8], later: &[u8], frame: &mut [u8]) {
        self.pool_and_resize_rows([earlier, later], Rows::ALL, frame);
    }

    /// Rewrites only the part of `frame` that lies over the `changed` rows of the screens.
    pub fn pool_and_resize_rows(&self, screens: [&[u8]; 2], changed: Rows, frame: &mut [u8]) {
        for (rows, _) in self.rows_over(changed, frame) {
            for screen in screens {
                prefetch(&screen[rows.first * SCREEN_WIDTH..][..3 * SCREEN_WIDTH]);
            }
        }
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if let Some(vectorised) = &self.vectorised {
            return vectorised.pool_and_resize(self, screens, changed, frame);
        }
        self.pool_and_resize_plainly(screens, changed, frame);
    }

    fn rows_over<'a>(
        &self,
        changed: Rows,
        frame: &'a mut [u8],
    ) -> impl Iterator<Item = (&Overlap<4>, &'a mut [u8; SIDE])> {
        self.rows.iter().zip(frame.as_chunks_mut().0).filter(move |(rows, _)| rows.meets(changed))
    }

    fn pool_and_resize_plainly(&self, screens: [&[u8]; 2], changed: Rows, frame: &mut [u8]) {
        for (rows, target) in self.rows_over(changed, frame) {
            let sums = rows.weigh(screens, 0);
            for (columns, pixel) in self.columns.iter().zip(target) {
                let under = sums[columns.first..][..3].iter().zip(columns.weights);
                let total: u32 =
                    under.map(|(&sum, weight)| u32::from(sum) * u32::from(weight)).sum();
                *pixel = (total as f32 * self.one_over_total_weight + 0.5) as u8;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use paac_testing::random_stream;
    use rand::RngExt;

    /// Gives the mean of the screen over the rectangle that one frame pixel covers.
    fn area_mean(screen: &[u8], height: usize, row: usize, column: usize) -> f64 {
        let share = |target: usize, source: usize, length: usize| {
            let size = length as f64 / SIDE as f64;
            let (start, source) = (target as f64 * size, source as f64);
            ((start + size).min(source + 1.0) - start.max(source)).max(0.0) / size
        };
        let row_mean = |y: usize| -> f64 {
            (0..SCREEN_WIDTH)
                .map(|x| share(column, x, SCREEN_WIDTH) * f64::from(screen[y * SCREEN_WIDTH + x]))
                .sum()
        };
        (0..height)
            .filter(|&y| share(row, y, height) > 0.0)
            .map(|y| share(row, y, height) * row_mean(y))
            .sum()
    }

    #[test]
    fn every_pixel_is_the_rounded_mean_of_its_area_at_every_screen_height() {
        let mut random = random_stream(1);
        for height in [210, 214, 220, 230, 250] {
            let mut noise =
                || -> Vec<u8> { (0..height * SCREEN_WIDTH).map(|_| random.random()).collect() };
            for (earlier, later) in
                [(noise(), noise()), (noise(), vec![255; height * SCREEN_WIDTH])]
            {
                let pooled: Vec<u8> = earlier.iter().zip(&later).map(|(a, b)| *a.max(b)).collect();
                let (resizer, [mut frame, mut plain]) =
                    (Resizer::new(height), [[0; SIDE * SIDE]; 2]);
                resizer.pool_and_resize(&earlier, &later, &mut frame);
                resizer.pool_and_resize_plainly([&earlier, &later], Rows::ALL, &mut plain);
                assert_eq!(frame, plain);
                AnyResizer::new([height, SCREEN_WIDTH], [SIDE, SIDE, 1])
                    .resize(&pooled, &mut plain);
                for (at, pixel) in
                    [frame, plain].iter().flat_map(|it| it.iter().copied().enumerate())
                {
                    let mean = area_mean(&pooled, height, at / SIDE, at % SIDE);
                    assert!(
                        (f64::from(pixel) - mean).abs() < 0.501,
                        "{pixel} for {mean} at {at}, height {height}"
                    );
                }
            }
        }
    }
}
