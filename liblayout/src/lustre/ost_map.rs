//! Which host serves each OST.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::thread;

use serde::{Deserialize, Serialize};

use super::ost::canonical;
use super::{HostView, MapFile, Ost, Pool, Server};

/// The host of each OST whose server is known. A host of the job has the name that the job uses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OstMap {
    holders: BTreeMap<Ost, Holder>,
    job_hosts: BTreeSet<String>,
    /// The pool of new files in the directory for which the map was made.
    pub pool: Option<Pool>,
}

/// Evidence of who serves an OST, strongest first. Hosts can disagree during a failover.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Holder {
    Declared(String),
    SeesItLocally(String),
    OwnsTheAddress(String),
    LookedUp(String),
    BareAddress(String),
}

impl Holder {
    fn name(&self) -> &str {
        let (Self::Declared(name)
        | Self::SeesItLocally(name)
        | Self::OwnsTheAddress(name)
        | Self::LookedUp(name)
        | Self::BareAddress(name)) = self;
        name
    }
}

impl OstMap {
    /// Joins the views of a job's hosts, in any order and with any repeats. A server that is none of
    /// those hosts goes by its address, until [`look_up_names`](Self::look_up_names).
    pub fn build(views: &[HostView], file: &MapFile) -> Self {
        let job_hosts = views.iter().map(|view| view.name.clone()).collect();
        let mut map = Self { holders: BTreeMap::new(), job_hosts, pool: None };
        let owners = sole_owners(views);
        let declared: BTreeMap<_, _> =
            file.by_address.iter().map(|(address, host)| (address, map.job_name(host))).collect();

        let mut reported = BTreeSet::new();
        for view in views {
            for (ost, server) in &view.osts {
                reported.insert(*ost);
                let holder = match server {
                    Server::Unknown => continue,
                    Server::ThisHost => Holder::SeesItLocally(view.name.clone()),
                    Server::Address(address) => match (declared.get(address), owners.get(address)) {
                        (Some(host), _) => Holder::Declared(host.clone()),
                        (None, Some(&Some(host))) => Holder::OwnsTheAddress(host.to_owned()),
                        (None, _) => Holder::BareAddress(address.clone()),
                    },
                };
                if map.holders.get(ost).is_none_or(|known| holder < *known) {
                    map.holders.insert(*ost, holder);
                }
            }
        }

        // A range may span indices that are not in use. Where Lustre lists nothing, the file is all there is.
        for (ost, host) in file.by_ost.iter().filter(|(ost, _)| reported.is_empty() || reported.contains(ost))
        {
            map.holders.insert(*ost, Holder::Declared(map.job_name(host)));
        }
        map
    }

    /// Replaces bare addresses by names, where the resolver has one. This may wait for a name server,
    /// and hosts may get different answers: call it on one rank and share the result.
    pub fn look_up_names(&mut self) {
        self.name_addresses(|address| dns_lookup::lookup_addr(&address).ok());
    }

    /// The host that serves `ost`.
    pub fn host(&self, ost: Ost) -> Option<&str> {
        self.holders.get(&ost).map(Holder::name)
    }

    /// The OSTs in order, each with its host.
    pub fn iter(&self) -> impl Iterator<Item = (Ost, &str)> {
        self.holders.iter().map(|(ost, holder)| (*ost, holder.name()))
    }

    pub(super) fn name_addresses(&mut self, look_up: impl Fn(IpAddr) -> Option<String> + Sync) {
        let bare_ip = |holder: &Holder| match holder {
            Holder::BareAddress(address) => address.parse::<IpAddr>().ok(),
            _ => None,
        };
        let addresses: BTreeSet<_> = self.holders.values().filter_map(bare_ip).collect();
        // All at once, so that a silent name server costs one timeout and not one for each server.
        let names: BTreeMap<_, _> = thread::scope(|scope| {
            let look_up = &look_up;
            let start =
                |ip| thread::Builder::new().spawn_scoped(scope, move || Some((ip, look_up(ip)?))).ok();
            let lookups: Vec<_> = addresses.into_iter().filter_map(start).collect();
            let answers = lookups.into_iter().filter_map(|lookup| lookup.join().ok()?);
            answers.map(|(ip, name)| (ip, self.job_name(&name))).collect()
        });
        for holder in self.holders.values_mut() {
            if let Some(name) = bare_ip(holder).and_then(|ip| names.get(&ip)) {
                *holder = Holder::LookedUp(name.clone());
            }
        }
    }

    /// The job's spelling of `name`, if just one of its hosts has that name with or without a domain.
    fn job_name(&self, name: &str) -> String {
        let is_short_for = |short: &str, long: &str| {
            long.split_once('.').is_some_and(|(first, _)| first.eq_ignore_ascii_case(short))
        };
        let mut alike = self.job_hosts.iter().filter(|host| {
            host.eq_ignore_ascii_case(name) || is_short_for(host, name) || is_short_for(name, host)
        });
        match (alike.next(), alike.next()) {
            (Some(host), None) => host.clone(),
            _ => name.to_owned(),
        }
    }
}

/// The host that has each address. `None` where several do, as with the bridge of a container engine.
fn sole_owners(views: &[HostView]) -> BTreeMap<String, Option<&str>> {
    let mut owners = BTreeMap::new();
    for view in views {
        for address in &view.addresses {
            let owner = owners.entry(canonical(address)).or_insert(Some(view.name.as_str()));
            owner.take_if(|owner| *owner != view.name);
        }
    }
    owners
}
