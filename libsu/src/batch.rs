//! Traces of one length, laid out as in an SU file.

use bytemuck::{cast_mut, cast_ref, cast_slice, cast_slice_mut};

use crate::header::{HEADER_WORDS, HeaderLayout, SuKeys};
use crate::{Header, Key};

/// The size in an SU file of a trace of `ns` samples.
pub const fn trace_bytes(ns: usize) -> usize {
    4 * (HEADER_WORDS + ns)
}

/// A view of one trace.
#[derive(Clone, Copy, Debug)]
pub struct Trace<'a> {
    /// The trace's place, from 0, in the stream that it was read from. Stages that drop traces do not change
    /// it, and a trace made from others takes the place of the first of them.
    pub place: u64,
    /// Its header.
    pub header: &'a Header,
    /// Its samples.
    pub samples: &'a [f32],
    /// Its SU keys, if they are separate because the header holds SEG-Y's. A kernel never receives any.
    pub su_keys: Option<&'a SuKeys>,
}

impl Trace<'_> {
    /// The header with SU's keys in bytes 181-212, given that it is in `layout`.
    pub fn get_su_header(&self, layout: HeaderLayout) -> Header {
        let mut header = *self.header;
        if layout == HeaderLayout::Segy || self.su_keys.is_some() {
            self.su_keys.copied().unwrap_or_default().write_to(&mut header);
        }
        header
    }

    /// The header with the separate SU keys, if there are any, in bytes 181-212.
    pub fn merge_su_keys(&self) -> Header {
        self.get_su_header(HeaderLayout::Su)
    }

    /// The value of `key`, from the separate SU keys if it is one of them.
    #[inline]
    pub fn get_value(&self, key: Key) -> f64 {
        if self.su_keys.is_some() && key.get_layout() == Some(HeaderLayout::Su) {
            return self.merge_su_keys().get(key);
        }
        self.header.get(key)
    }
}

/// A view of one trace, to change it.
#[derive(Debug)]
pub struct TraceMut<'a> {
    /// See [`Trace::place`].
    pub place: u64,
    /// Its header.
    pub header: &'a mut Header,
    /// Its samples.
    pub samples: &'a mut [f32],
}

/// Traces of one length. A batch keeps its memory when it is reset, so reuse it.
///
/// ```
/// use libsu::{Batch, Header, Key};
///
/// let mut batch = Batch::default();
/// batch.clear(3);
/// for place in 0..4 {
///     let trace = batch.append(place, &Header::default());
///     trace.header.set(Key::OFFSET, 100.0 * place as f64)?;
///     trace.samples.fill(1.0);
/// }
/// batch.retain(|trace| trace.header.get(Key::OFFSET) > 150.0);
/// assert_eq!(batch.places(), [2, 3]);
/// assert_eq!(batch.bytes().len(), 2 * (240 + 3 * 4));
/// # Ok::<(), libsu::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// May be longer than the traces need, so that reuse does not clear memory that is about to be overwritten.
    words: Vec<u32>,
    places: Vec<u64>,
    /// The [`Trace::su_keys`] of each trace, or empty.
    su_keys: Vec<SuKeys>,
    ns: usize,
}

impl Batch {
    /// Makes room for a trace of `ns` samples at each of `places`. Their content is whatever was there.
    pub fn reset(&mut self, ns: usize, places: impl IntoIterator<Item = u64>) {
        self.ns = ns;
        self.su_keys.clear();
        self.places.clear();
        self.places.extend(places);
        let needed = self.len() * self.stride();
        if self.words.len() < needed {
            self.words = vec![0; needed];
        }
    }

    /// Empties the batch, to take traces of `ns` samples.
    pub fn clear(&mut self, ns: usize) {
        self.reset(ns, []);
    }

    /// Appends a trace with this header, its `ns` set to the batch's. The caller writes every sample.
    pub fn append(&mut self, place: u64, header: &Header) -> TraceMut<'_> {
        self.places.push(place);
        let needed = self.len() * self.stride();
        if self.words.len() < needed {
            self.words.resize(needed, 0);
        }
        let trace = self.trace_mut(self.len() - 1);
        *trace.header = *header;
        cast_slice_mut(&mut trace.header.0)[Key::NS.offset / 2] = trace.samples.len() as u16;
        trace
    }

    /// Appends a copy of `trace`, which has the batch's length.
    pub fn push(&mut self, trace: Trace) {
        self.append(trace.place, trace.header).samples.copy_from_slice(trace.samples);
        if let Some(&su_keys) = trace.su_keys {
            *self.attach_su_keys().last_mut().expect("a trace was appended") = su_keys;
        }
    }

    /// Keeps the traces that `keep` accepts, in order.
    pub fn retain(&mut self, mut keep: impl FnMut(Trace) -> bool) {
        let (stride, mut kept) = (self.stride(), 0);
        for index in 0..self.len() {
            if keep(self.trace(index)) {
                if kept < index {
                    self.words.copy_within(index * stride..(index + 1) * stride, kept * stride);
                    self.places[kept] = self.places[index];
                    if !self.su_keys.is_empty() {
                        self.attach_su_keys().swap(kept, index);
                    }
                }
                kept += 1;
            }
        }
        self.places.truncate(kept);
        self.su_keys.truncate(kept);
    }

    /// The separate SU keys of each trace, or none.
    pub fn get_su_keys(&self) -> &[SuKeys] {
        &self.su_keys
    }

    /// Gives every trace separate SU keys, zero unless it has some, and returns them.
    pub fn attach_su_keys(&mut self) -> &mut [SuKeys] {
        self.su_keys.resize(self.len(), SuKeys::default());
        &mut self.su_keys
    }

    /// Removes the separate SU keys, and returns them.
    pub fn take_su_keys(&mut self) -> Vec<SuKeys> {
        std::mem::take(&mut self.su_keys)
    }

    /// The number of traces.
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// Whether there are no traces.
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// Whether the batch is as large as fits a core's cache, and should be passed on.
    pub fn is_full(&self) -> bool {
        self.len() >= Self::capacity(self.ns)
    }

    /// How many traces of `ns` samples make a batch that stays in a core's cache from one stage to the next.
    pub fn capacity(ns: usize) -> usize {
        const BYTES: usize = 256 << 10;
        // Some kernels work on sixteen traces at a time.
        (BYTES / trace_bytes(ns)).max(1).next_multiple_of(16)
    }

    /// The number of samples in each trace.
    pub fn ns(&self) -> usize {
        self.ns
    }

    /// The place of each trace: see [`Trace::place`].
    pub fn places(&self) -> &[u64] {
        &self.places
    }

    /// The places, to change them.
    pub fn places_mut(&mut self) -> &mut [u64] {
        &mut self.places
    }

    /// The header of a trace.
    #[inline]
    pub fn header(&self, index: usize) -> &Header {
        self.trace(index).header
    }

    /// One trace.
    #[inline]
    pub fn trace(&self, index: usize) -> Trace<'_> {
        let words = &self.words[index * self.stride()..][..self.stride()];
        let (header, samples) = words.split_first_chunk::<HEADER_WORDS>().expect("a trace has a header");
        Trace {
            place: self.places[index],
            header: cast_ref(header),
            samples: cast_slice(samples),
            su_keys: self.su_keys.get(index),
        }
    }

    /// One trace, to change it.
    #[inline]
    pub fn trace_mut(&mut self, index: usize) -> TraceMut<'_> {
        let stride = self.stride();
        view_mut(&mut self.words[index * stride..][..stride], self.places[index])
    }

    /// The traces in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Trace<'_>> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|index| self.trace(index))
    }

    /// The traces in order, to change them.
    #[inline]
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = TraceMut<'_>> {
        let stride = self.stride();
        self.words.chunks_exact_mut(stride).zip(&self.places).map(|(words, &place)| view_mut(words, place))
    }

    /// The traces as they would lie in an SU file.
    pub fn bytes(&self) -> &[u8] {
        cast_slice(&self.words[..self.len() * self.stride()])
    }

    /// The traces as bytes, to read into.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let words = self.len() * self.stride();
        cast_slice_mut(&mut self.words[..words])
    }

    #[inline]
    fn stride(&self) -> usize {
        HEADER_WORDS + self.ns
    }
}

#[inline]
fn view_mut(words: &mut [u32], place: u64) -> TraceMut<'_> {
    let (header, samples) = words.split_first_chunk_mut::<HEADER_WORDS>().expect("a trace has a header");
    TraceMut { place, header: cast_mut(header), samples: cast_slice_mut(samples) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retained_traces_keep_their_places_and_samples() {
        let mut batch = Batch::default();
        batch.clear(2);
        for place in 10..15 {
            batch.append(place, &Header::default()).samples.fill(place as f32);
        }
        batch.retain(|trace| trace.place % 2 == 1);
        let left: Vec<_> =
            batch.iter().map(|trace| (trace.place, trace.header.ns(), trace.samples[1])).collect();
        assert_eq!(left, [(11, 2, 11.0), (13, 2, 13.0)]);
        assert_eq!(batch.bytes().len(), 2 * trace_bytes(2));
    }
}
