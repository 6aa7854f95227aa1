//! Who does what. A policy is one file that implements [`Scheduler`], and one line in [`SCHEDULERS`].

mod locality;
mod round_robin;

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Cluster, Host, Rank};

/// Every policy. The first is the default.
pub const SCHEDULERS: &[&dyn Scheduler] = &[&locality::Locality, &round_robin::RoundRobin];

/// Consecutive traces that lie together.
#[derive(Clone, Debug, PartialEq)]
pub struct Extent {
    /// Their places in the stream.
    pub traces: Range<u64>,
    /// The hosts whose own storage has them, the preferred one first. None, if all hosts are equally far.
    pub holders: Vec<Host>,
    /// The storage target that serves them. Readers should be spread over targets.
    pub target: Option<u32>,
}

/// Consecutive traces, and the rank that is responsible for them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    /// Their places in the stream.
    pub traces: Range<u64>,
    /// The rank.
    pub rank: Rank,
}

/// For one piece of work, how many of its traces each host holds.
pub type Holdings = Vec<(Host, u64)>;

/// What a rank knows when an idle one asks it for a task.
#[derive(Clone, Copy, Debug)]
pub struct Loan {
    /// The size of the task.
    pub task_bytes: u64,
    /// The bytes of the lender's tasks that are still waiting.
    pub waiting_bytes: u64,
    /// The bytes that the lender has got through so far.
    pub done_bytes: u64,
    /// The time that they took.
    pub elapsed: Duration,
    /// Whether the two ranks are on different hosts.
    pub crosses_network: bool,
}

/// A policy for dealing out work.
pub trait Scheduler: Sync {
    /// Its name on the command line.
    fn name(&self) -> &'static str;

    /// Cuts a stream into shares wherever it sees fit. They come in order, and cover it.
    fn divide(&self, extents: &[Extent], cluster: &Cluster) -> Vec<Share>;

    /// Picks a rank for each of some equal pieces of work. The ranks' counts differ by at most one.
    fn assign(&self, work: &[Holdings], cluster: &Cluster) -> Vec<Rank>;

    /// Picks the rank for the `turn`-th task of a share that changes holder as it goes, like a striped file.
    fn runner(&self, holders: &[Host], turn: usize, cluster: &Cluster) -> Rank;

    /// Whether to hand a waiting task to an idle rank.
    fn lends(&self, loan: &Loan) -> bool;
}

/// Cuts `0..traces` into `parts` whose lengths differ by at most one.
pub fn even_cuts(traces: u64, parts: usize) -> impl Iterator<Item = Range<u64>> {
    let cut = move |part: usize| (u128::from(traces) * part as u128).div_ceil(parts as u128) as u64;
    (0..parts).map(move |part| cut(part)..cut(part + 1))
}

/// How many of the `traces` each host holds. `extents` are in order.
pub fn holdings(extents: &[Extent], traces: &Range<u64>) -> Holdings {
    let first = extents.partition_point(|extent| extent.traces.end <= traces.start);
    let mut held = std::collections::BTreeMap::<&Host, u64>::new();
    for extent in extents[first..].iter().take_while(|extent| extent.traces.start < traces.end) {
        let overlap = extent.traces.end.min(traces.end) - extent.traces.start.max(traces.start);
        extent.holders.iter().for_each(|host| *held.entry(host).or_default() += overlap);
    }
    held.into_iter().map(|(host, traces)| (host.clone(), traces)).collect()
}

/// How many traces of one piece of work lie on the host of `rank`.
pub fn held_by(work: &Holdings, rank: Rank, cluster: &Cluster) -> u64 {
    work.iter().filter(|(host, _)| host == cluster.host(rank)).map(|(_, traces)| traces).sum()
}

#[cfg(test)]
mod tests;
