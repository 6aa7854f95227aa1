//! Reading a task's traces: a window at a time, without what a selection rules out.

use std::ops::Range;

use anyhow::Result;
use libsu::Batch;
use libsu::operator::Selection;

use crate::stream::Source;

/// One thread's way into a source.
pub struct Intake<'a> {
    source: &'a dyn Source,
    selection: Option<&'a dyn Selection>,
    /// The traces to read at once.
    window: u64,
    headers: Batch,
    large: Batch,
    batch: Batch,
}

impl<'a> Intake<'a> {
    pub fn new(source: &'a dyn Source, selection: Option<&'a dyn Selection>, window: u64) -> Self {
        let (headers, large, batch) = Default::default();
        Self { source, selection, window, headers, large, batch }
    }

    /// Hands `take` the traces at `places`, a cache-sized batch at a time.
    pub fn read(&mut self, places: Range<u64>, take: &mut dyn FnMut(&mut Batch) -> Result<()>) -> Result<()> {
        let Range { mut start, end } = places;
        let capacity = Batch::capacity(self.source.ns());
        loop {
            start = self.selection.map_or(start, |selection| self.source.skip(start..end, selection));
            if start >= end {
                return Ok(());
            }
            let window = start..end.min(start + self.window);
            start = window.end;
            self.read_window(window)?;
            if self.window <= capacity as u64 {
                take(&mut self.large)?;
                continue;
            }
            for first in (0..self.large.len()).step_by(capacity) {
                self.batch.clear(self.large.ns());
                (first..self.large.len().min(first + capacity))
                    .for_each(|trace| self.batch.push(self.large.trace(trace)));
                take(&mut self.batch)?;
            }
        }
    }

    fn read_window(&mut self, window: Range<u64>) -> Result<()> {
        let Some(selection) = self.selection else { return self.source.read(window, &mut self.large) };
        self.source.read_headers(window, &mut self.headers)?;
        let wanted = self.headers.iter().filter(|trace| selection.may_keep(trace.place, trace.header));
        self.large.reset(self.source.ns(), wanted.map(|trace| trace.place));
        self.source.fill(&mut self.large)
    }
}
