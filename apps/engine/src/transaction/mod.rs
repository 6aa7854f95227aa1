//! The transaction of a command, as all ranks take part in it. Every output is committed here.
//!
//! [`liblayout::transaction`] has the state machine, which rank 0 drives. This module adds the collective steps
//! around it: recovery, the attempt's directories on each host, side outputs, and the cleanup.

mod attempt;
mod cleanup;
mod coordinator;
mod recovery;
mod side_output;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context as _, Result, ensure};
pub use attempt::{Attempt, JOURNAL, WORK};
pub use cleanup::{
    LocalDataset, format_foreign_files_notice, is_silly_rename, load_manifest_for_removal, move_files,
    remove_dataset_files, remove_orphaned_attempts,
};
use cleanup::{LocalFiles, remove_garbage};
use coordinator::Coordinator;
use liblayout::lustre::OstMap;
use liblayout::manifest::Id;
use liblayout::store::{Owner, remove_file};
use liblayout::transaction::{LEASE_TIMEOUT, PartialDirectory, System, recover_for_reading};
use liblayout::{Host, Store};
use parking_lot::Mutex;
pub use recovery::Policy;
use recovery::Recovery;
use side_output::SideOutput;
pub use side_output::{Content, Destination};

use crate::{Cause, Context, Failure, Resume};

/// Checksums of what a job's result depends on, each with its name for messages.
pub type Fingerprint = Vec<(String, u64)>;

/// What the commit does at `OUT`.
#[derive(Clone, Copy, PartialEq)]
pub enum Primary {
    Dataset,
    File,
    /// It replaces the manifest of the data set.
    Manifest,
    Removal,
    /// `OUT` is the first side output, since the command has no other output file.
    SideOutput,
}

/// The operation that a command asks for.
pub struct Request<'a> {
    pub primary: Primary,
    pub policy: Policy,
    pub store: Store,
    /// `None` if the work cannot be resumed.
    pub fingerprint: Option<Fingerprint>,
    /// The files that count as part of the fingerprint only if an attempt has read them, with their checksums.
    pub possible_outputs: Vec<(PathBuf, u64)>,
    pub is_checkpointed: bool,
    /// The input, if it is a node-local data set. Only rank 0 needs it.
    pub input: Option<(Id, Owner)>,
    /// Refuses, on rank 0, a target that must not be changed. Its argument is whether one may exist.
    pub check_target: &'a dyn Fn(bool) -> Result<()>,
}

impl Request<'_> {
    pub fn new(primary: Primary, policy: Policy) -> Self {
        let (store, fingerprint, possible_outputs, is_checkpointed, input) = Default::default();
        Self {
            primary,
            policy,
            store,
            fingerprint,
            possible_outputs,
            is_checkpointed,
            input,
            check_target: &|_| Ok(()),
        }
    }
}

pub struct JobTransaction<'a> {
    context: &'a Context<'a>,
    /// Set on rank 0, from the acquisition of the lease.
    coordinator: Mutex<Option<Coordinator<'a>>>,
    /// Empty on other ranks.
    side_outputs: Mutex<Vec<SideOutput>>,
    attempt: OnceLock<Attempt>,
}

impl<'a> JobTransaction<'a> {
    /// A collective: runs `work`, which may acquire, begin and commit the transaction, and then cleans up.
    ///
    /// The result is a success exactly if `work` succeeds or its outputs are committed.
    pub fn run<T: Default>(
        context: &'a Context<'a>,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T, Failure> {
        let transaction = Self {
            context,
            coordinator: Mutex::default(),
            side_outputs: Mutex::default(),
            attempt: OnceLock::new(),
        };
        let renew_lease = || {
            transaction
                .coordinator
                .lock()
                .iter_mut()
                .try_for_each(|coordinator| coordinator.transaction.renew())
        };
        // The guard records a failure and stops the work.
        let outcome = context.ticking(
            LEASE_TIMEOUT / 6,
            || drop(context.guard(renew_lease)),
            || context.agree(|| work(&transaction)),
        );
        transaction.close(outcome)
    }

    /// Adds an output that is committed with the primary one. Call it on rank 0, before [`Self::begin`].
    pub fn add_side_output(&self, name: &Path, destination: Destination, content: Content) -> Result<()> {
        let mut outputs = self.side_outputs.lock();
        let is_duplicate = destination.get_file_path().is_some()
            && outputs.iter().any(|other| other.destination == destination);
        ensure!(!is_duplicate, "{}: is named as two outputs of the job. Choose another name", name.display());
        outputs.push(SideOutput { destination, content });
        Ok(())
    }

    /// Adds the report, unless none was asked for or an earlier transaction of the command has it.
    pub fn add_report(&self) -> Result<()> {
        let Some(path) = self.context.pending_report.lock().take().filter(|_| self.context.is_root()) else {
            return Ok(());
        };
        self.add_side_output(&path, Destination::resolve(&path)?, Content::Report)
    }

    /// Acquires the lease on the canonical `path`, which the user named `name`. Call it on rank 0.
    pub fn acquire(&self, name: &Path, path: &Path, osts: Option<OstMap>, policy: Policy) -> Result<()> {
        let coordinator = Coordinator::acquire(self.context, name, path, osts)?;
        self.coordinator.lock().insert(coordinator).roll_forward(policy)
    }

    /// A collective: recovers from earlier runs, and starts an attempt unless the output is committed already.
    pub fn begin(&self, request: &Request) -> Result<Option<Attempt>> {
        let context = self.context;
        let recovery = self.recover(request)?;
        if recovery == Recovery::AlreadyCommitted {
            self.restore_uncommitted_report();
            return Ok(None);
        }
        let (attempt, earlier_files): (Attempt, Option<LocalFiles>) = context.world.decide(|| {
            self.with_coordinator(|coordinator| {
                let earlier_files =
                    (recovery == Recovery::Resume).then(|| coordinator.list_local_files()).transpose()?;
                Ok((coordinator.start_attempt(request, recovery, &self.side_outputs.lock())?, earlier_files))
            })
        })?;
        if context.leads_host() {
            attempt.set_up_host(context)?;
            // Fragments that stay where they are get computed again, and the cleanup reports them.
            let _ = earlier_files.iter().try_for_each(LocalFiles::unstage_fragments);
        }
        context.world.barrier()?;
        Ok(Some(self.attempt.get_or_init(|| attempt).clone()))
    }

    /// Makes the report pending again, unless the earlier run committed one at the same path.
    fn restore_uncommitted_report(&self) {
        let targets =
            self.coordinator.lock().as_ref().map(|coordinator| coordinator.transaction.list_targets());
        let is_committed = |path: &Path| targets.iter().flatten().any(|target| target == path);
        let is_pending = |output: &SideOutput| {
            matches!(output.content, Content::Report)
                && !output.destination.get_file_path().is_some_and(is_committed)
        };
        if self.side_outputs.lock().iter().any(is_pending) {
            self.context.pending_report.lock().clone_from(&self.context.settings.report);
        }
    }

    /// A collective: removes the recorded operations that `request` neither resumes nor preserves.
    pub fn recover(&self, request: &Request) -> Result<Recovery> {
        loop {
            let recovery = self
                .context
                .world
                .decide(|| self.with_coordinator(|coordinator| coordinator.choose_recovery(request)))?;
            match recovery {
                Recovery::Discard => self.remove_operation()??,
                Recovery::Withdraw => self
                    .context
                    .world
                    .decide(|| self.with_coordinator(|coordinator| coordinator.transaction.withdraw()))?,
                _ => return Ok(recovery),
            }
        }
    }

    /// Returns the hosts on which unfinished work has node-local files. Call it on rank 0.
    pub fn list_attempt_hosts(&self) -> Result<Vec<Host>> {
        self.with_coordinator(|coordinator| {
            let path = coordinator.transaction.get_directory().get_path();
            Ok(path
                .read_dir()?
                .flatten()
                .flat_map(|entry| attempt::list_attempt_hosts(&entry.path()))
                .collect())
        })
    }

    /// A collective: commits the staged primary output and the side outputs. See [`Request::check_target`].
    pub fn commit(&self, check_target: impl FnOnce(bool) -> Result<()>) -> Result<()> {
        let report = self.format_report()?;
        self.context.world.reduce((), |_| {
            self.context.world.check()?;
            self.with_coordinator(|coordinator| {
                coordinator.commit(&self.side_outputs.lock(), &report, check_target)
            })
        })
    }

    /// A collective: commits the side outputs of a command that has no other output file.
    ///
    /// Without `may_replace`, the first of them must not exist.
    pub fn commit_side_outputs(&self, may_replace: bool) -> Result<()> {
        let policy =
            if may_replace { Policy::Preserve } else { Policy::Write { resume: Resume::No, force: false } };
        self.add_report()?;
        let has_file = self.context.world.decide(|| {
            let path = self
                .side_outputs
                .lock()
                .iter()
                .find_map(|output| output.destination.get_file_path().map(PathBuf::from));
            path.iter().try_for_each(|path| self.acquire(path, path, None, policy))?;
            Ok(path.is_some())
        })?;
        if has_file {
            self.begin(&Request::new(Primary::SideOutput, policy))?;
            return self.commit(|_| Ok(()));
        }
        let report = self.format_report()?;
        self.side_outputs.lock().iter().try_for_each(|output| output.stage(None, &[], &report))
    }

    /// A collective: returns the report as JSON, if the command writes one.
    fn format_report(&self) -> Result<Vec<u8>> {
        if self.context.settings.report.is_none() {
            return Ok(Vec::new());
        }
        Ok((serde_json::to_string_pretty(&self.context.report()?)? + "\n").into())
    }

    fn with_coordinator<T>(&self, step: impl FnOnce(&mut Coordinator<'a>) -> Result<T>) -> Result<T> {
        step(self.coordinator.lock().as_mut().context("internal error: the transaction has no lease")?)
    }

    /// A collective: removes the files and the record of the current operation. Only rank 0 gets an inner error.
    fn remove_operation(&self) -> Result<Result<()>> {
        let result = remove_garbage(self)?;
        Ok(result.and_then(|()| self.coordinator.lock().iter_mut().try_for_each(Coordinator::end_operation)))
    }

    /// Removes the attempts' files that this rank failed to read back. Returns whether there were any.
    fn discard_damaged_work(&self) -> bool {
        let Some(attempt) = self.attempt.get() else { return false };
        let get_paths =
            |id| attempt.store.get_attempt_path(id).into_iter().chain([attempt.get_shared_path(id)]);
        let directories = Vec::from_iter(attempt.list_ids().flat_map(get_paths));
        let unreadable = self.context.unreadable.lock();
        let damaged =
            unreadable.iter().filter(|path| directories.iter().any(|directory| path.starts_with(directory)));
        damaged.filter(|path| remove_file(path).is_ok()).count() > 0
    }

    /// A collective, after the ranks have agreed on `outcome`: cleans up or keeps the work, and releases the lease.
    fn close<T: Default>(&self, mut outcome: Result<T, Failure>) -> Result<T, Failure> {
        let (context, world) = (self.context, self.context.world);
        let (is_committed, should_clean_up, cause) =
            world.reduce(outcome.is_err() && self.discard_damaged_work(), |damage_flags| {
                let mut coordinator = self.coordinator.lock();
                if let Err(failure) = &mut outcome {
                    classify_failure(failure, coordinator.as_ref(), damage_flags.contains(&true));
                }
                let is_committed = coordinator.as_ref().is_some_and(Coordinator::is_committed);
                let should_clean_up = coordinator
                    .as_mut()
                    .is_some_and(|coordinator| coordinator.should_clean_up(outcome.as_mut().err()));
                Ok((
                    is_committed,
                    should_clean_up,
                    outcome.as_ref().err().map(|failure| failure.cause.clone()),
                ))
            })?;
        let cleanup_result = if should_clean_up { self.remove_operation()? } else { Ok(()) };
        let release_result =
            self.coordinator.lock().take().map_or(Ok(()), |coordinator| coordinator.transaction.close());
        if let (Err(error), true) = (cleanup_result.and(release_result), should_clean_up) {
            context.notice(format!("warning: some temporary files could not be removed: {error:#}"));
        }
        match (outcome, cause) {
            (Err(failure), _) if is_committed => {
                context.notice(format!("warning: after the commit: {failure}"));
                Ok(T::default())
            }
            (Err(failure), Some(cause)) => Err(Failure { cause, ..failure }),
            (outcome, _) => outcome,
        }
    }
}

/// Makes the cause of a failure tell `su-launch` whether another launch can succeed.
fn classify_failure(failure: &mut Failure, coordinator: Option<&Coordinator>, is_work_damaged: bool) {
    match failure.cause {
        Cause::Other if is_work_damaged => failure.cause = Cause::WorkDamaged,
        Cause::DiskFull(_)
            if !coordinator.is_some_and(|coordinator| coordinator.has_space_on_other_hosts(failure)) =>
        {
            failure.cause = Cause::NoSpace;
        }
        _ => {}
    }
}

/// A collective: commits the one output file of a command that writes no traces, together with the report.
///
/// Only rank 0's `content` is used. Without `may_replace`, `path` must not exist.
pub fn commit_file<'a>(
    context: &'a Context<'a>,
    path: &Path,
    content: Vec<u8>,
    may_replace: bool,
) -> Result<(), Failure> {
    JobTransaction::run(context, |transaction| {
        if context.is_root() {
            transaction.add_side_output(path, Destination::resolve(path)?, Content::Bytes(content))?;
        }
        transaction.commit_side_outputs(may_replace)
    })
}

/// A collective: commits the report, unless it has been committed with the command's other outputs.
pub fn commit_report<'a>(context: &'a Context<'a>) -> Result<(), Failure> {
    if !context.world.decide(|| Ok(context.pending_report.lock().is_some()))? {
        return Ok(());
    }
    JobTransaction::run(context, |transaction| transaction.commit_side_outputs(true))
}

/// Completes an interrupted commit of the output at `path`, before a command reads it.
pub fn recover_input(path: &Path) -> Result<()> {
    let Ok(real) = crate::output::real_path(path) else { return Ok(()) };
    recover_for_reading(System::default(), &PartialDirectory::new(&real))
        .with_context(|| format!("{}: cannot complete its interrupted commit", path.display()))
}
