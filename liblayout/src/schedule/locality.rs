//! Work goes to the host that holds the data.

use std::collections::HashMap;
use std::time::Duration;

use pathfinding::kuhn_munkres::kuhn_munkres;
use pathfinding::matrix::Matrix;

use super::{Extent, Holdings, Loan, Scheduler, Share, even_cuts};
use crate::{Cluster, Host, Rank};

/// The slowest network that is reckoned with, in bytes a second: Gigabit Ethernet.
const LINK_RATE: f64 = 110e6;
/// A rank that will be done this soon is not worth helping.
const LEAST_GAIN: Duration = Duration::from_secs(1);
/// A matching takes memory by the square of its ranks. More than this many are matched in teams, each with
/// ranks of every host.
const MOST_MATCHED: usize = 1024;

pub struct Locality;

impl Scheduler for Locality {
    fn name(&self) -> &'static str {
        "locality"
    }

    fn divide(&self, extents: &[Extent], cluster: &Cluster) -> Vec<Share> {
        let live = |extent: &'_ Extent| extent.holders.iter().filter(|host| cluster.has(host)).count();
        let length = |extent: &Extent| extent.traces.end - extent.traces.start;
        // Those with the fewest holders choose first, so that the others can even out the load.
        let mut choosers: Vec<&Extent> = extents.iter().collect();
        choosers.sort_by_key(|extent| live(extent));

        let mut loads: HashMap<Option<&Host>, (u64, Vec<&Extent>)> = HashMap::new();
        for extent in choosers {
            let load = |host: &&Host| {
                loads.get(&Some(*host)).map_or(0, |load| load.0) / cluster.ranks_on(host).len() as u64
            };
            let host = extent.holders.iter().filter(|host| cluster.has(host)).min_by_key(load);
            let (total, taken) = loads.entry(host).or_default();
            *total += length(extent);
            taken.push(extent);
        }

        let everyone = cluster.interleaved();
        let mut shares = Vec::new();
        for (host, (total, mut taken)) in loads {
            // Each rank then reads from as few targets as may be, and all targets are read at once.
            taken.sort_by_key(|extent| (extent.target, extent.traces.start));
            let ranks = host.map_or(&everyone[..], |host| cluster.ranks_on(host));
            let mut left = taken.into_iter().map(|extent| extent.traces.clone()).peekable();
            for (quota, &rank) in even_cuts(total, ranks.len()).zip(ranks) {
                let mut quota = quota.end - quota.start;
                while let Some(traces) = left.peek_mut().filter(|_| quota > 0) {
                    let end = traces.end.min(traces.start + quota);
                    shares.push(Share { traces: traces.start..end, rank });
                    quota -= end - std::mem::replace(&mut traces.start, end);
                    left.next_if(|traces| traces.is_empty());
                }
            }
        }
        shares.retain(|share| !share.traces.is_empty());
        shares.sort_by_key(|share| share.traces.start);
        shares.dedup_by(|next, share| {
            (next.rank == share.rank).then(|| share.traces.end = next.traces.end).is_some()
        });
        shares
    }

    fn assign(&self, work: &[Holdings], cluster: &Cluster) -> Vec<Rank> {
        let ranks = cluster.interleaved();
        if cluster.hosts().len() == 1 || work.iter().flatten().all(|(host, _)| !cluster.has(host)) {
            let cuts = even_cuts(work.len() as u64, ranks.len().min(work.len()));
            return cuts.zip(ranks).flat_map(|(pieces, rank)| pieces.map(move |_| rank)).collect();
        }

        // In each round the ranks of one team get a piece each, by the matching that keeps the most traces where
        // they are. A round's pieces come from all along the stream, since neighbours tend to want the same host.
        let hosts = cluster.hosts().len();
        let team_size = ranks.len().min(hosts * (MOST_MATCHED / hosts).max(1));
        let rounds = work.len().div_ceil(team_size);
        let mut order: Vec<usize> = (0..work.len()).collect();
        order.sort_by_key(|piece| piece % rounds);
        let (mut chosen, mut left) = (vec![Rank::ROOT; work.len()], &order[..]);
        for team in ranks.chunks(team_size).cycle() {
            let Some(round) = left.split_off(..team.len().min(left.len())).filter(|round| !round.is_empty())
            else {
                break;
            };
            let mut team = team.to_vec();
            team.sort();
            let pieces = Vec::from_iter(round.iter().map(|&piece| &work[piece]));
            round
                .iter()
                .zip(best_matching(&pieces, &team, cluster))
                .for_each(|(&piece, rank)| chosen[piece] = rank);
        }
        chosen
    }

    fn runner(&self, holders: &[Host], turn: usize, cluster: &Cluster) -> Rank {
        // Stripes repeat with a short period, which must not fall in step with a host's ranks.
        let turn = (turn as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(16) as usize;
        holders.iter().find_map(|host| cluster.rank_on(host, turn)).unwrap_or(Rank(turn % cluster.size()))
    }

    fn lends(&self, loan: &Loan) -> bool {
        let rate = loan.done_bytes.max(loan.task_bytes) as f64 / loan.elapsed.as_secs_f64();
        // A lent task's input crosses the lender's link, and its output comes back.
        let travel = if loan.crosses_network { 2.0 * loan.task_bytes as f64 / LINK_RATE } else { 0.0 };
        let is_slower_than_its_link = !loan.crosses_network || rate < LINK_RATE;
        is_slower_than_its_link && loan.waiting_bytes as f64 / rate > travel + LEAST_GAIN.as_secs_f64()
    }
}

/// A different rank of `team` for each of `pieces`, such that the most traces stay on their hosts.
fn best_matching(pieces: &[&Holdings], team: &[Rank], cluster: &Cluster) -> Vec<Rank> {
    let mut columns = HashMap::<&Host, Vec<usize>>::new();
    team.iter()
        .enumerate()
        .for_each(|(column, &rank)| columns.entry(cluster.host(rank)).or_default().push(column));
    let mut kept = Matrix::new(pieces.len(), team.len(), 0i64);
    for (row, piece) in pieces.iter().enumerate() {
        for (host, traces) in *piece {
            columns.get(host).into_iter().flatten().for_each(|&column| kept[(row, column)] = *traces as i64);
        }
    }
    kuhn_munkres(&kept).1.into_iter().map(|column| team[column]).collect()
}
