//! Fragments that only their own host can read.

use super::on_cluster;
use crate::support::Sandbox;

#[test]
fn a_flow_on_private_disks_gives_the_serial_bytes() {
    let script = r#"
        su-parrun -q line.su serial.su 'susort cdp offset | sunmo vnmo=2000 | sustack'
        place
        launch su-parsort line gathers cdp offset
        su-launch --hosts $hosts --ranks-per-host 2 -- su-parrun gathers flat 'sunmo vnmo=2000' 2>nmo.log
        grep -q '100% read locally' nmo.log
        launch su-parrun flat stack sustack --report stack.json
        launch su-join stack stack.su
        cmp stack.su serial.su
        launch su-join stack - | cmp - serial.su
        is "$(ls stack)" manifest.json
        is "$(su-info gathers --nodelist)" node1,node2,node3
        su-info gathers --hosts | grep -E '^node3 +416.0 kB +2$'
        launch su-info gathers --verify | grep 'can still take: 0'
        is_tidy 15
    "#;
    let sandbox = Sandbox::new();
    if on_cluster(&sandbox, "", script).is_some() {
        let report = sandbox.json("stack.json");
        assert!(report["bytes_read_locally"].as_u64() < report["bytes_read"].as_u64(), "no gather straddles");
    }
}

#[test]
fn fragments_go_with_their_data_set_and_not_with_a_copy_of_it() {
    let script = r#"
        place
        cp -r line copy
        launch su-rm copy 2>rm.log
        grep -q 'is a copy of' rm.log
        launch su-join line - | cmp - line.su
        refuses 'Give --force' place
        old=$(folder_of line)
        place --force --parts 6
        is "$(stored -path "$old*")" ""
        is_tidy 6
        mv line moved
        launch su-rm moved
        is "$(stored)$(echo moved* copy*)" ""
    "#;
    on_cluster(&Sandbox::new(), "", script);
}

#[test]
fn a_missing_holder_is_named_with_its_fragments() {
    let script = r#"
        place
        hosts=node1,node2
        refuses 'on node3: fragment 2 (traces 801-1200)' launch su-join line out.su
        grep -qx 'Run: mpirun -n 3 --host node1,node2,node3 su-join line out.su' refusal.log
        refuses 'has fragments on node3' launch su-rm line
        is_tidy 2
        launch su-rm line --lost node3 2>rm.log
        grep -q 'stays on node3' rm.log
        is_tidy 0
    "#;
    on_cluster(&Sandbox::new(), "", script);
}

#[test]
fn a_dry_run_shows_who_would_work_and_what_would_travel() {
    let script = r#"
        place
        launch su-parrun line out 'sunmo vnmo=2000' --dry-run >local.log
        grep -q 'traces 401-800 (416.0 kB): rank 1 on node2' local.log
        grep -q ' 0 B of 1.2 MB would travel' local.log
        launch su-parrun line out 'sunmo vnmo=2000' --dry-run --scheduler round-robin | grep '1.2 MB of 1.2 MB'
        is "$(echo out*)" ""
        is_tidy 3
    "#;
    on_cluster(&Sandbox::new(), "", script);
}

#[test]
fn a_store_that_the_hosts_share_is_refused() {
    let script = r#"
        refuses 'is shared between hosts' launch su-split line.su line --store "$PWD/store"
        is "$(echo line* store/*)" line.su
    "#;
    on_cluster(&Sandbox::new(), "", script);
}

#[test]
fn no_store_makes_an_archive_with_one_copy_that_needs_no_host() {
    let script = r#"
        place --copies 2
        refuses '--no-store rules out' launch su-split line archive --no-store --checkpoint
        launch su-split line archive --no-store
        launch su-rm line
        is "$(stored)$(echo archive/copy*)" ""
        su-info archive --verify
        cat archive/part-*.su | cmp - line.su
    "#;
    on_cluster(&Sandbox::new(), "", script);
}
