//! Reading a disk past the page cache.
//!
//! Linux follows advice to read ahead with small pages, and making and dropping those takes the cores longer than
//! a fast disk takes to fill them. Data that is too large for the cache gains nothing by passing through it.

use std::fs::File;
use std::io::IoSliceMut;
use std::os::unix::fs::{FileExt, OpenOptionsExt};

use rustix::fs::fstatfs;
use rustix::io::{Errno, ReadWriteFlags, preadv2};

/// Nothing is read ahead, so shorter reads would leave the disk idle between them.
pub const SHORTEST_READ: u64 = 128 << 10;
/// Threads read in different places, and a spinning disk loses little by seeking between reads of this length.
pub const LONGEST_READ: u64 = 8 << 20;
/// What offsets, lengths and addresses must be multiples of.
const BLOCK: usize = 4096;

/// Whether the byte at `offset` has to come from the disk. A very quick one may answer the question with it.
pub fn is_on_disk_only(file: &File, offset: u64) -> bool {
    preadv2(file, &mut [IoSliceMut::new(&mut [0])], offset, ReadWriteFlags::NOWAIT) == Err(Errno::AGAIN)
}

pub struct Direct(File);

impl Direct {
    /// Opens `file` again, if it lies on a disk of this host. Over a network, reading ahead is worth more.
    pub fn of(file: &File) -> Option<Self> {
        let system = fstatfs(file).ok()?.f_type;
        let open = || File::options().read(true).custom_flags(libc::O_DIRECT).open(crate::private_path(file));
        (system == libc::EXT4_SUPER_MAGIC || system == libc::XFS_SUPER_MAGIC).then(open)?.ok().map(Self)
    }

    /// Reads `length` bytes at `offset` into `staging`, and returns where they start there. After a failure, an
    /// ordinary read will say why.
    pub fn read(&self, offset: u64, length: usize, staging: &mut Vec<u8>) -> Option<usize> {
        let lead = offset as usize % BLOCK;
        let blocks = (lead + length).next_multiple_of(BLOCK);
        staging.resize(staging.len().max(blocks + BLOCK), 0);
        let start = staging.as_ptr().align_offset(BLOCK);
        let count = self.0.read_at(&mut staging[start..][..blocks], offset - lead as u64).ok()?;
        (count >= lead + length).then_some(start + lead)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn reads_may_start_and_end_anywhere_within_the_file() {
        let (file, mut staging) = (tempfile::tempfile().unwrap(), Vec::new());
        let bytes = Vec::from_iter((0..1_000_001u32).map(|index| (index % 251) as u8));
        file.write_all_at(&bytes, 0).and_then(|()| file.sync_data()).unwrap();
        let Some(direct) = Direct::of(&file) else {
            return writeln!(std::io::stderr(), "skipped direct reads: TMPDIR is on neither ext4 nor XFS")
                .unwrap();
        };
        for part in [0..200_000, 4095..500_001, 700_003..bytes.len()] {
            let start = direct.read(part.start as u64, part.len(), &mut staging).unwrap();
            assert!(staging[start..][..part.len()] == bytes[part]);
        }
        assert_eq!(direct.read(900_000, 150_000, &mut staging), None);
    }
}
