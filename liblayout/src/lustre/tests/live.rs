//! Tests on a real Lustre. They need `lfs`, and `SU_LUSTRE_DIR` naming a writable folder of a file
//! system whose OSTs all take new files.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use super::{at, getstripe, skip};
use crate::lustre::{CreateError, HostView, Layout, MapFile, Mount, Ost, OstMap, create_on, create_wide};

/// Runs `test` in a fresh folder, with the OSTs of its file system.
fn on_lustre(test: impl FnOnce(&Path, &[Ost])) {
    let Some(parent) = std::env::var_os("SU_LUSTRE_DIR") else {
        return skip("SU_LUSTRE_DIR is not set");
    };
    let folder = tempfile::tempdir_in(parent).unwrap();
    test(folder.path(), &osts_of(folder.path()));
}

fn osts_of(path: &Path) -> Vec<Ost> {
    let mount = Mount::of(path).unwrap().expect("SU_LUSTRE_DIR is not on Lustre");
    mount.osts().unwrap().into_iter().map(|(ost, _)| ost).collect()
}

fn lfs(arguments: &str, path: &Path) -> String {
    let output = Command::new("lfs").args(arguments.split(' ')).arg(path).output().unwrap();
    assert!(output.status.success(), "lfs {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn layout_of(path: &Path) -> Layout {
    Layout::of(path).unwrap().unwrap()
}

#[test]
fn the_osts_are_those_that_lfs_lists() {
    on_lustre(|folder, osts| {
        let text = lfs("osts", folder);
        let listed = text.lines().filter_map(|line| line.split_once(':')?.0.parse().ok()).map(Ost);
        assert_eq!(osts, listed.collect::<Vec<_>>());
    });
}

#[test]
fn a_file_leads_to_its_mount_through_a_link_and_an_unreadable_folder() {
    on_lustre(|folder, osts| {
        let elsewhere = tempfile::tempdir().unwrap();
        let (path, link) = (folder.join("line.su"), elsewhere.path().join("link.su"));
        fs::write(&path, "").unwrap();
        symlink(&path, &link).unwrap();
        fs::set_permissions(folder, Permissions::from_mode(0o100)).unwrap();
        let found = osts_of(&link);
        fs::set_permissions(folder, Permissions::from_mode(0o700)).unwrap();
        assert_eq!(found, osts);
    });
}

#[test]
fn one_view_is_enough_to_give_every_ost_a_host() {
    on_lustre(|folder, osts| {
        let view = HostView::here("here", &Mount::of(folder).unwrap().unwrap()).unwrap();
        println!("{view:?}");
        let mut map = OstMap::build(&[view], &MapFile::default());
        map.look_up_names();
        println!("{:?}", map.iter().collect::<Vec<_>>());
        assert!(osts.iter().all(|&ost| map.host(ost).is_some()));
    });
}

#[test]
fn a_file_lands_on_the_ost_asked_for_whatever_the_folder_prefers() {
    on_lustre(|folder, osts| {
        lfs("setstripe -E 1M -c 1 -E eof -c -1", folder);
        for &ost in osts {
            let (partial, path) = (folder.join("partial"), folder.join(ost.0.to_string()));
            let mut file = create_on(&partial, ost, None).unwrap();
            file.write_all(b"trace").unwrap();
            file.sync_all().unwrap();
            fs::rename(&partial, &path).unwrap();
            assert_eq!(lfs("getstripe -i", &path).trim(), ost.0.to_string());
            assert_eq!(at(&layout_of(&path), 0), (vec![ost.0], u64::MAX));
            assert_eq!(fs::read(&path).unwrap(), b"trace");
        }
    });
}

#[test]
fn an_absent_ost_is_unavailable_and_leaves_no_file() {
    on_lustre(|folder, osts| {
        for ost in [osts.last().unwrap().0 + 1, 0xFFFF, 0x10000].map(Ost) {
            let outcome = create_on(&folder.join("part.su"), ost, None);
            assert!(matches!(outcome, Err(CreateError::Unavailable { .. })), "{outcome:?}");
            assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
        }
    });
}

#[test]
fn an_existing_file_is_kept_and_no_ost_is_blamed() {
    on_lustre(|folder, osts| {
        let path = folder.join("part.su");
        fs::write(&path, "trace").unwrap();
        assert!(matches!(create_on(&path, osts[0], None), Err(CreateError::Other(_))));
        assert!(create_wide(&path).is_err());
        assert_eq!(fs::read(&path).unwrap(), b"trace");
    });
}

#[test]
fn a_wide_file_has_a_stripe_on_every_ost() {
    on_lustre(|folder, osts| {
        let path = folder.join("line.su");
        create_wide(&path).unwrap();
        let stripe_size = layout_of(&path).stripe_size().unwrap();
        assert_eq!(lfs("getstripe -S", &path).trim(), stripe_size.to_string());
        let layout = layout_of(&path);
        let used: BTreeSet<_> = (0..osts.len() as u64).flat_map(|n| layout.at(n * stripe_size).0).collect();
        assert!(used.iter().eq(osts), "{used:?}");
    });
}

#[test]
fn the_decoder_agrees_with_lfs_before_and_after_a_write() {
    on_lustre(|folder, _| {
        for (number, arguments) in [
            "setstripe -c -1 -S 192K",
            "setstripe -C 5 -S 1M",
            "setstripe -E 1M -c 1 -E 4M -c -1 -S 1M -E eof -c -1",
            "setstripe -E 64K -L mdt -E eof -c 1",
            "setstripe -E eof -z 64M -c 1",
            "mirror create -N -c 1 -N -c -1 -S 1M",
        ]
        .into_iter()
        .enumerate()
        {
            let path = folder.join(number.to_string());
            lfs(arguments, &path);
            getstripe::assert_agrees(&layout_of(&path), &lfs("getstripe", &path));
            fs::write(&path, vec![1; 2 << 20]).unwrap();
            getstripe::assert_agrees(&layout_of(&path), &lfs("getstripe", &path));
            assert_ne!(at(&layout_of(&path), 1 << 20).0, [0; 0], "{arguments}");
        }
    });
}

#[test]
fn a_folder_lies_on_no_ost_whatever_its_template() {
    on_lustre(|folder, osts| {
        let listed = format!("-o {}", osts[0].0);
        for template in ["-c 2", "-c -1", &listed, "-E 1M -c 1 -E eof -c -1", &format!("-E eof {listed}")] {
            lfs(&format!("setstripe {template}"), folder);
            assert_eq!(at(&layout_of(folder), 0), (vec![], u64::MAX), "{template}");
        }
    });
}

#[test]
fn the_layout_follows_a_migration() {
    on_lustre(|folder, osts| {
        let (path, last) = (folder.join("part.su"), osts.last().unwrap().0);
        create_on(&path, osts[0], None).unwrap().write_all(b"trace").unwrap();
        lfs(&format!("migrate -o {last}"), &path);
        assert_eq!(at(&layout_of(&path), 0), (vec![last], u64::MAX));
    });
}
