//! IBM's hexadecimal floats: a sign, an exponent `e` of 7 bits and a fraction `f` of 24, worth f · 2^(4e − 280).
//!
//! Nothing here branches, so that loops over these functions compile to vector code.

const SIGN: u32 = 1 << 31;
const FRACTION: u32 = (1 << 24) - 1;

/// The nearest `f32`. It is exact unless it is infinite or below the least normal number.
#[inline(always)]
pub(super) fn to_f32(word: u32) -> f32 {
    // Converting the fraction as an integer normalises it. The power of two can exceed an f32's range, so it is
    // applied in halves, of which only the second can round. Where the clamp acts, the result is zero anyway.
    let half = (2 * (word >> 24 & 0x7f) as i32 - 140).max(-126);
    let scale = f32::from_bits(((half + 127) as u32) << 23);
    f32::from_bits(((word & FRACTION) as i32 as f32 * scale * scale).to_bits() | word & SIGN)
}

/// Whether `value`, which [`to_f32`] made of `word`, lies where it might not be exact.
#[inline(always)]
pub(super) fn is_doubtful(word: u32, value: f32) -> bool {
    let exponent = value.to_bits() >> 23 & 0xff;
    (word & FRACTION != 0) & (exponent.wrapping_sub(1) >= 0xfe)
}

/// The exact value.
#[inline(always)]
pub(super) fn to_f64(word: u32) -> f64 {
    let scale = u64::from(word & SIGN) << 32 | u64::from(4 * (word >> 24 & 0x7f) + 1023 - 280) << 52;
    f64::from(word & FRACTION) * f64::from_bits(scale)
}

/// The nearest IBM float, with ties to even, and whether a finite `value` was rounded.
///
/// An infinity becomes the largest number of its sign, and NaN becomes zero.
#[inline(always)]
pub(super) fn from_f32(value: f32) -> (u32, bool) {
    const INFINITY: u32 = f32::INFINITY.to_bits();
    let (sign, size) = (value.to_bits() & SIGN, value.to_bits() & !SIGN);
    let (normal, bias) = if size < 1 << 23 { ((size as i32 as f32).to_bits(), 149) } else { (size, 0) };
    let (digits, power) = (normal & (FRACTION >> 1) | 1 << 23, (normal >> 23) as i32 + 130 - bias);
    // The value is digits · 2^(power − 280). Raising the power to a multiple of 4 shifts out up to three bits.
    let (exponent, shift) = (((power + 3) >> 2) as u32, (-power & 3) as u32);
    let eighths = digits << (3 - shift);
    let word = exponent << 24 | (eighths + 3 + (eighths >> 3 & 1)) >> 3;

    let word = if size == 0 { 0 } else { word };
    let word = if size == INFINITY { !SIGN } else { word };
    (if size > INFINITY { 0 } else { sign | word }, (eighths & 7 != 0) & (size < INFINITY))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every exponent and sign, with fractions at the edges of each leading digit and a spread of others.
    fn words() -> impl Iterator<Item = u32> {
        let edges = (0..24).flat_map(|bit| (0..10).map(move |step| ((1u32 << bit) + step).wrapping_sub(2)));
        let fractions = edges.chain((0..=FRACTION).rev().step_by(4099));
        fractions.flat_map(|fraction| (0..=0xff).map(move |top| top << 24 | fraction & FRACTION))
    }

    #[test]
    fn known_words_have_their_known_values() {
        for (word, value) in [(0x4110_0000, 1.0), (0xc276_a000, -118.625), (0x4080_0000, 0.5), (0, 0.0)] {
            assert_eq!((to_f32(word), to_f64(word)), (value, value.into()));
            assert_eq!(from_f32(value), (word, false));
        }
        assert_eq!(to_f32(0x4600_0001), 1.0, "an unnormalised number is as good as any");
    }

    #[test]
    fn decoding_gives_the_nearest_float_and_doubts_any_that_is_not_exact() {
        for word in words() {
            let (value, exact) = (to_f32(word), to_f64(word));
            assert_eq!(value.to_bits(), (exact as f32).to_bits(), "{word:08x}");
            assert!(f64::from(value) == exact || is_doubtful(word, value), "{word:08x}");
        }
    }

    #[test]
    fn encoding_gives_the_nearest_normalised_word_and_says_if_it_rounded() {
        for value in words().map(f32::from_bits).filter(|value| value.is_finite() && *value != 0.0) {
            let (word, rounded) = from_f32(value);
            let (error, step) = (to_f64(word) - f64::from(value), to_f64(word & 0x7f00_0000 | 1));
            assert!(error.abs() < step / 2.0 || (error.abs() == step / 2.0 && word & 1 == 0), "{value:e}");
            assert_eq!(rounded, error != 0.0, "{value:e}");
            assert_ne!(word & 0x00f0_0000, 0, "{value:e}");
        }
    }
}
