//! A stream as `susort` would write it, read through the permutation.

use anyhow::Result;
use libsu::{Batch, Key};

use super::{Permutation, Sort};
use crate::Context;
use crate::stream::{Reader, Source};

/// From a disk, the more is read at once, the longer its consecutive stretches. Beyond this, little is gained.
const DISK_WINDOW: u64 = 32 << 20;
/// Where the input makes very many runs, the window grows so as to take this much from each.
const LONG_READ: u64 = 512 << 10;

pub struct Sorted<'a, 'b> {
    context: &'a Context<'a>,
    reader: &'b Reader<'a>,
    permutation: &'b Permutation<'a>,
    name: String,
}

impl<'a, 'b> Sorted<'a, 'b> {
    pub fn new(context: &'a Context<'a>, reader: &'b Reader<'a>, permutation: &'b Permutation<'a>) -> Self {
        Self { context, reader, permutation, name: format!("{}, sorted", reader.name()) }
    }

    /// How many traces are best read at once.
    pub fn window(context: &Context, reader: &Reader) -> u64 {
        let runs = reader.stream.bytes() / Sort::run_bytes(context);
        let from_disk = DISK_WINDOW.max(runs.saturating_mul(LONG_READ)).min(Self::widest_window(context));
        let traces = if reader.is_cacheable { 0 } else { from_disk / reader.bytes(1) };
        traces.max(Batch::capacity(reader.ns()) as u64)
    }

    /// The bytes that each thread can afford to read at once.
    pub fn widest_window(context: &Context) -> u64 {
        context.memory / 4 / context.workers(true) as u64
    }
}

impl Source for Sorted<'_, '_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn traces(&self) -> u64 {
        self.reader.traces()
    }

    fn ns(&self) -> usize {
        self.reader.ns()
    }

    fn fill(&self, batch: &mut Batch) -> Result<()> {
        let places = batch.places().to_vec();
        let (Some(&first), Some(&last)) = (places.iter().min(), places.iter().max()) else { return Ok(()) };
        let entries = self.permutation.read(self.context, first..last + 1)?;
        batch.places_mut().iter_mut().for_each(|place| *place = entries[(*place - first) as usize]);
        self.reader.fill(batch)?;
        batch.places_mut().copy_from_slice(&places);
        for trace in batch.iter_mut() {
            trace.header.number(Key::TRACL, trace.place);
            trace.header.number(Key::TRACR, trace.place);
        }
        Ok(())
    }
}
