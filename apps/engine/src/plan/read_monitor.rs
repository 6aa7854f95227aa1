//! Detects whether files are read on this host, which distinguishes an unknown program's inputs from its outputs.

use std::ffi::OsString;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

/// Monitors a list of files with inotify. A file that is not monitored counts as read.
pub struct ReadMonitor {
    inotify: Option<OwnedFd>,
    /// The watches of each file that is monitored and has not been read.
    unread_files: Mutex<Vec<Option<FileWatches>>>,
}

struct FileWatches {
    /// Reports `read` calls, also on a descriptor that is open for writing.
    file_watch: i32,
    /// Reports that a read-only descriptor was closed, also if the file was mapped or has been replaced.
    directory_watch: i32,
    file_name: OsString,
}

impl ReadMonitor {
    /// Starts to monitor the entries of `paths` that are not `None`.
    pub fn new<'a>(paths: impl Iterator<Item = Option<&'a Path>> + Clone) -> Self {
        let is_needed = paths.clone().any(|path| path.is_some());
        let inotify =
            is_needed.then(|| inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()).flatten();
        let add_watches = |path: Option<&Path>| {
            let (inotify, path) = (inotify.as_ref()?, path?.canonicalize().ok()?);
            Some(FileWatches {
                file_watch: inotify::add_watch(inotify, &path, WatchFlags::ACCESS | WatchFlags::ONESHOT)
                    .ok()?,
                directory_watch: inotify::add_watch(inotify, path.parent()?, WatchFlags::CLOSE_NOWRITE)
                    .ok()?,
                file_name: path.file_name()?.into(),
            })
        };
        Self { unread_files: Mutex::new(paths.map(add_watches).collect()), inotify }
    }

    /// Whether any process on this host may have read the file at `index` since monitoring started.
    pub fn may_have_been_read(&self, index: usize) -> bool {
        let mut unread_files = self.unread_files.lock();
        let (Some(inotify), Some(_)) = (&self.inotify, &unread_files[index]) else { return true };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = events.next() {
            let is_read = |watches: &mut FileWatches| {
                let has_name =
                    event.file_name().is_some_and(|name| name.to_bytes() == watches.file_name.as_bytes());
                event.events().contains(ReadFlags::QUEUE_OVERFLOW)
                    || (event.wd() == watches.file_watch && event.events().contains(ReadFlags::ACCESS))
                    || (event.wd() == watches.directory_watch && has_name)
            };
            unread_files.iter_mut().for_each(|watches| drop(watches.take_if(is_read)));
        }
        unread_files[index].is_none()
    }
}
