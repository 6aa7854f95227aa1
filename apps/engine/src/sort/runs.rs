//! Rewriting this rank's traces as sorted runs, from which the sorted stream can be had by long reads.

use std::ops::Range;

use anyhow::Result;
use liblayout::schedule::Share;
use libsu::sort::{Tag, place, tag};
use libsu::{Batch, ByteOrder};
use rayon::prelude::*;

use super::tags::Tags;
use super::{Runs, Sort};
use crate::chunks;
use crate::service::Service;
use crate::spool::Spool;
use crate::stream::{Encoding, Location, Piece, Reach, Reader, Source, Stream, encode_with_su_keys};

/// Consecutive traces in memory, and their order.
#[derive(Default)]
struct Load<const WORDS: usize> {
    places: Range<u64>,
    /// All are full but the last.
    batches: Vec<Batch>,
    order: Vec<Tag<WORDS>>,
}

impl<'a> Sort<'a, '_> {
    /// A collective: copies this rank's shares to a spool in sorted runs, and tags them by their places there.
    ///
    /// A run takes the places that its traces had between them, so ties still fall in the input's order.
    pub(super) fn write_runs<const WORDS: usize>(
        &self,
        reader: &Reader,
    ) -> Result<(Tags<'a, WORDS>, Runs<'a>)> {
        let context = self.context;
        let (mut tags, mut spool) =
            (Tags { spool: self.workspace.spool()?, runs: Vec::new() }, self.workspace.spool()?);
        spool.move_to_disk()?;
        Service::of(reader).during(context, || {
            let [mut coming, mut going] = <[Load<WORDS>; 2]>::default();
            let runs = self.my_shares().flat_map(|share| chunks(share, self.run_traces(reader)));
            // The empty one at the end lets the last run be written.
            for places in runs.chain(std::iter::once(0..0)) {
                let (loaded, written) = context.pool.join(
                    || self.load(reader, places, &mut coming),
                    || self.unload(&mut going, &mut spool).and_then(|()| tags.add_run(&going.order)),
                );
                loaded.and(written)?;
                std::mem::swap(&mut coming, &mut going);
            }
            Ok(())
        })?;

        let paths = context.world.share(spool.private_path().into_os_string())?;
        let (mut stream, mut starts) =
            (Stream { pieces: Vec::new(), ..reader.stream.clone() }, vec![0; paths.len()]);
        for Share { traces, rank } in self.shares {
            let encoding = match starts[rank.0] {
                start if stream.content.has_su_keys => Encoding::SuWithKeys { start },
                start => Encoding::Su { order: ByteOrder::NATIVE, start },
            };
            starts[rank.0] = encoding.offset(traces.end - traces.start, stream.ns());
            let copies = vec![Location::new(paths[rank.0].clone().into(), Reach::Rank(*rank))];
            stream.push(Piece { places: traces.clone(), encoding, salt: None, ranges: None, copies });
        }
        Ok((tags, (stream, spool)))
    }

    fn load<const WORDS: usize>(
        &self,
        reader: &Reader,
        places: Range<u64>,
        load: &mut Load<WORDS>,
    ) -> Result<()> {
        let spans = Vec::from_iter(chunks(places.clone(), Batch::capacity(reader.ns()) as u64));
        load.batches.resize_with(spans.len(), Batch::default);
        // Threads take the batches in turn, so that the disk sees one stream of reads.
        load.batches.iter_mut().zip(spans).par_bridge().try_for_each(|(batch, span)| {
            self.context.world.check()?;
            reader.read(span, batch)
        })?;
        let traces = load.batches.par_iter().flat_map_iter(Batch::iter);
        load.order = traces.map(|trace| tag(self.keys, trace.header, trace.place)).collect();
        load.order.par_sort_unstable();
        load.places = places;
        Ok(())
    }

    /// Writes the traces in their order, and gives their tags the places that they then have.
    fn unload<const WORDS: usize>(&self, load: &mut Load<WORDS>, spool: &mut Spool) -> Result<()> {
        let Some(ns) = load.batches.first().map(Batch::ns) else { return Ok(()) };
        let (capacity, mut output, mut places) = (Batch::capacity(ns), Batch::default(), load.places.clone());
        for group in load.order.chunks_mut(capacity) {
            output.clear(ns);
            for (slot, new_place) in group.iter_mut().zip(places.by_ref()) {
                let old = (place(slot) - load.places.start) as usize;
                let trace = load.batches[old / capacity].trace(old % capacity);
                *slot = tag(self.keys, trace.header, new_place);
                output.push(trace);
            }
            spool.append(&encode_with_su_keys(&output))?;
            self.context.tally.wrote(output.bytes().len());
            self.context.world.advance(output.bytes().len() as u64);
        }
        Ok(())
    }
}
