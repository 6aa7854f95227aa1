//! Counting, for each part of a sort's result, the traces that each host holds now.

use std::collections::BTreeMap;

use anyhow::Result;
use liblayout::schedule::{Extent, Holdings, even_cuts};

use super::Sort;
use crate::Context;
use crate::stream::Stream;

/// One rank's count, over its slice of the permutation.
pub struct Census {
    /// Empty if it does not matter where traces are.
    extents: Vec<Extent>,
    /// Where each part ends.
    ends: Vec<u64>,
    /// The part that is being counted, and its traces in each extent.
    part: usize,
    counts: Vec<u64>,
    counted: Vec<(usize, Holdings)>,
}

impl Census {
    pub fn new(sort: &Sort, stream: &Stream) -> Self {
        let cluster = &sort.context.cluster;
        let mut extents = stream.extents(cluster);
        if cluster.hosts().len() == 1 || extents.iter().all(|extent| extent.holders.is_empty()) {
            extents.clear();
        }
        let ends = even_cuts(stream.traces(), sort.parts).map(|part| part.end).collect();
        Self { counts: vec![0; extents.len()], extents, ends, part: 0, counted: Vec::new() }
    }

    /// Takes the next entries of the permutation.
    pub fn count(&mut self, first_sorted_place: u64, entries: &[u64]) {
        if self.extents.is_empty() {
            return;
        }
        for (sorted_place, &place) in (first_sorted_place..).zip(entries) {
            if sorted_place >= self.ends[self.part] {
                self.end_part();
                self.part = self.ends.partition_point(|&end| end <= sorted_place);
            }
            self.counts[self.extents.partition_point(|extent| extent.traces.end <= place)] += 1;
        }
    }

    /// A collective: the holdings of each part, on rank 0.
    pub fn gather(mut self, context: &Context) -> Result<Vec<Holdings>> {
        self.end_part();
        let mut parts = vec![BTreeMap::new(); self.ends.len()];
        for (part, holdings) in context.world.gather(self.counted)?.into_iter().flatten() {
            holdings.into_iter().for_each(|(host, traces)| *parts[part].entry(host).or_default() += traces);
        }
        Ok(parts.into_iter().map(Holdings::from_iter).collect())
    }

    fn end_part(&mut self) {
        let mut held = BTreeMap::new();
        for (extent, count) in self.extents.iter().zip(&mut self.counts).filter(|(_, count)| **count > 0) {
            extent.holders.iter().for_each(|host| *held.entry(host.clone()).or_default() += *count);
            *count = 0;
        }
        self.counted.push((self.part, held.into_iter().collect()));
    }
}
