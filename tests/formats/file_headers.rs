//! What the text and binary headers of SEG-Y output say of its traces.

use super::builder::*;
use crate::support::Sandbox;

/// Builds 3 shots of 6 channels, as recorded. Each `cdp` has one trace of every shot.
fn build_shot_records() -> Vec<u8> {
    let build =
        |index: i64| build_trace(400, &[(FLDR, 1 + index / 6), (CDP, 1 + index % 6), (OFFSET, 100 * index)]);
    build_file((0..18).map(build), &[(SORTING, 1), (ENSEMBLE_TRACES, 6), (MEASUREMENT_SYSTEM, 2)])
}

#[test]
fn the_sorting_code_and_ensemble_size_describe_the_output() {
    let sandbox = create_sandbox(build_shot_records());
    for (pipeline, expected_code, expected_size) in [
        ("suwind key=fldr min=2", 1, 6),
        ("suwind key=cdp max=4", 1, 4),
        ("suwind count=8", 1, 0),
        ("susort cdp offset", 2, 3),
        ("susort cdp | sushw key=cdp b=-1", 0, 0),
        ("susort cdp offset | sustack", 4, 1),
        ("susort cdp | sustack | suwind key=cdp min=2 | susort -cdp", 4, 1),
    ] {
        // The description must also pass through a data set, and be accumulated over ranks.
        sandbox.run(0, &format!("su-parrun in parts --force '{pipeline}'")).succeeds();
        sandbox.run(2, "su-join parts joined.sgy --force").succeeds();
        for output in [run_to_segy(&sandbox, pipeline), sandbox.bytes("joined.sgy")] {
            let actual =
                [SORTING, ENSEMBLE_TRACES, MEASUREMENT_SYSTEM].map(|field| get_field(&output, field));
            assert_eq!(actual, [expected_code, expected_size, 2], "{pipeline}");
        }
    }
}

#[test]
fn the_revision_and_fixed_length_flag_describe_the_output() {
    let sandbox = create_sandbox(build_shot_records());
    for (pipeline, expected) in [
        ("suresamp dt=0.032", [1, 1]),
        ("suresamp dt=0.04", [2, 1]),
        ("suwind nt=40000", [2, 1]),
        ("sushw key=dt a=1000 b=10", [1, 0]),
    ] {
        let output = run_to_segy(&sandbox, pipeline);
        assert_eq!([REVISION, FIXED_LENGTH].map(|field| get_field(&output, field)), expected, "{pipeline}");
    }
}

#[test]
fn a_generated_text_header_is_updated_but_not_by_a_copy() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "su-synth a.sgy --shots 1 --ns 502 && su-join a.sgy copy.sgy").succeeds();
    assert!(sandbox.bytes("copy.sgy") == sandbox.bytes("a.sgy"));
    let text = sandbox
        .run(0, "su-parrun a.sgy b.sgy 'suresamp rf=0.5' --ibm && su-info b.sgy --text")
        .succeeds()
        .text();
    for expected in
        ["251 samples a trace, 8000 microseconds", "IBM floats", "su-synth a.sgy", "suresamp rf=0.5"]
    {
        assert!(text.contains(expected), "{text}");
    }
}
