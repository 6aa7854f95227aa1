//! The formats of a single output file, and what each needs beyond the traces.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, anyhow};
use libsu::header::{HeaderLayout, SuKeys};
use libsu::segy::{self, FileHeaders, FloatFormat, Losses, Summary};
use libsu::{Batch, ByteOrder, key_order, su_file};

use crate::stream::Content;
use crate::stream::index::swap_key_sets;
use crate::{At, Context};

/// The format of a single output file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Seismic Un*x.
    #[default]
    Su,
    /// SEG-Y.
    Segy,
    /// HDF5, which one rank writes.
    Hdf5,
}

impl Format {
    /// The format that a file name's ending stands for.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "su" => Some(Self::Su),
            "sgy" | "segy" => Some(Self::Segy),
            "h5" => Some(Self::Hdf5),
            _ => None,
        }
    }
}

/// How a phase's traces are turned into bytes, and what is said of them around those.
#[derive(Clone, Debug, Default)]
pub struct Form {
    pub format: Format,
    pub floats: FloatFormat,
    /// What the traces will be like, as far as is known beforehand. Its sort keys are only candidates.
    pub content: Content,
    pub history: Vec<String>,
    pub target: Target,
}

/// What SU traces are written to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// Fragments that only parsu reads, or copies of fragments.
    #[default]
    Internal,
    /// The fragments of the result.
    Dataset,
    /// A file or stream without metadata.
    SingleFile,
}

impl Form {
    pub fn order(&self) -> ByteOrder {
        self.content.byte_order
    }

    /// Converts the traces to their stored form. For SEG-Y, returns what the file headers must say of them.
    pub fn encode(&self, context: &Context, batch: &mut Batch) -> Result<Summary> {
        if self.format == Format::Segy {
            let losses = segy::remove_su_keys(batch, self.content.header_layout)?;
            let summary = Summary::from_batch(batch, self.content.sorting.and_then(|sorting| sorting.key));
            context.tally.lose(losses + segy::encode(batch, self.floats, self.order()));
            return Ok(summary);
        }
        if self.format == Format::Hdf5 {
            // No column holds the time scalar. The sample axis is exact even where it cannot be removed.
            for trace in batch.iter_mut().filter(|trace| trace.header.get_time_scalar() != 1.0) {
                let mut header = *trace.header;
                if header.remove_time_scalar().is_ok() {
                    *trace.header = header;
                }
            }
        } else {
            self.convert_times(batch)?;
            if self.content.has_su_keys {
                swap_key_sets(batch);
            }
            if self.target == Target::SingleFile {
                let is_dropped = |keys: &&SuKeys| keys.is_assigned() && !keys.is_zero();
                let dropped_segy_keys = batch.get_su_keys().iter().filter(is_dropped).count() as u64;
                context.tally.lose(Losses { dropped_segy_keys, ..Losses::default() });
                self.restore_key_order(batch);
            }
        }
        let ns = batch.ns();
        self.order().convert(batch.bytes_mut(), ns);
        Ok(Summary::default())
    }

    /// Returns SEG-Y's keys to the byte order that they had in the input, which is the one that `segywrite` expects.
    fn restore_key_order(&self, batch: &mut Batch) {
        if !self.content.has_swapped_keys || self.content.header_layout != HeaderLayout::Segy {
            return;
        }
        for index in 0..batch.len() {
            // Assigned separate keys mean that the header holds SU's.
            if !batch.get_su_keys().get(index).is_some_and(SuKeys::is_assigned) {
                key_order::swap_keys(bytemuck::bytes_of_mut(batch.trace_mut(index).header));
            }
        }
    }

    /// Converts times to SU's units in output that SU's programs will take as it is. Fails if that would round one.
    fn convert_times(&self, batch: &mut Batch) -> Result<()> {
        let (convert, alternatives): (fn(&mut libsu::Header) -> libsu::Result<()>, _) = match self.target {
            _ if !self.content.may_have_scaled_times() => return Ok(()),
            Target::SingleFile => (su_file::convert_times, "suresamp, suwind or sushw"),
            Target::Dataset if self.content.header_layout == HeaderLayout::Su => {
                (libsu::Header::remove_time_scalar, "suresamp or suwind")
            }
            _ => return Ok(()),
        };
        batch.iter_mut().try_for_each(|trace| {
            convert(trace.header).map_err(|error| {
                anyhow!(
                    "{}. Write SEG-Y, which holds it exactly, or choose another value with {alternatives}",
                    error.at(trace.place)
                )
            })
        })
    }

    /// The bytes before the traces of `summary`. How many there are does not depend on it.
    pub fn preamble(&self, summary: Summary) -> Result<Vec<u8>> {
        if self.format != Format::Segy {
            return Ok(Vec::new());
        }
        let Content { ns, byte_order: order, is_regrouped, ref segy, sorting, .. } = self.content;
        let output = segy::Output {
            summary: if summary == Summary::default() { Summary::new(ns.into(), 0.0) } else { summary },
            format: self.floats,
            order,
            history: &self.history,
            sorting: sorting.filter(|_| is_regrouped || segy.is_none()),
        };
        Ok(FileHeaders::for_output(segy.as_ref(), &output)?)
    }

    /// Puts the preamble at the start of the file at `path`, once its traces are written.
    pub fn complete(&self, path: &Path, summary: Summary) -> Result<()> {
        let preamble = self.preamble(summary)?;
        if preamble.is_empty() {
            return Ok(());
        }
        File::options()
            .write(true)
            .open(path)
            .and_then(|file| file.write_all_at(&preamble, 0).and_then(|()| file.sync_data()))
            .at(path)
    }
}
