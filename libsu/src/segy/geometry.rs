//! Finding where the traces start and end and how long they are, from headers that may be wrong about each.
//!
//! Every reading that some header supports is tried against the file, and the best borne out is taken.

use std::cmp::Reverse;

use super::access::Input;
use super::identity::Reading;
use super::trace_header::{self, Extension};
use super::{FILE_HEADER_BYTES, Text, binary, text};
use crate::alignment::find_wrapped_count;
use crate::header::HEADER_BYTES;
use crate::{Header, Key, Result, require, su_file};

const TEXT_BYTES: u64 = text::BYTES as u64;
/// The most extended text headers that the binary header can count.
pub(super) const MOST_TEXTS: u64 = i16::MAX as u64;
/// The longest trace that an SU header can describe.
const MOST_SAMPLES: u64 = u16::MAX as u64;

/// One guess at the shape of a file.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub start: u64,
    /// Where the traces end, if that is known.
    pub end: Option<u64>,
    pub extensions: u64,
    pub ns: u64,
    pub record: u64,
    /// The first trace's header, if there is one.
    pub first: Option<Header>,
    pub extension: Extension,
    pub merit: Merit,
}

/// The evidence for a guess, weightiest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Merit {
    /// The second header repeats the first at this distance. So does the third at twice it: the least is true.
    chained: Option<Reverse<u64>>,
    /// Whole traces fill the file, and no header speaks against the guess.
    fits: bool,
}

/// The best guess under `reading`. Of equals it is the one that the standard prefers.
pub(super) fn find(input: &mut Input, reading: &Reading, given_ns: Option<u16>) -> Result<Option<Geometry>> {
    let mut best: Option<Geometry> = None;
    for start in starts(input, reading)? {
        let first = header_at(input, reading, start)?;
        let extension =
            input.block(start + HEADER_BYTES as u64)?.and_then(|raw| Extension::read(&raw, reading.order));
        let lengths = match given_ns {
            Some(ns) => distinct([Some(ns.into())]),
            None => lengths(reading, first, extension),
        };
        for extensions in extension_counts(reading, extension) {
            for &ns in lengths.iter().filter(|&&ns| ns > 0) {
                let record = (1 + extensions) * HEADER_BYTES as u64 + ns * reading.format.bytes() as u64;
                let (extension, merit) = (extension.unwrap_or_default(), Merit::default());
                let mut guess =
                    Geometry { start, end: None, extensions, ns, record, first, extension, merit };
                guess.weigh(input, reading, best.is_none())?;
                best = best.filter(|best| best.merit >= guess.merit).or(Some(guess));
            }
        }
    }
    let is_confirmed = best.is_some_and(|best| best.merit.chained.is_some() || best.ends_after_one_trace());
    let wrapped_count =
        if is_confirmed || given_ns.is_some() { None } else { find_true_count(input, reading, best)? };
    match wrapped_count.or(best.map(|best| best.ns)) {
        Some(sample_count) if sample_count > MOST_SAMPLES => Err(su_file::create_length_error(sample_count)),
        _ => Ok(best),
    }
}

/// The sample count at which the headers repeat, if it is a wrap-around of the count in `best`.
fn find_true_count(input: &mut Input, reading: &Reading, best: Option<Geometry>) -> Result<Option<u64>> {
    let (start, ns) = best.map_or((FILE_HEADER_BYTES, 0), |best| (best.start, best.ns));
    let (Some(length), Some(first)) = (input.length, header_at(input, reading, start)?) else {
        return Ok(None);
    };
    let is_size_explained = best.is_some_and(|best| best.merit.fits);
    find_wrapped_count(ns, |sample_count| {
        let end = start + HEADER_BYTES as u64 + sample_count * reading.format.bytes() as u64;
        let repeats = |second: Header| {
            first.get(Key::DT) > 0.0 && second.same(&first, Key::DT) && second.ns() == first.ns()
        };
        Ok((end == length && !is_size_explained) || header_at(input, reading, end)?.is_some_and(repeats))
    })
}

impl Geometry {
    fn weigh(&mut self, input: &mut Input, reading: &Reading, preferred: bool) -> Result<()> {
        // A pipe is kept in memory as far as it is read, so an absurd length is not followed there.
        let reachable = input.length.is_some() || self.ns <= MOST_SAMPLES;
        let second = if reachable { header_at(input, reading, self.start + self.record)? } else { None };
        let sampling = |header: Header| [header.get(Key::NS), header.get(Key::DT)];
        let first = self.first.map(sampling).filter(|&first| first != [0.0; 2]);
        let repeats = first.zip(second.map(sampling)).map(|(first, second)| first == second);

        self.end = self.find_end(input, reading)?;
        let whole = self.end.is_some_and(|end| self.is_boundary(end));
        self.merit = Merit {
            chained: (repeats == Some(true)).then_some(Reverse(self.record)),
            fits: whole && (preferred || repeats != Some(false)),
        };
        Ok(())
    }

    /// The end of the file, less the trailer that revision 2 allows, if whole traces end where that starts.
    fn find_end(&self, input: &mut Input, reading: &Reading) -> Result<Option<u64>> {
        let Some(trailers) = reading.binary.recent(binary::TRAILERS) else { return Ok(input.length) };
        let counted = reading.binary.recent(binary::TRACES);
        let counted = counted.and_then(|traces| traces.checked_mul(self.record)?.checked_add(self.start));
        let Some(length) = input.length else { return Ok(counted) };

        let stated = match u64::try_from(trailers as i32) {
            Ok(trailers) => length.checked_sub(trailers * TEXT_BYTES),
            Err(_) => {
                let mut end = length;
                while end >= self.start + TEXT_BYTES && is_text_at(input, end - TEXT_BYTES)? {
                    end -= TEXT_BYTES;
                }
                Some(end)
            }
        };
        let counted = counted.filter(|&end| end <= length && (length - end).is_multiple_of(TEXT_BYTES));
        Ok(counted.or(stated.filter(|&end| self.is_boundary(end))).or(Some(length)))
    }

    fn ends_after_one_trace(&self) -> bool {
        self.end == Some(self.start + self.record)
    }

    pub fn is_chained(&self) -> bool {
        self.merit.chained.is_some()
    }

    fn is_boundary(&self, offset: u64) -> bool {
        offset.checked_sub(self.start).is_some_and(|bytes| bytes.is_multiple_of(self.record))
    }
}

/// Where the traces may start: where revision 2 says, after the stated extended headers, or after those seen.
fn starts(input: &mut Input, reading: &Reading) -> Result<Vec<u64>> {
    let after = |texts: u64| FILE_HEADER_BYTES + texts * TEXT_BYTES;
    let stated = match reading.binary.get(binary::TEXT_HEADERS) as i16 {
        -1 => count_to_end_stanza(input)?,
        count => count.try_into().ok(),
    };
    let mut seen = 0;
    while seen < MOST_TEXTS && is_text_at(input, after(seen))? {
        seen += 1;
    }
    let pointed = reading.binary.recent(binary::FIRST_TRACE);
    let mut starts = Vec::new();
    for start in distinct([pointed, stated.map(after), Some(after(seen))]) {
        let inside =
            (after(0)..=after(MOST_TEXTS)).contains(&start) && input.block::<1>(start - 1)?.is_some();
        if inside && !is_text_at(input, start)? {
            starts.push(start);
        }
    }
    let ends_among_them = seen > 0 && stated > Some(seen) && input.length == Some(after(seen));
    require!(
        !starts.is_empty() && !ends_among_them,
        "is cut short in its extended text headers, before trace 1. Was the copy interrupted?"
    );
    Ok(starts)
}

/// The number of extended headers, where the binary header leaves it to a closing stanza.
fn count_to_end_stanza(input: &mut Input) -> Result<Option<u64>> {
    for count in 0..MOST_TEXTS {
        let Some(block) = input.block::<{ text::BYTES }>(FILE_HEADER_BYTES + count * TEXT_BYTES)? else {
            break;
        };
        if Text::read(&block).ends_the_run() {
            return Ok(Some(count + 1));
        }
    }
    Ok(None)
}

fn extension_counts(reading: &Reading, extension: Option<Extension>) -> Vec<u64> {
    let stated = binary::EXTENSIONS.map(|field| reading.binary.recent(field));
    match extension {
        // The header's own name proves that it is there, whatever the revision bytes say.
        Some(Extension { count, .. }) => {
            let counts = [Some(count), stated[0], stated[1], Some(1)];
            distinct(counts.map(|count| count.filter(|&count| count > 0)))
        }
        None if stated[0].is_some() => distinct([stated[0], Some(0)]),
        // The second half is a count in revision 2.0 only.
        None if reading.binary.get(binary::REVISION) == 0x0200 => distinct([stated[1], Some(0)]),
        None => distinct([Some(0), stated[1]]),
    }
}

fn lengths(reading: &Reading, first: Option<Header>, extension: Option<Extension>) -> Vec<u64> {
    let binary = &reading.binary;
    let (wide, own) = (binary.recent(binary::WIDE_NS), first.map(|header| header.ns() as u64));
    distinct([wide, extension.map(|extension| extension.ns), Some(binary.get(binary::NS)), own])
}

fn header_at(input: &mut Input, reading: &Reading, offset: u64) -> Result<Option<Header>> {
    Ok(input.block(offset)?.map(|raw| trace_header::read(&raw, reading.order)))
}

fn is_text_at(input: &mut Input, offset: u64) -> Result<bool> {
    Ok(text::is_prose(&input.read(offset, HEADER_BYTES)?))
}

fn distinct<const N: usize>(values: [Option<u64>; N]) -> Vec<u64> {
    let is_new = |&index: &usize| !values[..index].contains(&values[index]);
    (0..N).filter(is_new).filter_map(|index| values[index]).collect()
}
