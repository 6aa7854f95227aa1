//! The layout of `OUT.partial`, and the storage of records in it.
//!
//! ```text
//! lease/STATE-TOKEN   the one token, which is replaced by rename
//! record-ID/          an immutable record, which the token refers to
//! attempt-N-ID/       the files of one run
//! ```
//!
//! Tokens and records are encoded in the names of empty directories. On Lustre, reading a file needs its storage
//! server, which may be the lost host, whereas a name needs only the metadata server.

use std::ffi::OsString;
use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Environment;
use crate::manifest::Id;

/// The bytes that fit in a file name as hexadecimal digits, after a prefix.
const BYTES_PER_NAME: usize = 120;

/// One run of an operation. No two runs have the same.
///
/// Its upper 48 bits are random and shared by the attempts at one operation. Its lower 16 bits count attempts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AttemptId(u64);

impl AttemptId {
    pub(super) fn generate(number: u16) -> Self {
        Self(Id::random().into()).with_number(number)
    }

    pub(super) fn with_number(self, number: u16) -> Self {
        Self(self.0 >> u16::BITS << u16::BITS | u64::from(number))
    }

    /// Returns whether this is `other`, or an earlier attempt at the same operation.
    pub fn is_at_or_before(self, other: Self) -> bool {
        self.with_number(0) == other.with_number(0) && self <= other
    }

    /// Returns the attempt's number, from 1.
    pub fn get_number(self) -> u16 {
        self.0 as u16
    }

    /// Returns the id of the data set that this attempt writes.
    pub fn get_dataset_id(self) -> Id {
        self.to_hex().try_into().expect("an id is 16 hexadecimal digits")
    }

    /// Returns the attempt that wrote the data set `id`.
    pub fn from_dataset_id(id: Id) -> Self {
        Self(id.into())
    }

    /// Parses the name of an attempt's directory.
    pub fn parse_name(name: &str) -> Option<Self> {
        let (_, id) = name.strip_prefix("attempt-")?.split_once('-')?;
        u64::from_str_radix(id, 16).ok().map(Self)
    }

    fn to_hex(self) -> String {
        format!("{:016x}", self.0)
    }
}

impl fmt::Display for AttemptId {
    /// Writes the name of its directory.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "attempt-{}-{}", self.get_number(), self.to_hex())
    }
}

/// An entry of `OUT.partial`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Entry {
    Lease,
    /// A directory that a run is about to rename to `lease`.
    LeaseDraft(Id),
    Record(Id),
    Attempt(AttemptId),
}

impl Entry {
    fn parse(name: &str) -> Option<Self> {
        let parse_id = |text: &str| Id::try_from(text.to_owned()).ok();
        let entry = match name.split_once('-') {
            None => Self::Lease,
            Some(("lease", id)) => Self::LeaseDraft(parse_id(id)?),
            Some(("record", id)) => Self::Record(parse_id(id)?),
            Some(_) => Self::Attempt(AttemptId::parse_name(name)?),
        };
        (entry.get_name() == name).then_some(entry)
    }

    fn get_name(self) -> String {
        match self {
            Self::Lease => "lease".into(),
            Self::LeaseDraft(id) => format!("lease-{id}"),
            Self::Record(id) => format!("record-{id}"),
            Self::Attempt(attempt) => attempt.to_string(),
        }
    }
}

/// The directory `OUT.partial` of one output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartialDirectory {
    output: OsString,
}

impl PartialDirectory {
    /// `output` is absolute, and its parent is canonical.
    pub fn new(output: &Path) -> Self {
        Self { output: output.into() }
    }

    /// Returns the directory at `path`, if it has the name and only the entries of one.
    pub fn recognize(path: &Path) -> Option<Self> {
        let directory =
            path.extension().filter(|&end| end == "partial").map(|_| Self::new(&path.with_extension("")))?;
        directory.list_entries(&super::System::default()).is_ok().then_some(directory)
    }

    /// Returns the path of `OUT`.
    pub fn get_output_path(&self) -> &Path {
        self.output.as_ref()
    }

    /// Returns the directory that contains both `OUT` and `OUT.partial`.
    pub fn get_parent_path(&self) -> &Path {
        get_parent(self.get_output_path())
    }

    /// Returns the path of `OUT.partial`.
    pub fn get_path(&self) -> PathBuf {
        let mut path = self.output.clone();
        path.push(".partial");
        path.into()
    }

    /// Returns the directory of an attempt.
    pub fn get_attempt_path(&self, attempt: AttemptId) -> PathBuf {
        self.get_entry_path(Entry::Attempt(attempt))
    }

    /// Discards what this host has cached of an earlier directory at the same path.
    pub fn refresh(&self, environment: &impl Environment) {
        environment.refresh_directory(self.get_parent_path());
        environment.refresh_directory(&self.get_path());
    }

    pub(super) fn get_entry_path(&self, entry: Entry) -> PathBuf {
        self.get_path().join(entry.get_name())
    }

    /// Fails if the directory has an entry that no transaction creates.
    pub(super) fn list_entries(&self, environment: &impl Environment) -> io::Result<Vec<Entry>> {
        let parse_entry = |(path, is_directory): (PathBuf, bool)| {
            let name = get_file_name(&path);
            Entry::parse(&name).filter(|_| is_directory).ok_or_else(|| {
                io::Error::other(format!(
                    "contains {name}, which this release of parsu did not create. Move it away"
                ))
            })
        };
        environment.list_directory(&self.get_path())?.into_iter().map(parse_entry).collect()
    }

    /// Stores a record durably under a new id.
    pub(super) fn write_record(&self, environment: &impl Environment, record: &impl Serialize) -> Result<Id> {
        let id = Id::random();
        let path = self.get_entry_path(Entry::Record(id));
        let write = || -> Result<()> {
            environment.create_directory(&path)?;
            for (index, chunk) in postcard::to_stdvec(record)?.chunks(BYTES_PER_NAME).enumerate() {
                environment.create_directory(&path.join(format!("{index:05}-{}", hex::encode(chunk))))?;
            }
            Ok(environment.sync_directory(&path)?)
        };
        write().map(|()| id).with_context(|| self.get_path().display().to_string())
    }

    pub(super) fn read_record<T: DeserializeOwned>(
        &self,
        environment: &impl Environment,
        id: Id,
    ) -> Result<T> {
        let path = self.get_entry_path(Entry::Record(id));
        let read = || -> Result<T> {
            environment.refresh_directory(&self.get_path());
            let mut entries = environment.list_directory(&path)?;
            entries.sort();
            let chunks: Option<Vec<_>> = entries.iter().map(|(path, _)| decode_name(path)).collect();
            Ok(postcard::from_bytes(&chunks.context("invalid name")?.concat())?)
        };
        read().with_context(|| format!("{}: cannot read the transaction record", path.display()))
    }
}

/// Returns the bytes in a file name of the form `PREFIX-HEX`.
pub(super) fn decode_name(path: &Path) -> Option<Vec<u8>> {
    hex::decode(get_file_name(path).split_once('-')?.1).ok()
}

pub(super) fn get_file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

pub(super) fn get_parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Returns whether an operation failed because its path has been removed, possibly by another host.
pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle)
}

/// Maps the error for an absent path to the default value.
pub(super) fn ignore_absent<T: Default>(result: io::Result<T>) -> io::Result<T> {
    result.or_else(|error| if is_absent(&error) { Ok(T::default()) } else { Err(error) })
}

/// Removes as much of a directory tree as possible, and returns the first error.
pub(super) fn remove_tree(environment: &impl Environment, directory: &Path) -> Result<()> {
    // Most directories of a transaction are empty.
    if ignore_absent(environment.remove_directory(directory)).is_ok() {
        return Ok(());
    }
    let entries = ignore_absent(environment.list_directory(directory));
    let mut result = Ok(());
    for (path, is_directory) in entries.with_context(|| directory.display().to_string())? {
        result = result.and(if is_directory {
            remove_tree(environment, &path)
        } else {
            ignore_absent(environment.remove_file(&path)).with_context(|| path.display().to_string())
        });
    }
    result?;
    ignore_absent(environment.remove_directory(directory)).with_context(|| directory.display().to_string())
}

/// Returns whether `path` is, or is inside, the `OUT.partial` of some output.
pub fn is_unfinished(path: &Path) -> bool {
    path.ancestors().any(|ancestor| PartialDirectory::recognize(ancestor).is_some())
}
