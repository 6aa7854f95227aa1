//! SEG-Y's and SU's keys in trace header bytes 181-240.

use libsu::Key;

use super::builder::*;
use super::{cube, with_cube};
use crate::support::{Sandbox, skip};

/// Builds 3 inlines of 3 crosslines, numbered from 0, with a nonzero value in every byte of 197-240.
fn build_survey(trid: i64) -> Vec<u8> {
    let build = |index: i64| {
        let fields = [
            (TRID, trid),
            (CDP, index),
            (CDPX, 43_500_000 + index),
            (CDPY, 850_000_000),
            (ILINE, index / 3),
            (XLINE, index % 3),
        ];
        let mut trace = build_trace(100, &fields);
        trace[196..240].iter_mut().zip(1..).for_each(|(byte, value)| *byte = value);
        trace
    };
    build_file((0..9).map(build), &[])
}

fn list_header_tails(file: &[u8]) -> Vec<&[u8]> {
    split_traces(file).into_iter().map(|trace| &trace[180..240]).collect()
}

#[test]
fn segy_bytes_survive_built_in_stages_whatever_the_trace_code() {
    for trid in [1, 25, -1, 39, 130] {
        let (input, sandbox) = (build_survey(trid), create_sandbox(build_survey(trid)));
        let output = run_to_segy(
            &sandbox,
            "suresamp rf=2 | suwind key=iline max=9 tmin=0.1 | sumute xmute=0 tmute=0 | sugain scale=2",
        );
        assert_eq!(list_header_tails(&output), list_header_tails(&input), "trid={trid}");
        let trace = split_traces(&output)[0];
        assert_eq!([DT, DELRT].map(|field| get_field(trace, field)), [2000, 100]);
        assert!((get_samples(trace)[0] - 50.0).abs() < 1e-3, "trid={trid}");
    }
}

#[test]
fn line_numbers_remain_keys_after_a_change_of_the_time_axis() {
    let sandbox = create_sandbox(build_survey(1));
    sandbox
        .run(0, "su-parrun in half 'suresamp rf=0.5' && su-parrun half one 'suwind key=iline min=2'")
        .succeeds();
    assert_eq!(
        read_csv(&sandbox, "one", "iline,xline,cdpx"),
        ["2,0,43500006", "2,1,43500007", "2,2,43500008"]
    );
}

#[test]
fn segy_bytes_survive_an_external_program_that_sets_su_keys() {
    let (input, sandbox) = (build_survey(1), create_sandbox(build_survey(1)));
    install_program(&sandbox, "label", "sushw key=d1,f2,ntr a=0.004,1500,9");
    for pipeline in ["label | susort iline xline", "cat | susort iline xline", "label | label"] {
        assert_eq!(
            list_header_tails(&run_to_segy(&sandbox, pipeline)),
            list_header_tails(&input),
            "{pipeline}"
        );
    }
    sandbox.run(3, "su-parrun in both label --scope label=trace --program-order little").succeeds();
    assert_eq!(read_csv(&sandbox, "both", "cdpx,d1,d2,f2")[1], "43500001,0.004,0,1500");
}

#[test]
fn segy_bytes_survive_a_serial_program_on_more_headers_than_are_buffered() {
    let input =
        build_file((0..70_000).map(|index| build_trace(1, &[(ILINE, index), ((233, 8), index)])), &[]);
    let sandbox = create_sandbox(&input);
    install_program(&sandbox, "buffer", "sugain panel=1 pbal=1 | sushw key=d2 a=25");
    assert!(list_header_tails(&run_to_segy(&sandbox, "buffer")) == list_header_tails(&input));
}

#[test]
fn segy_bytes_survive_the_fourier_transforms_of_su() {
    if std::env::var_os("SU_BIN").is_none() {
        return skip("SU_BIN is not set");
    }
    let (input, sandbox) = (build_survey(1), create_sandbox(build_survey(1)));
    let run = |line| sandbox.run(0, &format!("PATH=$PATH:$SU_BIN su-parrun {line}")).succeeds();
    assert!(!run("in out.sgy 'sufft | suifft'").stderr.contains("runs again"));
    run("in spectra sufft");
    run("spectra back.sgy suifft");
    assert_eq!(list_header_tails(&sandbox.bytes("out.sgy")), list_header_tails(&input));
    assert!(sandbox.bytes("back.sgy") == sandbox.bytes("out.sgy"));
}

#[test]
fn su_programs_get_the_depth_axis_of_a_segy_file() {
    if std::env::var_os("SU_BIN").is_none() {
        return skip("SU_BIN is not set");
    }
    let sandbox = create_sandbox(build_trace(200, &[(DT, 4000)]));
    let run = |line| sandbox.run(0, &format!("PATH=$PATH:$SU_BIN su-parrun {line}")).succeeds();
    run("in depth.sgy 'suttoz v=2000 dz=5 fz=20'");
    run("in expected.sgy 'suttoz v=2000 dz=5 fz=20 | suztot v=2000'");
    run("depth.sgy actual.sgy 'suztot v=2000'");
    assert!(split_traces(&sandbox.bytes("actual.sgy")) == split_traces(&sandbox.bytes("expected.sgy")));
    assert!(!run("depth.sgy same.sgy 'suop op=nop'").stderr.contains("from d1 on"));
    assert!(split_traces(&sandbox.bytes("same.sgy")) == split_traces(&sandbox.bytes("depth.sgy")));
}

#[test]
fn a_data_set_keeps_both_sets_of_keys_and_a_file_gets_that_of_its_format() {
    let sandbox = with_cube();
    sandbox.run(3, "su-parrun cube both 'sushw key=f2 b=2.5' --copies 2 --out-order big").succeeds();
    sandbox.run(3, "su-info both --verify").succeeds();
    assert_eq!(read_csv(&sandbox, "both", "xline,f2")[..2], ["200,0", "201,2.5"]);
    sandbox.run(3, "su-join both out.sgy").succeeds().says(&["SU's keys from d1 on were omitted"]);
    assert!(sandbox.bytes("out.sgy") == cube());
    sandbox.run(3, "su-join both out.su").succeeds().says(&["iline, xline and sp were omitted"]);
    assert!(sandbox.bytes("out.su") == sandbox.bytes("both"));
    assert_eq!(read_csv(&sandbox, "out.su", "d1,d2,f2")[..2], ["0,0,0", "0,0,2.5"]);

    for ranks in [0, 3] {
        let pipeline =
            "susort -xline iline | suwind key=f2 min=10 | suchw key1=d2 key2=iline | sustack key=xline";
        sandbox.run(ranks, &format!("su-parrun both stack --force '{pipeline}'")).succeeds();
        assert_eq!(read_csv(&sandbox, "stack", "xline,f2,d2")[..2], ["204,10,10", "203,20,11"]);
    }
    sandbox.run(0, "su-parsort both out f2").fails_with(&["cannot sort or group by f2"]);
}

#[test]
fn both_sets_of_keys_pass_through_sorted_runs_and_between_ranks() {
    let build = |index: i64| build_trace(200, &[(CDP, index * 7919 % 30_000), (ILINE, index)]);
    let sandbox = create_sandbox(build_file((0..30_000).map(build), &[]));
    sandbox.run(0, "su-parrun in both 'sushw key=d2 b=1'").succeeds();
    sandbox.run(2, "su-parsort both sorted cdp --memory 3M --report report.json").succeeds();
    assert!(sandbox.json("report.json")["phases"].to_string().contains("sort runs"));
    let rows = read_csv(&sandbox, "sorted", "iline,d2");
    assert!(rows.len() == 30_000 && rows.iter().all(|row| row.split_once(',').is_some_and(|(a, b)| a == b)));
    assert!(sandbox.run(2, "su-join sorted -").succeeds().stdout == sandbox.bytes("sorted"));
}

#[test]
fn damage_to_the_second_set_of_keys_is_detected() {
    let sandbox = with_cube();
    sandbox.run(0, "su-parrun cube both 'sushw key=d2 a=25' --parts 1").succeeds();
    let mut index = sandbox.bytes("both/part-00000.idx");
    index[1020 + 48 + 8] ^= 1;
    sandbox.write("both/part-00000.idx", index);
    sandbox.run(0, "su-join both out.sgy").fails_with(&["damaged header keys for trace 2"]);
}

#[test]
fn su_floats_never_become_segy_keys() {
    let sandbox = Sandbox::new();
    let pipeline = "sushw key=trid,d1,f1,d2 a=130,2.5,70,12.5";
    sandbox.run(0, &format!("su-synth - --shots 1 --ns 9 | su-parrun - in.su '{pipeline}'")).succeeds();
    sandbox.run(0, "su-join in.su out.sgy").succeeds();
    assert_eq!(read_csv(&sandbox, "out.sgy", "cdpx,cdpy,iline,dt,delrt")[0], "0,0,0,2500,70");
    sandbox.run(0, "su-parrun in.su both 'sushw key=xline a=7'").succeeds();
    assert_eq!(read_csv(&sandbox, "both", "cdpx,iline,xline,d2")[0], "0,0,7,12.5");
}

#[test]
fn the_layout_of_an_su_file_is_inferred_from_many_traces_or_given() {
    let build = |index: i64| build_trace(500, &[(ILINE, index / 200)]);
    let sandbox = create_sandbox(build_file((0..400).map(build), &[]));
    sandbox.run(0, "su-join in in.su && su-parrun in.su first.su 'suwind count=9'").succeeds();
    assert_eq!(read_csv(&sandbox, "in.su", "iline")[399], "1");
    assert_eq!(sandbox.traces("in.su").header(399).get(Key::ILINE), 1.0);
    sandbox.run(0, "su-info first.su --csv iline").fails_with(&["--header-layout segy"]);
    assert_eq!(read_csv(&sandbox, "first.su --header-layout segy", "iline")[0], "0");
}

#[test]
fn a_key_is_read_from_an_ibm_float() {
    let sandbox = create_sandbox(build_file([build_trace(2, &[((197, 4), 0x41f0_0000)])], &[]));
    assert_eq!(read_csv(&sandbox, "in --header-key offset=197:ibm", "offset"), ["15"]);
}
