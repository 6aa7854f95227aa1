//! The distributed sort. It moves tags, and leaves each trace to be moved once, by whoever reads the result.
//!
//! Ranks tag the traces nearest to them and sort the tags in runs ([`tags`]). They share out the tags by
//! sampled splitters, and each merges its share into a slice of the permutation ([`merge`]). Tags are unique,
//! so skewed keys do not unbalance this, and the permutation can then be cut exactly anywhere ([`view`]).
//! Where reading in that order would keep a disk seeking ([`scatter`]), the traces are first put in [`runs`].

mod census;
mod merge;
mod runs;
mod scatter;
mod tags;
mod view;

use std::ops::Range;

use anyhow::Result;
use liblayout::schedule::Share;
use libsu::sort::{SortKey, WIDEST_TAG, tag_words};
pub use merge::Permutation;
pub use view::Sorted;

use crate::Context;
use crate::output::Workspace;
use crate::spool::Spool;
use crate::stream::{Reader, Source, Stream};

/// What a sort needs to know.
pub struct Sort<'a, 'b> {
    pub context: &'a Context<'a>,
    pub workspace: &'b Workspace<'a>,
    pub keys: &'b [SortKey],
    /// Which rank tags which traces.
    pub shares: &'b [Share],
    /// The number of equal parts that the result will be cut into.
    pub parts: usize,
}

/// The input again, in sorted runs, with this rank's spool of them.
pub type Runs<'a> = (Stream, Spool<'a>);

impl<'a> Sort<'a, '_> {
    /// A collective: finds the sorted order of the reader's stream, or of the runs that it returns instead.
    pub fn order(&self, reader: &Reader) -> Result<(Permutation<'a>, Option<Runs<'a>>)> {
        match tag_words(self.keys) {
            ..=2 => self.order_by::<2>(reader),
            3..=4 => self.order_by::<4>(reader),
            _ => self.order_by::<WIDEST_TAG>(reader),
        }
    }

    fn order_by<const WORDS: usize>(&self, reader: &Reader) -> Result<(Permutation<'a>, Option<Runs<'a>>)> {
        let (context, bytes) = (self.context, reader.stream.bytes());
        let direct = context.measure("sort keys", Some(bytes), || {
            if !reader.is_cacheable && self.looks_scattered::<WORDS>(reader)? {
                return Ok(None);
            }
            let permutation = self.merge(&self.tag::<WORDS>(reader)?, reader.stream)?;
            Ok((reader.is_cacheable || !self.is_scattered(reader, &permutation)?).then_some(permutation))
        })?;
        if let Some(permutation) = direct {
            return Ok((permutation, None));
        }
        context.measure("sort runs", Some(bytes), || {
            let (tags, runs) = self.write_runs::<WORDS>(reader)?;
            Ok((self.merge(&tags, &runs.0)?, Some(runs)))
        })
    }

    /// The size of a sorted run. One is written while the next is read.
    fn run_bytes(context: &Context) -> u64 {
        context.memory.div_ceil(4)
    }

    fn run_traces(&self, reader: &Reader) -> u64 {
        Self::run_bytes(self.context).div_ceil(reader.bytes(1))
    }

    fn my_shares(&self) -> impl Iterator<Item = Range<u64>> {
        let mine = self.shares.iter().filter(|share| share.rank == self.context.world.rank());
        mine.map(|share| share.traces.clone())
    }
}
