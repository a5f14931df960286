//! [`Simd`] on AVX-512 and AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::simd::{HalfLine, LANES, Line, Simd};

/// VNNI adds the products of two pairs of integers in one instruction.
#[derive(Clone, Copy, Debug)]
pub struct Avx512<const VNNI: bool>(());

#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

/// Calls the macro `then` of this file with a level's name, the type of its proof, and its features.
macro_rules! with_features {
    (avx512_vnni, $then:ident $($rest:tt)*) => {
        $crate::cpu::x86::$then!(avx512_vnni, $crate::cpu::x86::Avx512<true>,
            ["avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vnni", "bmi1", "bmi2", "popcnt"]
            $($rest)*)
    };
    (avx512, $then:ident $($rest:tt)*) => {
        $crate::cpu::x86::$then!(avx512, $crate::cpu::x86::Avx512<false>,
            ["avx512f", "avx512bw", "avx512dq", "avx512vl", "bmi1", "bmi2", "popcnt"] $($rest)*)
    };
    (avx2, $then:ident $($rest:tt)*) => {
        $crate::cpu::x86::$then!(avx2, $crate::cpu::x86::Avx2,
            ["avx2", "fma", "bmi1", "bmi2", "popcnt"] $($rest)*)
    };
}

macro_rules! is_detected {
    ($name:ident, $type:ty, [$($feature:tt),+]) => {
        $(is_x86_feature_detected!($feature))&&+
    };
}

/// Runs `body` in a function that has the features. That is declared where the macro is used, so
/// that a profiler shows it under its caller's name, as in `Gemm::products::avx2`.
macro_rules! run {
    ($name:ident, $type:ty, [$($feature:tt),+], $proof:ident, |$simd:pat_param| $body:expr) => {{
        #[inline(always)]
        fn checked<R>(proof: $type, work: impl FnOnce($type) -> R) -> R {
            // SAFETY: a proof exists only if `detect` found the features.
            unsafe { $name(proof, work) }
        }
        $(#[target_feature(enable = $feature)])+
        fn $name<R>(proof: $type, work: impl FnOnce($type) -> R) -> R {
            work(proof)
        }
        checked($proof, #[inline(always)] |$simd| $body)
    }};
}
pub(super) use {is_detected, run, with_features};

impl<const VNNI: bool> Avx512<VNNI> {
    pub fn detect() -> Option<Self> {
        let has_features = match VNNI {
            true => with_features!(avx512_vnni, is_detected),
            false => with_features!(avx512, is_detected),
        };
        has_features.then_some(Self(()))
    }
}

impl Avx2 {
    pub fn detect() -> Option<Self> {
        with_features!(avx2, is_detected).then_some(Self(()))
    }
}

/// The shuffle of bytes that swaps the halves of each lane.
const SWAP_HALVES: [[u8; 16]; 4] = [[2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13]; 4];

/// The compiler splits the intrinsic for this into two instructions, which halves its speed.
#[target_feature(enable = "avx512f", enable = "avx512vnni")]
#[inline]
fn vpdpwssd(mut sums: __m512i, a: __m512i, b: __m512i) -> __m512i {
    // SAFETY: the instruction is enabled, and touches only these registers.
    unsafe {
        std::arch::asm!(
            "vpdpwssd {}, {}, {}",
            inout(zmm_reg) sums,
            in(zmm_reg) a,
            in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

/// [`Simd::sum_of_lanes`], from a vector's two halves.
#[target_feature(enable = "avx")]
#[inline]
fn sum_of_halves([low, high]: [__m256; 2]) -> f32 {
    let eight = _mm256_add_ps(low, high);
    let four = _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps::<1>(eight));
    let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
}

/// [`Simd::pair_lows`] of eight lanes.
#[target_feature(enable = "avx2")]
#[inline]
fn pair_lows(first: __m256i, second: __m256i) -> __m256i {
    _mm256_blend_epi16::<0xAA>(first, _mm256_slli_epi32::<16>(second))
}

/// [`Simd::pair`], as a vector's two halves.
#[target_feature(enable = "avx2")]
#[inline]
fn pair(first: __m256i, second: __m256i) -> [__m256i; 2] {
    [pair_lows(first, second), _mm256_blend_epi16::<0xAA>(_mm256_srli_epi32::<16>(first), second)]
}

impl<const VNNI: bool> Simd for Avx512<VNNI> {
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
    fn sum_of_lanes(self, vector: __m512) -> f32 {
        // SAFETY: `self` proves the feature.
        unsafe { sum_of_halves(cast(vector)) }
    }

    #[inline(always)]
    fn larger_magnitude(self, magnitude: __m512, vector: __m512) -> __m512 {
        // SAFETY: `self` proves the feature.
        cast(unsafe { _mm512_max_epi32(cast(magnitude), cast(_mm512_abs_ps(vector))) })
    }

    #[inline(always)]
    fn where_at_most(self, [a, b]: [__m512; 2], then: __m512, otherwise: __m512) -> __m512 {
        // SAFETY: `self` proves the feature.
        unsafe { _mm512_mask_mov_ps(otherwise, _mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b), then) }
    }

    #[inline(always)]
    fn where_same(self, [a, b]: [__m512; 2], vector: __m512) -> __m512 {
        // SAFETY: `self` proves the feature.
        unsafe { _mm512_maskz_mov_ps(_mm512_cmpeq_epi32_mask(cast(a), cast(b)), vector) }
    }

    #[inline(always)]
    fn narrow(self, integers: __m512) -> HalfLine {
        let [first, second]: [__m256i; 2] = cast(integers);
        // SAFETY: `self` proves the feature.
        cast(unsafe { pair_lows(first, second) })
    }

    #[inline(always)]
    fn pair(self, first: &HalfLine, second: &HalfLine) -> __m512 {
        // SAFETY: `self` proves the feature.
        cast(unsafe { pair(cast(*first), cast(*second)) })
    }

    #[inline(always)]
    fn pair_lows(self, first: __m512, second: __m512) -> __m512 {
        // SAFETY: `self` proves the feature.
        cast(unsafe {
            _mm512_mask_shuffle_epi8(
                cast(first),
                0xCCCC_CCCC_CCCC_CCCC,
                cast(second),
                cast(SWAP_HALVES),
            )
        })
    }

    #[inline(always)]
    fn add_pair_products(self, a: __m512, b: __m512, sums: __m512) -> __m512 {
        // SAFETY: `self` proves the features, and VNNI among them if the constant says so.
        cast(unsafe {
            match VNNI {
                true => vpdpwssd(cast(sums), cast(a), cast(b)),
                false => _mm512_add_epi32(cast(sums), _mm512_madd_epi16(cast(a), cast(b))),
            }
        })
    }

    #[inline(always)]
    fn to_floats(self, integers: __m512) -> __m512 {
        // SAFETY: `self` proves the feature.
        unsafe { _mm512_cvtepi32_ps(cast(integers)) }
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

/// Makes a vector of [`Avx2`] from an expression for each of its two registers.
macro_rules! by_half {
    (|$half:ident| $body:expr) => {
        // SAFETY: it is used only in the methods of `Avx2`, whose value proves the feature.
        unsafe {
            [
                {
                    let $half = 0;
                    cast($body)
                },
                {
                    let $half = 1;
                    cast($body)
                },
            ]
        }
    };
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
    fn sum_of_lanes(self, vector: Self::Vector) -> f32 {
        // SAFETY: `self` proves the feature.
        unsafe { sum_of_halves(vector) }
    }

    #[inline(always)]
    fn larger_magnitude(self, magnitude: Self::Vector, vector: Self::Vector) -> Self::Vector {
        by_half!(|half| {
            let absolute = _mm256_and_si256(cast(vector[half]), _mm256_set1_epi32(i32::MAX));
            _mm256_max_epi32(cast(magnitude[half]), absolute)
        })
    }

    #[inline(always)]
    fn where_at_most(
        self,
        [a, b]: [Self::Vector; 2],
        then: Self::Vector,
        otherwise: Self::Vector,
    ) -> Self::Vector {
        by_half!(|half| {
            let is_at_most = _mm256_cmp_ps::<_CMP_LE_OQ>(a[half], b[half]);
            _mm256_blendv_ps(otherwise[half], then[half], is_at_most)
        })
    }

    #[inline(always)]
    fn where_same(self, [a, b]: [Self::Vector; 2], vector: Self::Vector) -> Self::Vector {
        by_half!(|half| {
            _mm256_and_si256(_mm256_cmpeq_epi32(cast(a[half]), cast(b[half])), cast(vector[half]))
        })
    }

    #[inline(always)]
    fn narrow(self, integers: Self::Vector) -> HalfLine {
        let [first, second]: [__m256i; 2] = cast(integers);
        // SAFETY: `self` proves the feature.
        cast(unsafe { pair_lows(first, second) })
    }

    #[inline(always)]
    fn pair(self, first: &HalfLine, second: &HalfLine) -> Self::Vector {
        // SAFETY: `self` proves the feature.
        cast(unsafe { pair(cast(*first), cast(*second)) })
    }

    #[inline(always)]
    fn pair_lows(self, first: Self::Vector, second: Self::Vector) -> Self::Vector {
        by_half!(|half| pair_lows(cast(first[half]), cast(second[half])))
    }

    #[inline(always)]
    fn add_pair_products(
        self,
        a: Self::Vector,
        b: Self::Vector,
        sums: Self::Vector,
    ) -> Self::Vector {
        by_half!(|half| {
            _mm256_add_epi32(cast(sums[half]), _mm256_madd_epi16(cast(a[half]), cast(b[half])))
        })
    }

    #[inline(always)]
    fn to_floats(self, integers: Self::Vector) -> Self::Vector {
        by_half!(|half| _mm256_cvtepi32_ps(cast(integers[half])))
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
