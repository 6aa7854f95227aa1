//! Streams of traces that lie in files, and reading them from any rank.

mod bytes;
mod copy;
mod direct;
mod fetch;
pub mod index;
mod mapping;
mod placement;
mod reader;
mod stamp;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
pub use copy::Route;
pub use fetch::Fetch;
use liblayout::lustre::{Layout, OstMap};
use liblayout::{Host, Rank};
use libsu::header::{HeaderLayout, SuKeys};
use libsu::operator::Selection;
use libsu::segy::{self, FileHeaders, Sorting};
use libsu::sort::SortKey;
use libsu::synth::Survey;
use libsu::{Batch, ByteOrder, Key, trace_bytes};
pub use placement::launch_hint;
pub use reader::Reader;
use serde::{Deserialize, Serialize};
pub use stamp::stamp_fragment;

/// The headers that a thread reads at a time, in a scan of them all.
pub const SCAN_TRACES: u64 = 1024;

/// Traces that can be read in any order, from any thread of any rank.
pub trait Source: Sync {
    /// The name to blame in messages.
    fn name(&self) -> &str;

    /// The number of traces.
    fn traces(&self) -> u64;

    /// The samples in each.
    fn ns(&self) -> usize;

    /// Reads the traces at the batch's places. A batch for traces of no samples gets the headers alone.
    fn fill(&self, batch: &mut Batch) -> Result<()>;

    /// The first of `places` that `selection` may keep, by what is known without reading traces, or their end.
    fn skip(&self, places: Range<u64>, _selection: &dyn Selection) -> u64 {
        places.start
    }

    /// Sets `batch` to the traces at `places`.
    fn read(&self, places: Range<u64>, batch: &mut Batch) -> Result<()> {
        batch.reset(self.ns(), places);
        self.fill(batch)
    }

    /// Sets `batch` to the headers at `places`.
    fn read_headers(&self, places: Range<u64>, batch: &mut Batch) -> Result<()> {
        batch.reset(0, places);
        self.fill(batch)
    }

    /// The size of `traces` of the traces.
    fn bytes(&self, traces: u64) -> u64 {
        traces * trace_bytes(self.ns()) as u64
    }
}

impl Source for Survey {
    fn name(&self) -> &str {
        "the synthetic survey"
    }

    fn traces(&self) -> u64 {
        Survey::traces(self)
    }

    fn ns(&self) -> usize {
        self.ns
    }

    fn fill(&self, batch: &mut Batch) -> Result<()> {
        if batch.ns() == 0 {
            for trace in batch.iter_mut() {
                *trace.header = self.header(trace.place)?;
            }
            return Ok(());
        }
        Survey::fill(self, batch.places().to_vec(), batch);
        Ok(())
    }
}

/// What the traces of a stream are like. A data set's manifest holds this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Content {
    /// The byte order of a data set's fragments, and the default for SU output made from the stream.
    pub byte_order: ByteOrder,
    /// The samples in each trace.
    pub ns: u16,
    /// Keys that the traces are known to be sorted by.
    pub sorted_by: Vec<SortKey>,
    /// Whose keys are in bytes 181-240 of the headers.
    pub header_layout: HeaderLayout,
    /// The text and binary headers, if the traces came from SEG-Y.
    pub segy: Option<FileHeaders>,
    /// Whether traces have been dropped, combined or reordered since then.
    pub is_regrouped: bool,
    /// Whether each trace has separate SU keys as well as SEG-Y's. A fragment's index then holds one of the sets.
    #[serde(default)]
    pub has_su_keys: bool,
    /// Whether a stage may have stored a time with a scalar, or an exact interval.
    #[serde(default)]
    pub has_scaled_times: bool,
    /// Whether the input had SEG-Y's keys in the opposite byte order, as from `segyread`. An SU output file does too.
    #[serde(default)]
    pub has_swapped_keys: bool,
    /// How the traces are grouped, unless they have not passed through a phase.
    #[serde(default)]
    pub sorting: Option<Sorting>,
}

impl Content {
    /// The keys that the traces have, in the order of the header, with any separate SU keys last.
    pub fn list_keys(&self) -> impl Iterator<Item = Key> {
        let su_keys = HeaderLayout::Su.keys().filter(|key| self.has_su_keys && key.get_layout().is_some());
        self.header_layout.keys().chain(su_keys)
    }

    /// Fails unless the traces have `key`.
    pub fn require_key(&self, key: Key) -> Result<()> {
        if self.has_su_keys { Ok(()) } else { Ok(self.header_layout.require(key)?) }
    }

    /// Whether a trace may have a time scalar or an exact interval.
    pub fn may_have_scaled_times(&self) -> bool {
        self.has_scaled_times || self.header_layout == HeaderLayout::Segy
    }

    /// How the traces are known to be grouped.
    pub fn get_sorting(&self) -> Sorting {
        let stated = self.segy.as_ref().filter(|_| !self.is_regrouped).map(FileHeaders::get_sorting);
        let known = self.sorting.or(stated).filter(|sorting| sorting.code != 0);
        known.or(self.sorted_by.first().map(|sort| Sorting::from_key(sort.key))).unwrap_or_default()
    }

    /// The number of bytes that follow each trace in a read buffer: those of its separate SU keys, if it has any.
    pub fn get_trailer_bytes(&self) -> usize {
        if self.has_su_keys { size_of::<SuKeys>() } else { 0 }
    }
}

/// The traces as in an SU file, each followed by its separate SU keys if it has any.
pub fn encode_with_su_keys(batch: &Batch) -> Cow<'_, [u8]> {
    if batch.get_su_keys().is_empty() {
        return batch.bytes().into();
    }
    let traces = batch.bytes().chunks(trace_bytes(batch.ns())).zip(batch.get_su_keys());
    Vec::from_iter(traces.flat_map(|(trace, su_keys)| [trace, bytemuck::bytes_of(su_keys)])).concat().into()
}

/// The least and greatest value of each key that is not zero throughout.
pub type KeyRanges = BTreeMap<String, [f64; 2]>;

/// Traces in files, as all ranks know them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stream {
    pub name: String,
    pub content: Content,
    pub pieces: Vec<Piece>,
    /// Who serves the OSTs, if any piece is on Lustre.
    pub osts: Option<OstMap>,
}

/// Consecutive traces of a stream that make one file: a fragment, or an input file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub places: Range<u64>,
    pub encoding: Encoding,
    /// Set if each copy has an index.
    pub salt: Option<u32>,
    /// Set if a checksum covers them. They hold only for a copy that is unmodified since it was indexed.
    pub ranges: Option<KeyRanges>,
    pub copies: Vec<Location>,
}

/// How traces lie in a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Encoding {
    /// SU traces, from the byte `start` on.
    Su {
        order: ByteOrder,
        start: u64,
    },
    /// SU traces that need more than a change of byte order.
    ConvertedSu {
        order: ByteOrder,
        /// Traces are padded from this many samples to the stream's.
        stored_ns: usize,
        /// Whether header bytes 181-240 are in the opposite of `order`.
        has_swapped_keys: bool,
    },
    /// The result of [`encode_with_su_keys`], from the byte `start` on.
    SuWithKeys {
        start: u64,
    },
    Segy(Box<segy::Layout>),
}

impl Encoding {
    /// Where the `trace`-th trace starts.
    pub fn offset(&self, trace: u64, ns: usize) -> u64 {
        match self {
            Self::Su { start, .. } => start + trace * trace_bytes(ns) as u64,
            Self::ConvertedSu { stored_ns, .. } => trace * trace_bytes(*stored_ns) as u64,
            Self::SuWithKeys { start } => start + trace * (trace_bytes(ns) + size_of::<SuKeys>()) as u64,
            Self::Segy(layout) => layout.offset(trace),
        }
    }
}

/// One copy of a piece.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Location {
    pub path: OsString,
    pub index: OsString,
    pub reach: Reach,
}

/// Who can open a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reach {
    /// Any rank, and none is nearer than another.
    Anyone,
    /// Any rank. Those on the hosts that serve its OSTs are nearer.
    Lustre(Layout),
    /// The ranks of one host.
    Host(Host),
    /// One rank.
    Rank(Rank),
}

impl Location {
    /// A file with its index, if it has one, beside it.
    pub fn new(path: PathBuf, reach: Reach) -> Self {
        Self { index: liblayout::manifest::index_path(&path).into(), path: path.into(), reach }
    }

    /// A file in a folder that all ranks see, wherever it lies now.
    pub fn shared(path: PathBuf) -> Self {
        // A file that is missing is reported by whoever reads it.
        let layout = Layout::of(&path).ok().flatten();
        Self::new(path, layout.map_or(Reach::Anyone, Reach::Lustre))
    }

    /// The file's name for messages.
    pub fn name(&self) -> String {
        let path = Path::new(&self.path).display();
        match &self.reach {
            Reach::Anyone | Reach::Lustre(_) => path.to_string(),
            Reach::Host(host) => format!("{host}:{path}"),
            Reach::Rank(rank) => format!("a temporary file of {rank}"),
        }
    }
}

impl Piece {
    pub fn traces(&self) -> u64 {
        self.places.end - self.places.start
    }
}

impl Stream {
    /// Adds a piece at the end. Its places count from 0, and are moved to follow the others.
    pub fn push(&mut self, piece: Piece) {
        let start = self.traces();
        self.pieces.push(Piece { places: start..start + piece.traces(), ..piece });
    }

    pub fn traces(&self) -> u64 {
        self.pieces.last().map_or(0, |piece| piece.places.end)
    }

    pub fn ns(&self) -> usize {
        self.content.ns.into()
    }

    /// The size of its traces in SU's format.
    pub fn bytes(&self) -> u64 {
        self.traces() * trace_bytes(self.ns()) as u64
    }

    /// The number of the piece that has the trace at `place`.
    pub fn piece_at(&self, place: u64) -> usize {
        self.pieces.partition_point(|piece| piece.places.end <= place)
    }

    /// Where a piece's `trace`-th trace starts in its file.
    pub fn offset(&self, piece: &Piece, trace: u64) -> u64 {
        piece.encoding.offset(trace, self.ns())
    }
}
