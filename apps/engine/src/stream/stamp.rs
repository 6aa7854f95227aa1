//! The modification times that mark a fragment as unmodified since it was indexed.
//!
//! The writer sets the index's time exactly [`INDEX_TIME_OFFSET`] before the fragment's. A write to either file
//! destroys that relation, and so does a copy that does not preserve times, which could make two times equal.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

const INDEX_TIME_OFFSET: Duration = Duration::from_secs(3600);
/// The fragment's time is this far in the past, so that a later write changes it at any timestamp granularity.
const FRAGMENT_TIME_OFFSET: Duration = Duration::from_secs(2);

/// Stamps a complete fragment and its index, after their last write.
///
/// Only a file's owner may set its times. If that fails, readers check the fragment's headers and do not skip it.
pub fn stamp_fragment(fragment: &File, index: &File) {
    let set_times = || -> io::Result<()> {
        // Whole seconds survive tar and Lustre. The file's own time comes from the server's clock.
        let seconds = Duration::from_secs(fragment.metadata()?.mtime().try_into().unwrap_or(0));
        let time = SystemTime::UNIX_EPOCH + seconds - FRAGMENT_TIME_OFFSET;
        fragment.set_modified(time)?;
        index.set_modified(time - INDEX_TIME_OFFSET)
    };
    let _ = set_times();
}

/// Whether `fragment` and `index` have the times that [`stamp_fragment`] gave them.
pub fn is_stamped(fragment: &File, index: &File) -> bool {
    let get_time = |file: &File| file.metadata().and_then(|metadata| metadata.modified()).ok();
    let expected_time = get_time(index).and_then(|time| time.checked_add(INDEX_TIME_OFFSET));
    expected_time.is_some() && get_time(fragment) == expected_time
}
