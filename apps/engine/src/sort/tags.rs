//! Tagging this rank's traces, and sorting the tags in runs that fit its memory.

use std::ops::Range;

use anyhow::Result;
use bytemuck::cast_slice;
use libsu::Batch;
use libsu::sort::{Tag, tag};
use rayon::prelude::*;

use super::Sort;
use crate::chunks;
use crate::service::Service;
use crate::spool::Spool;
use crate::stream::{Reader, SCAN_TRACES, Source};

/// Sorted runs of tags, one after another in a spool.
pub struct Tags<'a, const WORDS: usize> {
    pub spool: Spool<'a>,
    /// Where each run lies, counted in tags.
    pub runs: Vec<Range<u64>>,
}

impl<const WORDS: usize> Tags<'_, WORDS> {
    pub fn add_run(&mut self, run: &[Tag<WORDS>]) -> Result<()> {
        let start = self.spool.append(cast_slice(run))? / size_of::<Tag<WORDS>>() as u64;
        self.runs.push(start..start + run.len() as u64);
        Ok(())
    }
}

impl<'a> Sort<'a, '_> {
    /// A collective: reads the keys of this rank's shares.
    pub(super) fn tag<const WORDS: usize>(&self, reader: &Reader) -> Result<Tags<'a, WORDS>> {
        let context = self.context;
        let capacity = (context.memory / 4).div_ceil(size_of::<Tag<WORDS>>() as u64);
        let mut tags = Tags { spool: self.workspace.spool()?, runs: Vec::new() };
        let mut run: Vec<Tag<WORDS>> = Vec::new();
        Service::of(reader).during(context, || {
            for spans in self.my_runs(capacity, SCAN_TRACES) {
                run.resize(spans.iter().map(|span| span.end - span.start).sum::<u64>() as usize, [0; WORDS]);
                let mut rest = &mut run[..];
                let slots = spans
                    .iter()
                    .map(|span| rest.split_off_mut(..(span.end - span.start) as usize).expect("it fits"));
                let work: Vec<_> = spans.iter().zip(slots).collect();
                context.pool.install(|| {
                    work.into_par_iter().try_for_each_init(Batch::default, |headers, (span, slots)| {
                        context.world.check()?;
                        reader.read_headers(span.clone(), headers)?;
                        slots
                            .iter_mut()
                            .zip(headers.iter())
                            .for_each(|(slot, at)| *slot = tag(self.keys, at.header, at.place));
                        context.world.advance(reader.bytes(span.end - span.start));
                        anyhow::Ok(())
                    })
                })?;
                context.pool.install(|| run.par_sort_unstable());
                tags.add_run(&run)?;
            }
            Ok(())
        })?;
        Ok(tags)
    }

    /// This rank's shares in spans of at most `span` traces, grouped into runs of at most `capacity`.
    fn my_runs(&self, capacity: u64, span: u64) -> impl Iterator<Item = Vec<Range<u64>>> {
        let span = span.min(capacity);
        let mut spans = self.my_shares().flat_map(move |share| chunks(share, span));
        std::iter::from_fn(move || {
            Some(Vec::from_iter(spans.by_ref().take((capacity / span) as usize)))
                .filter(|run| !run.is_empty())
        })
    }
}
