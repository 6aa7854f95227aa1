//! The file system, clock and process table as a transaction uses them. The simulation has its own.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

use crate::Host;
use crate::manifest::{Id, is_manifest_name};

/// Distinguishes the successive contents of one output path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    /// A data set, by the id in its manifest.
    Dataset(Id),
    /// A regular file.
    File {
        /// Its size in bytes.
        size: u64,
        /// Its modification time, in seconds and nanoseconds.
        modified: (i64, i64),
    },
    /// Anything else. A transaction never replaces it.
    Other,
}

/// A process, identified across hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    /// A hash of the boot id and the PID namespace in which `pid` is valid.
    pub(super) namespace: u64,
    pub(super) pid: u32,
}

impl Process {
    /// Returns the calling process.
    pub fn get_current() -> Self {
        static NAMESPACE: LazyLock<u64> = LazyLock::new(|| {
            let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id");
            let boot_id = boot_id.unwrap_or_else(|_| Host::here().to_string());
            compute_hash((boot_id, fs::read_link("/proc/self/ns/pid").unwrap_or_default()))
        });
        Self { namespace: *NAMESPACE, pid: std::process::id() }
    }

    /// Returns whether the process has a running thread, or `None` if it is in another PID namespace.
    pub fn is_running(self) -> Option<bool> {
        let is_running = || match fs::read_to_string(format!("/proc/{}/status", self.pid)) {
            Ok(status) => !(status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n")),
            // /proc may hide the processes of other users.
            Err(_) => {
                Pid::from_raw(self.pid as i32).is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
            }
        };
        (self.namespace == Self::get_current().namespace).then(is_running)
    }
}

/// Returns a hash that is equal in all processes of one build.
pub(super) fn compute_hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// The operations that a [`Transaction`](super::Transaction) is built on.
///
/// Only close-to-open consistency is assumed. A modification is atomic on the server, but a path may resolve
/// through cached entries until their directory is refreshed or listed, even into a directory that was renamed.
pub trait Environment {
    /// Creates a directory whose parent exists.
    fn create_directory(&self, path: &Path) -> io::Result<()>;
    /// Removes an empty directory.
    fn remove_directory(&self, path: &Path) -> io::Result<()>;
    /// Removes a file.
    fn remove_file(&self, path: &Path) -> io::Result<()>;
    /// Renames `from` over a file or an empty directory.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Renames `from` to a path that was just found absent, without replacing it if the file system can check that.
    fn rename_exclusive(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Exchanges two paths atomically. Returns `false` if the file system cannot.
    fn exchange(&self, first: &Path, second: &Path) -> io::Result<bool>;
    /// Discards the cached entries of a directory that has changed.
    fn refresh_directory(&self, path: &Path);
    /// Returns the current entries of a directory, each with whether it is a directory.
    fn list_directory(&self, path: &Path) -> io::Result<Vec<(PathBuf, bool)>>;
    /// Makes the entries of a directory durable.
    fn sync_directory(&self, path: &Path) -> io::Result<()>;
    /// Returns the version at `path`, whose parent has been refreshed, or `None` if it is absent.
    fn read_version(&self, path: &Path) -> io::Result<Option<Version>>;
    /// Returns the milliseconds since the epoch.
    fn get_time(&self) -> u64;
    /// Sleeps between two polls of a lease.
    fn wait_for_poll(&self);
    /// Returns the calling process.
    fn get_process(&self) -> Process;
    /// See [`Process::is_running`].
    fn is_running(&self, process: Process) -> Option<bool>;
}

/// The operating system.
#[derive(Clone)]
pub struct System<'a> {
    is_unreachable: Arc<dyn Fn(&Path) -> bool + Send + Sync + 'a>,
}

impl<'a> System<'a> {
    /// `is_unreachable` identifies files on Lustre servers that are down, whose opening would block.
    pub fn new(is_unreachable: impl Fn(&Path) -> bool + Send + Sync + 'a) -> Self {
        Self { is_unreachable: Arc::new(is_unreachable) }
    }

    fn read_dataset_id(&self, directory: &Path) -> io::Result<Option<Id>> {
        #[derive(Deserialize)]
        struct Identity {
            id: Id,
        }
        let mut paths = self.list_directory(directory)?.into_iter().map(|(path, _)| path);
        let manifest = paths.find(|path| {
            path.file_name().is_some_and(|name| is_manifest_name(&name.to_string_lossy()))
                && !(self.is_unreachable)(path)
        });
        let json = manifest.map(fs::read).transpose()?.unwrap_or_default();
        Ok(serde_json::from_slice(&json).ok().map(|Identity { id }| id))
    }
}

impl Default for System<'_> {
    fn default() -> Self {
        Self::new(|_| false)
    }
}

/// Calls `renameat2`. Returns `false` if the file system rejects `flags`, as NFS and Lustre do.
fn rename_with_flags(from: &Path, to: &Path, flags: RenameFlags) -> io::Result<bool> {
    match renameat_with(CWD, from, CWD, to, flags) {
        Ok(()) => Ok(true),
        Err(Errno::INVAL | Errno::NOSYS | Errno::OPNOTSUPP) => Ok(false),
        Err(errno) => Err(errno.into()),
    }
}

impl Environment for System<'_> {
    fn create_directory(&self, path: &Path) -> io::Result<()> {
        crate::access::create_work_directory(path, None)
    }

    fn remove_directory(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        if (self.is_unreachable)(path) {
            Err(ErrorKind::HostUnreachable.into())
        } else {
            fs::remove_file(path)
        }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn rename_exclusive(&self, from: &Path, to: &Path) -> io::Result<()> {
        if rename_with_flags(from, to, RenameFlags::NOREPLACE)? { Ok(()) } else { fs::rename(from, to) }
    }

    fn exchange(&self, first: &Path, second: &Path) -> io::Result<bool> {
        rename_with_flags(first, second, RenameFlags::EXCHANGE)
    }

    fn refresh_directory(&self, path: &Path) {
        // The operation that follows reports an error.
        let _ = path.read_dir();
    }

    fn list_directory(&self, path: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
        let entries = path.read_dir()?;
        entries.map(|entry| entry.and_then(|entry| Ok((entry.path(), entry.file_type()?.is_dir())))).collect()
    }

    fn sync_directory(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    fn read_version(&self, path: &Path) -> io::Result<Option<Version>> {
        if (self.is_unreachable)(path) {
            return Ok(Some(Version::Other));
        }
        let metadata = match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            metadata => metadata?,
        };
        if metadata.is_dir() {
            return Ok(Some(self.read_dataset_id(path)?.map_or(Version::Other, Version::Dataset)));
        }
        if !metadata.is_file() {
            return Ok(Some(Version::Other));
        }
        // `stat` may return cached attributes, and `open` revalidates them. Replacing needs no read permission.
        let metadata = File::open(path).and_then(|file| file.metadata()).unwrap_or(metadata);
        Ok(Some(Version::File { size: metadata.len(), modified: (metadata.mtime(), metadata.mtime_nsec()) }))
    }

    fn get_time(&self) -> u64 {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
    }

    fn wait_for_poll(&self) {
        std::thread::sleep(Duration::from_millis(50));
    }

    fn get_process(&self) -> Process {
        Process::get_current()
    }

    fn is_running(&self, process: Process) -> Option<bool> {
        process.is_running()
    }
}
