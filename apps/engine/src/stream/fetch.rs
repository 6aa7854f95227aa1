//! Filling a batch from whichever copies are nearest and sound, here or on other ranks.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::{Context as _, Result};
use libsu::{Batch, trace_bytes};
use parsu_comm::{Halt, Pending};
use serde::{Deserialize, Serialize};

use super::copy::{Route, Want, spans};
use super::reader::CopyId;
use super::{Reach, Reader};
use crate::service::Request;

/// The most that one thread has asked for and not yet got. Many small answers from all sides keep the links
/// busy where a few large ones collide, and no rank has to hold much that others have asked for.
const IN_FLIGHT: usize = 320 << 10;
/// Requests are not cut smaller than this, which MPI still sends without a handshake.
const SMALL_ANSWER: usize = 48 << 10;

/// A request for a replica that only the receiving rank can open.
#[derive(Serialize, Deserialize)]
pub enum Fetch {
    /// Its traces, or with `ns` 0 their headers.
    Traces {
        copy: CopyId,
        traces: Vec<Range<u64>>,
        /// The traces of this request and of those that follow, so that the disk gets long reads.
        expected: Vec<Range<u64>>,
        ns: usize,
    },
    /// One byte, which is 1 if it is unmodified since it was indexed.
    IsUnmodified(CopyId),
}

impl<'a> Reader<'a> {
    pub(super) fn fetch(&self, batch: &mut Batch) -> Result<()> {
        let (wants, ns) = (batch.places().iter().copied().zip(0..).collect(), batch.ns());
        if !self.stream.content.has_su_keys {
            return self.fetch_slots(wants, ns, batch.bytes_mut());
        }
        let mut words = vec![0u32; batch.len() * self.get_slot_bytes(ns) / size_of::<u32>()];
        let slots = bytemuck::cast_slice_mut(&mut words);
        self.fetch_slots(wants, ns, slots)?;
        for (index, slot) in slots.chunks(self.get_slot_bytes(ns)).enumerate() {
            let (trace, su_keys) = slot.split_at(trace_bytes(ns));
            batch.bytes_mut()[index * trace.len()..][..trace.len()].copy_from_slice(trace);
            batch.attach_su_keys()[index] = bytemuck::pod_read_unaligned(su_keys);
        }
        Ok(())
    }

    /// The size in a read buffer of a trace of `ns` samples.
    pub fn get_slot_bytes(&self, ns: usize) -> usize {
        trace_bytes(ns) + self.stream.content.get_trailer_bytes()
    }

    fn fetch_slots(&self, mut wants: Vec<Want>, ns: usize, output: &mut [u8]) -> Result<()> {
        let (far, near): (Vec<_>, Vec<_>) =
            self.by_copy(&mut wants)?.into_iter().partition(|&(id, _)| self.holder(id).is_some());
        let (is_announced, slot_bytes) = (self.is_unforeseeable(ns), self.get_slot_bytes(ns));
        if is_announced {
            near.iter().for_each(|&(id, wants)| self.expect(id, spans(wants), ns, self.route(ns)));
        }

        // The holders take turns, each with a part of what it has.
        let step = (IN_FLIGHT / far.len().max(1)).max(SMALL_ANSWER).div_ceil(slot_bytes);
        let mut unasked = VecDeque::from_iter(far.into_iter().map(|(id, wants)| (id, wants, is_announced)));
        let (mut near, mut asked, mut in_flight) = (near.into_iter(), VecDeque::new(), 0);
        loop {
            while in_flight < IN_FLIGHT
                && let Some((id, wants, announces)) = unasked.pop_front()
            {
                let (now, later) = wants.split_at(step.min(wants.len()));
                asked.push_back((id, self.ask(id, now, if announces { wants } else { &[] }, ns)?, now));
                unasked.extend((!later.is_empty()).then_some((id, later, false)));
                in_flight += now.len() * slot_bytes;
            }
            // Other ranks work on their parts while this one reads its own.
            near.try_for_each(|(id, wants)| self.collect(id, None, wants, ns, output))?;
            let Some((id, pending, wants)) = asked.pop_front() else { return Ok(()) };
            self.collect(id, pending, wants, ns, output)?;
            in_flight -= wants.len() * slot_bytes;
        }
    }

    /// Answers another rank's request.
    pub fn serve(&self, fetch: &Fetch) -> Result<Vec<u8>> {
        let (copy, traces, expected, ns) = match fetch {
            Fetch::Traces { copy, traces, expected, ns } => (*copy, traces, expected, *ns),
            Fetch::IsUnmodified(copy) => return Ok(vec![self.is_replica_unmodified(*copy).into()]),
        };
        // The cache holds a long read while it is asked for in parts.
        self.expect(copy, expected.iter().cloned(), ns, Route::Cache);
        let wants: Vec<Want> = traces.iter().cloned().flatten().zip(0..).collect();
        // The allocator aligns a block of this size well enough for words.
        let mut bytes = Vec::with_capacity(wants.len() * self.get_slot_bytes(ns) + size_of::<u64>());
        bytes.resize(wants.len() * self.get_slot_bytes(ns), 0);
        self.read_here(copy, &wants, ns, Route::Cache, &mut bytes)?;
        Ok(bytes)
    }

    /// Whether a replica is unmodified since it was indexed. An error gives `false`, and recurs in the read.
    pub(super) fn is_replica_unmodified(&self, id: CopyId) -> bool {
        // A rank's temporary file has no name, so no other process modifies it.
        if matches!(self.stream.pieces[id.0].copies[id.1].reach, Reach::Rank(_)) {
            return true;
        }
        let Some(holder) = self.holder(id) else {
            return self.open(id).is_ok_and(|replica| replica.is_unmodified());
        };
        let response = self.context.world.ask(holder, &Request::Traces(Fetch::IsUnmodified(id)), &[]);
        response.and_then(Pending::wait).is_ok_and(|bytes| bytes[..] == [1])
    }

    /// Groups places by the copy to read them from, and numbers them within its piece.
    fn by_copy<'w>(&self, mut rest: &'w mut [Want]) -> Result<Vec<(CopyId, &'w [Want])>> {
        rest.sort_unstable();
        let mut groups = Vec::new();
        while let Some(&(first, _)) = rest.first() {
            let piece = self.stream.piece_at(first);
            let places = &self.stream.pieces[piece].places;
            let wants;
            (wants, rest) = rest.split_at_mut(rest.partition_point(|want| want.0 < places.end));
            wants.iter_mut().for_each(|want| want.0 -= places.start);
            let id = self.choose(piece, wants[0].0, &[]).context("internal error: a fragment has no copy")?;
            groups.push((id, &*wants));
        }
        Ok(groups)
    }

    /// A copy that cannot be opened is reported by the read that follows.
    fn expect(&self, id: CopyId, traces: impl Iterator<Item = Range<u64>>, ns: usize, route: Route) {
        if let Ok(copy) = self.open(id) {
            copy.expect(traces, ns, route);
        }
    }

    fn ask(&self, copy: CopyId, wants: &[Want], expected: &[Want], ns: usize) -> Result<Option<Pending<'a>>> {
        let Some(holder) = self.holder(copy) else { return Ok(None) };
        let fetch =
            Fetch::Traces { copy, traces: spans(wants).collect(), expected: spans(expected).collect(), ns };
        self.context.world.ask(holder, &Request::Traces(fetch), &[]).map(Some)
    }

    /// Completes a read of `id`, and falls back to the other replicas if it fails, trace by trace if all do.
    fn collect(
        &self,
        mut id: CopyId,
        mut asked: Option<Pending<'a>>,
        wants: &[Want],
        ns: usize,
        output: &mut [u8],
    ) -> Result<()> {
        let (slot_bytes, mut tried) = (self.get_slot_bytes(ns), Vec::new());
        loop {
            let read = match asked {
                None => self.read_here(id, wants, ns, self.route(ns), output),
                Some(pending) => pending.wait().map(|bytes| {
                    for (&(_, slot), trace) in wants.iter().zip(bytes.chunks(slot_bytes)) {
                        output[slot * slot_bytes..][..slot_bytes].copy_from_slice(trace);
                    }
                }),
            };
            let Err(error) = read else { break };
            tried.push(id);
            if error.is::<Halt>() {
                return Err(error);
            }
            let Some(other) = self.choose(id.0, wants[0].0, &tried) else {
                if tried.len() == 1 || wants.len() == 1 {
                    return Err(self.add_read_failure_cause(id, error));
                }
                // Each replica may have different corrupt traces, which bisection separates.
                return wants.chunks(wants.len().div_ceil(2)).try_for_each(|half| {
                    self.collect(tried[0], self.ask(tried[0], half, &[], ns)?, half, ns, output)
                });
            };
            if self.unsound.write().insert(id) {
                self.context.notice(format!("{error:#}. Another copy is used; su-repair restores this one"));
            }
            (id, asked) = (other, self.ask(other, wants, &[], ns)?);
        }
        let bytes = (wants.len() * slot_bytes) as u64;
        self.context.tally.read(bytes, if self.is_local(id, wants[0].0) { bytes } else { 0 });
        Ok(())
    }
}
