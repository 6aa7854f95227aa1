//! An array that grows by rows.

use hdf5::{Dataset, Extent, File, H5Type, Hyperslab, Result, SimpleExtents, SliceOrIndex};
use ndarray::ArrayViewD;

/// A chunked data set that is made by its first write. Rows that are never written read as zeros.
pub struct Array {
    name: &'static str,
    dataset: Option<Dataset>,
}

impl Array {
    pub fn new(name: &'static str) -> Self {
        Self { name, dataset: None }
    }

    /// Writes a block of this `shape` from row `first` on.
    ///
    /// The first block gives its shape to the chunks, so that a small file is not padded to a large chunk.
    pub fn write<T: H5Type>(
        &mut self,
        file: &File,
        first: usize,
        shape: &[usize],
        values: &[T],
    ) -> Result<()> {
        let dataset = match &mut self.dataset {
            Some(dataset) => dataset,
            none => none.insert(create::<T>(file, self.name, shape)?),
        };
        if values.is_empty() {
            return Ok(());
        }
        let rows = first..first + shape[0];
        grow(dataset, rows.end)?;
        let block = [rows.into()].into_iter().chain(shape[1..].iter().map(|_| SliceOrIndex::from(..)));
        dataset.write_slice(ArrayViewD::from_shape(shape, values)?, Hyperslab::from(Vec::from_iter(block)))
    }

    /// The data set, with `rows` rows, if there was any write.
    pub fn finish(&mut self, rows: usize) -> Result<Option<Dataset>> {
        self.dataset.take().map(|dataset| grow(&dataset, rows).map(|()| dataset)).transpose()
    }
}

fn create<T: H5Type>(file: &File, name: &str, block: &[usize]) -> Result<Dataset> {
    // No chunk may be empty, or longer than a fixed dimension.
    let across =
        block[1..].iter().map(|&size| if size == 0 { Extent::resizable(0) } else { Extent::fixed(size) });
    let extents = SimpleExtents::from_vec([Extent::resizable(0)].into_iter().chain(across).collect());
    let chunk = Vec::from_iter(block.iter().map(|&size| size.max(1)));
    file.new_dataset::<T>().chunk(chunk).shape(extents).create(name)
}

fn grow(dataset: &Dataset, rows: usize) -> Result<()> {
    let mut shape = dataset.get_shape()?;
    shape[0] = rows;
    dataset.resize(shape)
}
