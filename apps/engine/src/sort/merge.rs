//! Merging all ranks' runs of tags into a permutation, of which each rank holds a slice.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::Result;
use bytemuck::{cast_slice, cast_slice_mut};
use liblayout::schedule::{Holdings, even_cuts};
use libsu::sort::{Tag, place};

use super::Sort;
use super::census::Census;
use super::tags::Tags;
use crate::Context;
use crate::service::{Address, Service};
use crate::spool::Spool;
use crate::stream::Stream;
use crate::stream::index::Raw;

/// The tags sampled for each rank. More make the ranks' slices more even.
const SAMPLES: u64 = 64;
/// The fewest and the most tags that are fetched from a run at a time.
const FETCH: [u64; 2] = [64, 1 << 16];

/// For each place in sorted order, the place of the trace that belongs there.
pub struct Permutation<'a> {
    /// The sorted places that each rank has the entries for.
    slices: Vec<(Range<u64>, Address)>,
    /// On rank 0, where the traces of each part of the result lie now.
    pub holdings: Vec<Holdings>,
    _spool: Spool<'a>,
}

impl Permutation<'_> {
    /// The entries for some sorted places.
    pub fn read(&self, context: &Context, places: Range<u64>) -> Result<Vec<u64>> {
        let first = self.slices.partition_point(|(slice, _)| slice.end <= places.start);
        let mut entries = Vec::with_capacity((places.end - places.start) as usize);
        for (slice, address) in self.slices[first..].iter().take_while(|(slice, _)| slice.start < places.end)
        {
            let wanted = places.start.max(slice.start) - slice.start..places.end.min(slice.end) - slice.start;
            if !wanted.is_empty() {
                entries.extend(address.read::<u64>(context, wanted)?);
            }
        }
        Ok(entries)
    }

    /// Up to `length` consecutive entries from the middle of this rank's own slice.
    pub fn sample(&self, context: &Context, length: u64) -> Result<Vec<u64>> {
        let (slice, _) = &self.slices[context.world.rank().0];
        let start = slice.start + (slice.end - slice.start).saturating_sub(length) / 2;
        self.read(context, start..slice.end.min(start + length))
    }
}

/// The part of one run that this rank merges.
struct Cursor<const WORDS: usize> {
    address: Address,
    unread: Range<u64>,
    fetched: std::vec::IntoIter<Tag<WORDS>>,
}

impl<const WORDS: usize> Cursor<WORDS> {
    #[inline]
    fn next(&mut self, context: &Context, fetch: u64) -> Result<Option<Tag<WORDS>>> {
        if self.fetched.len() == 0 && !self.unread.is_empty() {
            context.world.check()?;
            let end = self.unread.end.min(self.unread.start + fetch);
            self.fetched = self.address.read(context, self.unread.start..end)?.into_iter();
            self.unread.start = end;
        }
        Ok(self.fetched.next())
    }
}

impl<'a> Sort<'a, '_> {
    /// A collective: makes the permutation of `stream` from each rank's tags.
    pub(super) fn merge<const WORDS: usize>(
        &self,
        tags: &Tags<WORDS>,
        stream: &Stream,
    ) -> Result<Permutation<'a>> {
        let (context, world) = (self.context, self.context.world);
        let mut cursors = self.share_out(tags, stream.traces())?;
        let lengths =
            world.share(cursors.iter().map(|cursor| cursor.unread.end - cursor.unread.start).sum::<u64>())?;
        let start: u64 = lengths[..world.rank().0].iter().sum();

        let (mut spool, mut census) = (self.workspace.spool()?, Census::new(self, stream));
        Service::default().during(context, || {
            let fetch = (context.memory / 4 / (cursors.len().max(1) * size_of::<Tag<WORDS>>()) as u64)
                .clamp(FETCH[0], FETCH[1]);
            let mut heads = BinaryHeap::new();
            for (number, cursor) in cursors.iter_mut().enumerate() {
                heads.extend(cursor.next(context, fetch)?.map(|tag| Reverse((tag, number))));
            }
            let (mut entries, mut sorted_place) = (Vec::new(), start);
            while !heads.is_empty() {
                while let Some(mut head) = heads.peek_mut().filter(|_| entries.len() < fetch as usize) {
                    let Reverse((tag, number)) = &mut *head;
                    entries.push(place(tag));
                    match cursors[*number].next(context, fetch)? {
                        Some(next) => *tag = next,
                        None => drop(PeekMut::pop(head)),
                    }
                }
                census.count(sorted_place, &entries);
                spool.append(cast_slice(&entries))?;
                sorted_place += entries.len() as u64;
                entries.clear();
            }
            Ok(())
        })?;

        let slices = world.share((start..start + lengths[world.rank().0], Address::of(context, &spool)))?;
        Ok(Permutation { slices, holdings: census.gather(context)?, _spool: spool })
    }

    /// A collective: agrees on splitters, and returns the part of every run that falls to this rank.
    fn share_out<const WORDS: usize>(&self, tags: &Tags<WORDS>, traces: u64) -> Result<Vec<Cursor<WORDS>>> {
        let world = self.context.world;
        let tag_at = |position: u64| -> Result<Tag<WORDS>> {
            let mut tag = [0; WORDS];
            tags.spool
                .file()
                .read_exact_at(cast_slice_mut(&mut tag), position * size_of::<Tag<WORDS>>() as u64)?;
            Ok(tag)
        };
        // Each rank starts elsewhere in the stride, or all would sample the same quantiles.
        let stride = (traces / (SAMPLES * world.size() as u64)).max(1);
        let first = stride * world.rank().0 as u64 / world.size() as u64;
        let positions = (first..tags.runs.last().map_or(0, |run| run.end)).step_by(stride as usize);
        let samples: Vec<Raw<Tag<WORDS>>> =
            positions.map(|position| tag_at(position).map(Raw)).collect::<Result<_>>()?;
        let splitters: Vec<Raw<Tag<WORDS>>> = world.reduce(samples, |samples| {
            let mut samples: Vec<_> = samples.into_iter().flatten().collect();
            samples.sort_unstable_by_key(|sample| sample.0);
            let starts = even_cuts(samples.len() as u64, world.size()).skip(1).map(|cut| cut.start as usize);
            Ok(starts.map(|start| samples.get(start).copied().unwrap_or(Raw([u64::MAX; WORDS]))).collect())
        })?;

        let mut parts = vec![(Address::of(self.context, &tags.spool), Vec::new()); world.size()];
        for run in &tags.runs {
            let mut start = run.start;
            for (rank, (_, ranges)) in parts.iter_mut().enumerate() {
                let (mut low, mut high) = (start, run.end);
                while low < high {
                    let middle = low.midpoint(high);
                    match splitters.get(rank) {
                        Some(splitter) if tag_at(middle)? >= splitter.0 => high = middle,
                        _ => low = middle + 1,
                    }
                }
                ranges.extend(Some(start..low).filter(|range| !range.is_empty()));
                start = low;
            }
        }
        let cursors = |(address, ranges): (Address, Vec<Range<u64>>)| {
            ranges.into_iter().map(move |unread| Cursor {
                address: address.clone(),
                unread,
                fetched: Vec::new().into_iter(),
            })
        };
        Ok(world.exchange(&parts)?.into_iter().flat_map(cursors).collect())
    }
}
