//! Cutting a phase's input into lanes, and giving each to a rank.

use std::ops::Range;

use liblayout::Rank;
use liblayout::manifest::MAX_FRAGMENTS;
use liblayout::schedule::{Extent, Holdings, Share, even_cuts, held_by, holdings};
use serde::{Deserialize, Serialize};

use crate::Context;
use crate::stream::{Reach, Stream};

/// The lanes of a phase, each with the rank that writes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deal {
    pub lanes: Vec<Share>,
    /// Whether a lane's tasks run wherever their traces lie, and not on the rank that writes it.
    pub is_roaming: bool,
    /// How many traces must change host.
    pub travelling: u64,
}

impl Deal {
    pub fn new(lanes: Vec<Share>, is_roaming: bool) -> Self {
        Self { lanes, is_roaming, travelling: 0 }
    }
}

/// Deals out one stream.
pub struct Dealer<'a> {
    context: &'a Context<'a>,
    stream: Option<&'a Stream>,
    pub traces: u64,
    extents: Vec<Extent>,
}

impl<'a> Dealer<'a> {
    /// `stream` is none for traces that lie nowhere.
    pub fn new(context: &'a Context<'a>, stream: Option<&'a Stream>, traces: u64) -> Self {
        Self {
            context,
            stream,
            traces,
            extents: stream.map_or_else(Vec::new, |stream| stream.extents(&context.cluster)),
        }
    }

    /// Whether the stream was spread over hosts or OSTs, so that it matters who reads what.
    pub fn is_placed(&self) -> bool {
        let is_node_local = |stream: &Stream| {
            stream
                .pieces
                .iter()
                .flat_map(|piece| &piece.copies)
                .any(|copy| matches!(copy.reach, Reach::Host(_)))
        };
        let is_on_osts = self.extents.len() > 1 && self.extents.iter().any(|extent| extent.target.is_some());
        self.context.cluster.hosts().len() > 1
            && self.traces > 0
            && (is_on_osts || self.stream.is_some_and(is_node_local))
    }

    /// Shares for reading alone: where the data lies, if that matters, and otherwise equal.
    pub fn readers(&self) -> Vec<Share> {
        self.following().unwrap_or_else(|| self.equal(self.context.world.size(), None))
    }

    /// Shares that follow the data, if it is placed.
    pub fn following(&self) -> Option<Vec<Share>> {
        let shares = self
            .is_placed()
            .then(|| self.context.settings.scheduler.divide(&self.extents, &self.context.cluster));
        shares.filter(|shares| shares.len() <= MAX_FRAGMENTS)
    }

    /// `parts` equal shares. After a sort, `held` says where the traces of each are.
    pub fn equal(&self, parts: usize, held: Option<&[Holdings]>) -> Vec<Share> {
        self.assign(even_cuts(self.traces, parts).collect(), held)
    }

    /// Gives the ranks equal numbers of these lanes, each as near as may be to its traces.
    pub fn assign(&self, lanes: Vec<Range<u64>>, held: Option<&[Holdings]>) -> Vec<Share> {
        let ranks =
            self.context.settings.scheduler.assign(&self.holdings(&lanes, held), &self.context.cluster);
        lanes.into_iter().zip(ranks).map(|(traces, rank)| Share { traces, rank }).collect()
    }

    /// The rank nearest to the trace at `place`.
    pub fn nearest(&self, place: u64, turn: usize) -> Rank {
        let extent = self.extents.get(self.extents.partition_point(|extent| extent.traces.end <= place));
        self.context.settings.scheduler.runner(
            extent.map_or(&[], |extent| &extent.holders),
            turn,
            &self.context.cluster,
        )
    }

    /// How many traces the ranks of these shares would have to fetch from another host.
    pub fn travelling(&self, shares: &[Share], held: Option<&[Holdings]>) -> u64 {
        let all = self.holdings(&Vec::from_iter(shares.iter().map(|share| share.traces.clone())), held);
        let is_anywhere =
            self.stream.is_none_or(|stream| stream.osts.is_none()) && all.iter().all(Vec::is_empty);
        let local: u64 = shares
            .iter()
            .zip(&all)
            .map(|(share, held)| held_by(held, share.rank, &self.context.cluster))
            .sum();
        if is_anywhere { 0 } else { self.traces.saturating_sub(local) }
    }

    fn holdings(&self, lanes: &[Range<u64>], held: Option<&[Holdings]>) -> Vec<Holdings> {
        held.map_or_else(|| lanes.iter().map(|lane| holdings(&self.extents, lane)).collect(), Vec::from)
    }
}
