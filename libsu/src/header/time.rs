//! The exact times of a trace: SEG-Y's time scalar, and a sample interval that `dt` cannot hold.
//!
//! Both are in bytes that SU leaves unassigned. The exact interval is a 64-bit float in bytes 233-240, and is valid
//! only while `dt` holds its nearest integer, so a program that changes `dt` invalidates it.

use bytemuck::cast;

use super::{Header, Key, KeySet, Kind};
use crate::{Result, invalid, require};

/// SEG-Y's multiplier of the [`SCALED_TIMES`], or if negative their divisor.
pub const TIME_SCALAR: Key =
    Key { offset: 214, kind: Kind::I16, name: "time scalar", meaning: "scale of times" };
/// The keys to which the time scalar applies.
pub const SCALED_TIMES: [Key; 10] = [
    Key::SUT,
    Key::GUT,
    Key::SSTAT,
    Key::GSTAT,
    Key::TSTAT,
    Key::LAGA,
    Key::LAGB,
    Key::DELRT,
    Key::MUTS,
    Key::MUTE,
];
/// The scalars that the standard allows, in order of preference.
const SCALARS: [f64; 9] = [1.0, -10.0, -100.0, -1000.0, -10_000.0, 10.0, 100.0, 1000.0, 10_000.0];
/// The index of the first of the two words that hold the exact interval.
const INTERVAL_WORD: usize = 58;
/// Revision 2's optional header name `SEG00000`, in ASCII and EBCDIC. It carries no information.
const HEADER_NAMES: [[u16; 4]; 2] = [[0x5345, 0x4730, 0x3030, 0x3030], [0xe2c5, 0xc7f0, 0xf0f0, 0xf0f0]];

impl Header {
    /// The time scalar, or 1 if its bytes hold none of the standard's values.
    #[inline]
    pub fn get_time_scalar(&self) -> f64 {
        let scalar = self.get(TIME_SCALAR);
        if scalar != 0.0 && SCALARS.contains(&scalar) { scalar } else { 1.0 }
    }

    /// The value of `key` in milliseconds, with the time scalar if that applies to the key.
    #[inline]
    pub fn get_time(&self, key: Key) -> f64 {
        match self.get_time_scalar() {
            scalar if scalar == 1.0 || !SCALED_TIMES.contains(&key) => self.get(key),
            scalar if scalar < 0.0 => self.get(key) / -scalar,
            scalar => self.get(key) * scalar,
        }
    }

    /// Converts `milliseconds` to the unit of this header's [`SCALED_TIMES`].
    #[inline]
    pub fn convert_to_time_unit(&self, milliseconds: f64) -> f64 {
        convert_to_unit(milliseconds, self.get_time_scalar())
    }

    /// Stores one of the [`SCALED_TIMES`] exactly, with another time scalar if necessary, or fails.
    #[inline]
    pub fn set_time(&mut self, key: Key, milliseconds: f64) -> Result<()> {
        if let Some(value) = encode_time(milliseconds, self.get_time_scalar()) {
            return self.set(key, value);
        }
        self.set_times(
            SCALED_TIMES.map(|other| if other == key { milliseconds } else { self.get_time(other) }),
        )
        .map_err(|_| {
            invalid!(
                "{key}={milliseconds} ms does not fit its 16-bit header field exactly, with any time scalar"
            )
        })
    }

    /// Assigns `value` to any key, in milliseconds if it is one of the [`SCALED_TIMES`].
    ///
    /// An integer key drops the fraction, except for a time in a header that has a time scalar and can represent it.
    #[inline]
    pub fn assign_value(&mut self, key: Key, value: f64) -> Result<()> {
        if self.get_time_scalar() == 1.0 || !SCALED_TIMES.contains(&key) {
            return self.set(key, value);
        }
        self.set_time(key, value).or_else(|_| self.set_time(key, value.trunc()))
    }

    /// Stores all [`SCALED_TIMES`], in milliseconds, with the first time scalar that represents them exactly.
    pub fn set_times(&mut self, milliseconds: [f64; 10]) -> Result<()> {
        let represents_all =
            |&scalar: &f64| milliseconds.iter().all(|&time| encode_time(time, scalar).is_some());
        let scalar = [self.get_time_scalar()].into_iter().chain(SCALARS).find(represents_all);
        let scalar =
            scalar.ok_or_else(|| invalid!("no time scalar represents the times {milliseconds:?} ms"))?;
        if scalar != self.get_time_scalar() {
            self.set(TIME_SCALAR, scalar)?;
        }
        let values = milliseconds.map(|time| convert_to_unit(time, scalar).round());
        SCALED_TIMES.into_iter().zip(values).try_for_each(|(key, value)| self.set(key, value))
    }

    /// The keys that [`Header::set_time`] may read and change.
    pub fn get_scaled_time_keys() -> KeySet {
        KeySet::of(SCALED_TIMES)
    }

    /// The sample interval in microseconds.
    #[inline]
    pub fn get_interval(&self) -> f64 {
        self.get_exact_interval().unwrap_or(self.get(Key::DT))
    }

    /// The sample interval in microseconds, if `dt` cannot hold it.
    #[inline]
    pub fn get_exact_interval(&self) -> Option<f64> {
        let interval: f64 = cast([self.0[INTERVAL_WORD], self.0[INTERVAL_WORD + 1]]);
        let is_valid = (1e-9..1e12).contains(&interval)
            && interval != self.get(Key::DT)
            && round_interval(interval) == self.get(Key::DT);
        is_valid.then_some(interval)
    }

    /// Stores the sample interval exactly, or fails. An interval outside the range of `dt` requires `dt=0`.
    pub fn set_interval(&mut self, microseconds: f64) -> Result<()> {
        self.clear_exact_interval();
        let dt = round_interval(microseconds);
        require!(
            dt > 0.0 || (self.get(Key::DT) == 0.0 && (1e-9..1e12).contains(&microseconds)),
            "dt={microseconds} does not fit its header field, which holds 1 to 65535 microseconds"
        );
        // Parameters have about seven significant digits: rf=0.333333 means a third.
        if (microseconds - dt).abs() > 2e-6 * microseconds {
            require!(
                !self.has_data_in_name_bytes(),
                "dt={microseconds} is not a whole number of microseconds, and header bytes 233-240, \
                 which would hold it, are in use. Choose a whole number"
            );
            self.0[INTERVAL_WORD..].copy_from_slice(&cast::<f64, [u32; 2]>(microseconds));
        }
        self.set(Key::DT, dt)
    }

    /// Makes `dt` the sample interval.
    #[inline]
    pub fn clear_exact_interval(&mut self) {
        if self.get_exact_interval().is_some() {
            self.clear_name_bytes();
        }
    }

    pub(crate) fn has_data_in_name_bytes(&self) -> bool {
        let name: [u16; 4] = cast([self.0[INTERVAL_WORD], self.0[INTERVAL_WORD + 1]]);
        name != [0; 4] && !HEADER_NAMES.contains(&name)
    }

    pub(crate) fn clear_name_bytes(&mut self) {
        self.0[INTERVAL_WORD..].fill(0);
    }

    /// Converts the [`SCALED_TIMES`] to whole milliseconds, which is how SU's programs read them, or fails.
    #[inline]
    pub fn remove_time_scalar(&mut self) -> Result<()> {
        if self.get_time_scalar() == 1.0 {
            return Ok(());
        }
        for key in SCALED_TIMES {
            let time = self.get_time(key);
            let value = encode_time(time, 1.0).ok_or_else(|| {
                invalid!("{key}={time} ms does not fit SU's header field, which holds whole milliseconds from -32768 to 32767")
            })?;
            self.set(key, value)?;
        }
        self.set(TIME_SCALAR, 0)
    }
}

#[inline]
fn convert_to_unit(milliseconds: f64, scalar: f64) -> f64 {
    if scalar < 0.0 { milliseconds * -scalar } else { milliseconds / scalar }
}

/// The 16-bit value that represents `milliseconds` under `scalar`, if there is one.
#[inline]
fn encode_time(milliseconds: f64, scalar: f64) -> Option<f64> {
    let value = convert_to_unit(milliseconds, scalar);
    let rounded = value.round();
    ((value - rounded).abs() <= 1e-9 + 1e-7 * value.abs() && Kind::I16.limits().contains(&rounded))
        .then_some(rounded)
}

/// The nearest `dt`, or 0 if the interval is outside its range.
#[inline]
fn round_interval(microseconds: f64) -> f64 {
    Some(microseconds.round()).filter(|dt| Kind::U16.limits().contains(dt)).unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_stored_exactly_and_the_other_times_keep_their_values() {
        for (delay, expected_scalar) in [(12.0, 1.0), (1.5, -10.0), (-0.125, -1000.0), (100_000.0, 10.0)] {
            let mut header = Header::default();
            header.set(Key::TSTAT, 20).unwrap();
            header.set_time(Key::DELRT, delay).unwrap();
            assert_eq!(header.get_time_scalar(), expected_scalar);
            assert_eq!([Key::DELRT, Key::TSTAT].map(|key| header.get_time(key)), [delay, 20.0]);
            assert_eq!(header.remove_time_scalar().is_ok(), expected_scalar == 1.0);
        }
        for delay in [4000.5, 100_001.0, 1.0 / 3.0] {
            assert!(Header::default().set_time(Key::DELRT, delay).is_err(), "{delay}");
        }
    }

    #[test]
    fn an_exact_interval_is_valid_until_dt_changes() {
        let mut header = Header::default();
        header.set_interval(1e6 / 48_000.0).unwrap();
        assert_eq!((header.get(Key::DT), header.get_interval()), (21.0, 1e6 / 48_000.0));
        header.set(Key::DT, 42).unwrap();
        assert_eq!(header.get_interval(), 42.0);
        assert!(header.set_interval(0.5 + 42.0).unwrap_err().to_string().contains("233-240"));
    }
}
