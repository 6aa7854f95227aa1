//! Telling SEG-Y from SU, when neither has a mark.

use super::binary::{self, Binary};
use super::{FILE_HEADER_BYTES, Format, Options, text};
use crate::header::HEADER_BYTES;
use crate::{ByteOrder, Result, invalid, require, su_file};

/// The code of fixed-point samples with gain, which revision 1 made obsolete.
const FIXED_POINT: u64 = 4;
/// Less text than this could be chance.
const LEAST_TEXT: usize = 16;

/// One way to read a file's binary header.
pub(super) struct Reading {
    pub order: ByteOrder,
    pub format: Format,
    pub binary: Binary,
}

/// Whether `start`, which is [`su_file::PROBE_BYTES`] of a file or all of it, is SEG-Y.
pub(super) fn is_segy(start: &[u8], options: &Options) -> bool {
    let (opening, card) = (&start[..start.len().min(HEADER_BYTES)], &start[..start.len().min(text::BYTES)]);
    if opening.len() >= LEAST_TEXT && text::is_prose(opening) {
        return true;
    }
    if su_file::is_chained(start) {
        return false;
    }
    let (plain, zeros) = text::census(card);
    if plain + zeros == card.len() && text::census(opening).0 >= LEAST_TEXT {
        return true;
    }
    // The text header is blank or binary, or this is an SU file with no sound second trace. A format code alone
    // could be part of a sample.
    let ns = |order: ByteOrder, at: usize| order.header(start.get(at..)?).map(|header| header.ns());
    let not_su = ns(ByteOrder::Big, 0) == Some(0);
    both_orders(start).into_iter().flatten().any(|(order, binary)| {
        let stated = binary.get(binary::NS) as usize;
        let confirmed = stated > 0 && ns(order, FILE_HEADER_BYTES as usize) == Some(stated);
        let coded = is_code(&binary) || (not_su && options.format.is_some());
        coded && (not_su || confirmed)
    })
}

/// The readings that the binary header and the user allow: more than one only if its format code is nonsense.
pub(super) fn readings(start: &[u8], options: &Options) -> Result<Vec<Reading>> {
    let both = both_orders(start).ok_or_else(|| {
        invalid!(
            "starts with text, as SEG-Y does, but has only {} of the {FILE_HEADER_BYTES} bytes of its file \
             headers. Is it a text file, or was the copy interrupted?",
            start.len()
        )
    })?;
    let mark = both[0].1.get(binary::ORDER_MARK);
    require!(
        ![0x0201_0403, 0x0304_0102].contains(&mark),
        "is SEG-Y with its bytes swapped in pairs (see bytes 3297-3300), which cannot be read"
    );
    let evidence = |binary: &Binary| (is_code(binary), binary.get(binary::ORDER_MARK) == binary::MARK);
    let best = evidence(&both[0].1).max(evidence(&both[1].1));
    let allowed = both.into_iter().filter(|(order, binary)| match options.order {
        Some(given) => given == *order,
        None => evidence(binary) == best,
    });
    allowed
        .map(|(order, binary)| {
            let code = binary.get(binary::FORMAT);
            let format = options.format.or(Format::from_code(code)).ok_or_else(|| match code {
                FIXED_POINT => invalid!(
                    "is SEG-Y in sample format 4, fixed point with gain, which cannot be read. \
                     If that code is wrong, give --in-format"
                ),
                _ => invalid!(
                    "starts as SEG-Y does, but bytes 3225-3226 hold {code} ({order}), which is no sample \
                     format. If it is SEG-Y, give --in-format"
                ),
            })?;
            Ok(Reading { order, format, binary })
        })
        .collect()
}

fn both_orders(start: &[u8]) -> Option<[(ByteOrder, Binary); 2]> {
    let bytes = start.get(text::BYTES..)?.first_chunk()?;
    Some([ByteOrder::Big, ByteOrder::Little].map(|order| (order, Binary::read(*bytes, order))))
}

fn is_code(binary: &Binary) -> bool {
    let code = binary.get(binary::FORMAT);
    code == FIXED_POINT || Format::from_code(code).is_some()
}
