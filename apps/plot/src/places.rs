//! Sets of places that may be too large to list.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::{Range, RangeInclusive};

use anyhow::{Result, ensure};
use libsu::{Header, Key};

use crate::{Options, Traces, header_at};

/// How many headers are asked for at once.
const SCAN_BLOCK: u64 = 4096;

/// The places that `--traces` allows.
pub fn window(traces: &dyn Traces, options: &Options) -> Result<Range<u64>> {
    let count = traces.count();
    let Some(numbers) = &options.traces else { return Ok(0..count) };
    let window = (numbers.start().ceil() as u64).saturating_sub(1)..count.min(*numbers.end() as u64);
    ensure!(!window.is_empty(), "--traces selects none of the traces, which are numbered 1 to {count}");
    Ok(window)
}

/// At most `most` of the numbers below `count`, evenly spaced from the first to the last.
pub fn spread(count: u64, most: u64) -> impl Iterator<Item = u64> {
    let taken = count.min(most);
    (0..taken)
        .map(move |index| (u128::from(index) * u128::from(count - 1) / u128::from(taken - 1).max(1)) as u64)
}

/// Ascending spans that do not overlap.
pub struct Places(Vec<Range<u64>>);

impl Places {
    /// The places in `window` where the index allows `key` to be in any of `ranges`.
    pub fn allowed(
        traces: &dyn Traces,
        window: &Range<u64>,
        key: Key,
        ranges: &[RangeInclusive<f64>],
    ) -> Result<Self> {
        // Asking the index would take a read for every block of traces, and rule none out.
        if ranges.contains(&(f64::NEG_INFINITY..=f64::INFINITY)) {
            return Ok(Self(vec![window.clone()]));
        }
        let mut spans = Vec::new();
        for range in ranges {
            spans.extend(traces.spans(key, range.clone())?);
        }
        spans.sort_by_key(|span| span.start);
        let mut covered = window.start;
        for span in &mut spans {
            *span = span.start.max(covered)..span.end.min(window.end);
            covered = covered.max(span.end);
        }
        spans.retain(|span| !span.is_empty());
        Ok(Self(spans))
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|span| span.end - span.start).sum()
    }

    /// Visits every header, in order.
    pub fn scan(&self, traces: &dyn Traces, mut visit: impl FnMut(u64, &Header)) -> Result<()> {
        for span in &self.0 {
            for start in span.clone().step_by(SCAN_BLOCK as usize) {
                let headers = traces.headers(start..span.end.min(start + SCAN_BLOCK))?;
                headers.iter().zip(start..).for_each(|(header, place)| visit(place, header));
            }
        }
        Ok(())
    }

    /// Visits one header in each of `probes` equal parts, in order. There are no fewer places than that.
    ///
    /// Its place in the part is scrambled, since a regular step could keep meeting the same channel of each shot.
    pub fn probe(&self, traces: &dyn Traces, probes: u64, mut visit: impl FnMut(u64, &Header)) -> Result<()> {
        let count = self.count();
        let edge = |part: u64| (u128::from(part) * u128::from(count) / u128::from(probes)) as u64;
        let (mut spans, mut passed) = (&self.0[..], 0);
        for part in 0..probes {
            let scrambled = BuildHasherDefault::<DefaultHasher>::default().hash_one(part);
            let index = edge(part) + scrambled % (edge(part + 1) - edge(part));
            while index - passed >= spans[0].end - spans[0].start {
                passed += spans[0].end - spans[0].start;
                spans = &spans[1..];
            }
            let place = spans[0].start + index - passed;
            visit(place, &header_at(traces, place)?);
        }
        Ok(())
    }
}
