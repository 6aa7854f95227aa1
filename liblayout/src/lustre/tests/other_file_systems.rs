//! Paths that are not on Lustre. The temporary folder stands for them.

use tempfile::tempdir;

use crate::lustre::{CreateError, Layout, Mount, Ost, create_on, create_wide};

#[test]
fn another_file_system_has_no_mount_and_no_layouts() {
    let folder = tempdir().unwrap();
    assert!(Mount::of(folder.path()).unwrap().is_none());
    assert!(Layout::of(folder.path()).unwrap().is_none());
}

#[test]
fn a_missing_path_is_an_error_that_names_it() {
    let path = tempdir().unwrap().path().join("absent.su");
    assert!(Mount::of(&path).unwrap_err().to_string().contains("absent.su"));
    assert!(Layout::of(&path).unwrap_err().to_string().contains("absent.su"));
}

#[test]
fn placing_a_file_elsewhere_fails_and_leaves_nothing() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("part.su");
    assert!(matches!(create_on(&path, Ost(0), None), Err(CreateError::Other(_))));
    assert!(create_wide(&path).unwrap_err().to_string().ends_with("part.su: not on Lustre"));
    assert!(!path.exists());
}
