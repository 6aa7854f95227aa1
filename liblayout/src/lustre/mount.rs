//! A mounted Lustre file system, and the OSTs that this host sees in it.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::fs::{Mode, OFlags};

use super::ioctl::{OnLustre, is_lustre};
use super::{Ost, Server};

/// Where a client lists its connections to OSTs: from Lustre 2.12, and before.
const DEVICE_FOLDERS: [&str; 2] = ["/sys/fs/lustre/osc", "/proc/fs/lustre/osc"];
/// The kernel's own limit.
const MAX_SYMLINKS: usize = 40;

/// The Lustre mount that holds some path.
#[derive(Clone, Debug)]
pub struct Mount {
    path: PathBuf,
}

impl Mount {
    /// `None` if `path`, which must exist, is on another kind of file system.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        let file_system = rustix::fs::statfs(path)
            .with_context(|| format!("{}: cannot tell which file system it is on", path.display()))?;
        Ok(is_lustre(&file_system).then(|| Self { path: path.to_owned() }))
    }

    /// The OSTs in order, each with the server that this host uses or is trying: it may be down.
    ///
    /// Empty where Lustre's files are hidden, as in some containers.
    pub fn osts(&self) -> Result<Vec<(Ost, Server)>> {
        self.device_name()
            .and_then(|name| read_osts(&name, &DEVICE_FOLDERS.map(Path::new)))
            .with_context(|| format!("{}: cannot list the OSTs of its file system", self.path.display()))
    }

    /// Asks a folder, because touching a file can hang on a dead OST.
    pub(super) fn device_name(&self) -> Result<String> {
        for folder in folder_of(&self.path)?.ancestors() {
            // Someone else's folder may allow search but not reading.
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
            let Ok(folder) = rustix::fs::open(folder, flags, Mode::empty()) else { continue };
            let Some(folder) = OnLustre::check(&folder)? else { break };
            return Ok(folder.device_name()?);
        }
        bail!("no folder above it on Lustre can be read")
    }
}

/// The real path of the folder that `path` is or lies in, found without a `stat` of any file.
fn folder_of(path: &Path) -> Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_SYMLINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    if rustix::fs::open(&path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).is_err() {
        path.pop();
    }
    Ok(fs::canonicalize(path)?)
}

fn read_osts(device_name: &str, folders: &[&Path]) -> Result<Vec<(Ost, Server)>> {
    let (file_system, instance) = device_name
        .rsplit_once("-clilov-")
        .with_context(|| format!("Lustre gives the mount the unexpected name {device_name:?}"))?;
    // The instance tells this mount's devices from those of other mounts and of a metadata server.
    let (prefix, suffix) = (format!("{file_system}-"), format!("-osc-{instance}"));
    let ost_of = |device: &str| Ost::from_label(device.strip_prefix(&prefix)?.strip_suffix(&suffix)?);

    let mut devices = BTreeSet::new();
    for folder in folders {
        let entries = match fs::read_dir(folder) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {
                continue;
            }
            entries => entries.with_context(|| folder.display().to_string())?,
        };
        for entry in entries {
            let device = entry.with_context(|| folder.display().to_string())?.file_name();
            devices.extend(device.to_str().and_then(ost_of).map(|ost| (ost, device)));
        }
    }

    // The file cannot be read while a device is being set up or taken down.
    let server_of = |device| {
        let read = |folder: &&Path| fs::read_to_string(folder.join(&device).join("ost_conn_uuid")).ok();
        folders.iter().find_map(read).map_or(Server::Unknown, |nid| Server::from_nid(&nid))
    };
    Ok(devices.into_iter().map(|(ost, device)| (ost, server_of(device))).collect())
}

#[cfg(test)]
mod tests {
    use tempfile::{TempDir, tempdir};

    use super::*;

    fn devices(devices: &[(&str, Option<&str>)]) -> TempDir {
        let folder = tempdir().unwrap();
        for (device, nid) in devices {
            let device = folder.path().join(device);
            fs::create_dir(&device).unwrap();
            if let Some(nid) = nid {
                fs::write(device.join("ost_conn_uuid"), format!("{nid}\n")).unwrap();
            }
        }
        folder
    }

    #[test]
    fn only_the_devices_of_this_mount_count() {
        let folder = devices(&[
            ("a-b-OST000a-osc-ff01", Some("192.0.2.2@tcp")),
            ("a-b-OST0002-osc-ff01", Some("0@lo")),
            ("a-b-OST0003-osc-MDT0000", Some("0@lo")),
            ("a-b-OST0004-osc-ff02", Some("0@lo")),
            ("a-OST0005-osc-ff01", Some("0@lo")),
        ]);
        assert_eq!(
            read_osts("a-b-clilov-ff01", &[folder.path()]).unwrap(),
            [(Ost(2), Server::ThisHost), (Ost(10), Server::Address("192.0.2.2".into()))]
        );
    }

    #[test]
    fn the_older_folder_supplies_what_the_newer_lacks() {
        let newer = devices(&[("fs-OST0000-osc-1", None), ("fs-OST0001-osc-1", None)]);
        let older = devices(&[("fs-OST0000-osc-1", Some("0@lo"))]);
        assert_eq!(
            read_osts("fs-clilov-1", &[newer.path(), older.path()]).unwrap(),
            [(Ost(0), Server::ThisHost), (Ost(1), Server::Unknown)]
        );
    }

    #[test]
    fn hidden_device_folders_give_no_osts() {
        assert_eq!(read_osts("fs-clilov-1", &[&tempdir().unwrap().path().join("absent")]).unwrap(), []);
    }

    #[test]
    fn a_link_belongs_to_the_folder_of_its_target() {
        let top = tempdir().unwrap();
        let data = top.path().canonicalize().unwrap().join("data");
        fs::create_dir(&data).unwrap();
        fs::write(data.join("line.su"), "").unwrap();
        std::os::unix::fs::symlink("data/line.su", top.path().join("link.su")).unwrap();
        for path in [data.clone(), data.join("line.su"), top.path().join("link.su")] {
            assert_eq!(folder_of(&path).unwrap(), data);
        }
    }
}
