//! Reading and checking one copy of a piece, on a rank that can open it.

use std::fs::File;
use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Context as _, Result, ensure};
use bytemuck::pod_read_unaligned;
use libsu::header::{HEADER_BYTES, SuKeys};
use libsu::segy::Losses;
use libsu::{Header, Key, Ranges, su_file, trace_bytes};

use super::bytes::Bytes;
use super::direct::{self, Direct};
use super::index::{self, BLOCK, IndexLayout, Sum};
use super::mapping::{Mapping, guard_access};
use super::stamp::is_stamped;
use super::{Encoding, Location, Piece, Reach, Stream};

/// The most bytes that are read at once on their way to scattered slots.
const STAGING_BYTES: u64 = 512 << 10;
/// Headers of traces shorter than this are read with their samples, which costs less than a call for each.
const SHORT_TRACE: u64 = 3000;
/// From this length on, a disk gives the pages with the headers sooner than it gives all.
const LONG_TRACE: u64 = 24 << 10;

/// A trace that is wanted: its number in the piece, and its slot in the output.
pub type Want = (u64, usize);

fn consecutive(wants: &[Want]) -> impl Iterator<Item = &[Want]> {
    wants.chunk_by(|a, b| a.0 + 1 == b.0)
}

/// The traces of ascending `wants`.
pub fn spans(wants: &[Want]) -> impl Iterator<Item = Range<u64>> {
    consecutive(wants).map(|run| run[0].0..run[0].0 + run.len() as u64)
}

/// The way by which traces come from a disk.
#[derive(Clone, Copy)]
pub enum Route {
    Cache,
    /// Long stretches go past the page cache, where they can, in reads of about this many bytes.
    Bypass(u64),
}

/// Where the bytes of some consecutive traces are.
#[derive(Clone, Copy)]
enum Brought {
    /// In their slots of the output.
    InPlace,
    /// In the staging buffer, from this byte on.
    Staged(usize),
    /// In the file, from which each is best taken by itself.
    NotYet,
}

pub struct OpenCopy {
    encoding: Encoding,
    ns: usize,
    /// See [`Content::get_trailer_bytes`](super::Content::get_trailer_bytes).
    trailer_bytes: usize,
    index_layout: IndexLayout,
    data: Bytes,
    direct: OnceLock<Option<Direct>>,
    index: Option<(Bytes, u32)>,
    /// The size with which a fragment was written.
    expected_length: Option<u64>,
    /// Whether a scan of headers does well to leave the samples on the disk.
    skips_samples: bool,
}

impl OpenCopy {
    pub fn open(stream: &Stream, piece: &Piece, location: &Location, mapped: bool) -> Result<Self> {
        let data = Bytes::open(&location.path, mapped)?;
        let open_index =
            |salt| anyhow::Ok((Bytes::open(&location.index, mapped).context("its index")?, salt));
        // A map is about to be read all over, and on Lustre each read is a request to a server.
        let skips_samples = !mapped && !matches!(location.reach, Reach::Lustre(_));
        let replica = Self {
            encoding: piece.encoding.clone(),
            ns: stream.ns(),
            trailer_bytes: stream.content.get_trailer_bytes(),
            index_layout: IndexLayout::new(stream.content.has_su_keys),
            data,
            direct: OnceLock::new(),
            index: piece.salt.map(open_index).transpose()?,
            expected_length: piece.salt.map(|_| stream.offset(piece, piece.traces())),
            skips_samples,
        };
        // One of several replicas may be truncated and still have the traces that are corrupt in the others.
        if piece.copies.len() == 1 {
            replica.check_length()?;
        }
        Ok(replica)
    }

    pub fn get_file(&self) -> &File {
        &self.data.file
    }

    /// Fails if a fragment's size is not the one that it was written with.
    pub fn check_length(&self) -> Result<()> {
        let Some(expected) = self.expected_length else { return Ok(()) };
        let actual = self.data.file.metadata()?.len();
        ensure!(
            actual == expected,
            "has {actual} bytes, but was written with {expected}. It has been cut or changed"
        );
        Ok(())
    }

    /// Whether it is a fragment whose size and times show that it is unmodified since it was indexed.
    pub fn is_unmodified(&self) -> bool {
        self.index.as_ref().is_some_and(|(index, _)| is_stamped(&self.data.file, &index.file))
            && self.check_length().is_ok()
    }

    fn get_mappings(&self) -> [Option<&Mapping>; 2] {
        [self.data.map.as_ref(), self.index.as_ref().and_then(|(index, _)| index.map.as_ref())]
    }

    /// Says that these traces, or with `ns` 0 their headers, are about to be read.
    pub fn expect(&self, traces: impl Iterator<Item = Range<u64>>, ns: usize, route: Route) {
        for run in traces.filter(|run| self.direct(run.end - run.start, ns, route).is_none()) {
            guard_access(self.get_mappings(), || {
                if self.leaves_samples(ns) {
                    run.clone().for_each(|trace| self.data.expect(self.offset(trace), HEADER_BYTES as u64));
                } else {
                    self.data.expect(self.offset(run.start), self.offset(run.end) - self.offset(run.start));
                }
            });
        }
    }

    /// Reads traces, or with `ns` 0 their headers, into their slots of `output`. `wants` ascend.
    pub fn read(&self, wants: &[Want], ns: usize, route: Route, output: &mut [u8]) -> Result<Losses> {
        guard_access(self.get_mappings(), || self.read_traces(wants, ns, route, output))
            .map_err(|error| self.check_length().err().unwrap_or(error))
    }

    fn read_traces(&self, wants: &[Want], ns: usize, route: Route, output: &mut [u8]) -> Result<Losses> {
        let (slot_bytes, record) = (trace_bytes(ns) + self.trailer_bytes, self.record());
        let (mut staging, mut sums, mut losses) = (Vec::new(), Vec::new(), Losses::default());
        let runs = consecutive(wants).flat_map(|whole| {
            let (direct, longest) = self.direct(whole.len() as u64, ns, route).unzip();
            whole
                .chunks(longest.unwrap_or(STAGING_BYTES).div_ceil(record) as usize)
                .map(move |run| (run, direct))
        });
        let reads_headers_only = ns == 0 && !matches!(self.encoding, Encoding::SuWithKeys { .. });
        let get_length = |trace_index| {
            if reads_headers_only {
                HEADER_BYTES
            } else {
                (self.offset(trace_index + 1) - self.offset(trace_index)) as usize
            }
        };
        let lead = if ns == 0 { 8 } else { 1 };
        let mut coming = wants.iter().skip(lead);
        for (run, direct) in runs {
            let (first, brought) = (run[0].0, self.bring(run, ns, direct, &mut staging, output)?);
            self.read_sums(first..first + run.len() as u64, &mut sums)?;

            for &(trace, slot) in run {
                let (slot, trailer) = output[slot * slot_bytes..][..slot_bytes].split_at_mut(trace_bytes(ns));
                let length = get_length(trace);
                coming
                    .next()
                    .into_iter()
                    .for_each(|&(trace, _)| self.data.prefetch(self.offset(trace), length));
                let stored = match brought {
                    Brought::InPlace => None,
                    Brought::Staged(start) => {
                        Some(&staging[start + (self.offset(trace) - self.offset(first)) as usize..][..length])
                    }
                    Brought::NotYet => Some(self.data.view(self.offset(trace), length, &mut staging)?),
                };
                match (&self.encoding, stored) {
                    (Encoding::Su { order, .. }, stored) => {
                        stored.into_iter().for_each(|stored| slot.copy_from_slice(stored));
                        let entry_offset = |trace_index| self.index_layout.get_entry_offset(trace_index);
                        let entry = sums.get((entry_offset(trace) - entry_offset(first)) as usize..);
                        self.check(trace, slot, entry)?;
                        order.convert(slot, ns);
                        let header = require_ns(trace, slot, self.ns)?;
                        if !trailer.is_empty() {
                            trailer.copy_from_slice(bytemuck::bytes_of(
                                &self.read_su_keys(trace, header, entry)?,
                            ));
                        }
                    }
                    (Encoding::ConvertedSu { order, stored_ns, has_swapped_keys }, stored) => {
                        let (unpadded, padding) = slot.split_at_mut(length);
                        unpadded.copy_from_slice(stored.unwrap_or_default());
                        padding.fill(0);
                        order.convert(slot, ns);
                        if *has_swapped_keys {
                            libsu::key_order::swap_keys(slot);
                        }
                        require_ns(trace, slot, *stored_ns)?.set(Key::NS, self.ns as f64)?;
                    }
                    (Encoding::SuWithKeys { .. }, stored) => {
                        let stored = stored.unwrap_or_default();
                        slot.copy_from_slice(&stored[..trace_bytes(ns)]);
                        trailer.copy_from_slice(&stored[trace_bytes(self.ns)..]);
                    }
                    (Encoding::Segy(layout), stored) if ns == 0 => {
                        slot.copy_from_slice(bytemuck::bytes_of(
                            &layout.header(trace, stored.unwrap_or_default())?,
                        ));
                    }
                    (Encoding::Segy(layout), stored) => {
                        losses += layout.decode(trace, stored.unwrap_or_default(), slot)?
                    }
                }
            }
        }
        Ok(losses)
    }

    /// Returns the SU keys of a fragment's trace, given its index `entry`, and leaves SEG-Y's in its `header`.
    fn read_su_keys(&self, trace_index: u64, header: &mut Header, entry: Option<&[u8]>) -> Result<SuKeys> {
        let keys = self
            .index
            .as_ref()
            .zip(entry)
            .and_then(|((_, salt), entry)| index::decode_second_keys(entry, *salt));
        let mut keys =
            keys.with_context(|| format!("its index has damaged header keys for trace {}", trace_index + 1))?;
        index::restore_key_sets(header, &mut keys);
        Ok(keys)
    }

    /// Reads consecutive traces in one go, where that is the quickest.
    fn bring(
        &self,
        run: &[Want],
        ns: usize,
        direct: Option<&Direct>,
        staging: &mut Vec<u8>,
        output: &mut [u8],
    ) -> Result<Brought> {
        let offset = self.offset(run[0].0);
        let length = (self.offset(run[0].0 + run.len() as u64) - offset) as usize;
        if let Some(direct) = direct
            && direct::is_on_disk_only(&self.data.file, offset + length as u64 / 2)
            && let Some(start) = direct.read(offset, length, staging)
        {
            return Ok(Brought::Staged(start));
        }
        if self.data.is_mapped() || (ns == 0 && self.record() >= SHORT_TRACE) {
            return Ok(Brought::NotYet);
        }
        let is_in_order = run.windows(2).all(|pair| pair[0].1 + 1 == pair[1].1);
        if ns > 0 && is_in_order && self.trailer_bytes == 0 && matches!(self.encoding, Encoding::Su { .. }) {
            self.data.read(offset, &mut output[run[0].1 * trace_bytes(ns)..][..length])?;
            return Ok(Brought::InPlace);
        }
        staging.resize(length, 0);
        self.data.read(offset, staging)?;
        Ok(Brought::Staged(0))
    }

    /// See [`Mapping::release_pages`].
    pub fn release(&self) {
        self.data.map.iter().for_each(Mapping::release_pages);
    }

    /// The key ranges of the block that has the piece's `trace`-th trace, if there is a sound index.
    pub fn ranges(&self, trace: u64) -> Option<Ranges> {
        let (index, salt) = self.index.as_ref()?;
        let span = self.index_layout.get_ranges_span(trace / BLOCK);
        let mut bytes = vec![0; (span.end - span.start) as usize];
        guard_access(self.get_mappings(), || index.read(span.start, &mut bytes)).ok()?;
        index::checked_ranges(&bytes, *salt)
    }

    /// The way past the page cache and the length of its reads, if so many consecutive traces are to take it.
    fn direct(&self, traces: u64, ns: usize, route: Route) -> Option<(&Direct, u64)> {
        let is_long = traces * self.record() >= direct::SHORTEST_READ && !self.leaves_samples(ns);
        let (Route::Bypass(room), true) = (route, is_long) else { return None };
        let direct = self.direct.get_or_init(|| Direct::of(&self.data.file)).as_ref()?;
        Some((direct, room.clamp(STAGING_BYTES, direct::LONGEST_READ)))
    }

    /// Whether only the pages with headers are to come from the disk.
    fn leaves_samples(&self, ns: usize) -> bool {
        ns == 0 && self.record() >= LONG_TRACE && self.skips_samples
    }

    /// The size in the file of the first trace, which is typical of the others.
    fn record(&self) -> u64 {
        self.offset(1) - self.offset(0)
    }

    fn offset(&self, trace: u64) -> u64 {
        self.encoding.offset(trace, self.ns)
    }

    /// Reads the part of the index from the first trace's sum to the last one's.
    fn read_sums(&self, traces: Range<u64>, sums: &mut Vec<u8>) -> Result<()> {
        let Some((index, _)) = &self.index else { return Ok(()) };
        let start = self.index_layout.get_entry_offset(traces.start);
        sums.resize(
            (self.index_layout.get_entry_offset(traces.end - 1) - start) as usize
                + self.index_layout.entry_bytes,
            0,
        );
        index.read(start, sums).context("its index is cut short")
    }

    /// Checks a trace, or its header alone, against the sum that `stored` starts with, if there is an index.
    #[inline]
    fn check(&self, trace: u64, bytes: &[u8], stored: Option<&[u8]>) -> Result<()> {
        let (Some((_, salt)), Some(stored)) = (&self.index, stored) else { return Ok(()) };
        let (stored, found) =
            (pod_read_unaligned::<Sum>(&stored[..size_of::<Sum>()]).salted(*salt), Sum::of(bytes));
        ensure!(
            stored.header == found.header && (bytes.len() == HEADER_BYTES || stored.samples == found.samples),
            "trace {} (byte {}) does not match its checksum. The fragment or its index has been changed or damaged",
            trace + 1,
            self.offset(trace)
        );
        Ok(())
    }
}

/// Returns the header that `trace` starts with, unless its `ns` differs from `expected_ns`.
#[inline]
fn require_ns(trace_index: u64, trace: &mut [u8], expected_ns: usize) -> Result<&mut Header> {
    let header = bytemuck::from_bytes_mut::<Header>(&mut trace[..HEADER_BYTES]);
    if header.ns() != expected_ns {
        return Err(su_file::ns_changes(trace_index, expected_ns, header.ns()).into());
    }
    Ok(header)
}
