//! Gram-Schmidt, for orthogonal initial weights.

use super::simd::{Level, vectorised};

/// This many vectors stay in the cache while each finished one is read for them all.
const GROUP: usize = 8;
/// A dot product has this many partial sums on every level, so every machine gets the same bits.
const PARTIAL_SUMS: usize = 32;

/// Makes vectors of some `length` orthonormal, each against those before it.
///
/// They become the Q of a QR decomposition whose R has a positive diagonal. This is the modified
/// process, whose error in f64 is far below an f32's rounding.
pub fn orthonormalize(vectors: &mut [f64], length: usize) {
    vectorised!(
        Level::available()[0],
        |_| for start in (0..vectors.len()).step_by(GROUP * length) {
            let (finished, rest) = vectors.split_at_mut(start);
            let size = rest.len().min(GROUP * length);
            let mut group = &mut rest[..size];
            for unit in finished.chunks(length) {
                remove_component(unit, group);
            }
            while let Some(vector) = group.split_off_mut(..length) {
                let scale = dot(vector, vector).sqrt().recip();
                vector.iter_mut().for_each(|x| *x *= scale);
                remove_component(vector, group);
            }
        }
    )
}

#[inline(always)]
fn remove_component(unit: &[f64], vectors: &mut [f64]) {
    for vector in vectors.chunks_mut(unit.len()) {
        let component = dot(unit, vector);
        for (x, unit) in vector.iter_mut().zip(unit) {
            *x -= component * unit;
        }
    }
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, rest_of_a), (b, rest_of_b)) =
        (a.as_chunks::<PARTIAL_SUMS>(), b.as_chunks::<PARTIAL_SUMS>());
    let mut sums = [0.0; PARTIAL_SUMS];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..PARTIAL_SUMS {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.into_iter().chain(rest_of_a.iter().zip(rest_of_b).map(|(a, b)| a * b)).sum()
}
