//! What the samples of a trace are spaced along, for labelling them.

use super::{Header, HeaderLayout, Key};
use crate::Trace;

/// SU's own trace codes, for spectra, depth and the like, start here.
const FIRST_DERIVED_TRID: f64 = 109.0;
/// The codes of traces in depth: SEG-Y's depth-velocity pairs and depth-domain data, and SU's own.
const DEPTH_TRIDS: [f64; 3] = [24.0, 25.0, 130.0];
/// The longest interval that `dt` holds, in seconds.
const LONGEST_DT: f64 = u16::MAX as f64 / 1e6;

/// What an axis measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// Seconds, from `delrt` and `dt`.
    Time,
    /// Depth, frequency or whatever else `f1` and `d1` hold, or SEG-Y's depth.
    Position,
    /// The number of the sample, from 0.
    Index,
}

/// Where the samples of a trace lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SampleAxis {
    /// What is measured.
    pub quantity: Quantity,
    /// The first sample's value.
    pub start: f64,
    /// The distance between samples.
    pub step: f64,
}

impl SampleAxis {
    /// The axis when nothing is known.
    pub const INDEX: Self = Self { quantity: Quantity::Index, start: 0.0, step: 1.0 };

    /// The axis that `header` describes.
    pub fn of(header: &Header, layout: HeaderLayout) -> Self {
        let [trid, d1, f1] = [Key::TRID, Key::D1, Key::F1].map(|key| header.get(key));
        let (dt, delay, is_depth) =
            (header.get_interval(), header.get_time(Key::DELRT), DEPTH_TRIDS.contains(&trid));
        let spaced = layout == HeaderLayout::Su && (d1 as f32).is_normal() && d1 > 0.0 && f1.is_finite();
        // Programs that change `dt` leave `d1` stale, so it counts only with a sign that the axis is not time.
        let untimed = dt == 0.0 || d1 > LONGEST_DT || trid >= FIRST_DERIVED_TRID || is_depth;
        if spaced && untimed {
            Self { quantity: Quantity::Position, start: f1, step: d1 }
        } else if dt > 0.0 && is_depth {
            // SEG-Y stores metres or feet in place of milliseconds.
            Self { quantity: Quantity::Position, start: delay, step: dt / 1e3 }
        } else if dt > 0.0 {
            Self { quantity: Quantity::Time, start: delay / 1e3, step: dt / 1e6 }
        } else {
            Self::INDEX
        }
    }

    /// The axis of `trace`, whose header is in `layout`, using its separate SU keys if it has any.
    pub fn from_trace(trace: Trace, layout: HeaderLayout) -> Self {
        Self::of(&trace.get_su_header(layout), HeaderLayout::Su)
    }

    /// The value at sample `index`.
    pub fn at(&self, index: f64) -> f64 {
        self.start + index * self.step
    }
}
