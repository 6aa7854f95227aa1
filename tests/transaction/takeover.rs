//! Competing and superseded runs, and what `su-launch` takes for success.

use super::{REQUIRE_STRACE, run_local_script};
use crate::cluster::on_cluster;
use crate::support::Sandbox;

#[test]
fn a_superseded_run_with_open_files_cannot_change_the_committed_output() {
    // The first launch has journalled tasks and waits in its fourth, whose result will differ.
    let script = r#"
        printf '#!/bin/sh\ngate a >task.$$\nscale=1\n[ ! -e late ] || scale=2\nexec su-parrun -q task.$$ - "sugain scale=$scale"\n' >bin/late
        chmod +x bin/late
        for output in out out.su; do
            job=(su-parrun line.su $output late --scope late=trace --program-order little --threads 1 --mtbf 1ms -q)
            rm -f a.runs late
            touch a.hold
            FREE_RUNS=3 "${job[@]}" --supervised=job@1 2>first.log &
            await has_lines 4 a.runs
            FREE_RUNS=100 "${job[@]}" --supervised=job@2
            (($(wc -l <a.runs) < 4 + 8))
            touch late
            rm a.hold
            if wait $!; then false; fi
            su-join -q $output - | cmp - line.su
        done
    "#;
    run_local_script(script);
}

#[test]
fn the_files_of_a_run_that_has_ended_are_resumed_in_place() {
    let script = r#"
        for case in 'INT out /part-00000.su' 'KILL out /part-00000.su' 'INT out.su'; do
            read -r signal output suffix <<<"$case"
            job=(su-parrun line.su $output 'gate a' "${GATED[@]}" --mtbf 1ms --resume --force -q)
            rm -f a.runs
            touch a.hold
            FREE_RUNS=3 "${job[@]}" &
            await has_lines 4 a.runs
            kill -$signal $!
            if wait $!; then false; fi
            inode=$(stat -c %i $output.partial/attempt-*/output/new$suffix)
            rm a.hold
            "${job[@]}"
            is "$(stat -c %i $output$suffix)" "$inode"
            cmp $output$suffix line.su
        done
    "#;
    run_local_script(script);
}

#[test]
fn su_launch_fails_when_another_process_creates_the_output() {
    let script = r#"
        printf '#!/bin/sh\necho unrelated >out.su\nexec cat\n' >bin/intrude
        chmod +x bin/intrude
        refuses 'out.su: appeared while' su-launch -- su-parrun line.su out.su intrude --program-order little
        is "$(<out.su)" unrelated
    "#;
    run_local_script(script);
}

#[test]
fn two_launches_in_one_allocation_are_two_jobs() {
    let script = r#"
        export SLURM_JOB_ID=7
        hosts=$(hostname)
        touch a.hold
        launch su-parrun line.su out.su 'gate a' "${GATED[@]}" &
        await has_lines 1 a.runs
        refuses 'another run is writing it' launch su-parrun line.su out.su 'sugain scale=2' --force
        rm a.hold
        wait $!
        cmp out.su line.su
        is "$(echo out*)" out.su
    "#;
    run_local_script(script);
}

#[test]
fn a_commit_record_that_was_left_counts_only_while_its_output_exists() {
    let script = r#"
        su-split -q line.su out --supervised=first@1 2>/dev/null
        su-split line.su out --supervised=first@2 2>&1 | grep -q 'out: done'
        rm -r out
        su-launch -- su-split line.su out
        is "$(echo out*)" out
        su-info out --verify
    "#;
    run_local_script(script);
}

#[test]
fn a_commit_whose_only_replica_is_on_a_lost_host_is_withdrawn_and_resumed() {
    let script = r#"
        place
        launch su-synth out --shots 1 --ns 9 --store $STORE
        old_directory=$(folder_of out)
        job=(su-parrun line out 'gate a' "${GATED[@]}" --force -q)
        # The directory of OUT is synchronized right after the rename that publishes it.
        if mpirun -n 3 strace -f -o /dev/null -P "$PWD" -e inject=fsync:signal=KILL "${job[@]}" --supervised=job@1 2>first.log
        then false; fi
        [[ $(folder_of out) != "$old_directory" ]]
        refuses 'more was lost' mpirun -n 2 --host node1,node2 "${job[@]}" --lost node3 --supervised=job@2
        is "$(folder_of out)" "$old_directory"
        launch su-info out --verify
        rm a.runs
        launch "${job[@]}"
        [[ ! -e a.runs ]]
        launch su-join out - | cmp - line.su
        is_tidy 6
    "#;
    on_cluster(&Sandbox::new(), "", &[REQUIRE_STRACE, script].concat());
}
