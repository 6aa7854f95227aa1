//! Traces as an HDF5 file that `h5py` and `xarray` open. `docs/hdf5.md` describes the file.

mod array;
mod columns;
mod scales;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use hdf5::types::VarLenUnicode;
use hdf5::{Dataset, File, Location};
use libsu::header::{HeaderLayout, SampleAxis};
use libsu::{Batch, Trace};

use crate::array::Array;
use crate::columns::Columns;

/// The size of a chunk of samples: it stays in a core's cache here, and fits the chunk cache that readers have.
const CHUNK_BYTES: usize = 512 << 10;

/// Writes traces in order, however many come.
///
/// Only [`Writer::finish`] makes the file whole. Syncing it, or removing it after an error, is for the caller.
pub struct Writer {
    samples: Array,
    columns: Columns,
    /// The samples that do not yet fill a chunk.
    pending: Vec<f32>,
    ns: usize,
    traces: usize,
    layout: HeaderLayout,
    /// The axis that all traces so far share.
    axis: Option<SampleAxis>,
    file: File,
}

impl Writer {
    /// Creates or empties the file at `path`, for traces that the commands in `history` made.
    pub fn create(path: &Path, history: &[String], layout: HeaderLayout) -> Result<Self> {
        // Chunks are written whole and once, so a cache would only add a copy.
        // The file has one writer, and `flock` fails on Lustre and NFS mounts without lock support.
        let file = File::with_options()
            .with_fapl(|access| access.chunk_cache(1, 0, 1.0).file_locking(false))
            .create(path);
        let writer = Self {
            samples: Array::new("samples"),
            columns: Columns::new(layout),
            pending: Vec::new(),
            ns: 0,
            traces: 0,
            layout,
            axis: None,
            file: file.map_err(plain)?,
        };
        writer.describe("history", &history.join("\n"))?;
        Ok(writer)
    }

    /// Gives the file a text attribute, such as the `text_header` of SEG-Y input.
    pub fn describe(&self, name: &str, text: &str) -> Result<()> {
        set_text(&self.file, name, text).map_err(plain)
    }

    /// Appends traces, which are as long as those before them.
    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        if self.traces == 0 {
            self.ns = batch.ns();
        }
        ensure!(
            batch.is_empty() || (batch.ns() == self.ns && self.ns > 0),
            "trace {} has ns={}, but the rows of the HDF5 array have {} samples",
            self.traces + 1,
            batch.ns(),
            self.ns
        );
        batch.iter().try_for_each(|trace| self.push_trace(trace)).map_err(plain)
    }

    /// Writes what is left and the axes, and closes the file.
    pub fn finish(mut self) -> Result<()> {
        self.complete().map_err(plain)?;
        let Self { file, samples, columns, .. } = self;
        // The library closes a file with its last object, and only `close` would report a failure then.
        drop((samples, columns));
        file.close().map_err(plain)
    }

    fn push_trace(&mut self, trace @ Trace { header, samples, .. }: Trace) -> hdf5::Result<()> {
        let axis = SampleAxis::from_trace(trace, self.layout);
        self.axis =
            Some(if self.axis.is_none_or(|shared| shared == axis) { axis } else { SampleAxis::INDEX });
        self.traces += 1;
        self.pending.extend_from_slice(samples);
        if size_of_val(&*self.pending) + size_of_val(samples) > CHUNK_BYTES {
            self.write_pending()?;
        }
        self.columns.push(&self.file, header)
    }

    fn write_pending(&mut self) -> hdf5::Result<()> {
        let rows = self.pending.len().checked_div(self.ns).unwrap_or(0);
        self.samples.write(&self.file, self.traces - rows, &[rows, self.ns], &self.pending)?;
        self.pending.clear();
        Ok(())
    }

    fn complete(&mut self) -> hdf5::Result<()> {
        self.write_pending()?;
        let samples = self.samples.finish(self.traces)?.expect("writing, even of no rows, makes the array");
        let columns = self.columns.finish(&self.file)?;
        if !columns.is_empty() {
            // This is how `xarray` knows the columns for labels of the traces, and not for more data.
            set_text(
                &samples,
                "coordinates",
                &Vec::from_iter(columns.iter().map(|(key, _)| key.name)).join(" "),
            )?;
        }
        let along_traces: Vec<&Dataset> =
            columns.iter().map(|(_, column)| column).chain([&samples]).collect();
        scales::trace_dimension(&self.file, self.traces, &along_traces)?;
        scales::sample_dimension(&self.file, self.axis.unwrap_or(SampleAxis::INDEX), self.ns, &samples)?;
        self.file.flush()
    }
}

fn set_text(object: &Location, name: &str, text: &str) -> hdf5::Result<()> {
    let text: VarLenUnicode = text.replace('\0', " ").parse().expect("only a NUL is refused");
    object.new_attr::<VarLenUnicode>().create(name)?.write_scalar(&text)
}

/// The system's error, where there is one: the library buries it in a line of buffer addresses and offsets.
fn plain(error: hdf5::Error) -> anyhow::Error {
    let text = error.to_string();
    let errno = text.split_once("errno = ").and_then(|(_, rest)| rest.split(',').next()?.parse().ok());
    errno.map_or_else(|| anyhow!("HDF5: {text}"), |errno| io::Error::from_raw_os_error(errno).into())
}
