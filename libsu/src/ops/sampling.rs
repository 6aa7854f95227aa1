//! Where a trace's samples lie: in time, by `dt` and `delrt`, or on another axis, by `d1` and `f1`.

use crate::header::SuKeys;
use crate::params::Params;
use crate::{Header, Key, KeySet, Result, TimeAxis, require};

const AUTOCORRELATION: i32 = 109;

/// The keys that [`axis`] reads, beside those of time.
pub fn keys() -> KeySet {
    KeySet::of([Key::TRID, Key::D1, Key::F1])
}

/// Whether an operator that reads `key` can also read `d1` and `f1`, whose bytes SEG-Y uses for `cdpx` and `cdpy`.
pub fn can_read_su_axis(key: Key) -> bool {
    ![Key::CDPX, Key::CDPY].contains(&key)
}

/// [`keys`] for an operator that also reads `key`.
pub fn get_keys_with(key: Key) -> KeySet {
    if can_read_su_axis(key) { keys() } else { KeySet::of([Key::TRID]) }
}

/// The header from which an operator that also reads `key` takes the sample axis.
pub fn get_axis_header(header: &Header, key: Key) -> Result<Header> {
    let mut header = *header;
    if !can_read_su_axis(key) {
        let trid = header.get(Key::TRID);
        require!(
            trid <= f64::from(AUTOCORRELATION),
            "trid={trid} needs d1 and f1, which share their bytes with {key}. Copy {key} to another key with suchw"
        );
        SuKeys::default().write_to(&mut header);
    }
    Ok(header)
}

/// Whether the samples lie in time: `trid` says so, or there is no other spacing.
pub fn is_timed(header: &Header) -> bool {
    matches!(header.get(Key::TRID) as i32, 0..=17 | AUTOCORRELATION) || header.get(Key::D1) == 0.0
}

/// The position of the first sample, on the trace's own axis.
pub fn start(header: &Header) -> f32 {
    (if is_timed(header) { header.get_time(Key::DELRT) / 1e3 } else { header.get(Key::F1) }) as f32
}

/// The trace's own axis. `spare` is a parameter, with its name, that stands in for a missing interval.
pub fn axis(header: &Header, spare: Spare) -> Result<TimeAxis> {
    if is_timed(header) {
        return times(header, spare);
    }
    let dt = header.get(Key::D1) as f32;
    require!(dt > 0.0 && dt.is_finite(), "d1={dt} is no sample spacing. Set it first: sushw key=d1 a=5");
    agreeing(TimeAxis { start: start(header), dt, ns: header.ns() }, spare)
}

/// [`axis`] for operators that know only time.
pub fn times(header: &Header, spare: Spare) -> Result<TimeAxis> {
    match spare {
        Some((_, dt)) if header.get_interval() == 0.0 => {
            Ok(TimeAxis { start: (header.get_time(Key::DELRT) / 1e3) as f32, dt, ns: header.ns() })
        }
        _ => agreeing(header.time_axis()?, spare),
    }
}

/// SU would ignore a stand-in that contradicts the header, which hides a mistake in one of the two.
fn agreeing(axis: TimeAxis, spare: Spare) -> Result<TimeAxis> {
    if let Some((name, dt)) = spare {
        require!(
            (dt - axis.dt).abs() <= 1e-3 * dt,
            "its header gives an interval of {}, and {name}={dt} only stands in for a missing one. \
             Drop {name}=, or change the header with sushw",
            axis.dt
        );
    }
    Ok(axis)
}

/// Reads the parameter that stands in for a missing interval. A value of 0 supplies none.
pub fn spare(params: &Params, name: &'static str) -> Result<Spare> {
    if params.get(name)? == Some(0.0) {
        return Ok(None);
    }
    Ok(params.positive(name)?.map(|dt| (name, dt)))
}

/// What [`spare`] gives.
pub type Spare = Option<(&'static str, f32)>;
