//! Indexing a file whose traces vary in length, by following the `ns` of each trace header.

use serde::{Deserialize, Serialize};

use super::access::Input;
use super::{Layout, trace_header};
use crate::{Error, Header, Key, Result, invalid};

/// Consecutive traces of equal length.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Segment {
    pub first_index: u64,
    /// The byte at which the first trace starts.
    pub offset: u64,
    pub record_bytes: u64,
}

/// The whole traces that a scan has found.
pub(super) struct TraceIndex {
    pub segments: Vec<Segment>,
    /// The index after the last of them.
    pub end_index: u64,
    /// Why the scan stopped before the end of the file.
    pub fault: Option<Error>,
}

/// Follows the headers from the trace at `first_index`, located as in a fixed-length file, up to byte `end`.
pub(super) fn scan_headers(
    input: &mut Input,
    layout: &Layout,
    first_index: u64,
    end: u64,
) -> Result<TraceIndex> {
    let mut read_header = |offset: u64| -> Result<Option<Header>> {
        Ok(input.block(offset)?.map(|raw| trace_header::read(&raw, layout.order)))
    };
    let mut index = TraceIndex { segments: Vec::new(), end_index: first_index, fault: None };
    let (mut offset, mut previous_dt) = (layout.offset(first_index), None);
    while offset < end {
        let header = read_header(offset)?;
        let (ns, dt) = header.map_or((0, 0.0), |header| (header.ns(), header.get(Key::DT)));
        let record_bytes = (layout.header_bytes + ns * layout.format.bytes()) as u64;
        // Samples that are mistaken for a header rarely repeat the interval of a neighbouring header.
        let is_valid = ns > 0
            && (previous_dt.replace(dt).is_none_or(|previous| previous == dt)
                || offset + record_bytes == end
                || read_header(offset + record_bytes)?
                    .is_some_and(|next| dt > 0.0 && next.get(Key::DT) == dt));
        if !is_valid || offset + record_bytes > end {
            let is_truncated = is_valid || header.is_none();
            let cause = if is_truncated {
                "is cut short. Was the copy interrupted?"
            } else {
                "has no valid header. Is the file damaged?"
            };
            index.fault = Some(invalid!("trace {} (byte {offset}) {cause}", index.end_index + 1));
            if !is_truncated && !input.is_zero_fill_start(offset, layout)? {
                // The previous trace may have lost or gained bytes.
                index.end_index = index.end_index.saturating_sub(1);
                index.segments.pop_if(|segment| segment.first_index == index.end_index);
            }
            break;
        }
        if index.segments.last().is_none_or(|segment| segment.record_bytes != record_bytes) {
            index.segments.push(Segment { first_index: index.end_index, offset, record_bytes });
        }
        index.end_index += 1;
        offset += record_bytes;
    }
    Ok(index)
}
