//! The least and greatest value of every key over many traces.

use std::ops::RangeInclusive;

use bytemuck::{Pod, Zeroable, cast_slice};

use super::{HEADER_WORDS, Header, HeaderLayout, Key, Kind};
use crate::dsp::vectorised;

const FIRST_FLOAT: usize = Key::D1.offset / 4;
const FIRST_UNSIGNED: usize = Key::NS.offset / 2;

/// The range of every key.
///
/// The whole header is tracked both as 32-bit and as 16-bit integers, which takes a few vector instructions
/// a trace. [`Ranges::of`] picks the reading that a key's kind calls for.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Ranges {
    words: [[i32; HEADER_WORDS]; 2],
    halves: [[i16; 2 * HEADER_WORDS]; 2],
    floats: [[f32; 6]; 2],
    unsigned: [[u16; 2]; 2],
}

impl Default for Ranges {
    /// The ranges of no traces.
    fn default() -> Self {
        Self {
            words: [[i32::MAX; _], [i32::MIN; _]],
            halves: [[i16::MAX; _], [i16::MIN; _]],
            floats: [[f32::INFINITY; _], [f32::NEG_INFINITY; _]],
            unsigned: [[u16::MAX; _], [u16::MIN; _]],
        }
    }
}

impl Ranges {
    /// Widens the ranges to cover these headers.
    pub fn include<'a>(&mut self, headers: impl Iterator<Item = &'a Header>) {
        vectorised(
            #[inline(always)]
            || {
                for Header(words) in headers {
                    let (floats, unsigned) =
                        (&cast_slice(words)[FIRST_FLOAT..], &cast_slice(words)[FIRST_UNSIGNED..]);
                    widen(&mut self.words, cast_slice(words), cast_slice(words));
                    widen(&mut self.halves, cast_slice(words), cast_slice(words));
                    widen(&mut self.floats, floats, floats);
                    widen(&mut self.unsigned, unsigned, unsigned);
                }
            },
        );
    }

    /// Widens the ranges to cover `other`.
    pub fn merge(&mut self, other: &Self) {
        widen(&mut self.words, &other.words[0], &other.words[1]);
        widen(&mut self.halves, &other.halves[0], &other.halves[1]);
        widen(&mut self.floats, &other.floats[0], &other.floats[1]);
        widen(&mut self.unsigned, &other.unsigned[0], &other.unsigned[1]);
    }

    /// The range of `key`: empty if there were no traces, or only NaN.
    pub fn of(&self, key: Key) -> RangeInclusive<f64> {
        let bound = |side: usize| match key.kind {
            Kind::I32 => self.words[side][key.offset / 4].into(),
            Kind::I16 => self.halves[side][key.offset / 2].into(),
            Kind::F32 => self.floats[side][key.offset / 4 - FIRST_FLOAT].into(),
            Kind::U16 => self.unsigned[side][key.offset / 2 - FIRST_UNSIGNED].into(),
        };
        bound(0)..=bound(1)
    }

    /// The keys of `layout` that are not zero throughout, with their least and greatest values.
    pub fn in_use(&self, layout: HeaderLayout) -> impl Iterator<Item = (Key, [f64; 2])> {
        let ranges = layout.keys().map(|key| (key, self.of(key)));
        ranges
            .filter(|(_, range)| !range.is_empty() && *range != (0.0..=0.0))
            .map(|(key, range)| (key, [*range.start(), *range.end()]))
    }
}

#[inline(always)]
fn widen<T: Copy + PartialOrd, const N: usize>([least, greatest]: &mut [[T; N]; 2], low: &[T], high: &[T]) {
    for (bound, &value) in least.iter_mut().zip(&low[..N]) {
        *bound = if value < *bound { value } else { *bound };
    }
    for (bound, &value) in greatest.iter_mut().zip(&high[..N]) {
        *bound = if value > *bound { value } else { *bound };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_is_ranged_as_its_own_kind() {
        for &key in Key::ALL {
            let (low, high) = if key.kind == Kind::U16 { (3.0, 60_000.0) } else { (-7.0, 30_000.0) };
            let headers = [100.0, low, high].map(|value| {
                let mut header = Header::default();
                header.set(key, value).unwrap();
                header
            });
            let (mut ranges, mut rest) = (Ranges::default(), Ranges::default());
            ranges.include(headers[..2].iter());
            rest.include(headers[2..].iter());
            ranges.merge(&rest);
            assert_eq!(ranges.in_use(HeaderLayout::Su).collect::<Vec<_>>(), [(key, [low, high])]);
        }
    }

    #[test]
    fn no_traces_use_no_keys() {
        assert_eq!(Ranges::default().in_use(HeaderLayout::Su).count(), 0);
    }
}
