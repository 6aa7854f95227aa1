//! The permissions of outputs, of work directories, and of node-local directories.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown};
use std::path::Path;

use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};
use serde::{Deserialize, Serialize};

const OWNER_ALL: u32 = 0o700;
const GROUP_ALL: u32 = 0o070;
const GROUP_READ: u32 = 0o040;
const GROUP_WRITE: u32 = 0o020;
const GROUP_SEARCH: u32 = 0o010;
const OTHER_ALL: u32 = 0o007;
const OTHER_SEARCH: u32 = 0o001;
const STICKY: u32 = 0o1000;
const SET_GROUP_ID: u32 = 0o2000;
const MODE_BITS: u32 = 0o7777;

const ACL_ATTRIBUTE: &str = "system.posix_acl_access";
/// `XATTR_SIZE_MAX`.
const MAX_ACL_BYTES: usize = 64 << 10;

/// Who may access a file or directory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Access {
    mode: u32,
    group: u32,
    acl: Option<Vec<u8>>,
    is_directory: bool,
}

impl Access {
    /// Reads the permissions of `path`.
    pub fn read(path: &Path) -> io::Result<Self> {
        let (metadata, mut buffer) = (path.metadata()?, vec![0; MAX_ACL_BYTES]);
        let acl = getxattr(path, ACL_ATTRIBUTE, &mut buffer[..]).ok().map(|length| buffer[..length].to_vec());
        Ok(Self {
            mode: metadata.mode() & MODE_BITS,
            group: metadata.gid(),
            acl,
            is_directory: metadata.is_dir(),
        })
    }

    /// Gives `path` these permissions. If its group or ACL cannot be set, the group gets no more than other users.
    pub fn apply(&self, path: &Path) -> io::Result<()> {
        // An ACL that the directory's default has added would admit more users. Most files have none to remove.
        if self.acl.is_none() {
            let _ = removexattr(path, ACL_ATTRIBUTE);
        }
        let current = path.metadata()?;
        let has_group = current.gid() == self.group || chown(path, None, Some(self.group)).is_ok();
        let is_exact = has_group
            && self.acl.iter().all(|acl| setxattr(path, ACL_ATTRIBUTE, acl, XattrFlags::empty()).is_ok());
        let mode = if is_exact { self.mode } else { self.mode & (!GROUP_ALL | (self.mode & OTHER_ALL) << 3) };
        // A file system without modes reports one for all files, and rejects chmod.
        if current.mode() & MODE_BITS == mode && self.acl.is_none() {
            return Ok(());
        }
        fs::set_permissions(path, Permissions::from_mode(mode))
    }

    /// Gives every entry of `directory` these permissions.
    pub fn apply_to_entries(&self, directory: &Path) -> io::Result<()> {
        directory.read_dir()?.try_for_each(|entry| self.apply(&entry?.path()))
    }

    /// Returns the permissions of a directory for the users whom this file or directory admits.
    pub fn to_directory_access(&self) -> Self {
        let search_bits = if self.is_directory { 0 } else { (self.mode & 0o044) >> 2 };
        let mut mode = self.mode & (GROUP_ALL | OTHER_ALL) | OWNER_ALL | search_bits;
        // With an ACL, the group bits are its mask, and the group itself may have no access.
        if self.acl.is_some() {
            mode &= !GROUP_ALL | (mode & OTHER_ALL) << 3;
        }
        Self { mode, group: self.group, acl: None, is_directory: true }
    }

    /// Returns the permissions that admit, anywhere, only users whom these admit below `parent`.
    ///
    /// A node-local directory lacks the protection that the ancestors of its data set give.
    pub fn restrict_to_ancestors(&self, parent: &Path) -> io::Result<Self> {
        let mut access = self.to_directory_access();
        for ancestor in parent.ancestors() {
            access = access.restrict_to_directory(&Self::read(ancestor)?);
        }
        Ok(access)
    }

    fn restrict_to_directory(self, directory: &Self) -> Self {
        let (group_bits, other_bits) = (self.mode & GROUP_ALL, self.mode & OTHER_ALL);
        let (group, group_bits) = match directory.mode & (GROUP_SEARCH | OTHER_SEARCH) {
            bits if bits == GROUP_SEARCH | OTHER_SEARCH => return self,
            GROUP_SEARCH if directory.acl.is_some() => (self.group, 0),
            GROUP_SEARCH if directory.group == self.group => (self.group, group_bits),
            GROUP_SEARCH => (directory.group, group_bits & other_bits << 3),
            _ => (self.group, 0),
        };
        Self { mode: OWNER_ALL | group_bits, group, ..self }
    }
}

/// Creates a directory for unfinished work, with `access` or else by the umask.
///
/// If the parent's group may replace the directory and may read it, the group may also write it, so that its
/// members can resume and remove each other's work.
pub fn create_work_directory(path: &Path, access: Option<&Access>) -> io::Result<()> {
    DirBuilder::new().mode(if access.is_some() { OWNER_ALL } else { 0o777 }).create(path)?;
    restrict_work_directory(path, access)
}

/// Gives an existing directory the permissions of [`create_work_directory`].
pub fn restrict_work_directory(path: &Path, access: Option<&Access>) -> io::Result<()> {
    if let Some(access) = access {
        // New files inherit the group.
        Access { mode: access.mode | SET_GROUP_ID, ..access.clone() }.apply(path)?;
    }
    let parent = path.parent().unwrap_or(path).metadata()?;
    if parent.mode() & (GROUP_WRITE | STICKY) == GROUP_WRITE {
        let own = path.metadata()?;
        // Changing the group must not admit more readers.
        let may_change_group = access.is_none() && own.mode() & OTHER_SEARCH != 0;
        let has_group =
            own.gid() == parent.gid() || (may_change_group && chown(path, None, Some(parent.gid())).is_ok());
        if has_group && own.mode() & (GROUP_READ | GROUP_WRITE) == GROUP_READ {
            fs::set_permissions(path, Permissions::from_mode(own.mode() | GROUP_WRITE))?;
        }
    }
    Ok(())
}

/// Creates the root of a node-local store and its missing ancestors, each with the mode of its parent.
///
/// Whoever may create it can then share it: `/scratch/parsu` is sticky and world-writable if `/scratch` is.
pub fn create_store_root(root: &Path) -> io::Result<()> {
    let Some(parent) = root.parent().filter(|_| !root.is_dir()) else { return Ok(()) };
    create_store_root(parent)?;
    match fs::create_dir(root) {
        Err(_) if root.is_dir() => Ok(()),
        Err(error) => Err(error),
        Ok(()) => {
            let inherited = Access::read(parent)?;
            Access { mode: inherited.mode | OWNER_ALL, ..inherited }.apply(root)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_access(mode: u32, group: u32) -> Access {
        Access { mode, group, acl: None, is_directory: true }
    }

    #[test]
    fn an_ancestor_limits_access_to_the_users_who_can_search_it() {
        for (own, ancestor, expected) in [
            ((0o755, 1), (0o755, 2), (0o755, 1)),
            ((0o755, 1), (0o700, 1), (0o700, 1)),
            ((0o775, 1), (0o2750, 1), (0o770, 1)),
            ((0o775, 1), (0o750, 2), (0o750, 2)),
            ((0o750, 1), (0o750, 2), (0o700, 2)),
            ((0o755, 1), (0o705, 2), (0o700, 1)),
        ] {
            let restricted =
                build_access(own.0, own.1).restrict_to_directory(&build_access(ancestor.0, ancestor.1));
            assert_eq!(restricted, build_access(expected.0, expected.1), "{own:?} below {ancestor:?}");
        }
    }

    #[test]
    fn an_acl_mask_grants_nothing_to_the_owning_group() {
        let with_acl = Access { acl: Some(Vec::new()), ..build_access(0o750, 1) };
        assert_eq!(with_acl.to_directory_access().mode, 0o700);
        assert_eq!(build_access(0o755, 1).restrict_to_directory(&with_acl).mode, 0o700);
    }

    #[test]
    fn an_inherited_acl_is_removed_and_a_recorded_one_is_restored() {
        // Version 2, then the tag, permissions and id of: the owner, user 7, the group, the mask, and others.
        let entries = [
            (0x01u16, 6u16, u32::MAX),
            (0x02, 4, 7),
            (0x04, 0, u32::MAX),
            (0x10, 4, u32::MAX),
            (0x20, 0, u32::MAX),
        ];
        let encode_entry = |(tag, bits, id): (u16, u16, u32)| {
            [&tag.to_le_bytes()[..], &bits.to_le_bytes(), &id.to_le_bytes()].concat()
        };
        let acl = [2u32.to_le_bytes().to_vec(), entries.map(encode_entry).concat()].concat();
        let file = tempfile::NamedTempFile::new().unwrap();
        let without_acl = Access::read(file.path()).unwrap();
        if setxattr(file.path(), ACL_ATTRIBUTE, &acl, XattrFlags::empty()).is_err() {
            return io::Write::write_all(&mut io::stderr(), b"skipped ACLs: TMPDIR does not support them\n")
                .unwrap();
        }
        let with_acl = Access::read(file.path()).unwrap();
        for expected in [without_acl, with_acl] {
            expected.apply(file.path()).unwrap();
            assert_eq!(Access::read(file.path()).unwrap(), expected);
        }
    }

    #[test]
    fn a_store_root_inherits_the_mode_of_its_parent() {
        let parent = tempfile::tempdir().unwrap();
        fs::set_permissions(&parent, Permissions::from_mode(0o1777)).unwrap();
        create_store_root(&parent.path().join("parsu/store")).unwrap();
        assert_eq!(Access::read(&parent.path().join("parsu/store")).unwrap().mode, 0o1777);
    }
}
