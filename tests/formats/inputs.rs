//! Input files that are unusual, damaged, or differ from each other.

use super::FILE_HEADERS;
use super::builder::*;
use crate::support::Sandbox;

fn create_directory_sandbox(files: [Vec<u8>; 2]) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("in")).unwrap();
    ["in/a", "in/b"].into_iter().zip(files).for_each(|(name, content)| sandbox.write(name, content));
    sandbox
}

#[track_caller]
fn assert_padded(sandbox: &Sandbox, name: &str, lengths: &[usize]) {
    let traces = sandbox.traces(name);
    assert_eq!((traces.len(), Some(&traces.ns())), (lengths.len(), lengths.iter().max()));
    for (trace, &length) in traces.iter().zip(lengths) {
        let expected =
            Vec::from_iter((0..traces.ns()).map(|index| if index < length { index as f32 } else { 0.0 }));
        assert_eq!((trace.samples, trace.header.ns()), (&expected[..], traces.ns()));
    }
}

#[test]
fn integer_samples_are_scaled_by_their_weight_once() {
    let build = |weight| [&build_trace(2, &[(TRWF, weight)])[..240], &[0, 16, 255, 192]].concat();
    let sandbox = create_sandbox(build_file([0, 2, 4].map(build), &[(FORMAT, 3)]));
    let output = run_to_segy(&sandbox, "suwind");
    let traces = split_traces(&output);
    assert_eq!(
        Vec::from_iter(traces.iter().map(|trace| get_samples(trace))),
        [[16.0, -64.0], [4.0, -16.0], [1.0, -4.0]]
    );
    assert_eq!(get_field(traces[2], TRWF), 0);
}

#[test]
fn traces_of_varying_length_are_padded() {
    // The size of the second file is a multiple of its first trace's.
    for lengths in [&[100, 100, 100, 150, 150][..], &[100, 90, 110, 100], &[150, 20, 1000, 3]] {
        let build = |(index, &ns): (usize, &usize)| build_trace(ns, &[(TRACL, index as i64)]);
        let sandbox = create_sandbox(build_file(lengths.iter().enumerate().map(build), &[(FIXED_LENGTH, 0)]));
        sandbox.run(3, "su-join in out.su").succeeds().says(&["padded with zeros"]);
        assert_padded(&sandbox, "out.su", lengths);
        sandbox.run(0, "su-parsort in reversed.su -tracl").succeeds();
        assert_padded(&sandbox, "reversed.su", &Vec::from_iter(lengths.iter().rev().copied()));
    }
}

#[test]
fn a_truncated_file_of_varying_length_is_refused_or_salvaged() {
    let file = build_file([100, 100, 150, 150].map(|ns| build_trace(ns, &[])), &[(FIXED_LENGTH, 0)]);
    let sandbox = create_sandbox(&file[..file.len() - 8]);
    sandbox.run(0, "su-join in out.su").fails_with(&["trace 4 (byte 5720) is cut short"]);
    sandbox.run(0, "su-join in out.su --salvage").succeeds();
    assert_padded(&sandbox, "out.su", &[100, 100, 150]);
}

#[test]
fn files_of_different_trace_lengths_are_padded() {
    let (build_su, build_segy) =
        (|ns| build_trace(ns, &[]).repeat(2), |ns| build_file(vec![build_trace(ns, &[]); 2], &[]));
    for files in [[build_su(20), build_segy(30)], [build_segy(20), build_su(30)]] {
        let sandbox = create_directory_sandbox(files);
        sandbox.run(3, "su-parsort in out.su cdp").succeeds().says(&["padded with zeros to ns=30"]);
        assert_padded(&sandbox, "out.su", &[20, 20, 30, 30]);
    }
}

#[test]
fn files_that_disagree_are_refused_with_both_names() {
    let build = |trace_fields: &[_], fields: &[_]| build_file([build_trace(9, trace_fields)], fields);
    let su_with_d2 = build_trace(9, &[(ILINE, 12.5f32.to_bits().into())]).repeat(2);
    for (files, property) in [
        ([build(&[], &[(MEASUREMENT_SYSTEM, 1)]), build(&[], &[(MEASUREMENT_SYSTEM, 2)])], "has feet"),
        ([build(&[], &[]), build(&[(DT, 2000)], &[])], "has dt=2000"),
        ([build(&[((89, 2), 1)], &[]), build(&[((89, 2), 2)], &[])], "has counit=2"),
        ([build(&[(ILINE, 77)], &[]), su_with_d2], "header layout"),
    ] {
        create_directory_sandbox(files)
            .run(3, "su-join in out.sgy")
            .fails_with(&["in/a has", "in/b has", property]);
    }
    let sandbox = create_directory_sandbox([build(&[], &[]), build(&[], &[(MEASUREMENT_SYSTEM, 2)])]);
    assert_eq!(get_field(&run_to_segy(&sandbox, "suwind"), MEASUREMENT_SYSTEM), 2);
}

#[test]
fn a_tape_label_is_skipped() {
    let file = build_file(vec![build_trace(9, &[]); 3], &[]);
    let sandbox = create_sandbox([format!("{:128}", "   1SY1.0RECORD").as_bytes(), &file].concat());
    sandbox.run(0, "su-join in out.sgy && cat in | su-join - piped.sgy").succeeds();
    assert!(sandbox.bytes("out.sgy") == file && sandbox.bytes("piped.sgy") == file);
}

#[test]
fn unsupported_files_are_refused_by_name_even_with_salvage() {
    let sandbox = create_sandbox(build_file(vec![build_trace(600, &[]); 40], &[]));
    sandbox.write("passcal", build_trace(1000, &[((201, 4), 4000), ((205, 2), 1), ((229, 4), 1000)]));
    sandbox.write("long.sgy", build_file(vec![build_trace(300_000, &[]); 3], &[]));
    sandbox.write("long.su", build_trace(70_000, &[]).repeat(3));
    sandbox.run(0, "gzip -k in").succeeds();
    for (name, cause) in [
        ("in.gz", "with gzip"),
        ("passcal", "PASSCAL"),
        ("long.sgy", "300000 samples"),
        ("long.su --in-order big", "70000 samples"),
    ] {
        sandbox.run(0, &format!("su-join {name} out.su --salvage")).fails_with(&[cause]);
    }
    sandbox.run(0, "gzip -dc in.gz | su-join - out.sgy").succeeds();
    assert!(sandbox.bytes("out.sgy") == sandbox.bytes("in"));
}

#[test]
fn salvage_keeps_only_whole_traces_even_where_later_headers_fall_on_zeros() {
    let mut trace = build_trace(500, &[]);
    trace[240..1440].fill(0);
    // Trace 128 is the last of a batch.
    for (damaged_index, lost_byte_count) in [(6, 512), (6, 1700), (127, 512)] {
        let mut file = build_file(vec![trace.clone(); 200], &[]);
        let gap = FILE_HEADERS + damaged_index * trace.len() + 300;
        file.drain(gap..gap + lost_byte_count);
        let sandbox = create_sandbox(&file);
        sandbox.write("in.su", &file[FILE_HEADERS..]);
        for input in ["su-join in", "su-join in.su", "cat in | su-join -", "cat in.su | su-join -"] {
            sandbox.run(0, &format!("{input} out.su --salvage --force")).succeeds();
            assert_eq!(sandbox.traces("out.su").len(), damaged_index, "{input}, {lost_byte_count} bytes");
        }
    }
}
