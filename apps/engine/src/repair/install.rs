//! Changing the files of the data set that is being repaired, and of no other.
//!
//! Its directory is accessed through a descriptor, so a data set that takes its path meanwhile is not touched.
//! Every change is a rename from or to the attempt's directory, which a successor removes first.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use liblayout::access::Access;
use liblayout::manifest::{MANIFEST, fragment_name, fragment_of, index_path, is_spare_name};
use liblayout::store::{Owner, remove_local_directory, sync_folder};
use liblayout::transaction::{Environment, STAGED_OUTPUT, System, Version};
use liblayout::{Manifest, Store};

use crate::input::{is_on_lost_host, ost_map};
use crate::output::{Record, Workspace, assign_first_slots};
use crate::stream::Content;
use crate::transaction::{JobTransaction, WORK, move_files};
use crate::{At, Context, private_path};

pub struct Installer<'a> {
    context: &'a Context<'a>,
    name: PathBuf,
    /// The data set's directory, on rank 0.
    directory: Option<File>,
    owner: Owner,
    system: System<'a>,
    version: Version,
}

impl<'a> Installer<'a> {
    /// A collective: opens the data set that has `manifest`. Unless it is to take ownership of the fragments,
    /// refuses a copy that does not own them.
    pub fn open(
        context: &'a Context<'a>,
        name: &Path,
        manifest: &Manifest<Content>,
        takes_ownership: bool,
    ) -> Result<Self> {
        let osts = ost_map(context, name)?;
        let system = System::new(move |path| is_on_lost_host(context, path, osts.as_ref()));
        let directory = context.is_root().then(|| File::open(name).at(name)).transpose()?;
        let owner = context.world.decide(|| Owner::new(&get_descriptor_path(&directory), name))?;
        let installer = Self {
            context,
            name: name.into(),
            directory,
            owner,
            system,
            version: Version::Dataset(manifest.id),
        };
        if context.is_root() {
            installer.require_same_dataset(&get_descriptor_path(&installer.directory))?;
        }
        let recorded_owner = Owner::read(&manifest.store.folder(name, manifest.id))
            .filter(|_| manifest.store != Store::Folder && !takes_ownership);
        if let Some(recorded_owner) = recorded_owner {
            ensure!(
                recorded_owner.is_same_directory(&installer.owner),
                "{}: is a copy of the data set written as {}, and shares its fragments. \
                 Repair that one, or if it no longer exists, add --take-ownership",
                name.display(),
                recorded_owner.path.display()
            );
        }
        Ok(installer)
    }

    /// A collective: installs the replicas of `records`, commits `manifest`, and removes what that does not list.
    pub fn install<'r>(
        &self,
        transaction: &JobTransaction,
        workspace: &Workspace,
        mut manifest: Manifest<Content>,
        records: impl Iterator<Item = &'r Record>,
    ) -> Result<()> {
        let (context, attempt) =
            (self.context, workspace.attempt.as_ref().context("internal error: no attempt")?);
        let (shared_path, dataset_path) =
            (attempt.get_shared_path(attempt.id), get_descriptor_path(&self.directory));
        let (is_local, renames) = (manifest.store != Store::Folder, assign_first_slots(&mut manifest));
        let directory = manifest.store.folder(&dataset_path, manifest.id);
        let is_installer = if is_local { context.leads_host() } else { context.is_root() };
        let is_holder = !is_local || manifest.local_holders().contains(context.host());
        let work_path = attempt.store.get_attempt_path(attempt.id).unwrap_or(shared_path.clone()).join(WORK);

        if is_installer && is_holder {
            if let Some(access) = &attempt.local_access {
                self.prepare_local_directory(&directory, access).at(&directory)?;
                if let Some(Err(error)) =
                    attempt.file_access.as_ref().map(|access| access.apply_to_entries(&directory))
                {
                    context.notice(format!(
                        "warning: {}: cannot update the files' modes: {error}",
                        directory.display()
                    ));
                }
            }
            for record in
                records.filter(|record| !is_local || record.copy.host.as_ref() == Some(context.host()))
            {
                let path = workspace.get_record_path(record);
                for path in [&path, &index_path(&path)] {
                    attempt.file_access.iter().try_for_each(|access| access.apply(path)).at(path)?;
                }
                workspace
                    .move_fragment(&path, &directory.join(fragment_name(record.lane, record.copy.slot)))?;
            }
            renames.iter().try_for_each(|(from, to)| {
                workspace.move_fragment(&directory.join(from), &directory.join(to))
            })?;
            sync_folder(&directory)?;
        }
        let spare_names = workspace.write_manifests(
            &manifest,
            &shared_path.join(STAGED_OUTPUT),
            &shared_path.join(WORK),
        )?;
        if context.is_root() {
            for name in spare_names.iter().map(String::as_str).chain([MANIFEST]) {
                let path = dataset_path.join(name);
                if workspace.sites.is_lost(&path) {
                    workspace.sites.discard(&path)?;
                }
                if name != MANIFEST {
                    fs::rename(shared_path.join(WORK).join(name), &path).at(self.name.join(name))?;
                }
            }
        }
        transaction.commit(|_| self.require_same_dataset(attempt.directory.get_output_path()))?;

        if context.is_root() {
            let is_outdated =
                |name: &str| is_spare_name(name) && spare_names.iter().all(|spare| spare != name);
            move_files(&dataset_path, &shared_path.join(WORK), is_outdated)?;
        }
        if is_installer && directory.exists() {
            let files = manifest.files(&dataset_path, is_local.then(|| context.host()));
            let listed: HashSet<_> = files.iter().filter_map(|path| path.file_name()?.to_str()).collect();
            move_files(&directory, &work_path, |name| fragment_of(name).is_some() && !listed.contains(name))?;
            if !is_holder && work_path.exists() {
                remove_local_directory(&directory)?;
            }
        }
        Ok(())
    }

    fn prepare_local_directory(&self, directory: &Path, access: &Access) -> std::io::Result<()> {
        match fs::create_dir(directory) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            // Only its owner may change the mode of an existing directory.
            Err(_) => drop(access.apply(directory)),
            Ok(()) => access.apply(directory)?,
        }
        self.owner.write(directory)
    }

    fn require_same_dataset(&self, directory: &Path) -> Result<()> {
        let version = self.system.read_version(&directory.join(".")).at(&self.name)?;
        ensure!(
            version == Some(self.version),
            "{}: was moved or replaced during the repair",
            self.name.display()
        );
        Ok(())
    }
}

/// Returns the path of an open directory on rank 0, and an empty path on other ranks.
fn get_descriptor_path(directory: &Option<File>) -> PathBuf {
    directory.as_ref().map(private_path).unwrap_or_default()
}
