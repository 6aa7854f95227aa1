//! Input whose headers need interpretation: zero-filled regions, revision 0, and the output of SU's `segyread`.

use libsu::ByteOrder;

use super::FILE_HEADERS;
use super::builder::*;

const RECORD_BYTES: usize = 640;

fn build_uniform_file(trace_count: usize) -> Vec<u8> {
    build_file(vec![build_trace(100, &[]); trace_count], &[])
}

/// Checks that `file` is refused at `trace_number`, and that `--salvage` keeps `intact_count` traces.
#[track_caller]
fn assert_salvaged(file: &[u8], trace_number: usize, intact_count: usize) {
    let sandbox = create_sandbox(file);
    sandbox.write("in.su", &file[FILE_HEADERS..]);
    let position =
        format!("trace {trace_number} (byte {})", FILE_HEADERS + (trace_number - 1) * RECORD_BYTES);
    for input in ["su-join in", "cat in | su-join -"] {
        sandbox.run(0, &format!("{input} refused.su")).fails_with(&[&position]);
    }
    // `cat` gets SIGPIPE when reading stops at the fault.
    for input in
        ["su-join in", "(cat in || true) | su-join -", "su-join in.su", "(cat in.su || true) | su-join -"]
    {
        sandbox.run(0, &format!("{input} out.su --salvage --force")).succeeds();
        assert_eq!(sandbox.traces("out.su").len(), intact_count, "{input}");
    }
}

#[test]
fn a_short_pipe_of_varying_length_is_refused_or_salvaged() {
    let traces = (0..24).map(|index| build_trace(if index < 12 { 100 } else { 120 }, &[]));
    let sandbox = create_sandbox(build_file(traces, &[(FIXED_LENGTH, 0)]));
    sandbox
        .run(0, "cat in | su-join - out.sgy")
        .fails_with(&["trace 13 (byte 11280): ns=120", "from a file"]);
    sandbox.run(0, "cat in | su-join - out.su --salvage").succeeds();
    assert_eq!((sandbox.traces("out.su").len(), sandbox.traces("out.su").ns()), (12, 100));
}

#[test]
fn revision_0_has_no_time_scalar() {
    let trace = build_trace(100, &[(DELRT, 100), (TIME_SCALAR, 100)]);
    let sandbox = create_sandbox(build_file([trace], &[(REVISION, 0)]));
    sandbox.run(0, "su-join in out.su").succeeds().says(&["revision 0 has no time scalar"]);
    sandbox.run(0, "su-join in out.sgy && su-join out.sgy copy.su").succeeds();
    for name in ["out.su", "copy.su"] {
        assert_eq!(read_csv(&sandbox, name, "delrt"), ["100"]);
    }
}

#[test]
fn zero_filled_regions_are_refused_or_salvaged() {
    let start = FILE_HEADERS + 50 * RECORD_BYTES + 320;
    for end in [start + 600, start + 4096, FILE_HEADERS + 3000 * RECORD_BYTES] {
        let mut file = build_uniform_file(3000);
        file[start..end].fill(0);
        assert_salvaged(&file, 52, 50);
    }
}

#[test]
fn salvage_keeps_the_last_trace_before_appended_zeros() {
    for (trace_count, zero_count) in [(24, 1280), (24, 496), (3000, 1280), (3000, 496)] {
        assert_salvaged(
            &[build_uniform_file(trace_count), vec![0; zero_count]].concat(),
            trace_count + 1,
            trace_count,
        );
    }
    let mut muted = build_uniform_file(24);
    muted[FILE_HEADERS + 24 * RECORD_BYTES - 40..].fill(0);
    muted.resize(muted.len().next_multiple_of(512), 0);
    let sandbox = create_sandbox(muted);
    sandbox.run(0, "su-join in out.su --salvage").succeeds();
    assert_eq!(sandbox.traces("out.su").len(), 24);
}

#[test]
fn zero_headers_are_accepted_from_the_first_trace_on_or_with_in_ns() {
    for (first_zero_index, options) in [(0, ""), (5, "--in-ns 100")] {
        let mut file = build_uniform_file(24);
        file[FILE_HEADERS..]
            .chunks_mut(RECORD_BYTES)
            .skip(first_zero_index)
            .for_each(|trace| trace[..240].fill(0));
        let sandbox = create_sandbox(file);
        sandbox.run(0, &format!("su-join in out.su {options}")).succeeds();
        assert_eq!(sandbox.traces("out.su").len(), 24);
    }
}

#[test]
fn files_in_time_and_in_depth_are_refused_with_both_names() {
    let sandbox = create_sandbox("time\ndepth\n");
    for (name, trid) in [("time", 1), ("depth", 25), ("dead", 2)] {
        sandbox.write(name, build_file([build_trace(100, &[(TRID, trid)])], &[]));
    }
    sandbox.run(0, "su-join @in out.sgy").fails_with(&["sample domain", "time has time", "depth has depth"]);
    sandbox.write("in", "dead\ndepth\n");
    sandbox.run(0, "su-join @in out.sgy").succeeds();
}

/// Converts a big-endian `trace` as a little-endian `segyread` does: all but header bytes 181-240.
fn convert_like_segyread(trace: &[u8]) -> Vec<u8> {
    let mut converted = trace.to_vec();
    let foreign_order = if ByteOrder::NATIVE == ByteOrder::Big { ByteOrder::Little } else { ByteOrder::Big };
    foreign_order.convert(&mut converted, 100);
    converted[180..240].copy_from_slice(&trace[180..240]);
    converted
}

#[test]
fn big_endian_keys_from_segyread_are_converted() {
    let trace = build_trace(100, &[(CDPX, 500_000), (ILINE, 10), ((201, 2), -10), ((225, 4), 77)]);
    let sandbox = create_sandbox(convert_like_segyread(&trace).repeat(24));
    for input in ["su-join in", "cat in | su-join -"] {
        sandbox.run(0, &format!("{input} out.sgy --force")).succeeds().says(&["segyread"]);
        assert_eq!(split_traces(&sandbox.bytes("out.sgy")), [&trace[..]; 24]);
    }
    sandbox.run(0, "su-join in converted.su && su-join in unchanged.su --in-key-order little").succeeds();
    sandbox.run(3, "su-split in parts && su-join parts joined.su").succeeds();
    sandbox.run(0, "su-parrun - - 'sugain scale=1 | cat' <in >piped.su").succeeds();
    for name in ["converted.su", "unchanged.su", "joined.su", "piped.su"] {
        assert!(sandbox.bytes(name) == sandbox.bytes("in"), "{name}");
    }
    sandbox.run(0, "su-join in big.su --in-key-order little --out-order big").succeeds();
    for name in ["in", "converted.su", "big.su"] {
        assert_eq!(read_csv(&sandbox, name, "cdpx,iline"), ["500000,10"; 24]);
    }
    sandbox.run(0, "su-join out.sgy refused.su --in-key-order big").fails_with(&["only for SU files"]);
}

#[test]
fn an_ambiguous_key_order_is_reported_and_can_be_stated() {
    let sandbox = create_sandbox(convert_like_segyread(&build_trace(100, &[(CDPX, 500_000)])).repeat(2));
    sandbox.run(0, "su-join in out.sgy").succeeds().says(&["Give --in-key-order"]);
    assert_eq!(read_csv(&sandbox, "in --in-key-order big", "cdpx"), ["500000"; 2]);
}
