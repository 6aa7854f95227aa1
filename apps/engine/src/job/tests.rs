//! Whole jobs on one rank, in the states that are hard to reach from the command line.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use liblayout::manifest::Outline;
use liblayout::transaction::{Operation, System, Transaction};
use libsu::synth::Survey;
use parsu_comm::World;

use super::*;
use crate::{Observer, Settings};

/// Calls its function whenever a phase begins.
struct AtEachPhase<F>(F);

impl<F: Fn() + Sync> Observer for AtEachPhase<F> {
    fn begin(&self, _: &str, _: Option<u64>) {
        self.0();
    }

    fn progress(&self, _: u64) {}

    fn end(&self) {}

    fn notice(&self, _: &str) {}
}

/// Runs one command's `work`, and `meanwhile` at the start of each of its phases.
fn watched<T>(meanwhile: impl Fn() + Sync, work: impl for<'a> FnOnce(&'a Context<'a>) -> T) -> T {
    let (settings, observer) = (Settings { threads: Some(1), ..Settings::default() }, AtEachPhase(meanwhile));
    work(&Context::new(&World::alone(), settings, &observer).unwrap())
}

fn command<T>(work: impl for<'a> FnOnce(&'a Context<'a>) -> T) -> T {
    watched(|| (), work)
}

/// Makes a data set of six traces.
fn synth(output: &Path, writing: Writing) -> Job {
    Job {
        input: Input::Synthetic(Survey { shots: 2, channels: 3, ns: 10, ..Survey::default() }),
        reading: Reading::default(),
        pipeline: Pipeline::default(),
        output: Output::Dataset(output.into()),
        writing,
        side_files: Vec::new(),
    }
}

#[test]
fn a_store_whose_path_is_not_utf8_is_written_inherited_repaired_and_emptied() {
    let top = tempfile::tempdir().unwrap();
    let [store, line, copy] =
        [&b"d\xefsk"[..], b"l\xefne", b"copy"].map(|name| top.path().join(OsStr::from_bytes(name)));
    let first = synth(&line, Writing { store: Some(Store::NodeLocal(store.clone())), ..Writing::default() });
    let second = Job { input: Input::Path(line.clone()), ..synth(&copy, Writing::default()) };
    for job in [first, second] {
        assert_eq!(command(|context| job.run(context)).unwrap().traces, Some(6));
    }
    assert_eq!(Outline::load(&copy).unwrap().store, Store::NodeLocal(store.clone()));
    assert_eq!(command(|context| crate::repair(context, &line, Default::default())).unwrap().copies, 1);
    assert_eq!(store.read_dir().unwrap().count(), 2);
    for dataset in [line, copy] {
        command(|context| crate::remove(context, &dataset)).unwrap();
    }
    assert_eq!(store.read_dir().unwrap().count(), 0);
}

#[test]
fn a_file_that_is_put_in_the_old_output_during_the_job_is_not_destroyed_with_it() {
    let top = tempfile::tempdir().unwrap();
    let (line, notes) = (top.path().join("line"), top.path().join("line/notes"));
    let job = synth(&line, Writing { force: true, ..Writing::default() });
    command(|context| job.run(context)).unwrap();
    let failure = watched(|| fs::write(&notes, "mine").unwrap(), |context| job.run(context)).unwrap_err();
    assert!(failure.message.contains("is not part of the data set"), "{failure}");
    assert_eq!(fs::read(notes).unwrap(), b"mine");
}

#[test]
fn a_data_set_that_is_moved_during_its_repair_keeps_its_fragments() {
    let top = tempfile::tempdir().unwrap();
    let [store, line, moved] = ["disk", "line", "moved"].map(|name| top.path().join(name));
    command(|context| {
        synth(&line, Writing { store: Some(Store::NodeLocal(store)), ..Writing::default() }).run(context)
    })
    .unwrap();
    watched(|| drop(fs::rename(&line, &moved)), |context| crate::repair(context, &line, Default::default()))
        .unwrap_err();
    assert_eq!(command(|context| crate::repair(context, &moved, Default::default())).unwrap().dropped, 0);
}

#[test]
fn no_job_takes_what_a_piped_one_left_for_its_own_work() {
    let top = tempfile::tempdir().unwrap();
    let line = top.path().join("line");
    let job = synth(&line, Writing { resume: Resume::Yes, ..Writing::default() });
    // A job that reads a pipe has no fingerprint. This one is killed just after its claim.
    let operation =
        Operation { store: Store::NodeLocal(top.path().join("disk")), ..Operation::new([line.as_path()]) };
    let mut transaction =
        Transaction::acquire(System::default(), PartialDirectory::new(&line), None).unwrap();
    transaction.begin(operation).and_then(|_| transaction.close()).unwrap();

    command(|context| job.run(context)).unwrap();
    assert_eq!(Outline::load(&line).unwrap().store, Store::Folder);
}

#[test]
fn a_repair_does_not_touch_a_data_set_that_takes_its_path() {
    let parent = tempfile::tempdir().unwrap();
    let [line, moved, other] = ["line", "moved", "other"].map(|name| parent.path().join(name));
    for (path, parts) in [(&line, 2), (&other, 4)] {
        command(|context| synth(path, Writing { parts: Some(parts), ..Writing::default() }).run(context))
            .unwrap();
    }
    let (expected, phase_count) = (fs::read(other.join("manifest.json")).unwrap(), Mutex::new(0));
    let swap_before_copying = || {
        *phase_count.lock() += 1;
        if *phase_count.lock() == 2 {
            fs::rename(&line, &moved).and_then(|()| fs::rename(&other, &line)).unwrap();
        }
    };
    let failure = watched(swap_before_copying, |context| crate::repair(context, &line, Default::default()))
        .unwrap_err();
    assert!(failure.message.contains("was moved or replaced during the repair"), "{failure}");
    assert_eq!(
        (fs::read(line.join("manifest.json")).unwrap(), line.read_dir().unwrap().count()),
        (expected, 9)
    );
}
