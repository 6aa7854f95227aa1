//! Sort keys, and the tags that stand for traces while they are sorted.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::header::Kind;
use crate::{Error, Header, Key};

/// The sort's name as a stage. It is the one built-in stage that is not an operator.
pub const STAGE: &str = "susort";

/// The bytes of a tag that hold the trace's place: room for 2.8 × 10¹⁴ traces.
const PLACE_BYTES: usize = 6;

/// A key and a direction, written `cdp`, `+cdp` or `-cdp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct SortKey {
    /// The header key.
    pub key: Key,
    /// Whether greater values come first.
    pub descending: bool,
}

impl SortKey {
    /// A number, as wide as the key, that ascends in this key's order.
    #[inline]
    fn rank(self, header: &Header) -> u32 {
        let value = header.get(self.key);
        let ascending = match self.key.kind {
            Kind::U16 => value as u32,
            Kind::I16 => (value as i32 + (1 << 15)) as u32,
            Kind::I32 => (value as i32 as u32) ^ (1 << 31),
            // Adding zero makes -0 equal to 0.
            Kind::F32 => match (value as f32 + 0.0).to_bits() {
                negative if negative >> 31 == 1 => !negative,
                positive => positive | (1 << 31),
            },
        };
        if self.descending { !ascending } else { ascending }
    }

    /// Which of two traces this key puts first.
    #[inline]
    pub fn compare(self, a: &Header, b: &Header) -> Ordering {
        self.rank(a).cmp(&self.rank(b))
    }
}

impl FromStr for SortKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.strip_prefix(['+', '-']).unwrap_or(text);
        Ok(Self { key: name.parse()?, descending: text.starts_with('-') })
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.descending { "-" } else { "" }, self.key)
    }
}

impl From<SortKey> for String {
    fn from(key: SortKey) -> Self {
        key.to_string()
    }
}

impl TryFrom<String> for SortKey {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

/// Parses `susort`'s arguments. No key means `cdp`, and a key that is named again changes nothing.
pub fn parse_keys(words: &[String]) -> Result<Vec<SortKey>, Error> {
    let mut keys: Vec<SortKey> = Vec::new();
    for word in words {
        let next: SortKey = word.parse()?;
        if keys.iter().all(|earlier| earlier.key != next.key) {
            keys.push(next);
        }
    }
    if keys.is_empty() {
        keys.push(SortKey { key: Key::CDP, descending: false });
    }
    Ok(keys)
}

/// How many of `keys`, from the first, have `a` no later than `b`.
#[inline]
pub fn keys_in_order(keys: &[SortKey], a: &Header, b: &Header) -> usize {
    let decisive = keys.iter().map(|key| key.compare(a, b)).enumerate().find(|(_, order)| order.is_ne());
    match decisive {
        Some((index, Ordering::Greater)) => index,
        _ => keys.len(),
    }
}

/// The keys of a trace and then its place, packed so that tags compare as a stable sort orders their traces.
pub type Tag<const WORDS: usize> = [u64; WORDS];

/// The words that a tag for any list of distinct keys fits in.
pub const WIDEST_TAG: usize = 32;

/// The words that a tag for `keys` needs.
pub fn tag_words(keys: &[SortKey]) -> usize {
    (keys.iter().map(|sort| sort.key.kind.bytes()).sum::<usize>() + PLACE_BYTES).div_ceil(8)
}

/// The tag of the trace at `place`. `WORDS` is at least [`tag_words`].
#[inline]
pub fn tag<const WORDS: usize>(keys: &[SortKey], header: &Header, place: u64) -> Tag<WORDS> {
    let mut tag = [0; WORDS];
    let mut filled = 0;
    for key in keys {
        let rank = key.rank(header);
        for half in (0..key.key.kind.bytes() / 2).rev() {
            tag[filled / 4] |= u64::from((rank >> (16 * half)) as u16) << (48 - 16 * (filled % 4));
            filled += 1;
        }
    }
    tag[WORDS - 1] |= place;
    tag
}

/// The place of the trace that `tag` stands for.
#[inline]
pub fn place<const WORDS: usize>(tag: &Tag<WORDS>) -> u64 {
    tag[WORDS - 1] & ((1 << (8 * PLACE_BYTES)) - 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn tags_order_as_keys_and_then_places(
            columns in prop::collection::vec((0..Key::ALL.len(), any::<bool>(), [0..5usize, 0..5usize]), 1..9),
            places in [0..1u64 << 48, 0..1u64 << 48],
        ) {
            let (mut headers, mut words) = ([Header::default(); 2], Vec::new());
            for (index, descending, choices) in columns {
                let key = Key::ALL[index];
                let (low, high) = key.kind.limits().into_inner();
                for (header, choice) in headers.iter_mut().zip(choices) {
                    header.set(key, [low, -0.0, 0.0, 1.0, high][choice]).unwrap();
                }
                words.push(SortKey { key, descending }.to_string());
            }
            let keys = parse_keys(&words).unwrap();
            let by_value = keys.iter().fold(Ordering::Equal, |order, sort| {
                let next = headers[0].get(sort.key).partial_cmp(&headers[1].get(sort.key)).unwrap();
                order.then(if sort.descending { next.reverse() } else { next })
            });
            let [a, b] = [0, 1].map(|which| tag::<5>(&keys, &headers[which], places[which]));
            prop_assert_eq!(a.cmp(&b), by_value.then(places[0].cmp(&places[1])));
            prop_assert_eq!([place(&a), place(&b)], places);
            prop_assert_eq!(keys_in_order(&keys, &headers[0], &headers[1]) == keys.len(), by_value.is_le());
        }
    }

    #[test]
    fn the_widest_tag_holds_every_key() {
        let keys: Vec<_> = Key::ALL.iter().map(|&key| SortKey { key, descending: false }).collect();
        assert!(tag_words(&keys) <= WIDEST_TAG);
    }
}
