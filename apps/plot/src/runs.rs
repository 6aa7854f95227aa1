//! Finding gathers by bisection, from a few headers.

use std::ops::{Range, RangeInclusive};

use anyhow::Result;
use libsu::Key;

use crate::places::spread;
use crate::{Traces, header_at};

/// Fewer neighbours than this with one value of a key are chance, as in a stack, and not a gather.
const LEAST_GATHER: u64 = 6;

/// The values of one key over a window of traces.
pub struct Runs<'a> {
    pub traces: &'a dyn Traces,
    pub key: Key,
    pub window: Range<u64>,
}

impl<'a> Runs<'a> {
    /// The key by which the traces seem to lie in gathers, and the size of one, judged from the middle.
    pub fn grouping(
        traces: &'a dyn Traces,
        window: &Range<u64>,
        given: Option<Key>,
    ) -> Result<Option<(Self, u64)>> {
        let usual = [Key::FLDR, Key::CDP, Key::EP, Key::ILINE, Key::XLINE];
        let keys = given.or(traces.sorted_by()).map_or(usual.to_vec(), |key| vec![key]);
        for key in keys.into_iter().filter(|&key| traces.layout().has(key)) {
            let runs = Self { traces, key, window: window.clone() };
            let run = runs.around(window.start.midpoint(window.end))?;
            let is_shot_key = given.is_none() && [Key::FLDR, Key::EP].contains(&key);
            if run != *window
                && run.end - run.start >= LEAST_GATHER
                && !(is_shot_key && runs.is_stacked(&run)?)
            {
                return Ok(Some((runs, run.end - run.start)));
            }
        }
        Ok(None)
    }

    /// Whether `run` is part of a stack whose traces have inherited their shot numbers: no `cdp` repeats across
    /// its boundaries, and the traces have one offset or are marked as stacked.
    fn is_stacked(&self, run: &Range<u64>) -> Result<bool> {
        let indexes = run.start.saturating_sub(1).max(self.window.start)..self.window.end.min(run.end + 1);
        let headers = spread(indexes.end - indexes.start, 16)
            .map(|offset| header_at(self.traces, indexes.start + offset));
        let headers = headers.collect::<Result<Vec<_>>>()?;
        let cdps = Vec::from_iter(headers.iter().map(|header| header.get(Key::CDP)));
        let is_single_fold = cdps.is_sorted_by(|a, b| a < b) || cdps.is_sorted_by(|a, b| a > b);
        Ok(is_single_fold
            && (headers.iter().all(|header| header.same(&headers[0], Key::OFFSET))
                || headers.iter().any(|header| header.get(Key::NHS) > 1.0)))
    }

    /// Lists every run in the window, unless there are more than `max_count`.
    pub fn list_runs(&self, max_count: usize) -> Result<Option<Vec<Range<u64>>>> {
        let (mut runs, mut next_index) = (Vec::new(), self.window.start);
        while next_index < self.window.end && runs.len() < max_count {
            let run = self.around(next_index)?;
            next_index = run.end;
            runs.push(run);
        }
        Ok((next_index == self.window.end).then_some(runs))
    }

    pub fn value(&self, place: u64) -> Result<f64> {
        Ok(header_at(self.traces, place)?.get(self.key))
    }

    /// The neighbours of `place` that share its value.
    pub fn around(&self, place: u64) -> Result<Range<u64>> {
        let value = self.value(place)?;
        let before = gallop(place - self.window.start, |step| Ok(self.value(place - 1 - step)? == value))?;
        let after = gallop(self.window.end - place - 1, |step| Ok(self.value(place + 1 + step)? == value))?;
        Ok(place - before..place + 1 + after)
    }

    /// The traces whose value is within `values`, where the traces are sorted by the key.
    pub fn within(&self, values: &RangeInclusive<f64>) -> Result<Range<u64>> {
        let Range { start, end } = self.window;
        let sign = if self.value(start)? <= self.value(end - 1)? { 1.0 } else { -1.0 };
        let ends = [sign * values.start(), sign * values.end()];
        let first = bisect(start..end, |place| Ok(sign * self.value(place)? < ends[0].min(ends[1])))?;
        let count = gallop(end - first, |step| Ok(sign * self.value(first + step)? <= ends[0].max(ends[1])))?;
        Ok(first..first + count)
    }
}

/// The first of `range` for which `holds` does not, where it holds of a start of the range and of nothing else.
fn bisect(mut range: Range<u64>, holds: impl Fn(u64) -> Result<bool>) -> Result<u64> {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if holds(middle)? { middle + 1..range.end } else { range.start..middle };
    }
    Ok(range.start)
}

/// The same of `0..limit`, looking near 0 first: far away there may be another gather with the same value.
fn gallop(limit: u64, holds: impl Fn(u64) -> Result<bool>) -> Result<u64> {
    let (mut sure, mut next) = (0, 0);
    while next < limit && holds(next)? {
        (sure, next) = (next + 1, 2 * next + 1);
    }
    bisect(sure..next.min(limit), holds)
}
