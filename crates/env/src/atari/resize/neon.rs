//! [`Resizer`]'s arithmetic on NEON, to the same bits.

use std::arch::aarch64::*;
use std::array;

use bytemuck::{cast, cast_slice, pod_read_unaligned};

use super::{Overlap, Resizer, Rows, SCREEN_WIDTH, SIDE};

/// Four neighbouring frame pixels, whose first sources all lie within eight screen pixels.
struct Quad {
    first: usize,
    /// The bytes of each pixel's sum among those eight.
    picks: [u8; 8],
    /// The weights of each pixel's first source, then of its second and of its third.
    weights: [[u16; 4]; 3],
}

pub struct Vectorised {
    quads: [Quad; SIDE / 4],
}

impl Vectorised {
    /// Every 64-bit ARM processor has NEON, so this never gives `None`.
    pub fn detect(columns: &[Overlap<3>; SIDE]) -> Option<Self> {
        let quad = |index: usize| {
            let columns = &columns[4 * index..][..4];
            let first = columns[0].first;
            Quad {
                first,
                picks: array::from_fn(|at| (2 * (columns[at / 2].first - first) + at % 2) as u8),
                weights: array::from_fn(|source| array::from_fn(|at| columns[at].weights[source])),
            }
        };
        Some(Self { quads: array::from_fn(quad) })
    }

    pub fn pool_and_resize(
        &self,
        resizer: &Resizer,
        screens: [&[u8]; 2],
        changed: Rows,
        frame: &mut [u8],
    ) {
        // SAFETY: this module is built only for targets with NEON.
        unsafe { self.run(resizer, screens, changed, frame) }
    }

    #[target_feature(enable = "neon")]
    fn run(&self, resizer: &Resizer, screens: [&[u8]; 2], changed: Rows, frame: &mut [u8]) {
        let mut sums = [0; SCREEN_WIDTH + 8];
        for (rows, target) in resizer.rows_over(changed, frame) {
            sums[..SCREEN_WIDTH].copy_from_slice(&rows.weigh(screens, 0));
            for (quad, pixels) in self.quads.iter().zip(target.as_chunks_mut::<4>().0) {
                let mut total = vdupq_n_u32(0);
                for (at, weights) in (quad.first..).zip(quad.weights) {
                    let eight = pod_read_unaligned(cast_slice(&sums[at..at + 8]));
                    let picked = vqtbl1_u8(eight, cast(quad.picks));
                    total = vmlal_u16(total, cast(picked), cast(weights));
                }
                let mean = vmulq_n_f32(vcvtq_f32_u32(total), resizer.one_over_total_weight);
                let rounded = vcvtq_u32_f32(vaddq_f32(mean, vdupq_n_f32(0.5)));
                let low_bytes = vqtbl1_u8(cast(rounded), cast([0u8, 4, 8, 12, 0, 0, 0, 0]));
                *pixels = cast::<_, [[u8; 4]; 2]>(low_bytes)[0];
            }
        }
    }
}
