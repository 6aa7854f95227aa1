//! Finding where the fixed-length records of a damaged file stop being aligned.

use std::ops::Range;

/// What is found at the offset where a trace header is expected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HeaderState {
    /// It repeats the first header's sampling.
    Aligned,
    /// Zeros: a padding trace, or muted samples.
    Blank,
    /// Anything else.
    Invalid,
}

/// The first fault in a file.
pub(crate) struct Damage {
    /// The index of the first header that is not aligned.
    pub header_index: u64,
    /// The number of leading traces that are known to be whole.
    pub whole_count: u64,
}

/// Scans the headers at `indexes`, of which the first is aligned. `is_size_whole` says that the file holds a whole
/// number of records.
///
/// A trace is whole only if a later header is aligned, since bytes may have been lost or inserted inside it.
pub(crate) fn find_damage<E>(
    indexes: Range<u64>,
    is_size_whole: bool,
    mut read_state: impl FnMut(u64) -> Result<HeaderState, E>,
) -> Result<Option<Damage>, E> {
    let mut last_aligned = indexes.start;
    for index in indexes.clone() {
        match read_state(index)? {
            HeaderState::Aligned => last_aligned = index,
            HeaderState::Blank => {}
            HeaderState::Invalid
                if index + 1 < indexes.end && read_state(index + 1)? == HeaderState::Aligned =>
            {
                return Ok(Some(Damage { header_index: index, whole_count: index }));
            }
            HeaderState::Invalid => {
                return Ok(Some(Damage { header_index: last_aligned + 1, whole_count: last_aligned }));
            }
        }
    }
    let ends_in_blanks = last_aligned + 1 < indexes.end;
    Ok((ends_in_blanks && !is_size_whole)
        .then_some(Damage { header_index: last_aligned + 1, whole_count: last_aligned }))
}

/// Finds the true sample count of traces whose 16-bit count has wrapped to `ns`: one that `is_confirmed` accepts.
pub(crate) fn find_wrapped_count<E>(
    ns: u64,
    mut is_confirmed: impl FnMut(u64) -> Result<bool, E>,
) -> Result<Option<u64>, E> {
    const MAX_WRAP_COUNT: u64 = 256;
    for sample_count in (1..=MAX_WRAP_COUNT).map(|wrap_count| ns + (wrap_count << 16)) {
        if is_confirmed(sample_count)? {
            return Ok(Some(sample_count));
        }
    }
    Ok(None)
}
