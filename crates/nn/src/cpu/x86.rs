//! [`Simd`] on AVX-512 and AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::simd::{LANES, Line, Simd};

#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

macro_rules! proof_of {
    ($proof:ident: $($feature:tt),+) => {
        impl $proof {
            pub fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&+).then_some(Self(()))
            }

            #[inline(always)]
            pub fn run<R>(self, work: impl FnOnce(Self) -> R) -> R {
                $(#[target_feature(enable = $feature)])+
                fn with_features<R>(proof: $proof, work: impl FnOnce($proof) -> R) -> R {
                    work(proof)
                }
                // SAFETY: `self` exists only if `detect` found the features.
                unsafe { with_features(self, work) }
            }
        }
    };
}

proof_of!(Avx512: "avx512f", "avx512bw", "avx512dq", "avx512vl", "bmi1", "bmi2", "popcnt");
proof_of!(Avx2: "avx2", "fma", "bmi1", "bmi2", "popcnt");

impl Simd for Avx512 {
    type Vector = __m512;
    const TILE_WIDTH: usize = 4;

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        // SAFETY: `self` proves the feature.
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn load(self, line: &Line) -> __m512 {
        cast(*line)
    }

    #[inline(always)]
    fn store(self, vector: __m512) -> Line {
        cast(vector)
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        // SAFETY: `self` proves the feature.
        unsafe { _mm512_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn nonzero<const N: usize>(self, lines: [&Line; N]) -> u16 {
        // SAFETY: `self` proves the feature.
        unsafe {
            let mut bits = _mm512_setzero_ps();
            for line in lines {
                bits = _mm512_or_ps(bits, self.load(line));
            }
            _mm512_cmp_ps_mask::<_CMP_NEQ_UQ>(bits, _mm512_setzero_ps())
        }
    }

    #[inline(always)]
    fn where_positive(self, test: __m512, vector: __m512) -> __m512 {
        // SAFETY: `self` proves the feature.
        unsafe {
            _mm512_maskz_mov_ps(_mm512_cmp_ps_mask::<_CMP_NLE_UQ>(test, self.splat(0.0)), vector)
        }
    }

    #[inline(always)]
    fn transpose(self, square: [&Line; LANES]) -> [Line; LANES] {
        let first_halves: __m512i = cast([0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23]);
        let mut rows = [self.splat(0.0); LANES];
        for index in 0..LANES {
            rows[index] = self.load(square[index]);
        }
        // Four perfect shuffles of 256 cards swap the two halves of each card's number.
        for _ in 0..4 {
            let before = rows;
            for index in 0..LANES / 2 {
                let (a, b) = (before[index], before[index + LANES / 2]);
                // SAFETY: `self` proves the feature.
                unsafe {
                    let second_halves = _mm512_add_epi32(first_halves, _mm512_set1_epi32(8));
                    rows[2 * index] = _mm512_permutex2var_ps(a, first_halves, b);
                    rows[2 * index + 1] = _mm512_permutex2var_ps(a, second_halves, b);
                }
            }
        }
        cast(rows)
    }
}

impl Simd for Avx2 {
    type Vector = [__m256; 2];
    const TILE_WIDTH: usize = 1;

    #[inline(always)]
    fn rows_worth_a_tile(width: usize) -> f32 {
        match width {
            4 => 3.2,
            2 => 2.5,
            _ => 0.0,
        }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Vector {
        // SAFETY: `self` proves the feature.
        [unsafe { _mm256_set1_ps(value) }; 2]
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
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves the feature.
        unsafe { [_mm256_fmadd_ps(a[0], b[0], c[0]), _mm256_fmadd_ps(a[1], b[1], c[1])] }
    }

    #[inline(always)]
    fn nonzero<const N: usize>(self, lines: [&Line; N]) -> u16 {
        let mut lanes = 0;
        for half in 0..2 {
            // SAFETY: `self` proves the feature.
            unsafe {
                let mut bits = _mm256_setzero_ps();
                for line in lines {
                    bits = _mm256_or_ps(bits, self.load(line)[half]);
                }
                let set = _mm256_cmp_ps::<_CMP_NEQ_UQ>(bits, _mm256_setzero_ps());
                lanes |= (_mm256_movemask_ps(set) as u16) << (8 * half);
            }
        }
        lanes
    }

    #[inline(always)]
    fn where_positive(self, test: Self::Vector, mut vector: Self::Vector) -> Self::Vector {
        for half in 0..2 {
            // SAFETY: `self` proves the feature.
            unsafe {
                let kept = _mm256_cmp_ps::<_CMP_NLE_UQ>(test[half], _mm256_setzero_ps());
                vector[half] = _mm256_and_ps(kept, vector[half]);
            }
        }
        vector
    }

    #[inline(always)]
    fn transpose(self, square: [&Line; LANES]) -> [Line; LANES] {
        let mut columns = [self.splat(0.0); LANES];
        for (down, across) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let mut rows = [self.splat(0.0)[0]; 8];
            for index in 0..8 {
                rows[index] = self.load(square[8 * down + index])[across];
            }
            // SAFETY: `self` proves the feature.
            unsafe {
                // Two perfect shuffles transpose each 4 x 4 quarter; then two quarters change places.
                for _ in 0..2 {
                    let before = rows;
                    for (from, to) in [(0, 0), (1, 2), (4, 4), (5, 6)] {
                        rows[to] = _mm256_unpacklo_ps(before[from], before[from + 2]);
                        rows[to + 1] = _mm256_unpackhi_ps(before[from], before[from + 2]);
                    }
                }
                for index in 0..4 {
                    let (a, b, first) = (rows[index], rows[index + 4], 8 * across + index);
                    columns[first][down] = _mm256_permute2f128_ps::<0x20>(a, b);
                    columns[first + 4][down] = _mm256_permute2f128_ps::<0x31>(a, b);
                }
            }
        }
        cast(columns)
    }
}
