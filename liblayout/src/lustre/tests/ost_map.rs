//! The map from OSTs to hosts, from views built here.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Rank;
use crate::lustre::{HostView, MapFile, Ost, OstMap, Server};

fn view(name: &str, addresses: &[&str], nids: &[(u32, &str)]) -> HostView {
    HostView {
        name: name.into(),
        addresses: addresses.iter().map(|&address| address.into()).collect(),
        osts: nids.iter().map(|&(ost, nid)| (Ost(ost), Server::from_nid(nid))).collect(),
    }
}

fn build(views: &[HostView], file: &str) -> OstMap {
    OstMap::build(views, &MapFile::parse(file.as_bytes(), Path::new("osts.map")).unwrap())
}

fn hosts(map: &OstMap) -> Vec<(u32, &str)> {
    map.iter().map(|(ost, host)| (ost.0, host)).collect()
}

/// Neither host has an interface with its storage address.
fn two_servers() -> [HostView; 2] {
    [
        view("a", &["192.0.2.1"], &[(0, "0@lo"), (1, "28@gni"), (10, "28@gni")]),
        view("b", &["192.0.2.2"], &[(0, "27@gni"), (1, "0@lo"), (10, "0@lo")]),
    ]
}

#[test]
fn an_ost_belongs_to_the_host_that_sees_it_locally() {
    assert_eq!(hosts(&build(&two_servers(), "")), [(0, "a"), (1, "b"), (10, "b")]);
}

#[test]
fn an_ost_belongs_to_the_host_with_its_address_on_any_interface() {
    let nids = [(0, "198.51.100.1@o2ib"), (1, "2001:db8::2@tcp")];
    let a = view("a", &["192.0.2.1", "198.51.100.1"], &nids);
    let b = view("b", &["2001:db8:0::2"], &nids);
    assert_eq!(hosts(&build(&[a.clone(), b, a], "")), [(0, "a"), (1, "b")]);
}

#[test]
fn an_address_that_several_hosts_have_names_none_of_them() {
    let views = ["a", "b", "c"].map(|name| view(name, &["192.0.2.9"], &[(0, "192.0.2.9@tcp")]));
    assert_eq!(hosts(&build(&views, "")), [(0, "192.0.2.9")]);
}

#[test]
fn hosts_that_disagree_give_one_map_in_any_order() {
    let a = view("a", &[], &[(0, "0@lo"), (1, "192.0.2.8@tcp")]);
    let b = view("b", &[], &[(0, "0@lo"), (1, "192.0.2.9@tcp")]);
    assert_eq!(build(&[a.clone(), b.clone()], ""), build(&[b, a], ""));
}

#[test]
fn an_ost_has_no_host_only_if_nobody_knows_its_server() {
    let a = view("a", &[], &[(0, "<none>"), (1, "<none>")]);
    let b = view("b", &[], &[(0, "<none>"), (1, "0@lo")]);
    let map = build(&[a, b], "");
    assert_eq!([map.host(Ost(0)), map.host(Ost(1))], [None, Some("b")]);
}

#[test]
fn the_file_overrides_lustre_and_an_ost_line_overrides_an_address_line() {
    assert_eq!(hosts(&build(&two_servers(), "10 y\n28@gni x")), [(0, "a"), (1, "x"), (10, "y")]);
}

#[test]
fn the_file_adds_osts_only_where_lustre_lists_none() {
    assert_eq!(hosts(&build(&two_servers(), "0-15 x")), [(0, "x"), (1, "x"), (10, "x")]);
    assert_eq!(hosts(&build(&[view("a", &[], &[])], "0-1 a")), [(0, "a"), (1, "a")]);
}

#[test]
fn a_host_of_the_job_keeps_the_spelling_that_the_job_uses() {
    let views = ["a", "b.example", "c.one.example", "c.two.example"].map(|name| view(name, &[], &[]));
    let map = build(&views, "0 A.example\n1 b\n2 c\n3 b.other.example");
    assert_eq!(hosts(&map), [(0, "a"), (1, "b.example"), (2, "c"), (3, "b.other.example")]);
}

#[test]
fn a_server_outside_the_job_is_looked_up_once_or_keeps_its_address() {
    let nids = [(0, "0@lo"), (1, "192.0.2.7@tcp"), (2, "192.0.2.7@tcp"), (3, "192.0.2.8@tcp"), (4, "27@gni")];
    let mut map = build(&[view("a", &[], &nids)], "");
    let lookups = AtomicUsize::new(0);
    map.name_addresses(|address| {
        lookups.fetch_add(1, Ordering::Relaxed);
        (address.to_string() == "192.0.2.7").then(|| "oss7".into())
    });
    assert_eq!(hosts(&map), [(0, "a"), (1, "oss7"), (2, "oss7"), (3, "192.0.2.8"), (4, "27")]);
    assert_eq!(lookups.into_inner(), 2);
}

#[test]
fn views_and_maps_travel_between_ranks_unchanged() {
    let sent = (two_servers(), build(&two_servers(), "0 x"));
    let bytes = postcard::to_stdvec(&sent).unwrap();
    assert_eq!(postcard::from_bytes::<([HostView; 2], OstMap)>(&bytes).unwrap(), sent);
}

#[test]
fn a_late_rank_names_only_its_own_osts_and_the_map_is_the_same() {
    let [a, b] = two_servers();
    let views = [a.sent_by(Rank::ROOT), b.sent_by(Rank(999))];
    assert_eq!(views.each_ref().map(|view| view.osts.len()), [3, 2]);
    assert_eq!(build(&views, ""), build(&two_servers(), ""));
}
