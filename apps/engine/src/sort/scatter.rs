//! Whether reading traces in sorted order would keep a disk seeking, where sorted runs would not.

use anyhow::Result;
use libsu::Batch;
use libsu::sort::{Tag, tag};
use rayon::prelude::*;

use super::{Permutation, Sort, Sorted};
use crate::service::Service;
use crate::stream::index::Raw;
use crate::stream::{Reader, Source};

/// Reads shorter than this make a disk spend its time seeking.
const SHORT_READ: u64 = 96 << 10;
/// The pairs of neighbouring traces that each rank samples.
const PAIRS: u64 = 128;

impl Sort<'_, '_> {
    /// A collective: whether a few headers show already that runs are needed, which saves a pass over the keys.
    ///
    /// Two neighbours in the input are read in one go unless a window ends between them in sorted order. The
    /// other samples that sort between them tell how far apart that puts them.
    pub(super) fn looks_scattered<const WORDS: usize>(&self, reader: &Reader) -> Result<bool> {
        let (context, world) = (self.context, self.context.world);
        let stride = (reader.traces() / (PAIRS * world.size() as u64)).max(1);
        // Even strides could fall in step with the gathers, and meet only their ends.
        let jitter = |start: u64| start + start.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32) % stride;
        let starts = self.my_shares().flat_map(|share| {
            let strides = (share.start.next_multiple_of(stride)..share.end).step_by(stride as usize);
            strides.map(jitter).filter(move |start| start + 1 < share.end)
        });
        let pair = |start: u64| {
            let mut headers = Batch::default();
            reader.read_headers(start..start + 2, &mut headers)?;
            Ok([0, 1].map(|which| Raw(tag::<WORDS>(self.keys, headers.header(which), start + which as u64))))
        };
        let starts = Vec::from_iter(starts);
        let pairs: Vec<[Raw<Tag<WORDS>>; 2]> = Service::of(reader)
            .during(context, || context.pool.install(|| starts.into_par_iter().map(pair).collect()))?;

        world.reduce(pairs, |pairs| {
            let pairs = pairs.concat();
            let mut sorted = Vec::from_iter(pairs.iter().flatten().map(|tag| tag.0));
            sorted.sort_unstable();
            let rank = |tag: &Raw<Tag<WORDS>>| sorted.partition_point(|other| *other < tag.0);
            let windows = reader.traces() as f64 / Sorted::window(context, reader) as f64;
            let chance_of_break = |[first, second]: &[Raw<Tag<WORDS>>; 2]| {
                let between = rank(first).abs_diff(rank(second)) - 1;
                (between as f64 * windows / sorted.len() as f64).min(1.0)
            };
            let breaks: f64 = pairs.iter().map(chance_of_break).sum();
            // A doubtful case is left to the permutation itself.
            Ok(self.runs_would_help(reader, pairs.len() as u64, (breaks / 2.0) as u64))
        })
    }

    /// A collective: whether a window of the permutation shows that runs are needed.
    pub(super) fn is_scattered(&self, reader: &Reader, permutation: &Permutation) -> Result<bool> {
        let context = self.context;
        let mut sample = permutation.sample(context, Sorted::window(context, reader))?;
        sample.sort_unstable();
        let reads = sample.chunk_by(|a, b| a + 1 == *b).count();
        context.world.reduce([sample.len() as u64, reads as u64], |all| {
            let [traces, reads] = [0, 1].map(|which| all.iter().map(|counts| counts[which]).sum());
            Ok(self.runs_would_help(reader, traces, reads))
        })
    }

    /// Whether runs would give much longer reads than taking `traces` traces in `reads` reads, which are short.
    fn runs_would_help(&self, reader: &Reader, traces: u64, reads: u64) -> bool {
        let Some(mean_read) = reader.bytes(traces).checked_div(reads) else { return false };
        let runs = reader.traces().div_ceil(self.run_traces(reader)).max(1);
        mean_read < SHORT_READ && Sorted::widest_window(self.context) / runs > 2 * mean_read
    }
}
