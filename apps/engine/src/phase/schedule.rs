//! The size of a phase's tasks, and who runs each.

use std::ops::Range;

use libsu::operator::Selection;

use super::Feed;
use super::queue::Cutter;
use crate::Context;
use crate::plan::{Deal, Phase};
use crate::stream::Reader;

/// The bytes in a task: small enough that output waiting its turn is still in cache, but enough to be worth
/// finding the ends of gathers, or starting a program.
const TASK_BYTES: u64 = 2 << 20;
const GATHER_TASK_BYTES: u64 = 16 << 20;
const PROGRAM_TASK_BYTES: u64 = 32 << 20;
/// Work is cut into at least this many tasks a thread, so that threads end together.
const TASKS_PER_THREAD: u64 = 8;

/// How the phase's lanes are cut into tasks.
pub struct Schedule<'a, 'b> {
    pub context: &'a Context<'a>,
    pub phase: &'b Phase<'a>,
    pub feed: Feed<'b>,
    pub deal: &'b Deal,
    pub task_traces: u64,
}

impl<'a, 'b> Schedule<'a, 'b> {
    pub fn new(context: &'a Context<'a>, phase: &'b Phase<'a>, feed: Feed<'b>, deal: &'b Deal) -> Self {
        let mut schedule = Self { context, phase, feed, deal, task_traces: 1 };
        if let Feed::Source { source, window, .. } = feed {
            let bytes = match (phase.steps.iter().any(|step| step.is_outside), phase.gather) {
                (true, _) => PROGRAM_TASK_BYTES,
                (_, Some(_)) => GATHER_TASK_BYTES,
                _ => TASK_BYTES,
            };
            // Where ranks share lanes they must cut them alike, whatever cores and memory each has.
            let (threads, window) = if deal.is_roaming { (1, 1) } else { (context.threads as u64, window) };
            let fair = source.traces().div_ceil(TASKS_PER_THREAD * threads * context.world.size() as u64);
            let wanted = if phase.sort.is_some() {
                (bytes / source.bytes(1)).max(window)
            } else {
                bytes / source.bytes(1)
            };
            schedule.task_traces = wanted.min(fair).max(1);
        }
        schedule
    }

    pub fn reader(&self) -> Option<&'b Reader<'b>> {
        match self.feed {
            Feed::Source { reader, .. } => reader,
            Feed::Pipe(_) => None,
        }
    }

    pub fn bytes(&self, traces: u64) -> u64 {
        match self.feed {
            Feed::Source { source, .. } => source.bytes(traces),
            Feed::Pipe(_) => 0,
        }
    }

    pub fn task_bytes(&self) -> u64 {
        self.bytes(self.task_traces).max(TASK_BYTES)
    }

    /// What the first step would drop. After a sort, looking first would cost as much as reading.
    pub fn selection(&self) -> Option<&'b dyn Selection> {
        self.phase.steps.first().filter(|_| self.phase.sort.is_none())?.operator.selection()
    }

    /// Whether threads will often be waiting for another rank or for a disk. A program does not: its input is
    /// read while it runs.
    pub fn waits(&self) -> bool {
        let is_far = |reader: &Reader| {
            reader.stream.osts.is_some() || (self.phase.sort.is_some() && !reader.is_cacheable)
        };
        !self.phase.steps.iter().any(|step| step.is_outside)
            && (self.deal.is_roaming || self.deal.travelling > 0 || self.reader().is_some_and(is_far))
    }
}

impl Cutter for Schedule<'_, '_> {
    fn cut(&self, lane: usize, turn: usize, rest: Range<u64>) -> (u64, bool) {
        let Context { world, cluster, settings, .. } = self.context;
        let Feed::Source { source, reader, .. } = self.feed else { return (rest.end, false) };
        if self.phase.is_serial || rest.is_empty() {
            return (rest.end, self.deal.lanes[lane].rank == world.rank());
        }
        if !self.deal.is_roaming {
            let wanted =
                self.selection().map_or(rest.start, |selection| source.skip(rest.clone(), selection));
            return (rest.end.min(wanted + self.task_traces), true);
        }
        let extent = reader
            .filter(|_| self.phase.sort.is_none())
            .map(|reader| reader.stream.extent_at(rest.start, cluster));
        let (end, holders) =
            extent.map_or((rest.end, Vec::new()), |extent| (extent.traces.end.min(rest.end), extent.holders));
        (
            end.min(rest.start + self.task_traces),
            settings.scheduler.runner(&holders, turn, cluster) == world.rank(),
        )
    }
}
