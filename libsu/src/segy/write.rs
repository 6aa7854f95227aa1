//! Writing SEG-Y: the file's headers, and its traces.

use super::binary::{self, Binary};
use super::geometry::MOST_TEXTS;
use super::{
    FileHeaders, FloatFormat, Format, Losses, Sorting, Summary, Text, ibm, sorting, text, trace_header,
};
use crate::dsp::vectorised;
use crate::header::{HeaderLayout, Quantity, SampleAxis, SuKeys};
use crate::{Batch, ByteOrder, Header, Key, Result, invalid, require, trace_bytes};

/// SU's `trid` for traces in depth.
const SU_DEPTH_TRID: f64 = 130.0;

/// What the headers of a file say of the traces that follow them.
#[derive(Clone, Debug)]
pub struct Output<'a> {
    /// Their sampling and ensembles.
    pub summary: Summary,
    /// The format of the samples.
    pub format: FloatFormat,
    /// The byte order. Only revision 2 allows little-endian, and fewer programs read it.
    pub order: ByteOrder,
    /// The commands that made the traces, for a generated text header.
    pub history: &'a [String],
    /// Their sorting, or `None` if what the kept headers say of ensembles is still true.
    pub sorting: Option<Sorting>,
}

impl Output<'_> {
    /// Big-endian IEEE floats, with nothing else known.
    pub fn new(ns: usize, dt: u16) -> Self {
        Self {
            summary: Summary::new(ns, dt.into()),
            format: FloatFormat::Ieee,
            order: ByteOrder::Big,
            history: &[],
            sorting: None,
        }
    }

    /// The first, minimum and maximum sample interval, in microseconds.
    fn get_intervals(&self) -> [f64; 3] {
        self.summary.intervals.unwrap_or_default()
    }

    /// Revision 1 is big-endian, and its 16-bit fields are signed.
    fn requires_revision_2(&self) -> bool {
        self.order == ByteOrder::Little
            || self.summary.has_exact_interval
            || self.get_intervals()[2].max(self.summary.ns as f64) > i16::MAX.into()
    }
}

impl FileHeaders {
    /// All that precedes the traces of `output`: the `kept` headers brought up to date, or fresh ones.
    ///
    /// They state no count of traces, so a stream can start before its end is known.
    pub fn for_output(kept: Option<&Self>, output: &Output) -> Result<Vec<u8>> {
        let (ns, [interval, min_interval, max_interval]) = (output.summary.ns as u64, output.get_intervals());
        Header::default().set(Key::NS, ns as f64)?;
        let extended = kept.map_or(&[][..], |kept| &kept.extended);
        require!(
            extended.len() as u64 <= MOST_TEXTS,
            "SEG-Y holds at most {MOST_TEXTS} extended text headers"
        );

        let mut binary = kept.map(|kept| kept.binary.clone()).unwrap_or_default();
        update_revision(&mut binary, output);
        if let Some(sorting) = output.sorting {
            sorting::update_ensembles(&mut binary, sorting, output.summary.get_ensemble_size());
        }
        binary.set(binary::NS, ns);
        binary.set(binary::DT, u16::try_from(interval.round() as u64).unwrap_or(0).into());
        if binary.revision() == 2 {
            let is_stated =
                output.summary.has_exact_interval || binary.get(binary::WIDE_DT) == interval.to_bits();
            binary.set(binary::WIDE_DT, if is_stated { interval.to_bits() } else { 0 });
        }
        binary.set(binary::FORMAT, Format::from(output.format) as u64);
        // The flag promises one interval as well as one length.
        binary.set(binary::FIXED_LENGTH, (min_interval == max_interval).into());
        binary.set(binary::TEXT_HEADERS, extended.len() as u64);

        let mut bytes = match kept {
            Some(kept) if !kept.text.is_generated() => kept.text.to_bytes(),
            _ => generate_text(kept.map(|kept| &kept.text), output, binary.revision()).to_bytes(),
        };
        bytes.extend(binary.to_bytes(output.order));
        bytes.extend(extended.iter().flat_map(Text::to_bytes));
        Ok(bytes)
    }
}

/// Claims revision 1, which more programs read, unless the input was of revision 2 or the output requires it.
fn update_revision(binary: &mut Binary, output: &Output) {
    if binary.revision() < 2 {
        if !output.requires_revision_2() {
            return binary.set(binary::REVISION, 0x0100);
        }
        binary::REVISION_2.into_iter().for_each(|field| binary.clear(field));
    }
    if binary.get(binary::REVISION) != 0x0201 {
        binary.set(binary::REVISION, 0x0200);
        binary.clear(binary::EXTENSIONS[1]);
    }
    binary.set(binary::ORDER_MARK, binary::MARK);
    for field in
        [binary::WIDE_NS, binary::EXTENSIONS[0], binary::TRACES, binary::FIRST_TRACE, binary::TRAILERS]
    {
        binary.clear(field);
    }
}

/// Generates a text header. It continues the history of a `previous` generated one, except in a plain copy.
fn generate_text(previous: Option<&Text>, output: &Output, revision: u64) -> Text {
    /// The width of a line's number, and of the rest.
    const NUMBER_WIDTH: usize = 4;
    const WIDTH: usize = 76;
    let mut lines = vec![
        text::GENERATED_TITLE.to_string(),
        match output.get_intervals() {
            [_, min, max] if min == max => {
                format!("{} samples a trace, {min} microseconds apart", output.summary.ns)
            }
            [_, min, max] => {
                format!("{} samples a trace, {min} to {max} microseconds apart", output.summary.ns)
            }
        },
        format!("Samples are {} {}", output.order, Format::from(output.format)),
        "Trace header bytes: CDP X 181, CDP Y 185, inline 189, crossline 193".into(),
        String::new(),
    ];
    let previous_lines = previous.iter().flat_map(|text| text.get_lines()).take(text::LINES - 2);
    let mut previous_lines: Vec<String> =
        previous_lines.map(|line| line.chars().skip(NUMBER_WIDTH).collect()).collect();
    while previous_lines.pop_if(|line| line.is_empty()).is_some() {}
    let is_copy = previous_lines.get(1) == lines.get(1) && output.sorting.is_none();
    lines.extend(previous_lines.into_iter().skip(lines.len()));
    for command in output.history.iter().filter(|_| !is_copy) {
        let plain = Vec::from_iter(command.chars().map(|c| if c.is_control() { ' ' } else { c }));
        lines.extend(plain.chunks(WIDTH).map(String::from_iter));
    }
    lines.resize(text::LINES - 2, String::new());
    lines.extend(
        [if revision == 2 { "SEG-Y_REV2.0" } else { "SEG Y REV1" }, "END TEXTUAL HEADER"].map(String::from),
    );
    Text::of(lines.iter().zip(1..).map(|(line, number)| format!("C{number:2} {line}")).collect())
}

/// Removes SU's keys from traces whose headers are in `layout`, so that they cannot be mistaken for SEG-Y's.
///
/// An axis in `d1` and `f1` moves to `dt` and `delrt`, if it is depth or if `dt` is 0.
pub fn remove_su_keys(batch: &mut Batch, layout: HeaderLayout) -> Result<Losses> {
    let mut losses = Losses::default();
    if layout == HeaderLayout::Segy && batch.get_su_keys().is_empty() {
        return Ok(losses);
    }
    for index in 0..batch.len() {
        let su_header = batch.trace(index).get_su_header(layout);
        let trace = batch.trace_mut(index);
        if layout == HeaderLayout::Su {
            SuKeys::default().write_to(trace.header);
        }
        if SuKeys::from_header(&su_header).is_in_use() {
            losses.dropped_su_keys += 1;
            move_axis(&su_header, trace.header).map_err(|error| error.at(trace.place))?;
        }
    }
    Ok(losses)
}

fn move_axis(su_header: &Header, header: &mut Header) -> Result<()> {
    let (axis, is_depth) =
        (SampleAxis::of(su_header, HeaderLayout::Su), header.get(Key::TRID) == SU_DEPTH_TRID);
    if axis.quantity != Quantity::Position
        || su_header.get(Key::D1) == 0.0
        || !(is_depth || header.get_interval() == 0.0)
    {
        return Ok(());
    }
    // An interval that `dt` could hold is in seconds. Any other unit takes the position of milliseconds.
    let scale = if !is_depth && axis.step * 1e6 <= u16::MAX.into() { 1e3 } else { 1.0 };
    header.clear_exact_interval();
    header.set(Key::DT, 0)?;
    header.set_interval(axis.step * scale * 1e3)?;
    header.set_time(Key::DELRT, axis.start * scale).map_err(|_| {
        invalid!(
            "the sample axis starts at f1={}, which SEG-Y's delrt cannot represent exactly. Write an SU file or a data set",
            axis.start as f32
        )
    })
}

/// Turns the traces into SEG-Y records where they lie. Only [`Batch::bytes`] is of use afterwards.
pub fn encode(batch: &mut Batch, format: FloatFormat, order: ByteOrder) -> Losses {
    let losses = match format {
        FloatFormat::Ieee => Losses::default(),
        FloatFormat::Ibm => batch.iter_mut().map(|trace| to_ibm(trace.samples)).sum(),
    };
    let ns = batch.ns();
    batch.iter_mut().for_each(|trace| trace.header.clear_exact_interval());
    order.convert(batch.bytes_mut(), ns);
    batch.bytes_mut().chunks_exact_mut(trace_bytes(ns)).for_each(|trace| trace_header::regroup(trace, order));
    losses
}

fn to_ibm(samples: &mut [f32]) -> Losses {
    vectorised(
        #[inline(always)]
        || {
            let (mut rounded, mut not_finite) = (0u32, 0u32);
            for sample in samples {
                let (word, inexact) = ibm::from_f32(*sample);
                rounded += u32::from(inexact);
                not_finite += u32::from(!sample.is_finite());
                *sample = f32::from_bits(word);
            }
            Losses { rounded: rounded.into(), not_finite: not_finite.into(), ..Losses::default() }
        },
    )
}
