//! What a conversion of samples could not keep.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

/// Counts of samples and headers that changed. Add them up over a run, and report them once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[must_use = "the user is told of losses"]
pub struct Losses {
    /// Samples that became the nearest number that the new format has.
    pub rounded: u64,
    /// Samples beyond the range of a 32-bit float, which became infinite.
    pub overflowed: u64,
    /// Infinities and NaNs, which IBM's format lacks.
    pub not_finite: u64,
    /// Traces whose SU keys a SEG-Y file could not hold.
    pub dropped_su_keys: u64,
    /// Traces whose SEG-Y keys an SU file could not hold.
    pub dropped_segy_keys: u64,
}

impl Losses {
    /// A line for the user about each kind of loss that occurred.
    pub fn notices(&self) -> impl Iterator<Item = String> + use<> {
        let dropped_keys = [
            (self.dropped_su_keys, "SU's keys from d1 on", "SEG-Y has its own"),
            (
                self.dropped_segy_keys,
                "SEG-Y's cdpx, cdpy, iline, xline and sp",
                "an SU file has d1 and the keys after it",
            ),
        ];
        let key_notices = dropped_keys.into_iter().filter(|&(count, ..)| count > 0).map(|(count, keys, cause)| {
            format!("{keys} were omitted from {count} traces, since {cause} in those bytes. A data set keeps both")
        });
        [
            (self.rounded, "rounded, having more digits than the new format holds"),
            (self.overflowed, "too large for a 32-bit float, and became infinite"),
            (self.not_finite, "infinite or NaN, and became IBM's largest number or 0"),
        ]
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, fate)| {
            format!("{count} {} {fate}", if count == 1 { "sample was" } else { "samples were" })
        })
        .chain(key_notices)
    }
}

impl Add for Losses {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            rounded: self.rounded + other.rounded,
            overflowed: self.overflowed + other.overflowed,
            not_finite: self.not_finite + other.not_finite,
            dropped_su_keys: self.dropped_su_keys + other.dropped_su_keys,
            dropped_segy_keys: self.dropped_segy_keys + other.dropped_segy_keys,
        }
    }
}

impl AddAssign for Losses {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Losses {
    fn sum<I: Iterator<Item = Self>>(losses: I) -> Self {
        losses.fold(Self::default(), Add::add)
    }
}
