//! Files that can be read, though their headers may be wrong.

use std::io::{self, Read as _};

use super::*;

fn revision_2(ns: u64) -> File {
    File::new(ByteOrder::Big, Format::F32, ns).revision([2, 0])
}

#[test]
fn every_format_decodes_in_both_orders_and_counts_what_it_rounds() {
    let minus_two = -2i64 as u64;
    let cases: [(Format, [u64; 2], [f32; 2], u64); 13] = [
        (Format::Ibm, [0xc120_0000, 0x4400_0300], [-2.0, 3.0], 0),
        (Format::I32, [minus_two, (1 << 24) + 1], [-2.0, 16_777_216.0], 1),
        (Format::I16, [minus_two, 258], [-2.0, 258.0], 0),
        (Format::F32, [0xc000_0000, 1], [-2.0, f32::from_bits(1)], 0),
        (Format::F64, [(-2f64).to_bits(), 0.1f64.to_bits()], [-2.0, 0.1], 1),
        (Format::I24, [minus_two, 0x01_0203], [-2.0, 66_051.0], 0),
        (Format::I8, [minus_two, 3], [-2.0, 3.0], 0),
        (Format::I64, [i64::MIN as u64, (1 << 60) + 1], [i64::MIN as f32, 2f32.powi(60)], 1),
        (Format::U32, [minus_two, 0xffff_ff00], [2f32.powi(32), 4_294_967_040.0], 1),
        (Format::U16, [minus_two, 258], [65_534.0, 258.0], 0),
        (Format::U64, [minus_two, 0], [2f32.powi(64), 0.0], 1),
        (Format::U24, [minus_two, 0x01_0203], [16_777_214.0, 66_051.0], 0),
        (Format::U8, [minus_two, 3], [254.0, 3.0], 0),
    ];
    for (format, stored, values, rounded) in cases {
        for order in ORDERS {
            let read = File::new(order, format, 70).trace(&[], format.bytes(), &stored.repeat(35)).read();
            assert_eq!((read.layout.order, read.batch.trace(0).samples), (order, &*values.repeat(35)));
            assert_eq!(read.losses, Losses { rounded: 35 * rounded, ..Losses::default() }, "{format}");
        }
    }
}

#[test]
fn samples_beyond_a_float_become_signed_infinity_and_are_reported() {
    let ibm = [0x6110_0001, 0xe11f_ffff, 0x60ff_ffff, 0x0010_0000];
    let doubles = [1e39, -1e300, f32::MAX.into(), 1e-60].map(f64::to_bits);
    for (format, stored) in [(Format::Ibm, ibm), (Format::F64, doubles)] {
        let read = File::new(ByteOrder::Big, format, 4).trace(&[], format.bytes(), &stored).read();
        assert_eq!(read.batch.trace(0).samples, [f32::INFINITY, f32::NEG_INFINITY, f32::MAX, 0.0]);
        assert_eq!(read.losses, Losses { rounded: 1, overflowed: 2, ..Losses::default() });
        assert!(read.losses.notices().last().unwrap().starts_with("2 samples were too large"));
    }
}

#[test]
fn ns_and_dt_are_unsigned_and_the_same_by_every_route() {
    for order in ORDERS {
        let file = File::new(order, Format::F32, 60_000).set(3217, 2, 40_000).ramps(60_000, 2, &[]);
        let file = file.set_each(117, 2, 40_000);
        let read = file.read();
        read.assert_ramps(60_000, 2, &[]);
        assert_eq!(read.batch.header(1).get(Key::DT), 40_000.0);
        assert_eq!(
            read.layout.header(1, &file.bytes[file.starts[1]..][..240]).unwrap(),
            *read.batch.header(1)
        );
    }
}

#[test]
fn the_ns_that_the_file_bears_out_wins_whichever_header_has_it() {
    // Traces of 75 samples are half as long as traces of 210, so both fit the size.
    for wrong in [0, 7, 210, 462] {
        File::plain(75, 4).set_each(115, 2, wrong).read().assert_ramps(75, 4, &["true ns=75"]);
        File::plain(75, 4).set(3221, 2, wrong).read().assert_ramps(75, 4, &["but the file has 75"]);
    }
}

#[test]
fn a_trace_without_dt_gets_the_file_s_and_one_with_its_own_keeps_it() {
    let dt = |read: &Read| read.batch.header(0).get(Key::DT);
    assert_eq!(dt(&File::plain(5, 2).set_each(117, 2, 0).read()), 4000.0);
    let read = File::plain(5, 2).set_each(117, 2, 2000).read();
    read.assert_ramps(5, 2, &["dt=2000, which is kept"]);
    assert_eq!(dt(&read), 2000.0);

    let read = revision_2(5).set(3273, 8, 0.1f64.to_bits()).ramps(5, 2, &[]).set_each(117, 2, 0).read();
    read.assert_ramps(5, 2, &[]);
    assert_eq!((dt(&read), read.batch.header(0).get_interval()), (0.0, 0.1));
}

#[test]
fn a_time_scalar_is_applied_or_reported_as_invalid() {
    let file = File::plain(5, 2).revision([1, 0]).set_each(109, 2, 10_000).set_each(215, 2, -10i64 as u64);
    file.read().assert_ramps(5, 2, &[]);
    assert_eq!(file.read().batch.header(1).time_axis().unwrap().start, 1.0);
    file.set_each(215, 2, 7).read().assert_ramps(5, 2, &["not a power of 10"]);
}

#[test]
fn revision_2_s_wide_counts_and_extension_headers_are_honoured() {
    let bare = |file: File| file.set_each(115, 2, 0).read();
    bare(revision_2(0).set(3269, 4, 9).ramps(9, 3, &[])).assert_ramps(9, 3, &["true ns"]);
    bare(revision_2(0).set(3507, 2, 1).ramps(9, 3, &extension(9, 0.0))).assert_ramps(
        9,
        3,
        &["says 0 samples", "true ns", "1 on each trace, are dropped"],
    );
    for width in [2, 4] {
        revision_2(9).set(3507, width, 2).ramps(9, 3, &[0; 480]).read().assert_ramps(9, 3, &["2 on each"]);
    }
    revision_2(9).set(3521, 8, 4000).append(&[0; 400]).ramps(9, 3, &[]).read().assert_ramps(9, 3, &[]);
}

#[test]
fn a_trailer_is_not_taken_for_traces() {
    // A trailer is as long as ten of these traces.
    for (trailers, traces) in [(1, 0), (u64::MAX, 3), (u64::MAX, 0)] {
        let file = revision_2(20).set(3529, 4, trailers).set(3513, 8, traces).ramps(20, 3, &[]).text("end");
        file.read().assert_ramps(20, 3, &["trailer"]);
    }
}

#[test]
fn fields_of_a_revision_count_only_if_the_file_agrees() {
    let junk = [(3269, 4, 77), (3505, 2, 3), (3507, 2, 5), (3513, 8, 99), (3521, 8, 3700), (3529, 4, 1)];
    for revision in [[0, 0], [0, 1], [0, 16], [1, 0], [2, 0], [64, 64]] {
        for (byte, width, value) in junk {
            let read = File::plain(9, 50).revision(revision).set(byte, width, value).read();
            assert_eq!(read.batch.bytes(), File::plain(9, 50).read().batch.bytes(), "{revision:?} {byte}");
        }
    }
    File::plain(9, 3).revision([0, 1]).read().assert_ramps(9, 3, &["say 0.1"]);
}

#[test]
fn extended_text_is_found_by_count_by_its_closing_stanza_or_by_sight() {
    for (count, notices) in
        [(2, &[][..]), (u64::MAX, &[]), (0, &["says 0 extended"]), (1, &["says 1 extended"])]
    {
        let headers = File::new(ByteOrder::Big, Format::F32, 20).set(3505, 2, count);
        let read = headers.text("one").text("(( seg: EndText ))").ramps(20, 3, &[]).read();
        read.assert_ramps(20, 3, notices);
        assert_eq!(read.layout.headers.extended[0].to_string(), "one");
    }
}

#[test]
fn the_text_header_prints_from_either_encoding_without_control_characters() {
    assert_eq!(File::plain(1, 1).read().layout.headers.text.to_string(), "C 1 A test [line]");
    let mut file = File::plain(1, 1);
    file.bytes[..3200].fill(0);
    assert_eq!(file.read().layout.headers.text.to_string(), "");
    file.bytes[..17].copy_from_slice(b"C 1 a\x1bb\r\nC 2 next");
    assert_eq!(file.read().layout.headers.text.to_string(), "C 1 a b\nC 2 next");
}

#[test]
fn the_user_overrides_the_format_the_order_and_ns() {
    let format = Some("5".parse().unwrap());
    for (order, code) in [(ByteOrder::Big, 1), (ByteOrder::Big, 3), (ByteOrder::Little, 0)] {
        let file = File::new(order, Format::F32, 9).ramps(9, 3, &[]).set(3225, 2, code);
        file.read_with(&Options { format, ..Options::default() }).assert_ramps(9, 3, &[]);
    }
    let file = File::plain(9, 3).set(3225, 2, 0x0500);
    file.read_with(&Options { format, order: Some(ByteOrder::Big), ..Options::default() }).assert_ramps(
        9,
        3,
        &[],
    );
    let file = File::plain(9, 3).set(3600 + 276 + 115, 2, 8);
    file.read_with(&Options { ns: Some(9), ..Options::default() }).assert_ramps(9, 3, &[]);
}

#[test]
fn keys_are_read_from_the_bytes_that_the_user_names() {
    let keys = ["iline=9", "xline=222:i16", "cdpx=189"].map(|text| text.parse().unwrap()).into();
    let options = Options { keys, ..Options::default() };
    for order in ORDERS {
        let file = File::new(order, Format::F32, 1).ramps(1, 1, &[]).set_each(9, 4, 70_000);
        let read = file.set_each(222, 2, -3i64 as u64).set_each(189, 4, 5).read_with(&options);
        let values = [Key::ILINE, Key::XLINE, Key::CDPX, Key::FLDR].map(|key| read.batch.header(0).get(key));
        assert_eq!(values, [70_000.0, -3.0, 5.0, 70_000.0]);
    }
    for text in ["iline", "iline=0", "iline=238", "iline=9:i8", "inline=9", "ns=9"] {
        assert!(text.parse::<KeyAt>().is_err(), "{text}");
    }
}

#[test]
fn a_file_of_terabytes_is_recognised_from_its_start() {
    let (file, traces) = (File::plain(1000, 100), 5_000_000_000);
    let length = 3600 + traces * 4240;
    let layout = recognise(&mut &*file.bytes, Some(length), &Options::default()).unwrap().unwrap();
    assert_eq!((layout.traces, layout.offset(traces)), (Some(traces), length));
}

#[test]
fn a_pipe_is_recognised_from_a_prefix_and_then_read_whole() {
    let file = File::plain(1000, 200).set_each(115, 2, 462);
    let mut pipe = Prefix::new(file.bytes.chain(io::repeat(0)));
    let layout = recognise(&mut pipe, None, &Options::default()).unwrap().unwrap();
    assert_eq!(layout, Layout { traces: None, ..file.read().layout });
    let mut records = vec![0; 200 * layout.record_bytes];
    pipe.stream_from(layout.data_offset).unwrap().read_exact(&mut records).unwrap();
    assert_eq!(records, file.bytes[3600..]);
}

#[test]
fn a_layout_survives_being_sent_and_its_headers_read_well_in_json() {
    let options = Options { keys: vec!["iline=9".parse().unwrap()], ..Options::default() };
    let layout = File::plain(9, 3).read_with(&options).layout;
    assert_eq!(postcard::from_bytes::<Layout>(&postcard::to_allocvec(&layout).unwrap()).unwrap(), layout);
    let json = serde_json::to_string(&layout.headers).unwrap();
    assert!(
        json.contains(r#""lines":["C 1 A test [line]"]},"binary":{"3217":4000,"3221":9,"3225":5}"#),
        "{json}"
    );
    assert_eq!(serde_json::from_str::<FileHeaders>(&json).unwrap(), layout.headers);
    assert!(serde_json::from_str::<FileHeaders>(&json.replace("3217", "3600")).is_err());
}
