use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::locality::Locality;
use super::round_robin::RoundRobin;
use super::*;

fn host(number: usize) -> Host {
    format!("n{number}").into()
}

fn cluster(hosts: impl IntoIterator<Item = usize>) -> Cluster {
    Cluster::new(hosts.into_iter().map(host).collect())
}

fn extents(fragments: impl IntoIterator<Item = (u64, Vec<usize>)>) -> Vec<Extent> {
    let mut end = 0;
    let extent = |(traces, holders): (u64, Vec<usize>)| {
        end += traces;
        Extent { traces: end - traces..end, holders: holders.into_iter().map(host).collect(), target: None }
    };
    fragments.into_iter().map(extent).collect()
}

fn local_traces(shares: &[Share], extents: &[Extent], cluster: &Cluster) -> u64 {
    shares.iter().map(|share| held_by(&holdings(extents, &share.traces), share.rank, cluster)).sum()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn shares_cover_the_stream_and_locality_keeps_all_that_it_can(
        fragments in prop::collection::vec((0..50u64, prop::collection::btree_set(0..6usize, 0..3)), 1..20),
        hosts in prop::collection::vec(0..6usize, 1..9),
    ) {
        let cluster = cluster(hosts);
        let extents = extents(fragments.into_iter().map(|(traces, holders)| (traces, Vec::from_iter(holders))));
        for scheduler in SCHEDULERS {
            let shares = scheduler.divide(&extents, &cluster);
            let end = shares.iter().try_fold(0, |end, share| (share.traces.start == end).then_some(share.traces.end));
            prop_assert_eq!(end, extents.last().map(|extent| extent.traces.end));
        }
        let reachable = extents.iter().filter(|extent| extent.holders.iter().any(|host| cluster.has(host)));
        let reachable: u64 = reachable.map(|extent| extent.traces.end - extent.traces.start).sum();
        prop_assert_eq!(local_traces(&Locality.divide(&extents, &cluster), &extents, &cluster), reachable);
    }

    #[test]
    fn equal_work_is_dealt_in_equal_shares(
        work in prop::collection::vec(prop::collection::btree_map(0..6usize, 0..99u64, 0..3), 1..30),
        hosts in prop::collection::vec(0..6usize, 1..9),
    ) {
        let cluster = cluster(hosts);
        let work: Vec<Holdings> = work.into_iter().map(|held| held.into_iter().map(|(at, n)| (host(at), n)).collect()).collect();
        for scheduler in SCHEDULERS {
            let mut counts = vec![0; cluster.size()];
            scheduler.assign(&work, &cluster).iter().for_each(|rank| counts[rank.0] += 1);
            prop_assert_eq!(counts.iter().sum::<usize>(), work.len());
            prop_assert!(counts.iter().max().unwrap() - counts.iter().min().unwrap() <= 1);
        }
    }
}

#[test]
fn a_hosts_ranks_share_its_fragment() {
    let shares = Locality.divide(&extents([(10, vec![0]), (7, vec![1])]), &cluster([0, 1, 0]));
    let expected =
        [(0..5, 0), (5..10, 2), (10..17, 1)].map(|(traces, rank)| Share { traces, rank: Rank(rank) });
    assert_eq!(shares, expected);
}

#[test]
fn ranks_away_from_the_storage_each_read_one_target() {
    let mut extents = extents((0..9).map(|_| (10, vec![])));
    extents.iter_mut().zip(0..).for_each(|(extent, number)| extent.target = Some(number % 3));
    let ranks: Vec<usize> =
        Locality.divide(&extents, &cluster(0..3)).iter().map(|share| share.rank.0).collect();
    assert_eq!(ranks, [0, 1, 2, 0, 1, 2, 0, 1, 2]);
}

#[test]
fn the_best_matching_beats_taking_the_largest_holding_first() {
    let work = [vec![(host(0), 51), (host(1), 49)], vec![(host(0), 50)]];
    assert_eq!(Locality.assign(&work, &cluster(0..2)), [Rank(1), Rank(0)]);
}

#[test]
fn round_robin_is_not_local_by_luck() {
    let (extents, cluster) = (extents((0..7).map(|number| (100, vec![number]))), cluster(0..7));
    assert_eq!(local_traces(&RoundRobin.divide(&extents, &cluster), &extents, &cluster), 0);
}

#[test]
fn a_task_is_lent_only_when_that_ends_the_job_sooner() {
    let second = Duration::from_secs(1);
    let slow = Loan {
        task_bytes: 4 << 20,
        waiting_bytes: 1 << 30,
        done_bytes: 8 << 20,
        elapsed: second,
        crosses_network: true,
    };
    assert!(Locality.lends(&slow));
    assert!(!Locality.lends(&Loan { waiting_bytes: 4 << 20, ..slow }), "it is nearly done");
    assert!(!Locality.lends(&Loan { done_bytes: 400 << 20, ..slow }), "it is faster than its link");
    assert!(Locality.lends(&Loan { done_bytes: 400 << 20, crosses_network: false, ..slow }));
}

#[test]
fn three_billion_traces_on_a_thousand_hosts_are_all_read_locally() {
    let (extents, cluster) =
        (extents((0..1000).map(|number| (3_000_000, vec![number, (number + 1) % 1000]))), cluster(0..1000));
    let shares = Locality.divide(&extents, &cluster);
    assert_eq!((shares.len(), local_traces(&shares, &extents, &cluster)), (1000, 3_000_000_000));
    let reversed: Vec<Holdings> = (0..1000).rev().map(|number| vec![(host(number), 3_000_000)]).collect();
    assert_eq!(Locality.assign(&reversed, &cluster), Vec::from_iter((0..1000).rev().map(Rank)));
}

#[test]
fn tens_of_thousands_of_ranks_each_get_one_piece_from_their_own_host() {
    let cluster = cluster((0..32_000).map(|rank| rank / 32));
    let work = Vec::from_iter((0..32_000).rev().map(|piece| vec![(host(piece / 32), 100_000)]));
    let ranks = Locality.assign(&work, &cluster);
    assert!(work.iter().zip(&ranks).all(|(piece, &rank)| held_by(piece, rank, &cluster) == 100_000));
    assert_eq!(std::collections::BTreeSet::from_iter(ranks).len(), 32_000);
}
