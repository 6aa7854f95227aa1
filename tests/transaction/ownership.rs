//! What a removal or a replacement deletes, after a copy, a rename or a link.

use super::{REQUIRE_STRACE, run_local_script};

#[test]
fn an_input_inherits_the_fragments_that_it_shares_with_the_replaced_data_set() {
    let script = r#"
        su-split -q line.su line --store store
        cp -r line backup
        su-parrun backup line 'suwind key=cdp max=10' --force 2>job.log
        grep -q 'backup: now owns the fragments' job.log
        su-join -q backup - | cmp - line.su
        su-rm backup
        su-info line --verify
        su-rm line
        is "$(echo store/*)" ""
    "#;
    run_local_script(script);
}

#[test]
fn a_copy_at_the_path_of_a_renamed_original_owns_nothing() {
    let script = r#"
        su-split -q line.su line --store store
        mv line original
        for command in 'su-rm line' 'su-split line.su line --force'; do
            cp -al original line
            refuses 'is a copy of' su-repair line
            $command
            su-join -q original - | cmp - line.su
        done
    "#;
    run_local_script(script);
}

#[test]
fn a_symbolic_link_is_not_followed_by_su_rm() {
    let script = r#"
        su-split -q line.su line
        ln -s line link
        for name in link link/ link/.; do refuses 'is a symbolic link to line' su-rm $name; done
        su-info link --verify
    "#;
    run_local_script(script);
}

#[test]
fn a_replacement_is_refused_if_the_input_leads_into_its_fragments() {
    let script = r#"
        su-split -q line.su line
        su-split -q line.su local --store store
        cp -rs "$PWD/line" view
        ls store/*/part-*.su >list
        refuses 'holds the input' su-parrun view line 'sugain scale=2' --force
        refuses 'holds the input' su-parrun @list local 'sugain scale=2' --force
        su-rm view
        for name in line local; do su-join -q $name - | cmp - line.su; done
    "#;
    run_local_script(script);
}

#[test]
fn su_rm_keeps_foreign_files_and_unfinished_work() {
    let script = r#"
        su-split -q line.su out
        job=(su-parrun line.su out 'gate a' "${GATED[@]}" --force --resume)
        touch a.hold
        FREE_RUNS=5 "${job[@]}" &
        await has_lines 6 a.runs
        refuses 'another run is writing it' su-rm out
        kill -INT $!
        wait $! || is $? 130
        rm a.hold a.runs
        echo mine >out/notes
        su-rm out 2>rm.log
        grep -q 'holds files that are not part of the data set' rm.log
        is "$(ls out)" notes
        rm -r out
        "${job[@]}"
        is "$(wc -l <a.runs) $(echo out*)" "3 out"
    "#;
    run_local_script(script);
}

#[test]
fn discarding_a_copy_of_unfinished_work_spares_the_data_set_that_the_original_became() {
    let script = r#"
        mkdir project
        touch a.hold
        su-parrun line.su project/out 'gate a' "${GATED[@]}" --store store &
        await has_lines 1 a.runs
        cp -r project backup
        rm a.hold
        wait $!
        su-rm backup/out.partial
        su-join -q project/out - | cmp - line.su
    "#;
    run_local_script(script);
}

#[test]
fn su_rm_works_when_no_directory_can_be_created() {
    let script = r#"
        for index in 1 4 7; do
            su-split -q line.su line --store store
            strace -f -o /dev/null -e "inject=?mkdir,mkdirat:error=ENOSPC:when=$index+" su-rm line
            is "$(echo line* store/*)" line.su
        done
    "#;
    run_local_script(&[REQUIRE_STRACE, script].concat());
}

#[test]
fn no_output_can_replace_a_node_local_fragment_of_the_input() {
    let script = r#"
        su-split -q line.su line --store store
        fragment=$(echo store/*/part-00000.su)
        refuses 'lies inside the input' su-join line $fragment --force
        refuses 'lies inside the input' su-parrun line out "sunmo voutfile=$fragment"
        su-info line --verify
    "#;
    run_local_script(script);
}

#[test]
fn a_restored_copy_can_take_ownership_and_a_damaged_manifest_can_be_removed() {
    let script = r#"
        su-split -q line.su original --store store
        cp -a original line
        rm -r original
        refuses 'add --take-ownership' su-repair line
        su-repair line --take-ownership
        sed -i 's/su-split/su-splat/' line/manifest.json
        refuses checksum su-info line
        su-rm line
        is "$(echo line* store/*)" line.su
    "#;
    run_local_script(script);
}

#[test]
fn fragments_without_an_owner_record_stay_with_a_warning() {
    let script = r#"
        su-split -q line.su line --store store
        rm store/*/owner.json
        su-rm line 2>&1 | grep 'stays, because its owner.json is missing'
    "#;
    run_local_script(script);
}

#[test]
fn a_repair_spares_the_unfinished_work_of_a_renamed_directory() {
    let script = r#"
        mkdir project
        su-split -q line.su other --store store
        touch a.hold
        FREE_RUNS=5 su-parrun line.su project/out 'gate a' "${GATED[@]}" --store store &
        await has_lines 6 a.runs
        kill -INT $!
        wait $! || is $? 130
        rm a.hold a.runs
        mv project renamed
        su-repair other
        su-parrun line.su renamed/out 'gate a' "${GATED[@]}" --store store --resume
        is "$(wc -l <a.runs)" 3
    "#;
    run_local_script(script);
}
