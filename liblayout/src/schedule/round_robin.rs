//! Work is dealt to the ranks in turn, wherever its data lies. This is the baseline for locality.

use super::{Extent, Holdings, Loan, Scheduler, Share, held_by, holdings};
use crate::{Cluster, Host, Rank};

pub struct RoundRobin;

impl Scheduler for RoundRobin {
    fn name(&self) -> &'static str {
        "round-robin"
    }

    fn divide(&self, extents: &[Extent], cluster: &Cluster) -> Vec<Share> {
        let work: Vec<Holdings> = extents.iter().map(|extent| holdings(extents, &extent.traces)).collect();
        let ranks = self.assign(&work, cluster);
        extents
            .iter()
            .zip(ranks)
            .map(|(extent, rank)| Share { traces: extent.traces.clone(), rank })
            .collect()
    }

    /// Fragments are themselves placed in turn, so a deal from rank 0 would often be local by luck. It starts
    /// at the first rank from which it is no more local than the average deal.
    fn assign(&self, work: &[Holdings], cluster: &Cluster) -> Vec<Rank> {
        let deal = |start: usize| (start..start + work.len()).map(|turn| Rank(turn % cluster.size()));
        let local = |start| {
            work.iter().zip(deal(start)).map(|(piece, rank)| held_by(piece, rank, cluster)).sum::<u64>()
        };
        let of_all_deals: u64 =
            work.iter().flatten().map(|(host, traces)| traces * cluster.ranks_on(host).len() as u64).sum();
        deal(
            (0..cluster.size())
                .find(|&start| local(start) * cluster.size() as u64 <= of_all_deals)
                .unwrap_or(0),
        )
        .collect()
    }

    fn runner(&self, _: &[Host], turn: usize, cluster: &Cluster) -> Rank {
        // One more each time round, so as not to keep step with the stripes.
        Rank((turn + turn / cluster.size()) % cluster.size())
    }

    fn lends(&self, _: &Loan) -> bool {
        false
    }
}
