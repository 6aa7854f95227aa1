//! One state machine for all outputs of a job, stored in `OUT.partial`.
//!
//! | [`State`] | Entered by | After a crash |
//! |---|---|---|
//! | `Running` | [`Transaction::begin`], [`Transaction::resume`] | The work is resumed or discarded |
//! | `Prepared` | [`Transaction::prepare`], when all outputs are staged and durable | The same |
//! | `Committed` | [`Transaction::commit`]: the commit point | The publication is rolled forward |
//! | `Finalized` | The end of the publication | The temporary and replaced files are removed |
//!
//! Every transition is a compare-and-swap on the lease, and every run writes only in a directory of its own.
//!
//! ```
//! use liblayout::transaction::{Operation, PartialDirectory, STAGED_OUTPUT, System, Transaction};
//!
//! let parent = tempfile::tempdir()?;
//! let output = parent.path().join("stack.su");
//! let acquire = || Transaction::acquire(System::default(), PartialDirectory::new(&output), None);
//! let mut transaction = acquire()?;
//! assert!(acquire().is_err(), "one run at a time");
//!
//! let attempt = transaction.begin(Operation::new([output.as_path()]))?;
//! std::fs::write(transaction.get_directory().get_attempt_path(attempt).join(STAGED_OUTPUT), "traces")?;
//! transaction.prepare()?;
//! transaction.commit()?;
//! transaction.end_operation()?;
//! transaction.close()?;
//! assert_eq!(std::fs::read(&output)?, b"traces");
//! assert_eq!(parent.path().read_dir()?.count(), 1);
//! # anyhow::Ok(())
//! ```

mod directory;
mod environment;
mod lease;
mod observer;
mod publish;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub use directory::{AttemptId, PartialDirectory, is_unfinished};
use directory::{Entry, get_parent, ignore_absent, remove_tree};
pub use environment::{Environment, Process, System, Version};
use lease::Lease;
pub use lease::{JobId, LEASE_TIMEOUT, Launch};
pub use observer::{
    JobStatus, has_committed_removal, read_job_status, recover_for_reading, remove_job_record,
};
pub use publish::{Change, OUTPUT_DIRECTORY, REPLACED_OUTPUT, STAGED_OUTPUT};
use publish::{Publication, fence_attempt, get_side_staging_path, publish_side_file, read_current_version};
use serde::{Deserialize, Serialize};

use crate::Store;
use crate::manifest::Id;
use crate::store::Owner;

/// The state of a transaction. The [module](self) describes each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum State {
    /// Outputs are being written.
    #[default]
    Running,
    /// All outputs are staged and durable.
    Prepared,
    /// The outputs are being published.
    Committed,
    /// All outputs are published.
    Finalized,
}

/// What a transaction changes, as it is recorded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Operation {
    /// The latest attempt that has written output. The transaction sets it.
    pub attempt: AttemptId,
    /// The store of the attempts' fragments.
    pub store: Store,
    /// A checksum of all that the result depends on, if the work can be resumed.
    pub fingerprint: Option<u64>,
    /// The supervised job that runs it.
    pub job: Option<JobId>,
    /// Whether the primary output may exist at the commit.
    pub may_replace: bool,
    /// Whether the primary output is removed, and not written.
    pub is_removal: bool,
    /// The input, if it is a node-local data set. It inherits the fragments that it shares with a replaced one.
    pub input: Option<(Id, Owner)>,
    /// The primary output, then the side files. Those below the parent of `OUT` are relative to it.
    pub targets: Vec<OsString>,
    /// The change to each target, from [`State::Prepared`] on.
    pub changes: Vec<Change>,
}

impl Operation {
    /// Describes an operation on `targets`: the absolute path of the primary output, then those of side files.
    pub fn new<'a>(targets: impl IntoIterator<Item = &'a Path>) -> Self {
        Self { targets: targets.into_iter().map(OsString::from).collect(), ..Self::default() }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Record {
    /// The last one is current. One before it is unfinished work, which outlives a removal or a repair.
    operations: Vec<Operation>,
}

/// A transaction whose lease this run holds.
pub struct Transaction<E> {
    lease: Lease<E>,
    record: Record,
}

impl<E: Environment> Transaction<E> {
    /// Acquires the lease on an output, and loads what earlier runs recorded. Call [`Self::roll_forward`] next.
    pub fn acquire(environment: E, directory: PartialDirectory, launch: Option<Launch>) -> Result<Self> {
        Self::load(Lease::acquire(environment, directory, launch)?)
    }

    fn load(lease: Lease<E>) -> Result<Self> {
        match lease.token.record.map(|id| lease.directory.read_record(&lease.environment, id)).transpose() {
            Ok(record) => Ok(Self { lease, record: record.unwrap_or_default() }),
            Err(error) => lease.release().and(Err(error)),
        }
    }

    /// Returns the directory `OUT.partial`.
    pub fn get_directory(&self) -> &PartialDirectory {
        &self.lease.directory
    }

    /// Returns the state of the current operation.
    pub fn get_state(&self) -> State {
        self.lease.token.state
    }

    /// Returns the current operation, which may be an earlier run's.
    pub fn get_operation(&self) -> Option<&Operation> {
        self.record.operations.last()
    }

    /// Returns whether an operation on which the current one was started is waiting to be resumed.
    pub fn has_suspended_operation(&self) -> bool {
        self.record.operations.len() > 1
    }

    /// Returns the absolute paths of the current operation's targets.
    pub fn list_targets(&self) -> Vec<PathBuf> {
        let targets = self.get_operation().into_iter().flat_map(|operation| &operation.targets);
        targets.map(|target| self.get_directory().get_parent_path().join(target)).collect()
    }

    /// Returns whether the primary output is the version that the current operation published.
    pub fn is_output_current(&self) -> Result<bool> {
        let Some(change) = self.get_operation().and_then(|operation| operation.changes.first()) else {
            return Ok(false);
        };
        Ok(read_current_version(&self.lease.environment, &self.list_targets()[0])? == change.new)
    }

    /// Renews the lease. Fails if another run has taken it over.
    pub fn renew(&mut self) -> Result<()> {
        self.lease.update(|_| ())
    }

    /// Starts a new operation, and creates the directory of its first attempt.
    ///
    /// An earlier operation that has not been ended is suspended until this one has.
    pub fn begin(&mut self, operation: Operation) -> Result<AttemptId> {
        ensure!(self.get_state() <= State::Prepared, "internal error: begin in state {:?}", self.get_state());
        let attempt = AttemptId::generate(self.get_next_attempt_number()?);
        self.start_attempt(self.record.clone(), Operation { attempt, ..operation })
    }

    /// Starts another attempt at the current operation, which `operation` now describes.
    pub fn resume(&mut self, operation: Operation) -> Result<AttemptId> {
        ensure!(self.get_state() != State::Committed, "internal error: resume in state Committed");
        let mut record = self.record.clone();
        let previous = record.operations.pop().context("internal error: no operation to resume")?;
        self.remove_staged_side_files()?;
        let attempt = previous.attempt.with_number(self.get_next_attempt_number()?);
        self.start_attempt(record, Operation { attempt, ..operation })
    }

    /// Records the versions of the staged outputs, which must be durable, and of those that they replace.
    pub fn prepare(&mut self) -> Result<()> {
        let (environment, mut record) = (&self.lease.environment, self.record.clone());
        let operation = record.operations.last_mut().context("internal error: no operation to prepare")?;
        operation.changes.clear();
        for (index, (staged, target)) in self.list_staging_paths().iter().zip(self.list_targets()).enumerate()
        {
            let (old, new) =
                (read_current_version(environment, &target)?, read_current_version(environment, staged)?);
            let (name, is_primary) = (target.display(), index == 0);
            ensure!(
                old.is_none() || operation.may_replace || !is_primary,
                "{name}: appeared while this run was writing it"
            );
            ensure!(old != Some(Version::Other), "{name}: is neither a data set nor a readable regular file");
            let is_staged = new.is_some_and(|version| version != Version::Other);
            ensure!(
                is_staged || !is_primary || operation.is_removal,
                "{}: the output is missing",
                staged.display()
            );
            if is_staged {
                environment.sync_directory(get_parent(staged)).with_context(|| name.to_string())?;
            }
            operation.changes.push(Change { old, new });
        }
        self.store_record(record, State::Prepared)
    }

    /// Commits the prepared outputs and publishes them.
    ///
    /// If the primary output cannot be published, the state returns to [`State::Running`] and no target changes.
    pub fn commit(&mut self) -> Result<()> {
        ensure!(
            self.get_state() == State::Prepared,
            "internal error: commit in state {:?}",
            self.get_state()
        );
        self.lease.update(|token| token.state = State::Committed)?;
        let attempt = self.get_operation().context("internal error: no operation to commit")?.attempt;
        self.publish(attempt)
    }

    /// Completes the publication of an earlier run, if that ended in [`State::Committed`]. Fails like a commit.
    pub fn roll_forward(&mut self) -> Result<()> {
        if self.get_state() != State::Committed {
            return Ok(());
        }
        let attempt = self.take_over_publication()?;
        self.publish(attempt)
    }

    /// Takes a published data set back to staging, restores the one that it replaced, and returns to
    /// [`State::Running`]. The cleanup must not have begun. After a crash the commit is rolled forward again.
    pub fn withdraw(&mut self) -> Result<()> {
        ensure!(
            self.get_state() == State::Finalized,
            "internal error: withdrawal in state {:?}",
            self.get_state()
        );
        self.lease.update(|token| token.state = State::Committed)?;
        self.lease.sync()?;
        let attempt = self.take_over_publication()?;
        let result = self.build_publication(attempt).and_then(|publication| publication.withdraw());
        self.renew().and(result)?;
        self.lease.update(|token| token.state = State::Running)
    }

    /// Starts an attempt that holds the staged and replaced outputs, and fences all that held them before.
    fn take_over_publication(&mut self) -> Result<AttemptId> {
        let committed = self.get_operation().context("internal error: no operation to publish")?.attempt;
        let number = self.get_next_attempt_number()?;
        let attempt = committed.with_number(number);
        self.lease.update(|token| token.attempt_count = number)?;
        // The listing verifies the lease after the creation, so a successor finds this directory and fences it.
        self.create_attempt_directory(attempt)?;
        let attempts = self.list_attempts()?;
        let Lease { environment, directory, .. } = &self.lease;
        for superseded in
            attempts.into_iter().filter(|&other| committed.is_at_or_before(other) && other != attempt)
        {
            fence_attempt(
                environment,
                &directory.get_attempt_path(superseded),
                &directory.get_attempt_path(attempt),
            )?;
        }
        Ok(attempt)
    }

    fn build_publication(&self, attempt: AttemptId) -> Result<Publication<'_, E>> {
        let change = self.get_operation().and_then(|operation| operation.changes.first());
        Ok(Publication {
            environment: &self.lease.environment,
            attempt_path: self.get_directory().get_attempt_path(attempt),
            change: *change.context("internal error: no change to publish")?,
            target: self.list_targets().swap_remove(0),
        })
    }

    /// Returns the attempts that have a directory, in ascending order, without those of a suspended operation.
    pub fn list_attempts(&mut self) -> Result<Vec<AttemptId>> {
        let suspended =
            Vec::from_iter(self.record.operations.iter().rev().skip(1).map(|other| other.attempt));
        let is_suspended = |attempt: AttemptId| {
            suspended.iter().any(|other| attempt.is_at_or_before(other.with_number(u16::MAX)))
        };
        let mut attempts =
            Vec::from_iter(self.lease.list_entries()?.into_iter().filter_map(|entry| match entry {
                Entry::Attempt(attempt) if !is_suspended(attempt) => Some(attempt),
                _ => None,
            }));
        attempts.sort();
        Ok(attempts)
    }

    /// Removes the directories of [`Self::list_attempts`] and the staged side files, as far as possible.
    pub fn remove_attempts(&mut self) -> Result<()> {
        ensure!(self.get_state() != State::Committed, "internal error: removal in state Committed");
        let attempts = self.list_attempts()?;
        let Lease { environment, directory, .. } = &self.lease;
        let results = attempts
            .into_iter()
            .map(|attempt| remove_tree(environment, &directory.get_attempt_path(attempt)));
        results.fold(self.remove_staged_side_files(), Result::and)
    }

    /// Gives up a commit whose publication cannot be completed. Outputs that are published stay.
    pub fn abandon_commit(&mut self) -> Result<()> {
        self.lease.update(|token| token.state = State::Finalized)
    }

    /// Removes the files and the record of the current operation. A suspended one becomes current.
    ///
    /// A file that cannot be removed is an error, but does not keep the operation from ending.
    pub fn end_operation(&mut self) -> Result<()> {
        ensure!(self.get_state() != State::Committed, "internal error: end in state Committed");
        let (result, mut record) = (self.remove_attempts(), self.record.clone());
        record.operations.pop();
        self.store_record(record, State::Running).and(result)
    }

    /// Releases the lease. If no operation is recorded, removes `OUT.partial`.
    pub fn close(self) -> Result<()> {
        if self.record.operations.is_empty() { self.lease.remove() } else { self.lease.release() }
    }

    fn publish(&mut self, attempt: AttemptId) -> Result<()> {
        self.lease.sync()?;
        let (targets, staging_paths) = (self.list_targets(), self.list_staging_paths());
        let changes = self.get_operation().map(|operation| operation.changes.clone()).unwrap_or_default();
        let publication = self.build_publication(attempt)?;
        if let Err(error) = publication.publish() {
            match publication.is_published() {
                Ok(true) => {}
                Ok(false) => {
                    let result = publication.restore_old_output();
                    self.renew().and(result)?;
                    return self.lease.update(|token| token.state = State::Running).and(Err(error));
                }
                Err(_) => return self.renew().and(Err(error)),
            }
        }
        // The staged output is also absent if a successor has taken it, which the renewal detects.
        let result = publication.complete();
        self.renew().and(result)?;
        for ((staged, target), &change) in staging_paths.iter().zip(&targets).zip(&changes).skip(1) {
            publish_side_file(&self.lease.environment, staged, target, change)?;
        }
        // The old data set may be deleted only once no recovery would look for it.
        self.lease.update(|token| token.state = State::Finalized)?;
        if changes[0].old.is_some() { self.lease.sync() } else { Ok(()) }
    }

    /// Returns the path at which each target is staged.
    pub fn list_staging_paths(&self) -> Vec<PathBuf> {
        let Some(&Operation { attempt, .. }) = self.get_operation() else { return Vec::new() };
        let get_path = |(index, target): (usize, &PathBuf)| match index {
            0 => self.get_directory().get_attempt_path(attempt).join(STAGED_OUTPUT),
            _ => get_side_staging_path(target, attempt, index),
        };
        self.list_targets().iter().enumerate().map(get_path).collect()
    }

    fn remove_staged_side_files(&self) -> Result<()> {
        self.list_staging_paths().iter().skip(1).try_for_each(|path| {
            self.lease.environment.refresh_directory(get_parent(path));
            ignore_absent(self.lease.environment.remove_file(path))
                .with_context(|| path.display().to_string())
        })
    }

    fn start_attempt(&mut self, mut record: Record, mut operation: Operation) -> Result<AttemptId> {
        // Relative targets stay valid when the parent directory is renamed.
        for target in &mut operation.targets {
            if let Ok(relative) = Path::new(target).strip_prefix(self.get_directory().get_parent_path()) {
                *target = relative.into();
            }
        }
        let (attempt, number) = (operation.attempt, self.get_next_attempt_number()?);
        record.operations.push(operation);
        self.lease.update(|token| token.attempt_count = number)?;
        self.store_record(record, State::Running)?;
        self.create_attempt_directory(attempt).map(|()| attempt)
    }

    fn create_attempt_directory(&self, attempt: AttemptId) -> Result<()> {
        let path = self.get_directory().get_attempt_path(attempt);
        let mut paths = [path.clone(), path.join(OUTPUT_DIRECTORY)].into_iter();
        paths
            .try_for_each(|path| self.lease.environment.create_directory(&path))
            .with_context(|| path.display().to_string())
    }

    fn get_next_attempt_number(&self) -> Result<u16> {
        let number = self.lease.token.attempt_count.checked_add(1);
        number.with_context(|| {
            format!("{}: too many attempts. su-rm it", self.get_directory().get_path().display())
        })
    }

    fn store_record(&mut self, record: Record, state: State) -> Result<()> {
        let Lease { environment, directory, .. } = &self.lease;
        let id = (!record.operations.is_empty())
            .then(|| directory.write_record(environment, &record))
            .transpose()?;
        self.lease.update(|token| (token.state, token.record) = (state, id))?;
        self.record = record;
        Ok(())
    }
}
