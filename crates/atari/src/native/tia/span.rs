//! A row of the screen as a few spans, which become pixels only on demand.

use bytemuck::{Pod, Zeroable};

use super::WIDTH;

pub type Pixels = [u8; WIDTH as usize];

/// A stretch of a row in up to four colours. It starts where the one before it ends.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    /// The low and the high bit of each pixel's choice among the colours.
    pub planes: [[u32; 5]; 2],
    /// The four colours, as palette indices.
    pub colours: [u8; 4],
    /// Pixels left of this one are black.
    pub black_until: u16,
    pub end: u16,
}

impl Span {
    pub fn black(end: u8) -> Self {
        Self { end: end.into(), ..Self::zeroed() }
    }
}

/// Whether the renderer could have produced these spans.
pub fn is_possible(spans: &[Span]) -> bool {
    spans.is_sorted_by(|left, right| left.end < right.end)
        && spans.iter().all(|span| span.end.max(span.black_until) <= WIDTH.into())
}

/// Writes each pixel's entry in `shades`, which is indexed by palette index and must be 0 for
/// black.
pub fn paint(spans: &[Span], shades: &[u8; 256], row: &mut Pixels) {
    let mut start = 0;
    for span in spans {
        let colours = span.colours.map(|colour| shades[usize::from(colour)]);
        if start == 0 {
            spread(&span.planes, colours, row);
        } else {
            let mut whole = [0; WIDTH as usize];
            spread(&span.planes, colours, &mut whole);
            row[start..].copy_from_slice(&whole[start..]);
        }
        if usize::from(span.black_until) > start {
            row[start..span.black_until.into()].fill(0);
        }
        start = span.end.into();
    }
    if start < row.len() {
        row[start..].fill(0);
    }
}

fn spread(planes: &[[u32; 5]; 2], colours: [u8; 4], row: &mut Pixels) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: this CPU has AVX2.
        return unsafe { spread_with_avx2(planes, colours, row) };
    }
    #[cfg(target_arch = "aarch64")]
    if std::arch::is_aarch64_feature_detected!("neon") {
        // SAFETY: this CPU has NEON.
        return unsafe { spread_with_neon(planes, colours, row) };
    }
    spread_plainly(planes, colours, row);
}

fn spread_plainly(planes: &[[u32; 5]; 2], colours: [u8; 4], row: &mut Pixels) {
    for (x, pixel) in row.iter_mut().enumerate() {
        let [low, high] = planes.map(|plane| plane[x / 32] >> (x % 32) & 1);
        *pixel = colours[(2 * high + low) as usize];
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn spread_with_avx2(planes: &[[u32; 5]; 2], colours: [u8; 4], row: &mut Pixels) {
    use std::arch::x86_64::*;

    const EACH_BYTE: i64 = 0x0101_0101_0101_0101;
    let byte_of_pixel = _mm256_setr_epi64x(0, EACH_BYTE, 2 * EACH_BYTE, 3 * EACH_BYTE);
    let bit_of_pixel = _mm256_set1_epi64x(i64::from_le_bytes([1, 2, 4, 8, 16, 32, 64, 128]));
    let to_bytes = |word: u32| {
        let bytes = _mm256_shuffle_epi8(_mm256_set1_epi32(word as i32), byte_of_pixel);
        _mm256_cmpeq_epi8(_mm256_and_si256(bytes, bit_of_pixel), bit_of_pixel)
    };
    let colour = |choice: usize| _mm256_set1_epi8(colours[choice] as i8);
    for (word, pixels) in row.as_chunks_mut::<32>().0.iter_mut().enumerate() {
        let (low, high) = (to_bytes(planes[0][word]), to_bytes(planes[1][word]));
        let first_two = _mm256_blendv_epi8(colour(0), colour(1), low);
        let last_two = _mm256_blendv_epi8(colour(2), colour(3), low);
        *pixels = bytemuck::cast(_mm256_blendv_epi8(first_two, last_two, high));
    }
}

#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "neon")]
fn spread_with_neon(planes: &[[u32; 5]; 2], colours: [u8; 4], row: &mut Pixels) {
    use std::arch::aarch64::*;

    let bit_of_pixel = bytemuck::cast([[1u8, 2, 4, 8, 16, 32, 64, 128]; 2]);
    let [first, second, third, fourth] = colours.map(|colour| vdupq_n_u8(colour));
    for (index, pixels) in row.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        let [low, high] = planes.each_ref().map(|plane| {
            let [left, right, ..] = (plane[index / 2] >> (index % 2 * 16)).to_le_bytes();
            vtstq_u8(vcombine_u8(vdup_n_u8(left), vdup_n_u8(right)), bit_of_pixel)
        });
        let (first_two, last_two) = (vbslq_u8(low, second, first), vbslq_u8(low, fourth, third));
        *pixels = bytemuck::cast(vbslq_u8(high, last_two, first_two));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::native::mt19937::Mt19937;

    #[test]
    fn the_fastest_spread_equals_the_plain_one() {
        let mut random = Mt19937::new(1);
        for _ in 0..100 {
            let (planes, colours) = (bytemuck::cast(random.bytes::<40>()), random.bytes());
            let (mut fast, mut plain) = ([0; 160], [0; 160]);
            spread(&planes, colours, &mut fast);
            spread_plainly(&planes, colours, &mut plain);
            assert_eq!(fast, plain);
        }
    }
}
