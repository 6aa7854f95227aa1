//! Reading at an offset from a file, from memory, or from the start of a pipe.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};

use super::Layout;
use crate::{Result, invalid, zero_fill};

/// Bytes that can be read in any order.
pub trait ReadAt {
    /// The `count` bytes at `offset`: fewer only where the input ends.
    fn read_at(&mut self, offset: u64, count: usize) -> io::Result<Vec<u8>>;
}

impl ReadAt for &[u8] {
    fn read_at(&mut self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        let rest = self.get(offset as usize..).unwrap_or_default();
        Ok(rest[..count.min(rest.len())].to_vec())
    }
}

/// This moves the file's cursor.
impl ReadAt for &File {
    fn read_at(&mut self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(count);
        self.seek(SeekFrom::Start(offset))?;
        self.take(count as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// A pipe whose start can be examined, and then read as if it had not been.
#[derive(Debug)]
pub struct Prefix<R> {
    seen: Vec<u8>,
    pipe: R,
}

impl<R: Read> Prefix<R> {
    /// Wraps a pipe from which nothing has been read.
    pub fn new(pipe: R) -> Self {
        Self { seen: Vec::new(), pipe }
    }

    /// The stream from `offset` on.
    pub fn stream_from(mut self, offset: u64) -> io::Result<io::Chain<Cursor<Vec<u8>>, R>> {
        self.read_at(offset, 0)?;
        let mut seen = Cursor::new(self.seen);
        seen.set_position(offset);
        Ok(seen.chain(self.pipe))
    }
}

impl<R: Read> ReadAt for Prefix<R> {
    fn read_at(&mut self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        let missing = offset.saturating_add(count as u64).saturating_sub(self.seen.len() as u64);
        self.pipe.by_ref().take(missing).read_to_end(&mut self.seen)?;
        self.seen.as_slice().read_at(offset, count)
    }
}

/// The input that is being recognised.
pub(super) struct Input<'a> {
    pub source: &'a mut dyn ReadAt,
    /// Unknown for a pipe, unless it is short.
    pub length: Option<u64>,
    /// The offset in `source` that is offset 0 here: the size of a tape label.
    pub origin: u64,
}

impl Input<'_> {
    pub fn read(&mut self, offset: u64, count: usize) -> Result<Vec<u8>> {
        let left = self.length.map_or(u64::MAX, |length| length.saturating_sub(offset));
        if left == 0 {
            return Ok(Vec::new());
        }
        let bytes = self.source.read_at(self.origin + offset, left.min(count as u64) as usize);
        bytes.map_err(|error| invalid!("cannot be read at byte {offset}: {error}"))
    }

    /// Applies [`zero_fill::starts_at_boundary`] to the trace boundary at `offset`.
    pub fn is_zero_fill_start(&mut self, offset: u64, layout: &Layout) -> Result<bool> {
        let last_sample = self.read(offset - layout.format.bytes() as u64, layout.format.bytes())?;
        let following = self.read(offset, zero_fill::get_probe_bytes(layout.record_bytes))?;
        Ok(zero_fill::starts_at_boundary(&last_sample, &following, offset))
    }

    /// The `N` bytes at `offset`, if they are all there.
    pub fn block<const N: usize>(&mut self, offset: u64) -> Result<Option<[u8; N]>> {
        Ok(self.read(offset, N)?.try_into().ok())
    }
}
