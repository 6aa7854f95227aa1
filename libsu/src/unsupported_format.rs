//! Identifying files that are neither SU nor standard SEG-Y, so that they are refused by name.

use crate::header::HEADER_BYTES;
use crate::segy::read_unsigned;
use crate::{ByteOrder, Key, Result, invalid, require, su_file};

/// The magic number of each compressed format, its name, and the command that decompresses it to a pipe.
const COMPRESSED_FORMATS: [(&[u8], &str, &str); 5] = [
    (b"\x1f\x8b\x08", "gzip", "gzip -dc"),
    (b"BZh91AY&SY", "bzip2", "bzip2 -dc"),
    (b"\xfd7zXZ\0", "xz", "xz -dc"),
    (b"\x28\xb5\x2f\xfd", "zstd", "zstd -dc"),
    (b"PK\x03\x04", "zip", "unzip -p"),
];

/// Fails if `start`, the first bytes of an input of `length` bytes, belongs to a known format that cannot be read.
pub(crate) fn reject_unsupported_format(start: &[u8], length: Option<u64>) -> Result<()> {
    // A trace number can equal a magic number.
    if su_file::is_chained(start) {
        return Ok(());
    }
    if let Some((_, name, command)) = COMPRESSED_FORMATS.iter().find(|(magic, ..)| start.starts_with(magic)) {
        return Err(invalid!(
            "is compressed with {name}. Decompress it first, or pipe '{command} FILE' to - as IN"
        ));
    }
    require!(
        ![ByteOrder::Big, ByteOrder::Little].into_iter().any(|order| is_passcal(start, length, order)),
        "is PASSCAL SEG-Y (one trace of integers, without file headers), which cannot be read. \
         Convert it to standard SEG-Y"
    );
    Ok(())
}

/// PASSCAL repeats the interval in bytes 201-204 and the sample count in 229-232, with the sample type in 205-206.
fn is_passcal(start: &[u8], length: Option<u64>, order: ByteOrder) -> bool {
    let Some(header) = order.header(start) else { return false };
    let read_field = |first_byte: usize, width| read_unsigned(&start[first_byte - 1..][..width], order);
    let (interval, sample_type, sample_count) = (read_field(201, 4), read_field(205, 2), read_field(229, 4));
    let repeats_count =
        sample_count > 0 && (sample_count == header.ns() as u64 || sample_count > i16::MAX as u64);
    let repeats_interval =
        interval > 0 && (interval as f64 == header.get(Key::DT) || header.get(Key::DT) == 1.0);
    sample_type <= 1
        && repeats_count
        && length.map_or(repeats_interval, |length| {
            length == HEADER_BYTES as u64 + (sample_count << (1 + sample_type))
                || (repeats_interval && sample_count == header.ns() as u64)
        })
}
