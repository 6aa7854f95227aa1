//! A selection by header costs what it keeps.

use libsu::header::HEADER_BYTES;
use libsu::{Batch, Key, trace_bytes};

use super::common::*;
use crate::support::Sandbox;

const LONG: usize = 1500;

/// Runs a pipeline, and returns the bytes of its result and the bytes that it read.
fn cost(sandbox: &Sandbox, ranks: usize, input: &str, pipeline: &str) -> (usize, usize) {
    sandbox
        .run(ranks, &format!("su-parrun {input} out '{pipeline}' --force --report report.json"))
        .succeeds();
    let result = sandbox.bytes("out");
    assert_same(&result, serial(&sandbox.traces(input), pipeline).bytes(), pipeline);
    (result.len(), sandbox.json("report.json")["bytes_read"].as_u64().unwrap() as usize)
}

#[test]
fn a_few_cdps_of_a_sorted_data_set_cost_what_they_hold_and_need_no_other_fragment() {
    let (sandbox, pipeline) = (Sandbox::new(), "suwind key=cdp min=150 max=169");
    sandbox.write("line.su", survey(150, 24, LONG).bytes());
    sandbox.run(0, "su-parsort line.su gathers cdp offset --parts 5").succeeds();
    for ranks in WORLDS {
        let (kept, read) = cost(&sandbox, ranks, "gathers", pipeline);
        assert_eq!(kept, 20 * 12 * trace_bytes(LONG));
        // Ranges are kept for blocks of traces, and the batch in which a long selection ends is read whole.
        let edges = Batch::capacity(LONG) * trace_bytes(LONG) + kept / 10;
        assert!((kept..kept + edges).contains(&read), "read {read} bytes for {kept}");
    }
    let (kept, _) = cost(&sandbox, 0, "gathers", pipeline);
    for rest in ["sunmo | sustack", "susort offset"] {
        let (_, read) = cost(&sandbox, 0, "gathers", &format!("{pipeline} | {rest}"));
        assert!(read < 3 * kept, "{rest} read {read} bytes for {kept}");
    }

    let name = &fragments(&sandbox, "gathers")[0];
    let command = format!("touch -r {name} mtime && head -c $(stat -c %s {name}) /dev/zero >zeros");
    sandbox.run(0, &format!("{command} && cat zeros >{name} && touch -r mtime {name}")).succeeds();
    assert_eq!(sandbox.run(0, &format!("su-parrun gathers - '{pipeline}'")).succeeds().stdout.len(), kept);
}

#[test]
fn no_samples_of_rejected_traces_are_read() {
    let (sandbox, traces) = (Sandbox::new(), survey(30, 24, LONG));
    sandbox.write("line.su", traces.bytes());
    sandbox.run(0, "su-split line.su line --parts 5").succeeds();
    for (ranks, input) in [(0, "line.su"), (0, "line"), (3, "line")] {
        for pipeline in ["suwind key=tracf min=7 max=7", "suwind skip=600 count=30"] {
            let (kept, read) = cost(&sandbox, ranks, input, pipeline);
            assert_eq!(kept, 30 * trace_bytes(LONG));
            assert!(
                read <= kept + traces.len() * HEADER_BYTES,
                "{input}, {pipeline}: read {read} for {kept}"
            );
        }
    }
}

#[test]
fn a_stride_with_rejections_keeps_the_same_traces_of_files_and_data_sets() {
    let sandbox = with_line();
    sandbox.run(0, "su-parsort line gathers cdp --parts 9").succeeds();
    for (ranks, input) in [(0, "line.su"), (3, "line.su"), (0, "line"), (0, "gathers"), (3, "gathers")] {
        let mut wanted = sandbox.traces(input);
        wanted.retain(|trace| {
            let cdp = trace.header.get(Key::CDP) as i32;
            cdp % 3 == 1 && cdp != 4 && cdp != 10
        });
        let command = format!("su-parrun {input} - 'suwind key=cdp j=3 s=1 reject=4,10'");
        assert_same(&sandbox.run(ranks, &command).succeeds().stdout, wanted.bytes(), &command);
    }
}

#[test]
fn a_selection_sees_the_headers_that_earlier_stages_wrote() {
    let sandbox = with_line();
    let (kept, _) = cost(&sandbox, 0, "line", "suchw key1=cdp key2=cdp a=1000 | suwind key=cdp min=1050");
    assert!(kept > 0);
}
