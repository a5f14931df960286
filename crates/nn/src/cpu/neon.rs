//! [`Simd`] on NEON, which every 64-bit ARM processor has.

use std::arch::aarch64::*;
use std::array;

use bytemuck::cast;

use super::simd::{LANES, Line, Simd};

/// The floats in one register, and so the registers in one [`Line`].
const QUARTER: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Neon;

impl Simd for Neon {
    type Vector = [float32x4_t; QUARTER];
    /// A tile's sums then fill 16 of the 32 registers.
    const TILE_WIDTH: usize = 1;

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Vector {
        cast([value; LANES])
    }

    #[inline(always)]
    fn load(self, line: &Line) -> Self::Vector {
        cast(*line)
    }

    #[inline(always)]
    fn store(self, vector: Self::Vector) -> Line {
        cast(vector)
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Vector, b: Self::Vector, mut c: Self::Vector) -> Self::Vector {
        for quarter in 0..QUARTER {
            // SAFETY: this module is built only for targets with NEON.
            c[quarter] = unsafe { vfmaq_f32(c[quarter], a[quarter], b[quarter]) };
        }
        c
    }

    #[inline(always)]
    fn nonzero<const N: usize>(self, lines: [&Line; N]) -> u16 {
        // NEON cannot gather one bit from each lane, so lanes keep their own bits and are summed.
        let bit_of_lane: [uint32x4_t; QUARTER] =
            cast(array::from_fn::<u32, LANES, _>(|at| 1 << at));
        // SAFETY: this module is built only for targets with NEON.
        unsafe {
            let (mut lanes, all_but_sign) = (vdupq_n_u32(0), vdupq_n_u32(u32::MAX >> 1));
            for (quarter, bit_of_lane) in bit_of_lane.into_iter().enumerate() {
                let mut bits = vdupq_n_u32(0);
                for line in lines {
                    bits = vorrq_u32(bits, cast(self.load(line)[quarter]));
                }
                lanes = vbslq_u32(bit_of_lane, vtstq_u32(bits, all_but_sign), lanes);
            }
            vaddvq_u32(lanes) as u16
        }
    }

    #[inline(always)]
    fn where_positive(self, test: Self::Vector, mut vector: Self::Vector) -> Self::Vector {
        for (vector, test) in vector.iter_mut().zip(test) {
            // SAFETY: this module is built only for targets with NEON.
            *vector = cast(unsafe { vbicq_u32(cast(*vector), vclezq_f32(test)) });
        }
        vector
    }

    #[inline(always)]
    fn transpose(self, square: [&Line; LANES]) -> [Line; LANES] {
        let mut columns = [self.splat(0.0); LANES];
        for (down, lines) in square.as_chunks::<QUARTER>().0.iter().enumerate() {
            for across in 0..QUARTER {
                let mut rows = lines.map(|line| self.load(line)[across]);
                // Two perfect shuffles transpose a 4 x 4 square.
                for _ in 0..2 {
                    let [a, b, c, d] = rows;
                    // SAFETY: this module is built only for targets with NEON.
                    rows = unsafe {
                        [vzip1q_f32(a, c), vzip2q_f32(a, c), vzip1q_f32(b, d), vzip2q_f32(b, d)]
                    };
                }
                for (column, row) in columns[QUARTER * across..].iter_mut().zip(rows) {
                    column[down] = row;
                }
            }
        }
        cast(columns)
    }
}
