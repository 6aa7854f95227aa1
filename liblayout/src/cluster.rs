//! The ranks of a job and the hosts that they run on.

use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// One process of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Rank(pub usize);

impl Rank {
    /// The rank that speaks for all.
    pub const ROOT: Self = Self(0);
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rank {}", self.0)
    }
}

/// A machine, by its name without the domain.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct Host(String);

impl Host {
    /// The machine that this runs on.
    pub fn here() -> Self {
        rustix::system::uname().nodename().to_string_lossy().as_ref().into()
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.0
    }

    /// Names joined by commas, as launchers take them.
    pub fn list<'a>(hosts: impl IntoIterator<Item = &'a Host>) -> String {
        Vec::from_iter(hosts.into_iter().map(Host::name)).join(",")
    }
}

impl From<&str> for Host {
    /// Drops the domain, since launchers, Slurm and the resolver disagree on whether a name has one.
    fn from(name: &str) -> Self {
        let is_address =
            name.starts_with(|c: char| c.is_ascii_digit()) && !name.contains(char::is_alphabetic);
        let name = name.split_once('.').filter(|_| !is_address).map_or(name, |(short, _)| short);
        // The name becomes part of file names.
        Self(name.replace('/', "_"))
    }
}

impl From<String> for Host {
    fn from(name: String) -> Self {
        name.as_str().into()
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Which rank runs where.
///
/// ```
/// use liblayout::{Cluster, Host, Rank};
///
/// let cluster = Cluster::new(["a", "b", "a.example.org"].map(Host::from).into());
/// assert_eq!(Host::list(cluster.hosts()), "a,b");
/// assert_eq!(cluster.ranks_on(&"a".into()), [Rank(0), Rank(2)]);
/// ```
#[derive(Clone, Debug)]
pub struct Cluster {
    host_of: Vec<Host>,
    hosts: Vec<Host>,
    ranks_on: HashMap<Host, Vec<Rank>>,
}

impl Cluster {
    /// Takes the host of each rank, in rank order.
    pub fn new(host_of: Vec<Host>) -> Self {
        let (mut hosts, mut ranks_on) = (Vec::new(), HashMap::<Host, Vec<Rank>>::new());
        for (rank, host) in host_of.iter().enumerate() {
            let ranks = ranks_on.entry(host.clone()).or_default();
            if ranks.is_empty() {
                hosts.push(host.clone());
            }
            ranks.push(Rank(rank));
        }
        Self { host_of, hosts, ranks_on }
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.host_of.len()
    }

    /// The hosts, in the order of their first ranks.
    pub fn hosts(&self) -> &[Host] {
        &self.hosts
    }

    /// The host that `rank` runs on.
    pub fn host(&self, rank: Rank) -> &Host {
        &self.host_of[rank.0]
    }

    /// The ranks on `host`: none, if it is not one of the job's.
    pub fn ranks_on(&self, host: &Host) -> &[Rank] {
        self.ranks_on.get(host).map_or(&[], Vec::as_slice)
    }

    /// One of the ranks on `host`. Different values of `turn` take them in turn.
    pub fn rank_on(&self, host: &Host, turn: usize) -> Option<Rank> {
        let ranks = self.ranks_on(host);
        ranks.get(turn.checked_rem(ranks.len())?).copied()
    }

    /// Whether `host` has a rank.
    pub fn has(&self, host: &Host) -> bool {
        self.ranks_on.contains_key(host)
    }

    /// All ranks: the first of each host, then the second of each, and so on.
    pub(crate) fn interleaved(&self) -> Vec<Rank> {
        let turns = self.hosts.iter().flat_map(|host| self.ranks_on(host).iter().copied().enumerate());
        let mut turns: Vec<(usize, Rank)> = turns.collect();
        turns.sort();
        turns.into_iter().map(|(_, rank)| rank).collect()
    }
}

/// Deals out chores that are best done on a certain host. Each host's ranks take turns of their own, since the
/// numbers of a host's fragments have a period that could leave all its chores to one rank.
///
/// ```
/// use liblayout::{Cluster, Host, Rank, Rota};
///
/// let cluster = Cluster::new(["a", "a", "b", "b"].map(Host::from).into());
/// let mut rota = Rota::new(&cluster);
/// assert_eq!(["a", "b", "a", "b"].map(|host| rota.next_near(&[host.into()])), [0, 2, 1, 3].map(Rank));
/// ```
pub struct Rota<'a> {
    cluster: &'a Cluster,
    /// The turns taken on each host, by its first rank, and those that any rank could take.
    turns: HashMap<Option<Rank>, usize>,
}

impl<'a> Rota<'a> {
    /// A rota in which no turn has been taken.
    pub fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, turns: HashMap::new() }
    }

    /// The next rank of the first of `hosts` that has any, or else the next of all ranks.
    pub fn next_near<'h>(&mut self, hosts: impl IntoIterator<Item = &'h Host>) -> Rank {
        let near = hosts.into_iter().map(|host| self.cluster.ranks_on(host)).find(|ranks| !ranks.is_empty());
        let taken = self.turns.entry(near.map(|ranks| ranks[0])).or_default();
        let turn = std::mem::replace(taken, *taken + 1);
        near.map_or(Rank(turn % self.cluster.size()), |ranks| ranks[turn % ranks.len()])
    }
}
