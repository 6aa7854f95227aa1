//! Reading any part of an input on rank 0, while the other ranks hand over what they hold.

use std::ops::{Range, RangeInclusive};
use std::path::Path;

use anyhow::Result;
use liblayout::{Rank, Store};
use libsu::header::HeaderLayout;
use libsu::operator::Selection;
use libsu::{Batch, ByteOrder, Header, Key};

use crate::input::{Found, Pipe, verify_input_unchanged};
use crate::output::{Workspace, refuse_overlap};
use crate::service::Service;
use crate::spool::Spool;
use crate::stream::index::BLOCK;
use crate::stream::{Encoding, Location, Piece, Reach, Reader, Source, Stream};
use crate::{Context, Failure, Reading};

/// An input, to be read in any order.
pub struct View<'a> {
    context: &'a Context<'a>,
    reader: &'a Reader<'a>,
}

/// A collective: calls `look` on rank 0. The command will also write `side_files`, which must not be inputs.
pub fn view<'a>(
    context: &'a Context<'a>,
    path: &Path,
    reading: &Reading,
    side_files: &[&Path],
    look: impl FnOnce(View) -> Result<()>,
) -> Result<(), Failure> {
    context.agree(|| {
        let (Found { mut stream, paths, .. }, pipe) = Found::at(context, path, reading)?;
        side_files.iter().try_for_each(|file| refuse_overlap(file, &paths))?;
        stream.keep_readable(&context.cluster, &context.settings.lost)?;
        let _spool = pipe.map(|pipe| spool(context, pipe, &mut stream)).transpose()?;
        let reader = Reader::new(context, &stream, false);
        let look = || if context.is_root() { look(View { context, reader: &reader }) } else { Ok(()) };
        context.measure("read", None, || Service::of(&reader).during(context, look))?;
        verify_input_unchanged(context)
    })
}

/// Makes all that a pipe brings the one piece of `stream`.
fn spool<'a>(context: &'a Context<'a>, mut pipe: Pipe, stream: &mut Stream) -> Result<Spool<'a>> {
    let (mut spool, mut batch, mut traces) =
        (Workspace::transient(context, Store::Folder).spool()?, Batch::default(), 0);
    while pipe.next(context, &mut batch)?.is_some() {
        spool.append(batch.bytes())?;
        traces += batch.len() as u64;
    }
    let copies = vec![Location::new(spool.private_path(), Reach::Rank(Rank::ROOT))];
    stream.push(Piece {
        places: 0..traces,
        encoding: Encoding::Su { order: ByteOrder::NATIVE, start: 0 },
        salt: None,
        ranges: None,
        copies,
    });
    Ok(spool)
}

impl View<'_> {
    /// Its name for messages.
    pub fn name(&self) -> &str {
        self.reader.name()
    }

    /// Fails if the input has changed. Call it after the last read and before writing a file.
    pub fn verify_input_unchanged(&self) -> Result<()> {
        self.context.input_snapshot.read().verify_files(self.context)
    }

    /// Fails unless the traces have `key`, in their headers or among their separate SU keys.
    pub fn require_key(&self, key: Key) -> Result<()> {
        self.reader.stream.content.require_key(key)
    }

    /// Hands `take` the headers of all traces, in order, some thousands at a time.
    pub fn each_header(&self, mut take: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        let mut headers = Batch::default();
        crate::chunks(0..self.reader.traces(), 4096).try_for_each(|places| {
            self.context.world.check()?;
            self.reader.read_headers(places, &mut headers).and_then(|()| take(&headers))
        })
    }
}

impl parsu_plot::Traces for View<'_> {
    fn count(&self) -> u64 {
        self.reader.traces()
    }

    fn ns(&self) -> usize {
        self.reader.ns()
    }

    fn read(&self, places: &[u64], into: &mut Batch) -> Result<()> {
        into.reset(self.reader.ns(), places.iter().copied());
        self.reader.fill(into)
    }

    fn headers(&self, places: Range<u64>) -> Result<Vec<Header>> {
        let mut headers = Batch::default();
        self.reader.read_headers(places, &mut headers)?;
        Ok(headers.iter().map(|trace| *trace.header).collect())
    }

    fn spans(&self, key: Key, values: RangeInclusive<f64>) -> Result<Vec<Range<u64>>> {
        self.reader.check_unstamped_pieces()?;
        let (stream, selection) = (self.reader.stream, Within(key, values));
        let (mut spans, mut place) =
            (Vec::<Range<u64>>::new(), self.reader.skip(0..stream.traces(), &selection));
        while place < stream.traces() {
            let piece = &stream.pieces[stream.piece_at(place)];
            let end = piece.places.end.min(if piece.salt.is_some() { place + BLOCK } else { u64::MAX });
            match spans.last_mut() {
                Some(last) if last.end == place => last.end = end,
                _ => spans.push(place..end),
            }
            place = self.reader.skip(end..stream.traces(), &selection);
        }
        Ok(spans)
    }

    fn sorted_by(&self) -> Option<Key> {
        // A binary search skips fragments too. If the check fails, the linear search reports its error.
        let key = self.reader.stream.content.sorted_by.first()?.key;
        self.reader.check_unstamped_pieces().ok().map(|()| key)
    }

    fn layout(&self) -> HeaderLayout {
        self.reader.stream.content.header_layout
    }
}

/// The traces that have a key within some values.
struct Within(Key, RangeInclusive<f64>);

impl Selection for Within {
    fn may_keep(&self, _: u64, header: &Header) -> bool {
        self.1.contains(&header.get(self.0))
    }

    fn may_keep_any(&self, _: Range<u64>, range: &dyn Fn(Key) -> RangeInclusive<f64>) -> bool {
        let (low, high) = range(self.0).into_inner();
        low <= *self.1.end() && *self.1.start() <= high
    }
}
