//! A pipe from a launcher, which ends when the launcher has. An `ssh` or a daemon that it started may keep the
//! other end open for much longer.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

pub struct Outlet {
    pipe: File,
    has_exited: Arc<AtomicBool>,
}

impl Outlet {
    pub fn new(pipe: Option<impl Into<OwnedFd>>, has_exited: &Arc<AtomicBool>) -> Self {
        Self { pipe: pipe.expect("it was asked for").into().into(), has_exited: has_exited.clone() }
    }
}

impl Read for Outlet {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        loop {
            // All that it wrote is in the pipe by the time that it exits, so the flag is read first.
            let had_exited = self.has_exited.load(SeqCst);
            match poll(&mut [PollFd::new(&self.pipe, PollFlags::IN)], Some(&PATIENCE)) {
                Ok(0) if had_exited => return Ok(0),
                Ok(0) | Err(rustix::io::Errno::INTR) => {}
                _ => return self.pipe.read(bytes),
            }
        }
    }
}
