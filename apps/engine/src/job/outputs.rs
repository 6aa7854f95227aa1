//! Starting and committing a job's transaction: what it may replace, and which side files it has.

use std::ffi::OsString;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use liblayout::Store;
use liblayout::manifest::Id;
use liblayout::store::Owner;
use libsu::side_file::SidePath;
use tempfile::TempDir;

use super::{Job, fingerprint};
use crate::input::{Found, ost_map};
use crate::output::{Workspace, real_path, refuse_overlap};
use crate::plan::{Resolved, Stage};
use crate::transaction::{Content, Destination, JobTransaction, Policy, Primary, Request, WORK};
use crate::{At, Context, Input, Output, removal};

/// The outputs of a running job.
pub struct JobOutputs<'a, 'b> {
    job: &'b Job,
    context: &'a Context<'a>,
    transaction: &'b JobTransaction<'a>,
    input_paths: Vec<OsString>,
    is_input_dataset: bool,
    /// Holds the drafts of side files if the traces go to standard output.
    draft_directory: Option<TempDir>,
}

impl<'a, 'b> JobOutputs<'a, 'b> {
    pub fn new(
        job: &'b Job,
        context: &'a Context<'a>,
        transaction: &'b JobTransaction<'a>,
        found: &Found,
        resolved: &Resolved,
    ) -> Self {
        let (input_paths, is_input_dataset) =
            (fingerprint::list_input_paths(found, resolved), found.manifest.is_some());
        Self { job, context, transaction, input_paths, is_input_dataset, draft_directory: None }
    }

    /// A collective: begins the transaction. Returns `None` if an earlier run of this job has committed.
    pub fn begin(&mut self, found: &Found, resolved: &Resolved) -> Result<Option<Workspace<'a>>> {
        let Self { job, context, transaction, .. } = *self;
        let (store, side_paths) = (job.store(found)?, list_side_paths(resolved));
        let Some(name) = job.output.path() else {
            // The stages that write side files run on rank 0.
            if context.is_root() && !side_paths.is_empty() {
                let parent =
                    std::path::absolute(context.settings.tmp.clone().unwrap_or_else(std::env::temp_dir))?;
                let directory = tempfile::Builder::new()
                    .permissions(Permissions::from_mode(0o700))
                    .tempdir_in(&parent)
                    .at(&parent)?;
                redirect_side_files(
                    &self.add_side_files(&side_paths, directory.path())?,
                    &side_paths,
                    directory.path(),
                );
                self.draft_directory = Some(directory);
            }
            return Ok(Some(Workspace::transient(context, store)));
        };

        let (path, are_staged): (OsString, _) = context
            .world
            .decide(|| Ok((real_path(name)?.into(), self.add_side_files(&side_paths, WORK.as_ref())?)))?;
        let path = Path::new(&path);
        let osts = ost_map(context, path.parent().unwrap_or(path))?;
        let policy = Policy::Write { resume: job.writing.resume, force: job.writing.force };
        transaction.add_report()?;
        if context.is_root() {
            transaction.acquire(name, path, osts, policy)?;
        }
        let primary = if matches!(job.output, Output::Dataset(_)) { Primary::Dataset } else { Primary::File };
        let request = Request {
            store,
            fingerprint: fingerprint::compute_fingerprint(job, found, resolved),
            possible_outputs: resolved
                .side_inputs
                .list_possible_outputs()
                .map(|(path, checksum, _)| (path.into(), checksum))
                .collect(),
            is_checkpointed: job.writing.checkpoint.is_some(),
            input: self.identify_local_input(found)?,
            check_target: &|may_replace| self.check_target(may_replace),
            ..Request::new(primary, policy)
        };
        let Some(attempt) = transaction.begin(&request)? else { return Ok(None) };
        redirect_side_files(&are_staged, &side_paths, &attempt.get_shared_path(attempt.id).join(WORK));
        Workspace::open(context, attempt, request.fingerprint.is_some().then(|| resolved.side_inputs.clone()))
            .map(Some)
    }

    /// A collective: commits `OUT`, the side files and the report.
    pub fn commit(self) -> Result<()> {
        if self.job.output == Output::Stream {
            return self.transaction.commit_side_outputs(true);
        }
        // Someone may have changed `OUT` in the hours since the first check.
        self.transaction.commit(|may_replace| self.check_target(may_replace))
    }

    /// Adds the side files that are regular files to the transaction. Returns for each whether it is one.
    fn add_side_files(&self, side_paths: &[SidePath], draft_directory: &Path) -> Result<Vec<bool>> {
        let output = self.job.output.path().map(real_path).transpose()?;
        let add_side_file = |(index, side_path): (usize, &SidePath)| {
            let name = side_path.get_target();
            let destination = Destination::resolve(name)?;
            let Some(path) = destination.get_file_path() else { return Ok(false) };
            let is_in_output = output.as_ref().is_some_and(|output| path.starts_with(output));
            ensure!(!is_in_output, "{}: is or lies in OUT. Choose another name", name.display());
            let content = Content::Draft(get_draft_path(draft_directory, index));
            self.transaction.add_side_output(name, destination, content).map(|()| true)
        };
        side_paths.iter().enumerate().map(add_side_file).collect()
    }

    fn identify_local_input(&self, found: &Found) -> Result<Option<(Id, Owner)>> {
        let (Input::Path(path), true) = (&self.job.input, self.context.is_root()) else { return Ok(None) };
        let manifest = found.manifest()?.filter(|manifest| manifest.store != Store::Folder);
        manifest.map(|manifest| Ok((manifest.id, Owner::new(path, path)?))).transpose()
    }

    /// Refuses an existing `OUT` that may not be replaced, or whose removal would take an input with it.
    fn check_target(&self, may_replace: bool) -> Result<()> {
        let (output, Some(name)) = (&self.job.output, self.job.output.path()) else { return Ok(()) };
        let replaced = output.check_existing(may_replace)?;
        if let (Input::Path(input), true) = (&self.job.input, name.exists()) {
            // The fragments of a data set may be symbolic links into `OUT`.
            let entries = input.read_dir().into_iter().flatten().flatten();
            let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
            refuse_overlap(name, &Vec::from_iter(links.map(|entry| entry.path().into())))?;
        }
        let Some(replaced) = replaced else { return Ok(()) };
        let fragment_directory = replaced.store.folder(name, replaced.id);
        if replaced.store != Store::Folder && fragment_directory.exists() {
            // An input data set with the same fragments inherits them.
            let paths =
                self.input_paths.iter().filter(|&path| !self.is_input_dataset || *path != fragment_directory);
            refuse_overlap(&fragment_directory, &Vec::from_iter(paths.cloned())).at(name)?;
        }
        removal::require_holders(self.context, name, &replaced)
    }
}

fn list_side_paths(resolved: &Resolved) -> Vec<SidePath> {
    let get_side_paths = |stage: &Stage| match stage {
        Stage::Step(step) => step.effects.writes_files.clone(),
        Stage::Sort(_) => Vec::new(),
    };
    resolved.stages.iter().flat_map(get_side_paths).collect()
}

fn get_draft_path(directory: &Path, index: usize) -> PathBuf {
    directory.join(format!("side-{index}"))
}

fn redirect_side_files(are_staged: &[bool], side_paths: &[SidePath], directory: &Path) {
    for (index, side_path) in side_paths.iter().enumerate().filter(|&(index, _)| are_staged[index]) {
        side_path.redirect_to(get_draft_path(directory, index));
    }
}
