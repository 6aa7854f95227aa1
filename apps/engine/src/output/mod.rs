//! Writing: where work lies until it is whole, and how it becomes `OUT`.

mod adoption;
mod assemble;
mod destination;
mod file_part;
mod finished;
mod format;
#[cfg(feature = "hdf5")]
mod hdf5;
mod journal;
mod journal_io;
mod replicate;
mod sites;
mod workspace;
mod writer;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
pub use assemble::assign_first_slots;
pub use destination::{Destination, Kind};
pub use finished::Finished;
pub use format::{Form, Format, Target};
pub use journal::{PhaseId, Record};
use liblayout::Store;
use liblayout::manifest::{Outline, is_dataset, is_manifest_name};
use libsu::{ByteOrder, Key};
pub use replicate::Transfer;
pub use sites::Sites;
pub use workspace::Workspace;
pub use writer::{Parcel, Writer, Written};

use crate::At;
use crate::transaction::{is_silly_rename, load_manifest_for_removal};

/// Where a job's traces go.
#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    /// A folder of fragments.
    Dataset(PathBuf),
    /// One file.
    File(PathBuf, Format),
    /// Standard output.
    Stream,
}

/// Whether to go on from what an earlier run left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Resume {
    /// No. Its work is discarded only with `force`.
    #[default]
    No,
    /// Yes, and refuse if it was another job.
    Yes,
    /// If it was the same job. Otherwise as [`Resume::No`].
    IfSame,
}

/// When the copies that a checkpoint makes of the input are removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReplicaLife {
    /// Once the results of the tasks that read them are safe.
    Task,
    /// When the job ends.
    #[default]
    Job,
    /// Never: they become part of the input data set.
    Keep,
}

/// How output is written.
#[derive(Clone, Debug, Default)]
pub struct Writing {
    /// Whether an existing output may be replaced.
    pub force: bool,
    /// The number of equal fragments. By default they follow the input, or else the ranks.
    pub parts: Option<usize>,
    /// Whether fragments are spread evenly even where that moves data.
    pub spread: bool,
    /// The key whose gathers no fragment may cut.
    pub key: Option<Key>,
    /// The byte order. By default that of the input.
    pub order: Option<ByteOrder>,
    /// Whether SEG-Y gets IBM floats.
    pub ibm: bool,
    /// The store of the fragments, whose root may be relative. By default the store of the input.
    pub store: Option<Store>,
    /// The copies of each fragment. By default as many as the input has.
    pub copies: Option<usize>,
    /// Whether the job is to survive the loss of a host whatever the number of copies.
    pub checkpoint: Option<ReplicaLife>,
    /// Whether to go on from an earlier run.
    pub resume: Resume,
}

impl Output {
    /// Tells the form of `OUT` from its name.
    pub fn named(name: &Path) -> Self {
        let path: PathBuf = name.components().collect();
        match Format::of(&path) {
            _ if name == Path::new("-") => Self::Stream,
            Some(format) => Self::File(path, format),
            _ => Self::Dataset(path),
        }
    }

    /// The path, unless it is a stream.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Dataset(path) | Self::File(path, _) => Some(path),
            Self::Stream => None,
        }
    }

    /// The format of its traces.
    pub fn format(&self) -> Format {
        match self {
            Self::File(_, format) => *format,
            Self::Dataset(_) | Self::Stream => Format::Su,
        }
    }

    /// Whether only rank 0 can write it, from front to back.
    pub(crate) fn is_sequential(&self) -> bool {
        *self == Self::Stream || self.format() == Format::Hdf5
    }

    /// Refuses to replace what must not be replaced. Returns the manifest of a data set that will be.
    pub(crate) fn check_existing(&self, force: bool) -> Result<Option<Outline>> {
        let Some(path) = self.path().filter(|path| path.symlink_metadata().is_ok()) else { return Ok(None) };
        let name = path.display();
        match self {
            Self::Dataset(_) => {
                ensure!(is_dataset(path), "{name}: exists and is not a data set, so it is not replaced")
            }
            _ => ensure!(path.is_file(), "{name}: exists and is not a plain file, so it is not replaced"),
        }
        ensure!(force, "{name}: exists. Give --force to replace it");
        if path.is_file() {
            return Ok(None);
        }
        let manifest = load_manifest_for_removal(path)?;
        let result = rustix::fs::access(path, rustix::fs::Access::WRITE_OK);
        result.map_err(std::io::Error::from).at(format!("cannot replace {name}"))?;
        let listed: std::collections::HashSet<PathBuf> = manifest.files(path, None).into_iter().collect();
        for entry in path.read_dir().at(path)? {
            let entry = entry.at(path)?;
            let is_manifest = entry.file_name().to_str().is_some_and(is_manifest_name);
            if !(listed.contains(&entry.path()) || is_manifest || is_silly_rename(&entry.path())) {
                bail!(
                    "{}: is not part of the data set, so {name} is not replaced. Move it out first",
                    entry.path().display()
                );
            }
        }
        Ok(Some(manifest))
    }
}

/// Returns the size of a file that another host may have written. `open` revalidates what NFS has cached.
fn read_file_size(path: &Path) -> std::io::Result<u64> {
    Ok(std::fs::File::open(path)?.metadata()?.len())
}

/// Where `path` is or would be, with links followed.
pub fn real_path(path: &Path) -> Result<PathBuf> {
    path.canonicalize().or_else(|error| {
        let absolute = std::path::absolute(path.components().as_path())?;
        // A link dangles while its target is between the two renames of a commit. A cycle gives another error.
        if let (Ok(target), std::io::ErrorKind::NotFound) = (absolute.read_link(), error.kind()) {
            return real_path(&absolute.with_file_name(target));
        }
        let (Some(folder), Some(name)) = (absolute.parent(), absolute.file_name()) else {
            return Err(error.into());
        };
        Ok(folder.canonicalize().at(format!("cannot write {}", path.display()))?.join(name))
    })
}

/// Refuses to write at `output` if that is, holds or lies in one of the `inputs`.
pub fn refuse_overlap(output: &Path, inputs: &[std::ffi::OsString]) -> Result<()> {
    let real = real_path(output)?;
    for (input, named) in
        inputs.iter().filter_map(|named| Some((Path::new(named).canonicalize().ok()?, named)))
    {
        let relation = match (real.starts_with(&input), input.starts_with(&real)) {
            (true, true) => "is",
            (true, false) => "lies inside",
            (false, true) => "holds",
            (false, false) => continue,
        };
        bail!(
            "{}: {relation} the input {}, and input is never changed. Choose another name",
            output.display(),
            named.display()
        );
    }
    Ok(())
}
