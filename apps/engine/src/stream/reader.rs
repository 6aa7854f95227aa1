//! One rank's access to the copies of a stream's pieces.

use std::collections::{HashSet, VecDeque};
use std::ops::{Range, RangeInclusive};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, Error, Result};
use liblayout::Rank;
use libsu::operator::Selection;
use libsu::{Batch, Key};
use parking_lot::{Mutex, RwLock};
use rustix::process::{Resource, getrlimit};

use super::copy::{OpenCopy, Route, Want};
use super::index::BLOCK;
use super::{Reach, SCAN_TRACES, Source, Stream};
use crate::input::DirectoryRefresher;
use crate::{Context, chunks};

/// The most copies that a rank keeps open. Each may have two maps, and Linux allows a process 65,530.
const OPEN_COPIES: u64 = 20_000;
/// The interval between version checks of open files, as a multiple of the duration of one check.
const VERSION_CHECK_INTERVAL_FACTOR: u32 = 200;

/// A copy, by the number of its piece and its own number there.
pub type CopyId = (usize, usize);

/// One rank's access to a stream. Reading what other ranks hold needs a [`Service`](crate::service::Service).
pub struct Reader<'a> {
    pub(super) context: &'a Context<'a>,
    pub stream: &'a Stream,
    /// Whether reads will be scattered.
    is_scattered: bool,
    /// Whether this rank's share is small enough to stay in the page cache.
    pub is_cacheable: bool,
    open: Vec<Vec<RwLock<Option<Arc<OpenCopy>>>>>,
    opened: Mutex<VecDeque<CopyId>>,
    most_open: u64,
    pub(super) unsound: RwLock<HashSet<CopyId>>,
    refresher: Mutex<DirectoryRefresher>,
    /// When the next version check is due, in nanoseconds since the start of the job.
    next_version_check: AtomicU64,
    /// Whether each piece is unmodified since it was indexed, once that has been queried.
    unmodified_pieces: Vec<OnceLock<bool>>,
    are_unstamped_pieces_checked: AtomicBool,
}

impl<'a> Reader<'a> {
    pub fn new(context: &'a Context<'a>, stream: &'a Stream, is_scattered: bool) -> Self {
        let share = stream.bytes() / context.world.size() as u64;
        let open = stream
            .pieces
            .iter()
            .map(|piece| piece.copies.iter().map(|_| RwLock::default()).collect())
            .collect();
        // A copy is up to three files, and the rest of the job gets as many.
        let most_open =
            getrlimit(Resource::Nofile).current.map_or(OPEN_COPIES, |files| OPEN_COPIES.min(files / 6));
        let (opened, unsound) = Default::default();
        Self {
            context,
            stream,
            is_scattered,
            is_cacheable: share <= context.cacheable,
            open,
            opened,
            most_open,
            unsound,
            refresher: Mutex::default(),
            next_version_check: AtomicU64::new(0),
            unmodified_pieces: vec![OnceLock::new(); stream.pieces.len()],
            are_unstamped_pieces_checked: AtomicBool::new(false),
        }
    }

    /// The rank that must read a copy for this one, unless this one can itself.
    pub fn holder(&self, (piece, copy): CopyId) -> Option<Rank> {
        let Context { world, cluster, .. } = self.context;
        match &self.stream.pieces[piece].copies[copy].reach {
            Reach::Host(host) if host != self.context.host() => cluster.rank_on(host, world.rank().0),
            Reach::Rank(rank) if *rank != world.rank() => Some(*rank),
            _ => None,
        }
    }

    /// Whether reads of traces of `ns` samples are best announced, since the system cannot foresee them.
    pub(super) fn is_unforeseeable(&self, ns: usize) -> bool {
        ns == 0 || (self.is_scattered && !self.is_cacheable)
    }

    /// The route of this rank's own reads. Those that the system foresees, it makes in large pages, which are cheap.
    pub(super) fn route(&self, ns: usize) -> Route {
        let room = self.context.memory / 16 / self.context.workers(true) as u64;
        if self.is_unforeseeable(ns) && !self.is_cacheable { Route::Bypass(room) } else { Route::Cache }
    }

    /// Reads from a copy that this rank can open.
    pub fn read_here(
        &self,
        id: CopyId,
        wants: &[Want],
        ns: usize,
        route: Route,
        output: &mut [u8],
    ) -> Result<()> {
        let location = &self.stream.pieces[id.0].copies[id.1];
        let read = self.open(id).and_then(|replica| {
            self.context.tally.lose(replica.read(wants, ns, route, output)?);
            Ok(replica)
        });
        let replica = read.with_context(|| {
            self.context.unreadable.lock().insert(location.path.clone().into());
            location.name()
        })?;
        // A fragment's checksums have already shown any change.
        if self.stream.pieces[id.0].salt.is_some() {
            return Ok(());
        }
        // This check stops a job early, and keeps modified traces out of a stream. The job's last check is the
        // one that detects every change.
        let start_time = self.context.started.elapsed();
        if start_time.as_nanos() as u64 >= self.next_version_check.load(Relaxed) {
            self.context.input_snapshot.read().verify_descriptor(&location.path, replica.get_file())?;
            let interval = (self.context.started.elapsed() - start_time) * VERSION_CHECK_INTERVAL_FACTOR;
            self.next_version_check.store((start_time + interval).as_nanos() as u64, Relaxed);
        }
        Ok(())
    }

    /// Replaces the `error` of a failed read if its cause is that the input has changed.
    pub(super) fn add_read_failure_cause(&self, (piece, copy): CopyId, error: Error) -> Error {
        let path = &self.stream.pieces[piece].copies[copy].path;
        self.context.input_snapshot.read().verify_path(path).err().unwrap_or(error)
    }

    /// Whether the key ranges of a piece hold for the replica that this rank reads.
    fn is_piece_unmodified(&self, piece_index: usize) -> bool {
        self.stream.pieces[piece_index].salt.is_some()
            && *self.unmodified_pieces[piece_index].get_or_init(|| {
                self.choose(piece_index, 0, &[]).is_some_and(|id| self.is_replica_unmodified(id))
            })
    }

    /// Verifies the header checksums of each fragment that may have been modified since it was indexed.
    pub fn check_unstamped_pieces(&self) -> Result<()> {
        if self.are_unstamped_pieces_checked.load(Relaxed) {
            return Ok(());
        }
        let mut headers = Batch::default();
        for (piece_index, piece) in self.stream.pieces.iter().enumerate() {
            if piece.salt.is_some() && !self.is_piece_unmodified(piece_index) {
                for trace_range in chunks(piece.places.clone(), SCAN_TRACES) {
                    self.context.world.check()?;
                    self.read_headers(trace_range, &mut headers)?;
                }
            }
        }
        self.are_unstamped_pieces_checked.store(true, Relaxed);
        Ok(())
    }

    pub fn open(&self, id @ (piece, copy): CopyId) -> Result<Arc<OpenCopy>> {
        if let Some(open) = &*self.open[piece][copy].read() {
            return Ok(open.clone());
        }
        let mut opened = self.opened.lock();
        if let Some(open) = &*self.open[piece][copy].read() {
            return Ok(open.clone());
        }
        // A map saves a call for each scattered trace, but on Lustre or from a disk each fault is a wait.
        let location = &self.stream.pieces[piece].copies[copy];
        let mapped = self.is_scattered && self.is_cacheable && !matches!(location.reach, Reach::Lustre(_));
        if !matches!(location.reach, Reach::Rank(_)) {
            self.refresher.lock().refresh_ancestors(location.path.as_ref());
        }
        let open = Arc::new(OpenCopy::open(self.stream, &self.stream.pieces[piece], location, mapped)?);
        self.context.input_snapshot.read().verify_descriptor(&location.path, open.get_file())?;
        *self.open[piece][copy].write() = Some(open.clone());
        opened.push_back(id);
        if opened.len() as u64 > self.most_open {
            let (piece, copy) = opened.pop_front().expect("it is not empty");
            *self.open[piece][copy].write() = None;
        }
        Ok(open)
    }

    /// Whether a trace of a copy lies on this rank's host. In a plain folder every host holds everything.
    pub(super) fn is_local(&self, (piece, copy): CopyId, trace: u64) -> bool {
        let (stream, piece) = (self.stream, &self.stream.pieces[piece]);
        let copy = &piece.copies[copy];
        matches!(copy.reach, Reach::Anyone)
            || stream
                .holders_at(copy, stream.offset(piece, trace), &self.context.cluster)
                .0
                .contains(self.context.host())
    }

    /// The best copy of a piece that is not among those `tried`. One that has failed comes last: it may
    /// still have the traces that another lacks.
    pub(super) fn choose(&self, piece: usize, trace: u64, tried: &[CopyId]) -> Option<CopyId> {
        let mut untried = (0..self.stream.pieces[piece].copies.len())
            .map(|copy| (piece, copy))
            .filter(|id| !tried.contains(id));
        if self.stream.pieces[piece].copies.len() == 1 {
            return untried.next();
        }
        let unsound = self.unsound.read();
        untried.min_by_key(|&id| (unsound.contains(&id), !self.is_local(id, trace)))
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        if self.is_scattered {
            let open = self.open.iter().flatten().filter_map(|copy| copy.read().clone());
            self.context.pool.install(|| open.for_each(|copy| copy.release()));
        }
    }
}

impl Source for Reader<'_> {
    fn name(&self) -> &str {
        &self.stream.name
    }

    fn traces(&self) -> u64 {
        self.stream.traces()
    }

    fn ns(&self) -> usize {
        self.stream.ns()
    }

    fn fill(&self, batch: &mut Batch) -> Result<()> {
        self.fetch(batch)
    }

    fn skip(&self, Range { start: mut place, end }: Range<u64>, selection: &dyn Selection) -> u64 {
        while place < end {
            let number = self.stream.piece_at(place);
            let piece = &self.stream.pieces[number];
            let (trace, rest) = (place - piece.places.start, place..piece.places.end.min(end));
            let of_piece = |key: Key| match piece.ranges.as_ref().filter(|_| self.is_piece_unmodified(number))
            {
                Some(ranges) => ranges.get(key.name).map_or(0.0..=0.0, |&[low, high]| low..=high),
                None => key.kind.limits(),
            };
            if !selection.may_keep_any(rest.clone(), &of_piece) {
                place = rest.end;
                continue;
            }

            // Where places alone rule traces out, they may do so by the billion.
            let lengths = std::iter::successors(Some(2 * BLOCK), |length| Some(2 * length))
                .take_while(|length| place + length < rest.end);
            if let Some(length) =
                lengths.take_while(|length| !selection.may_keep_any(place..place + length, &of_piece)).last()
            {
                place += length;
                continue;
            }

            let block = place..rest.end.min(place + BLOCK - trace % BLOCK);
            let nearby = self
                .choose(number, trace, &[])
                .filter(|&id| self.holder(id).is_none() && self.is_piece_unmodified(number));
            let ranges = nearby.and_then(|id| self.open(id).ok()?.ranges(trace));
            let of_block = |key: Key| -> RangeInclusive<f64> {
                ranges.as_ref().map_or_else(|| of_piece(key), |ranges| ranges.of(key))
            };
            if selection.may_keep_any(block.clone(), &of_block) {
                break;
            }
            place = block.end;
        }
        place
    }
}
