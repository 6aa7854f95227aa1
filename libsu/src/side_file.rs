//! Files that an operator reads or writes beside its traces.

use std::fs::Permissions;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tempfile::NamedTempFile;

use crate::{Error, Result, invalid, require};

/// The numbers in a file of bare 32-bit floats in this machine's byte order, such as SU's `a2b` writes.
pub fn read_floats(path: &Path) -> Result<Vec<f32>> {
    let bytes = std::fs::read(path).map_err(|error| invalid!("{}: {error}", path.display()))?;
    let (words, rest) = bytes.as_chunks();
    let floats: Vec<f32> = words.iter().copied().map(f32::from_ne_bytes).collect();
    require!(
        rest.is_empty() && floats.iter().all(|value| value.is_finite()),
        "{}: is not a list of 32-bit floats. If it is text, convert it with a2b",
        path.display()
    );
    Ok(floats)
}

/// The destination of a file that an operator writes. All clones share one redirection.
#[derive(Clone, Debug)]
pub struct SidePath {
    target: PathBuf,
    redirection: Arc<OnceLock<PathBuf>>,
}

impl SidePath {
    /// The destination that a parameter names.
    pub fn new(target: PathBuf) -> Self {
        Self { target, redirection: Arc::default() }
    }

    /// The path that the parameter names.
    pub fn get_target(&self) -> &Path {
        &self.target
    }

    /// Makes the operator write to `path`, so that the caller can commit the file with its other outputs.
    /// Only the first call has an effect.
    pub fn redirect_to(&self, path: PathBuf) {
        self.redirection.get_or_init(|| path);
    }

    /// Returns a writer for the destination.
    pub fn create_writer(&self) -> SideFile {
        SideFile::new(self.redirection.get().unwrap_or(&self.target).clone())
    }
}

/// A file that appears whole or not at all. Dropping it before [`SideFile::publish`] leaves nothing.
pub struct SideFile {
    path: PathBuf,
    draft: Option<BufWriter<NamedTempFile>>,
}

impl SideFile {
    /// Names the file. Nothing is created yet.
    pub fn new(path: PathBuf) -> Self {
        Self { path, draft: None }
    }

    /// Appends `bytes`.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.on_draft(|mut draft, _| draft.write_all(bytes).map(|()| Some(draft)))
    }

    /// Gives the file its name.
    pub fn publish(&mut self) -> Result<()> {
        self.on_draft(|draft, path| {
            let file = draft.into_inner()?;
            file.as_file().sync_all()?;
            if is_written_through(path) {
                io::copy(&mut file.reopen()?, &mut std::fs::File::create(path)?)?;
            } else {
                file.persist(path)?;
            }
            Ok(None)
        })
    }

    fn on_draft(&mut self, step: impl FnOnce(Draft, &Path) -> io::Result<Option<Draft>>) -> Result<()> {
        let draft = self.draft.take().map_or_else(|| create_draft(&self.path), Ok);
        let stepped = draft.and_then(|draft| step(draft, &self.path));
        self.draft = stepped
            .map_err(|error| Error::of_writing(&error, format!("{}: {error}", self.path.display())))?;
        Ok(())
    }
}

type Draft = BufWriter<NamedTempFile>;

/// Whether a rename would replace the wrong thing: a device such as `/dev/null`, or a link such as `/dev/stdout`.
fn is_written_through(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| !found.is_file())
}

fn create_draft(path: &Path) -> io::Result<Draft> {
    let folder = if is_written_through(path) {
        std::env::temp_dir()
    } else {
        std::path::absolute(path)?.with_file_name("")
    };
    tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .map(BufWriter::new)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn publish(path: &Path) -> Result<()> {
        let mut file = SideFile::new(path.into());
        file.write(b"new")?;
        file.publish()
    }

    #[test]
    fn a_link_stays_and_its_target_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let (link, target) = (folder.path().join("link"), folder.path().join("target"));
        std::fs::write(&target, "older").unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();
        publish(&link).unwrap();
        assert_eq!((link.is_symlink(), std::fs::read(target).unwrap()), (true, b"new".into()));
    }

    #[test]
    fn a_full_disk_is_no_fault_of_the_input() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("link");
        std::os::unix::fs::symlink("/dev/full", &link).unwrap();
        assert!(matches!(publish(&link), Err(Error::NoRoom(_))));
    }
}
