//! A file that is read by calls or through a map.

#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;

use rustix::fs::{Advice, fadvise};

use super::mapping::Mapping;

const CACHE_LINE: usize = 64;
/// Linux maps this much of a cached file at each fault. That costs less than asking it to populate the map.
const FAULT_AROUND: usize = 64 << 10;
/// Linux follows advice only as far as one request to the device goes.
const LONGEST_ADVICE: u64 = 1 << 20;

/// Mapped reads must run inside [`guard_access`](super::mapping::guard_access).
pub struct Bytes {
    pub file: File,
    pub map: Option<Mapping>,
}

impl Bytes {
    pub fn open(path: &OsStr, mapped: bool) -> io::Result<Self> {
        let file = File::open(path)?;
        let map = mapped.then(|| Mapping::new(&file)).flatten();
        Ok(Self { file, map })
    }

    pub fn is_mapped(&self) -> bool {
        self.mapped(0, 0).is_some()
    }

    /// The bytes at `offset`: in the map, or else in `staging`.
    #[inline]
    pub fn view<'a>(&'a self, offset: u64, length: usize, staging: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
        if let Some(bytes) = self.mapped(offset, length) {
            return Ok(bytes);
        }
        staging.resize(length, 0);
        self.file.read_exact_at(staging, offset).map(|()| &staging[..])
    }

    #[inline]
    pub fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        match self.mapped(offset, into.len()) {
            Some(bytes) => into.copy_from_slice(bytes),
            None => self.file.read_exact_at(into, offset)?,
        }
        Ok(())
    }

    /// Says that these bytes are about to be read. A disk then gets one long request in place of many short
    /// ones, and a map gets its pages, after which they can be prefetched.
    pub fn expect(&self, offset: u64, length: u64) {
        // Both are only advice.
        for part in crate::chunks(offset..offset + length, LONGEST_ADVICE) {
            let _ = fadvise(&self.file, part.start, NonZeroU64::new(part.end - part.start), Advice::WillNeed);
        }
        for stretch in self.mapped(offset, length as usize).unwrap_or_default().chunks(FAULT_AROUND) {
            std::hint::black_box(stretch[0]);
        }
    }

    /// Starts to fetch mapped bytes from memory. The processor does not look ahead across pages by itself,
    /// and a scattered trace is little more than a page.
    #[inline]
    pub fn prefetch(&self, offset: u64, length: usize) {
        for _line in self.mapped(offset, length).unwrap_or_default().chunks(CACHE_LINE) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a prefetch reads nothing that the program can see, and never faults.
            unsafe {
                std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_line.as_ptr().cast());
            }
        }
    }

    #[inline]
    fn mapped(&self, offset: u64, length: usize) -> Option<&[u8]> {
        self.map.as_ref()?.get_bytes()?.get(offset as usize..offset as usize + length)
    }
}
