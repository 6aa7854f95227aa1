//! Data sets of format version 1, as release 0.1.0 stored them in `tests/fixtures/format-1`.

use super::overwrite_bytes;
use crate::support::Sandbox;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/format-1");

/// Copies the fixtures, and points the node-local data set at this host and at the copy of its store.
fn copy_fixtures() -> Sandbox {
    let sandbox = Sandbox::new();
    let relocate =
        format!(r#"s|/tmp/fixture-store|$PWD/store|; s|fixture-host|{}|"#, liblayout::Host::here());
    sandbox
        .run(0, &format!(r#"cp -r '{FIXTURES}'/. . && sed -i "{relocate}" node-local/manifest.json"#))
        .succeeds();
    sandbox
}

#[test]
fn stored_datasets_verify_and_give_their_traces() {
    let sandbox = copy_fixtures();
    for (dataset, expected) in [
        ("plain", "line.su"),
        ("two-copies", "line.su"),
        ("node-local", "line.su"),
        ("from-segy", "from-segy.su"),
    ] {
        assert_eq!(sandbox.json(&format!("{dataset}/manifest.json"))["parsu"], 1);
        let commands = [
            format!("su-info {dataset} --verify"),
            format!("su-join {dataset} - | cmp - {expected}"),
            format!(
                "su-parrun {dataset} - 'suwind key=cdp min=9' | cmp - <(su-parrun {expected} - 'suwind key=cdp min=9')"
            ),
        ];
        sandbox.run(0, &commands.join(" && ")).succeeds();
    }
    sandbox.run(0, "su-info from-segy --json >info.json").succeeds();
    assert!(sandbox.json("info.json")["text_header"].to_string().contains("su-join -q line.su line.sgy"));
}

#[test]
fn repair_keeps_version_1_and_split_writes_version_2() {
    let sandbox = copy_fixtures();
    sandbox
        .run(0, "rm two-copies/part-00001.su && su-repair two-copies && su-info two-copies --verify")
        .succeeds();
    sandbox.run(0, "su-split two-copies upgraded").succeeds();
    let versions =
        ["two-copies", "upgraded"].map(|name| sandbox.json(&format!("{name}/manifest.json"))["parsu"].take());
    assert_eq!(versions, [1, 2]);
    assert_eq!(sandbox.bytes("upgraded"), sandbox.bytes("line.su"));
}

#[test]
fn corrupt_manifest_ranges_drop_no_traces_and_fail_verification() {
    let sandbox = copy_fixtures();
    sandbox.run(0, "sed -i 's/ 225.0/ 125.0/' plain/manifest.json").succeeds();
    let selection = "'suwind key=offset min=200'";
    sandbox
        .run(0, &format!("su-parrun plain - {selection} | cmp - <(su-parrun line.su - {selection})"))
        .succeeds();
    let ran = sandbox.run(0, "su-info plain --verify").fails_with(&[]);
    assert!((ran.text() + &ran.stderr).contains("key ranges of fragment 1 differ"));
}

#[test]
fn modified_fragment_is_not_skipped() {
    let sandbox = copy_fixtures();
    overwrite_bytes(&sandbox, "plain/part-00000.su", 20, 12i32.to_le_bytes());
    for command in
        ["su-parrun plain out.su 'suwind key=cdp min=12'", "su-plot plain out.png --key cdp --gathers 12"]
    {
        sandbox.run(0, command).fails_with(&["part-00000.su: trace 1"]);
    }
}
