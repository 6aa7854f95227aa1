//! Rank 0's part of a job's transaction: it alone holds the lease and changes the records.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use liblayout::Store;
use liblayout::access::Access;
use liblayout::lustre::OstMap;
use liblayout::manifest::{Id, MANIFEST, Outline, fragment_name, is_manifest_name};
use liblayout::store::Owner;
use liblayout::transaction::{AttemptId, Operation, PartialDirectory, State, System, Transaction};

use super::attempt::{Attempt, find_changed_read, has_journal};
use super::recovery::{EarlierOperation, Policy, Recovery, choose_recovery};
use super::side_output::SideOutput;
use super::{Fingerprint, Primary, Request};
use crate::input::is_on_lost_host;
use crate::{At, Cause, Context, Failure, Resume};

/// The file in an attempt's directory with the whole fingerprint, from which an error can name what has changed.
const FINGERPRINT: &str = "fingerprint";

pub(super) struct Coordinator<'a> {
    pub context: &'a Context<'a>,
    pub transaction: Transaction<System<'a>>,
    /// `OUT` as the user named it.
    name: PathBuf,
    pub osts: Option<OstMap>,
    /// The job's input, if it is a node-local data set.
    pub input: Option<(Id, Owner)>,
    /// This run's attempt, once it has started, with the default permissions of a data set.
    attempt: Option<(Attempt, Access)>,
    /// Whether the recorded operation is this command's, so that its commit is this command's success.
    is_own_operation: bool,
}

impl<'a> Coordinator<'a> {
    pub fn acquire(context: &'a Context<'a>, name: &Path, path: &Path, osts: Option<OstMap>) -> Result<Self> {
        let ost_map = osts.clone();
        let system = System::new(move |path| is_on_lost_host(context, path, ost_map.as_ref()));
        let transaction =
            Transaction::acquire(system, PartialDirectory::new(path), context.settings.supervised)?;
        Ok(Self {
            context,
            transaction,
            name: name.into(),
            osts,
            input: None,
            attempt: None,
            is_own_operation: false,
        })
    }

    /// Completes an interrupted publication. One that is rolled back instead is only a notice.
    pub fn roll_forward(&mut self, policy: Policy) -> Result<()> {
        let Err(error) = self.transaction.roll_forward() else { return Ok(()) };
        self.transaction.renew()?;
        let name = self.name.display();
        if self.transaction.get_state() == State::Committed {
            if policy != Policy::Discard || !self.transaction.is_output_current()? {
                return Err(error.context(format!(
                    "{name}.partial: cannot complete an earlier commit (su-rm abandons it)"
                )));
            }
            self.transaction.abandon_commit()?;
        }
        self.context.notice(format!("{name}: an interrupted commit was abandoned: {error:#}"));
        Ok(())
    }

    /// Returns what to do with the recorded operation, or the error for a refusal.
    pub fn choose_recovery(&mut self, request: &Request) -> Result<Recovery> {
        self.input = request.input.clone();
        let (earlier, name) = (self.describe_earlier_operation(request)?, self.name.clone());
        let name = name.display();
        match choose_recovery(earlier, request.policy) {
            Recovery::RefuseChangedWork => bail!(
                "{name}: cannot resume, because {} has changed. To start again: su-rm {name}.partial",
                self.find_changed_dependency(request.fingerprint.as_ref())
                    .or(self.find_changed_read(request)?)
                    .unwrap_or("the input or the command".into())
            ),
            Recovery::RefuseUnfinishedWork => bail!(
                "{name}.partial: holds the work of an unfinished run. Go on with that run's command and --resume, \
                 or discard it with --force"
            ),
            recovery => {
                self.is_own_operation = recovery == Recovery::AlreadyCommitted;
                Ok(recovery)
            }
        }
    }

    fn describe_earlier_operation(&mut self, request: &Request) -> Result<Option<EarlierOperation>> {
        let Some(operation) = self.transaction.get_operation().cloned() else { return Ok(None) };
        let (state, lost) = (self.transaction.get_state(), &self.context.settings.lost);
        let fingerprint = request.fingerprint.as_ref().map(compute_checksum).transpose()?;
        let is_output_current = state == State::Finalized && self.transaction.is_output_current()?;
        let is_read_unchanged = self.find_changed_read(request)?.is_none();
        let may_have_lost_fragments =
            is_output_current && operation.store != Store::Folder && !lost.is_empty();
        let load_manifest = || Outline::load(self.transaction.get_directory().get_output_path());
        Ok(Some(EarlierOperation {
            state,
            is_same_job: operation.job.is_some() && operation.job == self.get_job(request),
            is_same_work: fingerprint.is_some()
                && operation.fingerprint == fingerprint
                && operation.store == request.store
                && is_read_unchanged,
            is_output_current,
            has_lost_fragments: may_have_lost_fragments
                && load_manifest().is_ok_and(|manifest| !manifest.lost_with(lost).is_empty()),
            has_journal: self.has_journal()?,
        }))
    }

    /// Returns the job whose supervisor reads the commit record. Other operations are safe to repeat.
    fn get_job(&self, request: &Request) -> Option<liblayout::transaction::JobId> {
        let is_recorded = matches!(request.primary, Primary::Dataset | Primary::File | Primary::Removal);
        self.context.settings.supervised.filter(|_| is_recorded).map(|launch| launch.job)
    }

    fn has_journal(&mut self) -> Result<bool> {
        Ok(self
            .list_own_attempts()?
            .into_iter()
            .any(|id| has_journal(&self.transaction.get_directory().get_attempt_path(id))))
    }

    /// Returns the attempts at the recorded operation.
    fn list_own_attempts(&mut self) -> Result<Vec<AttemptId>> {
        let latest = self.transaction.get_operation().map(|operation| operation.attempt);
        let mut attempts = self.transaction.list_attempts()?;
        attempts.retain(|id| latest.is_some_and(|latest| id.is_at_or_before(latest)));
        Ok(attempts)
    }

    fn find_changed_read(&mut self, request: &Request) -> Result<Option<String>> {
        let mut paths = self
            .list_own_attempts()?
            .into_iter()
            .map(|id| self.transaction.get_directory().get_attempt_path(id));
        Ok(paths.find_map(|path| find_changed_read(&path, &request.possible_outputs)))
    }

    fn find_changed_dependency(&mut self, current: Option<&Fingerprint>) -> Option<String> {
        let read_fingerprint = |path: PathBuf| -> Option<Fingerprint> {
            let bytes =
                (!is_on_lost_host(self.context, &path, self.osts.as_ref())).then(|| fs::read(path))?;
            postcard::from_bytes(&bytes.ok()?).ok()
        };
        let entries = self.transaction.get_directory().get_path().read_dir().ok()?.flatten();
        let recorded = entries.map(|entry| entry.path().join(FINGERPRINT)).find_map(read_fingerprint)?;
        let current = current?;
        let index =
            current.iter().zip(&recorded).take_while(|(current, recorded)| current == recorded).count();
        recorded.get(index).or(current.get(index)).map(|(name, _)| name.clone())
    }

    /// Records the operation, and creates the shared directories of its attempt.
    pub fn start_attempt(
        &mut self,
        request: &Request,
        recovery: Recovery,
        side_outputs: &[SideOutput],
    ) -> Result<Attempt> {
        let (directory, job) = (self.transaction.get_directory().clone(), self.get_job(request));
        let output = directory.get_output_path();
        let may_replace = !matches!(request.policy, Policy::Write { force: false, .. });
        (request.check_target)(may_replace)?;

        let primary_target = match request.primary {
            Primary::Manifest => Some(output.join(MANIFEST)),
            Primary::SideOutput => None,
            _ => Some(output.into()),
        };
        let side_targets = side_outputs.iter().filter_map(|output| output.destination.get_file_path());
        let operation = Operation {
            store: request.store.clone(),
            fingerprint: request.fingerprint.as_ref().map(compute_checksum).transpose()?,
            job,
            may_replace,
            is_removal: request.primary == Primary::Removal,
            input: request.input.clone(),
            ..Operation::new(primary_target.as_deref().into_iter().chain(side_targets))
        };
        let (predecessors, id) = match recovery {
            Recovery::Begin => (Vec::new(), self.transaction.begin(operation)?),
            _ => (self.list_own_attempts()?, self.transaction.resume(operation)?),
        };
        self.is_own_operation = true;

        let is_recoverable = request.is_checkpointed
            || matches!(request.policy, Policy::Write { resume, .. } if resume != Resume::No);
        let (store, osts, path) = (request.store.clone(), self.osts.clone(), directory.get_attempt_path(id));
        let (replaced_access, file_access) =
            (self.read_access(output), self.read_access(&output.join(MANIFEST)));
        let mut attempt = Attempt {
            directory,
            id,
            predecessors,
            store,
            osts,
            is_recoverable,
            local_access: None,
            file_access,
        };
        let default_access = attempt
            .create_shared_directories(self.context, request.primary == Primary::Dataset, replaced_access)
            .with_context(|| path.display().to_string())?;
        if let Some(fingerprint) = &request.fingerprint {
            fs::write(path.join(FINGERPRINT), postcard::to_stdvec(fingerprint)?).at(&path)?;
        }
        self.attempt = Some((attempt.clone(), default_access));
        Ok(attempt)
    }

    /// Stages the side outputs, and commits all outputs. `check_target` runs after their versions are recorded.
    pub fn commit(
        &mut self,
        side_outputs: &[SideOutput],
        report: &[u8],
        check_target: impl FnOnce(bool) -> Result<()>,
    ) -> Result<()> {
        let (mut staging_paths, targets) =
            (self.transaction.list_staging_paths(), self.transaction.list_targets());
        let file_count = side_outputs.iter().filter_map(|output| output.destination.get_file_path()).count();
        let mut side_staging_paths = staging_paths.split_off(staging_paths.len() - file_count).into_iter();
        if let Some(staged) = staging_paths.first().filter(|staged| staged.exists()) {
            self.copy_permissions(&targets[0], staged)
                .with_context(|| format!("{}: cannot set its permissions", self.name.display()))?;
        }
        let attempts = self.attempt.iter().map(|(attempt, _)| attempt);
        let attempt_paths = Vec::from_iter(
            attempts.flat_map(|attempt| attempt.list_ids().map(|id| attempt.get_shared_path(id))),
        );
        for output in side_outputs {
            output.stage(
                output.destination.get_file_path().and_then(|_| side_staging_paths.next()).as_deref(),
                &attempt_paths,
                report,
            )?;
        }
        self.transaction.prepare()?;
        check_target(self.transaction.get_operation().is_some_and(|operation| operation.may_replace))?;
        self.transaction.commit()
    }

    fn read_access(&self, path: &Path) -> Option<Access> {
        (!is_on_lost_host(self.context, path, self.osts.as_ref())).then(|| Access::read(path).ok())?
    }

    /// Gives the staged primary output the permissions of the one that it replaces.
    fn copy_permissions(&self, target: &Path, staged: &Path) -> Result<()> {
        let access = self.read_access(target);
        if !staged.is_dir() {
            return Ok(access.iter().try_for_each(|access| access.apply(staged))?);
        }
        if let Some(manifest_access) = self.read_access(&target.join(MANIFEST)) {
            let fragment_access =
                self.read_access(&target.join(fragment_name(0, 0))).unwrap_or(manifest_access.clone());
            for entry in staged.read_dir()? {
                let entry = entry?;
                let is_manifest = entry.file_name().to_str().is_some_and(is_manifest_name);
                if is_manifest { &manifest_access } else { &fragment_access }.apply(&entry.path())?;
            }
        }
        let default_access = self.attempt.as_ref().map(|(_, access)| access);
        Ok(access.as_ref().or(default_access).into_iter().try_for_each(|access| access.apply(staged))?)
    }

    /// Returns whether all outputs of this command are published.
    pub fn is_committed(&self) -> bool {
        self.is_own_operation && self.transaction.get_state() == State::Finalized
    }

    /// Returns whether the recorded operation is to be removed. Otherwise adds to `failure` what is kept.
    pub fn should_clean_up(&mut self, failure: Option<&mut Failure>) -> bool {
        // After a takeover, everything belongs to the successor.
        let Ok(has_journal) = self.has_journal() else { return false };
        let (state, name) = (self.transaction.get_state(), self.name.display());
        let (Some(failure), false) = (failure, self.is_committed()) else { return true };
        let Some((attempt, _)) = &self.attempt else {
            // An earlier run's work is discarded only on request.
            return state != State::Committed && !has_journal;
        };
        if state == State::Committed {
            failure.message += &format!(
                "\nThe commit is recorded in {name}.partial, and the next command that names {name} completes it"
            );
            return false;
        }
        let is_requested = failure.cause == Cause::Interrupted || attempt.should_keep_work(self.context);
        if !(is_requested && has_journal && failure.cause != Cause::BadInput) {
            return true;
        }
        // Without this record the successor only has to copy more.
        let _ = attempt.record_stop();
        failure.message +=
            &format!("\nThe work so far is kept in {name}.partial. Add --resume to go on, or su-rm it");
        false
    }

    /// Ends the operation. The commit record of a supervised job stays for its supervisor, which removes it.
    pub fn end_operation(&mut self) -> Result<()> {
        let job = self.transaction.get_operation().and_then(|operation| operation.job);
        let is_awaited = self.is_committed()
            && !self.transaction.has_suspended_operation()
            && self.context.settings.supervised.is_some_and(|launch| Some(launch.job) == job);
        if is_awaited && self.transaction.remove_attempts().is_ok() {
            return Ok(());
        }
        let get_attempt = |transaction: &Transaction<System>| {
            transaction.get_operation().map(|operation| operation.attempt)
        };
        let attempt = get_attempt(&self.transaction);
        if let Err(error) = self.transaction.end_operation() {
            ensure!(attempt.is_none() || get_attempt(&self.transaction) != attempt, error);
            let name = self.name.display();
            self.context.notice(format!(
                "warning: some files could not be removed: {error:#}. Later, su-rm {name}.partial"
            ));
        }
        Ok(())
    }

    /// Returns whether the disk that `failure` found full is one host's part of the store, and there are others.
    pub fn has_space_on_other_hosts(&self, failure: &Failure) -> bool {
        let (Cause::DiskFull(host), Some(path), Some((Attempt { store: Store::NodeLocal(root), .. }, _))) =
            (&failure.cause, &failure.path, &self.attempt)
        else {
            return false;
        };
        let mut qualified_root = std::ffi::OsString::from(format!("{host}:"));
        qualified_root.push(root);
        let is_in_store = Path::new(path).starts_with(root) || Path::new(path).starts_with(qualified_root);
        let Context { cluster, settings, .. } = self.context;
        is_in_store && cluster.hosts().iter().any(|other| other != host && !settings.full.contains(other))
    }
}

fn compute_checksum(fingerprint: &Fingerprint) -> Result<u64> {
    Ok(crc_fast::crc64_nvme(&postcard::to_stdvec(fingerprint)?))
}
