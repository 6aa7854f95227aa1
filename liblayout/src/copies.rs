//! Which hosts should keep each fragment, so that it survives losses and the hosts are evenly filled.

use std::collections::{BTreeSet, HashMap};

use crate::Host;

/// A fragment's sound copies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stock {
    /// The fragment's size, in any unit.
    pub size: u64,
    /// The hosts that have a sound copy, the preferred one first.
    pub holders: Vec<Host>,
}

/// The hosts that should keep each fragment: `copies` of `hosts`, or all of them if there are fewer.
///
/// Copies stay where they are, and new ones go to the emptiest hosts. A fragment with no holder is lost, and
/// gets none. A holder that is not among `hosts` can be read from, but keeps nothing.
///
/// ```
/// use liblayout::Host;
/// use liblayout::copies::{Stock, restore};
///
/// let hosts = ["a", "b", "c"].map(Host::from);
/// let stocks = hosts.clone().map(|host| Stock { size: 1, holders: vec![host] });
/// assert_eq!(Vec::from_iter(restore(&stocks, 2, &hosts).iter().map(Host::list)), ["a,b", "b,c", "c,a"]);
/// ```
pub fn restore(stocks: &[Stock], copies: usize, hosts: &[Host]) -> Vec<Vec<Host>> {
    let mut loads = Loads::new(hosts);
    let mut keepers: Vec<Vec<usize>> = Vec::new();
    for stock in stocks {
        let mut kept = Vec::new();
        for holder in &stock.holders {
            // Lustre may have moved two copies to one server, where they count as one.
            let Some(host) = loads.number.get(holder).copied().filter(|host| !kept.contains(host)) else {
                continue;
            };
            if kept.len() < copies {
                loads.change(host, |load| load + stock.size);
                kept.push(host);
            }
        }
        keepers.push(kept);
    }
    for (stock, kept) in stocks.iter().zip(&mut keepers) {
        while !stock.holders.is_empty() && kept.len() < copies.min(hosts.len()) {
            let host = loads.emptiest_besides(kept).expect("one is left");
            loads.change(host, |load| load + stock.size);
            kept.push(host);
        }
    }
    keepers.iter().map(|kept| kept.iter().map(|&host| hosts[host].clone()).collect()).collect()
}

/// Moves copies from the fullest hosts to the emptiest, for as long as that makes them more even.
pub fn even_out(sizes: &[u64], keepers: &mut [Vec<Host>], hosts: &[Host]) {
    let mut loads = Loads::new(hosts);
    let mut held = vec![BTreeSet::new(); hosts.len()];
    for (fragment, kept) in keepers.iter().enumerate() {
        for host in kept.iter().map(|host| loads.number[host]).collect::<Vec<_>>() {
            loads.change(host, |load| load + sizes[fragment]);
            held[host].insert((sizes[fragment], fragment));
        }
    }
    // The gap only narrows, so each pair's search goes on below its last find, and passes no fragment twice.
    let mut last_moved = HashMap::new();
    while let (Some(&(least, to)), Some(&(most, from))) = (loads.ranked.first(), loads.ranked.last()) {
        // A fragment of two thirds of the gap or more would gain too little to be worth its transfer.
        let too_large = (((most - least) * 2).div_ceil(3), 0);
        let limit = last_moved.get(&(from, to)).map_or(too_large, |&last| too_large.min(last));
        let mut candidates = held[from].range(..limit).rev().take_while(|(size, _)| *size > 0);
        let Some(&moved @ (size, fragment)) = candidates.find(|copy| !held[to].contains(*copy)) else {
            break;
        };
        last_moved.insert((from, to), moved);
        held[from].remove(&moved);
        held[to].insert(moved);
        loads.change(from, |load| load - size);
        loads.change(to, |load| load + size);
        *keepers[fragment].iter_mut().find(|host| **host == hosts[from]).expect("it held it") =
            hosts[to].clone();
    }
}

/// How much each host holds. Hosts go by their numbers.
struct Loads<'a> {
    number: HashMap<&'a Host, usize>,
    of: Vec<u64>,
    ranked: BTreeSet<(u64, usize)>,
}

impl<'a> Loads<'a> {
    fn new(hosts: &'a [Host]) -> Self {
        let ranked = (0..hosts.len()).map(|host| (0, host)).collect();
        Self { number: hosts.iter().zip(0..).collect(), of: vec![0; hosts.len()], ranked }
    }

    /// Among equals it is the next in the ring after the first of `kept`, so that no two hosts keep only each
    /// other's copies.
    fn emptiest_besides(&self, kept: &[usize]) -> Option<usize> {
        let is_free = |(_, host): &&(u64, usize)| !kept.contains(host);
        let first @ &(least, _) = self.ranked.iter().find(is_free)?;
        let mut onward = self.ranked.range((least, kept.first().copied().unwrap_or(0))..=(least, usize::MAX));
        Some(onward.find(is_free).unwrap_or(first).1)
    }

    fn change(&mut self, host: usize, change: impl FnOnce(u64) -> u64) {
        self.ranked.remove(&(self.of[host], host));
        self.of[host] = change(self.of[host]);
        self.ranked.insert((self.of[host], host));
    }
}
