//! The modes of outputs and node-local fragments, and jobs of several users.

use super::{REQUIRE_STRACE, run_local_script};

/// `as_user UID COMMAND...` runs a copy of the commands as a member of group 61000.
const AS_USER: &str = r#"
    ((EUID == 0)) && setpriv --reuid 61001 true || { echo "other users need root" >&2; exit 77; }
    cp "$(command -v su-parrun)" "$(command -v su-rm)" bin
    PATH=$PWD/bin:$PATH
    as_user() { setpriv --reuid "$1" --regid "$1" --groups 61000 "${@:2}"; }
    chgrp 61000 . && chmod 2775 .
"#;

#[test]
fn a_replacement_keeps_the_modes_of_the_old_outputs_also_while_it_is_written() {
    let script = r#"
        umask 022
        su-split -q line.su out
        su-plot line.su out.png
        touch out.su side.bin report.json
        chmod 600 out.su out.png side.bin report.json
        chmod 640 out/*
        chmod 750 out
        for output in out.su out; do
            rm -f a.runs
            touch a.hold
            su-parrun line.su $output 'sunmo voutfile=side.bin | gate a' "${GATED[@]}" --force --report report.json &
            await has_lines 1 a.runs
            is "$(find $output.partial -maxdepth 1 -name 'attempt-*' -perm /007)" ""
            rm a.hold
            wait $!
        done
        su-plot line.su out.png --force
        is "$(stat -c %a out.su out.png side.bin report.json out | xargs)" '600 600 600 600 750'
        su-repair out --copies 2
        is "$(stat -c %a out/* | sort -u)" 640
    "#;
    run_local_script(script);
}

#[test]
fn node_local_fragments_are_no_more_accessible_than_their_data_set() {
    let script = r#"
        umask 022
        chmod 755 .
        for mode in 700 750; do
            mkdir -m $mode project$mode
            su-split -q line.su project$mode/line --store store$mode
            [[ $(stat -c %a store$mode/parsu-*) == @($mode|700) ]]
        done
        su-split -q line.su line --store store
        chmod -R go= line
        su-repair -q line
        is "$(stat -c %a store/parsu-* store/*/* | sort -u | xargs)" '600 700'
        su-split -q line.su line --store store --force
        is "$(stat -c %a line store/parsu-* | xargs)" '700 700'
        is "$(stat -c %a store/*/* | sort -u)" 600
    "#;
    run_local_script(script);
}

#[test]
fn a_member_of_the_group_resumes_the_job_of_another_in_a_shared_store() {
    let script = r#"
        for mask in 002 022 027; do
            umask $mask
            job=(su-parrun line.su out$mask 'gate a' "${GATED[@]}" --store store --resume --mtbf 1ms)
            rm -f a.runs
            install -m 666 /dev/null a.runs
            touch a.hold
            FREE_RUNS=5 setpriv --reuid 61001 --regid 61001 --groups 61000 "${job[@]}" &
            await has_lines 6 a.runs
            kill -INT $!
            wait $! || is $? 130
            rm a.hold
            as_user 61002 "${job[@]}" 2>second.log
            is "$(wc -l <a.runs) $(grep -c warning second.log || true)" "9 0"
            is "$(echo out$mask* store/*.attempt-*) $(stat -c %a out$mask)" "out$mask 2$(printf %o $((0777 & ~0$mask)))"
            as_user 61001 su-parrun -q out$mask - 'sugain scale=1' | cmp - line.su
        done
    "#;
    run_local_script(&[AS_USER, script].concat());
}

#[test]
fn a_store_that_a_user_cannot_write_names_the_options_and_a_failed_cleanup_blocks_nothing() {
    let script = r#"
        umask 022
        as_user 61001 su-parrun -q line.su line 'sugain scale=1' --store store
        chmod 755 store
        chmod g+w line
        refuses '--store DIR or --no-store' as_user 61002 su-parrun line out 'sugain scale=1'
        as_user 61002 su-parrun line.su line 'sugain scale=1' --force 2>job.log
        grep -q 'could not be removed' job.log
        as_user 61002 su-parrun line.su line 'sugain scale=1' --force
        is "$(echo line* out*)" "line line.su"
    "#;
    run_local_script(&[AS_USER, script].concat());
}

#[test]
fn a_user_who_may_not_complete_an_interrupted_commit_reads_the_old_output() {
    let script = r#"
        umask 022
        su-split -q line.su out
        strace -f -o /dev/null -P "$PWD/out" -e inject=renameat2:signal=KILL su-synth out --shots 1 --ns 9 --force || is $? 137
        is "$(cut -d- -f1 < <(ls out.partial/lease))" Committed
        chmod -R g-w out.partial
        as_user 61002 su-parrun -q out - 'sugain scale=1' | cmp - line.su
        su-info out | grep 'of 9 samples'
    "#;
    run_local_script(&[REQUIRE_STRACE, AS_USER, script].concat());
}

#[test]
fn all_ranks_create_files_with_the_umask_of_rank_0() {
    let script = r#"
        mpirun -n 2 sh -c 'if [ "${OMPI_COMM_WORLD_RANK-$PMI_RANK}" = 0 ]; then umask 022; else umask 077; fi
            exec su-split line.su line'
        is "$(stat -c %a line/* | sort -u)" 644
    "#;
    run_local_script(script);
}

#[test]
fn a_member_of_the_group_resumes_a_prepared_commit_in_a_sticky_store() {
    let script = r#"
        umask 002
        mkdir -m 1777 store
        job=(su-parrun line.su out 'sugain scale=1' --store store --resume)
        refuses 'No space left' as_user 61001 "${job[@]}" --report /dev/full
        [[ $(echo store/*/owner.json) ]]
        as_user 61002 "${job[@]}" --report report.json
        is "$(grep -c sugain report.json || true) $(find store -name '*.idx' | wc -l)" "0 $(grep -c salt out/manifest.json)"
        su-join -q out - | cmp - line.su
    "#;
    run_local_script(&[AS_USER, script].concat());
}
