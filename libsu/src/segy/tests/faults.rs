//! Files that are cut, damaged or not SEG-Y.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::su_file;
use crate::synth::Survey;

const SALVAGE: Options = Options {
    order: None,
    format: None,
    ns: None,
    keys: Vec::new(),
    salvage: true,
    header_layout: None,
    key_order: None,
};

fn su(order: ByteOrder, ns: usize, traces: u64) -> Vec<u8> {
    let mut batch = Batch::default();
    Survey { ns, ..Survey::default() }.fill(0..traces, &mut batch);
    order.convert(batch.bytes_mut(), ns);
    batch.bytes().to_vec()
}

#[test]
fn a_cut_is_refused_with_its_trace_and_byte_or_salvaged() {
    let file = File::plain(64, 5).cut(3600 + 3 * 496 + 240 + 156);
    assert_eq!(
        file.refusal(),
        "trace 4 (byte 5088) is cut short: 156 of 256 sample bytes. Was the copy interrupted? \
         --salvage keeps the traces before it"
    );
    file.read_with(&SALVAGE).assert_ramps(64, 3, &["trace 4 (byte 5088)"]);
}

#[test]
fn damage_in_mid_file_is_named_where_it_starts_and_not_at_the_end() {
    let overwritten = File::plain(64, 9).set(3600 + 3 * 496 + 115, 2, 999);
    let mut shortened = File::plain(64, 9);
    shortened.bytes.drain(3600 + 2 * 496 + 300..3600 + 2 * 496 + 420);
    // The trace that lost the bytes is not whole.
    for (file, whole_count) in [(overwritten, 3), (shortened, 2)] {
        assert!(file.refusal().starts_with("trace 4 (byte 5088): ns="), "{}", file.refusal());
        file.read_with(&SALVAGE).assert_ramps(64, whole_count, &["trace 4 (byte 5088)"]);
    }
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    let plain = || File::plain(9, 3);
    let long = File::new(ByteOrder::Big, Format::F32, 0).revision([2, 0]).set(3269, 4, 70_000);
    for (file, phrase) in [
        (plain().set(3225, 2, 4), "fixed point"),
        (plain().set(3225, 2, 99), "--in-format"),
        (plain().set(3297, 4, 0x0201_0403), "in pairs"),
        (plain().set(3221, 2, 0).set_each(115, 2, 0), "ns=0"),
        (long.ramps(70_000, 2, &[]), "70000 samples"),
        (plain().cut(3000), "3000 of the 3600"),
        (plain().cut(3600).set(3505, 2, 2).text("one"), "extended text"),
        (plain().cut(3600).set(3505, 2, 2).text("one").cut(3600 + 276), "extended text"),
    ] {
        assert!(file.refusal().contains(phrase), "{}", file.refusal());
    }
}

#[test]
fn a_value_that_its_key_cannot_hold_is_refused_and_not_wrapped() {
    let options = Options { keys: vec!["delrt=9:i32".parse().unwrap()], ..Options::default() };
    let error = read(&File::plain(1, 1).set_each(9, 4, 100_000).bytes, &options).unwrap_err().to_string();
    assert!(error.starts_with("trace 1 (byte 3600): delrt=100000 does not fit"), "{error}");
}

#[test]
fn su_is_not_taken_for_segy_at_any_cut_even_with_a_format_code_in_place() {
    for order in ORDERS {
        // With 739 samples, the second header's `trid` of 1 is itself at bytes 3225-3226.
        for ns in [1, 50, 739, 1500, 0x2020, 0x4040] {
            let file = File { bytes: su(order, ns, 40_000 / ns as u64 + 1), order, starts: Vec::new() };
            let bytes = file.set(3221, 2, ns as u64).set(3225, 2, 1).bytes;
            for length in (0..9000).step_by(61).chain([bytes.len()]) {
                assert!(read(&bytes[..length], &Options::default()).unwrap().is_none(), "{ns} {length}");
            }
        }
    }
}

#[test]
fn segy_is_not_taken_for_su_at_any_cut() {
    let mut sparse = File::plain(9, 5);
    sparse.bytes[..3200].fill(0);
    sparse.bytes[..115].fill(b'x');
    let mut blank = sparse.clone();
    blank.bytes[..115].fill(0);
    for file in [File::plain(9, 5), sparse, blank] {
        for length in 0..=file.bytes.len() {
            let start = &file.bytes[..length];
            match read(start, &Options::default()) {
                Ok(Some(read)) => assert_eq!(length, 3600 + 276 * read.batch.len()),
                Ok(None) => assert!(length < 3600 && su_file::recognise(start, None).is_err(), "{length}"),
                Err(_) => assert!(length < 3600 || (length - 3600) % 276 != 0),
            }
        }
    }
}

fn specimens() -> impl Strategy<Value = Vec<u8>> {
    let recent = File::new(ByteOrder::Big, Format::F32, 9).revision([2, 0]).set(3505, 2, u64::MAX);
    let recent = recent.set(3507, 2, 1).set(3529, 4, 1).text("((SEG: EndText))");
    prop::sample::select(vec![
        File::plain(9, 5).bytes,
        File::new(ByteOrder::Little, Format::Ibm, 30).revision([2, 0]).ramps(30, 4, &[]).bytes,
        recent.ramps(9, 4, &extension(9, 2000.0)).text("trailer").bytes,
        su(ByteOrder::Big, 50, 12),
        su(ByteOrder::Little, 900, 2),
    ])
}

proptest! {
    #![proptest_config(Config {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn no_cut_or_mutation_panics_or_claims_more_than_the_file_holds(
        mut bytes in specimens(),
        edits in prop::collection::vec((
            prop_oneof![112..120usize, 3216..3300usize, 3500..3532usize, 3712..3720usize, 0..12_000usize],
            prop_oneof![Just(0u8), Just(1), Just(2), Just(0x80), Just(0xff), any::<u8>()],
        ), 0..12),
        cut in prop::option::of(0..12_000usize),
        format in prop::option::weighted(0.2, prop::sample::select(Format::ALL)),
        salvage: bool,
    ) {
        for (offset, value) in edits {
            let length = bytes.len();
            bytes[offset % length] = value;
        }
        bytes.truncate(cut.unwrap_or(usize::MAX));
        let options = Options { format, salvage, ..Options::default() };
        let outcome = read(&bytes, &options);
        if let Ok(Some(Read { layout, batch, .. })) = &outcome {
            // A sample of one byte grows to four.
            prop_assert!(batch.bytes().len() <= 4 * bytes.len() || !layout.segments.is_empty());
            prop_assert!(layout.offset(batch.len() as u64) <= bytes.len() as u64);
            let headers = FileHeaders::for_output(Some(&layout.headers), &Output::new(layout.ns, 1)).unwrap();
            prop_assert!(headers.len() <= bytes.len());
        }
        let _ = su_file::recognise(&bytes, None);

        let piped = recognise(&mut Prefix::new(&*bytes), None, &options);
        if let Ok(read) = outcome {
            let expected = read.map(|read| read.layout);
            if expected.as_ref().is_some_and(|layout| !layout.segments.is_empty()) {
                prop_assert!(piped.map_or(true, |layout| salvage && layout.unwrap().segments.is_empty()));
            } else {
                prop_assert_eq!(piped.unwrap(), expected);
            }
        }
    }
}

#[test]
fn a_cut_file_is_refused_without_being_read_through() {
    struct Counted<'a>(&'a [u8], usize);

    impl ReadAt for Counted<'_> {
        fn read_at(&mut self, offset: u64, count: usize) -> std::io::Result<Vec<u8>> {
            self.1 += 1;
            self.0.read_at(offset, count)
        }
    }

    let length = 3600 + 5000 * 244 - 1;
    let file = File::plain(1, 5000).cut(length);
    let mut counted = Counted(&file.bytes, 0);
    let error = recognise(&mut counted, Some(length as u64), &Options::default()).unwrap_err().to_string();
    assert!(error.starts_with("trace 5000 ") && counted.1 < 50, "{} reads: {error}", counted.1);
}
