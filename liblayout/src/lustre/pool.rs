//! The OST pool to which a directory restricts new files.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::decode::{PoolSetting, decode_pool_setting};
use super::layout::read_attribute;
use super::{Mount, Ost};

/// Contains `DEVICE/pools/POOL`, which lists the OSTs of a pool. This holds from Lustre 2.12 to 2.17.
const LOV_DIRECTORY: &str = "/proc/fs/lustre/lov";

/// A named set of OSTs, usually one storage tier.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    /// The name, without that of the file system.
    pub name: String,
    /// The members. Empty if Lustre's parameter files are hidden, as in some containers.
    pub osts: BTreeSet<Ost>,
}

impl Pool {
    /// The pool of new files in `directory`, or `None` if they may use any OST.
    pub fn find_for_directory(directory: &Path) -> Result<Option<Self>> {
        let (Some(mount), Some(name)) = (Mount::of(directory)?, find_pool_name(directory)?) else {
            return Ok(None);
        };
        Self::read_members(name, &Path::new(LOV_DIRECTORY).join(mount.device_name()?).join("pools"))
    }

    /// Lustre ignores a pool that is undefined or has no members, so both give `None`.
    pub(super) fn read_members(name: String, pools_directory: &Path) -> Result<Option<Self>> {
        let path = pools_directory.join(&name);
        let uuids = match fs::read_to_string(&path) {
            Ok(uuids) => uuids,
            Err(error) if error.kind() == ErrorKind::NotFound && pools_directory.exists() => return Ok(None),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {
                return Ok(Some(Self { name, osts: BTreeSet::new() }));
            }
            Err(error) => return Err(error).with_context(|| path.display().to_string()),
        };
        // Each line is `FILESYSTEM-OSTxxxx_UUID`.
        let parse_uuid = |uuid: &str| Ost::from_label(uuid.strip_suffix("_UUID")?.rsplit_once('-')?.1);
        let osts = BTreeSet::from_iter(uuids.lines().filter_map(parse_uuid));
        Ok((!osts.is_empty()).then_some(Self { name, osts }))
    }
}

/// The pool name in the default layout of `directory`, or else the one that it inherits from the root.
pub(super) fn find_pool_name(directory: &Path) -> Result<Option<String>> {
    let read_setting = |path: &Path| {
        match read_attribute(path) {
            Ok(Some(value)) => decode_pool_setting(&value),
            // The attribute needs read permission, which a directory may withhold.
            Err(error) if error.downcast_ref() != Some(&Errno::ACCESS) => Err(error),
            _ => Ok(PoolSetting::Plain(None)),
        }
        .with_context(|| format!("{}: cannot read its default Lustre layout", path.display()))
    };
    let setting = read_setting(directory)?;
    if setting != PoolSetting::Plain(None) {
        return Ok(setting.into_name());
    }
    let directory = fs::canonicalize(directory).with_context(|| directory.display().to_string())?;
    let root = directory.ancestors().take_while(|path| matches!(Mount::of(path), Ok(Some(_)))).last();
    // A plain layout inherits only from a plain layout.
    Ok(match root.map(read_setting).transpose()? {
        Some(PoolSetting::Plain(name)) => name,
        _ => None,
    })
}
