//! The 240-byte trace header and its keys.

mod axis;
mod key;
mod layout;
mod ranges;
mod su_keys;
mod table;
mod time;

pub use axis::{Quantity, SampleAxis};
use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
pub use key::{Key, KeySet, Kind};
pub use layout::HeaderLayout;
pub use ranges::Ranges;
pub use su_keys::SuKeys;
pub use time::{SCALED_TIMES, TIME_SCALAR};

use crate::{Result, require};

/// The size of a header.
pub const HEADER_BYTES: usize = 240;
/// The size of a header in 32-bit words, which is also the size of a sample.
pub const HEADER_WORDS: usize = HEADER_BYTES / 4;

/// A trace header in this machine's byte order.
///
/// ```
/// use libsu::{Header, Key};
///
/// let mut header = Header::default();
/// header.set(Key::OFFSET, -150)?;
/// assert_eq!(header.get("offset".parse()?), -150.0);
/// assert!(header.set(Key::DELRT, 40_000).is_err(), "it has 16 bits");
/// # Ok::<(), libsu::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Header(pub [u32; HEADER_WORDS]);

impl Default for Header {
    fn default() -> Self {
        Self::zeroed()
    }
}

impl Header {
    /// The value of `key`. A double holds every kind exactly.
    #[inline]
    pub fn get(&self, key: Key) -> f64 {
        let half = || cast_slice::<u32, u16>(&self.0)[key.offset / 2];
        match key.kind {
            Kind::I16 => (half() as i16).into(),
            Kind::U16 => half().into(),
            Kind::I32 => (self.0[key.offset / 4] as i32).into(),
            Kind::F32 => f32::from_bits(self.0[key.offset / 4]).into(),
        }
    }

    /// Stores `value`. An integer key drops the fraction, as in SU, but a value that does not fit is an error.
    #[inline]
    pub fn set(&mut self, key: Key, value: impl Into<f64>) -> Result<()> {
        let value: f64 = value.into();
        let limits = key.kind.limits();
        require!(
            limits.contains(&value) || limits.contains(&value.trunc()),
            "{key}={value} does not fit its header field, which holds {} to {}",
            limits.start(),
            limits.end()
        );
        match key.kind {
            Kind::I16 | Kind::U16 => cast_slice_mut(&mut self.0)[key.offset / 2] = value as i32 as u16,
            Kind::I32 => self.0[key.offset / 4] = value as i32 as u32,
            Kind::F32 => self.0[key.offset / 4] = (value as f32).to_bits(),
        }
        Ok(())
    }

    /// Numbers the trace by its `place` from 0. Numbers start at 1, and again at 1 when the field is full.
    #[inline]
    pub fn number(&mut self, key: Key, place: u64) {
        let number = place % (*key.kind.limits().end() as u64) + 1;
        self.set(key, number as f64).expect("the number was reduced to fit");
    }

    /// The number of samples.
    #[inline]
    pub fn ns(&self) -> usize {
        self.get(Key::NS) as usize
    }

    /// Whether two traces are of one gather under `key`.
    #[inline]
    pub fn same(&self, other: &Header, key: Key) -> bool {
        let (ours, theirs) = (self.get(key), other.get(key));
        ours == theirs || (ours.is_nan() && theirs.is_nan())
    }

    /// When the samples were taken, for an operator that needs to know.
    #[inline]
    pub fn time_axis(&self) -> Result<TimeAxis> {
        let dt = self.get_interval();
        require!(
            dt > 0.0,
            "dt=0, so the times of its samples are unknown. Set it first: sushw key=dt a=4000"
        );
        Ok(TimeAxis { start: (self.get_time(Key::DELRT) / 1e3) as f32, dt: (dt / 1e6) as f32, ns: self.ns() })
    }

    /// Refuses to combine this trace, sample by sample, with a gather that was sampled at other times.
    #[inline]
    pub(crate) fn require_same_times(&self, first: &Header) -> Result<()> {
        for (key, ours, theirs) in [
            (Key::DT, self.get_interval(), first.get_interval()),
            (Key::DELRT, self.get_time(Key::DELRT), first.get_time(Key::DELRT)),
        ] {
            require!(
                ours == theirs,
                "{key}={ours}, but its gather starts with {key}={theirs}: the samples are at different times"
            );
        }
        Ok(())
    }
}

/// The times of a trace's samples, in seconds and single precision, as SU's programs hold them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeAxis {
    /// The time of the first sample.
    pub start: f32,
    /// The sample interval.
    pub dt: f32,
    /// The number of samples.
    pub ns: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_tile_the_named_part_of_the_header() {
        let end = Key::ALL.iter().fold(0, |offset, key| {
            assert_eq!(key.offset, offset, "{key}");
            offset + key.kind.bytes()
        });
        assert_eq!(end, 212);
    }

    #[test]
    fn every_key_holds_its_limits_and_leaves_its_neighbours_alone() {
        for &key in Key::ALL {
            for value in [*key.kind.limits().start(), *key.kind.limits().end()] {
                let mut header = Header::default();
                header.set(key, value).unwrap();
                for &other in Key::ALL {
                    assert_eq!(header.get(other), if other == key { value } else { 0.0 });
                }
            }
        }
    }

    #[test]
    fn a_value_that_does_not_fit_is_refused_by_name() {
        let error = Header::default().set(Key::DELRT, 100_000).unwrap_err().to_string();
        assert_eq!(error, "delrt=100000 does not fit its header field, which holds -32768 to 32767");
        assert!(Header::default().set(Key::CDP, f64::NAN).is_err());
    }

    #[test]
    fn numbers_restart_at_one_after_the_largest() {
        let mut header = Header::default();
        for (place, number) in [(0, 1), ((1 << 31) - 2, i32::MAX), ((1 << 31) - 1, 1), (1 << 32, 3)] {
            header.number(Key::TRACL, place);
            assert_eq!(header.get(Key::TRACL), f64::from(number));
        }
    }

    #[test]
    fn a_misspelt_key_gets_a_suggestion() {
        assert_eq!(
            "ofset".parse::<Key>().unwrap_err().to_string(),
            "unknown header key ofset. Did you mean offset?"
        );
    }
}
