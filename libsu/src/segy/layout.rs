//! Where a file's traces lie, and decoding them.

use bytemuck::{bytes_of, cast_slice_mut, from_bytes_mut};
use serde::{Deserialize, Serialize};

use super::binary::{self, Binary};
use super::variable_length::Segment;
use super::{Format, KeyAt, Losses, Text, trace_header};
use crate::dsp;
use crate::header::{HEADER_BYTES, HeaderLayout, TIME_SCALAR};
use crate::{ByteOrder, Error, Header, Key, Result, invalid, su_file, trace_bytes};

/// All that precedes a file's traces, to be kept with a data set and written back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileHeaders {
    /// The text header.
    pub text: Text,
    pub(super) binary: Binary,
    /// The extended text headers.
    pub extended: Vec<Text>,
}

impl FileHeaders {
    /// The unit of lengths, from bytes 3255-3256, if they state one.
    pub fn get_length_unit(&self) -> Option<&'static str> {
        match self.binary.get(binary::MEASUREMENT_SYSTEM) {
            1 => Some("metres"),
            2 => Some("feet"),
            _ => None,
        }
    }

    /// Adapts the headers to also describe the traces of a later file, which has the headers `other`.
    pub fn merge(&mut self, other: &Self) {
        if self.get_length_unit().is_none() && other.get_length_unit().is_some() {
            self.binary.set(binary::MEASUREMENT_SYSTEM, other.binary.get(binary::MEASUREMENT_SYSTEM));
        }
        self.clear_differing_ensemble_fields(&other.binary);
    }

    /// Whose keys the text header says are in trace header bytes 181-240.
    pub fn get_header_layout(&self) -> HeaderLayout {
        let states_su_keys =
            self.text.is_generated() && self.text.to_string().contains("181-240 are as in Seismic Unix");
        if states_su_keys { HeaderLayout::Su } else { HeaderLayout::Segy }
    }
}

/// The sample interval that a file states outside its standard trace headers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct FileInterval {
    /// 0 if there is none.
    pub microseconds: f64,
    /// The value of the binary header's 16-bit field, which revision 2's 64-bit field overrides.
    pub overridden_dt: f64,
}

impl FileInterval {
    /// Whether it is the interval of a trace whose header has `dt`.
    #[inline]
    pub fn applies_to(&self, dt: f64) -> bool {
        self.microseconds > 0.0
            && (dt == 0.0 || dt == self.overridden_dt || (dt - self.microseconds).abs() < 1.0)
    }

    pub fn fits_dt(&self) -> bool {
        f64::from(self.microseconds as u16) == self.microseconds
    }
}

/// What a reader needs in order to decode any trace of one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The byte at which the first trace starts.
    pub data_offset: u64,
    /// The size of a trace in the file, with all its headers. If traces vary in length, that of the first.
    pub record_bytes: usize,
    /// The samples in each decoded trace. Shorter traces are padded with zeros.
    pub ns: usize,
    /// How many traces to read. On a pipe it is mostly unknown: read to the end.
    pub traces: Option<u64>,
    /// The file's byte order.
    pub order: ByteOrder,
    /// The format of its samples.
    pub format: Format,
    /// Its text and binary headers.
    pub headers: FileHeaders,
    /// What the user should be told of this file, once.
    pub notices: Vec<String>,
    /// The size of a trace's standard and extension headers.
    pub(super) header_bytes: usize,
    /// The runs of traces of equal length, or none if all have `record_bytes`.
    pub(super) segments: Vec<Segment>,
    pub(super) interval: FileInterval,
    /// Whether the trace headers state `ns` truly, so that one which does not reveals damage.
    pub(super) states_ns: bool,
    /// Whether the first trace header has `ns` or `dt`, so that an all-zero header indicates a zero-filled region.
    pub(super) rejects_zero_headers: bool,
    /// Whether bytes 215-216 are the time scalar. Revision 0 leaves them unassigned.
    pub(super) has_time_scalar: bool,
    pub(super) keys: Vec<KeyAt>,
}

impl Layout {
    /// The byte at which the trace at `trace_index` in the file starts.
    #[inline]
    pub fn offset(&self, trace_index: u64) -> u64 {
        let segment = self.find_segment(trace_index);
        segment.offset + (trace_index - segment.first_index) * segment.record_bytes
    }

    #[inline]
    fn find_segment(&self, trace_index: u64) -> Segment {
        match self.segments.partition_point(|segment| segment.first_index <= trace_index) {
            0 => Segment { first_index: 0, offset: self.data_offset, record_bytes: self.record_bytes as u64 },
            count => self.segments[count - 1],
        }
    }

    /// Decodes whole `records`, of which the first is at `first_index` in the file, into as many native SU
    /// `traces`, aligned to 4 bytes. An error leaves the traces before the fault decoded.
    pub fn decode(&self, first_index: u64, mut records: &[u8], traces: &mut [u8]) -> Result<Losses> {
        let mut losses = Losses::default();
        for (trace, trace_index) in traces.chunks_exact_mut(trace_bytes(self.ns)).zip(first_index..) {
            let record_bytes = self.find_segment(trace_index).record_bytes as usize;
            let record = records.split_off(..record_bytes).expect("each trace has a record");
            let (header, samples) = trace.split_at_mut(HEADER_BYTES);
            let weight_exponent;
            (*from_bytes_mut(header), weight_exponent) = self.decode_header(trace_index, record)?;
            let (samples, padding) = cast_slice_mut(samples).split_at_mut(self.count_samples(record_bytes));
            losses += self.format.decode(self.order, &record[self.header_bytes..], samples);
            padding.fill(0.0);
            if weight_exponent != 0 {
                losses += apply_weight(samples, weight_exponent);
            }
        }
        Ok(losses)
    }

    /// Decodes the header of the trace at `trace_index` in the file, from the first 240 bytes of its `record`.
    pub fn header(&self, trace_index: u64, record: &[u8]) -> Result<Header> {
        self.decode_header(trace_index, record).map(|(header, _)| header)
    }

    /// Returns the header, and the `trwf` to apply to the samples. The header's own `trwf` is then 0.
    #[inline(always)]
    fn decode_header(&self, trace_index: u64, record: &[u8]) -> Result<(Header, i32)> {
        let Some(raw) = record.first_chunk() else {
            return Err(self.cut_short(self.offset(trace_index) + record.len() as u64));
        };
        let mut header = trace_header::read(raw, self.order);
        if header.ns() == 0 && self.is_zero_filled(&header) {
            return Err(self.create_zero_fill_error(trace_index));
        }
        // Some writers omit `ns` from the headers of dead traces.
        let stated_bytes = self.header_bytes + header.ns() * self.format.bytes();
        if self.states_ns
            && header.ns() != 0
            && stated_bytes as u64 != self.find_segment(trace_index).record_bytes
        {
            return Err(self.create_alignment_error(trace_index, header.ns()));
        }
        if !self.has_time_scalar && header.get_time_scalar() != 1.0 {
            header.set(TIME_SCALAR, 0)?;
        }
        for moved in &self.keys {
            header
                .set(moved.key, moved.read(raw, self.order))
                .map_err(|error| self.add_position(trace_index, error))?;
        }
        header.set(Key::NS, self.ns as f64)?;
        let dt = header.get(Key::DT);
        if dt != self.interval.microseconds && self.interval.applies_to(dt) {
            if !self.interval.fits_dt() {
                header.clear_name_bytes();
            }
            header.set(Key::DT, 0)?;
            header
                .set_interval(self.interval.microseconds)
                .map_err(|error| self.add_position(trace_index, error))?;
        }
        let weight_exponent = if self.format.is_integer() { header.get(Key::TRWF) as i32 } else { 0 };
        if weight_exponent != 0 {
            if weight_exponent.abs() > MAX_WEIGHT_EXPONENT {
                let cause = format_args!(
                    "trwf={weight_exponent} scales its samples out of the range of a 32-bit float. If bytes 169-170 \
                     hold something else, take trwf from bytes that are zero: --header-key trwf=BYTE"
                );
                return Err(self.add_position(trace_index, cause));
            }
            header.set(Key::TRWF, 0)?;
        }
        Ok((header, weight_exponent))
    }

    /// The error for input that ends inside a trace, after `length` bytes in all.
    pub fn cut_short(&self, length: u64) -> Error {
        let sample_bytes = self.record_bytes - self.header_bytes;
        su_file::record_cut_short(self.data_offset, length, self.header_bytes as u64, sample_bytes as u64)
    }

    /// The number of samples in a record of `record_bytes`.
    #[inline]
    pub(super) fn count_samples(&self, record_bytes: usize) -> usize {
        (record_bytes - self.header_bytes) / self.format.bytes()
    }

    /// Whether `header` lies in a zero-filled region of the file.
    pub(super) fn is_zero_filled(&self, header: &Header) -> bool {
        self.rejects_zero_headers && bytes_of(header) == [0; HEADER_BYTES]
    }

    pub(super) fn create_zero_fill_error(&self, trace_index: u64) -> Error {
        let cause = format_args!(
            "its header is all zeros, unlike the first trace's. If such traces are intended, give --in-ns {}. \
             Was the copy interrupted, or the file padded?",
            self.count_samples(self.record_bytes)
        );
        self.add_position(trace_index, cause)
    }

    pub(super) fn create_alignment_error(&self, trace_index: u64, actual_ns: usize) -> Error {
        // A wrong size of sample shows at the second trace.
        let advice = if trace_index == 1 { " If its format code is wrong, give --in-format." } else { "" };
        let cause = format_args!(
            "ns={actual_ns}, but the traces before it have {} samples. Is the file damaged?{advice} \
             If its traces vary in length, read it from a file, with the longest as --in-ns",
            self.count_samples(self.record_bytes)
        );
        self.add_position(trace_index, cause)
    }

    pub(super) fn add_position(&self, trace_index: u64, cause: impl std::fmt::Display) -> Error {
        invalid!("trace {} (byte {}): {cause}", trace_index + 1, self.offset(trace_index))
    }
}

/// The greatest `trwf` for which 2^-`trwf` is a normal 32-bit float.
const MAX_WEIGHT_EXPONENT: i32 = 126;

/// Multiplies integer samples by the value of their least significant bit, which is 2^-`exponent`.
fn apply_weight(samples: &mut [f32], exponent: i32) -> Losses {
    let weight = 2f32.powi(-exponent);
    dsp::map(samples, move |sample| sample * weight);
    let overflowed =
        if exponent < 0 { samples.iter().filter(|sample| sample.is_infinite()).count() } else { 0 };
    Losses { overflowed: overflowed as u64, ..Losses::default() }
}
