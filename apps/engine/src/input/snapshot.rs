//! The version of `IN` that rank 0 found, and its comparison with the current one.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use liblayout::Rank;
use liblayout::manifest::{Id, Outline};
use rayon::prelude::*;

use super::Found;
use super::version::{DirectoryRefresher, FileVersion, create_change_error, require_unchanged};
use crate::Context;

/// The versions of the input's files. Fragments have none, since every read verifies their checksums.
#[derive(Default)]
pub struct InputSnapshot {
    files: Vec<TrackedFile>,
    file_indexes: HashMap<OsString, usize>,
    /// The id of a data set, whose manifest is then the only entry of `files`.
    dataset_id: Option<Id>,
    /// Whether this rank runs on the host that read the versions.
    is_on_root_host: bool,
}

struct TrackedFile {
    path: OsString,
    version: FileVersion,
    /// Whether this rank has read it.
    is_read: AtomicBool,
}

impl InputSnapshot {
    pub fn new(context: &Context, found: &Found) -> Self {
        let files = Vec::from_iter(found.versions.iter().cloned().map(|(path, version)| TrackedFile {
            path,
            version,
            is_read: AtomicBool::new(false),
        }));
        Self {
            file_indexes: files.iter().map(|file| file.path.clone()).zip(0..).collect(),
            files,
            dataset_id: found.dataset_id,
            is_on_root_host: context.host() == context.cluster.host(Rank::ROOT),
        }
    }

    /// Verifies that `descriptor`, which was opened at `path`, has the version that rank 0 found.
    pub fn verify_descriptor(&self, path: &OsStr, descriptor: &File) -> Result<()> {
        let Some(file) = self.file_indexes.get(path).map(|&index| &self.files[index]) else { return Ok(()) };
        file.is_read.store(true, Relaxed);
        self.compare_version(file, descriptor.metadata().map(FileVersion::from))
    }

    /// Verifies the file at `path` after a read of it has failed, or the manifest if `path` is a fragment.
    pub fn verify_path(&self, path: &OsStr) -> Result<()> {
        let index = self.dataset_id.map(|_| 0).or_else(|| self.file_indexes.get(path).copied());
        let Some(file) = index.map(|index| &self.files[index]) else { return Ok(()) };
        DirectoryRefresher::default().refresh_ancestors(file.path.as_ref());
        self.verify_file(file)
    }

    /// Verifies all files on rank 0, and on another rank those that it has read.
    pub fn verify_files(&self, context: &Context) -> Result<()> {
        let files =
            Vec::from_iter(self.files.iter().filter(|file| context.is_root() || file.is_read.load(Relaxed)));
        let mut refresher = DirectoryRefresher::default();
        files.iter().for_each(|file| refresher.refresh_ancestors(file.path.as_ref()));
        let results = files.par_iter().map(|file| self.verify_file(file));
        context.pool.install(|| results.find_first(Result::is_err)).unwrap_or(Ok(()))
    }

    fn verify_file(&self, file: &TrackedFile) -> Result<()> {
        let path = Path::new(&file.path);
        let result = self.compare_version(file, FileVersion::read(path));
        let (Err(_), Some(expected_id)) = (&result, self.dataset_id) else { return result };
        // su-repair rewrites the manifest without changing the traces or the id.
        match std::fs::read(path).map(|json| Outline::parse(&json)) {
            Ok(Ok(manifest)) if manifest.id == expected_id => Ok(()),
            Ok(Ok(_)) => Err(create_change_error(path, "the data set was replaced")),
            _ => result,
        }
    }

    fn compare_version(&self, file: &TrackedFile, current: io::Result<FileVersion>) -> Result<()> {
        require_unchanged(file.path.as_ref(), current, |current| {
            if self.is_on_root_host {
                return file.version.find_difference(current);
            }
            let difference = file.version.find_portable_difference(current)?;
            Some(format!("{difference}, or {} does not see the file of rank 0", liblayout::Host::here()))
        })
    }
}
