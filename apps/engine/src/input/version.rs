//! Versions of input files, on file systems that guarantee only close-to-open consistency.

use std::collections::HashSet;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use crate::At;

/// The attributes that distinguish one version of a file's content from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileVersion {
    pub size: u64,
    mtime: [i64; 2],
    ctime: [i64; 2],
    inode: u64,
    /// Mode, owner, group and link count. A change of these updates `ctime` and leaves the content unchanged.
    attributes: [u64; 4],
}

impl From<Metadata> for FileVersion {
    fn from(metadata: Metadata) -> Self {
        Self {
            size: metadata.len(),
            mtime: [metadata.mtime(), metadata.mtime_nsec()],
            ctime: [metadata.ctime(), metadata.ctime_nsec()],
            inode: metadata.ino(),
            attributes: [
                metadata.mode().into(),
                metadata.uid().into(),
                metadata.gid().into(),
                metadata.nlink(),
            ],
        }
    }
}

impl FileVersion {
    /// Reads the version from an open descriptor, since NFS revalidates cached attributes on `open` and not on
    /// `stat`. A file without read permission, such as an execute-only program, falls back to `stat`.
    pub fn read(path: &Path) -> io::Result<Self> {
        // Without O_NONBLOCK, a FIFO that has replaced the file would block the call.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        match rustix::fs::open(path, flags, Mode::empty()) {
            Err(rustix::io::Errno::ACCESS) => path.metadata(),
            descriptor => File::from(descriptor?).metadata(),
        }
        .map(Self::from)
    }

    /// Computes a checksum that is equal on all hosts of a shared file system. `ctime` covers a replacement and
    /// a write whose `mtime` was restored.
    pub fn compute_checksum(&self) -> u64 {
        crc_fast::crc64_nvme(bytemuck::bytes_of(&[[self.size as i64, 0], self.mtime, self.ctime]))
    }

    /// Describes how `current` differs in the attributes that all hosts agree on.
    pub fn find_portable_difference(&self, current: &Self) -> Option<String> {
        if current.size != self.size {
            return Some(format!("its size was {} bytes and is {}", self.size, current.size));
        }
        (current.mtime != self.mtime).then(|| "its modification time differs".into())
    }

    /// Describes how `current` differs, if both versions were read on one host.
    pub fn find_difference(&self, current: &Self) -> Option<String> {
        let is_rewritten = current.ctime != self.ctime && current.attributes == self.attributes;
        self.find_portable_difference(current)
            .or_else(|| (current.inode != self.inode).then(|| "it was replaced".into()))
            .or_else(|| is_rewritten.then(|| "its status change time differs".into()))
    }
}

/// Fails if the file at `path` was removed, or if `find_difference` finds one in its `current` version.
pub fn require_unchanged(
    path: &Path,
    current: io::Result<FileVersion>,
    find_difference: impl FnOnce(&FileVersion) -> Option<String>,
) -> Result<()> {
    let difference = match current {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle) => {
            Some("it was removed or replaced".into())
        }
        current => find_difference(&current.at(path)?),
    };
    difference.map_or(Ok(()), |difference| Err(create_change_error(path, &difference)))
}

/// Creates the error for an input that changed. It counts as bad input, so the work on it is never resumed.
pub fn create_change_error(path: &Path, difference: &str) -> Error {
    libsu::invalid!("{}: changed during the run: {difference}", path.display()).into()
}

/// Revalidates the directories through which paths resolve, each at most once.
///
/// An NFS client trusts a cached name, or its absence, until the parent directory is opened.
#[derive(Default)]
pub struct DirectoryRefresher {
    visited: HashSet<PathBuf>,
}

impl DirectoryRefresher {
    /// Opens each ancestor of `path`, outermost first, and those of the targets of symbolic links in it.
    pub fn refresh_ancestors(&mut self, path: &Path) {
        let mut directory = PathBuf::from(".");
        for component in path.components() {
            if self.visited.insert(directory.clone()) {
                // Any error that matters recurs when the caller opens `path`.
                let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
                let _ = rustix::fs::open(&directory, flags, Mode::empty());
            }
            let entry = directory.join(component);
            // A cycle of links gives ELOOP, which bounds the recursion.
            if !self.visited.contains(&entry)
                && let Ok(target) = entry.read_link()
                && !entry.metadata().is_err_and(|error| error.raw_os_error() == Some(libc::ELOOP))
            {
                self.refresh_ancestors(&directory.join(target));
            }
            directory = entry;
        }
    }
}
