//! Placing copies, losing hosts, and planning what follows.

use std::collections::{HashMap, HashSet};

use proptest::prelude::*;
use proptest::sample::Index;

use crate::copies::{Stock, even_out, restore};
use crate::manifest::MAX_FRAGMENTS;
use crate::schedule::{Extent, SCHEDULERS, held_by, holdings};
use crate::{Cluster, Host};

/// A data set that was written with a number of copies, and then lost some hosts.
#[derive(Debug)]
struct Aftermath {
    copies: usize,
    losses: usize,
    survivors: Vec<Host>,
    stocks: Vec<Stock>,
}

fn hosts(numbers: std::ops::Range<usize>) -> Vec<Host> {
    numbers.map(|number| format!("n{number}").into()).collect()
}

prop_compose! {
    fn aftermath()(count in prop_oneof![2..10usize, 10..1000usize, Just(1000)])(
        count in Just(count),
        sizes in prop::collection::vec(1..1000u64, 1..2 * count),
        copies in 1..4usize,
        victims in prop::collection::vec(any::<Index>(), 0..count.min(5)),
    ) -> Aftermath {
        let all = hosts(0..count);
        let written = sizes.iter().zip(all.iter().cycle()).map(|(&size, host)| Stock { size, holders: vec![host.clone()] });
        let keepers = restore(&Vec::from_iter(written), copies, &all);
        let lost: HashSet<&Host> = victims.iter().map(|victim| victim.get(&all)).collect();
        let alive = |hosts: &[Host]| Vec::from_iter(hosts.iter().filter(|host| !lost.contains(host)).cloned());
        let stocks = sizes.iter().zip(&keepers).map(|(&size, kept)| Stock { size, holders: alive(kept) }).collect();
        Aftermath { copies, losses: lost.len(), survivors: alive(&all), stocks }
    }
}

fn heaviest(sizes: &[u64], keepers: &[Vec<Host>]) -> u64 {
    let mut loads = HashMap::<&Host, u64>::new();
    for (size, kept) in sizes.iter().zip(keepers) {
        kept.iter().for_each(|host| *loads.entry(host).or_default() += size);
    }
    loads.into_values().max().unwrap_or(0)
}

proptest! {
    #![proptest_config(super::seeded(48))]

    #[test]
    fn fewer_losses_than_copies_lose_nothing_and_a_repair_moves_no_copy(after in aftermath()) {
        let Aftermath { copies, losses, survivors, stocks } = after;
        for (stock, kept) in stocks.iter().zip(restore(&stocks, copies, &survivors)) {
            prop_assert!(losses >= copies || !stock.holders.is_empty());
            let wanted = if stock.holders.is_empty() { 0 } else { copies.min(survivors.len()) };
            prop_assert_eq!((kept.len(), HashSet::<&Host>::from_iter(&kept).len()), (wanted, wanted));
            prop_assert!(kept.starts_with(&stock.holders) && kept.iter().all(|host| survivors.contains(host)));
        }
    }

    #[test]
    fn after_losses_all_work_runs_on_a_host_that_has_a_copy(after in aftermath(), ranks in 1..3usize) {
        let cluster = Cluster::new(vec![after.survivors; ranks].concat());
        let mut end = 0;
        let extent = |Stock { size, holders }| {
            end += size;
            Extent { traces: end - size..end, holders, target: None }
        };
        let extents = Vec::from_iter(after.stocks.into_iter().filter(|stock| !stock.holders.is_empty()).map(extent));
        let shares = SCHEDULERS[0].divide(&extents, &cluster);
        let local = shares.iter().map(|share| held_by(&holdings(&extents, &share.traces), share.rank, &cluster));
        prop_assert_eq!(local.sum::<u64>(), end);
        for (turn, extent) in extents.iter().enumerate() {
            prop_assert!(extent.holders.contains(cluster.host(SCHEDULERS[0].runner(&extent.holders, turn, &cluster))));
        }
    }

    #[test]
    fn evening_out_keeps_copies_apart_and_makes_no_host_the_new_fullest(after in aftermath(), joined in 0..20usize) {
        let sizes = Vec::from_iter(after.stocks.iter().map(|stock| stock.size));
        let before = restore(&after.stocks, after.copies, &after.survivors);
        let mut keepers = before.clone();
        even_out(&sizes, &mut keepers, &[after.survivors, hosts(1000..1000 + joined)].concat());
        prop_assert!(heaviest(&sizes, &keepers) <= heaviest(&sizes, &before));
        for (kept, before) in keepers.iter().zip(&before) {
            prop_assert_eq!(HashSet::<&Host>::from_iter(kept).len(), before.len());
        }
    }
}

#[test]
fn hosts_that_join_get_their_share() {
    let (all, sizes) = (hosts(0..1000), vec![10; 2000]);
    let mut keepers = Vec::from_iter(all[..500].iter().cycle().take(2000).map(|host| vec![host.clone()]));
    even_out(&sizes, &mut keepers, &all);
    assert_eq!(heaviest(&sizes, &keepers), 20);
}

#[test]
fn a_holder_that_may_keep_nothing_is_still_copied_from() {
    let stock = Stock { size: 1, holders: vec!["full".into()] };
    assert_eq!(restore(&[stock], 2, &hosts(0..3)), [hosts(0..2)]);
}

#[test]
fn two_copies_on_one_host_count_as_one() {
    let stock = Stock { size: 1, holders: [hosts(1..2), hosts(1..2)].concat() };
    assert_eq!(restore(&[stock], 2, &hosts(0..3)), [hosts(1..3)]);
}

#[test]
fn the_most_fragments_are_evened_out_among_few_hosts_or_many() {
    let sizes = vec![10; MAX_FRAGMENTS];
    let stocks = vec![Stock { size: 10, holders: hosts(0..1) }; MAX_FRAGMENTS];
    for (before, after) in [(2, 4), (1000, 1000)] {
        let mut keepers = restore(&stocks, 2, &hosts(0..before));
        even_out(&sizes, &mut keepers, &hosts(0..after));
        assert_eq!(heaviest(&sizes, &keepers), (2 * 10 * MAX_FRAGMENTS / after) as u64);
    }
}
