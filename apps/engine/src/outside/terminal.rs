//! A pseudoterminal, for programs that refuse any other standard output.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

/// Opens a pseudoterminal that passes bytes on unchanged, and returns its master and its slave.
///
/// `openpty` cannot set close-on-exec, without which another thread's child would keep the slave open.
pub fn open_pseudoterminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let master = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open("/dev/ptmx")?;
    let check_status = |status| if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) };
    // SAFETY: `master` is open, TIOCGPTPEER returns a new descriptor that nothing else owns, and all-zero bytes are
    // a valid `termios`.
    unsafe {
        check_status(libc::unlockpt(master.as_raw_fd()))?;
        let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
        let slave =
            OwnedFd::from_raw_fd(check_status(libc::ioctl(master.as_raw_fd(), libc::TIOCGPTPEER, flags))?);
        let mut attributes = std::mem::zeroed();
        check_status(libc::tcgetattr(slave.as_raw_fd(), &mut attributes))?;
        libc::cfmakeraw(&mut attributes);
        check_status(libc::tcsetattr(slave.as_raw_fd(), libc::TCSANOW, &attributes))?;
        Ok((master.into(), slave))
    }
}
