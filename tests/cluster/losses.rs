//! Jobs under `su-launch` while things go wrong.

use super::{on_cluster, run_script};
use crate::support::Sandbox;

#[test]
fn survivors_redo_only_what_was_lost_on_the_host_with_the_copy() {
    // With so long a time between failures, only finished lanes have records.
    let script = r#"
        place --copies 2
        touch a.hold-node1
        launch su-parrun line out 'gate a' "${GATED[@]}" --timeout 3 --mtbf 100000h --report report.json &
        await has_records 2 1
        cluster kill node1
        wait $!
        hosts=node2,node3
        launch su-join out - | cmp - line.su
        is_tidy 10
    "#;
    let sandbox = Sandbox::new();
    if on_cluster(&sandbox, "", script).is_some() {
        assert_eq!(sandbox.json("report.json")["phases"][0]["bytes_written"], 400 * 1040);
        let copies =
            |dataset| sandbox.json(&format!("{dataset}/manifest.json"))["fragments"][0]["copies"].clone();
        assert_eq!(copies("out")[0], copies("line")[1]);
    }
}

/// Loses a host in the second phase of a job whose input has one copy. By then the checkpoint has `temporary`
/// copies of the input, and in the end the survivors hold `left` fragments.
fn checkpoint_outlives_a_host(life: &str, temporary: usize, left: usize) -> Option<Sandbox> {
    let script = format!(
        r#"
        place
        touch b.hold
        launch su-parrun line out.su 'gate a | susort cdp offset | gate b' "${{GATED[@]}}" --timeout 3 \
            --checkpoint --replica-life {life} &
        await has_lines 1 b.runs
        is "$(stored -name '0-part-*.su' | wc -l)" {temporary}
        cluster kill node2
        rm b.hold a.runs
        wait $!
        [[ ! -e a.runs ]]
        su-parsort -q line.su - cdp offset | cmp - out.su
        hosts=node1,node3
        is_tidy {left}
    "#
    );
    let sandbox = Sandbox::new();
    on_cluster(&sandbox, "", &script).map(|_| sandbox)
}

#[test]
fn copies_for_the_task_go_once_its_output_is_safe() {
    checkpoint_outlives_a_host("task", 0, 2);
}

#[test]
fn copies_for_the_job_go_at_its_end() {
    checkpoint_outlives_a_host("job", 3, 2);
}

#[test]
fn copies_that_are_kept_join_the_input() {
    if let Some(sandbox) = checkpoint_outlives_a_host("keep", 0, 4) {
        assert_eq!(sandbox.json("line/manifest.json")["copies"], 2);
    }
}

#[test]
fn with_more_losses_than_copies_the_lost_traces_are_listed_and_nothing_is_written() {
    let script = r#"
        place --copies 2
        touch a.hold-node2
        refuses 'on node2 and node3: fragment 1 (traces 401-800)' \
            launch su-parrun line out 'gate a' "${GATED[@]}" --timeout 3 &
        await has_records 1 1
        cluster kill node2
        cluster kill node3
        wait $!
        grep -q 'The work so far is kept' refusal.log
        is "$(echo out*)" out.partial
        hosts=node1
        refuses 'add --lost node2,node3' launch su-rm out.partial
        launch su-rm out.partial --lost node2,node3
        is_tidy 2
    "#;
    on_cluster(&Sandbox::new(), "", script);
}

#[test]
fn a_host_with_a_full_disk_is_still_read_from() {
    let script = r#"
        place
        cluster fill node2
        launch su-parsort line out cdp offset
        is "$(su-info out --nodelist)" node1,node3
        launch su-join out - | cmp - <(su-parsort -q line.su - cdp offset)
        is_tidy 6
    "#;
    on_cluster(&Sandbox::new(), "", script);
}

#[test]
fn damaged_input_is_read_from_its_copy_and_damaged_work_is_made_again() {
    let script = r#"
        place --copies 2
        flip node3 "$(folder_of line)/part-00002.su"
        touch a.hold-node2
        launch su-parrun line out 'gate a' "${GATED[@]}" --mtbf 100000h 2>job.log &
        await has_records 2 1
        flip node1 "$(stored -path '*/output/new/part-00000.su')"
        rm a.hold-node2
        wait $!
        grep -q 'Another copy is used' job.log
        launch su-info out --verify
        launch su-join out - | cmp - line.su
    "#;
    on_cluster(&Sandbox::new(), "", script);
}

#[test]
fn a_busy_rank_is_not_given_up_and_bad_input_is_not_tried_again() {
    let script = r#"
        launch su-parrun line.su out.su 'gate a 5' --scope gate=stream --program-order little --threads 1 --timeout 2 2>job.log
        is "$(wc -l <a.runs) $(grep -c su-launch job.log || true)" "1 0"
        head -c 5000 line.su >short.su
        refuses 'is cut short' launch su-split short.su out
        is "$(grep -c 'cut short\|su-launch' refusal.log)" 1
    "#;
    on_cluster(&Sandbox::new(), "", script);
}

#[test]
fn seeded_fault_runs_end_with_the_right_bytes_or_a_fair_refusal() {
    if let Some(ran) = run_script(
        &Sandbox::new(),
        "",
        r#"env -u OMPI_MCA_orte_tmpdir_base "$REPOSITORY/scripts/fault-runs" 4,6,7,15"#,
    ) {
        assert!(ran.text().contains("4 right bytes\n"), "{}", ran.text());
    }
}
