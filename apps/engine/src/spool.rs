//! A file that is written from front to back, and may stay in memory while there is room.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::huge_pages::HugePages;
use crate::{At, Context};

/// Makes the file on disk, when it is needed.
pub type Create<'a> = Box<dyn FnOnce() -> Result<File> + Send + Sync + 'a>;

pub struct Spool<'a> {
    file: File,
    pages: HugePages,
    length: u64,
    /// The file or its folder, for messages.
    name: PathBuf,
    /// While it is in memory: the budget that it draws on, and how to leave.
    memory: Option<(&'a AtomicU64, Create<'a>)>,
}

impl<'a> Spool<'a> {
    /// Goes on with a file on disk from `length`.
    pub fn on_disk(file: File, length: u64, name: PathBuf) -> Self {
        Self { pages: HugePages::of(&file), file, length, name, memory: None }
    }

    /// Starts in memory, and moves to the file that `create` makes when the rank's budget runs out.
    pub fn in_memory(context: &'a Context, name: PathBuf, create: Create<'a>) -> Result<Self> {
        let file = memfd_create("parsu", MemfdFlags::CLOEXEC)?.into();
        Ok(Self {
            pages: HugePages::of(&file),
            file,
            length: 0,
            name,
            memory: Some((&context.spool_memory, create)),
        })
    }

    /// A spool whose file in `folder` has no name, and so cannot be left behind.
    pub fn unnamed(context: &'a Context, folder: PathBuf) -> Result<Self> {
        Self::in_memory(context, folder.clone(), Box::new(move || tempfile::tempfile_in(&folder).at(&folder)))
    }

    /// Writes `bytes` at the end, and returns where they start.
    pub fn append(&mut self, bytes: &[u8]) -> Result<u64> {
        let start = self.length;
        let reserve = |budget: &AtomicU64| {
            budget.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes.len() as u64))
        };
        if self.memory.as_ref().is_some_and(|(budget, _)| reserve(budget).is_err()) {
            self.move_to_disk()?;
        }
        self.length += bytes.len() as u64;
        self.pages
            .write(start, bytes, |offset, bytes| self.file.write_all_at(bytes, offset))
            .at(&self.name)?;
        Ok(start)
    }

    /// Puts what has been written on the disk, and waits for it.
    pub fn sync(&mut self) -> Result<()> {
        self.move_to_disk()?;
        self.pages.trim(&self.file, self.length).and_then(|()| self.file.sync_data()).at(&self.name)
    }

    pub fn is_in_memory(&self) -> bool {
        self.memory.is_some()
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// A path by which this process, and no other, can open the spool for as long as it lives.
    pub fn private_path(&self) -> PathBuf {
        crate::private_path(&self.file)
    }

    /// Leaves memory, if it has not yet.
    pub fn move_to_disk(&mut self) -> Result<()> {
        let Some((budget, create)) = self.memory.take() else { return Ok(()) };
        budget.fetch_add(self.length, Relaxed);
        let mut file = create()?;
        io::copy(&mut self.file, &mut file).at(&self.name)?;
        (self.pages, self.file) = (HugePages::of(&file), file);
        Ok(())
    }
}

impl Drop for Spool<'_> {
    fn drop(&mut self) {
        if let Some((budget, _)) = self.memory {
            budget.fetch_add(self.length, Relaxed);
        }
    }
}
