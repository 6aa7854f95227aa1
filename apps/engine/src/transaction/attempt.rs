//! The directories of one attempt: one in `OUT.partial`, and one on each host of a node-local store.
//!
//! An attempt writes only in its own directories, whose names no other attempt has.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use liblayout::access::{Access, create_store_root, create_work_directory, restrict_work_directory};
use liblayout::lustre::OstMap;
use liblayout::transaction::{AttemptId, OUTPUT_DIRECTORY, PartialDirectory, STAGED_OUTPUT, System};
use liblayout::{Host, Store};
use parsu_comm::Halt;
use serde::{Deserialize, Serialize};

use crate::{At, Context};

/// The output of phases before the last, and the drafts of side files.
pub const WORK: &str = "work";
pub const JOURNAL: &str = "journal";
/// Has an empty directory for each host on which the attempt has a node-local directory.
const HOSTS: &str = "hosts";
/// Records that all ranks of the attempt have closed their files.
const STOPPED: &str = "stopped";
/// The prefix of an empty directory which records that journalled work depends on one version of a file.
const READ_PREFIX: &str = "read-";
/// A link from a node-local directory to the attempt's directory in `OUT.partial`.
pub const SHARED_LINK: &str = "shared";

/// A job that fails after this long keeps its work without being asked to.
const LONG_JOB: Duration = Duration::from_secs(60);

#[derive(Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub directory: PartialDirectory,
    pub id: AttemptId,
    /// The earlier attempts at the same work, in ascending order.
    pub predecessors: Vec<AttemptId>,
    pub store: Store,
    pub osts: Option<OstMap>,
    /// Whether the user has asked for work to survive a failure, so that every finished lane is journalled.
    pub is_recoverable: bool,
    /// The permissions of node-local directories.
    pub local_access: Option<Access>,
    /// The permissions of the existing data set's manifest, which its node-local and new files get.
    pub file_access: Option<Access>,
}

impl Attempt {
    /// Returns the directory in `OUT.partial` of this attempt or a predecessor.
    pub fn get_shared_path(&self, id: AttemptId) -> PathBuf {
        self.directory.get_attempt_path(id)
    }

    /// Returns this attempt and its predecessors, in ascending order.
    pub fn list_ids(&self) -> impl DoubleEndedIterator<Item = AttemptId> {
        self.predecessors.iter().copied().chain([self.id])
    }

    /// Returns whether a failure now, unless the input is at fault, leaves the work for a later run.
    pub fn should_keep_work(&self, context: &Context) -> bool {
        self.is_recoverable
            || context.world.check() == Err(Halt::Interrupted)
            || context.started.elapsed() > LONG_JOB
    }

    /// Records that no rank of this attempt has a file open for writing, or will open one.
    pub fn record_stop(&self) -> io::Result<()> {
        create_work_directory(&self.get_shared_path(self.id).join(STOPPED), None)
    }

    /// Records that a program has read the version of `path` that has `checksum`.
    pub fn record_read(&self, path: &Path, checksum: u64) -> Result<()> {
        let record_path =
            self.get_shared_path(self.id).join(format!("{}{checksum:016x}", get_read_prefix(path)));
        match create_work_directory(&record_path, None) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error).at(&record_path),
            _ => Ok(()),
        }
    }

    /// Returns whether a predecessor has called [`Self::record_stop`].
    pub fn has_stopped(&self, id: AttemptId) -> bool {
        self.get_shared_path(id).join(STOPPED).read_dir().is_ok()
    }

    /// Creates the subdirectories in `OUT.partial`. Returns the permissions that a new data set gets by default.
    ///
    /// `replaced` is the permissions of the existing output, which unfinished work must not exceed.
    pub(super) fn create_shared_directories(
        &mut self,
        context: &Context,
        is_dataset: bool,
        replaced: Option<Access>,
    ) -> io::Result<Access> {
        let path = self.get_shared_path(self.id);
        if let Some(access) = &replaced {
            restrict_work_directory(&path, Some(&access.to_directory_access()))?;
        }
        fs::create_dir(path.join(WORK))?;
        let default_access = Access::read(&path.join(WORK))?;
        restrict_work_directory(&path.join(WORK), None)?;

        let mut names = Vec::from_iter(
            [JOURNAL].into_iter().chain(is_dataset.then_some(STAGED_OUTPUT)).map(PathBuf::from),
        );
        if self.store != Store::Folder {
            let access = replaced.as_ref().unwrap_or(&default_access);
            self.local_access = Some(access.restrict_to_ancestors(self.directory.get_parent_path())?);
            names.push(HOSTS.into());
            names.extend(context.cluster.hosts().iter().map(|host| Path::new(HOSTS).join(host.name())));
        }
        names.iter().try_for_each(|name| create_work_directory(&path.join(name), None))?;
        Ok(default_access)
    }

    /// Makes the attempt's directories usable on this host. One rank of each host calls it.
    pub(super) fn set_up_host(&self, context: &Context) -> Result<()> {
        let (host, shared_path) = (context.host(), self.get_shared_path(self.id));
        self.directory.refresh(&System::default());
        let (Store::NodeLocal(root), Some(path)) = (&self.store, self.store.get_attempt_path(self.id)) else {
            return Ok(());
        };
        ensure!(
            !context.settings.declared_lost.contains(host),
            "--lost names {host}, which has a rank and would be given fragments. Leave it out of the launch"
        );
        if context.settings.full.contains(host) {
            return Ok(());
        }
        match create_store_root(root).and_then(|()| create_work_directory(&path, self.local_access.as_ref()))
        {
            // The name is unique to this attempt, so another host has created it.
            Err(error) if error.kind() == ErrorKind::AlreadyExists && root.is_dir() => bail!(
                "the store {} is shared between hosts, but must be on each host's own disk. \
                 Give another --store, or --no-store",
                root.display()
            ),
            result => result.at(root).with_context(|| {
                format!("{host} cannot write to the store (--store DIR or --no-store chooses another)")
            })?,
        }
        let mut names = [WORK, OUTPUT_DIRECTORY, STAGED_OUTPUT].into_iter();
        let result = std::os::unix::fs::symlink(shared_path, path.join(SHARED_LINK))
            .and_then(|()| names.try_for_each(|name| create_work_directory(&path.join(name), None)));
        result.at(&path).with_context(|| format!("on {host}"))
    }
}

/// Returns the hosts on which the attempt in `attempt_path` has a node-local directory.
pub(super) fn list_attempt_hosts(attempt_path: &Path) -> impl Iterator<Item = Host> + use<> {
    let entries = attempt_path.join(HOSTS).read_dir().into_iter().flatten().flatten();
    entries.map(|entry| Host::from(&*entry.file_name().to_string_lossy()))
}

/// Returns whether the attempt in `attempt_path` has journalled any work.
pub(super) fn has_journal(attempt_path: &Path) -> bool {
    let mut entries = attempt_path.join(JOURNAL).read_dir().into_iter().flatten().flatten();
    entries.any(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
}

/// Returns the name of a file that the attempt in `attempt_path` has read, and that `files` lacks in that version.
pub(super) fn find_changed_read(attempt_path: &Path, files: &[(PathBuf, u64)]) -> Option<String> {
    let names =
        attempt_path.read_dir().ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| name.starts_with(READ_PREFIX)).find_map(|name| {
        match files.iter().find(|(path, _)| name.starts_with(&get_read_prefix(path))) {
            Some((_, checksum)) if name.ends_with(&format!("{checksum:016x}")) => None,
            Some((path, _)) => Some(path.display().to_string()),
            None => Some("a file that a program reads".into()),
        }
    })
}

fn get_read_prefix(path: &Path) -> String {
    format!("{READ_PREFIX}{:016x}-", crc_fast::crc64_nvme(path.as_os_str().as_encoded_bytes()))
}
