//! What the user is told about a file that can be read.

use super::geometry::Geometry;
use super::identity::Reading;
use super::layout::FileInterval;
use super::{FILE_HEADER_BYTES, binary, text};
use crate::header::TIME_SCALAR;
use crate::{Header, Key};

/// Where the file departs from the standard or from its own headers, and what of it is not carried on.
pub(super) fn about(
    reading: &Reading,
    geometry: &Geometry,
    interval: FileInterval,
    length: Option<u64>,
) -> Vec<String> {
    let mut notices = Vec::new();
    of_the_binary_header(reading, geometry, &mut notices);
    if let Some(first) = &geometry.first {
        of_the_first_trace(first, geometry.ns, interval, &mut notices);
        notices.extend(describe_ignored_time_scalar(first, reading.binary.revision()));
    }
    if geometry.extensions > 0 {
        notices.push(format!("its extension headers, {} on each trace, are dropped", geometry.extensions));
    }
    if geometry.end.is_some() && geometry.end != length {
        notices.push("the trailer after its last trace is dropped".into());
    }
    notices
}

fn of_the_binary_header(Reading { binary, .. }: &Reading, geometry: &Geometry, notices: &mut Vec<String>) {
    let revision = binary.get(binary::REVISION);
    if ![0, 0x0100, 0x0200, 0x0201].contains(&revision) {
        notices.push(format!(
            "its revision bytes (3501-3502) say {}.{}, which does not exist. It is read as revision {}",
            revision >> 8,
            revision & 0xff,
            binary.revision()
        ));
    }
    let texts = (geometry.start - FILE_HEADER_BYTES) / text::BYTES as u64;
    let stated_texts = u64::try_from(binary.get(binary::TEXT_HEADERS) as i16).ok();
    let stated_ns = binary.recent(binary::WIDE_NS).unwrap_or(binary.get(binary::NS));
    let traces = geometry.end.map(|end| (end - geometry.start) / geometry.record);
    for (what, stated, found) in [
        ("samples a trace", Some(stated_ns), Some(geometry.ns)),
        ("extended text headers", stated_texts, Some(texts)),
        ("extension headers a trace", binary.recent(binary::EXTENSIONS[0]), Some(geometry.extensions)),
        ("traces", binary.recent(binary::TRACES), traces),
    ] {
        if let Some((stated, found)) = stated.zip(found).filter(|(stated, found)| stated != found) {
            notices.push(format!("its binary header says {stated} {what}, but the file has {found}"));
        }
    }
}

fn of_the_first_trace(first: &Header, ns: u64, interval: FileInterval, notices: &mut Vec<String>) {
    if first.ns() as u64 != ns {
        notices
            .push(format!("its first trace header has ns={}, so all are given the true ns={ns}", first.ns()));
    }
    let own = first.get(Key::DT);
    let is_overridden = interval.applies_to(own);
    if !is_overridden && interval.microseconds != 0.0 {
        let stated = interval.microseconds;
        notices.push(format!(
            "its first trace header has dt={own}, which is kept, but the file also says {stated}"
        ));
    } else if is_overridden && !interval.fits_dt() && first.has_data_in_name_bytes() {
        notices.push("trace header bytes 233-240 are dropped, to hold its exact sample interval".into());
    }
}

fn describe_ignored_time_scalar(first: &Header, revision: u64) -> Option<String> {
    let (scalar, delay) = (first.get(TIME_SCALAR), first.get(Key::DELRT));
    if revision == 0 {
        return (first.get_time_scalar() != 1.0).then(|| {
            format!(
                "trace header bytes 215-216 hold {scalar}, but revision 0 has no time scalar, so they are cleared: \
                 delrt={delay} is in ms"
            )
        });
    }
    (delay != 0.0 && scalar.abs() > 1.0 && scalar != first.get_time_scalar()).then(|| {
        format!(
            "its time scalar of {scalar} (bytes 215-216) is not a power of 10, and is ignored: delrt={delay} is in ms"
        )
    })
}
