//! A column for each header key that turns out to be in use.

use hdf5::{Dataset, File, H5Type, Result};
use libsu::header::{HeaderLayout, Kind};
use libsu::{Header, Key};

use crate::array::Array;
use crate::set_text;

/// The headers that are held before they are written, and so the rows in a chunk.
pub const BLOCK: usize = 8192;

pub struct Columns {
    arrays: Vec<(Key, Array)>,
    pending: Vec<Header>,
    /// The bits that are set in any pending header.
    used: Header,
    written: usize,
}

impl Columns {
    pub fn new(layout: HeaderLayout) -> Self {
        let arrays = layout.keys().map(|key| (key, Array::new(key.name))).collect();
        Self { arrays, pending: Vec::new(), used: Header::default(), written: 0 }
    }

    pub fn push(&mut self, file: &File, header: &Header) -> Result<()> {
        self.pending.push(*header);
        self.used.0.iter_mut().zip(&header.0).for_each(|(used, word)| *used |= word);
        if self.pending.len() == BLOCK { self.write_pending(file) } else { Ok(()) }
    }

    /// The columns of the keys that were not zero throughout, all of one length.
    pub fn finish(&mut self, file: &File) -> Result<Vec<(Key, Dataset)>> {
        self.write_pending(file)?;
        let mut columns = Vec::new();
        for (key, array) in &mut self.arrays {
            if let Some(column) = array.finish(self.written)? {
                set_text(&column, "long_name", key.meaning)?;
                columns.push((*key, column));
            }
        }
        Ok(columns)
    }

    /// A key that is zero in the whole block is skipped, which is also how a column can start late.
    fn write_pending(&mut self, file: &File) -> Result<()> {
        for (key, array) in self.arrays.iter_mut().filter(|(key, _)| self.used.get(*key) != 0.0) {
            let values = self.pending.iter().map(|header| header.get(*key));
            match key.kind {
                Kind::I16 => write(array, file, self.written, values.map(|value| value as i16)),
                Kind::U16 => write(array, file, self.written, values.map(|value| value as u16)),
                Kind::I32 => write(array, file, self.written, values.map(|value| value as i32)),
                Kind::F32 => write(array, file, self.written, values.map(|value| value as f32)),
            }?;
        }
        self.written += self.pending.len();
        self.pending.clear();
        self.used = Header::default();
        Ok(())
    }
}

fn write<T: H5Type>(
    array: &mut Array,
    file: &File,
    first: usize,
    values: impl Iterator<Item = T>,
) -> Result<()> {
    let values = Vec::from_iter(values);
    array.write(file, first, &[values.len()], &values)
}
