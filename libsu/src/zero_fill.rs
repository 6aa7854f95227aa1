//! Deciding whether the trace before a zero-filled region of a file is intact.

/// The block size to a multiple of which `dd` and tape drivers pad a file with zeros.
const BLOCK_BYTES: usize = 512;

/// The number of bytes after a trace of `record_bytes` that [`starts_at_boundary`] needs.
pub fn get_probe_bytes(record_bytes: usize) -> usize {
    record_bytes.max(BLOCK_BYTES)
}

/// Whether a zero-filled region starts exactly at the trace boundary at `offset`, and not inside the trace before it.
///
/// `last_sample` precedes `offset`. `following` is the [`get_probe_bytes`] bytes from `offset`, or the rest of the file.
/// If bytes had been lost or inserted, it would contain a misaligned header.
pub fn starts_at_boundary(last_sample: &[u8], following: &[u8], offset: u64) -> bool {
    let is_zero = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
    let is_block_padding =
        following.len() < BLOCK_BYTES && (offset + following.len() as u64).is_multiple_of(BLOCK_BYTES as u64);
    is_zero(following) && (is_block_padding || !is_zero(last_sample))
}
