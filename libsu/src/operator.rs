//! What a processing step is: an [`Operator`] declares what it needs and does, and its [`Kernel`] does it.

use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

use crate::dsp::without_denormals;
use crate::gather::{Output, Pending, require_same_length};
use crate::side_file::SidePath;
use crate::{Batch, Header, Key, KeySet, Result, Trace, TraceMut};

/// How much of the stream an operator must see at once. This decides how it may be run in parallel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// Each trace alone.
    #[default]
    Trace,
    /// Each trace, with [`Trace::place`](crate::Trace::place) counting the operator's own input.
    Place,
    /// Whole runs of traces with equal values of this key.
    Gather(Key),
    /// Every trace, in order, in one kernel.
    Stream,
}

/// How the number of traces changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Count {
    /// One trace leaves for each that enters.
    #[default]
    Same,
    /// Traces may be dropped, and the others keep their order.
    Fewer,
    /// Anything else.
    Any,
}

/// Keys that count an operator's output. No one kernel sees all of it, so the caller sets them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Numbering {
    /// The keys, which count from 1.
    pub keys: Vec<Key>,
    /// How many consecutive traces share a number.
    pub every: u64,
}

/// What a planner must know of an operator.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    /// What it must see at once.
    pub scope: Scope,
    /// What becomes of the number of traces.
    pub count: Count,
    /// The keys that its result depends on, apart from `ns`, `dt` and `delrt`.
    pub reads: KeySet,
    /// The keys that it may change, `ns` among them.
    pub writes: KeySet,
    /// Those of `writes` that stay zero if all of SU's keys from `d1` on are zero.
    pub keeps_zero: KeySet,
    /// The keys that count its output.
    pub numbering: Option<Numbering>,
    /// Files that it reads, apart from `par=`.
    pub reads_files: Vec<PathBuf>,
    /// Files that it writes. Its scope is then [`Scope::Stream`].
    pub writes_files: Vec<SidePath>,
}

/// The traces that an operator would drop whatever their samples are, so that a reader may skip them.
///
/// The operator still makes its own choice among the traces that it is given.
pub trait Selection: Send + Sync {
    /// Whether the trace at `place` may be kept.
    fn may_keep(&self, place: u64, header: &Header) -> bool;

    /// Whether any trace at `places` may be kept, given the range of each key there.
    fn may_keep_any(&self, places: Range<u64>, range: &dyn Fn(Key) -> RangeInclusive<f64>) -> bool;
}

/// A processing step with its parameters set.
///
/// ```
/// use libsu::operator::{Effects, each_signal};
/// use libsu::{Batch, Header, Kernel, Operator};
///
/// struct Reverse;
///
/// impl Operator for Reverse {
///     fn effects(&self) -> Effects {
///         // It takes each trace alone, and reads and changes no key.
///         Effects::default()
///     }
///
///     fn kernel(&self) -> Box<dyn Kernel + '_> {
///         each_signal(|trace| {
///             trace.samples.reverse();
///             Ok(())
///         })
///     }
/// }
///
/// let mut traces = Batch::default();
/// traces.clear(3);
/// traces.append(0, &Header::default()).samples.copy_from_slice(&[1.0, 2.0, 3.0]);
/// assert_eq!(Reverse.run(traces)?.trace(0).samples, [3.0, 2.0, 1.0]);
/// # Ok::<(), libsu::Error>(())
/// ```
pub trait Operator: Send + Sync {
    /// What it needs and what it changes.
    fn effects(&self) -> Effects;

    /// The working state for one thread.
    fn kernel(&self) -> Box<dyn Kernel + '_>;

    /// What it drops by header alone, if anything.
    fn selection(&self) -> Option<&dyn Selection> {
        None
    }

    /// Runs the operator alone on a whole stream that is in memory.
    fn run(&self, mut stream: Batch) -> Result<Batch> {
        let mut output = Batch::default();
        let mut collect = |batch: &mut Batch| {
            if output.is_empty() {
                output.clear(batch.ns());
            }
            for trace in batch.iter() {
                require_same_length(output.ns(), batch.ns()).map_err(|error| error.at(trace.place))?;
                output.push(trace);
            }
            Ok(())
        };
        let mut kernel = self.kernel();
        kernel.push(&mut stream, &mut collect)?;
        kernel.finish(&mut collect)?;
        if let Some(numbering) = self.effects().numbering {
            output.iter_mut().zip(0..).for_each(|(trace, place)| numbering.apply(trace.header, place));
        }
        Ok(output)
    }
}

/// Takes a kernel's output. It may change the batch or swap it for another: reset it before further use.
pub type Next<'a> = &'a mut dyn FnMut(&mut Batch) -> Result<()>;

/// One thread's state for an operator.
///
/// A kernel is given one span of the stream after another, in no particular order, each closed by
/// [`Kernel::finish`]. A span holds whole gathers if the scope asks for them. What a kernel writes must not
/// depend on where spans and batches are cut.
pub trait Kernel {
    /// Takes the next traces of the span, and passes on any that are ready, in this batch or in others.
    fn push(&mut self, batch: &mut Batch, next: Next) -> Result<()>;

    /// Ends the span, and passes on what was held back.
    fn finish(&mut self, _next: Next) -> Result<()> {
        Ok(())
    }
}

/// The kernel that changes each batch where it lies.
pub fn each_batch<'a>(change: impl FnMut(&mut Batch) -> Result<()> + 'a) -> Box<dyn Kernel + 'a> {
    struct EachBatch<F>(F);

    impl<F: FnMut(&mut Batch) -> Result<()>> Kernel for EachBatch<F> {
        fn push(&mut self, batch: &mut Batch, next: Next) -> Result<()> {
            self.0(batch)?;
            next(batch)
        }
    }

    Box::new(EachBatch(change))
}

/// The kernel that changes each trace where it lies. Its errors name the trace.
pub fn each_trace<'a>(mut change: impl FnMut(TraceMut) -> Result<()> + 'a) -> Box<dyn Kernel + 'a> {
    each_batch(move |batch| change_each(batch, &mut change))
}

/// [`each_trace`] for arithmetic on samples, which it runs [`without_denormals`].
pub fn each_signal<'a>(mut change: impl FnMut(TraceMut) -> Result<()> + 'a) -> Box<dyn Kernel + 'a> {
    each_batch(move |batch| without_denormals(|| change_each(batch, &mut change)))
}

pub(crate) fn change_each(batch: &mut Batch, mut change: impl FnMut(TraceMut) -> Result<()>) -> Result<()> {
    batch.iter_mut().try_for_each(|trace| {
        let place = trace.place;
        change(trace).map_err(|error| error.at(place))
    })
}

/// The kernel that writes new traces, of any one length, for each that it is given. Its errors name the trace.
pub fn each_rewritten<'a>(write: impl FnMut(Trace, &mut Output) -> Result<()> + 'a) -> Box<dyn Kernel + 'a> {
    struct EachRewritten<F>(F, Pending);

    impl<F: FnMut(Trace, &mut Output) -> Result<()>> Kernel for EachRewritten<F> {
        fn push(&mut self, batch: &mut Batch, next: Next) -> Result<()> {
            let mut output = self.1.output(next);
            batch
                .iter()
                .try_for_each(|trace| self.0(trace, &mut output).map_err(|error| error.at(trace.place)))
        }

        fn finish(&mut self, next: Next) -> Result<()> {
            self.1.output(next).flush()
        }
    }

    Box::new(EachRewritten(write, Pending::default()))
}

impl Numbering {
    fn apply(&self, header: &mut Header, place: u64) {
        self.keys.iter().for_each(|&key| header.number(key, place / self.every));
    }
}

impl Operator for Numbering {
    fn effects(&self) -> Effects {
        Effects { scope: Scope::Place, writes: KeySet::of(self.keys.iter().copied()), ..Effects::default() }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        each_trace(|trace| {
            self.apply(trace.header, trace.place);
            Ok(())
        })
    }
}
