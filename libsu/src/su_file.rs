//! Recognising an SU file, which has no mark of its own, and naming its faults.

use std::convert::Infallible;
use std::os::unix::fs::FileExt;

use crate::alignment::{Damage, HeaderState, find_damage, find_wrapped_count};
use crate::header::{HEADER_BYTES, Kind};
use crate::{Batch, ByteOrder, Error, Header, Key, Result, invalid, require, trace_bytes, zero_fill};

/// How much of a file [`recognise`] can use: the longest trace and the header after it.
pub const PROBE_BYTES: usize = trace_bytes(u16::MAX as usize) + HEADER_BYTES;

/// Finds the byte order, unless it is `given`, and the samples a trace.
///
/// `start` is the first [`PROBE_BYTES`] of the file, or all of it.
///
/// ```
/// use libsu::synth::Survey;
/// use libsu::{Batch, ByteOrder, su_file};
///
/// let mut file = Batch::default();
/// Survey { ns: 100, ..Survey::default() }.fill(0..2, &mut file);
/// ByteOrder::Big.convert(file.bytes_mut(), 100);
/// assert_eq!(su_file::recognise(file.bytes(), None)?, (ByteOrder::Big, 100));
/// # Ok::<(), libsu::Error>(())
/// ```
pub fn recognise(start: &[u8], given: Option<ByteOrder>) -> Result<(ByteOrder, usize)> {
    require!(!start.is_empty(), "is empty. Did the step that writes it fail, or is it still running?");
    require!(
        start.len() >= HEADER_BYTES,
        "trace 1 (byte 0) is cut short: {} of {HEADER_BYTES} header bytes. Is it an SU file?",
        start.len()
    );
    let header = |order: ByteOrder| order.header(start).expect("the length was checked");
    require!(header(ByteOrder::NATIVE).ns() > 0, "trace 1 (byte 0) has ns=0. Is it an SU file?");

    let order = match given {
        Some(order) => order,
        None => {
            let [little, big] =
                [ByteOrder::Little, ByteOrder::Big].map(|order| doubt(start, order, &header(order)));
            require!(
                little != big,
                "its headers read the same in both byte orders. Give --in-order little or big"
            );
            if little < big { ByteOrder::Little } else { ByteOrder::Big }
        }
    };
    Ok((order, header(order).ns()))
}

/// The evidence against an order, weightiest first: a broken chain of headers, large integers, an odd `dt`.
fn doubt(start: &[u8], order: ByteOrder, first: &Header) -> (bool, u32, bool) {
    let rest = start.get(trace_bytes(first.ns())..);
    let chained =
        rest.is_some_and(|rest| order.header(rest).map_or(rest.is_empty(), |next| next.ns() == first.ns()));
    let integers = Key::ALL.iter().filter(|key| matches!(key.kind, Kind::I16 | Kind::I32));
    let bits = integers.map(|&key| u32::BITS - (first.get(key).abs() as u32).leading_zeros()).sum();
    (!chained, bits, first.get(Key::DT) % 25.0 != 0.0)
}

/// Whether `start`, read in either order, has a second header that repeats the first one's `ns` and `dt`.
pub(crate) fn is_chained(start: &[u8]) -> bool {
    [ByteOrder::Little, ByteOrder::Big].into_iter().any(|order| {
        order.header(start).filter(|first| first.ns() > 0).is_some_and(|first| {
            let next = start.get(trace_bytes(first.ns())..).and_then(|rest| order.header(rest));
            next.is_some_and(|next| next.same(&first, Key::NS) && next.same(&first, Key::DT))
        })
    })
}

/// A warning, if the samples of these first traces seem to have been in the other byte order than their headers.
///
/// Magnitude is no guide, since real amplitudes may be tiny. But neighbouring samples of a signal are of like
/// size, whereas a reversed float takes its exponent from the last bits of the fraction.
pub fn order_warning(traces: &Batch) -> Option<&'static str> {
    const LEAST_PAIRS: u64 = 32;
    /// A mean step between exponents that no signal has. Random ones are 85 apart.
    const WILD: u64 = 32;

    let exponent = |bits: u32| u64::from((bits >> 23) as u8);
    let (mut live, mut subnormal, mut pairs, mut steps) = (0u64, [0u64; 2], 0, [0; 2]);
    for pair in traces.iter().flat_map(|trace| trace.samples.windows(2)) {
        let [a, b] = [pair[0], pair[1]].map(|sample| [sample.to_bits(), sample.to_bits().swap_bytes()]);
        if a[0] == 0 {
            continue;
        }
        live += 1;
        pairs += u64::from(b[0] != 0);
        for way in 0..2 {
            subnormal[way] += u64::from(exponent(a[way]) == 0 && a[way] << 1 != 0);
            steps[way] += if b[0] == 0 { 0 } else { exponent(a[way]).abs_diff(exponent(b[way])) };
        }
    }
    let wild = pairs >= LEAST_PAIRS && steps[0] > WILD * pairs && 4 * steps[1] < steps[0];
    // Whole numbers have no last bits, so reversed they are all subnormal, and not wild.
    let vanishing = live >= LEAST_PAIRS && 10 * subnormal[0] > 9 * live && subnormal[1] == 0;
    (wild || vanishing).then_some(
        "its headers and samples seem to disagree in byte order, so the samples may be nonsense. \
         Was it written by a mix of XDR and native SU programs?",
    )
}

/// The error for a trace that should have `ns` samples, as those before it, and says that it has `found`.
pub fn ns_changes(trace: u64, ns: usize, found: usize) -> Error {
    invalid!(
        "trace {} (byte {}) has ns={found}, but the traces before it have ns={ns}. \
         Were two files joined, or is this one damaged?",
        trace + 1,
        trace * trace_bytes(ns) as u64
    )
}

/// The error for a file of `bytes` that ends inside a trace of `ns` samples.
pub fn cut_short(bytes: u64, ns: usize) -> Error {
    record_cut_short(0, bytes, HEADER_BYTES as u64, 4 * ns as u64)
}

/// The same for any file whose traces lie from byte `start` to `end`, with so many `header` and `sample` bytes.
pub(crate) fn record_cut_short(start: u64, end: u64, header: u64, sample: u64) -> Error {
    let (bytes, size) = (end.saturating_sub(start), header + sample);
    let (trace, left) = (bytes / size, bytes % size);
    let arrived = match left.checked_sub(header) {
        Some(samples) => format!("{samples} of {sample} sample bytes"),
        None => format!("{left} of {header} header bytes"),
    };
    let byte = start + trace * size;
    invalid!("trace {} (byte {byte}) is cut short: {arrived}. Was the copy interrupted?", trace + 1)
}

/// Finds the first fault in a file of `bytes`, and returns it with the number of whole traces before it.
///
/// Only with `scans_all_headers` is every header read. Otherwise a file of whole records has no fault.
pub fn find_fault(
    file: &impl FileExt,
    bytes: u64,
    order: ByteOrder,
    ns: usize,
    scans_all_headers: bool,
) -> Option<(u64, Error)> {
    let size = trace_bytes(ns) as u64;
    let is_size_whole = bytes.is_multiple_of(size);
    if is_size_whole && !scans_all_headers {
        return None;
    }
    let read_header = |offset: u64| {
        let mut header = [0; HEADER_BYTES];
        file.read_exact_at(&mut header, offset).ok().and_then(|()| order.header(&header))
    };
    // Whether the header at `offset` is followed, after `sample_count` samples, by a like one or the end of the file.
    let is_record = |offset: u64, sample_count: u64| {
        let end = offset + HEADER_BYTES as u64 + 4 * sample_count;
        let headers = read_header(offset).zip(read_header(end));
        end == bytes || headers.is_some_and(|(a, b)| a.ns() > 0 && a.same(&b, Key::NS) && a.same(&b, Key::DT))
    };
    let read_ns = |trace_index: u64| read_header(trace_index * size).map_or(0, |header| header.ns());
    let header_count = (bytes - HEADER_BYTES as u64) / size + 1;
    let Ok(first_index) = if scans_all_headers {
        Ok(0)
    } else {
        last_in_step(header_count, |trace_index| Ok::<_, Infallible>(read_ns(trace_index) == ns))
    };
    let Ok(damage) = find_damage(first_index..header_count, is_size_whole, |trace_index| {
        Ok::<_, Infallible>(if read_ns(trace_index) == ns {
            HeaderState::Aligned
        } else {
            HeaderState::Invalid
        })
    });
    let Some(Damage { header_index, whole_count }) = damage else {
        return (!is_size_whole).then(|| (bytes / size, cut_short(bytes, ns)));
    };
    if header_index == 1
        && let Ok(Some(sample_count)) =
            find_wrapped_count(ns as u64, |count| Ok::<_, Infallible>(is_record(0, count)))
    {
        return Some((0, create_length_error(sample_count)));
    }
    let actual_ns = read_ns(header_index);
    let offset = header_index * size;
    let is_previous_intact = if actual_ns == 0 {
        let mut probe = vec![0; 4 + zero_fill::get_probe_bytes(size as usize).min((bytes - offset) as usize)];
        file.read_exact_at(&mut probe, offset - 4).is_ok()
            && (zero_fill::starts_at_boundary(&probe[..4], &probe[4..], offset)
                || (whole_count == header_index && probe[..4] != [0; 4]))
    } else {
        whole_count == header_index || is_record(offset, actual_ns as u64)
    };
    Some((header_index - u64::from(!is_previous_intact), ns_changes(header_index, ns, actual_ns)))
}

/// The error for traces of more samples than `ns` can state.
pub(crate) fn create_length_error(sample_count: u64) -> Error {
    invalid!("its traces have {sample_count} samples, but an SU trace holds at most {}", u16::MAX)
}

/// Converts the times in `header` to the units of SU's programs. Fails if that would round one.
#[inline]
pub fn convert_times(header: &mut Header) -> Result<()> {
    if let Some(interval) = header.get_exact_interval() {
        return Err(invalid!(
            "dt={interval} does not fit SU's header field, which holds whole microseconds up to 65535"
        ));
    }
    header.remove_time_scalar()
}

/// The last of `traces` whose header is where it should be. After bytes that were lost or added no header
/// is, so halving finds it, and a refusal need not wait for a huge file to be read through.
pub(crate) fn last_in_step<E>(
    traces: u64,
    mut is_in_step: impl FnMut(u64) -> Result<bool, E>,
) -> Result<u64, E> {
    let (mut in_step, mut beyond) = (0, traces);
    while beyond - in_step > 1 {
        let middle = in_step.midpoint(beyond);
        *if is_in_step(middle)? { &mut in_step } else { &mut beyond } = middle;
    }
    Ok(in_step)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synth::Survey;

    #[test]
    fn both_orders_are_told_apart_for_any_length_even_when_cut() {
        for ns in [1, 50, 256, 257, 514, 1028, 1500, 60_000, 65_535] {
            for order in [ByteOrder::Little, ByteOrder::Big] {
                let mut batch = Batch::default();
                Survey { ns, ..Survey::default() }.fill(0..3, &mut batch);
                order.convert(batch.bytes_mut(), ns);
                for length in [242, trace_bytes(ns), trace_bytes(ns) + 7, 3 * trace_bytes(ns)] {
                    let start = &batch.bytes()[..length.min(PROBE_BYTES)];
                    assert_eq!(recognise(start, None).unwrap(), (order, ns), "{length} bytes");
                }
            }
        }
    }

    #[test]
    fn a_file_that_reads_the_same_both_ways_needs_to_be_told() {
        let mut file = vec![0; trace_bytes(257)];
        file[114..116].fill(1);
        assert!(recognise(&file, None).unwrap_err().to_string().contains("--in-order"));
        assert_eq!(recognise(&file, Some(ByteOrder::Big)).unwrap(), (ByteOrder::Big, 257));
    }

    #[test]
    fn samples_in_the_other_order_than_their_headers_are_noticed_at_any_amplitude() {
        let shapes: [fn(f32) -> f32; 4] = [|x| x, |x| x * 1e-22, |x| (x * 100.0).round(), |x| x.max(0.0)];
        for shape in shapes {
            let mut batch = Batch::default();
            Survey { ns: 200, ..Survey::default() }.fill(0..3, &mut batch);
            batch.iter_mut().flat_map(|trace| trace.samples).for_each(|sample| *sample = shape(*sample));
            assert_eq!(order_warning(&batch), None);
            for sample in batch.iter_mut().flat_map(|trace| trace.samples) {
                *sample = f32::from_bits(sample.to_bits().swap_bytes());
            }
            assert!(order_warning(&batch).is_some());
        }
    }

    #[test]
    fn a_cut_names_the_trace_and_the_byte() {
        assert_eq!(
            cut_short(1488 + 240 + 156, 64).to_string(),
            "trace 4 (byte 1488) is cut short: 156 of 256 sample bytes. Was the copy interrupted?"
        );
    }
}
