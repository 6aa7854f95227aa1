//! The sizes of a real survey, on inputs that take no room.

use std::fs::File;
use std::os::unix::fs::FileExt;

use libsu::synth::Survey;
use libsu::{Batch, Key};
use serde_json::json;

use crate::support::{Sandbox, skip};

#[test]
fn traces_past_two_to_the_32_are_found_and_named() {
    let (sandbox, mut traces, far) = (Sandbox::new(), Batch::default(), 1u64 << 32);
    Survey { ns: 1, ..Survey::default() }.fill(0..1000, &mut traces);
    traces.trace_mut(999).header.set(Key::DT, 0).unwrap();
    let file = File::create(sandbox.path("sparse.su")).unwrap();
    file.write_all_at(traces.bytes(), 0).unwrap();
    if file.write_all_at(traces.bytes(), far * 244).is_err() {
        return skip("this file system has no room for a sparse file of a terabyte");
    }

    let window = format!("suwind skip={} count=3", far + 482);
    sandbox.run(3, &format!("su-parrun sparse.su out '{window}'")).succeeds();
    assert_eq!(
        Vec::from_iter(sandbox.traces("out").iter().map(|trace| trace.header.get(Key::TRACF))),
        [3.0, 4.0, 5.0]
    );
    let failing = format!("su-parrun sparse.su bad 'suwind skip={} | sugain tpow=2'", far + 999);
    sandbox.run(0, &failing).fails_with(&["trace 4294968296: dt=0"]);
}

#[test]
fn a_sort_beyond_memory_reads_its_keys_apart_only_if_it_needs_no_runs() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "su-synth line.su --shots 200 --channels 24 --ns 2000").succeeds();
    sandbox.run(0, "su-parrun line.su mixed.su 'sushw key=cdp b=1 j=5'").succeeds();
    for ranks in [0, 2] {
        let headers_and_phases = |input: &str| {
            let sort =
                format!("su-parsort {input} out cdp --force --memory 16M --threads 1 --report report.json");
            sandbox.run(ranks, &sort).succeeds();
            let phases = sandbox.json("report.json")["phases"].clone();
            (phases[0]["bytes_read"].as_u64().unwrap() / 240, phases.as_array().unwrap().len())
        };
        let ((in_order, two), (scattered, three)) =
            (headers_and_phases("line.su"), headers_and_phases("mixed.su"));
        assert!(in_order >= 4800 && scattered < 600, "{in_order} and {scattered} headers");
        assert_eq!((two, three), (2, 3));
    }
}

#[test]
fn a_sort_beyond_memory_gives_the_same_from_a_cold_disk() {
    let sandbox = Sandbox::new();
    // Traces of 2,244 bytes start anywhere in a block, and so do the ends of the files.
    sandbox.run(0, "su-synth line.su --shots 24 --channels 701 --ns 501").succeeds();
    sandbox.run(0, "su-split line.su line --parts 3 && su-join line.su line.sgy").succeeds();
    let forget = "find line* -type f -exec dd if={} iflag=nocache count=0 status=none ';'";
    for input in ["line", "line.sgy", "line.su"] {
        let sort = format!("su-parsort {input} --force");
        sandbox.run(0, &format!("{sort} warm.su -fldr")).succeeds();
        for ranks in [2, 0] {
            sandbox.run(0, forget).succeeds();
            sandbox.run(ranks, &format!("{sort} cold.su -fldr --memory 16M --threads 1")).succeeds();
            assert!(sandbox.bytes("cold.su") == sandbox.bytes("warm.su"), "{input} on {ranks} ranks");
        }
    }
}

#[test]
fn the_manifest_of_three_billion_traces_on_a_thousand_hosts_loads() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "su-synth survey --shots 1 --channels 1 --ns 8250 --store disk").succeeds();
    let mut manifest = sandbox.json("survey/manifest.json");
    let mut fragment = manifest["fragments"][0].clone();
    fragment["traces"] = json!(3_000_000);
    let on_host = |host| {
        fragment["copies"] = json!([{"slot": 0, "host": format!("n{host}")}]);
        fragment.clone()
    };
    manifest["fragments"] = (0..1000).map(on_host).collect();
    let manifest: liblayout::manifest::Outline = serde_json::from_value(manifest).unwrap();
    sandbox.write("survey/manifest.json", manifest.to_json().unwrap());

    sandbox.run(0, "su-info survey --json >info.json").succeeds();
    let info = sandbox.json("info.json");
    assert_eq!([&info["traces"], &info["bytes"]], [3_000_000_000u64, 99_720_000_000_000]);
    assert_eq!(info["hosts"].as_object().unwrap().len(), 1000);
    sandbox
        .run(0, "su-parsort survey sorted cdp")
        .fails_with(&["n999: fragment 999 (traces 2997000001-3000000000)"]);
}
