//! Failures that users of other tools have reported, each on a small file of our own.

use libsu::Key;

use super::{FILE_HEADERS, NS, RECORD, cube, put, with_cube};
use crate::support::Sandbox;

/// Converts the cube, after `damage`, with these options.
fn converted(options: &str, damage: impl FnOnce(&mut Vec<u8>)) -> (Sandbox, crate::support::Ran) {
    let (sandbox, mut file) = (Sandbox::new(), cube());
    damage(&mut file);
    sandbox.write("in.sgy", file);
    let ran = sandbox.run(0, &format!("su-join in.sgy out.su {options}"));
    (sandbox, ran)
}

fn assert_is_the_cube(sandbox: &Sandbox) {
    let traces = sandbox.traces("out.su");
    assert_eq!((traces.len(), traces.header(29).ns(), traces.trace(29).samples[32]), (30, NS, 29.5));
}

fn each_header(file: &mut [u8], change: impl FnMut(&mut [u8])) {
    file[FILE_HEADERS..].chunks_mut(RECORD).for_each(change);
}

#[test]
fn big_endian_traces_sort_between_any_mix_of_pipe_and_file() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "mkdir spill && su-synth in.su --shots 4 --ns 30 --out-order big && su-parsort in.su sorted.su cdp").succeeds();
    for line in [
        "cat in.su | su-parsort - - cdp --tmp spill --memory 64K",
        "su-parsort in.su - cdp",
        "cat in.su | su-parsort - o.su cdp && cat o.su",
    ] {
        assert!(sandbox.run(0, line).succeeds().stdout == sandbox.bytes("sorted.su"), "{line}");
    }
    assert_eq!(sandbox.bytes("sorted.su")[114..116], [0, 30]);
}

#[test]
fn a_delay_that_does_not_fit_is_refused_and_not_wrapped() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "su-synth long.su --shots 1 --channels 2 --ns 30000").succeeds();
    sandbox
        .run(0, "su-parrun long.su out.su 'suwind tmin=100'")
        .fails_with(&["delrt=100000", "-32768 to 32767"]);
}

#[test]
fn input_that_has_not_arrived_is_said_to_be_empty_or_short() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "true | su-join - out.su").fails_with(&["standard input: is empty"]);
    sandbox.run(0, "head -c 100 /dev/zero | su-join - out.su").fails_with(&["100 of 240 header bytes"]);
}

#[test]
fn samples_in_another_order_than_their_headers_get_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "su-synth line.su --shots 1 --ns 200").succeeds();
    let mut file = sandbox.bytes("line.su");
    file.chunks_mut(1040).flat_map(|trace| trace[240..].chunks_mut(4)).for_each(<[u8]>::reverse);
    sandbox.write("mixed.su", file);
    sandbox.run(0, "su-join mixed.su out.su").succeeds().says(&["disagree in byte order"]);
}

#[test]
fn ns_and_dt_are_unsigned_in_su_and_in_segy_of_both_orders() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "su-synth line.su --shots 1 --channels 3 --ns 60000 --dt 40000").succeeds();
    for order in ["big", "little"] {
        sandbox
            .run(
                0,
                &format!("su-join line.su {order}.sgy --out-order {order} && su-join {order}.sgy {order}.su"),
            )
            .succeeds();
        assert!(sandbox.bytes(&format!("{order}.su")) == sandbox.bytes("line.su"));
        assert!(
            sandbox
                .run(0, &format!("su-info {order}.sgy --csv ns,dt"))
                .succeeds()
                .text()
                .ends_with("60000,40000\n")
        );
    }
    sandbox.run(0, "su-parrun line.su out.su 'suresamp rf=2'").fails_with(&["65535"]);
}

#[test]
fn su_is_told_from_segy_by_content_and_the_finding_is_shown() {
    let sandbox = with_cube();
    sandbox.run(0, "su-synth line.su --shots 1 --ns 20 && mv line.su su.segy && mv cube segy.su").succeeds();
    for (file, format) in [("su.segy", "SU"), ("segy.su", "SEG-Y")] {
        sandbox.run(0, &format!("su-info {file} --json >info.json")).succeeds();
        assert_eq!(sandbox.json("info.json")["format"], format);
    }
}

#[test]
fn an_inline_is_never_shown_as_the_float_d2() {
    let sandbox = with_cube();
    let shown = sandbox.run(0, "su-info cube").succeeds().text();
    assert!(shown.contains("iline") && !shown.contains("d2"), "{shown}");
    sandbox.run(0, "su-info cube --csv d2").fails_with(&["d2 is not a key"]);
}

#[test]
fn revision_2s_extension_headers_are_stepped_over_and_reported() {
    let (sandbox, ran) = converted("", |file| {
        put(file, 3501, &[2, 0]);
        put(file, 3507, &1u32.to_be_bytes());
        let mut extension = [0; 240];
        put(&mut extension, 137, &(NS as u32).to_be_bytes());
        put(&mut extension, 233, b"SEG00001");
        let traces = file.split_off(FILE_HEADERS);
        file.extend(
            traces.chunks(RECORD).flat_map(|trace| [&trace[..240], &extension, &trace[240..]].concat()),
        );
    });
    ran.succeeds().says(&["extension"]);
    assert_is_the_cube(&sandbox);
}

#[test]
fn revision_bytes_and_their_fields_count_only_if_the_file_agrees() {
    for revision in [[2, 0], [0, 1], [0x40, 0x40]] {
        let (sandbox, ran) = converted("", |file| {
            put(file, 3501, &revision);
            put(file, 3507, &3u32.to_be_bytes());
        });
        ran.succeeds();
        assert_is_the_cube(&sandbox);
    }
}

#[test]
fn ibm_values_beyond_a_float_become_infinities_and_are_reported() {
    let (sandbox, ran) = converted("", |file| {
        put(file, 3225, &[0, 1]);
        put(file, FILE_HEADERS + 241, &[0x6110_0001u32, 0xe11f_ffff].map(u32::to_be_bytes).concat());
    });
    ran.succeeds().says(&["infinit"]);
    assert_eq!(sandbox.traces("out.su").trace(0).samples[..2], [f32::INFINITY, f32::NEG_INFINITY]);
}

#[test]
fn lines_are_read_from_the_bytes_that_the_user_names() {
    let (sandbox, ran) = converted("--header-key iline=9 --header-key xline=17:i16", |file| {
        each_header(file, |header| put(header, 9, &[0, 0, 1, 0, 0, 0, 0, 0, 0, 7]));
    });
    ran.succeeds();
    assert_eq!([Key::ILINE, Key::XLINE].map(|key| sandbox.traces("out.su").header(3).get(key)), [256.0, 7.0]);
}

#[test]
fn a_cut_names_trace_and_byte_and_the_traces_before_it_can_be_kept() {
    let (sandbox, ran) = converted("", |file| file.truncate(FILE_HEADERS + 3 * RECORD + 300));
    ran.fails_with(&["in.sgy: trace 4 (byte 4920)", "--salvage"]);
    sandbox.run(0, "su-synth - --shots 1 --channels 5 --ns 50 | head -c 1620 >in.su; true").succeeds();
    for (line, name) in [
        ("su-join in.sgy", "a.su"),
        ("cat in.sgy | su-join -", "b.su"),
        ("su-join in.su", "c.su"),
        ("cat in.su | su-join -", "d.su"),
    ] {
        sandbox.run(0, &format!("{line} {name}")).fails_with(&["trace 4 (byte"]);
        sandbox.run(0, &format!("{line} {name} --salvage")).succeeds().says(&["trace 4"]);
        assert_eq!(sandbox.traces(name).len(), 3, "{line}");
    }
}

#[test]
fn more_traces_than_a_short_field_holds_are_written() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "su-synth many.sgy --shots 200 --ns 2").succeeds();
    let file = sandbox.bytes("many.sgy");
    assert_eq!(file.len(), FILE_HEADERS + 48_000 * 248);
    assert!(u16::from_be_bytes([file[3212], file[3213]]) <= 240);
}

#[test]
fn the_user_can_say_that_floats_under_ibms_code_are_ieee() {
    let (sandbox, ran) = converted("--in-format 5", |file| put(file, 3225, &[0, 1]));
    ran.succeeds();
    assert_is_the_cube(&sandbox);
}

#[test]
fn trace_headers_without_ns_get_the_files_with_one_notice() {
    let (sandbox, ran) = converted("", |file| each_header(file, |header| put(header, 115, &[0, 0])));
    ran.succeeds().says(&["trace header has ns=0"]);
    assert_is_the_cube(&sandbox);
}

#[test]
fn header_bytes_that_have_no_name_are_carried_through() {
    let (sandbox, ran) = converted("", |file| each_header(file, |header| put(header, 233, b"ABCDEFGH")));
    ran.succeeds();
    sandbox.run(0, "su-join out.su back.sgy").succeeds();
    assert!(sandbox.bytes("back.sgy")[FILE_HEADERS..] == sandbox.bytes("in.sgy")[FILE_HEADERS..]);
}
