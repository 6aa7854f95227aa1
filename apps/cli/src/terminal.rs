//! Finding the terminal on which standard error ends up.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileTypeExt;

use console::Term;
use parsu_comm::World;
use rustix::fs::{Mode, OFlags};

/// Standard error, if a person is watching it.
pub fn terminal() -> Option<Term> {
    if io::stderr().is_terminal() {
        return Some(Term::buffered_stderr());
    }
    // mpirun gives a rank a pipe, and passes on what comes through it.
    let is_passed_on = fs::metadata("/dev/stderr").ok()?.file_type().is_fifo() && !World::holds_back_lines();
    let path = fs::read_link(format!("/proc/{}/fd/2", mpirun()?)).ok();
    let path = path.filter(|path| is_passed_on && path.starts_with("/dev"))?;
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let screen = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    screen.is_terminal().then(|| Term::read_write_pair(io::stdin(), Forwarded(screen)))
}

/// The process that is `mpirun`, if this rank is on its host: the parent, or with MPICH a proxy's parent.
fn mpirun() -> Option<u32> {
    let parent = std::os::unix::process::parent_id();
    if !World::is_started_by_hydra() {
        return std::env::var_os("OMPI_COMM_WORLD_SIZE").map(|_| parent);
    }
    let status = fs::read_to_string(format!("/proc/{parent}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

/// Has the size of the launcher's terminal, but writes through the launcher, to stay in order with other lines.
#[derive(Debug)]
struct Forwarded(File);

impl AsRawFd for Forwarded {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

impl Write for Forwarded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stderr().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
