//! Layouts captured from a running Lustre: `NAME.hex` is the attribute, `NAME.getstripe` its meaning.

use std::fs;
use std::path::Path;

use super::{getstripe, skip};
use crate::lustre::Layout;

#[test]
fn the_decoder_agrees_with_lfs_on_every_capture() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/lustre/captures");
    let Ok(entries) = fs::read_dir(&folder) else {
        return skip(&format!("{} is absent", folder.display()));
    };
    let paths = entries.map(|entry| entry.unwrap().path());
    let captures: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "hex")).collect();
    assert!(!captures.is_empty());
    for path in captures {
        let hex = fs::read_to_string(&path).unwrap();
        let byte = |at: usize| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let value: Vec<u8> = (0..hex.trim_end().len()).step_by(2).map(byte).collect();
        let layout = Layout::decode(&value).unwrap_or_else(|error| panic!("{}: {error:#}", path.display()));
        getstripe::assert_agrees(&layout, &fs::read_to_string(path.with_extension("getstripe")).unwrap());
    }
}
