//! Hosts whose environments or files differ from those of rank 0.

use super::write_script;
use crate::cluster::on_cluster;
use crate::support::Sandbox;

#[test]
fn programs_get_environment_and_umask_of_rank_0() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "su-synth in.su --shots 8 --channels 8 --ns 50").succeeds();
    write_script(
        &sandbox,
        "program",
        r#"echo "$GAIN,$EXTRA,$(umask),$CUDA_VISIBLE_DEVICES" >>log; sleep 0.05; exec cat"#,
    );
    write_script(
        &sandbox,
        "rank",
        r#"export CUDA_VISIBLE_DEVICES=${OMPI_COMM_WORLD_RANK-$PMI_RANK}
        if [ $CUDA_VISIBLE_DEVICES = 0 ]; then umask 027; export GAIN=2; else umask 077; export GAIN=1 EXTRA=1; fi
        exec su-parrun in.su out ./program --scope program=trace --program-order little --threads 1"#,
    );
    sandbox.run(2, "./rank").succeeds();
    assert_eq!(sandbox.run(0, "sort -u log").text(), "2,,0027,0\n2,,0027,1\n");
}

#[test]
fn host_with_other_version_of_file_is_named() {
    let script = r#"
        for host in node1 node2 node3; do
            cluster on $host sh -c "cp -p line.su $CLUSTER_DISK; echo scale=2 >$CLUSTER_DISK/g.par"
        done
        launch su-parrun -q $CLUSTER_DISK/line.su same.su "sugain par=$CLUSTER_DISK/g.par"
        cluster on node2 sh -c "echo scale=3 >$CLUSTER_DISK/g.par"
        refuses 'g.par: differs between node1 and node2' launch su-parrun line.su out.su "sugain par=$CLUSTER_DISK/g.par"
        flip node2 $CLUSTER_DISK/line.su
        refuses 'node2 does not see the file of rank 0' launch su-join $CLUSTER_DISK/line.su out.su
    "#;
    on_cluster(&Sandbox::new(), "", script);
}
