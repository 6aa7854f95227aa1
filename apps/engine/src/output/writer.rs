//! Writing one copy of one lane, from front to back.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use libsu::gather::require_same_length;
use libsu::{Batch, Header, trace_bytes};

use super::file_part::FilePart;
use super::{Destination, Record};
use crate::At;
use crate::phase::Constants;
use crate::spool::Spool;
use crate::stream::index::Sum;
use crate::stream::stamp_fragment;

/// The disk is set to work after this many bytes, so that little is left to wait for at the end.
const WRITEBACK_BYTES: u64 = 8 << 20;
/// Until a checkpoint has been timed, it is taken to cost this much. Output in memory must be copied first.
const FIRST_COST: Duration = Duration::from_micros(10);
const FIRST_COST_IN_MEMORY: Duration = Duration::from_millis(20);
/// A finished lane is worth a journal entry once the job has run this long.
const WORTH_KEEPING: Duration = Duration::from_secs(1);

/// Traces as they are to be written, with their checksums if they go to a fragment.
pub struct Parcel {
    pub batch: Batch,
    pub sums: Vec<Sum>,
    pub summary: libsu::segy::Summary,
}

/// What a lane is written to.
pub enum Medium<'a> {
    Fragment {
        data: Spool<'a>,
        index: Spool<'a>,
    },
    File(FilePart),
    #[cfg(feature = "hdf5")]
    Hdf5(Box<super::hdf5::Hdf5File>),
    Stream(File),
}

/// A finished copy of a lane.
pub struct Written<'a> {
    pub record: Record,
    /// Its data and index, if they have no names and so must be kept open.
    pub spools: Option<[Spool<'a>; 2]>,
}

pub struct Writer<'a, 'b> {
    destination: &'b Destination<'a, 'b>,
    medium: Medium<'a>,
    record: Record,
    /// The record as of the end of the last task.
    marked: Option<Record>,
    checkpoint_due: Instant,
    written_back: u64,
    headers: Vec<Header>,
    index_bytes: Vec<u8>,
}

impl<'a, 'b> Writer<'a, 'b> {
    pub fn new(destination: &'b Destination<'a, 'b>, record: Record, medium: Medium<'a>) -> Self {
        let cost = if medium.is_in_memory() { FIRST_COST_IN_MEMORY } else { FIRST_COST };
        let checkpoint_due = Instant::now() + checkpoint_interval(cost, destination.context.settings.mtbf);
        let (marked, headers, index_bytes) = Default::default();
        Self {
            destination,
            medium,
            written_back: record.length,
            record,
            marked,
            checkpoint_due,
            headers,
            index_bytes,
        }
    }

    pub fn write(&mut self, Parcel { batch, sums, summary }: &Parcel) -> Result<()> {
        let (record, bytes, ns) = (&mut self.record, batch.bytes(), batch.ns());
        require_same_length((*record.ns.get_or_insert(ns as u16)).into(), ns).context("an output trace")?;
        let order = self.destination.form.order();
        record.summary.append(summary)?;
        match &mut self.medium {
            Medium::Fragment { data, index } => {
                data.append(bytes)?;
                self.headers.clear();
                self.headers.extend(bytes.chunks(trace_bytes(ns)).filter_map(|trace| order.header(trace)));
                record.indexer.as_mut().expect("a fragment has an index").add(
                    &mut self.headers,
                    sums,
                    batch.get_su_keys(),
                    &mut self.index_bytes,
                );
                if !self.index_bytes.is_empty() {
                    index.append(&self.index_bytes)?;
                    self.index_bytes.clear();
                }
            }
            Medium::File(part) => {
                // Each trace of the input gives one of the output, unless the file is all one lane.
                record.length = part.start + (record.places.start + record.traces) * trace_bytes(ns) as u64;
                part.write(record.length, bytes)?;
            }
            #[cfg(feature = "hdf5")]
            Medium::Hdf5(file) => file.push(batch)?,
            Medium::Stream(file) => file.write_all(bytes).at("standard output")?,
        }
        record.traces += batch.len() as u64;
        record.length += bytes.len() as u64;
        self.destination.context.tally.wrote(bytes.len());
        if record.length - self.written_back >= WRITEBACK_BYTES {
            self.medium.start_writeback(record.length.saturating_sub(2 * WRITEBACK_BYTES)..record.length);
            self.written_back = record.length;
        }
        Ok(())
    }

    /// Notes that the output of all places before `next` has been written.
    pub fn end_task(&mut self, next: u64, constants: Constants) {
        self.record.next = next;
        self.record.constants.extend(constants);
        if self.destination.is_journalled() {
            self.marked = Some(self.record.clone());
        }
    }

    pub fn checkpoint_if_due(&mut self) -> Result<()> {
        let started = Instant::now();
        if started >= self.checkpoint_due {
            self.checkpoint()?;
            self.checkpoint_due = Instant::now()
                + checkpoint_interval(started.elapsed(), self.destination.context.settings.mtbf);
        }
        Ok(())
    }

    /// Saves the tasks that are complete, if the job's work is going to be kept.
    pub fn abandon(mut self) {
        if self
            .destination
            .workspace
            .attempt
            .as_ref()
            .is_some_and(|attempt| attempt.should_keep_work(self.destination.context))
        {
            // The job has failed already, and this is only an attempt to lose less.
            let _ = self.checkpoint();
        }
    }

    pub fn finish(mut self) -> Result<Written<'a>> {
        if let (Medium::Fragment { index, .. }, Some(indexer)) = (&mut self.medium, &mut self.record.indexer)
        {
            indexer.end_block(&mut self.index_bytes);
            index.append(&self.index_bytes)?;
        }
        self.record.is_finished = true;
        let is_private = self.destination.is_transient() || self.medium.is_in_memory();
        if !is_private {
            self.medium.sync()?;
            if let Medium::Fragment { data, index } = &self.medium {
                stamp_fragment(data.file(), index.file());
            }
        }
        let spools = match self.medium {
            Medium::Fragment { data, index } if is_private => Some([data, index]),
            medium => {
                // A later attempt relies on the files being closed when it finds the record finished.
                drop(medium);
                None
            }
        };
        let Destination { workspace, context, .. } = self.destination;
        if !is_private && (workspace.is_recoverable() || context.started.elapsed() > WORTH_KEEPING) {
            self.destination.journal(&self.record)?;
        }
        Ok(Written { record: self.record, spools })
    }

    fn checkpoint(&mut self) -> Result<()> {
        let Some(marked) = self.marked.take() else { return Ok(()) };
        self.medium.sync()?;
        self.destination.journal(&marked)
    }
}

/// The time between checkpoints that loses least on average (Young's formula).
fn checkpoint_interval(cost: Duration, mtbf: Duration) -> Duration {
    Duration::from_secs_f64((2.0 * cost.as_secs_f64() * mtbf.as_secs_f64()).sqrt())
}

impl Medium<'_> {
    fn is_in_memory(&self) -> bool {
        matches!(self, Self::Fragment { data, .. } if data.is_in_memory())
    }

    fn sync(&mut self) -> Result<()> {
        match self {
            Self::Fragment { data, index } => data.sync().and_then(|()| index.sync()),
            Self::File(part) => part.sync(),
            #[cfg(feature = "hdf5")]
            Self::Hdf5(file) => file.finish(),
            Self::Stream(_) => Ok(()),
        }
    }

    fn start_writeback(&self, bytes: std::ops::Range<u64>) {
        let file = match self {
            Self::Fragment { data, .. } => data.file(),
            Self::File(part) => &part.file,
            #[cfg(feature = "hdf5")]
            Self::Hdf5(hdf5) => &hdf5.file,
            Self::Stream(_) => return,
        };
        #[allow(unsafe_code)]
        // SAFETY: the call takes no pointers. Any error that it could report, the final sync reports too.
        unsafe {
            libc::sync_file_range(
                file.as_raw_fd(),
                bytes.start as _,
                (bytes.end - bytes.start) as _,
                libc::SYNC_FILE_RANGE_WRITE,
            );
        }
    }
}
