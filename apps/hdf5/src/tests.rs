use libsu::Key;
use libsu::synth::Survey;

use super::*;

fn traces(ns: usize, count: usize) -> Batch {
    let mut batch = Batch::default();
    Survey { ns, ..Survey::default() }.fill(0..count as u64, &mut batch);
    batch
}

fn written(batches: &[&Batch], layout: HeaderLayout) -> File {
    let scratch = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::create(scratch.path(), &["one".into(), "two".into()], layout).unwrap();
    batches.iter().for_each(|batch| writer.push(batch).unwrap());
    writer.finish().unwrap();
    File::open(scratch.path()).unwrap()
}

fn values<T: hdf5::H5Type>(file: &File, name: &str) -> Vec<T> {
    file.dataset(name).unwrap().read_raw().unwrap()
}

#[test]
fn samples_come_back_in_order_across_batches_and_chunks() {
    let (many, few) = (traces(1000, 600), traces(1000, 7));
    let file = written(&[&few, &Batch::default(), &many], HeaderLayout::Su);
    assert_eq!(file.dataset("samples").unwrap().shape(), [607, 1000]);
    let expected = few.iter().chain(many.iter()).flat_map(|trace| trace.samples).copied();
    assert!(values::<f32>(&file, "samples").into_iter().eq(expected));
    assert_eq!(file.attr("history").unwrap().read_scalar::<VarLenUnicode>().unwrap().as_str(), "one\ntwo");
}

#[test]
fn a_key_that_one_trace_uses_has_a_whole_column_and_an_unused_key_none() {
    let count = 3 * columns::BLOCK + 5;
    let mut batch = traces(1, count);
    let mut expected = vec![0; count];
    for (key, place) in [(Key::ILINE, 0), (Key::SY, columns::BLOCK + 1), (Key::MUTE, count - 1)] {
        batch.trace_mut(place).header.set(key, -7).unwrap();
        expected[place] = -7;
        let file = written(&[&batch], HeaderLayout::Segy);
        assert!(values::<i32>(&file, key.name) == expected, "{key}");
        assert!(!file.link_exists("gy") && !file.link_exists("d2"));
        expected[place] = 0;
    }
}

#[test]
fn the_axis_is_time_only_if_all_traces_share_one() {
    type Case<'a> = (&'a [(Key, [f64; 2])], &'a str, [f64; 3]);
    let cases: [Case; 6] = [
        (&[(Key::DELRT, [-100.0; 2])], "time", [-0.1, -0.096, -0.092]),
        (&[(Key::DELRT, [0.0, 8.0])], "sample", [0.0, 1.0, 2.0]),
        (&[(Key::DT, [4000.0, 2000.0])], "sample", [0.0, 1.0, 2.0]),
        (&[(Key::DT, [0.0; 2])], "sample", [0.0, 1.0, 2.0]),
        (&[(Key::D1, [0.002; 2])], "time", [0.0, 0.004, 0.008]),
        (&[(Key::D1, [0.5; 2]), (Key::F1, [70.0; 2])], "position", [70.0, 70.5, 71.0]),
    ];
    for (settings, name, axis) in cases {
        let mut batch = traces(3, 2);
        for (index, trace) in batch.iter_mut().enumerate() {
            settings.iter().for_each(|(key, values)| trace.header.set(*key, values[index]).unwrap());
        }
        let file = written(&[&batch], HeaderLayout::Su);
        assert_eq!(values::<f64>(&file, name), axis);
        assert!(file.dataset(name).unwrap().attr("REFERENCE_LIST").is_ok());
    }
}

#[test]
fn no_traces_make_an_empty_array() {
    assert_eq!(written(&[], HeaderLayout::Su).dataset("samples").unwrap().shape(), [0, 0]);
    assert_eq!(written(&[&traces(5, 0)], HeaderLayout::Su).dataset("samples").unwrap().shape(), [0, 5]);
}

#[test]
fn a_change_of_length_is_refused_on_whichever_thread_writes() {
    let scratch = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::create(scratch.path(), &[], HeaderLayout::Su).unwrap();
    writer.push(&traces(5, 2)).unwrap();
    let error = std::thread::spawn(move || writer.push(&traces(6, 1))).join().unwrap().unwrap_err();
    assert!(error.to_string().starts_with("trace 3 has ns=6"), "{error}");
}

#[test]
fn the_writer_takes_no_file_lock() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let _writer = Writer::create(file.path(), &[], HeaderLayout::Su).unwrap();
    file.as_file().try_lock().unwrap();
}

#[test]
fn a_full_disk_is_the_system_s_error() {
    let outcome = Writer::create(Path::new("/dev/full"), &[], HeaderLayout::Su).and_then(|mut writer| {
        writer.push(&traces(1000, 600))?;
        writer.finish()
    });
    assert_eq!(outcome.unwrap_err().downcast::<io::Error>().unwrap().kind(), io::ErrorKind::StorageFull);
}
