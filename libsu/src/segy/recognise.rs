//! From the content of a file to its layout, or to the reason why it cannot be read.

use serde::{Deserialize, Serialize};

use super::access::Input;
use super::geometry::{self, Geometry};
use super::identity::{self, Reading};
use super::layout::FileInterval;
use super::variable_length::{self, TraceIndex};
use super::{
    FILE_HEADER_BYTES, FileHeaders, Format, KeyAt, Layout, ReadAt, Text, binary, notices, text, trace_header,
};
use crate::alignment::{self, HeaderState};
use crate::header::{HEADER_BYTES, HeaderLayout};
use crate::unsupported_format::reject_unsupported_format;
use crate::{ByteOrder, Error, Header, Key, Result, invalid, require, su_file};

/// What the user knows better than the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// The byte order.
    pub order: Option<ByteOrder>,
    /// The sample format.
    pub format: Option<Format>,
    /// The samples in each trace. The `ns` of the trace headers is then not checked.
    pub ns: Option<u16>,
    /// Keys that lie at other bytes.
    pub keys: Vec<KeyAt>,
    /// Keep the whole traces before a fault, instead of refusing the file.
    pub salvage: bool,
    /// Whose keys are in trace header bytes 181-240.
    pub header_layout: Option<HeaderLayout>,
    /// The byte order of trace header bytes 181-240 in an SU file.
    pub key_order: Option<ByteOrder>,
}

/// The size of the storage unit label that precedes the file headers on tape.
const TAPE_LABEL_BYTES: u64 = 128;
/// The number of headers that are sampled to detect traces of varying length.
const LENGTH_PROBE_COUNT: u64 = 32;

/// Finds the layout of a SEG-Y `file`, or `None` if its content is something else.
///
/// A pipe, read through a [`Prefix`](super::Prefix), has no `length`. Its faults show only as it is decoded.
pub fn recognise(file: &mut impl ReadAt, length: Option<u64>, options: &Options) -> Result<Option<Layout>> {
    let input = &mut Input { source: file, length, origin: 0 };
    let mut start = input.read(0, su_file::PROBE_BYTES)?;
    reject_unsupported_format(
        &start,
        length.or((start.len() < su_file::PROBE_BYTES).then_some(start.len() as u64)),
    )?;
    if text::is_tape_label(&start) {
        (input.origin, input.length) =
            (TAPE_LABEL_BYTES, length.map(|length| length.saturating_sub(TAPE_LABEL_BYTES)));
        start = input.read(0, su_file::PROBE_BYTES)?;
    }
    if !identity::is_segy(&start, options) {
        return Ok(None);
    }
    if start.len() < su_file::PROBE_BYTES {
        input.length.get_or_insert(start.len() as u64);
    }
    let (reading, geometry) = best_reading(input, identity::readings(&start, options)?, options)?;

    let mut extended = Vec::new();
    for block in 0..(geometry.start - FILE_HEADER_BYTES) / text::BYTES as u64 {
        extended.push(Text::read(&input.read(FILE_HEADER_BYTES + block * text::BYTES as u64, text::BYTES)?));
    }
    let interval = read_interval(&reading, &geometry);
    let has_time_scalar = reading.binary.revision() > 0;
    let mut layout = Layout {
        data_offset: input.origin + geometry.start,
        record_bytes: geometry.record as usize,
        ns: geometry.ns as usize,
        traces: None,
        order: reading.order,
        format: reading.format,
        notices: notices::about(&reading, &geometry, interval, input.length),
        headers: FileHeaders { text: Text::read(&start[..text::BYTES]), binary: reading.binary, extended },
        header_bytes: (1 + geometry.extensions as usize) * HEADER_BYTES,
        segments: Vec::new(),
        interval,
        states_ns: options.ns.is_none()
            && geometry.first.is_some_and(|first| first.ns() as u64 == geometry.ns),
        rejects_zero_headers: options.ns.is_none()
            && geometry.first.is_some_and(|first| first.ns() > 0 || first.get(Key::DT) > 0.0),
        has_time_scalar,
        keys: options.keys.clone(),
    };
    let label_bytes = std::mem::take(&mut input.origin);
    input.length = input.length.map(|length| length + label_bytes);
    if let Some(end) = geometry.end {
        let (end, is_pipe) = (label_bytes + end, length.is_none());
        layout.traces = Some(count_traces(input, &mut layout, &geometry, end, is_pipe, options)?);
    }
    Ok(Some(layout))
}

fn best_reading(input: &mut Input, readings: Vec<Reading>, options: &Options) -> Result<(Reading, Geometry)> {
    let mut found = Vec::new();
    for reading in readings {
        found.extend(geometry::find(input, &reading, options.ns)?.map(|geometry| (reading, geometry)));
    }
    // Of equals the last is taken, and big-endian comes first.
    let best = found.into_iter().rev().max_by_key(|(_, geometry)| geometry.merit);
    best.ok_or_else(|| invalid!("is SEG-Y, but has ns=0 both in its binary header and in its first trace"))
}

fn read_interval(Reading { binary, .. }: &Reading, geometry: &Geometry) -> FileInterval {
    let (wide, overridden_dt) =
        (binary.recent(binary::WIDE_DT).map_or(0.0, f64::from_bits), binary.get(binary::DT) as f64);
    let stated = [geometry.extension.dt, wide, overridden_dt];
    FileInterval {
        microseconds: stated.into_iter().find(|dt| (1e-9..1e12).contains(dt)).unwrap_or(0.0),
        overridden_dt,
    }
}

/// The number of traces to read from those before byte `end`.
fn count_traces(
    input: &mut Input,
    layout: &mut Layout,
    geometry: &Geometry,
    end: u64,
    is_pipe: bool,
    options: &Options,
) -> Result<u64> {
    let (trace_count, fault) = match index_variable_lengths(input, layout, geometry, end, options)? {
        // A pipe is read in records of one size, even if it is short enough to have been indexed.
        Some(TraceIndex { segments, .. }) if is_pipe => {
            layout.record_bytes = segments[0].record_bytes as usize;
            layout.ns = layout.count_samples(layout.record_bytes).max(options.ns.unwrap_or(0).into());
            let (trace_index, actual_ns) =
                (segments[1].first_index, layout.count_samples(segments[1].record_bytes as usize));
            (trace_index, Some(layout.create_alignment_error(trace_index, actual_ns)))
        }
        Some(TraceIndex { segments, end_index, fault }) => {
            let longest = segments.iter().map(|segment| segment.record_bytes).max().unwrap_or(0);
            layout.ns = layout.count_samples(longest as usize).max(options.ns.unwrap_or(0).into());
            (layout.segments, layout.states_ns) = (segments, true);
            // The notices about sample and trace counts assumed a fixed length.
            layout
                .notices
                .retain(|notice| !notice.contains("but the file has") && !notice.contains("the true ns"));
            layout
                .notices
                .push(format!("its traces vary in length, and are padded with zeros to ns={}", layout.ns));
            (end_index, fault)
        }
        None => count_fixed_length_traces(input, layout, geometry, end, options)?,
    };
    let Some(fault) = fault else { return Ok(trace_count) };

    let sentence = fault.to_string() + if fault.to_string().ends_with('?') { "" } else { "." };
    require!(trace_count > 0, "{fault}");
    require!(options.salvage, "{sentence} --salvage keeps the traces before it");
    layout.notices.push(format!("{sentence} Only the first {trace_count} traces are read"));
    Ok(trace_count)
}

fn read_header(input: &mut Input, layout: &Layout, trace_index: u64) -> Result<Option<Header>> {
    Ok(input.block(layout.offset(trace_index))?.map(|raw| trace_header::read(&raw, layout.order)))
}

/// The index of the file's traces, if their headers form a chain of differing lengths.
fn index_variable_lengths(
    input: &mut Input,
    layout: &Layout,
    geometry: &Geometry,
    end: u64,
    options: &Options,
) -> Result<Option<TraceIndex>> {
    let Some(first_ns) = geometry.first.map(|first| first.ns()).filter(|_| input.length.is_some()) else {
        return Ok(None);
    };
    let fixed_layout =
        Layout { record_bytes: layout.header_bytes + first_ns * layout.format.bytes(), ..layout.clone() };
    let whole_count = (end - layout.data_offset) / fixed_layout.record_bytes as u64;
    let is_aligned = |input: &mut Input, trace_index| {
        Ok::<_, Error>(
            read_header(input, &fixed_layout, trace_index)?.is_some_and(|header| header.ns() == first_ns),
        )
    };

    // The whole file is scanned only once a few headers suggest that lengths vary.
    let mut is_suspect = options.ns.is_some();
    if !is_suspect && fixed_layout.offset(whole_count) < end {
        let last_aligned = su_file::last_in_step(whole_count, |trace_index| is_aligned(input, trace_index))?;
        is_suspect =
            variable_length::scan_headers(input, &fixed_layout, last_aligned, end)?.segments.len() > 1;
    } else if !is_suspect && whole_count > 0 {
        let is_declared_fixed = layout.headers.binary.get(binary::FIXED_LENGTH) == 1;
        let probe_count = if is_declared_fixed { 1 } else { LENGTH_PROBE_COUNT.min(whole_count) };
        for probe in 1..=probe_count {
            is_suspect = is_suspect || !is_aligned(input, (whole_count - 1) * probe / probe_count)?;
        }
    }
    if !is_suspect {
        return Ok(None);
    }
    let index = variable_length::scan_headers(input, &fixed_layout, 0, end)?;
    let is_convincing =
        index.fault.is_none() || (options.ns.is_none() && (layout.states_ns || !geometry.is_chained()));
    Ok((index.segments.len() > 1 && is_convincing).then_some(index))
}

/// The number of whole, aligned traces before byte `end`, and the fault that follows them.
fn count_fixed_length_traces(
    input: &mut Input,
    layout: &Layout,
    geometry: &Geometry,
    end: u64,
    options: &Options,
) -> Result<(u64, Option<Error>)> {
    let whole_count = (end - layout.data_offset) / layout.record_bytes as u64;
    let truncation = (layout.offset(whole_count) < end).then(|| layout.cut_short(end));
    let is_searchable =
        input.length.is_some() && options.ns.is_none() && (layout.states_ns || geometry.is_chained());
    let Some(first) = geometry.first.filter(|_| is_searchable) else { return Ok((whole_count, truncation)) };
    // A valid size and last header need no search: decoding checks each header anyway.
    if !options.salvage && truncation.is_none() {
        let last_header = read_header(input, layout, whole_count.saturating_sub(1))?;
        if !last_header.is_some_and(|header| layout.is_zero_filled(&header)) {
            return Ok((whole_count, None));
        }
    }
    // Even a stale `ns` marks a header, as long as it repeats.
    let marker = if first.ns() > 0 { Key::NS } else { Key::DT };
    let mut read_state = |trace_index| {
        Ok::<_, Error>(match read_header(input, layout, trace_index)?.unwrap_or_default() {
            header if header.same(&first, marker) => HeaderState::Aligned,
            header if header.get(marker) == 0.0 && !layout.is_zero_filled(&header) => HeaderState::Blank,
            _ => HeaderState::Invalid,
        })
    };
    let first_index = if options.salvage {
        0
    } else {
        su_file::last_in_step(whole_count, |trace_index| {
            Ok::<_, Error>(read_state(trace_index)? == HeaderState::Aligned)
        })?
    };
    let header_count = whole_count + u64::from(layout.offset(whole_count) + HEADER_BYTES as u64 <= end);
    let Some(damage) = alignment::find_damage(first_index..header_count, truncation.is_none(), read_state)?
    else {
        return Ok((whole_count, truncation));
    };
    let header = read_header(input, layout, damage.header_index)?.unwrap_or_default();
    if layout.is_zero_filled(&header) {
        let is_previous_intact = input.is_zero_fill_start(layout.offset(damage.header_index), layout)?;
        let intact_count = damage.header_index - u64::from(!is_previous_intact);
        return Ok((intact_count, Some(layout.create_zero_fill_error(damage.header_index))));
    }
    let actual = header.get(marker);
    let cause = format_args!(
        "{marker}={actual}, but the traces before it have {marker}={}. Is the file damaged?",
        first.get(marker)
    );
    let advice = if damage.header_index == 1 { " If its format code is wrong, give --in-format" } else { "" };
    Ok((damage.whole_count, Some(layout.add_position(damage.header_index, format_args!("{cause}{advice}")))))
}
