//! Running a stage on traces whose header bytes 181-240 hold SEG-Y's keys, or whose times SU cannot represent.
//!
//! The adapter saves each header, and gives the stage the header that it expects, with the index of the saved one in
//! eight spare bytes. Stages copy those bytes to the traces that they derive, so the adapter can restore from the
//! saved header whatever the stage had no reason to change.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable, bytes_of_mut, cast, cast_slice};
use libsu::header::{HeaderLayout, Quantity, SCALED_TIMES, SampleAxis, SuKeys, TIME_SCALAR};
use libsu::operator::{Effects, Next, Selection};
use libsu::{Batch, Header, Kernel, Key, Operator, Result, invalid, require};

use super::keys::KeyState;
use crate::phase::carry;
use crate::{At, Context};

/// Marks two header words as a token. As a float it is NaN, and so never an exact sample interval.
const TOKEN_TAG: u64 = 0xfff5 << 48;
/// The first header word after SU's keys.
const UNASSIGNED_WORD: usize = 53;
/// The number of saved headers that a kernel holds in memory. Earlier ones are in a temporary file.
const MAX_BUFFERED_HEADERS: usize = 1 << 15;

/// What a stage is shown of each header.
pub enum HeaderView {
    /// For an operator: SU's keys in the bytes of `read_mask`, and SEG-Y's elsewhere.
    Operator {
        read_mask: SuKeys,
        /// The bytes that it writes as SU's keys.
        write_mask: SuKeys,
        /// The bytes in which SEG-Y's keys are restored afterwards.
        restore_mask: SuKeys,
        assigns_su_keys: bool,
    },
    /// For an external program: times in SU's units.
    Program {
        /// Whether it always gets SU's keys. Otherwise it gets SEG-Y's wherever SU's are not in use.
        is_su_program: bool,
        /// Whether the n-th output trace derives from the n-th input trace.
        keeps_trace_count: bool,
    },
    /// For `segyclean`: the header as it is, without the separate SU keys.
    Unchanged,
}

/// An operator that runs `inner` on a view of the headers.
pub struct KeyAdapter<'a> {
    pub context: &'a Context<'a>,
    pub inner: Arc<dyn Operator + 'a>,
    pub label: String,
    pub view: HeaderView,
    pub input: KeyState,
    pub output: KeyState,
    /// Whether the selection of `inner` is valid for the stored headers.
    pub can_select: bool,
}

/// A trace's header and separate SU keys before the stage.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct SavedHeader {
    header: Header,
    su_keys: SuKeys,
}

impl Operator for KeyAdapter<'_> {
    fn effects(&self) -> Effects {
        self.inner.effects()
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        let directory = self.context.settings.tmp.clone().unwrap_or_else(std::env::temp_dir);
        let store =
            HeaderStore { directory, file: None, spilled_count: 0, buffer: Vec::new(), output_count: 0 };
        Box::new(AdapterKernel { adapter: self, inner: self.inner.kernel(), store })
    }

    fn selection(&self) -> Option<&dyn Selection> {
        self.inner.selection().filter(|_| self.can_select)
    }
}

struct AdapterKernel<'a> {
    adapter: &'a KeyAdapter<'a>,
    inner: Box<dyn Kernel + 'a>,
    store: HeaderStore,
}

impl Kernel for AdapterKernel<'_> {
    fn push(&mut self, batch: &mut Batch, next: Next) -> Result<()> {
        let Self { adapter, inner, store } = self;
        if matches!(adapter.view, HeaderView::Unchanged) {
            batch.take_su_keys();
            return inner.push(batch, next);
        }
        adapter.prepare_batch(batch, store)?;
        inner.push(batch, &mut |output| adapter.restore_batch(output, store).and_then(|()| next(output)))
    }

    fn finish(&mut self, next: Next) -> Result<()> {
        let Self { adapter, inner, store } = self;
        if matches!(adapter.view, HeaderView::Unchanged) {
            return inner.finish(next);
        }
        inner.finish(&mut |output| adapter.restore_batch(output, store).and_then(|()| next(output)))?;
        store.clear();
        Ok(())
    }
}

impl KeyAdapter<'_> {
    /// The first of the two words that hold the token. An operator needs the last two for the exact interval.
    fn get_token_word(&self) -> usize {
        if matches!(self.view, HeaderView::Operator { .. }) { 56 } else { 58 }
    }

    fn prepare_batch(&self, batch: &mut Batch, store: &mut HeaderStore) -> Result<()> {
        let (su_keys, mut has_rounded_times) = (batch.take_su_keys(), false);
        for (index, trace) in batch.iter_mut().enumerate() {
            let mut su_keys = su_keys.get(index).copied().unwrap_or_default();
            if self.input.layout != self.output.layout {
                su_keys.swap_with(trace.header);
            }
            let saved = SavedHeader { header: *trace.header, su_keys };
            match &self.view {
                HeaderView::Operator { read_mask, .. } => {
                    SuKeys::from_header(trace.header).blend(&su_keys, read_mask).write_to(trace.header);
                }
                _ if self.input.layout == HeaderLayout::Su && !has_scaled_times(trace.header) => continue,
                _ => {
                    has_rounded_times |= round_times(trace.header).map_err(|error| error.at(trace.place))?;
                    if self.shows_su_keys(&saved) {
                        su_keys.write_to(trace.header);
                        for (key, value) in self.get_implied_depth_keys(&saved).into_iter().flatten() {
                            trace.header.set(key, value)?;
                        }
                    }
                }
            }
            let token = TOKEN_TAG | store.save(saved)?;
            trace.header.0[self.get_token_word()..][..2].copy_from_slice(&cast::<u64, [u32; 2]>(token));
        }
        if has_rounded_times {
            self.context.notice(format!(
                "{} reads dt in whole microseconds and other times in whole milliseconds, and is given the nearest \
                 values. Its output keeps the exact ones",
                self.label
            ));
        }
        Ok(())
    }

    fn shows_su_keys(&self, saved: &SavedHeader) -> bool {
        self.input.layout == HeaderLayout::Segy
            && (matches!(self.view, HeaderView::Program { is_su_program: true, .. })
                || saved.su_keys.is_in_use())
    }

    /// The `d1` and `f1` from which SU's programs read a depth axis, if `saved` has that axis only in `dt` and `delrt`.
    fn get_implied_depth_keys(&self, saved: &SavedHeader) -> Option<[(Key, f32); 2]> {
        let mut su_header = saved.header;
        saved.su_keys.write_to(&mut su_header);
        let axis = SampleAxis::of(&su_header, HeaderLayout::Su);
        (self.shows_su_keys(saved)
            && axis.quantity == Quantity::Position
            && [Key::D1, Key::F1].iter().all(|&key| su_header.get(key) == 0.0))
        .then_some([(Key::D1, axis.step as f32), (Key::F1, axis.start as f32)])
    }

    fn restore_batch(&self, batch: &mut Batch, store: &mut HeaderStore) -> Result<()> {
        let token_words = self.get_token_word()..self.get_token_word() + 2;
        let can_match_by_index = self.input.layout == HeaderLayout::Segy
            && matches!(self.view, HeaderView::Program { keeps_trace_count: true, .. });
        for index in 0..batch.len() {
            let trace = batch.trace_mut(index);
            let token: u64 = cast([trace.header.0[token_words.start], trace.header.0[token_words.start + 1]]);
            // A program that builds new headers drops the token.
            let (saved, restored_words) = match store.load(token ^ TOKEN_TAG)? {
                None if can_match_by_index => {
                    (store.load(store.output_count)?, UNASSIGNED_WORD..token_words.end)
                }
                saved => (saved, token_words.clone()),
            };
            store.output_count += 1;
            if let Some(saved) = &saved {
                trace.header.0[restored_words.clone()].copy_from_slice(&saved.header.0[restored_words]);
            }
            let su_keys = self
                .restore_header(trace.header, &saved.unwrap_or_default())
                .map_err(|error| error.at(trace.place))?;
            if self.output.has_su_keys {
                batch.attach_su_keys()[index] = su_keys;
            }
        }
        Ok(())
    }

    /// Restores SEG-Y's keys and the exact times in an output `header`, and returns the trace's SU keys.
    #[inline]
    fn restore_header(&self, header: &mut Header, saved: &SavedHeader) -> Result<SuKeys> {
        let (output_keys, segy_keys) = (SuKeys::from_header(header), SuKeys::from_header(&saved.header));
        if let HeaderView::Operator { write_mask, restore_mask, assigns_su_keys, .. } = &self.view {
            output_keys.blend(&segy_keys, restore_mask).write_to(header);
            let mut su_keys = saved.su_keys.blend(&output_keys, write_mask);
            su_keys.set_assigned(su_keys.is_assigned() || *assigns_su_keys);
            return Ok(su_keys);
        }
        restore_times(header, &saved.header)?;
        if self.input.layout == HeaderLayout::Su {
            return Ok(SuKeys::default());
        }
        match self.get_implied_depth_keys(saved) {
            Some(keys) if keys.iter().all(|&(key, value)| header.get(key) == f64::from(value)) => {
                keys.into_iter().try_for_each(|(key, _)| header.set(key, 0))?;
            }
            // After a conversion to time, a `delrt` that still holds the first depth is stale.
            Some(_)
                if SampleAxis::of(header, HeaderLayout::Su).quantity == Quantity::Time
                    && header.get_time(Key::DELRT) == saved.header.get_time(Key::DELRT) =>
            {
                header.set(Key::DELRT, 0)?;
            }
            _ => {}
        }
        let output_keys = SuKeys::from_header(header);
        let changed_su_keys =
            HeaderLayout::Su.keys().filter(|key| key.offset >= Key::D1.offset).filter(|&key| {
                // A program that was shown SEG-Y's keys may have changed one of those, which is then no plausible float.
                let value = header.get(key);
                let is_segy_value = key.offset <= Key::SP.offset
                    && value != 0.0
                    && !HeaderLayout::is_plausible_su_value(value);
                self.shows_su_keys(saved) || (!header.same(&saved.header, key) && !is_segy_value)
            });
        let mask = SuKeys::create_mask(&Vec::from_iter(changed_su_keys), &[]);
        output_keys.blend(&segy_keys, &mask).write_to(header);
        Ok(saved.su_keys.blend(&output_keys, &mask))
    }
}

fn has_scaled_times(header: &Header) -> bool {
    header.get_time_scalar() != 1.0 || header.get_exact_interval().is_some()
}

/// Converts the times to whole milliseconds, and returns whether any of them or `dt` is inexact.
fn round_times(header: &mut Header) -> Result<bool> {
    let mut is_inexact = header.get_exact_interval().is_some();
    if header.get_time_scalar() != 1.0 {
        for key in SCALED_TIMES {
            let milliseconds = header.get_time(key);
            is_inexact |= milliseconds.fract() != 0.0;
            header.set(key, milliseconds.round())?;
        }
        header.set(TIME_SCALAR, 0)?;
    }
    Ok(is_inexact)
}

/// Restores the exact value of each time that a program has left as [`round_times`] made it from `original`.
fn restore_times(header: &mut Header, original: &Header) -> Result<()> {
    let create_error = |key: Key, exact: f64| {
        invalid!(
            "changed {key}, of which it was given only the nearest whole number to {exact}. Use a built-in operator"
        )
    };
    if let Some(interval) = original.get_exact_interval() {
        require!(header.same(original, Key::DT), "{}", create_error(Key::DT, interval));
    }
    if original.get_time_scalar() == 1.0 {
        return Ok(());
    }
    let is_unchanged = |key: Key| header.get(key) == original.get_time(key).round();
    let delay = original.get_time(Key::DELRT);
    require!(is_unchanged(Key::DELRT) || delay.fract() == 0.0, "{}", create_error(Key::DELRT, delay));
    let times =
        SCALED_TIMES.map(|key| if is_unchanged(key) { original.get_time(key) } else { header.get(key) });
    header.set(TIME_SCALAR, original.get_time_scalar())?;
    header.set_times(times)
}

/// The saved headers of one span, by index.
struct HeaderStore {
    directory: PathBuf,
    file: Option<File>,
    /// The number of headers in `file`. Those in `buffer` follow them.
    spilled_count: u64,
    buffer: Vec<SavedHeader>,
    /// The number of traces that the stage has written in this span.
    output_count: u64,
}

impl HeaderStore {
    #[inline]
    fn save(&mut self, saved: SavedHeader) -> Result<u64> {
        if self.buffer.len() == MAX_BUFFERED_HEADERS {
            self.spill_buffer().at(&self.directory).map_err(carry)?;
        }
        self.buffer.push(saved);
        Ok(self.spilled_count + self.buffer.len() as u64 - 1)
    }

    /// Moves the older half of the buffer to the file. The stage's next output mostly derives from the newer half.
    fn spill_buffer(&mut self) -> std::io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.directory)?),
        };
        let count = self.buffer.len() / 2;
        file.write_all(cast_slice(self.buffer.drain(..count).as_slice()))?;
        self.spilled_count += count as u64;
        Ok(())
    }

    #[inline]
    fn load(&self, index: u64) -> Result<Option<SavedHeader>> {
        let Some(file) = self.file.as_ref().filter(|_| index < self.spilled_count) else {
            return Ok(self.buffer.get((index - self.spilled_count) as usize).copied());
        };
        let mut saved = SavedHeader::default();
        file.read_exact_at(bytes_of_mut(&mut saved), index * size_of::<SavedHeader>() as u64)
            .at(&self.directory)
            .map_err(carry)?;
        Ok(Some(saved))
    }

    fn clear(&mut self) {
        self.buffer.clear();
        (self.file, self.spilled_count, self.output_count) = (None, 0, 0);
    }
}
