//! Finds the traces that a task reads: whole gathers or groups, and any overlap with neighbouring tasks.

use std::ops::{Range, RangeInclusive};

use anyhow::Result;
use libsu::{Batch, Key, Trace};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Feed;
use crate::plan::{Phase, TaskBounds};
use crate::service::Service;
use crate::stream::{SCAN_TRACES, Source};
use crate::{Context, chunks};

/// The traces that a task reads.
#[derive(Clone, Debug, Default)]
pub struct TaskInput {
    pub trace_range: Range<u64>,
    /// How many traces at the start belong to earlier tasks.
    pub preceding_count: u64,
    /// Whether the last trace belongs to the next task.
    pub has_following_trace: bool,
}

/// Maps the nominal range of a task to the traces that it reads. The tasks' own traces partition the source.
pub struct TaskLocator<'a> {
    gather_key: Option<Key>,
    bounds: Option<&'a TaskBounds>,
    /// For [`TaskBounds::OffsetGroups`], the ascending indexes at which a task may start.
    group_starts: Vec<u64>,
}

impl<'a> TaskLocator<'a> {
    /// Creates a locator that only keeps the gathers of `gather_key` whole.
    pub fn with_gathers(gather_key: Option<Key>) -> Self {
        Self { gather_key, bounds: None, group_starts: Vec::new() }
    }

    /// A collective: creates the locator of `phase`.
    pub fn new<'b>(context: &'b Context<'b>, phase: &'a Phase, feed: Feed) -> Result<Self> {
        let bounds =
            phase.steps.first().and_then(|step| step.task_bounds.as_ref()).filter(|_| !phase.is_serial);
        let mut locator = Self { bounds, ..Self::with_gathers(phase.gather) };
        if let (
            Some(TaskBounds::OffsetGroups { gather_count, cdp_range }),
            Feed::Source { source, reader, .. },
        ) = (bounds, feed)
        {
            let runs = Service { reader, crew: None }
                .during(context, || scan_offsets(context, source, cdp_range))?;
            locator.group_starts = context
                .world
                .reduce(runs, |runs| Ok(find_group_starts(runs.into_iter().flatten(), *gather_count)))?;
        }
        Ok(locator)
    }

    /// Returns the input of the task that has the gathers or groups that start in `nominal_range`.
    pub fn locate_input(&self, source: &dyn Source, nominal_range: Range<u64>) -> Result<TaskInput> {
        let start = self.find_boundary(source, nominal_range.clone())?;
        if start >= nominal_range.end {
            return Ok(TaskInput::default());
        }
        let end = self.find_boundary(source, nominal_range.end..source.traces())?;
        let first = match self.bounds {
            Some(TaskBounds::PrecedingTraces(trace_count)) => start.saturating_sub(*trace_count),
            Some(&TaskBounds::PrecedingLiveTraces { trace_count, window }) => {
                find_preceding_traces(source, start, trace_count, |trace| window.is_live(trace))?
            }
            _ => start,
        };
        let has_following_trace = self.bounds == Some(&TaskBounds::FollowingTrace) && end < source.traces();
        Ok(TaskInput {
            trace_range: first..end + u64::from(has_following_trace),
            preceding_count: start - first,
            has_following_trace,
        })
    }

    /// Returns the first index in `range` at which a task may start, or else the end of `range`.
    fn find_boundary(&self, source: &dyn Source, range: Range<u64>) -> Result<u64> {
        let boundary = match (self.bounds, self.gather_key) {
            (Some(TaskBounds::Aligned(trace_count)), _) => range.start.next_multiple_of(*trace_count),
            (Some(TaskBounds::OffsetGroups { .. }), _) => {
                let index = self.group_starts.partition_point(|&start| start < range.start);
                self.group_starts.get(index).copied().unwrap_or(range.end)
            }
            (_, Some(key)) => find_gather_start(source, key, range.clone())?,
            (_, None) => range.start,
        };
        Ok(boundary.min(range.end))
    }
}

/// Returns the first index in `range` at which a gather of `key` starts, or else the end of `range`.
fn find_gather_start(source: &dyn Source, key: Key, range: Range<u64>) -> Result<u64> {
    let (mut index, mut stride, mut headers) = (range.start, 16, Batch::default());
    while 0 < index && index < range.end {
        let end = range.end.min(index + stride);
        source.read_headers(index - 1..end, &mut headers)?;
        if let Some(other) = headers.iter().find(|trace| !trace.header.same(headers.header(0), key)) {
            return Ok(other.place);
        }
        (index, stride) = (end, (2 * stride).min(1024));
    }
    Ok(index)
}

/// Returns an index from which `trace_count` traces before `start` satisfy `is_counted`, or else 0.
fn find_preceding_traces(
    source: &dyn Source,
    mut start: u64,
    mut trace_count: u64,
    is_counted: impl Fn(&Trace) -> bool,
) -> Result<u64> {
    let (mut batch, mut stride) = (Batch::default(), trace_count);
    while trace_count > 0 && start > 0 {
        let first = start.saturating_sub(stride.min(Batch::capacity(source.ns()) as u64));
        source.read(first..start, &mut batch)?;
        trace_count = trace_count.saturating_sub(batch.iter().filter(&is_counted).count() as u64);
        (start, stride) = (first, stride.saturating_mul(2));
    }
    Ok(start)
}

/// Consecutive traces with one offset, whose CDPs are all inside or all outside the program's range.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct OffsetRun {
    offset: i32,
    is_in_range: bool,
    trace_count: u64,
}

/// Reads the headers of this rank's share of `source`.
fn scan_offsets(
    context: &Context,
    source: &dyn Source,
    cdp_range: &RangeInclusive<i32>,
) -> Result<Vec<OffsetRun>> {
    let share_length = source.traces().div_ceil(context.world.size() as u64);
    let start = source.traces().min(share_length * context.world.rank().0 as u64);
    let scan_range = |range| {
        context.world.check()?;
        let (mut headers, mut runs) = (Batch::default(), Vec::<OffsetRun>::new());
        source.read_headers(range, &mut headers)?;
        for Trace { header, .. } in headers.iter() {
            let offset = header.get(Key::OFFSET) as i32;
            let is_in_range = cdp_range.contains(&(header.get(Key::CDP) as i32));
            match runs.last_mut() {
                Some(run) if (run.offset, run.is_in_range) == (offset, is_in_range) => run.trace_count += 1,
                _ => runs.push(OffsetRun { offset, is_in_range, trace_count: 1 }),
            }
        }
        Ok(runs)
    };
    let ranges = Vec::from_iter(chunks(start..source.traces().min(start + share_length), SCAN_TRACES));
    let runs: Result<Vec<_>> = context.pool.install(|| ranges.into_par_iter().map(scan_range).collect());
    Ok(runs?.concat())
}

/// Lists the indexes at which a restarted program has the state of the serial one.
///
/// The programs count each trace whose offset differs from that of the last trace inside the CDP range, and
/// write their output at every `gather_count`-th. So a trace outside the range may count as a gather by itself.
fn find_group_starts(runs: impl Iterator<Item = OffsetRun>, gather_count: u64) -> Vec<u64> {
    let (mut starts, mut index, mut change_count, mut last_offset) = (vec![0], 0, 0, None);
    for OffsetRun { offset, is_in_range, trace_count } in runs {
        if *last_offset.get_or_insert(offset) != offset {
            change_count += if is_in_range { 1 } else { trace_count };
            if is_in_range {
                last_offset = Some(offset);
                starts.extend((change_count % gather_count == 0).then_some(index));
            }
        }
        index += trace_count;
    }
    starts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traces_outside_cdp_range_count_as_gathers() {
        let create_run = |(offset, is_in_range, trace_count)| OffsetRun { offset, is_in_range, trace_count };
        let inside = [1, 2, 2, 3, 4, 5].map(|offset| (offset, true, 10));
        assert_eq!(find_group_starts(inside.into_iter().map(create_run), 2), [0, 30, 50]);
        let mixed = [(1, true, 10), (2, false, 3), (2, true, 7), (3, true, 10), (4, true, 10)];
        assert_eq!(find_group_starts(mixed.into_iter().map(create_run), 2), [0, 13, 30]);
    }
}
