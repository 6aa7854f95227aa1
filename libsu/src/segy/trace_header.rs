//! The byte order of SEG-Y's trace headers.
//!
//! In memory, a header is what SU would make of the big-endian SEG-Y header. So a big-endian SU file has the
//! standard's bytes, and whichever order an SU file is kept in, every byte finds its way back.

use bytemuck::{bytes_of_mut, pod_read_unaligned};

use super::text;
use crate::header::HEADER_BYTES;
use crate::{ByteOrder, Header};

pub(super) type Raw = [u8; HEADER_BYTES];

/// Converts between the header that an SU file in `order` has and the one that a SEG-Y file has, either way.
///
/// The two formats reverse some of the bytes after 200 in groups of different widths.
pub(super) fn regroup(header: &mut [u8], order: ByteOrder) {
    if order == ByteOrder::Little {
        // SU has one float where SEG-Y has two 2-byte codes, and two spare halves where it has a mantissa.
        header[200..204].rotate_left(2);
        header[224..228].rotate_left(2);
        // The header's name is text, and is not reversed at all.
        header[232..HEADER_BYTES].chunks_exact_mut(2).for_each(<[u8]>::reverse);
    }
}

pub(super) fn read(raw: &Raw, order: ByteOrder) -> Header {
    let mut header: Header = pod_read_unaligned(raw);
    regroup(bytes_of_mut(&mut header), order);
    order.convert(bytes_of_mut(&mut header), 0);
    header
}

/// The unsigned number in `bytes`, of which there are at most 8.
pub(crate) fn number(bytes: &[u8], order: ByteOrder) -> u64 {
    let append = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
    match order {
        ByteOrder::Big => bytes.iter().fold(0, append),
        ByteOrder::Little => bytes.iter().rev().fold(0, append),
    }
}

/// What revision 2's first extension header says of its trace. Zero means that it does not say.
#[derive(Clone, Copy, Default)]
pub(super) struct Extension {
    pub ns: u64,
    /// In microseconds.
    pub dt: f64,
    /// The extension headers of the trace, with this one.
    pub count: u64,
}

impl Extension {
    /// Reads `raw`, if it bears that header's name.
    pub fn read(raw: &Raw, order: ByteOrder) -> Option<Self> {
        text::spells(&raw[232..], "SEG00001").then(|| Self {
            ns: number(&raw[136..140], order),
            dt: f64::from_bits(number(&raw[144..152], order)),
            count: number(&raw[156..158], order),
        })
    }
}
