//! Powers without branches or calls, so that a loop of them is vectorised.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;

/// `base` to the power `exponent`, within a few roundings. The sign of `base` is dropped, and zero stays zero.
#[inline(always)]
pub fn power(base: f32, exponent: f32) -> f32 {
    // The base is 2^octave times a mantissa near 1, whose logarithm is a short series in (m - 1) / (m + 1).
    let bits = base.abs().to_bits() as i32;
    let octave = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let mantissa = f32::from_bits((bits - (octave << MANTISSA_BITS)) as u32);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial([2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0], ratio * ratio);
    let result = exp2(f64::from(exponent) * (f64::from(octave) + f64::from(ratio * series * LOG2_E)));
    let of_infinity = if exponent < 0.0 && base.is_infinite() { 0.0 } else { base.abs() };
    let of_the_rest = if base.is_finite() { 0.0 } else { of_infinity };
    if base.is_normal() { result } else { of_the_rest }
}

/// Two to the power `exponent`.
#[inline(always)]
pub fn exp2(exponent: f64) -> f32 {
    /// Adding this rounds to a whole number, and leaves that number in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let exponent = exponent.clamp(-250.0, 250.0);
    let rounded = exponent + ROUNDER;
    let (whole, rest) = (rounded.to_bits() as i32, (exponent - (rounded - ROUNDER)) as f32 * LN_2);
    let taylor = [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    // In two factors, the result overflows and underflows as it should.
    let two_to = |whole: i32| f32::from_bits(((whole + 127) as u32) << MANTISSA_BITS);
    polynomial(taylor, rest) * two_to(whole >> 1) * two_to(whole - (whole >> 1))
}

/// The highest coefficient comes first.
#[inline(always)]
fn polynomial<const N: usize>(coefficients: [f32; N], x: f32) -> f32 {
    coefficients[1..].iter().fold(coefficients[0], |sum, coefficient| sum * x + coefficient)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powers_agree_with_the_library_over_the_whole_range() {
        for exponent in [-3.0, -0.5, 0.01, 0.7, 1.0, 2.0, 4.5] {
            for base in (-800..800).map(|step| 1.11f32.powi(step)) {
                let (ours, exact) = (power(base, exponent), base.powf(exponent));
                assert!(ours == exact || (ours - exact).abs() <= 1e-6 * exact + 1e-38, "{base}^{exponent}");
            }
        }
        assert_eq!([0.0, f32::INFINITY].map(|base| power(base, 0.3)), [0.0, f32::INFINITY]);
        assert!(power(f32::NAN, 0.3).is_nan());
    }
}
