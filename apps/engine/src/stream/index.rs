//! The index beside a fragment: checksums and key ranges, a block of traces at a time.
//!
//! A block's record is its [`Ranges`], their checksum, and then a [`Sum`] for each trace. A sum a trace lets a
//! sort check traces that it picks from all over a fragment. The header's own sum lets a scan of keys do so too.
//!
//! Where traces have both SU's and SEG-Y's keys, each sum is followed by the set that the fragment does not hold.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, pod_read_unaligned};
use crc_fast::crc32_iscsi as crc32c;
use libsu::header::{HEADER_BYTES, HeaderLayout, SuKeys};
use libsu::sort::{SortKey, keys_in_order};
use libsu::{Header, Ranges};
use serde::{Deserialize, Serialize};

use super::KeyRanges;

const _: () = assert!(cfg!(target_endian = "little"), "an index is little-endian");

/// The traces in a block.
pub const BLOCK: u64 = 256;
const PREAMBLE: u64 = (size_of::<Ranges>() + size_of::<u32>()) as u64;

/// The CRC-32C of a trace's header and of its samples, as they lie in the fragment.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Sum {
    pub header: u32,
    pub samples: u32,
}

impl Sum {
    #[inline]
    pub fn of(trace: &[u8]) -> Self {
        let (header, samples) = trace.split_at(HEADER_BYTES);
        Self { header: crc32c(header), samples: if samples.is_empty() { 0 } else { crc32c(samples) } }
    }

    /// Mixes in a fragment's salt, or takes it out again.
    pub fn salted(self, salt: u32) -> Self {
        Self { header: self.header ^ salt, samples: self.samples ^ salt }
    }
}

/// Puts the SU keys of each trace that uses them into its header, and SEG-Y's into the separate keys.
///
/// The separate keys are then marked as assigned exactly where the sets are swapped.
pub fn swap_key_sets(batch: &mut libsu::Batch) {
    for index in 0..batch.len() {
        let mut keys = batch.attach_su_keys()[index];
        if keys.is_in_use() {
            keys.swap_with(batch.trace_mut(index).header);
            keys.set_assigned(true);
            batch.attach_su_keys()[index] = keys;
        }
    }
}

/// Reverses [`swap_key_sets`] for one trace.
pub fn restore_key_sets(header: &mut Header, second_keys: &mut SuKeys) {
    if second_keys.is_assigned() {
        second_keys.swap_with(header);
    }
}

/// The positions of things in an index.
#[derive(Clone, Copy)]
pub struct IndexLayout {
    /// The size of the entry of one trace.
    pub entry_bytes: usize,
}

impl IndexLayout {
    pub fn new(has_su_keys: bool) -> Self {
        Self {
            entry_bytes: size_of::<Sum>()
                + if has_su_keys { size_of::<SuKeys>() + size_of::<u32>() } else { 0 },
        }
    }

    /// The offset of the entry of the fragment's trace at `trace_index`.
    #[inline]
    pub fn get_entry_offset(self, trace_index: u64) -> u64 {
        self.get_ranges_span(trace_index / BLOCK).end + trace_index % BLOCK * self.entry_bytes as u64
    }

    /// The bytes of a block's ranges, with their checksum.
    #[inline]
    pub fn get_ranges_span(self, block_index: u64) -> Range<u64> {
        let start = block_index * (PREAMBLE + BLOCK * self.entry_bytes as u64);
        start..start + PREAMBLE
    }
}

/// The second set of keys in the index entry that `entry` starts with, unless its checksum is wrong.
pub fn decode_second_keys(entry: &[u8], salt: u32) -> Option<SuKeys> {
    let (keys, rest) = entry[size_of::<Sum>()..].split_at(size_of::<SuKeys>());
    (crc32c(keys) ^ salt == u32::from_le_bytes(*rest.first_chunk()?)).then(|| pod_read_unaligned(keys))
}

/// The ranges in the bytes of [`IndexLayout::get_ranges_span`], unless they are damaged.
pub fn checked_ranges(bytes: &[u8], salt: u32) -> Option<Ranges> {
    let (ranges, sum) = bytes.split_last_chunk()?;
    (crc32c(ranges) ^ salt == u32::from_le_bytes(*sum)).then(|| pod_read_unaligned(ranges))
}

/// Follows the traces of a fragment as they are written, and makes its index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Indexer {
    pub salt: u32,
    /// The bytes of index that have been handed out.
    pub length: u64,
    /// A checksum of all complete blocks.
    pub digest: u32,
    /// The keys that the traces so far are sorted by.
    pub sorted_by: Vec<SortKey>,
    pub ends: Option<[Raw<Header>; 2]>,
    ranges: Raw<Ranges>,
    block_ranges: Raw<Ranges>,
    block_sums: Vec<Sum>,
    /// The ranges of the separate SU keys, if the traces have any.
    su_ranges: Option<Raw<Ranges>>,
    block_second_keys: Vec<Raw<SuKeys>>,
}

impl Indexer {
    /// Starts a fragment that may turn out to be sorted by `keys`, or by the first few of them.
    pub fn new(salt: u32, keys: Vec<SortKey>) -> Self {
        let (ranges, block_ranges, block_sums, su_ranges, block_second_keys) = Default::default();
        Self {
            salt,
            length: 0,
            digest: 0,
            sorted_by: keys,
            ends: None,
            ranges,
            block_ranges,
            block_sums,
            su_ranges,
            block_second_keys,
        }
    }

    /// Takes the next traces as they are stored, and adds the records of the blocks that they complete to `index`.
    ///
    /// `second_keys` is empty, or the result of [`swap_key_sets`].
    pub fn add(
        &mut self,
        headers: &mut [Header],
        mut sums: &[Sum],
        mut second_keys: &[SuKeys],
        index: &mut Vec<u8>,
    ) {
        for (header, &(mut su_keys)) in headers.iter_mut().zip(second_keys) {
            restore_key_sets(header, &mut su_keys);
            let mut su_header = *header;
            su_keys.write_to(&mut su_header);
            self.su_ranges.get_or_insert_default().0.include([su_header].iter());
        }
        let mut headers = &*headers;
        let (Some(first), Some(last)) = (headers.first(), headers.last()) else { return };
        let [start, previous] = self.ends.unwrap_or([Raw(*first); 2]);
        for (earlier, later) in [&previous.0].into_iter().chain(headers).zip(headers) {
            self.sorted_by.truncate(keys_in_order(&self.sorted_by, earlier, later));
        }
        self.ends = Some([start, Raw(*last)]);

        while !sums.is_empty() {
            let taken = sums.len().min(BLOCK as usize - self.block_sums.len());
            self.block_ranges.0.include(headers[..taken].iter());
            self.block_sums.extend_from_slice(&sums[..taken]);
            self.block_second_keys
                .extend(second_keys.split_off(..taken).into_iter().flatten().copied().map(Raw));
            (headers, sums) = (&headers[taken..], &sums[taken..]);
            if self.block_sums.len() == BLOCK as usize {
                self.end_block(index);
            }
        }
    }

    /// Adds the record of the open block, if it has any traces, to `index`.
    pub fn end_block(&mut self, index: &mut Vec<u8>) {
        if self.block_sums.is_empty() {
            return;
        }
        let (start, Raw(ranges)) = (index.len(), std::mem::take(&mut self.block_ranges));
        self.ranges.0.merge(&ranges);
        self.digest = self.digest.rotate_left(1) ^ crc32c(cast_slice(&self.block_sums));
        index.extend(bytes_of(&ranges));
        index.extend((crc32c(bytes_of(&ranges)) ^ self.salt).to_le_bytes());
        let mut second_keys = self.block_second_keys.drain(..);
        for sum in self.block_sums.drain(..) {
            index.extend(bytes_of(&sum.salted(self.salt)));
            if let Some(Raw(keys)) = second_keys.next() {
                let checksum = crc32c(bytes_of(&keys));
                self.digest = self.digest.rotate_left(1) ^ checksum;
                index.extend(bytes_of(&keys).iter().chain(&(checksum ^ self.salt).to_le_bytes()));
            }
        }
        self.length += (index.len() - start) as u64;
    }

    /// The ranges of all complete blocks by key name, for headers in `layout`.
    pub fn get_key_ranges(&self, layout: HeaderLayout) -> KeyRanges {
        let su_ranges = self.su_ranges.iter().flat_map(|ranges| key_ranges(&ranges.0, HeaderLayout::Su));
        su_ranges.chain(key_ranges(&self.ranges.0, layout)).collect()
    }
}

/// Ranges by name, with an infinity as the largest float, since JSON has none.
pub fn key_ranges(ranges: &Ranges, layout: HeaderLayout) -> KeyRanges {
    let finite = |value: f64| value.clamp(f32::MIN.into(), f32::MAX.into());
    ranges.in_use(layout).map(|(key, range)| (key.name.into(), range.map(finite))).collect()
}

/// Plain data that is sent and journalled as its bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Raw<T>(pub T);

impl<T: Pod> Serialize for Raw<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytes_of(&self.0))
    }
}

impl<'de, T: Pod> Deserialize<'de> for Raw<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        bytemuck::try_pod_read_unaligned(<&[u8]>::deserialize(deserializer)?)
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}
