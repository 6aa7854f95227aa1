//! The two byte orders of SU files, and conversion between them.

use std::fmt;
use std::str::FromStr;

use bytemuck::{cast_slice_mut, pod_read_unaligned};
use serde::{Deserialize, Serialize};

use crate::dsp::vectorised;
use crate::header::{HEADER_BYTES, HEADER_WORDS};
use crate::{Error, Header, Key, invalid, trace_bytes};

/// Which words of a header are one 4-byte field, and not two of 2 bytes.
const WHOLE_WORDS: [bool; HEADER_WORDS] = {
    let (mut whole, mut index) = ([false; HEADER_WORDS], 0);
    while index < Key::ALL.len() {
        let key = Key::ALL[index];
        whole[key.offset / 4] = key.kind.bytes() == 4;
        index += 1;
    }
    whole
};

/// The byte order of a file or a pipe.
///
/// ```
/// use libsu::{ByteOrder, Key};
///
/// let mut bytes = [0; 240];
/// bytes[Key::CDP.offset..][..4].copy_from_slice(&600i32.to_be_bytes());
/// assert_eq!(ByteOrder::Big.header(&bytes).unwrap().get(Key::CDP), 600.0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ByteOrder {
    /// Least significant byte first, as on x86 and Arm.
    #[default]
    Little,
    /// Most significant byte first, as SU's default (XDR) build writes.
    Big,
}

impl ByteOrder {
    /// This machine's order.
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };

    /// Converts whole traces between this order and the machine's, either way. `traces` is aligned to 4 bytes.
    pub fn convert(self, traces: &mut [u8], ns: usize) {
        if self == Self::NATIVE {
            return;
        }
        vectorised(
            #[inline(always)]
            || {
                for trace in traces.chunks_exact_mut(trace_bytes(ns)) {
                    let (header, samples) = cast_slice_mut::<u8, u32>(trace).split_at_mut(HEADER_WORDS);
                    for (word, whole) in header.iter_mut().zip(WHOLE_WORDS) {
                        *word = word.swap_bytes().rotate_left(if whole { 0 } else { 16 });
                    }
                    for sample in samples {
                        *sample = sample.swap_bytes();
                    }
                }
            },
        );
    }

    /// Reads the header at the start of `bytes`, if it is all there.
    pub fn header(self, bytes: &[u8]) -> Option<Header> {
        let mut header: Header = pod_read_unaligned(bytes.get(..HEADER_BYTES)?);
        self.convert(cast_slice_mut(&mut header.0), 0);
        Some(header)
    }
}

impl FromStr for ByteOrder {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "little" => Ok(Self::Little),
            "big" => Ok(Self::Big),
            _ => Err(invalid!("a byte order is little or big")),
        }
    }
}

impl fmt::Display for ByteOrder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Little => "little-endian",
            Self::Big => "big-endian",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_field_is_reversed_at_its_own_width() {
        let mut words = [0u32; HEADER_WORDS + 1];
        let bytes: &mut [u8] = cast_slice_mut(&mut words);
        bytes.iter_mut().zip(0..).for_each(|(byte, index)| *byte = index);
        let foreign = if ByteOrder::NATIVE == ByteOrder::Big { ByteOrder::Little } else { ByteOrder::Big };
        foreign.convert(bytes, 1);

        let named = Key::ALL.iter().map(|key| (key.offset, key.kind.bytes()));
        for (offset, width) in named.chain((212..240).step_by(2).map(|offset| (offset, 2))).chain([(240, 4)])
        {
            let reversed: Vec<u8> = (offset..offset + width).rev().map(|index| index as u8).collect();
            assert_eq!(bytes[offset..offset + width], reversed);
        }
    }
}
