//! Gram-Schmidt, for orthogonal initial weights.

use super::simd::{LANES, Level, Line, dot, vectorised};

/// This many finished vectors stay in the cache while each later one is read for them all.
const GROUP: usize = 16;
const PARTIAL_SUMS: usize = 32;

/// For a row-major matrix with no more `columns` than rows, gives the columns of Q, one after
/// another, in the QR decomposition whose R has a positive diagonal.
pub fn orthonormal_columns(tall: &[f32], columns: usize) -> Vec<f32> {
    // The vectors lie in lines because an unaligned load takes twice as long.
    let mut lines = vec![Line::ZERO; (2 * tall.len()).div_ceil(LANES)];
    let vectors: &mut [f64] = &mut bytemuck::cast_slice_mut(&mut lines)[..tall.len()];
    let length = tall.len() / columns;
    for (row, numbers) in tall.chunks(columns).enumerate() {
        vectors[row..].iter_mut().step_by(length).zip(numbers).for_each(|(x, &it)| *x = it.into());
    }
    orthonormalize(vectors, length);
    vectors.iter().map(|&x| x as f32).collect()
}

/// The modified Gram-Schmidt process, whose error in f64 is far below an f32's rounding.
fn orthonormalize(vectors: &mut [f64], length: usize) {
    let mut rest = vectors;
    vectorised!(Level::available()[0], |_| while !rest.is_empty() {
        let group = rest.split_off_mut(..rest.len().min(GROUP * length)).expect("it is no longer");
        for start in (0..group.len()).step_by(length) {
            let (units, later) = group.split_at_mut(start);
            let vector = &mut later[..length];
            remove_components(units, vector);
            let scale = dot::<_, PARTIAL_SUMS>(vector, vector).sqrt().recip();
            vector.iter_mut().for_each(|x| *x *= scale);
        }
        for vector in rest.chunks_mut(length) {
            remove_components(group, vector);
        }
    })
}

#[inline(always)]
fn remove_components(units: &[f64], vector: &mut [f64]) {
    for unit in units.chunks(vector.len()) {
        let component = dot::<_, PARTIAL_SUMS>(unit, vector);
        for (x, unit) in vector.iter_mut().zip(unit) {
            *x -= component * unit;
        }
    }
}
