//! `su-repair` and `su-info --verify`, as hosts come and go.

use super::on_cluster;
use crate::support::Sandbox;

#[test]
fn copies_are_restored_when_a_host_leaves_and_spread_when_one_joins() {
    let script = r#"
        hosts=node1,node2,node3
        place --copies 2 --parts 6
        cluster kill node2
        hosts=node1,node3
        refuses 'can still take: 0' launch su-info line --verify
        launch su-repair line 2>repair.log
        grep -q 'add --lost node2' repair.log
        is "$(su-info line --nodelist)" node1,node2,node3
        is_tidy 12
        launch su-repair line --lost node2
        is "$(su-info line --nodelist)" node1,node3
        is_tidy 12

        flip node1 "$(folder_of line)/part-00000.su"
        refuses 'part-00000.su: trace 1 (byte 0) does not match its checksum' launch su-info line --verify
        cluster revive node2 --keep-disk
        hosts=$CLUSTER_HOSTS
        launch su-repair line
        launch su-info line --verify | grep 'can still take: 1'
        is_tidy 12
        for hosts in ${CLUSTER_HOSTS//,/ }; do is_tidy 3; done
        hosts=node2,node3,node4
        launch su-join line - | cmp - line.su
    "#;
    on_cluster(&Sandbox::new(), "--hosts 4", script);
}

#[test]
fn a_host_that_returns_is_cleared_of_the_job_that_went_on_without_it() {
    let script = r#"
        place --copies 2
        touch a.hold-node1
        launch su-parrun line out.su 'gate a | susort tracl' "${GATED[@]}" --timeout 3 &
        await grep -q node1 a.runs
        cluster cut node1
        wait $!
        su-parsort -q line.su - tracl | cmp - out.su
        rm a.hold-node1
        cluster mend node1
        [[ $(stored -name '*.attempt-*') ]]
        launch su-repair line --timeout 3
        is_tidy 6
    "#;
    on_cluster(&Sandbox::new(), "", script);
}

#[test]
fn replicas_with_different_corrupt_traces_are_merged() {
    let script = r#"
        hosts=node1,node2
        place --copies 2 --parts 1
        flip node1 "$(folder_of line)/part-00000.su"
        cluster on node2 dd of="$(folder_of line)/part-00000.su" bs=1 seek=2000 conv=notrunc status=none <<<damage
        launch su-repair line
        launch su-info line --verify | grep 'can still take: 1'
        launch su-join line - | cmp - line.su
    "#;
    on_cluster(&Sandbox::new(), "--hosts 2", script);
}

#[test]
fn a_host_that_su_launch_finds_unreachable_is_not_forgotten() {
    let script = r#"
        place --copies 2
        cluster cut node3
        launch su-repair line --timeout 2
        is "$(su-info line --nodelist)" node1,node2,node3
        cluster mend node3
        refuses '--lost names node3, which has a rank' launch su-repair line --lost node3
        launch su-repair line
        launch su-info line --verify
        is_tidy 6
    "#;
    on_cluster(&Sandbox::new(), "", script);
}
