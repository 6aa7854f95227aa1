//! The byte order of SEG-Y's keys in header bytes 181-240 of an SU file.
//!
//! A little-endian build of SU's `segyread` converts bytes 1-180 only, and leaves the rest big-endian.

use bytemuck::{bytes_of, pod_read_unaligned};

use crate::header::{HEADER_BYTES, HeaderLayout};
use crate::{ByteOrder, Header, Key};

/// The least total number of bits by which swapping must shorten the values for [`SwapEvidence::Strong`].
const MIN_TOTAL_SAVING: i64 = 16;
/// The least mean number of bits a value for [`SwapEvidence::Strong`]. Swapping a pair of 16-bit fields can save 8.
const MIN_MEAN_SAVING: i64 = 10;

/// The evidence that header bytes 181-240 are in the opposite byte order to bytes 1-180.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwapEvidence {
    /// The values are SU's floats, or are not much smaller when swapped.
    Absent,
    /// They are smaller when swapped, but by an amount that can be chance.
    Weak,
    /// They are line numbers or coordinates only when swapped.
    Strong,
}

/// Measures the evidence in a sample of the `headers` of a file.
///
/// Line numbers, coordinates and their differences between traces need few bits. With swapped bytes they need about 30.
pub fn measure_swap_evidence(headers: &[Header]) -> SwapEvidence {
    let count_bits =
        |value: i32, previous: i32| i64::from(u32::BITS - value.abs_diff(previous).leading_zeros());
    let (mut value_count, mut non_float_count, mut saved_bits) = (0, 0, 0);
    for key in Key::SEGY.iter().filter(|key| key.kind.bytes() == 4) {
        let mut previous = 0;
        for value in headers.iter().map(|header| header.get(*key) as i32) {
            let float = f32::from_bits(value as u32);
            // The extreme floats are placeholders in SU's keys, and are small integers when swapped.
            if value != 0 && value != previous && float.abs() != f32::MAX {
                value_count += 1;
                non_float_count += i64::from(!HeaderLayout::is_plausible_su_value(float.into()));
                saved_bits +=
                    count_bits(value, previous) - count_bits(value.swap_bytes(), previous.swap_bytes());
                previous = value;
            }
        }
    }
    // SU's round floats, such as 25.0, are small integers when swapped too.
    if 3 * non_float_count <= value_count {
        return SwapEvidence::Absent;
    }
    match MIN_TOTAL_SAVING.max(MIN_MEAN_SAVING * value_count) {
        threshold if saved_bits >= threshold => SwapEvidence::Strong,
        threshold if 2 * saved_bits >= threshold => SwapEvidence::Weak,
        _ => SwapEvidence::Absent,
    }
}

/// Swaps the bytes of each field in bytes 181-240 of the header that `trace` starts with.
pub fn swap_keys(trace: &mut [u8]) {
    let foreign_order = if ByteOrder::NATIVE == ByteOrder::Big { ByteOrder::Little } else { ByteOrder::Big };
    let mut swapped: Header = pod_read_unaligned(&trace[..HEADER_BYTES]);
    foreign_order.convert(bytemuck::bytes_of_mut(&mut swapped), 0);
    trace[Key::D1.offset..HEADER_BYTES].copy_from_slice(&bytes_of(&swapped)[Key::D1.offset..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measure(get_values: impl Fn(i32) -> [i32; 4]) -> SwapEvidence {
        let build_header = |index| {
            let mut header = Header::default();
            for (key, value) in
                [Key::CDPX, Key::CDPY, Key::ILINE, Key::XLINE].into_iter().zip(get_values(index))
            {
                header.set(key, value).unwrap();
            }
            header
        };
        measure_swap_evidence(&Vec::from_iter((0..33).map(build_header)))
    }

    #[test]
    fn survey_keys_are_detected_only_when_swapped() {
        let surveys: [fn(i32) -> [i32; 4]; 5] = [
            |_| [500_000, 0, 10, 0],
            |index| [0, 0, 65, 1 + index],
            |index| [51_200_000 + 2500 * index, 640_000_000, 0, 0],
            |index| {
                [
                    -43_000_017 + 91_250 * index,
                    612_345_678 - 70_001 * index,
                    1000 + 9 * index,
                    index * 77 % 500,
                ]
            },
            |index| [6400 * index, 0, 256, 0],
        ];
        for (index, survey) in surveys.into_iter().enumerate() {
            assert_eq!(measure(survey), SwapEvidence::Absent, "survey {index}");
            // Multiples of 256 gain less from the correct order.
            if index < 4 {
                assert_eq!(
                    measure(|index| survey(index).map(i32::swap_bytes)),
                    SwapEvidence::Strong,
                    "survey {index}"
                );
            }
        }
    }

    #[test]
    fn floats_and_single_coordinates_are_not_swapped() {
        let get_floats =
            |index| [0.004, 1e-17, 25.0, 25.0 * index as f32].map(|value| value.to_bits() as i32);
        assert_eq!(measure(get_floats), SwapEvidence::Absent);
        let get_extremes = |index| [0, 0, [f32::MIN, f32::MAX][index as usize % 2].to_bits() as i32, 0];
        assert_eq!(measure(get_extremes), SwapEvidence::Absent);
        assert_eq!(measure(|_| [547_424_000, 0, 0, 0]), SwapEvidence::Weak);
    }
}
