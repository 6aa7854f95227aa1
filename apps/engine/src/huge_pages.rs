//! Writing a file that lives in memory by huge pages.
//!
//! tmpfs and `memfd` hand out 4 kB at a time, and the accounting for each page costs four times as much as
//! filling it. `MADV_COLLAPSE` (Linux 6.1) gives a file 2 MB at once, wherever that range has its first bytes.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ptr::null_mut;

use rustix::fs::fstatfs;
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

const HUGE_PAGE: u64 = 2 << 20;
/// A short file would leave most of its huge page empty.
const SHORTEST_FILE: u64 = 2 * HUGE_PAGE;
/// The `libc` crate has this for glibc on some CPUs only. It is the same on all.
const MADV_COLLAPSE: i32 = 25;

/// Follows one writer of a file. It does nothing for a file on a disk.
#[derive(Default)]
pub struct HugePages {
    /// The file, open for reading, while it is worth asking.
    file: Option<File>,
    /// The start of the last page that was asked for.
    last: u64,
}

impl HugePages {
    pub fn of(file: &File) -> Self {
        let is_in_memory = fstatfs(file).is_ok_and(|system| system.f_type == libc::TMPFS_MAGIC);
        let reopen = || File::open(crate::private_path(file)).ok();
        Self { file: is_in_memory.then(reopen).flatten(), last: 0 }
    }

    /// Writes `bytes` at `offset` by means of `write`, stopping at the start of each huge page to ask for it.
    pub fn write(
        &mut self,
        mut offset: u64,
        mut bytes: &[u8],
        mut write: impl FnMut(u64, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        while self.file.is_some() {
            let through_first_byte = (offset.next_multiple_of(HUGE_PAGE) + 1 - offset) as usize;
            let Some(part) = bytes.split_off(..through_first_byte) else { break };
            write(offset, part)?;
            offset += part.len() as u64;
            self.cover(offset - 1);
        }
        write(offset, bytes)
    }

    /// Asks for a huge page around the byte at `offset`, which has been written.
    pub fn cover(&mut self, offset: u64) {
        let start = offset - offset % HUGE_PAGE;
        if start < SHORTEST_FILE || std::mem::replace(&mut self.last, start) == start {
            return;
        }
        // Only a page that was busy is worth another try. Otherwise the kernel has none, or does not know how.
        self.file.take_if(|file| {
            collapse(file, start).is_err_and(|error| error.kind() != io::ErrorKind::WouldBlock)
        });
    }

    /// Gives back what lies beyond the end of the file.
    pub fn trim(&self, file: &File, length: u64) -> io::Result<()> {
        if self.last > 0 { file.set_len(length) } else { Ok(()) }
    }
}

fn collapse(file: &File, start: u64) -> io::Result<()> {
    let page = HUGE_PAGE as usize;
    // SAFETY: the file is mapped over addresses that were just reserved for it, to align it, and nothing is
    // ever accessed through them. The advice keeps the file's content.
    unsafe {
        let room = mmap_anonymous(null_mut(), 2 * page, ProtFlags::empty(), MapFlags::PRIVATE)?;
        let aligned = room.map_addr(|address| address.next_multiple_of(page));
        let collapsed = mmap(aligned, page, ProtFlags::READ, MapFlags::SHARED | MapFlags::FIXED, file, start)
            .map_err(io::Error::from)
            .and_then(|map| match libc::madvise(map, page, MADV_COLLAPSE) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            });
        munmap(room, 2 * page)?;
        collapsed
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use rustix::fs::{MemfdFlags, memfd_create};

    use super::*;

    #[test]
    fn two_writers_of_one_file_leave_each_other_s_bytes_alone() {
        let file = File::from(memfd_create("test", MemfdFlags::CLOEXEC).unwrap());
        let bytes = Vec::from_iter((0..13_000_001u32).map(|index| (index % 251) as u8));
        let (front, back) = bytes.split_at(7_000_000);
        for (start, part, step) in [(front.len(), back, 5_000_000), (0, front, 1 << 18)] {
            let mut pages = HugePages::of(&file);
            for (offset, chunk) in (start as u64..).step_by(step).zip(part.chunks(step)) {
                pages.write(offset, chunk, |offset, bytes| file.write_all_at(bytes, offset)).unwrap();
            }
        }
        assert!(std::fs::read(crate::private_path(&file)).unwrap() == bytes);
    }
}
