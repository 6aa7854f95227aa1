//! Translating the node names that a launcher takes to the host names that manifests contain.
//!
//! They differ for a Slurm `NodeName` with its own `NodeHostname`, an address, or an alias for `ssh`.

use std::collections::{BTreeMap, BTreeSet};

use liblayout::Host;

use super::slurm;

/// What Slurm, the probes and the ranks have reported about host names.
#[derive(Debug, Default)]
pub struct HostNames {
    hosts_by_node: BTreeMap<String, Host>,
    /// The hosts on which ranks have run. Launchers do not say which of them is which node.
    rank_hosts: BTreeSet<Host>,
}

impl HostNames {
    /// Starts with the host names that Slurm is configured with, if any.
    pub fn query_slurm() -> Self {
        let entries = slurm::get_host_names().iter().map(|(node, host)| (node.clone(), host.as_str().into()));
        Self { hosts_by_node: entries.collect(), rank_hosts: BTreeSet::new() }
    }

    /// Records the host name of each node, replacing any earlier one.
    pub fn record_nodes(&mut self, hosts_by_node: BTreeMap<String, Host>) {
        self.hosts_by_node.extend(hosts_by_node);
    }

    pub fn record_rank_hosts(&mut self, hosts: &[Host]) {
        self.rank_hosts.extend(hosts.iter().cloned());
    }

    /// The host names of those of `all_nodes` that are not among `live_nodes`.
    pub fn list_lost_hosts(&self, all_nodes: &[String], live_nodes: &[String]) -> Vec<Host> {
        let get_host =
            |node: &String| self.hosts_by_node.get(node).cloned().unwrap_or_else(|| node.as_str().into());
        if all_nodes.len() == live_nodes.len() {
            return Vec::new();
        }
        // A node is lost only after a round of probes, so the host name of every live node is known.
        let live_hosts = BTreeSet::from_iter(live_nodes.iter().map(get_host));
        let all_hosts = BTreeSet::from_iter(all_nodes.iter().map(get_host).chain(self.rank_hosts.clone()));
        all_hosts.difference(&live_hosts).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_node_is_reported_by_its_host_name() {
        let nodes = ["n1", "n2", "n3"].map(String::from);
        let mut names = HostNames::default();
        names.record_rank_hosts(&["a", "b"].map(Host::from));
        assert_eq!(names.list_lost_hosts(&nodes, &nodes), []);
        // Only the ranks have reported b, and only Slurm has reported c.
        names.record_nodes([("n1".into(), "a".into()), ("n3".into(), "c".into())].into());
        assert_eq!(Host::list(&names.list_lost_hosts(&nodes, &nodes[..1])), "b,c,n2");
        names.record_nodes([("n2".into(), "b".into())].into());
        assert_eq!(Host::list(&names.list_lost_hosts(&nodes, &nodes[..2])), "c");
    }
}
