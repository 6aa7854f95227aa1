//! What operators that take any header key share.

use crate::header::Kind;
use crate::operator::{each_rewritten, each_trace};
use crate::{Header, Kernel, Key, KeySet, Result};

/// Runs `edit` on each place and header. If it `writes` `ns`, traces are cut or padded with zeros to match.
pub fn kernel<'a>(
    writes: KeySet,
    mut edit: impl FnMut(u64, &mut Header) -> Result<()> + 'a,
) -> Box<dyn Kernel + 'a> {
    let sets_dt = writes.has(Key::DT);
    let mut edit = move |trace_index, header: &mut Header| {
        if sets_dt {
            header.clear_exact_interval();
        }
        edit(trace_index, header)
    };
    if !writes.has(Key::NS) {
        return each_trace(move |trace| edit(trace.place, trace.header));
    }
    each_rewritten(move |trace, output| {
        let mut header = *trace.header;
        edit(trace.place, &mut header)?;
        output.write_padded(trace.place, &header, trace.samples, header.ns())
    })
}

/// The keys that an assignment to `keys` may change: a new time scalar changes all scaled times.
pub fn get_written_keys(keys: KeySet) -> KeySet {
    let scaled_times = Header::get_scaled_time_keys();
    if keys.meets(scaled_times) { keys | scaled_times } else { keys }
}

/// A typed `value` as a float key would hold it, so that the two can be compared.
pub fn as_stored(key: Key, value: f64) -> f64 {
    if key.kind == Kind::F32 { (value as f32).into() } else { value }
}

/// The value to subtract from a key's values so that single precision resolves those near `picks`.
///
/// It is 0 wherever SU's own arithmetic is exact.
pub fn choose_origin(picks: &[f64]) -> f64 {
    let exact_limit = f64::from(1 << f32::MANTISSA_DIGITS);
    if picks.iter().any(|pick| pick.abs() > exact_limit) { picks[0].trunc() } else { 0.0 }
}

/// Returns `picks` relative to `origin`, in single precision.
pub fn subtract_origin(picks: &[f64], origin: f64) -> Vec<f32> {
    picks.iter().map(|pick| (pick - origin) as f32).collect()
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{noise, run};

    #[test]
    fn interpolation_depends_only_on_differences_of_the_key() {
        for stage in [
            "sunmo cdp=PICKS vnmo=1500 vnmo=2500 tnmo=0 tnmo=0",
            "supef cdp=PICKS minlag=0.008,0.04 maxlag=0.1,0.2",
            "sumute key=cdp xmute=PICKS tmute=0.1,0.9",
        ] {
            let [expected, actual] = [1, 2_000_000_001].map(|first_cdp| {
                let stage = stage.replace("PICKS", &format!("{first_cdp},{}", first_cdp + 8));
                let output = run(&format!("sushw key=cdp a={first_cdp} b=1 | {stage}"), noise(9, 300));
                Vec::from_iter(output.iter().flat_map(|trace| trace.samples).copied())
            });
            assert!(actual == expected, "{stage}");
        }
    }
}
