//! Where a data set's fragments lie, and who may remove them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::manifest::{Id, fragment_of};
use crate::transaction::AttemptId;

/// The file in a node-local folder that says which data set it belongs to.
const OWNER: &str = "owner.json";
/// What the names of our folders in a node-local store start with.
const PREFIX: &str = "parsu-";
/// Follows the id in the name of an attempt's directory.
const ATTEMPT_INFIX: &str = ".attempt-";

/// The kind of place that holds a data set's fragments.
///
/// ```
/// use std::path::Path;
///
/// use liblayout::Store;
/// use liblayout::manifest::Id;
///
/// let (line, id) = (Path::new("/shared/line"), Id::random());
/// assert_eq!(Store::Folder.folder(line, id), line);
/// assert!(Store::NodeLocal("/scratch".into()).folder(line, id).starts_with("/scratch"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Store {
    /// The data set's own folder, which every host can read. It may be on Lustre.
    #[default]
    Folder,
    /// A folder with this path on each host's own disk.
    NodeLocal(#[serde(with = "crate::json_path")] PathBuf),
}

impl Store {
    /// The folder with the fragments of the data set `id` at `dataset`.
    pub fn folder(&self, dataset: &Path, id: Id) -> PathBuf {
        match self {
            Self::Folder => dataset.into(),
            Self::NodeLocal(root) => root.join(format!("{PREFIX}{id}")),
        }
    }

    /// Returns this host's directory for the files of `attempt`, if the store is node-local.
    pub fn get_attempt_path(&self, attempt: AttemptId) -> Option<PathBuf> {
        let Self::NodeLocal(root) = self else { return None };
        Some(root.join(format!(
            "{PREFIX}{}{ATTEMPT_INFIX}{}",
            attempt.get_dataset_id(),
            attempt.get_number()
        )))
    }

    /// Returns the attempts that have a directory in this host's part of the store, each with that directory.
    pub fn list_attempts(&self) -> Vec<(AttemptId, PathBuf)> {
        let Self::NodeLocal(root) = self else { return Vec::new() };
        let parse_entry = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let (id, _) = name.strip_prefix(PREFIX)?.split_once(ATTEMPT_INFIX)?;
            Some((AttemptId::from_dataset_id(id.to_owned().try_into().ok()?), entry.path()))
        };
        root.read_dir().into_iter().flatten().flatten().filter_map(parse_entry).collect()
    }
}

/// The data set directory that owns a host's node-local fragments.
///
/// `cp -r` copies a manifest but not the fragments, so a manifest gives no right to remove them. Nor does a path:
/// a copy may be where the original once was. A rename preserves the directory's inode and birth time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// The path at which the data set was written, for messages.
    #[serde(with = "crate::json_path")]
    pub path: PathBuf,
    inode: u64,
    /// The birth time in nanoseconds, which distinguishes a reused inode number. NFS clients may not report it.
    #[serde(default)]
    birth_time: Option<u64>,
    /// When a stored record was written. Its directory is older, which stands in for an unrecorded birth time.
    #[serde(skip)]
    record_time: Option<u64>,
}

impl Owner {
    /// Identifies the data set that is now in `directory`, and is published as `path`.
    pub fn new(directory: &Path, path: &Path) -> Result<Self> {
        let metadata = File::open(directory).and_then(|directory| directory.metadata());
        let metadata = metadata.with_context(|| directory.display().to_string())?;
        let birth_time = convert_to_nanoseconds(metadata.created());
        Ok(Self { path: std::path::absolute(path)?, inode: metadata.ino(), birth_time, record_time: None })
    }

    /// Returns the owner that a node-local directory records, if there is one.
    pub fn read(local_directory: &Path) -> Option<Self> {
        let path = local_directory.join(OWNER);
        let record_time = convert_to_nanoseconds(path.metadata().and_then(|metadata| metadata.modified()));
        Some(Self { record_time, ..serde_json::from_slice(&fs::read(path).ok()?).ok()? })
    }

    /// Records this owner in a node-local directory.
    pub fn write(&self, local_directory: &Path) -> io::Result<()> {
        write_durably(&local_directory.join(OWNER), &serde_json::to_vec(self)?, |path| File::create(path))
    }

    /// Returns whether this record identifies the directory of `other`, whatever its path is.
    pub fn is_same_directory(&self, other: &Self) -> bool {
        let has_birth_time = |actual| match self.birth_time {
            Some(recorded) => actual == recorded,
            None => self.record_time.is_none_or(|record_time| actual <= record_time),
        };
        self.inode == other.inode && other.birth_time.is_none_or(has_birth_time)
    }
}

fn convert_to_nanoseconds(time: io::Result<SystemTime>) -> Option<u64> {
    Some(time.ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos() as u64).filter(|&time| time > 0)
}

/// Removes the fragments and the owner record in a node-local directory, and the directory if it is then empty.
pub fn remove_local_directory(local_directory: &Path) -> Result<()> {
    for entry in local_directory.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().to_str().and_then(fragment_of).is_some() {
            remove_file(&entry.path())?;
        }
    }
    remove_file(&local_directory.join(OWNER))?;
    let _ = fs::remove_dir(local_directory);
    Ok(())
}

/// Removes a file, unless it is gone already.
pub fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(error).with_context(|| path.display().to_string())
        }
        _ => Ok(()),
    }
}

/// Replaces the small file at `path` in one step, once its content is on the disk. `create` makes the draft.
pub fn write_durably(
    path: &Path,
    bytes: &[u8],
    create: impl FnOnce(&Path) -> io::Result<File>,
) -> io::Result<()> {
    let draft = path.with_file_name(format!(".draft-{}", Id::random()));
    let written = create(&draft).and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()));
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Waits until the names in a folder are on the disk.
pub fn sync_folder(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|folder| folder.sync_all()).with_context(|| folder.display().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ownership_follows_a_rename_and_does_not_pass_to_a_directory_at_the_old_path() {
        let parent = tempfile::tempdir().unwrap();
        let [line, moved, local] = ["line", "moved", "local"].map(|name| parent.path().join(name));
        [&line, &local].into_iter().for_each(|path| fs::create_dir(path).unwrap());
        Owner::new(&line, &line).unwrap().write(&local).unwrap();
        fs::rename(&line, &moved).unwrap();
        fs::create_dir(&line).unwrap();
        let is_owner =
            |path: &Path| Owner::read(&local).unwrap().is_same_directory(&Owner::new(path, path).unwrap());
        assert_eq!((is_owner(&moved), is_owner(&line)), (true, false));
    }

    #[test]
    fn the_birth_time_distinguishes_a_reused_inode_and_is_optional() {
        let parse = |json| serde_json::from_str::<Owner>(json).unwrap();
        let original = parse(r#"{"path": "/a", "inode": 7, "birth_time": 1}"#);
        assert!(!original.is_same_directory(&parse(r#"{"path": "/a", "inode": 7, "birth_time": 2}"#)));
        assert!(original.is_same_directory(&parse(r#"{"path": "/b", "inode": 7}"#)));
        let version_1 =
            |record_time| Owner { record_time: Some(record_time), ..parse(r#"{"path": "/a", "inode": 7}"#) };
        assert_eq!(
            [0, 2].map(|record_time| version_1(record_time).is_same_directory(&original)),
            [false, true]
        );
    }
}
