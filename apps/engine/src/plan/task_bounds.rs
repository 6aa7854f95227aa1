//! What a step requires of the bounds of its tasks, beyond its scope.

use std::ops::RangeInclusive;

use anyhow::Result;
use libsu::params::Params;
use libsu::{Key, Trace};
use serde::{Deserialize, Serialize};

/// The sum of a trace's squared samples is a normal 32-bit float if its peak magnitude is in this range.
const LIVE_AMPLITUDES: RangeInclusive<f32> = 1e-18..=1e15;

/// A requirement on a task's input. The step must be the first of its phase, since the input is read to meet it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TaskBounds {
    /// Each task starts at a multiple of this trace count.
    Aligned(u64),
    /// Each task starts where a DMO program starts to mix the next `gather_count` common-offset gathers.
    OffsetGroups { gather_count: u64, cdp_range: RangeInclusive<i32> },
    /// Each task also reads this many preceding traces, whose output is discarded.
    PrecedingTraces(u64),
    /// The same, counting only traces whose autocorrelation in `window` is not zero.
    PrecedingLiveTraces { trace_count: u64, window: CorrelationWindow },
    /// Each task also reads the first trace of the following gather, whose output is discarded.
    FollowingTrace,
}

impl TaskBounds {
    /// Returns the overlap with which the built-in `supef`, given `mix=` in `params`, needs only trace scope.
    pub fn find_for_builtin_supef(params: &Params) -> Result<Option<Self>> {
        let trace_count =
            params.get::<Vec<f32>>("mix")?.map_or(0, |weights| weights.len().saturating_sub(1)) as u64;
        let get_time = |name| anyhow::Ok(params.get::<f32>(name)?.map(f64::from));
        let window = CorrelationWindow {
            min_time: get_time("mincorr")?,
            max_time: get_time("maxcorr")?,
            starts_at_zero: false,
        };
        Ok((trace_count > 0).then_some(Self::PrecedingLiveTraces { trace_count, window }))
    }
}

/// The samples that `supef` autocorrelates.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CorrelationWindow {
    pub min_time: Option<f64>,
    pub max_time: Option<f64>,
    /// Whether the window starts at the first sample and the times give only its length, as in SU's program.
    pub starts_at_zero: bool,
}

impl CorrelationWindow {
    /// Whether the autocorrelation of `trace` is certainly normal. A false negative only lengthens the overlap.
    pub fn is_live(&self, trace: &Trace) -> bool {
        let interval = trace.header.get(Key::DT) / 1e6;
        if interval == 0.0 && self.min_time.or(self.max_time).is_some() {
            return false;
        }
        let start_time = if self.starts_at_zero { 0.0 } else { trace.header.get(Key::DELRT) / 1e3 };
        // A margin of one sample allows for the rounding of each time.
        let start = self.min_time.map_or(0.0, |time| (time - start_time) / interval + 1.0).ceil() as usize;
        let end =
            self.max_time.map_or(trace.samples.len(), |time| ((time - start_time) / interval - 1.0) as usize);
        let samples = trace.samples.iter().skip(if self.starts_at_zero { 0 } else { start });
        samples.take(end.saturating_sub(start)).any(|sample| sample.abs() >= *LIVE_AMPLITUDES.start())
            && trace.samples.iter().all(|sample| sample.abs() <= *LIVE_AMPLITUDES.end())
    }
}
