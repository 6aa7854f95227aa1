//! The range of each key in an input.

use anyhow::Result;
use liblayout::manifest::Fragment;
use libsu::{Batch, Ranges};
use parking_lot::Mutex;

use crate::input::Pipe;
use crate::plan::Dealer;
use crate::stream::index::{Raw, key_ranges};
use crate::stream::{KeyRanges, Reader, SCAN_TRACES, Source, Stream};
use crate::{Context, chunks};

/// The ranges of a whole data set. A key that a fragment does not list is zero there.
pub fn of_dataset(fragments: &[Fragment]) -> KeyRanges {
    let listed = || fragments.iter().filter(|fragment| fragment.traces > 0).map(|fragment| &fragment.ranges);
    let of_key = |name: &String| {
        let ranges = listed().map(|ranges| ranges.get(name).copied().unwrap_or([0.0; 2]));
        ranges.fold([f64::INFINITY, f64::NEG_INFINITY], |all, range| {
            [all[0].min(range[0]), all[1].max(range[1])]
        })
    };
    let names: std::collections::BTreeSet<&String> = listed().flat_map(KeyRanges::keys).collect();
    names.into_iter().map(|name| (name.clone(), of_key(name))).collect()
}

/// A collective: reads every header of files that all ranks can open.
pub fn of_files<'a>(context: &'a Context<'a>, stream: &Stream) -> Result<KeyRanges> {
    let (world, reader) = (context.world, Reader::new(context, stream, false));
    let shares = world.decide(|| Ok(Dealer::new(context, Some(stream), stream.traces()).readers()))?;
    let mine = shares.into_iter().filter(|share| share.rank == world.rank());
    let (spans, found) =
        (Mutex::new(mine.flat_map(|share| chunks(share.traces, SCAN_TRACES))), Mutex::default());
    let scan = || {
        let (mut headers, mut ranges) = (Batch::default(), Ranges::default());
        for span in std::iter::from_fn(|| spans.lock().next()) {
            world.check()?;
            reader.read_headers(span, &mut headers)?;
            ranges.include(headers.iter().map(|trace| trace.header));
            world.advance(reader.bytes(headers.len() as u64));
        }
        Ranges::merge(&mut found.lock(), &ranges);
        Ok(())
    };
    context.measure("headers", Some(stream.bytes()), || context.on_threads(stream.osts.is_some(), scan))?;
    world.reduce(Raw(found.into_inner()), |all| {
        let mut ranges = Ranges::default();
        all.iter().for_each(|more| ranges.merge(&more.0));
        Ok(key_ranges(&ranges, stream.content.header_layout))
    })
}

pub fn of_pipe(context: &Context, mut pipe: Pipe) -> Result<(u64, KeyRanges)> {
    let (mut traces, mut ranges, mut batch) = (0, Ranges::default(), Batch::default());
    while pipe.next(context, &mut batch)?.is_some() {
        ranges.include(batch.iter().map(|trace| trace.header));
        traces += batch.len() as u64;
    }
    Ok((traces, key_ranges(&ranges, pipe.content.header_layout)))
}
