//! [`Resizer`]'s arithmetic on AVX2, to the same bits.

use std::arch::x86_64::*;
use std::array;

use bytemuck::{cast, pod_read_unaligned};

use super::{Overlap, Resizer, Rows, SCREEN_WIDTH, SIDE};

/// Four neighbouring frame pixels, whose first two sources all lie within eight screen pixels.
#[derive(Clone, Copy)]
struct Quad {
    first: usize,
    /// The bytes of each pixel's two sums among those eight.
    picks: [u8; 16],
    /// The weights of each pixel's first two sources, and then of its next two.
    weights: [[u16; 8]; 2],
}

/// A value of this type exists only if the processor has AVX2.
pub struct Vectorised {
    /// The last few quads repeat, to fill whole vectors.
    quads: [[Quad; 2]; 12],
}

impl Vectorised {
    pub fn detect(columns: &[Overlap<3>; SIDE]) -> Option<Self> {
        let quad = |index: usize| {
            let columns = &columns[(4 * index).min(SIDE - 4)..][..4];
            let first = columns[0].first;
            let weight =
                |at: usize, skip| *columns[at / 2].weights.get(skip + at % 2).unwrap_or(&0);
            Quad {
                first,
                picks: array::from_fn(|at| (2 * (columns[at / 4].first - first) + at % 4) as u8),
                weights: [0, 2].map(|skip| array::from_fn(|at| weight(at, skip))),
            }
        };
        let quads = array::from_fn(|pair| [quad(2 * pair), quad(2 * pair + 1)]);
        is_x86_feature_detected!("avx2").then_some(Self { quads })
    }

    pub fn pool_and_resize(
        &self,
        resizer: &Resizer,
        screens: [&[u8]; 2],
        changed: Rows,
        frame: &mut [u8],
    ) {
        // SAFETY: `self` proves the feature.
        unsafe { self.run(resizer, screens, changed, frame) }
    }

    #[target_feature(enable = "avx2")]
    fn run(&self, resizer: &Resizer, screens: [&[u8]; 2], changed: Rows, frame: &mut [u8]) {
        // The paired product is signed, so sums are moved down by half their range.
        const HALF: u16 = 1 << 15;
        let moved = _mm256_set1_epi32(i32::from(HALF) * SCREEN_WIDTH as i32);
        let scale = _mm256_set1_ps(resizer.one_over_total_weight);
        let mut sums = [0; SCREEN_WIDTH + 16];
        for (rows, target) in resizer.rows_over(changed, frame) {
            sums[..SCREEN_WIDTH].copy_from_slice(&rows.weigh(screens, HALF));
            let eight = |at: usize| pod_read_unaligned(bytemuck::cast_slice(&sums[at..at + 8]));
            let pixels = |[a, b]: &[Quad; 2]| {
                let mut total = moved;
                for pair in 0..2 {
                    let under =
                        _mm256_set_m128i(eight(b.first + 2 * pair), eight(a.first + 2 * pair));
                    let picked = _mm256_shuffle_epi8(under, cast([a.picks, b.picks]));
                    let weighed =
                        _mm256_madd_epi16(picked, cast([a.weights[pair], b.weights[pair]]));
                    total = _mm256_add_epi32(total, weighed);
                }
                let mean = _mm256_mul_ps(_mm256_cvtepi32_ps(total), scale);
                _mm256_cvttps_epi32(_mm256_add_ps(mean, _mm256_set1_ps(0.5)))
            };
            let mut row = [[0u8; 32]; 3];
            for (bytes, [a, b, c, d]) in row.iter_mut().zip(self.quads.as_chunks().0) {
                let low = _mm256_packus_epi32(pixels(a), pixels(b));
                let packed = _mm256_packus_epi16(low, _mm256_packus_epi32(pixels(c), pixels(d)));
                *bytes = cast(_mm256_permutevar8x32_epi32(packed, cast([0, 4, 1, 5, 2, 6, 3, 7])));
            }
            target.copy_from_slice(&row.as_flattened()[..SIDE]);
        }
    }
}
