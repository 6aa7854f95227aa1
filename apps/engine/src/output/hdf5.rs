//! An HDF5 file that is being written.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use libsu::Batch;

use super::Form;
use crate::At;
use crate::huge_pages::HugePages;

pub struct Hdf5File {
    writer: Option<parsu_hdf5::Writer>,
    /// The same file, which only the library writes.
    pub file: File,
    pages: HugePages,
    /// The name that it will have.
    name: PathBuf,
}

impl Hdf5File {
    pub fn create(path: &Path, name: &Path, form: &Form) -> Result<Self> {
        let file = File::open(path).at(name)?;
        // The library takes only names in UTF-8.
        let writer = parsu_hdf5::Writer::create(
            &crate::private_path(&file),
            &form.history,
            form.content.header_layout,
        )
        .at(name)?;
        if let Some(headers) = &form.content.segy {
            writer.describe("text_header", &headers.text.to_string()).at(name)?;
        }
        Ok(Self { writer: Some(writer), pages: HugePages::of(&file), file, name: name.into() })
    }

    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        self.writer.iter_mut().try_for_each(|writer| writer.push(batch)).at(&self.name)?;
        self.pages.cover(self.file.metadata().at(&self.name)?.len().saturating_sub(1));
        Ok(())
    }

    /// Closes the file, and waits until it is on the disk.
    pub fn finish(&mut self) -> Result<()> {
        self.writer.take().map_or(Ok(()), parsu_hdf5::Writer::finish).at(&self.name)?;
        self.file.sync_data().at(&self.name)
    }
}
