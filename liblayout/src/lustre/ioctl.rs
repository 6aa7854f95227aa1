//! The two Lustre ioctls that have no safe equivalent.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::StatFs;
use rustix::io::{Errno, Result};
use rustix::ioctl::{Opcode, Updater, ioctl, opcode};

use super::wire;

const NAME_BYTES: usize = 128;
const GET_NAME: Opcode = opcode::read::<[u8; NAME_BYTES]>(b'f', 127);
const GET_NAME_BEFORE_2_15: Opcode = opcode::read_write::<usize>(b'f', 131);
const SET_LAYOUT: Opcode = opcode::write::<usize>(b'f', 154);

/// Whether `statfs` describes a Lustre client.
pub fn is_lustre(file_system: &StatFs) -> bool {
    file_system.f_type == 0x0BD0_0BD0
}

/// A descriptor known to be on Lustre. Another driver could give the same ioctl numbers any meaning.
pub struct OnLustre<'a>(BorrowedFd<'a>);

impl<'a> OnLustre<'a> {
    /// `None` if `file` is on another file system.
    pub fn check(file: &'a impl AsFd) -> Result<Option<Self>> {
        Ok(is_lustre(&rustix::fs::fstatfs(file)?).then(|| Self(file.as_fd())))
    }

    /// The name of the mount's data device: `<file system>-clilov-<instance>`.
    pub fn device_name(&self) -> Result<String> {
        let mut name = [0; NAME_BYTES];
        // SAFETY: Lustre answers with a device name, which is at most `NAME_BYTES` long with its NUL.
        unsafe { ioctl(self.0, Updater::<GET_NAME, _>::new(&mut name)) }.or_else(|_| {
            // SAFETY: the older number has the same answer, whatever size it encodes.
            unsafe { ioctl(self.0, Updater::<GET_NAME_BEFORE_2_15, _>::new(&mut name)) }
        })?;
        let name = CStr::from_bytes_until_nul(&name).map_err(|_| Errno::PROTO)?;
        Ok(name.to_string_lossy().into_owned())
    }

    /// Gives a file that has no layout yet the one that `request` describes.
    pub fn set_layout(&self, request: &[u8]) -> Result<()> {
        let mut buffer = [0; wire::MAX_BYTES];
        buffer[..request.len()].copy_from_slice(request);
        // SAFETY: Lustre reads a layout from the buffer and writes one back, and any layout fits.
        unsafe { ioctl(self.0, Updater::<SET_LAYOUT, _>::new(&mut buffer)) }
    }
}

#[cfg(all(test, any(target_arch = "x86_64", target_arch = "aarch64")))]
mod tests {
    use super::*;

    #[test]
    fn the_numbers_are_those_of_lustre() {
        assert_eq!([GET_NAME, GET_NAME_BEFORE_2_15, SET_LAYOUT], [0x8080_667F, 0xC008_6683, 0x4008_669A]);
    }
}
