//! The exponential and the LSTM's activations, in a form that the compiler vectorises.

use super::simd::ROUNDER;

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (2.0 + exp_minus_one(-x))
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    let grown = exp_minus_one(2.0 * x);
    grown / (grown + 2.0)
}

/// `e^x`, with `x` limited to 30 either way.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let (power, growth) = power_and_growth(x);
    power * growth + power
}

#[inline(always)]
fn exp_minus_one(x: f32) -> f32 {
    let (power, growth) = power_and_growth(x);
    power * growth + (power - 1.0)
}

/// With `x = n ln 2 + r` for a whole `n`, gives `2^n` and `e^r - 1`, in arithmetic that the compiler
/// vectorises, which a call of the C library is not.
///
/// `r` is small enough for seven terms of Taylor's series. `x` is limited to where both activations
/// have long been flat, which also keeps denormals out of the gates.
#[inline(always)]
fn power_and_growth(x: f32) -> (f32, f32) {
    /// `ln 2` in two parts, of which the first is short enough for its products to be exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

    let x = x.clamp(-30.0, 30.0);
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let n = rounded - ROUNDER;
    let r = x - n * LN_2_HIGH - n * LN_2_LOW;
    let mut series = 1.0 / 5040.0;
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0] {
        series = series * r + 1.0 / factorial;
    }
    let power = f32::from_bits((rounded.to_bits() << 23).wrapping_add(1f32.to_bits()));
    (power, series * r)
}
