//! Telling SU from SEG-Y by content, for files and pipes alike.

use anyhow::{Result, ensure};
use libsu::header::{HEADER_BYTES, HeaderLayout};
use libsu::key_order::{self, SwapEvidence};
use libsu::segy::{self, ReadAt};
use libsu::{Batch, ByteOrder, Header, su_file, trace_bytes};

use super::Reading;
use super::agreement::FileProperties;
use crate::Context;
use crate::stream::{Content, Encoding};

/// The number of headers after the first from which the layout of an SU file is inferred.
const LAYOUT_PROBE_COUNT: u64 = 32;

/// Finds how the traces lie in `input`, which has `length` bytes unless it is a pipe.
pub fn recognise(
    context: &Context,
    name: &str,
    input: &mut impl ReadAt,
    length: Option<u64>,
    reading: &Reading,
) -> Result<(Encoding, Content, FileProperties)> {
    if let Some(mut layout) = segy::recognise(input, length, reading)? {
        ensure!(reading.key_order.is_none(), "is SEG-Y, and --in-key-order is only for SU files");
        // Every rank gets the layout of every file, so it keeps only what reading needs.
        layout.notices.drain(..).for_each(|notice| context.notice_of(name, &notice));
        let headers = std::mem::take(&mut layout.headers);
        let header_layout = reading.header_layout.unwrap_or_else(|| headers.get_header_layout());
        let first_header = layout.header(0, &input.read_at(layout.offset(0), HEADER_BYTES)?).ok();
        let (ns, segy) = (layout.ns as u16, Some(headers));
        return Ok((
            Encoding::Segy(Box::new(layout)),
            Content { ns, header_layout, segy, ..Content::default() },
            FileProperties { header_layout: Some(header_layout), first_header },
        ));
    }
    refuse_segy_options(reading)?;
    let start = input.read_at(0, su_file::PROBE_BYTES)?;
    let (order, ns) = su_file::recognise(&start, reading.order)?;

    let mut first = Batch::default();
    first.reset(ns, 0..(start.len() / trace_bytes(ns)).min(8) as u64);
    let whole = first.bytes().len();
    first.bytes_mut().copy_from_slice(&start[..whole]);
    order.convert(first.bytes_mut(), ns);
    su_file::order_warning(&first).into_iter().for_each(|warning| context.notice_of(name, warning));

    // A pipe offers only its first traces.
    let record_bytes = trace_bytes(ns) as u64;
    let last_index = (length.unwrap_or(start.len() as u64) / record_bytes).saturating_sub(1);
    let probe_count = last_index.min(LAYOUT_PROBE_COUNT);
    let mut headers = Vec::new();
    for probe in 0..=probe_count {
        let bytes = input.read_at(last_index * probe / probe_count.max(1) * record_bytes, HEADER_BYTES)?;
        headers.extend(order.header(&bytes).filter(|header| header.ns() == ns));
    }
    let has_swapped_keys = detect_swapped_keys(context, name, &headers, order, reading);
    if has_swapped_keys {
        headers.iter_mut().for_each(|header| key_order::swap_keys(bytemuck::bytes_of_mut(header)));
    }
    let properties = FileProperties {
        header_layout: reading.header_layout.or_else(|| HeaderLayout::infer(headers.iter())),
        first_header: headers.first().copied(),
    };
    let header_layout = properties.header_layout.unwrap_or_default();
    Ok((
        if has_swapped_keys {
            Encoding::ConvertedSu { order, stored_ns: ns, has_swapped_keys }
        } else {
            Encoding::Su { order, start: 0 }
        },
        Content { byte_order: order, ns: ns as u16, header_layout, has_swapped_keys, ..Content::default() },
        properties,
    ))
}

/// Whether bytes 181-240 of the sampled `headers` of an SU file are stored in the opposite of its byte `order`.
fn detect_swapped_keys(
    context: &Context,
    name: &str,
    headers: &[Header],
    order: ByteOrder,
    reading: &Reading,
) -> bool {
    if let Some(key_order) = reading.key_order {
        return key_order != order;
    }
    if reading.header_layout == Some(HeaderLayout::Su) {
        return false;
    }
    let evidence = key_order::measure_swap_evidence(headers);
    let finding = match evidence {
        SwapEvidence::Absent => return false,
        SwapEvidence::Weak => {
            "may be in the opposite byte order, and are not converted. Give --in-key-order little or big"
        }
        SwapEvidence::Strong => {
            "are read in the opposite byte order. SU output keeps that order, for segywrite"
        }
    };
    context.notice_of(
        name,
        &format!("header bytes 181-240 (cdpx to sp), which SU's segyread does not byte-swap, {finding}"),
    );
    evidence == SwapEvidence::Strong
}

/// Refuses, for input that is not SEG-Y, the options that would do nothing to it.
pub fn refuse_segy_options(Reading { format, ns, keys, .. }: &Reading) -> Result<()> {
    for (option, is_given) in
        [("--in-format", format.is_some()), ("--in-ns", ns.is_some()), ("--header-key", !keys.is_empty())]
    {
        ensure!(!is_given, "is not SEG-Y, and {option} is only for that");
    }
    Ok(())
}
