//! Finds the bytes in pictures that were made floats.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use paac_pool::Workers;

use super::FLOATS_PER_TASK;
use crate::cpu::simd::{Level, ROUNDER, vectorised};

/// Whether each of the `floats` is a byte over `divisor`. If so, it has written those `bytes`.
///
/// Whole numbers must be exact. A quotient may be off by as much as a product with the reciprocal is.
pub fn recover_bytes(
    workers: &Workers,
    floats: &[f32],
    divisor: u8,
    bytes: &mut [u8],
) -> Result<bool> {
    ensure!(floats.len() == bytes.len(), "the floats and the bytes differ in length");
    let (level, is_refuted) = (Level::choose()?, AtomicBool::new(false));
    let (factor, tolerance) = (f32::from(divisor), if divisor == 1 { 0.0 } else { 2.0 });
    let tasks = floats.chunks(FLOATS_PER_TASK).zip(bytes.chunks_mut(FLOATS_PER_TASK));
    workers.for_each(tasks, |(floats, bytes)| {
        if !is_refuted.load(Relaxed)
            && !vectorised!(level, |_| convert(floats, factor, tolerance * f32::EPSILON, bytes))
        {
            is_refuted.store(true, Relaxed);
        }
    });
    Ok(!is_refuted.into_inner())
}

#[inline(always)]
fn convert(floats: &[f32], factor: f32, tolerance: f32, bytes: &mut [u8]) -> bool {
    let mut fits = 1;
    for (byte, float) in bytes.iter_mut().zip(floats) {
        let product = float * factor;
        let whole = (product + ROUNDER).to_bits() as i32 & 0xFF;
        fits &= i32::from((product - whole as f32).abs() <= whole as f32 * tolerance);
        *byte = whole as u8;
    }
    fits == 1
}
