//! Input that can be read only once, in order, by rank 0.

use std::fs::{File, Metadata};
use std::io::{self, Cursor, IsTerminal, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use libsu::segy::Prefix;
use libsu::{Batch, Key, key_order, su_file, trace_bytes, zero_fill};
use parsu_comm::World;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::recognise::recognise;
use super::{FileVersion, Reading, require_unchanged};
use crate::stream::{Content, Encoding};
use crate::{At, Context};

/// The largest pipe buffer that Linux grants any user by default.
pub const PIPE_BYTES: usize = 1 << 20;

pub struct Pipe {
    name: String,
    file: File,
    /// Set if standard input is redirected from a regular file.
    version: Option<FileVersion>,
    /// What was read to recognise the stream, and is read again first.
    start: Cursor<Vec<u8>>,
    encoding: Encoding,
    pub content: Content,
    salvages: bool,
    /// Whether each trace is held back until the next header has proved it whole.
    checks_alignment: bool,
    /// The stored `ns` and `dt` of the first trace.
    first_sampling: Option<[u8; 4]>,
    /// The traces that have been read.
    place: u64,
    /// SEG-Y records on their way to being decoded.
    records: Vec<u8>,
}

/// Reads a pipe so that a writer that stalls does not hold up a failure.
struct Watchful<'a>(&'a File, &'a World);

impl Read for Watchful<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let patience = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
        while poll(&mut [PollFd::new(self.0, PollFlags::IN)], Some(&patience)).unwrap_or(0) == 0 {
            self.1.check().map_err(io::Error::other)?;
        }
        let count = self.0.read(bytes)?;
        if count == 0 && !bytes.is_empty() && self.1.is_launched() {
            doubt_end(self.1)?;
        }
        Ok(count)
    }
}

/// Whether this process has had SIGCONT.
static WOKEN: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// When `mpirun` is interrupted it closes standard input and sends SIGCONT, and SIGTERM only a second later.
/// That is time enough to publish the traces so far as if they were all, so wait to see if this is such an end.
fn doubt_end(world: &World) -> io::Result<()> {
    let started = Instant::now();
    while started.elapsed() < Duration::from_millis(if WOKEN.load(Ordering::Relaxed) { 10_000 } else { 100 })
    {
        world.check().map_err(io::Error::other)?;
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

impl Pipe {
    /// Stands for the end of the stream, which is not known beforehand.
    pub const END: u64 = u64::MAX;

    pub fn open(context: &Context, path: &Path, reading: &Reading) -> Result<Self> {
        let (name, file) = if path == Path::new("-") {
            ("standard input".into(), File::from(rustix::io::dup(io::stdin())?))
        } else {
            (path.display().to_string(), File::open(path).at(path)?)
        };
        ensure!(!file.is_terminal(), "{name}: is a terminal. Pipe traces in, or name a file");
        let _ = rustix::pipe::fcntl_setpipe_size(&file, PIPE_BYTES);
        signal_hook::flag::register(signal_hook::consts::SIGCONT, WOKEN.clone())?;

        let version = Some(file.metadata().at(&name)?).filter(Metadata::is_file).map(FileVersion::from);
        let mut prefix = Prefix::new(Watchful(&file, context.world));
        let recognised = recognise(context, &name, &mut prefix, None, reading);
        context.world.check()?;
        let (encoding, content, _) = recognised.at(&name)?;
        let (start, _) = prefix.stream_from(encoding.offset(0, content.ns.into())).at(&name)?.into_inner();
        Ok(Self {
            name,
            file,
            version,
            start,
            encoding,
            content,
            salvages: reading.salvage,
            checks_alignment: reading.salvage && reading.ns.is_none(),
            first_sampling: None,
            place: 0,
            records: Vec::new(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sets `batch` to the next traces, and returns their places. Those of the last batch reach to
    /// [`Pipe::END`].
    pub fn next(&mut self, context: &Context, batch: &mut Batch) -> Result<Option<Range<u64>>> {
        // After a fault here, no other thread reads on.
        let (first, ns) = (std::mem::replace(&mut self.place, Self::END), self.content.ns.into());
        if first == Self::END {
            return Ok(None);
        }
        let counted = match &self.encoding {
            Encoding::Segy(layout) => layout.traces,
            _ => None,
        };
        batch.reset(ns, first..(first + Batch::capacity(ns) as u64).min(counted.unwrap_or(Self::END)));
        let wanted = batch.len();
        let misalignment = if self.checks_alignment {
            self.find_misalignment(context, first, wanted, counted)?
        } else {
            None
        };
        if let Some((whole_count, _)) = misalignment {
            batch.reset(ns, first..first + whole_count);
        }
        let (sound, fault) = self.read(context, first, batch)?;
        let fault = fault.or(misalignment.map(|(_, fault)| fault));
        if let Some(version) = &self.version {
            let current = self.file.metadata().map(FileVersion::from);
            require_unchanged(self.name.as_ref(), current, |current| version.find_difference(current))?;
        }
        batch.reset(ns, first..first + sound as u64);
        context.tally.read(batch.bytes().len() as u64, batch.bytes().len() as u64);
        match fault {
            Some(fault) if self.salvages => {
                context.notice(super::salvaged(&self.name, &fault, first + sound as u64))
            }
            Some(fault) => return Err(fault).at(&self.name),
            None if sound == wanted && wanted > 0 => self.place = first + sound as u64,
            None => {}
        }
        Ok(Some(first..self.place))
    }

    /// Buffers `trace_count` records from `first_index` and the record after them. If a header is misaligned,
    /// returns how many of the records are whole, and the fault.
    fn find_misalignment(
        &mut self,
        context: &Context,
        first_index: u64,
        trace_count: usize,
        total_count: Option<u64>,
    ) -> Result<Option<(u64, libsu::Error)>> {
        let get_offset = |trace_index| self.encoding.offset(trace_index, self.content.ns.into());
        let (record_bytes, mut bytes) = (get_offset(1) - get_offset(0), Vec::new());
        let pipe = (&mut self.start).chain(Watchful(&self.file, context.world));
        let probe_bytes = zero_fill::get_probe_bytes(record_bytes as usize);
        let outcome =
            pipe.take(trace_count as u64 * record_bytes + probe_bytes as u64).read_to_end(&mut bytes);
        context.world.check()?;
        outcome.and_then(|_| self.start.read_to_end(&mut bytes)).at(&self.name)?;

        let sample_bytes = match &self.encoding {
            Encoding::Segy(layout) => layout.format.bytes(),
            _ => size_of::<f32>(),
        };
        let is_zero_fill_start = |trace_index: u64| {
            let (preceding, following) =
                bytes.split_at(((trace_index - first_index) * record_bytes) as usize);
            zero_fill::starts_at_boundary(
                &preceding[preceding.len().saturating_sub(sample_bytes)..],
                &following[..probe_bytes.min(following.len())],
                get_offset(trace_index),
            )
        };
        let records = bytes
            .chunks(record_bytes as usize)
            .take(trace_count + 1)
            .zip(first_index..total_count.unwrap_or(Self::END));
        let mut samplings = records
            .filter_map(|(record, index)| Some((*record.get(Key::NS.offset..)?.first_chunk::<4>()?, index)));
        let misalignment = samplings.find_map(|(actual, trace_index)| {
            let expected = *self.first_sampling.get_or_insert(actual);
            let [has_same_ns, has_same_dt] = [0..2, 2..4].map(|field| actual[field.clone()] == expected[field]);
            let is_aligned = has_same_ns && (has_same_dt || expected[..2] != [0; 2]);
            if is_aligned {
                return None;
            }
            // The same interval marks a header of another length, which the previous trace reaches intact.
            let is_previous_whole = (has_same_dt && actual[2..] != [0; 2]) || is_zero_fill_start(trace_index);
            let whole_count = (trace_index - first_index).saturating_sub((!is_previous_whole).into());
            let (number, offset) = (trace_index + 1, get_offset(trace_index));
            Some((whole_count, libsu::invalid!("trace {number} (byte {offset}) has another ns than the traces before it. Is the input damaged?")))
        });
        self.start = Cursor::new(bytes);
        Ok(misalignment)
    }

    /// Reads and decodes as many of the batch's traces as are there and sound, and says what is wrong after them.
    fn read(
        &mut self,
        context: &Context,
        first: u64,
        batch: &mut Batch,
    ) -> Result<(usize, Option<libsu::Error>)> {
        let (ns, size, start) =
            (batch.ns(), trace_bytes(batch.ns()), self.encoding.offset(first, batch.ns()));
        let mut pipe = (&mut self.start).chain(Watchful(&self.file, context.world));
        let mut fill = |bytes: &mut [u8]| -> Result<usize> {
            let mut filled = 0;
            while filled < bytes.len() {
                let count = pipe.read(&mut bytes[filled..]);
                context.world.check()?;
                match count.at(&self.name)? {
                    0 => break,
                    count => filled += count,
                }
            }
            Ok(filled)
        };
        match &self.encoding {
            Encoding::Su { order, .. } | Encoding::ConvertedSu { order, .. } => {
                let length = fill(batch.bytes_mut())?;
                let lengths =
                    batch.bytes()[..length].chunks(size).filter_map(|trace| Some(order.header(trace)?.ns()));
                let (sound, fault) = match lengths.enumerate().find(|&(_, found)| found != ns) {
                    Some((trace, found)) => {
                        (trace, Some(su_file::ns_changes(first + trace as u64, ns, found)))
                    }
                    None => (
                        length / size,
                        (length % size != 0).then(|| su_file::cut_short(start + length as u64, ns)),
                    ),
                };
                order.convert(&mut batch.bytes_mut()[..sound * size], ns);
                if matches!(self.encoding, Encoding::ConvertedSu { has_swapped_keys: true, .. }) {
                    batch.bytes_mut().chunks_exact_mut(size).take(sound).for_each(key_order::swap_keys);
                }
                Ok((sound, fault))
            }
            Encoding::SuWithKeys { .. } => unreachable!("no pipe is recognised as this"),
            Encoding::Segy(layout) => {
                self.records.resize(batch.len() * layout.record_bytes, 0);
                let length = fill(&mut self.records)?;
                let records = self.records[..length].chunks_exact(layout.record_bytes);
                for (trace, (record, bytes)) in records.zip(batch.bytes_mut().chunks_mut(size)).enumerate() {
                    match layout.decode(first + trace as u64, record, bytes) {
                        Ok(losses) => context.tally.lose(losses),
                        Err(fault) => return Ok((trace, Some(fault))),
                    }
                }
                let is_cut = length % layout.record_bytes != 0
                    || (layout.traces.is_some() && length < self.records.len());
                Ok((length / layout.record_bytes, is_cut.then(|| layout.cut_short(start + length as u64))))
            }
        }
    }
}
