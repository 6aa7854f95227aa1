//! Outputs beside the traces: the side files of operators, pictures, and the report.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use liblayout::access::Access;
use liblayout::transaction::{Environment, System};

use crate::At;

/// The limit of Linux on the symbolic links in one path.
const MAX_LINK_COUNT: usize = 40;

/// What a side output contains.
pub enum Content {
    Bytes(Vec<u8>),
    /// A file at an absolute path, or relative to the directory of the latest attempt that has written it.
    Draft(PathBuf),
    /// The report, which is known only at the commit.
    Report,
}

pub struct SideOutput {
    pub destination: Destination,
    pub content: Content,
}

/// What a path that the user named leads to.
#[derive(PartialEq)]
pub enum Destination {
    /// A regular file at this canonical path, which the commit creates or replaces.
    File(PathBuf),
    /// A device, a pipe or an open descriptor such as `/dev/stdout`. It is written just before the commit.
    Stream(PathBuf),
}

impl Destination {
    /// Resolves `path`, and fails if it could not be written.
    pub fn resolve(path: &Path) -> Result<Self> {
        let (destination, writable) = match follow_links(path).at(path)? {
            Some(real) => (Self::File(real.clone()), real.with_file_name("")),
            None => (Self::Stream(path.into()), path.into()),
        };
        let check_access =
            |path: &Path| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).map_err(io::Error::from);
        check_access(&writable).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(destination)
    }

    pub fn get_file_path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Stream(_) => None,
        }
    }
}

/// Returns the canonical path of the regular or absent file that `path` leads to, or `None` for a stream.
fn follow_links(path: &Path) -> Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINK_COUNT {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { bail!("is a directory") };
        path = parent.canonicalize()?.join(name);
        if path.starts_with("/proc") {
            return Ok(None);
        }
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Some(path)),
            Err(error) => return Err(error.into()),
            Ok(metadata) if metadata.is_symlink() => path = path.with_file_name(path.read_link()?),
            Ok(metadata) => {
                ensure!(!metadata.is_dir(), "is a directory");
                return Ok(metadata.is_file().then_some(path));
            }
        }
    }
    bail!("too many levels of symbolic links")
}

impl SideOutput {
    /// Writes the content to a stream, or durably to `staging_path` with the permissions of the file it replaces.
    pub fn stage(&self, staging_path: Option<&Path>, attempt_paths: &[PathBuf], report: &[u8]) -> Result<()> {
        let (Destination::File(target) | Destination::Stream(target)) = &self.destination;
        let write = || -> io::Result<()> {
            let mut source: Box<dyn Read> = match &self.content {
                Content::Bytes(bytes) => Box::new(&bytes[..]),
                Content::Report => Box::new(report),
                Content::Draft(path) => {
                    let draft = attempt_paths.iter().rev().find_map(|directory| {
                        let path = directory.join(path);
                        System::default().refresh_directory(&path.with_file_name(""));
                        File::open(path).ok()
                    });
                    Box::new(
                        draft.ok_or_else(|| io::Error::other("the stage that names it did not write it"))?,
                    )
                }
            };
            let Some(staging_path) = staging_path else {
                return io::copy(&mut source, &mut fs::OpenOptions::new().append(true).open(target)?)
                    .map(drop);
            };
            let access = Access::read(target).ok();
            let mode = if access.is_some() { 0o600 } else { 0o666 };
            let mut file = File::options().write(true).create_new(true).mode(mode).open(staging_path)?;
            io::copy(&mut source, &mut file)?;
            access.iter().try_for_each(|access| access.apply(staging_path))?;
            file.sync_all()
        };
        write().at(target)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_to_a_file_that_may_be_absent_and_descriptors_are_streams() {
        let directory = tempfile::tempdir().unwrap();
        let [dangling, to_stdout, cycle] =
            ["dangling", "stdout", "cycle"].map(|name| directory.path().join(name));
        for (target, link) in [("absent", &dangling), ("/dev/stdout", &to_stdout), ("cycle", &cycle)] {
            symlink(target, link).unwrap();
        }
        let expected = directory.path().canonicalize().unwrap().join("absent");
        assert_eq!(follow_links(&dangling).unwrap(), Some(expected));
        assert_eq!(
            [&to_stdout, Path::new("/dev/null")].map(|path| follow_links(path).unwrap()),
            [None, None]
        );
        assert!(follow_links(&cycle).is_err() && follow_links(directory.path()).is_err());
    }
}
