//! Side inputs: the parameter files, data files and programs that a pipeline names.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use crc_fast::{CrcAlgorithm, Digest};

use super::read_monitor::ReadMonitor;
use crate::input::{DirectoryRefresher, FileVersion, require_unchanged};
use crate::{At, Context};

/// The length of the prefix of a file that every rank checksums at every launch.
const MAX_CHECKSUM_BYTES: u64 = 64 << 20;

/// A regular file, with the version that this rank found before anything read it.
#[derive(Clone, Debug)]
pub struct SideInput {
    pub(crate) path: PathBuf,
    version: FileVersion,
    /// Whether an external program names it without a known direction, and so may write it.
    pub(super) may_be_output: bool,
}

impl SideInput {
    /// Records the version of the file at `path`. Returns `None` unless it is a regular file: a pipe has no
    /// version, and the reader of a missing file reports it.
    pub(crate) fn find(path: &Path, refresher: &mut DirectoryRefresher) -> Option<Self> {
        refresher.refresh_ancestors(path);
        let version = path.is_file().then(|| FileVersion::read(path))?.ok()?;
        Some(Self { path: path.into(), version, may_be_output: false })
    }

    /// Computes the checksum of the size and the first [`MAX_CHECKSUM_BYTES`], and says whether that is all of
    /// the content.
    fn compute_checksum(&self) -> Result<(u64, bool)> {
        let mut digest = Digest::new(CrcAlgorithm::Crc64Nvme);
        digest.update(&self.version.size.to_le_bytes());
        let is_complete = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => false,
            file => {
                file.and_then(|file| io::copy(&mut file.take(MAX_CHECKSUM_BYTES), &mut digest))
                    .at(&self.path)?;
                self.version.size <= MAX_CHECKSUM_BYTES
            }
        };
        self.compare_version(FileVersion::read(&self.path))?;
        Ok((digest.finalize(), is_complete))
    }

    fn compare_version(&self, current: io::Result<FileVersion>) -> Result<()> {
        require_unchanged(&self.path, current, |current| {
            let difference = self.version.find_difference(current)?;
            let hint = ". If a stage writes it and reads it back, remove it before the run";
            Some(difference + if self.may_be_output { hint } else { "" })
        })
    }
}

/// The side inputs of a pipeline, in the same order on all ranks.
pub struct SideInputs {
    /// Each file with the checksum that a resumed job must reproduce.
    files: Vec<(SideInput, u64)>,
    read_monitor: ReadMonitor,
}

impl SideInputs {
    /// A collective: fails unless all ranks have found the same `files`, with the same content.
    pub(super) fn new(context: &Context, mut files: Vec<SideInput>) -> Result<Self> {
        files.sort_by(|a, b| (&a.path, a.may_be_output).cmp(&(&b.path, b.may_be_output)));
        files.dedup_by(|a, b| a.path == b.path);
        let (mut content_checksums, mut resume_checksums) = (Vec::new(), Vec::new());
        for file in &files {
            let (checksum, is_complete) = file.compute_checksum()?;
            content_checksums.push((file.path.clone().into_os_string(), checksum));
            resume_checksums.push(if is_complete {
                checksum
            } else {
                checksum ^ file.version.compute_checksum()
            });
        }
        // Each host may have its own copy, so only the content is compared. `reduce` is also a barrier, after
        // which no rank's checksum counts as a program's read.
        let resume_checksums: Vec<u64> =
            context.world.reduce((context.host().clone(), content_checksums), |ranks| {
                let expected = &ranks[0].1;
                for (host, actual) in &ranks[1..] {
                    let mismatch = expected.iter().find(|entry| !actual.contains(entry));
                    if let Some((path, _)) = mismatch.or(actual.iter().find(|entry| !expected.contains(entry))) {
                        return Err(libsu::invalid!(
                            "{}: differs between {} and {host}. It has changed, or is not shared by the hosts",
                            path.display(),
                            ranks[0].0
                        )
                        .into());
                    }
                }
                Ok(resume_checksums)
            })?;
        let read_monitor =
            ReadMonitor::new(files.iter().map(|file| file.may_be_output.then_some(&*file.path)));
        Ok(Self { files: files.into_iter().zip(resume_checksums).collect(), read_monitor })
    }

    /// Lists each file with the checksum that a resumed job must reproduce.
    pub fn list_checksums(&self) -> impl Iterator<Item = (&Path, u64)> {
        self.files.iter().map(|(file, checksum)| (&*file.path, *checksum))
    }

    /// Lists the files of [`Self::list_checksums`] that a program may write, each with whether this host has read it.
    pub fn list_possible_outputs(&self) -> impl Iterator<Item = (&Path, u64, bool)> {
        let files = self.files.iter().enumerate().filter(|(_, (file, _))| file.may_be_output);
        files.map(|(index, (file, checksum))| {
            (&*file.path, *checksum, self.read_monitor.may_have_been_read(index))
        })
    }

    /// Verifies the files as this host has last opened them. It opens none, so it can run after each task.
    pub fn verify_cached(&self) -> Result<()> {
        for (index, (file, _)) in self.files.iter().enumerate() {
            if self.read_monitor.may_have_been_read(index) {
                file.compare_version(file.path.metadata().map(FileVersion::from))?;
            }
        }
        Ok(())
    }

    /// A collective: verifies the files on the server. One that no host has read is an output, and may change.
    pub fn verify_current(&self, context: &Context) -> Result<()> {
        if self.files.is_empty() {
            return Ok(());
        }
        let indexes = 0..self.files.len();
        let read_here =
            Vec::from_iter(indexes.clone().map(|index| self.read_monitor.may_have_been_read(index)));
        let read_anywhere: Vec<bool> = context.world.reduce(read_here, |ranks| {
            Ok(indexes.map(|index| ranks.iter().any(|rank| rank[index])).collect())
        })?;
        let mut refresher = DirectoryRefresher::default();
        for ((file, _), _) in self.files.iter().zip(read_anywhere).filter(|(_, is_read)| *is_read) {
            refresher.refresh_ancestors(&file.path);
            file.compare_version(FileVersion::read(&file.path))?;
        }
        Ok(())
    }
}

/// Lists the paths that a parameter's `value` may name: itself, and the items of a comma-separated list.
pub fn list_candidate_paths(value: &str) -> impl Iterator<Item = &Path> {
    // A velocity field has thousands of numeric lists, and each lookup is a request to the metadata server.
    let is_numeric_list = value.contains(',') && value.split(',').all(|item| item.parse::<f64>().is_ok());
    let items = value.split(',').filter(move |item| item.len() < value.len());
    let candidates = (!is_numeric_list).then(|| [value].into_iter().chain(items));
    candidates.into_iter().flatten().filter(|candidate| !candidate.is_empty()).map(Path::new)
}

/// Records the version of a file that rank 0 has found.
pub(super) fn require_side_input(
    context: &Context,
    path: &Path,
    refresher: &mut DirectoryRefresher,
) -> Result<SideInput> {
    SideInput::find(path, refresher)
        .with_context(|| format!("{}: is not a file on {}", path.display(), context.host()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checksum_of_file_above_limit_is_incomplete() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (length, expected) in [(1000, true), (MAX_CHECKSUM_BYTES + 1, false)] {
            file.as_file().set_len(length).unwrap();
            let input = SideInput::find(file.path(), &mut DirectoryRefresher::default()).unwrap();
            assert_eq!(input.compute_checksum().unwrap().1, expected);
        }
    }
}
