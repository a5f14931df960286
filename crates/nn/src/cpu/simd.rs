//! Sixteen floats at a time, on whichever instructions the processor has.

use std::iter::Sum;
use std::ops::{AddAssign, Mul};

use anyhow::{Result, anyhow};
use bytemuck::{Pod, Zeroable};

pub const LANES: usize = 16;

/// One cache line. Every row that the kernels see is a whole number of them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [f32; LANES]);

impl Line {
    pub const ZERO: Self = Self([0.0; LANES]);
}

/// Sixteen 16-bit integers. Each lane holds one of the first eight, below the one that is eight later.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct HalfLine(pub [i32; LANES / 2]);

#[inline(always)]
pub fn floats(lines: &[Line]) -> &[f32] {
    bytemuck::cast_slice(lines)
}

#[inline(always)]
pub fn floats_mut(lines: &mut [Line]) -> &mut [f32] {
    bytemuck::cast_slice_mut(lines)
}

/// `totals += lines`.
#[inline(always)]
pub fn add(simd: impl Simd, totals: &mut [Line], lines: &[Line]) {
    for (total, line) in totals.iter_mut().zip(lines) {
        simd.add_scaled(total, simd.load(line), 1.0);
    }
}

/// Adding this rounds a float to a whole number, which then lies in the sum's lowest bits.
pub const ROUNDER: f32 = (3 << 22) as f32;

/// A dot product in plain loops. It keeps `SUMS` partial sums at every level, so that the compiler
/// can use vectors and every machine gets the same bits.
#[inline(always)]
pub fn dot<T, const SUMS: usize>(a: &[T], b: &[T]) -> T
where
    T: Copy + Default + AddAssign + Mul<Output = T> + Sum,
{
    let ((a, rest_of_a), (b, rest_of_b)) = (a.as_chunks::<SUMS>(), b.as_chunks::<SUMS>());
    let mut sums = [T::default(); SUMS];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..SUMS {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.into_iter().chain(rest_of_a.iter().zip(rest_of_b).map(|(&a, &b)| a * b)).sum()
}

/// A value of an implementing type proves that the processor has its instructions.
///
/// Loops over [`Line`]s must use these methods. Given plain loops over the lanes too, the compiler
/// vectorises across the lines with AVX-512's gathers, which are many times slower.
pub trait Simd: Copy {
    /// A [`Line`] in registers. Its lanes are floats, or the bits of integers where a method says so.
    type Vector: Copy;
    /// How many vectors wide a tile of six rows can be and stay in registers.
    const TILE_WIDTH: usize;

    /// For a block of `width` lines, how many of a tile's rows must share a column for the tile to
    /// be quicker than single rows.
    #[inline(always)]
    fn rows_worth_a_tile(_width: usize) -> f32 {
        0.0
    }

    fn splat(self, value: f32) -> Self::Vector;
    fn load(self, line: &Line) -> Self::Vector;
    fn store(self, vector: Self::Vector) -> Line;
    /// `a * b + c`.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// A bit for each lane in which any of `lines` is not zero.
    fn nonzero<const N: usize>(self, lines: [&Line; N]) -> u16;
    /// `vector`, with zero in the lanes where `test` is zero or less.
    fn where_positive(self, test: Self::Vector, vector: Self::Vector) -> Self::Vector;

    #[inline(always)]
    fn add_scaled(self, total: &mut Line, vector: Self::Vector, factor: f32) {
        *total = self.store(self.mul_add(vector, self.splat(factor), self.load(total)));
    }

    #[inline(always)]
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        self.mul_add(a, b, self.splat(-0.0))
    }

    /// Every level adds the upper half of the lanes to the lower, four times, and so rounds alike.
    #[inline(always)]
    fn sum_of_lanes(self, vector: Self::Vector) -> f32 {
        let lanes = self.store(vector).0;
        let quarter = |at: usize| (lanes[at] + lanes[at + 8]) + (lanes[at + 4] + lanes[at + 12]);
        (quarter(0) + quarter(2)) + (quarter(1) + quarter(3))
    }

    /// The larger of `magnitude` and the absolute value of `vector`. NaN is the largest of all.
    #[inline(always)]
    fn larger_magnitude(self, magnitude: Self::Vector, vector: Self::Vector) -> Self::Vector {
        by_lane(self, [magnitude, vector], |[magnitude, bits]| magnitude.max(bits & i32::MAX))
    }

    /// `then` in the lanes where `a <= b`, and `otherwise` in the rest, where either may be NaN.
    #[inline(always)]
    fn where_at_most(
        self,
        [a, b]: [Self::Vector; 2],
        then: Self::Vector,
        otherwise: Self::Vector,
    ) -> Self::Vector {
        by_lane(self, [a, b, then, otherwise], |[a, b, then, otherwise]| {
            if f32::from_bits(a as u32) <= f32::from_bits(b as u32) { then } else { otherwise }
        })
    }

    /// `vector`, with zero in the lanes where the bits of `a` and `b` differ.
    #[inline(always)]
    fn where_same(self, [a, b]: [Self::Vector; 2], vector: Self::Vector) -> Self::Vector {
        by_lane(self, [a, b, vector], |[a, b, bits]| if a == b { bits } else { 0 })
    }

    /// The low 16 bits of each lane.
    #[inline(always)]
    fn narrow(self, integers: Self::Vector) -> HalfLine {
        let [first, second]: [[i32; LANES / 2]; 2] = bytemuck::cast(self.store(integers));
        HalfLine(std::array::from_fn(|lane| first[lane] & 0xFFFF | second[lane] << 16))
    }

    /// Puts the `n`th integer of `first` below that of `second`, in lane `n`.
    #[inline(always)]
    fn pair(self, first: &HalfLine, second: &HalfLine) -> Self::Vector {
        let lows: [i32; LANES / 2] =
            std::array::from_fn(|lane| first.0[lane] & 0xFFFF | second.0[lane] << 16);
        let highs =
            std::array::from_fn(|lane| first.0[lane] >> 16 & 0xFFFF | second.0[lane] & !0xFFFF);
        self.load(&bytemuck::cast([lows, highs]))
    }

    /// Puts the low 16 bits of `first` below those of `second`, in each lane.
    #[inline(always)]
    fn pair_lows(self, first: Self::Vector, second: Self::Vector) -> Self::Vector {
        by_lane(self, [first, second], |[first, second]| first & 0xFFFF | second << 16)
    }

    /// Adds both products of two pairs to a 32-bit integer.
    #[inline(always)]
    fn add_pair_products(
        self,
        a: Self::Vector,
        b: Self::Vector,
        sums: Self::Vector,
    ) -> Self::Vector {
        by_lane(self, [a, b, sums], |[a, b, sum]| {
            sum.wrapping_add((a << 16 >> 16) * (b << 16 >> 16)).wrapping_add((a >> 16) * (b >> 16))
        })
    }

    #[inline(always)]
    fn to_floats(self, integers: Self::Vector) -> Self::Vector {
        by_lane(self, [integers], |[integer]| (integer as f32).to_bits() as i32)
    }

    /// Swaps the rows and columns of a square.
    #[inline(always)]
    fn transpose(self, square: [&Line; LANES]) -> [Line; LANES] {
        std::array::from_fn(|column| Line(square.map(|row| row.0[column])))
    }
}

/// Applies `operation` to the bits of each lane.
#[inline(always)]
fn by_lane<S: Simd, const N: usize>(
    simd: S,
    vectors: [S::Vector; N],
    operation: impl Fn([i32; N]) -> i32,
) -> S::Vector {
    let lines: [[i32; LANES]; N] = vectors.map(|vector| bytemuck::cast(simd.store(vector)));
    let bits: [i32; LANES] = std::array::from_fn(|lane| operation(lines.map(|line| line[lane])));
    simd.load(&bytemuck::cast(bits))
}

/// A set of vector instructions that this processor has.
#[derive(Clone, Copy, Debug)]
pub enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni(super::x86::Avx512<true>),
    #[cfg(target_arch = "x86_64")]
    Avx512(super::x86::Avx512<false>),
    #[cfg(target_arch = "x86_64")]
    Avx2(super::x86::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

impl Level {
    /// The levels that this processor has, fastest first.
    pub fn available() -> Vec<Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            super::x86::Avx512::<true>::detect().map(Self::Avx512Vnni),
            #[cfg(target_arch = "x86_64")]
            super::x86::Avx512::<false>::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            super::x86::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            Some(Self::Neon),
            Some(Self::Portable),
        ];
        levels.into_iter().flatten().collect()
    }

    /// The fastest level, unless `PAAC_SIMD` names another.
    pub fn choose() -> Result<Self> {
        let levels = Self::available();
        let Some(wanted) = std::env::var_os("PAAC_SIMD").filter(|name| !name.is_empty()) else {
            return Ok(levels[0]);
        };
        levels.iter().copied().find(|level| wanted.eq_ignore_ascii_case(level.name())).ok_or_else(
            || {
                let names = levels.iter().map(|level| level.name()).collect::<Vec<_>>().join(", ");
                anyhow!("PAAC_SIMD is {wanted:?}; unset it, or use a level that this processor has: {names}")
            },
        )
    }

    /// Whether it multiplies 16-bit integers faster than floats.
    pub fn has_fast_int16(self) -> bool {
        cfg!(target_arch = "x86_64") && !matches!(self, Self::Portable)
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vnni(_) => "avx512-vnni",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon => "neon",
            Self::Portable => "portable",
        }
    }
}

/// Compiles `body` once for each level and runs the one for `level`. Only what is inlined into it
/// gets the level's instructions, so the functions that it calls are `#[inline(always)]`.
macro_rules! vectorised {
    ($level:expr, |$simd:pat_param| $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Level::Avx512Vnni(proof) => {
                $crate::cpu::x86::with_features!(avx512_vnni, run, proof, |$simd| $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Level::Avx512(proof) => {
                $crate::cpu::x86::with_features!(avx512, run, proof, |$simd| $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Level::Avx2(proof) => {
                $crate::cpu::x86::with_features!(avx2, run, proof, |$simd| $body)
            }
            #[cfg(target_arch = "aarch64")]
            $crate::cpu::Level::Neon => {
                let $simd = $crate::cpu::neon::Neon;
                $body
            }
            $crate::cpu::Level::Portable => {
                let $simd = $crate::cpu::simd::Portable;
                $body
            }
        }
    };
}
pub(super) use vectorised;

/// Compiles `body` once more for each usual `width` of a row, so that its loops over lines unroll.
macro_rules! with_constant_width {
    ($width:ident, $body:expr) => {
        match $width {
            1 => with_constant_width!(@of $width = 1, $body),
            2 => with_constant_width!(@of $width = 2, $body),
            4 => with_constant_width!(@of $width = 4, $body),
            _ => $body,
        }
    };
    (@of $width:ident = $lines:literal, $body:expr) => {{
        let $width: usize = $lines;
        $body
    }};
}
pub(super) use with_constant_width;

/// Plain loops, which the compiler turns into SSE2 or NEON.
#[derive(Clone, Copy)]
pub struct Portable;

impl Simd for Portable {
    type Vector = [f32; LANES];
    const TILE_WIDTH: usize = 1;

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Vector {
        [value; LANES]
    }

    #[inline(always)]
    fn load(self, line: &Line) -> Self::Vector {
        line.0
    }

    #[inline(always)]
    fn store(self, vector: Self::Vector) -> Line {
        Line(vector)
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Vector, b: Self::Vector, mut c: Self::Vector) -> Self::Vector {
        for lane in 0..LANES {
            // Where fusing is no instruction, it is a slow library call.
            c[lane] = if cfg!(target_arch = "aarch64") {
                a[lane].mul_add(b[lane], c[lane])
            } else {
                a[lane] * b[lane] + c[lane]
            };
        }
        c
    }

    #[inline(always)]
    fn nonzero<const N: usize>(self, lines: [&Line; N]) -> u16 {
        let any = |lane: usize| lines.iter().fold(false, |any, line| any | (line.0[lane] != 0.0));
        (0..LANES).fold(0, |bits, lane| bits | u16::from(any(lane)) << lane)
    }

    #[inline(always)]
    fn where_positive(self, test: Self::Vector, mut vector: Self::Vector) -> Self::Vector {
        for lane in 0..LANES {
            vector[lane] = if test[lane] <= 0.0 { 0.0 } else { vector[lane] };
        }
        vector
    }
}
