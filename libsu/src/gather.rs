//! The kernel for operators that reduce each gather.

use crate::operator::Next;
use crate::{Batch, Header, Kernel, Key, Result, Trace, require};

/// Folds the traces of one gather into its output.
pub trait Reducer {
    /// Starts a gather. Its `first` trace is then added like the others.
    fn begin(&mut self, first: Trace) -> Result<()>;

    /// Takes one trace of the gather.
    fn add(&mut self, trace: Trace) -> Result<()>;

    /// Ends the gather that began with `first` at `place`, and passes on its output.
    fn end(&mut self, first: &Header, place: u64, output: &mut Output) -> Result<()>;
}

/// The traces that a kernel has written and not yet passed on.
#[derive(Default)]
pub(crate) struct Pending {
    batch: Batch,
    ns: Option<usize>,
}

impl Pending {
    pub fn output<'a>(&'a mut self, next: Next<'a>) -> Output<'a> {
        Output { pending: self, next }
    }
}

/// Collects a kernel's new traces, which have one length, and passes them on a batch at a time.
pub struct Output<'a> {
    pending: &'a mut Pending,
    next: Next<'a>,
}

impl Output<'_> {
    /// Writes one trace. Its `ns` is set from `samples`.
    pub fn write(&mut self, place: u64, header: &Header, samples: &[f32]) -> Result<()> {
        self.append(place, header, samples.len())?.copy_from_slice(samples);
        Ok(())
    }

    /// Writes one trace of `ns` samples: the first of `samples`, and zeros if those run out.
    pub fn write_padded(&mut self, place: u64, header: &Header, samples: &[f32], ns: usize) -> Result<()> {
        let (copied, padding) = self.append(place, header, ns)?.split_at_mut(ns.min(samples.len()));
        copied.copy_from_slice(&samples[..copied.len()]);
        padding.fill(0.0);
        Ok(())
    }

    /// Adds a trace of `ns` samples, all of which the caller must set.
    pub fn append(&mut self, place: u64, header: &Header, ns: usize) -> Result<&mut [f32]> {
        require!((1..=usize::from(u16::MAX)).contains(&ns), "ns={ns}, but a trace holds 1 to 65535 samples");
        require_same_length(*self.pending.ns.get_or_insert(ns), ns)?;
        if self.pending.batch.is_full() {
            self.flush()?;
        }
        let batch = &mut self.pending.batch;
        if batch.is_empty() {
            batch.clear(ns);
        }
        Ok(batch.append(place, header).samples)
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        let batch = &mut self.pending.batch;
        if !batch.is_empty() {
            (self.next)(batch)?;
            batch.clear(0);
        }
        Ok(())
    }
}

/// Refuses a trace of `ns` samples in a stream whose other traces have `others`.
pub fn require_same_length(others: usize, ns: usize) -> Result<()> {
    require!(
        ns == others,
        "it would have ns={ns}, but other traces have ns={others}. Give one length, as nt= does in suwind"
    );
    Ok(())
}

/// The kernel that runs `reducer` on each run of traces with equal `key`. Its errors name the trace.
///
/// Traces of one gather whose time axes differ are refused.
pub fn each_gather<'a>(key: Key, reducer: impl Reducer + 'a) -> Box<dyn Kernel + 'a> {
    Box::new(EachGather { key, reducer, first: None, pending: Pending::default() })
}

struct EachGather<R> {
    key: Key,
    reducer: R,
    first: Option<(Header, u64)>,
    pending: Pending,
}

impl<R: Reducer> EachGather<R> {
    fn add(&mut self, trace: Trace, next: Next) -> Result<()> {
        match &self.first {
            Some((first, _)) if first.same(trace.header, self.key) => {
                trace.header.require_same_times(first)?
            }
            _ => {
                self.end(next)?;
                self.first = Some((*trace.header, trace.place));
                self.reducer.begin(trace)?;
            }
        }
        self.reducer.add(trace)
    }

    fn end(&mut self, next: Next) -> Result<()> {
        let Some((first, place)) = self.first.take() else { return Ok(()) };
        self.reducer.end(&first, place, &mut self.pending.output(next)).map_err(|error| error.at(place))
    }
}

impl<R: Reducer> Kernel for EachGather<R> {
    fn push(&mut self, batch: &mut Batch, next: Next) -> Result<()> {
        batch.iter().try_for_each(|trace| self.add(trace, next).map_err(|error| error.at(trace.place)))
    }

    fn finish(&mut self, next: Next) -> Result<()> {
        self.end(next)?;
        self.pending.output(next).flush()
    }
}
