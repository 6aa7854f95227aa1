//! One lane's part of a single output file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use liblayout::lustre::Layout;
use parsu_comm::{SharedFile, World};

use crate::At;
use crate::huge_pages::HugePages;

/// The most that is held back to fill a stripe.
const WIDEST_STRIPE: u64 = 64 << 20;

pub struct FilePart {
    /// Where the first trace of the file goes.
    pub start: u64,
    pub file: File,
    /// The same file through MPI-IO, under a launcher.
    shared: Option<SharedFile>,
    pages: HugePages,
    /// The name that the file will have.
    name: PathBuf,
    /// On Lustre, writes end on multiples of this, so that no two ranks want one stripe's lock.
    stripe: Option<u64>,
    /// Bytes that wait for the end of their stripe, and where they go.
    held: (u64, Vec<u8>),
}

impl FilePart {
    /// Opens the file at `path`, whose traces begin at `start`, and which will be published as `name`.
    pub fn open(world: &World, path: &Path, name: &Path, start: u64) -> Result<Self> {
        let file = File::options().write(true).open(path).at(path)?;
        Ok(Self {
            start,
            shared: world.is_launched().then(|| SharedFile::open(world, path)).transpose().at(name)?,
            pages: HugePages::of(&file),
            file,
            name: name.into(),
            stripe: Layout::of(path)?
                .and_then(|layout| layout.stripe_size())
                .map(|size| size.clamp(1, WIDEST_STRIPE)),
            held: Default::default(),
        })
    }

    /// Writes `bytes`, which follow those of the last call.
    pub fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let Some(stripe) = self.stripe else { return self.write_now(offset, bytes) };
        self.held.0 = offset - self.held.1.len() as u64;
        self.held.1.extend_from_slice(bytes);
        let end = offset + bytes.len() as u64;
        self.flush((end - end % stripe).saturating_sub(self.held.0) as usize)
    }

    /// Waits until all that was written is on the disk.
    pub fn sync(&mut self) -> Result<()> {
        self.flush(self.held.1.len())?;
        self.shared
            .iter_mut()
            .try_for_each(SharedFile::sync)
            .and_then(|()| self.file.sync_data())
            .at(&self.name)
    }

    fn flush(&mut self, length: usize) -> Result<()> {
        let (offset, mut bytes) = std::mem::take(&mut self.held);
        self.write_now(offset, bytes.drain(..length).as_slice())?;
        self.held = (offset + length as u64, bytes);
        Ok(())
    }

    fn write_now(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let write = |offset, bytes: &[u8]| match &mut self.shared {
            Some(shared) => shared.write_at(bytes, offset),
            None => self.file.write_all_at(bytes, offset),
        };
        self.pages.write(offset, bytes, write).at(&self.name)
    }
}
