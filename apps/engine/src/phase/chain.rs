//! One thread's kernels for the steps of a phase, each feeding the next.

use anyhow::Result;
use libsu::operator::Next;
use libsu::{Batch, Header, Kernel};

use super::constants::{self, Constants};
use super::overlap::OverlapFilter;
use crate::plan::Step;

/// An error of the engine's, on its way up through kernels.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Carried(anyhow::Error);

pub fn carry(error: anyhow::Error) -> libsu::Error {
    libsu::Error::Downstream(Box::new(Carried(error)))
}

pub fn uncarry(error: libsu::Error) -> anyhow::Error {
    match error {
        libsu::Error::Downstream(error) => {
            error.downcast().map_or_else(anyhow::Error::from_boxed, |carried: Box<Carried>| carried.0)
        }
        error => error.into(),
    }
}

pub struct Chain<'a> {
    links: Vec<Link<'a>>,
}

struct Link<'a> {
    step: &'a Step<'a>,
    /// The name of the phase's input, to which trace numbers in messages refer.
    input: &'a str,
    kernel: Box<dyn Kernel + 'a>,
    /// The stream's first trace at this step, if it or a later step takes constants.
    first: Option<&'a Header>,
    /// Whether this task has given it a trace.
    has_begun: bool,
    /// Whether some task began with other constants. From then on, it is a waste to run anything.
    differs: bool,
    overlap_filter: OverlapFilter,
}

impl<'a> Chain<'a> {
    pub fn new(steps: &'a [Step<'a>], input: &'a str, first_headers: &'a [Header]) -> Self {
        let link = |(number, step): (usize, &'a Step<'a>)| {
            let (kernel, first) = (step.operator.kernel(), first_headers.get(number));
            Link {
                step,
                input,
                kernel,
                first,
                has_begun: false,
                differs: false,
                overlap_filter: OverlapFilter::default(),
            }
        };
        Self { links: steps.iter().enumerate().map(link).collect() }
    }

    /// Prepares the first step for a task whose output `filter` applies to.
    pub fn begin_task(&mut self, filter: OverlapFilter) {
        if let Some(link) = self.links.first_mut() {
            link.overlap_filter = filter;
            // A kernel that remembers earlier traces must not see those of the thread's previous task.
            if link.step.task_bounds.is_some() && !link.step.is_outside {
                link.kernel = link.step.operator.kernel();
            }
        }
    }

    /// Runs a task's next traces through all the steps, into `sink`.
    pub fn push(&mut self, batch: &mut Batch, sink: &mut dyn FnMut(&mut Batch) -> Result<()>) -> Result<()> {
        push(&mut self.links, batch, &mut |batch| sink(batch).map_err(carry)).map_err(uncarry)
    }

    /// Ends a task.
    pub fn finish(&mut self, sink: &mut dyn FnMut(&mut Batch) -> Result<()>) -> Result<Constants> {
        let (mut constants, mut links) = (Constants::new(), &mut self.links[..]);
        for number in 0.. {
            let Some((link, rest)) = links.split_first_mut() else { break };
            let finished = link.kernel.finish(&mut |batch| {
                link.overlap_filter.filter_output(batch);
                push(rest, batch, &mut |batch| sink(batch).map_err(carry))
            });
            finished.map_err(|error| uncarry(link.blame(error)))?;
            constants.extend(link.differs.then_some(number));
            link.has_begun = false;
            links = rest;
        }
        Ok(constants)
    }
}

fn push(links: &mut [Link], batch: &mut Batch, sink: Next) -> libsu::Result<()> {
    if batch.is_empty() || links.iter().any(|link| link.differs) {
        return Ok(());
    }
    let Some((link, rest)) = links.split_first_mut() else { return sink(batch) };
    if let Some(first) = link.first.filter(|_| !std::mem::replace(&mut link.has_begun, true))
        && !constants::agree(&link.step.constants, first, &batch.trace(0).merge_su_keys())
    {
        link.differs = true;
        return Ok(());
    }
    link.overlap_filter.record_input(batch);
    let result = link.kernel.push(batch, &mut |batch| {
        link.overlap_filter.filter_output(batch);
        push(rest, batch, sink)
    });
    result.map_err(|error| link.blame(error))
}

impl Link<'_> {
    fn blame(&self, error: libsu::Error) -> libsu::Error {
        match error {
            libsu::Error::Downstream(_) => error,
            libsu::Error::Trace { .. } => {
                carry(anyhow::Error::from(error).context(format!("{}: {}", self.step.label, self.input)))
            }
            error => carry(anyhow::Error::from(error).context(self.step.label.clone())),
        }
    }
}
