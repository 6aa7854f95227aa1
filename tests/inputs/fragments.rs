//! Data sets whose manifest or fragments were modified after they were written.

use super::overwrite_bytes;
use crate::cluster::on_cluster;
use crate::support::Sandbox;

const TRACE_BYTES: usize = 440;
const CDP_OFFSET: usize = 20;
const SELECTION: &str = "'suwind key=cdp min=100 max=100'";

/// Creates `line.su`, sorted by `cdp`, the data set `line` with its traces, and `expected.su` with CDP 100.
fn create_dataset(options: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let sort =
        format!("su-synth - --shots 60 --channels 24 --ns 50 | su-parsort - line cdp --parts 4 {options}");
    sandbox
        .run(0, &format!("{sort} && su-join line line.su && su-parrun line.su expected.su {SELECTION}"))
        .succeeds();
    sandbox
}

#[test]
fn edited_manifest_is_refused() {
    let sandbox = create_dataset("");
    assert_eq!(sandbox.json("line/manifest.json")["parsu"], 2);
    for edit in ["s/100.0/101.0/", "/checksum/d", r#"s/"parsu": 2/"parsu": 1/"#] {
        let command =
            format!("cp -a line edited && sed -i '{edit}' edited/manifest.json && su-join edited -");
        sandbox.run(0, &format!("rm -rf edited && {command}")).fails_with(&["edited/manifest.json"]);
    }
}

#[test]
fn modified_fragment_is_not_skipped_by_key_ranges() {
    let sandbox = create_dataset("");
    overwrite_bytes(&sandbox, "line/part-00000.su", 7 * TRACE_BYTES + CDP_OFFSET, 100i32.to_le_bytes());
    sandbox
        .run(0, "cp -r line copy && cp -a line archive && cp -a line touched && touch touched/*")
        .succeeds();
    for dataset in ["line", "copy", "archive", "touched"] {
        for command in [
            format!("su-parrun {dataset} out.su {SELECTION}"),
            format!("su-plot {dataset} out.png --gathers 100"),
            format!("su-plot {dataset} out.png --key fldr --gathers 50"),
        ] {
            sandbox.run(0, &command).fails_with(&["part-00000.su: trace 8", "changed"]);
        }
    }
}

#[test]
fn copies_give_same_selection_and_skip_fragments_if_times_are_preserved() {
    let sandbox = create_dataset("");
    for (copy_command, preserves_times) in [
        ("cp -r line/. copy", false),
        ("cp -a line/. copy", true),
        ("tar -C line -c . | tar -C copy -x", true),
    ] {
        let selection = format!("su-parrun copy - {SELECTION} --report report.json | cmp - expected.su");
        sandbox.run(0, &format!("rm -rf copy && mkdir copy && {copy_command} && {selection}")).succeeds();
        let bytes_read = sandbox.json("report.json")["bytes_read"].as_u64().unwrap();
        assert_eq!(bytes_read < 60 * 24 * 240, preserves_times, "{copy_command} read {bytes_read} bytes");
    }
}

#[test]
fn replicas_with_different_corrupt_traces_give_every_trace() {
    let sandbox = create_dataset("--copies 2");
    let commands =
        "su-join line - | cmp - line.su && su-parsort line - offset | cmp - <(su-parsort line.su - offset)";
    for (name, trace_index) in [("part", 3), ("copy1", 4), ("part", 5), ("copy1", 200)] {
        overwrite_bytes(
            &sandbox,
            &format!("line/{name}-00001.su"),
            trace_index * TRACE_BYTES + 300,
            *b"XXXX",
        );
    }
    sandbox.run(0, commands).succeeds();
    sandbox
        .run(0, &format!("truncate -s {} line/copy1-00001.su && {commands}", 10 * TRACE_BYTES + 7))
        .succeeds();
    overwrite_bytes(&sandbox, "line/copy1-00001.su", 3 * TRACE_BYTES + 300, *b"XXXX");
    let ran = sandbox.run(0, "su-join line out.su").fails_with(&[]);
    assert!(ran.stderr.lines().last().is_some_and(|line| line.contains("-00001.su")), "{}", ran.stderr);
}

#[test]
fn node_local_fragments_are_checked_and_merged_across_hosts() {
    let script = r#"
        place
        flip node2 "$(folder_of line)/part-00001.su"
        cluster on node2 dd of="$(folder_of line)/part-00001.su" bs=1 seek=8 conv=notrunc status=none <<<x
        refuses 'part-00001.su: trace 1' launch su-plot line out.png --key fldr --gathers 1

        place --copies 3 --force
        for index in 1 2 3; do
            cluster on node$index dd of="$(folder_of line)/part-00001.su" bs=1 seek=$((index * 1040 + 500)) \
                conv=notrunc status=none <<<damage
        done
        launch su-join line - | cmp - line.su
    "#;
    on_cluster(&Sandbox::new(), "", script);
}
