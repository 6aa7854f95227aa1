//! Removing what a transaction no longer needs: its attempts' files, and the data set that it replaced.

use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use liblayout::access::create_work_directory;
use liblayout::manifest::{Id, MANIFEST, Outline, VERSION, fragment_of, is_dataset, is_manifest_name};
use liblayout::store::{Owner, remove_local_directory};
use liblayout::transaction::{AttemptId, PartialDirectory, REPLACED_OUTPUT, STAGED_OUTPUT, System};
use liblayout::{Host, Store};
use serde::{Deserialize, Serialize};

use super::attempt::{JOURNAL, SHARED_LINK};
use super::coordinator::Coordinator;
use crate::output::Sites;
use crate::{At, Context};

/// A node-local data set that is being removed.
#[derive(Serialize, Deserialize)]
pub struct LocalDataset {
    directory: OsString,
    /// The data set's directory. Fragments that record another owner are not its own.
    identity: Owner,
    /// An input that needs the fragments, and becomes their owner.
    next_owner: Option<Owner>,
}

impl LocalDataset {
    /// Describes the data set in `directory`, known as `name`, if it is node-local.
    pub fn describe(
        context: &Context,
        manifest: &Outline,
        (directory, name): (&Path, &Path),
        inputs: &[(Id, Owner)],
    ) -> Result<Option<Self>> {
        if manifest.store == Store::Folder {
            return Ok(None);
        }
        let local_directory = manifest.store.folder(directory, manifest.id);
        let absent =
            Host::list(manifest.local_holders().into_iter().filter(|host| !context.cluster.has(host)));
        if !absent.is_empty() {
            context.notice(format!(
                "{} stays on {absent}, which is unreachable. Unless a copy of {} is in use, remove it later",
                local_directory.display(),
                name.display()
            ));
        }
        let next_owner = inputs.iter().find(|(id, _)| *id == manifest.id).map(|(_, owner)| owner.clone());
        Ok(Some(Self {
            directory: local_directory.into(),
            identity: Owner::new(directory, name)?,
            next_owner,
        }))
    }

    /// Removes this host's fragments if the data set owns them. Returns a notice if they stay.
    pub fn remove_from_host(&self) -> Result<Option<String>> {
        let (directory, name) = (Path::new(&self.directory), self.identity.path.display());
        let Some(owner) = Owner::read(directory) else {
            // An empty directory is what an interrupted removal leaves.
            let is_gone = fs::remove_dir(directory).is_ok() || !directory.exists();
            let text = format!(
                "warning: {} stays, because its owner.json is missing or unreadable",
                directory.display()
            );
            return Ok((!is_gone).then_some(text));
        };
        match &self.next_owner {
            Some(next_owner) if owner.is_same_directory(next_owner) => Ok(None),
            _ if !owner.is_same_directory(&self.identity) => Ok(Some(format!(
                "{name}: is a copy of the data set written as {}, so the fragments in {} stay",
                owner.path.display(),
                directory.display()
            ))),
            Some(next_owner) => {
                next_owner.write(directory).at(directory)?;
                Ok(Some(format!(
                    "{}: now owns the fragments that it shared with {name}",
                    next_owner.path.display()
                )))
            }
            None => remove_local_directory(directory).map(|()| None),
        }
    }
}

/// What the hosts' disks hold of the current operation.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct LocalFiles {
    store: Store,
    attempts: Vec<AttemptId>,
    /// The staged data sets that were never published.
    unpublished: Vec<Owner>,
    replaced: Vec<LocalDataset>,
}

impl LocalFiles {
    /// Moves the fragments of unpublished data sets back to their attempts' directories.
    pub fn unstage_fragments(&self) -> Result<()> {
        for &attempt in &self.attempts {
            let Some(attempt_path) = self.store.get_attempt_path(attempt) else { continue };
            let directory = self.store.folder(Path::new(""), attempt.get_dataset_id());
            let is_unpublished =
                |owner: Owner| self.unpublished.iter().any(|other| owner.is_same_directory(other));
            if Owner::read(&directory).is_some_and(is_unpublished) {
                // In a sticky store another member of the group can move the files, but not their directory.
                let staged = attempt_path.join(STAGED_OUTPUT);
                let _ = create_work_directory(&staged, None);
                move_files(&directory, &staged, |name| fragment_of(name).is_some())?;
                remove_local_directory(&directory)?;
            }
        }
        Ok(())
    }

    /// Removes this host's part, and returns notices. A failure is one: it must not block the output.
    fn remove_from_host(&self, host: &Host) -> Vec<String> {
        let mut results = Vec::from_iter(self.replaced.iter().map(LocalDataset::remove_from_host));
        results.push(self.unstage_fragments().map(|()| None));
        let paths = self.attempts.iter().filter_map(|&attempt| self.store.get_attempt_path(attempt));
        results.extend(
            paths.filter(|path| path.exists()).map(|path| fs::remove_dir_all(&path).at(&path).map(|()| None)),
        );
        let format_failure =
            |error| Some(format!("warning: some files on {host} could not be removed: {error:#}"));
        results.into_iter().filter_map(|result| result.unwrap_or_else(format_failure)).collect()
    }
}

impl Coordinator<'_> {
    /// Rules out a withdrawal of the commit, which would need the files that are about to be deleted.
    fn discard_journals(&mut self) -> Result<()> {
        for attempt in self.transaction.list_attempts()? {
            let path = self.transaction.get_directory().get_attempt_path(attempt).join(JOURNAL);
            // An attempt that only published has none.
            let _ = fs::rename(&path, path.with_extension("discarded"));
        }
        Ok(())
    }

    /// The listing verifies the lease, so a successor sees all that this run has changed before.
    pub(super) fn list_local_files(&mut self) -> Result<LocalFiles> {
        let attempts = self.transaction.list_attempts()?;
        let (operation, directory) = (self.transaction.get_operation(), self.transaction.get_directory());
        let recorded_input = operation.and_then(|operation| operation.input.clone());
        let inputs = Vec::from_iter(self.input.clone().into_iter().chain(recorded_input));
        let mut files = LocalFiles {
            store: operation.map(|operation| operation.store.clone()).unwrap_or_default(),
            ..LocalFiles::default()
        };
        for attempt_path in attempts.iter().map(|&attempt| directory.get_attempt_path(attempt)) {
            let (staged, replaced) = (attempt_path.join(STAGED_OUTPUT), attempt_path.join(REPLACED_OUTPUT));
            if files.store != Store::Folder {
                files.unpublished.extend(Owner::new(&staged, &staged));
            }
            if let Some(manifest) = load_manifest(&replaced) {
                let paths = (replaced.as_path(), directory.get_output_path());
                files.replaced.extend(LocalDataset::describe(self.context, &manifest, paths, &inputs)?);
            }
        }
        Ok(LocalFiles { attempts, ..files })
    }

    /// Removes the replaced data sets from `OUT.partial`. Files that are not part of one are moved back out.
    fn remove_replaced_outputs(&mut self) -> Result<()> {
        for attempt in self.transaction.list_attempts()? {
            let directory = self.transaction.get_directory();
            let (attempt_path, output) = (directory.get_attempt_path(attempt), directory.get_output_path());
            let replaced = attempt_path.join(REPLACED_OUTPUT);
            let sites = Sites::new(self.context, Store::Folder, self.osts.clone(), attempt_path.join("lost"));
            if let Err(error) = remove_dataset_files(&sites, &replaced) {
                self.context.notice(format!("warning: some files could not be removed: {error:#}"));
            }
            let mut entries = replaced.read_dir().into_iter().flatten().flatten();
            if entries.any(|entry| !is_silly_rename(&entry.path())) {
                let mut destination = output.as_os_str().to_owned();
                if output.symlink_metadata().is_ok() {
                    destination.push(format!(".replaced-{}", attempt.get_dataset_id()));
                }
                fs::rename(&replaced, &destination).at(&replaced)?;
                self.context.notice(format_foreign_files_notice(destination.as_ref()));
            }
        }
        Ok(())
    }
}

pub fn format_foreign_files_notice(directory: &Path) -> String {
    format!("{}: stays, because it holds files that are not part of the data set", directory.display())
}

/// Returns whether an NFS client gave this name to a removed file that is still open. It disappears by itself.
pub fn is_silly_rename(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".nfs"))
}

fn load_manifest(directory: &Path) -> Option<Outline> {
    is_dataset(directory).then(|| load_manifest_for_removal(directory).ok())?
}

/// Loads a manifest, also one that fails its checksum. It names only files of its own directory, and node-local
/// fragments are protected by their owner record.
pub fn load_manifest_for_removal(directory: &Path) -> Result<Outline> {
    Outline::load(directory).or_else(|error| {
        let manifest =
            fs::read(directory.join(MANIFEST)).ok().and_then(|json| serde_json::from_slice(&json).ok());
        manifest.filter(|manifest: &Outline| manifest.parsu <= VERSION).ok_or(error)
    })
}

/// Removes the files that the manifest in `directory` lists there, and then the manifests.
pub fn remove_dataset_files(sites: &Sites, directory: &Path) -> Result<()> {
    let Some(manifest) = load_manifest(directory) else { return Ok(()) };
    let entries = directory.read_dir().at(directory)?.flatten();
    let mut manifests = Vec::from_iter(
        entries
            .filter(|entry| entry.file_name().to_str().is_some_and(is_manifest_name))
            .map(|entry| entry.path()),
    );
    // `manifest.json` sorts before the spare manifests, and is removed last.
    manifests.sort();
    manifest
        .files(directory, None)
        .iter()
        .chain(manifests.iter().rev())
        .try_for_each(|path| sites.discard(path))
}

/// A collective: removes the replaced data sets and the attempts' node-local files.
///
/// The inner error, which only rank 0 gets, means that the attempts' directories must stay.
pub(super) fn remove_garbage(transaction: &super::JobTransaction) -> Result<Result<()>> {
    let (context, mut result) = (transaction.context, Ok(()));
    let files: LocalFiles = context.world.decide(|| {
        let files = transaction.with_coordinator(|coordinator| {
            coordinator.discard_journals()?;
            coordinator.list_local_files()
        });
        Ok(files.unwrap_or_else(|error| {
            result = Err(error);
            LocalFiles::default()
        }))
    })?;
    if files.store != Store::Folder || !files.replaced.is_empty() {
        let notices = context.leads_host().then(|| files.remove_from_host(context.host()));
        context.world.gather(notices)?.into_iter().flatten().flatten().for_each(|text| context.notice(text));
    }
    if context.is_root() {
        result = result.and_then(|()| transaction.with_coordinator(Coordinator::remove_replaced_outputs));
    }
    Ok(result)
}

/// Removes this host's files of attempts whose transaction has ended without this host.
pub fn remove_orphaned_attempts(store: &Store) {
    for (attempt, local_path) in store.list_attempts() {
        let Ok(shared_path) = local_path.join(SHARED_LINK).read_link() else { continue };
        let output: PathBuf = shared_path.with_file_name("").components().as_path().with_extension("");
        PartialDirectory::new(&output).refresh(&System::default());
        // If the parent is absent too, it may have been renamed with the unfinished work in it.
        let is_absent = shared_path.read_dir().is_err_and(|error| error.kind() == ErrorKind::NotFound);
        if !is_absent || !output.with_file_name("").is_dir() {
            continue;
        }
        // Either may belong to another user.
        let committed = load_manifest(&output).map(|manifest| AttemptId::from_dataset_id(manifest.id));
        if committed.is_some_and(|committed| attempt != committed && attempt.is_at_or_before(committed)) {
            let _ = remove_local_directory(&store.folder(Path::new(""), attempt.get_dataset_id()));
        }
        let _ = fs::remove_dir_all(local_path);
    }
}

/// Moves the files in `directory` that `is_selected` accepts to `destination`.
pub fn move_files(directory: &Path, destination: &Path, is_selected: impl Fn(&str) -> bool) -> Result<()> {
    for entry in directory.read_dir().at(directory)? {
        let name = entry.at(directory)?.file_name();
        if name.to_str().is_some_and(&is_selected) {
            fs::rename(directory.join(&name), destination.join(&name)).at(&name)?;
        }
    }
    Ok(())
}
