//! Writing, and the way there and back.

use super::*;
use crate::synth::Survey;

fn write(kept: Option<&FileHeaders>, mut batch: Batch, output: &Output) -> (File, Losses) {
    let bytes = FileHeaders::for_output(kept, output).unwrap();
    let losses = encode(&mut batch, output.format, output.order);
    (File { bytes, order: output.order, starts: Vec::new() }.append(batch.bytes()), losses)
}

/// A file of revision 2 with a different value in each field after byte 180, and in each spare byte.
fn full(order: ByteOrder) -> File {
    let file = File::new(order, Format::F32, 9).revision([2, 0]).set(3297, 4, 0x0102_0304).set(3503, 2, 1);
    let mut file = file.set(3201, 4, 77).set(3213, 2, 240).set(3505, 2, 1).text("more").ramps(9, 3, &[]);
    file.bytes[80..3200].iter_mut().skip(200).zip((0..=255).cycle()).for_each(|(byte, value)| *byte = value);
    file.bytes[3300..3500].iter_mut().zip(1..).for_each(|(byte, value)| *byte = value);
    let mut byte = 181;
    for width in [4, 4, 4, 4, 4, 2, 2, 4, 2, 2, 2, 2, 2, 2, 2, 2, 4, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1] {
        file = file.set_each(byte, width, 0x0102_0300 + byte as u64);
        byte += width;
    }
    assert_eq!(byte, 241);
    file
}

#[test]
fn every_byte_comes_back_through_su_files_of_either_order() {
    for (from, to) in ORDERS.into_iter().flat_map(|from| ORDERS.map(|to| (from, to))) {
        for stored in ORDERS {
            let Read { layout, mut batch, .. } = full(from).read();
            assert_eq!(batch.header(0).get(Key::ILINE), f64::from(0x0102_0300 + 189));
            stored.convert(batch.bytes_mut(), 9);
            if stored == ByteOrder::Big {
                assert_eq!(batch.bytes(), &full(stored).bytes[6800..]);
            }
            stored.convert(batch.bytes_mut(), 9);
            let kept = serde_json::from_str(&serde_json::to_string(&layout.headers).unwrap()).unwrap();
            let (file, _) = write(Some(&kept), batch, &Output { order: to, ..Output::new(9, 4000) });
            assert!(file.bytes == full(to).bytes, "{from} to {to}");
        }
    }
}

#[test]
fn kept_headers_describe_the_new_traces_and_not_the_old() {
    let old = File::new(ByteOrder::Big, Format::F32, 9).revision([2, 0]).set(3213, 2, 3).set(3269, 4, 9);
    let old = old.set(3273, 8, 500f64.to_bits()).set(3505, 2, u64::MAX).set(3507, 2, 1).set(3513, 8, 3);
    let old = old.set(3529, 4, 1).text("((SEG: EndText))").ramps(9, 3, &extension(9, 0.0)).text("trailer");
    let output = Output { sorting: Some(Sorting::from_key(Key::CDP)), ..Output::new(5, 4000) };
    let (new, _) = write(Some(&old.read().layout.headers), File::plain(5, 7).read().batch, &output);
    let read = new.read();
    read.assert_ramps(5, 7, &[]);
    let binary = read.layout.headers.binary;
    assert_eq!([binary::ENSEMBLE_TRACES, binary::SORTING].map(|field| binary.get(field)), [0, 2]);
}

#[test]
fn fresh_headers_give_the_history_and_no_count_of_traces() {
    let history = vec!["su-parrun 'sunmo\nvnmo=1500'".to_string(); 50];
    let mut batch = Batch::default();
    Survey { ns: 1, ..Survey::default() }.fill(0..40_000, &mut batch);
    let (file, _) = write(None, batch.clone(), &Output { history: &history, ..Output::new(1, 4000) });
    let read = file.read();
    assert!(read.batch.bytes() == batch.bytes() && read.layout.notices.is_empty());
    assert_eq!(read.layout.headers.binary.get(binary::ENSEMBLE_TRACES), 0);
    let text = read.layout.headers.text.to_string();
    assert!(text.contains("C 6 su-parrun 'sunmo vnmo=1500'\n") && text.ends_with("C40 END TEXTUAL HEADER"));
}

#[test]
fn an_ns_that_the_header_cannot_hold_is_refused() {
    let error = FileHeaders::for_output(None, &Output::new(70_000, 1)).unwrap_err().to_string();
    assert!(error.starts_with("ns=70000 does not fit"), "{error}");
}

#[test]
fn ibm_output_counts_what_it_cannot_hold() {
    for order in ORDERS {
        let mut batch = File::plain(5, 1).read().batch;
        batch.trace_mut(0).samples.copy_from_slice(&[
            -1.5,
            1.0 + f32::EPSILON,
            1e-45,
            f32::NAN,
            f32::NEG_INFINITY,
        ]);
        let (file, losses) =
            write(None, batch, &Output { format: FloatFormat::Ibm, order, ..Output::new(5, 4000) });
        assert_eq!(losses, Losses { rounded: 1, not_finite: 2, ..Losses::default() });
        assert_eq!(file.read().batch.trace(0).samples, [-1.5, 1.0, 1e-45, 0.0, f32::NEG_INFINITY]);
    }
}
