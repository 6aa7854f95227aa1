//! Who gets the lease, and what a transaction records, on a real directory.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::file_system::FileSystem;
use super::scheduler::{Client, RUN_COUNT, Schedule, Scheduler};
use crate::transaction::*;

fn acquire(output: &Path, launch: Option<&str>) -> Result<Transaction<System<'static>>> {
    Transaction::acquire(
        System::default(),
        PartialDirectory::new(output),
        launch.map(|text| text.parse().unwrap()),
    )
}

fn stage_file(transaction: &mut Transaction<System>, output: &Path, job: &str) {
    transaction.begin(Operation { job: Some(job.into()), ..Operation::new([output]) }).unwrap();
    fs::write(&transaction.list_staging_paths()[0], "new").unwrap();
    transaction.prepare().unwrap();
}

#[test]
fn a_launch_supersedes_only_earlier_launches_of_its_own_job() {
    let parent = tempfile::tempdir().unwrap();
    let output = parent.path().join("out");
    let mut second = acquire(&output, Some("job@2")).unwrap();
    for launch in [Some("job@1"), Some("other@3"), None] {
        assert!(acquire(&output, launch).err().unwrap().to_string().contains("another run is writing it"));
    }
    second.renew().unwrap();
    let third = acquire(&output, Some("job@3")).unwrap();
    assert!(second.renew().unwrap_err().to_string().contains("another run has taken it over"));
    third.close().unwrap();
    assert_eq!(parent.path().read_dir().unwrap().count(), 0);
}

#[test]
fn only_a_supervised_job_waits_for_the_lease_of_a_silent_host() {
    let scheduler = Scheduler::new(FileSystem::new(0), Schedule::default(), false, |_| ());
    let acquire_on_host = |index, launch| {
        let client = Client { scheduler: &scheduler, index: RUN_COUNT + index };
        Transaction::acquire(client, PartialDirectory::new("/out".as_ref()), launch).map(drop)
    };
    acquire_on_host(0, None).unwrap();
    assert!(acquire_on_host(1, None).is_err());
    acquire_on_host(1, "job@1".parse().ok()).unwrap();
    assert_eq!(u128::from(scheduler.world.lock().time), LEASE_TIMEOUT.as_millis());
}

#[test]
fn a_directory_with_foreign_entries_is_not_used_or_changed() {
    let parent = tempfile::tempdir().unwrap();
    fs::create_dir_all(parent.path().join("out.partial/notes")).unwrap();
    assert!(
        format!("{:#}", acquire(&parent.path().join("out"), None).err().unwrap()).contains("contains notes")
    );
    assert_eq!(parent.path().join("out.partial").read_dir().unwrap().count(), 1);
}

#[test]
fn an_output_that_appears_after_the_preparation_aborts_the_commit() {
    let parent = tempfile::tempdir().unwrap();
    let output = parent.path().join("out");
    let mut transaction = acquire(&output, None).unwrap();
    stage_file(&mut transaction, &output, "job");
    fs::write(&output, "unrelated").unwrap();
    assert!(transaction.commit().unwrap_err().to_string().contains("by another process"));
    assert_eq!((transaction.get_state(), fs::read(&output).unwrap()), (State::Running, b"unrelated".into()));
}

#[test]
fn a_supervisor_sees_only_the_commit_of_its_own_job() {
    let parent = tempfile::tempdir().unwrap();
    let (output, environment) = (parent.path().join("out"), System::default());
    let read_statuses = || {
        ["job", "other"].map(|job| read_job_status(&environment, &PartialDirectory::new(&output), job.into()))
    };
    let mut transaction = acquire(&output, Some("job@1")).unwrap();
    stage_file(&mut transaction, &output, "job");
    assert_eq!(read_statuses(), [JobStatus::Unfinished; 2]);
    transaction.commit().unwrap();
    assert_eq!(read_statuses(), [JobStatus::Published, JobStatus::Unfinished]);
    transaction.remove_attempts().and_then(|()| transaction.close()).unwrap();
    assert_eq!(read_statuses(), [JobStatus::Complete, JobStatus::Unfinished]);
    for (job, entry_count) in [("other", 2), ("job", 1)] {
        remove_job_record(System::default(), PartialDirectory::new(&output), job.into()).unwrap();
        assert_eq!(parent.path().read_dir().unwrap().count(), entry_count);
    }
}

#[test]
fn unfinished_work_outlives_an_operation_that_is_started_on_top_of_it() {
    let parent = tempfile::tempdir().unwrap();
    let output = parent.path().join("o".repeat(240));
    let mut transaction = acquire(&output, Some("job@1")).unwrap();
    let suspended =
        transaction.begin(Operation { fingerprint: Some(7), ..Operation::new([output.as_path()]) }).unwrap();
    stage_file(&mut transaction, &output, "job");
    transaction
        .commit()
        .and_then(|()| transaction.end_operation())
        .and_then(|()| transaction.close())
        .unwrap();

    let mut transaction = acquire(&output, None).unwrap();
    assert_eq!(transaction.get_operation().unwrap().fingerprint, Some(7));
    assert_eq!(
        (transaction.list_targets(), transaction.list_attempts().unwrap()),
        (vec![output], vec![suspended])
    );
}
